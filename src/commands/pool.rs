//! The workers of a command. Variants share one, unless they differ in what a process cannot change.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::base::config::Config;
use crate::base::error::Result;
use crate::engine::kernel::WorkerSpec;
use crate::engine::measure::{Clock, Executor, Failure, Fault, Processes, Reply, Request};

/// How many workers may wait for their next turn. Windows cannot pause them, and their threads might spin.
const MAX_IDLE: usize = if cfg!(unix) { 8 } else { 0 };

/// Gives the spec of the problem with this number and key.
type Specs<'a> = Box<dyn FnMut(usize, &Config) -> Result<WorkerSpec> + 'a>;

/// An [`Executor`] with a worker for each value of [`WorkerSpec::per_process`]. All but one are paused.
pub(super) struct Pool<'a> {
    specs: Specs<'a>,
    /// That of the present problem.
    spec: Option<WorkerSpec>,
    interrupt: Arc<AtomicBool>,
    clock: Clock,
    active: Option<(Config, Processes)>,
    /// The one that has waited longest comes first.
    idle: Vec<(Config, Processes)>,
}

impl<'a> Pool<'a> {
    pub(super) fn new(
        specs: impl FnMut(usize, &Config) -> Result<WorkerSpec> + 'a,
        interrupt: &Arc<AtomicBool>,
        clock: Clock,
    ) -> Self {
        Self { specs: Box::new(specs), spec: None, interrupt: interrupt.clone(), clock, active: None, idle: Vec::new() }
    }

    fn spec(&self) -> Result<&WorkerSpec, Fault> {
        self.spec.as_ref().ok_or_else(no_worker)
    }

    /// Activates the worker that can run `config`, and starts it if there is none.
    fn switch_to(&mut self, config: &Config, deadline: Duration) -> Result<(), Fault> {
        let wanted = self.spec()?.per_process_of(config);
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
        let (values, spec) = (self.spec()?.per_process_of(config), self.spec()?.running(config));
        let worker = spec.worker(self.interrupt.clone(), self.clock.clone()).map_err(Fault::Failed)?;
        self.active.insert((values, worker)).1.launch(deadline)
    }
}

impl Executor for Pool<'_> {
    fn now(&self) -> Duration {
        self.clock.now()
    }

    fn suspended(&self) -> Duration {
        self.clock.suspended()
    }

    fn start(&mut self, problem: usize, key: &Config, deadline: Duration) -> Result<(), Fault> {
        let spec = (self.specs)(problem, key).map_err(|error| Fault::Failed(Failure::build(error)))?;
        (self.spec, self.active) = (Some(spec), None);
        self.idle.clear();
        self.launch(&self.spec()?.default.clone(), deadline)
    }

    fn is_running(&self) -> bool {
        self.active.as_ref().is_some_and(|(_, worker)| worker.is_running())
    }

    fn was_killed(&self) -> bool {
        self.active.as_ref().is_some_and(|(_, worker)| worker.was_killed())
    }

    fn ask(&mut self, mut request: Request, deadline: Duration) -> Result<Reply, Fault> {
        let spec = self.spec()?;
        let config = match &request {
            // Build in the default's worker, since a variant's environment may pin its worker to one CPU. Only a side
            // of a comparison builds in its own.
            Request::Compile(configs, _) => {
                configs.first().filter(|config| spec.side(config).is_some()).or(Some(&spec.default))
            }
            request => request.config(),
        };
        if let Some(config) = config.cloned() {
            if let Some(side) = spec.side(&config) {
                request = request.about(side.default.clone());
            }
            self.switch_to(&config, deadline)?;
        }
        let (_, worker) = self.active.as_mut().ok_or_else(no_worker)?;
        worker.ask(request, deadline)
    }
}

fn no_worker() -> Fault {
    Fault::Failed(Failure::crashed("there is no worker"))
}
