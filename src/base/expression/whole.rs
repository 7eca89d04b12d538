//! A short cut for what most constraints are: arithmetic and logic on integers. It makes no objects and no faults,
//! which is several times quicker, and gives up on anything else.

use super::tree::{Connective, Form, Node, Relation};

pub(super) struct WholeEvaluator<F> {
    /// Gives the value of a parameter, if it is an integer.
    pub parameter: F,
    pub steps: u64,
}

impl<F: Fn(usize) -> Option<i64>> WholeEvaluator<F> {
    /// A boolean is 0 or 1. Half the nodes are leaves, so those take no call.
    #[inline(always)]
    pub(super) fn evaluate(&mut self, node: &Node) -> Option<i64> {
        self.steps += 1;
        match &node.form {
            Form::Constant(object) => object.integer(),
            Form::Parameter(slot) => (self.parameter)(*slot),
            form => self.compound(form),
        }
    }

    fn compound(&mut self, form: &Form) -> Option<i64> {
        match form {
            Form::Arithmetic(first, rest) => {
                let first = self.evaluate(first)?;
                rest.iter().try_fold(first, |left, (operator, right)| operator.whole(left, self.evaluate(right)?))
            }
            Form::Comparison(first, rest) => {
                let mut left = self.evaluate(first)?;
                for (relation, right) in rest {
                    let right = self.evaluate(right)?;
                    if !relates(*relation, left, right)? {
                        return Some(0);
                    }
                    left = right;
                }
                Some(1)
            }
            Form::Not(operand) => Some((self.evaluate(operand)? == 0).into()),
            Form::Logic(first, rest) => {
                let first = self.evaluate(first)?;
                rest.iter().try_fold(first, |left, (connective, right)| {
                    if (left != 0) == (*connective == Connective::Or) { Some(left) } else { self.evaluate(right) }
                })
            }
            _ => None,
        }
    }
}

fn relates(relation: Relation, left: i64, right: i64) -> Option<bool> {
    match relation {
        Relation::Equal => Some(left == right),
        Relation::NotEqual => Some(left != right),
        Relation::Less => Some(left < right),
        Relation::AtMost => Some(left <= right),
        Relation::Greater => Some(left > right),
        Relation::AtLeast => Some(left >= right),
        Relation::In | Relation::NotIn => None,
    }
}
