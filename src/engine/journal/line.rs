//! The lines that follow a journal's header. `docs/formats.md` describes them, and `tests/stored` holds them to that.
//!
//! Every field has a name, so that a later release can add others.

use serde::{Deserialize, Serialize};

use super::{Digest, Outcome, ProblemInfo, Round};
use crate::base::config::Config;
use crate::engine::measure::{Batch, Doubt, Failure, Floor, Measurement, OnDevice};
use crate::engine::space::Shard;
use crate::engine::stats::Ratio;
use crate::runtime::cache::Entry;

/// A trial's place among those of its problem.
pub(crate) type TrialId = usize;
/// The default is always the first trial.
pub(crate) const DEFAULT: TrialId = 0;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Line {
    /// The budget spent so far, over all sessions.
    pub at_s: f64,
    /// The place in the header of the problem that the event is about, unless it is about the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<usize>,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Event {
    // These four are about the run, and the others about a problem.
    Resumed {
        budget_s: f64,
        #[serde(skip_serializing_if = "Option::is_none")]
        run: Option<Box<super::RunInfo>>,
    },
    Noted {
        note: String,
    },
    /// The next problem of a run over a range. It is of the same code as the first of its table.
    Added {
        #[serde(rename = "size")]
        info: Box<ProblemInfo>,
    },
    Ended {
        #[serde(flatten)]
        ending: Ending,
        /// The configuration that was being tried when a full disk stopped the run.
        #[serde(skip_serializing_if = "Option::is_none")]
        disk_full_at: Option<Config>,
        /// A budget that should be enough to finish the run, if this one was not.
        #[serde(skip_serializing_if = "Option::is_none")]
        needed_budget_s: Option<f64>,
    },

    Probed {
        #[serde(flatten)]
        probe: Probe,
        /// The tracked files that building and running the default wrote. They are outputs, not sources.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        written: Vec<String>,
        /// The tracked files that it rewrote with the same contents.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        touched: Vec<String>,
    },
    LeftOut {
        reason: String,
    },
    Screened {
        trial: TrialId,
        config: Config,
        pairs: Vec<[Measurement; 2]>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        steady: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        failure: Option<Failure>,
    },
    /// A shard's trial in a merge. Its times were another machine's, so it comes with only their ratio.
    Borrowed {
        trial: TrialId,
        shard: Shard,
        config: Config,
        relative_time: Option<f64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        failure: Option<Failure>,
    },
    /// A trial that passed the screen failed later.
    Failed {
        trial: TrialId,
        failure: Failure,
    },
    Sized {
        trial: TrialId,
        code_bytes: u64,
    },
    OnDevice {
        trial: TrialId,
        device: OnDevice,
    },
    /// Only the rounds of the latest race count.
    RaceBegan,
    Raced {
        round: Round,
    },
    /// The search is over and there is nothing to confirm: the run is a shard, or every variant was rejected.
    Searched,
    Planned(Confirmation),
    Confirming {
        process: usize,
        round: Round,
    },
    /// That process finished, so its rounds count.
    Confirmed {
        process: usize,
        floor: Option<Floor>,
    },
    Decided {
        trial: TrialId,
        speedup: f64,
        speedup_low: f64,
        speedup_high: f64,
    },
    /// The table that begins with this problem has been stored.
    Tabled {
        entries: Vec<Entry>,
    },
    /// A profile of a trial, taken after the verdict.
    Observed {
        trial: TrialId,
        #[serde(flatten)]
        seen: Box<Digest>,
    },
}

impl Event {
    pub(crate) fn decided(Outcome { stored, speedup: Ratio { value, low, high }, .. }: Outcome) -> Self {
        Self::Decided { trial: stored, speedup: value, speedup_low: low, speedup_high: high }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", content = "reason", rename_all = "snake_case")]
pub(crate) enum Ending {
    #[serde(rename = "finished")]
    Done,
    Interrupted,
    Failed(String),
}

/// What measuring a problem costs, from a first look at its default.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Probe {
    pub start_s: f64,
    pub verify_s: f64,
    pub call_ms: f64,
    #[serde(flatten)]
    pub batch: Batch,
    /// A whole sample by the wall clock, which may be much more than the calls report.
    pub sample_s: f64,
    pub build_s: f64,
    /// Why the default's check was inconclusive, if it was.
    #[serde(rename = "unverified", skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
}

impl Probe {
    pub(crate) fn whole_sample_s(self) -> f64 {
        let calls = f64::from(self.batch.calls) + f64::from(self.batch.lead_in);
        // A kernel that reports its own time may report far more than really passed, so cap it by the wall clock.
        (calls * self.call_ms / 1e3)
            .clamp(self.sample_s, if self.sample_s > 0.0 { 4.0 * self.sample_s } else { f64::MAX })
    }
}

/// The variants to compare with the default, and the number of fresh processes. Both are fixed before any runs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Confirmation {
    pub challenger: Option<TrialId>,
    /// What the cache held, or else the default.
    pub incumbent: TrialId,
    pub processes: usize,
    /// Why the check of the challenger or the incumbent was inconclusive, if one was.
    #[serde(rename = "unverified", skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
}

impl Confirmation {
    pub(crate) fn contestants(&self) -> Vec<TrialId> {
        let mut trials: Vec<TrialId> = [DEFAULT, self.incumbent].into_iter().chain(self.challenger).collect();
        trials.dedup();
        trials
    }
}
