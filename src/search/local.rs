//! Best-first local search: change one parameter of the best point that still has untried neighbours.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::Strategy;
use super::unguided::Random;
use crate::space::{Point, Space};

/// One proposal in this many changes several parameters at once, to get out of a local minimum.
const LEAP_EVERY: usize = 6;
const LEAP_CHANGES: usize = 3;
/// In a long list of values, a neighbour is within this many places.
const REACH: usize = 7;
const REPAIR_ATTEMPTS: usize = 64;

pub(super) struct Local<'a> {
    space: &'a Space,
    random: Random<'a>,
    starts: std::vec::IntoIter<Point>,
    /// The points that may have untried neighbours, with the best last.
    frontier: Vec<(f64, Point)>,
    asked: usize,
}

impl<'a> Local<'a> {
    pub(super) fn new(space: &'a Space, starts: Vec<Point>, rng: Xoshiro256PlusPlus) -> Self {
        Self { space, random: Random::new(space, rng), starts: starts.into_iter(), frontier: Vec::new(), asked: 0 }
    }

    /// An untried neighbour of `point`, nearer values first.
    fn step(&mut self, point: &[usize]) -> Option<Point> {
        let mut moves: Vec<(usize, usize)> = Vec::new();
        for (parameter, (&at, listed)) in point.iter().zip(self.space.parameters()).enumerate() {
            let near = at.saturating_sub(REACH)..listed.values.len().min(at + REACH + 1);
            moves.extend(near.filter(|&value| value != at).map(|value| (parameter, value)));
        }
        moves.shuffle(&mut self.random.rng);
        moves.sort_by_key(|&(parameter, value)| value.abs_diff(point[parameter]).min(3));
        moves.into_iter().find_map(|(parameter, value)| {
            let mut neighbour = point.to_vec();
            neighbour[parameter] = value;
            (self.space.contains(&neighbour) && self.random.claim(&neighbour)).then_some(neighbour)
        })
    }

    /// An untried valid point that differs from `point` in at most `changes` parameters.
    fn leap(&mut self, point: &[usize], changes: usize) -> Option<Point> {
        let parameters = self.space.parameters();
        (0..REPAIR_ATTEMPTS).find_map(|_| {
            let mut landed = point.to_vec();
            for _ in 0..changes.min(parameters.len()) {
                let parameter = self.random.rng.random_range(0..parameters.len());
                landed[parameter] = self.random.rng.random_range(0..parameters[parameter].values.len());
            }
            (self.space.contains(&landed) && self.random.claim(&landed)).then_some(landed)
        })
    }

    fn start(&mut self) -> Option<Point> {
        while let Some(start) = self.starts.next() {
            let valid = if self.space.contains(&start) {
                self.random.claim(&start).then_some(start)
            } else {
                self.leap(&start, 1)
            };
            if valid.is_some() {
                return valid;
            }
        }
        None
    }

    fn descend(&mut self) -> Option<Point> {
        self.asked += 1;
        while let Some((_, best)) = self.frontier.last().cloned() {
            let leap = if self.asked.is_multiple_of(LEAP_EVERY) { self.leap(&best, LEAP_CHANGES) } else { None };
            if let Some(next) = leap.or_else(|| self.step(&best)) {
                return Some(next);
            }
            self.frontier.pop();
        }
        None
    }
}

impl Strategy for Local<'_> {
    fn ask(&mut self) -> Option<Point> {
        self.start().or_else(|| self.descend()).or_else(|| self.random.ask())
    }

    fn tell(&mut self, point: &[usize], score: Option<f64>) {
        self.random.tell(point, score);
        if let Some(score) = score {
            let place = self.frontier.partition_point(|(other, _)| *other > score);
            self.frontier.insert(place, (score, point.to_vec()));
        }
    }
}
