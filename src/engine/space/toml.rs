//! The TOML form of a search space.

use std::path::Path;

use super::file::{Declaration, MAX_CONSTRAINTS, MAX_PARAMETERS, Setting, SpaceFile, Values, claim_name};
use crate::base::document::{Item, Quote, Source, unknown};
use crate::base::error::{Error, Result};

impl SpaceFile {
    pub(crate) const KEYS: [&str; 4] = ["name", "constraints", "parameters", "default"];

    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::alone(Source::read(path)?)
    }

    /// `origin` is the name shown in errors.
    pub(crate) fn parse(origin: &str, text: &str) -> Result<Self> {
        Self::alone(Source::new(origin, text)?)
    }

    fn alone(source: Source) -> Result<Self> {
        if source.is_json() {
            let file = super::t1::parse(source)?;
            return Self::within(&file.as_if_table(super::t1::space(&file)?));
        }
        let root = source.parse()?;
        root.check_keys(&Self::KEYS)?;
        Self::within(&root)
    }

    /// The space of a file that may hold other things too.
    pub(crate) fn within(root: &Item) -> Result<Self> {
        let Some(parameters) = root.get("parameters") else {
            return Err(Error::input(format!(
                "{} has no [parameters] table; list at least one parameter, even with a single value",
                root.source.origin
            )));
        };
        let parameters = declarations(parameters)?;
        Ok(Self {
            name: root.optional("name", Item::text)?.map(String::from),
            constraints: root.optional("constraints", constraints)?.unwrap_or_default(),
            default: root.optional("default", |table| settings(table, &parameters))?,
            parameters,
            source: Source::clone(&root.source),
        })
    }

    /// This space with a default even if it has no `[default]`: the first value of each parameter.
    pub(crate) fn with_default(mut self) -> Self {
        self.default.get_or_insert_default();
        self
    }

    /// TOML files every line under the last header, so constraints that come late land in another table.
    pub(crate) fn check_no_constraints(table: &Item) -> Result<()> {
        match table.entries()?.iter().find(|(key, _)| key.text == "constraints") {
            Some((key, _)) => Err(table.source.error(&key.span, "`constraints` must come before the first [table]")),
            None => Ok(()),
        }
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}

fn declarations(table: &Item) -> Result<Vec<Declaration>> {
    let entries = entries(table)?;
    if !(1..=MAX_PARAMETERS).contains(&entries.len()) {
        return Err(table.error(format!("a space has 1 to {MAX_PARAMETERS} parameters, not {}", entries.len())));
    }
    entries.iter().map(|(key, item)| declaration(key, item)).collect()
}

fn declaration(key: &Quote, item: &Item) -> Result<Declaration> {
    claim_name(&key.text, &mut Vec::new()).map_err(|why| item.source.error(&key.span, why))?;
    let located = |item: &Item| Ok((item.value()?, item.span.clone()));
    let values = match item.as_text() {
        Some(_) => Values::Computed(item.quote()?),
        None => Values::Listed(item.items().iter().map(located).collect::<Result<_>>()?),
    };
    Ok(Declaration { name: key.text.clone(), values, span: item.span.clone() })
}

fn constraints(item: &Item) -> Result<Vec<Quote>> {
    let items = item.as_array().ok_or_else(|| item.expected("an array of strings"))?;
    if let Some(excess) = items.get(MAX_CONSTRAINTS) {
        return Err(excess.error(format!("a space has at most {MAX_CONSTRAINTS} constraints")));
    }
    items.iter().map(Item::quote).collect()
}

fn settings(table: &Item, parameters: &[Declaration]) -> Result<Vec<Setting>> {
    let names = || parameters.iter().map(|parameter| parameter.name.as_str());
    let setting = |(key, item): &(Quote, Item)| match names().position(|name| name == key.text) {
        Some(parameter) => Ok(Setting { parameter, value: item.value()?, span: item.span.clone() }),
        None => Err(item.source.error(&key.span, unknown("parameter", &key.text, names()))),
    };
    entries(table)?.iter().map(setting).collect()
}

fn entries(table: &Item) -> Result<&[(Quote, Item)]> {
    SpaceFile::check_no_constraints(table).and_then(|()| table.entries())
}
