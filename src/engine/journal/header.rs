//! The first line of a journal. `docs/formats.md` describes the format, and the files in `tests/stored` keep it stable.

use serde::{Deserialize, Serialize};

use super::{KernelInfo, RunInfo};
use crate::base::config::Config;
use crate::base::range::Range;
use crate::base::text::time;
use crate::engine::measure::{Batch, Doubt, Failure, Status};
use crate::engine::objective::Objective;
use crate::engine::space::{Parameter, Shard, Space};
use crate::runtime::cache::Provenance;
use crate::runtime::machine::Identity;

/// What the run is for.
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: RunInfo,
    pub problems: Vec<ProblemInfo>,
    /// The sizes to make tables for. Each of the header's own problems is then the first of one table.
    #[serde(default, skip_serializing_if = "is_default")]
    pub range: Range,
    /// Whether everything ran in the caller's process, with no workers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_process: bool,
    /// Whether one worker served for many blocks of samples, because each new one has to import and compile again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keeps_worker: bool,
    /// Set if the run compares given cases, and neither searches nor stores.
    #[serde(default, skip_serializing_if = "is_default")]
    pub experiment: Option<Question>,
    /// Set if the experiment's cases are the sides of `autotune compare`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub comparison: Option<Gate>,
    /// Set if the run searches a part of the space, and neither confirms nor stores.
    #[serde(rename = "shard", default, skip_serializing_if = "is_default")]
    pub part: Option<ShardInfo>,
    /// Set if the run is a merge, which takes its leaders from shards instead of searching. It has one item per shard.
    #[serde(rename = "shards", default, skip_serializing_if = "is_default")]
    pub joined: Vec<MergedShard>,
}

/// A shard, with what a merge needs to take up its work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ShardInfo {
    #[serde(rename = "id")]
    pub shard: Shard,
    /// The program's arguments, and the folder that it ran in.
    pub command: Vec<String>,
    pub folder: String,
    /// The name of the Slurm node that the shard ran on.
    pub node: Option<String>,
    /// The sbatch options that request the same resources as the shard's job had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sbatch: Vec<String>,
}

/// What a merge got from a shard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct MergedShard {
    #[serde(rename = "id")]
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

/// What makes a comparison fail, besides a side that fails and a result that is unconfirmed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gate {
    /// The share by which a side may take longer than the baseline.
    pub fail_if_slower: Option<f64>,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Header {
    /// Whether a verdict rests on separate blocks of samples in one process, and not on fresh processes.
    pub(crate) fn confirms_in_blocks(&self) -> bool {
        self.in_process || self.keeps_worker
    }

    pub(crate) fn shard(&self) -> Shard {
        self.part.as_ref().map_or(Shard::WHOLE, |part| part.shard)
    }

    #[cfg(test)]
    pub(crate) fn example() -> Self {
        Self {
            autotune: String::new(),
            date: String::new(),
            kernel: String::new(),
            revision: String::new(),
            machine: Identity::current().clone(),
            cpus: 1,
            topology: String::new(),
            strategy: "local".into(),
            seed: 0,
            budget_s: 30.0,
            run: RunInfo::default(),
            problems: Vec::new(),
            range: Range::default(),
            in_process: false,
            keeps_worker: false,
            experiment: None,
            comparison: None,
            part: None,
            joined: Vec::new(),
        }
    }
}

/// One problem of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProblemInfo {
    pub title: String,
    /// The problem as the cache knows it.
    #[serde(rename = "problem")]
    pub key: Config,
    /// A line of production code that uses the result.
    pub usage: String,
    /// The language of the kernel and of `usage`, if it is an interpreted one such as Python.
    #[serde(default, skip_serializing_if = "is_default")]
    pub language: Option<String>,
    /// The same in the other languages that can load the result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_usage: Vec<Snippet>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kernel: KernelInfo,
    pub default: Config,
    pub parameters: Vec<Parameter>,
    pub constraints: Vec<String>,
    /// The number of valid configurations, if they could be counted.
    #[serde(rename = "valid")]
    pub size: Option<u64>,
    #[serde(flatten)]
    pub handling: Handling,
    #[serde(default, skip_serializing_if = "is_default")]
    pub work: Work,
    #[serde(default, skip_serializing_if = "is_default")]
    pub objective: Objective,
    #[serde(default, skip_serializing_if = "is_default")]
    pub provenance: Option<Provenance>,
    /// The digests of a Python kernel's functions, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: Config,
    /// What an experiment compares. The first is the baseline, whose configuration is `default`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cases: Vec<Case>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub role: SizeRole,
}

/// Some lines of code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Snippet {
    /// As a block of Markdown names it.
    pub language: String,
    pub code: String,
}

impl Snippet {
    pub(crate) fn new(language: &str, code: String) -> Self {
        Self { language: language.into(), code }
    }
}

/// Why a problem is in a run. Only a run over a range has problems that it does not tune.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SizeRole {
    #[default]
    Tuned,
    /// A table's choice is only verified on it.
    Awkward,
    /// A table is raced on it, after the table has been made.
    HeldOut,
}

impl SizeRole {
    /// A problem's `title`, marked with this role.
    pub(crate) fn title(self, title: &str) -> String {
        match self {
            Self::Tuned => title.into(),
            Self::Awkward => format!("{title} (awkward)"),
            Self::HeldOut => format!("{title} (held out)"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum KernelKind {
    BuiltIn,
    /// A kernel that a user's kernel file describes.
    File,
    /// A kernel inside the user's own program. No `autotune` command can run it.
    Linked,
}

/// How the tuner must handle a kernel. The journal stores only the fields that a report shows. Each session works out
/// the others again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Handling {
    /// How many variants may be compiled at once; 0 if there is nothing to compile.
    #[serde(skip)]
    pub compilers: usize,
    /// A variant is compiled inside the process that times it, as by a JIT. So that process cannot end a build that
    /// hangs, and a new one must compile again.
    #[serde(skip)]
    pub just_in_time: bool,
    /// Each call is a process of its own, so batches and lead-ins gain nothing.
    #[serde(skip)]
    pub single_calls: bool,
    /// A variant may need a worker of its own, which its first request has to start.
    #[serde(skip)]
    pub own_workers: bool,
    /// A later call may go wrong where the first did not, so variants are verified again after they are timed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stateful: bool,
    #[serde(rename = "check", with = "check")]
    pub unverified: bool,
    /// The user's time limit for a call, if the harness cannot enforce it itself.
    #[serde(skip)]
    pub timeout_s: Option<f64>,
    #[serde(skip)]
    pub min_time: Option<MinPlausibleTime>,
    /// What an entry must meet wherever it serves. A space that replaces the kernel's own does not change it.
    #[serde(skip)]
    pub constraints: Vec<String>,
    /// A description of the GPU that the kernel runs on.
    #[serde(rename = "gpu", skip_serializing_if = "is_default")]
    pub device: Option<String>,
}

/// The shortest time in which a call can have done its work.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MinPlausibleTime {
    pub ms: f64,
    /// The words that follow a shorter time in the message, as in "cannot be told from an empty call".
    pub shorter_is: String,
    /// If set, a default that comes close to the limit causes a warning and lifts the limit, instead of failing.
    pub is_advisory: bool,
}

impl MinPlausibleTime {
    pub(crate) fn check(&self, ms: f64) -> Result<(), Failure> {
        if ms < self.ms {
            let detail = format!("{} {} (the least is {})", time(ms), self.shorter_is, time(self.ms));
            return Err(Failure::new(Status::Implausible, detail));
        }
        Ok(())
    }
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

impl ProblemInfo {
    pub(crate) fn new(title: String, key: Config, default: Config, space: &Space) -> Self {
        let (parameters, constraints) = (space.parameters().to_vec(), space.constraints());
        Self { title, key, default, parameters, constraints, ..Self::default() }
    }

    /// Sets the code that loads the result. The first snippet is in the kernel's own language.
    pub(crate) fn with_usage(self, snippets: impl IntoIterator<Item = Snippet>) -> Self {
        let mut snippets = snippets.into_iter();
        let usage = snippets.next().map(|own| own.code).unwrap_or_default();
        Self { usage, other_usage: snippets.collect(), ..self }
    }

    /// The code that loads the result, in the kernel's own language.
    pub(crate) fn own_usage(&self) -> Snippet {
        let usual = if self.kind() == KernelKind::File { "sh" } else { "rust" };
        Snippet::new(self.language.as_deref().unwrap_or(usual), self.usage.clone())
    }

    /// The kind of kernel. A journal does not store it, so it is inferred from other fields.
    pub(crate) fn kind(&self) -> KernelKind {
        if self.provenance.is_some() {
            KernelKind::File
        } else if self.handling.stateful && self.handling.device.is_none() {
            KernelKind::Linked
        } else {
            KernelKind::BuiltIn
        }
    }

    /// How to take one sample, if a call takes about this long.
    pub(crate) fn batch(&self, call_ms: f64) -> Batch {
        if self.handling.single_calls { Batch::SINGLE } else { Batch::for_call(call_ms) }
    }

    /// Why the results will be unverified, if that is known before anything has run.
    pub(crate) fn doubt(&self) -> Option<Doubt> {
        self.handling.unverified.then_some(Doubt::NoAnswer)
    }
}

/// The value of `check` in the cache and in `--json`: `unverified` if there is a `doubt`, and otherwise `verified`.
pub(crate) fn check(doubt: Option<Doubt>) -> &'static str {
    check::name(doubt.is_some())
}

mod check {
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn name(unverified: bool) -> &'static str {
        if unverified { "unverified" } else { "verified" }
    }

    pub(super) fn serialize<S: Serializer>(unverified: &bool, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(name(*unverified))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
        Ok(String::deserialize(deserializer)? != name(false))
    }
}
