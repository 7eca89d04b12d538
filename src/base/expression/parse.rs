//! From tokens to a tree, by recursive descent: one method for each level of precedence, loosest first.

use std::collections::BTreeSet;

use super::arithmetic::Operator;
use super::fault::{Cause, Fault};
use super::function::FUNCTIONS;
use super::token::{Kind, Token, tokenize};
use super::tree::{Connective, Form, Node, Relation};
use super::{Expression, Variables};
use crate::base::error::unknown;

const MAX_DEPTH: usize = 64;

const RELATIONS: [(&str, Relation); 8] = [
    ("==", Relation::Equal),
    ("!=", Relation::NotEqual),
    ("<", Relation::Less),
    ("<=", Relation::AtMost),
    (">", Relation::Greater),
    (">=", Relation::AtLeast),
    ("in", Relation::In),
    ("not in", Relation::NotIn),
];

type Parsed<T = Node> = Result<T, Box<Fault>>;

pub(super) fn parse(text: &str, variables: &Variables, parameters: &[&str]) -> Parsed<Expression> {
    let tokens = tokenize(text)?;
    let mut parser =
        Parser { tokens: &tokens, at: 0, depth: 0, variables, parameters, locals: vec![], mentions: BTreeSet::new() };
    if matches!(parser.next().kind, Kind::End) {
        return Err(parser.expected("a value"));
    }
    let root = parser.tuple("")?;
    Ok(Expression { root, mentions: parser.mentions.into_iter().collect() })
}

struct Parser<'a> {
    tokens: &'a [Token<'a>],
    at: usize,
    depth: usize,
    variables: &'a Variables,
    parameters: &'a [&'a str],
    locals: Vec<&'a str>,
    mentions: BTreeSet<usize>,
}

impl<'a> Parser<'a> {
    /// Everything up to and including `closer`: a list, unless it is one value with no comma.
    fn tuple(&mut self, closer: &str) -> Parsed {
        let start = self.at;
        let mut items = self.items(closer)?;
        if items.len() == 1 && self.tokens[self.at - 2].text != "," {
            return Ok(items.remove(0));
        }
        Ok(self.node(start, Form::List(items)))
    }

    fn items(&mut self, closer: &str) -> Parsed<Vec<Node>> {
        let mut items = Vec::new();
        while !self.take(closer) {
            items.push(self.nested(Self::conditional)?);
            if !self.take(",") && self.next().text != closer {
                let wanted = if closer.is_empty() { "an operator".into() } else { format!("`,` or `{closer}`") };
                return Err(self.expected(&wanted));
            }
        }
        Ok(items)
    }

    fn conditional(&mut self) -> Parsed {
        let start = self.at;
        let then = self.disjunction()?;
        if !self.take("if") {
            return Ok(then);
        }
        let condition = self.disjunction()?.into();
        self.require("else")?;
        let otherwise = self.nested(Self::conditional)?.into();
        Ok(self.node(start, Form::Conditional { condition, then: then.into(), otherwise }))
    }

    fn disjunction(&mut self) -> Parsed {
        self.run(&[("or", Connective::Or)], Self::conjunction, Form::Logic)
    }

    fn conjunction(&mut self) -> Parsed {
        self.run(&[("and", Connective::And)], Self::negation, Form::Logic)
    }

    fn negation(&mut self) -> Parsed {
        let start = self.at;
        if !self.take("not") {
            return self.run(&RELATIONS, Self::sum, Form::Comparison);
        }
        let operand = self.nested(Self::negation)?.into();
        Ok(self.node(start, Form::Not(operand)))
    }

    fn sum(&mut self) -> Parsed {
        self.run(&spelt([Operator::Add, Operator::Subtract]), Self::product, Form::Arithmetic)
    }

    fn product(&mut self) -> Parsed {
        let operators = [Operator::Multiply, Operator::Divide, Operator::FloorDivide, Operator::Remainder];
        self.run(&spelt(operators), Self::factor, Form::Arithmetic)
    }

    fn factor(&mut self) -> Parsed {
        let start = self.at;
        let negate = self.take("-");
        if negate || self.take("+") {
            let operand = self.nested(Self::factor)?.into();
            return Ok(self.node(start, Form::Signed { negate, operand }));
        }
        let base = self.atom()?;
        if !self.take("**") {
            return Ok(base);
        }
        let exponent = self.nested(Self::factor)?;
        Ok(self.node(start, Form::Arithmetic(base.into(), vec![(Operator::Power, exponent)])))
    }

    fn atom(&mut self) -> Parsed {
        let (start, token) = (self.at, self.next());
        if matches!(token.kind, Kind::Symbol | Kind::End) && !matches!(token.text, "(" | "[") {
            return Err(self.expected("a value"));
        }
        self.at += 1;
        let form = match &token.kind {
            Kind::Literal(object) => Form::Constant(object.clone()),
            Kind::Name if self.take("(") => self.call(token)?,
            Kind::Name => self.look_up(token)?,
            _ if token.text == "(" => self.tuple(")")?.form,
            _ => match self.loop_variable() {
                Some(name) => self.comprehension(name)?,
                None => Form::List(self.items("]")?),
            },
        };
        Ok(self.node(start, form))
    }

    fn call(&mut self, name: &Token) -> Parsed<Form> {
        let Some(function) = FUNCTIONS.iter().find(|function| function.name == name.text) else {
            let known = FUNCTIONS.iter().map(|function| function.name);
            return Err(Cause::mistake(unknown("function", name.text, known)).at(&name.span));
        };
        let arguments = self.items(")")?;
        if !(function.arity.0..=function.arity.1).contains(&arguments.len()) {
            return Err(Cause::mistake(format!("`{}` takes {}", function.name, function.takes)).at(&name.span));
        }
        Ok(Form::Call(function, arguments))
    }

    fn look_up(&mut self, name: &Token) -> Parsed<Form> {
        if let Some(slot) = self.locals.iter().rposition(|local| *local == name.text) {
            Ok(Form::Local(slot))
        } else if let Some(slot) = self.parameters.iter().position(|parameter| *parameter == name.text) {
            self.mentions.insert(slot);
            Ok(Form::Parameter(slot))
        } else if let Some(object) = self.variables.0.get(name.text) {
            Ok(Form::Constant(object.clone()))
        } else {
            let variables = self.variables.0.keys().map(String::as_str);
            let known = self.locals.iter().chain(self.parameters).copied().chain(variables);
            let what = if self.parameters.is_empty() { "variable" } else { "parameter or variable" };
            Err(Cause::mistake(unknown(what, name.text, known)).at(&name.span))
        }
    }

    /// The name after `for`, if the bracket just opened is a comprehension. The item uses it before `for` is reached.
    fn loop_variable(&self) -> Option<&'a Token<'a>> {
        let mut depth = 0_usize;
        for pair in self.tokens[self.at..].windows(2) {
            match pair[0].text {
                "(" | "[" => depth += 1,
                ")" | "]" => depth = depth.checked_sub(1)?,
                "for" if depth == 0 => return Some(&pair[1]),
                _ => {}
            }
        }
        None
    }

    fn comprehension(&mut self, name: &'a Token) -> Parsed<Form> {
        if !matches!(name.kind, Kind::Name) {
            return Err(Cause::mistake("expected a name after `for`").at(&name.span));
        }
        let item = self.binding(name.text, Self::conditional)?.into();
        self.require("for")?;
        self.require(name.text)?;
        self.require("in")?;
        let source = self.nested(Self::disjunction)?.into();
        let filter = if self.take("if") { Some(self.binding(name.text, Self::disjunction)?.into()) } else { None };
        self.require("]")?;
        Ok(Form::Comprehension { item, source, filter })
    }

    /// One or more operands with `operators` between them.
    fn run<T: Copy>(
        &mut self,
        operators: &[(&str, T)],
        operand: fn(&mut Self) -> Parsed,
        form: impl FnOnce(Box<Node>, Vec<(T, Node)>) -> Form,
    ) -> Parsed {
        let start = self.at;
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Some((_, operator)) = operators.iter().find(|(words, _)| self.take(words)) {
            rest.push((*operator, operand(self)?));
        }
        Ok(if rest.is_empty() { first } else { self.node(start, form(first.into(), rest)) })
    }

    fn binding(&mut self, local: &'a str, parse: fn(&mut Self) -> Parsed) -> Parsed {
        self.locals.push(local);
        let node = self.nested(parse);
        self.locals.pop();
        node
    }

    /// All recursion goes through here, so that the depth limit prevents a stack overflow.
    fn nested(&mut self, parse: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth > MAX_DEPTH {
            return Err(Cause::mistake(format!("this is nested more than {MAX_DEPTH} deep")).at(&self.next().span));
        }
        self.depth += 1;
        let node = parse(self);
        self.depth -= 1;
        node
    }

    fn next(&self) -> &'a Token<'a> {
        &self.tokens[self.at]
    }

    /// Consumes `words` if they come next. An empty string matches the end of the input.
    fn take(&mut self, words: &str) -> bool {
        let mut ahead = self.tokens[self.at..].iter();
        let found = words.split(' ').all(|word| ahead.next().is_some_and(|token| token.text == word));
        if found {
            self.at = self.tokens.len() - ahead.len();
        }
        found
    }

    fn require(&mut self, word: &str) -> Parsed<()> {
        if self.take(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    fn expected(&self, wanted: &str) -> Box<Fault> {
        let token = self.next();
        let found = if token.text.is_empty() { "the end".into() } else { format!("`{}`", token.text) };
        Cause::mistake(format!("expected {wanted}, found {found}")).at(&token.span)
    }

    /// A node for the tokens taken since `start`.
    fn node(&self, start: usize, form: Form) -> Node {
        Node { span: self.tokens[start].span.start..self.tokens[self.at - 1].span.end, form }
    }
}

fn spelt<const N: usize>(operators: [Operator; N]) -> [(&'static str, Operator); N] {
    operators.map(|operator| (operator.symbol(), operator))
}
