//! Tuning a Rust kernel from the program that holds it.

mod closure;
mod isolation;
mod task;
mod tuned;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use closure::Closure;
pub use isolation::isolate;
use serde::Serialize;
use serde::de::DeserializeOwned;
#[cfg(feature = "cli")]
pub(crate) use task::LinkedKernel;
pub use tuned::{Tuned, TunedSizes};

use super::journal::{Caller, Work};
use super::measure::answer::Tolerance;
use super::measure::{Clock, Failure, Harness, InProcess, Kernel, PlainHarness, Processes};
use super::objective::Goal;
use super::run::Tuning;
use super::run::sizes::MAX_PROBLEMS;
use super::search::Method;
use super::space::Parameter;
use crate::base::config::{Config, Named, Value};
use crate::base::error::{Error, Result};
use crate::base::range::{Axis, Range};
use crate::base::text::joined;

/// Tunes a kernel of your own, writes a report, and stores the winner for [`lookup`](crate::lookup) to find.
///
/// ```no_run
/// #[derive(Default, serde::Deserialize)]
/// struct Settings {
///     chunk: usize,
/// }
///
/// fn total(values: &[u64], settings: &Settings) -> u64 {
///     values.chunks(settings.chunk).map(|chunk| chunk.iter().sum::<u64>()).sum()
/// }
///
/// fn main() -> Result<(), autotune::Error> {
///     autotune::isolate();
///     let values = Vec::from_iter(0..100_000);
///     let tuner = autotune::Tuner::new("total").problem("n", values.len()).parameter("chunk", [4, 64, 1024]);
///     println!("{}", tuner.tune(|settings| total(&values, settings))?);
///     Ok(())
/// }
/// ```
///
/// The options have the names of the command's flags and of a kernel file's keys:
///
/// ```
/// let tuner = autotune::Tuner::new("my-sum")
///     .revision("2")
///     .problem("n", 1_000_000)
///     .parameter("unroll", [1, 2, 4, 8])
///     .parameter("accumulators", [1, 2, 4])
///     .constraint("unroll % accumulators == 0")
///     .default_value("unroll", 4)
///     .bytes(4_000_000)
///     .operations(1_000_000)
///     .rtol(1e-4)
///     .atol(1e-9)
///     .budget(std::time::Duration::from_secs(600))
///     .strategy("random")
///     .seed(7)
///     .resume("runs/my-sum") // or `out`, which refuses a folder that holds a run
///     .cache("tuned");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Tuner {
    name: String,
    /// The result of validating `name`. An error is reported when the run starts.
    name_check: Result<()>,
    revision: String,
    parameters: Vec<Parameter>,
    constraints: Vec<String>,
    default: Config,
    /// The values of each size that has no range.
    lists: Vec<(String, Vec<Value>)>,
    range: Range,
    goals: Vec<Goal>,
    requirements: Vec<String>,
    work: Work,
    rtol: Option<f64>,
    atol: Option<f64>,
    strategy: Option<String>,
    tuning: Tuning,
}

impl Tuner {
    pub(crate) fn named(name: &str, name_check: Result<()>) -> Self {
        Self {
            name: name.into(),
            name_check,
            revision: String::new(),
            parameters: Vec::new(),
            constraints: Vec::new(),
            default: Config::default(),
            lists: Vec::new(),
            range: Range::default(),
            goals: Vec::new(),
            requirements: Vec::new(),
            work: Work::default(),
            rtol: None,
            atol: None,
            strategy: None,
            tuning: Tuning::default(),
        }
    }

    /// A parameter and the values to try. The first is its default.
    pub fn parameter(mut self, name: &str, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        self.parameters.push(Parameter { name: name.into(), values: values.into_iter().map(Into::into).collect() });
        self
    }

    /// What you run today, if that is not the parameter's first value. The winner must beat it.
    pub fn default_value(self, name: &str, value: impl Into<Value>) -> Self {
        Self { default: self.default.with(name, value), ..self }
    }

    /// Tries only configurations for which `expression` holds, as in `unroll % accumulators == 0`. It is a subset of
    /// Python, and may name the parameters, the problem's sizes and `cpus`.
    pub fn constraint(mut self, expression: &str) -> Self {
        self.constraints.push(expression.into());
        self
    }

    /// A named size of the problem. The sizes are part of the entry's key.
    pub fn problem(self, name: &str, size: impl Into<Value>) -> Self {
        self.sizes(name, [size])
    }

    /// Several values of a size, for [`tune_each`](Self::tune_each). Several lists give every combination.
    pub fn sizes(mut self, name: &str, sizes: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        self.lists.retain(|(listed, _)| listed != name);
        // One more than the limit is enough to refuse an endless list.
        self.lists.push((name.into(), sizes.into_iter().take(MAX_PROBLEMS + 1).map(Into::into).collect()));
        self
    }

    /// States that the kernel is right at each of these `sizes` that meets its constraints. The tuner picks the ones
    /// to measure, and stores a [`Table`](crate::Table) that serves them all. Up to three sizes may have a range.
    pub fn range(mut self, name: &str, sizes: RangeInclusive<usize>) -> Self {
        let [low, high] = [sizes.start(), sizes.end()].map(|&size| size.try_into().unwrap_or(i64::MAX));
        self.range.0.push(Axis { name: name.into(), low, high });
        self
    }

    /// Looks for the least value of `expression` in place of the shortest time. It may use the parameters, the sizes,
    /// a kernel's [`METRICS`](Kernel::METRICS), `time`, `cpu_time`, `peak_memory` and a closure's `error`.
    ///
    /// Several objectives ask for the front of their best trade-offs. The first decides what is stored.
    ///
    /// ```
    /// let tuner = autotune::Tuner::new("pack").parameter("level", 1..=9).minimize("bytes").require("time <= 50");
    /// ```
    pub fn minimize(mut self, expression: &str) -> Self {
        self.goals.push(Goal::new(expression, false));
        self
    }

    /// Like [`minimize`](Self::minimize), for the greatest value.
    pub fn maximize(mut self, expression: &str) -> Self {
        self.goals.push(Goal::new(expression, true));
        self
    }

    /// Rejects a variant whose measurements do not meet `condition`. It may use the same names as an objective.
    pub fn require(mut self, condition: &str) -> Self {
        self.requirements.push(condition.trim().into());
        self
    }

    /// Sets the kernel's revision. Change it with the kernel, so that a run need not beat an older entry.
    pub fn revision(self, revision: &str) -> Self {
        Self { revision: revision.into(), ..self }
    }

    /// The bytes that one call reads and writes. The report then shows throughput, and refuses impossible times.
    pub fn bytes(mut self, bytes: usize) -> Self {
        self.work.bytes = (bytes > 0).then_some(bytes as f64);
        self
    }

    /// The arithmetic operations of one call, counting a multiply-add as two. They are used like
    /// [`bytes`](Self::bytes).
    pub fn operations(mut self, operations: usize) -> Self {
        self.work.operations = (operations > 0).then_some(operations as f64);
        self
    }

    /// Lets a number in a closure's result differ from the default's by `atol + rtol * abs(expected)`. With neither
    /// given, whole numbers must be equal, and real ones may differ as reordered sums of their type do.
    pub fn rtol(mut self, rtol: f64) -> Self {
        self.rtol = Some(rtol);
        self
    }

    /// The absolute part of that tolerance: see [`rtol`](Self::rtol).
    pub fn atol(mut self, atol: f64) -> Self {
        self.atol = Some(atol);
        self
    }

    /// The time to spend in all. The default is a minute.
    pub fn budget(mut self, budget: Duration) -> Self {
        self.tuning.budget = Some(budget);
        self
    }

    /// How to search, by a name that the command's `--strategy` takes.
    pub fn strategy(self, name: &str) -> Self {
        Self { strategy: Some(name.into()), ..self }
    }

    /// Seeds the search. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.tuning.seed = Some(seed);
        self
    }

    /// The folder for the journal and the reports, in place of a new one under `reports/`. It must not hold a run.
    pub fn out(mut self, folder: impl Into<PathBuf>) -> Self {
        self.tuning.out = Some(folder.into());
        self
    }

    /// Continues the run in `folder` with what is left of the budget, or starts it there.
    pub fn resume(mut self, folder: impl Into<PathBuf>) -> Self {
        self.tuning.resume = true;
        self.out(folder)
    }

    /// Stores into the cache in `folder`, not the one in `AUTOTUNE_CACHE` or the user's data folder.
    pub fn cache(mut self, folder: impl Into<PathBuf>) -> Self {
        self.tuning.cache = Some(folder.into());
        self
    }

    /// Times `call` with each configuration, which it gets as a struct of yours or as a [`Config`].
    ///
    /// Its result must agree with the default configuration's: a number, or anything made of numbers and text. For
    /// outputs that are written in place, use [`run`](Self::run).
    ///
    /// The run is marked `unverified` if the result is `()` or all zeros. It is also `unverified` without [`isolate`],
    /// because only a fresh process shows that the winner does not rely on what another variant left in memory.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn tune<S: DeserializeOwned, T: Serialize>(&self, call: impl FnMut(&S) -> T) -> Result<Tuned> {
        self.run_one(Closure::new(call, self.default_config(), Tolerance::new(self.rtol, self.atol)))
    }

    /// Like [`tune`](Self::tune), for lists and ranges of sizes. `setup` is not timed. It gets one problem, as a struct
    /// of yours or as a [`Config`], and returns the call to time. It is called again whenever the tuner returns to a
    /// size, and must make the same inputs each time.
    ///
    /// ```no_run
    /// #[derive(serde::Deserialize)]
    /// struct Problem {
    ///     n: u64,
    /// }
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Settings {
    ///     chunk: usize,
    /// }
    ///
    /// let tuner = autotune::Tuner::new("total").range("n", 100..=1_000_000).parameter("chunk", [4, 64, 1024]);
    /// let tuned = tuner.tune_each(|problem: &Problem| {
    ///     let values = Vec::from_iter(0..problem.n);
    ///     move |settings: &Settings| values.chunks(settings.chunk).map(|chunk| chunk.iter().sum::<u64>()).sum::<u64>()
    /// })?;
    /// println!("{tuned}");
    /// # Ok::<(), autotune::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn tune_each<P: DeserializeOwned, S: DeserializeOwned, T: Serialize, F: FnMut(&S) -> T>(
        &self,
        mut setup: impl FnMut(&P) -> F,
    ) -> Result<TunedSizes> {
        let closure = |call| Closure::new(call, self.default_config(), Tolerance::new(self.rtol, self.atol));
        self.run_harnesses(|problem| problem.read().map(|problem| closure(setup(&problem))).map_err(Failure::build))
    }

    /// Tunes `kernel`.
    ///
    /// # Errors
    /// If the description is not valid, the default configuration fails, or the report or the cache cannot be written.
    /// Any other variant's failure is a row in the report.
    pub fn run<K: Kernel>(&self, kernel: K) -> Result<Tuned> {
        self.run_one(PlainHarness(kernel))
    }

    /// Like [`run`](Self::run), for lists and ranges of sizes. `setup` makes the kernel of one problem, as it makes the
    /// call for [`tune_each`](Self::tune_each).
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_each<P: DeserializeOwned, K: Kernel>(&self, mut setup: impl FnMut(&P) -> K) -> Result<TunedSizes> {
        self.run_harnesses(|problem| {
            problem.read().map(|problem| PlainHarness(setup(&problem))).map_err(Failure::build)
        })
    }

    fn default_config(&self) -> Config {
        let first = |Parameter { name, values }: &Parameter| Some((name.clone(), values.first()?.clone()));
        self.parameters.iter().filter_map(first).collect::<Config>().overlaid(&self.default)
    }

    fn has_several_sizes(&self) -> bool {
        !self.range.is_empty() || self.lists.iter().any(|(_, values)| values.len() > 1)
    }

    fn run_one<H: Harness>(&self, harness: H) -> Result<Tuned> {
        if self.has_several_sizes() {
            return Err(Error::input(
                "this tuner has several sizes; call `tune_each` or `run_each`, which set each one up",
            ));
        }
        let mut harness = Some(harness);
        self.run_harnesses(|_| harness.take().ok_or_else(|| Failure::build("it has one problem"))).map(TunedSizes::only)
    }

    fn run_harnesses<H: Harness>(&self, harness: impl FnMut(&Config) -> Result<H, Failure>) -> Result<TunedSizes> {
        let sizes = self.lists.iter().map(|(name, values)| format!("{name}={}", joined(values, "|")));
        let title = format!("{} {}{}", self.name, joined(sizes, ","), self.range);
        isolation::tune_or_serve(&title, harness, |harness, for_workers| {
            let tuning = self.tuning()?;
            let (interrupt, clock) = (tuning.interrupt.clone(), tuning.clock.clone());
            let linked = task::LinkedKernel {
                tuner: self,
                verified: H::VERIFIED,
                metrics: H::METRICS,
                has_error: H::HAS_ERROR,
                in_process: for_workers.is_none(),
                keeps_worker: false,
                notes: &[],
                describe: &|_| (),
            };
            match for_workers {
                None => linked.run(&tuning, &mut (), InProcess::new(harness, interrupt, clock)),
                Some(message) => {
                    linked.run(&tuning, &mut (), Processes::new(std::env::args_os().skip(1), message, interrupt, clock))
                }
            }
        })
    }

    /// The run's settings. The budget's clock starts with this call.
    pub(crate) fn tuning(&self) -> Result<Tuning> {
        let strategy = self.strategy.as_deref().map(|name| Method::named("strategy", name)).transpose()?;
        Ok(Tuning { caller: Caller::Rust, strategy, clock: Clock::start(), ..self.tuning.clone() })
    }
}
