//! Telling a full disk from a variant's own failure, which would be recorded for good and could cost it the verdict.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::session::Stop;
use crate::base::config::Config;
use crate::engine::journal::{Caller, Journal, KernelKind, ProblemInfo};
use crate::engine::measure::{Failure, Status};

/// A disk with less free space than this counts as full.
const MIN_FREE_BYTES: u64 = 1 << 20;

pub(super) struct DiskSpace {
    /// The run's folder.
    out: Option<PathBuf>,
    /// The configuration at which a full disk stopped the last session, if space has been freed since.
    suspect: Option<Config>,
}

impl DiskSpace {
    pub(super) fn new(journal: &Journal) -> Self {
        let out = journal.folder().map(PathBuf::from);
        let suspect = journal.history().disk_full_at.clone().filter(|_| full_folder(out.as_deref(), true).is_none());
        Self { out, suspect }
    }

    /// Stops the run if a full disk may have caused the `failure` of `config`. A variant that fills the disk in two
    /// sessions in a row is to blame itself.
    pub(super) fn check(&self, info: &ProblemInfo, config: Option<&Config>, failure: &Failure) -> Result<(), Stop> {
        let is_again = config.is_some() && config == self.suspect.as_ref();
        // Only a kernel with a file of its own is built and run in folders.
        if info.kind() != KernelKind::File || is_again {
            return Ok(());
        }
        let out = self.out.as_deref();
        let Some(cause) = full_folder(out, failure.status == Status::BuildFailed) else { return Ok(()) };
        let during = config.map(|config| format!("while trying [{config}], ")).unwrap_or_default();
        let remedy =
            out.map_or("try again".into(), |out| format!("continue with {}", Caller::Command.resuming(out, None)));
        Err(Stop::DiskFull { message: format!("{during}{cause}. Make room, and {remedy}"), config: config.cloned() })
    }
}

/// Says which folder is full, if any. Compilers also write to the system's folder for temporary files.
fn full_folder(out: Option<&Path>, is_build: bool) -> Option<String> {
    let temporary = std::env::temp_dir();
    let mut folders = out.into_iter().chain((is_build || out.is_none()).then_some(&*temporary));
    folders.find_map(|folder| Some(format!("{} is full: {}", folder.display(), space_error(folder)?)))
}

/// Writes a test file into `folder`, because only a write shows a full disk, a quota and a file size limit alike.
fn space_error(folder: &Path) -> Option<io::Error> {
    let tried =
        tempfile::tempfile_in(folder).and_then(|mut file| io::copy(&mut io::repeat(1).take(MIN_FREE_BYTES), &mut file));
    let kinds = [ErrorKind::StorageFull, ErrorKind::QuotaExceeded, ErrorKind::FileTooLarge];
    tried.err().filter(|error| kinds.contains(&error.kind()))
}
