//! The TOML form of a search space.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::expression::is_name;
use super::source::{Quote, Source, Span, unknown};
use crate::config::Value;
use crate::error::{Error, Result};

const MAX_BYTES: usize = 1 << 20;
pub(super) const MAX_PARAMETERS: usize = 256;
pub(super) const MAX_CONSTRAINTS: usize = 1024;
const KEYS: [&str; 4] = ["name", "constraints", "parameters", "default"];

type Key<'a> = Spanned<DeString<'a>>;
type Item<'a> = Spanned<DeValue<'a>>;

/// A search space as written: parsed, but not yet evaluated.
#[derive(Clone, Debug)]
pub(crate) struct SpaceFile {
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
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let origin = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| Error::input(format!("cannot read {origin}: {error}")))?;
        check_size(&origin, bytes.len())?;
        let text = String::from_utf8(bytes)
            .map_err(|error| Error::input(format!("{origin} is not UTF-8 text ({error}); save it as UTF-8")))?;
        Self::parse(&origin, &text)
    }

    /// `origin` is the name shown in errors.
    pub(crate) fn parse(origin: &str, text: &str) -> Result<Self> {
        check_size(origin, text.len())?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let source = Source { origin: origin.into(), text: text.into() };
        if super::t1::is_t1(text) {
            return super::t1::parse(source);
        }
        let root = DeTable::parse(text).map_err(|error| match error.span() {
            Some(span) => source.error(&span, error.message()),
            None => Error::input(format!("{origin}: {}", error.message())),
        })?;
        let root = root.get_ref();
        if let Some(key) = root.keys().find(|key| !KEYS.contains(&key.get_ref().as_ref())) {
            return Err(source.error(&key.span(), unknown("key", key.get_ref(), KEYS)));
        }
        let Some(parameters) = root.get("parameters") else {
            return Err(Error::input(format!("{origin} has no [parameters] table")));
        };
        let reader = Reader(&source);
        let parameters = reader.declarations(parameters)?;
        Ok(Self {
            name: root.get("name").map(|name| reader.quote(name)).transpose()?.map(|name| name.text),
            constraints: root.get("constraints").map_or(Ok(Vec::new()), |list| reader.constraints(list))?,
            default: root.get("default").map(|table| reader.settings(table, &parameters)).transpose()?,
            parameters,
            source,
        })
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}

fn check_size(origin: &str, bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        return Err(Error::input(format!("{origin} is larger than a search space may be ({} MiB)", MAX_BYTES >> 20)));
    }
    Ok(())
}

struct Reader<'a>(&'a Source);

impl Reader<'_> {
    fn declarations(&self, item: &Item) -> Result<Vec<Declaration>> {
        let table = self.table(item)?;
        if !(1..=MAX_PARAMETERS).contains(&table.len()) {
            let message = format!("a space has 1 to {MAX_PARAMETERS} parameters, not {}", table.len());
            return Err(self.0.error(&item.span(), message));
        }
        table.iter().map(|(key, item)| self.declaration(key, item)).collect()
    }

    fn declaration(&self, key: &Key, item: &Item) -> Result<Declaration> {
        if !is_name(key.get_ref()) {
            let message = "a name is letters, digits and `_`; it cannot start with a digit or be a keyword";
            return Err(self.0.error(&key.span(), message));
        }
        let located = |item: &Item| Ok((self.value(item)?, item.span()));
        let values = match item.get_ref() {
            DeValue::String(_) => Values::Computed(self.quote(item)?),
            DeValue::Array(items) => Values::Listed(items.iter().map(located).collect::<Result<_>>()?),
            _ => Values::Listed(vec![located(item)?]),
        };
        Ok(Declaration { name: key.get_ref().to_string(), values, span: item.span() })
    }

    fn constraints(&self, item: &Item) -> Result<Vec<Quote>> {
        let items = item.get_ref().as_array().ok_or_else(|| self.expected("an array of strings", item))?;
        if let Some(excess) = items.get(MAX_CONSTRAINTS) {
            return Err(self.0.error(&excess.span(), format!("a space has at most {MAX_CONSTRAINTS} constraints")));
        }
        items.iter().map(|item| self.quote(item)).collect()
    }

    fn settings(&self, item: &Item, parameters: &[Declaration]) -> Result<Vec<Setting>> {
        let names = || parameters.iter().map(|parameter| parameter.name.as_str());
        let setting = |(key, item): (&Key, &Item)| match names().position(|name| name == key.get_ref()) {
            Some(parameter) => Ok(Setting { parameter, value: self.value(item)?, span: item.span() }),
            None => Err(self.0.error(&key.span(), unknown("parameter", key.get_ref(), names()))),
        };
        self.table(item)?.iter().map(setting).collect()
    }

    fn table<'a, 'text>(&self, item: &'a Item<'text>) -> Result<&'a DeTable<'text>> {
        let table = item.get_ref().as_table().ok_or_else(|| self.expected("a table", item))?;
        // TOML files every line under the last header, so this would quietly become a parameter.
        match table.keys().find(|key| key.get_ref() == "constraints") {
            Some(key) => Err(self.0.error(&key.span(), "`constraints` must come before the first [table]")),
            None => Ok(table),
        }
    }

    fn quote(&self, item: &Item) -> Result<Quote> {
        let text = item.get_ref().as_str().ok_or_else(|| self.expected("a string", item))?;
        Ok(Quote { text: text.into(), span: item.span() })
    }

    fn value(&self, item: &Item) -> Result<Value> {
        let value = match item.get_ref() {
            DeValue::Boolean(switch) => Ok(Value::Bool(*switch)),
            DeValue::String(text) => Ok(Value::Text(text.to_string())),
            DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix())
                .map(Value::Int)
                .map_err(|_| "this does not fit in a 64-bit integer"),
            DeValue::Float(float) => {
                let finite = float.as_str().parse().ok().filter(|real: &f64| real.is_finite());
                finite.map(Value::Float).ok_or("this is not a finite number")
            }
            _ => return Err(self.expected("a number, a boolean or a string", item)),
        };
        value.map_err(|message| self.0.error(&item.span(), message))
    }

    fn expected(&self, wanted: &str, item: &Item) -> Error {
        self.0.error(&item.span(), format!("expected {wanted}, found this {}", item.get_ref().type_str()))
    }
}
