//! The kernel's parameters: their names, their limits, and the heuristic that sets them when nothing is tuned.

use super::leaves::{ACCUMULATORS, MAX_STREAMS, STREAMS};
use super::problem::{KERNEL, Op, Problem};
use super::walk::{LEAF_BYTES, ROW_BYTES, UNROLLS};
use crate::base::config::Config;
use crate::base::dtype::Dtype;
use crate::base::error::Result;
use crate::kernels::builtin::settings::{Execution, Parameters, Setting};
use crate::runtime::machine::Isa;
use crate::runtime::parallel::{Pinning, Schedule};

/// The smallest block that is a whole subtree for every type.
const SMALLEST_BLOCK: usize = LEAF_BYTES / size_of::<f32>();
const LARGEST_BLOCK: usize = 1 << 30;
/// The input that justifies one more thread, if that thread is already awake.
const BYTES_PER_THREAD: usize = 128 << 10;
/// Enough that the threads' shares differ little.
const TASKS_PER_THREAD: usize = 16;
/// Beyond this a thread's share is unlikely to be in its core's own caches.
const PRIVATE_BYTES: usize = 1 << 20;
/// Beyond this the values are unlikely to be in any cache.
const CACHED_BYTES: usize = 16 << 20;

/// One way to run any problem. `search-spaces/reduce.toml` says what each parameter does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings {
    pub unroll: usize,
    pub accumulators: usize,
    pub streams: usize,
    pub block: usize,
    pub execution: Execution,
}

impl Settings {
    pub(super) fn heuristic(problem: &Problem, threads: usize) -> Self {
        let isa = Isa::widest();
        let threads = (problem.bytes() / BYTES_PER_THREAD).clamp(1, threads);
        let cached = problem.bytes() <= CACHED_BYTES;
        let rounds = problem.dtype.is_float() && matches!(problem.op, Op::Sum | Op::Dot);
        let per_task = problem.len / (TASKS_PER_THREAD * threads);
        Self {
            unroll: if isa == Isa::Portable { 1 } else { 4 },
            accumulators: match problem.dtype {
                _ if isa == Isa::Portable => 8,
                _ if problem.has_one_loop() => 4,
                _ if rounds => ROW_BYTES / isa.vector_bytes(),
                Dtype::I64 if isa.vector_bytes() < 64 => 8,
                Dtype::F32 => 2,
                _ => 4,
            },
            streams: match problem.bytes() / threads {
                _ if isa == Isa::Portable || problem.has_one_loop() => 1,
                _ if !cached => MAX_STREAMS / problem.inputs(),
                ..=PRIVATE_BYTES => 1,
                _ => 2 / problem.inputs(),
            },
            block: if threads > 1 { per_task.next_power_of_two() } else { 0 }.clamp(SMALLEST_BLOCK, 1 << 20),
            execution: Execution {
                isa,
                threads,
                // A thread that gets the same share every time finds it in its own cache.
                schedule: if cached || threads == 1 { Schedule::Static } else { Schedule::Dynamic },
                pinning: Pinning::None,
            },
        }
    }

    /// Adapts settings tuned on `cpus` to an input 2^`octaves` times as long, for which the heuristic gives `here`.
    pub(super) fn carried_over(mut self, octaves: f64, cpus: usize, here: Self) -> Self {
        let tuned = self.execution.threads;
        // Within a factor of two of the tuned length, trust the measured thread count over the heuristic.
        self.execution.threads = match octaves {
            ..-1.0 => tuned.min(here.execution.threads),
            // If the entry used every CPU where it was tuned, it may use more here.
            ..=1.0 if tuned < cpus => tuned,
            _ => tuned.max(here.execution.threads),
        };
        // A few large blocks that divided the tuned length evenly would not divide this one, and the schedule that
        // suited them may not suit many small ones.
        let scaled = (self.block as f64 * octaves.round().exp2()) as usize;
        if self.execution.threads == tuned && scaled <= here.block {
            self.block = scaled.max(SMALLEST_BLOCK);
        } else {
            (self.block, self.execution.schedule) = (here.block, here.execution.schedule);
        }
        // Four streams do no harm on data in main memory, but cost a fifth on data in a cache.
        if here.streams < MAX_STREAMS {
            self.streams = self.streams.min(2);
        }
        self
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
            .with("streams", self.streams)
            .with("block", self.block)
    }

    fn set(&mut self, setting: Setting) -> Result<()> {
        match setting.name {
            "unroll" => self.unroll = setting.one_of(&UNROLLS)?,
            "accumulators" => self.accumulators = setting.one_of(&ACCUMULATORS)?,
            "streams" => self.streams = setting.one_of(&STREAMS)?,
            "block" => self.block = setting.power_of_two(SMALLEST_BLOCK..=LARGEST_BLOCK)?,
            _ => self.set_shared(setting)?,
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_entry_decides_the_threads_only_close_to_its_length() {
        let heuristic = |len| Settings::heuristic(&Problem { op: Op::Sum, dtype: Dtype::F32, len }, 4);
        let (serial, threaded) = (heuristic(1 << 12), heuristic(1 << 20));
        let threads = |tuned: Settings, octaves, cpus, here| tuned.carried_over(octaves, cpus, here).execution.threads;
        assert_eq!([threads(threaded, -1.0, 4, serial), threads(threaded, -1.1, 4, serial)], [4, 1]);
        assert_eq!([threads(serial, 1.0, 4, threaded), threads(serial, 1.1, 4, threaded)], [1, 4]);
        assert_eq!(threads(serial, 0.0, 1, threaded), 4);
        let block = |block, octaves| Settings { block, ..threaded }.carried_over(octaves, 4, threaded).block;
        assert_eq!([block(4096, 1.2), block(1 << 18, 0.4)], [8192, threaded.block]);
    }

    #[test]
    fn a_near_entry_brings_four_streams_only_to_memory_and_its_schedule_only_with_its_blocks() {
        let heuristic = |len| Settings::heuristic(&Problem { op: Op::Sum, dtype: Dtype::F32, len }, 2);
        let tuned = Settings { streams: 4, block: 1 << 20, ..heuristic(8 << 20) };
        // The portable code's heuristic has one stream at any length.
        let in_memory = Settings { streams: MAX_STREAMS, ..heuristic(32 << 20) };
        let (cached, uncached) =
            (tuned.carried_over(-2.0, 2, heuristic(2 << 20)), tuned.carried_over(2.0, 2, in_memory));
        assert_eq!((cached.streams, uncached.streams), (2, 4));
        assert_eq!((tuned.execution.schedule, cached.execution.schedule), (Schedule::Dynamic, Schedule::Static));
    }
}
