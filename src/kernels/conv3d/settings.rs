//! The kernel's parameters: their names, their limits, and the heuristic that sets them when nothing is tuned.

use std::ops::RangeInclusive;

use super::direct::{ACCUMULATORS, MAX_UNROLL};
use super::method::Method;
use super::problem::Problem;
use super::stencil::Geometry;
use super::{KERNEL, fft};
use crate::base::config::{Config, Named};
use crate::base::error::{Error, Result};
use crate::kernels::builtin::settings::{Execution, Parameters, Setting};
use crate::runtime::machine::Isa;
use crate::runtime::parallel::{Pinning, Schedule};

const TILE_SIZES: RangeInclusive<usize> = 1..=1 << 20;
/// The padded planes of a task should stay in the second-level cache.
const RING_BYTES: usize = 384 << 10;
/// The work that justifies waking one more thread.
const CYCLES_PER_THREAD: f64 = 100_000.0;
/// Enough that the threads' shares differ little.
const TASKS_PER_THREAD: usize = 8;

/// One way to run a problem. `search-spaces/conv3d.toml` says what each parameter does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings {
    pub method: Method,
    pub unroll: usize,
    pub accumulators: usize,
    pub block: usize,
    pub rows: usize,
    pub planes: usize,
    pub prefetch: bool,
    pub stream: bool,
    pub tile: usize,
    pub execution: Execution,
    /// Whether the problem allows [`Method::Separable`]. This is no parameter.
    is_separable: bool,
}

impl Settings {
    /// Settings that suit most large problems.
    pub(super) fn any(is_separable: bool) -> Self {
        let isa = Isa::widest();
        Self {
            method: Method::Direct,
            unroll: MAX_UNROLL,
            accumulators: 6,
            block: 1024,
            rows: 32,
            planes: 64,
            prefetch: true,
            stream: false,
            tile: 1024,
            execution: Execution { isa, threads: 1, schedule: Schedule::Dynamic, pinning: Pinning::None },
            is_separable,
        }
    }

    pub(super) fn heuristic(problem: &Problem, threads: usize) -> Self {
        let cheapest = Method::costs(problem).into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
        Self::with_method(problem, cheapest.map_or(Method::Direct, |(method, _)| method), threads)
    }

    /// The heuristic's settings for the other parameters, once the method is chosen.
    pub(super) fn with_method(problem: &Problem, method: Method, threads: usize) -> Self {
        let usual = Self::any(problem.factors.is_some());
        let Geometry { shape: [depth, height, width], taps, .. } = Geometry::of(problem);
        let cycles = Method::costs(problem).into_iter().find(|cost| cost.0 == method).map_or(0.0, |cost| cost.1);
        let threads = ((cycles * problem.voxels() as f64 / CYCLES_PER_THREAD) as usize).clamp(1, threads);
        let tasks = if threads > 1 { TASKS_PER_THREAD * threads } else { 1 };

        let accumulators = match height {
            ..4 => 1,
            _ if height % 6 == 0 || height > 48 => 6,
            _ => 4,
        };
        let block = if height < 4 { 4096 } else { usual.block };
        let row_bytes = (width.min(block) + taps[2]) * problem.real_bytes();
        // Each task also reads the rows and planes around it, so it should be a few times as large as the weights.
        let rows = (RING_BYTES / row_bytes / taps[0]).saturating_sub(taps[1]).clamp(16, 64);
        let rows = rows.min((depth * height).div_ceil(tasks)).max(1).next_multiple_of(accumulators);
        let strips = (height.div_ceil(rows) * width.div_ceil(block)).max(1);
        let bytes = problem.voxels() * problem.real_bytes();
        Self {
            method,
            accumulators,
            block,
            rows,
            planes: depth.div_ceil(tasks.div_ceil(strips)).max(taps[0]).min(*TILE_SIZES.end()),
            prefetch: bytes > 256 << 10,
            stream: bytes >= 16 << 20 && width * problem.real_bytes() >= 256,
            tile: if method == Method::Fft { fft::usual_tile(problem, threads) } else { usual.tile },
            execution: Execution { threads, ..usual.execution },
            ..usual
        }
    }

    /// Adapts tuned settings to another problem. `there` and `here` are the heuristic's settings for the tuned problem
    /// and the new one. How a volume divides into tasks depends on its exact shape, so that is left to the heuristic.
    pub(super) fn carried_over(self, there: Self, here: Self) -> Self {
        let kept = |part: fn(&Self) -> usize| if part(&there) == part(&here) { self } else { here };
        Self {
            accumulators: kept(|settings| settings.accumulators).accumulators,
            stream: kept(|settings| settings.stream.into()).stream,
            rows: here.rows,
            planes: here.planes,
            tile: here.tile,
            execution: self.execution.carried_over(there.execution, here.execution),
            ..self
        }
    }
}

impl Parameters for Settings {
    const KERNEL: &str = KERNEL;

    fn execution(&mut self) -> &mut Execution {
        &mut self.execution
    }

    fn config(&self) -> Config {
        self.execution
            .config()
            .with("method", self.method.name())
            .with("unroll", self.unroll)
            .with("accumulators", self.accumulators)
            .with("block", self.block)
            .with("rows", self.rows)
            .with("planes", self.planes)
            .with("prefetch", self.prefetch)
            .with("stream", self.stream)
            .with("tile", self.tile)
    }

    fn set(&mut self, setting: Setting) -> Result<()> {
        match setting.name {
            "method" => match setting.named()? {
                Method::Separable if !self.is_separable => {
                    return Err(Error::input(
                        "these weights cannot be applied one axis at a time; use `direct` or `fft`",
                    ));
                }
                method => self.method = method,
            },
            "unroll" => self.unroll = setting.within(1..=MAX_UNROLL)?,
            "accumulators" => self.accumulators = setting.one_of(&ACCUMULATORS)?,
            "block" => self.block = setting.within(TILE_SIZES)?,
            "rows" => self.rows = setting.within(TILE_SIZES)?,
            "planes" => self.planes = setting.within(TILE_SIZES)?,
            "prefetch" => self.prefetch = setting.switch()?,
            "stream" => self.stream = setting.switch()?,
            "tile" => self.tile = setting.within(1..=fft::MAX_TILE)?,
            _ => self.set_shared(setting)?,
        }
        Ok(())
    }
}
