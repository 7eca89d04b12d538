//! `autotune slurm`.

use std::ffi::OsString;
use std::path::Path;

use clap::{Args, CommandFactory};
use serde_json::json;

use super::arguments::Arguments;
use super::flags::CacheFolder;
use super::output::{Output, tell};
use super::running::{self, RunFlags};
use super::search::{SearchCommand, TuningFlags};
use super::{FAILED, note};
use crate::base::error::{Error, Result};
use crate::base::text::{joined, shell};
use crate::commands::cluster::{NodeType, Script, Submission, sbatch, text};
use crate::engine::journal;
use crate::engine::journal::{Caller, without_run_flags};
use crate::engine::run::folder::{REPORTS, create_folder};
use crate::engine::space::Shard;
use crate::runtime::cache::Cache;

#[derive(Args)]
#[command(after_help = "Other options before the -- are passed on to sbatch, as in --account=lab.")]
pub(super) struct Flags {
    /// Share the search among this many nodes of each type; each spends the whole budget
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=Shard::MAX as u64))]
    shards: u64,
    /// The partition to submit to
    #[arg(long, short, value_name = "NAME")]
    partition: Option<String>,
    /// A type of node, by its Slurm features; repeat it to tune each of several types
    #[arg(long, short = 'C', value_name = "FEATURES")]
    constraint: Vec<String>,
    /// Wait for the merges, and print their results
    #[arg(long, short = 'W')]
    wait: bool,
    /// Print the scripts, and submit nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    folder: CacheFolder,
    #[arg(skip)]
    pub for_sbatch: Vec<OsString>,
    /// The tuning command, as in tune kernel.toml --budget 10m. Its --out gets a folder for each type
    #[arg(value_name = "COMMAND", last = true, required = true)]
    pub command: Vec<String>,
}

/// If `words` are a `slurm` command, removes and returns the unknown options before `--`. They are meant for sbatch.
pub(super) fn take_sbatch_options(words: &mut Vec<OsString>) -> Vec<OsString> {
    let name = words.iter().skip(1).position(|word| word != "--json").map(|place| place + 1);
    let Some(name) = name.filter(|&name| words[name] == "slurm") else { return Vec::new() };
    let mut whole = Arguments::command();
    whole.build();
    let own = whole.find_subcommand("slurm").into_iter().flat_map(clap::Command::get_arguments);
    let names = |flag: &clap::Arg| {
        let names =
            [flag.get_long().map(|long| format!("--{long}")), flag.get_short().map(|short| format!("-{short}"))];
        let takes_value = flag.get_action().takes_values();
        names.into_iter().flatten().map(move |name| (name, takes_value))
    };
    let (known, mut is_value) = (own.flat_map(names).collect::<Vec<_>>(), false);
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    let is_foreign = |word: &mut OsString| {
        let typed = word.to_string_lossy();
        let name = if typed.starts_with("--") { typed.split('=').next() } else { typed.get(..2) };
        match known.iter().find(|(known, _)| Some(known.as_str()) == name) {
            _ if is_value => is_value = false,
            Some((name, takes_value)) => is_value = *takes_value && *name == typed,
            None => return true,
        }
        false
    };
    words.extract_if(name + 1..end, is_foreign).collect()
}

pub(super) fn execute(flags: Flags) -> Result<Output> {
    let Flags { shards, partition, constraint: constraints, wait, dry_run, folder, for_sbatch, command } = flags;
    let search = SearchCommand::read(&command)?;
    let TuningFlags { shard, run, folder: own, .. } = search.flags.clone();
    if shard.is_some() || command[0].starts_with('-') {
        return Err(Error::input("after -- comes the name of a tuning command and then its flags, without --shard"));
    }
    search.search(Path::new(""))?.check_for_cluster()?;
    let mut command = without_run_flags(command);
    match (&folder.cache, &own.cache) {
        (Some(_), Some(_)) => return Err(Error::input("--cache is given both before and after --; give it once")),
        (Some(cache), None) => command.insert(1, format!("--cache={}", text(cache.into())?)),
        _ => {}
    }
    let (RunFlags { budget, out, resume }, name) = (run, format!("slurm-{}", command[0]));
    let options = for_sbatch.into_iter().map(text).collect::<Result<_>>()?;
    let submission = Submission { command, budget, resume, shards: shards as usize, partition, constraints, options };
    let types = submission.jobs(&out.clone().unwrap_or(Path::new(REPORTS).join(&name)))?;
    if dry_run {
        return Ok(dry_run_output(&types));
    }
    sbatch::check_present()?;
    // Check the cache now. Otherwise only the merge would notice, after the cluster's time has been spent.
    Cache::locate(own.cache.or(folder.cache).as_deref()).check_writable()?;
    submitted(&mut submission.jobs(&create_folder(out.as_deref(), &name, Caller::Command)?)?, wait)
}

fn dry_run_output(types: &[NodeType]) -> Output {
    let (mut texts, mut scripts) = (Vec::new(), Vec::new());
    let mut show = |script: &Script, own: Option<String>| {
        let path = script.path.to_string_lossy().into_owned();
        let arguments: Vec<_> = script.options.iter().cloned().chain(own).chain([path]).collect();
        let line = joined(arguments.iter().map(|word| shell(word)), " ");
        texts.push(format!("$ {} {line}\n{}", sbatch::program(), script.text()));
        scripts.push(json!({ "sbatch": arguments, "script": script.text() }));
    };
    for jobs in types {
        show(&jobs.shards, None);
        show(&jobs.merge, Some(sbatch::after("SHARDS")));
    }
    Output::verbatim(texts.join("\n").trim_end().into(), json!({ "scripts": scripts }))
}

fn submitted(types: &mut [NodeType], wait: bool) -> Result<Output> {
    let queued = sbatch::submit(types, wait)?;
    let label = |jobs: &NodeType| jobs.constraint.clone().unwrap_or("Any node".into());
    let (mut lines, mut objects, mut status) = (Vec::new(), Vec::new(), 0);
    for (jobs, queued) in types.iter().zip(&queued) {
        let (shards, merge, out) = (&queued.shards, &queued.merge, &jobs.merged);
        lines.push(format!(
            "{}: shards in job {shards}, and their merge in job {merge}, to {}",
            label(jobs),
            out.display()
        ));
        objects.push(json!({
            "constraint": jobs.constraint, "shards_job": shards, "merge_job": merge, "out": out.to_string_lossy(),
        }));
    }
    if wait {
        lines.drain(..).for_each(|line| tell(&line));
    }
    for ((jobs, queued), object) in types.iter().zip(queued).zip(&mut objects) {
        let succeeded = queued.wait();
        match wait.then(|| journal::read(&jobs.merged)) {
            None => {}
            Some(Ok(history)) if succeeded => {
                history.notes.iter().for_each(note);
                let results = running::results(&history, &jobs.merged);
                lines.push(format!("{}: {}", label(jobs), results.text));
                object["results"] = results.json["results"].clone();
            }
            Some(_) => {
                let last = jobs.merge.end_of_log();
                tell(format!("error: the merge failed; the logs are in {}\n{last}", jobs.folder.display()).trim_end());
                lines.push(format!("{}: failed", label(jobs)));
                status = FAILED;
            }
        }
    }
    Ok(Output { status, ..Output::new(lines.join("\n"), json!({ "node_types": objects })) })
}
