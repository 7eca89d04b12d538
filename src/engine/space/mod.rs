//! What may be tried: parameters, their values, and the constraints between them.

mod bounds_tree;
mod constraint;
mod count;
mod diagnose;
#[cfg(feature = "cli")]
mod explain;
mod file;
#[cfg(feature = "cli")]
mod formula;
#[cfg(feature = "cli")]
mod inert;
mod listing;
#[cfg(feature = "cli")]
mod quoted_size;
mod resolve;
mod sample;
mod shard;
#[cfg(test)]
mod sparse_tests;
#[cfg(feature = "cli")]
pub(crate) mod t1;
#[cfg(test)]
mod tests;
#[cfg(feature = "cli")]
mod toml;
mod walk;

use std::iter;
use std::sync::OnceLock;

use rand::Rng;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

#[cfg(feature = "cli")]
pub(crate) use file::MAX_PARAMETERS;
pub(crate) use file::{RESERVED_NAMES, SpaceFile, claim_name, variables};
#[cfg(feature = "cli")]
pub(crate) use formula::{Formula, Scope, Template};
pub(crate) use listing::Listing;
#[cfg(feature = "cli")]
pub(crate) use resolve::Vetted;
pub(crate) use shard::Shard;

use crate::base::config::{Config, Value};
use crate::base::expression::Object;
use bounds_tree::BoundsTree;
use constraint::{Constraint, Group};
use count::GroupCount;
use sample::Sampler;

/// The step limit for finding one valid point, if the caller sets none.
const SAMPLING_STEPS: u64 = 20_000_000;
/// A space up to this size is split among shards round-robin, since hashing would leave them uneven.
#[cfg(feature = "cli")]
const MAX_DEALT: u64 = 20_000;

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
    bounds: Vec<BoundsTree>,
    constraints: Vec<Constraint>,
    groups: Vec<Group>,
    /// The count of each group, computed when first needed.
    group_counts: OnceLock<Vec<GroupCount>>,
    default: Option<Point>,
    /// The valid points in ascending order, where a list gives them in place of constraints.
    listed: Option<Vec<Point>>,
    shard: Shard,
}

impl Space {
    fn new(parameters: Vec<Parameter>, constraints: Vec<Constraint>, default: Option<Point>) -> Self {
        let objects: Vec<Vec<Object>> =
            parameters.iter().map(|parameter| parameter.values.iter().map(Object::from).collect()).collect();
        let groups = Group::partition(parameters.len(), &constraints);
        let (bounds, group_counts) = (objects.iter().map(|values| BoundsTree::of(values)).collect(), OnceLock::new());
        Self {
            parameters,
            objects,
            bounds,
            constraints,
            groups,
            group_counts,
            default,
            listed: None,
            shard: Shard::WHOLE,
        }
    }

    /// The space of exactly `points`, which are distinct and in ascending order.
    #[cfg(feature = "cli")]
    pub(crate) fn listing(parameters: Vec<Parameter>, points: Vec<Point>) -> Self {
        Self { listed: Some(points), ..Self::new(parameters, Vec::new(), None) }
    }

    /// Only the points of `shard`. The counts stay those of the whole.
    #[cfg(feature = "cli")]
    pub(crate) fn part(&self, shard: Shard) -> Self {
        if self.count().is_some_and(|count| count <= MAX_DEALT) {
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
    #[cfg(feature = "cli")]
    pub(crate) fn cartesian(&self) -> u128 {
        self.objects.iter().fold(1, |product, values| product.saturating_mul(values.len() as u128))
    }

    /// The number of valid points, unless it overflows or would take more than about a second to find.
    #[cfg(feature = "cli")]
    pub(crate) fn count(&self) -> Option<u64> {
        self.count_while(&|| true)
    }

    /// Like `count`, but gives up once `go_on` is false, which it calls every few milliseconds. Only the first count
    /// does any work, and what it learns also speeds up sampling and listing.
    pub(crate) fn count_while(&self, go_on: &dyn Fn() -> bool) -> Option<u64> {
        if let Some(listed) = &self.listed {
            return Some(listed.len() as u64);
        }
        self.group_counts(go_on).iter().try_fold(1, |product: u64, group_count| product.checked_mul(group_count.count?))
    }

    fn group_counts(&self, go_on: &dyn Fn() -> bool) -> &[GroupCount] {
        self.group_counts.get_or_init(|| count::count_groups(self, go_on))
    }

    pub(crate) fn contains(&self, point: &[usize]) -> bool {
        self.contains_counting(point, &mut 0)
    }

    /// Like `contains`, and adds the steps that it took to `spent`. A step takes up to some tens of nanoseconds.
    pub(crate) fn contains_counting(&self, point: &[usize], spent: &mut u64) -> bool {
        point.len() == self.objects.len()
            && iter::zip(point, &self.objects).all(|(&index, values)| index < values.len())
            && self.shard.holds(point)
            && self.constraints.iter().all(|constraint| constraint.holds(&self.objects, point, spent))
            && self.listed.as_ref().is_none_or(|listed| listed.binary_search_by(|other| other[..].cmp(point)).is_ok())
    }

    /// A random valid point, or `None` if a bounded search finds none. It is uniform, unless the valid points are
    /// both rare and too many to list.
    #[cfg(feature = "cli")]
    pub(crate) fn sample(&self, rng: &mut impl Rng) -> Option<Point> {
        self.sample_within(rng, &mut 0, SAMPLING_STEPS)
    }

    /// Like `sample`, but adds its steps to `spent` and gives up when that reaches `limit`.
    pub(crate) fn sample_within(&self, rng: &mut impl Rng, spent: &mut u64, limit: u64) -> Option<Point> {
        if let Some(listed) = &self.listed {
            return listed.choose(rng).cloned();
        }
        let (mut sampler, mut point) = (Sampler { space: self, rng, spent, limit }, vec![0; self.parameters.len()]);
        let groups = iter::zip(&self.groups, self.group_counts(&|| true));
        while *sampler.spent < limit
            && groups.clone().all(|(group, group_count)| sampler.draw(group, Some(group_count), &mut point))
        {
            if self.shard.holds(&point) {
                return Some(point);
            }
        }
        None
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

    /// The default of a space that has one.
    pub(crate) fn default_config(&self) -> Config {
        self.config(self.default.as_deref().unwrap_or_default())
    }

    /// `Some` only when the file has a `[default]` table.
    pub(crate) fn default_point(&self) -> Option<Point> {
        self.default.clone()
    }
}
