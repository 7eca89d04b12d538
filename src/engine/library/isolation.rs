//! Workers for a user's program. A worker is the same program started again. It runs until it reaches the `Tuner` that
//! started it, and then serves that tuner's kernel.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::tuned::{RunFacts, TunedSizes};
use crate::base::config::Config;
use crate::base::error::{Error, ErrorKind, Result};
use crate::engine::measure::{Failure, Harness, Message, Worker, responder};

static ROLE: Mutex<Option<Role>> = Mutex::new(None);

enum Role {
    /// The tuning process, with the results of its finished runs.
    Tuner(VecDeque<EarlierResult>),
    Worker(Worker, WantedRun),
}

/// The run that a worker was started for.
#[derive(Serialize, Deserialize)]
struct WantedRun {
    /// The results of the tuner's earlier runs. The worker returns these instead of tuning again.
    earlier: VecDeque<EarlierResult>,
    title: String,
    problem: Config,
}

/// A run's result. An error is stored as whether it was bad input, and its message.
type EarlierResult = Result<RunFacts, (bool, String)>;

/// Makes every later [`Tuner`](crate::Tuner) measure in worker processes. Call it first in `main`.
///
/// A variant that crashes or hangs is then a failed trial, and the winner is confirmed in fresh processes.
///
/// A worker is this program started again with the same arguments. It runs from the top of `main` to the `Tuner` that
/// started it, and stays there. Earlier `Tuner`s return their results at once. So the code before a `Tuner` should be
/// safe to repeat, and should reach the same runs in the same order. What a worker prints is not shown.
///
/// ```no_run
/// autotune::isolate();
/// let tuner = autotune::Tuner::new("count").parameter("step", [1, 2]);
/// tuner.tune(|_: &autotune::Config| (0..1000).map(std::hint::black_box).count())?;
/// # Ok::<(), autotune::Error>(())
/// ```
pub fn isolate() {
    role().get_or_insert_with(|| {
        if !Worker::is_wanted() {
            return Role::Tuner(VecDeque::new());
        }
        let connected = Worker::connect().and_then(|worker| Ok((worker.receive()?, worker)));
        connected.map_or_else(|error| quit(&error), |(wanted, worker)| Role::Worker(worker, wanted))
    });
}

/// In the tuning process, calls `tune`, passing the first message for workers if [`isolate`] was called. In a worker,
/// returns the result of an earlier run, or else serves one problem of this run and exits.
pub(super) fn tune_or_serve<H: Harness, F: FnMut(&Config) -> Result<H, Failure>>(
    title: &str,
    mut harness: F,
    tune: impl FnOnce(F, Option<Message>) -> Result<TunedSizes>,
) -> Result<TunedSizes> {
    let mut held = role();
    if let Some(Role::Worker(_, wanted)) = &mut *held
        && let Some(past) = wanted.earlier.pop_front()
    {
        return past
            .map(TunedSizes)
            .map_err(|(is_input, why)| if is_input { Error::input(why) } else { Error::failed(why) });
    }
    if let Some(Role::Worker(worker, wanted)) = held.take_if(|role| matches!(role, Role::Worker(..))) {
        drop(held);
        let wrong_run =
            || Error::failed(format!("started again, the program came to `{title}` and not to `{}`", wanted.title));
        let made = || harness(&wanted.problem).map(responder).map_err(|failure| Error::failed(failure.detail));
        let served = worker.serve((title == wanted.title).then(made).unwrap_or_else(|| Err(wrong_run())));
        quit(&served.err().unwrap_or_else(wrong_run));
    }
    let message = match &*held {
        Some(Role::Tuner(earlier)) => {
            let (earlier, title) = (earlier.clone(), title.to_owned());
            let wanted = move |key: &Config| {
                json!(WantedRun { earlier: earlier.clone(), title: title.clone(), problem: key.clone() })
            };
            Some(Box::new(wanted) as Message)
        }
        _ => None,
    };
    drop(held);
    let result = tune(harness, message);
    if let Some(Role::Tuner(earlier)) = &mut *role() {
        earlier.push_back(
            result
                .clone()
                .map(|tuned| tuned.0)
                .map_err(|error| (error.kind() == ErrorKind::BadInput, error.to_string())),
        );
    }
    result
}

fn role() -> MutexGuard<'static, Option<Role>> {
    ROLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A worker must never go on to the rest of the user's program.
fn quit(error: &Error) -> ! {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{error}");
    std::process::exit(1)
}
