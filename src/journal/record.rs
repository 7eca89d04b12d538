//! The lines of a journal. `docs/formats.md` describes them.

use serde::{Deserialize, Serialize};

use crate::config::{Config, Named};
use crate::machine::Identity;
use crate::measure::{Batch, Failure, Floor};
use crate::space::{Parameter, Space};
use crate::stats::Ratio;

/// A trial's place among those of its problem.
pub(crate) type TrialId = usize;
/// The default is always the first trial.
pub(crate) const DEFAULT: TrialId = 0;

/// The first line: what the run is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    /// The release that began the run.
    pub autotune: String,
    pub date: String,
    pub kernel: String,
    pub revision: String,
    pub machine: Identity,
    pub cpus: usize,
    /// The usable CPUs in words.
    pub topology: String,
    pub strategy: String,
    pub seed: u64,
    pub budget_s: f64,
    pub problems: Vec<Brief>,
}

#[cfg(test)]
impl Header {
    pub(crate) fn example() -> Self {
        let (autotune, date, kernel, revision, topology, seed, problems) = Default::default();
        let (machine, strategy) = (Identity::current().clone(), "local".into());
        Self { autotune, date, kernel, revision, machine, cpus: 1, topology, strategy, seed, budget_s: 30.0, problems }
    }
}

/// One problem of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Brief {
    pub title: String,
    /// The problem as the cache knows it.
    pub key: Config,
    /// A line of production code that uses the result.
    pub usage: String,
    pub default: Config,
    pub parameters: Vec<Parameter>,
    pub constraints: Vec<String>,
    /// The number of valid configurations, if they could be counted.
    pub size: Option<u64>,
}

impl Brief {
    pub(crate) fn new(title: String, key: Config, usage: String, default: Config, space: &Space) -> Self {
        let (parameters, constraints, size) = (space.parameters().to_vec(), space.constraints(), space.count());
        Self { title, key, usage, default, parameters, constraints, size }
    }
}

/// Every later line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Line {
    /// The budget spent so far, over all sittings.
    pub at_s: f64,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    Resumed { budget_s: f64 },
    Note(String),
    Problem(usize, Event),
    Ended(Ending),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Done,
    Interrupted,
    Failed(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Probed(Probe),
    /// The problem is not tuned, for this reason.
    LeftOut(String),
    Screened(Trial),
    /// A trial that passed the screen failed later.
    Failed(TrialId, Failure),
    /// Only the rounds of the latest race count.
    RaceBegan,
    Raced(Round),
    Planned(Confirmation),
    /// A round in the confirming process with this number.
    Confirming(usize, Round),
    /// That process finished, so its rounds count.
    Confirmed(usize, Option<Floor>),
    Decided(Outcome),
}

/// What measuring a problem costs, from a first look at its default.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Probe {
    pub start_s: f64,
    pub verify_s: f64,
    pub call_ms: f64,
    pub batch: Batch,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Trial {
    pub config: Config,
    /// Milliseconds for a call of the variant and, next to it, of the default.
    pub pairs: Vec<[f64; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

/// Milliseconds for a call of each of several trials, in the order in which they were timed.
pub(crate) type Round = Vec<(TrialId, f64)>;

/// Who meets the default in fresh processes, and in how many: fixed before any of them runs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Confirmation {
    pub challenger: Option<TrialId>,
    /// What the cache held, or else the default.
    pub incumbent: TrialId,
    pub processes: usize,
}

impl Confirmation {
    pub(crate) fn contestants(&self) -> Vec<TrialId> {
        let mut trials: Vec<TrialId> = [DEFAULT, self.incumbent].into_iter().chain(self.challenger).collect();
        trials.dedup();
        trials
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// What the cache now holds.
    pub stored: TrialId,
    /// Its speed-up over the default.
    pub speedup: Ratio,
}

impl Outcome {
    pub(crate) fn verdict(&self) -> Verdict {
        if self.speedup.is_win() { Verdict::Faster } else { Verdict::Tie }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Faster,
    Tie,
    Unconfirmed,
}

impl Named for Verdict {
    const NAMES: &[(Self, &str)] = &[(Self::Faster, "faster"), (Self::Tie, "tie"), (Self::Unconfirmed, "unconfirmed")];
}
