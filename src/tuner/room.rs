//! Telling a full disk from a variant's own failure, which would be recorded for good and could cost it the verdict.

use std::path::Path;

use crate::error::{Error, Result};
use crate::files::{lack_of_room, tell_of_no_room};
use crate::journal::Brief;
use crate::measure::{Failure, Status};

/// Stops the run, whose folder is `out`, if `failure` may be the disk's.
pub(super) fn check(out: Option<&Path>, brief: &Brief, failure: &Failure) -> Result<()> {
    // Only a kernel with a file of its own is built and run in folders.
    if brief.provenance.is_none() {
        return Ok(());
    }
    let (is_build, temporary) = (failure.status == Status::BuildFailed, std::env::temp_dir());
    let mut folders = out.into_iter().chain((is_build || out.is_none()).then_some(&*temporary));
    let lack = folders.find_map(|folder| Some(format!("{} is full: {}", folder.display(), lack_of_room(folder)?)));
    // A compiler removes what it could not finish, which may leave room again.
    let told = failure.detail.lines().find(|line| is_build && tell_of_no_room(line));
    let Some(cause) = lack.or(told.map(|line| format!("a build found a disk full: {}", line.trim()))) else {
        return Ok(());
    };
    let remedy = out.map_or("try again".into(), |out| format!("continue with --resume --out {}", out.display()));
    Err(Error::failed(format!("{cause}. Make room, and {remedy}")))
}
