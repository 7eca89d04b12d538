//! What may be tried: parameters, their values, and the constraints between them.

mod constraint;
mod diagnose;
mod explain;
mod expression;
mod file;
mod formula;
mod locate;
mod resolve;
mod sample;
mod shard;
mod t1;
#[cfg(test)]
mod tests;
mod walk;

use std::{iter, slice};

use rand::Rng;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

pub(crate) use expression::Variables;
#[cfg(fuzzing)]
pub(crate) use expression::fuzzing::evaluate_both_ways;
pub(crate) use file::{MAX_PARAMETERS, SpaceFile, check_name};
pub(crate) use formula::{Formula, Scope, Template};
pub(crate) use resolve::Vetted;
pub(crate) use shard::Shard;

use crate::config::{Config, Value};
use constraint::{Constraint, Group};
use expression::Object;
use walk::{Outcome, Walk, in_order};

/// About a second's worth.
const COUNTING_STEPS: u64 = 50_000_000;
/// With this many draws for each shard, one of them nearly always falls into a given shard.
const DRAWS_PER_SHARD: usize = 8;
/// A space up to this size is dealt out in turn, since chance would leave its shards uneven.
const MOST_DEALT: u64 = 20_000;

/// An index into each parameter's values, in file order.
pub(crate) type Point = Vec<usize>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Parameter {
    pub name: String,
    pub values: Vec<Value>,
}

impl Parameter {
    /// Where `value` is listed. `2` also finds `2.0`, since people type it so.
    fn position(&self, value: &Value) -> Option<usize> {
        let find = |value: &Value| self.values.iter().position(|listed| listed == value);
        find(value).or_else(|| if let Value::Int(whole) = *value { find(&Value::Float(whole as f64)) } else { None })
    }
}

/// The configurations that may be tried. There is at least one, unless it is a shard of a space.
#[derive(Clone, Debug)]
pub(crate) struct Space {
    parameters: Vec<Parameter>,
    /// The same values, as constraints read them.
    objects: Vec<Vec<Object>>,
    constraints: Vec<Constraint>,
    groups: Vec<Group>,
    default: Option<Point>,
    /// The valid points in ascending order, where a list gives them in place of constraints.
    listed: Option<Vec<Point>>,
    shard: Shard,
}

impl Space {
    fn new(parameters: Vec<Parameter>, constraints: Vec<Constraint>, default: Option<Point>) -> Self {
        let objects = parameters.iter().map(|parameter| parameter.values.iter().map(Object::from).collect()).collect();
        let groups = Group::partition(parameters.len(), &constraints);
        Self { parameters, objects, constraints, groups, default, listed: None, shard: Shard::WHOLE }
    }

    /// The space of exactly `points`, which are distinct and in ascending order.
    pub(crate) fn listing(parameters: Vec<Parameter>, points: Vec<Point>) -> Self {
        Self { listed: Some(points), ..Self::new(parameters, Vec::new(), None) }
    }

    /// Only the points of `shard`. The counts stay those of the whole.
    pub(crate) fn part(&self, shard: Shard) -> Self {
        if self.count().is_some_and(|count| count <= MOST_DEALT) {
            return Self { listed: Some(shard.hand(self.points().collect())), ..self.clone() };
        }
        let listed = self.listed.as_ref().map(|all| all.iter().filter(|point| shard.holds(point)).cloned().collect());
        Self { shard, listed, ..self.clone() }
    }

    pub(crate) fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The text of each constraint.
    pub(crate) fn constraints(&self) -> Vec<String> {
        self.constraints.iter().map(|constraint| constraint.quote.text.clone()).collect()
    }

    /// The number of points, valid or not. It saturates.
    pub(crate) fn cartesian(&self) -> u128 {
        self.objects.iter().fold(1, |product, values| product.saturating_mul(values.len() as u128))
    }

    /// The number of valid points, unless it overflows or would take more than about a second to find.
    pub(crate) fn count(&self) -> Option<u64> {
        if let Some(listed) = &self.listed {
            return Some(listed.len() as u64);
        }
        let mut spent = 0;
        self.groups.iter().try_fold(1, |product: u64, group| {
            let mut walk = Walk::new(self, slice::from_ref(group)).remembering();
            let mut count = 0;
            loop {
                match walk.advance(in_order, &mut spent, COUNTING_STEPS) {
                    Outcome::Found => count += 1,
                    Outcome::Exhausted => return product.checked_mul(count),
                    Outcome::OutOfSteps => return None,
                }
            }
        })
    }

    pub(crate) fn contains(&self, point: &[usize]) -> bool {
        point.len() == self.objects.len()
            && iter::zip(point, &self.objects).all(|(&index, values)| index < values.len())
            && self.shard.holds(point)
            && self.constraints.iter().all(|constraint| constraint.holds(&self.objects, point, &mut 0))
            && self.listed.as_ref().is_none_or(|listed| listed.binary_search_by(|other| other[..].cmp(point)).is_ok())
    }

    /// The valid points, lazily, with the last parameter changing fastest.
    pub(crate) fn points(&self) -> Box<dyn Iterator<Item = Point> + '_> {
        if let Some(listed) = &self.listed {
            return Box::new(listed.iter().cloned());
        }
        let mut walk = Walk::new(self, &self.groups);
        let next = move || (walk.advance(in_order, &mut 0, u64::MAX) == Outcome::Found).then(|| walk.point.clone());
        Box::new(iter::from_fn(next).filter(|point| self.shard.holds(point)))
    }

    /// A random valid point: uniform unless they are very rare, and `None` if a bounded search finds none.
    pub(crate) fn sample(&self, rng: &mut impl Rng) -> Option<Point> {
        self.sample_counting(rng, &mut 0)
    }

    /// The same, adding the steps that it took to `spent`. A step takes some tens of nanoseconds.
    pub(crate) fn sample_counting(&self, rng: &mut impl Rng, spent: &mut u64) -> Option<Point> {
        if let Some(listed) = &self.listed {
            return listed.choose(rng).cloned();
        }
        let (mut point, mut steps) = (vec![0; self.parameters.len()], 0);
        let draw = |_| {
            let found = self.groups.iter().all(|group| sample::draw(self, group, rng, &mut point, &mut steps));
            found.then(|| self.shard.holds(&point))
        };
        let found = (0..DRAWS_PER_SHARD * self.shard.count()).map_while(draw).any(|is_held| is_held);
        *spent += steps;
        found.then_some(point)
    }

    pub(crate) fn config(&self, point: &[usize]) -> Config {
        iter::zip(&self.parameters, point).fold(Config::default(), |config, (parameter, &index)| {
            config.with(&parameter.name, parameter.values[index].clone())
        })
    }

    /// `None` if a parameter is missing or its value is not listed. Other names and the constraints are ignored.
    pub(crate) fn point(&self, config: &Config) -> Option<Point> {
        self.parameters.iter().map(|parameter| parameter.position(config.get(&parameter.name)?)).collect()
    }

    /// `Some` only when the file has a `[default]` table.
    pub(crate) fn default_point(&self) -> Option<Point> {
        self.default.clone()
    }
}
