//! From a file and its variables to a space.

use std::collections::HashMap;
use std::slice;

use super::constraint::Constraint;
use super::file::{Declaration, Setting, SpaceFile, Values};
use super::{Parameter, Point, Space, diagnose};
use crate::base::config::Value;
use crate::base::document::{Quote, Source, Span, unknown};
use crate::base::error::{Error, Result};
use crate::base::expression::{Expression, Fault, Object, Steps, Variables};

/// The step limit for all the values and defaults of one file together.
const MAX_STEPS: u64 = 10_000_000;
/// What it costs to vet and store a value, beside its text.
const STEPS_PER_VALUE: usize = 4;

/// A kernel's judgement of one value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Vetted {
    /// Search it, in the kernel's own spelling.
    Keep(Value),
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only a built-in kernel leaves values out"))]
    LeaveOut,
}

type Vet<'a> = &'a mut dyn FnMut(&str, &Value) -> Result<Vetted>;

/// What became of each value as the file spells it: its index, or `None` if it was left out.
type ValueIndices = HashMap<Value, Option<usize>>;

impl SpaceFile {
    /// The space with every value as the file spells it.
    pub(crate) fn resolve(&self, variables: &Variables) -> Result<Space> {
        self.resolve_vetted(variables, &mut |_, value| Ok(Vetted::Keep(value.clone())))
    }

    /// `vet(name, value)` lets the kernel judge each value; its errors are shown at that parameter's line.
    pub(crate) fn resolve_vetted(&self, variables: &Variables, vet: Vet) -> Result<Space> {
        let mut resolver = Resolver { source: &self.source, variables, steps: Steps::up_to(MAX_STEPS) };
        let resolved = self.parameters.iter().map(|declaration| resolver.parameter(declaration, vet));
        let (parameters, value_indices): (Vec<Parameter>, Vec<ValueIndices>) = resolved.collect::<Result<_>>()?;

        let names: Vec<&str> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        let compile = |quote: &Quote| match Expression::compile(&quote.text, variables, &names) {
            Ok(expression) => Ok(Constraint::new(quote.clone(), expression)),
            Err(fault) => Err(self.source.fault(quote, &fault)),
        };
        let constraints = self.constraints.iter().map(compile).collect::<Result<_>>()?;
        let default = self.default.as_ref().map(|settings| resolver.default(settings, &parameters, &value_indices));

        let mut space = Space::new(parameters, constraints, default.transpose()?);
        diagnose::check(&space, &self.source)?;
        Constraint::share_limits(&mut space.constraints, &space.objects);
        Ok(space)
    }
}

struct Resolver<'a> {
    source: &'a Source,
    variables: &'a Variables,
    steps: Steps,
}

impl Resolver<'_> {
    fn parameter(&mut self, declaration: &Declaration, vet: Vet) -> Result<(Parameter, ValueIndices)> {
        let Declaration { name, values, span } = declaration;
        let written = match values {
            Values::Listed(values) => values.clone(),
            Values::Computed(quote) => self.list(quote)?,
        };
        let (mut values, mut indices, mut value_indices) = (Vec::new(), HashMap::new(), ValueIndices::new());
        for (value, span) in written {
            if value_indices.contains_key(&value) {
                continue;
            }
            let index = match vet(name, &value).map_err(|error| self.source.error(&span, error))? {
                Vetted::Keep(kept) => Some(*indices.entry(kept.clone()).or_insert_with(|| {
                    values.push(kept);
                    values.len() - 1
                })),
                Vetted::LeaveOut => None,
            };
            value_indices.insert(value, index);
        }
        if values.is_empty() {
            let lack = if value_indices.is_empty() { "no values" } else { "no value that can be used here" };
            return Err(self.source.error(span, format!("`{name}` has {lack}")));
        }
        Ok((Parameter { name: name.clone(), values }, value_indices))
    }

    fn default(
        &mut self,
        settings: &[Setting],
        parameters: &[Parameter],
        value_indices: &[ValueIndices],
    ) -> Result<Point> {
        let mut point = vec![0; parameters.len()];
        for setting in settings {
            let slot = setting.parameter;
            point[slot] = self.index(setting, &parameters[slot], &value_indices[slot])?;
        }
        Ok(point)
    }

    fn index(&mut self, setting: &Setting, parameter: &Parameter, value_indices: &ValueIndices) -> Result<usize> {
        let index_of =
            |value: &Value| value_indices.get(value).copied().or_else(|| parameter.position(value).map(Some));
        let quote = Quote { text: setting.value.to_string(), span: setting.span.clone() };
        let is_textual = parameter.values.iter().all(|value| matches!(value, Value::Text(_)));
        let value = match &setting.value {
            Value::Text(text) if index_of(&setting.value).is_none() => {
                match self.evaluate(&quote) {
                    Ok(object) => self.value(&object, &setting.span)?,
                    // Far more likely a misspelt value than a faulty expression.
                    Err(_) if is_textual && !text.contains(['\'', '"', '(']) => setting.value.clone(),
                    Err(error) => return Err(error),
                }
            }
            literal => literal.clone(),
        };
        let message = match index_of(&value) {
            Some(Some(index)) => return Ok(index),
            Some(None) => format!("the default `{}={value}` cannot be used here", parameter.name),
            None => unlisted(parameter, &value),
        };
        let error = self.source.error(&setting.span, message);
        Err(if is_textual || value.number().is_some() { error } else { self.explain(error, &quote, None) })
    }

    fn list(&mut self, quote: &Quote) -> Result<Vec<(Value, Span)>> {
        let is_word = quote.text.len() <= 40 && !quote.text.contains([' ', '(', '[']);
        let result = self.evaluate(quote).map_err(|error| {
            if is_word { Error::input(format!("{error}\nfor a fixed string, write [{:?}]", quote.text)) } else { error }
        })?;
        let items = if let Object::List(items) = &result { items } else { slice::from_ref(&result) };
        items.iter().map(|item| Ok((self.value(item, &quote.span)?, quote.span.clone()))).collect()
    }

    fn evaluate(&mut self, quote: &Quote) -> Result<Object> {
        Expression::compile(&quote.text, self.variables, &[])
            .and_then(|expression| expression.evaluate(&[], &[], &mut self.steps))
            .map_err(|fault| self.explain(self.source.fault(quote, &fault), quote, Some(&fault)))
    }

    /// Adds the line of `[problem]` that is behind an error in `quote`, if there is one.
    #[cfg_attr(not(feature = "cli"), expect(unused_variables, reason = "only a file has such a line"))]
    fn explain(&self, error: Error, quote: &Quote, fault: Option<&Fault>) -> Error {
        #[cfg(feature = "cli")]
        if let Ok(expression) = Expression::compile(&quote.text, self.variables, &[]) {
            return super::quoted_size::explain(error, self.source, (quote, &expression), fault);
        }
        error
    }

    fn value(&mut self, object: &Object, span: &Span) -> Result<Value> {
        let text_length = if let Object::Text(text) = object { text.len() } else { 0 };
        self.steps.spend(STEPS_PER_VALUE + text_length).map_err(|cause| self.source.error(span, cause))?;
        match object.to_value() {
            Some(Value::Float(real)) if !real.is_finite() => {
                Err(self.source.error(span, "this is not a finite number"))
            }
            Some(value) => Ok(value),
            None => Err(self.source.error(span, "expected a number, a boolean or a string, found a list")),
        }
    }
}

fn unlisted(parameter: &Parameter, value: &Value) -> String {
    const MAX_SHOWN: usize = 32;
    let shown = parameter.values.iter().take(MAX_SHOWN).map(Value::to_string);
    let shown: Vec<String> = shown.chain((parameter.values.len() > MAX_SHOWN).then(|| "...".into())).collect();
    match value {
        Value::Text(text) => unknown("value", text, shown.iter().map(String::as_str)),
        _ => format!("the default {value} is not among the values of `{}`: {}", parameter.name, shown.join(", ")),
    }
}
