//! The acquisition function: a candidate's expected improvement on the best so far, divided by its likely cost.

use std::f64::consts::TAU;

use super::Outcome;
use super::cholesky::dot;
use super::front_gain::FrontGain;
use super::gaussian_process::GaussianProcess;
use super::pool::Prediction;
use super::trend::Trend;
use crate::engine::search::Tradeoff;
use crate::engine::stats::{mean, quantile};

/// A model fitted to points that it chose is overconfident, so its standard deviation is multiplied by this.
pub(super) const EXPLORATION: f64 = 1.4;
/// Far from the trials, the trend may be wrong by this share of itself. A source that is right in one region would
/// otherwise keep the search out of another.
const TREND_ERROR: f64 = 0.7;
/// A failure counts as slow, but not as the slowest: the best configurations often lie next to those that fail.
const FAILURE_QUANTILE: f64 = 0.25;

pub(super) struct Acquisition {
    /// The quantities to predict at the members, each multiplied by `L⁻¹`. The last is their extra costs.
    pub known: Vec<Vec<f64>>,
    pub trend: Trend,
    gain: Gain,
}

enum Gain {
    /// The first quantity is the merit (see [`merits`]) less the trend.
    Merit {
        best: f64,
        variance: f64,
    },
    Front(FrontGain),
}

impl Acquisition {
    /// `outcomes` are those of the members. A pending one is assumed to equal its prediction. That removes the
    /// uncertainty around it, so the next proposal goes elsewhere.
    pub(super) fn new(
        process: &GaussianProcess,
        sources: usize,
        outcomes: &[Option<Outcome>],
        tradeoffs: Option<&[Option<Option<&Tradeoff>>]>,
        usual_seconds: f64,
    ) -> Self {
        let mut acquisition = match tradeoffs.map(|tradeoffs| FrontGain::new(process, tradeoffs)) {
            Some((gain, known)) => Self { known, trend: Trend::default(), gain: Gain::Front(gain) },
            None => Self::of_merits(process, sources, outcomes),
        };
        let extra_cost = |outcome: Outcome| (outcome.seconds / usual_seconds).max(1.0).ln();
        let costs = process.factor.solve(outcomes.iter().map(|outcome| outcome.map(extra_cost)));
        acquisition.known.push(if costs.iter().all(|&cost| cost == 0.0) { Vec::new() } else { costs });
        acquisition
    }

    fn of_merits(process: &GaussianProcess, sources: usize, outcomes: &[Option<Outcome>]) -> Self {
        let merits = merits(outcomes);
        let whole = process.factor.solve(merits.iter().copied());
        // The variance is taken with the trend left in, since a few trials can fit a trend by chance.
        let variance = dot(&whole, &whole) / merits.iter().flatten().count() as f64;
        let trend = Trend::fit(process, sources, &merits);
        let whitened =
            if sources == 0 { whole } else { process.factor.solve(trend.residuals(process, &merits).into_iter()) };
        // The best score is partly luck, so the merit to beat is the best with the noise taken out.
        let alphas = process.factor.solve_transposed(whitened.clone());
        let smoothed = |(row, alpha): (&Vec<f64>, &f64)| dot(row, &whitened) - f64::from(process.noise) * alpha;
        let residuals = process.factor.rows.iter().zip(&alphas).map(smoothed);
        let best = residuals
            .zip(&process.members)
            .map(|(rest, places)| rest + trend.at(places.iter().copied()))
            .fold(f64::MIN, f64::max);
        Self { known: vec![whitened], trend, gain: Gain::Merit { best, variance: variance + f64::EPSILON } }
    }

    /// The operations that valuing a candidate takes, beyond the usual ones.
    pub(super) fn extra_operations(&self) -> usize {
        if let Gain::Front(gain) = &self.gain { gain.cost() } else { 0 }
    }

    /// The candidate's value, if that is above `least`.
    pub(super) fn value_above(
        &self,
        least: f64,
        &Prediction { means, trend, unexplained }: &Prediction,
    ) -> Option<f64> {
        let gain = match &self.gain {
            Gain::Front(gain) => gain.value(means, unexplained),
            Gain::Merit { best, variance } => {
                let variance = variance + (TREND_ERROR * f64::from(trend)).powi(2);
                let deviation = EXPLORATION * (variance * f64::from(unexplained).max(1e-6)).sqrt();
                deviation * expected_excess((f64::from(means[0]) - best) / deviation)
            }
        };
        let extra_cost = f64::from(means[means.len() - 1]);
        (gain > least).then(|| gain / extra_cost.max(0.0).exp()).filter(|&value| value > least)
    }
}

/// The quantity that the process models: speeds, centred on their mean. At least one outcome must have a score.
///
/// A few very slow trials would dominate on a log scale, and a few fast ones on a linear scale. So this uses whichever
/// of log, square root and linear makes the speeds most symmetric.
pub(super) fn merits(outcomes: &[Option<Outcome>]) -> Vec<Option<f64>> {
    let scores: Vec<_> = outcomes.iter().flatten().filter_map(|outcome| outcome.score).collect();
    let best = scores.iter().copied().fold(f64::INFINITY, f64::min);
    let on = |scale: fn(f64) -> f64| scores.iter().map(|score| scale(best / score)).collect::<Vec<_>>();
    let scales = [f64::ln, f64::sqrt, |speed| speed].map(|scale| (skewness(&on(scale)).abs(), scale));
    let (_, scale) = scales.into_iter().fold(scales[0], |least, other| if other.0 < least.0 { other } else { least });

    let failure = quantile(&on(scale), FAILURE_QUANTILE);
    let merit = |outcome: &Outcome| outcome.score.map_or(failure, |score| scale(best / score));
    let centre = mean(&outcomes.iter().flatten().map(merit).collect::<Vec<_>>());
    outcomes.iter().map(|outcome| Some(merit(outcome.as_ref()?) - centre)).collect()
}

fn skewness(values: &[f64]) -> f64 {
    let centre = mean(values);
    let moment = |power| values.iter().map(|value| (value - centre).powi(power)).sum::<f64>() / values.len() as f64;
    moment(3) / moment(2).powf(1.5)
}

/// The mean of `max(x + lead, 0)` for a standard normal `x`. This closed form is within 15%, which is enough to rank.
pub(super) fn expected_excess(lead: f64) -> f64 {
    let distance = lead.abs();
    lead.max(0.0) + (-distance * distance / 2.0).exp() / (TAU.sqrt() * (1.0 + distance + distance * distance))
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Continuous, ContinuousCDF, Normal};

    use super::*;

    #[test]
    fn the_closed_form_follows_the_exact_one() {
        let normal = Normal::standard();
        for lead in (-50..30).map(|tenths| f64::from(tenths) / 10.0) {
            let ratio = expected_excess(lead) / (lead * normal.cdf(lead) + normal.pdf(lead));
            assert!((0.85..1.15).contains(&ratio), "{lead}: {ratio}");
        }
    }
}
