//! Deciding which sizes to tune, and searching them.

use super::sizes::{Position, distance};
use super::{Size, TableRun};
use crate::base::config::Config;
use crate::engine::journal::SizeRole;
use crate::engine::tuner::budget::{self, Costs, MIN_TRIALS};
use crate::engine::tuner::session::Stop;
use crate::engine::tuner::{Task, screen};

/// The first sizes climb from the smallest to the largest, in steps of at most this many doublings.
const STEP: f64 = 1.7;
const MAX_STEPS: f64 = 8.0;
/// The shares of the time that the least useful work may take: on the two ends, and on all sizes together.
const ENDS_SHARE: f64 = 0.6;
const SIZES_SHARE: f64 = 0.45;
/// The share of the time that the first look at a size may take.
const PROBE_SHARE: f64 = 0.15;
/// Sizes are added until none in the range is more than this many doublings from a tuned one.
const GAP: f64 = 0.5;
/// They are set this many times closer where the winner changes, and at the corners.
const CLOSER_AT_A_CHANGE: f64 = 8.0;
const CLOSER_AT_A_CORNER: f64 = 2.0;
/// Two sizes have the same winner if one configuration was screened within this factor of the best at both.
const SAME_WINNER: f64 = 1.08;
/// The shares of the time for searching and racing by which adding sizes ends, and by which searching ends.
const ADDING_SHARE: f64 = 0.55;
const SEARCHING_SHARE: f64 = 0.72;

impl TableRun<'_, '_> {
    /// Probes ever larger sizes, until the range ends or the budget cannot hold the next. The range is then cut there.
    pub(super) fn climb(&mut self) -> Result<(), Stop> {
        let [low, high] = [0.0, 1.0].map(|share| self.range.between(|_| share));
        let longest = low.iter().zip(&high).map(|(low, high)| high - low).fold(0.0, f64::max);
        let steps = (longest / STEP).ceil().min(MAX_STEPS);
        let mut keys = vec![self.first.1.info.key.clone()];
        for step in 1..=steps as u32 {
            let key = self.near(&self.range.between(|_| f64::from(step) / steps), f64::from(step) < steps);
            keys.extend(key.filter(|key| !keys.contains(key)));
        }
        let (mut rungs, mut obstacle) = (Vec::new(), None);
        for key in keys {
            let task = match self.turn_to(&key, SizeRole::Tuned) {
                // Only the largest sizes may be too much for the machine.
                Err(Stop::Fatal(error)) if !rungs.is_empty() => {
                    obstacle.get_or_insert(format!("{} cannot be tuned: {error}", key.title()));
                    break;
                }
                task => task?,
            };
            let size = if obstacle.is_none() { self.next_rung(&rungs, task)? } else { None };
            if size.is_none() {
                let enough = budget::round_up(4.0 * self.session.history().budget_s);
                self.session.leave_out(format!("the budget cannot hold it; try --budget {enough}"))?;
                obstacle.get_or_insert("the budget cannot hold larger sizes".into());
            }
            rungs.extend(size);
        }
        let top = rungs.last().ok_or(Stop::OutOfTime)?;
        if let Some(obstacle) = obstacle {
            self.range.0.iter_mut().for_each(|axis| axis.high = axis.of(&top.task.info.key).unwrap_or(axis.high));
            self.session.note(format!("the table serves only {}, since {obstacle}", self.title()))?;
        }
        // The two ends come first, so that a small budget gives a coarse table and not a short one.
        let last = rungs.len() - 1;
        rungs[last.min(1)..].rotate_right(last.min(1));
        for size in rungs {
            self.session.turn_to(size.problem);
            if self.tuned.len() < 2 || self.was_searched(size.problem) || self.can_afford(size.costs) {
                self.tuned.push(size);
            } else {
                let enough = budget::round_up(2.0 * self.session.history().budget_s);
                self.session.leave_out(format!(
                    "the budget cannot hold it, so its neighbours serve it; try --budget {enough}"
                ))?;
            }
        }
        self.sort();
        Ok(())
    }

    /// Probes the present problem, if the budget can hold it beside the smallest of the earlier `rungs`.
    fn next_rung(&mut self, rungs: &[Size], task: Task) -> Result<Option<Size>, Stop> {
        let Some(first) = rungs.first().filter(|_| !self.was_searched(self.session.problem())) else {
            return self.probe(task, f64::INFINITY);
        };
        let time = ENDS_SHARE * self.time();
        let fits = |costs: Costs| first.costs.least_useful() + costs.least_useful() <= time;
        // Times tend to grow by the same factor at each step. Allow for half of that.
        if let [.., before, last] = rungs
            && !fits(last.costs.scaled(0.5 * last.costs.sample / before.costs.sample))
        {
            return Ok(None);
        }
        Ok(self.probe(task, self.session.now() + PROBE_SHARE * self.time())?.filter(|size| fits(size.costs)))
    }

    fn was_searched(&self, problem: usize) -> bool {
        let progress = &self.session.history().problems[problem];
        progress.trials.len() > 1 || progress.plan.is_some()
    }

    fn can_afford(&self, costs: Costs) -> bool {
        // One costly end must not crowd out all the cheap sizes.
        let needed = |at: usize| self.tuned[at].costs.least_useful().min(SIZES_SHARE / 2.0 * self.time());
        self.unsettled().into_iter().map(needed).sum::<f64>() + costs.least_useful() <= SIZES_SHARE * self.time()
    }

    /// Puts the cheapest sizes first, where trying what they teach the others costs least.
    fn sort(&mut self) {
        self.tuned.sort_by(|a, b| a.task.info.key.volume().total_cmp(&b.task.info.key.volume()));
    }

    /// Searches each size briefly, adds sizes where they are needed most, and then searches them all further.
    pub(super) fn explore(&mut self) -> Result<(), Stop> {
        self.take_up_earlier_sizes()?;
        if self.unsettled().is_empty() {
            return Ok(());
        }
        let most = 4 + 16 * self.range.0.len();
        let mean_weight = self.tuned.iter().map(|size| size.costs.weight()).sum::<f64>() / self.tuned.len() as f64;
        let per_weight = (self.search_end(ADDING_SHARE) - self.session.now()) / (most as f64 * mean_weight);
        let briefly = |run: &mut Self, at: usize, end: f64| {
            let costs = run.tuned[at].costs;
            let wanted = (per_weight * costs.weight()).max(2.0 * MIN_TRIALS * costs.trial());
            run.search(at, end.min(run.session.now() + wanted))
        };
        self.share_time(&self.unsettled(), self.search_end(ADDING_SHARE), briefly)?;

        let mut visited = Vec::new();
        while self.tuned.len() < most && self.session.now() < self.search_end(ADDING_SHARE) {
            let Some(position) = self.most_needed(&visited)? else { break };
            let key = self.near(&position, true).filter(|key| (0..self.tuned.len()).all(|at| self.key(at) != key));
            visited.push(position);
            let Some(key) = key.filter(|key| self.can_afford(self.costs_near(key))) else { continue };
            let task = self.turn_to(&key, SizeRole::Tuned)?;
            match self.probe(task, self.search_end(SEARCHING_SHARE))? {
                Some(size) => self.tuned.push(size),
                None => return self.session.leave_out("the budget cannot hold it, so its neighbours serve it".into()),
            }
            briefly(self, self.tuned.len() - 1, self.search_end(SEARCHING_SHARE))?;
        }
        self.sort();
        self.share_time(&self.unsettled(), self.search_end(SEARCHING_SHARE), Self::search)
    }

    /// Adds the sizes that an earlier session added.
    fn take_up_earlier_sizes(&mut self) -> Result<(), Stop> {
        let problems = self.session.history().header.problems.iter().enumerate();
        let earlier = problems.filter(|&(problem, info)| {
            let is_new = self.tuned.iter().all(|size| size.problem != problem);
            is_new
                && info.role == SizeRole::Tuned
                && self.range.covers(&self.first.1.info.key, &info.key)
                && self.was_searched(problem)
        });
        for key in earlier.map(|(_, info)| info.key.clone()).collect::<Vec<_>>() {
            let task = self.turn_to(&key, SizeRole::Tuned)?;
            let size = self.probe(task, f64::INFINITY)?;
            self.tuned.extend(size);
        }
        self.sort();
        Ok(())
    }

    /// Searches the present problem until `end`. A build that runs past that is not cut short, since all sizes gain by it.
    fn search(&mut self, at: usize, end: f64) -> Result<(), Stop> {
        let (limit, Size { task, costs, .. }) = (self.search_end(1.0), &self.tuned[at]);
        self.session.at_the_latest(limit, |session| {
            task.incumbent.iter().try_for_each(|incumbent| screen::ensure(session, incumbent).map(drop))?;
            screen::search(session, task, *costs, end)
        })
    }

    /// The costs of the tuned size that is nearest to `key`.
    pub(super) fn costs_near(&self, key: &Config) -> Costs {
        let apart = |size: &&Size| size.task.info.key.distance(key);
        self.tuned.iter().min_by(|a, b| apart(a).total_cmp(&apart(b))).unwrap_or(&self.tuned[0]).costs
    }

    /// Of the corners, and the points halfway between two tuned sizes, the one that would teach most.
    fn most_needed(&mut self, visited: &[Position]) -> Result<Option<Position>, Stop> {
        let tuned: Vec<Position> = (0..self.tuned.len()).map(|at| self.range.position(self.key(at))).collect();
        let gap = |position: &Position| {
            tuned.iter().chain(visited).map(|other| distance(other, position)).fold(f64::INFINITY, f64::min)
        };
        let mut needs: Vec<_> =
            self.range.corners().map(|corner| (CLOSER_AT_A_CORNER * gap(&corner), corner)).collect();
        for (a, b) in (0..tuned.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let middle: Position = tuned[a].iter().zip(&tuned[b]).map(|(a, b)| (a + b) / 2.0).collect();
            let gap = gap(&middle);
            let are_neighbours = gap > 0.4 * distance(&tuned[a], &tuned[b]);
            let changes = are_neighbours && CLOSER_AT_A_CHANGE * gap > GAP && !self.have_one_winner(a, b)?;
            needs.push((if changes { CLOSER_AT_A_CHANGE * gap } else { gap }, middle));
        }
        let needed = needs.into_iter().filter(|(need, _)| *need > GAP);
        Ok(needed.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, position)| position))
    }

    fn have_one_winner(&mut self, a: usize, b: usize) -> Result<bool, Stop> {
        let is_good = |run: &Self, at: usize, config: &Config| {
            run.screened_loss(at, config).is_some_and(|loss| loss < SAME_WINNER)
        };
        let is_shared =
            |run: &Self| run.leaders(a).take(8).any(|config| is_good(run, a, config) && is_good(run, b, config));
        for (from, to) in [(a, b), (b, a)] {
            let leader = self.leaders(from).next().cloned();
            if !is_shared(self) {
                self.try_at(to, leader.as_slice(), self.search_end(SEARCHING_SHARE))?;
            }
        }
        Ok(is_shared(self))
    }
}
