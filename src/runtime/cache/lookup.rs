//! Choosing an entry, and saying why. Nothing here writes, prints, locks or fails.

use std::collections::HashSet;
use std::path::PathBuf;

use super::file::{Contents, Entry, Unusable};
use super::withdrawal::Withdrawal;
use super::{Cache, Origin, Source, embedded, other_machines};
use crate::base::config::Config;
use crate::base::error::Result;
use crate::runtime::machine::Allowance;

/// What a kernel tells the cache about the problem it wants a configuration for.
pub(crate) trait Subject {
    fn kernel(&self) -> &str;

    /// The problem as it is stored. The tuner and the library both get it here, so they cannot disagree.
    fn key(&self) -> Config;

    /// How unlike the stored problem `other` is, or why it is too unlike to be of use.
    fn distance(&self, other: &Config) -> Result<f64, String>;

    /// Like `distance`, for a kernel whose entries may serve more than their own problem.
    fn distance_of(&self, entry: &Entry) -> Result<f64, String> {
        self.distance(&entry.problem)
    }

    /// Refuses an entry that this release cannot run, or that is not for the caller, whatever its problem.
    fn accept(&self, entry: &Entry, allowance: &Allowance) -> Result<()>;
}

/// This machine's entries as they were read at one moment.
#[derive(Default)]
pub(crate) struct Snapshot {
    /// Each place with its entries, in order of precedence.
    pub(super) places: Vec<(String, Vec<Entry>)>,
    pub(super) withdrawn: Vec<Withdrawal>,
    /// Problems met while reading, for the look-up's reason.
    remarks: Vec<String>,
    folders_without_a_file: Vec<PathBuf>,
}

impl Snapshot {
    /// The problems of `kernel` that have entries.
    pub(crate) fn problems(&self, kernel: &str) -> impl Iterator<Item = &Config> {
        self.entries().filter(move |(_, entry)| entry.kernel == kernel).map(|(_, entry)| &entry.problem)
    }

    /// Adds the entries of one place, except those that this place or an earlier one has withdrawn.
    fn add(&mut self, place: String, mut entries: Vec<Entry>) {
        entries.retain(|entry| !self.withdrawn.iter().any(|withdrawal| withdrawal.covers(entry)));
        self.places.push((place, entries));
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.places.iter().flat_map(|(place, entries)| entries.iter().map(move |entry| (place.as_str(), entry)))
    }
}

impl Cache {
    /// The user's entries, the system's, and then those that the program has embedded.
    pub(crate) fn read(&self) -> Snapshot {
        let mut snapshot = self.read_folders();
        for found in embedded::all() {
            snapshot.add(embedded::PLACE.into(), found.entries.clone());
            snapshot.remarks.extend(found.remark.clone());
        }
        snapshot
    }

    /// Like `read`, for a caller that reads only once. Any later `embed` then reports that it came too late.
    pub(crate) fn read_once(&self) -> Snapshot {
        embedded::close();
        self.read()
    }

    pub(super) fn read_folders(&self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for folder in self.folders() {
            let path = self.file_in(folder);
            let (place, remarks) = (path.display().to_string(), &mut snapshot.remarks);
            match Contents::read_sound(&path) {
                Ok((contents, damage)) if contents.machine == self.machine => {
                    remarks.extend(damage.iter().map(|error| format!("an entry in {place} is damaged: {error}")));
                    snapshot.withdrawn.extend(contents.withdrawn);
                    snapshot.add(place, contents.entries);
                }
                Ok((contents, _)) => remarks.push(other_machines::describe(&place, &contents.machine)),
                Err(Unusable::Missing) => snapshot.folders_without_a_file.push(folder.into()),
                Err(why) => remarks.push(format!("{place} {why}")),
            }
        }
        snapshot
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
        let mut remarks = snapshot.remarks.clone();
        let mut candidates = Vec::new();
        for (place, entry) in snapshot.entries().filter(|(_, entry)| entry.kernel == subject.kernel()) {
            let distance = subject.distance_of(entry);
            let remoteness = distance.as_ref().unwrap_or(&f64::INFINITY) + entry.cpu_distance(cpus);
            candidates.push((remoteness, entry.problem.distance(&key), distance, entry, place));
        }
        candidates.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut refusals = HashSet::new();
        let best = candidates.into_iter().find(|(.., distance, entry, _)| {
            let usable = subject.accept(entry, allowance);
            // The many entries of a table are often refused for one reason.
            if let (Ok(_), Err(error)) = (distance, &usable)
                && refusals.insert(error.to_string())
            {
                remarks.push(format!("{} cannot be used: {error}", entry.title()));
            }
            usable.is_ok()
        });
        let (entry, source, reason) = match best {
            Some((.., Ok(_), entry, place)) => {
                let mut differences = entry.problem.differences(&key);
                differences.extend((entry.cpus != cpus).then(|| format!("usable CPUs is {}, not {cpus}", entry.cpus)));
                if differences.is_empty() {
                    (Some(entry), Source::Tuned, format!("the entry for this problem in {place}"))
                } else {
                    (Some(entry), Source::Nearest, format!("an entry in {place} whose {}", differences.join(" and ")))
                }
            }
            Some((.., Err(why), _, _)) => {
                (None, Source::Default, format!("no entry is near enough: in the closest, {why}"))
            }
            None if !refusals.is_empty() => (None, Source::Default, "no entry can be used".into()),
            None => (None, Source::Default, self.why_no_entry(subject.kernel())),
        };
        if source != Source::Tuned {
            let is_wanted = |failed: &Entry| failed.kernel == subject.kernel() && failed.covers(&key);
            let withdrawal = snapshot.withdrawn.iter().rfind(|withdrawal| is_wanted(&withdrawal.entry));
            remarks.extend(withdrawal.map(|Withdrawal { entry, status }| {
                format!("its entry was withdrawn on {}, when a run found it `{status}`", entry.evidence.date)
            }));
        }
        remarks.extend(entry.filter(|entry| entry.evidence.check == "unverified").map(|_| "it is unverified".into()));
        remarks.extend(allowance.notes.iter().cloned());
        remarks.insert(0, reason);
        let unlisted = if source == Source::Tuned { &[][..] } else { &snapshot.folders_without_a_file };
        (entry.cloned(), Origin::new(source, remarks.join("; ")).without_a_file_in(unlisted))
    }

    fn why_no_entry(&self, kernel: &str) -> String {
        match &self.own {
            Some(folder) => format!("{} has no {kernel} entry for this machine", folder.display()),
            None => "there is no home folder and AUTOTUNE_CACHE is not set".into(),
        }
    }
}
