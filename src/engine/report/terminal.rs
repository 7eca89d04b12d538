//! What a run prints when it ends: what it found, its table, where its report is, and the next step.

use std::path::Path;

use super::experiment::{self, findings};
use super::next_step::next_step;
use super::overview::overview;
use super::verdict::{bracketed, doubts, missing_tables, sentence};
use super::{HTML, PAGE, device, failures};
use crate::base::text::{aligned, joined, printable, time};
use crate::engine::journal::{Ending, History, TableResult};
use crate::runtime::cache::Rule;

/// The whole text for a tuning run or an experiment. `notes` follow the failures.
pub(crate) fn results(history: &History, out: &Path, notes: &[String]) -> String {
    let failures = failures::summary(history, bracketed).into_iter();
    let failures = failures.flat_map(|(sentence, lines)| [sentence].into_iter().chain(lines.into_iter().map(indented)));
    let is_empty = history.problems.iter().all(|progress| progress.trials.is_empty());
    let mut parts = match &history.ending {
        Some(Ending::Failed(_)) if is_empty => vec!["The run failed before its first trial.".into()],
        _ if history.header.experiment.is_some() => cases(history),
        _ => problems(history),
    };
    let last_table = parts.pop();
    parts.extend([joined(failures, "\n"), notes.join("\n")].into_iter().chain(last_table));
    parts.push(ending(history, out));
    parts.retain(|part| !part.is_empty());
    printable(&parts.join("\n\n"))
}

/// Where the report is, and the next step.
pub(crate) fn ending(history: &History, out: &Path) -> String {
    let next = next_step(history, out).map(|step| format!("\nNext: {step}")).unwrap_or_default();
    format!("Report: {} (or {HTML}){next}", out.join(PAGE).display())
}

fn indented(line: String) -> String {
    format!("  {line}")
}

/// One problem also gets its verdict in words, which names the winner. A range also gets its tables.
fn problems(history: &History) -> Vec<String> {
    let mut parts = Vec::new();
    for table in history.tables() {
        let row = |rule: &Rule| vec![TableResult::condition(rule), rule.entry.config.title()];
        let rows = [vec!["Sizes".into(), "Configuration".into()]].into_iter().chain(table.rules.iter().map(row));
        parts.extend([
            format!("For {}:\n{}", table.title(), table.sentences().join("\n")),
            aligned(&rows.collect::<Vec<_>>()),
        ]);
    }
    if let ([(info, progress)], true) = (&history.tuned()[..], history.header.range.is_empty()) {
        parts.push(sentence(info, progress, bracketed));
    }
    parts.extend([missing_tables(history).join("\n"), doubts(history).join("\n"), aligned(&overview(history))]);
    parts
}

/// For each problem of an experiment, its verdict and a row for each case.
fn cases(history: &History) -> Vec<String> {
    let mut parts = Vec::new();
    for (info, progress) in history.problems().filter(|(_, progress)| progress.left_out.is_none()) {
        let mut rows = vec![["Case", "Time", "Speed-up (95% interval)", "On the GPU"].map(String::from).into()];
        rows.extend(findings(info, progress).iter().map(|finding| {
            let device = progress.on_device.get(&finding.trial).map(device::summary).unwrap_or_default();
            vec![finding.label(), finding.median_ms.map(time).unwrap_or_default(), finding.result(), device]
        }));
        let sentences = experiment::sentences(history, info, progress, bracketed);
        parts.extend([format!("For {}:\n{}", info.title, sentences.join("\n")), aligned(&rows)]);
    }
    parts
}
