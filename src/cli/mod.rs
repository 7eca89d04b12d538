//! The `autotune` command: arguments, progress and messages.

mod arguments;
mod cache;
mod chosen;
mod output;
mod progress;
mod reduce;
mod values;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use arguments::{Arguments, Benched, Command, Ran, TuningFlags};
use clap::Parser;
use output::{Output, tell};
use serde_json::json;

use crate::error::{Error, ErrorKind, Result};
use crate::journal::{self, Ending, History};
use crate::kernels::choice::Parameters;
use crate::report::text::count;
use crate::report::verdict::{Summary, sentence};
use crate::tuner::Observer;
use crate::workflows::tune::{Run, Tuning};
use crate::workflows::{apply, bench, choose, tune};
use crate::{adapters, report, workflows};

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
        Command::Gauss3d { problem, tuning } => tune_with(tune::gauss3d, &problem.into_options(), tuning, cache, began),
        Command::Reduce { problem, tuning } => {
            tune_with(workflows::reduce::tune, &problem.into_options(), tuning, cache, began)
        }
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
            let timing = bench::gauss3d(&workload, dtype, &settings.config())?;
            Ok(chosen::timed(&workload.title(), &settings.config(), &origin, &timing))
        }
        Command::Run(Ran::Reduce { problem, choice }) => reduce::run(problem, choice.config.as_ref(), cache),
        Command::Bench(Benched::Reduce { problem, choice }) => reduce::bench(problem, choice.config.as_ref(), cache),
        Command::Report { folder } => {
            let history = journal::read(&folder)?;
            report::write(&history, &folder)?;
            Ok(results(&history, &folder))
        }
        Command::Space { file } => {
            let (name, space) = crate::workflows::count::space(&file)?;
            let (cartesian, valid) = (space.cartesian(), space.count());
            let counted =
                valid.map_or("too many configurations to count".into(), |valid| count(valid, "valid configuration"));
            let text =
                format!("{}: {counted}, of {cartesian} combinations", name.unwrap_or(file.display().to_string()));
            let cartesian = u64::try_from(cartesian).map_or(json!(cartesian as f64), |exact| json!(exact));
            Ok(Output::new(text, json!({ "cartesian": cartesian, "valid": valid })))
        }
        Command::Cache(command) => cache::execute(command, cache),
        Command::Worker => adapters::serve().map(|()| Output::new(String::new(), json!({}))),
    }
}

fn tune_with<O>(
    tune: fn(&O, &Tuning, &mut dyn Observer) -> Result<Run>,
    options: &O,
    flags: TuningFlags,
    cache: Option<&Path>,
    began: Instant,
) -> Result<Output> {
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
    let Run { out, history } = tune(options, &tuning, &mut progress::Progress::new())?;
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
