//! An experiment: verify every case, then time them all in interleaved rounds in fresh processes.

use super::bench::{Bench, Stop};
use super::budget::{self, Costs};
use super::confirm::{self, FEWEST_PROCESSES};
use super::{Stage, Task, screen};
use crate::config::Config;
use crate::journal::{Confirmation, DEFAULT, Event, TrialId};
use crate::measure::{Reply, Request, Status};

/// More processes are planned only while each can have this many rounds.
const WORTHWHILE_ROUNDS: f64 = 6.0;

pub(super) fn run(bench: &mut Bench, tasks: &[Task]) -> Result<(), Stop> {
    let result = verify_then_compare(bench, tasks);
    if let Err(Stop::OutOfTime) = result {
        bench.note("the budget ran out; add --resume with the same --out and a larger --budget".into())?;
    }
    result
}

fn verify_then_compare(bench: &mut Bench, tasks: &[Task]) -> Result<(), Stop> {
    let mut paces = Vec::new();
    for (problem, task) in tasks.iter().enumerate() {
        bench.turn_to(problem);
        match &task.obstacle {
            Some(obstacle) => bench.leave_out(obstacle.clone())?,
            None => paces.push((problem, verify(bench, task)?)),
        }
    }
    let least = |paces: &[(usize, Pace)]| paces.iter().map(|(_, pace)| pace.least()).sum::<f64>();
    paces.retain(|&(problem, _)| !bench.history().problems[problem].is_compared());
    if least(&paces) > bench.time_left() {
        let enough = budget::round_up(1.4 * (bench.now() + least(&paces)));
        bench.note(format!(
            "the budget may not hold {FEWEST_PROCESSES} processes for each problem; use --budget {enough}"
        ))?;
    }
    for (place, &(problem, pace)) in paces.iter().enumerate() {
        bench.turn_to(problem);
        compare(bench, pace, bench.now() + bench.time_left() * pace.least() / least(&paces[place..]))?;
    }
    Ok(())
}

/// Seconds.
#[derive(Clone, Copy)]
struct Pace {
    start: f64,
    round: f64,
}

impl Pace {
    /// The first round also warms each case up.
    fn process(self, rounds: f64) -> f64 {
        self.start + (rounds + 1.0) * self.round
    }

    fn least(self) -> f64 {
        FEWEST_PROCESSES as f64 * self.process(1.0)
    }
}

fn verify(bench: &mut Bench, task: &Task) -> Result<Pace, Stop> {
    let costs = Costs::new(budget::probe(bench, task)?, task);
    let configs: Vec<Config> = task.brief.cases.iter().map(|case| case.config.clone()).collect();
    let mut trial = DEFAULT;
    for together in configs.chunks(task.brief.handling.compilers.max(1)) {
        let _ = bench.compile(together)?;
        for config in together {
            // Each case is a trial of its own even if another has its settings, which shows the noise.
            if trial == bench.progress().trials.len() {
                // No score is good enough to earn a second pair: these times only size the rounds.
                screen::screen(bench, config.clone(), 0.0)?;
            }
            let built = bench.progress().trials[trial]
                .failure
                .as_ref()
                .is_none_or(|failure| failure.status == Status::Implausible);
            if built
                && !bench.progress().code_bytes.contains_key(&trial)
                && let Ok(Reply::Bytes(bytes)) = bench.ask(Request::CodeBytes(config.clone()))?
            {
                bench.record(Event::Sized(trial, bytes))?;
            }
            trial += 1;
        }
    }
    let progress = bench.progress();
    let scores = (0..progress.trials.len()).filter_map(|trial| progress.score(trial));
    // A fast case's sample is mostly overhead, which does not shrink with it.
    Ok(Pace { start: costs.start, round: costs.sample * scores.map(|score| score.max(0.5)).sum::<f64>() })
}

fn compare(bench: &mut Bench, pace: Pace, end: f64) -> Result<(), Stop> {
    let processes = match bench.progress().plan {
        Some(plan) => plan.processes,
        None => {
            let affordable = ((end - bench.now()) / pace.process(WORTHWHILE_ROUNDS)) as usize;
            let processes = confirm::processes(affordable);
            bench.record(Event::Planned(Confirmation { challenger: None, incumbent: DEFAULT, processes }))?;
            processes
        }
    };
    let working = |bench: &Bench| -> Vec<TrialId> {
        (0..bench.progress().trials.len()).filter(|&trial| bench.works(trial)).collect()
    };
    while let left @ 1.. = processes.saturating_sub(bench.progress().finished.len()) {
        let process_end = bench.now() + (end - bench.now()) / left as f64;
        confirm::process(bench, &working(bench), process_end, Stage::Compare)?;
    }
    Ok(())
}
