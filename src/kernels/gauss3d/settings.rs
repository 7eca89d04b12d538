//! The kernel's parameters: their names, their limits, and the heuristic that sets them when nothing is tuned.

use std::ops::RangeInclusive;

use super::arrangement::Arrangement;
use super::passes::{ACCUMULATORS, UNROLLS, X_ACCUMULATORS};
use super::problem::{KERNEL, Problem};
use crate::base::config::Config;
use crate::base::error::Result;
use crate::kernels::builtin::settings::{Execution, Parameters, Setting};
use crate::runtime::machine::Isa;
use crate::runtime::parallel::{Pinning, Schedule};

const TILE_SIZES: RangeInclusive<usize> = 1..=1 << 20;
const RING_BYTES: usize = 3 << 20;
/// Without a second pass, the ring is one strip, which should stay in the second-level cache.
const STRIP_BYTES: usize = 384 << 10;
/// The work, in voxels times taps, that justifies waking one more thread.
const WORK_PER_THREAD: usize = 1 << 20;

/// One way to run any problem. `search-spaces/gauss3d.toml` says what each parameter does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings {
    pub unroll: usize,
    pub accumulators: usize,
    pub x_accumulators: usize,
    pub block: usize,
    pub rows: usize,
    pub planes: usize,
    pub columns: usize,
    pub stage: bool,
    pub prefetch: bool,
    pub lookahead: bool,
    pub stream: bool,
    pub execution: Execution,
}

impl Settings {
    pub(crate) fn heuristic(problem: &Problem, threads: usize) -> Self {
        Self::for_sweep(problem, &Arrangement::main(problem), threads)
    }

    pub(super) fn for_sweep(problem: &Problem, sweep: &Arrangement, threads: usize) -> Self {
        let (isa, [y, z, x]) = (Isa::widest(), &sweep.passes);
        let [z_radius, y_radius, x_radius] = [z, y, x].map(|part| part.axis.reach());
        // Rows are cut up to keep the ring small, at the price of their overlap and of prefetching whole strips.
        let column_bytes = if sweep.is_transposed {
            8 << 10
        } else if z_radius > 0 {
            16 << 10
        } else {
            32 << 10
        };
        let columns = column_bytes / problem.real_bytes();
        let bytes = problem.voxels() * problem.real_bytes();
        let row_bytes = x.len().min(columns) * problem.real_bytes();
        let (ring_bytes, thinnest) =
            if z_radius > 0 { (RING_BYTES, 8 * y_radius / 3) } else { (STRIP_BYTES, 5 * y_radius) };
        let row_vectors = row_bytes / isa.vector_bytes();
        let accumulators = match [z, y].iter().filter(|part| part.reach() > 0).map(|part| part.len()).min() {
            // A group that sticks out of a short axis is wasted work.
            Some(..=2) => 2,
            Some(..=4) => 4,
            Some(8..) if isa.registers() > 16 || z_radius.max(y_radius) <= 4 => 8,
            Some(64..) if y.len() >= 128 => 5,
            _ => 4,
        };
        let usual = Self {
            unroll: 16,
            accumulators,
            x_accumulators: match row_vectors {
                ..4 => 2,
                32.. if isa.registers() > 16 => 8,
                32.. if x_radius > 13 => 6,
                _ => 4,
            },
            block: 1024,
            // Wide enough that the halo is a small part, and narrow enough that the ring stays in the caches.
            rows: (ring_bytes / row_bytes.max(1) / (4 * z_radius + 1)).clamp(thinnest.clamp(16, 256), 256),
            planes: match z_radius {
                // Rows are then batched in their place, only to share the fixed cost of short ones.
                0 if sweep.is_transposed => y.len(),
                0 => (8 << 10) / row_bytes.clamp(128, 8 << 10),
                _ => (2 * z_radius).clamp(4, 64).max((8 << 10) / row_bytes.max(128)),
            },
            columns,
            // Rows a multiple of 2 KiB apart fall into the same few sets of the first-level cache.
            stage: (x.len() * problem.real_bytes()).is_multiple_of(2048) && y_radius > 4,
            prefetch: bytes > 256 << 10,
            lookahead: false,
            stream: bytes >= 16 << 20 && row_bytes >= 256,
            execution: Execution {
                isa,
                threads: (problem.voxels().saturating_mul(problem.taps()) / WORK_PER_THREAD).clamp(1, threads),
                schedule: Schedule::Dynamic,
                pinning: Pinning::None,
            },
        };
        // A narrow filter waits for memory. With thin strips, the second-level cache has room for the next input too.
        let is_narrow = (1..=4).contains(&z_radius) && y_radius <= 4;
        if is_narrow && usual.stream && row_bytes <= 2 << 10 {
            return Self { rows: 24, planes: 8, lookahead: true, ..usual };
        }
        usual
    }

    /// Adapts tuned settings to another problem. `there` and `here` are the heuristic's settings for the tuned problem
    /// and the new one. A setting whose benefit changes abruptly is kept only if the two agree on it.
    pub(super) fn carried_over(self, there: Self, here: Self) -> Self {
        let kept = |part: fn(&Self) -> usize| if part(&there) == part(&here) { self } else { here };
        let tiles = kept(|settings| settings.lookahead.into());
        Self {
            rows: tiles.rows,
            planes: tiles.planes,
            lookahead: tiles.lookahead,
            accumulators: kept(|settings| settings.accumulators).accumulators,
            x_accumulators: kept(|settings| settings.x_accumulators).x_accumulators,
            stage: kept(|settings| settings.stage.into()).stage,
            columns: kept(|settings| settings.columns).columns,
            stream: kept(|settings| settings.stream.into()).stream,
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
            .with("unroll", self.unroll)
            .with("accumulators", self.accumulators)
            .with("x_accumulators", self.x_accumulators)
            .with("block", self.block)
            .with("rows", self.rows)
            .with("planes", self.planes)
            .with("columns", self.columns)
            .with("stage", self.stage)
            .with("prefetch", self.prefetch)
            .with("lookahead", self.lookahead)
            .with("stream", self.stream)
    }

    fn set(&mut self, setting: Setting) -> Result<()> {
        match setting.name {
            "unroll" => self.unroll = setting.one_of(&UNROLLS)?,
            "accumulators" => self.accumulators = setting.one_of(&ACCUMULATORS)?,
            "x_accumulators" => self.x_accumulators = setting.one_of(&X_ACCUMULATORS)?,
            "block" => self.block = setting.within(TILE_SIZES)?,
            "rows" => self.rows = setting.within(TILE_SIZES)?,
            "planes" => self.planes = setting.within(TILE_SIZES)?,
            "columns" => self.columns = setting.within(TILE_SIZES)?,
            "stage" => self.stage = setting.switch()?,
            "prefetch" => self.prefetch = setting.switch()?,
            "lookahead" => self.lookahead = setting.switch()?,
            "stream" => self.stream = setting.switch()?,
            _ => self.set_shared(setting)?,
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Gauss3d;

    #[test]
    fn a_near_entry_brings_its_tuning_but_not_its_cliffs() {
        let heuristic = |shape: [usize; 3], cpus| {
            Settings::heuristic(&Gauss3d::builder(shape).sigma(2.0).problem(false).unwrap(), cpus)
        };
        let (there, here) = (heuristic([200, 500, 500], 2), heuristic([200, 512, 512], 8));
        let changed = |settings: Settings, text: &str| settings.with_given(&text.parse().unwrap()).unwrap();
        let tuned = changed(there, "block=128,stream=false,schedule=guided");
        let expected = Settings { x_accumulators: here.x_accumulators, ..changed(tuned, "stage=true,threads=8") };
        assert_eq!(tuned.carried_over(there, here), expected);
        assert_eq!(changed(tuned, "threads=1").carried_over(there, here).execution.threads, 1);
    }
}
