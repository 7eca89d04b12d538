//! The last stage: the verdict rests only on samples from fresh processes, which took no part in the choice.

use super::budget::{Costs, restart_s};
use super::session::{Session, Stop};
use super::{Stage, race};
use crate::engine::journal::{Confirmation, DEFAULT, Event, Outcome, Progress, TrialId};
use crate::engine::measure::{Doubt, Reply, Request};
use crate::engine::stats::Ratio;

pub(super) const MIN_PROCESSES: usize = 5;
pub(super) const MAX_PROCESSES: usize = 12;
pub(super) const MAX_ROUNDS: usize = 40;
/// More processes are planned only while each can have this many rounds.
const WORTHWHILE_ROUNDS: usize = 8;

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
    loop {
        // An incumbent that fails has lost its place.
        let incumbent = if session.works(incumbent) { incumbent } else { DEFAULT };
        let holds = |plan: &Confirmation| {
            plan.incumbent == incumbent && plan.contestants().iter().all(|&trial| session.works(trial))
        };
        let plan = match session.progress().plan.filter(holds) {
            Some(plan) => plan,
            None => plan(session, incumbent, challengers, costs, end)?,
        };
        match plan.processes.saturating_sub(session.progress().finished.len()) {
            0 => return Ok(decide(session.progress(), plan)),
            left => process(
                session,
                &plan.contestants(),
                session.now() + (end - session.now()) / left as f64,
                Stage::Confirm,
            )?,
        }
    }
}

fn plan(
    session: &mut Session,
    incumbent: TrialId,
    challengers: Challengers,
    costs: Costs,
    end: f64,
) -> Result<Confirmation, Stop> {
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
    // With nothing to compare it with, the default is only timed.
    let contested = challenger.is_some() || incumbent != DEFAULT;
    let affordable = ((end - session.now()) / costs.process(WORTHWHILE_ROUNDS)) as usize;
    let processes = if contested { processes(session, affordable) } else { 1 };
    let plan = Confirmation { challenger, incumbent, processes, doubt };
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
    match session.time_and_doubt(Request::VerifyFirst(session.progress().trials[trial].config.clone()))? {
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
        if session.now() + 1.5 * next > end {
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
    let all_work = |plan: &Confirmation| plan.contestants().iter().all(|&trial| progress.score(trial).is_some());
    progress.plan.filter(|plan| progress.is_compared() && all_work(plan)).map(|plan| decide(progress, plan))
}

/// The incumbent stays unless it is beaten. If both the default and the challenger beat it, the challenger must also
/// beat the default.
fn decide(progress: &Progress, plan: Confirmation) -> Outcome {
    let beats = |trial: TrialId, other: TrialId| {
        trial != other && progress.confirmed_speedup(trial, other).is_some_and(Ratio::is_win)
    };
    let holder = if beats(DEFAULT, plan.incumbent) { DEFAULT } else { plan.incumbent };
    let stored =
        plan.challenger.filter(|&trial| beats(trial, plan.incumbent) && beats(trial, holder)).unwrap_or(holder);
    Outcome { stored, speedup: progress.confirmed_speedup(stored, DEFAULT).unwrap_or(Ratio::ONE) }
}
