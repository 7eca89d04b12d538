//! Stores and looks up configurations: a folder with one JSON file for each kind of machine.

#[cfg(feature = "tuner")]
mod claim;
mod embedded;
mod file;
#[cfg(feature = "tuner")]
mod lock;
mod lookup;
mod origin;
mod other_machines;
mod own;
mod provenance;
mod rules;
#[cfg(feature = "tuner")]
mod store;
mod table;
#[cfg(all(test, feature = "tuner"))]
mod tests;
#[cfg(feature = "cli")]
mod transfer;
mod withdrawal;

use std::path::{Path, PathBuf};

#[cfg(feature = "tuner")]
pub(crate) use claim::Claim;
pub use embedded::embed;
use etcetera::BaseStrategy;
pub(crate) use file::Entry;
#[cfg(feature = "tuner")]
pub(crate) use file::Evidence;
#[cfg(feature = "cli")]
pub(crate) use file::MachineEntries;
#[cfg(feature = "cli")]
pub(crate) use lock::try_lock;
pub(crate) use lookup::{Snapshot, Subject};
pub use origin::{Origin, Source};
#[cfg(feature = "cli")]
pub(crate) use own::check_threads;
pub use own::{Lookup, lookup};
#[cfg(feature = "tuner")]
pub(crate) use provenance::Provenance;
#[cfg(feature = "cli")]
pub(crate) use provenance::{NOTHING, without_secrets};
#[cfg(feature = "tuner")]
pub(crate) use rules::{Rule, reachable, rules, serving};
pub use table::Table;
#[cfg(feature = "cli")]
pub(crate) use transfer::{Merged, export_of, read_export};

use crate::runtime::machine::Identity;

/// The cache as one machine sees it.
#[derive(Clone, Debug)]
pub(crate) struct Cache {
    /// Where entries are written. There is none without a home folder.
    own: Option<PathBuf>,
    /// An administrator's entries, read after the user's own.
    system: Option<PathBuf>,
    machine: Identity,
}

impl Cache {
    /// The cache in `folder`, else in `AUTOTUNE_CACHE`, else in the user's data folder.
    pub(crate) fn locate(folder: Option<&Path>) -> Self {
        let variable = |name: &str| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let user = || Some(etcetera::base_strategy::choose_native_strategy().ok()?.data_dir().join("autotune"));
        let shared = || if cfg!(windows) { variable("ProgramData") } else { Some("/usr/local/share".into()) };
        Self {
            own: folder
                .filter(|folder| !folder.as_os_str().is_empty())
                .map(Path::to_owned)
                .or_else(|| variable("AUTOTUNE_CACHE"))
                .or_else(user),
            system: variable("AUTOTUNE_SYSTEM_CACHE").or_else(|| Some(shared()?.join("autotune"))),
            machine: Identity::current().clone(),
        }
    }

    /// A cache that holds nothing.
    #[cfg(feature = "cli")]
    pub(crate) fn none() -> Self {
        Self { own: None, system: None, machine: Identity::current().clone() }
    }

    /// The user's folder and then the system's.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &Path> {
        self.own.iter().chain(&self.system).map(PathBuf::as_path)
    }

    fn file_in(&self, folder: &Path) -> PathBuf {
        folder.join(self.machine.key() + ".json")
    }
}

/// The JSON files of `folder`, in order of name.
pub(crate) fn files_of(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<PathBuf> =
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "json")).collect();
    files.sort();
    files
}
