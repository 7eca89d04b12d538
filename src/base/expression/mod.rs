//! The expression language: a subset of Python's, with Python's meaning.

mod arithmetic;
#[cfg(feature = "cli")]
mod blame;
#[cfg(feature = "tuner")]
mod bounds;
mod condition;
#[cfg(all(test, feature = "tuner"))]
mod cpython;
mod evaluate;
mod fault;
mod function;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
#[cfg(feature = "tuner")]
mod limits;
#[cfg(feature = "tuner")]
mod locate;
mod object;
mod parse;
#[cfg(feature = "tuner")]
mod partial;
#[cfg(feature = "tuner")]
mod substitute;
#[cfg(all(test, feature = "tuner"))]
mod tests;
mod token;
#[cfg(feature = "cli")]
mod translate;
mod tree;
mod whole;

use std::collections::BTreeMap;

pub(crate) use condition::Condition;
pub(crate) use fault::{Fault, Steps};
pub(crate) use object::Object;
#[cfg(feature = "cli")]
pub(crate) use translate::Syntax;
#[cfg(feature = "tuner")]
pub(crate) use {
    bounds::Bounds,
    fault::Cause,
    limits::chains,
    substitute::{constraints_on_sizes, mentions},
    token::is_name,
};

use crate::base::config::{Config, Value};

/// In place of an index into its values, for a parameter that has none yet.
pub(crate) const OPEN: usize = usize::MAX;

/// The names that expressions may use. In a constraint, a parameter of the same name shadows one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variables(BTreeMap<String, Object>);

impl Variables {
    pub(crate) fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.insert(name.into(), Object::from(&value.into()));
        self
    }

    pub(crate) fn with_all(self, values: &Config) -> Self {
        values.iter().fold(self, |variables, (name, value)| variables.with(name, value.clone()))
    }

    #[cfg(feature = "tuner")]
    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn overlaid(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub(crate) fn with_list(mut self, name: &str, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        let items = values.into_iter().map(|value| Object::from(&value.into()));
        self.0.insert(name.into(), Object::List(items.collect()));
        self
    }
}

/// An expression whose names have all been looked up.
#[derive(Clone, Debug)]
pub(crate) struct Expression {
    root: tree::Node,
    mentions: Vec<usize>,
}

impl Expression {
    pub(crate) fn compile(text: &str, variables: &Variables, parameters: &[&str]) -> Result<Self, Box<Fault>> {
        parse::parse(text, variables, parameters)
    }
}

#[cfg(feature = "tuner")]
impl Expression {
    /// The parameters that it reads, in ascending order.
    pub(crate) fn mentions(&self) -> &[usize] {
        &self.mentions
    }

    /// A fast path for integer expressions: the result of [`Self::evaluate`] and its steps, or `None` for any other.
    pub(crate) fn evaluate_whole(&self, values: &[Vec<Object>], point: &[usize]) -> Option<(i64, u64)> {
        let mut evaluator =
            whole::WholeEvaluator { parameter: |slot: usize| values[slot][point[slot]].integer(), steps: 0 };
        Some((evaluator.evaluate(&self.root)?, evaluator.steps))
    }

    /// Whether it is a list or a tuple as written, which is true whatever its items are.
    pub(crate) fn is_list(&self) -> bool {
        matches!(self.root.form, tree::Form::List(_))
    }

    /// Whether it is true, if that does not depend on which values the [`OPEN`] parameters get within `open`.
    pub(crate) fn evaluate_partial(
        &self,
        values: &[Vec<Object>],
        point: &[usize],
        open: &[Option<Bounds>],
        steps: &mut Steps,
    ) -> Option<bool> {
        let exact = evaluate::Evaluator { values, point, steps, locals: Vec::new() };
        partial::PartialEvaluator { exact, open }.truth(&self.root)
    }

    /// How far a condition is from holding, where each parameter has its first value. It is above zero only if the
    /// condition fails. For a comparison of numbers it is the gap between the nearest two, and otherwise 1 or -1.
    pub(crate) fn excess(&self, values: &[Vec<Object>], steps: &mut Steps) -> Result<f64, Box<Fault>> {
        let mut evaluator = evaluate::Evaluator { values, point: &vec![0; values.len()], steps, locals: Vec::new() };
        let holds = evaluator.evaluate(&self.root)?.is_true();
        let mut gap = None;
        if let tree::Form::Comparison(first, rest) = &self.root.form {
            let operands = [&**first].into_iter().chain(rest.iter().map(|(_, operand)| operand));
            let numbers: Option<Vec<f64>> =
                operands.map(|node| evaluator.evaluate(node).ok()?.to_value()?.number()).collect();
            gap = numbers.and_then(|numbers| numbers.windows(2).map(|pair| (pair[0] - pair[1]).abs()).reduce(f64::min));
        }
        let gap = gap.filter(|gap| !gap.is_nan()).unwrap_or(1.0);
        Ok(if holds { 0.0 - gap } else { gap.max(f64::MIN_POSITIVE) })
    }

    /// Its value where each parameter `p` that it mentions is `values[p][point[p]]`.
    pub(crate) fn evaluate(
        &self,
        values: &[Vec<Object>],
        point: &[usize],
        steps: &mut Steps,
    ) -> Result<Object, Box<Fault>> {
        evaluate::Evaluator { values, point, steps, locals: Vec::new() }.evaluate(&self.root)
    }
}
