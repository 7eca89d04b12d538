//! Taking a configuration that has failed out of use.

use serde::{Deserialize, Serialize};

use super::file::Entry;

/// Hides the copies of an entry that cannot be removed: the system's, an embedded one, or one that is imported again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Withdrawal {
    /// The entry that failed. Its date is that of the failure.
    pub entry: Entry,
    /// The status of the trial.
    pub status: String,
}

impl Withdrawal {
    /// Whether `entry` has the configuration that failed, on any number of CPUs, and was not proved again since.
    pub(crate) fn covers(&self, entry: &Entry) -> bool {
        let failed = &self.entry;
        (&failed.kernel, &failed.problem, &failed.config) == (&entry.kernel, &entry.problem, &entry.config)
            && !failed.shares_name_with(entry)
            && entry.evidence.date <= failed.evidence.date
    }
}

#[cfg(feature = "tuner")]
impl super::Cache {
    /// Withdraws the entries with the configuration that `failed`, and says whether there were any. After a
    /// `defect`, that includes each member of a table whose range holds the problem.
    pub(crate) fn withdraw(&self, failed: &Entry, status: &str, defect: bool) -> crate::base::error::Result<bool> {
        // A run fills in the parameters that an entry lacks.
        let has_failed = |entry: &Entry| {
            (entry.problem == failed.problem || defect && entry.covers(&failed.problem))
                && failed.config == failed.config.clone().overlaid(&entry.config)
                && !entry.shares_name_with(failed)
        };
        let withdrawn = |mut entry: Entry| {
            entry.evidence.date = entry.evidence.date.max(failed.evidence.date.clone());
            Withdrawal { entry, status: status.into() }
        };
        let withdrawals: Vec<_> =
            self.entries_of(&failed.kernel).into_iter().filter(has_failed).map(withdrawn).collect();
        if withdrawals.is_empty() {
            return Ok(false);
        }
        self.update(|contents, _| {
            super::store::remove(contents, |entry| withdrawals.iter().any(|withdrawal| withdrawal.covers(entry)));
            contents.withdrawn.extend(withdrawals);
            Ok(true)
        })?;
        Ok(true)
    }

    /// Whether `entry` has failed since its verdict.
    pub(crate) fn has_withdrawn(&self, entry: &Entry) -> bool {
        self.read_folders().withdrawn.iter().any(|withdrawal| withdrawal.covers(entry))
    }
}
