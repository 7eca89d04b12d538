//! What a tuning report says of an objective other than the shortest time: the verdict, the leaders and the front.

use super::page::Page;
use super::plot;
use super::problem::{LEADERS, Section, extent, trial_name};
use super::verdict::{challenger, coverage, opening};
use super::{distinct, times};
use crate::base::text::{code, count, joined, markdown, number, throughput, time};
use crate::engine::journal::{DEFAULT, Gain, Outcome, ProblemInfo, Progress, TrialId, Verdict};
use crate::engine::measure::{CPU_TIME, Metrics, PEAK_MEMORY, TIME};
use crate::engine::stats::Ratio;

const LONG_FRONT: usize = 24;

/// A value of the metric `name`, with its unit if that is known.
pub(super) fn quantity(name: &str, value: f64) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    match name {
        TIME | CPU_TIME if value != 0.0 => format!("{sign}{}", time(value.abs())),
        PEAK_MEMORY if value.abs() >= 1e3 => format!("{sign}{}", throughput(value.abs(), "B")),
        _ => number(value),
    }
}

/// Like `quantity`, but in full if rounding would make two different `values` look the same.
fn quantities(name: &str, values: [f64; 2]) -> [String; 2] {
    let short = values.map(|value| quantity(name, value));
    if short[0] == short[1] && values[0] != values[1] && ![TIME, CPU_TIME, PEAK_MEMORY].contains(&name) {
        return values.map(|value| value.to_string());
    }
    short
}

/// What a `speedup` over the default stands for, as in "better by 3 (95% interval 2 to 4)".
fn difference(progress: &Progress, trial: TrialId, speedup: Ratio) -> String {
    let Some(Gain { value, low, high }) = progress.gain(speedup) else { return times(speedup, "as good") };
    let name = &progress.objective.goals[0].expression;
    let (word, ends) = if value < 0.0 { ("worse", [-high, -low]) } else { ("better", [low, high]) };
    let [low, high] = quantities(name, ends);
    let is_exact = [trial, DEFAULT]
        .into_iter()
        .all(|trial| progress.confirming_samples(trial).windows(2).all(|pair| pair[0].get(name) == pair[1].get(name)));
    let certainty = if is_exact { "no variation was seen".into() } else { format!("95% interval {low} to {high}") };
    format!("{word} by {} ({certainty})", quantity(name, value.abs()))
}

/// The verdict in sentences. `quote` marks up settings and expressions.
pub(super) fn sentences(info: &ProblemInfo, progress: &Progress, quote: fn(&str) -> String) -> Vec<String> {
    let (goal, tried) = (&info.objective.goals[0], count(progress.trials.len() as u64, "configuration"));
    let name = |trial: TrialId| trial_name(info, progress, trial, quote);
    let values = |trial: TrialId| {
        quantities(
            &goal.expression,
            [trial, DEFAULT].map(|trial| progress.median(trial, &goal.expression).unwrap_or(f64::NAN)),
        )
    };
    let has = |trial: TrialId| format!("{} has {} = {}", name(trial), quote(&goal.expression), values(trial)[0]);
    let mut sentences = match (progress.outcome, progress.best()) {
        _ if progress.verdict() == Verdict::Infeasible => {
            let require = joined(info.objective.require.iter().map(|text| quote(text)), " and ");
            return vec![
                format!("Infeasible: no trial met {require}, so this run stored nothing."),
                coverage(info, progress),
            ];
        }
        (None, best) => {
            let state = match best {
                Some((trial, _)) => format!("So far, {} and leads.", has(trial)),
                None if progress.trials.is_empty() => "Nothing was measured.".into(),
                None => "Nothing has met the requirements so far.".into(),
            };
            vec!["Unconfirmed: this run stored nothing.".into(), state]
        }
        (Some(outcome), _) if outcome.stored == DEFAULT => {
            let rival = challenger(progress).map(|(trial, speedup)| {
                format!("The best challenger, {}, is {}.", name(trial), difference(progress, trial, speedup))
            });
            let verdict = format!("{}: {}, and this run stored it.", opening(progress), has(DEFAULT));
            [verdict].into_iter().chain(rival).chain([coverage(info, progress)]).collect()
        }
        (Some(Outcome { stored, speedup, .. }), _) => {
            let was_kept = progress.plan.is_some_and(|plan| plan.incumbent == stored);
            let fate = if was_kept { "It was already stored, and nothing beat it." } else { "This run stored it." };
            vec![
                format!("{}: {}, and the default has {}.", opening(progress), has(stored), values(stored)[1]),
                format!("That is {}. {fate}", difference(progress, stored, speedup)),
            ]
        }
    };
    let rejected = progress.trials.iter().filter(|trial| trial.is_rejected()).count();
    sentences.extend((rejected > 0).then(|| format!("Of {tried} tried, {rejected} broke a requirement.")));
    let front = Some(progress.front().len() as u64).filter(|&members| members > 0);
    sentences.extend(front.map(|members| format!("The front has {}.", count(members, "configuration"))));
    if progress.rejects_default() {
        sentences.push(
            "Warning: the default breaks a requirement, and a program gets the default whenever it finds no entry."
                .into(),
        );
    }
    sentences
}

impl Page {
    pub(super) fn leaders_by_objective(&mut self, &Section { info, progress, heading, .. }: &Section) {
        self.say(format!("{heading} Leaders"));
        self.say(format!("The objective is {}. {}", code(&info.objective.to_string()), extent(info, progress)));
        let stored = progress.outcome.map(|outcome| outcome.stored);
        let leaders = stored.into_iter().chain(progress.ranking().into_iter().take(LEADERS)).chain([DEFAULT]);
        self.metrics_table(info, progress, distinct(leaders).into_iter().map(|trial| (trial, progress.metrics(trial))));
        self.say_once(
            "Each figure is a median. They are from different moments, so only the verdict compares two times fairly.",
        );
    }

    pub(super) fn front(&mut self, &Section { info, progress, number, heading }: &Section) {
        let front = progress.front();
        if front.is_empty() {
            return;
        }
        self.say(format!("{heading} The front"));
        self.say_once(
            "The front is the set of configurations that nothing else beat in every objective. Only the stored configuration \
             was confirmed and checked on awkward sizes. Two others that are close may really be in the opposite order.",
        );
        self.plot(format!("front-{number}.svg"), "The front", plot::front::front(info, progress, &front));
        let summary = format!("All {}", count(front.len() as u64, "configuration"));
        self.folded(front.len() > LONG_FRONT, &summary, |page| page.metrics_table(info, progress, front.into_iter()));
    }

    fn metrics_table(
        &mut self,
        info: &ProblemInfo,
        progress: &Progress,
        trials: impl Iterator<Item = (TrialId, Metrics)>,
    ) {
        let names = info.objective.reported();
        let row = |(trial, metrics): (TrialId, Metrics)| {
            let name = trial_name(info, progress, trial, markdown);
            let name = match progress.outcome {
                Some(outcome) if outcome.stored == trial => format!("**{name}** (stored)"),
                _ if progress.trials[trial].is_rejected() => format!("{name} (rejected)"),
                _ => name,
            };
            let figures =
                names.iter().map(|&name| metrics.get(name).map(|&value| quantity(name, value)).unwrap_or_default());
            [name].into_iter().chain(figures).collect()
        };
        let header = ["Changes from the default"].iter().chain(&names).map(|name| markdown(name));
        self.grid(header.collect(), trials.map(row));
    }
}
