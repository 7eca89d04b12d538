//! The first stage: verify each proposal, and score it against the default timed next to it.

use super::budget::Costs;
use super::guide::Guide;
use super::session::{Measured, Session, Stop};
use super::{Stage, Task};
use crate::base::config::Config;
use crate::engine::journal::{DEFAULT, Event, Progress, TrialId, score};
use crate::engine::measure::{Reply, Request};

/// After each pair, a variant goes on only while it is within this factor of the best.
const STAY_WITHIN: [f64; 5] = [1.35, 1.15, 1.08, 1.05, 1.03];
/// A neighbour on the same core can make any sample this many times slower.
const CROWDED: f64 = 2.0;
/// A trial that takes all its pairs costs this many typical trials, with a margin.
const THOROUGH: f64 = 4.0;
/// A variant is dropped if its first call takes this many times the default's. Short calls are exempt, as it is cold.
const HOPELESS: f64 = 5.0;
const HOPELESS_MS: f64 = 20.0;
/// A worker never unloads a variant's code, so it is replaced this often.
const TRIALS_PER_PROCESS: usize = 1000;
/// While proposals are being made, signals are looked for this often.
const INTERRUPT_CHECK_S: f64 = 0.1;

/// Tries what the strategy proposes until `end`, or until there is nothing left.
pub(super) fn search(session: &mut Session, task: &Task, costs: Costs, end: f64) -> Result<(), Stop> {
    let affordable_trials = ((end - session.now()) / costs.trial()) as u64;
    let mut guide = Guide::new(session.history(), session.problem(), task, affordable_trials)?;
    session.best = best_score(session.progress());
    while session.now() + costs.trial() < end {
        let configs = propose(session, &mut guide, costs, end)?;
        if configs.is_empty() {
            break;
        }
        let began = session.now();
        // Ignore a build failure here, since it is reported when that variant is screened.
        let _ = session.compile(&configs)?;
        let compile_s = (session.now() - began) / configs.len() as f64;
        for config in configs {
            let began = session.now();
            let id = screen(session, config, score_to_match(session, costs, end))?;
            guide.tell(&session.progress().trials[id], compile_s + session.now() - began);
            session.best = session.best.min(session.progress().score(id).unwrap_or(f64::INFINITY));
        }
    }
    Ok(())
}

/// The next batch, which is empty if nothing is left or nothing is found in time for a trial.
fn propose(session: &mut Session, guide: &mut Guide, costs: Costs, end: f64) -> Result<Vec<Config>, Stop> {
    let (size, mut configs, mut last_check) = (batch_size(session, costs, end), Vec::new(), session.now());
    while configs.len() < size && session.now() + costs.trial() < end {
        if session.now() > last_check + INTERRUPT_CHECK_S {
            check_interrupt(session)?;
            last_check = session.now();
        }
        match guide.next() {
            Some(config) => configs.push(config),
            None if guide.is_exhausted() || !configs.is_empty() => break,
            None => {}
        }
    }
    Ok(configs)
}

/// Detects an interruption by sending a cheap request, since any request fails after one.
fn check_interrupt(session: &mut Session) -> Result<(), Stop> {
    // A host interpreter such as Python handles signals only while its kernel runs, so run the kernel.
    if session.history().header.in_process {
        session.sample_default().map(drop)
    } else {
        session.ask(Request::Ping).map(drop)
    }
}

/// The score that a trial must stay near to go on. It is lenient if there is time to try everything, since stopping
/// early then gains nothing and could lose the best variant to one slow sample.
fn score_to_match(session: &Session, costs: Costs, end: f64) -> f64 {
    let untried = session.info().size.map(|size| size.saturating_sub(session.progress().trials.len() as u64) + 1);
    let time_for_all = untried.is_some_and(|count| session.now() + count as f64 * THOROUGH * costs.trial() < end);
    if time_for_all { CROWDED * session.best } else { session.best }
}

/// Variants are proposed several at a time only to be compiled together, and no more than there is time to try.
fn batch_size(session: &Session, costs: Costs, end: f64) -> usize {
    session.info().handling.compilers.min(((end - session.now()) / costs.trial() / 2.0) as usize).max(1)
}

/// The trial of `config`, screening it first if there is none.
pub(super) fn ensure(session: &mut Session, config: &Config) -> Result<TrialId, Stop> {
    session.progress().find(config).map_or_else(|| screen(session, config.clone(), best_score(session.progress())), Ok)
}

fn best_score(progress: &Progress) -> f64 {
    (0..progress.trials.len()).filter_map(|trial| progress.score(trial)).fold(1.0, f64::min)
}

/// Times `config` only while it stays near the score `best`.
pub(super) fn screen(session: &mut Session, config: Config, best: f64) -> Result<TrialId, Stop> {
    let id = session.progress().trials.len();
    let mut pairs = Vec::new();
    let failure = if id == DEFAULT {
        // The probe verified it, and its score is 1 by definition.
        pairs.push([session.sample_default()?; 2]);
        None
    } else {
        measure(session, &config, best, &mut pairs)?.err()
    };
    let on_device = (failure.is_none() && session.info().handling.device.is_some()).then(|| config.clone());
    session.record(Event::Screened { trial: id, config, pairs, failure })?;
    if let Some(config) = on_device
        && let Reply::OnDevice(device) = session.ask_extra(Request::OnDevice(config))?
    {
        session.record(Event::OnDevice { trial: id, device })?;
    }
    session.show(Stage::Screen);
    if id > 0 && id.is_multiple_of(TRIALS_PER_PROCESS) {
        session.next_block()?;
    }
    Ok(id)
}

fn measure(session: &mut Session, config: &Config, best: f64, pairs: &mut Vec<[f64; 2]>) -> Measured<()> {
    let first_ms = match session.time(Request::Verify(config.clone()))? {
        Ok(ms) => ms,
        Err(failure) => return Ok(Err(failure)),
    };
    if session.progress().probe.is_some_and(|probe| first_ms > (HOPELESS * probe.call_ms).max(HOPELESS_MS)) {
        pairs.push([first_ms, session.sample_default()?]);
        return Ok(Ok(()));
    }
    for margin in STAY_WITHIN.into_iter().chain([0.0]) {
        // Taking turns to go first cancels a steady drift.
        let before = pairs.len().is_multiple_of(2).then(|| session.sample_default()).transpose()?;
        let ms = match session.sample(config)? {
            Ok(ms) => ms,
            Err(failure) => return Ok(Err(failure)),
        };
        pairs.push([ms, before.map_or_else(|| session.sample_default(), Ok)?]);
        // One slow sample may be an interruption, so stop after the first pair only if the verifying call was slow too.
        let interrupted = pairs.len() == 1 && first_ms / pairs[0][1] <= margin * best;
        if score(pairs) > margin * best && !interrupted {
            break;
        }
    }
    session.verify_again(config)
}
