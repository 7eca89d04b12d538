//! The workers of a command. Variants share one, unless they differ in what a process cannot change.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::base::config::Config;
use crate::engine::kernel::WorkerSpec;
use crate::engine::measure::{Clock, Executor, Failure, Fault, Processes, Reply, Request};

/// How many workers may wait for their next turn. Windows cannot pause them, and their threads might spin.
const MAX_IDLE: usize = if cfg!(unix) { 8 } else { 0 };

/// An [`Executor`] with a worker for each value of [`WorkerSpec::per_process`]. All but one are paused.
pub(super) struct Pool {
    specs: Vec<WorkerSpec>,
    problem: usize,
    interrupt: Arc<AtomicBool>,
    clock: Clock,
    active: Option<(Config, Processes)>,
    /// The one that has waited longest comes first.
    idle: Vec<(Config, Processes)>,
}

impl Pool {
    /// There is one spec for each problem.
    pub(super) fn new(specs: Vec<WorkerSpec>, interrupt: &Arc<AtomicBool>, clock: Clock) -> Self {
        Self { specs, problem: 0, interrupt: interrupt.clone(), clock, active: None, idle: Vec::new() }
    }

    /// Activates the worker that can run `config`, and starts it if there is none.
    fn switch_to(&mut self, config: &Config, deadline: Duration) -> Result<(), Fault> {
        let wanted = self.specs[self.problem].per_process_of(config);
        if self.active.as_ref().is_some_and(|(values, _)| *values == wanted) {
            return Ok(());
        }
        let waiting = self.idle.iter().position(|(values, _)| *values == wanted).map(|at| self.idle.remove(at));
        let last = self.active.take().filter(|(_, worker)| worker.is_running());
        self.idle.extend(last.inspect(|(_, worker)| worker.pause()));
        self.idle.drain(..self.idle.len().saturating_sub(MAX_IDLE));
        if let Some(waiting) = waiting {
            self.active.insert(waiting).1.resume();
            return Ok(());
        }
        match self.launch(config, deadline) {
            // The others may hold the memory, or the only context of a GPU, that this one needs.
            Err(Fault::Failed(_)) if !self.idle.is_empty() => {
                self.idle.clear();
                self.launch(config, deadline)
            }
            launched => launched,
        }
    }

    fn launch(&mut self, config: &Config, deadline: Duration) -> Result<(), Fault> {
        let spec = self.specs[self.problem].running(config);
        let worker = spec.worker(self.interrupt.clone(), self.clock.clone()).map_err(Fault::Failed)?;
        self.active.insert((spec.per_process, worker)).1.start(0, deadline)
    }
}

impl Executor for Pool {
    fn now(&self) -> Duration {
        self.clock.now()
    }

    fn suspended(&self) -> Duration {
        self.clock.suspended()
    }

    fn start(&mut self, problem: usize, deadline: Duration) -> Result<(), Fault> {
        (self.problem, self.active) = (problem, None);
        self.idle.clear();
        self.launch(&self.specs[problem].default.clone(), deadline)
    }

    fn is_running(&self) -> bool {
        self.active.as_ref().is_some_and(|(_, worker)| worker.is_running())
    }

    fn was_killed(&self) -> bool {
        self.active.as_ref().is_some_and(|(_, worker)| worker.was_killed())
    }

    fn ask(&mut self, request: Request, deadline: Duration) -> Result<Reply, Fault> {
        // Build in the default's worker. A variant's environment may have pinned its own worker to one CPU.
        let builder = matches!(request, Request::Compile(..)).then(|| self.specs[self.problem].default.clone());
        if let Some(config) = request.config().or(builder.as_ref()) {
            self.switch_to(config, deadline)?;
        }
        let (_, worker) = self.active.as_mut().ok_or_else(|| Fault::Failed(Failure::crashed("there is no worker")))?;
        worker.ask(request, deadline)
    }
}
