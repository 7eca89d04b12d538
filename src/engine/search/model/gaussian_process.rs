//! A Gaussian process, and the fitting of its feature weights and noise. Its training points are called members.

use std::iter;

use super::cholesky::{Cholesky, dot};
use super::features::{correlation, correlation_slope, distance, gap};

/// Before any score, each feature is thought to matter a little and the noise to be small.
const PRIOR_WEIGHT: f32 = 0.15;
const PRIOR_NOISE: f32 = 0.01;
/// The prior's standard deviation for the logarithm of a weight or of the noise, and the most that this may move.
const PRIOR_DEVIATION: f64 = 1.5;
const MAX_LOG_OFFSET: f64 = 5.0;
/// Each fit starts from the last one's result, so a few steps are enough.
pub(super) const FITTING_STEPS: usize = 6;
const FIRST_STRIDE: f64 = 0.4;

pub(super) struct GaussianProcess {
    /// One for each feature.
    pub weights: Vec<f32>,
    /// The variance of a score's error, over that of the signal.
    pub noise: f32,
    /// Where each member lies in each feature.
    pub members: Vec<Vec<f32>>,
    /// The Cholesky factor of the members' covariance matrix.
    pub factor: Cholesky,
}

impl GaussianProcess {
    pub(super) fn new(features: usize) -> Self {
        Self {
            weights: vec![PRIOR_WEIGHT; features],
            noise: PRIOR_NOISE,
            members: Vec::new(),
            factor: Cholesky::default(),
        }
    }

    pub(super) fn add(&mut self, places: Vec<f32>) {
        let covariances = self.members.iter().map(|other| correlation(distance(&self.weights, other, &places)).into());
        self.factor.push(covariances, (1.0 + self.noise).into());
        self.members.push(places);
    }

    pub(super) fn replace_members(&mut self, members: Vec<Vec<f32>>) {
        self.members.clear();
        self.factor = Cholesky::default();
        members.into_iter().for_each(|places| self.add(places));
    }

    /// Moves the weights and the noise towards those that make the members' values of all `targets` likeliest. It steps
    /// by the sign of each slope (Rprop), which needs no line search.
    pub(super) fn fit(&mut self, targets: &[Vec<f64>]) {
        let mut strides = vec![FIRST_STRIDE; self.weights.len() + 1];
        let mut rose = vec![None; strides.len()];
        for _ in 0..FITTING_STEPS {
            let slopes = self.loss_gradient(targets);
            let settings = self.weights.iter_mut().zip(iter::repeat(PRIOR_WEIGHT));
            for (at, (setting, usual)) in settings.chain([(&mut self.noise, PRIOR_NOISE)]).enumerate() {
                let offset = f64::from(*setting / usual).ln();
                let rises = slopes[at] * f64::from(*setting) + offset / PRIOR_DEVIATION.powi(2) < 0.0;
                strides[at] *= rose[at].replace(rises).map_or(1.0, |rose| if rose == rises { 1.2 } else { 0.5 });
                let offset = offset + if rises { strides[at] } else { -strides[at] };
                *setting = usual * offset.clamp(-MAX_LOG_OFFSET, MAX_LOG_OFFSET).exp() as f32;
            }
            let members = std::mem::take(&mut self.members);
            self.replace_members(members);
        }
    }

    /// The derivatives of the negative log likelihood by each weight and then the noise, at the best signal variance.
    fn loss_gradient(&self, targets: &[Vec<f64>]) -> Vec<f64> {
        let solved = |target: &Vec<f64>| {
            let whitened = self.factor.solve(target.iter().copied().map(Some));
            (dot(&whitened, &whitened) / target.len() as f64 + f64::EPSILON, self.factor.solve_transposed(whitened))
        };
        let (solved, inverse): (Vec<_>, _) = (targets.iter().map(solved).collect(), self.factor.inverse());
        let by_covariance = |a: usize, b: usize| {
            let shared = dot(&inverse[a], &inverse[b][a - b..]);
            solved.iter().map(|(variance, alphas)| shared - alphas[a] * alphas[b] / variance).sum::<f64>()
        };
        let (mut by_weight, mut by_noise) = (vec![0.0; self.weights.len()], 0.0);
        for (a, here) in self.members.iter().enumerate() {
            for (b, there) in self.members[..a].iter().enumerate() {
                let by_distance = by_covariance(a, b) as f32 * correlation_slope(distance(&self.weights, here, there));
                for (slope, (&here, &there)) in iter::zip(&mut by_weight, iter::zip(here, there)) {
                    *slope += f64::from(by_distance * gap(here, there));
                }
            }
            by_noise += by_covariance(a, a) / 2.0;
        }
        by_weight.push(by_noise);
        by_weight
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn fitted(noise: f32) -> GaussianProcess {
        let (mut rng, mut process) = (Xoshiro256PlusPlus::seed_from_u64(0), GaussianProcess::new(2));
        process.replace_members((0..60).map(|_| vec![rng.random(), rng.random()]).collect());
        let target = |places: &Vec<f32>| f64::from((5.0 * places[0]).sin() + noise * rng.random_range(-1.0..1.0));
        let targets: Vec<f64> = process.members.iter().map(target).collect();
        (0..3).for_each(|_| process.fit(std::slice::from_ref(&targets)));
        process
    }

    #[test]
    fn fitting_finds_the_aspect_that_matters_and_the_noise() {
        let (clean, noisy) = (fitted(0.0), fitted(0.5));
        assert!(clean.weights[0] > 100.0 * clean.weights[1] && noisy.weights[0] > 10.0 * noisy.weights[1]);
        assert!(clean.noise < 0.001 && noisy.noise > 0.03, "{} and {}", clean.noise, noisy.noise);
    }
}
