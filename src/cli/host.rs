//! What the Python package needs in order to tune Python code.

#![expect(missing_docs, reason = "it is no part of the API")]

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde_json::json;

use crate::base::document::{Quote, Source};
use crate::base::error::{Error, Result};
use crate::base::expression::{Condition, Expression};
use crate::base::typed;
use crate::cli::Progress;
use crate::engine::journal::{Caller, ProblemInfo};
use crate::engine::library::LinkedKernel;
use crate::engine::measure::{Executor, Failure, Harness, InProcess, Processes, Worker, min_time, program, responder};
use crate::engine::run::Tuning;
use crate::engine::space;
use crate::engine::tuner::Observer;
use crate::runtime::cache::{self, Cache, Entry};
use crate::runtime::machine::{Allowance, memory};
use crate::{Config, Lookup, Origin, Table, TunedSizes, Tuner};

/// A program is waiting for its first call, so the race and each block of the confirmation are kept short.
const FIRST_CALL_ROUNDS: usize = 12;

/// A run of Python code.
pub struct Hosted {
    pub tuner: Tuner,
    /// The budget as text, such as `10m`.
    pub budget: Option<String>,
    pub verified: bool,
    /// The names of the kernel's own metrics.
    pub metrics: Vec<String>,
    /// How long the interpreter takes to call an empty function.
    pub empty_call: Duration,
    /// For the report: the script that is running, the file of the kernel, and the interpreter's version.
    pub script: String,
    pub file: Option<String>,
    pub interpreter: String,
    /// The digests of the kernel's Python functions, by name.
    pub code: Config,
    /// Set if the function is tuned during its first call. It is how many variants can be compiled at once.
    pub first_call_compilers: Option<usize>,
    pub notes: Vec<String>,
    pub shows_progress: bool,
    pub interrupt: Arc<AtomicBool>,
}

impl Hosted {
    /// `harness` is given a problem.
    pub fn in_process<H: Harness>(self, harness: impl FnMut(&Config) -> Result<H, Failure>) -> Result<TunedSizes> {
        self.run(true, |tuning| InProcess::new(harness, tuning.interrupt.clone(), tuning.clock.clone()))
    }

    /// `command` starts a process that calls [`serve`].
    pub fn in_workers(self, command: Vec<OsString>) -> Result<TunedSizes> {
        let message = Box::new(|problem: &Config| json!(problem));
        self.run(false, |tuning| {
            Processes::of_command(command, message, tuning.interrupt.clone(), tuning.clock.clone())
        })
    }

    fn run<L: Executor>(self, in_process: bool, executor: impl FnOnce(&Tuning) -> L) -> Result<TunedSizes> {
        let budget = self.budget.as_deref().map(budget).transpose()?;
        let tuner = budget.into_iter().fold(self.tuner, Tuner::budget);
        let max_rounds = self.first_call_compilers.map(|_| FIRST_CALL_ROUNDS);
        let caller = if self.first_call_compilers.is_some() { Caller::Decorator } else { Caller::Python };
        program::called_as(vec![self.script]);
        let tuning = Tuning { caller, interrupt: self.interrupt, max_rounds, ..tuner.tuning()? };
        let describe = |info: &mut ProblemInfo| {
            (info.kernel.file, info.kernel.compilers) = (self.file.clone(), vec![self.interpreter.clone()]);
            let mut snippets = [vec![info.own_usage()], info.other_usage.clone()].concat();
            snippets.sort_by_key(|snippet| snippet.language != "python");
            *info = std::mem::take(info).with_usage(snippets);
            (info.language, info.code) = (Some("python".into()), self.code.clone());
            info.handling.min_time = Some(min_time::of_empty_call(&|| Some(self.empty_call)));
            if let Some(compilers) = self.first_call_compilers {
                (info.handling.compilers, info.handling.just_in_time) = (compilers, true);
                let arguments = info.key.only(|name| name != "_version");
                info.title = if arguments.is_empty() { info.kernel.name.clone() } else { arguments.title() };
                // The function loads its own result.
                *info = std::mem::take(info).with_usage([]);
            }
        };
        let observer: &mut dyn Observer = if self.shows_progress { &mut Progress::new() } else { &mut () };
        let keeps_worker = !in_process && self.first_call_compilers.is_some();
        LinkedKernel {
            tuner: &tuner,
            verified: self.verified,
            metrics: &self.metrics.iter().map(String::as_str).collect::<Vec<_>>(),
            has_error: self.verified,
            in_process,
            keeps_worker,
            notes: &self.notes,
            describe: &describe,
        }
        .run(&tuning, observer, executor(&tuning))
    }
}

pub fn budget(text: &str) -> Result<Duration> {
    typed::duration(text).map_err(|error| Error::input(format!("budget: {error}")))
}

/// For each of `configs`, whether it meets the `constraints`.
pub fn allowed(constraints: &[String], configs: &[Config]) -> Result<Vec<bool>> {
    let allowance = Allowance::current(None);
    let is_allowed = |config| {
        let known = space::variables(config, &allowance);
        for text in constraints {
            let (source, quote) =
                (Source::new("a constraint", text)?, Quote { text: text.clone(), span: 0..text.len() });
            Expression::compile(text, &known, &[]).map_err(|fault| source.fault(&quote, &fault))?;
        }
        Ok(Condition::new(constraints, &known, &[]).is_some())
    };
    configs.iter().map(is_allowed).collect()
}

pub fn usable_cpus() -> usize {
    Allowance::current(None).threads()
}

pub fn require_memory(what: &str, bytes: u128) -> Result<()> {
    memory::require(what, bytes)
}

/// The folder that a run would store into.
pub fn cache_folder(given: Option<&Path>) -> Result<PathBuf> {
    Cache::locate(given).own_folder().map(Path::to_owned)
}

pub fn try_lock(path: &Path) -> std::io::Result<Option<File>> {
    cache::try_lock(path)
}

/// Makes this process a worker until its tuner hangs up. `load` is given the problem, and what it prints cannot
/// disturb the replies.
pub fn serve<H: Harness>(load: impl FnOnce(&Config) -> Result<H, Failure>) -> Result<()> {
    let worker = Worker::connect()?;
    let problem = worker.receive()?;
    worker.serve(load(&problem).map(responder).map_err(|failure| Error::failed(failure.detail)))
}

/// Says how the code with these digests has changed, if it has.
type Change<'a> = &'a dyn Fn(&Config) -> Option<String>;

/// Looks up a configuration, skipping each entry whose code has changed.
pub fn load(lookup: &Lookup, change: Change) -> (Config, Origin) {
    lookup.load_if(&unchanged(change))
}

/// The same for a table.
pub fn table(lookup: &Lookup, sizes: &[&str], change: Change) -> Table<Config> {
    lookup.table_if(sizes, &unchanged(change))
}

/// The problem and the configuration of each entry that a look-up could use.
pub fn entries(lookup: &Lookup, change: Change) -> Vec<(Config, Config)> {
    lookup.entries_if(&unchanged(change)).into_iter().map(|entry| (entry.problem, entry.config)).collect()
}

fn unchanged(change: Change) -> impl Fn(&Entry) -> Result<()> {
    |entry| change(&entry.code).map_or(Ok(()), |why| Err(Error::input(why)))
}
