//! Searching the sizes, and adding others between them.

use super::sizes::{Position, distance};
use super::{Size, TableRun};
use crate::base::config::Config;
use crate::engine::journal::SizeRole;
use crate::engine::tuner::budget::{Costs, MIN_TRIALS};
use crate::engine::tuner::screen;
use crate::engine::tuner::session::Stop;

/// Sizes are added until none in the range is more than this many doublings from a tuned one.
const GAP: f64 = 0.5;
/// They are set this many times closer where the winner changes.
const CLOSER_AT_A_CHANGE: f64 = 8.0;
/// A gap there, or at a corner, is filled as soon as one that is this many times as wide elsewhere.
const URGENCY: f64 = 2.5;
/// Two sizes have the same winner if one configuration was screened within this factor of the best at both.
const SAME_WINNER: f64 = 1.08;
/// The shares of the time for searching and racing by which adding sizes ends, and by which searching ends.
const ADDING_SHARE: f64 = 0.55;
const SEARCHING_SHARE: f64 = 0.72;

impl TableRun<'_, '_> {
    /// Puts the cheapest sizes first, where trying what they teach the others costs least.
    pub(super) fn sort(&mut self) {
        self.tuned.sort_by(|a, b| a.task.info.key.volume().total_cmp(&b.task.info.key.volume()));
    }

    /// Searches each size briefly, adds sizes where they are needed most, and then searches them all further.
    pub(super) fn explore(&mut self) -> Result<(), Stop> {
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

        let (mut visited, mut unround) = (Vec::new(), self.unround_sizes());
        while self.tuned.len() < most && self.session.now() < self.search_end(ADDING_SHARE) {
            let key = match unround.pop() {
                Some(key) => key,
                None => {
                    let Some(position) = self.most_needed(&visited)? else { break };
                    visited.push(position);
                    self.near(&visited[visited.len() - 1], true)
                }
            };
            let is_new = |key: &Config| (0..self.tuned.len()).all(|at| self.key(at) != key);
            let Some(key) = key.filter(|key| is_new(key) && self.can_afford(self.costs_near(key))) else { continue };
            let task = self.turn_to(&key, SizeRole::Tuned)?;
            match self.probe(task, self.search_end(SEARCHING_SHARE))? {
                Some(size) => self.tuned.push(size),
                None => return self.leave_out(),
            }
            briefly(self, self.tuned.len() - 1, self.search_end(SEARCHING_SHARE))?;
        }
        self.sort();
        self.share_time(&self.unsettled(), self.search_end(SEARCHING_SHARE), Self::search)
    }

    /// Under a constraint on divisibility, the winners of round sizes leave most other sizes unserved. So these sizes
    /// from the middle of the range are tuned too: an odd one, and twice and four times an odd one.
    fn unround_sizes(&self) -> Vec<Option<Config>> {
        let (axes, middle) = (self.divided_axes(), self.range.between(|_| 0.5));
        let with_twos = |twos: u32| {
            let has_them =
                |key: &Config| axes.iter().filter_map(|axis| Some(axis.of(key)?.trailing_zeros())).min() == Some(twos);
            self.range.near(&middle, &self.fixed, false, &|key| has_them(key) && self.problems.allows(key))
        };
        if axes.is_empty() { Vec::new() } else { [2, 1, 0].map(with_twos).into() }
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
        let mut needs: Vec<_> = self
            .range
            .corners()
            .filter(|corner| URGENCY * gap(corner) > GAP)
            .map(|corner| (URGENCY * gap(&corner), corner))
            .collect();
        for (a, b) in (0..tuned.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let middle: Position = tuned[a].iter().zip(&tuned[b]).map(|(a, b)| (a + b) / 2.0).collect();
            let gap = gap(&middle);
            let are_neighbours = gap > 0.4 * distance(&tuned[a], &tuned[b]);
            let changes = are_neighbours && CLOSER_AT_A_CHANGE * gap > GAP && !self.have_one_winner(a, b)?;
            needs.extend((changes || gap > GAP).then_some((if changes { URGENCY * gap } else { gap }, middle)));
        }
        Ok(needs.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, position)| position))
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
