//! A kernel file at several revisions, as the sides of a comparison.

use std::path::Path;

use super::with_sides;
use super::worktree::{Repository, Worktree};
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::files::folder_of;
use crate::commands::tune::check_preparation;
use crate::engine::journal::{Handling, KernelInfo, MinPlausibleTime, ProblemInfo};
use crate::engine::kernel::{Context, KernelSpec, NamedValues, Purpose, SIDE, WorkerSpec, Workload};
use crate::engine::run::Tuning;
use crate::engine::run::scratch::Scratch;
use crate::engine::tuner::Task;
use crate::kernels::user::KernelFile;
use crate::runtime::cache::Cache;
use crate::runtime::machine::Allowance;

pub(super) struct Revisions {
    /// The file as the user has it. It gives the sizes, so that every side runs the same problems.
    file: KernelFile,
    repository: Repository,
    sides: Vec<Side>,
    /// It holds the worktrees, so it is dropped after them.
    _folder: Scratch,
}

struct Side {
    label: String,
    /// The revision's own file, since a change of its flags or its default is part of what is compared.
    file: KernelFile,
    _worktree: Worktree,
}

impl Revisions {
    pub(super) fn check_out(path: &Path, revisions: &[String], notes: &mut Vec<String>) -> Result<Self> {
        let file = KernelFile::read(path)?;
        file.target()?;
        let (repository, prefix) = Repository::around(folder_of(&file.path))?;
        let commits = revisions.iter().map(|revision| repository.commit(revision)).collect::<Result<Vec<_>>>()?;
        if repository.has_uncommitted_changes() {
            notes.push("the checkout has changes that are not committed, and they are in neither revision".into());
        }
        let (folder, mut sides) = (Scratch::temporary()?, Vec::new());
        for (place, (revision, commit)) in revisions.iter().zip(commits).enumerate() {
            // The paths are equally long, since even that can move a program's data and so change its time.
            let worktree = repository.check_out(&commit, &folder.path().join(place.to_string()))?;
            let own = worktree.root.join(&prefix).join(file.path.file_name().unwrap_or_default());
            if !own.exists() {
                notes.push(format!("{revision} has no {}, so yours is used for it", path.display()));
                let copied = std::fs::create_dir_all(folder_of(&own)).and_then(|()| std::fs::copy(&file.path, &own));
                copied.map_err(|error| Error::failed(format!("cannot write {}: {error}", own.display())))?;
            }
            let short: String = commit.chars().take(7).collect();
            let label = if commit.starts_with(revision.as_str()) { short } else { format!("{revision} ({short})") };
            let file = KernelFile::read(&own).map_err(|error| at(&label, &error))?;
            sides.push(Side { label, file, _worktree: worktree });
        }
        Ok(Self { file, repository, sides, _folder: folder })
    }

    pub(super) fn name(&self) -> &str {
        &self.file.name
    }

    /// A task for each size, with a spec that starts the workers of all its sides.
    pub(super) fn problems(
        &self,
        sizes: &NamedValues,
        allowance: &Allowance,
        tuning: &Tuning,
    ) -> Result<Vec<(Task, WorkerSpec)>> {
        let cache = Cache::none();
        let context = Context::new(Purpose::Timing, &cache, allowance);
        let problem = |sizes: &NamedValues| {
            check_preparation(tuning, None)?;
            let workload = |side: &Side| {
                // A revision may be from before a size was added, or after it was removed.
                let sizes = &sizes.iter().filter(|(name, _)| side.file.problem.get(name).is_some()).collect();
                side.file.workload(sizes, &context, &mut Vec::new()).map_err(|error| at(&side.label, &error))
            };
            self.joined(self.sides.iter().map(workload).collect::<Result<_>>()?)
        };
        self.file.spread_of_sizes(sizes, allowance)?.iter().map(problem).collect()
    }

    /// Makes one problem of the sides' `workloads`.
    fn joined(&self, workloads: Vec<Workload>) -> Result<(Task, WorkerSpec)> {
        let Workload { task, worker, checks, .. } = &workloads[0];
        for (side, other) in self.sides.iter().zip(&workloads) {
            let obstacle = if other.checks.memory != checks.memory {
                "it has another kind of kernel than the baseline"
            } else if side.file.prints_its_time() != self.sides[0].file.prints_its_time() {
                "only one of it and the baseline prints its own time, so their times do not compare"
            } else if other.task.info.handling.unverified && !task.info.handling.unverified {
                "it has no answer to compare with the baseline's"
            } else {
                continue;
            };
            return Err(at(&side.label, &Error::failed(obstacle)));
        }
        if let Some(path) = workloads.iter().flat_map(|side| &side.checks.inputs).find(|path| self.is_pinned(path)) {
            return Err(Error::input(format!(
                "the kernel reads {} from your checkout, so every side would build the same code; name it by a relative path",
                path.display()
            )));
        }
        let any = |has: fn(&Handling) -> bool| workloads.iter().any(|side| has(&side.task.info.handling));
        let handling = Handling {
            // Each side is built by a worker of its own.
            compilers: any(|handling| handling.compilers > 0).into(),
            own_workers: true,
            unverified: any(|handling| handling.unverified),
            // A small size may truly take no longer than an empty call.
            min_time: task.info.handling.min_time.clone().map(|least| MinPlausibleTime { is_advisory: true, ..least }),
            ..task.info.handling.clone()
        };
        let (title, key) = (task.info.title.clone(), task.info.key.clone());
        let cases = self
            .sides
            .iter()
            .enumerate()
            .map(|(place, side)| (side.label.clone(), Config::default().with(SIDE, place)));
        // The worktree that the side's file is in will be gone when the report is read.
        let kernel = KernelInfo { file: Some(self.file.path.to_string_lossy().into()), ..task.info.kernel.clone() };
        let info = with_sides(ProblemInfo { title, key, kernel, handling, ..ProblemInfo::default() }, cases);
        let worker = worker.of_sides(workloads.iter().map(|side| &side.worker));
        Ok((Task::new(info, task.space.clone()), worker))
    }

    /// Whether a revision would read this file from the user's checkout, although Git has a version of its own for it.
    fn is_pinned(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| self.repository.tracks(&path))
    }
}

/// A revision that cannot be prepared has failed, which is no mistake in the command line.
fn at(label: &str, error: &Error) -> Error {
    Error::failed(format!("at {label}: {error}"))
}
