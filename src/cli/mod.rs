//! The `autotune` command: arguments, progress and messages.

mod arguments;
mod bench;
mod cache;
mod compare;
mod completions;
#[cfg(any(test, doctest))]
mod doctests;
mod doctor;
mod experiment;
mod flags;
pub(crate) mod host;
mod init;
mod kernel;
#[cfg(test)]
mod manual;
mod merge;
mod output;
mod profile;
mod progress;
mod replay;
mod report;
mod run;
mod running;
mod search;
mod signals;
mod slurm;
mod space;
#[cfg(test)]
mod tests;
mod verify;

use std::ffi::OsString;
use std::process::ExitCode;

use arguments::{Arguments, Command, Internal};
use output::{Output, tell};
pub(crate) use progress::Progress;

use crate::base::error::{ErrorKind, Result};
use crate::commands::profile::steady;
use crate::commands::worker;
use crate::engine::measure::program;

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const INTERRUPTED: u8 = 130;

/// Runs the command with this process's arguments.
pub fn main() -> ExitCode {
    ExitCode::from(run(std::env::args_os().collect()))
}

/// Runs the command inside another program, such as Python, and returns the exit status. `host` is the command line
/// that starts that program again.
pub fn hosted(host: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    program::hosted_by(host);
    run(["autotune".into()].into_iter().chain(arguments).collect())
}

fn run(words: Vec<OsString>) -> u8 {
    signals::survive_the_size_limit();
    let outcome = match Internal::read(&words) {
        Some(Internal::Worker) => worker::serve().map(|()| 0),
        Some(Internal::Steady { job, calls }) => steady::run(&job, calls).map(|()| 0),
        None => {
            let Arguments { command, json } = Arguments::read(words.clone()).unwrap_or_else(|error| error.exit());
            let arguments = words[1..].iter().map(|word| word.to_string_lossy().into());
            program::called_as(["autotune".into()].into_iter().chain(arguments).collect());
            execute(command, json, &words[1..]).and_then(|output| output.print(json))
        }
    };
    outcome.unwrap_or_else(|error| {
        tell(&format!("error: {error}"));
        if error.kind() == ErrorKind::BadInput { BAD_INPUT } else { FAILED }
    })
}

fn execute(command: Command, as_json: bool, typed: &[OsString]) -> Result<Output> {
    match command {
        Command::Search(search) => search::execute(search, typed),
        Command::Init(flags) => init::execute(flags),
        Command::Experiment(flags) => experiment::execute(flags),
        Command::Compare(flags) => compare::execute(flags),
        Command::Run(flags) => run::execute(flags),
        Command::Bench(flags) => bench::execute(flags),
        Command::Verify(flags) => verify::execute(flags, as_json),
        Command::Profile(flags) => profile::execute(flags),
        Command::Report(flags) => report::execute(flags),
        Command::Space { file } => space::execute(&file),
        Command::Replay(flags) => replay::execute(flags),
        Command::Slurm(flags) => slurm::execute(flags),
        Command::Merge(flags) => merge::execute(flags),
        Command::Cache(flags) => cache::execute(flags),
        Command::Doctor(folder) => Ok(doctor::execute(folder.cache.as_deref())),
        Command::Completions(flags) => Ok(completions::execute(flags)),
    }
}

fn note(text: impl std::fmt::Display) {
    tell(&format!("note: {text}"));
}
