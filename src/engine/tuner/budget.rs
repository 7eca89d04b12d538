//! What things cost, which problems the budget can hold, and how it is shared among them and their stages.

use super::confirm::{MAX_PROCESSES, MAX_ROUNDS, MIN_PROCESSES};
use super::session::{Session, Stop};
use super::{Task, probe};
use crate::engine::journal::{Probe, Progress, TrialId};
use crate::engine::measure::PAUSE;

/// The shares of a problem's time for the last two stages.
const RACE_SHARE: f64 = 0.2;
const CONFIRM_SHARE: f64 = 0.2;
/// A shared machine can be this much slower later than it was when probed.
const DRIFT: f64 = 1.4;
/// With fewer trials than this, a problem of a suite is not worth its confirmation.
pub(super) const MIN_TRIALS: f64 = 8.0;
/// The search always gets time for this many trials, even if that shortens the confirmation.
const FIRST_TRIALS: f64 = 2.5;
/// A request's trip to the worker and back, and the pause before each batch.
const OVERHEAD_S: f64 = 1e-3;

/// What the steps of tuning one problem cost. Times are in seconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Costs {
    /// Beginning a block of samples.
    pub start: f64,
    /// The one restart of a kept worker, in which the winner is verified alone.
    restart: f64,
    pub verify: f64,
    pub sample: f64,
    /// A trial's share of the time in which several are compiled.
    compile: f64,
    /// How many variants meet in a confirmation.
    contestants: f64,
    /// The time that a process spends on warming up and on measuring the floor, in samples.
    preamble: f64,
    /// The time to verify a process's contestants again.
    recheck: f64,
    /// False for a shard, which leaves the confirmation to the merge.
    confirms: bool,
}

impl Costs {
    pub(super) fn new(probe: Probe, task: &Task) -> Self {
        let contestants =
            if task.incumbent.as_ref().is_some_and(|config| *config != task.info.default) { 3.0 } else { 2.0 };
        let own_start = if task.info.handling.own_workers { probe.start_s } else { 0.0 };
        let is_kept = task.info.handling.just_in_time;
        Self {
            start: if is_kept { PAUSE.as_secs_f64() } else { probe.start_s + (contestants - 1.0) * own_start },
            restart: if is_kept { restart_s(probe) } else { 0.0 },
            verify: own_start + probe.verify_s,
            sample: probe.whole_sample_s() + OVERHEAD_S,
            compile: probe.build_s / task.info.handling.compilers.max(1) as f64,
            contestants,
            preamble: if task.info.handling.single_calls { 0.0 } else { contestants + 1.0 },
            recheck: if task.info.handling.stateful { (contestants - 1.0) * probe.verify_s } else { 0.0 },
            confirms: true,
        }
    }

    pub(super) fn trial(self) -> f64 {
        self.compile + self.verify + 4.0 * self.sample
    }

    /// The time for one confirming process.
    pub(super) fn process(self, rounds: usize) -> f64 {
        self.start + (self.contestants * rounds as f64 + self.preamble) * self.sample + self.recheck + 0.03
    }

    pub(super) fn least_confirmation(self) -> f64 {
        if self.confirms { DRIFT * MIN_PROCESSES as f64 * self.process(2) } else { 0.0 }
    }

    pub(super) fn least_useful(self) -> f64 {
        self.least_confirmation() + self.start + MIN_TRIALS * self.trial()
    }

    /// When screening and the race must end, for all to be done by `end`.
    pub(super) fn stage_ends(self, now: f64, end: f64) -> [f64; 2] {
        let time = end - now;
        let fullest = if self.confirms { MAX_PROCESSES as f64 * self.process(MAX_ROUNDS) + self.restart } else { 0.0 };
        let confirmation = (CONFIRM_SHARE * time).min(fullest).max(self.least_confirmation());
        // Without room to confirm anything, the time is better spent on a search that can be resumed.
        let race_end = if confirmation > DRIFT * time { end } else { end - confirmation };
        // A verdict on the default alone says nothing, so a few trials come before the confirmation's margin.
        let searched = (now + FIRST_TRIALS * self.trial()).min(end);
        [race_end - RACE_SHARE / (1.0 - CONFIRM_SHARE) * (race_end - now), race_end].map(|time| time.max(searched))
    }

    /// A problem's claim on spare time. A costlier one gets more, though less than in proportion.
    pub(super) fn weight(self) -> f64 {
        self.trial().powf(0.6)
    }

    /// How many of the default's samples one of `trial` is planned to cost. Leaders by time alone are never much slower.
    pub(super) fn slowdown(self, progress: &Progress, trial: TrialId) -> f64 {
        if progress.objective.is_plain() { 1.0 } else { 1.0 + progress.extra_ms(trial).max(0.0) / 1e3 / self.sample }
    }

    /// The costs of confirming `leader`. With an objective, it may be far slower than the default.
    pub(super) fn beside(self, progress: &Progress, leader: Option<TrialId>) -> Self {
        self.scaled((1.0 + leader.map_or(1.0, |leader| self.slowdown(progress, leader))) / 2.0)
    }

    /// How much longer than planned it takes to confirm `leader`.
    pub(super) fn delay(self, progress: &Progress, leader: Option<TrialId>) -> f64 {
        let shortest = DRIFT * MIN_PROCESSES as f64 * self.beside(progress, leader).process(1);
        if self.confirms { (shortest - self.least_confirmation()).max(0.0) } else { 0.0 }
    }

    pub(super) fn scaled(self, factor: f64) -> Self {
        Self { verify: self.verify * factor, sample: self.sample * factor, ..self }
    }
}

/// The time that must be left to replace a kept worker: twice what it takes to start and to compile two variants.
pub(super) fn restart_s(probe: Probe) -> f64 {
    2.0 * (probe.start_s + 2.0 * probe.build_s) + MIN_PROCESSES as f64 * 2.0 * PAUSE.as_secs_f64()
}

/// Probes the undecided problems, cheapest first, and picks as many as the budget can hold; always at least one.
pub(super) fn choose(session: &mut Session, tasks: &[Task]) -> Result<Vec<(usize, Costs)>, Stop> {
    let mut chosen: Vec<(usize, Costs)> = Vec::new();
    for (problem, task) in tasks.iter().enumerate() {
        session.turn_to(problem);
        if session.progress().is_done() {
            continue;
        }
        if let Some(obstacle) = &task.obstacle {
            session.leave_out(obstacle.clone())?;
            continue;
        }
        let promised: f64 = chosen.iter().map(|(_, costs)| costs.least_useful()).sum();
        let fits = |session: &Session, costs: Costs| {
            chosen.is_empty() || promised + costs.least_useful() <= session.time_left()
        };
        let latest = |session: &Session| {
            if chosen.is_empty() { f64::INFINITY } else { session.now() + (session.time_left() - promised) / 2.0 }
        };
        // Do not probe a problem that clearly cannot fit. Overheads inflate the estimate, so test a quarter of it.
        let guess = chosen.last().map(|&(last, costs)| costs.scaled(task.work / tasks[last].work));
        let costs = match guess.filter(|guess| !fits(session, guess.scaled(0.25))) {
            Some(guess) => guess,
            // A huge problem must not use up the time that is promised to the others.
            None => match session.until(latest(session), |session| probe::run(session, task)) {
                Err(Stop::OutOfTime) => {
                    // Nothing is known of its cost yet, so this is a generous guess.
                    session.lacks((16.0 * session.now()).max(10.0));
                    session.leave_out("the budget ended before its first timed call".into())?;
                    continue;
                }
                probe => Costs { confirms: session.history().header.part.is_none(), ..Costs::new(probe?, task) },
            },
        };
        if !fits(session, costs) {
            session.lacks(costs.least_useful());
            session.leave_out("the budget is too small".into())?;
            continue;
        }
        // This is only a forecast, so it stays out of the report, where the outcome might contradict it.
        if costs.least_confirmation() > DRIFT * session.time_left() && session.progress().plan.is_none() {
            let enough = session.caller().budget(1.2 * (session.now() + costs.least_useful()));
            session.tell(&format!("the budget is probably too small for {}; {enough} should do", task.info.title));
        }
        chosen.push((problem, costs));
    }
    Ok(chosen)
}

/// The time for the first of the remaining problems. Each gets its minimum, and shares in what is left.
pub(super) fn share(time_left: f64, remaining: &[Costs]) -> f64 {
    let spare = time_left - remaining.iter().map(|costs| costs.least_useful()).sum::<f64>();
    let weight = |costs: &Costs| costs.weight();
    let share = remaining[0].least_useful() + spare * weight(&remaining[0]) / remaining.iter().map(weight).sum::<f64>();
    share.clamp(0.0, time_left)
}
