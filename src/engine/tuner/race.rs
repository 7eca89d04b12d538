//! The second stage: the best of many noisy scores is partly luck, so the leaders meet in interleaved rounds.

use super::Stage;
use super::budget::Costs;
use super::session::{Session, Stop};
use crate::engine::journal::{DEFAULT, Event, Progress, TrialId};
use crate::engine::objective::Standard;

pub(super) const MAX_ENTRANTS: usize = 32;
/// The field is sized so that the time holds this many full rounds.
const ROUNDS_TO_AFFORD: f64 = 10.0;
/// Nobody is dropped on fewer rounds.
const MIN_ROUNDS: usize = 5;
const MAX_ROUNDS: usize = 60;
const FRONT_ROUNDS: usize = 15;
/// A process favours some variants through where its memory happens to lie, so it is replaced this often.
const ROUNDS_PER_PROCESS: usize = 8;
/// A variant screened at this many times the default's time is no challenger.
const OUTCLASSED: f64 = 1.5;

/// The trials that might replace the default and the incumbent, from the most promising.
pub(super) fn challengers(progress: &Progress, incumbent: TrialId) -> impl Iterator<Item = TrialId> {
    let promising = move |&trial: &TrialId| {
        // Noise only adds time, so the fastest samples can clear a variant that was unlucky.
        let is_close = |score: f64| score.min(progress.best_case_score(trial)) < OUTCLASSED;
        progress.score(trial).is_some_and(|score| is_close(score) || progress.rejects_default())
    };
    progress.ranking().into_iter().filter(move |trial| ![DEFAULT, incumbent].contains(trial)).filter(promising)
}

/// Races until one variant is left or until `end`. The default is timed too, but only as the report's reference.
pub(super) fn run(session: &mut Session, incumbent: TrialId, costs: Costs, end: f64) -> Result<(), Stop> {
    session.reject(&[DEFAULT], Standard::Clearly)?;
    if session.info().objective.has_front() {
        measure_front(session, costs, (session.now() + end) / 2.0)?;
    }
    let room = room(session, costs, end);
    let progress = session.progress();
    // After a resume, the earlier race's survivors and the best of the rest start a new race on equal terms.
    let mut ranked = challengers(progress, incumbent);
    let mut field: Vec<TrialId> = ranked.by_ref().take(room / 2).collect();
    let mut others: Vec<_> = ranked.filter_map(|trial| Some((progress.score(trial)?, trial))).collect();
    others.sort_by(|a, b| a.0.total_cmp(&b.0));
    field.extend(others.into_iter().map(|(_, trial)| trial).take(room - room / 2));
    // Racing would only repeat the figures of steady trials.
    if field.iter().all(|&trial| progress.is_steady(trial)) {
        return Ok(());
    }
    let (affordable, mut samples) = ((end - session.now()) / (MIN_ROUNDS as f64 * costs.sample), 0.0);
    let fits = |&trial: &TrialId| {
        samples += costs.slowdown(progress, trial);
        samples <= affordable.max(room as f64)
    };
    among(session, field.into_iter().take_while(fits).collect(), 1.0, costs, end)
}

/// Samples the front again, because some are on it by luck. Those that they hid take their places in later rounds.
fn measure_front(session: &mut Session, costs: Costs, end: f64) -> Result<(), Stop> {
    session.record(Event::RaceBegan)?;
    for _ in 0..session.max_rounds.min(FRONT_ROUNDS) {
        let progress = session.progress();
        let mut field: Vec<TrialId> = progress.front().into_iter().map(|(trial, _)| trial).collect();
        field.retain(|&trial| trial != DEFAULT && !progress.is_steady(trial));
        field.sort_by_cached_key(|&trial| progress.samples(trial).len());
        field.truncate(MAX_ENTRANTS);
        if field.is_empty() || session.now() + round_cost(progress, &field, costs) > end {
            break;
        }
        round(session, &mut field)?;
    }
    // These rounds must not rank the trials by the first goal.
    session.record(Event::RaceBegan)
}

fn round_cost(progress: &Progress, field: &[TrialId], costs: Costs) -> f64 {
    (1.0 + field.iter().map(|&trial| costs.slowdown(progress, trial)).sum::<f64>()) * costs.sample
}

/// Races one round, and takes those that fail out of the `field`. Returns whether the round counts.
fn round(session: &mut Session, field: &mut Vec<TrialId>) -> Result<bool, Stop> {
    let round = session.round(&[&field[..], &[DEFAULT]].concat())?;
    let counts = round.is_some();
    if let Some(round) = round {
        session.record(Event::Raced { round })?;
        session.show(Stage::Race);
        session.reject(field, Standard::Clearly)?;
    }
    field.retain(|&trial| session.works(trial));
    Ok(counts)
}

/// How many variants the time up to `end` is enough for.
pub(super) fn room(session: &Session, costs: Costs, end: f64) -> usize {
    (((end - session.now()) / (ROUNDS_TO_AFFORD * costs.sample)) as usize).clamp(2, MAX_ENTRANTS)
}

/// Races the `field`. A variant is dropped once it is shown to take more than `margin` times the leader's time.
pub(super) fn among(
    session: &mut Session,
    mut field: Vec<TrialId>,
    margin: f64,
    costs: Costs,
    end: f64,
) -> Result<(), Stop> {
    // Even a capped race must last long enough to drop the slower entrants.
    let max_rounds = session.max_rounds.clamp(MIN_ROUNDS + 1, MAX_ROUNDS);
    let mut rounds = 0;
    while field.len() > 1 && rounds < max_rounds {
        let round_cost = round_cost(session.progress(), &field, costs);
        if session.now() + round_cost > end {
            break;
        }
        if rounds == 0 {
            session.record(Event::RaceBegan)?;
        } else if rounds.is_multiple_of(ROUNDS_PER_PROCESS) && costs.start < round_cost {
            session.next_block()?;
        }
        rounds += usize::from(round(session, &mut field)?);
        if rounds >= MIN_ROUNDS {
            drop_the_slower(session.progress(), &mut field, margin);
        }
    }
    Ok(())
}

fn drop_the_slower(progress: &Progress, field: &mut Vec<TrialId>, margin: f64) {
    if let Some(leader) = progress.race_ranking().into_iter().find(|trial| field.contains(trial)) {
        field.retain(|&trial| {
            trial == leader || progress.raced_speedup(leader, trial).is_none_or(|lead| lead.low <= margin)
        });
    }
}
