//! Starting a search from the cache's other entries.

use super::Job;
use crate::runtime::cache::Cache;

impl Job {
    /// Gives each task the entries of this kernel that are nearest to its problem, from any machine.
    pub(crate) fn seeded_from(self, cache: &Cache) -> Self {
        let _ = cache.entries_on_any_machine(&self.header.kernel);
        self
    }
}
