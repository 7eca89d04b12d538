//! A problem's result in words. The page and the terminal say the same thing.

use super::{distinct, objective, times};
use crate::base::config::{Config, Named};
use crate::base::text::{count, joined, time};
use crate::engine::journal::{DEFAULT, History, ProblemInfo, Progress, TrialId, Verdict};
use crate::engine::measure::Doubt;
use crate::engine::stats::Ratio;

/// An interval that includes both no change and a change of this share does not show a tie.
pub(super) const WIDEST_TIE: f64 = 0.15;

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
    format!("[{}]", settings.replace(char::is_control, " "))
}

/// The verdict in a word or two. A run that beat nothing is called a tie only if it showed two variants to be level.
pub(super) fn label(progress: &Progress) -> &'static str {
    let rival = match progress.outcome {
        Some(outcome) if outcome.stored != DEFAULT => Some(outcome.speedup),
        _ => challenger(progress).map(|(_, speedup)| speedup),
    };
    let is_level = |ratio: Ratio| !ratio.inverse().is_win() && ratio.high.max(ratio.inverse().high) < 1.0 + WIDEST_TIE;
    match progress.verdict() {
        _ if progress.left_out.is_some() => "left out",
        Verdict::Tie if !rival.is_some_and(is_level) => "no gain",
        Verdict::Faster if !progress.objective.goals[0].is_time() => "better",
        verdict => verdict.name(),
    }
}

/// The [`label`] as the start of a sentence.
pub(super) fn opening(progress: &Progress) -> String {
    match label(progress) {
        "tie" => "A tie".into(),
        label => label[..1].to_uppercase() + &label[1..],
    }
}

/// The verdict in a few sentences, one on each line. `quote` marks up a list of settings.
pub(crate) fn sentence(info: &ProblemInfo, progress: &Progress, quote: fn(&str) -> String) -> String {
    if let Some(reason) = &progress.left_out {
        return format!("Left out: {reason}.");
    }
    let sentences = if info.objective.is_plain() { speed } else { objective::sentences };
    sentences(info, progress, quote).join("\n")
}

/// What follows any statement of a result that is unverified.
pub(crate) fn unverified(history: &History, info: &ProblemInfo, progress: &Progress) -> Option<String> {
    let has_result = progress.outcome.is_some() || progress.trials.len() > 1 && !progress.is_infeasible();
    let doubt = progress.doubt(info).filter(|_| has_result)?;
    let remedy = match doubt {
        Doubt::NoAnswer => "",
        Doubt::Zeros => "Use inputs that give another answer.",
        Doubt::Strays => "Have the command wait for its work.",
        Doubt::Leftovers => history.header.run.caller.isolating(),
    };
    Some(format!("The result is unverified: {}. {remedy}", doubt.reason()).trim_end().into())
}

/// Each different reason why a result of the run is unverified.
pub(super) fn doubts(history: &History) -> Vec<String> {
    distinct(history.tuned().into_iter().filter_map(|(info, progress)| unverified(history, info, progress)))
}

/// A sentence for each table that a run over a range set out to make, and did not store.
pub(super) fn missing_tables(history: &History) -> Vec<String> {
    let (range, tables) = (&history.header.range, history.tables());
    let wanted =
        distinct(history.header.problems.iter().filter(|_| !range.is_empty()).map(|info| range.fixed(&info.key)));
    let missing = wanted.into_iter().filter(|fixed| tables.iter().all(|table| table.fixed != *fixed));
    missing.map(|fixed| format!("For {}, this run stored nothing.", range.title(&fixed))).collect()
}

/// How much of the search space the run tried. Finding nothing means little if that was little.
pub(super) fn coverage(info: &ProblemInfo, progress: &Progress) -> String {
    let tried = progress.trials.len() as u64;
    match info.size {
        Some(size) if tried < size => format!("The run tried {tried} of {}.", count(size, "configuration")),
        Some(_) => format!("The run tried the whole search space: {}.", count(tried, "configuration")),
        None => format!("The run tried {}, of too many to count.", count(tried, "configuration")),
    }
}

fn speed(info: &ProblemInfo, progress: &Progress, quote: fn(&str) -> String) -> Vec<String> {
    let name = |trial: TrialId| quote(&changes(info, &progress.trials[trial].config));
    let measured = |ratio: Ratio| times(ratio, "as fast as the default");
    let Some(outcome) = progress.outcome else {
        let state = match progress.best() {
            None => "Nothing was timed.".into(),
            Some(_) if progress.trials.len() == 1 => "Only the default was timed.".into(),
            Some((DEFAULT, _)) => "The default leads so far.".into(),
            Some((trial, speedup)) => {
                format!(
                    "{} leads so far, at about {speedup:.2} times the default's speed. That may be luck.",
                    name(trial)
                )
            }
        };
        return vec!["Unconfirmed: this run stored nothing.".into(), state];
    };
    let (stored, opening) = (outcome.stored, opening(progress));
    let takes = progress.median_ms(stored).map_or("an unknown time".into(), time);
    if stored != DEFAULT {
        let fate = match outcome.verdict {
            _ if progress.plan.is_some_and(|plan| plan.incumbent == stored) => {
                "It was already stored, and nothing beat it."
            }
            Verdict::Faster => "This run stored it.",
            _ => "It beat the earlier entry, so this run stored it.",
        };
        return vec![
            format!("{opening}: {} is {}.", name(stored), measured(outcome.speedup)),
            format!("A call takes {takes}. {fate}"),
        ];
    }
    let rival = challenger(progress).map(|(trial, ratio)| {
        let finding = match label(progress) {
            "tie" => "",
            _ if ratio.high < 1.0 => " So it is slower.",
            _ => " That is too uncertain to tell which is faster.",
        };
        format!("The best challenger, {}, is {}.{finding}", name(trial), measured(ratio))
    });
    let verdict = format!("{opening}: this run stored the default, whose call takes {takes}.");
    [verdict].into_iter().chain(rival).chain([coverage(info, progress)]).collect()
}
