//! Spending a budget to reach a verdict: screen many variants, race the leaders, confirm the winner afresh.
//!
//! Everything measured goes to the journal at once, and every decision is made from the journal. So a resumed run is
//! this same code, finding some of its work done. `docs/method.md` explains the statistics.

mod bench;
mod budget;
mod commit;
mod confirm;
mod explain;
mod guide;
mod haste;
mod merge;
mod patience;
mod race;
mod recheck;
mod screen;
#[cfg(test)]
mod simulation;
mod sweep;
#[cfg(test)]
mod tests;

use std::time::Duration;

use bench::{Bench, Stop};
use budget::Costs;
pub(crate) use recheck::{Recheck, recheck};

use crate::cache::{Entry, Evidence};
use crate::config::{Config, Named};
use crate::error::{Error, Result};
use crate::journal::{Brief, DEFAULT, Ending, Event, History, Journal, Outcome, Record};
use crate::measure::Lab;
use crate::space::Space;

/// One problem to tune.
pub(crate) struct Task {
    pub brief: Brief,
    pub space: Space,
    /// What the cache holds for exactly this problem.
    pub incumbent: Option<Config>,
    /// What it holds for a similar one.
    pub hint: Option<Config>,
    /// Roughly proportional to the time of a call, among the tasks of a run.
    pub work: f64,
    /// Why the problem cannot be tuned here, if it cannot.
    pub obstacle: Option<String>,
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

pub(crate) struct Tuner<'a> {
    pub lab: &'a mut dyn Lab,
    pub journal: &'a mut Journal,
    pub observer: &'a mut dyn Observer,
    pub store: &'a mut commit::Store<'a>,
}

impl Tuner<'_> {
    /// Tunes `tasks`, which are the journal's problems in order of work, until `budget` is spent in all. If there
    /// are `shards`, which have the same problems, their leaders take the place of a search.
    ///
    /// # Errors
    /// Only if the journal cannot be written. Any other trouble is the journal's ending.
    pub(crate) fn run(self, shards: &[History], tasks: &[Task], budget: Duration, notes: &[String]) -> Result<()> {
        let Self { lab, journal, observer, store } = self;
        let mut bench = Bench::new(lab, journal, observer, budget)?;
        let noted = notes.iter().try_for_each(|note| bench.note(note.clone()));
        let worked = noted.and_then(|()| match bench.history().header.experiment {
            Some(_) => sweep::run(&mut bench, tasks),
            None => tune_all(&mut bench, tasks, shards, store),
        });
        let ending = match worked {
            Ok(()) | Err(Stop::OutOfTime) => Ending::Done,
            Err(Stop::Interrupted) => Ending::Interrupted,
            Err(Stop::Fatal(error)) => Ending::Failed(error.to_string()),
        };
        bench.write(Record::Ended(ending))
    }
}

fn tune_all(bench: &mut Bench, tasks: &[Task], shards: &[History], store: &mut commit::Store) -> Result<(), Stop> {
    // The cache may have been cleared, or be another, since an earlier sitting reached its verdict.
    for (problem, _) in tasks.iter().enumerate().filter(|(_, task)| task.incumbent.is_none() && task.obstacle.is_none())
    {
        bench.turn_to(problem);
        if let Some(outcome) = bench.progress().outcome {
            store(&entry(bench, outcome))?;
        }
    }
    let chosen = budget::choose(bench, tasks)?;
    for (place, &(problem, _)) in chosen.iter().enumerate() {
        let costs: Vec<Costs> = chosen[place..].iter().map(|&(_, costs)| costs).collect();
        let end = bench.now() + budget::share(bench.time_left(), &costs);
        bench.turn_to(problem);
        if bench.history().header.part.is_some() {
            search_part(bench, &tasks[problem], costs[0], end)?;
            continue;
        }
        let verdict_by = end - explain::allowance(bench, costs[0], end);
        let outcome = tune_one(bench, &tasks[problem], shards, costs[0], verdict_by);
        match outcome.and_then(|outcome| commit::run(bench, outcome, store, costs[0], verdict_by)) {
            Ok(outcome) => {
                bench.record(Event::Decided(outcome))?;
                bench.at_the_latest(end, |bench| explain::run(bench, outcome, costs[0]))?;
            }
            Err(Stop::OutOfTime) => bench.note(format!(
                "the budget ran out before {} was confirmed, so nothing is stored for it; \
                 add --resume with the same --out and a larger --budget",
                tasks[problem].brief.title
            ))?,
            Err(stop) => return Err(stop),
        }
    }
    Ok(())
}

/// A shard's work. Its race tells the merge which of its trials are worth timing again.
fn search_part(bench: &mut Bench, task: &Task, costs: Costs, end: f64) -> Result<(), Stop> {
    let [screen_end, race_end] = costs.stage_ends(bench.now(), end);
    bench.at_the_latest(race_end, |bench| {
        screen::search(bench, task, costs, screen_end)?;
        race::run(bench, DEFAULT, costs, race_end)
    })?;
    bench.record(Event::Searched)
}

fn tune_one(bench: &mut Bench, task: &Task, shards: &[History], costs: Costs, end: f64) -> Result<Outcome, Stop> {
    let incumbent = task.incumbent.as_ref().map(|config| screen::ensure(bench, config)).transpose()?.unwrap_or(DEFAULT);
    // The cache may have changed since an earlier sitting made its plan.
    if bench.progress().plan.is_none_or(|plan| plan.incumbent != incumbent) {
        let [screen_end, race_end] = costs.stage_ends(bench.now(), end);
        if shards.is_empty() {
            // One slow variant must not use up the time that the verdict needs.
            bench.at_the_latest(race_end, |bench| screen::search(bench, task, costs, screen_end))?;
            check_breadth(bench, task, costs)?;
        } else {
            merge::gather(bench, shards, costs, [screen_end, race_end])?;
        }
        race::run(bench, incumbent, costs, race_end)?;
    }
    confirm::run(bench, incumbent, costs, end)
}

/// "Nothing beats the default" is no verdict if nothing else was tried, and a weak one if little was.
fn check_breadth(bench: &mut Bench, task: &Task, costs: Costs) -> Result<(), Stop> {
    let trials = &bench.progress().trials;
    let tried = trials.len();
    let in_space =
        trials.iter().filter(|trial| task.space.point(&trial.config).is_some_and(|point| task.space.contains(&point)));
    if tried as f64 >= budget::FEWEST_TRIALS || task.brief.size.is_some_and(|size| in_space.count() as u64 >= size) {
        return Ok(());
    }
    let (title, enough) = (&task.brief.title, budget::round_up(1.2 * (bench.now() + costs.least_useful())));
    bench.note(format!(
        "only {tried} of the configurations of {title} could be tried; --budget {enough} would hold more"
    ))?;
    if tried == 1 { Err(Stop::OutOfTime) } else { Ok(()) }
}

fn entry(bench: &Bench, outcome: Outcome) -> Entry {
    let (header, progress) = (&bench.history().header, bench.progress());
    Entry {
        kernel: header.kernel.clone(),
        revision: header.revision.clone(),
        problem: bench.brief().key.clone(),
        cpus: header.cpus,
        config: progress.trials[outcome.stored].config.clone(),
        evidence: Evidence {
            verdict: outcome.verdict().name().into(),
            speedup: outcome.speedup.value,
            speedup_low: outcome.speedup.low,
            speedup_high: outcome.speedup.high,
            median_ms: progress.median_ms(outcome.stored).unwrap_or_default(),
            trials: progress.trials.len(),
            date: header.date.clone(),
            check: bench.brief().check().into(),
        },
        provenance: bench.brief().provenance.clone(),
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}
