//! Naming one variant of a user's kernel, and the files that it is dumped to.

use super::file::KernelFile;
use super::recipe::{AnyWay, Workload};
use crate::adapters::strict::file_name;
use crate::config::{Config, Value};
use crate::document::unknown;
use crate::error::{Error, Result};
use crate::machine::Allowance;
use crate::space::Space;
use crate::typed;

impl KernelFile {
    /// The default with the changes in `text`, which is `name=value,name=value`. A value may be empty, and may hold
    /// a comma that no parameter's name follows.
    pub(crate) fn variant(&self, text: &str, problem: &Config, allowance: &Allowance) -> Result<Config> {
        let (space, mut config) = self.space(problem, allowance)?;
        let mut settings: Vec<String> = Vec::new();
        for piece in text.split(',') {
            let name = piece.split_once('=').map(|(name, _)| name.trim());
            let is_name = |name: &str| name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
            match settings.last_mut() {
                Some(last) if !name.is_some_and(is_name) => *last += &format!(",{piece}"),
                _ => settings.push(piece.into()),
            }
        }
        for setting in &settings {
            let form = || Error::input(format!("`{setting}` is not of the form name=value"));
            let (name, text) = setting.split_once('=').ok_or_else(form)?;
            config = config.with(name.trim(), value(&space, name.trim(), text)?);
        }
        match self.allows(&config, problem, allowance) {
            true => Ok(config),
            false => Err(Error::input(format!("{config} breaks a constraint of {}", self.name))),
        }
    }
}

/// The listed value that is written `text`, or else one of its type.
fn value(space: &Space, name: &str, text: &str) -> Result<Value> {
    let names = || space.parameters().iter().map(|parameter| parameter.name.as_str());
    let parameter = space.parameters().iter().find(|parameter| parameter.name == name);
    let values = &parameter.ok_or_else(|| Error::input(unknown("parameter", name, names())))?.values;
    let listed = [text, text.trim()].into_iter().find_map(|text| values.iter().find(|value| value.to_string() == text));
    listed
        .cloned()
        .map_or_else(|| typed::like(&values[0], text), Ok)
        .map_err(|why| Error::input(format!("{name}: {why}")))
}

impl Workload {
    /// The files that a dump may hold.
    pub(crate) fn dump_names(&self) -> Result<Vec<String>> {
        if let AnyWay::Function(function) = self.recipe()?.way {
            return Ok(function.dump_names().iter().map(|name| file_name(name, "npy")).collect());
        }
        Ok(["expected", "actual"].iter().flat_map(|name| ["npy", "txt"].map(|kind| file_name(name, kind))).collect())
    }
}
