//! A problem and its settings made ready to run: the method prepared, the tasks cut, the threads arranged.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustfft::FftNum;

use super::direct::Direct;
use super::fft::Fft;
use super::method::Method;
use super::problem::Problem;
use super::settings::Settings;
use super::stencil::Stencil;
use super::tiling::{Tile, Tiling};
use super::{HUGE, factors};
use crate::base::error::Result;
use crate::base::strides::{Strides, c_order};
use crate::kernels::builtin::settings::Tunable;
use crate::kernels::gauss3d;
use crate::kernels::volume::{Element, Format, Rows, Scale};
use crate::runtime::machine::{Allowance, Isa};
use crate::runtime::parallel::Scheduler;
use crate::runtime::simd::Real;

pub(super) enum Engine<T> {
    /// The passes, and the direct method if they would carry a NaN or a huge value to the wrong voxels.
    Separable(Box<gauss3d::Engine<T>>, Option<Tiled<T>>),
    Tiled(Tiled<T>),
}

pub(super) struct Tiled<T> {
    method: Box<dyn TileMethod<T>>,
    tiling: Tiling,
    shape: [usize; 3],
    strides: [Strides; 3],
    isa: Isa,
    scheduler: Scheduler,
}

/// A method that computes each tile of the output on its own.
pub(super) trait TileMethod<T>: Send + Sync {
    fn tiling(&self, region: Tile) -> Tiling;

    /// # Safety
    /// Both volumes have the stencil's shape, and `tile` is one of `tiling`'s for a region within it. During the call,
    /// nothing writes the input, and nothing else touches that tile of the output.
    unsafe fn run(&self, tile: &Tile, volumes: [&Rows<'_, T>; 2], scale: Scale) -> Result<()>;
}

impl<T: Real> Engine<T> {
    pub(super) fn new(problem: &Problem, settings: Settings, allowance: &Allowance) -> Result<Self> {
        Ok(*engine(size_of::<T>(), problem, settings, allowance)?.downcast().expect("there are two real types"))
    }

    /// Both slices must have the volume's length.
    pub(super) fn run<I: Element, O: Element>(&self, input: &[I], output: &mut [O]) -> Result<()> {
        match self {
            Self::Separable(_, Some(tiled)) if tiled.finds_extremes(input) => tiled.run(input, output),
            Self::Separable(engine, _) => engine.run(input, output),
            Self::Tiled(tiled) => tiled.run(input, output),
        }
    }

    /// The runs of output voxels that each task writes.
    #[cfg(feature = "cli")]
    pub(super) fn task_ranges(&self) -> Vec<(usize, std::ops::Range<usize>)> {
        match self {
            Self::Separable(engine, _) => engine.task_ranges(),
            Self::Tiled(Tiled { tiling, shape, .. }) => {
                crate::kernels::builtin::tasks::ranges_of_tiles((0..tiling.len()).map(|task| tiling.tile(task)), *shape)
            }
        }
    }
}

impl<T: Real> Tiled<T> {
    fn run<I: Element, O: Element>(&self, input: &[I], output: &mut [O]) -> Result<()> {
        let Self { method, tiling, shape, strides, isa, scheduler } = self;
        assert!(input.len() == shape.iter().product::<usize>() && output.len() == input.len());
        let scale = Scale::of::<T, I>(input, &Strides::of(&[input.len()], &[1]));
        let input = Rows { format: Format::of::<I>(*isa), start: input.as_ptr().expose_provenance(), strides };
        let output = Rows { format: Format::of::<O>(*isa), start: output.as_mut_ptr().expose_provenance(), strides };
        let volumes = [&input, &output];
        // SAFETY: the lengths were checked, the borrows keep the volumes apart, and the tiles are disjoint.
        scheduler.try_run(tiling.len(), &|task| unsafe { method.run(&tiling.tile(task), volumes, scale) })
    }

    /// Whether any value is NaN or huge.
    fn finds_extremes<I: Element>(&self, input: &[I]) -> bool {
        const BLOCK: usize = 1 << 16;
        let (found, ordinary) = (AtomicBool::new(false), T::from_f64(-HUGE)..=T::from_f64(HUGE));
        // These short tasks must not count as what the scheduler's tasks cost.
        self.scheduler.run_shared(if I::IS_FLOAT { input.len().div_ceil(BLOCK) } else { 0 }, &|task| {
            let block = &input[task * BLOCK..input.len().min((task + 1) * BLOCK)];
            found.fetch_or(
                block.iter().fold(false, |found, value| found | !ordinary.contains(&value.to_real())),
                Relaxed,
            );
        });
        found.into_inner()
    }
}

/// Not generic, so that the methods are compiled once, with this crate, and not again with each that uses it.
#[inline(never)]
fn engine(real_bytes: usize, problem: &Problem, settings: Settings, allowance: &Allowance) -> Result<Box<dyn Any>> {
    Ok(if real_bytes == size_of::<f64>() {
        Box::new(prepare::<f64>(problem, settings, allowance)?)
    } else {
        Box::new(prepare::<f32>(problem, settings, allowance)?)
    })
}

fn prepare<T: Real + FftNum>(problem: &Problem, settings: Settings, allowance: &Allowance) -> Result<Engine<T>> {
    let Settings { execution, prefetch, stream, .. } = settings;
    let (Method::Separable, Some(factors)) = (settings.method, &problem.factors) else {
        return tiled(problem, settings, allowance).map(Engine::Tiled);
    };
    let passes = factors::as_passes(problem, factors)?;
    let of_passes = gauss3d::Settings { execution, prefetch, stream, ..passes.heuristic(execution.threads) };
    let direct = (!factors.suit_any_input).then(|| tiled(problem, settings, allowance)).transpose()?;
    Ok(Engine::Separable(Box::new(gauss3d::Engine::new(&passes, of_passes, allowance)), direct))
}

fn tiled<T: Real + FftNum>(problem: &Problem, settings: Settings, allowance: &Allowance) -> Result<Tiled<T>> {
    let (stencil, execution) = (Stencil::of(problem), settings.execution);
    let (direct, shape) = (Direct::new(&stencil, settings), stencil.geometry.shape);
    let method: Box<dyn TileMethod<T>> = match settings.method {
        Method::Fft => Box::new(Fft::new(&stencil, direct, settings)?),
        _ => Box::new(direct),
    };
    let tiling = method.tiling(shape.map(|len| 0..len));
    let strides = [0, 1, 2].map(|axis| Strides::of(&[shape[axis]], &c_order(&shape)[axis..]));
    Ok(Tiled { method, tiling, shape, strides, isa: execution.isa, scheduler: execution.scheduler(allowance) })
}
