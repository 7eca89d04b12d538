//! How long a command took: the time that it prints, or else its wall time, plus any work that it left running.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use regex_lite::Regex;

use super::matches;
use crate::base::text::time;
use crate::engine::journal::MinPlausibleTime;
use crate::engine::measure::child::Finished;
use crate::engine::measure::{Status, child, min_time};

/// How long to wait for a command's leftover processes, on top of twice the default's whole run.
const MAX_WAIT: Duration = Duration::from_secs(1);
/// A metric may exceed the wall time, as when it sums over threads. It is implausible above `TIMES_THE_WALL` times the
/// wall time plus `BEYOND_THE_WALL`.
const TIMES_THE_WALL: u32 = 10;
const BEYOND_THE_WALL: Duration = Duration::from_secs(2);
/// A command must take this many times as long as the fastest of `LAUNCHES` launches of an empty program.
const BEYOND_LAUNCH: f64 = 1.5;
const LAUNCHES: usize = 14;

/// Counts the processes that a command leaves running as part of its time, so that no variant wins by leaving early.
pub(super) struct Lingering {
    /// The file in which the default's first run stores `max_wait` for all of the run's workers.
    shared: PathBuf,
    max_wait: Option<Duration>,
}

impl Lingering {
    pub(super) fn new(shared: PathBuf) -> Self {
        let max_wait = std::fs::read(&shared).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Self { shared, max_wait }
    }

    /// How long to wait for leftover processes. A variant that needs all of this time is slower than the default.
    pub(super) fn max_wait(&self) -> Duration {
        self.max_wait.unwrap_or(MAX_WAIT)
    }

    /// Sets `max_wait` from the default's first run. Its leftover processes do not count as work if they never end,
    /// like a server, or if the command has a `metric`. In that case no variant's leftover processes are waited for.
    pub(super) fn learn(&mut self, default: &mut Finished, has_metric: bool) {
        if self.max_wait.is_some() {
            return;
        }
        let helpers = default.lingered.take_if(|lingered| has_metric || *lingered >= MAX_WAIT);
        let whole = default.wall + default.lingered.unwrap_or_default();
        self.max_wait = Some(if helpers.is_some() { Duration::ZERO } else { MAX_WAIT + 2 * whole });
        let _ = std::fs::write(&self.shared, serde_json::to_vec(&self.max_wait).unwrap_or_default());
    }
}

/// The command's time. The error is a status and the end of a sentence about the command.
pub(super) fn of(finished: &Finished, metric: Option<&Regex>) -> Result<Duration, (Status, String)> {
    let own = metric.map_or(Ok(finished.wall), |metric| printed(finished, metric))?;
    Ok(own + finished.lingered.unwrap_or_default())
}

fn printed(finished: &Finished, metric: &Regex) -> Result<Duration, (Status, String)> {
    let found = matches(metric, &finished.streams).pop();
    let text = found.ok_or_else(|| (Status::Wrong, format!("printed no time that matches `{metric}`")))?;
    let ms = text.trim().parse().ok().filter(|ms: &f64| *ms < 1e11);
    let ms = ms.ok_or_else(|| {
        (Status::Wrong, format!("gave `{text}` as its time, with the pattern `{metric}`; that is not a number of milliseconds such as 1.5"))
    })?;
    let implausible = |why: String| Err((Status::Implausible, format!("gave its time as {text} ms, {why}")));
    match Duration::try_from_secs_f64(ms / 1e3).unwrap_or_default() {
        Duration::ZERO => implausible("so the work was not timed".into()),
        own if own > BEYOND_THE_WALL + TIMES_THE_WALL * finished.wall => {
            let wall = time(finished.wall.as_secs_f64() * 1e3);
            implausible(format!("but ran for only {wall}; `metric` must match a time in milliseconds"))
        }
        own => Ok(own),
    }
}

/// The shortest plausible time for a command that reads a clock twice and prints the difference.
pub(crate) fn min_time_of_own_clock() -> MinPlausibleTime {
    min_time::of_empty_call(&|| Some(Instant::now().elapsed()))
}

/// The shortest plausible time for a command that is timed from outside.
pub(crate) fn min_time_of_launch() -> Option<MinPlausibleTime> {
    let (program, arguments) = if cfg!(windows) { ("cmd", &["/c", "rem"][..]) } else { ("true", &[][..]) };
    let sample = |_| {
        let mut command = Command::new(program);
        command.args(arguments);
        child::output(command).ok().map(|finished| finished.wall.as_secs_f64() * 1e3)
    };
    // Take the fastest launch, because on a busy machine most launches wait for a CPU.
    let ms = BEYOND_LAUNCH
        * (0..LAUNCHES).map(sample).collect::<Option<Vec<_>>>()?.into_iter().fold(f64::INFINITY, f64::min);
    Some(MinPlausibleTime { ms, shorter_is: "cannot be told from starting an empty program".into(), is_advisory: true })
}
