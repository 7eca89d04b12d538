//! Loading what was tuned for a user's own kernel.

use std::path::PathBuf;

use serde::de::DeserializeOwned;

use super::{Cache, Origin, Source, Subject};
use crate::config::{Config, Value};
use crate::error::Result;
use crate::machine::Allowance;

/// The configuration tuned for the kernel `name` on `problem`, as a struct of yours, or its default on a miss.
///
/// ```
/// #[derive(Default, serde::Deserialize)]
/// struct Settings {
///     unroll: usize,
/// }
///
/// let settings: Settings = autotune::lookup("my-sum", [("n", 1_000_000)]);
/// ```
///
/// It reads a file, so call it once and keep the result. [`Lookup`] has the options, and says why it missed.
pub fn lookup<T: DeserializeOwned + Default>(name: &str, problem: impl Into<Config>) -> T {
    Lookup::new(name, problem).load().0
}

/// A look-up for a kernel of your own. It never tunes, writes, prints, waits for a lock or panics.
///
/// ```
/// use autotune::{Config, Lookup};
///
/// let (config, origin) = Lookup::new("my-sum", [("n", 1_000_000)]).revision("2").cache("tuned").load::<Config>();
/// println!("{config} is {origin}");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Lookup {
    name: String,
    problem: Config,
    revision: Option<String>,
    cache: Option<PathBuf>,
}

impl Lookup {
    /// For the kernel `name`, with the named sizes that it was tuned for: `Config::default()` if it has none.
    pub fn new(name: &str, problem: impl Into<Config>) -> Self {
        Self { name: name.into(), problem: problem.into(), revision: None, cache: None }
    }

    /// Accepts only an entry that was tuned with this revision.
    pub fn revision(self, revision: &str) -> Self {
        Self { revision: Some(revision.into()), ..self }
    }

    /// Reads the cache in `folder`, not the one in `AUTOTUNE_CACHE` or the user's data folder.
    pub fn cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(folder.into()), ..self }
    }

    /// The configuration, or `T`'s default if there is none that fits `T`; and where it came from.
    ///
    /// An entry for another number of CPUs serves too. A parameter named `threads` is then kept within the usable
    /// CPUs, and it is always kept within `AUTOTUNE_THREADS`.
    pub fn load<T: DeserializeOwned + Default>(&self) -> (T, Origin) {
        let (config, origin) = self.find();
        let (settings, config, origin) = match config.map(|config| (config.read(), config)) {
            Some((Ok(settings), config)) => (settings, config, origin),
            Some((Err(error), _)) => {
                (T::default(), Config::default(), Origin::new(Source::Default, format!("{}: {error}", origin.reason())))
            }
            None => (T::default(), Config::default(), origin),
        };
        origin.log(self, "", &|| config.clone());
        (settings, origin)
    }

    fn find(&self) -> (Option<Config>, Origin) {
        let allowance = Allowance::current(None);
        let (entry, origin) = Cache::locate(self.cache.as_deref()).look_up(self, &allowance);
        let most = if origin.source() == Source::Tuned { allowance.cap } else { Some(allowance.threads()) };
        (entry.map(|entry| with_threads_capped(entry.config, most)), origin)
    }
}

pub(crate) fn with_threads_capped(config: Config, most: Option<usize>) -> Config {
    match (config.get("threads"), most) {
        (Some(&Value::Int(threads)), Some(most)) if threads > most as i64 => config.with("threads", most),
        _ => config,
    }
}

impl Subject for Lookup {
    fn kernel(&self) -> &str {
        &self.name
    }

    fn key(&self) -> Config {
        self.problem.clone()
    }

    /// Nothing says that a user's configuration is even correct for another problem.
    fn distance(&self, other: &Config) -> Result<f64, String> {
        if *other == self.problem { Ok(0.0) } else { Err(other.differences(&self.problem).join(" and ")) }
    }

    fn accept(&self, _: &Config) -> Result<()> {
        Ok(())
    }

    fn revision(&self) -> Option<&str> {
        self.revision.as_deref()
    }
}
