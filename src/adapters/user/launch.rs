//! Running one command to its end, or to its time limit.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::step::Invocation;
use crate::measure::{Capture, Failure, Status, family};
use crate::report::text::time;

/// How much of the start, and of the end, of each stream is kept.
const KEPT_BYTES: usize = 256 << 10;
/// How long output may go on arriving after the command has ended: a process that it left can hold a pipe open.
const AFTERWORD: Duration = Duration::from_millis(500);

/// A command that succeeded.
pub(super) struct Finished {
    pub wall: Duration,
    /// Its standard output and its standard error.
    pub streams: [String; 2],
    /// Whether either had more than was kept.
    pub is_cut: bool,
}

/// `failing` is the status of a command that does not succeed. `alone` says that no other is running, so that
/// whatever is left when it ends is its own and can be ended too.
pub(super) fn launch(
    invocation: &Invocation,
    limit: Option<Duration>,
    failing: Status,
    alone: bool,
) -> Result<Finished, Failure> {
    let (ending, streams, is_cut) = watch(invocation, limit, alone)
        .map_err(|error| Failure::new(failing, format!("`{invocation}` could not start: {error}")))?;
    let failure = |status, what: String| Err(Failure::new(status, told(invocation, &what, &streams)));
    match ending {
        Some((status, wall)) if status.success() => Ok(Finished { wall, streams, is_cut }),
        Some((status, _)) => failure(failing, format!("ended with {status}")),
        None => {
            failure(Status::TimedOut, format!("did not end in {}", time(limit.unwrap_or_default().as_secs_f64() * 1e3)))
        }
    }
}

/// What happened, then the command, then what it printed.
pub(super) fn told(invocation: &Invocation, what: &str, [output, errors]: &[String; 2]) -> String {
    let parts = [&format!("the command {what}\n$ {invocation}"), output.trim(), errors.trim()];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
}

/// Where `program` is, if it is started in `folder`.
pub(super) fn locate(program: &OsStr, folder: &Path) -> Option<PathBuf> {
    if is_path(program) {
        return executable(folder.join(program));
    }
    std::env::split_paths(&std::env::var_os("PATH")?).find_map(|folder| executable(folder.join(program)))
}

/// The file that starting `path` would run. Windows tries `.exe` after it first.
pub(super) fn executable(path: PathBuf) -> Option<PathBuf> {
    let mut suffixed = path.clone();
    suffixed.as_mut_os_string().push(std::env::consts::EXE_SUFFIX);
    [suffixed, path].into_iter().find(|path| path.is_file())
}

/// A bare name is looked for on the `PATH`.
fn is_path(program: &OsStr) -> bool {
    Path::new(program).components().nth(1).is_some()
}

/// Ends a command with all that it started. A build that hangs must not run on beside the samples of others.
fn kill(pid: u32) {
    if cfg!(windows) {
        let _ = Command::new("taskkill").args(["/F", "/T", "/PID", &pid.to_string()]).output();
    }
    family::kill(pid);
}

type Watched = (Option<(ExitStatus, Duration)>, [String; 2], bool);

fn watch(invocation: &Invocation, limit: Option<Duration>, alone: bool) -> std::io::Result<Watched> {
    let Invocation { program, arguments, environment, folder } = invocation;
    let mut command = Command::new(if is_path(program) { folder.join(program) } else { program.into() });
    // The threads that listen are started first, so that they take nothing from the command's time.
    let (closed, closings) = channel();
    let [(output_pipe, output), (error_pipe, errors)] = [listen(closed.clone())?, listen(closed)?];
    command.args(arguments).envs(environment.iter().cloned()).current_dir(folder);
    command.stdin(Stdio::null()).stdout(output_pipe).stderr(error_pipe);
    family::set_apart(&mut command);

    let ((started, start), (ended, end)) = (channel(), channel());
    std::thread::Builder::new().spawn(move || {
        let began = Instant::now();
        match command.spawn() {
            Ok(mut child) => {
                let _ = started.send(Ok(child.id()));
                let ending = child.wait().map(|status| (status, began.elapsed()));
                // The command holds the pipes' other ends.
                drop(command);
                let _ = ended.send(ending);
            }
            Err(error) => _ = started.send(Err(error)),
        }
    })?;
    let pid = start.recv().map_err(std::io::Error::other)??;
    let ending = end.recv_timeout(limit.unwrap_or(Duration::MAX)).ok().transpose()?;
    if ending.is_none() {
        kill(pid);
    }
    if alone {
        family::end_strays();
    }
    let _ = closings.recv_timeout(AFTERWORD).and_then(|()| closings.recv_timeout(AFTERWORD));
    let mut captures = [&output, &errors].map(|capture| capture.lock().unwrap_or_else(PoisonError::into_inner));
    Ok((ending, captures.each_mut().map(|capture| capture.text()), captures.iter().any(|capture| capture.is_cut())))
}

/// A pipe to write to, and what comes out of it.
fn listen(closed: Sender<()>) -> std::io::Result<(std::io::PipeWriter, Arc<Mutex<Capture>>)> {
    let ((mut reader, writer), capture) =
        (std::io::pipe()?, Arc::new(Mutex::new(Capture::new(KEPT_BYTES, KEPT_BYTES))));
    let shared = capture.clone();
    std::thread::Builder::new().spawn(move || {
        Capture::drain(reader.by_ref(), |bytes| shared.lock().unwrap_or_else(PoisonError::into_inner).push(bytes));
        closed.send(())
    })?;
    Ok((writer, capture))
}
