//! Exporting and importing entries. They are copied as raw JSON, which keeps fields that this release does not know.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::Cache;
use super::file::{Contents, EXPORT_FORMAT, Entry, MachineEntries, VERSION};
use super::store::{unused_name, write};
use crate::base::error::{Error, Result};

/// About 10,000 machines with both suites tuned.
const MAX_EXPORT_MIB: u64 = 256;

/// What became of the entries of an import.
#[derive(Debug, Default, PartialEq, Serialize)]
pub(crate) struct Merged {
    #[serde(rename = "machine_count")]
    pub machines: usize,
    pub added: usize,
    /// Entries that replaced older ones.
    pub replaced: usize,
    pub unchanged: usize,
    /// Entries that were skipped, because the cache had one at least as recent or had withdrawn them.
    pub kept: usize,
    /// The files that hold what was replaced.
    pub backups: Vec<String>,
}

pub(crate) fn export_of(groups: Vec<MachineEntries>) -> Json {
    json!({ "format": EXPORT_FORMAT, "version": VERSION, "machines": groups })
}

/// The export at `path`, where `-` is standard input.
pub(crate) fn read_export(path: &Path) -> Result<Vec<MachineEntries>> {
    let is_piped = path == Path::new("-");
    let name = if is_piped { "standard input".into() } else { path.display().to_string() };
    let stream: io::Result<Box<dyn Read>> =
        if is_piped { Ok(Box::new(io::stdin())) } else { File::open(path).map(|file| Box::new(file) as _) };
    let bytes = crate::base::encoding::read(&name, stream, MAX_EXPORT_MIB)?;
    MachineEntries::all_in(&bytes).map_err(|why| Error::input(format!("{name} {why}; nothing was imported")))
}

impl Cache {
    /// The sound entries of each machine, the user's in place of the system's. `notes` gets what had to be left out.
    pub(crate) fn entries_by_machine(&self, notes: &mut Vec<String>) -> Vec<MachineEntries> {
        let (mut groups, mut taken) = (BTreeMap::new(), HashMap::<_, Vec<Entry>>::new());
        let (mut withdrawn, mut tables) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<Entry>>::new());
        let mut files: Vec<_> = self.files().collect();
        // A copy under another name must not hide the file that look-ups read.
        files.sort_by_cached_key(|(path, contents)| {
            contents.as_ref().is_ok_and(|contents| path.file_stem() != Some(contents.machine.key().as_ref()))
        });
        for (path, contents) in files {
            let Ok(contents) = contents.map_err(|why| notes.push(format!("{} {why}", path.display()))) else {
                continue;
            };
            let key = contents.machine.key();
            let withdrawn = withdrawn.entry(key.clone()).or_default();
            withdrawn.extend(contents.withdrawn.iter().cloned());
            let earlier_tables = tables.entry(key.clone()).or_default();
            let mut take = |entry: &Entry| {
                let held = taken.entry((key.clone(), entry.slot())).or_default();
                let is_in_use = held.iter().all(|held| held.shares_name_with(entry))
                    && !earlier_tables.iter().any(|member| member.hides(entry))
                    && !withdrawn.iter().any(|withdrawal| withdrawal.covers(entry));
                held.extend(is_in_use.then(|| entry.clone()));
                is_in_use
            };
            for (entry, json) in contents.entries().zip(&contents.entries) {
                match entry {
                    Ok(entry) if take(&entry) => {
                        let empty = || MachineEntries { machine: contents.machine.clone(), entries: Vec::new() };
                        groups.entry(key.clone()).or_insert_with(empty).entries.push(json.clone());
                    }
                    Ok(_) => {}
                    Err(error) => notes.push(format!("an entry in {} is damaged: {error}", path.display())),
                }
            }
            earlier_tables.extend(contents.entries().flatten().filter(|entry| !entry.range.is_empty()));
        }
        groups.into_values().collect()
    }

    /// Merges `groups` into the user's folder, a machine at a time.
    pub(crate) fn import(&self, groups: Vec<MachineEntries>) -> Result<Merged> {
        let of = |group: &MachineEntries| Self { machine: group.machine.clone(), ..self.clone() };
        // Check every target file first, so that a predictable error leaves the cache unchanged.
        let folder = self.own_folder()?;
        groups.iter().map(of).try_for_each(|cache| cache.for_rewriting(&cache.file_in(folder)).map(drop))?;
        let machines = groups.iter().map(|group| group.machine.key()).collect::<HashSet<String>>().len();
        let mut merged = Merged { machines, ..Merged::default() };
        for group in groups {
            of(&group).update(|contents, path| {
                let (earlier, displaced) = (contents.entries.len(), merge(contents, group.entries, &mut merged));
                if displaced.entries.is_empty() {
                    return Ok(contents.entries.len() > earlier);
                }
                let backup = unused_name(path, "replaced");
                write(&backup, &displaced)?;
                merged.backups.push(backup.display().to_string());
                Ok(true)
            })?;
        }
        Ok(merged)
    }
}

/// Puts `incoming` into `contents`, and returns the entries that had to make way.
fn merge(contents: &mut Contents, incoming: Vec<Json>, merged: &mut Merged) -> Contents {
    let mut displaced = Contents::new(contents.machine.clone());
    // Two runs pick different sizes, and may be of different code. So the later table replaces the other whole.
    let members = |entries: &[Json]| -> Vec<Entry> {
        entries.iter().filter(|json| json.get("range").is_some()).flat_map(Entry::deserialize).collect()
    };
    let [here, arriving] = [&contents.entries, &incoming].map(|entries| members(entries));
    let is_outdated = |entry: &Entry, own: &[Entry], other: &[Entry]| {
        !entry.range.is_empty() && date_of_table(entry, own) < date_of_table(entry, other) && !other.contains(entry)
    };
    let has_no_successor =
        |entry: &Entry| arriving.iter().all(|new| new.slot() != entry.slot() || date(new) <= date(entry));
    let makes_way = |entry: Entry| is_outdated(&entry, &here, &arriving) && has_no_successor(&entry);
    displaced.entries.extend(contents.entries.extract_if(.., |json| Entry::deserialize(&*json).is_ok_and(makes_way)));
    let mut held = HashMap::<_, Vec<_>>::new();
    for (at, entry) in contents.entries().enumerate().filter_map(|(at, entry)| Some((at, entry.ok()?))) {
        held.entry(entry.slot()).or_default().push((at, entry));
    }
    for json in incoming {
        let Ok(entry) = Entry::deserialize(&json) else { continue };
        let in_slot = held.entry(entry.slot()).or_default();
        match in_slot.iter_mut().find(|(_, old)| !old.shares_name_with(&entry)) {
            _ if is_outdated(&entry, &arriving, &here) => merged.kept += 1,
            _ if contents.withdrawn.iter().any(|withdrawal| withdrawal.covers(&entry)) => merged.kept += 1,
            Some((_, old)) if *old == entry => merged.unchanged += 1,
            Some((_, old)) if date(old) >= date(&entry) => merged.kept += 1,
            Some((at, old)) => {
                displaced.entries.push(std::mem::replace(&mut contents.entries[*at], json));
                (*old, merged.replaced) = (entry, merged.replaced + 1);
            }
            None => {
                in_slot.push((contents.entries.len(), entry));
                contents.entries.push(json);
                merged.added += 1;
            }
        }
    }
    displaced
}

fn date(entry: &Entry) -> Option<SystemTime> {
    humantime::parse_rfc3339_weak(&entry.evidence.date).ok()
}

/// The latest date of the `members` that are in a table with `entry`.
fn date_of_table(entry: &Entry, members: &[Entry]) -> Option<SystemTime> {
    let is_fellow = |other: &&Entry| {
        other.kernel == entry.kernel && other.is_in_a_table_with(entry) && !other.shares_name_with(entry)
    };
    members.iter().filter(is_fellow).filter_map(date).max()
}
