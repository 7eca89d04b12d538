//! A search space as a file or a program describes it.

use super::Parameter;
use crate::base::config::{Config, Value};
use crate::base::document::{NOWHERE, Quote, Source, Span, unknown};
use crate::base::error::{Error, Result};
use crate::base::expression::{Variables, is_name};
use crate::runtime::machine::Allowance;

pub(crate) const MAX_PARAMETERS: usize = 256;
pub(super) const MAX_CONSTRAINTS: usize = 1024;
/// Names that mean something else in a command or in an expression.
pub(crate) const RESERVED_NAMES: [&str; 3] = ["out", "cpus", "thread_counts"];

/// A search space as written: parsed, but not yet evaluated.
#[derive(Clone, Debug)]
pub(crate) struct SpaceFile {
    #[cfg(feature = "cli")]
    pub(super) name: Option<String>,
    pub(super) source: Source,
    pub(super) parameters: Vec<Declaration>,
    pub(super) constraints: Vec<Quote>,
    pub(super) default: Option<Vec<Setting>>,
}

/// A line of `[parameters]`.
#[derive(Clone, Debug)]
pub(super) struct Declaration {
    pub name: String,
    pub values: Values,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(super) enum Values {
    Listed(Vec<(Value, Span)>),
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only a file can have an expression here"))]
    Computed(Quote),
}

/// A line of `[default]`.
#[derive(Clone, Debug)]
pub(super) struct Setting {
    pub parameter: usize,
    pub value: Value,
    pub span: Span,
}

impl SpaceFile {
    /// The space that a program describes. A mistake in a constraint is shown in that constraint.
    pub(crate) fn of_values(parameters: &[Parameter], constraints: &[String], default: &Config) -> Result<Self> {
        if !(1..=MAX_PARAMETERS).contains(&parameters.len()) || constraints.len() > MAX_CONSTRAINTS {
            return Err(Error::input(format!(
                "a space has 1 to {MAX_PARAMETERS} parameters, and at most {MAX_CONSTRAINTS} constraints"
            )));
        }
        let (mut text, mut quotes) = (String::new(), Vec::new());
        for constraint in constraints {
            quotes.push(Quote { text: constraint.clone(), span: text.len()..text.len() + constraint.len() });
            text += &format!("{constraint}\n");
        }
        let declaration = |Parameter { name, values }: &Parameter| Declaration {
            name: name.clone(),
            values: Values::Listed(values.iter().map(|value| (value.clone(), NOWHERE)).collect()),
            span: NOWHERE,
        };
        let names = || parameters.iter().map(|parameter| parameter.name.as_str());
        let setting = |(name, value): (&str, &Value)| match names().position(|known| known == name) {
            Some(parameter) => Ok(Setting { parameter, value: value.clone(), span: NOWHERE }),
            None => Err(Error::input(unknown("parameter", name, names()))),
        };
        Ok(Self {
            #[cfg(feature = "cli")]
            name: None,
            source: Source::new("the tuner's constraints", &text)?,
            parameters: parameters.iter().map(declaration).collect(),
            constraints: quotes,
            default: Some(default.iter().map(setting).collect::<Result<_>>()?),
        })
    }
}

/// Adds the name of a size or a parameter to those that are `taken`, unless expressions could not use it.
pub(crate) fn claim_name<'a>(name: &'a str, taken: &mut Vec<&'a str>) -> Result<()> {
    if !is_name(name) {
        return Err(Error::input("a name is letters, digits and `_`; it cannot start with a digit or be a keyword"));
    } else if taken.contains(&name) {
        return Err(Error::input(format!("the name `{name}` is taken; choose another")));
    }
    taken.push(name);
    Ok(())
}

/// The names that the expressions of a user's kernel may use.
pub(crate) fn variables(problem: &Config, allowance: &Allowance) -> Variables {
    allowance.variables(true).with_all(problem)
}
