//! The command line that started this program, and the one that starts it again.

use std::ffi::OsString;
use std::path::Path;
use std::sync::OnceLock;

static HOST: OnceLock<Vec<OsString>> = OnceLock::new();
static WORDS: OnceLock<Vec<String>> = OnceLock::new();

/// Sets the words by which reports name this program and its arguments. Only the first call counts.
#[cfg(feature = "cli")]
pub(crate) fn called_as(words: Vec<String>) {
    let _ = WORDS.set(words);
}

/// The words given to [`called_as`], or else the name of this program alone.
pub(crate) fn words() -> Vec<String> {
    let name = || Some(std::env::current_exe().ok()?.file_name()?.to_string_lossy().into());
    WORDS.get().cloned().unwrap_or_else(|| name().into_iter().collect())
}

/// Says that this program runs inside another, such as an interpreter, and is started with `command`.
#[cfg(feature = "cli")]
pub(crate) fn hosted_by(command: Vec<OsString>) {
    let _ = HOST.set(command);
}

/// The command line to show to a person, or to give to a script or a profiler.
pub(crate) fn command() -> Vec<OsString> {
    HOST.get().cloned().unwrap_or_else(|| vec![std::env::current_exe().unwrap_or_default().into()])
}

/// The command line for a child process. `/proc/self/exe` still works if a rebuild replaces the file during the run.
pub(super) fn for_child() -> Vec<OsString> {
    let link = Path::new("/proc/self/exe");
    if cfg!(target_os = "linux") && HOST.get().is_none() && link.exists() { vec![link.into()] } else { command() }
}
