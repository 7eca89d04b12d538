//! Finding the first sizes to tune, and how much of the range the budget can hold.

use super::{LEAST_BUDGET_S, Size, TableRun};
use crate::base::config::Config;
use crate::engine::journal::SizeRole;
use crate::engine::tuner::Task;
use crate::engine::tuner::budget::Costs;
use crate::engine::tuner::session::Stop;

/// The first sizes go from the smallest to the largest, in steps of at most this many doublings.
const STEP: f64 = 1.7;
const MAX_STEPS: f64 = 8.0;
/// The shares of the time that the least useful work may take: on the largest size, and on all sizes together.
const LARGEST_SHARE: f64 = 0.55;
const SIZES_SHARE: f64 = 0.45;
/// The share of the time that the first look at a size may take.
const PROBE_SHARE: f64 = 0.15;

impl TableRun<'_, '_> {
    /// Probes ever larger sizes, until the range ends or the budget cannot hold the next. The range is then cut there.
    pub(super) fn probe_initial_sizes(&mut self) -> Result<(), Stop> {
        let keys = self.diagonal();
        // An earlier session may have had more time, and its sizes stay.
        let reached = keys.iter().rposition(|key| self.was_searched(key)).unwrap_or(0);
        let (mut probed, mut obstacle) = (Vec::new(), None);
        for (step, key) in keys.iter().enumerate() {
            let task = match self.turn_to(key, SizeRole::Tuned) {
                Err(Stop::Fatal(error)) if step > reached => {
                    obstacle.get_or_insert(format!("{} cannot be tuned: {error}", key.title()));
                    break;
                }
                task => task?,
            };
            let size = match obstacle {
                _ if step <= reached => self.probe(task, f64::INFINITY)?,
                None => self.probe_next(&probed, task)?,
                Some(_) => None,
            };
            if size.is_none() {
                self.leave_out()?;
                if obstacle.is_none() {
                    self.session.lacks(self.session.history().budget_s.max(LEAST_BUDGET_S) * 3.0);
                    obstacle = Some("the budget is too small for larger sizes".into());
                }
            }
            probed.extend(size);
        }
        let top = probed.pop().ok_or(Stop::OutOfTime)?;
        if let Some(obstacle) = obstacle {
            self.range.0.iter_mut().for_each(|axis| axis.high = axis.of(&top.task.info.key).unwrap_or(axis.high));
            self.session.note(format!("this run tried only {}, since {obstacle}", self.title()))?;
        }
        // The two ends come first, so that a small budget gives a coarse table and not a short one.
        for size in [top].into_iter().chain(probed) {
            self.session.turn_to(size.problem);
            if self.tuned.len() < 2 || self.was_searched(&size.task.info.key) || self.can_afford(size.costs) {
                self.tuned.push(size);
            } else {
                self.leave_out()?;
            }
        }
        self.take_up_earlier_sizes()
    }

    /// Problems along the diagonal of the range, from the smallest.
    fn diagonal(&self) -> Vec<Config> {
        let [low, high] = [0.0, 1.0].map(|share| self.range.between(|_| share));
        let longest = low.iter().zip(&high).map(|(low, high)| high - low).fold(0.0, f64::max);
        let steps = (longest / STEP).ceil().min(MAX_STEPS);
        let mut keys = vec![self.first.key.clone()];
        for step in (1..=steps as u32).map(f64::from) {
            let key = self.near(&self.range.between(|_| step / steps), step < steps);
            keys.extend(key.filter(|key| !keys.contains(key)));
        }
        keys
    }

    /// Probes the present problem, if the budget can hold it.
    fn probe_next(&mut self, probed: &[Size], task: Task) -> Result<Option<Size>, Stop> {
        let time = LARGEST_SHARE * self.time();
        let fits = |costs: Costs| costs.least_useful() <= time;
        // Times tend to grow by the same factor at each step. Allow for half of that.
        if let [.., before, last] = probed
            && !fits(last.costs.scaled(0.5 * last.costs.sample / before.costs.sample))
        {
            return Ok(None);
        }
        Ok(self.probe(task, self.session.now() + PROBE_SHARE * self.time())?.filter(|size| fits(size.costs)))
    }

    /// Goes on with the sizes that an earlier session added between the first ones.
    fn take_up_earlier_sizes(&mut self) -> Result<(), Stop> {
        let mut earlier = self.session.history().tuned();
        earlier.retain(|(info, progress)| {
            let is_new = progress.left_out.is_none() && self.tuned.iter().all(|size| size.task.info.key != info.key);
            is_new && self.range.covers(&self.first.key, &info.key)
        });
        for key in earlier.into_iter().map(|(info, _)| info.key.clone()).collect::<Vec<_>>() {
            let task = self.turn_to(&key, SizeRole::Tuned)?;
            if self.was_searched(&key) {
                let size = self.probe(task, f64::INFINITY)?;
                self.tuned.extend(size);
            } else {
                self.leave_out()?;
            }
        }
        self.sort();
        Ok(())
    }

    fn was_searched(&self, key: &Config) -> bool {
        let mut tuned = self.session.history().tuned().into_iter();
        tuned.any(|(info, progress)| info.key == *key && (progress.trials.len() > 1 || progress.plan.is_some()))
    }

    /// Whether there is time for one more size with these costs.
    pub(super) fn can_afford(&self, costs: Costs) -> bool {
        // One costly end must not crowd out all the cheap sizes.
        let needed = |at: usize| self.tuned[at].costs.least_useful().min(SIZES_SHARE / 3.0 * self.time());
        self.unsettled().into_iter().map(needed).sum::<f64>() + costs.least_useful() <= SIZES_SHARE * self.time()
    }

    pub(super) fn leave_out(&mut self) -> Result<(), Stop> {
        self.session.leave_out("the budget is too small".into())
    }
}
