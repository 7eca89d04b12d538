//! The kernel's parameters: their names, their limits, and the heuristic that sets them when nothing is tuned.

use super::KERNEL;
use super::columns::UNROLLS;
use super::problem::Problem;
use crate::base::config::Config;
use crate::base::error::Result;
use crate::kernels::builtin::settings::{Execution, Parameters, Setting};
use crate::runtime::machine::Isa;
use crate::runtime::parallel::{Pinning, Schedule};

/// The input that justifies waking one more thread.
const BYTES_PER_THREAD: usize = 256 << 10;
/// Enough that the threads' shares differ little.
const TASKS_PER_THREAD: usize = 8;
const MAX_BLOCK: usize = 1 << 30;

/// One way to run any problem. `search-spaces/reduce-axis.toml` says what each parameter does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings {
    pub unroll: usize,
    pub columns: usize,
    pub block: usize,
    pub execution: Execution,
}

impl Settings {
    pub(super) fn heuristic(problem: &Problem, threads: usize) -> Self {
        let threads = (problem.values() * problem.dtype.size() / BYTES_PER_THREAD).clamp(1, threads);
        Self {
            unroll: 4,
            columns: (16 << 10) / problem.dtype.size().max(size_of::<f32>()),
            block: (problem.values() / (TASKS_PER_THREAD * threads)).next_power_of_two().clamp(4096, MAX_BLOCK),
            execution: Execution { isa: Isa::widest(), threads, schedule: Schedule::Dynamic, pinning: Pinning::None },
        }
    }
}

impl Parameters for Settings {
    const KERNEL: &str = KERNEL;

    fn execution(&mut self) -> &mut Execution {
        &mut self.execution
    }

    fn config(&self) -> Config {
        self.execution.config().with("unroll", self.unroll).with("columns", self.columns).with("block", self.block)
    }

    fn set(&mut self, setting: Setting) -> Result<()> {
        match setting.name {
            "unroll" => self.unroll = setting.one_of(&UNROLLS)?,
            "columns" => self.columns = setting.within(256..=1 << 16)?,
            "block" => self.block = setting.within(1..=MAX_BLOCK)?,
            _ => self.set_shared(setting)?,
        }
        Ok(())
    }
}
