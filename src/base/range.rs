//! A range of problem sizes, in one or more dimensions.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::config::{Config, Value};

/// The whole numbers from `low` to `high`, both included, that the size `name` may be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub name: String,
    pub low: i64,
    pub high: i64,
}

/// A range with no axes stands for a problem that has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Range(pub Vec<Axis>);

impl Axis {
    /// The size of `problem` along this axis, if it is a whole number.
    pub(crate) fn of(&self, problem: &Config) -> Option<i64> {
        if let Some(&Value::Int(size)) = problem.get(&self.name) { Some(size) } else { None }
    }

    pub(crate) fn holds(&self, size: i64) -> bool {
        (self.low..=self.high).contains(&size)
    }
}

impl Range {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn axis(&self, name: &str) -> Option<&Axis> {
        self.0.iter().find(|axis| axis.name == name)
    }

    /// The values of `problem` that do not vary in this range. Each set of them has a table of its own.
    pub(crate) fn fixed(&self, problem: &Config) -> Config {
        problem.only(|name| self.axis(name).is_none())
    }

    /// Whether `problem` is `member` with sizes from this range.
    pub(crate) fn covers(&self, member: &Config, problem: &Config) -> bool {
        self.0.iter().all(|axis| axis.of(problem).is_some_and(|size| axis.holds(size)))
            && member.differing(problem).all(|name| self.axis(name).is_some())
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.0.iter().map(|axis| axis.name.as_str()).collect()
    }

    /// `fixed` with the largest size of each axis.
    #[cfg(feature = "tuner")]
    pub(crate) fn largest(&self, fixed: &Config) -> Config {
        self.0.iter().fold(fixed.clone(), |problem, axis| problem.with(&axis.name, axis.high))
    }

    /// This range in words, after the `fixed` values of its problems.
    #[cfg(feature = "tuner")]
    pub(crate) fn title(&self, fixed: &Config) -> String {
        if fixed.is_empty() { self.to_string() } else { format!("{}, {self}", fixed.title()) }
    }

    /// The smallest range that holds all the `ranges`, along the axes of the first.
    pub(crate) fn around<'a>(mut ranges: impl Iterator<Item = &'a Self>) -> Self {
        let mut whole = ranges.next().cloned().unwrap_or_default();
        for range in ranges {
            for axis in &mut whole.0 {
                let other = range.axis(&axis.name).unwrap_or(axis);
                (axis.low, axis.high) = (axis.low.min(other.low), axis.high.max(other.high));
            }
        }
        whole
    }

    /// The sizes that are in both ranges, along the axes of this one.
    pub(crate) fn within(&self, other: &Self) -> Option<Self> {
        let narrowed = |own: &Axis| {
            let limit = other.axis(&own.name).unwrap_or(own);
            let axis = Axis { low: own.low.max(limit.low), high: own.high.min(limit.high), ..own.clone() };
            (axis.low <= axis.high).then_some(axis)
        };
        self.0.iter().map(narrowed).collect::<Option<_>>().map(Self)
    }

    /// The range of the sizes that are in either, if those form a range. The two have the same axes.
    pub(crate) fn joined(&self, other: &Self) -> Option<Self> {
        let mut unequal = (0..self.0.len()).filter(|&at| self.0[at] != other.0[at]);
        let (Some(at), None) = (unequal.next(), unequal.next()) else { return None };
        let (mut union, [a, b]) = (self.clone(), [&self.0[at], &other.0[at]]);
        (union.0[at].low, union.0[at].high) = (a.low.min(b.low), a.high.max(b.high));
        (a.low.max(b.low).saturating_sub(1) <= a.high.min(b.high)).then_some(union)
    }
}

impl Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axis = |Axis { name, low, high }: &Axis| {
            if low == high { format!("{name}={low}") } else { format!("{name} from {low} to {high}") }
        };
        self.0.iter().map(axis).collect::<Vec<_>>().join(", ").fmt(f)
    }
}
