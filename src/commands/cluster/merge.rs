//! Finding the shards of a search, and telling which of them this machine can finish.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{command_line, keeping_cache, options, sbatch};
use crate::base::error::{Error, Result};
use crate::base::text::{count, shell};
use crate::engine::journal::{self, Ending, Header, History, KernelKind, MergedShard, ProblemInfo, ShardInfo};
use crate::engine::run::{COUNTING_SHARE, Job, Tuning};
use crate::engine::space::Shard;
use crate::runtime::machine::{Allowance, Identity};

const MIN_BUDGET: Duration = Duration::from_secs(60);

/// The shards that ran on this kind of machine, and what became of the rest.
#[derive(Debug)]
pub(crate) struct Shards {
    histories: Vec<History>,
    /// The folder of each of the `histories`.
    folders: Vec<PathBuf>,
    /// How the first shard was started.
    pub first: ShardInfo,
    joined: Vec<MergedShard>,
    notes: Vec<String>,
}

struct Found {
    folder: PathBuf,
    /// The shard's journal. Its `header.part` is always set.
    history: History,
}

impl Found {
    fn shard(&self) -> Shard {
        self.history.header.shard()
    }

    fn node(&self) -> Option<&String> {
        self.history.header.part.as_ref()?.node.as_ref()
    }
}

impl Shards {
    /// Each of `folders` is a shard's folder, or contains such folders. `cache` is the merge's `--cache`.
    pub(crate) fn find(folders: &[PathBuf], cache: Option<&Path>) -> Result<Self> {
        let mut notes = Vec::new();
        let mut kinds: BTreeMap<(String, usize), Vec<Found>> = BTreeMap::new();
        let all = read(folders, &mut notes)?;
        // The built-in kernels' entries on a GPU are for one CPU.
        let is_for_one = |info: &ProblemInfo| info.handling.device.is_some() && info.kind() == KernelKind::BuiltIn;
        let cpus =
            if all[0].history.header.problems.iter().any(is_for_one) { 1 } else { Allowance::current(None).threads() };
        let ran: Vec<_> = all.iter().map(|found| (found.shard(), found.node().cloned())).collect();
        for found in all {
            let kind = kinds.entry((found.history.header.machine.key(), found.history.header.cpus)).or_default();
            if let Some(first) = kind.first() {
                check_compatible(first, &found, journal::difference_of_work)?;
            }
            kind.push(found);
        }
        let machine = Identity::current();
        let own = kinds.remove(&(machine.key(), cpus));
        for others in kinds.values() {
            notes.push(elsewhere(others, cache)?);
        }
        let first = own.as_ref().and_then(|own| own[0].history.header.part.clone());
        let Some((own, first)) = own.zip(first) else {
            let here = format!("{} with {}", machine.model, count(cpus as u64, "usable CPU"));
            return Err(Error::failed(format!("no shard ran on this kind of machine, {here}:\n{}", notes.join("\n"))));
        };
        let mut joined = Vec::new();
        for shard in Shard::all(first.shard.count()) {
            let found = own.iter().find(|found| found.shard() == shard);
            let anywhere = ran.iter().find(|(other, _)| *other == shard);
            let node = found.map_or(anywhere.and_then(|(_, node)| node.as_ref()), Found::node).cloned();
            let (state, note) = state(found.map(|found| &found.history), anywhere.is_some());
            notes.extend(note.map(|note| format!("shard {shard} {note}")));
            let problems = found.iter().flat_map(|found| &found.history.problems);
            let trials = problems.map(|progress| progress.trials.len()).sum();
            joined.push(MergedShard { shard, node, trials, state: state.into() });
        }
        let (folders, histories) = own.into_iter().map(|found| (found.folder, found.history)).unzip();
        Ok(Self { histories, folders, first, joined, notes })
    }

    /// The folder that paths in the shards' command are relative to. If it no longer exists, as with a job's temporary
    /// folder, the current folder is used.
    pub(crate) fn folder(&self) -> PathBuf {
        Some(PathBuf::from(&self.first.folder)).filter(|folder| folder.is_dir()).unwrap_or_default()
    }

    /// Turns `job` into the merge of these shards. Fails if the job's work differs from what the shards searched.
    pub(crate) fn into_merge_job(self, mut job: Job, tuning: &Tuning) -> Result<Job> {
        let first = &self.histories[0];
        job.header.budget_s =
            tuning.budget.unwrap_or(Self::budget(Duration::from_secs_f64(first.budget_s))).as_secs_f64();
        (job.header.strategy, job.header.seed) = (first.header.strategy.clone(), first.header.seed);
        job.header.joined = self.joined;
        job.count_spaces(tuning, COUNTING_SHARE);
        if let Some(difference) = journal::difference_of_work(&first.header, &job.full_header()) {
            let folder = self.folders[0].display();
            return Err(Error::input(format!(
                "the shard in {folder} is out of date: {difference}; run the shards again"
            )));
        }
        for (problem, task) in job.tasks.iter_mut().enumerate() {
            // "Nothing beats the default" is no verdict if nothing else was tried.
            let fewest = if task.info.size == Some(1) { 1 } else { 2 };
            if self.histories.iter().all(|shard| shard.problems[problem].trials.len() < fewest) {
                let remedy = "run the missing shards, or resume them with a larger budget";
                task.obstacle.get_or_insert(format!("no shard here has tried more than the default; {remedy}"));
            }
        }
        job.header.run.shard_command = [vec!["autotune".into()], self.first.command.clone()].concat();
        job.notes.extend(self.notes);
        job.shards = self.histories;
        Ok(job)
    }

    /// The default budget of a merge. The merge ends sooner once it has its verdict.
    pub(crate) fn budget(of_a_shard: Duration) -> Duration {
        of_a_shard.max(MIN_BUDGET)
    }
}

/// Reads the shards of one search, in order. A shard that cannot be read adds a note.
fn read(folders: &[PathBuf], notes: &mut Vec<String>) -> Result<Vec<Found>> {
    let has_journal = |folder: &PathBuf| folder.join(journal::FILE_NAME).exists();
    let mut all: Vec<Found> = Vec::new();
    for named in folders {
        let named = std::path::absolute(named).map_err(Error::input)?;
        let within = std::fs::read_dir(&named).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut candidates: Vec<_> = within.filter(has_journal).collect();
        candidates.sort();
        // A merge may have been written beside its shards.
        if has_journal(&named) || candidates.is_empty() {
            candidates.insert(0, named.clone());
        }
        let is_alone = candidates == [named];
        for folder in candidates {
            match journal::read(&folder) {
                Ok(history) if history.header.part.is_some() => all.push(Found { folder, history }),
                Ok(history) if is_alone && history.header.joined.is_empty() => {
                    return Err(Error::input(format!("the run in {} was not made with --shard", folder.display())));
                }
                Ok(_) => {}
                Err(error) => notes.push(error.to_string()),
            }
        }
    }
    all.sort_by_key(|found| found.shard().number());
    let Some(first) = all.first() else {
        return Err(Error::input(format!("there is no shard to merge\n{}", notes.join("\n")).trim_end()));
    };
    all.iter().try_for_each(|found| check_compatible(first, found, journal::difference_of_search))?;
    Ok(all)
}

fn check_compatible(first: &Found, other: &Found, difference: fn(&Header, &Header) -> Option<String>) -> Result<()> {
    difference(&other.history.header, &first.history.header).map_or(Ok(()), |difference| {
        let [other, first] = [other, first].map(|found| found.folder.display());
        Err(Error::input(format!("{other} cannot be merged with {first}: {difference}")))
    })
}

/// What became of a shard, and what to say of it.
fn state(history: Option<&History>, ran: bool) -> (&'static str, Option<String>) {
    match history.map(|history| &history.ending) {
        Some(Some(Ending::Done)) => ("finished", None),
        Some(Some(Ending::Failed(why))) => ("failed", Some(format!("failed: {}", why.lines().next().unwrap_or("")))),
        Some(_) => ("cut short", Some("did not finish, and what it had measured is merged".into())),
        None if ran => ("on another kind of machine", None),
        None => ("lost", Some("is lost, so its part of the space was not searched".into())),
    }
}

/// A note about shards that ran on another kind of machine, with the command that merges them there.
fn elsewhere(shards: &[Found], cache: Option<&Path>) -> Result<String> {
    let cache = cache.map(std::path::absolute).transpose().map_err(Error::input)?;
    let flag = cache.map(|cache| format!("--cache={}", cache.display()));
    let words: Vec<_> = shards.iter().map(|found| found.folder.to_string_lossy().into_owned()).chain(flag).collect();
    let mut command = command_line(["merge"].into_iter().chain(words.iter().map(String::as_str)))?;
    let history = &shards[0].history;
    if let Some(ShardInfo { node: Some(node), sbatch: granted, .. }) = &history.header.part {
        // An earlier release did not record the shard's sbatch options. This job's options are the best guess.
        let mut asked = if granted.is_empty() { options::of_this_job() } else { granted.clone() };
        asked.extend((!options::requests_memory(&asked)).then(|| options::ALL_MEMORY.into()));
        asked.push(options::time_limit(Shards::budget(Duration::from_secs_f64(history.budget_s))));
        let (asked, wrapped) = (super::words(asked.iter().map(String::as_str)), keeping_cache("; ")? + &command);
        let (sbatch, node) = (sbatch::program(), shell(node));
        command = format!("{sbatch} --nodelist={node} --exclusive {asked} --wrap={}", shell(&wrapped));
    }
    let (header, names) = (&shards[0].history.header, shards.iter().map(|found| found.shard().to_string()));
    Ok(format!(
        "{} {} ran on {} ({}) with {}, and can be merged only there: {command}",
        if shards.len() == 1 { "shard" } else { "shards" },
        names.collect::<Vec<_>>().join(", "),
        header.machine.model,
        header.machine.key(),
        count(header.cpus as u64, "usable CPU")
    ))
}
