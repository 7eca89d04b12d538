//! A condition as code in another language.
//!
//! That code cannot report an error, so the bounds of every number are tracked to prove that it has none.

use super::arithmetic::Operator;
use super::condition::{Condition, MAX_STEPS};
use super::evaluate::Evaluator;
use super::tree::{Connective, Form, Node, Relation};
use super::{OPEN, Object, Steps};
use crate::base::error::{Error, Result};
use crate::base::range::{Axis, Range};

/// Up to here, every whole number is a float too.
const LARGEST: f64 = (1_u64 << 53) as f64;
/// Operands are repeated in places, so code can grow much faster than the constraint.
const MAX_LENGTH: usize = 100_000;

/// What differs between the languages. Their operators are those of C.
pub(crate) struct Syntax {
    /// What follows the digits of a 64-bit integer.
    pub suffix: &'static str,
    /// Converts an integer to a float.
    pub real: fn(&str) -> String,
    /// Takes a test, and the values for when it holds and when it does not.
    pub choice: fn(&str, &str, &str) -> String,
}

#[derive(Clone)]
struct Number {
    code: String,
    low: f64,
    high: f64,
    is_real: bool,
}

struct Translator<'a> {
    syntax: &'a Syntax,
    sizes: &'a [Axis],
    constants: Evaluator<'a>,
}

impl Condition {
    /// A test for each of its parts. `sizes` has the names that the code uses, and the values that they may have.
    pub(crate) fn translate(&self, syntax: &Syntax, Range(sizes): &Range) -> Result<Vec<String>> {
        let (values, point) = (&vec![Vec::new(); sizes.len()], &vec![OPEN; sizes.len()]);
        let tests = self.0.iter().map(|part| {
            let constants = Evaluator { values, point, steps: &mut Steps::up_to(MAX_STEPS), locals: Vec::new() };
            Translator { syntax, sizes, constants }.test(&part.root).ok_or_else(|| {
                Error::input(format!(
                    "the constraint `{}` cannot be exported as code, since it may divide by zero, overflow, or need a \
                     list; write it more simply, or choose through the library",
                    part.text
                ))
            })
        });
        tests.collect()
    }
}

impl Translator<'_> {
    fn constant(&mut self, node: &Node) -> Option<Object> {
        let depth = self.constants.locals.len();
        let object = self.constants.evaluate(node).ok();
        self.constants.locals.truncate(depth);
        object
    }

    fn test(&mut self, node: &Node) -> Option<String> {
        if let Some(object) = self.constant(node) {
            return Some(truth(object.is_true()));
        }
        let code = match &node.form {
            Form::Not(operand) => format!("(!{})", self.test(operand)?),
            Form::Logic(first, rest) => rest.iter().try_fold(self.test(first)?, |left, (connective, right)| {
                let symbol = if *connective == Connective::And { "&&" } else { "||" };
                Some(format!("({left} {symbol} {})", self.test(right)?))
            })?,
            Form::Comparison(first, rest) => {
                let lefts = [&**first].into_iter().chain(rest.iter().map(|(_, right)| right));
                let links = lefts.zip(rest).map(|(left, (relation, right))| self.link(left, *relation, right));
                joined(links.collect::<Option<_>>()?, true)
            }
            Form::Conditional { condition, then, otherwise } => {
                (self.syntax.choice)(&self.test(condition)?, &self.test(then)?, &self.test(otherwise)?)
            }
            _ => {
                let number = self.number(node)?;
                self.compare(&number, "!=", &self.whole(0)?)
            }
        };
        Some(code).filter(|code| code.len() <= MAX_LENGTH)
    }

    fn link(&mut self, left: &Node, relation: Relation, right: &Node) -> Option<String> {
        let left = self.number(left)?;
        let symbol = match relation {
            Relation::In => return self.is_among(&left, right),
            Relation::NotIn => return Some(format!("(!{})", self.is_among(&left, right)?)),
            Relation::Equal => "==",
            Relation::NotEqual => "!=",
            Relation::Less => "<",
            Relation::AtMost => "<=",
            Relation::Greater => ">",
            Relation::AtLeast => ">=",
        };
        let right = self.number(right)?;
        Some(self.compare(&left, symbol, &right))
    }

    fn is_among(&mut self, wanted: &Number, list: &Node) -> Option<String> {
        let equals = |this: &Self, item: Option<Number>| Some(this.compare(wanted, "==", &item?));
        let tests: Option<Vec<String>> = match &list.form {
            Form::Constant(Object::List(items)) => items.iter().map(|item| equals(self, self.literal(item))).collect(),
            Form::List(items) => {
                items.iter().map(|item| self.number(item).and_then(|n| equals(self, Some(n)))).collect()
            }
            Form::Comprehension { item, source, filter } => {
                let for_one = |this: &mut Self, local: &Object| {
                    this.constants.locals.push(local.clone());
                    let mut tests: Vec<_> = filter.iter().map(|filter| this.test(filter)).collect::<Option<_>>()?;
                    tests.push(this.number(item).and_then(|item| equals(this, Some(item)))?);
                    this.constants.locals.pop().map(|_| joined(tests, true))
                };
                self.constant(source)?.items().ok()?.iter().map(|local| for_one(self, local)).collect()
            }
            Form::Call(function, arguments) if function.name == "range" && !wanted.is_real => {
                let mut bounds = [self.whole(0)?, self.whole(0)?, self.whole(1)?];
                for (bound, argument) in bounds[usize::from(arguments.len() == 1)..].iter_mut().zip(arguments) {
                    *bound = self.number(argument).filter(|number| !number.is_real)?;
                }
                let [start, stop, step] = &bounds;
                let offset = self.apply(&self.apply(wanted, Operator::Subtract, start)?, Operator::Remainder, step)?;
                let tests = [(start, "<=", wanted), (wanted, "<", stop), (&offset, "==", &self.whole(0)?)];
                Some(vec![joined(tests.map(|(a, symbol, b)| self.compare(a, symbol, b)).into(), true)])
            }
            _ => None,
        };
        Some(joined(tests?, false))
    }

    fn number(&mut self, node: &Node) -> Option<Number> {
        if let Some(object) = self.constant(node) {
            return self.literal(&object);
        }
        match &node.form {
            Form::Parameter(slot) => {
                let Axis { name, low, high } = &self.sizes[*slot];
                checked(name.clone(), &[*low as f64, *high as f64], false)
            }
            Form::Signed { negate, operand } => {
                let operand = self.number(operand)?;
                self.apply(&self.whole(if *negate { -1 } else { 1 })?, Operator::Multiply, &operand)
            }
            Form::Arithmetic(first, rest) => rest.iter().try_fold(self.number(first)?, |left, (operator, right)| {
                self.number(right).and_then(|right| self.apply(&left, *operator, &right))
            }),
            Form::Conditional { condition, then, otherwise } => {
                let (test, then, otherwise) = (self.test(condition)?, self.number(then)?, self.number(otherwise)?);
                self.choose(&test, &then, &otherwise)
            }
            Form::Call(function, arguments) => {
                let mut numbers: Vec<_> = arguments.iter().map(|each| self.number(each)).collect::<Option<_>>()?;
                let symbol = match (function.name, &numbers[..]) {
                    ("min", [_, _, ..]) => "<",
                    ("max", [_, _, ..]) => ">",
                    ("abs", [number]) => {
                        numbers.push(self.apply(&self.whole(0)?, Operator::Subtract, number)?);
                        ">"
                    }
                    _ => return None,
                };
                let pick = |a: Number, b: &Number| self.choose(&self.compare(b, symbol, &a), b, &a);
                numbers[1..].iter().try_fold(numbers[0].clone(), pick)
            }
            Form::Not(_) | Form::Comparison(..) => {
                self.test(node).and_then(|test| self.choose(&test, &self.whole(1)?, &self.whole(0)?))
            }
            _ => None,
        }
    }

    fn apply(&self, a: &Number, operator: Operator, b: &Number) -> Option<Number> {
        let is_real = a.is_real || b.is_real || matches!(operator, Operator::Divide);
        let plain = |symbol: &str, operation: fn(f64, f64) -> f64| {
            let corners = [a.low, a.high].map(|a| [b.low, b.high].map(|b| operation(a, b)));
            let code = format!("({} {symbol} {})", self.code(a, is_real), self.code(b, is_real));
            checked(code, corners.as_flattened(), is_real)
        };
        match operator {
            Operator::Add => plain("+", |a, b| a + b),
            Operator::Subtract => plain("-", |a, b| a - b),
            Operator::Multiply => plain("*", |a, b| a * b),
            Operator::Power if !is_real && b.low == b.high && (0.0..64.0).contains(&b.low) => {
                (0..b.low as u32).try_fold(self.whole(1)?, |power, _| self.apply(&power, Operator::Multiply, a))
            }
            Operator::Power => None,
            _ if b.low <= 0.0 => None,
            Operator::Divide => plain("/", |a, b| a / b),
            _ if is_real => None,
            Operator::FloorDivide if a.low >= 0.0 => plain("/", |a, b| (a / b).floor()),
            // Python rounds a negative quotient down, and the other languages round it up.
            Operator::FloorDivide => {
                let exact = self.apply(a, Operator::Subtract, &self.apply(a, Operator::Remainder, b)?)?;
                checked(format!("({} / {})", exact.code, b.code), &[exact.low, exact.high.max(0.0)], false)
            }
            Operator::Remainder => {
                let ([a_code, b_code], bounds) = ([&a.code, &b.code], [0.0, b.high - 1.0]);
                let code = format!("({a_code} % {b_code})");
                checked(if a.low >= 0.0 { code } else { format!("(({code} + {b_code}) % {b_code})") }, &bounds, false)
            }
        }
    }

    fn compare(&self, a: &Number, symbol: &str, b: &Number) -> String {
        let [a, b] = [a, b].map(|number| self.code(number, a.is_real || b.is_real));
        format!("({a} {symbol} {b})")
    }

    fn choose(&self, test: &str, a: &Number, b: &Number) -> Option<Number> {
        let is_real = a.is_real || b.is_real;
        let code = (self.syntax.choice)(test, &self.code(a, is_real), &self.code(b, is_real));
        checked(code, &[a.low, a.high, b.low, b.high], is_real)
    }

    fn code(&self, number: &Number, as_real: bool) -> String {
        if as_real && !number.is_real { (self.syntax.real)(&number.code) } else { number.code.clone() }
    }

    fn literal(&self, object: &Object) -> Option<Number> {
        let Object::Float(real) = *object else { return self.whole(object.integer()?) };
        checked(format!("({real:?})"), &[real], true)
    }

    fn whole(&self, whole: i64) -> Option<Number> {
        let code = format!("{whole}{}", self.syntax.suffix);
        checked(if whole < 0 { format!("({code})") } else { code }, &[whole as f64], false)
    }
}

/// The number that `code` computes, which lies among the `extremes`, unless it may be too large.
fn checked(code: String, extremes: &[f64], is_real: bool) -> Option<Number> {
    let (low, high) = extremes.iter().fold((f64::MAX, f64::MIN), |(low, high), &at| (low.min(at), high.max(at)));
    (-LARGEST < low && high < LARGEST && code.len() <= MAX_LENGTH).then_some(Number { code, low, high, is_real })
}

/// A test of whether `all` of the `tests` hold, or else of whether any does.
fn joined(mut tests: Vec<String>, all: bool) -> String {
    match tests.len() {
        0 => truth(all),
        1 => tests.remove(0),
        _ => format!("({})", tests.join(if all { " && " } else { " || " })),
    }
}

/// C99 has no words for these without a header.
fn truth(is_true: bool) -> String {
    if is_true { "(0 < 1)" } else { "(1 < 0)" }.into()
}
