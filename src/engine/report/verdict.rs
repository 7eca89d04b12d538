//! A problem's result in words and in numbers. The page and the terminal say the same thing.

use super::{interval, objective};
use crate::base::config::Config;
use crate::base::text::{count, joined, time};
use crate::engine::journal::{DEFAULT, History, ProblemInfo, Progress, TableResult, TrialId, Verdict};
use crate::engine::measure::Doubt;
use crate::engine::stats::Ratio;
use crate::runtime::cache::Rule;

pub(super) fn challenger(progress: &Progress) -> Option<(TrialId, Ratio)> {
    let trial = progress.outcome.and(progress.plan)?.challenger?;
    Some((trial, progress.confirmed_speedup(trial, DEFAULT)?))
}

/// The settings of `config` that are not the default's.
pub(super) fn changes(info: &ProblemInfo, config: &Config) -> String {
    let changed = config.iter().filter(|(name, value)| info.default.get(name) != Some(value));
    joined(changed.map(|(name, value)| format!("{name}={value}")), ", ")
}

/// Marks up a list of settings for a terminal.
pub(crate) fn bracketed(settings: &str) -> String {
    format!("[{settings}]")
}

/// The result of a tuning run for a terminal: the verdict of each problem or, over a range, each table.
pub(crate) fn in_words(history: &History) -> String {
    let (tables, mut lines) = (history.tables(), Vec::new());
    let range = &history.header.range;
    for (info, progress) in history.tuned().into_iter().filter(|(_, progress)| progress.left_out.is_none()) {
        if range.is_empty() {
            lines.push(format!("{}\n  {}", info.title, sentence(info, progress, bracketed)));
        } else if tables.iter().all(|table| table.fixed != range.fixed(&info.key)) {
            lines.push(format!("{}\n  Unconfirmed: no table is stored.", range.title(&range.fixed(&info.key))));
            lines.dedup();
        }
    }
    for table in &tables {
        lines.push(format!("{}\n  {}", table.title(), table.sentences()));
        let row =
            |rule: &Rule| format!("    {}: {}", TableResult::condition(rule), bracketed(&rule.entry.config.title()));
        lines.extend(table.rules.iter().map(row));
    }
    lines.join("\n")
}

/// The verdict as a sentence. `quote` marks up a list of settings.
pub(crate) fn sentence(info: &ProblemInfo, progress: &Progress, quote: fn(&str) -> String) -> String {
    let verdict = if info.objective.is_plain() { speed } else { objective::sentences };
    verdict(info, progress, quote) + &unverified(info, progress)
}

/// What follows any statement of a result that is unverified. It is empty for one that is not.
pub(super) fn unverified(info: &ProblemInfo, progress: &Progress) -> String {
    let Some(doubt) = progress.doubt(info) else { return String::new() };
    let remedy = match doubt {
        Doubt::NoAnswer => String::new(),
        Doubt::Zeros => " Use inputs that give another answer.".into(),
        Doubt::Strays => " Have the command wait for its work, or start its server before tuning.".into(),
        Doubt::Leftovers => format!(" {} mends that.", isolation_setting(info)),
    };
    format!(" The result is unverified: {}.{remedy}", doubt.reason())
}

/// The setting that moves a run into worker processes, worded as the subject of a sentence.
pub(super) fn isolation_setting(info: &ProblemInfo) -> &'static str {
    if info.language.is_some() {
        "Code that workers can import, with a budget that has time to start them,"
    } else {
        "Calling `autotune::isolate()` first in `main`"
    }
}

fn speed(info: &ProblemInfo, progress: &Progress, quote: fn(&str) -> String) -> String {
    let name = |trial: TrialId| quote(&changes(info, &progress.trials[trial].config));
    let measured =
        |ratio: Ratio| format!("{:.2} times as fast as the default (95% interval {})", ratio.value, interval(ratio));
    let takes = |trial: TrialId| progress.median_ms(trial).map_or("an unknown time".into(), time);
    let (mut tried, mut failures) = (count(progress.trials.len() as u64, "configuration"), String::new());
    if let failed @ 1.. = progress.trials.iter().filter(|trial| trial.failure.is_some()).count() {
        failures = format!(" Of {tried}, {failed} failed.");
        tried += &format!(" ({failed} of them failed)");
    }
    let Some(outcome) = progress.outcome else {
        return match progress.best() {
            None => "Unconfirmed: nothing was timed, and nothing is stored.".into(),
            Some(_) if progress.trials.len() == 1 => {
                "Unconfirmed: only the default was timed, and nothing is stored.".into()
            }
            Some((DEFAULT, _)) => format!("Unconfirmed: the default leads {tried} so far, and nothing is stored."),
            Some((trial, speedup)) => format!(
                "Unconfirmed: {} leads {tried} so far, at about {speedup:.2} times the default's speed; that may be luck, so nothing is stored.",
                name(trial)
            ),
        };
    };
    let stored = outcome.stored;
    let kept = progress.plan.is_some_and(|plan| plan.incumbent == stored);
    match (outcome.verdict, challenger(progress)) {
        (Verdict::Faster, _) => {
            let fate = if kept { "it was already stored, and no challenger beat it" } else { "this run stored it" };
            format!(
                "Faster: {} is {}, at {} a call; {fate}.{failures}",
                name(stored),
                measured(outcome.speedup),
                takes(stored)
            )
        }
        _ if stored != DEFAULT => {
            let fate = if kept {
                "it was already stored, and nothing beat it"
            } else {
                "it beat the earlier entry, and this run stored it"
            };
            format!(
                "A tie: {} is {}, at {} a call; {fate}.{failures}",
                name(stored),
                measured(outcome.speedup),
                takes(stored)
            )
        }
        (_, Some((trial, ratio))) => format!(
            "{}: this run stored the default, at {} a call; the best challenger among {tried}, {}, is {}.",
            if ratio.high < 1.0 { "A tie, since nothing is faster" } else { "A tie" },
            takes(DEFAULT),
            name(trial),
            measured(ratio)
        ),
        _ => format!(
            "A tie: this run stored the default, at {} a call; among {tried} it had no close challenger.",
            takes(DEFAULT)
        ),
    }
}
