//! The tuner's side of a worker process. A worker is this program started again, and is killed if it misses a deadline.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{ChildStdin, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use process_wrap::std::{ChildWrapper, CommandWrap};
use serde::Serialize;

use super::capture::Capture;
use super::clock::Clock;
use super::protocol::{Reply, Request};
use super::worker::{MARK, TUNER};
use super::{Executor, Failure, Fault, Secrets, Status, process_tree, program};
use crate::base::config::Config;

/// The tuner sleeps while a worker times, and wakes only this often to look for Ctrl-C.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How much of a dead worker's standard error is kept, from its end.
const STDERR_TAIL_BYTES: usize = 1500;

/// Gives the first message to a worker for the problem with this key. The worker sets its kernel up from that.
pub(crate) type Message = Box<dyn Fn(&Config) -> serde_json::Value>;

/// An [`Executor`] of real processes and the real clock.
pub(crate) struct Processes {
    command: Vec<OsString>,
    message: Message,
    interrupt: Arc<AtomicBool>,
    clock: Clock,
    child: Option<Child>,
    was_killed: bool,
    /// The values to hide when a dead worker's standard error is quoted.
    pub secrets: Secrets,
}

impl Processes {
    /// Workers are this program with `arguments`.
    pub(crate) fn new(
        arguments: impl IntoIterator<Item = OsString>,
        message: Message,
        interrupt: Arc<AtomicBool>,
        clock: Clock,
    ) -> Self {
        Self::of_command(program::for_child().into_iter().chain(arguments).collect(), message, interrupt, clock)
    }

    /// Like [`Self::new`], but workers are started with `command`.
    pub(crate) fn of_command(
        command: Vec<OsString>,
        message: Message,
        interrupt: Arc<AtomicBool>,
        clock: Clock,
    ) -> Self {
        Self { command, message, interrupt, clock, child: None, was_killed: false, secrets: Secrets::default() }
    }

    /// Stops the worker until it is resumed, so that its threads take no time from another worker.
    #[cfg(feature = "cli")]
    pub(crate) fn pause(&self) {
        self.child.iter().for_each(|child| process_tree::set_paused(child.process.id(), true));
    }

    #[cfg(feature = "cli")]
    pub(crate) fn resume(&self) {
        self.child.iter().for_each(|child| process_tree::set_paused(child.process.id(), false));
    }

    /// Starts a worker whose message does not depend on a key.
    #[cfg(feature = "cli")]
    pub(crate) fn launch(&mut self, deadline: Duration) -> Result<(), Fault> {
        self.start(0, &Config::default(), deadline)
    }

    fn exchange(&mut self, message: &impl Serialize, deadline: Duration) -> Result<Reply, Fault> {
        self.was_killed = false;
        let mut child = self.child.take().ok_or_else(|| crashed("there is no worker"))?;
        let line = serde_json::to_string(message).map_err(crashed)? + "\n";
        // Ignore a broken pipe here. The loop below notices that the worker has died, and reports why.
        let _ = child.requests.write_all(line.as_bytes());
        loop {
            if self.interrupt.load(Ordering::Relaxed) {
                return Err(Fault::Interrupted);
            }
            let left = deadline.checked_sub(self.now()).ok_or(Fault::Late)?;
            match child.replies.recv_timeout(left.min(POLL_INTERVAL)) {
                Ok(reply) => {
                    let reply: Result<Reply, Failure> = serde_json::from_str(&reply).map_err(crashed)?;
                    self.child = Some(child);
                    return reply.map_err(Fault::Failed);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let (ending, words) = child.wait_for_exit();
                    self.was_killed = ending.as_ref().is_ok_and(process_tree::is_from_outside);
                    let ending = ending.map_or_else(|error| error.to_string(), |status| status.to_string());
                    // A batch system signals the tuner too. Wait for that, so that the variant is not blamed.
                    std::thread::sleep(POLL_INTERVAL / 10);
                    return Err(if self.interrupt.load(Ordering::Relaxed) {
                        Fault::Interrupted
                    } else {
                        crashed(super::reference::blame(&ending, &self.secrets.hide(&words)))
                    });
                }
            }
        }
    }
}

impl Executor for Processes {
    fn now(&self) -> Duration {
        self.clock.now()
    }

    fn suspended(&self) -> Duration {
        self.clock.suspended()
    }

    fn start(&mut self, _: usize, key: &Config, deadline: Duration) -> Result<(), Fault> {
        // End the old worker first, to free its memory.
        (self.child, self.was_killed) = (None, false);
        self.child =
            Some(Child::spawn(&self.command).map_err(|error| crashed(format!("a worker could not start: {error}")))?);
        self.exchange(&(self.message)(key), deadline).map(drop).inspect_err(|_| self.child = None)
    }

    fn is_running(&self) -> bool {
        self.child.is_some()
    }

    fn was_killed(&self) -> bool {
        self.was_killed
    }

    fn ask(&mut self, request: Request, deadline: Duration) -> Result<Reply, Fault> {
        self.exchange(&request, deadline)
    }
}

fn crashed(detail: impl std::fmt::Display) -> Fault {
    Fault::Failed(Failure::new(Status::Crashed, detail))
}

/// A worker and all that it started, which end when this is dropped.
struct Child {
    process: Box<dyn ChildWrapper>,
    requests: ChildStdin,
    replies: Receiver<String>,
    stderr_tail: Receiver<String>,
    ended: bool,
}

impl Child {
    fn spawn(command: &[OsString]) -> io::Result<Self> {
        let mut command = CommandWrap::with_new(&command[0], |child| {
            child.env(TUNER, std::process::id().to_string());
            child.args(&command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        });
        // Give the worker its own process group. That also keeps the terminal's Ctrl-C from reaching it.
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessGroup::leader());
        let mut process = command.spawn()?;
        let pipes = (process.stdin().take(), process.stdout().take(), process.stderr().take());
        let (Some(requests), Some(stdout), Some(stderr)) = pipes else { return Err(io::ErrorKind::BrokenPipe.into()) };
        let ((reply_sender, replies), (words_sender, stderr_tail)) = (channel(), channel());
        let child = Self { process, requests, replies, stderr_tail, ended: false };
        std::thread::Builder::new().spawn(move || {
            for line in BufReader::new(stdout).split(b'\n').map_while(io::Result::ok) {
                if let Some(reply) = line.strip_prefix(MARK.as_bytes()) {
                    let _ = reply_sender.send(crate::base::encoding::lossy(reply).into_owned());
                }
            }
        })?;
        std::thread::Builder::new().spawn(move || {
            let mut words = Capture::new(0, STDERR_TAIL_BYTES);
            Capture::drain(stderr, |bytes| words.push(bytes));
            words_sender.send(words.text())
        })?;
        Ok(child)
    }

    /// Returns the exit status and the end of standard error of a worker that has closed its pipe.
    fn wait_for_exit(&mut self) -> (io::Result<ExitStatus>, String) {
        // A process that it left running may hold the pipe open until it is killed.
        let words = self.stderr_tail.recv_timeout(POLL_INTERVAL);
        process_tree::kill_orphans_of(self.process.id());
        let _ = self.process.start_kill();
        let words = words.or_else(|_| self.stderr_tail.recv_timeout(POLL_INTERVAL)).unwrap_or_default();
        self.ended = true;
        (self.process.wait(), words)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // After `wait`, the process id may belong to another process.
        if !self.ended {
            // If the worker has already died, its children have a new parent and must be found by their session.
            if !process_tree::is_alive(self.process.id()) {
                process_tree::kill_orphans_of(self.process.id());
            }
            process_tree::kill(self.process.id());
            let _ = self.process.start_kill();
            let _ = self.process.wait();
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// An executor whose worker says it is ready, reads one request, and then runs `script`.
    fn started(script: &str) -> Processes {
        let script = format!("read kernel; echo chatter; echo '{MARK}{{\"Ok\":\"Done\"}}'; read request; {script}");
        let command = ["sh", "-c", &script].map(OsString::from).into();
        let mut executor = Processes::of_command(command, Box::new(|_| 0.into()), Arc::default(), Clock::start());
        executor.start(0, &Config::default(), Duration::MAX).unwrap();
        executor
    }

    #[test]
    fn a_crash_is_a_failure_with_the_signal_and_the_last_words() {
        let mut executor = started("head -c 100000 /dev/zero | tr '\\0' x >&2; echo farewell >&2; kill -SEGV $$");
        let Err(Fault::Failed(Failure { status, detail })) = executor.ask(Request::Floor, Duration::MAX) else {
            panic!()
        };
        assert!(status == Status::Crashed && !executor.is_running());
        assert!(
            detail.contains("SIGSEGV") && detail.ends_with("farewell") && detail.len() < 2 * STDERR_TAIL_BYTES,
            "{detail}"
        );
    }

    #[test]
    fn a_hang_is_late_and_an_interrupt_ends_the_wait() {
        let mut executor = started("sleep 600");
        assert!(
            matches!(executor.ask(Request::Floor, executor.now() + POLL_INTERVAL / 4), Err(Fault::Late))
                && !executor.is_running()
        );
        let mut executor = started("sleep 600");
        executor.interrupt.store(true, Ordering::Relaxed);
        assert!(
            matches!(executor.ask(Request::Floor, Duration::MAX), Err(Fault::Interrupted)) && !executor.is_running()
        );
    }
}
