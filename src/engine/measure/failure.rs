//! The ways in which a variant fails.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::capture::Capture;
use crate::base::config::Named;

/// A failure's detail keeps this much of its start and of its end.
const DETAIL_BYTES: usize = 2000;

/// What is wrong with a variant of a [`Kernel`](crate::Kernel). It becomes a row in the report, and the run goes on.
///
/// ```
/// let failure = autotune::Failure::wrong("element 7 is 0.5, not 1");
/// assert_eq!(failure.to_string(), "wrong: element 7 is 0.5, not 1");
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub(crate) status: Status,
    pub(crate) detail: String,
}

impl Failure {
    pub(crate) fn new(status: Status, detail: impl Display) -> Self {
        let mut capture = Capture::new(DETAIL_BYTES, DETAIL_BYTES);
        capture.push(detail.to_string().as_bytes());
        Self { status, detail: capture.text() }
    }

    /// The variant could not be built. Its status is `build_failed`.
    pub fn build(detail: impl Display) -> Self {
        Self::new(Status::BuildFailed, detail)
    }

    /// The variant could not finish its run. Its status is `crashed`.
    pub fn crashed(detail: impl Display) -> Self {
        Self::new(Status::Crashed, detail)
    }

    /// The variant's answer is wrong. Its status is `wrong`.
    pub fn wrong(detail: impl Display) -> Self {
        Self::new(Status::Wrong, detail)
    }

    /// This failure with `context` before its detail.
    pub(crate) fn within(self, context: impl Display) -> Self {
        Self::new(self.status, format!("{context}: {}", self.detail))
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.status.name(), self.detail)
    }
}

impl std::error::Error for Failure {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    BuildFailed,
    Crashed,
    TimedOut,
    Wrong,
    Implausible,
    /// It works, but breaks a requirement.
    Rejected,
}

impl Status {
    /// Whether it shows a fault in the variant's code, and not only that it is slow or does not suit one problem.
    pub(crate) fn is_a_defect(self) -> bool {
        matches!(self, Self::Crashed | Self::Wrong)
    }
}

impl Named for Status {
    const NAMES: &[(Self, &str)] = &[
        (Self::BuildFailed, "build_failed"),
        (Self::Crashed, "crashed"),
        (Self::TimedOut, "timed_out"),
        (Self::Wrong, "wrong"),
        (Self::Implausible, "implausible"),
        (Self::Rejected, "rejected"),
    ];
}
