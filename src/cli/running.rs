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
use crate::base::text::{time, typable};
use crate::engine::journal::{Ending, History, TableResult, Verdict};
use crate::engine::measure::Clock;
use crate::engine::report::experiment::{self, findings};
use crate::engine::report::{self, summary, verdict};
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
        Some(Ending::Interrupted) if history.header.comparison.is_some() => {
            tell("Interrupted.");
            INTERRUPTED
        }
        Some(Ending::Interrupted) => {
            let out = typable(&out.to_string_lossy());
            tell(&format!("Interrupted. To continue, give the same command with --resume --out {out}"));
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
    let (text, mut json, failure) = if let Some(gate) = history.header.comparison {
        let (text, json, passed) = super::compare::results(history, gate);
        (text, json, (!passed).then_some("the comparison did not pass"))
    } else if history.header.experiment.is_some() {
        (
            cases(history),
            summaries(history),
            (!experiment::has_findings(history)).then_some("no case but the baseline could be measured"),
        )
    } else {
        // Another shard may have what this one lacks.
        let is_infeasible = history.header.part.is_none()
            && history.problems.iter().any(|progress| progress.verdict() == Verdict::Infeasible);
        (
            verdict::in_words(history),
            summaries(history),
            is_infeasible.then_some("a problem is infeasible, and nothing is stored for it"),
        )
    };
    json["out"] = json!(out.to_string_lossy());
    (Output::new(format!("{text}\nReport: {}", out.join(report::PAGE).display()).trim_start().into(), json), failure)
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

/// The verdict of each problem of an experiment, with a line for each case.
fn cases(history: &History) -> String {
    let mut lines = Vec::new();
    for (info, progress) in history.problems().filter(|(_, progress)| progress.left_out.is_none()) {
        lines.push(format!("{}\n  {}", info.title, experiment::sentence(info, progress, verdict::bracketed)));
        let findings = findings(info, progress);
        let width = findings.iter().map(|finding| finding.label().chars().count()).max().unwrap_or(0);
        for finding in findings {
            let device =
                progress.on_device.get(&finding.trial).map(|facts| format!("; {}", report::device::summary(facts)));
            let (label, takes) = (finding.label(), finding.median_ms.map(time).unwrap_or_default());
            lines.push(format!("  {label:width$}  {takes:>8}  {}{}", finding.result(), device.unwrap_or_default()));
        }
    }
    lines.join("\n")
}
