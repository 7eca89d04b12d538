//! Checking a revision out into a temporary Git worktree, without touching the user's checkout or index.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::engine::measure::child;
use crate::engine::run::git::{CHANGES, command};

/// The mode of a submodule in a tree.
const SUBMODULE: &str = "160000 ";

pub(super) struct Repository {
    pub root: PathBuf,
}

/// It is removed when this value is dropped.
pub(super) struct Worktree {
    repository: PathBuf,
    pub root: PathBuf,
    submodules: Vec<Self>,
}

impl Repository {
    /// The repository that holds `folder`, and the path from its root to `folder`.
    pub(super) fn around(folder: &Path) -> Result<(Self, PathBuf)> {
        let [up, down] =
            ["--show-cdup", "--show-prefix"].map(|flag| git(folder, ["rev-parse", flag]).map_err(Error::input));
        let up = Path::new(&up?).components().count();
        Ok((Self { root: folder.ancestors().nth(up).unwrap_or(folder).into() }, down?.into()))
    }

    /// The commit that `revision` names.
    pub(super) fn commit(&self, revision: &str) -> Result<String> {
        let name = format!("{revision}^{{commit}}");
        git(&self.root, ["rev-parse", "--verify", "--quiet", "--end-of-options", &name]).map_err(|_| {
            let place = self.root.display();
            Error::input(format!(
                "there is no revision `{revision}` in {place}; if the clone is shallow, fetch it first"
            ))
        })
    }

    pub(super) fn has_uncommitted_changes(&self) -> bool {
        git(&self.root, CHANGES).is_ok_and(|changes| !changes.is_empty())
    }

    pub(super) fn tracks(&self, path: &Path) -> bool {
        let words = ["--literal-pathspecs", "ls-files", "--error-unmatch", "--"].map(OsStr::new);
        path.starts_with(&self.root) && git(&self.root, words.into_iter().chain([path.as_os_str()])).is_ok()
    }

    /// Checks `commit` out into `root`, with each of its submodules that the user has checked out.
    pub(super) fn check_out(&self, commit: &str, root: &Path) -> Result<Worktree> {
        let mut worktree = Worktree { repository: self.root.clone(), root: root.into(), submodules: Vec::new() };
        let words = ["worktree", "add", "--quiet", "--detach"].map(OsStr::new);
        git(&self.root, words.into_iter().chain([root.as_os_str(), commit.as_ref()]))?;
        for line in git(&self.root, ["ls-tree", "-r", "-z", commit])?.split('\0') {
            let Some((object, path)) = line.strip_prefix(SUBMODULE).and_then(|rest| rest.split_once('\t')) else {
                continue;
            };
            let submodule = Self { root: self.root.join(path) };
            if submodule.root.join(".git").exists() {
                let commit = submodule.commit(object.trim_start_matches("commit "))?;
                worktree.submodules.push(submodule.check_out(&commit, &root.join(path))?);
            }
        }
        Ok(worktree)
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        self.submodules.clear();
        let words = ["worktree", "remove", "--force", "--force"].map(OsStr::new);
        let _ = git(&self.repository, words.into_iter().chain([self.root.as_os_str()]));
    }
}

/// What the command printed, without the last line's end.
fn git(folder: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
    let finished = child::output(command(folder, arguments))
        .map_err(|error| Error::failed(format!("git could not start: {error}")))?;
    let [output, errors] = &finished.streams;
    if finished.succeeded() {
        Ok(output.trim_end_matches(['\r', '\n']).into())
    } else {
        Err(Error::failed(format!("git failed in {}: {}", folder.display(), errors.trim())))
    }
}
