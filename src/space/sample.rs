//! Random points, without listing the space.

use std::slice;

use rand::{Rng, RngExt};

use super::Space;
use super::constraint::Group;
use super::walk::{Outcome, Walk};

/// For drawing the whole of one group at random until it is valid.
const REJECTION_STEPS: u64 = 100_000;
/// For all the backtracking behind one point.
const BACKTRACKING_STEPS: u64 = 20_000_000;
const FIRST_ATTEMPT_STEPS: u64 = 1_000;

/// Sets the parameters of `group` in `point` to valid values, and says whether it could.
pub(super) fn draw(space: &Space, group: &Group, rng: &mut impl Rng, point: &mut [usize], spent: &mut u64) -> bool {
    by_rejection(space, group, rng, point, spent) || by_backtracking(space, group, rng, point, spent)
}

/// Uniform, but hopeless where valid points are rare.
fn by_rejection(space: &Space, group: &Group, rng: &mut impl Rng, point: &mut [usize], spent: &mut u64) -> bool {
    let limit = *spent + REJECTION_STEPS;
    while *spent < limit {
        scatter(space, &group.parameters, rng, point);
        *spent += group.parameters.len() as u64;
        let mut constraints = group.constraints.iter().map(|&index| &space.constraints[index]);
        if constraints.all(|constraint| constraint.holds(&space.objects, point, spent)) {
            return true;
        }
    }
    false
}

/// Starts afresh with ever more patience, so that one hopeless early choice cannot use up the allowance.
fn by_backtracking(space: &Space, group: &Group, rng: &mut impl Rng, point: &mut [usize], spent: &mut u64) -> bool {
    let mut walk = Walk::new(space, slice::from_ref(group));
    let mut patience = FIRST_ATTEMPT_STEPS;
    loop {
        let limit = BACKTRACKING_STEPS.min(*spent + patience);
        match walk.advance(|untried| rng.random_range(untried), spent, limit) {
            Outcome::Found => break,
            Outcome::OutOfSteps if *spent < BACKTRACKING_STEPS => walk.restart(),
            _ => return false,
        }
        patience += patience / 4;
    }
    for &parameter in &group.parameters {
        point[parameter] = walk.point[parameter];
    }
    true
}

/// Gives `parameters` random values, valid or not.
pub(super) fn scatter(space: &Space, parameters: &[usize], rng: &mut impl Rng, point: &mut [usize]) {
    for &parameter in parameters {
        point[parameter] = rng.random_range(0..space.objects[parameter].len());
    }
}
