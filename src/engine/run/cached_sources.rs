//! Starting a search from the cache's other entries.

use std::collections::HashSet;

use crate::engine::search::Source;
use crate::engine::tuner::Task;
use crate::engine::warm_start::{NEAREST, sort_by_nearness};
use crate::runtime::cache::{Cache, Entry};

/// A kernel's entries from any machine, stale ones too. Those for the most similar number of CPUs come first.
pub(crate) struct CachedSources(Vec<Entry>);

impl CachedSources {
    pub(crate) fn read(cache: &Cache, kernel: &str, cpus: usize) -> Self {
        let mut entries = cache.entries_on_any_machine(kernel);
        entries.sort_by_key(|entry| entry.cpus.abs_diff(cpus));
        Self(entries)
    }

    /// Gives `task` the entries that are nearest to its problem.
    pub(crate) fn seed(&self, task: &mut Task) {
        let mut own: Vec<&Entry> = self.0.iter().filter(|entry| !is_of_a_namesake(entry, task)).collect();
        sort_by_nearness(&mut own, &task.info.key, |entry| &entry.problem);
        // These two are tried in any case.
        let mut seen: HashSet<_> = task.incumbent.iter().chain([&task.info.default]).collect();
        let new = own.into_iter().filter(|entry| seen.insert(&entry.config));
        let sources = new.map(|entry| Source::of_winner(&entry.config)).filter(|source| source.overlaps(&task.space));
        task.sources.extend(sources.take(NEAREST).map(Into::into));
    }
}

/// Whether `entry` belongs to another kernel, which has the same name only because a kernel file sets no `name`.
fn is_of_a_namesake(entry: &Entry, task: &Task) -> bool {
    let Some(theirs) = &entry.provenance else { return false };
    task.info.provenance.as_ref().map_or(theirs.unnamed, |own| own.shares_name_with(theirs))
}
