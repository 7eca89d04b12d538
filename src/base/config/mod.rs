//! Named parameter values: plain data.

mod named;
mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::str::FromStr;

pub(crate) use named::Named;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use value::Value;

use crate::base::error::{Error, Result};

/// Values by name: a kernel's parameters, or a problem's sizes. It is written `name=value,name=value`.
///
/// Parsing reads each value as a boolean, an integer or a real number if it can, and otherwise as text. To set text
/// that has a comma or looks like a number, use [`with`](Self::with).
///
/// ```
/// use autotune::{Config, Value};
///
/// let config: Config = "unroll=4, schedule=dynamic".parse()?;
/// assert_eq!(config.get("unroll"), Some(&Value::Int(4)));
/// assert_eq!(config.iter().next(), Some(("schedule", &"dynamic".into())));
/// assert_eq!(config.with("unroll", 8).to_string(), "schedule=dynamic,unroll=8");
/// # Ok::<(), autotune::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Config(BTreeMap<String, Value>);

impl Config {
    /// The value of the parameter `name`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// This configuration with `name` set to `value`.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    /// The names and values, in alphabetical order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// The values as a struct of yours, with a field for each name that it wants.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Settings {
    ///     unroll: usize,
    /// }
    ///
    /// let settings: Settings = autotune::Config::from([("unroll", 4)]).read()?;
    /// assert_eq!(settings.unroll, 4);
    /// # Ok::<(), autotune::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a field has no value, or one of another type.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let read = serde_json::to_value(self).and_then(serde_json::from_value);
        read.map_err(|error| Error::input(format!("{self} does not fit {}: {error}", std::any::type_name::<T>())))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The values whose names are `wanted`.
    pub(crate) fn only(&self, wanted: impl Fn(&str) -> bool) -> Self {
        self.iter().filter(|(name, _)| wanted(name)).map(|(name, value)| (name, value.clone())).collect()
    }

    /// This configuration with every value of `changes` put in.
    pub(crate) fn overlaid(mut self, changes: &Self) -> Self {
        self.0.extend(changes.0.clone());
        self
    }

    /// The values as people write them in a sentence, as in `k=32, n=64`.
    #[cfg(feature = "tuner")]
    pub(crate) fn title(&self) -> String {
        self.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
    }

    /// The logarithm of the product of a problem's sizes, which puts problems roughly in order of work.
    #[cfg(feature = "tuner")]
    pub(crate) fn volume(&self) -> f64 {
        self.iter().filter_map(|(_, value)| Some(value.number()?.max(1.0).ln())).sum()
    }

    /// How unlike two problems are. Each doubling of a size counts as 1, and so does any other difference.
    pub(crate) fn distance(&self, other: &Self) -> f64 {
        let size = |value: Option<&Value>| value?.number().filter(|size| *size > 0.0);
        let apart = |name| size(self.get(name)).zip(size(other.get(name))).map_or(1.0, |(a, b)| (a / b).log2().abs());
        self.differing(other).map(apart).sum()
    }

    /// Describes each value that differs from `other`, as in "shape is 8x8x8, not 4x4x4".
    pub(crate) fn differences(&self, other: &Self) -> Vec<String> {
        let show = |value: Option<&Value>| value.map_or("unset".into(), Value::to_string);
        let names = self.differing(other);
        names.map(|name| format!("{name} is {}, not {}", show(self.get(name)), show(other.get(name)))).collect()
    }

    /// The names that do not have the same value in `other`, in alphabetical order.
    pub(crate) fn differing<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let names = self.0.keys().chain(other.0.keys()).filter(|name| self.get(name) != other.get(name));
        names.map(String::as_str).collect::<BTreeSet<_>>().into_iter()
    }
}

impl<N: Into<String>, V: Into<Value>> FromIterator<(N, V)> for Config {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(values: I) -> Self {
        // Collecting a map would compile a sort for each type of iterator.
        let mut config = Self::default();
        config.0.extend(values.into_iter().map(|(name, value)| (name.into(), value.into())));
        config
    }
}

impl<V: Into<Value>, const COUNT: usize> From<[(&str, V); COUNT]> for Config {
    fn from(values: [(&str, V); COUNT]) -> Self {
        Self::from_iter(values)
    }
}

impl Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings: Vec<String> = self.iter().map(|(name, value)| format!("{name}={value}")).collect();
        settings.join(",").fmt(f)
    }
}

impl FromStr for Config {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut config = Self::default();
        for setting in text.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
            let parts = setting.split_once('=').map(|(name, value)| (name.trim(), value.trim()));
            let Some((name, value)) = parts.filter(|(name, value)| !name.is_empty() && !value.is_empty()) else {
                return Err(Error::input(format!("`{setting}` is not of the form name=value")));
            };
            if config.0.insert(name.into(), Value::read(value)).is_some() {
                return Err(Error::input(format!("`{name}` is set twice")));
            }
        }
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_json_keep_every_type() {
        let config = Config::default().with("a", true).with("b", 4).with("c", 4.0).with("d", "-O2");
        assert_eq!(config.to_string().parse(), Ok(config.clone()));
        assert_eq!(serde_json::from_str::<Config>(&serde_json::to_string(&config).unwrap()).unwrap(), config);
    }

    #[test]
    fn malformed_settings_are_named() {
        let message = |text: &str| text.parse::<Config>().unwrap_err().to_string();
        assert_eq!(message("a=1,unroll"), "`unroll` is not of the form name=value");
        assert_eq!(message("a=1,a=2"), "`a` is set twice");
    }
}
