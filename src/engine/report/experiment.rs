//! An experiment's page, and its findings in numbers.

use std::path::Path;

use super::objective::quantity;
use super::page::{Page, with_interval, with_throughput};
use super::verdict::unverified;
use super::{CASES, SAMPLES, TRIALS, distinct, plot, times};
use crate::base::config::{Named, Value};
use crate::base::text::{code, count, joined, listed, markdown, settings, time};
use crate::engine::journal::{Case, DEFAULT, History, ProblemInfo, Progress, Question, TrialId};
use crate::engine::measure::Metrics;
use crate::engine::stats::Ratio;

const LONG_TABLE: usize = 24;

/// What became of one case. Its trial has the same number.
pub(crate) struct Finding<'a> {
    pub trial: TrialId,
    pub case: &'a Case,
    /// `ok`, a failure's status, or `unmeasured`.
    pub status: &'static str,
    /// Over the baseline.
    pub speedup: Option<Ratio>,
    pub median_ms: Option<f64>,
    pub code_bytes: Option<u64>,
    pub metrics: Metrics,
}

pub(crate) fn findings<'a>(info: &'a ProblemInfo, progress: &Progress) -> Vec<Finding<'a>> {
    let finding = |(trial, case): (TrialId, &'a Case)| {
        let failure = progress.trials.get(trial).and_then(|trial| trial.failure.as_ref());
        let speedup = progress.confirmed_speedup(trial, DEFAULT).filter(|_| failure.is_none());
        Finding {
            trial,
            case,
            status: failure
                .map_or(if speedup.is_some() { "ok" } else { "unmeasured" }, |failure| failure.status.name()),
            speedup,
            median_ms: speedup.and_then(|_| progress.median_ms(trial)),
            code_bytes: progress.code_bytes.get(&trial).copied(),
            metrics: speedup.map(|_| progress.metrics(trial)).unwrap_or_default(),
        }
    };
    info.cases.iter().enumerate().map(finding).collect()
}

/// Whether some case besides a baseline was measured.
#[cfg(feature = "cli")]
pub(crate) fn has_findings(history: &History) -> bool {
    history
        .problems()
        .any(|(info, progress)| findings(info, progress).iter().skip(1).any(|case| case.speedup.is_some()))
}

impl Finding<'_> {
    /// "blocks, block=256".
    pub(crate) fn label(&self) -> String {
        let levels = self.case.levels.iter().map(|(name, value)| format!("{name}={value}"));
        joined([self.case.variant.clone()].into_iter().filter(|name| !name.is_empty()).chain(levels), ", ")
    }

    /// The speed-up with its interval, or what stands in its place.
    pub(crate) fn result(&self) -> String {
        match self.speedup {
            Some(_) if self.trial == DEFAULT => "the baseline".into(),
            Some(_) => with_interval(self.speedup),
            None => self.status.replace('_', " "),
        }
    }
}

/// The range of a problem's results in a few sentences. `quote` marks up a case's label.
pub(super) fn sentences(
    history: &History,
    info: &ProblemInfo,
    progress: &Progress,
    quote: fn(&str) -> String,
) -> Vec<String> {
    let findings = findings(info, progress);
    let measured: Vec<_> = findings.iter().filter_map(|finding| Some((finding, finding.speedup?))).collect();
    let Some((baseline, _)) = measured.first().filter(|(first, _)| first.trial == DEFAULT) else {
        return vec!["Too little was measured to compare anything.".into()];
    };
    let told = |(finding, ratio): &(&Finding, Ratio)| {
        format!("{}, which is {}", quote(&finding.label()), times(*ratio, "as fast as the baseline"))
    };
    let by_speed = |a: &&(&Finding, Ratio), b: &&(&Finding, Ratio)| a.1.value.total_cmp(&b.1.value);
    let takes = baseline.median_ms.map(time).unwrap_or_default();
    let fastest = measured.iter().filter(|(_, ratio)| ratio.is_win()).max_by(by_speed);
    let slowest = measured.iter().filter(|(_, ratio)| ratio.high < 1.0).min_by(by_speed);
    let mut sentences = vec![format!("The baseline, {}, takes {takes}.", quote(&baseline.label()))];
    sentences.push(
        fastest.map_or("No case is shown to be faster.".into(), |case| format!("The fastest case is {}.", told(case))),
    );
    sentences.extend(slowest.map(|case| format!("The slowest is {}.", told(case))));
    sentences.extend(unverified(history, info, progress));
    sentences
}

/// `out` is the run's folder.
pub(super) fn render(history: &History, question: &Question, out: &Path) -> Page {
    let mut page = Page::default();
    page.say(format!("# {}", markdown(question.question.trim())));
    let names = history.header.problems.iter().map(|info| info.kernel.name.as_str()).filter(|name| !name.is_empty());
    let kernels: Vec<_> = distinct(names).into_iter().map(code).collect();
    let subject = if kernels.is_empty() { String::new() } else { format!(", which measures {}", listed(&kernels)) };
    page.say(format!("This is the report of the experiment {}{subject}.", code(&history.header.kernel)));
    let notes = question.notes.replace("\r\n", "\n");
    notes.split("\n\n").filter(|part| !part.trim().is_empty()).for_each(|part| page.say(paragraph(part.trim())));
    page.caveats(history, out);
    for ((info, progress), number) in
        history.problems().zip(1..).filter(|((_, progress), _)| !progress.trials.is_empty())
    {
        let findings = findings(info, progress);
        page.say(format!("## {}", markdown(&info.title)));
        page.say(sentences(history, info, progress, code).join("\n"));
        for (svg, letter) in plot::factors::all(info, &findings).into_iter().zip('a'..='z') {
            page.plot(format!("cases-{number}{letter}.svg"), "Speed-up over the baseline", svg);
        }
        let summary = format!("All {}", count(findings.len() as u64, "case"));
        page.folded(findings.len() > LONG_TABLE, &summary, |page| table(page, info, &findings));
        page.factor_table(info, &findings);
        page.on_device(progress, findings.iter().map(|finding| (finding.trial, markdown(&finding.label()))));
        page.say(format!(
            "The intervals come from {}, which each timed all cases in random order. Of twenty cases that are really equal, \
             about one will seem to differ. The baseline is {}.",
            count(progress.finished.len() as u64, "fresh process"),
            settings(&info.default)
        ));
    }
    page.warnings(history);
    page.failures(history);
    page.say("## Repeating this run");
    page.circumstances_of(history);
    page.say(format!(
        "The results are in [{CASES}]({CASES}), the settings in [{TRIALS}]({TRIALS}), and every sample in [{SAMPLES}]({SAMPLES})."
    ));
    page
}

/// The author's `text` as a paragraph, even if it begins as a list or a rule would.
fn paragraph(text: &str) -> String {
    let mut escaped = markdown(text);
    let mark = escaped
        .find(|letter: char| !letter.is_ascii_digit())
        .filter(|&at| escaped[at..].starts_with(['-', '+', '.', ')']));
    mark.into_iter().for_each(|at| escaped.insert(at, '\\'));
    escaped
}

fn table(page: &mut Page, info: &ProblemInfo, findings: &[Finding]) {
    let column = |title: &str, cell: &dyn Fn(&Finding) -> Option<String>| {
        (
            markdown(title),
            findings.iter().map(|finding| markdown(&cell(finding).unwrap_or_default())).collect::<Vec<_>>(),
        )
    };
    let mut columns = vec![column("Variant", &|finding| Some(finding.case.variant.clone()))];
    for factor in &info.parameters {
        columns.push(column(&factor.name, &|finding| finding.case.levels.get(&factor.name).map(Value::to_string)));
    }
    columns.extend([
        column("Speed-up (95% interval)", &|finding| Some(finding.result())),
        column("Median time", &|finding| finding.median_ms.map(|ms| with_throughput(ms, info))),
        column("Code", &|finding| finding.code_bytes.map(|bytes| count(bytes, "byte"))),
    ]);
    for name in &info.objective.metrics {
        columns.push(column(name, &|finding| Some(quantity(name, *finding.metrics.get(name)?))));
    }
    let rows = (0..findings.len()).map(|row| columns.iter().map(|(_, cells)| cells[row].clone()).collect());
    page.grid(columns.iter().map(|(title, _)| title.clone()).collect(), rows);
}
