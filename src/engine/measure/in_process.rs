//! Measuring in the caller's own process, which survives a panic but not a crash or a hang.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::clock::Clock;
use super::{Executor, Failure, Fault, Harness, Reply, Request, Runner};
use crate::base::config::Config;

/// It holds the harness of one problem at a time.
pub(crate) struct InProcess<H: Harness, F> {
    /// Makes the harness of the problem with this key.
    harness: F,
    running: Option<(usize, Runner<H>)>,
    interrupt: Arc<AtomicBool>,
    clock: Clock,
}

impl<H: Harness, F: FnMut(&Config) -> Result<H, Failure>> InProcess<H, F> {
    pub(crate) fn new(harness: F, interrupt: Arc<AtomicBool>, clock: Clock) -> Self {
        Self { harness, running: None, interrupt, clock }
    }
}

impl<H: Harness, F: FnMut(&Config) -> Result<H, Failure>> Executor for InProcess<H, F> {
    fn now(&self) -> Duration {
        self.clock.now()
    }

    fn suspended(&self) -> Duration {
        self.clock.suspended()
    }

    fn start(&mut self, problem: usize, key: &Config, deadline: Duration) -> Result<(), Fault> {
        // The harness of another problem is dropped first, to free its memory.
        let mut runner = match self.running.take().filter(|(running, _)| *running == problem) {
            Some((_, runner)) => runner,
            None => Runner::new((self.harness)(key).map_err(Fault::Failed)?),
        };
        runner.forget_variants();
        self.running = Some((problem, runner));
        self.rest(deadline);
        if self.now() < deadline { Ok(()) } else { Err(Fault::Late) }
    }

    fn is_running(&self) -> bool {
        self.running.is_some()
    }

    fn ask(&mut self, request: Request, deadline: Duration) -> Result<Reply, Fault> {
        let is_in_time = self.now() < deadline;
        let reply = self.running.as_mut().filter(|_| is_in_time).map(|(_, runner)| runner.answer(request));
        if self.interrupt.load(Ordering::Relaxed) {
            return Err(Fault::Interrupted);
        }
        reply.filter(|_| self.now() < deadline).ok_or(Fault::Late)?.map_err(Fault::Failed)
    }
}
