//! What a run does to the cache, though other runs may have changed it since this one began.

use super::budget::Costs;
use super::session::{Session, Stop};
use super::{Task, confirm, screen};
use crate::base::config::{Config, Named};
use crate::base::error::{Error, Result};
use crate::base::range::Range;
use crate::engine::journal::{Outcome, check};
use crate::engine::measure::{Failure, Status};
use crate::engine::stats::Ratio;
use crate::runtime::cache::{Entry, Evidence, Provenance};

/// The cache as a run uses it. A run that stores nothing has `()`.
pub(crate) trait Store {
    /// Stores an entry, or else gives the configuration that has taken its place in the meantime.
    fn store(&mut self, _: Entry) -> Result<Option<Config>> {
        Ok(None)
    }

    /// The entries of the run's kernel that storing a table may replace.
    fn entries(&self) -> Vec<Entry> {
        Vec::new()
    }

    /// Stores the members of a table and removes the `stale` entries, all at once. Returns the problems that were
    /// stored: an entry that another run has stored in the meantime stays.
    fn store_table(&mut self, entries: Vec<Entry>, _stale: &[Entry]) -> Result<Vec<Config>> {
        Ok(entries.into_iter().map(|entry| entry.problem).collect())
    }

    /// Takes the configuration of the entry that failed out of use, and says whether it was in use.
    fn withdraw(&mut self, _failed: Entry, _: Status) -> Result<bool> {
        Ok(false)
    }

    /// Whether the entry's configuration has been withdrawn since its date.
    fn has_withdrawn(&self, _: &Entry) -> bool {
        false
    }
}

impl Store for () {}

/// Stores the verdict, and returns what was stored. If another run stored an entry in the meantime, that entry becomes
/// the incumbent and the confirmation is repeated against it.
pub(super) fn run(session: &mut Session, mut outcome: Outcome, costs: Costs, end: f64) -> Result<Outcome, Stop> {
    while let Some(rival) = session.store.store(verdict(session, outcome)).map_err(with_remedy)? {
        let title = &session.info().title;
        session.note(format!("another run stored an entry for {title} meanwhile, which stays unless it is beaten"))?;
        let incumbent = screen::ensure(session, &session.info().default.clone().overlaid(&rival))?;
        outcome = confirm::run(session, incumbent, costs, end)?;
    }
    Ok(outcome)
}

pub(super) fn with_remedy(error: Error) -> Error {
    Error::failed(format!("{error}. The journal has the samples, so resuming the run stores the verdict"))
}

/// Stores an earlier session's verdict again if the cache has lost it, and otherwise says what has become of it.
pub(super) fn restore(session: &mut Session, task: &Task, outcome: Outcome) -> Result<(), Stop> {
    let entry = verdict(session, outcome);
    let held = match &task.incumbent {
        None if session.store.has_withdrawn(&entry) => Some("nothing, since a later run saw it fail".into()),
        None => session.store.store(entry)?.map(|rival| rival.to_string()),
        Some(incumbent) => (*incumbent != entry.config).then(|| format!("{incumbent}, from another run")),
    };
    let Some(held) = held else { return Ok(()) };
    session.note(format!("this run's verdict on {} is no longer in the cache, which has {held}", task.info.title))
}

/// Production must not go on loading a configuration that has failed, however the run ends.
pub(super) fn withdraw(session: &mut Session, config: Config, failure: &Failure) -> Result<(), Stop> {
    let status = failure.status.name();
    if !session.store.withdraw(entry(session, config), failure.status)? {
        return Ok(());
    }
    let title = &session.info().title;
    session.note(format!("the stored configuration for {title} is now `{status}`, so its entry is withdrawn"))
}

pub(super) fn verdict(session: &Session, outcome: Outcome) -> Entry {
    let progress = session.progress();
    let speedup = if progress.has_ratios() { outcome.speedup } else { Ratio { value: 0.0, low: 0.0, high: 0.0 } };
    let evidence = Evidence {
        verdict: outcome.verdict.name().into(),
        speedup: speedup.value,
        speedup_low: speedup.low,
        speedup_high: speedup.high,
        median_ms: progress.median_ms(outcome.stored).unwrap_or_default(),
        trials: progress.trials.len(),
        date: session.history().header.date.clone(),
        check: check(progress.doubt(session.info())).into(),
    };
    Entry { evidence, ..entry(session, progress.trials[outcome.stored].config.clone()) }
}

pub(super) fn entry(session: &Session, config: Config) -> Entry {
    let (header, info) = (&session.history().header, session.info());
    Entry {
        kernel: header.kernel.clone(),
        revision: header.revision.clone(),
        problem: info.key.clone(),
        cpus: header.cpus,
        config,
        evidence: Evidence::default(),
        provenance: info.provenance.clone().map(Provenance::settled),
        default: Some(info.default.clone()),
        code: info.code.clone(),
        objective: info.objective.to_string(),
        constraints: info.handling.constraints.clone(),
        range: Range::default(),
    }
}
