//! Asking Git about a checkout, without changing anything in it.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::engine::journal::Checkout;

/// The arguments that list the tracked files with changes that are not committed.
pub(crate) const CHANGES: [&str; 3] = ["status", "--porcelain", "--untracked-files=no"];
/// Git sets these for its hooks. They would point every command here at the user's own index and files.
const REDIRECTING: [&str; 4] = ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_PREFIX"];
/// A huge repository must not use up a run's budget.
const LIMIT: Duration = Duration::from_secs(1);

pub(crate) fn command(folder: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new("git");
    // A hook expects the user's own checkout, and even `git status` would otherwise write the index.
    command.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=", "--no-optional-locks"]);
    command.args(arguments).current_dir(folder);
    REDIRECTING.iter().for_each(|name| _ = command.env_remove(name));
    command
}

/// The checkout that holds `path`, if there is one.
pub(super) fn checkout(path: &Path) -> Option<Checkout> {
    let root = path.ancestors().find(|root| root.join(".git").exists())?;
    let commit = answer(command(root, ["rev-parse", "HEAD"]))?.trim().into();
    let listed = |path: &Path| {
        answer(command(root, ["--literal-pathspecs".as_ref(), "ls-files".as_ref(), "--".as_ref(), path.as_os_str()]))
    };
    let is_untracked = path.is_file() && listed(path).is_some_and(|names| names.is_empty());
    let is_modified = answer(command(root, CHANGES)).map(|changes| is_untracked || !changes.is_empty());
    Some(Checkout { root: root.to_string_lossy().into(), commit, is_modified })
}

/// What `command` printed, if it succeeded in time.
fn answer(mut command: Command) -> Option<String> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let end = Instant::now() + LIMIT;
    while child.try_wait().ok()?.is_none() && Instant::now() < end {
        std::thread::sleep(Duration::from_millis(2));
    }
    let _ = child.kill();
    let output = child.wait_with_output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into())
}
