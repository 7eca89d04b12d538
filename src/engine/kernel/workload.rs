//! One problem of a kernel, with all that a command needs to know about it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use super::{KernelSpec, NamedValues};
use crate::base::config::Config;
use crate::base::document::Source;
use crate::base::error::{Error, Result};
use crate::base::expression::Variables;
use crate::engine::journal::Work;
use crate::engine::measure::guarded::Side;
use crate::engine::measure::{Clock, Failure, Processes};
use crate::engine::space::{Parameter, Template};
use crate::engine::tuner::Task;
use crate::runtime::device::DeviceKind;
use crate::runtime::machine::Allowance;

/// The argument that makes this program a worker.
pub(crate) const WORKER: &str = "worker";

/// In a comparison of revisions, a configuration is only the place of a side, under this name.
pub(crate) const SIDE: &str = "side";

pub(crate) struct Workload {
    pub task: Task,
    pub worker: WorkerSpec,
    /// The names that an expression may use for this problem.
    pub variables: Variables,
    /// What one call computes and moves.
    pub work: Work,
    pub checks: Checks,
    /// Whether an entry that a look-up finds may be stale. If so, only the task's incumbent is known to be fresh.
    pub can_go_stale: bool,
    /// Parameters that only an experiment may set. The first value of each is its default.
    pub experiment_only: Vec<Parameter>,
}

/// What `verify` can find out about a problem.
pub(crate) struct Checks {
    pub memory: MemoryCheck,
    /// Whether the default's answer is taken as right, for want of a better reference.
    pub compares_with_default: bool,
    /// The files that a dump may hold.
    pub dump_names: Vec<String>,
    /// The files that the kernel reads, which a dump must not replace.
    pub inputs: Vec<PathBuf>,
}

/// How out-of-bounds accesses are detected. That depends on who allocates the kernel's arrays.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MemoryCheck {
    GuardPages,
    /// On a GPU, the bytes beside each array must stay unwritten.
    Margins,
    /// The kernel allocates its own memory.
    None,
}

/// All that a worker process needs to set up one problem of a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WorkerSpec {
    pub kernel: KernelId,
    pub problem: NamedValues,
    /// The key that the problem had when the run began. An input file may be replaced by another after that.
    key: Option<Config>,
    /// The configuration whose answer is right, unless the kernel has a better reference.
    pub default: Config,
    /// The number of CPUs that the entry is for.
    pub cpus: usize,
    /// The folder to build variants in.
    pub scratch: OsString,
    /// For `verify`: the end of each array that touches a guard page.
    pub guard: Option<Side>,
    /// This worker's values of the parameters that a process cannot change, such as those in its environment.
    pub per_process: Config,
    /// The environment variables that the worker sets for itself, and whose values must not show in a message.
    #[serde(skip)]
    pub secrets: Vec<(String, Template)>,
    /// For a side of a comparison, the first side. That one says which answers are right.
    pub baseline: Option<Box<Self>>,
    /// The specs that run the sides, if this one stands for a comparison of revisions.
    #[serde(skip)]
    sides: Vec<Self>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum KernelId {
    BuiltIn {
        name: String,
        device: DeviceKind,
    },
    /// The file's text is included, so that workers are not affected by an edit during the run.
    File {
        path: OsString,
        source: Source,
    },
}

impl WorkerSpec {
    pub(crate) fn new(kernel: &dyn KernelSpec, problem: &NamedValues, task: &Task, allowance: &Allowance) -> Self {
        Self {
            kernel: kernel.id(),
            problem: problem.clone(),
            key: Some(task.info.key.clone()),
            default: task.info.default.clone(),
            cpus: allowance.cpus,
            scratch: OsString::new(),
            guard: None,
            per_process: Config::default(),
            secrets: Vec::new(),
            baseline: None,
            sides: Vec::new(),
        }
    }

    /// A copy of this spec for another `problem` of the same kernel.
    pub(crate) fn with_problem(&self, problem: NamedValues) -> Self {
        Self { problem, key: None, ..self.clone() }
    }

    /// The values that a worker must have to run `config`.
    pub(crate) fn per_process_of(&self, config: &Config) -> Config {
        config.only(|name| self.per_process.get(name).is_some())
    }

    /// A copy of this spec for a worker that can run `config`.
    pub(crate) fn running(&self, config: &Config) -> Self {
        match self.side(config) {
            Some(side) => Self { scratch: self.scratch.clone(), ..side.clone() },
            None => Self { per_process: self.per_process_of(config), ..self.clone() },
        }
    }

    /// A spec whose variants are the defaults of the `sides`. This spec must be the first of them.
    pub(crate) fn of_sides<'a>(&self, sides: impl Iterator<Item = &'a Self>) -> Self {
        let (first, sides) = (
            Config::default().with(SIDE, 0),
            sides.map(|side| Self { baseline: Some(self.clone().into()), ..side.clone() }),
        );
        Self { default: first.clone(), per_process: first, sides: sides.collect(), ..self.clone() }
    }

    /// The side that `config` stands for, if it stands for one.
    pub(crate) fn side(&self, config: &Config) -> Option<&Self> {
        self.sides.get(config.get(SIDE)?.number()? as usize)
    }

    /// A worker for this spec. It is not started yet.
    pub(crate) fn worker(&self, interrupt: Arc<AtomicBool>, clock: Clock) -> Result<Processes, Failure> {
        let message = serde_json::to_value(self).map_err(Failure::crashed)?;
        let mut worker = Processes::new([WORKER.into()], Box::new(move |_| message.clone()), interrupt, clock);
        let secret = |(name, value): &(String, Template)| Some((name.clone(), value.text(&self.per_process).ok()?));
        worker.secrets = self.secrets.iter().filter_map(secret).collect();
        Ok(worker)
    }

    pub(crate) fn guarding(&self, side: Side) -> Self {
        Self { guard: Some(side), ..self.clone() }
    }

    /// Fails if the problem's present key, `now`, differs from the key that the result will be stored under.
    pub(crate) fn check_key(&self, now: &Config) -> Result<()> {
        match self.key.as_ref().map(|key| key.clone().overlaid(now).differences(key)).unwrap_or_default().first() {
            Some(change) => Err(Error::failed(format!("the input has changed since it was first read: its {change}"))),
            None => Ok(()),
        }
    }

    pub(crate) fn building_in(&self, scratch: &Path) -> Self {
        Self { scratch: scratch.into(), ..self.clone() }
    }
}
