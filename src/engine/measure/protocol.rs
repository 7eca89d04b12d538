//! What the tuner asks of a worker, and what it answers.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::observe::Observation;
use super::{ClockRates, Doubt, Failure, Floor, Measurement, OnDevice};
use crate::base::config::Config;

/// A sample is at least this long, so that the clock's precision and one interrupt are small beside it.
const SHORTEST_SAMPLE_MS: f64 = 2.0;
/// A call shorter than this is affected by what the previous variant left in the caches.
pub(super) const CARRY_OVER_MS: f64 = 20.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Compiles these variants ahead of their use, with a time limit for each.
    Compile(Vec<Config>, Option<Duration>),
    /// Builds a variant unless it is warm, runs it once on poisoned outputs, and checks it.
    Verify(Config),
    /// Like `Verify`, but the variant runs before the reference, so in a fresh process it finds no leftover results.
    VerifyFirst(Config),
    Sample(Config, Batch),
    /// Makes a `request` to verify or to sample, and asks for all metrics with the time. If the tuner `judges_error`,
    /// the check lets any finite error pass.
    Metered {
        request: Box<Self>,
        judges_error: bool,
        /// Whether each sample needs a reading of the peak memory of its own.
        watches_memory: bool,
    },
    CheckElsewhere(Config),
    /// Asks for the GPU resources of a variant that has just run.
    OnDevice(Config),
    CodeBytes(Config),
    Floor,
    /// Does nothing.
    Ping,
    /// Builds a variant and makes this many calls, with nothing between them.
    Repeat(Config, u32),
    /// Takes each of a profile's measurements on about this many calls.
    Observe(Config, u32),
    /// The checks of `autotune verify`. Its reply measures nothing.
    #[cfg(feature = "cli")]
    VerifyStrictly(Config, super::strict::Strictness),
    /// Writes the arrays of the last `VerifyStrictly` into this folder.
    #[cfg(feature = "cli")]
    Dump(OsString),
    /// Runs the reference, and leaves its answer where the problem's other workers find it.
    #[cfg(feature = "cli")]
    ShareAnswer,
}

impl Request {
    /// What to tell the user if the figure that this asks for could not be measured.
    pub(crate) fn unmeasured(&self, why: &str) -> String {
        let what =
            if let Self::Floor = self { "the machine's limit" } else { "the registers, shared memory and copies" };
        format!("{what} could not be measured: {why}")
    }

    /// The same request about another variant. It is for the requests that a run makes of a single variant.
    #[cfg(feature = "cli")]
    pub(crate) fn about(self, config: Config) -> Self {
        match self {
            Self::Compile(_, timeout) => Self::Compile(vec![config], timeout),
            Self::Verify(_) => Self::Verify(config),
            Self::VerifyFirst(_) => Self::VerifyFirst(config),
            Self::Sample(_, batch) => Self::Sample(config, batch),
            Self::CheckElsewhere(_) => Self::CheckElsewhere(config),
            Self::OnDevice(_) => Self::OnDevice(config),
            Self::CodeBytes(_) => Self::CodeBytes(config),
            other => other,
        }
    }

    /// The configuration that this request is about, if there is exactly one.
    pub(crate) fn config(&self) -> Option<&Config> {
        match self {
            Self::Verify(config) | Self::Sample(config, _) | Self::CheckElsewhere(config) | Self::CodeBytes(config) => {
                Some(config)
            }
            Self::OnDevice(config) | Self::Repeat(config, _) | Self::Observe(config, _) => Some(config),
            Self::VerifyFirst(config) => Some(config),
            Self::Metered { request, .. } => request.config(),
            #[cfg(feature = "cli")]
            Self::VerifyStrictly(config, _) => Some(config),
            #[cfg(feature = "cli")]
            Self::Dump(_) | Self::ShareAnswer => None,
            Self::Compile(..) | Self::Floor | Self::Ping => None,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    Done,
    Measured {
        measurement: Measurement,
        /// The milliseconds of a call as seen from outside, including what the kernel's own clock leaves out.
        wall_ms: f64,
        rates: ClockRates,
    },
    /// A variant passed its check, in a call that was measured too.
    Verified {
        measurement: Measurement,
        doubt: Option<Doubt>,
    },
    OnDevice(OnDevice),
    Bytes(u64),
    Floor(Floor),
    Observed(Box<Observation>),
    /// The files of a dump, or why they could not be written.
    Dumped(Result<Vec<OsString>, String>),
    /// Why an optional figure could not be measured. This does not count as a failure of the variant.
    Unmeasured(String),
}

impl Reply {
    pub(super) fn of_extra<T>(measured: Option<Result<T, Failure>>, reply: fn(T) -> Self) -> Self {
        measured.map_or(Self::Done, |measured| measured.map_or_else(|failure| Self::Unmeasured(failure.detail), reply))
    }
}

/// How one sample is taken.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub calls: u32,
    /// Whether an untimed call comes first.
    pub lead_in: bool,
}

impl Batch {
    pub(crate) const SINGLE: Self = Self { calls: 1, lead_in: false };

    pub(crate) fn for_call(ms: f64) -> Self {
        Self { calls: (SHORTEST_SAMPLE_MS / ms).ceil().clamp(1.0, 1e6) as u32, lead_in: ms < CARRY_OVER_MS }
    }
}
