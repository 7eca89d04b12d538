//! Comparing commands, or revisions of a kernel. It is an experiment whose cases are the sides.

mod revisions;
mod worktree;

use std::path::Path;

use revisions::Revisions;

use super::tune::run_in_workers;
use crate::base::config::Config;
use crate::base::document::Source;
use crate::base::error::{Error, Result};
use crate::engine::journal::{Case, FILE_NAME, Gate, Handling, ProblemInfo, Question};
use crate::engine::kernel::{NamedValues, WorkerSpec};
use crate::engine::run::surroundings::{KernelLocation, surroundings};
use crate::engine::run::{Job, Run, Tuning};
use crate::engine::tuner::{Observer, Task};
use crate::kernels::user::KernelFile;
use crate::runtime::machine::Allowance;

const MAX_SIDES: usize = 100;
/// A kernel whose one parameter is a command line.
const SHELL: &str = if cfg!(windows) {
    "parameters.command = ['']\ncommand.run = ['cmd', '/c', '{command}']"
} else {
    "parameters.command = ['']\ncommand.run = ['sh', '-c', '{command}']"
};

/// What to compare. The first is the baseline.
pub(crate) enum Sides<'a> {
    Commands(&'a [String]),
    Revisions { file: &'a Path, revisions: &'a [String], sizes: &'a NamedValues },
}

pub(crate) fn run(sides: Sides, gate: Gate, tuning: &Tuning, observer: &mut dyn Observer) -> Result<Run> {
    if let Some(out) = tuning.out.as_ref().filter(|out| out.join(FILE_NAME).exists()) {
        return Err(Error::input(format!("{} already holds a run; remove it, or choose another --out", out.display())));
    }
    let (allowance, mut notes) = surroundings(KernelLocation::External);
    // The worktrees must last until the run has ended.
    let checked_out;
    let (name, problems) = match sides {
        Sides::Commands(commands) => ("", vec![of_commands(commands, &allowance)?]),
        Sides::Revisions { file, revisions, sizes } => {
            checked_out = Revisions::check_out(file, revisions, &mut notes)?;
            (checked_out.name(), checked_out.problems(sizes, &allowance, tuning)?)
        }
    };
    let (tasks, workers): (Vec<_>, Vec<_>) = problems.into_iter().unzip();
    let mut job = Job::new(name, "", tasks, &allowance, tuning).noting(notes);
    job.header.experiment =
        Some(Question { question: "Is any side slower than the first?".into(), notes: String::new() });
    job.header.comparison = Some(gate);
    // A folder under `reports/` would show up in the user's checkout.
    let temporary = || tempfile::Builder::new().prefix("autotune-compare-").tempdir().map(tempfile::TempDir::keep);
    let out = tuning.out.clone().map_or_else(temporary, Ok);
    let out = out.map_err(|error| Error::failed(format!("no folder for the report: {error}; give --out")))?;
    run_in_workers(job, workers, None, &Tuning { out: Some(out), ..tuning.clone() }, observer)
}

fn of_commands(commands: &[String], allowance: &Allowance) -> Result<(Task, WorkerSpec)> {
    if let Some(file) = commands.iter().find(|text| text.ends_with(".toml") && Path::new(text).is_file()) {
        return Err(Error::input(format!("name the revisions of {file} to compare, as in --git main HEAD")));
    } else if !(2..=MAX_SIDES).contains(&commands.len()) {
        return Err(Error::input(format!("give 2 to {MAX_SIDES} commands, each in quotes; the first is the baseline")));
    } else if commands.iter().any(|text| text.trim().is_empty()) {
        return Err(Error::input("a command is empty"));
    }
    let folder =
        std::env::current_dir().map_err(|error| Error::input(format!("there is no current folder: {error}")))?;
    let shell = KernelFile::new(Source::new("compare", SHELL)?, folder.join("compare"))?;
    let (space, _) = shell.space(&Config::default(), allowance)?;
    let cases = commands.iter().map(|text| (text.clone(), Config::default().with("command", text.as_str())));
    let handling = Handling { single_calls: true, unverified: true, ..Handling::default() };
    let task = Task::new(
        with_sides(ProblemInfo { title: "the commands".into(), handling, ..ProblemInfo::default() }, cases),
        space,
    );
    let worker = WorkerSpec::new(&shell, &NamedValues::default(), &task, allowance);
    Ok((task, worker))
}

/// `info` with a case for each side, which comes with its label.
fn with_sides(info: ProblemInfo, sides: impl Iterator<Item = (String, Config)>) -> ProblemInfo {
    let cases: Vec<_> = sides.map(|(variant, config)| Case { variant, levels: Config::default(), config }).collect();
    ProblemInfo { default: cases[0].config.clone(), size: Some(cases.len() as u64), cases, ..info }
}
