//! The lock under which writers take turns. It is a file of its own, since replacing a locked file would defeat it.
//!
//! NFS gives an exclusive lock only on a file that is open for writing, so every user must be able to write it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

const MAIN: &str = ".lock";
/// A second lock file, for users who cannot write the main one, as when another user's earlier release created it.
const SPARE: &str = ".lock-2";
const RETRY: Duration = Duration::from_millis(2);

/// The lock lasts until the files are closed, or their process ends.
pub(super) fn take(folder: &Path, timeout: Duration) -> io::Result<Vec<File>> {
    fs::create_dir_all(folder)?;
    let began = Instant::now();
    let locked = |file: File, attempt: fn(&File) -> Result<(), TryLockError>| loop {
        match attempt(&file) {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if began.elapsed() < timeout => std::thread::sleep(RETRY),
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::other("another process keeps its .lock file locked"));
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
    };
    match open_for_everyone(&folder.join(MAIN)) {
        Ok(main) => Ok(vec![locked(main, File::try_lock)?]),
        Err(error) => {
            // The shared lock keeps out those who can write the main file, and the spare keeps out the rest.
            let main = locked(File::open(folder.join(MAIN)).or(Err(error))?, File::try_lock_shared)?;
            Ok(vec![main, locked(open_for_everyone(&folder.join(SPARE))?, File::try_lock)?])
        }
    }
}

/// Locks the file at `path` if nobody holds it. It is for a lock that is held far longer than a write takes.
#[cfg(feature = "cli")]
pub(crate) fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let file = open_for_everyone(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// A new file gets its permissions before its name, so that no other user ever finds it unwritable.
fn open_for_everyone(path: &Path) -> io::Result<File> {
    if !path.exists() {
        let draft = tempfile::Builder::new().prefix(".autotune-").tempfile_in(crate::base::files::folder_of(path))?;
        // Another process may come first, and some file systems have no modes.
        #[cfg(unix)]
        let _ = draft.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let _ = draft.into_temp_path().persist_noclobber(path);
    }
    // In a sticky folder, Linux may refuse to open another user's file with `create`.
    File::options().read(true).write(true).create(!path.exists()).truncate(false).open(path)
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn any_user_can_open_the_lock_for_writing() {
        let folder = tempfile::tempdir().unwrap();
        let _held = take(folder.path(), Duration::ZERO).unwrap();
        assert_eq!(folder.path().join(MAIN).metadata().unwrap().permissions().mode() & 0o777, 0o666);
        assert!(take(folder.path(), Duration::ZERO).is_err());
    }

    #[test]
    fn a_file_that_cannot_be_written_is_never_locked_exclusively_and_still_keeps_writers_apart() {
        let folder = tempfile::tempdir().unwrap();
        // Not even root can open a folder for writing.
        fs::create_dir(folder.path().join(MAIN)).unwrap();
        let _held = take(folder.path(), Duration::ZERO).unwrap();
        let main = File::open(folder.path().join(MAIN)).unwrap();
        assert!(main.try_lock().is_err() && main.try_lock_shared().is_ok());
        assert!(take(folder.path(), Duration::ZERO).is_err());
    }
}
