//! Loading what was tuned for a user's own kernel.

use std::path::PathBuf;

use serde::de::DeserializeOwned;

use super::rules::{Rule, rules, serving};
use super::{Cache, Entry, Origin, Snapshot, Source, Subject, Table};
use crate::base::config::{Config, Value};
use crate::base::error::{Error, Result};
use crate::runtime::machine::Allowance;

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
/// It reads a file, so call it once and keep the result. [`Lookup`] has the options, and says why it missed. If the
/// sizes change from call to call, use a [`Table`].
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
    /// An entry serves the problem that it was tuned for and, if it was tuned over a range, other sizes in that range.
    /// An entry for another number of CPUs serves too, unless its parameter `threads` is more than the usable CPUs.
    /// No entry serves that breaks a constraint, or whose `threads` is more than `AUTOTUNE_THREADS`.
    pub fn load<T: DeserializeOwned + Default>(&self) -> (T, Origin) {
        self.load_if(&|_| Ok(()))
    }

    /// Reads the cache once, for choosing by the whole numbers `sizes`. The problem has the values that do not vary.
    pub fn table<T: DeserializeOwned + Default>(&self, sizes: &[&str]) -> Table<T> {
        self.table_if(sizes, &|_| Ok(()))
    }

    /// Like `load`, but `check` can reject an entry, for example one that was tuned for different code.
    pub(crate) fn load_if<T: DeserializeOwned + Default>(&self, check: Check) -> (T, Origin) {
        let loaded = Loaded::new(self, check);
        let (settings, origin, config) = loaded.load(&Config::default());
        origin.log(&Query { loaded: &loaded, problem: self.problem.clone(), serving: None }, "", &|| config.clone());
        (settings, origin)
    }

    /// The entries that may serve this caller, whatever their problems.
    #[cfg(feature = "cli")]
    pub(crate) fn entries_if(&self, check: Check) -> Vec<Entry> {
        Loaded::new(self, check).usable().concat().into_iter().cloned().collect()
    }

    pub(crate) fn table_if<T: DeserializeOwned + Default>(&self, sizes: &[&str], check: Check) -> Table<T> {
        let loaded = Loaded::new(self, check);
        let origin = match loaded.rules(sizes).len() {
            0 => Origin::new(
                Source::Default,
                format!("the table is empty: {}", loaded.load::<T>(&Config::default()).1.reason()),
            ),
            rules => Origin::new(Source::Tuned, format!("a table of {rules} rules")),
        };
        let query = Query { loaded: &loaded, problem: self.problem.clone(), serving: None };
        origin.log(&query, &format!(", by {}", sizes.join(" and ")), &Config::default);
        Table::new(loaded, sizes)
    }
}

/// Rejects an entry that was tuned for different code.
type Check<'a> = &'a dyn Fn(&Entry) -> Result<()>;

/// The entries of one kernel, as a look-up read and judged them.
pub(super) struct Loaded {
    lookup: Lookup,
    cache: Cache,
    snapshot: Snapshot,
    allowance: Allowance,
    /// For each entry of the snapshot, whether it is for this caller.
    accepted: Vec<Result<()>>,
    /// Whether the name tells which kernel is meant.
    is_one_kernel: Result<()>,
}

impl Loaded {
    fn new(lookup: &Lookup, check: Check) -> Self {
        let (cache, allowance) = (Cache::locate(lookup.cache.as_deref()), Allowance::current(None));
        let mut snapshot = cache.read();
        snapshot.places.iter_mut().for_each(|(_, entries)| entries.retain(|entry| entry.kernel == lookup.name));
        let (mut accepted, mut from_files) = (Vec::new(), Vec::new());
        for (_, entry) in snapshot.entries() {
            let checked = check(entry);
            // Only kernels from kernel files can share a name by accident.
            from_files.extend((entry.provenance.is_some() && checked.is_ok()).then_some(entry));
            accepted.push(lookup.accept(entry, &allowance).and(checked));
        }
        let is_one_kernel = Entry::check_one_kernel(&from_files);
        Self { lookup: lookup.clone(), cache, snapshot, allowance, accepted, is_one_kernel }
    }

    /// The accepted entries of each place.
    fn usable(&self) -> Vec<Vec<&Entry>> {
        let mut accepted = self.accepted.iter().map(|accepted| accepted.is_ok() && self.is_one_kernel.is_ok());
        let places = self.snapshot.places.iter();
        places.map(|(_, entries)| entries.iter().filter(|_| accepted.next() == Some(true)).collect()).collect()
    }

    pub(super) fn rules(&self, sizes: &[&str]) -> Vec<Rule<'_>> {
        rules(&self.usable(), &self.lookup.problem.only(|name| !sizes.contains(&name)), sizes, &self.allowance)
    }

    /// What the look-up's problem gets if it has these `sizes`: as a `T`, where from, and as it is stored.
    pub(super) fn load<T: DeserializeOwned + Default>(&self, sizes: &Config) -> (T, Origin, Config) {
        let miss = |origin| (T::default(), origin, Config::default());
        if let Err(ambiguity) = &self.is_one_kernel {
            return miss(Origin::new(Source::Default, ambiguity.to_string()));
        }
        let problem = self.lookup.problem.clone().overlaid(sizes);
        let query = Query { loaded: self, serving: serving(&self.usable(), &problem, &self.allowance), problem };
        let (entry, origin) = self.cache.look_up_in(&self.snapshot, &query, &self.allowance);
        match entry.map(|entry| (entry.config.read(), entry.config)) {
            Some((Ok(settings), config)) => (settings, origin, config),
            Some((Err(error), _)) => miss(Origin::new(Source::Default, format!("{}: {error}", origin.reason()))),
            None => miss(origin),
        }
    }
}

impl Lookup {
    fn accept(&self, entry: &Entry, allowance: &Allowance) -> Result<()> {
        if let Some(wanted) = self.revision.as_ref().filter(|wanted| entry.revision != **wanted) {
            return Err(Error::input(format!("its revision is {:?}, not {wanted:?}", entry.revision)));
        }
        // More threads than CPUs may have won where the entry was tuned.
        let most = if entry.cpus == allowance.cpus { allowance.cap } else { Some(allowance.threads()) };
        most.map_or(Ok(()), |most| check_threads(&entry.config, most))
    }
}

impl Entry {
    /// Refuses `entries` of one name if that name does not tell which kernel is meant.
    pub(crate) fn check_one_kernel(entries: &[&Self]) -> Result<()> {
        let mut files: Vec<_> = entries.iter().flat_map(|entry| &entry.provenance).collect();
        // Keep only the latest entry of each kernel file.
        files.reverse();
        files.sort_by_key(|provenance| &provenance.file);
        files.dedup_by_key(|provenance| &provenance.file);
        match files.iter().find_map(|one| Some((one, files.iter().find(|other| one.shares_name_with(other))?))) {
            Some((one, other)) => Err(Error::input(format!(
                "`{name}` could be {} or {}; give each a `name`, or clear the entries of `{name}` and tune again",
                one.file,
                other.file,
                name = entries[0].kernel
            ))),
            None => Ok(()),
        }
    }
}

/// Refuses a configuration with more than `most` threads. Lowering the count would give one that was never verified.
pub(crate) fn check_threads(config: &Config, most: usize) -> Result<()> {
    match config.get("threads") {
        Some(&Value::Int(threads)) if threads > most as i64 => {
            Err(Error::input(format!("it has threads={threads}, and the limit here is {most}")))
        }
        _ => Ok(()),
    }
}

/// One problem, with the entry that the rules give it. As a subject, it explains that choice.
struct Query<'a> {
    loaded: &'a Loaded,
    problem: Config,
    serving: Option<&'a Entry>,
}

impl Subject for Query<'_> {
    fn kernel(&self) -> &str {
        &self.loaded.lookup.name
    }

    fn key(&self) -> Config {
        self.problem.clone()
    }

    /// Outside a range only an exact match counts, since a user's configuration may be wrong on any other problem.
    fn distance(&self, other: &Config) -> Result<f64, String> {
        if *other == self.problem { Ok(0.0) } else { Err(other.differences(&self.problem).join(" and ")) }
    }

    fn distance_of(&self, entry: &Entry) -> Result<f64, String> {
        match self.serving {
            Some(serving) if std::ptr::eq(serving, entry) => Ok(f64::NEG_INFINITY),
            _ if entry.covers(&self.problem) => Ok(entry.problem.distance(&self.problem)),
            _ if entry.range.is_empty() => self.distance(&entry.problem),
            _ => Err(format!(
                "{}, and it serves only {}",
                self.distance(&entry.problem).err().unwrap_or_default(),
                entry.range
            )),
        }
    }

    fn accept(&self, entry: &Entry, allowance: &Allowance) -> Result<()> {
        let mut judged = self.loaded.snapshot.entries().zip(&self.loaded.accepted);
        judged.find(|((_, other), _)| std::ptr::eq(*other, entry)).map_or(Ok(()), |(_, accepted)| accepted.clone())?;
        if entry.covers(&self.problem) && !entry.allows(&self.problem, allowance) {
            return Err(Error::input(format!("it breaks a constraint at {}", self.problem)));
        }
        Ok(())
    }
}
