//! Expressions and text that depend on a configuration, such as `4 * n` and `-DUNROLL={unroll}`.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use crate::base::config::{Config, Value};
use crate::base::document::{Item, Quote, Source};
use crate::base::error::{Error, Result};
use crate::base::expression::{Expression, Fault, Object, Steps, Variables};
use crate::base::text::shell_words;

const MAX_STEPS: u64 = 1_000_000;

/// What an expression may mention: fixed variables, and parameters whose values come later.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub variables: &'a Variables,
    pub parameters: &'a [&'a str],
}

#[derive(Clone, Debug)]
pub(crate) struct Formula {
    expression: Expression,
    /// The parameters that it reads, each with its number in the scope.
    mentions: Vec<(usize, String)>,
    quote: Quote,
    source: Arc<Source>,
}

impl Formula {
    /// A string is an expression, and any other value is itself.
    pub(crate) fn new(item: &Item, scope: Scope) -> Result<Self> {
        let text = match item.value()? {
            Value::Bool(switch) => if switch { "True" } else { "False" }.into(),
            value => value.to_string(),
        };
        Self::inside(item, &text, scope)
    }

    /// Like `new`, but also accepts a size such as `"64Mi"`.
    pub(crate) fn of_size(item: &Item, scope: Scope) -> Result<Self> {
        match item.size()? {
            Value::Int(whole) => Self::inside(item, &whole.to_string(), scope),
            _ => Self::new(item, scope),
        }
    }

    fn inside(item: &Item, text: &str, scope: Scope) -> Result<Self> {
        let quote = Quote { text: text.into(), span: item.span.clone() };
        let expression = Expression::compile(text, scope.variables, scope.parameters)
            .map_err(|fault| item.source.fault(&quote, &fault))?;
        let mentions = expression.mentions().iter().map(|&slot| (slot, scope.parameters[slot].into())).collect();
        Ok(Self { expression, mentions, quote, source: item.source.clone() })
    }

    pub(crate) fn value(&self, config: &Config) -> Result<Value> {
        self.object(config)?.to_value().ok_or_else(|| self.error("expected one value, found a list"))
    }

    /// The value, where it must not be text.
    pub(crate) fn number(&self, config: &Config) -> Result<Value> {
        match self.value(config)? {
            Value::Text(text) => {
                Err(self.explain(self.error(format!("expected a number, found the text {text:?}")), None))
            }
            value => Ok(value),
        }
    }

    /// The value as a count. A float without a fraction, such as `1e6`, is accepted.
    pub(crate) fn count(&self, config: &Config) -> Result<usize> {
        let value = self.number(config)?;
        let whole = value.number().filter(|number| number.fract() == 0.0 && *number >= 0.0);
        whole.map(|whole| whole as usize).ok_or_else(|| {
            self.error(format!(
                "expected a whole number of at least 0, found {value}; for whole-number division write `//`"
            ))
        })
    }

    /// The items of a list, or the one value.
    pub(crate) fn values(&self, config: &Config) -> Result<Vec<Value>> {
        let object = self.object(config)?;
        let items = if let Object::List(items) = &object { items } else { std::slice::from_ref(&object) };
        items
            .iter()
            .map(|item| item.to_value().ok_or_else(|| self.error("expected values, found a list of lists")))
            .collect()
    }

    /// One word for each item of a list, or the shell words of any other value.
    fn words(&self, config: &Config) -> Result<Vec<String>> {
        match self.object(config)? {
            Object::List(_) => Ok(self.values(config)?.iter().map(Value::to_string).collect()),
            Object::Bool(_) => Err(self.error("a boolean gives no arguments; write {*['--flag'] if switch else []}")),
            _ => shell_words(&self.value(config)?.to_string()).map_err(|why| self.error(why)),
        }
    }

    /// As for a constraint, a fault counts as false.
    pub(crate) fn holds(&self, config: &Config) -> bool {
        self.object(config).is_ok_and(|object| object.is_true())
    }

    /// The parameters that it reads.
    pub(crate) fn mentions(&self) -> impl Iterator<Item = &str> {
        self.mentions.iter().map(|(_, name)| name.as_str())
    }

    pub(crate) fn error(&self, message: impl std::fmt::Display) -> Error {
        self.source.error(&self.quote.span, message)
    }

    fn object(&self, config: &Config) -> Result<Object> {
        let mut values = vec![Vec::new(); self.mentions.last().map_or(0, |(slot, _)| slot + 1)];
        for (slot, name) in &self.mentions {
            values[*slot].push(config.get(name).ok_or_else(|| self.error(format!("`{name}` has no value")))?.into());
        }
        let object = self.expression.evaluate(&values, &vec![0; values.len()], &mut Steps::up_to(MAX_STEPS));
        object.map_err(|fault| self.explain(self.source.fault(&self.quote, &fault), Some(&fault)))
    }

    fn explain(&self, error: Error, fault: Option<&Fault>) -> Error {
        super::quoted_size::explain(error, &self.source, (&self.quote, &self.expression), fault)
    }
}

/// Text with `{expression}` and `{out}` in it. `{{` and `}}` are plain braces.
#[derive(Clone, Debug)]
pub(crate) struct Template(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Formula(Formula),
    /// `{*expression}`, which is always the only part.
    Words(Formula),
    Out,
}

impl Template {
    /// Like `new`, for an argument of a command. The whole of it may be `{*expression}`, which gives any number of words.
    pub(crate) fn argument(item: &Item, scope: Scope) -> Result<Self> {
        let inside = item.as_text().and_then(|text| text.strip_prefix("{*")?.strip_suffix('}'));
        match inside.filter(|text| !text.contains('}')) {
            Some(text) => Ok(Self(vec![Part::Words(Formula::inside(item, text.trim(), scope)?)])),
            None => Self::new(item, scope),
        }
    }

    pub(crate) fn new(item: &Item, scope: Scope) -> Result<Self> {
        const REMEDY: &str = "for a plain brace, write {{ or }}";
        let whole = item.value()?.to_string();
        let (mut parts, mut rest) = (Vec::new(), whole.as_str());
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            if let Some(later) = after.strip_prefix(brace) {
                parts.push(Part::Text(rest[..=at].into()));
                rest = later;
                continue;
            }
            let pair = after.split_once('}').filter(|_| brace == "{");
            let (inside, later) = pair.ok_or_else(|| item.error(format!("a `{brace}` has no partner; {REMEDY}")))?;
            parts.extend((at > 0).then(|| Part::Text(rest[..at].into())));
            parts.push(match inside.trim() {
                "out" => Part::Out,
                text if text.starts_with('*') => {
                    return Err(item.error("`{*...}` must be a whole argument of a command"));
                }
                text => Part::Formula(
                    Formula::inside(item, text, scope).map_err(|error| Error::input(format!("{error}\n{REMEDY}")))?,
                ),
            });
            rest = later;
        }
        parts.extend((!rest.is_empty()).then(|| Part::Text(rest.into())));
        Ok(Self(parts))
    }

    pub(crate) fn expand(&self, config: &Config, out: &Path) -> Result<OsString> {
        let mut text = OsString::new();
        for part in &self.0 {
            match part {
                Part::Text(plain) => text.push(plain),
                Part::Formula(formula) | Part::Words(formula) => text.push(formula.value(config)?.to_string()),
                Part::Out => text.push(out),
            }
        }
        Ok(text)
    }

    /// The arguments that it stands for.
    pub(crate) fn words(&self, config: &Config, out: &Path) -> Result<Vec<OsString>> {
        match &self.0[..] {
            [Part::Words(formula)] => Ok(formula.words(config)?.into_iter().map(OsString::from).collect()),
            _ => Ok(vec![self.expand(config, out)?]),
        }
    }

    /// Like `words`, where there is no folder to name.
    pub(crate) fn texts(&self, config: &Config) -> Result<Vec<String>> {
        Ok(self.words(config, Path::new("{out}"))?.iter().map(|word| word.to_string_lossy().into()).collect())
    }

    /// The expansion where there is no folder to name.
    pub(crate) fn text(&self, config: &Config) -> Result<String> {
        Ok(self.expand(config, Path::new("{out}"))?.to_string_lossy().into_owned())
    }

    /// The parameters that it reads.
    pub(crate) fn mentions(&self) -> impl Iterator<Item = &str> {
        let formulas = self.0.iter().filter_map(|part| match part {
            Part::Formula(formula) | Part::Words(formula) => Some(formula),
            Part::Text(_) | Part::Out => None,
        });
        formulas.flat_map(Formula::mentions)
    }

    pub(crate) fn names_out(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Out))
    }

    /// Whether it has more than expressions and `{out}`.
    pub(crate) fn has_plain_text(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Text(_)))
    }

    pub(crate) fn is_one_word(&self) -> bool {
        !matches!(self.0[..], [Part::Words(_)])
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Result<Vec<String>> {
        let root = Source::new("test", &format!("t = '''{text}'''"))?.parse()?;
        let scope = Scope { variables: &Variables::default().with("n", 6), parameters: &["a", "b"] };
        Template::argument(root.require("t")?, scope)?.texts(&Config::default().with("a", 2).with("b", "{n} $x"))
    }

    fn expand(text: &str) -> Result<String> {
        words(text).map(|words| words.join("|"))
    }

    #[test]
    fn a_starred_list_gives_its_items_and_starred_text_its_shell_words() {
        assert_eq!(words("{*[b, '', a]}").unwrap(), ["{n} $x", "", "2"]);
        assert_eq!(words(r#"{* b + ' "c d"' }"#).unwrap(), ["{n}", "$x", "c d"]);
        assert_eq!(words("{*n}").unwrap(), ["6"]);
        assert!(["{*[]}", "{*''}", "{*' '}"].iter().all(|text| words(text).unwrap().is_empty()));
    }

    #[test]
    fn a_star_that_cannot_give_arguments_is_refused() {
        let causes = [
            ("-{*b}", "whole argument"),
            ("{*a}{b}", "whole argument"),
            ("{*a > 1}", "boolean"),
            ("{*[[a]]}", "lists"),
        ];
        for (text, cause) in causes.into_iter().chain([(r#"{*'"' + b}"#, "not closed")]) {
            assert!(words(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }

    #[test]
    fn values_go_in_once_and_doubled_braces_stay() {
        assert_eq!(expand("{out}/é{n // a}-{ b }").unwrap(), "{out}/é3-{n} $x");
        assert_eq!(expand("${{HOME}}{{{a}}}").unwrap(), "${HOME}{2}");
    }

    #[test]
    fn a_stray_brace_or_name_is_shown_with_the_remedy() {
        for text in ["{a", "a}", "${HOME}", "{}"] {
            let message = expand(text).unwrap_err().to_string();
            assert!(message.contains("test:1:") && message.contains("write {{ or }}"), "{message}");
        }
        assert!(expand("{n // (a - 2)}").unwrap_err().to_string().contains("zero"));
    }
}
