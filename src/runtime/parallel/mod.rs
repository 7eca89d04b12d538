//! Runs numbered tasks with a thread count, a schedule and a pinning policy.

mod mailbox;
mod pinning;
mod schedule;
mod team;
#[cfg(feature = "tuner")]
pub(crate) mod trace;

use std::sync::Arc;

pub(crate) use pinning::Pinning;
use pinning::Placement;
use schedule::Queue;
pub(crate) use schedule::Schedule;
#[cfg(feature = "cli")]
pub(crate) use team::SPIN_TIME;
use team::Team;
#[cfg(feature = "tuner")]
pub(crate) use trace::PassTimer;

use crate::base::error::Result;
use crate::runtime::machine::Allowance;

/// A way to run tasks. The threads themselves belong to the process, and all schedulers share them.
#[derive(Debug)]
pub(crate) struct Scheduler {
    threads: usize,
    schedule: Schedule,
    placement: Arc<Placement>,
}

impl Scheduler {
    pub(crate) fn new(threads: usize, schedule: Schedule, pinning: Pinning, allowance: &Allowance) -> Self {
        let pinning = if threads > 1 { pinning } else { Pinning::None };
        Self { threads, schedule, placement: Placement::shared(pinning, &allowance.mask) }
    }

    /// Calls `task` once with each number below `tasks`. The calling thread works too, and all is done on return.
    pub(crate) fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        #[cfg(feature = "tuner")]
        if let Some(purpose) = trace::purpose() {
            return trace::run(purpose, tasks, task, &|task| self.distribute(tasks, task));
        }
        self.distribute(tasks, task);
    }

    /// Like `run`, for tasks that can fail. All tasks run, and the error is that of the first to fail.
    #[allow(clippy::disallowed_types, reason = "the cell belongs to one call, which no forked child continues")]
    pub(crate) fn try_run(&self, tasks: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        let failure = std::sync::OnceLock::new();
        self.run(tasks, &|number| _ = task(number).map_err(|error| failure.set(error)));
        failure.into_inner().map_or(Ok(()), Err)
    }

    #[inline]
    fn distribute(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        let slots = self.threads.min(tasks);
        if slots <= 1 {
            return (0..tasks).for_each(task);
        }
        let queue = Queue::new(self.schedule, tasks, slots);
        Team::of_this_process().run(slots, &self.placement, &|slot| queue.work(slot, task));
    }
}

/// Without the tuner, nothing records a task.
#[cfg(not(feature = "tuner"))]
pub(crate) struct PassTimer;

#[cfg(not(feature = "tuner"))]
impl PassTimer {
    pub(crate) fn start() -> Self {
        Self
    }

    pub(crate) fn poisons(&self) -> bool {
        false
    }

    pub(crate) fn lap(&mut self, _: &'static str) {}
}

#[cfg(test)]
mod tests;
