//! The `autotune` command: arguments, progress and messages.

mod arguments;
mod cache;
mod output;
mod progress;
mod running;
mod values;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use arguments::{Arguments, Benched, Command, Ran};
use clap::Parser;
use output::{Output, tell};
use serde_json::json;

use crate::error::{Error, ErrorKind, Result};
use crate::journal;
use crate::report::text::{count, shell, time};
use crate::workflows::{apply, bench, choose, experiment, init, tune};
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
        Command::Gauss3d { problem, tuning } => running::run(tuning.into_tuning(cache, began), |tuning, observer| {
            tune::gauss3d(&problem.into_options(), tuning, observer)
        }),
        Command::Tune { file, sizes, tuning } => running::run(tuning.into_tuning(cache, began), |tuning, observer| {
            tune::file(&file, &sizes.into_pairs(), tuning, observer)
        }),
        Command::Experiment { file, run } => running::run(run.into_tuning(began), |tuning, observer| {
            experiment::run(&file, &running::built_in, tuning, observer)
        }),
        Command::Init { file, kind } => {
            let [kernel, source] = init::write(&file, kind)?.map(|path| path.display().to_string());
            let text = format!("Wrote {kernel} and {source}. Try: autotune tune {} --budget 30s", shell(&kernel));
            Ok(Output::new(text, json!({ "kernel": kernel, "source": source })))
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
        Command::Report { folder, other: Some(other) } => {
            let (names, runs) = (
                [&folder, &other].map(|path| path.to_string_lossy()),
                [journal::read(&folder)?, journal::read(&other)?],
            );
            let (text, json) = report::comparison::compare([(&names[0], &runs[0]), (&names[1], &runs[1])])?;
            Ok(Output::new(text, json))
        }
        Command::Report { folder, other: None } => {
            let history = journal::read(&folder)?;
            report::write(&history, &folder)?;
            Ok(running::results(&history, &folder))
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
