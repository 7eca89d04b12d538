//! Writing into a folder that may hold the user's files too.
//!
//! The folder has a list of what autotune wrote there, with a checksum of each. Nothing else is replaced or removed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::files::{check_plain, replace, replace_with};

const LIST: &str = ".autotune-files";
const FORMAT: &str = "autotune-files";
const VERSION: u64 = 1;
/// Text that marks a file as written by autotune, by the ending of the file's name. It is used for files that are not
/// on the list, because they were copied here or were written by a release without lists.
const MARKS: [(&str, &str); 11] = [
    (".md", "\n| Made by | autotune "),
    ("replay.md", "# Replay\n\nFraction of the optimum by evaluations: "),
    (".html", r#"<meta name="generator" content="autotune">"#),
    (".svg", " class=\"autotune\">\n<title>"),
    (".svg", "</title>\n<style>svg{--paper:"),
    ("trials.csv", ",median_ms,screened_speedup,status,detail"),
    ("samples.csv", "problem,stage,process,round,trial,calls,ms"),
    ("cases.csv", "problem,trial,case,speedup,speedup_low,speedup_high,"),
    (".json", r#""timeunit":"milliseconds","tuner":"autotune "#),
    ("trace.json", "\"ph\":\"M\",\"pid\":1,\"tid\":1},\n{\"args\":{\"name\":\"caller\"}"),
    (".sh", "#!/bin/sh\n#SBATCH --job-name=autotune-"),
];
const MARKED_WITHIN_BYTES: u64 = 4 << 20;

/// A file's name, and what writes its contents.
pub(crate) type Output<'a> = (String, Box<dyn Fn(&mut dyn Write) -> io::Result<()> + 'a>);

pub(crate) fn text<'a>((name, text): (impl Into<String>, String)) -> Output<'a> {
    (name.into(), Box::new(move |out| out.write_all(text.as_bytes())))
}

/// Writes `files` into `folder`. If one file cannot be written, the others still are.
pub(crate) fn write<'a>(folder: &Path, files: impl IntoIterator<Item = Output<'a>>) -> Result<()> {
    let (list, mut results) = (List::read(folder), Vec::new());
    let mut files = Vec::from_iter(files);
    files.retain(|(name, _)| list.check(folder, name).map_err(|refusal| results.push(Err(refusal))).is_ok());
    record_while(folder, &files.iter().map(|(name, _)| name).collect::<Vec<_>>(), || {
        results.extend(files.iter().map(|(name, write)| replace_with(&folder.join(name), write)));
        Result::from_iter(results)
    })
}

/// Refuses, before any work, if writing one of `names` would destroy something.
pub(crate) fn check(folder: &Path, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let list = List::read(folder);
    names.into_iter().try_for_each(|name| list.check(folder, name.as_ref()))
}

/// Calls `make`, which creates the files or folders `names`, and lists them as ours. The caller has checked the names.
pub(crate) fn record_while<T>(folder: &Path, names: &[impl AsRef<str>], make: impl FnOnce() -> Result<T>) -> Result<T> {
    let names = || names.iter().map(|name| name.as_ref().to_owned());
    // List the names first, so that files left by a killed run do not block the next run.
    List::change(folder, |files| files.extend(names().map(|name| (name, None)))).map_err(|error| {
        Error::failed(format!("cannot write {}: {error}", folder.join(names().next().unwrap_or_default()).display()))
    })?;
    let made = make();
    let summed = names().map(|name| (name.clone(), checksum(&folder.join(name)).ok()));
    let listed = List::change(folder, |files| {
        files.extend(summed);
        files.retain(|name, _| folder.join(name).exists());
    });
    made.and_then(|made| listed.map(|()| made))
}

/// The names of all files and folders in `folder`.
pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// Removes the files and folders among `names` that autotune wrote and that have not changed since.
#[cfg(feature = "cli")]
pub(crate) fn remove(folder: &Path, names: impl IntoIterator<Item = String>) -> Result<()> {
    let list = List::read(folder);
    let own: Vec<_> = names.into_iter().filter(|name| list.check(folder, name).is_ok()).collect();
    own.iter().map(|name| folder.join(name)).filter(|path| path.exists()).try_for_each(|path| {
        let removed = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
        removed.map_err(|error| Error::failed(format!("cannot remove {}: {error}", path.display())))
    })
}

/// The text of the file `name`, if it is ours and on no list.
#[cfg(feature = "cli")]
pub(crate) fn unlisted(folder: &Path, name: &str) -> Option<String> {
    marked_text(folder, name).filter(|_| !List::read(folder).files.contains_key(name))
}

/// The checksum of each listed file. It is `None` while the file is being written.
type Files = BTreeMap<String, Option<String>>;

#[derive(Default, Serialize, Deserialize)]
struct List {
    format: String,
    version: u64,
    files: Files,
}

impl List {
    /// An unreadable list counts as empty. That is safe, because unlisted files are not taken for ours without a mark.
    fn read(folder: &Path) -> Self {
        let path = folder.join(LIST);
        let read = || serde_json::from_slice(&check_plain(&path).and_then(|()| fs::read(&path)).ok()?).ok();
        read().filter(|list: &Self| list.format == FORMAT && list.version <= VERSION).unwrap_or_default()
    }

    fn change(folder: &Path, change: impl FnOnce(&mut Files)) -> Result<()> {
        let (path, mut files) = (folder.join(LIST), Self::read(folder).files);
        change(&mut files);
        if files.is_empty() || path.is_symlink() {
            let _ = fs::remove_file(&path);
        }
        if files.is_empty() {
            return Ok(());
        }
        let list = Self { format: FORMAT.into(), version: VERSION, files };
        replace(&path, &serde_json::to_vec_pretty(&list).map_err(Error::failed)?)
    }

    fn check(&self, folder: &Path, name: &str) -> Result<()> {
        let path = folder.join(name);
        let why = match self.files.get(name) {
            _ if path.symlink_metadata().is_err() => return Ok(()),
            _ if path.is_symlink() => "it is a link",
            Some(Some(sum)) if checksum(&path).ok().as_ref() != Some(sum) => "it has changed since autotune wrote it",
            None if marked_text(folder, name).is_none() => "autotune did not write the one that is there",
            _ => return Ok(()),
        };
        Err(Error::input(format!("cannot write {}: {why}; move it", path.display())))
    }
}

fn marked_text(folder: &Path, name: &str) -> Option<String> {
    let (path, mut bytes) = (folder.join(name), Vec::new());
    let mut marks = MARKS.iter().filter(|(ending, _)| name.ends_with(ending)).peekable();
    marks.peek()?;
    check_plain(&path).and_then(|()| File::open(&path)?.take(MARKED_WITHIN_BYTES).read_to_end(&mut bytes)).ok()?;
    let text = super::encoding::lossy(&bytes).replace("\r\n", "\n");
    marks.any(|(_, mark)| text.contains(mark)).then_some(text)
}

/// The CRC-32 of a file, or of the names and contents of all that is in a folder.
fn checksum(path: &Path) -> io::Result<String> {
    fn add(path: &Path, sum: &mut dyn Write) -> io::Result<()> {
        let kind = path.symlink_metadata()?.file_type();
        if kind.is_file() {
            io::copy(&mut File::open(path)?, sum)?;
        } else if kind.is_dir() {
            let mut names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
            names.sort();
            for name in names {
                sum.write_all(name.as_encoded_bytes())?;
                add(&path.join(name), sum)?;
            }
        }
        Ok(())
    }
    let mut sum = flate2::CrcWriter::new(io::sink());
    add(path, &mut sum).map(|()| format!("{:08x}", sum.crc().sum()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_killed_run_was_making_is_still_ours() {
        let folder = tempfile::tempdir().unwrap();
        let killed = || {
            record_while(folder.path(), &["a"], || -> Result<()> {
                fs::write(folder.path().join("a"), "half").unwrap();
                panic!("killed")
            })
        };
        assert!(std::panic::catch_unwind(killed).is_err());
        assert_eq!(check(folder.path(), ["a"]), Ok(()));
    }

    #[test]
    fn a_folder_that_gained_a_file_is_not_removed() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, names) = (folder.path(), ["kept", "gone"].map(String::from));
        let make =
            || names.iter().try_for_each(|name| crate::base::files::create_folder(&folder.join(name).join("inner")));
        record_while(folder, &names, make).unwrap();
        fs::write(folder.join("kept/inner/notes"), "").unwrap();
        remove(folder, names.clone()).unwrap();
        assert_eq!(names.map(|name| folder.join(name).exists()), [true, false]);
    }

    #[test]
    fn the_shipped_reports_are_known_as_ours_without_a_list() {
        let reports = Path::new(env!("CARGO_MANIFEST_DIR")).join("reports");
        for folder in ["z-blocking", "z-blocking-profile"].map(|name| reports.join(name)) {
            assert_eq!(check(&folder, names_in(&folder).iter().filter(|name| *name != LIST)), Ok(()));
        }
    }
}
