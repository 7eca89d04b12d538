//! Verifying and timing variants. This side only measures; the tuner decides what, and how often.

pub(crate) mod answer;
mod capture;
pub(crate) mod ceilings;
#[cfg(feature = "cli")]
pub(crate) mod child;
mod clock;
mod clock_rates;
mod doubt;
mod failure;
#[cfg(feature = "cli")]
pub(crate) mod guarded;
mod harness;
mod in_process;
mod kernel;
mod measurement;
pub(crate) mod min_time;
pub(crate) mod observe;
mod process;
pub(crate) mod process_tree;
pub(crate) mod program;
mod protocol;
pub(crate) mod reference;
mod runner;
mod secrets;
#[cfg(feature = "cli")]
pub(crate) mod storage;
#[cfg(feature = "cli")]
pub(crate) mod strict;
pub(crate) mod usage;
mod worker;

use std::time::Duration;

#[cfg(feature = "cli")]
pub(crate) use capture::Capture;
pub(crate) use clock::Clock;
pub(crate) use clock_rates::ClockRates;
pub use doubt::Doubt;
pub use failure::Failure;
pub(crate) use failure::Status;
pub use harness::Harness;
pub(crate) use harness::PlainHarness;
pub(crate) use in_process::InProcess;
pub use kernel::Kernel;
pub(crate) use kernel::{Floor, OnDevice};
pub(crate) use measurement::{CPU_TIME, ERROR, Measurement, Metrics, PEAK_MEMORY, TIME};
pub(crate) use process::{Message, Processes};
pub(crate) use protocol::{Batch, Reply, Request};
#[cfg(feature = "cli")]
pub(crate) use runner::Responder;
pub(crate) use runner::{Runner, responder};
pub(crate) use secrets::Secrets;
pub(crate) use worker::Worker;

use crate::base::config::Config;

/// Blocks of samples in one process get this pause between them, so that they do not share one burst of noise.
pub(crate) const PAUSE: Duration = Duration::from_millis(50);

/// Why a request got no reply.
#[derive(Debug)]
pub(crate) enum Fault {
    /// The kernel failed, or its process died.
    Failed(Failure),
    /// The deadline came first, and the process was ended.
    Late,
    Interrupted,
}

/// Runs requests against deadlines. It has a clock, and runs at most one worker process at a time.
pub(crate) trait Executor {
    /// The time since the executor was made, less any suspension. Deadlines are on this clock.
    fn now(&self) -> Duration;

    /// How long this process has been suspended in all.
    fn suspended(&self) -> Duration {
        Duration::ZERO
    }

    /// Replaces the process with a fresh one that is ready to run problem number `problem`, whose key is `key`.
    fn start(&mut self, problem: usize, key: &Config, deadline: Duration) -> Result<(), Fault>;

    /// Separates two blocks of samples that one process takes.
    fn rest(&mut self, deadline: Duration) {
        std::thread::sleep(PAUSE.min(deadline.saturating_sub(self.now())));
    }

    /// Whether a worker is running. There is none after a crash or a missed deadline.
    fn is_running(&self) -> bool;

    /// Whether the last worker was killed from outside, as by SIGKILL or SIGTERM, rather than by a fault of its own.
    fn was_killed(&self) -> bool {
        false
    }

    fn ask(&mut self, request: Request, deadline: Duration) -> Result<Reply, Fault>;
}
