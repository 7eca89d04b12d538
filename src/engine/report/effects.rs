//! What each parameter does to the time.
//!
//! A search tries good values together, so a plain average would credit a value with the effect of the others. Instead,
//! log time is fitted as a sum of one term for each parameter. A search also tries good values far more often, so a
//! parameter's importance counts each value once, and subtracts the variance that noise alone would cause.

use super::plot::in_order;
use crate::base::config::Value;
use crate::engine::journal::{ProblemInfo, Progress};
use crate::engine::space::Parameter;
use crate::engine::stats::mean;

const SWEEPS: usize = 50;

/// A value, the trials that have it, and what it adds to their log time.
struct Term<'a> {
    value: &'a Value,
    trials: Vec<usize>,
    log_time: f64,
}

pub(super) struct Effect<'a> {
    pub parameter: &'a str,
    /// Its share of the variance in log time that the parameters cause, were all values tried equally often.
    pub importance: f64,
    /// The values that were tried, with numbers in rising order.
    pub levels: Vec<Level<'a>>,
}

pub(super) struct Level<'a> {
    pub value: &'a Value,
    pub trials: usize,
    /// The time with this value over that with the parameter's best.
    pub slowdown: f64,
}

impl Effect<'_> {
    pub(super) fn extremes(&self) -> Option<(&Level<'_>, &Level<'_>)> {
        let by_time = |a: &&Level<'_>, b: &&Level<'_>| a.slowdown.total_cmp(&b.slowdown);
        self.levels.iter().min_by(by_time).zip(self.levels.iter().max_by(by_time))
    }
}

/// The parameters of which several values were timed, the most important first.
pub(super) fn effects<'a>(info: &'a ProblemInfo, progress: &Progress) -> Vec<Effect<'a>> {
    let scored = (0..progress.trials.len())
        .filter_map(|trial| Some((&progress.trials[trial].config, progress.score(trial)?.ln())));
    let (configs, mut residuals): (Vec<_>, Vec<f64>) = scored.unzip();
    let mut terms: Vec<Vec<Term<'a>>> = Vec::new();
    for parameter in &info.parameters {
        let mut members = std::collections::HashMap::<&Value, Vec<usize>>::new();
        for (trial, config) in configs.iter().enumerate() {
            if let Some(value) = config.get(&parameter.name) {
                members.entry(value).or_default().push(trial);
            }
        }
        let term = |value| Some(Term { value, trials: members.remove(value)?, log_time: 0.0 });
        terms.push(in_order(&parameter.values).into_iter().filter_map(term).collect());
    }
    // Subtract the overall mean first. A value from outside the space has no term that could absorb it.
    let level = mean(&residuals);
    residuals.iter_mut().for_each(|residual| *residual -= level);
    for _ in 0..SWEEPS {
        for Term { trials, log_time, .. } in terms.iter_mut().flatten() {
            let step = mean(&trials.iter().map(|&trial| residuals[trial]).collect::<Vec<_>>());
            *log_time += step;
            trials.iter().for_each(|&trial| residuals[trial] -= step);
        }
    }
    let fitted: usize = terms.iter().map(|terms| terms.len().saturating_sub(1)).sum();
    let freedom = residuals.len().saturating_sub(fitted + 1).max(1);
    let noise = residuals.iter().map(|residual| residual * residual).sum::<f64>() / freedom as f64;
    let total = terms.iter().map(|terms| variance(terms, noise)).sum::<f64>().max(f64::EPSILON);
    let effect = |(parameter, terms): (&'a Parameter, Vec<Term<'a>>)| {
        let importance = variance(&terms, noise) / total;
        let best = terms.iter().map(|term| term.log_time).fold(f64::INFINITY, f64::min);
        let levels = terms.into_iter().map(|Term { value, trials, log_time }| Level {
            value,
            trials: trials.len(),
            slowdown: (log_time - best).exp(),
        });
        Effect { parameter: &parameter.name, importance, levels: levels.collect() }
    };
    let mut effects: Vec<Effect<'a>> =
        info.parameters.iter().zip(terms).map(effect).filter(|effect| effect.levels.len() > 1).collect();
    let strength = |effect: &Effect<'_>| effect.extremes().map_or(1.0, |(_, worst)| worst.slowdown);
    effects.sort_by(|a, b| b.importance.total_cmp(&a.importance).then(strength(b).total_cmp(&strength(a))));
    effects
}

/// Whether there are enough trials to separate the `effects`. Values that only occur together are confounded.
pub(super) fn are_separable(effects: &[Effect<'_>], info: &ProblemInfo, progress: &Progress) -> bool {
    let timed = (0..progress.trials.len()).filter(|&trial| progress.score(trial).is_some()).count();
    let fitted: usize = effects.iter().map(|effect| effect.levels.len() - 1).sum();
    effects.len() == 1 || timed > 2 * fitted || progress.has_tried_all(info)
}

/// The variance of one parameter's terms, less what they owe to `noise`, the variance of a single trial.
fn variance(terms: &[Term<'_>], noise: f64) -> f64 {
    let centre = mean(&terms.iter().map(|term| term.log_time).collect::<Vec<_>>());
    let own_share = 1.0 - 1.0 / terms.len() as f64;
    let excess = |term: &Term<'_>| (term.log_time - centre).powi(2) - own_share * noise / term.trials.len() as f64;
    mean(&terms.iter().map(excess).collect::<Vec<_>>()).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::config::Config;
    use crate::engine::journal::Trial;

    /// Each parameter's name, importance and worst slowdown, given trials as `a`, `b` and the time.
    fn ranking(trials: impl IntoIterator<Item = (i32, i32, f64)>) -> Vec<String> {
        let trial = |(a, b, ms)| Trial::timed(Config::default().with("a", a).with("b", b), [ms, 1.0]);
        let progress = Progress { trials: trials.into_iter().map(trial).collect(), ..Progress::default() };
        let parameters =
            ["b", "a"].map(|name| Parameter { name: name.into(), values: (0..3).map(Value::from).collect() }).into();
        let info = ProblemInfo { parameters, ..ProblemInfo::default() };
        let show = |effect: &Effect<'_>| {
            format!("{} {:.2} {:.2}", effect.parameter, effect.importance, effect.extremes().unwrap().1.slowdown)
        };
        let effects = effects(&info, &progress);
        effects.iter().filter(|_| are_separable(&effects, &info, &progress)).map(show).collect()
    }

    #[test]
    fn values_that_came_only_together_are_not_ranked() {
        assert!(ranking([(0, 0, 1.0), (1, 1, 2.0), (2, 2, 3.0), (2, 1, 3.0)]).is_empty());
    }

    #[test]
    fn a_value_is_not_credited_with_the_company_it_keeps() {
        // `a` = 1 doubles the time and `b` does nothing, but `b` = 1 is mostly tried along with `a` = 1.
        let trials = [(0, 0), (0, 0), (0, 0), (0, 1), (1, 0), (1, 1), (1, 1), (1, 1)];
        assert_eq!(ranking(trials.map(|(a, b)| (a, b, f64::from(1 + a)))), ["a 1.00 2.00", "b 0.00 1.00"]);
    }

    #[test]
    fn a_value_that_the_search_soon_gave_up_still_counts_in_full() {
        let usual = (0..100).map(|trial| (0, trial % 2, f64::from(1 + trial % 2)));
        assert_eq!(ranking(usual.chain([(1, 0, 4.0)])), ["a 0.80 4.00", "b 0.20 2.00"]);
    }

    #[test]
    fn one_unlucky_trial_does_not_outrank_a_steady_effect() {
        // Times are 30% off either way, and `b` = 1 costs 15%.
        let time = |trial: usize| [1.0, 1.15][trial % 2] * [1.0 / 1.3, 1.3][trial / 2 % 2];
        let usual = (0..400).map(|trial| (0, trial as i32 % 2, time(trial)));
        assert_eq!(ranking(usual.chain([(1, 0, 1.3)])), ["b 1.00 1.15", "a 0.00 1.30"]);
    }
}
