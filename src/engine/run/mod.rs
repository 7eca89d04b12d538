//! A run: check everything, open the journal, measure, and write the reports however the run ended.

pub(crate) mod cached_sources;
pub(crate) mod folder;
pub(crate) mod git;
pub(crate) mod scratch;
pub(crate) mod sizes;
pub(crate) mod staleness;
pub(crate) mod surroundings;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use folder::{check_unused, create_folder, now};
use scratch::Scratch;

use super::journal::{Caller, Ending, Header, History, Journal, KernelInfo, RunInfo};
use super::measure::{Clock, Executor, Status, program};
use super::report;
use super::search::Method;
use super::tuner::{Observer, Problems, Store, Task, TuningLoop};
use crate::base::config::{Config, Named};
use crate::base::error::{Error, Result};
use crate::base::range::Range;
use crate::base::text::count;
use crate::runtime::cache::{Claim, Entry};
use crate::runtime::machine::{Allowance, Identity, Topology};

pub(crate) const DEFAULT_BUDGET: Duration = Duration::from_secs(60);
/// The part of a run's folder that holds builds while it lasts.
const SCRATCH: &str = ".autotune-builds";
/// The share of a run's budget that counting its spaces may take.
pub(crate) const COUNTING_SHARE: f64 = 0.05;

/// How to run. What is left unset is the default or, when resuming, what the run had.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tuning {
    pub caller: Caller,
    pub budget: Option<Duration>,
    pub strategy: Option<Method>,
    pub seed: Option<u64>,
    pub out: Option<PathBuf>,
    pub cache: Option<PathBuf>,
    pub resume: bool,
    /// A cap on rounds, besides that of `AUTOTUNE_MAX_ROUNDS`.
    pub max_rounds: Option<usize>,
    /// The clock that the budget is measured on.
    pub clock: Clock,
    pub interrupt: Arc<AtomicBool>,
}

pub(crate) struct Run {
    pub out: PathBuf,
    pub history: History,
}

/// A kernel's problems, ready to measure.
pub(crate) struct Job {
    /// The journal's first line, still without its problems.
    pub header: Header,
    pub tasks: Vec<Task>,
    pub notes: Vec<String>,
    /// The shards whose leaders take the place of a search.
    pub shards: Vec<History>,
    /// The claim on the cache. Without it, the run stores nothing.
    claim: Option<Claim>,
}

impl Job {
    pub(crate) fn new(kernel: &str, revision: &str, tasks: Vec<Task>, allowance: &Allowance, tuning: &Tuning) -> Self {
        let topology = Topology::current(&allowance.mask);
        let nodes: HashSet<_> = topology.cpus.iter().map(|cpu| cpu.domain.0).collect();
        let (cpus, cores) = (count(allowance.cpus as u64, "CPU"), count(topology.cores(|_| true) as u64, "core"));
        let header = Header {
            autotune: env!("CARGO_PKG_VERSION").into(),
            date: now(),
            kernel: kernel.into(),
            revision: revision.into(),
            machine: Identity::current().clone(),
            cpus: allowance.cpus,
            topology: format!("{cpus}, on {cores} and {}", count(nodes.len() as u64, "NUMA node")),
            strategy: tuning.strategy.unwrap_or(Method::Auto).name().into(),
            seed: tuning.seed.unwrap_or(0),
            budget_s: tuning.budget.unwrap_or(DEFAULT_BUDGET).as_secs_f64(),
            run: run_info(tuning.caller, tasks.first().map(|task| &task.info.kernel), tuning.cache.as_deref()),
            problems: Vec::new(),
            range: Range::default(),
            in_process: false,
            keeps_worker: false,
            experiment: None,
            comparison: None,
            part: None,
            joined: Vec::new(),
        };
        Self { header, tasks, notes: Vec::new(), shards: Vec::new(), claim: None }
    }

    pub(crate) fn storing(self, claim: Claim) -> Self {
        Self { claim: Some(claim), ..self }
    }

    pub(crate) fn noting(self, notes: Vec<String>) -> Self {
        Self { notes, ..self }
    }

    pub(crate) fn full_header(&self) -> Header {
        Header { problems: self.tasks.iter().map(|task| task.info.clone()).collect(), ..self.header.clone() }
    }

    /// Gives each task the size of its space, if that takes at most `share` of the budget. A search does without it.
    pub(crate) fn count_spaces(&mut self, tuning: &Tuning, share: f64) {
        let budget = Duration::from_secs_f64(self.header.budget_s);
        let end = budget.min(tuning.clock.now() + budget.mul_f64(share));
        let go_on = || tuning.clock.now() < end && !tuning.interrupt.load(Ordering::Relaxed);
        for Task { info, space, .. } in &mut self.tasks {
            info.size = info.size.or_else(|| space.count_while(&go_on));
        }
    }

    /// Runs the job and writes its report. `executor` is given the folder for builds, and creates the executor.
    /// `problems` is used only if the header has a range.
    pub(crate) fn run<E: Executor>(
        mut self,
        tuning: &Tuning,
        observer: &mut dyn Observer,
        problems: Option<&dyn Problems>,
        executor: impl FnOnce(&Path) -> Result<E>,
    ) -> Result<Run> {
        let max_rounds = max_rounds()?.min(tuning.max_rounds.unwrap_or(usize::MAX));
        self.count_spaces(tuning, COUNTING_SHARE);
        if let Some(obstacle) = &self.tasks[0].obstacle
            && self.tasks.iter().all(|task| task.obstacle.is_some())
        {
            return Err(Error::input(obstacle));
        }
        if !self.header.range.is_empty() && !self.tasks[0].info.objective.is_plain() {
            return Err(Error::input(
                "a range cannot have an objective, since its table would serve sizes at which that was never measured; list the sizes",
            ));
        }
        if let Some(out) = &tuning.out {
            check_unused(out, tuning)?;
        }
        self.claim.iter().try_for_each(|claim| claim.cache.check_writable())?;

        let out = create_folder(tuning.out.as_deref(), &self.header.kernel, tuning.caller)?;
        let mut journal = Journal::open(&out, self.full_header())?;
        let recorded = &journal.history().header;
        if tuning.seed.is_some() && recorded.seed != self.header.seed
            || tuning.strategy.is_some() && recorded.strategy != self.header.strategy
        {
            let began_with = format!("the strategy {} and the seed {}", recorded.strategy, recorded.seed);
            return Err(Error::input(format!("the run in {} began with {began_with}; give neither", out.display())));
        }
        let budget = tuning.budget.unwrap_or(Duration::from_secs_f64(journal.history().budget_s));
        let mut seen = HashSet::new();
        self.notes.retain(|note| seen.insert(note.clone()));

        let scratch = Scratch::at(&out.join(SCRATCH))?;
        let mut executor = executor(scratch.path())?;
        let store: &mut dyn Store = if let Some(claim) = &mut self.claim { claim } else { &mut () };
        let range = problems.filter(|_| !self.header.range.is_empty());
        let tuner = TuningLoop { executor: &mut executor, journal: &mut journal, observer, store, max_rounds, range };
        let tuned = tuner.run(&self.shards, &self.tasks, budget, &self.notes);
        drop(executor);
        drop(scratch);

        // If the journal could not be written, write no report: a report must show only what the journal holds.
        tuned?;
        report::write(journal.history(), &out).map_err(|error| match &journal.history().ending {
            Some(Ending::Failed(why)) => Error::failed(format!("{why}\n{error}")),
            _ => error,
        })?;
        Ok(Run { out, history: journal.into_history() })
    }
}

/// How this process was started, to run `kernel` with this `cache`.
pub(crate) fn run_info(caller: Caller, kernel: Option<&KernelInfo>, cache: Option<&Path>) -> RunInfo {
    let folder = std::env::current_dir().unwrap_or_default();
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let file = kernel.and_then(|kernel| kernel.file.as_ref());
    RunInfo {
        caller,
        command: program::words(),
        shard_command: Vec::new(),
        checkout: git::checkout(&file.map_or(folder.clone(), |file| folder.join(file))),
        cache: cache.map(|cache| text(&folder.join(cache))),
        folder: text(&folder),
    }
}

/// The cap that `AUTOTUNE_MAX_ROUNDS` sets, or `usize::MAX` if it sets none.
pub(crate) fn max_rounds() -> Result<usize> {
    let value = std::env::var_os("AUTOTUNE_MAX_ROUNDS").unwrap_or_default();
    match value.to_string_lossy().trim() {
        "" => Ok(usize::MAX),
        text => text.parse().ok().filter(|&rounds| rounds > 0).ok_or_else(|| {
            Error::input(format!("AUTOTUNE_MAX_ROUNDS must be a whole number of at least 1, not `{text}`"))
        }),
    }
}

pub(crate) fn dated_now(mut entry: Entry) -> Entry {
    entry.evidence.date = now();
    entry
}

impl Store for Claim {
    fn store(&mut self, entry: Entry) -> Result<Option<Config>> {
        // Date the entry now. An import keeps the later entry, and a long run may beat one that began after it.
        self.store_or_find_rival(&dated_now(entry))
    }

    fn entries(&self) -> Vec<Entry> {
        self.replaceable()
    }

    fn store_table(&mut self, entries: Vec<Entry>, stale: &[Entry]) -> Result<Vec<Config>> {
        self.store_all(entries.into_iter().map(dated_now).collect(), stale)
    }

    fn withdraw(&mut self, failed: Entry, status: Status) -> Result<bool> {
        self.cache.withdraw(&dated_now(failed), status.name(), status.is_a_defect())
    }

    fn has_withdrawn(&self, entry: &Entry) -> bool {
        self.cache.has_withdrawn(entry)
    }
}
