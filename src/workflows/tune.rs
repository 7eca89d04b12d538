//! A tuning run: check everything, open the journal, tune, and write the reports however the run ended.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant, SystemTime};

use crate::adapters::{Description, gauss3d};
use crate::cache::Cache;
use crate::config::Named;
use crate::error::{Error, Result};
use crate::journal::{self, Header, History, Journal};
use crate::kernels::gauss3d::KERNEL;
use crate::machine::{Allowance, Identity, Topology, affinity};
use crate::measure::Processes;
use crate::report::{self, text::count};
use crate::search::Method;
use crate::tuner::{Observer, Task, Tuner};

/// The argument that makes this program a worker.
pub(crate) const WORKER: &str = "worker";
const DEFAULT_BUDGET: Duration = Duration::from_secs(60);

/// What is left unset is the default or, when resuming, what the run had.
pub(crate) struct Tuning {
    pub budget: Option<Duration>,
    pub space: Option<PathBuf>,
    pub strategy: Option<Method>,
    pub seed: Option<u64>,
    pub out: Option<PathBuf>,
    pub cache: Option<PathBuf>,
    pub resume: bool,
    /// When the budget began to run.
    pub began: Instant,
    pub interrupt: Arc<AtomicBool>,
}

pub(crate) struct Run {
    pub out: PathBuf,
    pub history: History,
}

pub(crate) fn gauss3d(options: &gauss3d::Options, tuning: &Tuning, observer: &mut dyn Observer) -> Result<Run> {
    let workloads = options.to_tune()?;
    let file = gauss3d::space_file(tuning.space.as_deref())?;
    let cache = Cache::locate(tuning.cache.as_deref());
    let (allowance, mut notes) = surroundings();
    if let Some(dtype) = options.dtype.filter(|dtype| ![gauss3d::Dtype::F32, gauss3d::Dtype::F64].contains(dtype)) {
        notes.push(format!("{} is filtered in f32 and shares its entries, so f32 is what is tuned", dtype.name()));
    } else if workloads.len() > 1 && options.dtype.is_none() {
        notes.push("the suite tunes f32, which also serves u8, u16 and i16; f64 needs a run with --dtype f64".into());
    }
    let task = |workload| gauss3d::task(workload, &file, (&cache, tuning.cache.as_deref()), &allowance, &mut notes);
    let tasks = Result::<Vec<Task>>::from_iter(workloads.iter().map(task))?;
    let descriptions = workloads.into_iter().map(Description::Gauss3d).collect();
    let job = Job { kernel: KERNEL, revision: gauss3d::REVISION, tasks, descriptions, cache, allowance, notes };
    job.run(tuning, observer)
}

/// The allowance, and what about this process could make its results differ from production's.
fn surroundings() -> (Allowance, Vec<String>) {
    let mut allowance = Allowance::current(None);
    let mut notes = allowance.notes.clone();
    if allowance.unpinned_because.is_none() && !affinity::pinning_works() {
        allowance.unpinned_because = Some("it is refused or not supported on this system");
    }
    if let Some(reason) = allowance.unpinned_because.filter(|_| allowance.threads() > 1) {
        notes.push(format!("pinning is not searched: {reason}"));
    }
    // What is best under a cap must not replace the entry for all the CPUs.
    if allowance.threads() < allowance.cpus {
        allowance.cpus = allowance.threads();
        notes.push(format!(
            "because of AUTOTUNE_THREADS, this tunes the entry for {}",
            count(allowance.cpus as u64, "CPU")
        ));
    }
    if cfg!(debug_assertions) {
        notes.push(
            "this is a debug build, whose times say little about a release build; use cargo run --release".into(),
        );
    }
    (allowance, notes)
}

/// A kernel's problems, ready to tune.
struct Job {
    kernel: &'static str,
    revision: &'static str,
    tasks: Vec<Task>,
    descriptions: Vec<Description>,
    cache: Cache,
    allowance: Allowance,
    notes: Vec<String>,
}

impl Job {
    fn run(mut self, tuning: &Tuning, observer: &mut dyn Observer) -> Result<Run> {
        if let (true, Some(obstacle)) = (self.tasks.iter().all(|task| task.obstacle.is_some()), &self.tasks[0].obstacle)
        {
            return Err(Error::input(obstacle));
        }
        let descriptions =
            self.descriptions.iter().map(serde_json::to_value).collect::<Result<_, _>>().map_err(Error::failed)?;
        if let Some(out) = &tuning.out {
            check_unused(out, tuning.resume)?;
        }
        self.cache.check_writable()?;
        let header = self.header(tuning);
        let out = create_folder(tuning.out.as_deref(), &header)?;
        let mut journal = Journal::open(&out, header.clone())?;
        let recorded = &journal.history().header;
        if tuning.seed.is_some() && recorded.seed != header.seed
            || tuning.strategy.is_some() && recorded.strategy != header.strategy
        {
            let began_with = format!("--strategy {} --seed {}", recorded.strategy, recorded.seed);
            return Err(Error::input(format!("the run in {} began with {began_with}, and keeps them", out.display())));
        }
        let budget = tuning.budget.unwrap_or(Duration::from_secs_f64(journal.history().budget_s));
        let mut seen = std::collections::HashSet::new();
        self.notes.retain(|note| seen.insert(note.clone()));

        let mut lab = Processes::new(WORKER, descriptions, tuning.interrupt.clone(), tuning.began);
        let store = &mut |entry: &_| self.cache.store(entry).map(drop);
        let tuned =
            Tuner { lab: &mut lab, journal: &mut journal, observer, store }.run(&self.tasks, budget, &self.notes);
        drop(lab);
        tuned.and(report::write(journal.history(), &out))?;
        Ok(Run { out, history: journal.into_history() })
    }

    fn header(&self, tuning: &Tuning) -> Header {
        let topology = Topology::current(&self.allowance.mask);
        let nodes = std::collections::HashSet::<usize>::from_iter(topology.cpus.iter().map(|cpu| cpu.domain.0)).len();
        let [cpus, cores, nodes] =
            [(self.allowance.cpus, "CPU"), (topology.cores(|_| true), "core"), (nodes, "NUMA node")]
                .map(|(number, noun)| count(number as u64, noun));
        Header {
            autotune: env!("CARGO_PKG_VERSION").into(),
            date: humantime::format_rfc3339_seconds(SystemTime::now().max(SystemTime::UNIX_EPOCH)).to_string(),
            kernel: self.kernel.into(),
            revision: self.revision.into(),
            machine: Identity::current().clone(),
            cpus: self.allowance.cpus,
            topology: format!("{cpus}, on {cores} and {nodes}"),
            strategy: tuning.strategy.unwrap_or(Method::Auto).name().into(),
            seed: tuning.seed.unwrap_or(0),
            budget_s: tuning.budget.unwrap_or(DEFAULT_BUDGET).as_secs_f64(),
            problems: self.tasks.iter().map(|task| task.brief.clone()).collect(),
        }
    }
}

/// Refuses a folder in which the run would overwrite something.
fn check_unused(out: &Path, resume: bool) -> Result<()> {
    let mut names = std::fs::read_dir(out)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned());
    let holds =
        |what: &str| Err(Error::input(format!("{} already holds {what}, or choose another --out", out.display())));
    match (out.join(journal::FILE_NAME).exists(), names.find(|name| report::writes(name))) {
        (true, _) if !resume => holds("a run; continue it with --resume"),
        (false, Some(name)) => holds(&format!("a {name}; move it")),
        _ => Ok(()),
    }
}

/// The folder named, or else a new one under `reports/`.
fn create_folder(named: Option<&Path>, header: &Header) -> Result<PathBuf> {
    let refused = |folder: &Path, error: std::io::Error| {
        Error::input(format!("cannot create the folder {}: {error}; choose another with --out", folder.display()))
    };
    let parent = named.unwrap_or(Path::new("reports"));
    std::fs::create_dir_all(parent).map_err(|error| refused(parent, error))?;
    if named.is_some() {
        return Ok(parent.into());
    }
    let name = format!("{}-{}", header.kernel, header.date.replace('T', "-").replace([':', 'Z'], ""));
    let (mut folder, mut attempt) = (parent.join(&name), 1);
    loop {
        match std::fs::create_dir(&folder) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => attempt += 1,
            created => return created.map(|()| folder.clone()).map_err(|error| refused(&folder, error)),
        }
        folder = parent.join(format!("{name}-{attempt}"));
    }
}
