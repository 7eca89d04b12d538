//! The strategies that ignore scores.

use std::collections::HashSet;

use rand::rngs::Xoshiro256PlusPlus;

use super::Strategy;
use crate::space::{Point, Space};

/// This many repeats in a row mean that few points are left, and listing them is quicker.
const DRAWS: usize = 32;

pub(super) struct Exhaustive<'a> {
    points: Box<dyn Iterator<Item = Point> + 'a>,
    seen: HashSet<Point>,
}

impl<'a> Exhaustive<'a> {
    pub(super) fn new(space: &'a Space) -> Self {
        Self { points: Box::new(space.points()), seen: HashSet::new() }
    }
}

impl Strategy for Exhaustive<'_> {
    fn ask(&mut self) -> Option<Point> {
        self.points.find(|point| self.seen.insert(point.clone()))
    }

    fn tell(&mut self, point: &[usize], _: Option<f64>) {
        self.seen.insert(point.to_vec());
    }
}

pub(super) struct Random<'a> {
    space: &'a Space,
    pub rng: Xoshiro256PlusPlus,
    rest: Exhaustive<'a>,
}

impl<'a> Random<'a> {
    pub(super) fn new(space: &'a Space, rng: Xoshiro256PlusPlus) -> Self {
        Self { space, rng, rest: Exhaustive::new(space) }
    }

    /// Whether `point` is new, which it is no longer afterwards.
    pub(super) fn claim(&mut self, point: &[usize]) -> bool {
        self.rest.seen.insert(point.to_vec())
    }
}

impl Strategy for Random<'_> {
    fn ask(&mut self) -> Option<Point> {
        let drawn = (0..DRAWS).find_map(|_| self.space.sample(&mut self.rng).filter(|point| self.claim(point)));
        drawn.or_else(|| self.rest.ask())
    }

    fn tell(&mut self, point: &[usize], score: Option<f64>) {
        self.rest.tell(point, score);
    }
}
