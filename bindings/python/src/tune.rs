//! Python code as a kernel. `autotune._subject.Subject` builds and judges the variants; only the call is made here.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use autotune::__private::{self, Doubt, Harness, Hosted};
use autotune::{Config, Failure, Kernel, Tuned, Tuner};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::choice::{Scalar, Values, values};
use crate::raised;

/// How often Python looks for Ctrl-C while workers measure.
const DOZE: Duration = Duration::from_millis(100);

type Metrics = BTreeMap<String, f64>;

#[derive(FromPyObject)]
pub(crate) struct Request {
    name: String,
    parameters: Vec<(String, Vec<Scalar>)>,
    default: Values,
    constraints: Vec<String>,
    lists: Vec<(String, Vec<Scalar>)>,
    ranges: Vec<(String, usize, usize)>,
    revision: String,
    budget: Option<String>,
    strategy: Option<String>,
    seed: Option<u64>,
    out: Option<PathBuf>,
    resume: bool,
    cache: Option<PathBuf>,
    check: bool,
    progress: bool,
    code: Values,
    file: Option<String>,
    metrics: Vec<String>,
    /// Each expression, and whether to maximise it.
    goals: Vec<(String, bool)>,
    require: Vec<String>,
    first_call_compilers: Option<usize>,
    notes: Vec<String>,
}

impl Request {
    fn hosted(self, py: Python<'_>, interrupt: Arc<AtomicBool>) -> PyResult<Hosted> {
        let mut tuner = Tuner::new(&self.name).revision(&self.revision);
        tuner = self.parameters.into_iter().fold(tuner, |tuner, (name, values)| tuner.parameter(&name, values));
        tuner = self.default.into_iter().fold(tuner, |tuner, (name, value)| tuner.default_value(&name, value));
        tuner = self.lists.into_iter().fold(tuner, |tuner, (name, sizes)| tuner.sizes(&name, sizes));
        tuner = self.ranges.iter().fold(tuner, |tuner, (name, low, high)| tuner.range(name, *low..=*high));
        tuner = self.constraints.iter().map(String::as_str).fold(tuner, Tuner::constraint);
        for (expression, maximize) in &self.goals {
            tuner = if *maximize { tuner.maximize(expression) } else { tuner.minimize(expression) };
        }
        tuner = self.require.iter().map(String::as_str).fold(tuner, Tuner::require);
        tuner = self.strategy.as_deref().into_iter().fold(tuner, Tuner::strategy);
        tuner = self.seed.into_iter().fold(tuner, Tuner::seed);
        tuner = self.cache.into_iter().fold(tuner, Tuner::cache);
        tuner = self.out.into_iter().fold(tuner, if self.resume { Tuner::resume } else { Tuner::out });
        let (verified, shows_progress) = (self.check, self.progress);
        Ok(Hosted {
            tuner,
            budget: self.budget,
            verified,
            metrics: self.metrics,
            empty_call: empty_call(py)?,
            script: script(py).unwrap_or_default(),
            file: self.file,
            interpreter: format!("Python {}", Python::version_str().split(' ').next().unwrap_or_default()),
            code: Config::from_iter(self.code),
            first_call_compilers: self.first_call_compilers,
            notes: self.notes,
            shows_progress,
            interrupt,
        })
    }
}

/// An interpreter that is embedded in another program may have no script.
fn script(py: Python<'_>) -> PyResult<String> {
    py.import("sys")?.getattr("argv")?.get_item(0)?.extract()
}

fn empty_call(py: Python<'_>) -> PyResult<Duration> {
    const CALLS: u32 = 1000;
    let empty = py.eval(c"lambda: None", None, None)?;
    (0..9).try_fold(Duration::MAX, |least, _| {
        let began = Instant::now();
        (0..CALLS).try_for_each(|_| empty.call0().map(drop))?;
        Ok(least.min(began.elapsed() / CALLS))
    })
}

#[derive(IntoPyObject)]
pub(crate) struct RunOutcome {
    results: Vec<Outcome>,
    table_configs: Option<usize>,
    worst_loss: Option<f64>,
    #[pyo3(item("_text"))]
    text: String,
}

#[derive(IntoPyObject)]
struct Outcome {
    problem: Values,
    verdict: String,
    verified: bool,
    config: Values,
    speedup: Option<f64>,
    speedup_low: Option<f64>,
    speedup_high: Option<f64>,
    median_ms: Option<f64>,
    metrics: Metrics,
    front: Vec<(Values, Metrics)>,
    out: PathBuf,
    #[pyo3(item("_text"))]
    text: String,
}

impl From<Tuned> for Outcome {
    fn from(tuned: Tuned) -> Self {
        Self {
            problem: values(tuned.problem()),
            verdict: tuned.verdict().to_string(),
            verified: tuned.is_verified(),
            config: values(tuned.config()),
            speedup: tuned.speedup(),
            speedup_low: tuned.speedup_low(),
            speedup_high: tuned.speedup_high(),
            median_ms: tuned.median_ms(),
            metrics: tuned.metrics().clone(),
            front: tuned.front().iter().map(|(config, metrics)| (values(config), metrics.clone())).collect(),
            out: tuned.out().into(),
            text: tuned.to_string(),
        }
    }
}

#[derive(FromPyObject)]
pub(crate) enum Place<'py> {
    /// The command that starts one.
    Workers(Vec<OsString>),
    /// The subject.
    Here(Bound<'py, PyAny>),
}

#[pyfunction]
pub(crate) fn tune(py: Python<'_>, request: Request, place: Place<'_>) -> PyResult<RunOutcome> {
    let interrupt = Arc::new(AtomicBool::new(false));
    let hosted = request.hosted(py, interrupt.clone())?;
    let tuned = match place {
        Place::Here(subject) => hosted.in_process(|problem| Code::new(subject.clone(), problem, interrupt.clone())),
        Place::Workers(command) => py.detach(|| heeding_signals(|| hosted.in_workers(command), &interrupt))?,
    };
    let tuned = tuned.map_err(raised)?;
    let results: Vec<_> = tuned.results().into_iter().map(Outcome::from).collect();
    if interrupt.load(Ordering::Relaxed) {
        let out = results[0].out.to_string_lossy();
        return Err(PyKeyboardInterrupt::new_err(format!("to continue, pass out={out:?}, resume=True")));
    }
    Ok(RunOutcome {
        results,
        table_configs: tuned.table_configs(),
        worst_loss: tuned.worst_loss(),
        text: tuned.to_string(),
    })
}

/// Does `work` on another thread, since only this one runs Python's signal handlers. What they raise interrupts it.
fn heeding_signals<T: Send>(work: impl FnOnce() -> T + Send, interrupt: &AtomicBool) -> PyResult<T> {
    let (sender, results) = channel();
    std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, move || _ = sender.send(work()))?;
        loop {
            match results.recv_timeout(DOZE) {
                Ok(result) => return Ok(result),
                Err(RecvTimeoutError::Disconnected) => return Err(std::io::Error::other("the tuner stopped").into()),
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| match py.check_signals() {
                    Ok(()) => Ok(()),
                    Err(error) => {
                        interrupt.store(true, Ordering::Relaxed);
                        if error.is_instance_of::<PyKeyboardInterrupt>(py) { Ok(()) } else { Err(error) }
                    }
                })?,
            }
        }
    })
}

/// Makes this process a worker for the subject that `load` gives.
#[pyfunction]
pub(crate) fn serve(load: Bound<'_, PyAny>) -> PyResult<()> {
    let subject = || load.call0().map_err(|error| Failure::build(described(load.py(), &error)));
    __private::serve(|problem| Code::new(subject()?, problem, Arc::default())).map_err(raised)
}

/// `autotune._subject.Variant`, and its parts.
struct Variant<'py> {
    whole: Bound<'py, PyAny>,
    call: Bound<'py, PyAny>,
    reset: Option<Bound<'py, PyAny>>,
    seconds: Option<Bound<'py, PyAny>>,
}

struct Code<'py> {
    subject: Bound<'py, PyAny>,
    /// The last variant, and what it returned.
    result: Option<(Bound<'py, PyAny>, Bound<'py, PyAny>)>,
    /// What waits for the devices in use, if any are.
    wait: Option<Bound<'py, PyAny>>,
    /// Whether the next call begins a batch.
    is_first: bool,
    interrupt: Arc<AtomicBool>,
}

impl<'py> Code<'py> {
    fn new(subject: Bound<'py, PyAny>, problem: &Config, interrupt: Arc<AtomicBool>) -> Result<Self, Failure> {
        let code = Self { subject, result: None, wait: None, is_first: false, interrupt };
        let subject = code.subject.call_method1("for_problem", (values(problem),));
        Ok(Self { subject: subject.map_err(|error| code.failure(error, Failure::build))?, ..code })
    }

    fn find_devices(&mut self) -> PyResult<()> {
        self.wait = Some(self.subject.call_method0("waiter")?).filter(|wait| !wait.is_none());
        Ok(())
    }

    fn wait(&self) -> PyResult<()> {
        self.wait.as_ref().map_or(Ok(()), |wait| wait.call0().map(drop))
    }

    /// A call is over when the devices have done the work that it queued.
    fn finish(&mut self, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let result = function.call0()?;
        // It may have been the first to use one. Looking after every call would weigh on short ones.
        if std::mem::take(&mut self.is_first) && self.wait.is_none() {
            self.find_devices()?;
        }
        self.wait().map(|()| result)
    }

    fn failure(&self, error: PyErr, kind: fn(String) -> Failure) -> Failure {
        if error.is_instance_of::<PyKeyboardInterrupt>(self.subject.py()) {
            self.interrupt.store(true, Ordering::Relaxed);
        }
        kind(described(self.subject.py(), &error))
    }
}

impl<'py> Kernel for Code<'py> {
    type Variant = Variant<'py>;

    fn build(&mut self, config: &Config) -> Result<Self::Variant, Failure> {
        let built = self.subject.call_method1("build", (values(config),)).and_then(|whole| {
            let (call, reset, seconds) = whole.extract()?;
            Ok(Variant { whole, call, reset, seconds })
        });
        built.map_err(|error| self.failure(error, Failure::build))
    }

    /// The outputs are not known until a call returns them, so the subject poisons them when it judges.
    fn poison(&mut self) {}

    /// What `setup` queued on a device is no part of a call. A device's error shows again in the call.
    fn prepare(&mut self) {
        self.is_first = true;
        if let Err(error) = self.find_devices().and_then(|()| self.wait()) {
            self.failure(error, Failure::crashed);
        }
    }

    fn run(&mut self, Variant { whole, call, reset, seconds }: &Self::Variant) -> Result<Option<Duration>, Failure> {
        self.result = None;
        let began = reset.as_ref().map(|reset| reset.call0().and_then(|_| self.wait()).map(|()| Instant::now()));
        let began = began.transpose().map_err(|error| self.failure(error, Failure::crashed))?;
        let result = self.finish(call).map_err(|error| self.failure(error, Failure::crashed))?;
        let time = began.map(|began| began.elapsed());
        self.result = Some((whole.clone(), result));
        let own = seconds.as_ref().map(|seconds| seconds.call0()?.extract::<f64>()).transpose();
        let own = own.map_err(|error| self.failure(error, Failure::crashed))?;
        Ok(own.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default()).or(time))
    }

    fn check(&mut self) -> Result<(), Failure> {
        let Some(last) = self.result.take() else { return Err(Failure::wrong("nothing was run")) };
        let fault = self.subject.call_method1("fault", last).and_then(|fault| fault.extract::<Option<String>>());
        fault.map_err(|error| self.failure(error, Failure::crashed))?.map_or(Ok(()), |why| Err(Failure::wrong(why)))
    }
}

impl Harness for Code<'_> {
    fn compile(&mut self, configs: &[Config], _: Option<Duration>) -> Result<(), Failure> {
        let compiled = self.subject.call_method1("compile", (Vec::from_iter(configs.iter().map(values)),));
        // After some faults a GPU refuses all work. Only a crash gets the next variant a new worker.
        let is_sound = self.find_devices().and_then(|()| self.wait()).is_ok();
        compiled
            .map(drop)
            .map_err(|error| self.failure(error, if is_sound { Failure::build } else { Failure::crashed }))
    }

    fn take_reference(&mut self) -> Result<(), Failure> {
        self.subject.call_method0("take_reference").map(drop).map_err(|error| self.failure(error, Failure::build))
    }

    fn metrics(&mut self) -> Result<Metrics, Failure> {
        let Some((_, result)) = &self.result else { return Err(Failure::wrong("nothing was run")) };
        let metrics = self.subject.call_method1("measure", (result,)).and_then(|metrics| metrics.extract());
        metrics.map_err(|error| self.failure(error, Failure::wrong))
    }

    fn accept_any_error(&mut self) {
        // If this fails, the usual tolerance stays, which is the safe side.
        let _ = self.subject.call_method0("accept_any_error");
    }

    fn take_error(&mut self) -> Option<f64> {
        self.subject.getattr("error").ok()?.extract().ok()
    }

    fn doubt(&mut self) -> Option<Doubt> {
        let is = |fact: &str| self.subject.getattr(fact).and_then(|value| value.is_truthy()).unwrap_or(true);
        if is("is_all_zeros") { Some(Doubt::Zeros) } else { is("escaped_poison").then_some(Doubt::Leftovers) }
    }
}

/// The exception first, since a report's table shows only the first line.
fn described(py: Python<'_>, error: &PyErr) -> String {
    let traceback = error.traceback(py).and_then(|traceback| traceback.format().ok());
    format!("{error}\n{}", traceback.unwrap_or_default()).trim_end().into()
}
