//! The formats of one machine's file and of an export.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::provenance::Provenance;
use super::withdrawal::Withdrawal;
use crate::base::config::Config;
use crate::base::encoding;
use crate::base::range::Range;
use crate::runtime::machine::Identity;

const FORMAT: &str = "autotune-cache";
pub(super) const EXPORT_FORMAT: &str = "autotune-export";
pub(super) const VERSION: u64 = 1;
/// About 100,000 entries.
pub(super) const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Contents<E = Json> {
    format: String,
    version: u64,
    pub machine: Identity,
    /// Kept as read, so that rewriting the file loses nothing that this release does not understand.
    pub(super) entries: Vec<E>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) withdrawn: Vec<Withdrawal>,
}

/// One machine's entries: an export is a list of these.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct MachineEntries {
    pub machine: Identity,
    pub entries: Vec<Json>,
}

/// The configuration chosen for one problem on one number of CPUs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub kernel: String,
    pub revision: String,
    pub problem: Config,
    pub cpus: usize,
    pub config: Config,
    pub evidence: Evidence,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    /// The configuration that it was verified and timed against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Config>,
    /// The digests of a Python kernel's functions, by name.
    #[serde(default, skip_serializing_if = "Config::is_empty")]
    pub code: Config,
    /// What it was tuned for, unless that is only the shortest time.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub objective: String,
    /// The constraints of a user's kernel, which a look-up checks again at its own sizes and CPUs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub constraints: Vec<String>,
    /// The other sizes that it may serve, as a member of a table.
    #[serde(default, skip_serializing_if = "Range::is_empty")]
    pub range: Range,
}

impl Entry {
    /// What a message calls it.
    pub(crate) fn title(&self) -> String {
        if self.problem.is_empty() { "the entry".into() } else { format!("the entry for {}", self.problem) }
    }

    /// Whether `problem` is its own, or is in its range.
    pub(crate) fn covers(&self, problem: &Config) -> bool {
        self.range.covers(&self.problem, problem)
    }

    /// Whether the two belong to different kernels that share a name, because a kernel file sets no `name`.
    pub(crate) fn shares_name_with(&self, other: &Self) -> bool {
        self.provenance.as_ref().zip(other.provenance.as_ref()).is_some_and(|(own, other)| own.shares_name_with(other))
    }
}

#[cfg(feature = "tuner")]
impl Entry {
    /// The key that is unique among a machine's entries, except between kernels that share a name. A table keeps
    /// its member when that problem is tuned alone, since the member serves other sizes too.
    pub(crate) fn slot(&self) -> (String, Config, usize, bool) {
        (self.kernel.clone(), self.problem.clone(), self.cpus, self.range.is_empty())
    }

    pub(crate) fn is_of_the_same_code(&self, other: &Self) -> bool {
        let is_same_source = match (&self.provenance, &other.provenance) {
            (Some(own), Some(theirs)) => own.changes(theirs).is_empty(),
            (own, theirs) => own == theirs,
        };
        is_same_source
            && (&self.revision, &self.code, &self.objective) == (&other.revision, &other.code, &other.objective)
    }

    /// The default that it was compared with, if known. In release 0.1 that is only when the default was stored.
    pub(crate) fn default_then(&self) -> Option<&Config> {
        let is_default = [self.evidence.speedup_low, self.evidence.speedup_high] == [1.0; 2];
        self.default.as_ref().or(is_default.then_some(&self.config))
    }
}

/// How the configuration compared with the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Evidence {
    pub verdict: String,
    /// All three are 0 if the objective has values that are not positive, and so no ratios.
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

#[cfg(feature = "tuner")]
impl Unusable {
    #[cfg(feature = "cli")]
    pub(crate) fn remedy(&self) -> &'static str {
        match self {
            Self::Missing => "remove the link to it",
            Self::Unreadable(_) => "let this user read it",
            Self::Damaged(_) => "move it away, and tune or import its entries again",
            Self::Newer(_) => "upgrade autotune, or give this release a folder of its own",
        }
    }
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
        Self { format: FORMAT.into(), version: VERSION, machine, entries: Vec::new(), withdrawn: Vec::new() }
    }

    pub(super) fn read(path: &Path) -> Result<Self, Unusable> {
        Self::from_json(parse(&read_bytes(path)?)?)
    }

    fn from_json(json: Json) -> Result<Self, Unusable> {
        check_format(&json, FORMAT)?;
        serde_json::from_value(json).map_err(damaged)
    }

    /// Each entry, or why it cannot be read.
    pub(crate) fn entries(&self) -> impl Iterator<Item = serde_json::Result<Entry>> {
        self.entries.iter().map(Entry::deserialize)
    }
}

impl Contents<Entry> {
    /// The sound entries of a machine's file, and what is wrong with the others.
    pub(super) fn read_sound(path: &Path) -> Result<(Self, Vec<serde_json::Error>), Unusable> {
        let bytes = read_bytes(path)?;
        // This delays a program's start, so try the fast path first: an undamaged file parses in one pass.
        if let Ok(contents @ Self { version: ..=VERSION, .. }) = serde_json::from_slice(&bytes)
            && contents.format == FORMAT
        {
            return Ok((contents, Vec::new()));
        }
        let (contents, mut damage) = (Contents::from_json(parse(&bytes)?)?, Vec::new());
        let entries = contents.entries().filter_map(|entry| entry.map_err(|error| damage.push(error)).ok()).collect();
        let Contents { format, version, machine, withdrawn, .. } = contents;
        Ok((Self { format, version, machine, entries, withdrawn }, damage))
    }
}

impl MachineEntries {
    /// The machines of an export, or the one of a cache's own file. Every entry must be sound.
    pub(crate) fn all_in(bytes: &[u8]) -> Result<Vec<Self>, Unusable> {
        #[derive(Deserialize)]
        struct Export {
            machines: Vec<MachineEntries>,
        }
        let json = parse(bytes)?;
        let machines = if json["format"] == FORMAT {
            let Contents { machine, entries, .. } = Contents::from_json(json)?;
            vec![Self { machine, entries }]
        } else if json.get("kernel").is_some() {
            return Err(Unusable::Damaged("it is one entry, which names no machine; export without --kernel".into()));
        } else {
            check_format(&json, EXPORT_FORMAT)?;
            serde_json::from_value::<Export>(json).map_err(damaged)?.machines
        };
        for group in &machines {
            for (entry, number) in group.entries.iter().zip(1..) {
                let place = |error| Unusable::Damaged(format!("entry {number} of {}: {error}", group.machine.key()));
                Entry::deserialize(entry).map_err(place)?;
            }
        }
        Ok(machines)
    }

    /// The entries that can be read.
    pub(crate) fn sound(&self) -> impl Iterator<Item = Entry> {
        self.entries.iter().flat_map(Entry::deserialize)
    }
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, Unusable> {
    let unreadable = |error: io::Error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Unusable::Missing,
        _ => Unusable::Unreadable(error),
    };
    // Opening a pipe would block.
    let metadata = std::fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        return Err(Unusable::Damaged(format!("it is not a plain file of at most {} MiB", MAX_BYTES >> 20)));
    }
    std::fs::read(path).map_err(unreadable)
}

fn parse(bytes: &[u8]) -> Result<Json, Unusable> {
    let text = encoding::text("it", bytes).map_err(|error| Unusable::Damaged(error.to_string()))?;
    serde_json::from_str(&text).map_err(damaged)
}

fn check_format(json: &Json, format: &str) -> Result<(), Unusable> {
    match json["version"].as_u64() {
        _ if json["format"] != format => Err(Unusable::Damaged(format!("its `format` is not \"{format}\""))),
        Some(..=VERSION) => Ok(()),
        Some(version) => Err(Unusable::Newer(version)),
        None => Err(Unusable::Damaged("its `version` is not a whole number".into())),
    }
}

fn damaged(error: serde_json::Error) -> Unusable {
    Unusable::Damaged(error.to_string())
}
