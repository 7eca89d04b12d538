//! Runs a child process to its end or to a time limit, and captures what it prints.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{Capture, Metrics, process_tree, usage};

/// How long to wait for output after the command has ended. A process that it left running can hold a pipe open.
const LATE_OUTPUT: Duration = Duration::from_millis(500);
/// A pipe that is still open this long after its command has ended is held by another process.
const CLOSING: Duration = Duration::from_millis(50);
const POLL: Duration = Duration::from_millis(1);
const SLICE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub limit: Option<Duration>,
    pub strays: Strays,
    /// How much of the start, and of the end, of each stream is kept. Without this, everything is.
    pub kept_bytes: Option<usize>,
}

/// What becomes of the processes that a command leaves running.
#[derive(Clone, Copy, Default)]
pub(crate) enum Strays {
    #[default]
    Leave,
    /// Wait this long for them to end, and then kill them. Every other child of this process is treated the same way.
    EndAfter(Duration),
}

pub(crate) struct Finished {
    /// None if the command was killed at its time limit.
    pub status: Option<ExitStatus>,
    pub wall: Duration,
    /// Its CPU time and peak memory, where the system gives them.
    pub usage: Metrics,
    /// How long the command's leftover processes went on running, if there were any.
    pub lingered: Option<Duration>,
    /// Its standard output and its standard error.
    pub streams: [String; 2],
    /// Whether part of either stream was dropped.
    pub is_cut: bool,
}

impl Finished {
    pub(crate) fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }
}

/// Runs `command` with no time limit, and keeps all that it prints.
pub(crate) fn output(command: Command) -> io::Result<Finished> {
    run(command, Options::default())
}

/// Runs `command` with empty standard input. A command that starts and then fails is not an error.
pub(crate) fn run(mut command: Command, Options { limit, strays, kept_bytes }: Options) -> io::Result<Finished> {
    // Start the reader threads first, so that starting them does not count towards the command's time.
    let (closed, closings) = channel();
    let [(output_pipe, output), (error_pipe, errors)] =
        [listen(kept_bytes, closed.clone())?, listen(kept_bytes, closed)?];
    command.stdin(Stdio::null()).stdout(output_pipe).stderr(error_pipe);

    let ((started, start), (ended, end)) = (channel(), channel());
    std::thread::Builder::new().spawn(move || {
        let began = Instant::now();
        match command.spawn() {
            Ok(child) => {
                let _ = started.send(Ok(child.id()));
                let ending = usage::wait(child).map(|(status, usage)| (status, (began.elapsed(), usage)));
                // `command` holds the pipes' write ends. Drop it, so that the readers see the end of the output.
                drop(command);
                let _ = ended.send(ending);
            }
            Err(error) => _ = started.send(Err(error)),
        }
    })?;
    let pid = start.recv().map_err(io::Error::other)??;
    let ending = receive(&end, limit.unwrap_or(Duration::MAX)).transpose()?;
    if ending.is_none() {
        kill(pid);
    }
    let mut open_pipes = 2;
    let mut closes_within = |time: Duration| {
        while open_pipes > 0 && closings.recv_timeout(time).is_ok() {
            open_pipes -= 1;
        }
        open_pipes == 0
    };
    let mut lingered = None;
    if let Strays::EndAfter(max_wait) = strays {
        let exited = Instant::now();
        // Only Linux can list leftover processes. Elsewhere, an open pipe is the sign that one is still running.
        let mut is_over =
            || if cfg!(target_os = "linux") { !process_tree::has_strays() } else { closes_within(CLOSING) };
        while ending.is_some() && lingered.unwrap_or_default() < max_wait && !is_over() {
            std::thread::sleep(POLL);
            lingered = Some(exited.elapsed());
        }
        process_tree::end_strays();
    }
    closes_within(LATE_OUTPUT);
    let mut captures = [&output, &errors].map(|capture| capture.lock().unwrap_or_else(PoisonError::into_inner));
    let (status, costs) = ending.unzip();
    let (wall, usage) = costs.unwrap_or_default();
    let (streams, is_cut) =
        (captures.each_mut().map(|capture| capture.text()), captures.iter().any(|capture| capture.is_cut()));
    Ok(Finished { status, wall, usage, lingered, streams, is_cut })
}

/// Ends a command with all that it started. A build that hangs must not run on beside the samples of others.
fn kill(pid: u32) {
    if cfg!(windows) {
        let _ = Command::new("taskkill").args(["/F", "/T", "/PID", &pid.to_string()]).output();
    }
    process_tree::kill(pid);
}

/// Waits up to `limit` in short slices, so that a suspension of this process uses up only one slice.
fn receive<T>(receiver: &Receiver<T>, mut limit: Duration) -> Option<T> {
    loop {
        match receiver.recv_timeout(limit.min(SLICE)) {
            Err(RecvTimeoutError::Timeout) if limit > SLICE => limit -= SLICE,
            received => return received.ok(),
        }
    }
}

/// Creates a pipe and a thread that captures its output. The thread signals `closed` when the pipe closes.
fn listen(kept_bytes: Option<usize>, closed: Sender<()>) -> io::Result<(io::PipeWriter, Arc<Mutex<Capture>>)> {
    let (reader, writer) = io::pipe()?;
    let capture = Arc::new(Mutex::new(Capture::new(kept_bytes.unwrap_or(usize::MAX), kept_bytes.unwrap_or(0))));
    let shared = capture.clone();
    std::thread::Builder::new().spawn(move || {
        Capture::drain(reader, |bytes| shared.lock().unwrap_or_else(PoisonError::into_inner).push(bytes));
        closed.send(())
    })?;
    Ok((writer, capture))
}

/// Where `program` is, if it is started in `folder`.
pub(crate) fn locate(program: &OsStr, folder: &Path) -> Option<PathBuf> {
    if is_path(program) {
        return executable(folder.join(program));
    }
    std::env::split_paths(&std::env::var_os("PATH")?).find_map(|folder| executable(folder.join(program)))
}

/// The file that starting `path` would run. Windows tries `.exe` after it first.
pub(crate) fn executable(path: PathBuf) -> Option<PathBuf> {
    let mut suffixed = path.clone();
    suffixed.as_mut_os_string().push(std::env::consts::EXE_SUFFIX);
    [suffixed, path].into_iter().find(|path| path.is_file())
}

/// Whether `program` is a path, rather than a bare name to look for on the `PATH`.
pub(crate) fn is_path(program: &OsStr) -> bool {
    Path::new(program).components().nth(1).is_some()
}
