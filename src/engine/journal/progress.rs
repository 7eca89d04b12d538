//! The state of one problem, rebuilt from the journal's lines about it.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::history::seconds;
use super::{Confirmation, DEFAULT, Event, Outcome, Probe, ProblemInfo, Round, Rounds, TrialId, Verdict};
use crate::base::config::Config;
use crate::engine::measure::observe::Observation;
use crate::engine::measure::{Doubt, Failure, Floor, Measurement, OnDevice, Status};
use crate::engine::objective::{MAX_GOALS, Objective, Scale};
use crate::engine::space::Shard;
use crate::engine::stats::{Ratio, median, rounded, trimmed_mean};
use crate::runtime::cache::Entry;

#[derive(Debug)]
pub(crate) struct Trial {
    pub config: Config,
    /// Samples of the variant and, next to each, of the default.
    pub pairs: Vec<[Measurement; 2]>,
    /// Whether its first two calls agreed exactly in all that the objective uses.
    pub steady: bool,
    pub failure: Option<Failure>,
}

impl Trial {
    pub(crate) fn is_rejected(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.status == Status::Rejected)
    }

    /// A trial with these times of its own and of the default.
    #[cfg(test)]
    pub(crate) fn timed(config: Config, pair: [f64; 2]) -> Self {
        Self { config, pairs: vec![pair.map(Into::into)], steady: false, failure: None }
    }
}

/// How far one problem has come.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub objective: Objective,
    /// The scale on which each goal's values are compared.
    pub scales: [Scale; MAX_GOALS],
    /// The trials of which two samples have differed in something that the objective uses. It stays
    /// empty if the objective is time alone.
    pub varying: BTreeSet<TrialId>,
    pub slowest_ms: f64,
    pub probe: Option<Probe>,
    pub left_out: Option<String>,
    pub trials: Vec<Trial>,
    /// The trials that only a shard has made, with that shard and their scores.
    pub borrowed: BTreeMap<TrialId, (Shard, Option<f64>)>,
    pub is_searched: bool,
    /// The rounds of the latest race, and of those that it replaced.
    pub race: Rounds,
    pub earlier_races: Rounds,
    pub plan: Option<Confirmation>,
    /// The rounds of each confirming process, whether or not it finished.
    pub processes: BTreeMap<usize, Rounds>,
    /// The processes that finished under the present plan.
    pub finished: Vec<usize>,
    pub floors: Vec<Floor>,
    pub on_device: BTreeMap<TrialId, OnDevice>,
    pub code_bytes: BTreeMap<TrialId, u64>,
    pub outcome: Option<Outcome>,
    pub observations: BTreeMap<TrialId, Observation>,
    /// The members of the table that begins with this problem, once it is stored.
    pub table: Option<Vec<Entry>>,
}

impl Progress {
    pub(super) fn new(objective: Objective) -> Self {
        Self { objective, ..Self::default() }
    }

    pub(super) fn apply(&mut self, event: Event) -> Result<(), &'static str> {
        self.take_in(&event)?;
        let known = |trial: TrialId| if trial < self.trials.len() { Ok(()) } else { Err("it names an unknown trial") };
        let sound = |round: &Round| round.iter().try_for_each(|&(trial, _)| known(trial));
        let next = |trial: TrialId| if trial == self.trials.len() { Ok(()) } else { Err("its trial is not the next") };
        match event {
            Event::Resumed { .. } | Event::Noted { .. } | Event::Added { .. } | Event::Ended { .. } => {
                return Err("it is not about a problem");
            }
            Event::Probed { probe, .. } => {
                let costs = [probe.start_s, probe.verify_s, probe.sample_s, probe.build_s];
                costs.into_iter().try_for_each(|cost| seconds(cost).map(drop)).and(time(probe.call_ms))?;
                self.probe = Some(probe);
            }
            Event::LeftOut { reason } => self.left_out = Some(reason),
            Event::Screened { trial, config, pairs, steady, failure } => {
                next(trial).map(|()| self.trials.push(Trial { config, pairs, steady, failure }))?;
            }
            Event::Borrowed { trial, shard, config, relative_time, failure } => {
                known(DEFAULT).and(next(trial))?;
                relative_time.is_none_or(|ratio| ratio > 0.0).then_some(()).ok_or("a sample in it is out of range")?;
                self.borrowed.insert(trial, (shard, relative_time));
                self.trials.push(Trial { config, pairs: Vec::new(), steady: false, failure });
            }
            Event::Tabled { entries } => self.table = Some(entries),
            Event::Searched => self.is_searched = true,
            Event::Failed { trial, failure } => {
                known(trial).map(|()| self.trials[trial].failure = Some(failure))?;
                // A table's configuration may fail at another size after it was stored, and is then withdrawn.
                self.outcome.take_if(|outcome| outcome.stored == trial);
            }
            Event::Sized { trial, code_bytes } => {
                known(trial).map(|()| _ = self.code_bytes.insert(trial, code_bytes))?
            }
            Event::OnDevice { trial, device } => {
                let times = [device.launch_ms, device.upload_ms, device.download_ms];
                known(trial).and(times.into_iter().try_for_each(|ms| seconds(ms).map(drop)))?;
                self.on_device.insert(trial, device);
            }
            Event::RaceBegan => self.earlier_races.append(&mut self.race),
            Event::Raced { round } => sound(&round).map(|()| self.race.push(round))?,
            Event::Planned(plan) => {
                plan.contestants().into_iter().try_for_each(known)?;
                (self.plan, self.finished, self.left_out) = (Some(plan), Vec::new(), None);
            }
            Event::Confirming { process, round } => {
                sound(&round).map(|()| self.processes.entry(process).or_default().push(round))?
            }
            Event::Confirmed { process, floor } => {
                self.processes.get(&process).ok_or("it names an unknown process")?;
                self.finished.push(process);
                self.floors.extend(floor);
            }
            Event::Decided { trial, speedup, speedup_low, speedup_high } => {
                let speedup = Ratio { value: speedup, low: speedup_low, high: speedup_high };
                known(trial).map(|()| self.outcome = Some(self.outcome_of(trial, speedup)))?
            }
            Event::Observed { trial, seen } => {
                known(trial).map(|()| _ = self.observations.insert(trial, Observation::from(*seen)))?
            }
        }
        Ok(())
    }

    /// Checks the samples of an event, and notes what they say about the problem as a whole.
    fn take_in(&mut self, event: &Event) -> Result<(), &'static str> {
        let samples: Vec<(TrialId, &Measurement)> = match event {
            Event::Screened { trial, pairs, .. } => {
                pairs.iter().flat_map(|[own, default]| [(*trial, own), (DEFAULT, default)]).collect()
            }
            Event::Raced { round } | Event::Confirming { round, .. } => {
                round.iter().map(|(trial, sample)| (*trial, sample)).collect()
            }
            _ => return Ok(()),
        };
        let is_plain = self.objective.is_plain();
        for &(trial, sample) in &samples {
            time(sample.ms)?;
            self.objective.is_complete(sample).then_some(()).ok_or("a sample in it lacks a goal or a requirement")?;
            for (scale, goal) in self.scales.iter_mut().zip(&self.objective.goals) {
                *scale = scale.including(goal.of(sample));
            }
            let first = self.trials.get(trial).and_then(|trial| Some(&trial.pairs.first()?[0])).unwrap_or(samples[0].1);
            if !is_plain && !self.varying.contains(&trial) && !self.objective.agree(sample, first) {
                self.varying.insert(trial);
            }
            self.slowest_ms = self.slowest_ms.max(sample.ms);
        }
        Ok(())
    }

    /// The trials that were made on this machine.
    pub(super) fn own(&self) -> impl Iterator<Item = TrialId> {
        (0..self.trials.len()).filter(|trial| !self.borrowed.contains_key(trial))
    }

    pub(crate) fn find(&self, config: &Config) -> Option<TrialId> {
        self.own().find(|&trial| self.trials[trial].config == *config)
    }

    /// A working trial's cost over the default's, as screened.
    pub(crate) fn score(&self, id: TrialId) -> Option<f64> {
        let trial = &self.trials[id];
        match id {
            _ if trial.failure.is_some() => None,
            _ if trial.pairs.is_empty() => self.borrowed.get(&id)?.1,
            DEFAULT => Some(1.0),
            _ => Some(self.score_of(&trial.pairs, 0)),
        }
    }

    /// This machine's working trials, from the most promising: those that lasted longer in the race, then the faster.
    pub(crate) fn ranking(&self) -> Vec<TrialId> {
        let mut screened: Vec<_> = self.unraced().collect();
        let scores = |trial: TrialId| {
            (1..self.objective.goals.len()).map(move |goal| self.score_of(&self.trials[trial].pairs, goal))
        };
        // The other goals break ties, so that what is stored is on the front.
        screened.sort_by(|a, b| {
            a.1.total_cmp(&b.1).then_with(|| scores(a.0).partial_cmp(scores(b.0)).unwrap_or(Ordering::Equal))
        });
        self.race_ranking().into_iter().chain(screened.into_iter().map(|(trial, _)| trial)).collect()
    }

    /// The start of the ranking: those that were in the race.
    pub(crate) fn race_ranking(&self) -> Vec<TrialId> {
        let mut raced: BTreeMap<TrialId, Vec<f64>> = BTreeMap::new();
        let last: BTreeSet<_> = self.race.iter().last().into_iter().flatten().map(|(trial, _)| trial).collect();
        for round in self.race.iter() {
            // Normalise each round by the survivors' median, since only they ran in every round.
            let survivors = round.iter().filter(|(trial, _)| last.contains(trial));
            let pace = median(&survivors.map(|(_, sample)| self.log_cost(sample)).collect::<Vec<_>>());
            for (trial, sample) in round.iter().filter(|(trial, _)| *trial != DEFAULT) {
                raced.entry(*trial).or_default().push(self.log_cost(sample) - pace);
            }
        }
        raced.retain(|&trial, _| self.score(trial).is_some());
        let mut standings: Vec<_> =
            raced.iter().map(|(&trial, logs)| (logs.len(), trimmed_mean(logs), trial)).collect();
        standings.sort_by(|a, b| b.0.cmp(&a.0).then(a.1.total_cmp(&b.1)));
        standings.into_iter().map(|(.., trial)| trial).collect()
    }

    /// The trials that did not race, with their scores. That includes the default, which races only as a reference.
    fn unraced(&self) -> impl Iterator<Item = (TrialId, f64)> {
        let unraced = self.own().filter(|&trial| trial == DEFAULT || self.race.samples(trial).next().is_none());
        unraced.filter_map(|trial| Some((trial, self.score(trial)?)))
    }

    /// The cost of `other` over that of `trial` in the race.
    pub(crate) fn raced_speedup(&self, trial: TrialId, other: TrialId) -> Option<Ratio> {
        Ratio::of_noisy(&self.log_speedups(&self.race, trial, other))
    }

    /// The cost of `other` over that of `trial` in the confirming processes, each of which counts once.
    pub(crate) fn confirmed_speedup(&self, trial: TrialId, other: TrialId) -> Option<Ratio> {
        Ratio::of_independent(&self.confirmed_logs(trial, other))
    }

    /// The logarithm of that ratio in each process.
    pub(crate) fn confirmed_logs(&self, trial: TrialId, other: TrialId) -> Vec<f64> {
        let logs = self.finished.iter().map(|process| self.log_speedups(&self.processes[process], trial, other));
        logs.filter(|logs| !logs.is_empty()).map(|logs| trimmed_mean(&logs)).collect()
    }

    fn log_speedups(&self, rounds: &Rounds, trial: TrialId, other: TrialId) -> Vec<f64> {
        rounds.pairs(trial, other).map(|pair| -self.log_ratio(pair, 0, self.scales[0])).collect()
    }

    /// A working trial's cost over the default's, from the last stage that it reached: a race undoes a lucky screening.
    pub(crate) fn relative_time(&self, trial: TrialId) -> Option<f64> {
        let screened = self.score(trial)?;
        let later = self.confirmed_speedup(trial, DEFAULT).or_else(|| self.raced_speedup(trial, DEFAULT));
        Some(rounded(later.map_or(screened, |speedup| speedup.value.recip())))
    }

    /// Whether all the planned processes have finished.
    pub(crate) fn is_compared(&self) -> bool {
        self.plan.is_some_and(|plan| self.finished.len() >= plan.processes)
    }

    /// Whether there were as many trials as the search space has configurations.
    pub(crate) fn has_tried_all(&self, info: &ProblemInfo) -> bool {
        info.size.is_some_and(|size| self.trials.len() as u64 >= size)
    }

    /// Whether the run has no more to do for this problem.
    pub(crate) fn is_done(&self) -> bool {
        self.outcome.is_some() || self.is_searched
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let unstored =
            if self.is_searched && self.is_infeasible() { Verdict::Infeasible } else { Verdict::Unconfirmed };
        self.outcome.map_or(unstored, |outcome| outcome.verdict)
    }

    /// Whether the default has been rejected, and no other trial works.
    pub(crate) fn is_infeasible(&self) -> bool {
        self.rejects_default() && self.own().all(|trial| self.score(trial).is_none())
    }

    pub(crate) fn rejects_default(&self) -> bool {
        self.trials.first().is_some_and(Trial::is_rejected)
    }

    /// Whether a confirmed `speedup` is certain, and large enough to act on. Any gain is large enough if it is exact,
    /// or if the goal has no ratios to judge its size by.
    pub(crate) fn is_win(&self, speedup: Ratio) -> bool {
        let is_exact = !self.objective.goals[0].is_time() && speedup.high - speedup.low < 1e-12;
        speedup.is_win() || speedup.low > 1.0 && (is_exact || !self.has_ratios())
    }

    pub(crate) fn outcome_of(&self, stored: TrialId, speedup: Ratio) -> Outcome {
        let unbeaten = if self.rejects_default() { Verdict::Feasible } else { Verdict::Tie };
        Outcome { stored, speedup, verdict: if self.is_win(speedup) { Verdict::Faster } else { unbeaten } }
    }

    /// Why the result is unverified, if it is: known from the `info`, or found out by the run.
    pub(crate) fn doubt(&self, info: &ProblemInfo) -> Option<Doubt> {
        info.doubt().or_else(|| self.probe?.doubt).or_else(|| self.plan?.doubt)
    }

    /// What is stored or, until then, what looks best; with its speed-up over the default.
    pub(crate) fn best(&self) -> Option<(TrialId, f64)> {
        if let Some(outcome) = self.outcome {
            return Some((outcome.stored, outcome.speedup.value));
        }
        let screened = || self.unraced().min_by(|a, b| a.1.total_cmp(&b.1)).map(|(trial, _)| trial);
        let leader = self.race_ranking().first().copied().or_else(screened)?;
        let speedup = self.raced_speedup(leader, DEFAULT).map_or(1.0 / self.score(leader)?, |ratio| ratio.value);
        Some(if speedup > 1.0 || self.rejects_default() { (leader, speedup) } else { (DEFAULT, 1.0) })
    }
}

fn time(ms: f64) -> Result<(), &'static str> {
    seconds(ms).ok().filter(|&ms| ms > 0.0).map(drop).ok_or("a sample in it is out of range")
}
