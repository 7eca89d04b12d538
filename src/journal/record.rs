//! The lines of a journal. `docs/formats.md` describes them.

use serde::{Deserialize, Serialize};

use crate::cache::Provenance;
use crate::config::{Config, Named};
use crate::machine::Identity;
use crate::measure::observe::Observation;
use crate::measure::{Batch, Failure, Floor, OnDevice};
use crate::space::{Parameter, Shard, Space};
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
    /// Whether everything ran in the caller's process, with no workers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_process: bool,
    /// Set if the run compares given cases, and neither searches nor stores.
    #[serde(default, skip_serializing_if = "is_default")]
    pub experiment: Option<Question>,
    /// Set if the run searches a part of the space, and neither confirms nor stores.
    #[serde(default, skip_serializing_if = "is_default")]
    pub part: Option<Part>,
    /// Set if the run takes its leaders from shards in place of searching. It has a place for each.
    #[serde(default, skip_serializing_if = "is_default")]
    pub joined: Vec<Joined>,
}

/// A shard, with what a merge needs to take up its work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub shard: Shard,
    /// The program's arguments, and the folder that it ran in.
    pub command: Vec<String>,
    pub folder: String,
    /// The name of its Slurm node.
    pub node: Option<String>,
}

/// What a merge got from a shard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Joined {
    pub shard: Shard,
    pub node: Option<String>,
    pub trials: usize,
    pub state: String,
}

/// What an experiment is for, in its author's words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Question {
    pub question: String,
    pub notes: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Header {
    pub(crate) fn shard(&self) -> Shard {
        self.part.as_ref().map_or(Shard::WHOLE, |part| part.shard)
    }

    #[cfg(test)]
    pub(crate) fn example() -> Self {
        let (autotune, date, kernel, revision, topology, seed, problems, in_process, experiment) = Default::default();
        let (machine, strategy) = (Identity::current().clone(), "local".into());
        Self {
            autotune,
            date,
            kernel,
            revision,
            machine,
            cpus: 1,
            topology,
            strategy,
            seed,
            budget_s: 30.0,
            problems,
            in_process,
            experiment,
            part: None,
            joined: Vec::new(),
        }
    }
}

/// One problem of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Brief {
    pub title: String,
    /// The problem as the cache knows it.
    pub key: Config,
    /// A line of production code that uses the result.
    pub usage: String,
    /// The interpreted language that the kernel and that line are in, if they are.
    #[serde(default, skip_serializing_if = "is_default")]
    pub language: Option<String>,
    pub default: Config,
    pub parameters: Vec<Parameter>,
    pub constraints: Vec<String>,
    /// The number of valid configurations, if they could be counted.
    pub size: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub handling: Handling,
    #[serde(default, skip_serializing_if = "is_default")]
    pub work: Work,
    #[serde(default, skip_serializing_if = "is_default")]
    pub provenance: Option<Provenance>,
    /// What an experiment compares. The first is the baseline, whose configuration is `default`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cases: Vec<Case>,
}

/// What a user's kernel needs that the built-ins do not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Handling {
    /// How many variants may be compiled at once; 0 if there is nothing to compile.
    pub compilers: usize,
    /// Each call is a process of its own, so batches and lead-ins gain nothing.
    pub single_calls: bool,
    /// A later call may go wrong where the first did not, so variants are verified again after they are timed.
    pub stateful: bool,
    pub unverified: bool,
    /// The user's limit on a call, where the kernel cannot keep it itself.
    pub timeout_s: Option<f64>,
    pub least: Option<Least>,
    /// The GPU that it runs on, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
}

/// The shortest time in which a call can have done its work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Least {
    pub ms: f64,
    /// What a shorter time is, as in "beyond this machine's peak".
    pub shorter_is: String,
    /// Whether a default that comes close gets a warning and lifts the limit, where otherwise it would fail.
    pub yields: bool,
}

/// What one call moves and computes, as far as the user has said.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Work {
    pub bytes: Option<f64>,
    pub operations: Option<f64>,
}

/// One configuration of an experiment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Case {
    /// The name of its variant, or nothing if the experiment names none.
    pub variant: String,
    /// The values of the factors that are swept for it.
    pub levels: Config,
    pub config: Config,
}

impl Brief {
    pub(crate) fn new(title: String, key: Config, usage: String, default: Config, space: &Space) -> Self {
        let (parameters, constraints, size) = (space.parameters().to_vec(), space.constraints(), space.count());
        Self { title, key, usage, default, parameters, constraints, size, ..Self::default() }
    }

    pub(crate) fn check(&self) -> &'static str {
        if self.handling.unverified { "unverified" } else { "verified" }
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
    Borrowed(Borrowed),
    /// A trial that passed the screen failed later.
    Failed(TrialId, Failure),
    /// The bytes of a trial's machine code.
    Sized(TrialId, u64),
    OnDevice(TrialId, OnDevice),
    /// Only the rounds of the latest race count.
    RaceBegan,
    Raced(Round),
    /// A shard is done with the problem.
    Searched,
    Planned(Confirmation),
    /// A round in the confirming process with this number.
    Confirming(usize, Round),
    /// That process finished, so its rounds count.
    Confirmed(usize, Option<Floor>),
    Decided(Outcome),
    /// What a trial was seen to do, after the verdict.
    Observed(TrialId, Box<Observation>),
}

/// What measuring a problem costs, from a first look at its default.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Probe {
    pub start_s: f64,
    pub verify_s: f64,
    pub call_ms: f64,
    pub batch: Batch,
    /// A whole sample by the wall clock, which may be much more than the calls report.
    #[serde(default)]
    pub sample_s: f64,
    #[serde(default)]
    pub compile_s: f64,
}

impl Probe {
    pub(crate) fn whole_sample_s(self) -> f64 {
        let calls = f64::from(self.batch.calls) + f64::from(self.batch.lead_in);
        // A kernel's own clock may tell of a time that did not pass here.
        (calls * self.call_ms / 1e3)
            .clamp(self.sample_s, if self.sample_s > 0.0 { 4.0 * self.sample_s } else { f64::MAX })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Trial {
    pub config: Config,
    /// Milliseconds for a call of the variant and, next to it, of the default.
    pub pairs: Vec<[f64; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

/// A shard's trial in a merge. Its times were another machine's, so it comes without them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Borrowed {
    pub shard: usize,
    pub config: Config,
    /// Its time over that of the default next to it.
    pub score: Option<f64>,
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
        Verdict::of(Some(self.speedup))
    }
}

/// How what is stored compares with the default. [`Tuned`](crate::Tuned) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Fresh samples show it to be at least 1% faster, with 95% confidence that it is faster at all.
    Faster,
    /// They do not.
    Tie,
    /// The run ended before that could be told, and nothing was stored.
    Unconfirmed,
}

impl Verdict {
    /// From the confirmed speed-up of what is stored.
    pub(crate) fn of(speedup: Option<Ratio>) -> Self {
        speedup.map_or(Self::Unconfirmed, |speedup| if speedup.is_win() { Self::Faster } else { Self::Tie })
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

impl Named for Verdict {
    const NAMES: &[(Self, &str)] = &[(Self::Faster, "faster"), (Self::Tie, "tie"), (Self::Unconfirmed, "unconfirmed")];
}
