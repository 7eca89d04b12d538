//! Spending a budget to reach a verdict: screen many variants, race the leaders, confirm the winner afresh.
//!
//! Everything measured goes to the journal at once, and every decision is made from the journal. So a resumed run is
//! this same code, finding some of its work done. `docs/method.md` explains the statistics.

mod budget;
mod commit;
mod confirm;
mod disk_space;
mod explain;
mod guide;
mod merge;
mod probe;
mod race;
mod range;
#[cfg(feature = "cli")]
mod recheck;
mod sample;
mod screen;
mod session;
#[cfg(test)]
mod simulation;
mod sweep;
#[cfg(test)]
mod tests;
mod timeouts;

use std::sync::Arc;
use std::time::Duration;

use budget::Costs;
pub(crate) use commit::Store;
#[cfg(feature = "cli")]
pub(crate) use confirm::MIN_PROCESSES;
pub(crate) use range::Problems;
#[cfg(feature = "cli")]
pub(crate) use recheck::{Recheck, recheck};
use session::{Session, Stop};

use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::engine::journal::{DEFAULT, Ending, Event, History, Journal, Outcome, ProblemInfo};
use crate::engine::measure::Executor;
use crate::engine::search::Source;
use crate::engine::space::Space;

/// One problem to tune.
#[derive(Clone)]
pub(crate) struct Task {
    pub info: ProblemInfo,
    pub space: Space,
    /// What the cache holds for exactly this problem or, failing that, what a table chooses for it.
    pub incumbent: Option<Config>,
    /// Whether the incumbent was tuned for another size of a table.
    pub is_nearest: bool,
    /// Times from outside this run that guide the search, the most relevant first.
    pub sources: Vec<Arc<Source>>,
    /// Roughly proportional to the time of a call, among the tasks of a run.
    pub work: f64,
    /// Why the problem cannot be tuned here, if it cannot.
    pub obstacle: Option<String>,
}

impl Task {
    /// A run's only task, of which the cache knows nothing.
    pub(crate) fn new(info: ProblemInfo, space: Space) -> Self {
        Self { info, space, incumbent: None, is_nearest: false, sources: Vec::new(), work: 1.0, obstacle: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Probe,
    Screen,
    Race,
    Confirm,
    Compare,
}

/// Hears from the tuner between measurements, never during one.
pub(crate) trait Observer {
    fn progress(&mut self, _history: &History, _problem: usize, _stage: Stage) {}
    fn note(&mut self, _note: &str) {}
}

/// Nobody is listening.
impl Observer for () {}

pub(crate) struct TuningLoop<'a> {
    pub executor: &'a mut dyn Executor,
    pub journal: &'a mut Journal,
    pub observer: &'a mut dyn Observer,
    pub store: &'a mut dyn Store,
    /// The user's cap on the rounds of a race and of each confirming process. It is at least 1.
    pub max_rounds: usize,
    /// The problems to choose from, if the run is over a range.
    pub range: Option<&'a dyn Problems>,
}

impl TuningLoop<'_> {
    /// Tunes `tasks`, which are the journal's problems in order of work, until `budget` is spent in all. If there
    /// are `shards`, which have the same problems, their leaders take the place of a search.
    ///
    /// # Errors
    /// Only if the journal cannot be written. Any other trouble is the journal's ending.
    pub(crate) fn run(self, shards: &[History], tasks: &[Task], budget: Duration, notes: &[String]) -> Result<()> {
        let (range, mut session) = (self.range, Session::new(self, budget)?);
        let noted = notes.iter().try_for_each(|note| session.note(note.clone()));
        let worked = noted.and_then(|()| match range {
            Some(problems) => range::run(&mut session, tasks, problems),
            None if session.history().header.experiment.is_some() => sweep::run(&mut session, tasks),
            None => tune_all(&mut session, tasks, shards),
        });
        let noted = session.clock_rates.note().map_or(Ok(()), |note| session.note(note));
        let (ending, disk_full_at) = match worked.and(noted) {
            Ok(()) | Err(Stop::OutOfTime | Stop::Infeasible) => (Ending::Done, None),
            Err(Stop::Interrupted) => (Ending::Interrupted, None),
            Err(Stop::Fatal(error)) => (Ending::Failed(error.to_string()), None),
            Err(Stop::DiskFull { message, config }) => (Ending::Failed(message), config),
        };
        session.write(Event::Ended { ending, disk_full_at, needed_budget_s: session.needed_budget_s() })
    }
}

fn tune_all(session: &mut Session, tasks: &[Task], shards: &[History]) -> Result<(), Stop> {
    // The cache may have been cleared, or be another, since an earlier session reached its verdict.
    for (problem, task) in tasks.iter().enumerate().filter(|(_, task)| task.obstacle.is_none()) {
        session.turn_to(problem);
        if let Some(outcome) = session.progress().outcome {
            commit::restore(session, task, outcome)?;
        }
    }
    if session.history().problems.iter().all(|progress| progress.outcome.is_some()) {
        let out = session.caller().setting("out");
        session.tell(&format!("this run already has its verdict; to search again, choose another folder with {out}"));
    }
    let chosen = budget::choose(session, tasks)?;
    for (place, &(problem, _)) in chosen.iter().enumerate() {
        let costs: Vec<Costs> = chosen[place..].iter().map(|&(_, costs)| costs).collect();
        let end = session.now() + budget::share(session.time_left(), &costs);
        session.turn_to(problem);
        if session.history().header.part.is_some() {
            search_part(session, &tasks[problem], costs[0], end)?;
            continue;
        }
        let verdict_by = end - explain::allowance(session, costs[0], end);
        let outcome = tune_one(session, &tasks[problem], shards, costs[0], verdict_by);
        match outcome.and_then(|outcome| commit::run(session, outcome, costs[0], verdict_by)) {
            Ok(outcome) => {
                session.record(Event::decided(outcome))?;
                session.at_the_latest(end, |session| explain::run(session, outcome, costs[0]))?;
            }
            Err(Stop::Infeasible) => session.record(Event::Searched)?,
            Err(Stop::OutOfTime) => session.lacks(costs[0].least_useful()),
            Err(stop) => return Err(stop),
        }
    }
    Ok(())
}

/// A shard's work. Its race tells the merge which of its trials are worth timing again.
fn search_part(session: &mut Session, task: &Task, costs: Costs, end: f64) -> Result<(), Stop> {
    let [screen_end, race_end] = costs.stage_ends(session.now(), end);
    session.at_the_latest(race_end, |session| {
        screen::search(session, task, costs, screen_end)?;
        race::run(session, DEFAULT, costs, race_end)
    })?;
    session.record(Event::Searched)
}

fn tune_one(session: &mut Session, task: &Task, shards: &[History], costs: Costs, end: f64) -> Result<Outcome, Stop> {
    let incumbent =
        task.incumbent.as_ref().map(|config| screen::ensure(session, config)).transpose()?.unwrap_or(DEFAULT);
    // An earlier session may have been stopped between storing its verdict and recording it.
    if let Some(outcome) = confirm::reached(session.progress()).filter(|outcome| outcome.stored == incumbent) {
        return Ok(outcome);
    }
    // The cache may have changed since an earlier session made its plan.
    if session.progress().plan.is_none_or(|plan| plan.incumbent != incumbent) || session.progress().is_infeasible() {
        let [screen_end, race_end] = costs.stage_ends(session.now(), end);
        if shards.is_empty() {
            // One slow variant must not use up the time that the verdict needs.
            session.at_the_latest(race_end, |session| screen::search(session, task, costs, screen_end))?;
            check_breadth(session, task, costs)?;
        } else {
            merge::gather(session, shards, costs, [screen_end, race_end])?;
        }
        let delay = costs.delay(session.progress(), session.progress().ranking().first().copied());
        race::run(session, incumbent, costs, race_end - delay)?;
    }
    confirm::run(session, incumbent, costs, end)
}

/// "Nothing beats the default" is no verdict if nothing else was tried, and a weak one if little was.
fn check_breadth(session: &mut Session, task: &Task, costs: Costs) -> Result<(), Stop> {
    let trials = &session.progress().trials;
    let tried = trials.len();
    let in_space =
        trials.iter().filter(|trial| task.space.point(&trial.config).is_some_and(|point| task.space.contains(&point)));
    if tried as f64 >= budget::MIN_TRIALS || task.info.size.is_some_and(|size| in_space.count() as u64 >= size) {
        return Ok(());
    }
    // In a suite, the other problems take their shares of it too.
    let enough = (1.2 * (session.now() + costs.least_useful())).max(2.0 * session.history().budget_s);
    let (title, enough) = (&task.info.title, session.caller().budget(enough));
    if tried == 1 {
        return Err(Stop::OutOfTime);
    }
    session
        .note(format!("only {tried} configurations were tried for {title}; to try more, start a new run with {enough}"))
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}
