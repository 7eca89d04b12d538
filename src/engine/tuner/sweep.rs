//! An experiment: verify every case, then time them all in interleaved rounds in fresh processes.

use super::budget::Costs;
use super::confirm::{self, MIN_PROCESSES};
use super::session::{Session, Stop};
use super::{Stage, Task, screen};
use crate::base::config::Config;
use crate::engine::journal::{Confirmation, DEFAULT, Event, TrialId};
use crate::engine::measure::{Reply, Request, Status};

/// More processes are planned only while each can have this many rounds.
const WORTHWHILE_ROUNDS: f64 = 6.0;

pub(super) fn run(session: &mut Session, tasks: &[Task]) -> Result<(), Stop> {
    let mut least_s = 0.0;
    let result = verify_then_compare(session, tasks, &mut least_s);
    if let Err(Stop::OutOfTime) = result {
        session.lacks(least_s.max(session.history().budget_s));
    }
    result
}

/// Sets `least_s` to the time that comparing takes at least, once that is known.
fn verify_then_compare(session: &mut Session, tasks: &[Task], least_s: &mut f64) -> Result<(), Stop> {
    let mut costs = Vec::new();
    for (problem, task) in tasks.iter().enumerate() {
        session.turn_to(problem);
        match &task.obstacle {
            Some(obstacle) => session.leave_out(obstacle.clone())?,
            None => costs.push((problem, verify(session, task)?)),
        }
    }
    let least = |costs: &[(usize, RoundCosts)]| costs.iter().map(|(_, cost)| cost.least()).sum::<f64>();
    costs.retain(|&(problem, _)| !session.history().problems[problem].is_compared());
    *least_s = least(&costs);
    if *least_s > session.time_left() {
        let enough = session.caller().budget(1.4 * (session.now() + *least_s));
        session.tell(&format!("the budget is probably too small; {enough} should do"));
    }
    for (place, &(problem, cost)) in costs.iter().enumerate() {
        session.turn_to(problem);
        compare(session, cost, session.now() + session.time_left() * cost.least() / least(&costs[place..]))?;
    }
    Ok(())
}

/// The seconds to start a process, and to time every case once.
#[derive(Clone, Copy)]
struct RoundCosts {
    start: f64,
    round: f64,
}

impl RoundCosts {
    /// The first round also warms each case up.
    fn process(self, rounds: f64) -> f64 {
        self.start + (rounds + 1.0) * self.round
    }

    fn least(self) -> f64 {
        MIN_PROCESSES as f64 * self.process(1.0)
    }
}

fn verify(session: &mut Session, task: &Task) -> Result<RoundCosts, Stop> {
    let costs = Costs::new(super::probe::run(session, task)?, task);
    let configs: Vec<Config> = task.info.cases.iter().map(|case| case.config.clone()).collect();
    let mut trial = DEFAULT;
    for together in configs.chunks(task.info.handling.compilers.max(1)) {
        let _ = session.compile(together)?;
        for config in together {
            // Each case is a trial of its own even if another has its settings, which shows the noise.
            if trial == session.progress().trials.len() {
                // A best score of 0 stops after one pair, which is enough to estimate the length of a round.
                screen::screen(session, config.clone(), 0.0)?;
            }
            let built = session.progress().trials[trial]
                .failure
                .as_ref()
                .is_none_or(|failure| failure.status == Status::Implausible);
            if built
                && !session.progress().code_bytes.contains_key(&trial)
                && let Ok(Reply::Bytes(code_bytes)) = session.ask(Request::CodeBytes(config.clone()))?
            {
                session.record(Event::Sized { trial, code_bytes })?;
            }
            if session.history().header.comparison.is_some()
                && session.works(trial)
                && let Err(failure) = session.ask(Request::CheckElsewhere(config.clone()))?
            {
                if trial == DEFAULT {
                    return Err(session.default_failed(&failure));
                }
                session.record(Event::Failed { trial, failure })?;
            }
            trial += 1;
        }
    }
    let progress = session.progress();
    let scores = (0..progress.trials.len()).filter_map(|trial| progress.score(trial));
    // A fast case's sample is mostly overhead, which does not shrink with it.
    Ok(RoundCosts { start: costs.start, round: costs.sample * scores.map(|score| score.max(0.5)).sum::<f64>() })
}

fn compare(session: &mut Session, cost: RoundCosts, end: f64) -> Result<(), Stop> {
    let processes = match session.progress().plan {
        Some(plan) => plan.processes,
        None => {
            for trial in DEFAULT + 1..session.progress().trials.len() {
                confirm::verify_alone(session, trial)?;
            }
            let affordable = ((end - session.now()) / cost.process(WORTHWHILE_ROUNDS)) as usize;
            let processes = confirm::processes(session, affordable);
            session.record(Event::Planned(Confirmation {
                challenger: None,
                incumbent: DEFAULT,
                processes,
                doubt: None,
            }))?;
            processes
        }
    };
    let working = |session: &Session| -> Vec<TrialId> {
        (0..session.progress().trials.len()).filter(|&trial| trial == DEFAULT || session.works(trial)).collect()
    };
    // Timing a comparison's baseline alone would only delay the news that the other sides failed.
    let least = if session.history().header.comparison.is_some() { 2 } else { 1 };
    while let left @ 1.. = processes.saturating_sub(session.progress().finished.len())
        && working(session).len() >= least
    {
        let process_end = session.now() + (end - session.now()) / left as f64;
        confirm::process(session, &working(session), process_end, Stage::Compare)?;
    }
    Ok(())
}
