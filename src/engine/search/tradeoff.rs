//! Outcomes that one number cannot describe, because there are requirements or several goals.

use std::iter;

use super::Strategy;

/// A rejected point scores at least this, which is worse than any that meets the requirements.
const REJECTED: f64 = 1e300;

/// What a point that ran has achieved.
#[derive(Clone, Debug)]
pub(crate) struct Tradeoff {
    /// The logarithm of its cost by each goal.
    pub costs: Vec<f64>,
    /// How far it is past each requirement. One that it meets has an excess of zero or less.
    pub excesses: Vec<f64>,
}

impl Tradeoff {
    pub(super) fn is_feasible(&self) -> bool {
        self.excesses.iter().all(|&excess| excess <= 0.0)
    }
}

/// Whether the first costs are nowhere above the second, and somewhere below.
pub(crate) fn dominates(first: &[f64], second: &[f64]) -> bool {
    first != second && iter::zip(first, second).all(|(first, second)| first <= second)
}

/// Tells a strategy of trade-offs. Each gets a score too, for the strategies that understand nothing else.
#[derive(Default)]
pub(crate) struct Front {
    /// The costs of the feasible points that no other dominates.
    costs: Vec<Vec<f64>>,
}

impl Front {
    /// `tradeoff` is `None` for a failure.
    pub(crate) fn tell(
        &mut self,
        strategy: &mut dyn Strategy,
        point: &[usize],
        tradeoff: Option<Tradeoff>,
        seconds: f64,
    ) {
        let score = tradeoff.as_ref().map(|tradeoff| self.admit(tradeoff));
        tradeoff.into_iter().for_each(|tradeoff| strategy.describe(point, tradeoff));
        strategy.tell(point, score, seconds);
    }

    /// With several goals, the score counts the points of the front that dominate this one.
    fn admit(&mut self, tradeoff @ Tradeoff { costs, excesses }: &Tradeoff) -> f64 {
        if !tradeoff.is_feasible() {
            // Requirements have units of their own, and logarithms keep one from drowning the others.
            return REJECTED
                * (1.0 + excesses.iter().filter(|&&excess| excess > 0.0).map(|excess| excess.ln_1p()).sum::<f64>());
        } else if let [cost] = costs[..] {
            return cost.exp();
        }
        let beaten_by = self.costs.iter().filter(|other| dominates(other, costs) || *other == costs).count();
        if beaten_by == 0 {
            self.costs.retain(|other| !dominates(costs, other));
            self.costs.push(costs.clone());
        }
        1.0 + beaten_by as f64
    }
}
