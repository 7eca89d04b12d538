//! Tuning over a range of sizes, which ends in a table.
//!
//! 1. `initial` probes a few sizes from end to end, and finds how far the budget reaches.
//! 2. `explore` searches each, and adds more, above all where the winner changes.
//! 3. `choose` races the leaders of all sizes at each of them, and picks the fewest that are good enough everywhere.
//! 4. `prove` verifies each pick on awkward sizes and confirms it, and then stores the table.
//! 5. `held_out` races the table on sizes that took no part in making it.
//!
//! Each size is a problem of the journal, so a resumed run finds its earlier work there.

mod choose;
mod explore;
mod held_out;
mod initial;
mod prove;
mod sizes;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use super::budget::Costs;
use super::session::{Session, Stop};
use super::{Task, probe};
use crate::base::config::Config;
use crate::base::error::Result;
use crate::base::expression::mentions;
use crate::base::range::{Axis, Range};
use crate::engine::journal::{Event, ProblemInfo, Progress, SizeRole};
use crate::engine::measure::Failure;
use crate::runtime::cache::Entry;
use crate::runtime::machine::Allowance;

/// Advice on the budget starts from this, since even a quick kernel needs about so long for a table.
const LEAST_BUDGET_S: f64 = 20.0;
/// The shares of a table's time for racing it on held-out sizes, and at least for proving it.
const HELD_OUT_SHARE: f64 = 0.2;
const PROVING_SHARE: f64 = 0.18;
/// About this many awkward sizes are verified.
const AWKWARD_SIZES: f64 = 12.0;
/// The share of a table's time that counting the space of one size may take.
const COUNTING_SHARE: f64 = 0.002;

/// The problems of a kernel that has a range. Each is named by its key in the cache.
pub(crate) trait Problems {
    /// Whether the default meets the constraints of this problem.
    fn allows(&self, key: &Config) -> bool;

    fn task(&self, key: &Config) -> Result<Task>;
}

/// A problem of the journal that has been probed.
struct Size {
    problem: usize,
    task: Task,
    costs: Costs,
}

/// The making of one table.
struct TableRun<'a, 'b> {
    session: &'a mut Session<'b>,
    problems: &'a dyn Problems,
    /// The table's first problem, and its number, under which the journal records the table.
    first: &'a ProblemInfo,
    number: usize,
    /// The values that all its problems share.
    fixed: Config,
    /// The declared range, less any sizes that the budget cannot hold.
    range: Range,
    allowance: Allowance,
    began: f64,
    end: f64,
    tuned: Vec<Size>,
    /// The configurations that are ruled out, because they failed at some size.
    failed: HashMap<Config, Failure>,
}

/// Makes a table for each of the `tasks`, which are the first problems of the journal.
pub(super) fn run(session: &mut Session, tasks: &[Task], problems: &dyn Problems) -> Result<(), Stop> {
    for (number, Task { info: first, .. }) in tasks.iter().enumerate() {
        let (header, began) = (&session.history().header, session.now());
        let mut run = TableRun {
            fixed: header.range.fixed(&first.key),
            range: header.range.clone(),
            allowance: Allowance { cpus: header.cpus, ..Allowance::current(None) },
            end: began + session.time_left() / (tasks.len() - number) as f64,
            tuned: Vec::new(),
            failed: HashMap::new(),
            session,
            problems,
            first,
            number,
            began,
        };
        match run.make() {
            Err(Stop::OutOfTime) => {
                run.session.lacks(run.session.history().budget_s.max(LEAST_BUDGET_S));
                if run.session.history().problems[number].table.is_some() {
                    run.session.note(format!(
                        "the budget ran out before the table for {} was made again, so its other configurations \
                         serve in place of any that failed",
                        run.title()
                    ))?;
                }
            }
            made => made?,
        }
    }
    Ok(())
}

impl TableRun<'_, '_> {
    fn make(&mut self) -> Result<(), Stop> {
        self.probe_initial_sizes()?;
        self.explore()?;
        self.race()?;
        self.check_breadth()?;
        loop {
            let mut table = self.prove()?;
            if self.hold_out(&table)? {
                return Ok(());
            }
            table.retain(|entry| !self.failed.contains_key(&entry.config));
            self.record_table(table)?;
        }
    }

    /// Judges by the size with the median number of trials whether enough was tried.
    fn check_breadth(&mut self) -> Result<(), Stop> {
        let mut sizes = self.unsettled();
        sizes.sort_by_key(|&at| self.progress(at).trials.len());
        let Some(size) = sizes.get(sizes.len() / 2).map(|&at| &self.tuned[at]) else { return Ok(()) };
        self.session.turn_to(size.problem);
        super::check_breadth(self.session, &size.task, size.costs)
    }

    fn title(&self) -> String {
        self.range.title(&self.fixed)
    }

    /// The time of the whole table.
    fn time(&self) -> f64 {
        self.end - self.began
    }

    fn proving_end(&self) -> f64 {
        self.end - HELD_OUT_SHARE * self.time()
    }

    /// The time that proving the table takes. It grows as sizes are added.
    fn proving_time(&self) -> f64 {
        let sum =
            |cost: fn(Costs) -> f64| self.unsettled().into_iter().map(|at| cost(self.tuned[at].costs)).sum::<f64>();
        let checks = AWKWARD_SIZES * sum(|costs| costs.process(2)) / self.tuned.len().max(1) as f64;
        (sum(Costs::least_confirmation) + checks).max(PROVING_SHARE * self.time())
    }

    /// The time by which this share of the searching and racing must be done.
    fn search_end(&self, share: f64) -> f64 {
        self.began + share * (self.proving_end() - self.proving_time() - self.began).max(0.0)
    }

    /// The places in `tuned` of the sizes whose confirmation has not begun.
    fn unsettled(&self) -> Vec<usize> {
        (0..self.tuned.len()).filter(|&at| self.progress(at).plan.is_none()).collect()
    }

    fn progress(&self, at: usize) -> &Progress {
        &self.session.history().problems[self.tuned[at].problem]
    }

    fn key(&self, at: usize) -> &Config {
        &self.tuned[at].task.info.key
    }

    /// Does `work` for each of the `sizes`, and tells it when its share of the time up to `end` is over.
    fn share_time(
        &mut self,
        sizes: &[usize],
        end: f64,
        mut work: impl FnMut(&mut Self, usize, f64) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let weights: Vec<f64> = sizes.iter().map(|&at| self.tuned[at].costs.weight()).collect();
        for (place, &at) in sizes.iter().enumerate() {
            let (now, share) = (self.session.now(), weights[place] / weights[place..].iter().sum::<f64>());
            self.session.turn_to(self.tuned[at].problem);
            work(self, at, now + share * (end - now).max(0.0))?;
        }
        Ok(())
    }

    /// Whether the table may give `config` to the problem `key`.
    fn allows(&self, config: &Config, key: &Config) -> bool {
        self.entry(key, config).allows(key, &self.allowance)
    }

    /// A member of the table, with only what choosing among the members needs.
    fn entry(&self, key: &Config, config: &Config) -> Entry {
        let (constraints, range) = (self.first.handling.constraints.clone(), self.range.clone());
        let cpus = self.allowance.cpus;
        Entry { problem: key.clone(), config: config.clone(), cpus, constraints, range, ..Entry::default() }
    }

    /// The axes that a constraint on divisibility is about. Along them, round sizes admit the most variants.
    fn divided_axes(&self) -> Vec<&Axis> {
        let divides = |axis: &Axis, text: &str| text.contains('%') && mentions(text, &[&axis.name]);
        self.range
            .0
            .iter()
            .filter(|axis| self.first.handling.constraints.iter().any(|text| divides(axis, text)))
            .collect()
    }

    /// The problem that is nearest to `position`.
    fn near(&self, position: &[f64], may_round: bool) -> Option<Config> {
        let prefers_round = may_round && !self.divided_axes().is_empty();
        self.range.near(position, &self.fixed, prefers_round, &|key| self.problems.allows(key))
    }

    /// Makes `key` the present problem, which is added to the journal unless it is there.
    fn turn_to(&mut self, key: &Config, role: SizeRole) -> Result<Task, Stop> {
        let mut task = self.problems.task(key)?;
        let (info, counted_by) = (&mut task.info, self.session.now() + COUNTING_SHARE * self.time());
        (info.role, info.title) = (role, role.title(&info.title));
        info.size = task.space.count_while(&|| self.session.now() < counted_by);
        // At its smallest sizes, a kernel may truly take no longer than an empty call.
        let is_largest = self.session.history().header.range.0.iter().all(|axis| axis.of(key) > Some(axis.high / 2));
        info.handling.min_time.iter_mut().for_each(|min_time| min_time.is_advisory |= !is_largest);

        let problems = &self.session.history().header.problems;
        let (known, next) = (problems.iter().position(|info| info.key == *key && info.role == role), problems.len());
        if known.is_none() {
            let info = Box::new(ProblemInfo { provenance: None, ..task.info.clone() });
            self.session.write(Event::Added { info })?;
        }
        self.session.turn_to(known.unwrap_or(next));
        self.session.set_handling(task.info.handling.clone());
        Ok(task)
    }

    /// Probes the present problem, whose `task` it is. It gives `None` if that is not done by `end`.
    fn probe(&mut self, task: Task, end: f64) -> Result<Option<Size>, Stop> {
        let mut costs = None;
        self.session.at_the_latest(end, |session| {
            probe::run(session, &task).map(|probe| costs = Some(Costs::new(probe, &task)))
        })?;
        Ok(costs.map(|costs| Size { problem: self.session.problem(), task, costs }))
    }
}
