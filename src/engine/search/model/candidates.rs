//! Generating candidate points for the model, without listing the space.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::effort::{Effort, PER_CANDIDATE, PER_STEP};
use crate::engine::search::opening::most_novel;
use crate::engine::search::untried::{Untried, moved};
use crate::engine::space::Point;

/// How far along a list of values a neighbour may be, and how many a point may have.
const REACH: usize = 32;
const MAX_NEIGHBOURS: usize = 128;
const INITIAL_DRAWS: usize = 32;
/// Where valid points are rare, one sample can cost as much as thousands elsewhere. So sampling stops after the steps
/// that one trial pays for, clamped to these limits.
const SAMPLING_STEPS: u64 = 100_000;
const MAX_SAMPLING_STEPS: u64 = 10_000_000;

/// The untried points that differ from `point` in one parameter.
pub(super) fn neighbours(untried: &mut Untried, point: &[usize], effort: &mut Effort) -> Vec<Point> {
    let mut moves = untried.moves(point, REACH);
    moves.shuffle(&mut untried.rng);
    moves.truncate(MAX_NEIGHBOURS);
    effort.spend(moves.len() * PER_CANDIDATE);
    moves.into_iter().map(|change| moved(point, change)).filter(|neighbour| untried.has(neighbour)).collect()
}

/// At most `count` untried points: half from anywhere, and half a few changes from one of the `leaders`.
pub(super) fn scattered(untried: &mut Untried, leaders: &[&Point], count: usize, effort: &mut Effort) -> Vec<Point> {
    let mut points = samples(untried, count / 2, effort);
    for leader in leaders.iter().cycle().take(count / 2) {
        let changes = untried.rng.random_range(2..=4);
        points.push(untried.mutated(leader, changes));
    }
    effort.spend(points.len() * PER_CANDIDATE);
    points.retain(|point| untried.has(point));
    points
}

fn samples(untried: &mut Untried, count: usize, effort: &mut Effort) -> Vec<Point> {
    let limit = ((effort.per_trial() / PER_STEP) as u64).clamp(SAMPLING_STEPS, MAX_SAMPLING_STEPS);
    let mut steps = 0;
    let draw = |_| untried.space.sample_within(&mut untried.rng, &mut steps, limit);
    let points = (0..count).map_while(draw).collect();
    effort.spend(steps as usize * PER_STEP);
    points
}

/// The most novel of a few random points.
pub(super) fn initial_point(
    untried: &mut Untried,
    earlier: &[&Point],
    prefer_round: bool,
    effort: &mut Effort,
) -> Option<Point> {
    let mut drawn = samples(untried, INITIAL_DRAWS, effort);
    drawn.retain(|point| untried.has(point));
    most_novel(untried.space, drawn, earlier, prefer_round).filter(|point| untried.take(point))
}
