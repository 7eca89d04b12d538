//! Storing a run's verdicts, while other runs may be storing theirs.

use super::Cache;
use super::file::{Contents, Entry};
use super::store::remove;
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::range::Range;

/// A cache, with the entries of one kernel that a run knows of and so may replace.
pub(crate) struct Claim {
    pub cache: Cache,
    known: Vec<Entry>,
}

impl Claim {
    /// Call this before the run reads its incumbents. Otherwise it could replace an entry that it never competed with.
    pub(crate) fn new(cache: Cache, kernel: &str) -> Self {
        Self { known: cache.entries_of(kernel), cache }
    }

    /// Stores `entry`, replacing a known entry for the same kernel, problem and CPUs.
    ///
    /// An unknown entry in that place was stored by another run in the meantime, and has not been beaten. It stays and
    /// becomes known, and its configuration is returned. An entry for different code is stale, and is replaced.
    pub(crate) fn store_or_find_rival(&mut self, entry: &Entry) -> Result<Option<Config>> {
        let mut rival = None;
        self.cache.update(|contents, _| {
            rival = self.put(contents, entry)?;
            Ok(rival.is_none())
        })?;
        self.known.extend(rival.clone());
        Ok(rival.map(|rival| rival.config))
    }

    /// Stores `entries` by the same rule and removes the `stale` ones, in one write. Returns the problems it stored.
    pub(crate) fn store_all(&mut self, mut entries: Vec<Entry>, stale: &[Entry]) -> Result<Vec<Config>> {
        let mut stored = Vec::new();
        self.cache.update(|contents, _| {
            remove(contents, |held| stale.contains(held));
            for entry in entries.drain(..) {
                stored.extend(self.put(contents, &entry)?.is_none().then_some(entry));
            }
            Ok(true)
        })?;
        self.known.extend_from_slice(&stored);
        Ok(stored.into_iter().map(|entry| entry.problem).collect())
    }

    /// The known entries that are still in the user's own folder.
    pub(crate) fn replaceable(&self) -> Vec<Entry> {
        let own = Cache { system: None, ..self.cache.clone() }.read_folders();
        own.entries().map(|(_, entry)| entry).filter(|entry| self.known.contains(entry)).cloned().collect()
    }

    /// Puts `entry` in its place, or else returns the rival that is there.
    fn put(&self, contents: &mut Contents, entry: &Entry) -> Result<Option<Entry>> {
        // A table's member has also competed with any entry that was tuned for its problem alone.
        let alone = Entry { range: Range::default(), ..entry.clone() };
        let is_in_place =
            |held: &Entry| [entry.slot(), alone.slot()].contains(&held.slot()) && !held.shares_name_with(entry);
        let is_rival =
            |held: &Entry| held.config != entry.config && held.is_of_the_same_code(entry) && !self.known.contains(held);
        let rival = contents.entries().flatten().find(|held| is_in_place(held) && is_rival(held));
        if rival.is_none() {
            remove(contents, is_in_place);
            contents.withdrawn.retain(|withdrawal| !withdrawal.covers(entry));
            contents.entries.push(serde_json::to_value(entry).map_err(Error::failed)?);
        }
        Ok(rival)
    }
}
