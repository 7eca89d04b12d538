//! How far to trust each source: a Bayesian linear regression of the merits found here on those that the sources give.
//!
//! The process models only what this trend leaves over. The slope of a source that says nothing falls to zero, and
//! that of one that says the opposite turns negative.

use std::iter;

use super::cholesky::{Cholesky, dot};
use super::gaussian_process::GaussianProcess;
use crate::engine::stats::{mean, root_mean_square};

/// Before any trial, the slopes are thought to add up to this, and each to be uncertain by as much. The unit is the
/// deviation of the merits found here. A source's merits deviate by a quarter, so this trusts the sources by half.
const PRIOR_SLOPE: f64 = 2.0;

#[derive(Default)]
pub(super) struct Trend {
    /// For each source, its slope and its mean merit at the members.
    terms: Vec<(f64, f64)>,
}

impl Trend {
    /// Fits the members' `merits`. The last features of the process are those of the `sources`.
    pub(super) fn fit(process: &GaussianProcess, sources: usize, merits: &[Option<f64>]) -> Self {
        if sources == 0 {
            return Self::default();
        }
        let deviation = root_mean_square(&merits.iter().flatten().copied().collect::<Vec<_>>());
        let (prior, precision) = (PRIOR_SLOPE * deviation / sources as f64, PRIOR_SLOPE.powi(-2));
        // Whitening first keeps a cluster of similar trials from counting as many.
        let whitened = process.factor.solve(merits.iter().copied());
        let (mut centres, mut columns, mut normal) = (Vec::new(), Vec::<Vec<f64>>::new(), Cholesky::default());
        for feature in process.weights.len() - sources..process.weights.len() {
            let said =
                iter::zip(&process.members, merits).map(|(places, merit)| merit.and(Some(places[feature].into())));
            let centre = mean(&said.clone().flatten().collect::<Vec<f64>>());
            let column = process.factor.solve(said.map(|said| Some(said? - centre)));
            normal.push(columns.iter().map(|other| dot(other, &column)), dot(&column, &column) + precision);
            centres.push(centre);
            columns.push(column);
        }
        let pulls = columns.iter().map(|column| Some(dot(column, &whitened) + precision * prior));
        let slopes = normal.solve_transposed(normal.solve(pulls));
        Self { terms: iter::zip(slopes, centres).collect() }
    }

    /// The trend at a point that has these `places` in the features.
    pub(super) fn at(&self, places: impl DoubleEndedIterator<Item = f32>) -> f64 {
        let terms = iter::zip(self.terms.iter().rev(), places.rev());
        terms.map(|((slope, centre), place)| slope * (f64::from(place) - centre)).sum()
    }

    /// The members' `merits` less the trend.
    pub(super) fn residuals(&self, process: &GaussianProcess, merits: &[Option<f64>]) -> Vec<Option<f64>> {
        let residual = |(places, merit): (&Vec<f32>, &Option<f64>)| Some((*merit)? - self.at(places.iter().copied()));
        iter::zip(&process.members, merits).map(residual).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_true_a_useless_and_a_contrary_source_each_get_their_slope() {
        let (mut rng, mut process) = (Xoshiro256PlusPlus::seed_from_u64(0), GaussianProcess::new(4));
        process.weights[0] = 30.0;
        process.replace_members((0..60).map(|_| (0..4).map(|_| rng.random()).collect()).collect());
        let merits: Vec<_> = process.members.iter().map(|places| Some(f64::from(places[1] - places[3]))).collect();
        let slopes: Vec<f64> = Trend::fit(&process, 3, &merits).terms.iter().map(|&(slope, _)| slope).collect();
        assert!(iter::zip(&slopes, [1.0, 0.0, -1.0]).all(|(slope, truth)| (slope - truth).abs() < 0.1), "{slopes:?}");
    }
}
