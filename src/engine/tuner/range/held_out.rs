//! Racing a stored table on sizes that took no part in making it. Each is tuned briefly, with the table's choice as
//! its incumbent, and nothing is stored for it.

use super::TableRun;
use super::prove::fail;
use crate::base::config::Config;
use crate::engine::journal::SizeRole;
use crate::engine::tuner::budget::{self, Costs};
use crate::engine::tuner::session::Stop;
use crate::engine::tuner::{confirm, race, screen};
use crate::runtime::cache::{Entry, serving};

const SIZES: usize = 10;

impl TableRun<'_, '_> {
    /// Returns false if a configuration of the table failed, so that the table must be made again.
    pub(super) fn hold_out(&mut self, table: &[Entry]) -> Result<bool, Stop> {
        let mut keys: Vec<Config> = Vec::new();
        for (place, position) in self.range.scattered().take(4 * SIZES).enumerate() {
            let is_new = |key: &Config| !keys.contains(key) && table.iter().all(|entry| entry.problem != *key);
            keys.extend(self.near(&position, place % 2 == 1).filter(is_new).filter(|_| keys.len() < SIZES));
        }
        for place in 0..keys.len() {
            // The first of the sizes are spread over the range too, so the last are the ones to drop.
            let (time, mut needed) = (self.end - self.session.now(), 0.0);
            let fits = |costs: &Costs| {
                needed += costs.least_useful();
                needed <= time
            };
            let own = self.costs_near(&keys[place]);
            let costs: Vec<Costs> = keys[place..].iter().map(|key| self.costs_near(key)).take_while(fits).collect();
            if costs.is_empty() && own.least_confirmation() > time {
                continue;
            }
            let end = self.session.now() + if costs.is_empty() { time } else { budget::share(time, &costs) };
            match self.race_on(&keys[place], table, end) {
                Ok(false) => return Ok(false),
                Ok(true) | Err(Stop::OutOfTime) => {}
                Err(stop) => return Err(stop),
            }
        }
        self.spread_failures()?;
        Ok(table.iter().all(|entry| !self.failed.contains_key(&entry.config)))
    }

    /// Returns whether the table's choice for `key` works.
    fn race_on(&mut self, key: &Config, table: &[Entry], end: f64) -> Result<bool, Stop> {
        let mut task = self.turn_to(key, SizeRole::HeldOut)?;
        let choice = serving(&[Vec::from_iter(table)], key, &self.allowance);
        let choice = choice.map_or(&task.info.default, |entry| &entry.config).clone();
        task.incumbent = Some(choice.clone());
        let size = self.probe(task, self.end)?.ok_or(Stop::OutOfTime)?;
        let trial = screen::ensure(self.session, &choice)?;
        if !self.session.works(trial) {
            return self.serves(trial);
        }
        if self.session.progress().plan.is_none_or(|plan| plan.incumbent != trial) {
            let [screen_end, race_end] = size.costs.stage_ends(self.session.now(), end);
            self.session
                .at_the_latest(race_end, |session| screen::search(session, &size.task, size.costs, screen_end))?;
            // The table loses nothing to a configuration that is wrong at another size.
            for (config, failure) in &self.failed {
                fail(self.session, config, failure)?;
            }
            race::run(self.session, trial, size.costs, race_end)?;
        }
        confirm::run(self.session, trial, size.costs, end)?;
        self.serves(trial)
    }
}
