//! Times that were measured elsewhere: on another problem, machine or version of the space.

use crate::base::config::{Config, Value};

/// The times of one problem. They guide a search, and are never evidence.
#[derive(Debug, Default)]
pub(crate) struct Source {
    pub parameters: Vec<String>,
    /// A value for each parameter, and the time in any one unit, or `None` for a failure. The first of equals is best.
    pub rows: Vec<(Vec<Value>, Option<f64>)>,
}

impl Source {
    /// The parameters are those of the first configuration.
    pub(crate) fn of<'a>(times: impl IntoIterator<Item = (&'a Config, Option<f64>)>) -> Self {
        let mut times = times.into_iter().peekable();
        let names = times.peek().into_iter().flat_map(|(config, _)| config.iter());
        let parameters: Vec<String> = names.map(|(name, _)| name.into()).collect();
        let values =
            |config: &Config| parameters.iter().map(|name| config.get(name).cloned().unwrap_or("".into())).collect();
        Self { rows: times.map(|(config, time)| (values(config), time)).collect(), parameters }
    }
}
