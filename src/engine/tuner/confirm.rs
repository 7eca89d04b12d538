//! The last stage: the verdict rests only on samples from fresh processes, which took no part in the choice.

use super::budget::{Costs, restart_s};
use super::session::{Session, Stop};
use super::{Stage, race};
use crate::engine::journal::{Confirmation, DEFAULT, Event, Outcome, Progress, TrialId};
use crate::engine::measure::{Doubt, Reply, Request};
use crate::engine::objective::Standard;
use crate::engine::stats::Ratio;

pub(crate) const MIN_PROCESSES: usize = 5;
pub(super) const MAX_PROCESSES: usize = 12;
pub(super) const MAX_ROUNDS: usize = 40;
/// More processes are planned only while each can have this many rounds.
const WORTHWHILE_ROUNDS: usize = 8;
/// A contestant may yet break a requirement, so a confirmation takes only this share of the time, and leaves the rest
/// for the next.
const SHARE_WITH_REQUIREMENTS: f64 = 0.6;

/// Confirms by `end` if it can. The fewest rounds may run past that, up to the run's own deadline.
pub(super) fn run(session: &mut Session, incumbent: TrialId, costs: Costs, end: f64) -> Result<Outcome, Stop> {
    among(session, incumbent, &|progress, incumbent| race::challengers(progress, incumbent).collect(), costs, end)
}

/// Gives the trials that may challenge an incumbent. The first that passes its checks does.
type Challengers<'a> = &'a dyn Fn(&Progress, TrialId) -> Vec<TrialId>;

/// Like `run`, with a choice of challengers that is not the race's.
pub(super) fn among(
    session: &mut Session,
    incumbent: TrialId,
    challengers: Challengers,
    costs: Costs,
    end: f64,
) -> Result<Outcome, Stop> {
    let share = if session.info().objective.require.is_empty() { 1.0 } else { SHARE_WITH_REQUIREMENTS };
    let mut plan_end = end;
    loop {
        // An incumbent that fails has lost its place.
        let incumbent = if session.works(incumbent) { incumbent } else { DEFAULT };
        let plan =
            match session.progress().plan.filter(|plan| plan.incumbent == incumbent && holds(session.progress(), plan))
            {
                Some(plan) => plan,
                None => {
                    plan_end = end - (1.0 - share) * (end - session.now());
                    plan(session, incumbent, challengers, costs, plan_end)?
                }
            };
        if let left @ 1.. = plan.processes.saturating_sub(session.progress().finished.len()) {
            process(
                session,
                &plan.contestants(),
                session.now() + (plan_end - session.now()) / left as f64,
                Stage::Confirm,
            )?;
            session.reject(&plan.contestants(), Standard::Clearly)?;
            continue;
        }
        session.reject(&plan.contestants(), Standard::Strictly)?;
        if holds(session.progress(), &plan) {
            return Ok(decide(session.progress(), plan));
        }
    }
}

/// Whether no contestant has failed. A default that breaks a requirement stays, for others to be compared with.
fn holds(progress: &Progress, plan: &Confirmation) -> bool {
    let (contestants, works) = (plan.contestants(), |trial: TrialId| progress.score(trial).is_some());
    contestants.iter().all(|&trial| works(trial) || trial == DEFAULT) && contestants.into_iter().any(works)
}

fn plan(
    session: &mut Session,
    incumbent: TrialId,
    challengers: Challengers,
    costs: Costs,
    end: f64,
) -> Result<Confirmation, Stop> {
    if session.progress().is_infeasible() {
        return Err(Stop::Infeasible);
    }
    // Recording a plan ends the search even for a resumed run, so record none that there is no time to carry out.
    if session.time_left() < 0.5 * MIN_PROCESSES as f64 * costs.process(1) {
        return Err(Stop::OutOfTime);
    }
    let mut doubt = verify_alone(session, incumbent)?;
    let incumbent = if session.works(incumbent) { incumbent } else { DEFAULT };
    let mut challenger = None;
    for trial in challengers(session.progress(), incumbent) {
        let own_doubt = verify_alone(session, trial)?;
        if !session.works(trial) {
            continue;
        }
        match session.ask(Request::CheckElsewhere(session.progress().trials[trial].config.clone()))? {
            Err(failure) => session.record(Event::Failed { trial, failure })?,
            Ok(_) => {
                (challenger, doubt) = (Some(trial), doubt.or(own_doubt));
                break;
            }
        }
    }
    let (progress, mut plan) = (session.progress(), Confirmation { challenger, incumbent, processes: 1, doubt });
    if progress.is_infeasible() {
        return Err(Stop::Infeasible);
    }
    // With nothing to compare it with and nothing to meet, the default is only timed.
    if plan.contestants() != [DEFAULT] || !progress.objective.require.is_empty() {
        let affordable = (end - session.now()) / costs.beside(progress, challenger).process(WORTHWHILE_ROUNDS);
        // A requirement that fails only now and then may look steady at first, so it gets more chances to show that.
        let steady = if progress.objective.require.is_empty() { MIN_PROCESSES } else { MAX_PROCESSES };
        plan.processes = if are_steady(progress, &plan.contestants()) {
            steady
                .min(((end - session.now()) / costs.beside(progress, challenger).process(1)) as usize)
                .max(MIN_PROCESSES)
        } else {
            processes(session, affordable as usize)
        };
    }
    session.record(Event::Planned(plan))?;
    Ok(plan)
}

/// Verifies a variant as the first call of a fresh process, so that it cannot pass on results that another left in
/// memory. A failure is recorded. Otherwise this returns why the check was inconclusive, if it was.
pub(super) fn verify_alone(session: &mut Session, trial: TrialId) -> Result<Option<Doubt>, Stop> {
    if trial == DEFAULT || !session.works(trial) || !session.info().handling.stateful {
        return Ok(None);
    }
    let restart_s = session.progress().probe.map_or(0.0, restart_s);
    if restart_s < session.time_left() { session.restart() } else { session.next_block() }?;
    match session.measure_within_limits(Request::VerifyFirst(session.progress().trials[trial].config.clone()))? {
        Ok((_, doubt)) => Ok(doubt),
        Err(failure) => {
            let when = if session.may_hold_leftovers() { "on a later call" } else { "alone in a fresh process" };
            session.record(Event::Failed { trial, failure: failure.within(when) }).map(|()| None)
        }
    }
}

/// How many processes to plan. No cap on rounds brings it below the minimum, since the interval is over processes.
pub(super) fn processes(session: &Session, affordable: usize) -> usize {
    let wanted = if session.max_rounds < WORTHWHILE_ROUNDS { MIN_PROCESSES } else { affordable };
    wanted.clamp(MIN_PROCESSES, MAX_PROCESSES)
}

/// Whether one round in each process is enough. It no longer is once a trial varies after all.
fn are_steady(progress: &Progress, trials: &[TrialId]) -> bool {
    !progress.objective.is_plain() && trials.iter().all(|&trial| progress.is_steady(trial))
}

/// Times `trials` in one fresh process. The number of rounds never depends on which is ahead, which would bias it.
pub(super) fn process(session: &mut Session, trials: &[TrialId], end: f64, stage: Stage) -> Result<(), Stop> {
    let number = session.progress().processes.last_key_value().map_or(0, |(number, _)| number.saturating_add(1));
    session.next_block()?;
    let floor = if let Reply::Floor(floor) = session.ask_extra(Request::Floor)? { Some(floor) } else { None };
    for rounds in 0..session.max_rounds.min(MAX_ROUNDS) {
        let began = session.now();
        let Some(round) = session.round(trials)? else { return Ok(()) };
        session.record(Event::Confirming { process: number, round })?;
        session.show(stage);
        // The first round also warms each variant up, which doubles it.
        let next =
            (session.now() - began) / if rounds == 0 && !session.info().handling.single_calls { 2.0 } else { 1.0 };
        if session.now() + 1.5 * next > end || stage == Stage::Confirm && are_steady(session.progress(), trials) {
            break;
        }
    }
    for &trial in trials.iter().filter(|&&trial| trial != DEFAULT && stage == Stage::Confirm) {
        if let Err(failure) = session.verify_again(&session.progress().trials[trial].config.clone())? {
            return session.record(Event::Failed { trial, failure });
        }
    }
    session.record(Event::Confirmed { process: number, floor })
}

/// The verdict of a confirmation that has finished.
pub(super) fn reached(progress: &Progress) -> Option<Outcome> {
    let is_judged = |trial: TrialId| {
        progress.score(trial).is_none()
            || progress.objective.rejection(&progress.confirming_samples(trial), Standard::Strictly).is_none()
    };
    let is_final = |plan: &Confirmation| holds(progress, plan) && plan.contestants().into_iter().all(is_judged);
    progress.plan.filter(|plan| progress.is_compared() && is_final(plan)).map(|plan| decide(progress, plan))
}

/// The incumbent stays unless it is beaten. If both the default and the challenger beat it, the challenger must also
/// beat the default. A default that breaks a requirement loses to any other.
fn decide(progress: &Progress, plan: Confirmation) -> Outcome {
    let beats = |trial: TrialId, other: TrialId| {
        if progress.rejects_default() && [trial, other].contains(&DEFAULT) {
            return trial != DEFAULT;
        }
        trial != other && progress.confirmed_speedup(trial, other).is_some_and(|speedup| progress.is_win(speedup))
    };
    let holder = if beats(DEFAULT, plan.incumbent) { DEFAULT } else { plan.incumbent };
    let stored =
        plan.challenger.filter(|&trial| beats(trial, plan.incumbent) && beats(trial, holder)).unwrap_or(holder);
    progress.outcome_of(stored, progress.confirmed_speedup(stored, DEFAULT).unwrap_or(Ratio::ONE))
}
