//! The folder that a run writes to.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Tuning;
use crate::base::error::{Error, Result};
use crate::base::outputs;
use crate::engine::journal::{self, Caller};
use crate::engine::report;

/// The parent folder of runs that have no `--out`.
pub(crate) const REPORTS: &str = "reports";

/// Refuses a folder in which the run would overwrite something.
pub(super) fn check_unused(out: &Path, tuning: &Tuning) -> Result<()> {
    let names: Vec<_> = outputs::names_in(out).into_iter().filter(|name| report::writes(name)).collect();
    let holds = |what: &str| {
        let setting = tuning.caller.setting("out");
        format!("{} already holds {what}; choose another folder with {setting}", out.display())
    };
    match (out.join(journal::FILE_NAME).exists(), names.first()) {
        (true, _) if !tuning.resume => {
            let resuming = tuning.caller.resuming(out, None);
            Err(Error::input(format!("{}, or continue that run with {resuming}", holds("a run"))))
        }
        (false, Some(name)) => Err(Error::input(holds(&format!("a {name}")))),
        _ => outputs::check(out, &names),
    }
}

pub(crate) fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now().max(SystemTime::UNIX_EPOCH)).to_string()
}

/// The folder named, or else a new one for `kernel` under [`REPORTS`].
pub(crate) fn create_folder(named: Option<&Path>, kernel: &str, caller: Caller) -> Result<PathBuf> {
    let refused = |folder: &Path, error: std::io::Error| {
        let setting = caller.setting("out");
        Error::input(format!("cannot create the folder {}: {error}; choose another with {setting}", folder.display()))
    };
    let parent = named.unwrap_or(Path::new(REPORTS));
    std::fs::create_dir_all(parent).map_err(|error| refused(parent, error))?;
    if named.is_some() {
        return Ok(parent.into());
    }
    let kernel = kernel.replace(|letter: char| !letter.is_alphanumeric() && letter != '_', "-");
    let name = format!("{}-{}", kernel.trim_start_matches('-'), now().replace('T', "-").replace([':', 'Z'], ""));
    let (mut folder, mut attempt) = (parent.join(&name), 1);
    loop {
        match std::fs::create_dir(&folder) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => attempt += 1,
            created => return created.map(|()| folder.clone()).map_err(|error| refused(&folder, error)),
        }
        folder = parent.join(format!("{name}-{attempt}"));
    }
}
