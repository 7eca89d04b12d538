//! Verifying and confirming the picks, and storing them as a table.

use std::collections::HashSet;

use super::TableRun;
use crate::base::config::{Config, Named};
use crate::base::error::Error;
use crate::engine::journal::{DEFAULT, Event, Outcome, SizeRole, TrialId};
use crate::engine::measure::{Failure, Status};
use crate::engine::run::staleness::Stale;
use crate::engine::tuner::session::{Session, Stop};
use crate::engine::tuner::{commit, confirm, screen};
use crate::runtime::cache::{Entry, rules, serving};

impl TableRun<'_, '_> {
    /// Stores a table in which no configuration has failed, and returns its members.
    pub(super) fn prove(&mut self) -> Result<Vec<Entry>, Stop> {
        let (kept, stale) = self.earlier_entries();
        loop {
            self.spread_failures()?;
            let table_of = |run: &Self, configs: &[Config]| -> Vec<Entry> {
                let own = configs.iter().enumerate().map(|(at, config)| run.entry(run.key(at), config));
                let kept = kept.iter().filter(|entry| !run.failed.contains_key(&entry.config));
                own.chain(
                    kept.map(|entry| Entry { range: entry.range.clone(), ..run.entry(&entry.problem, &entry.config) }),
                )
                .collect()
            };
            // Verify the picks before they are confirmed, since verifying costs far less.
            let picks = self.picks();
            if !self.passes_on_awkward_sizes(&table_of(self, &picks))? {
                continue;
            }
            let outcomes = self.confirm(&picks)?;
            let winner = |(at, outcome): (usize, &Outcome)| self.progress(at).trials[outcome.stored].config.clone();
            let table = table_of(self, &outcomes.iter().enumerate().map(winner).collect::<Vec<_>>());
            if !self.spread_failures()? && self.passes_on_awkward_sizes(&table)? {
                let failed = kept.iter().filter(|entry| self.failed.contains_key(&entry.config));
                self.store(&outcomes, &stale.iter().chain(failed).cloned().collect::<Vec<_>>())?;
                return self.record_table(table.clone()).and(Ok(table));
            }
        }
    }

    pub(super) fn record_table(&mut self, entries: Vec<Entry>) -> Result<(), Stop> {
        self.session.turn_to(self.number);
        self.session.record(Event::Tabled { entries })
    }

    /// The entries of other runs at sizes that this one has not tuned: those that stay in the table, and the stale ones.
    fn earlier_entries(&mut self) -> (Vec<Entry>, Vec<Entry>) {
        self.session.turn_to(self.number);
        let (own, declared) = (commit::entry(self.session, Config::default()), &self.session.history().header.range);
        let mut entries = self.session.store.entries();
        let is_of_this_table =
            |entry: &Entry| !entry.range.is_empty() && entry.range.fixed(&entry.problem) == self.fixed;
        let tuned = || (0..self.tuned.len()).map(|at| self.key(at));
        let has_outlived_its_range =
            |entry: &Entry| is_of_this_table(entry) && Stale::of_table(entry, declared, &own.constraints).is_some();
        entries.retain(|entry| {
            let overlaps = declared.covers(&own.problem, &entry.problem) || tuned().any(|key| entry.covers(key));
            let is_retuned = tuned().any(|key| *key == entry.problem);
            // A table for other CPUs serves here too, wherever this one has nothing.
            let is_relevant = if entry.cpus == own.cpus {
                (is_of_this_table(entry) || overlaps) && !is_retuned
            } else {
                has_outlived_its_range(entry)
            };
            is_relevant && !entry.shares_name_with(&own)
        });
        // A task has an incumbent if its entry is fresh, though an entry for that problem alone may hide a table's.
        // A size that cannot be prepared now, for lack of memory perhaps, is no evidence against its entry.
        let is_fresh = |entry: &Entry| {
            !has_outlived_its_range(entry)
                && (entry.range.is_empty() || entry.is_of_the_same_code(&own))
                && self.problems.task(&entry.problem).map_or(true, |task| task.incumbent.is_some())
        };
        let (mut kept, stale): (Vec<_>, _) = entries.into_iter().partition(is_fresh);
        kept.retain(is_of_this_table);
        (kept, stale)
    }

    fn confirm(&mut self, picks: &[Config]) -> Result<Vec<Outcome>, Stop> {
        let (mut outcomes, all) = (Vec::new(), (0..self.tuned.len()).collect::<Vec<_>>());
        // Any time that the search has left over goes to the held-out sizes.
        let end = self.proving_end().min(self.session.now() + self.proving_time());
        self.share_time(&all, end, |run, at, end| {
            // The search may have had no time for it.
            run.tuned[at].task.incumbent.iter().try_for_each(|config| screen::ensure(run.session, config).map(drop))?;
            let (incumbent, pick) = (run.incumbent(at), run.progress(at).find(&picks[at]));
            let challenger = Vec::from_iter(pick.filter(|trial| ![DEFAULT, incumbent].contains(trial)));
            // An earlier session may have stored its verdict, which is the incumbent now.
            outcomes.push(match confirm::reached(run.progress(at)).filter(|outcome| outcome.stored == incumbent) {
                Some(outcome) => outcome,
                None => confirm::among(run.session, incumbent, &|_, _| challenger.clone(), run.tuned[at].costs, end)?,
            });
            Ok(())
        })?;
        Ok(outcomes)
    }

    fn store(&mut self, outcomes: &[Outcome], stale: &[Entry]) -> Result<(), Stop> {
        let mut entries = Vec::new();
        for (size, &outcome) in self.tuned.iter().zip(outcomes) {
            self.session.turn_to(size.problem);
            entries.push(Entry { range: self.range.clone(), ..commit::verdict(self.session, outcome) });
        }
        entries.retain(|entry| !self.session.store.has_withdrawn(entry));
        let stored = self.session.store.store_table(entries, stale).map_err(commit::with_remedy)?;
        for (size, &outcome) in self.tuned.iter().zip(outcomes) {
            self.session.turn_to(size.problem);
            if stored.contains(&size.task.info.key) {
                self.session.record(Event::decided(outcome))?;
            } else {
                let title = &size.task.info.title;
                self.session.note(format!(
                    "another run has stored or withdrawn an entry for {title} meanwhile, and that stands"
                ))?;
            }
        }
        Ok(())
    }

    /// Verifies each configuration of `table` on awkward sizes that it would serve. It stops at the first that fails.
    fn passes_on_awkward_sizes(&mut self, table: &[Entry]) -> Result<bool, Stop> {
        for (key, config) in self.awkward_sizes(table) {
            let task = self.turn_to(&key, SizeRole::Awkward)?;
            self.probe(task, f64::INFINITY)?;
            let trial = match self.session.progress().find(config) {
                Some(trial) => trial,
                None => {
                    // A best score of 0 stops the timing after one pair.
                    let trial = screen::screen(self.session, config.clone(), 0.0)?;
                    confirm::verify_alone(self.session, trial).map(|_| trial)?
                }
            };
            if !self.serves(trial)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// For each configuration, one size of each awkward kind among those that it serves.
    fn awkward_sizes<'a>(&self, table: &'a [Entry]) -> Vec<(Config, &'a Config)> {
        let (places, mut found, mut kinds) = ([Vec::from_iter(table)], Vec::new(), HashSet::new());
        for rule in rules(&places, &self.fixed, &self.range.names(), &self.allowance).into_iter().rev() {
            let config = &rule.entry.config;
            let is_served = |key: &Config| {
                self.allows(config, key)
                    && table.iter().all(|entry| entry.problem != *key)
                    && serving(&places, key, &self.allowance).is_some_and(|entry| entry.config == *config)
                    && self.problems.allows(key)
            };
            // A constraint on divisibility may rule all the others out, so one more is simply any size that it serves.
            let any = rule.sizes.near(&rule.sizes.between(|_| 0.5), &self.fixed, false, &is_served);
            for (kind, key) in rule.sizes.awkward(&self.fixed).into_iter().chain([any]).enumerate() {
                let key = key.filter(|key| !kinds.contains(&(config, kind)) && is_served(key));
                kinds.extend(key.as_ref().map(|_| (config, kind)));
                found.extend(key.map(|key| (key, config)).filter(|pair| !found.contains(pair)));
            }
        }
        found
    }

    /// Whether the table's `trial` works on the present problem. If not, it is ruled out at every size.
    pub(super) fn serves(&mut self, trial: TrialId) -> Result<bool, Stop> {
        let trial = &self.session.progress().trials[trial];
        // A variant is timed only after it has passed its check, and a small size may be too quick to time.
        let Some(failure) = trial.failure.as_ref().filter(|failure| failure.status != Status::Implausible) else {
            return Ok(true);
        };
        let (config, failure) =
            (trial.config.clone(), failure.clone().within(format!("with {}", self.session.info().key)));
        if self.rule_out(&config, &failure)? {
            return Ok(false);
        }
        Err(Error::failed(format!(
            "[{config}] is the default at some size, but is `{}` {}",
            failure.status.name(),
            failure.detail
        ))
        .into())
    }

    /// Rules out every configuration that was wrong or crashed at any size. Returns whether that changed anything.
    pub(super) fn spread_failures(&mut self) -> Result<bool, Stop> {
        let (history, mut failures) = (self.session.history(), Vec::new());
        for (info, progress) in
            history.problems().filter(|(info, _)| history.header.range.fixed(&info.key) == self.fixed)
        {
            for trial in &progress.trials {
                let failure = trial.failure.clone().filter(|failure| failure.status.is_a_defect());
                failures.extend(
                    failure.map(|failure| (trial.config.clone(), failure.within(format!("with {}", info.key)))),
                );
            }
        }
        failures.iter().try_fold(false, |changed, (config, failure)| Ok(self.rule_out(config, failure)? || changed))
    }

    /// Fails `config` at each tuned size. Returns whether the table could have held it until now.
    fn rule_out(&mut self, config: &Config, failure: &Failure) -> Result<bool, Stop> {
        let mut changed = self.failed.insert(config.clone(), failure.clone()).is_none();
        for size in &self.tuned {
            self.session.turn_to(size.problem);
            changed |= fail(self.session, config, failure)?;
        }
        Ok(changed)
    }
}

/// Records that `config` fails on the present problem too. Returns whether it had a working trial there.
pub(super) fn fail(session: &mut Session, config: &Config, failure: &Failure) -> Result<bool, Stop> {
    let trial = session.progress().find(config).filter(|&trial| trial != DEFAULT && session.works(trial));
    trial.map_or(Ok(false), |trial| session.record(Event::Failed { trial, failure: failure.clone() }).and(Ok(true)))
}
