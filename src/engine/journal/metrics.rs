//! What a problem's samples say about each metric and each goal.

use super::{DEFAULT, Progress, Rounds, TrialId};
use crate::engine::measure::{Measurement, Metrics, TIME};
use crate::engine::objective::Scale;
use crate::engine::search::dominates;
use crate::engine::stats::{Ratio, median, rounded};

/// How much better than the default a variant is, in the unit of the first goal, with its 95% interval.
#[derive(Clone, Copy)]
pub(crate) struct Gain {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Progress {
    /// Whether the first goal is compared by ratios, so that a speed-up is the factor by which it improved.
    pub(crate) fn has_ratios(&self) -> bool {
        self.scales[0].unit().is_none()
    }

    /// The logarithm of a sample's cost by the first goal.
    pub(super) fn log_cost(&self, sample: &Measurement) -> f64 {
        self.direction(0) * self.scales[0].log_cost(self.objective.goals[0].of(sample))
    }

    /// The logarithm of the first sample's cost over the second's.
    pub(super) fn log_ratio(&self, pair: [&Measurement; 2], goal: usize, scale: Scale) -> f64 {
        self.direction(goal) * scale.log_ratio(pair.map(|sample| self.objective.goals[goal].of(sample)))
    }

    fn direction(&self, goal: usize) -> f64 {
        if self.objective.goals[goal].maximize { -1.0 } else { 1.0 }
    }

    /// The median of a variant's costs over the default's. The `pairs` need not be in the journal yet.
    pub(crate) fn score_of(&self, pairs: &[[Measurement; 2]], goal: usize) -> f64 {
        let values = pairs.as_flattened().iter().map(|sample| self.objective.goals[goal].of(sample));
        let scale = values.fold(self.scales[goal], Scale::including);
        median(&pairs.iter().map(|pair| self.log_ratio(pair.each_ref(), goal, scale)).collect::<Vec<_>>()).exp()
    }

    /// The score of a trial's best sample against the default's best.
    pub(crate) fn best_case_score(&self, trial: TrialId) -> f64 {
        let best = |side: usize| {
            self.trials[trial].pairs.iter().map(|pair| self.log_cost(&pair[side])).fold(f64::NAN, f64::min)
        };
        (best(0) - best(1)).exp()
    }

    /// A trial's time less the default's, as screened.
    pub(crate) fn extra_ms(&self, trial: TrialId) -> f64 {
        median(&self.trials[trial].pairs.iter().map(|[own, default]| own.ms - default.ms).collect::<Vec<_>>())
    }

    /// Whether more samples of `trial` against the default would only repeat the first.
    pub(crate) fn is_steady(&self, trial: TrialId) -> bool {
        self.trials[trial].steady && !self.varying.contains(&trial) && !self.varying.contains(&DEFAULT)
    }

    /// The rounds of every stage after the screen.
    pub(crate) fn rounds(&self) -> impl Iterator<Item = &Rounds> {
        [&self.earlier_races, &self.race].into_iter().chain(self.processes.values())
    }

    /// All the samples of `trial`. The default's include those that were taken beside the other trials.
    pub(crate) fn samples(&self, trial: TrialId) -> Vec<&Measurement> {
        let (side, trials) = if trial == DEFAULT { (1, &self.trials[..]) } else { (0, &self.trials[trial..=trial]) };
        let screened = trials.iter().flat_map(|trial| &trial.pairs).map(|pair| &pair[side]);
        screened.chain(self.rounds().flat_map(|rounds| rounds.samples(trial))).collect()
    }

    /// The samples of `trial` on which the verdict rests.
    pub(crate) fn confirming_samples(&self, trial: TrialId) -> Vec<&Measurement> {
        self.finished.iter().flat_map(|process| self.processes[process].samples(trial)).collect()
    }

    /// The median of a metric or a goal for `trial`, from the last stage that it reached.
    pub(crate) fn median(&self, trial: TrialId, name: &str) -> Option<f64> {
        let stages: [Vec<&Measurement>; 3] = [
            self.processes.values().flat_map(|rounds| rounds.samples(trial)).collect(),
            self.race.samples(trial).collect(),
            self.trials[trial].pairs.iter().map(|[own, _]| own).collect(),
        ];
        let samples = stages.into_iter().find(|samples| !samples.is_empty())?;
        Some(median(&samples.iter().map(|sample| sample.get(name)).collect::<Option<Vec<_>>>()?))
    }

    pub(crate) fn median_ms(&self, trial: TrialId) -> Option<f64> {
        self.median(trial, TIME)
    }

    /// The median of everything that a report shows.
    pub(crate) fn metrics(&self, trial: TrialId) -> Metrics {
        let median = |name: &str| Some((name.into(), tidied(self.median(trial, name)?)));
        self.objective.reported().into_iter().filter_map(median).collect()
    }

    /// What a `speedup` over the default amounts to.
    pub(crate) fn gain(&self, speedup: Ratio) -> Option<Gain> {
        let (default, direction) = (self.median(DEFAULT, &self.objective.goals[0].expression)?, self.direction(0));
        let gain = |ratio: f64| tidied(direction * (default - self.scales[0].moved(default, -direction * ratio.ln())));
        Some(Gain { value: gain(speedup.value), low: gain(speedup.low), high: gain(speedup.high) })
    }

    /// Each working trial with its metrics. Trials were measured at different moments, so the value of a goal comes
    /// from the pairs with the default.
    pub(crate) fn paired_metrics(&self) -> Vec<(TrialId, Metrics)> {
        let goals = &self.objective.goals;
        let defaults: Vec<_> = goals
            .iter()
            .filter_map(|goal| self.trials.first().and_then(|_| self.median(DEFAULT, &goal.expression)))
            .collect();
        let with_metrics = |trial: TrialId| {
            let screened = self.trials[trial].pairs.iter().map(|pair| pair.each_ref());
            let pairs: Vec<_> = screened.chain(self.rounds().flat_map(|rounds| rounds.pairs(trial, DEFAULT))).collect();
            let mut metrics = self.metrics(trial);
            for (place, (goal, &default)) in goals.iter().zip(&defaults).enumerate() {
                // A goal that does not vary keeps its exact value.
                if pairs.iter().any(|[_, beside]| goal.of(beside) != default) {
                    let logs: Vec<_> = pairs
                        .iter()
                        .map(|pair| self.scales[place].log_ratio(pair.map(|sample| goal.of(sample))))
                        .collect();
                    metrics.insert(goal.expression.clone(), rounded(self.scales[place].moved(default, median(&logs))));
                }
            }
            (trial, metrics)
        };
        self.own().filter(|&trial| self.score(trial).is_some()).map(with_metrics).collect()
    }

    /// The working trials that no other beats in every goal, from the best in the first goal. Of equal ones, only the
    /// first counts. There are none unless there are several goals.
    pub(crate) fn front(&self) -> Vec<(TrialId, Metrics)> {
        let costs = |metrics: &Metrics| -> Vec<f64> {
            let values =
                self.objective.goals.iter().map(|goal| metrics.get(&goal.expression).copied().unwrap_or_default());
            values.enumerate().map(|(goal, value)| self.direction(goal) * value).collect()
        };
        let all = if self.objective.has_front() { self.paired_metrics() } else { Vec::new() };
        let mut ranked: Vec<_> = all.into_iter().map(|member| (costs(&member.1), member)).collect();
        ranked.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
        let mut front: Vec<(Vec<f64>, _)> = Vec::new();
        for (costs, member) in ranked {
            if !front.iter().any(|(other, _)| *other == costs || dominates(other, &costs)) {
                front.push((costs, member));
            }
        }
        front.into_iter().map(|(_, member)| member).collect()
    }
}

/// Removes the noise in the last bits, which arithmetic on exact values leaves.
fn tidied(value: f64) -> f64 {
    if value.fract() == 0.0 { value + 0.0 } else { format!("{value:.9e}").parse().unwrap_or(value) }
}
