//! What each parameter does to the time.
//!
//! A search tries good values together, so plain averages would credit a value with its company. Fitting log time as
//! a sum of one term for each parameter holds the others equal.

use crate::config::Value;
use crate::journal::{Brief, Progress};
use crate::space::Parameter;
use crate::stats::mean;

const SWEEPS: usize = 50;

/// A value, the trials that have it, and what it adds to their log time.
type Term<'a> = (&'a Value, Vec<usize>, f64);

pub(super) struct Effect<'a> {
    pub parameter: &'a str,
    /// The values that were tried, in the order of the space.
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

/// The parameters of which several values were timed, the strongest first.
pub(super) fn effects<'a>(brief: &'a Brief, progress: &Progress) -> Vec<Effect<'a>> {
    let scored = (0..progress.trials.len())
        .filter_map(|trial| Some((&progress.trials[trial].config, progress.score(trial)?.ln())));
    let (configs, mut residuals): (Vec<_>, Vec<f64>) = scored.unzip();
    let mut terms: Vec<Vec<Term<'a>>> = Vec::new();
    for parameter in &brief.parameters {
        let mut members = std::collections::HashMap::<&Value, Vec<usize>>::new();
        for (trial, config) in configs.iter().enumerate() {
            if let Some(value) = config.get(&parameter.name) {
                members.entry(value).or_default().push(trial);
            }
        }
        terms.push(parameter.values.iter().filter_map(|value| Some((value, members.remove(value)?, 0.0))).collect());
    }
    // A trial with a value from outside the space has no term there, so the common level must not be in the terms.
    let level = mean(&residuals);
    residuals.iter_mut().for_each(|residual| *residual -= level);
    for _ in 0..SWEEPS {
        for (_, trials, term) in terms.iter_mut().flatten() {
            let step = mean(&Vec::from_iter(trials.iter().map(|&trial| residuals[trial])));
            *term += step;
            trials.iter().for_each(|&trial| residuals[trial] -= step);
        }
    }
    let effect = |(parameter, terms): (&'a Parameter, Vec<Term<'a>>)| {
        let best = terms.iter().map(|(.., term)| *term).fold(f64::INFINITY, f64::min);
        let levels = terms.into_iter().map(|(value, trials, term)| Level {
            value,
            trials: trials.len(),
            slowdown: (term - best).exp(),
        });
        Effect { parameter: &parameter.name, levels: levels.collect() }
    };
    let mut effects: Vec<Effect<'a>> =
        brief.parameters.iter().zip(terms).map(effect).filter(|effect| effect.levels.len() > 1).collect();
    let strength = |effect: &Effect<'_>| effect.extremes().map_or(1.0, |(_, worst)| worst.slowdown);
    effects.sort_by(|a, b| strength(b).total_cmp(&strength(a)));
    effects
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::journal::Trial;

    #[test]
    fn a_value_is_not_credited_with_the_company_it_keeps() {
        // `a` = 1 doubles the time and `b` does nothing, but `b` = 1 is mostly tried along with `a` = 1.
        let trial = |(a, b): (i32, i32)| Trial {
            config: Config::default().with("a", a).with("b", b),
            pairs: vec![[f64::from(1 + a), 1.0]],
            failure: None,
        };
        let trials = [(0, 0), (0, 0), (0, 0), (0, 1), (1, 0), (1, 1), (1, 1), (1, 1)].map(trial).into();
        let parameters =
            ["b", "a"].map(|name| Parameter { name: name.into(), values: vec![0.into(), 1.into()] }).into();
        let brief = Brief { parameters, ..Brief::default() };
        let effects = effects(&brief, &Progress { trials, ..Progress::default() });
        let worst = Vec::from_iter(
            effects.iter().map(|effect| format!("{} {:.2}", effect.parameter, effect.extremes().unwrap().1.slowdown)),
        );
        assert_eq!(worst, ["a 2.00", "b 1.00"]);
    }
}
