//! The first stage: verify each proposal, and score it against the default timed next to it.

use super::budget::Costs;
use super::guide::Guide;
use super::session::{Measured, Session, Stop};
use super::{Stage, Task};
use crate::base::config::Config;
use crate::engine::journal::{DEFAULT, Event, Progress, TrialId};
use crate::engine::measure::{Measurement, Reply, Request};
use crate::engine::objective::{Scale, Standard};

/// After each pair, a variant goes on only while it is within this factor of the best.
const STAY_WITHIN: [f64; 5] = [1.35, 1.15, 1.08, 1.05, 1.03];
/// A neighbour on the same core can make any sample this many times slower.
const CROWDED: f64 = 2.0;
/// A trial that takes all its pairs costs this many typical trials, with a margin.
const THOROUGH: f64 = 4.0;
/// A variant is dropped if its first call takes this many times the default's. Short calls are exempt, as it is cold.
const HOPELESS: f64 = 5.0;
const HOPELESS_MS: f64 = 20.0;
/// With an objective, the default is first sampled this often, to learn whether it varies and meets the requirements.
const FIRST_SAMPLES: usize = 3;
/// A worker never unloads a variant's code, so it is replaced this often.
const TRIALS_PER_PROCESS: usize = 1000;
/// While proposals are being made, signals are looked for this often.
const INTERRUPT_CHECK_S: f64 = 0.1;

/// Tries what the strategy proposes until `latest`, or until there is nothing left. It stops sooner if the leader is so
/// slow that confirming it will take longer than was planned.
pub(super) fn search(session: &mut Session, task: &Task, costs: Costs, latest: f64) -> Result<(), Stop> {
    let affordable_trials = ((latest - session.now()) / costs.trial()) as u64;
    // Going on may find a quicker leader, so the search keeps at least half of its time.
    let (halfway, deadline) = ((session.now() + latest) / 2.0, session.now() + session.time_left());
    let end_with = |session: &Session, leader| match costs.delay(session.progress(), leader) {
        0.0 => latest,
        delay => latest.min((deadline - delay).max(halfway)),
    };
    let start = |session: &mut Session| {
        session.best = best_score(session.progress());
        let end = end_with(session, session.progress().ranking().first().copied());
        Guide::new(session.history(), session.problem(), task, affordable_trials).map(|guide| (guide, end))
    };
    let (mut guide, mut end) = start(session)?;
    while session.now() + costs.trial() < end {
        let units = session.progress().scales.map(Scale::unit);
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
            guide.tell(session.progress(), id, compile_s + session.now() - began);
            if let Some(score) = session.progress().score(id).filter(|&score| score < session.best) {
                (session.best, end) = (score, end_with(session, Some(id)));
            }
        }
        // The scores that the strategy has are in the old units.
        if units != session.progress().scales.map(Scale::unit) {
            (guide, end) = start(session)?;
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
    let default = if progress.rejects_default() { f64::INFINITY } else { 1.0 };
    (0..progress.trials.len()).filter_map(|trial| progress.score(trial)).fold(default, f64::min)
}

/// Times `config` only while it stays near the score `best`.
pub(super) fn screen(session: &mut Session, config: Config, best: f64) -> Result<TrialId, Stop> {
    let id = session.progress().trials.len();
    let (mut pairs, mut steady) = (Vec::new(), false);
    let failure = if id == DEFAULT {
        let is_plain = session.info().objective.is_plain();
        // The probe verified it, and its score is 1 by definition.
        for _ in 0..if is_plain { 1 } else { FIRST_SAMPLES } {
            pairs.push(session.sample_default().map(|sample| [sample.clone(), sample])?);
        }
        // The journal notices it if the default's samples differ.
        steady = !is_plain;
        let samples: Vec<_> = pairs.iter().map(|[own, _]| own).collect();
        // One slow moment must not reject it for good, so it is judged again when it has more samples.
        let is_unanimous = samples.iter().all(|sample| session.info().objective.is_broken_by(sample));
        session.info().objective.rejection(&samples, Standard::Clearly).filter(|_| is_unanimous)
    } else {
        measure(session, &config, best, &mut pairs, &mut steady)?.err()
    };
    let on_device = (failure.is_none() && session.info().handling.device.is_some()).then(|| config.clone());
    session.record(Event::Screened { trial: id, config, pairs, steady, failure })?;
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

fn measure(
    session: &mut Session,
    config: &Config,
    best: f64,
    pairs: &mut Vec<[Measurement; 2]>,
    steady: &mut bool,
) -> Measured<()> {
    let first = match session.measure(Request::Verify(config.clone()))? {
        Ok((first, _)) => first,
        Err(failure) => return Ok(Err(failure)),
    };
    let objective = session.info().objective.clone();
    let is_hopeless =
        session.progress().probe.is_some_and(|probe| first.ms > (HOPELESS * probe.call_ms).max(HOPELESS_MS));
    let rejection = session.excess_error(&first);
    if rejection.is_some() || is_hopeless && objective.is_plain() {
        pairs.push([first, session.sample_default()?]);
        return Ok(rejection.map_or(Ok(()), Err));
    }
    for margin in STAY_WITHIN.into_iter().chain([0.0]) {
        // Taking turns to go first cancels a steady drift.
        let before = pairs.len().is_multiple_of(2).then(|| session.sample_default()).transpose()?;
        let own = match session.sample(config)? {
            Ok(own) => own,
            Err(failure) => return Ok(Err(failure)),
        };
        pairs.push([own, before.map_or_else(|| session.sample_default(), Ok)?]);
        let ([own, default], progress, is_first) = (&pairs[pairs.len() - 1], session.progress(), pairs.len() == 1);
        *steady = is_first && !objective.is_plain() && objective.agree(&first, own);

        // The verifying call is cold, so it counts against a requirement only if it gave the very same figure.
        let repeated = Some(&first).filter(|first| objective.excesses(first) == objective.excesses(own));
        let samples: Vec<_> = pairs.iter().map(|[own, _]| own).chain(repeated).collect();
        if let Some(rejection) = objective.rejection(&samples, Standard::Clearly) {
            return Ok(Err(rejection));
        }
        // One slow sample may be an interruption, so stop after the first pair only if the verifying call was slow too.
        let interrupted = is_first && progress.score_of(&[[first.clone(), default.clone()]], 0) <= margin * best;
        // A place on the front does not depend on the first goal alone.
        let is_undecided = interrupted || objective.is_broken_by(own) || is_first && objective.has_front();
        if *steady && !progress.varying.contains(&DEFAULT)
            || progress.score_of(pairs, 0) > margin * best && !is_undecided
        {
            break;
        }
    }
    session.verify_again(config)
}
