//! A worker process's side of the conversation: JSON lines, first the kernel's description and then requests.

use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc::{Receiver, channel};

use serde::de::DeserializeOwned;

use super::kernel::{Failure, Kernel, Status};
use super::session::{Reply, Session};
use crate::error::{Error, Result};

/// Starts each reply, so that whatever the program printed before it became a worker is passed over.
pub(super) const MARK: &str = "autotune-reply ";

pub(crate) struct Worker {
    lines: Receiver<String>,
    replies: File,
}

impl Worker {
    /// Takes over the standard input and output of this process.
    pub(crate) fn connect() -> Result<Self> {
        let (sender, lines) = channel();
        let listen = move || {
            io::stdin().lines().map_while(io::Result::ok).for_each(|line| _ = sender.send(line));
            // The tuner is gone, however it ended. A variant that hangs must not keep this process alive.
            std::process::exit(0);
        };
        std::thread::Builder::new().spawn(listen).map_err(Error::failed)?;
        Ok(Self { lines, replies: take_stdout().map_err(Error::failed)? })
    }

    pub(crate) fn receive<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.lines.recv().map_err(Error::failed)?).map_err(Error::failed)
    }

    /// Answers requests until the tuner hangs up.
    pub(crate) fn serve<K: Kernel>(mut self, kernel: Result<K>) -> Result<()> {
        let mut session = match kernel {
            Ok(kernel) => Session::new(kernel),
            Err(error) => return self.reply(&Err(Failure::new(Status::BuildFailed, error))),
        };
        self.reply(&Ok(Reply::Done))?;
        loop {
            let reply = session.answer(self.receive()?);
            self.reply(&reply)?;
        }
    }

    fn reply(&mut self, reply: &Result<Reply, Failure>) -> Result<()> {
        let json = serde_json::to_string(reply).map_err(Error::failed)?;
        self.replies.write_all(format!("\n{MARK}{json}\n").as_bytes()).map_err(Error::failed)
    }
}

/// Keeps the real standard output for replies. What a kernel prints from now on goes to standard error.
#[cfg(unix)]
fn take_stdout() -> io::Result<File> {
    let replies = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?;
    // SAFETY: descriptor 1 stays open, so whoever uses it still may.
    unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
    Ok(replies.into())
}

/// Replies share the pipe with what a kernel prints, and are told apart by their mark.
#[cfg(windows)]
fn take_stdout() -> io::Result<File> {
    Ok(std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned()?.into())
}
