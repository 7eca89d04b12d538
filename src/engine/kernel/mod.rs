//! The interface through which every command works with a kernel.

mod values;
mod workload;

use std::ffi::OsString;
use std::path::Path;

pub(crate) use values::{Field, NamedValues};
pub(crate) use workload::{Checks, KernelId, MemoryCheck, SIDE, WORKER, WorkerSpec, Workload};

use super::measure::Responder;
use super::run::surroundings::KernelLocation;
use super::space::{SpaceFile, Vetted};
use crate::base::config::{Config, Value};
use crate::base::error::Result;
use crate::base::range::Range;
use crate::runtime::cache::{Cache, Entry, Origin};
use crate::runtime::machine::Allowance;

/// A kernel on one kind of device, whether built in or described by a user's file.
///
/// A problem is plain data: named values, such as `shape=64x64x64`, which only the kernel can read. They come from
/// flags, from an experiment's file or from the kernel itself, and a worker process is handed the same values.
pub(crate) trait KernelSpec {
    /// The kernel's name in the cache.
    fn name(&self) -> &str;

    /// Changes when the kernel changes so much that old times no longer compare.
    fn revision(&self) -> &str;

    /// How a worker process finds this kernel again.
    fn id(&self) -> KernelId;

    /// Whose code is timed, and where it runs.
    fn location(&self) -> KernelLocation;

    /// Checks one value of a problem. A path is taken relative to `folder`.
    fn read_value(&self, name: &str, text: &OsString, folder: &Path) -> Result<OsString>;

    /// Fails unless `values` describe one problem.
    fn check_problem(&self, values: &NamedValues) -> Result<()>;

    /// The problems to tune, in order of work: the one that `values` describe or, if they give no size, a suite.
    /// With a range, each is the first problem of a table.
    fn suite(&self, values: &NamedValues, _notes: &mut Vec<String>) -> Result<Vec<NamedValues>> {
        self.check_problem(values).and(Ok(vec![values.clone()]))
    }

    /// The sizes for which the kernel is to get tables, if `values` leave any open.
    fn range(&self, _values: &NamedValues) -> Range {
        Range::default()
    }

    /// The problem that `entry` was tuned on, if it can be rebuilt from the entry's key.
    fn problem_of(&self, entry: &Entry) -> Option<NamedValues>;

    /// The problems near that of `spec` on which a kernel is most likely to go wrong, each with its title.
    fn awkward_problems(&self, spec: &WorkerSpec) -> Result<Vec<(String, NamedValues)>>;

    /// The space, the default and the work of `problem`. `notes` gets what the user should know about them.
    fn workload(&self, problem: &NamedValues, context: &Context, notes: &mut Vec<String>) -> Result<Workload>;

    /// Judges one value of a parameter, and adds a note if it cannot be used on this machine.
    fn vet(
        &self,
        problem: &NamedValues,
        setting: (&str, &Value),
        allowance: &Allowance,
        notes: &mut Vec<String>,
    ) -> Result<Vetted>;

    /// Whether `config` meets the kernel's constraints on `problem`.
    fn allows(&self, _problem: &NamedValues, _config: &Config, _allowance: &Allowance) -> bool {
        true
    }

    /// What a program would load for `problem`: its own entry, the nearest one, or the default.
    fn look_up(&self, problem: &NamedValues, cache: Option<&Path>) -> Result<Choice>;

    /// The default with `changes`, which are `name=value,name=value` or the word `default`.
    fn configure(&self, problem: &NamedValues, changes: &str, allowance: &Allowance) -> Result<Choice>;

    /// Fails, with the reason, if `entry` no longer holds for the kernel as it is now.
    fn check_entry(&self, entry: &Entry) -> Result<()>;

    /// Fails if searches on several nodes would disturb each other.
    fn check_shareable(&self) -> Result<()> {
        Ok(())
    }

    /// The harness that builds, runs and checks variants in a worker.
    fn harness(&self, spec: &WorkerSpec) -> Result<Responder<'static>>;

    /// Computes the result of `problem` once. A kernel whose result is an array writes it to `output`.
    fn run(&self, problem: &NamedValues, config: &Config, output: Option<&Path>) -> Result<Computed>;
}

/// The purpose and the inputs for preparing a workload.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub purpose: Purpose,
    pub cache: &'a Cache,
    /// A space to use in place of the kernel's own.
    pub space: Option<&'a SpaceFile>,
    pub allowance: &'a Allowance,
}

impl<'a> Context<'a> {
    /// A context that uses the kernel's own space.
    pub(crate) fn new(purpose: Purpose, cache: &'a Cache, allowance: &'a Allowance) -> Self {
        Self { purpose, cache, space: None, allowance }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// The stored entry takes part, and may be replaced.
    Tuning,
    Timing,
    /// The checks of `verify` need more memory than the others.
    Verifying,
}

/// A configuration for a problem, and where it came from.
pub(crate) struct Choice {
    /// The problem in words.
    pub title: String,
    pub config: Config,
    pub origin: Origin,
}

/// The result of [`KernelSpec::run`].
pub(crate) enum Computed {
    /// An array, which is now in the output file.
    Written,
    /// One value, for people and for scripts.
    Value { text: String, json: serde_json::Value },
}
