//! Whether a stored entry still holds for a user's kernel.

use std::fmt::{self, Display};

use crate::base::config::Config;
use crate::base::text::joined;
use crate::engine::tuner::Task;
use crate::runtime::cache::Entry;

/// Why an entry no longer holds.
#[derive(Debug)]
pub(crate) enum Stale {
    /// The name of a fact that has changed.
    Changed(String),
    AnotherKernel,
    Disallowed,
}

impl Stale {
    pub(crate) fn sentence(reasons: &[Self]) -> String {
        joined(reasons, " and ")
    }

    /// Whether the default has changed since `entry` was tuned against it. A new parameter is not a change.
    pub(crate) fn of_default(entry: &Entry, default: &Config) -> Option<Self> {
        let has_changed = entry.default_then().is_some_and(|earlier| default.clone().overlaid(earlier) != *default);
        has_changed.then(|| Self::Changed("default".into()))
    }
}

impl Display for Stale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed(fact) => write!(f, "its {fact} has changed"),
            Self::AnotherKernel => write!(f, "it is of another kernel with this name"),
            Self::Disallowed => write!(f, "its configuration no longer meets the parameters and constraints"),
        }
    }
}

impl Task {
    /// Takes the incumbent from a user's kernel's `entries`. If the entry for this problem and
    /// these `cpus` is stale, it adds a note in place of the incumbent.
    pub(crate) fn learn_from(
        &mut self,
        entries: &[Entry],
        cpus: usize,
        staleness: impl FnOnce(&Entry) -> Vec<Stale>,
        notes: &mut Vec<String>,
    ) {
        let exact = entries.iter().find(|entry| entry.problem == self.info.key && entry.cpus == cpus);
        let Some(entry) = exact else { return };
        let reasons = staleness(entry);
        if reasons.is_empty() {
            self.incumbent = Some(self.info.default.clone().overlaid(&entry.config));
        } else {
            notes.push(format!(
                "the stored entry is stale until a run reaches a new verdict: {}",
                Stale::sentence(&reasons)
            ));
        }
    }
}
