//! Searching under a limit and for a front, on the compressors that `benches/front` has recorded in full.

use std::collections::HashMap;

use super::tests::space;
use super::*;
use crate::base::config::Config;
use crate::base::text::joined;
use crate::engine::stats::{mean, quantile};

/// Unoptimised code is many times slower.
const SEEDS: u64 = if cfg!(debug_assertions) { 1 } else { 100 };

struct Compressor {
    name: &'static str,
    space: Space,
    /// The logarithms of each configuration's time and size.
    costs: HashMap<Point, [f64; 2]>,
}

impl Compressor {
    fn read(name: &'static str) -> Self {
        let path = format!("{}/benches/front/{name}.csv", env!("CARGO_MANIFEST_DIR"));
        let rows = csv::Reader::from_path(path).unwrap().into_deserialize::<(String, f64, f64)>().map(Result::unwrap);
        let rows: Vec<(Config, _)> =
            rows.map(|(case, speedup, bytes)| (case.parse().unwrap(), [-speedup.ln(), bytes.ln()])).collect();
        let parameter = |(name, _)| {
            let mut values = Vec::new();
            rows.iter().for_each(|(config, _)| values.extend(config.get(name).filter(|value| !values.contains(value))));
            format!("{name} = [{}]", joined(values.iter().map(|value| value.literal()), ", "))
        };
        let space = space(&format!("[parameters]\n{}", joined(rows[0].0.iter().map(parameter), "\n")));
        let costs = rows.iter().map(|(config, costs)| (space.point(config).unwrap(), *costs)).collect();
        Self { name, space, costs }
    }

    /// The costs of what a search tries in a quarter of the space. It starts at the first value of each parameter.
    fn search(&self, method: Method, seed: u64, tradeoff: impl Fn([f64; 2]) -> Tradeoff) -> Vec<[f64; 2]> {
        let starts = vec![vec![0; self.space.parameters().len()]];
        let mut strategy = method.strategy(&self.space, SearchOptions { seed, starts, ..SearchOptions::default() });
        let mut front = Front::default();
        let trial = |_| {
            let point = strategy.ask().unwrap();
            front.tell(&mut *strategy, &point, Some(tradeoff(self.costs[&point])), 1.0);
            self.costs[&point]
        };
        (0..self.costs.len() / 4).map(trial).collect()
    }
}

/// The points that no other dominates, from the fastest.
fn front(mut points: Vec<[f64; 2]>) -> Vec<[f64; 2]> {
    points.sort_by(|a, b| a.partial_cmp(b).unwrap());
    points.dedup_by(|later, kept| later[1] >= kept[1]);
    points
}

/// The area that `points` dominate, up to `reference`.
fn hypervolume(points: Vec<[f64; 2]>, reference: [f64; 2]) -> f64 {
    let inside = front(points).into_iter().filter(|point| dominates(point, &reference));
    inside
        .fold((0.0, reference[1]), |(area, above), [time, size]| (area + (reference[0] - time) * (above - size), size))
        .0
}

#[test]
fn the_hypervolume_of_a_staircase_is_its_area() {
    assert_eq!(hypervolume(vec![[2.0, 1.0], [1.0, 3.0], [3.0, 3.0], [0.0, 9.0]], [4.0, 4.0]), 7.0);
}

#[test]
fn a_quarter_of_the_evaluations_finds_most_of_the_front() {
    for compressor in ["zlib", "zstd"].map(Compressor::read) {
        let truth = front(compressor.costs.values().copied().collect());
        let reference = [truth[truth.len() - 1][0], truth[0][1]];
        let [auto, random] = [Method::Auto, Method::Random].map(|method| {
            let found =
                |seed| compressor.search(method, seed, |costs| Tradeoff { costs: costs.into(), excesses: Vec::new() });
            let share = |seed| hypervolume(found(seed), reference) / hypervolume(truth.clone(), reference);
            (0..SEEDS).map(share).collect::<Vec<_>>()
        });
        let figures = |shares: &[f64]| {
            let reached = shares.iter().filter(|&&share| share >= 0.95).count();
            format!("{:.3} (lowest {:.3}, {reached} seeds reach 0.95)", mean(shares), quantile(shares, 0.0))
        };
        println!("{}, front of {}: auto {}, random {}", compressor.name, truth.len(), figures(&auto), figures(&random));
        assert!(mean(&auto) >= 0.95 && mean(&auto) > mean(&random));
    }
}

#[test]
fn the_best_under_a_size_limit_is_found_more_often_than_at_random_and_with_fewer_rejections() {
    for compressor in ["zlib", "zstd"].map(Compressor::read) {
        let sizes: Vec<f64> = compressor.costs.values().map(|costs| costs[1]).collect();
        let mut totals = [[0; 2]; 2];
        for share in [0.1, 0.25, 0.5] {
            let limit = quantile(&sizes, share);
            let best = compressor
                .costs
                .values()
                .filter(|costs| costs[1] <= limit)
                .map(|costs| costs[0])
                .fold(f64::MAX, f64::min);
            let tradeoff =
                |[time, size]: [f64; 2]| Tradeoff { costs: vec![time], excesses: vec![size.exp() - limit.exp()] };
            for (method, [all_found, all_rejected]) in [Method::Auto, Method::Random].into_iter().zip(&mut totals) {
                let runs: Vec<_> = (0..SEEDS).map(|seed| compressor.search(method, seed, tradeoff)).collect();
                let found =
                    runs.iter().filter(|run| run.iter().any(|costs| costs[0] == best && costs[1] <= limit)).count();
                let rejected = runs.iter().flatten().filter(|costs| costs[1] > limit).count();
                let percent = 100 * rejected / runs.iter().flatten().count();
                println!(
                    "{}, {share} feasible: {} finds the best {found} times, {percent}% rejected",
                    compressor.name,
                    method.name()
                );
                (*all_found, *all_rejected) = (*all_found + found, *all_rejected + rejected);
            }
        }
        let [[found, rejected], [found_at_random, rejected_at_random]] = totals;
        assert!(found > found_at_random && rejected < rejected_at_random);
    }
}

#[test]
fn every_strategy_goes_through_a_space_in_which_nothing_is_feasible() {
    let space = space("[parameters]\na = 'range(6)'\nb = 'range(5)'");
    for &(method, name) in Method::NAMES {
        let (mut strategy, mut front, mut tried) =
            (method.strategy(&space, SearchOptions::default()), Front::default(), 0);
        while let Some(point) = strategy.ask() {
            let tradeoff = Tradeoff { costs: vec![0.0, point[0] as f64], excesses: vec![1.0, -(point[1] as f64)] };
            front.tell(&mut *strategy, &point, Some(tradeoff).filter(|_| point[0] != 3), 1.0);
            tried += 1;
        }
        assert_eq!(tried, 30, "{name}");
    }
}
