//! The kernel's parameters: their names, their limits, and the heuristic that sets them when nothing is tuned.

use std::ops::RangeInclusive;

use super::passes::{ACCUMULATORS, UNROLLS, X_ACCUMULATORS};
use super::problem::{KERNEL, Problem};
use crate::base::config::Config;
use crate::base::error::Result;
use crate::kernels::builtin::settings::{Execution, Parameters, Setting};
use crate::runtime::machine::Isa;
use crate::runtime::parallel::{Pinning, Schedule};

const TILE_SIZES: RangeInclusive<usize> = 1..=1 << 20;
const RING_BYTES: usize = 3 << 20;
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
    pub stage: bool,
    pub prefetch: bool,
    pub stream: bool,
    pub execution: Execution,
}

impl Settings {
    pub(crate) fn heuristic(problem: &Problem, threads: usize) -> Self {
        let isa = Isa::widest();
        let bytes = problem.voxels() * problem.real_bytes();
        let row_bytes = problem.axes[2].len * problem.real_bytes();
        let [z_radius, y_radius, x_radius] = problem.axes.each_ref().map(|axis| axis.reach());
        let row_vectors = row_bytes / isa.vector_bytes();
        let accumulators = match problem.axes[..2].iter().filter(|axis| axis.reach() > 0).map(|axis| axis.len).min() {
            // A group that sticks out of a short axis is wasted work.
            Some(..=2) => 2,
            Some(..=4) => 4,
            Some(8..) if isa.registers() > 16 || z_radius.max(y_radius) <= 4 => 8,
            Some(64..) if problem.axes[1].len >= 128 => 5,
            _ => 4,
        };
        Self {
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
            rows: (RING_BYTES / row_bytes.max(1) / (4 * z_radius + 1)).clamp((8 * y_radius / 3).clamp(16, 256), 256),
            planes: match z_radius {
                // Planes are then batched only to share the fixed cost of short rows.
                0 => ((2 << 10) / row_bytes.max(128)).max(1),
                _ => (2 * z_radius).clamp(4, 64).max((8 << 10) / row_bytes.max(128)),
            },
            // Rows a multiple of 2 KiB apart fall into the same few sets of the first-level cache.
            stage: row_bytes.is_multiple_of(2048) && y_radius > 4,
            prefetch: bytes > 256 << 10,
            stream: bytes >= 16 << 20 && row_bytes >= 256,
            execution: Execution {
                isa,
                threads: (problem.voxels().saturating_mul(problem.taps()) / WORK_PER_THREAD).clamp(1, threads),
                schedule: Schedule::Dynamic,
                pinning: Pinning::None,
            },
        }
    }

    /// Adapts tuned settings to another problem. `there` and `here` are the heuristic's settings for the tuned problem
    /// and the new one. A setting whose benefit changes abruptly is kept only if the two agree on it.
    pub(super) fn carried_over(self, there: Self, here: Self) -> Self {
        let kept = |part: fn(&Self) -> usize| if part(&there) == part(&here) { self } else { here };
        Self {
            accumulators: kept(|settings| settings.accumulators).accumulators,
            x_accumulators: kept(|settings| settings.x_accumulators).x_accumulators,
            stage: kept(|settings| settings.stage.into()).stage,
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
            .with("stage", self.stage)
            .with("prefetch", self.prefetch)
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
            "stage" => self.stage = setting.switch()?,
            "prefetch" => self.prefetch = setting.switch()?,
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
