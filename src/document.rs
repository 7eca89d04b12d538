//! A TOML file as a tree that remembers where each thing stands, so that a mistake is shown where it was made.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::config::{Config, Value};
use crate::error::{Error, Result, suggestion};

const MAX_BYTES: usize = 1 << 20;

pub(crate) type Span = Range<usize>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    /// The name shown in errors.
    pub origin: String,
    pub text: String,
}

/// A string from the file, and where it stands, quotes included.
#[derive(Clone, Debug)]
pub(crate) struct Quote {
    pub text: String,
    pub span: Span,
}

impl Source {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let origin = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| Error::input(format!("cannot read {origin}: {error}")))?;
        check_size(&origin, bytes.len())?;
        let text = String::from_utf8(bytes)
            .map_err(|error| Error::input(format!("{origin} is not UTF-8 text ({error}); save it as UTF-8")))?;
        Self::new(&origin, &text)
    }

    pub(crate) fn new(origin: &str, text: &str) -> Result<Self> {
        check_size(origin, text.len())?;
        Ok(Self { origin: origin.into(), text: text.strip_prefix('\u{feff}').unwrap_or(text).into() })
    }

    /// The file's top-level table.
    pub(crate) fn parse(self) -> Result<Item> {
        let source = Arc::new(self);
        let root = DeTable::parse(&source.text).map_err(|error| match error.span() {
            Some(span) => source.error(&span, error.message()),
            None => Error::input(format!("{}: {}", source.origin, error.message())),
        })?;
        Item::new(&source, &Spanned::new(0..0, DeValue::Table(root.into_inner())))
    }

    pub(crate) fn error(&self, span: &Span, message: impl Display) -> Error {
        let snippet = Snippet::source(&self.text).path(&self.origin);
        let title = Level::ERROR.no_name().primary_title(message.to_string());
        let report = [title.element(snippet.annotation(AnnotationKind::Primary.span(span.clone())))];
        Error::input(Renderer::plain().render(&report))
    }
}

fn check_size(origin: &str, bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        return Err(Error::input(format!("{origin} is larger than such a file may be ({} MiB)", MAX_BYTES >> 20)));
    }
    Ok(())
}

/// The message for a `name` that is not among the `known`.
pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    // Finding the likely name takes time and memory in proportion to both lengths.
    let name: String = name.chars().take(80).collect();
    format!("unknown {what} `{name}`; {}", suggestion(&name, known))
}

/// A value, an array or a table.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub source: Arc<Source>,
    pub span: Span,
    kind: &'static str,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    Value(Value),
    Array(Vec<Item>),
    Table(Vec<(Quote, Item)>),
    Date,
}

impl Item {
    fn new(source: &Arc<Source>, item: &Spanned<DeValue>) -> Result<Self> {
        let refusal = |message: &str| source.error(&item.span(), message);
        let content = match item.get_ref() {
            DeValue::Boolean(switch) => Content::Value(Value::Bool(*switch)),
            DeValue::String(text) => Content::Value(Value::Text(text.to_string())),
            DeValue::Integer(integer) => {
                let fitting = i64::from_str_radix(integer.as_str(), integer.radix());
                Content::Value(Value::Int(fitting.map_err(|_| refusal("this does not fit in a 64-bit integer"))?))
            }
            DeValue::Float(float) => {
                let finite = float.as_str().parse().ok().filter(|real: &f64| real.is_finite());
                Content::Value(Value::Float(finite.ok_or_else(|| refusal("this is not a finite number"))?))
            }
            DeValue::Datetime(_) => Content::Date,
            DeValue::Array(items) => {
                Content::Array(items.iter().map(|item| Self::new(source, item)).collect::<Result<_>>()?)
            }
            DeValue::Table(table) => {
                let entries = table.iter().map(|(key, item)| {
                    Ok((Quote { text: key.get_ref().to_string(), span: key.span() }, Self::new(source, item)?))
                });
                Content::Table(entries.collect::<Result<_>>()?)
            }
        };
        Ok(Self { source: source.clone(), span: item.span(), kind: item.get_ref().type_str(), content })
    }

    pub(crate) fn error(&self, message: impl Display) -> Error {
        self.source.error(&self.span, message)
    }

    pub(crate) fn expected(&self, wanted: &str) -> Error {
        self.error(format!("expected {wanted}, found this {}", self.kind))
    }

    pub(crate) fn value(&self) -> Result<Value> {
        match &self.content {
            Content::Value(value) => Ok(value.clone()),
            _ => Err(self.expected("a number, a boolean or a string")),
        }
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Content::Value(Value::Text(text)) = &self.content { Some(text) } else { None }
    }

    pub(crate) fn text(&self) -> Result<&str> {
        self.as_text().ok_or_else(|| self.expected("a string"))
    }

    pub(crate) fn quote(&self) -> Result<Quote> {
        Ok(Quote { text: self.text()?.into(), span: self.span.clone() })
    }

    /// What `read` makes of the value as text, with its complaint shown here.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        read(&self.value()?.to_string()).map_err(|error| self.error(error))
    }

    pub(crate) fn as_array(&self) -> Option<&[Self]> {
        if let Content::Array(items) = &self.content { Some(items) } else { None }
    }

    /// The items of an array, or else this alone.
    pub(crate) fn items(&self) -> &[Self] {
        self.as_array().unwrap_or(std::slice::from_ref(self))
    }

    pub(crate) fn entries(&self) -> Result<&[(Quote, Self)]> {
        if let Content::Table(entries) = &self.content { Ok(entries) } else { Err(self.expected("a table")) }
    }

    /// A table of plain values.
    pub(crate) fn config(&self) -> Result<Config> {
        let mut entries = self.entries()?.iter();
        entries.try_fold(Config::default(), |config, (key, item)| Ok(config.with(&key.text, item.value()?)))
    }

    /// Refuses anything but a table with only these keys.
    pub(crate) fn check_keys(&self, known: &[&str]) -> Result<()> {
        match self.entries()?.iter().find(|(key, _)| !known.contains(&key.text.as_str())) {
            Some((key, _)) => Err(self.source.error(&key.span, unknown("key", &key.text, known.iter().copied()))),
            None => Ok(()),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Self> {
        let Content::Table(entries) = &self.content else { return None };
        entries.iter().find(|(key, _)| key.text == name).map(|(_, item)| item)
    }

    pub(crate) fn require(&self, name: &str) -> Result<&Self> {
        self.get(name).ok_or_else(|| match self.span.is_empty() {
            true => Error::input(format!("{} has no `{name}` before its first [table]", self.source.origin)),
            false => self.error(format!("`{name}` is missing from this table")),
        })
    }

    /// What `read` makes of the key `name`, if the table has it.
    pub(crate) fn optional<'a, T>(&'a self, name: &str, read: impl FnOnce(&'a Self) -> Result<T>) -> Result<Option<T>> {
        self.get(name).map(read).transpose()
    }

    /// The content without its spelling or place, to tell whether it has changed.
    pub(crate) fn canonical(&self) -> String {
        let joined = |parts: Vec<String>| parts.join(", ");
        match &self.content {
            Content::Value(Value::Text(text)) => format!("{text:?}"),
            Content::Value(value) => value.to_string(),
            Content::Array(items) => format!("[{}]", joined(items.iter().map(Self::canonical).collect())),
            Content::Table(entries) => {
                let mut parts =
                    Vec::from_iter(entries.iter().map(|(key, item)| key.text.clone() + " = " + &item.canonical()));
                parts.sort();
                format!("{{{}}}", joined(parts))
            }
            Content::Date => self.source.text[self.span.clone()].into(),
        }
    }
}
