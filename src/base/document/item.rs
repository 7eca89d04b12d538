//! A TOML file as a tree in which each item keeps its position in the source.

use std::fmt::Display;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{MAX_MIB, Quote, Source, Span, unknown};
use crate::base::config::Value;
use crate::base::error::{Error, Result};
use crate::base::{encoding, typed};

/// Invisible or look-alike characters, each with the hint to show for a line that cannot be parsed.
const STRAYS: [(&[char], &str); 3] = [
    (&['\u{a0}', '\u{202f}', '\u{200b}', '\u{feff}'], "this line has a no-break or invisible space; type it again"),
    (&['“', '”', '„', '‘', '’'], "this line has curly quotes; type straight ones"),
    (&['\\'], "a Windows path or a pattern goes in single quotes, where a backslash is itself"),
];

impl Source {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let origin = path.display().to_string();
        let bytes = encoding::read(&origin, File::open(path), MAX_MIB)?;
        // Normalise line endings, so that a multi-line string is the same whichever system saved the file.
        let text = encoding::text(&origin, &bytes)?.replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { origin, text })
    }

    /// The file's top-level table.
    pub(crate) fn parse(self) -> Result<Item> {
        let source = Arc::new(self);
        let root = DeTable::parse(&source.text).map_err(|error| match error.span() {
            Some(span) => source.syntax_error(&span, error.message()),
            None => Error::input(format!("{}: {}", source.origin, error.message())),
        })?;
        Item::new(&source, &Spanned::new(0..0, DeValue::Table(root.into_inner())))
    }

    fn syntax_error(&self, span: &Span, message: &str) -> Error {
        let number = self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        let line = self.text.lines().nth(number).unwrap_or_default();
        let error = self.error(span, message);
        let stray = STRAYS.iter().find(|(letters, _)| line.contains(*letters));
        stray.map_or(error.clone(), |(_, remedy)| Error::input(format!("{error}\n{remedy}")))
    }
}

/// A value, an array or a table.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub source: Arc<Source>,
    pub span: Span,
    pub(super) content: Content,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Value(Value),
    Array(Vec<Item>),
    Table(Vec<(Quote, Item)>),
    /// Something that no key takes, with its name.
    Other(&'static str),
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
            DeValue::Datetime(_) => Content::Other("datetime"),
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
        Ok(Self { source: source.clone(), span: item.span(), content })
    }

    pub(crate) fn error(&self, message: impl Display) -> Error {
        self.source.error(&self.span, message)
    }

    pub(crate) fn expected(&self, wanted: &str) -> Error {
        let kind = match self.content {
            Content::Value(Value::Bool(_)) => "boolean",
            Content::Value(Value::Int(_)) => "integer",
            Content::Value(Value::Float(_)) => "float",
            Content::Value(Value::Text(_)) => "string",
            Content::Array(_) => "array",
            Content::Table(_) => "table",
            Content::Other(kind) => kind,
        };
        self.error(format!("expected {wanted}, found this {kind}"))
    }

    /// An item that another format's item stands for. Its mistakes are shown at that item.
    pub(crate) fn as_if(&self, value: impl Into<Value>) -> Self {
        self.with_content(Content::Value(value.into()))
    }

    /// Like [`Self::as_if`], for an array.
    pub(crate) fn as_if_array(&self, items: impl IntoIterator<Item = Self>) -> Self {
        self.with_content(Content::Array(items.into_iter().collect()))
    }

    /// Like [`Self::as_if`], for a table.
    pub(crate) fn as_if_table<'a>(&self, entries: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let entry = |(key, item): (&str, Self)| (Quote { text: key.into(), span: item.span.clone() }, item);
        self.with_content(Content::Table(entries.into_iter().map(entry).collect()))
    }

    fn with_content(&self, content: Content) -> Self {
        Self { source: self.source.clone(), span: self.span.clone(), content }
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

    /// Parses the value's text with `read`. An error points at this item in the file.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        read(&self.value()?.to_string()).map_err(|error| self.error(error))
    }

    pub(crate) fn as_array(&self) -> Option<&[Self]> {
        if let Content::Array(items) = &self.content { Some(items) } else { None }
    }

    /// The items of an array. Any other item counts as an array of one.
    pub(crate) fn items(&self) -> &[Self] {
        self.as_array().unwrap_or(std::slice::from_ref(self))
    }

    pub(crate) fn entries(&self) -> Result<&[(Quote, Self)]> {
        if let Content::Table(entries) = &self.content { Ok(entries) } else { Err(self.expected("a table")) }
    }

    /// The value, where `1e6` and `"64Mi"` are whole numbers.
    pub(crate) fn size(&self) -> Result<Value> {
        let spelling = self.as_text().unwrap_or(&self.source.text[self.span.clone()]);
        typed::shorthand(spelling).map_or_else(|| self.value(), |whole| Ok(Value::Int(whole)))
    }

    /// Like [`Self::size`], for places where text is allowed too: `"4k"` and `"10m"` stay text.
    pub(crate) fn size_or_text(&self) -> Result<Value> {
        if self.as_text().is_some_and(|text| !text.ends_with('i')) { self.value() } else { self.size() }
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

    /// The items under the key `name`. A missing key has no items.
    pub(crate) fn items_of(&self, name: &str) -> &[Self] {
        self.get(name).map_or(&[], Self::items)
    }

    /// The entries of the table under the key `name`. A missing key has no entries.
    pub(crate) fn entries_of(&self, name: &str) -> Result<&[(Quote, Self)]> {
        self.get(name).map_or(Ok(&[]), Self::entries)
    }

    pub(crate) fn require(&self, name: &str) -> Result<&Self> {
        self.get(name).ok_or_else(|| {
            if self.span.is_empty() {
                Error::input(format!("{} has no `{name}` before its first [table]", self.source.origin))
            } else {
                self.error(format!("`{name}` is missing from this table"))
            }
        })
    }

    /// Applies `read` to the item under the key `name`, if the table has that key.
    pub(crate) fn optional<'a, T>(&'a self, name: &str, read: impl FnOnce(&'a Self) -> Result<T>) -> Result<Option<T>> {
        self.get(name).map(read).transpose()
    }

    /// The content in a standard form that ignores formatting and key order. It is used to detect changes.
    pub(crate) fn canonical(&self) -> String {
        let joined = |parts: Vec<String>| parts.join(", ");
        match &self.content {
            Content::Value(Value::Text(text)) => format!("{text:?}"),
            Content::Value(value) => value.to_string(),
            Content::Array(items) => format!("[{}]", joined(items.iter().map(Self::canonical).collect())),
            Content::Table(entries) => {
                let mut parts: Vec<_> =
                    entries.iter().map(|(key, item)| key.text.clone() + " = " + &item.canonical()).collect();
                parts.sort();
                format!("{{{}}}", joined(parts))
            }
            Content::Other(_) => self.source.text[self.span.clone()].into(),
        }
    }
}
