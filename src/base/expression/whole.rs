//! A short cut for what most constraints are: arithmetic and logic on integers. It makes no objects and no faults,
//! which is several times quicker, and gives up on anything else.

use super::object::Object;
use super::tree::{Connective, Form, Node, Relation};

const LONGEST_RANGE: i64 = 1 << 15;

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
                if let [(relation @ (Relation::In | Relation::NotIn), list)] = &rest[..] {
                    return Some((self.is_among(left, list)? == matches!(relation, Relation::In)).into());
                }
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
            Form::Signed { negate, operand } => self.evaluate(operand)?.checked_mul(if *negate { -1 } else { 1 }),
            Form::Conditional { condition, then, otherwise } => {
                let branch = if self.evaluate(condition)? != 0 { then } else { otherwise };
                self.evaluate(branch)
            }
            Form::Call(function, arguments) => match (function.name, &arguments[..]) {
                ("abs", [number]) => self.evaluate(number)?.checked_abs(),
                ("min", [_, _, ..]) => {
                    arguments.iter().try_fold(i64::MAX, |least, next| Some(least.min(self.evaluate(next)?)))
                }
                ("max", [_, _, ..]) => {
                    arguments.iter().try_fold(i64::MIN, |most, next| Some(most.max(self.evaluate(next)?)))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn is_among(&mut self, wanted: i64, list: &Node) -> Option<bool> {
        match &list.form {
            Form::Constant(Object::List(items)) => {
                self.steps += items.len() as u64;
                items.iter().try_fold(false, |found, item| Some(found | (item.integer()? == wanted)))
            }
            Form::List(items) => {
                items.iter().try_fold(false, |found, item| Some(found | (self.evaluate(item)? == wanted)))
            }
            Form::Call(function, arguments) if function.name == "range" => {
                let mut bounds = [0, 0, 1];
                for (bound, argument) in bounds[usize::from(arguments.len() == 1)..].iter_mut().zip(arguments) {
                    *bound = self.evaluate(argument)?;
                }
                // The general way may refuse a long range for its steps, so leave that to it.
                let [start, stop, step] = bounds;
                let length =
                    stop.checked_sub(start)?.checked_div(step).filter(|&length| step > 0 && length <= LONGEST_RANGE)?;
                self.steps += length.max(0) as u64;
                Some((start..stop).contains(&wanted) && (wanted - start) % step == 0)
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
