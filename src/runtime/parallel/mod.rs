//! Runs numbered tasks with a thread count, a schedule and a pinning policy.

mod mailbox;
mod pinning;
mod schedule;
mod team;
#[cfg(feature = "tuner")]
pub(crate) mod trace;
mod waking;

use std::sync::Arc;
use std::time::Instant;

pub(crate) use pinning::Pinning;
use pinning::Placement;
use schedule::Queue;
pub(crate) use schedule::Schedule;
#[cfg(feature = "cli")]
pub(crate) use team::SPIN_TIME;
use team::Team;
#[cfg(feature = "tuner")]
pub(crate) use trace::PassTimer;
use waking::{Costs, Way};

use crate::base::error::Result;
use crate::runtime::machine::Allowance;

/// A way to run tasks. The threads themselves belong to the process, and all schedulers share them.
#[derive(Debug)]
pub(crate) struct Scheduler {
    threads: usize,
    schedule: Schedule,
    placement: Arc<Placement>,
    costs: Costs,
}

impl Scheduler {
    pub(crate) fn new(threads: usize, schedule: Schedule, pinning: Pinning, allowance: &Allowance) -> Self {
        let pinning = if threads > 1 { pinning } else { Pinning::None };
        Self { threads, schedule, placement: Placement::shared(pinning, &allowance.mask), costs: Costs::default() }
    }

    /// Calls `task` once with each number below `tasks`. The calling thread works too, and all is done on return.
    pub(crate) fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        self.run_or(tasks, task, &|| (0..tasks).for_each(task));
    }

    /// Like `run`, for tasks that can fail. The error is that of the first to fail.
    pub(crate) fn try_run(&self, tasks: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        self.try_run_or(tasks, task, &|| (0..tasks).try_for_each(task))
    }

    /// Like `try_run`, but calls `alone` in place of the tasks if the helpers are asleep and not worth waking.
    #[allow(clippy::disallowed_types, reason = "the cell belongs to one call, which no forked child continues")]
    pub(crate) fn try_run_or(
        &self,
        tasks: usize,
        task: &(dyn Fn(usize) -> Result<()> + Sync),
        alone: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let failure = std::sync::OnceLock::new();
        let note = |outcome: Result<()>| _ = outcome.map_err(|error| failure.set(error));
        self.run_or(tasks, &|number| note(task(number)), &|| note(alone()));
        failure.into_inner().map_or(Ok(()), Err)
    }

    #[inline]
    fn run_or(&self, tasks: usize, task: &(dyn Fn(usize) + Sync), alone: &dyn Fn()) {
        #[cfg(feature = "tuner")]
        if let Some(purpose) = trace::purpose() {
            return trace::run(purpose, tasks, task, &|task| self.run_shared(tasks, task));
        }
        let threads = self.threads.min(tasks);
        let Some(team) = (threads > 1).then(Team::of_this_process).filter(|team| team.is_asleep()) else {
            return self.run_shared(tasks, task);
        };
        let start = Instant::now();
        let way = if team.burst.lasts(start) { Way::Shared } else { self.costs.choose(tasks, threads) };
        match way {
            Way::Alone => alone(),
            Way::Shared => self.run_shared(tasks, task),
        }
        let end = Instant::now();
        self.costs.record(way, tasks, end - start);
        team.burst.extend_to(end);
    }

    /// Like `run`, but always wakes the helpers, and is never traced.
    #[inline]
    pub(crate) fn run_shared(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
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
