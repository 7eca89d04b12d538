//! Running strategies against recordings in place of hardware.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rand::distr::Open01;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal};

use super::recording::{self, Recording};
use super::start_from::EarlierTimes;
use crate::base::config::Named;
use crate::base::error::Result;
use crate::engine::report::convergence::{Comparison, Curve, Estimate, FILES, Standing};
use crate::engine::search::{Borrowed, Method, SearchOptions};
use crate::engine::space::Shard;
use crate::engine::stats::mean;

/// The cost in seconds that strategies are told for every evaluation. It is about that of a large kernel's trial.
const TRIAL_S: f64 = 1.0;
/// The points of a plotted curve.
const CURVE_POINTS: usize = 100;

/// The settings of a replay. No list or range in it is empty, except `start_from`.
pub(crate) struct Replay {
    pub recordings: Vec<PathBuf>,
    pub start_from: Vec<PathBuf>,
    pub strategies: Vec<Method>,
    pub evaluations: BTreeSet<usize>,
    pub seeds: Range<u64>,
    /// The standard deviation of what is added to the logarithm of each time.
    pub noise: f64,
    /// The number of shards. Each shard makes the full number of evaluations in its own part of the space.
    pub shards: usize,
    pub out: Option<PathBuf>,
}

/// A recording, with the times that its searches start from.
struct Case {
    recording: Recording,
    sources: Vec<Borrowed>,
}

/// One strategy on one recording with one seed.
struct Attempt {
    /// The fraction of the optimum at each mark.
    fractions: Vec<f64>,
    proposals: usize,
    took: Duration,
}

impl Replay {
    pub(crate) fn run(&self) -> Result<Comparison> {
        let files = self.recordings.iter().map(|path| recording::read(path)).collect::<Result<Vec<_>>>()?;
        let cases = files.into_iter().flatten().map(|recording| self.case(recording)).collect::<Result<Vec<_>>>()?;
        if let Some(out) = &self.out {
            crate::base::files::create_folder(out)?;
            crate::base::outputs::check(out, FILES)?;
        }
        let most = self.evaluations.last().copied().unwrap_or(1);
        let mut marks = self.evaluations.clone();
        marks.extend((1..=CURVE_POINTS).map(|point| (most * point).div_ceil(CURVE_POINTS)));
        let comparison = Comparison {
            evaluations: self.evaluations.iter().copied().collect(),
            seeds: self.seeds.clone(),
            noise: self.noise,
            shards: self.shards,
            start_from: self.start_from.iter().map(|path| path.display().to_string()).collect(),
            standings: self.strategies.iter().map(|&method| self.standing(method, &cases, &marks)).collect(),
        };
        self.out.iter().try_for_each(|out| comparison.write(out))?;
        Ok(comparison)
    }

    fn case(&self, recording: Recording) -> Result<Case> {
        let Recording { kernel, key, space, .. } = &recording;
        // A recording has no default, so each parameter's first value stands in.
        let (default, mut sources) = (vec![0; space.parameters().len()], Vec::new());
        for path in &self.start_from {
            let nearest = EarlierTimes::read(path, kernel.as_deref())?.nearest(key, space)?;
            sources.extend(nearest.iter().map(|source| source.onto(space, &default)));
        }
        Ok(Case { recording, sources })
    }

    fn standing(&self, method: Method, cases: &[Case], marks: &BTreeSet<usize>) -> Standing {
        let with_seed = |seed| cases.iter().map(|case| self.attempt(method, case, seed, marks)).collect();
        let by_seed: Vec<Vec<Attempt>> = self.seeds.clone().into_par_iter().map(with_seed).collect();
        // Average within each seed first, so that the standard error is valid even if a seed is lucky everywhere.
        let curve = |recordings: Range<usize>| -> Curve {
            let at = |place: usize, attempts: &[Attempt]| {
                mean(&attempts[recordings.clone()].iter().map(|attempt| attempt.fractions[place]).collect::<Vec<_>>())
            };
            let over_seeds = |place| estimate(&by_seed.iter().map(|attempts| at(place, attempts)).collect::<Vec<_>>());
            marks.iter().enumerate().map(|(place, &mark)| (mark, over_seeds(place))).collect()
        };
        let took: Duration = by_seed.iter().flatten().map(|attempt| attempt.took).sum();
        let proposals: usize = by_seed.iter().flatten().map(|attempt| attempt.proposals).sum();
        Standing {
            strategy: method.name(),
            overall: curve(0..cases.len()),
            recordings: (0..).zip(cases).map(|(at, case)| (case.recording.name.clone(), curve(at..at + 1))).collect(),
            proposal_ms: 1e3 * took.as_secs_f64() / proposals as f64,
        }
    }

    /// The best of what the shards find.
    fn attempt(&self, method: Method, case: &Case, seed: u64, marks: &BTreeSet<usize>) -> Attempt {
        let mut all = Attempt { fractions: vec![0.0; marks.len()], proposals: 0, took: Duration::ZERO };
        for shard in Shard::all(self.shards) {
            let one = self.search(method, case, shard, shard.seed(seed), marks);
            all.fractions.iter_mut().zip(one.fractions).for_each(|(best, fraction)| *best = best.max(fraction));
            (all.proposals, all.took) = (all.proposals + one.proposals, all.took + one.took);
        }
        all
    }

    /// Runs one search. The strategy sees only the times that it asks for, with noise, and is scored on the true times.
    fn search(
        &self,
        method: Method,
        Case { recording, sources }: &Case,
        shard: Shard,
        seed: u64,
        marks: &BTreeSet<usize>,
    ) -> Attempt {
        let part = (shard != Shard::WHOLE).then(|| recording.space.part(shard));
        let options = SearchOptions { seed, sources: sources.clone(), ..SearchOptions::default() };
        let began = Instant::now();
        let mut strategy = method.strategy(part.as_ref().unwrap_or(&recording.space), options);
        // The complement gives the noise a stream of its own.
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(!seed);
        let (mut fractions, mut proposals, mut best) = (Vec::new(), 0, f64::INFINITY);
        for &mark in marks {
            while proposals < mark
                && let Some(point) = strategy.ask()
            {
                let (time, luck) = (recording.time(&point), Normal::standard().inverse_cdf(rng.sample(Open01)));
                strategy.tell(&point, time.map(|time| time * (self.noise * luck).exp()), TRIAL_S);
                (proposals, best) = (proposals + 1, best.min(time.unwrap_or(best)));
            }
            fractions.push(recording.optimum / best);
        }
        Attempt { fractions, proposals, took: began.elapsed() }
    }
}

fn estimate(values: &[f64]) -> Estimate {
    let (mean, count) = (mean(values), values.len() as f64);
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    Estimate { mean, error: (values.len() > 1).then(|| (squares / (count - 1.0) / count).sqrt()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_standard_error_needs_two_seeds() {
        assert_eq!(estimate(&[1.0, 3.0]), Estimate { mean: 2.0, error: Some(1.0) });
        assert_eq!(estimate(&[1.0]).error, None);
    }
}
