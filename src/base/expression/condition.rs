//! What constraints still ask of a problem's sizes, once a configuration has been put into them.

use std::mem;
use std::num::NonZeroUsize;

use super::arithmetic::Operator;
use super::evaluate::Evaluator;
use super::tree::{Form, Node, Relation};
use super::whole::WholeEvaluator;
use super::{Expression, OPEN, Object, Steps, Variables};

/// The step limit for simplifying one constraint, and for testing it at one size.
pub(super) const MAX_STEPS: u64 = 1_000_000;

/// It holds if all of its parts do. As in a search, a part that has an error does not hold.
#[derive(Clone, Debug)]
pub(crate) struct Condition(pub(super) Vec<Part>);

#[derive(Clone, Debug)]
pub(super) struct Part {
    /// The constraint as it was written.
    pub text: String,
    pub root: Node,
    /// A size and what must divide it, if that is all the constraint says. Most do, and this is several times quicker.
    divisor: Option<(usize, NonZeroUsize)>,
}

impl Condition {
    /// The `constraints` as a condition on `sizes`, or `None` if they hold at no size. `known` has all other names.
    pub(crate) fn new(constraints: &[String], known: &Variables, sizes: &[&str]) -> Option<Self> {
        let mut parts = Vec::new();
        for text in constraints {
            let Expression { mut root, mentions } = Expression::compile(text, known, sizes).ok()?;
            let (values, point) = (&vec![Vec::new(); sizes.len()], &vec![OPEN; sizes.len()]);
            let steps = &mut Steps::up_to(MAX_STEPS);
            simplify(&mut root, &mut Evaluator { values, point, steps, locals: Vec::new() });
            match &root.form {
                Form::Constant(object) if object.is_true() => {}
                Form::Constant(_) => return None,
                _ if mentions.is_empty() => return None,
                _ => parts.push(Part { text: text.clone(), divisor: divisor(&root), root }),
            }
        }
        Some(Self(parts))
    }

    pub(crate) fn always_holds(&self) -> bool {
        self.0.is_empty()
    }

    /// The constraints that are left, as they were written.
    #[cfg(feature = "tuner")]
    pub(crate) fn texts(&self) -> Vec<&str> {
        self.0.iter().map(|part| part.text.as_str()).collect()
    }

    #[inline]
    pub(crate) fn holds(&self, sizes: &[usize]) -> bool {
        self.0
            .iter()
            .all(|part| part.divisor.map_or_else(|| part.holds(sizes), |(slot, divisor)| sizes[slot] % divisor == 0))
    }
}

impl Part {
    fn holds(&self, sizes: &[usize]) -> bool {
        let mut quick = WholeEvaluator { parameter: |slot: usize| sizes[slot].try_into().ok(), steps: 0 };
        quick.evaluate(&self.root).map_or_else(|| self.holds_in_general(sizes), |whole| whole != 0)
    }

    #[cold]
    fn holds_in_general(&self, sizes: &[usize]) -> bool {
        let values: Vec<_> = sizes.iter().map(|&size| vec![Object::from(&size.into())]).collect();
        let (point, steps) = (&vec![0; sizes.len()], &mut Steps::up_to(MAX_STEPS));
        let result = Evaluator { values: &values, point, steps, locals: Vec::new() }.evaluate(&self.root);
        result.is_ok_and(|object| object.is_true())
    }
}

/// The size and the number in a constraint of the form `size % number == 0`.
fn divisor(root: &Node) -> Option<(usize, NonZeroUsize)> {
    let Form::Comparison(left, comparisons) = &root.form else { return None };
    let Form::Arithmetic(dividend, operations) = &left.form else { return None };
    let constant = |node: &Node| if let Form::Constant(object) = &node.form { object.integer() } else { None };
    match (&dividend.form, &operations[..], &comparisons[..]) {
        (&Form::Parameter(slot), [(Operator::Remainder, divisor)], [(Relation::Equal, zero)])
            if constant(zero) == Some(0) =>
        {
            Some((slot, NonZeroUsize::new(constant(divisor)?.try_into().ok()?)?))
        }
        _ => None,
    }
}

/// Replaces what does not depend on a size by its value, so that testing a size is quick.
fn simplify(node: &mut Node, known: &mut Evaluator) {
    known.locals.clear();
    if let Ok(object) = known.evaluate(node) {
        return node.form = Form::Constant(object);
    }
    let operands: Vec<&mut Node> = match &mut node.form {
        Form::List(items) | Form::Call(_, items) => items.iter_mut().collect(),
        Form::Signed { operand, .. } | Form::Not(operand) => vec![operand],
        Form::Arithmetic(first, rest) => chained(first, rest),
        Form::Comparison(first, rest) => chained(first, rest),
        Form::Logic(first, rest) => chained(first, rest),
        Form::Conditional { condition, then, otherwise } => vec![condition, then, otherwise],
        Form::Constant(_) | Form::Parameter(_) | Form::Local(_) | Form::Comprehension { .. } => Vec::new(),
    };
    operands.into_iter().for_each(|operand| simplify(operand, known));
    if let Form::Conditional { condition, then, otherwise } = &mut node.form
        && let Form::Constant(object) = &condition.form
    {
        let branch = if object.is_true() { then } else { otherwise };
        node.form = mem::replace(&mut branch.form, Form::Local(0));
    }
}

fn chained<'a, T>(first: &'a mut Node, rest: &'a mut [(T, Node)]) -> Vec<&'a mut Node> {
    [first].into_iter().chain(rest.iter_mut().map(|(_, operand)| operand)).collect()
}
