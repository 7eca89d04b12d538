//! Adding to a journal, so that whatever stops the run leaves one that can be read.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::difference::difference;
use super::line::Line;
use super::reader::{is_unbegun, opening, parse};
use super::{Event, FILE_NAME, Handling, Header, History, version_of};
use crate::base::encoding::is_utf16;
use crate::base::error::{Error, Result};
use crate::base::files::{check_plain, folder_of};

pub(crate) struct Journal {
    /// The file is locked, so no other run can write it while this one lasts.
    file: Option<(File, PathBuf)>,
    /// The error of a failed write. That write may have left half a line, so nothing may be written after it.
    broken: Option<Error>,
    history: History,
}

impl Journal {
    /// Continues the journal in `folder`, which must be of the same run as `header`, or else starts one.
    pub(crate) fn open(folder: &Path, header: Header) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let refused = |why: &str| Error::input(format!("{} {why}", path.display()));
        let unusable = |error: io::Error| Error::input(format!("cannot write {}: {error}", path.display()));
        let mut file = check_plain(&path)
            .and_then(|()| open_alone(&path))
            .map_err(unusable)?
            .ok_or_else(|| Error::input(format!("another run is writing {}", path.display())))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(unusable)?;
        let (history, kept, added) = if is_unbegun(&bytes) {
            let fields = serde_json::to_string(&header).map_err(Error::failed)?;
            let version = version_of(&header);
            (History::new(header), 0, format!("{}{version},{}\n", opening(), &fields[1..]))
        } else if is_utf16(&bytes) {
            return Err(refused("was saved again as UTF-16; save it as UTF-8 to continue the run"));
        } else {
            let (mut history, torn) = parse(&path, &bytes)?;
            let kept = bytes.len() - torn;
            if let Some(difference) = difference(&history.opening_header(), &header) {
                return Err(refused(&format!("is the journal of another run: {difference}")));
            }
            for (recorded, wanted) in history.header.problems.iter_mut().zip(header.problems) {
                recorded.handling = wanted.handling;
            }
            // Advice is for whoever continues the run. The line that says that it was resumed records this.
            history.header.run = header.run;
            (history, kept, if bytes[..kept].ends_with(b"\n") { String::new() } else { "\n".into() })
        };
        file.set_len(kept as u64).and_then(|()| file.seek(SeekFrom::End(0))).map_err(unusable)?;
        let mut journal = Self { file: Some((file, path)), broken: None, history };
        journal.write(&added, false).map(|()| journal)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn in_memory(header: Header) -> Self {
        Self { file: None, broken: None, history: History::new(header) }
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        self.file.as_ref().map(|(_, path)| folder_of(path))
    }

    pub(crate) fn history(&self) -> &History {
        &self.history
    }

    /// Says how to handle a problem that was added to the header.
    pub(crate) fn set_handling(&mut self, problem: usize, handling: Handling) {
        self.history.header.problems[problem].handling = handling;
    }

    pub(crate) fn into_history(self) -> History {
        self.history
    }

    /// Adds an event of the problem with this number, or else of the run.
    pub(crate) fn append(&mut self, at_s: f64, problem: Option<usize>, event: Event) -> Result<()> {
        self.broken.clone().map_or(Ok(()), Err)?;
        let is_last = matches!(event, Event::Ended { .. });
        let line = Line { at_s: (at_s * 1e3).round() / 1e3, problem, event };
        let text = self.file.is_some().then(|| serde_json::to_string(&line)).transpose().map_err(Error::failed)?;
        // What a reader would refuse must not reach the file.
        self.history.apply(line).map_err(|why| Error::failed(format!("a record was refused, because {why}")))?;
        text.map_or(Ok(()), |text| self.write(&(text + "\n"), is_last))
    }

    /// Appends `text`. A network file system may report a full disk only on `sync`.
    fn write(&mut self, text: &str, sync: bool) -> Result<()> {
        let Some((file, path)) = &mut self.file else { return Ok(()) };
        let caller = self.history.header.run.caller;
        let written = file.write_all(text.as_bytes()).and_then(|()| if sync { file.sync_data() } else { Ok(()) });
        written.map_err(|error| {
            let remedy = format!("Once it can be written, continue with {}", caller.resuming(folder_of(path), None));
            let error = Error::failed(format!("cannot write {}: {error}. {remedy}", path.display()));
            self.broken.insert(error).clone()
        })
    }
}

/// The file, unless another run has it. Anyone may still read it.
fn open_alone(path: &Path) -> io::Result<Option<File>> {
    let mut options = File::options();
    // Do not use append mode, in which Windows cannot truncate a file.
    options.read(true).write(true).create(true).truncate(false);
    // On Windows a lock would block readers too, so use a share mode that admits only them.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 1 /* FILE_SHARE_READ */);
    match options.open(path) {
        Err(error) if crate::base::files::is_in_use(&error) => Ok(None),
        // Some network file systems have no locks, which is no reason to refuse.
        Ok(file) if cfg!(unix) && matches!(file.try_lock(), Err(TryLockError::WouldBlock)) => Ok(None),
        opened => opened.map(Some),
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn nothing_follows_a_line_that_could_not_be_written() {
        let folder = tempfile::tempdir().unwrap();
        let mut journal = Journal::open(folder.path(), Header::example()).unwrap();
        let before = std::fs::read(folder.path().join(FILE_NAME)).unwrap();
        let full = File::options().write(true).open("/dev/full").unwrap();
        let real = std::mem::replace(&mut journal.file.as_mut().unwrap().0, full);
        let error = journal.append(1.0, None, Event::Noted { note: "one".into() }).unwrap_err();
        assert!(error.to_string().contains("--resume --out"), "{error}");
        journal.file.as_mut().unwrap().0 = real;
        assert_eq!(journal.append(2.0, None, Event::Noted { note: "two".into() }), Err(error));
        assert_eq!(std::fs::read(folder.path().join(FILE_NAME)).unwrap(), before);
    }
}
