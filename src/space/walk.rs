//! Backtracking: sets one parameter after another, and tests each constraint as soon as it can be.

use std::ops::Range;

use super::constraint::{Constraint, Group};
use super::{Point, Space};

/// For all the constraints of a walk, at a byte each.
const MOST_VERDICTS: usize = 1 << 23;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outcome {
    Found,
    Exhausted,
    OutOfSteps,
}

pub(super) struct Walk<'a> {
    space: &'a Space,
    levels: Vec<Level<'a>>,
    /// The level being varied; `None` at the end.
    depth: Option<usize>,
    /// How many levels have led to a point since they were entered.
    fruitful: usize,
    /// Only the walk's own parameters mean anything.
    pub point: Point,
}

struct Level<'a> {
    parameter: usize,
    /// The constraints of which this is the last parameter.
    checks: Vec<Check<'a>>,
    /// The nearest level above in the same group. Changing those between cannot cure a dead end here.
    culprit: Option<usize>,
    /// The value indices, with those already tried at the front.
    order: Vec<usize>,
    tried: usize,
}

struct Check<'a> {
    constraint: &'a Constraint,
    /// For each combination of the constraint's own parameters, or empty if they are not remembered.
    verdicts: Vec<Option<bool>>,
}

impl Check<'_> {
    fn passes(&mut self, space: &Space, point: &[usize], spent: &mut u64) -> bool {
        let mut test = || self.constraint.holds(&space.objects, point, spent);
        if self.verdicts.is_empty() {
            return test();
        }
        let mentions = self.constraint.mentions();
        let place = mentions.iter().fold(0, |place, &at| place * space.objects[at].len() + point[at]);
        let verdict = *self.verdicts[place].get_or_insert_with(test);
        *spent += 1;
        verdict
    }
}

/// The way to pick values that visits points in lexicographic order.
pub(super) fn in_order(untried: Range<usize>) -> usize {
    untried.start
}

impl<'a> Walk<'a> {
    /// A walk over `groups`, which share no parameter and are not all empty.
    pub(super) fn new(space: &'a Space, groups: &[Group]) -> Self {
        let mut parameters: Vec<usize> = groups.iter().flat_map(|group| &group.parameters).copied().collect();
        // Parameters with one value go first, where they delay no constraint.
        let rank = |parameter: usize| (space.objects[parameter].len() > 1, parameter);
        parameters.sort_unstable_by_key(|&parameter| rank(parameter));
        let level = |&parameter: &usize| {
            let order = (0..space.objects[parameter].len()).collect();
            Level { parameter, checks: Vec::new(), culprit: None, order, tried: 0 }
        };
        let mut levels: Vec<Level> = parameters.iter().map(level).collect();
        let depth_of = |&parameter: &usize| parameters.partition_point(|&other| rank(other) < rank(parameter));
        for group in groups {
            let mut depths: Vec<usize> = group.parameters.iter().map(depth_of).collect();
            depths.sort_unstable();
            for pair in depths.windows(2) {
                levels[pair[1]].culprit = Some(pair[0]);
            }
            for constraint in group.constraints.iter().map(|&index| &space.constraints[index]) {
                let depth = constraint.mentions().iter().map(depth_of).max().unwrap_or(0);
                levels[depth].checks.push(Check { constraint, verdicts: Vec::new() });
            }
        }
        Self { space, levels, depth: Some(0), fruitful: 0, point: vec![0; space.objects.len()] }
    }

    /// Tests each constraint only once for the same values of its own parameters, which pays on a long walk.
    pub(super) fn remembering(mut self) -> Self {
        let mut room = MOST_VERDICTS;
        for check in self.levels.iter_mut().flat_map(|level| &mut level.checks) {
            let mut sizes = check.constraint.mentions().iter().map(|&at| self.space.objects[at].len());
            if let Some(combinations) = sizes.try_fold(1, usize::checked_mul).filter(|&product| product <= room) {
                (check.verdicts, room) = (vec![None; combinations], room - combinations);
            }
        }
        self
    }

    pub(super) fn restart(&mut self) {
        self.enter(0);
    }

    /// Moves to the next valid point, unless `spent` reaches `limit` first. `pick` chooses among untried values.
    pub(super) fn advance(
        &mut self,
        mut pick: impl FnMut(Range<usize>) -> usize,
        spent: &mut u64,
        limit: u64,
    ) -> Outcome {
        while let Some(depth) = self.depth {
            let level = &mut self.levels[depth];
            if level.tried == level.order.len() {
                self.depth = if depth < self.fruitful { depth.checked_sub(1) } else { level.culprit };
                continue;
            }
            if *spent >= limit {
                return Outcome::OutOfSteps;
            }
            *spent += 1;
            let picked = pick(level.tried..level.order.len());
            level.order.swap(level.tried, picked);
            self.point[level.parameter] = level.order[level.tried];
            level.tried += 1;
            if level.checks.iter_mut().all(|check| check.passes(self.space, &self.point, spent)) {
                if depth + 1 == self.levels.len() {
                    self.fruitful = self.levels.len();
                    return Outcome::Found;
                }
                self.enter(depth + 1);
            }
        }
        Outcome::Exhausted
    }

    fn enter(&mut self, depth: usize) {
        self.depth = Some(depth);
        self.levels[depth].tried = 0;
        self.fruitful = self.fruitful.min(depth);
    }
}
