//! A problem and its settings made ready to run.
//!
//! Up to three filtered axes take one stage. Each further one takes a stage before it, which hands over its result a
//! slab at a time. In place, slabs are likewise computed aside, and put back when no later slab reads what they replace.

use std::any::Any;
use std::ops::Range;

use super::arrangement::Arrangement;
use super::missing::Missing;
use super::problem::Problem;
use super::settings::Settings;
use super::stage::{Array, Order, Stage};
use crate::base::error::Result;
use crate::base::strides::Strides;
use crate::kernels::volume::{Element, Format, Mode, Scale};
use crate::runtime::machine::{Allowance, Isa};
use crate::runtime::simd::{Buffer, Real};

pub(crate) struct Engine<T> {
    /// None for an empty array.
    pub(super) stages: Vec<Stage<T>>,
    /// The strides of the whole input and the whole output.
    strides: [Strides; 2],
    /// The reach and the boundary of the first filtered axis.
    lead: (usize, Mode),
    isa: Isa,
    /// The format of what one stage hands to the next.
    between: Format<T>,
}

/// Not generic, so that the passes are compiled once, with this crate, and not again with each that uses it.
#[inline(never)]
fn engine(real_bytes: usize, problem: &Problem, settings: Settings, allowance: &Allowance) -> Box<dyn Any> {
    if real_bytes == size_of::<f64>() {
        Box::new(prepare::<f64>(problem, settings, allowance))
    } else {
        Box::new(prepare::<f32>(problem, settings, allowance))
    }
}

fn prepare<T: Real + Element>(problem: &Problem, settings: Settings, allowance: &Allowance) -> Engine<T> {
    let sweeps = if problem.voxels() > 0 { Arrangement::all(problem) } else { Vec::new() };
    let (last, execution) = (sweeps.len().saturating_sub(1), settings.execution);
    let stage = |(index, sweep): (usize, Arrangement)| {
        // What an earlier stage writes is read again at once, so it must stay in the caches.
        let earlier = Settings { execution, stream: false, ..Settings::for_sweep(problem, &sweep, 1) };
        Stage::new(problem, sweep, if index == last { settings } else { earlier }, allowance)
    };
    Engine {
        stages: sweeps.into_iter().enumerate().map(stage).collect(),
        strides: problem.strides().map(|strides| Strides::of(&problem.shape(), &strides)),
        lead: problem
            .axes
            .iter()
            .find(|axis| axis.is_filtered())
            .map_or((0, Mode::Reflect), |axis| (axis.reach(), axis.mode)),
        isa: execution.isa,
        between: Format::of::<T>(execution.isa),
    }
}

impl<T: Real> Engine<T> {
    pub(crate) fn new(problem: &Problem, settings: Settings, allowance: &Allowance) -> Self {
        *engine(size_of::<T>(), problem, settings, allowance).downcast().expect("there are two real types")
    }

    /// Both slices must span their arrays.
    pub(crate) fn run<I: Element, O: Element>(&self, input: &[I], output: &mut [O]) -> Result<()> {
        self.run_with(input, None, output)
    }

    /// Both slices must span their arrays. Values can be `missing` only if there is one stage.
    pub(super) fn run_with<I: Element, O: Element>(
        &self,
        input: &[I],
        missing: Option<&Missing<'_, T>>,
        output: &mut [O],
    ) -> Result<()> {
        if self.stages.is_empty() {
            return Ok(());
        }
        let arrays =
            [self.array(std::ptr::from_ref(input).cast_mut(), Order::Input), self.array(output, Order::Output)];
        let scale = Scale::of::<T, I>(input, &self.strides[0]);
        // SAFETY: `array` checked the spans, the input is only read, and the borrows keep the two apart.
        unsafe { self.run_from(0, arrays, &(0..self.strides[0].len()), missing, scale) }
    }

    /// The slice must span the array, whose strides are both the input's and the output's.
    pub(super) fn run_in_place<E: Element>(&self, volume: &mut [E]) -> Result<()> {
        assert!(self.strides[0] == self.strides[1]);
        let Some(stage) = self.stages.first() else { return Ok(()) };
        let (scale, (reach, mode)) = (Scale::of::<T, E>(volume, &self.strides[0]), self.lead);
        let input = self.array(volume, Order::Input);
        let slabs = slabs(stage, &(0..self.strides[0].len()), size_of::<E>(), 3 * reach);
        let [plane, depth] = stage.arrangement.planes();
        let starts_a_volume = |element: usize| element.is_multiple_of(plane * depth);

        // These buffers are the largest, so they are allocated before any of the volume is changed.
        let held = if starts_a_volume(slabs[0].end) { 1 } else { 2 + usize::from(mode == Mode::Wrap) };
        let mut free =
            (0..held.min(slabs.len())).map(|_| Buffer::new::<E>(slabs[0].len())).collect::<Result<Vec<_>>>()?;
        let mut waiting: Vec<(Range<usize>, Buffer)> = Vec::new();
        for slab in slabs {
            let mut buffer = free.pop().expect("only the last slab and the first of a volume wait");
            let output = temporary(input.format, buffer.values::<E>(), &slab);
            // SAFETY: the buffer has room for the slab, and no element that the slab reads has been put back.
            unsafe { self.run_from(0, [input, output], &slab, None, scale)? };
            waiting.push((slab.clone(), buffer));
            // The next slab reads this one, and one that wraps around reads the first.
            let is_read_later = |earlier: &Range<usize>| {
                !starts_a_volume(slab.end) && (*earlier == slab || mode == Mode::Wrap && starts_a_volume(earlier.start))
            };
            for (done, mut buffer) in waiting.extract_if(.., |(earlier, _)| !is_read_later(earlier)) {
                // SAFETY: the slab lies within the volume, which is borrowed for writing.
                unsafe { self.strides[0].scatter(input.start as *mut E, done.start, &buffer.values()[..done.len()]) };
                free.push(buffer);
            }
        }
        Ok(())
    }

    /// The runs of output voxels that each task of the last stage writes.
    #[cfg(feature = "cli")]
    pub(crate) fn task_ranges(&self) -> Vec<(usize, Range<usize>)> {
        self.stages.last().map(Stage::task_ranges).unwrap_or_default()
    }

    fn array<E: Element>(&self, slice: *mut [E], order: Order) -> Array<T> {
        let strides = &self.strides[order as usize];
        assert!(strides.span() <= slice.len());
        let start = slice.expose_provenance() + strides.origin() * size_of::<E>();
        Array { format: Format::of::<E>(self.isa), start, order }
    }

    /// Runs the stages from `first` on.
    ///
    /// # Safety
    /// As for [`Stage::run`], with the radii of all those stages.
    unsafe fn run_from(
        &self,
        first: usize,
        [input, output]: [Array<T>; 2],
        elements: &Range<usize>,
        missing: Option<&Missing<'_, T>>,
        scale: Scale,
    ) -> Result<()> {
        let stage = &self.stages[first];
        if first + 1 == self.stages.len() {
            // SAFETY: the arguments are this function's own.
            return unsafe { stage.run([input, output], elements, missing, scale) };
        }
        let slabs = slabs(stage, elements, size_of::<T>(), 1);
        let mut buffer = Buffer::new::<T>(slabs[0].len())?;
        slabs.iter().try_for_each(|slab| {
            let between = temporary(self.between, buffer.values::<T>(), slab);
            // SAFETY: the buffer has room for the slab. Later stages filter only within its planes, so they read no more.
            unsafe {
                stage.run([input, between], slab, None, scale)?;
                self.run_from(first + 1, [between, output], slab, None, scale)
            }
        })
    }
}

/// Cuts `elements` into slabs for `stage`: several volumes each, or at least `thinnest` planes of one. The first is the
/// longest.
fn slabs<T>(stage: &Stage<T>, elements: &Range<usize>, element_bytes: usize, thinnest: usize) -> Vec<Range<usize>> {
    let [plane, depth] = stage.arrangement.planes();
    let planes = (stage.pipeline.buffers.slab_bytes / element_bytes / plane).max(thinnest).max(1);
    let cut = |whole: Range<usize>, len: usize| {
        whole.clone().step_by(len).map(move |start| start..whole.end.min(start + len))
    };
    let volumes = cut(elements.clone(), (planes / depth).max(1) * depth * plane);
    volumes.flat_map(|volumes| cut(volumes, planes * plane)).collect()
}

/// A C-order array of which only `slab` exists, in `values`.
fn temporary<T, E>(format: Format<T>, values: &mut [E], slab: &Range<usize>) -> Array<T> {
    let start = values.as_mut_ptr().expose_provenance().wrapping_sub(slab.start * size_of::<E>());
    Array { format, start, order: Order::Dense }
}
