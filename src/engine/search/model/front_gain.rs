//! The acquisition function for trade-offs: how much a candidate is expected to add to the front, times the chance
//! that it meets the requirements. With one goal, the first part is the usual expected improvement.
//!
//! The process models each goal and each requirement, all with the same feature weights.

use std::f64::consts::{PI, SQRT_2};
use std::iter;

use statrs::function::erf::erfc;

use super::acquisition::{EXPLORATION, expected_excess};
use super::cholesky::dot;
use super::gaussian_process::GaussianProcess;
use crate::engine::search::tradeoff::{Tradeoff, dominates};
use crate::engine::stats::{mean, median, quantile};

/// A failure counts as poor in everything, but not as the poorest: good configurations often lie next to failures.
const FAILURE_QUANTILE: f64 = 0.75;
/// The front may grow past its ends by this share of its length.
const REACH: f64 = 0.1;
/// The chance of meeting the requirements is raised to this power. What breaks them promises the largest gains, and
/// would otherwise take most of the trials.
const CAUTION: i32 = 4;
const MAX_CORNERS: usize = 48;

/// One quantity that the process models.
pub(super) struct Target {
    /// Its value at each member that has an outcome, less `centre`.
    pub values: Vec<Option<f64>>,
    centre: f64,
}

/// The goals' costs and then the excesses. A member has `None` while it is pending, and `Some(None)` if it failed.
pub(super) fn targets(members: &[Option<Option<&Tradeoff>>]) -> Vec<Target> {
    let ran: Vec<&Tradeoff> = members.iter().flatten().flatten().copied().collect();
    let target = |of: &dyn Fn(&Tradeoff) -> f64| {
        let failure = quantile(&ran.iter().map(|tradeoff| of(tradeoff)).collect::<Vec<_>>(), FAILURE_QUANTILE);
        let values: Vec<_> = members.iter().map(|member| Some((*member)?.map_or(failure, of))).collect();
        let centre = mean(&values.iter().flatten().copied().collect::<Vec<_>>());
        Target { values: values.into_iter().map(|value| Some(value? - centre)).collect(), centre }
    };
    let excess = |place: usize| {
        // Only the sign matters far from the limit, so large excesses are squeezed.
        let usual = median(&ran.iter().map(|tradeoff| tradeoff.excesses[place].abs()).collect::<Vec<_>>()).max(1e-100);
        target(&|tradeoff| (tradeoff.excesses[place] / usual).asinh())
    };
    let cost = |goal: usize| target(&|tradeoff| tradeoff.costs[goal]);
    (0..ran[0].costs.len()).map(cost).chain((0..ran[0].excesses.len()).map(excess)).collect()
}

pub(super) struct FrontGain {
    /// The centre and the variance of each target.
    moments: Vec<[f64; 2]>,
    goals: usize,
    /// A point adds to the front only if it is below one of these in every goal. There are none until one is feasible.
    corners: Vec<Vec<f64>>,
}

impl FrontGain {
    /// Also returns each target multiplied by `L⁻¹`. At least one of the `members` must have run.
    pub(super) fn new(process: &GaussianProcess, members: &[Option<Option<&Tradeoff>>]) -> (Self, Vec<Vec<f64>>) {
        let targets = targets(members);
        let known: Vec<_> = targets.iter().map(|target| process.factor.solve(target.values.iter().copied())).collect();
        let told = members.iter().flatten().count() as f64;
        let moments = iter::zip(&targets, &known).map(|(target, known)| [target.centre, dot(known, known) / told]);
        let ran: Vec<&Tradeoff> = members.iter().flatten().flatten().copied().collect();
        (Self { moments: moments.collect(), goals: ran[0].costs.len(), corners: corners(&ran) }, known)
    }

    /// The operations that valuing one candidate takes.
    pub(super) fn cost(&self) -> usize {
        40 * (self.corners.len() * self.goals + self.moments.len())
    }

    /// `means` start with the targets' predictions, and `unexplained` is the share of their variance that is left.
    pub(super) fn value(&self, means: &[f32], unexplained: f32) -> f64 {
        // The deviation of a target, and by how many of those it is likely to stay under `limit`.
        let lead = |target: usize, limit: f64, exploration: f64| {
            let [centre, variance] = self.moments[target];
            let deviation = exploration * (variance * f64::from(unexplained).max(1e-6)).sqrt().max(1e-30);
            (deviation, (limit - centre - f64::from(means[target])) / deviation)
        };
        let volume = |corner: &Vec<f64>| {
            let sides = corner.iter().enumerate().map(|(goal, &limit)| lead(goal, limit, EXPLORATION));
            sides.map(|(deviation, lead)| deviation * expected_excess(lead)).product::<f64>()
        };
        let margins = (self.goals..self.moments.len()).map(|target| lead(target, 0.0, 1.0).1);
        match self.corners.iter().map(volume).reduce(f64::max) {
            Some(gain) => gain * margins.map(|margin| 0.5 * erfc(-margin / SQRT_2)).product::<f64>().powi(CAUTION),
            // Until something is feasible, every chance may round to zero. This curve falls far more slowly.
            None => margins.map(|margin| 0.5 + margin.atan() / PI).product(),
        }
    }
}

/// The feasible points that no other dominates.
fn front<'a>(ran: &[&'a Tradeoff]) -> Vec<&'a [f64]> {
    let feasible = || ran.iter().filter(|tradeoff| tradeoff.is_feasible()).map(|tradeoff| &tradeoff.costs[..]);
    feasible().filter(|costs| !feasible().any(|other| dominates(other, costs))).collect()
}

/// The inner corners of the staircase that the front forms.
fn corners(ran: &[&Tradeoff]) -> Vec<Vec<f64>> {
    let front = front(ran);
    let Some(first) = front.first() else { return Vec::new() };
    let end = |goal: usize| {
        let [best, worst] =
            [f64::min, f64::max].map(|pick| front.iter().map(|costs| costs[goal]).fold(first[goal], pick));
        // A front of one point has no length, so the spread of all points stands in.
        let all = || ran.iter().map(|tradeoff| tradeoff.costs[goal]).fold(worst, f64::max) - best;
        worst + REACH * if worst > best { worst - best } else { all() } + 1e-12
    };
    let mut corners: Vec<Vec<f64>> = vec![(0..first.len()).map(end).collect()];
    for costs in &front {
        let is_cut = |corner: &mut Vec<f64>| iter::zip(*costs, &*corner).all(|(cost, limit)| cost < limit);
        let lowered = |corner: Vec<f64>| {
            (0..costs.len()).map(move |goal| [&corner[..goal], &costs[goal..=goal], &corner[goal + 1..]].concat())
        };
        let new: Vec<_> = corners.extract_if(.., is_cut).flat_map(lowered).collect();
        corners.extend(new.iter().filter(|corner| !new.iter().any(|other| dominates(corner, other))).cloned());
    }
    let step = corners.len().div_ceil(MAX_CORNERS);
    corners.into_iter().step_by(step).collect()
}

#[test]
fn the_corners_lie_between_the_feasible_points_that_nothing_dominates() {
    let tradeoff = |(costs, excess): ([f64; 2], f64)| Tradeoff { costs: costs.into(), excesses: vec![excess] };
    let ran = [([0.0, 10.0], 0.0), ([4.0, 4.0], -1.0), ([5.0, 5.0], -1.0), ([10.0, 0.0], -1.0), ([1.0, 1.0], 2.0)];
    let mut corners = corners(&ran.map(tradeoff).iter().collect::<Vec<_>>());
    corners.iter_mut().flatten().for_each(|limit| *limit = limit.round());
    corners.sort_by(|a, b| a[0].total_cmp(&b[0]));
    assert_eq!(corners, [[0.0, 11.0], [4.0, 10.0], [10.0, 4.0], [11.0, 0.0]]);
}
