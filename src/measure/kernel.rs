//! What the tuner needs of a kernel.

use std::fmt::Display;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::{Config, Named};

/// One problem of a kernel, with its buffers. Only `run` is timed.
pub(crate) trait Kernel {
    type Variant;

    fn build(&mut self, config: &Config) -> Result<Self::Variant, Failure>;

    /// Fills the outputs with values that `check` refuses, so that nothing passes on an earlier variant's work.
    fn poison(&mut self);

    /// Undoes what the last run left behind that would help or hurt the next.
    fn prepare(&mut self) {}

    /// Runs once. A kernel with a clock of its own returns its time.
    fn run(&mut self, variant: &Self::Variant) -> Result<Option<Duration>, Failure>;

    /// Judges the outputs of the last run.
    fn check(&mut self) -> Result<(), Failure>;

    /// Judges a configuration on awkward problems, since an entry also serves problems that it was not tuned on.
    fn check_elsewhere(&mut self, _: &Config) -> Result<(), Failure> {
        Ok(())
    }

    /// Measures how fast this machine could possibly do the problem.
    fn floor(&mut self) -> Option<Floor> {
        None
    }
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

    pub(crate) fn median(floors: &[Self]) -> Option<Self> {
        let median = |part: fn(&Self) -> f64| crate::stats::median(&Vec::from_iter(floors.iter().map(part)));
        (!floors.is_empty()).then(|| Self {
            arithmetic_ms: median(|floor| floor.arithmetic_ms),
            memory_ms: median(|floor| floor.memory_ms),
        })
    }
}

/// What is wrong with a variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub status: Status,
    pub detail: String,
}

impl Failure {
    pub(crate) fn new(status: Status, detail: impl Display) -> Self {
        Self { status, detail: detail.to_string() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    BuildFailed,
    Crashed,
    TimedOut,
    Wrong,
    Implausible,
}

impl Named for Status {
    const NAMES: &[(Self, &str)] = &[
        (Self::BuildFailed, "build_failed"),
        (Self::Crashed, "crashed"),
        (Self::TimedOut, "timed_out"),
        (Self::Wrong, "wrong"),
        (Self::Implausible, "implausible"),
    ];
}
