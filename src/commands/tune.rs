//! Tuning a kernel: all of its search, one shard of it, or the merge of shards.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::cluster::Shards;
use super::pool::Pool;
use super::start_from::{self, EarlierTimes};
use crate::base::config::Config;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::joined;
use crate::engine::journal::ShardInfo;
use crate::engine::kernel::{Context, KernelId, KernelSpec, NamedValues, Purpose, WorkerSpec, Workload};
use crate::engine::run::cached_sources::CachedSources;
use crate::engine::run::surroundings::surroundings;
use crate::engine::run::{Job, Run, Tuning};
use crate::engine::space::SpaceFile;
use crate::engine::tuner::{Observer, Problems, Task};
use crate::runtime::cache::{Cache, Claim, Entry};

/// What to search.
pub(crate) struct Search {
    pub kernel: Box<dyn KernelSpec>,
    pub values: NamedValues,
    /// A space to use in place of the kernel's own.
    pub space: Option<PathBuf>,
    /// Runs, caches, exports and recordings whose times guide the search.
    pub start_from: Vec<PathBuf>,
}

/// Whether a run is a whole search, one shard of it, or the merge of its shards.
pub(crate) enum Role {
    Whole,
    Shard(ShardInfo),
    Merge(Shards),
}

impl Search {
    /// Finds the mistakes that would show on any node of a cluster.
    pub(crate) fn check_for_cluster(&self) -> Result<()> {
        self.check_shareable()?;
        self.kernel.suite(&self.values, &mut Vec::new())?;
        start_from::read(&self.start_from, self.kernel.name())?;
        self.space.as_deref().map(SpaceFile::read).transpose().map(drop)
    }

    fn check_shareable(&self) -> Result<()> {
        if !self.kernel.range(&self.values).is_empty() {
            return Err(Error::input(
                "a range cannot be sharded, since its sizes are picked as the run goes; list sizes with --set",
            ));
        }
        self.kernel.check_shareable()
    }

    pub(crate) fn run(&self, role: Role, tuning: &Tuning, observer: &mut dyn Observer) -> Result<Run> {
        let kernel = &*self.kernel;
        if let Role::Shard(_) = role {
            self.check_shareable()?;
        }
        let (allowance, mut notes) = surroundings(kernel.location());
        let problems = kernel.suite(&self.values, &mut notes)?;
        let space = self.space.as_deref().map(SpaceFile::read).transpose()?;
        let claim = Claim::new(Cache::locate(tuning.cache.as_deref()), kernel.name());
        let cache = claim.cache.clone();
        let context = Context { space: space.as_ref(), ..Context::new(Purpose::Tuning, &cache, &allowance) };
        // A merge does not search, so it needs no other times.
        let earlier = start_from::read(if let Role::Merge(_) = role { &[] } else { &self.start_from }, kernel.name())?;
        notes.splice(..0, earlier.iter().map(EarlierTimes::note));
        let preparer =
            Preparer { kernel, context, earlier, cached: CachedSources::read(&cache, kernel.name(), allowance.cpus) };
        let (mut workloads, is_list) = (Vec::new(), problems.len() > 1 && matches!(kernel.id(), KernelId::File { .. }));
        for problem in &problems {
            // Always prepare the first problem, so that a run of one problem starts and reports why it stopped.
            if !workloads.is_empty() {
                check_preparation(tuning, None)?;
            }
            let workload = preparer.workload(problem, &mut notes);
            workloads.push(workload.map_err(|error| if is_list { naming(problem, error) } else { error })?);
        }

        let (tasks, workers) = workloads.into_iter().map(|workload| (workload.task, workload.worker)).unzip();
        let mut job = Job::new(kernel.name(), kernel.revision(), tasks, &allowance, tuning).noting(notes);
        match role {
            Role::Whole => job = job.storing(claim),
            Role::Shard(part) => keep_part(&mut job, part, tuning),
            Role::Merge(shards) => job = shards.into_merge_job(job, tuning)?.storing(claim),
        }
        job.header.range = kernel.range(&self.values);
        run_in_workers(job, workers, Some(&preparer), tuning, observer)
    }
}

/// `error` with the problem that it is about, if a file has a mistake that may show only there.
fn naming(problem: &NamedValues, error: Error) -> Error {
    let sizes = joined(problem.iter().map(|(name, value)| format!("{name}={}", value.display())), ", ");
    if error.kind() == ErrorKind::BadInput { Error::input(format!("{error}\nin the problem {sizes}")) } else { error }
}

/// Prepares the problems of a search, each with the times that it starts from.
pub(super) struct Preparer<'a> {
    kernel: &'a dyn KernelSpec,
    context: Context<'a>,
    earlier: Vec<EarlierTimes>,
    cached: CachedSources,
}

impl Preparer<'_> {
    fn values(&self, key: &Config) -> Result<NamedValues> {
        let values = self.kernel.problem_of(&Entry { problem: key.clone(), ..Entry::default() });
        values.ok_or_else(|| Error::failed(format!("{key} is no problem of {}", self.kernel.name())))
    }

    fn workload(&self, problem: &NamedValues, notes: &mut Vec<String>) -> Result<Workload> {
        let mut workload = self.kernel.workload(problem, &self.context, notes)?;
        let task = &mut workload.task;
        for earlier in &self.earlier {
            task.sources.extend(earlier.nearest(&task.info.key, &task.space)?);
        }
        self.cached.seed(task);
        Ok(workload)
    }

    /// The workload of a size that a run over a range has picked. Its notes would repeat those of the first.
    fn workload_of(&self, key: &Config) -> Result<Workload> {
        self.workload(&self.values(key)?, &mut Vec::new())
    }
}

impl Problems for Preparer<'_> {
    fn allows(&self, key: &Config) -> bool {
        self.values(key).and_then(|values| self.kernel.configure(&values, "default", self.context.allowance)).is_ok()
    }

    fn task(&self, key: &Config) -> Result<Task> {
        self.workload_of(key).map(|workload| workload.task)
    }
}

fn keep_part(job: &mut Job, part: ShardInfo, tuning: &Tuning) {
    // A small space is divided by its size, so even a slow node must finish counting. Allow the whole budget.
    job.count_spaces(tuning, 1.0);
    for task in &mut job.tasks {
        task.space = task.space.part(part.shard);
    }
    job.notes.push(format!("this is shard {}; `autotune merge` confirms and stores for all of them", part.shard));
    job.header.part = Some(part);
}

/// Runs `job` in worker processes. `workers` has one item for each of the job's tasks, and `others` makes the
/// problems that a run over a range adds.
pub(super) fn run_in_workers(
    job: Job,
    workers: Vec<WorkerSpec>,
    others: Option<&Preparer>,
    tuning: &Tuning,
    observer: &mut dyn Observer,
) -> Result<Run> {
    let mut specs: HashMap<_, _> = workers.into_iter().enumerate().collect();
    job.run(tuning, observer, others.map(|others| others as _), |scratch| {
        let scratch = scratch.to_owned();
        let spec = move |problem: usize, key: &Config| {
            if let Some(others) = others.filter(|_| !specs.contains_key(&problem)) {
                specs.insert(problem, others.workload_of(key)?.worker);
            }
            Ok(specs[&problem].building_in(&scratch))
        };
        Ok(Pool::new(spec, &tuning.interrupt, tuning.clock.clone()))
    })
}

/// Stops the preparation of problems after an interrupt, or a second past the budget. No journal is open yet.
pub(super) fn check_preparation(tuning: &Tuning, usual_budget: Option<Duration>) -> Result<()> {
    if tuning.interrupt.load(Ordering::Relaxed) {
        return Err(Error::failed("interrupted"));
    }
    if tuning.budget.or(usual_budget).is_some_and(|budget| tuning.clock.now() > budget + Duration::from_secs(1)) {
        return Err(Error::failed("the budget ran out while the problems were being prepared; give a larger --budget"));
    }
    Ok(())
}
