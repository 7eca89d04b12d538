//! What this crate's own kernels can do beyond the public [`Kernel`].

use std::time::Duration;

use super::answer::Tolerance;
#[cfg(feature = "cli")]
use super::strict::{Dump, Strictness};
use super::{ClockRates, Doubt, Failure, Floor, Kernel, Metrics, OnDevice};
use crate::base::config::Config;

/// The code that builds, runs and checks the variants of one problem, for tuning and for `verify` alike.
#[allow(private_interfaces, reason = "the Python package overrides only the methods whose types are public")]
pub trait Harness: Kernel {
    /// Whether a variant's first run in a process is slower than its next.
    const WARMS_UP: bool = true;

    /// Whether a program's own kernel measures the `error`. A kernel file says so itself.
    const HAS_ERROR: bool = false;

    /// Learns the right answer before a variant can change the inputs. If this was not called, `check` learns it.
    fn take_reference(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    /// The kernel's own metrics for the last run. It is called before `check`.
    fn metrics(&mut self) -> Result<Metrics, Failure> {
        let read = |&name: &&str| match self.metric(name) {
            Some(value) => Ok((name.into(), value)),
            None => Err(Failure::wrong(format!("the kernel gave no value for the metric `{name}`"))),
        };
        Self::METRICS.iter().map(read).collect()
    }

    /// What answers are compared by, if the harness compares them with a reference.
    fn tolerance(&mut self) -> Option<&mut Tolerance> {
        None
    }

    /// Lets any finite error pass from now on, unless a tolerance is stated.
    fn accept_any_error(&mut self) {
        self.tolerance().into_iter().for_each(|tolerance| tolerance.max_error = Some(f64::MAX));
    }

    /// The largest error of the answers that were checked since this was last called.
    fn take_error(&mut self) -> Option<f64> {
        self.tolerance().map(|tolerance| tolerance.largest_error.take())
    }

    /// Why the answer is still unverified although the last check passed, if it is.
    fn doubt(&mut self) -> Option<Doubt> {
        None
    }

    /// Does the slow part of `build` for several configurations in parallel. Only a failure of the first is returned.
    /// `timeout` applies to each, unless the kernel has a limit of its own.
    fn compile(&mut self, _configs: &[Config], _timeout: Option<Duration>) -> Result<(), Failure> {
        Ok(())
    }

    /// The size of a variant's machine code.
    fn code_bytes(&mut self, _config: &Config) -> Option<u64> {
        None
    }

    /// The GPU resources used by a variant that has already run.
    fn on_device(&mut self, _variant: &Self::Variant) -> Option<Result<OnDevice, Failure>> {
        None
    }

    /// How fast a GPU's clock ran since this was last called.
    fn take_clock_rates(&mut self) -> ClockRates {
        ClockRates::default()
    }

    /// Measures how fast this machine could possibly do the problem.
    fn floor(&mut self) -> Option<Result<Floor, Failure>> {
        None
    }

    /// The checks of `autotune verify`: several runs, each judged in full.
    #[cfg(feature = "cli")]
    fn verify_strictly(&mut self, config: &Config, strictness: Strictness) -> Result<(), Failure> {
        let variant = self.build(config)?;
        (0..strictness.runs).try_for_each(|_| {
            self.poison();
            self.prepare();
            self.run(&variant)?;
            self.check()
        })
    }

    /// Runs the reference for a worker that cannot do so itself.
    #[cfg(feature = "cli")]
    fn share_answer(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    /// Writes the inputs, the right outputs, and the outputs of the last run if there was one.
    #[cfg(feature = "cli")]
    fn dump(&mut self, _dump: &mut Dump) -> Result<(), crate::Error> {
        Ok(())
    }
}

/// A user's [`Kernel`] as a harness, with none of the extras.
pub(crate) struct PlainHarness<K>(pub K);

impl<K: Kernel> Harness for PlainHarness<K> {}

impl<K: Kernel> Kernel for PlainHarness<K> {
    type Variant = K::Variant;

    const VERIFIED: bool = K::VERIFIED;
    const METRICS: &'static [&'static str] = K::METRICS;

    fn build(&mut self, config: &Config) -> Result<K::Variant, Failure> {
        self.0.build(config)
    }

    fn poison(&mut self) {
        self.0.poison();
    }

    fn prepare(&mut self) {
        self.0.prepare();
    }

    #[inline]
    fn run(&mut self, variant: &K::Variant) -> Result<Option<Duration>, Failure> {
        self.0.run(variant)
    }

    fn metric(&mut self, name: &str) -> Option<f64> {
        self.0.metric(name)
    }

    fn check(&mut self) -> Result<(), Failure> {
        self.0.check()
    }

    fn check_elsewhere(&mut self, config: &Config) -> Result<(), Failure> {
        self.0.check_elsewhere(config)
    }
}
