//! The `autotune` command: arguments, progress and messages.

mod arguments;
mod cache;
mod output;
mod progress;
mod replay;
mod space;
mod values;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use arguments::{Arguments, Benched, Command, Gauss3dProblem, Ran, TuningFlags};
use clap::Parser;
use output::{Output, tell};
use serde_json::json;

use crate::error::{Error, ErrorKind, Result};
use crate::journal::{self, Ending, History};
use crate::report::text::{count, time};
use crate::report::verdict::{Summary, sentence};
use crate::workflows::tune::{Run, Tuning};
use crate::workflows::{apply, bench, choose, tune};
use crate::{adapters, report};

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const INTERRUPTED: u8 = 130;

/// Runs the command with this process's arguments.
pub fn main() -> ExitCode {
    let began = Instant::now();
    let Arguments { command, cache, json } = Arguments::parse();
    let outcome = execute(command, cache.as_deref(), began).and_then(|output| output.print(json));
    ExitCode::from(outcome.unwrap_or_else(|error| {
        tell(&format!("error: {error}"));
        if error.kind() == ErrorKind::BadInput { BAD_INPUT } else { FAILED }
    }))
}

fn execute(command: Command, cache: Option<&Path>, began: Instant) -> Result<Output> {
    match command {
        Command::Gauss3d { problem, tuning } => tune_gauss3d(problem, tuning, cache, began),
        Command::Run(Ran::Gauss3d { problem, choice, output }) => {
            let options = problem.into_options();
            if options.sigma.is_none() {
                return Err(Error::input("say how much to smooth with --sigma"));
            }
            let (workload, dtype) = options.single()?;
            let (settings, origin) = choose(&workload.problem, choice.config.as_ref(), cache)?;
            let (config, source) = (settings.config(), origin.source().to_string());
            let text = format!("Wrote {}: {}, with the {source} configuration", output.display(), workload.title());
            apply::gauss3d(&workload, dtype, (settings, origin), &output)?;
            Ok(Output::new(text, json!({ "output": output.to_string_lossy(), "config": config, "source": source })))
        }
        Command::Bench(Benched::Gauss3d { problem, choice }) => {
            let (workload, dtype) = problem.into_options().single()?;
            let (settings, origin) = choose(&workload.problem, choice.config.as_ref(), cache)?;
            let config = settings.config();
            let timing = bench::gauss3d(&workload, dtype, &config)?;
            let [low, high] = timing.quartiles_ms.map(time);
            let samples = count(timing.samples as u64, "sample");
            let mut text = format!(
                "{}: {} (median of {samples}; the middle half is {low} to {high})",
                workload.title(),
                time(timing.median_ms)
            );
            text += &format!("\nconfig  {config}\nsource  {origin}");
            if let Some(floor) = timing.floor {
                let share = 100.0 * floor.ms() / timing.median_ms;
                text += &format!(
                    "\nlimit   {share:.0}% of it: {} of arithmetic, {} to copy the data",
                    time(floor.arithmetic_ms),
                    time(floor.memory_ms)
                );
            }
            let (source, reason) = (origin.source().to_string(), origin.reason());
            Ok(Output::new(
                text,
                json!({ "median_ms": timing.median_ms, "config": config, "source": source, "reason": reason, "floor": timing.floor }),
            ))
        }
        Command::Report { folder, format } => {
            let history = journal::read(&folder)?;
            if format.eq_ignore_ascii_case("t4") {
                let files = report::t4::write(&history, &folder)?;
                let files = Vec::from_iter(files.iter().map(|file| file.to_string_lossy()));
                return Ok(Output::new(files.join("\n"), json!({ "out": folder.to_string_lossy(), "files": files })));
            }
            report::write(&history, &folder)?;
            Ok(results(&history, &folder))
        }
        Command::Replay(flags) => replay::execute(flags),
        Command::Space { file } => space::execute(&file),
        Command::Cache(command) => cache::execute(command, cache),
        Command::Worker => adapters::serve().map(|()| Output::new(String::new(), json!({}))),
    }
}

fn tune_gauss3d(problem: Gauss3dProblem, flags: TuningFlags, cache: Option<&Path>, began: Instant) -> Result<Output> {
    let TuningFlags { budget, space, strategy, seed, out, resume } = flags;
    let tuning = Tuning {
        budget,
        space,
        strategy,
        seed,
        out,
        resume,
        cache: cache.map(Path::to_owned),
        began,
        interrupt: catch_interrupts(),
    };
    let Run { out, history } = tune::gauss3d(&problem.into_options(), &tuning, &mut progress::Progress::new())?;
    let status = match &history.ending {
        Some(Ending::Interrupted) => {
            tell(&format!("Interrupted. To continue, add: --resume --out {}", out.display()));
            INTERRUPTED
        }
        Some(Ending::Failed(why)) => {
            tell(&format!("error: {why}"));
            FAILED
        }
        _ => 0,
    };
    Ok(Output { status, ..results(&history, &out) })
}

/// Ctrl-C, SIGTERM and SIGHUP ask the run to stop and report, which takes a moment.
fn catch_interrupts() -> Arc<AtomicBool> {
    let interrupt = Arc::new(AtomicBool::new(false));
    let flag = interrupt.clone();
    // Under nohup, a hang-up is meant to be ignored, and the handler would take it over.
    #[cfg(unix)]
    // SAFETY: ignoring a signal runs no code.
    let hang_up_was_ignored = unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) } == libc::SIG_IGN;
    // Without a handler the journal still holds everything.
    let _ = ctrlc::set_handler(move || flag.store(true, Ordering::Relaxed));
    #[cfg(unix)]
    if hang_up_was_ignored {
        // SAFETY: as above.
        unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    }
    interrupt
}

fn results(history: &History, out: &Path) -> Output {
    let (mut lines, mut results, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
    for (brief, progress) in history.problems() {
        match &progress.left_out {
            Some(reason) => left_out.push(json!({ "problem": brief.key, "reason": reason })),
            None => lines.push(format!(
                "{}\n  {}",
                brief.title,
                sentence(brief, progress, |settings| format!("[{settings}]"))
            )),
        }
        // The only problem has a result whatever became of it, since scripts read the first.
        if progress.left_out.is_none() || history.problems.len() == 1 {
            results.push(Summary::new(brief, progress));
        }
    }
    lines.push(format!("Report: {}", out.join(report::PAGE).display()));
    Output::new(lines.join("\n"), json!({ "out": out.to_string_lossy(), "results": results, "left_out": left_out }))
}
