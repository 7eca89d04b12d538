//! What one source says of any point: its own time if it has one, and otherwise a prediction from those that it has.

use std::collections::HashMap;
use std::iter;

use super::features::{Features, correlation, distance};
use super::gaussian_process::GaussianProcess;
use super::{Outcome, acquisition, best_and_spread};
use crate::engine::search::source::Borrowed;
use crate::engine::space::Point;
use crate::engine::stats::root_mean_square;

/// A source with fewer times says too little of other points, and only gives starting points.
const MIN_TIMES: usize = 6;
/// Predictions use at most this many of a source's times, so that a large source costs no more than a small one.
pub(super) const MEMBERS: usize = 64;
/// Merits are scaled to this standard deviation. They then span about 1, as every other feature does.
const DEVIATION: f64 = 0.25;

pub(super) struct Surrogate {
    merits: HashMap<Point, f64>,
    lacking: Vec<(usize, usize)>,
    process: GaussianProcess,
    /// The members' merits, multiplied by the inverse of their covariance matrix.
    alphas: Vec<f64>,
}

impl Surrogate {
    /// `features` has only the space's own.
    pub(super) fn new(source: Borrowed, features: &Features) -> Option<Self> {
        source.leaders().nth(MIN_TIMES - 1)?;
        let outcomes: Vec<_> = source.ranked.iter().map(|&(_, score)| Some(Outcome { score, seconds: 0.0 })).collect();
        let merits: Vec<f64> = acquisition::merits(&outcomes).into_iter().flatten().collect();
        let scale = Some(DEVIATION / root_mean_square(&merits)).filter(|scale| scale.is_normal())?;
        let ranked: Vec<_> =
            iter::zip(source.ranked, merits).map(|((point, _), merit)| (point, scale * merit)).collect();

        let mut process = GaussianProcess::new(features.count());
        best_and_spread(&ranked, MEMBERS).for_each(|(point, _)| process.add(features.encoded(point).collect()));
        let whitened = process.factor.solve(best_and_spread(&ranked, MEMBERS).map(|&(_, merit)| Some(merit)));
        let alphas = process.factor.solve_transposed(whitened);
        Some(Self { merits: ranked.into_iter().collect(), lacking: source.lacking, process, alphas })
    }

    pub(super) fn merit(&self, features: &Features, point: &[usize]) -> f64 {
        // The source cannot tell apart the values of a parameter that it lacks.
        let mut point = point.to_vec();
        self.lacking.iter().for_each(|&(parameter, value)| point[parameter] = value);
        self.merits.get(&point).copied().unwrap_or_else(|| {
            let places: Vec<f32> = features.encoded(&point).collect();
            let alike = |member: &Vec<f32>| f64::from(correlation(distance(&self.process.weights, member, &places)));
            iter::zip(&self.process.members, &self.alphas).map(|(member, alpha)| alike(member) * alpha).sum()
        })
    }
}
