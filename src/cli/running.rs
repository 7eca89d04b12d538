//! Measuring under a budget: the flags for it, and what a run prints when it ends.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::output::{Output, tell};
use super::progress::Progress;
use super::signals::catch_interrupts;
use super::{FAILED, INTERRUPTED};
use crate::base::error::Result;
use crate::engine::journal::{Ending, History, TableResult, Verdict};
use crate::engine::measure::Clock;
use crate::engine::report::next_step::next_step;
use crate::engine::report::{experiment, summary, terminal};
use crate::engine::run::{Run, Tuning};
use crate::engine::tuner::Observer;

#[derive(Args, Clone)]
pub(super) struct RunFlags {
    /// The time to spend in all, as in 90s, 10m or 1.5h [default: 1m, or the resumed run's]
    #[arg(long, value_name = "TIME", value_parser = crate::base::typed::duration, allow_hyphen_values = true)]
    pub budget: Option<Duration>,
    /// The folder for the journal and the report [default: a new one under reports/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Continue the run in --out with what is left of the budget, or start it if there is none
    #[arg(long, requires = "out")]
    pub resume: bool,
}

impl RunFlags {
    pub(super) fn into_tuning(self) -> Tuning {
        let Self { budget, out, resume } = self;
        Tuning { budget, out, resume, clock: Clock::start(), ..Tuning::default() }
    }
}

/// Does `work` with a progress bar, until it ends or is interrupted.
pub(super) fn run(tuning: Tuning, work: impl FnOnce(&Tuning, &mut dyn Observer) -> Result<Run>) -> Result<Output> {
    let (tuning, mut progress) = (Tuning { interrupt: catch_interrupts(), ..tuning }, Progress::new());
    let outcome = work(&tuning, &mut progress);
    progress.end(tuning.interrupt.load(Ordering::Relaxed));
    if let (Err(error), true) = (&outcome, tuning.interrupt.load(Ordering::Relaxed)) {
        tell(&format!("error: {error}"));
        return Ok(Output::nothing(INTERRUPTED));
    }
    let Run { out, history } = outcome?;
    let (output, failure) = judged_results(&history, &out);
    let status = match &history.ending {
        Some(Ending::Interrupted) => {
            tell("Interrupted.");
            INTERRUPTED
        }
        Some(Ending::Failed(why)) => {
            tell(&format!("error: {why}"));
            FAILED
        }
        _ => failure.inspect(|why| tell(&format!("error: {why}"))).map_or(0, |_| FAILED),
    };
    Ok(Output { status, ..output })
}

pub(super) fn results(history: &History, out: &Path) -> Output {
    judged_results(history, out).0
}

/// The results, and why they make the command fail if they do.
fn judged_results(history: &History, out: &Path) -> (Output, Option<&'static str>) {
    let header = &history.header;
    let (text, mut json, failure) = if let Some(gate) = header.comparison {
        let (text, json, passed) = super::compare::results(history, gate);
        let text = format!("{text}\n\n{}", terminal::ending(history, out)).trim_start().into();
        (text, json, (!passed).then_some("the comparison did not pass"))
    } else {
        let failure = if header.experiment.is_some() {
            (!experiment::has_findings(history)).then_some("no case but the baseline could be measured")
        } else {
            // Another shard may have what this one lacks.
            let is_infeasible = history.problems.iter().any(|progress| progress.verdict() == Verdict::Infeasible);
            (is_infeasible && header.part.is_none()).then_some("a problem is infeasible, and nothing is stored for it")
        };
        (terminal::results(history, out, &[]), summaries(history), failure)
    };
    json["out"] = json!(out.to_string_lossy());
    json["next"] = json!(next_step(history, out).map(|step| step.to_string()));
    (Output::new(text, json), failure)
}

fn summaries(history: &History) -> serde_json::Value {
    let (tables, is_experiment) = (history.tables(), history.header.experiment.is_some());
    let (mut results, mut left_out, problems) = (Vec::new(), Vec::new(), history.tuned());
    for &(info, progress) in &problems {
        left_out.extend(progress.left_out.iter().map(|reason| json!({ "problem": info.key, "reason": reason })));
        // If there is only one problem, give its result even if it was left out, because scripts read the first result.
        if progress.left_out.is_none() || problems.len() == 1 {
            let mut result =
                if is_experiment { summary::of_experiment(info, progress) } else { summary::of_tuning(info, progress) };
            if let Some(table) = tables.iter().find(|table| table.fixed == history.header.range.fixed(&info.key)) {
                result["table"] =
                    json!({ "configs": table.configs.len(), "worst_loss": table.worst().map(|size| size.loss.value) });
            }
            results.push(result);
        }
    }
    let mut json = json!({ "results": results, "left_out": left_out });
    if !history.header.range.is_empty() {
        json["table"] = json!(TableResult::worst_of(&tables).map(summary::of_table));
        json["tables"] = tables.iter().map(summary::of_table).collect();
    }
    json
}
