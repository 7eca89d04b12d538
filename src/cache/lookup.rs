//! Choosing an entry, and saying why. Nothing here writes, prints, locks or fails.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use super::file::{Contents, Entry, Unusable};
use super::{Cache, files_of};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::machine::Allowance;

/// Where a plan's configuration came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// Tuned for this problem, this machine and this number of usable CPUs.
    Tuned,
    /// Tuned on this machine for a similar problem, or for another number of CPUs.
    Nearest,
    /// The kernel's heuristic.
    Default,
    /// Passed in by the caller.
    Given,
}

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Tuned => "tuned",
            Self::Nearest => "nearest",
            Self::Default => "default",
            Self::Given => "given",
        })
    }
}

/// A [`Source`] with the reason for it. It prints as both.
#[derive(Clone, Debug)]
pub struct Origin {
    source: Source,
    reason: String,
}

impl Origin {
    pub(crate) fn new(source: Source, reason: impl Into<String>) -> Self {
        Self { source, reason: reason.into() }
    }

    /// Where the configuration came from.
    pub fn source(&self) -> Source {
        self.source
    }

    /// The entry that was used, or what made the look-up miss. It is for people, and its wording may change.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.source, self.reason)
    }
}

/// What a kernel tells the cache about the problem it wants a configuration for.
pub(crate) trait Subject {
    fn kernel(&self) -> &str;

    /// The problem as it is stored. The tuner and the library both get it here, so they cannot disagree.
    fn key(&self) -> Config;

    /// How unlike the stored problem `other` is, or why it is too unlike to be of use.
    fn distance(&self, other: &Config) -> Result<f64, String>;

    /// Refuses a stored configuration that this release cannot run.
    fn accept(&self, config: &Config) -> Result<()>;

    /// The revision that an entry must have, if any must.
    fn revision(&self) -> Option<&str> {
        None
    }
}

/// This machine's entries as they were read at one moment, by folder, and what was amiss.
pub(crate) struct Snapshot(Vec<(PathBuf, Vec<Entry>)>, Vec<String>);

impl Snapshot {
    /// The problems of `kernel` that have entries.
    pub(crate) fn problems(&self, kernel: &str) -> impl Iterator<Item = &Config> {
        let entries = self.0.iter().flat_map(|(_, entries)| entries);
        entries.filter(move |entry| entry.kernel == kernel).map(|entry| &entry.problem)
    }
}

impl Cache {
    pub(crate) fn read(&self) -> Snapshot {
        let mut remarks = Vec::new();
        Snapshot(self.folders().map(|folder| (folder.into(), self.entries_in(folder, &mut remarks))).collect(), remarks)
    }

    /// The best entry for `subject`, if any is good enough.
    pub(crate) fn look_up(&self, subject: &dyn Subject, allowance: &Allowance) -> (Option<Entry>, Origin) {
        self.look_up_in(&self.read(), subject, allowance)
    }

    pub(crate) fn look_up_in(
        &self,
        snapshot: &Snapshot,
        subject: &dyn Subject,
        allowance: &Allowance,
    ) -> (Option<Entry>, Origin) {
        let (key, cpus) = (subject.key(), allowance.cpus);
        let mut remarks = snapshot.1.clone();
        let mut candidates = Vec::new();
        for (folder, entries) in &snapshot.0 {
            for entry in entries.iter().filter(|entry| entry.kernel == subject.kernel()) {
                let distance = subject.distance(&entry.problem);
                let stale = subject.revision().filter(|wanted| entry.revision != *wanted);
                let stale = stale.map(|wanted| format!("its revision is {:?}, not {wanted:?}", entry.revision));
                match stale.map_or_else(|| subject.accept(&entry.config), |why| Err(Error::input(why))) {
                    Ok(()) => candidates.push((distance, entry.clone(), folder.as_path())),
                    Err(_) if distance.is_err() => {}
                    Err(error) => remarks.push(format!("the entry for {} cannot be used: {error}", entry.problem)),
                }
            }
        }
        let rank = |(distance, entry, _): &(Result<f64, String>, Entry, &Path)| {
            let cpu_distance = (entry.cpus.max(1) as f64 / cpus as f64).log2().abs();
            let differences = entry.problem.differences(&key).len();
            (*distance.as_ref().unwrap_or(&f64::INFINITY) + cpu_distance, differences)
        };
        let best = candidates.into_iter().min_by(|a, b| {
            let (a, b) = (rank(a), rank(b));
            a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))
        });
        let (entry, source, reason) = match best {
            Some((Ok(_), entry, folder)) => {
                let mut differences = entry.problem.differences(&key);
                differences.extend((entry.cpus != cpus).then(|| format!("usable CPUs is {}, not {cpus}", entry.cpus)));
                let place = self.file_in(folder);
                if differences.is_empty() {
                    (Some(entry), Source::Tuned, format!("the entry for this problem in {}", place.display()))
                } else {
                    let reason = format!("an entry in {} whose {}", place.display(), differences.join(" and "));
                    (Some(entry), Source::Nearest, reason)
                }
            }
            Some((Err(why), ..)) => (None, Source::Default, format!("no entry is near enough: in the closest, {why}")),
            None => (None, Source::Default, self.emptiness(subject.kernel())),
        };
        remarks.extend(allowance.notes.iter().cloned());
        remarks.insert(0, reason);
        (entry, Origin::new(source, remarks.join("; ")))
    }

    pub(super) fn entries_in(&self, folder: &Path, remarks: &mut Vec<String>) -> Vec<Entry> {
        let path = self.file_in(folder);
        match Contents::read(&path) {
            Ok(contents) if contents.machine == self.machine => {
                let mut damaged = |error| remarks.push(format!("an entry in {} is damaged: {error}", path.display()));
                return contents.entries().filter_map(|entry| entry.map_err(&mut damaged).ok()).collect();
            }
            Ok(contents) => remarks.push(self.other_machine(&path, &contents)),
            Err(Unusable::Missing) => remarks.extend(self.likeliest_relative(folder)),
            Err(why) => remarks.push(format!("{} {why}", path.display())),
        }
        Vec::new()
    }

    /// Names what sets this machine apart from one that has entries, preferring one of the same model.
    fn likeliest_relative(&self, folder: &Path) -> Option<String> {
        let prefix = self.machine.key_prefix();
        let same_model = |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix));
        let path = files_of(folder).into_iter().min_by_key(|path| !same_model(path))?;
        Some(self.other_machine(&path, &Contents::read(&path).ok()?))
    }

    fn other_machine(&self, path: &Path, contents: &Contents) -> String {
        match contents.machine.fields().differences(&self.machine.fields())[..] {
            [] => format!("{} is for this machine, but must be named {}.json", path.display(), self.machine.key()),
            ref differences => format!("{} is for a machine whose {}", path.display(), differences.join(" and ")),
        }
    }

    fn emptiness(&self, kernel: &str) -> String {
        match &self.own {
            Some(folder) => format!("{} has no {kernel} entry for this machine", folder.display()),
            None => "there is no home folder and AUTOTUNE_CACHE is not set".into(),
        }
    }
}
