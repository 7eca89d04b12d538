//! A problem as named values, and the names that a built-in kernel takes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};

/// A problem as people type it. The values are not `String`s, because a path need not be valid Unicode.
/// A name that comes several times has a list of values, which only tuning accepts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct NamedValues(Vec<(String, OsString)>);

impl NamedValues {
    /// Returns these values with `name` added or replaced.
    pub(crate) fn with(self, name: &str, value: impl Into<OsString>) -> Self {
        let mut values = self.without(name);
        values.0.push((name.into(), value.into()));
        values
    }

    pub(crate) fn without(mut self, name: &str) -> Self {
        self.0.retain(|(own, _)| own != name);
        self
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &OsString)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    /// Parses the value called `name`, if there is one. An error starts with the name.
    pub(crate) fn read<T>(&self, name: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let parsed = self.get(name).map(|text| parse(&text.to_string_lossy())).transpose();
        parsed.map_err(|error| Error::input(format!("{name}: {error}")))
    }

    /// Refuses two values that would contradict each other.
    pub(crate) fn check_not_both(&self, one: &str, other: &str) -> Result<()> {
        if self.has(one) && self.has(other) {
            return Err(Error::input(format!("--{one} cannot be used with --{other}")));
        }
        Ok(())
    }

    fn get(&self, name: &str) -> Option<&OsString> {
        self.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }
}

impl<Name: AsRef<str>, Text: Into<OsString>> FromIterator<(Name, Text)> for NamedValues {
    fn from_iter<I: IntoIterator<Item = (Name, Text)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, text)| (name.as_ref().into(), text.into())).collect())
    }
}

/// A value that a built-in kernel's problem may have. It is a flag of the commands, and a key in an experiment.
pub(crate) struct Field {
    pub name: &'static str,
    /// What stands for the value in the help.
    pub placeholder: &'static str,
    pub help: &'static str,
    /// Validates the value's text. It is `None` for a path.
    pub check: Option<fn(&str) -> Result<()>>,
    /// The names that the help and the shells offer.
    pub choices: fn() -> Vec<&'static str>,
}

impl Field {
    pub(crate) const fn path(name: &'static str, placeholder: &'static str, help: &'static str) -> Self {
        Self { name, placeholder, help, check: None, choices: Vec::new }
    }

    pub(crate) const fn text(
        name: &'static str,
        placeholder: &'static str,
        check: fn(&str) -> Result<()>,
        help: &'static str,
    ) -> Self {
        Self { check: Some(check), ..Self::path(name, placeholder, help) }
    }

    pub(crate) const fn offering(self, choices: fn() -> Vec<&'static str>) -> Self {
        Self { choices, ..self }
    }

    /// The checked value. A path is taken relative to `folder`.
    pub(crate) fn read(&self, text: &OsString, folder: &Path) -> Result<OsString> {
        match self.check {
            Some(check) => check(&text.to_string_lossy()).map(|()| text.clone()),
            None => Ok(folder.join(text).into()),
        }
    }
}
