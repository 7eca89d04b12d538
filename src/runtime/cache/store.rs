//! Changing the cache. Writers take turns under a lock and replace files whole, so readers need no lock.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::Cache;
use super::file::{Contents, Entry, MAX_BYTES, Unusable};
use crate::base::error::{Error, Result};
use crate::base::files::write_atomically;

/// How long a writer waits for others. Each needs milliseconds, unless it was suspended.
const CHECK_TIMEOUT: Duration = Duration::from_secs(2);
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// More than a file of one entry needs.
const ENTRY_BYTES: usize = 4096;
const REMEDY: &str = "name another folder as the cache, for example with AUTOTUNE_CACHE";

impl Cache {
    /// Refuses now, before any time is spent, if a result could not be stored later.
    pub(crate) fn check_writable(&self) -> Result<()> {
        let check = || {
            let folder = self.own_folder()?;
            let _lock = lock(folder, CHECK_TIMEOUT)?;
            // A full disk may still take an empty file.
            let probe = tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&[b' '; ENTRY_BYTES]));
            probe.map_err(|error| cannot_write(folder, &error))?;
            self.for_rewriting(&self.file_in(folder)).map(drop)
        };
        check().map_err(Error::input)
    }

    /// Lets `change` edit this machine's file under the lock. `change` gets its path, and returns whether to write it.
    pub(super) fn update(&self, change: impl FnOnce(&mut Contents, &Path) -> Result<bool>) -> Result<()> {
        let folder = self.own_folder()?;
        let path = self.file_in(folder);
        let _lock = lock(folder, WRITE_TIMEOUT)?;
        let mut contents = match self.for_rewriting(&path)? {
            Some(contents) => contents,
            None => {
                fs::rename(&path, unused_name(&path, "damaged")).map_err(|error| cannot_write(&path, &error))?;
                Contents::new(self.machine.clone())
            }
        };
        if change(&mut contents, &path)? { write(&path, &contents) } else { Ok(()) }
    }

    /// As [`check_writable`](Self::check_writable), but a folder that is not there is not created.
    #[cfg(feature = "cli")]
    pub(crate) fn check_creatable(&self) -> Result<()> {
        let folder = std::path::absolute(self.own_folder()?).map_err(Error::failed)?;
        match folder.ancestors().find(|folder| folder.exists()) {
            Some(parent) if parent != folder => {
                tempfile::tempfile_in(parent).map(drop).map_err(|error| cannot_write(&folder, &error))
            }
            _ => self.check_writable(),
        }
    }

    /// The files that a look-up reads, whether or not they exist.
    #[cfg(feature = "cli")]
    pub(crate) fn own_files(&self) -> Vec<PathBuf> {
        self.folders().map(|folder| self.file_in(folder)).collect()
    }

    /// Every file of the user's and the system's folder, whichever machine it is for.
    #[cfg(feature = "cli")]
    pub(crate) fn files(&self) -> impl Iterator<Item = (PathBuf, Result<Contents, Unusable>)> {
        self.folders().flat_map(super::files_of).map(|path| {
            let contents = Contents::read(&path);
            (path, contents)
        })
    }

    /// This machine's entries for `kernel`, the user's own first.
    pub(crate) fn entries_of(&self, kernel: &str) -> Vec<Entry> {
        let entries = self.read_folders().places.into_iter().flat_map(|(_, entries)| entries);
        entries.filter(|entry| entry.kernel == kernel).collect()
    }

    /// The entries for `kernel` on every machine, this one's first.
    pub(crate) fn entries_on_any_machine(&self, kernel: &str) -> Vec<Entry> {
        let files = self.folders().flat_map(super::files_of).flat_map(|path| Contents::read_sound(&path));
        let others = files.filter(|(file, _)| file.machine != self.machine).flat_map(|(file, _)| file.entries);
        self.entries_of(kernel).into_iter().chain(others.filter(|entry| entry.kernel == kernel)).collect()
    }

    /// This machine's entries for `kernel`, less those of the system folder that a table of the user's hides.
    pub(crate) fn entries_in_use(&self, kernel: &str) -> Vec<Entry> {
        let mut in_use: Vec<Entry> = Vec::new();
        for (_, mut entries) in self.read_folders().places {
            entries.retain(|entry| entry.kernel == kernel && !in_use.iter().any(|earlier| earlier.hides(entry)));
            in_use.append(&mut entries);
        }
        in_use
    }

    /// Removes the user's entries for `kernel`, or for all kernels, and counts them. Unusable files stay.
    #[cfg(feature = "cli")]
    pub(crate) fn clear(&self, kernel: Option<&str>, all_machines: bool) -> Result<usize> {
        let Some(folder) = self.own.as_deref().filter(|folder| folder.is_dir()) else { return Ok(0) };
        let _lock = lock(folder, WRITE_TIMEOUT)?;
        let mut removed = 0;
        for path in if all_machines { super::files_of(folder) } else { vec![self.file_in(folder)] } {
            let Ok(mut contents) = Contents::read(&path) else { continue };
            removed += remove(&mut contents, |entry| kernel.is_none_or(|kernel| entry.kernel == kernel));
            contents.withdrawn.retain(|withdrawal| kernel.is_some_and(|kernel| withdrawal.entry.kernel != kernel));
            if contents.entries.is_empty() && contents.withdrawn.is_empty() {
                fs::remove_file(&path).map_err(|error| cannot_write(&path, &error))?;
            } else {
                write(&path, &contents)?;
            }
        }
        Ok(removed)
    }

    pub(crate) fn own_folder(&self) -> Result<&Path> {
        self.own.as_deref().ok_or_else(|| Error::failed(format!("there is no home folder for the cache; {REMEDY}")))
    }

    /// The contents to edit, or `None` if the file is damaged or another machine's and must be moved away.
    pub(super) fn for_rewriting(&self, path: &Path) -> Result<Option<Contents>> {
        match Contents::read(path) {
            Ok(contents) => Ok((contents.machine == self.machine).then_some(contents)),
            Err(Unusable::Missing) => Ok(Some(Contents::new(self.machine.clone()))),
            Err(Unusable::Damaged(_)) => Ok(None),
            Err(why) => Err(Error::failed(format!("{} {why}, so it is left alone; {REMEDY}", path.display()))),
        }
    }
}

fn lock(folder: &Path, timeout: Duration) -> Result<Vec<File>> {
    super::lock::take(folder, timeout).map_err(|error| cannot_write(folder, &error))
}

pub(super) fn remove(contents: &mut Contents, unwanted: impl Fn(&Entry) -> bool) -> usize {
    contents.entries.extract_if(.., |json| Entry::deserialize(&*json).is_ok_and(|entry| unwanted(&entry))).count()
}

pub(super) fn write(path: &Path, contents: &Contents) -> Result<()> {
    let text = serde_json::to_string_pretty(contents).map_err(Error::failed)? + "\n";
    // Readers would refuse a larger file, and the next writer would move it away as damaged.
    if text.len() as u64 > MAX_BYTES {
        return Err(cannot_write(path, &io::Error::other(format!("the file would grow past {} MiB", MAX_BYTES >> 20))));
    }
    write_atomically(path, |out| out.write_all(text.as_bytes())).map_err(|error| cannot_write(path, &error))
}

/// `NAME.json.WHY-N`, which no look-up reads.
pub(super) fn unused_name(path: &Path, why: &str) -> PathBuf {
    let mut names = (1..).map(|number: u32| path.with_extension(format!("json.{why}-{number}")));
    names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default()
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::failed(format!("cannot write the cache at {}: {error}; {REMEDY}", path.display()))
}
