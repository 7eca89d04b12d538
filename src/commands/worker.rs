//! The worker processes of the commands: what one does, and how a command talks to it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::pool::Pool;
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::text::duration;
use crate::engine::kernel::WorkerSpec;
use crate::engine::measure::{Batch, Clock, Executor, Failure, Fault, Reply, Request, Responder, Status, Worker};
use crate::kernels::registry;

/// Sets up the kernel that the tuner names, and answers requests until the tuner closes the pipe.
pub(crate) fn serve() -> Result<()> {
    let worker = Worker::connect()?;
    let spec: WorkerSpec = worker.receive()?;
    worker.serve(harness(&spec))
}

fn harness(spec: &WorkerSpec) -> Result<Responder<'static>> {
    registry::open(&spec.kernel)?.harness(spec)
}

/// Where a worker runs, and how long it may take to answer.
#[derive(Clone)]
pub(crate) struct WorkerOptions {
    /// Whether to run in this process instead of a worker. The time-out then does not apply.
    pub foreground: bool,
    pub timeout: Duration,
    pub interrupt: Arc<AtomicBool>,
}

/// Sends requests for one problem to a worker, and starts a new worker when none is running.
pub(super) struct Client {
    spec: WorkerSpec,
    options: WorkerOptions,
    worker: Option<Running>,
    pub clock_rates: crate::engine::measure::ClockRates,
}

enum Running {
    Process(Box<Pool<'static>>),
    /// The kernel runs in this process, where a debugger, a sanitizer or a profiler can see it.
    Foreground(Responder<'static>),
}

impl Client {
    pub(super) fn new(spec: &WorkerSpec, options: &WorkerOptions) -> Self {
        Self { spec: spec.clone(), options: options.clone(), worker: None, clock_rates: Default::default() }
    }

    /// Sends `request`. The inner error is a failure of the variant, and the outer error is any other trouble.
    pub(super) fn ask(&mut self, request: Request) -> Result<Result<Reply, Failure>> {
        let was_foreground = matches!(self.worker, Some(Running::Foreground(_)));
        let foreground = request.config().map_or(was_foreground, |config| self.runs_in_foreground(config));
        let mut worker = match self.worker.take().filter(|_| foreground == was_foreground) {
            Some(worker) => worker,
            None => self.start(request.config().filter(|_| foreground))?,
        };
        let (reply, is_running) = match &mut worker {
            Running::Foreground(answer) => (answer(request).map_err(Fault::Failed), true),
            Running::Process(process) => (process.ask(request, self.deadline(process)), process.is_running()),
        };
        self.worker = is_running.then_some(worker);
        reply.map_or_else(|fault| self.failure(fault).map(Err), |reply| Ok(Ok(reply)))
    }

    /// This process can have only one environment. The first variant decides it, and those that differ get workers.
    fn runs_in_foreground(&self, config: &Config) -> bool {
        static FIRST: OnceLock<Config> = OnceLock::new();
        let values = self.spec.per_process_of(config);
        self.options.foreground && *FIRST.get_or_init(|| values.clone()) == values
    }

    /// Sets up this process for the variant `in_foreground`, or else starts a worker.
    fn start(&self, in_foreground: Option<&Config>) -> Result<Running> {
        let not_set_up = |why: &str| Error::failed(format!("the kernel could not be set up: {why}"));
        if let Some(config) = in_foreground {
            return harness(&self.spec.running(config))
                .map(Running::Foreground)
                .map_err(|error| not_set_up(&error.to_string()));
        }
        let spec = self.spec.clone();
        let mut process = Pool::new(move |_, _| Ok(spec.clone()), &self.options.interrupt, Clock::start());
        match process.start(0, &Config::default(), self.deadline(&process)) {
            Ok(()) => Ok(Running::Process(Box::new(process))),
            Err(fault) => Err(not_set_up(&self.failure(fault)?.detail)),
        }
    }

    /// Like [`Self::ask`], but a failure of the variant is an error too.
    pub(super) fn require(&mut self, request: Request) -> Result<Reply> {
        let variant = request.config().map(|config| format!("[{config}] ")).unwrap_or_default();
        self.ask(request)?
            .map_err(|failure| Error::failed(format!("{variant}failed; see `autotune verify`\n{failure}")))
    }

    /// The milliseconds of a call, by the kernel's own clock if it has one.
    pub(super) fn sample(&mut self, config: &Config, batch: Batch) -> Result<f64> {
        self.sample_with_wall_time(config, batch).map(|[ms, _]| ms)
    }

    pub(super) fn sample_with_wall_time(&mut self, config: &Config, batch: Batch) -> Result<[f64; 2]> {
        match self.require(Request::Sample(config.clone(), batch))? {
            Reply::Measured { measurement, wall_ms, rates } => {
                self.clock_rates.add(rates);
                Ok([measurement.ms, wall_ms])
            }
            other => Err(Error::failed(format!("a worker answered {other:?} in place of a time"))),
        }
    }

    /// Has the next request go to a fresh worker, since a variant may have damaged this one.
    pub(super) fn replace_worker(&mut self) {
        self.worker = None;
    }

    fn deadline(&self, process: &Pool) -> Duration {
        process.now().saturating_add(self.options.timeout)
    }

    fn failure(&self, fault: Fault) -> Result<Failure> {
        match fault {
            Fault::Failed(failure) => Ok(failure),
            Fault::Late => {
                let detail =
                    format!("no answer in {}; allow more with --timeout", duration(self.options.timeout.as_secs_f64()));
                Ok(Failure::new(Status::TimedOut, detail))
            }
            Fault::Interrupted => Err(Error::failed("interrupted")),
        }
    }
}
