//! What the tuner needs of a kernel.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Failure;
use crate::base::config::Config;

/// One problem of a kernel, with its buffers, for a [`Tuner`](crate::Tuner) to tune. Only `run` is timed.
///
/// Each variant is built, run once after `poison`, and checked, before its time counts. A panic in any step is a
/// failed trial.
///
/// ```
/// use std::time::Duration;
///
/// use autotune::{Config, Failure, Kernel};
///
/// struct Double {
///     input: Vec<f32>,
///     output: Vec<f32>,
/// }
///
/// #[derive(serde::Deserialize)]
/// struct Settings {
///     block: usize,
/// }
///
/// impl Kernel for Double {
///     type Variant = Settings;
///
///     fn build(&mut self, config: &Config) -> Result<Settings, Failure> {
///         config.read().map_err(Failure::build)
///     }
///
///     fn poison(&mut self) {
///         self.output.fill(f32::NAN);
///     }
///
///     fn run(&mut self, settings: &Settings) -> Result<Option<Duration>, Failure> {
///         for (from, to) in self.input.chunks(settings.block).zip(self.output.chunks_mut(settings.block)) {
///             from.iter().zip(to).for_each(|(from, to)| *to = 2.0 * from);
///         }
///         Ok(None)
///     }
///
///     fn check(&mut self) -> Result<(), Failure> {
///         match self.input.iter().zip(&self.output).position(|(from, to)| *to != 2.0 * from) {
///             Some(index) => Err(Failure::wrong(format!("element {index} is not doubled"))),
///             None => Ok(()),
///         }
///     }
/// }
///
/// fn tune() -> Result<autotune::Tuned, autotune::Error> {
///     let kernel = Double { input: vec![1.5; 4096], output: vec![0.0; 4096] };
///     autotune::Tuner::new("double").problem("n", 4096).parameter("block", [64, 512]).run(kernel)
/// }
/// ```
pub trait Kernel {
    /// A configuration that is ready to run.
    type Variant;

    /// Set it to `false` if `check` cannot judge the outputs. The report and the cache then say `unverified`.
    const VERIFIED: bool = true;

    /// The names of the numbers that [`metric`](Self::metric) gives. A tuner's objective may use them.
    const METRICS: &'static [&'static str] = &[];

    /// Does what production code would do once for a configuration.
    ///
    /// # Errors
    /// If the configuration cannot be run. An error here, in `run` or in a check makes the variant a failed trial.
    fn build(&mut self, config: &Config) -> Result<Self::Variant, Failure>;

    /// Fills the outputs with values that `check` refuses, so that no variant passes with an earlier one's output.
    fn poison(&mut self);

    /// Undoes what earlier runs left behind that would help or hurt the next batch of them.
    fn prepare(&mut self) {}

    /// Runs the variant once. Return `None` to be timed by the tuner, or a time that you measured yourself. A kernel
    /// that must restore a buffer before every call should time itself, and leave the restoring out.
    fn run(&mut self, variant: &Self::Variant) -> Result<Option<Duration>, Failure>;

    /// The value of one of the [`METRICS`](Self::METRICS) for the last run, such as the size of its output. This is not
    /// timed. A value that is missing or not finite fails the trial.
    fn metric(&mut self, _name: &str) -> Option<f64> {
        None
    }

    /// Judges the outputs of the last run.
    fn check(&mut self) -> Result<(), Failure>;

    /// Judges a configuration on other, awkward problems. The winner must pass before it is stored.
    fn check_elsewhere(&mut self, _config: &Config) -> Result<(), Failure> {
        Ok(())
    }
}

/// A variant's GPU resources, and the costs that its time leaves out. With several kernels, the largest figure counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct OnDevice {
    pub registers: usize,
    pub spilled_bytes: Option<u64>,
    pub shared_bytes: usize,
    /// The time that the host takes to queue a call, without waiting for the GPU.
    pub launch_ms: f64,
    /// Copying the inputs to the GPU, and the outputs back.
    pub upload_ms: f64,
    pub download_ms: f64,
}

/// The time that a problem's arithmetic alone, and its memory traffic alone, take at this machine's best.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Floor {
    pub arithmetic_ms: f64,
    pub memory_ms: f64,
}

impl Floor {
    pub(crate) fn ms(self) -> f64 {
        self.arithmetic_ms.max(self.memory_ms)
    }

    /// The lowest of several measurements. Noise only ever makes a machine look slower than it can be.
    pub(crate) fn lowest(floors: &[Self]) -> Option<Self> {
        floors.iter().copied().reduce(|a, b| Self {
            arithmetic_ms: a.arithmetic_ms.min(b.arithmetic_ms),
            memory_ms: a.memory_ms.min(b.memory_ms),
        })
    }

    /// The share of the machine's limit that a call of `ms` reaches. A faster call shows that this is not the limit.
    pub(crate) fn share(self, ms: f64) -> Option<f64> {
        Some(self.ms() / ms).filter(|share| *share <= 1.0)
    }
}
