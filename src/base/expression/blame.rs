//! Finding the operand whose text an expression used where a number belongs.

use std::ops::Range;

use super::tree::{Form, Node};
use super::{Cause, Expression, Fault, Object};

impl Expression {
    /// The span and the value of the variable or literal whose text caused `fault`. Without a fault, it is the one whose
    /// text may be the result.
    pub(crate) fn text_behind(&self, fault: Option<&Fault>) -> Option<(Range<usize>, &str)> {
        match fault {
            None => self.root.text(),
            Some(Fault { span, cause: Cause::Mistake(_) }) => {
                self.root.at(span)?.operands().into_iter().find_map(Node::text)
            }
            Some(_) => None,
        }
    }
}

impl Node {
    fn at(&self, span: &Range<usize>) -> Option<&Self> {
        if self.span == *span { Some(self) } else { self.operands().into_iter().find_map(|node| node.at(span)) }
    }

    /// The first text that may become this node's value, or a part of it.
    fn text(&self) -> Option<(Range<usize>, &str)> {
        match &self.form {
            Form::Constant(Object::Text(text)) => Some((self.span.clone(), text)),
            Form::Conditional { then, otherwise, .. } => then.text().or_else(|| otherwise.text()),
            Form::Comprehension { item, source, .. } => item.text().or_else(|| source.text()),
            Form::Comparison(..) | Form::Not(_) => None,
            Form::Call(function, _) if function.name == "len" => None,
            _ => self.operands().into_iter().find_map(Self::text),
        }
    }

    fn operands(&self) -> Vec<&Self> {
        fn run<'a, T>(first: &'a Node, rest: &'a [(T, Node)]) -> Vec<&'a Node> {
            [first].into_iter().chain(rest.iter().map(|(_, node)| node)).collect()
        }
        match &self.form {
            Form::Constant(_) | Form::Parameter(_) | Form::Local(_) => Vec::new(),
            Form::List(items) | Form::Call(_, items) => items.iter().collect(),
            Form::Comprehension { item, source, filter } => {
                [&**item, source].into_iter().chain(filter.as_deref()).collect()
            }
            Form::Signed { operand, .. } | Form::Not(operand) => vec![operand],
            Form::Arithmetic(first, rest) => run(first, rest),
            Form::Comparison(first, rest) => run(first, rest),
            Form::Logic(first, rest) => run(first, rest),
            Form::Conditional { condition, then, otherwise } => vec![condition, then, otherwise],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Steps, Variables};
    use super::*;

    #[test]
    fn only_text_that_takes_part_in_the_mistake_is_blamed() {
        let variables = Variables::default().with("n", "8*8").with("mode", "fast");
        let blamed = |text: &'static str| {
            let expression = Expression::compile(text, &variables, &[]).unwrap();
            let fault = expression.evaluate(&[], &[], &mut Steps::up_to(100)).err();
            expression.text_behind(fault.as_deref()).map(|(span, _)| &text[span])
        };
        for text in ["n", "n + n", "4 * n", "-n", "1 < n", "range(n)", "len(mode) * n", "n if mode == 'fast' else 1"] {
            assert_eq!(blamed(text), Some("n"), "{text}");
        }
        for text in ["len(n)", "(mode == 'fast') + [1]", "len(n) // 0"] {
            assert_eq!(blamed(text), None, "{text}");
        }
    }
}
