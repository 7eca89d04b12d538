use std::collections::HashSet;
use std::iter;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::base::expression::Variables;
use crate::engine::space::SpaceFile;

pub(super) fn space(text: &str) -> Space {
    let file = SpaceFile::parse("test", text).unwrap();
    file.resolve(&Variables::default()).unwrap()
}

/// `count` parameters, each with the values `0..size`.
fn grid(count: usize, size: usize) -> Space {
    space(&format!("[parameters]\n{}", (0..count).map(|at| format!("p{at} = 'range({size})'\n")).collect::<String>()))
}

/// Has its minimum where every index is 5.
fn bowl(point: &[usize]) -> f64 {
    1.0 + point.iter().map(|&index| index.abs_diff(5) as f64).sum::<f64>()
}

fn begin(method: Method, space: &Space, seed: u64) -> Box<dyn Strategy + '_> {
    method.strategy(
        space,
        SearchOptions { seed, starts: vec![vec![0; space.parameters().len()]], ..SearchOptions::default() },
    )
}

/// `outcome` gives a point's score and seconds.
fn proposals(
    mut strategy: Box<dyn Strategy + '_>,
    mut outcome: impl FnMut(&[usize]) -> (Option<f64>, f64),
) -> impl Iterator<Item = Point> {
    iter::from_fn(move || {
        let point = strategy.ask()?;
        let (score, seconds) = outcome(&point);
        strategy.tell(&point, score, seconds);
        Some(point)
    })
}

#[test]
fn every_strategy_proposes_each_valid_point_once_and_then_stops() {
    let space = space("constraints = ['a > b']\n[parameters]\na = 'range(7)'\nb = 'range(5)'\nc = ['x', 'y']");
    let landscapes: [fn(&[usize]) -> _; 3] = [|point| (point[0] != 3).then(|| bowl(point)), |_| Some(1.0), |_| None];
    for (&(method, name), score) in Method::NAMES.iter().flat_map(|method| iter::repeat(method).zip(landscapes)) {
        let run = |seed| proposals(begin(method, &space, seed), |point| (score(point), 0.1)).collect::<Vec<_>>();
        assert_eq!(run(1).len(), 40, "{name}");
        assert_eq!(HashSet::<Point>::from_iter(run(1)), space.points().collect(), "{name}");
        assert_eq!(run(1), run(1), "{name}");
        assert_eq!(run(1) == run(2), method == Method::Exhaustive, "{name}");
    }
}

#[test]
fn every_strategy_finds_each_point_of_a_sparse_space_at_the_first_asking() {
    let sizes: String = "abcde".chars().map(|name| format!("{name} = 'range(1, 1001)'\n")).collect();
    let space = space(&format!("constraints = ['a + b + c + d + e == 4997']\n[parameters]\n{sizes}"));
    for &(method, name) in Method::NAMES {
        assert_eq!(proposals(begin(method, &space, 0), |point| (Some(bowl(point)), 0.01)).count(), 35, "{name}");
    }
}

#[test]
fn every_strategy_returns_from_a_space_that_it_cannot_fathom() {
    let sizes: String = "abcde".chars().map(|name| format!("{name} = 'range(1000)'\n")).collect();
    let needle = "len(range(a + b + c + d + e, 50000)) == 50000";
    let space = space(&format!("constraints = ['{needle}']\n[parameters]\n{sizes}[default]"));
    assert_eq!(space.count_while(&|| false), None);
    for &(method, name) in Method::NAMES {
        let mut strategy = begin(method, &space, 0);
        strategy.tell(&[0; 5], Some(1.0), 1.0);
        assert!(strategy.ask().is_none() && !strategy.is_exhausted(), "{name}");
    }
}

#[test]
fn what_was_told_is_not_proposed() {
    let space = space("[parameters]\na = [1, 2, 3]");
    for &(method, name) in Method::NAMES {
        let mut strategy = begin(method, &space, 0);
        strategy.tell(&[0], Some(1.0), 1.0);
        strategy.tell(&[2], None, 1.0);
        assert_eq!((strategy.ask(), strategy.ask()), (Some(vec![1]), None), "{name}");
        assert!(strategy.is_exhausted(), "{name}");
    }
}

#[test]
fn batches_are_distinct_and_still_find_the_best_though_some_points_are_never_told() {
    let space = grid(4, 8);
    for (method, batches) in [(Method::Model, 12), (Method::Genetic, 50), (Method::Local, 50)] {
        let (mut strategy, mut asked) = (begin(method, &space, 0), HashSet::new());
        for _ in 0..batches {
            let batch: Vec<Point> = (0..8).map(|_| strategy.ask().unwrap()).collect();
            batch[1..].iter().rev().for_each(|point| strategy.tell(point, Some(bowl(point)), 1.0));
            asked.extend(batch);
        }
        assert!(asked.len() == 8 * batches && asked.contains(&vec![5; 4]), "{method:?}");
    }
}

#[test]
fn the_guided_strategies_descend_a_bowl_of_a_trillion_points() {
    let space = grid(12, 10);
    for (method, trials) in [(Method::Model, 250), (Method::Genetic, 2000), (Method::Local, 2000)] {
        let mut points = proposals(begin(method, &space, 0), |point| (Some(bowl(point)), 1.0)).take(trials);
        assert!(points.any(|point| bowl(&point) <= 4.0), "{method:?}");
    }
}

#[test]
fn the_model_sees_through_noise_failures_and_names() {
    let space =
        space("[parameters]\na = 'range(10)'\nb = 'range(10)'\nc = 'range(10)'\nd = ['u', 'v', 'w', 'x', 'y', 'z']");
    for seed in 0..5 {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let time = |point: &[usize]| (5.0 + bowl(&point[..3])) * [1.5, 2.0, 1.0, 3.0, 1.4, 1.8][point[3]];
        let outcome = |point: &[usize]| ((point[0] < 7).then(|| time(point) * rng.random_range(0.9..1.1)), 1.0);
        assert!(proposals(begin(Method::Model, &space, seed), outcome).take(100).any(|point| point == [5, 5, 5, 2]));
    }
}

#[test]
fn the_model_spends_less_on_dear_trials_that_are_no_better() {
    let space = grid(4, 8);
    let in_upper_half = |seconds: f64| -> usize {
        let outcome = |point: &[usize]| (Some(bowl(&point[1..])), if point[0] >= 4 { seconds } else { 1.0 });
        let run = |seed| proposals(begin(Method::Model, &space, seed), outcome).take(50);
        (0..6).flat_map(run).filter(|point| point[0] >= 4).count()
    };
    let (dear, cheap) = (in_upper_half(100.0), in_upper_half(1.0));
    assert!(5 * dear < 4 * cheap, "{dear} and {cheap}");
}

/// The `points` of `space` as a source, with the times that `time` gives.
fn borrowed(
    space: &Space,
    points: impl Iterator<Item = Point>,
    mut time: impl FnMut(&[usize]) -> Option<f64>,
) -> Borrowed {
    let rows: Vec<_> = points.map(|point| (space.config(&point), time(&point))).collect();
    Source::of(rows.iter().map(|(config, time)| (config, *time))).onto(space, &vec![0; space.parameters().len()])
}

fn begin_from(method: Method, space: &Space, seed: u64, sources: Vec<Borrowed>) -> Box<dyn Strategy + '_> {
    method.strategy(space, SearchOptions { seed, sources, ..SearchOptions::default() })
}

/// The mean number of trials that the model needs to find the least `time`, up to 60.
fn trials_to_best(space: &Space, sources: &[Borrowed], time: impl Fn(&[usize]) -> f64) -> usize {
    let least = space.points().map(|point| time(&point)).fold(f64::INFINITY, f64::min);
    let run =
        |seed| proposals(begin_from(Method::Model, space, seed, sources.into()), |point| (Some(time(point)), 1.0));
    (0..4).map(|seed| 1 + run(seed).take(59).take_while(|point| time(point) > least).count()).sum::<usize>() / 4
}

/// From 0 to 1, and unrelated from one point to the next.
fn roughness(point: &[usize]) -> f64 {
    Xoshiro256PlusPlus::seed_from_u64(point.iter().fold(0, |seed, &index| 10 * seed + index as u64)).random()
}

#[test]
fn the_guided_strategies_start_from_a_source_and_the_others_ignore_it() {
    let space = grid(2, 8);
    let source = borrowed(&space, space.points(), |point| Some(bowl(point)));
    for &(method, name) in Method::NAMES {
        let run = |sources| proposals(begin_from(method, &space, 0, sources), |_| (Some(1.0), 0.1)).collect::<Vec<_>>();
        let warm = run(vec![source.clone()]);
        assert_eq!(warm.len(), 64, "{name}");
        if matches!(method, Method::Random | Method::Exhaustive) {
            assert_eq!(warm, run(Vec::new()), "{name}");
        } else {
            assert!(warm[0] == [5, 5] && warm[..6].iter().all(|point| bowl(point) <= 4.0), "{name}: {warm:?}");
        }
    }
}

#[test]
fn the_model_learns_from_a_source_whose_leaders_are_slow_here() {
    let space = grid(3, 8);
    // The two machines share a roughness that no model could predict, and prefer opposite ends of one parameter.
    let time = |point: &[usize], best: usize| 1.0 + 0.2 * point[0].abs_diff(best) as f64 + roughness(point);
    let source = borrowed(&space, space.points(), |point| Some(time(point, 0)));
    let strategy = begin_from(Method::Model, &space, 0, vec![source]);
    let tried: Vec<Point> = proposals(strategy, |point| (Some(time(point, 7)), 1.0)).take(35).collect();
    // By chance, one trial in ten would be so smooth.
    let good = tried.iter().filter(|point| point[0] == 7 && roughness(point) < 0.1).count();
    assert!(tried[0][0] == 0 && good >= 5, "{tried:?}");
}

#[test]
fn the_model_recovers_from_a_misleading_source() {
    let space = grid(3, 8);
    let cold = trials_to_best(&space, &[], bowl);
    for time in [|point: &[usize]| bowl(point).recip(), |point: &[usize]| 1.0 + roughness(point)] {
        let misled = trials_to_best(&space, &[borrowed(&space, space.points(), |point| Some(time(point)))], bowl);
        assert!(misled <= cold + 8, "{misled} and {cold}");
    }
}

#[test]
fn a_source_that_says_nothing_or_breaks_the_constraints_does_no_harm() {
    let space = space("constraints = ['p0 < 4']\n[parameters]\np0 = 'range(8)'\np1 = 'range(8)'");
    let landscapes: [fn(&[usize]) -> _; 3] = [|_| None, |_| Some(1.0), |point| (point[0] >= 4).then(|| bowl(point))];
    let sources = landscapes.map(|time| borrowed(&space, grid(2, 8).points(), time));
    let tried = proposals(begin_from(Method::Model, &space, 0, sources.into()), |point| (Some(bowl(point)), 1.0));
    let mut tried: Vec<Point> = tried.collect();
    tried.sort();
    assert_eq!(tried, space.points().collect::<Vec<_>>());
}
