//! Confirming a stored configuration again, with no search and nothing stored.

use std::time::Duration;

use super::budget::Costs;
use super::session::{Session, Stop};
use super::{Task, TuningLoop, confirm, screen};
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::engine::journal::{DEFAULT, Event, Journal};
use crate::engine::measure::{Executor, Failure, Request};
use crate::engine::stats::Ratio;

/// What became of the stored configuration.
pub(crate) enum Recheck {
    /// Its speed-up over the default, and whether that beats it by the rule that any winner must meet.
    Raced {
        speedup: Ratio,
        beaten: bool,
    },
    /// It is the default, and passed its checks.
    Unopposed,
    Failed(Failure),
    OutOfTime,
    Interrupted,
}

/// Races `stored` on the journal's only problem. The fewest rounds may take longer than `aim`, but not than `limit`.
///
/// # Errors
/// If the default itself cannot be run.
pub(crate) fn recheck(
    executor: &mut dyn Executor,
    journal: &mut Journal,
    (task, stored): (&Task, &Config),
    [aim, limit]: [Duration; 2],
    max_rounds: usize,
) -> Result<Recheck> {
    let tuner = TuningLoop { executor, journal, observer: &mut (), store: &mut (), max_rounds, range: None };
    match race(&mut Session::new(tuner, limit)?, task, stored, aim.as_secs_f64()) {
        Ok(recheck) => Ok(recheck),
        Err(Stop::Infeasible) => Err(Error::failed("nothing meets the requirements")),
        Err(Stop::OutOfTime) => Ok(Recheck::OutOfTime),
        Err(Stop::Interrupted) => Ok(Recheck::Interrupted),
        Err(Stop::Fatal(error)) => Err(error),
        Err(Stop::DiskFull { message, .. }) => Err(Error::failed(message)),
    }
}

fn race(session: &mut Session, task: &Task, stored: &Config, end: f64) -> Result<Recheck, Stop> {
    let costs = Costs::new(super::probe::run(session, task)?, task);
    let trial = screen::ensure(session, stored)?;
    if session.works(trial)
        && let Err(failure) = session.ask(Request::CheckElsewhere(stored.clone()))?
    {
        session.record(Event::Failed { trial, failure })?;
    }
    if trial == DEFAULT && session.works(trial) {
        return Ok(Recheck::Unopposed);
    }
    let outcome = match session.works(trial).then(|| confirm::run(session, trial, costs, end)).transpose() {
        Err(Stop::Infeasible) => None,
        outcome => outcome?,
    };
    let progress = session.progress();
    Ok(match &progress.trials[trial].failure {
        Some(failure) => Recheck::Failed(failure.clone()),
        None => Recheck::Raced {
            speedup: progress.confirmed_speedup(trial, DEFAULT).unwrap_or(Ratio::ONE),
            beaten: outcome.is_some_and(|outcome| outcome.stored != trial),
        },
    })
}
