//! Configurations between Python and Rust: what is asked for, and what was chosen.

use std::collections::BTreeMap;
use std::path::PathBuf;

use autotune::{Config, Lookup, Origin, Value};
use pyo3::prelude::*;

/// A parameter's value. A `bool` is an `int` in Python, so it is tried first.
#[derive(Clone, FromPyObject, IntoPyObject)]
pub(crate) enum Scalar {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Bool(switch) => switch.into(),
            Scalar::Int(number) => number.into(),
            Scalar::Float(number) => number.into(),
            Scalar::Text(text) => text.into(),
        }
    }
}

pub(crate) type Values = BTreeMap<String, Scalar>;

pub(crate) fn values(config: &Config) -> Values {
    let scalar = |value: &Value| match *value {
        Value::Bool(switch) => Scalar::Bool(switch),
        Value::Int(number) => Scalar::Int(number),
        Value::Float(number) => Scalar::Float(number),
        ref text => Scalar::Text(text.to_string()),
    };
    config.iter().map(|(name, value)| (name.into(), scalar(value))).collect()
}

/// A configuration, its source and the reason for it.
pub(crate) type Choice = (Values, String, String);

pub(crate) fn choice(config: &Config, origin: &Origin) -> Choice {
    (values(config), origin.source().to_string(), origin.reason().into())
}

/// What the caller of a plan has said about its configuration.
#[derive(FromPyObject)]
pub(crate) struct Options {
    pub max_threads: Option<usize>,
    pub cache: Option<PathBuf>,
    pub config: Option<Values>,
}

/// `$builder` with the `$options` applied. The kernels' builders have these methods, and no trait in common.
macro_rules! with_options {
    ($builder:expr, $options:expr) => {{
        let (mut builder, $crate::choice::Options { max_threads, cache, config }) = ($builder, $options);
        if let Some(threads) = max_threads {
            builder = builder.max_threads(threads);
        }
        if let Some(cache) = cache {
            builder = builder.cache(cache);
        }
        if let Some(config) = config {
            builder = builder.config(config.into_iter().collect());
        }
        builder
    }};
}

pub(crate) use with_options;

/// The arguments of a look-up or a table.
#[derive(FromPyObject)]
pub(crate) struct Query<'py> {
    name: String,
    problem: Values,
    revision: Option<String>,
    cache: Option<PathBuf>,
    change: Bound<'py, PyAny>,
}

impl Query<'_> {
    pub(crate) fn lookup(&self) -> Lookup {
        let lookup = Lookup::new(&self.name, Config::from_iter(self.problem.clone()));
        let lookup = self.revision.as_deref().into_iter().fold(lookup, Lookup::revision);
        self.cache.iter().fold(lookup, Lookup::cache)
    }

    /// What has been edited since an entry's code had these digests, if anything has.
    pub(crate) fn change(&self, code: &Config) -> Option<String> {
        let told = self.change.call1((values(code),)).and_then(|told| told.extract());
        told.unwrap_or_else(|error| Some(format!("its code cannot be compared: {error}")))
    }
}

#[pyfunction]
pub(crate) fn entries(query: Query<'_>) -> Vec<(Values, Values)> {
    let entries = autotune::__private::entries(&query.lookup(), &|code| query.change(code));
    entries.iter().map(|(problem, config)| (values(problem), values(config))).collect()
}

#[pyfunction]
pub(crate) fn lookup(query: Query<'_>) -> Choice {
    let (config, origin) = autotune::__private::load(&query.lookup(), &|code| query.change(code));
    choice(&config, &origin)
}
