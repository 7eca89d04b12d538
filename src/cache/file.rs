//! The format of one machine's file.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::machine::Identity;

const FORMAT: &str = "autotune-cache";
const VERSION: u64 = 1;
/// About 100,000 entries.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Contents {
    format: String,
    version: u64,
    pub machine: Identity,
    /// Kept as read, so that rewriting the file loses nothing that this release does not understand.
    pub(super) entries: Vec<serde_json::Value>,
}

/// The configuration chosen for one problem on one number of CPUs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub kernel: String,
    pub revision: String,
    pub problem: Config,
    pub cpus: usize,
    pub config: Config,
    pub evidence: Evidence,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
}

/// What a kernel with a file of its own was made from. An entry is stale once a fact differs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub file: String,
    pub facts: Config,
    /// The values that the file listed. They may change, as long as the entry's are still among them.
    pub parameters: String,
}

#[cfg(feature = "tuner")]
impl Provenance {
    /// A sentence for each fact that is not the same `now`.
    pub(crate) fn changes(&self, now: &Self) -> Vec<String> {
        let all = self.facts.clone().overlaid(&now.facts);
        let changed = all.iter().filter(|(name, _)| self.facts.get(name) != now.facts.get(name));
        changed.map(|(name, _)| format!("its {name} has changed")).collect()
    }
}

/// How the configuration compared with the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Evidence {
    pub verdict: String,
    pub speedup: f64,
    pub speedup_low: f64,
    pub speedup_high: f64,
    pub median_ms: f64,
    pub trials: usize,
    pub date: String,
    /// `verified`, or `unverified` if the kernel had no check.
    pub check: String,
}

/// Why a file gave no entries.
#[derive(Debug)]
pub(crate) enum Unusable {
    Missing,
    Unreadable(io::Error),
    Damaged(String),
    Newer(u64),
}

impl Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => write!(f, "does not exist"),
            Self::Unreadable(error) => write!(f, "cannot be read: {error}"),
            Self::Damaged(why) => write!(f, "is not a cache file: {why}"),
            Self::Newer(version) => write!(f, "is from a newer release (format {version}; this one reads {VERSION})"),
        }
    }
}

impl Contents {
    #[cfg(feature = "tuner")]
    pub(super) fn new(machine: Identity) -> Self {
        Self { format: FORMAT.into(), version: VERSION, machine, entries: Vec::new() }
    }

    pub(super) fn read(path: &Path) -> Result<Self, Unusable> {
        let unreadable = |error: io::Error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Unusable::Missing,
            _ => Unusable::Unreadable(error),
        };
        // Opening a pipe would block.
        let metadata = std::fs::metadata(path).map_err(unreadable)?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return Err(Unusable::Damaged(format!("it is not a plain file of at most {} MiB", MAX_BYTES >> 20)));
        }
        let bytes = std::fs::read(path).map_err(unreadable)?;
        let damaged = |error: serde_json::Error| Unusable::Damaged(error.to_string());
        let json: serde_json::Value =
            serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).map_err(damaged)?;
        match json["version"].as_u64() {
            Some(version) if version > VERSION && json["format"] == FORMAT => Err(Unusable::Newer(version)),
            _ if json["format"] == FORMAT => serde_json::from_value(json).map_err(damaged),
            _ => Err(Unusable::Damaged(format!("its `format` is not \"{FORMAT}\""))),
        }
    }

    /// Each entry, or why it cannot be read.
    pub(crate) fn entries(&self) -> impl Iterator<Item = serde_json::Result<Entry>> {
        self.entries.iter().map(Entry::deserialize)
    }
}
