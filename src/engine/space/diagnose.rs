//! Finds the constraint to blame when a space is unusable.

use std::mem::discriminant;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use super::constraint::{self, Constraint, Group};
use super::sample::Sampler;
use super::walk::{Outcome, Walk, in_order};
use super::{SAMPLING_STEPS, Space, sample};
use crate::base::document::Source;
use crate::base::error::{Error, Result};
use crate::base::expression::{Cause, Fault};

/// The random points at which each constraint is tried for mistakes.
const PROBES: usize = 256;
/// The step limit of each search: for any valid point, for a constraint that never holds, and for a conflict.
const SEARCH_STEPS: u64 = 20_000_000;

pub(super) fn check(space: &Space, source: &Source) -> Result<()> {
    // Seeded, so that a file is always accepted or always refused.
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for constraint in &space.constraints {
        if constraint.expression.is_list() {
            let message = "this is a list and not a condition; write `and` between conditions, and 65_536 for 65,536";
            return Err(source.error(&constraint.quote.span, message));
        }
        if let Some(fault) = mistake_in(space, constraint, &mut rng) {
            let error = source.fault(&constraint.quote, &fault);
            #[cfg(feature = "cli")]
            let error =
                super::quoted_size::explain(error, source, (&constraint.quote, &constraint.expression), Some(&fault));
            return Err(error);
        }
        if constraint.mentions().is_empty() && !constraint.holds(&[], &[], &mut 0) {
            return Err(never_holds(space, constraint, source));
        }
    }
    if let Some(default) = &space.default {
        return check_default(space, default, source);
    }
    let mut point = vec![0; space.parameters.len()];
    let (mut sampler, mut searched) = (Sampler { space, rng: &mut rng, spent: &mut 0, limit: SAMPLING_STEPS }, 0);
    for group in &space.groups {
        if !sampler.draw(group, None, &mut point) {
            match search(space, group, &mut searched) {
                Outcome::Found => {}
                outcome => return Err(blame(space, group, outcome, source)),
            }
        }
    }
    Ok(())
}

/// A wrong type is forgiven only where a parameter mixes types, as in `["auto", 4]`, and some of them work.
fn mistake_in(space: &Space, constraint: &Constraint, rng: &mut impl Rng) -> Option<Box<Fault>> {
    let mut point = vec![0; space.parameters.len()];
    let (mut spent, mut mistake, mut evaluated) = (0, None, false);
    for _ in 0..PROBES {
        sample::scatter(space, constraint.mentions(), rng, &mut point);
        match constraint.test(&space.objects, &point, &mut spent) {
            Ok(_) => evaluated = true,
            Err(fault) => match fault.cause {
                Cause::TooLong(_) => return Some(fault),
                Cause::Mistake(_) => mistake = Some(fault),
                Cause::Undefined(_) => {}
            },
        }
        if spent >= constraint::MAX_STEPS {
            break;
        }
    }
    let mixes_types = |&parameter: &usize| {
        space.objects[parameter].windows(2).any(|pair| discriminant(&pair[0]) != discriminant(&pair[1]))
    };
    mistake.filter(|_| !(evaluated && constraint.mentions().iter().any(mixes_types)))
}

fn check_default(space: &Space, default: &[usize], source: &Source) -> Result<()> {
    let Some(broken) = space.constraints.iter().find(|constraint| !constraint.holds(&space.objects, default, &mut 0))
    else {
        return Ok(());
    };
    let setting = |&slot: &usize| {
        let parameter = &space.parameters[slot];
        format!("{}={}", parameter.name, parameter.values[default[slot]])
    };
    let settings: Vec<String> = broken.mentions().iter().map(setting).collect();
    Err(source.error(&broken.quote.span, format!("the default ({}) breaks this constraint", settings.join(", "))))
}

fn search(space: &Space, group: &Group, spent: &mut u64) -> Outcome {
    if *spent >= SEARCH_STEPS {
        return Outcome::OutOfSteps;
    }
    // Setting up a walk orders its parameters.
    *spent += (group.parameters.len() * (group.parameters.len() + group.constraints.len())) as u64;
    Walk::of_group(space, group, group.parameters.clone()).advance(in_order, spent, SEARCH_STEPS)
}

/// The error for a group whose search ended in `outcome`, with no point found.
fn blame(space: &Space, group: &Group, outcome: Outcome, source: &Source) -> Error {
    let is_empty = |constraints: &[usize], spent: &mut u64| {
        let is_mentioned = |parameter: &usize| {
            constraints.iter().any(|&index| space.constraints[index].mentions().contains(parameter))
        };
        let parameters = group.parameters.iter().copied().filter(is_mentioned).collect();
        search(space, &Group { parameters, constraints: constraints.to_vec() }, spent) == Outcome::Exhausted
    };
    let (mut alone, mut together) = (0, 0);
    if let Some(&index) = group.constraints.iter().find(|&&index| is_empty(&[index], &mut alone)) {
        return never_holds(space, &space.constraints[index], source);
    }
    let last = group.constraints.len() - 1;
    let clash = (1..last).find(|&end| is_empty(&group.constraints[..=end], &mut together));
    let message = if clash.is_some() || outcome == Outcome::Exhausted {
        "no configuration meets both this constraint and those before it".into()
    } else {
        format!("found no configuration that meets the constraints in {SEARCH_STEPS} steps; give one as [default]")
    };
    source.error(&space.constraints[group.constraints[clash.unwrap_or(last)]].quote.span, message)
}

fn never_holds(space: &Space, constraint: &Constraint, source: &Source) -> Error {
    let message = "no configuration meets this constraint";
    match constraint.test(&space.objects, &vec![0; space.parameters.len()], &mut 0) {
        Ok(_) => source.error(&constraint.quote.span, message),
        Err(fault) => {
            source.error(&constraint.quote.span, format!("{message} (with the first values: {})", fault.cause))
        }
    }
}
