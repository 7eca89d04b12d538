//! One session of a run, which lasts until the run ends or is stopped. It gives the stages the executor and the
//! journal, for one problem at a time. Times are in seconds of budget.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::disk_space::DiskSpace;
use super::timeouts::Pace;
use super::{Observer, Stage, Store, TuningLoop, commit, timeouts};
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::engine::journal::{Caller, Event, Handling, History, Journal, Probe, ProblemInfo, Progress, TrialId};
use crate::engine::measure::{ClockRates, Executor, Failure, Fault, Reply, Request, Status};
use crate::engine::objective::Evaluator;

/// The share of the budget, and the most seconds, kept for writing the reports.
const REPORT_SHARE: f64 = 0.01;
const REPORT_S: f64 = 1.0;

/// Why the work on a problem cannot go on.
#[derive(Debug)]
pub(super) enum Stop {
    OutOfTime,
    Interrupted,
    /// No trial meets the requirements.
    Infeasible,
    Fatal(Error),
    /// The disk was full after `config` failed, so the variant is not blamed.
    DiskFull {
        message: String,
        config: Option<Config>,
    },
}

/// A measurement, or what is wrong with the variant; neither stops the run.
pub(super) type Measured<T> = Result<Result<T, Failure>, Stop>;

pub(super) struct Session<'a> {
    executor: &'a mut dyn Executor,
    journal: &'a mut Journal,
    observer: &'a mut dyn Observer,
    pub store: &'a mut dyn Store,
    pub max_rounds: usize,
    pub rng: Xoshiro256PlusPlus,
    disk_space: DiskSpace,
    /// The budget that earlier sessions spent.
    earlier_s: f64,
    deadline: f64,
    problem: usize,
    /// The problem that the executor's process was started for.
    running: Option<usize>,
    /// Whether that process has served more than one block of samples.
    is_reused: bool,
    /// The best score of the current problem. Time-outs are scaled by it.
    pub best: f64,
    /// The longest verifying call of the current problem, which the journal may not have yet.
    pub slowest_ms: f64,
    /// The compiled objective of each problem that has metrics.
    pub evaluators: HashMap<usize, Evaluator>,
    pub clock_rates: ClockRates,
    /// The seconds that the problems for which the budget was too small would need.
    lacking_s: f64,
    /// What this session has compiled, for which problem.
    compiled: HashSet<(usize, Config)>,
}

impl<'a> Session<'a> {
    pub(super) fn new(tuner: TuningLoop<'a>, budget: Duration) -> Result<Self> {
        let TuningLoop { executor, journal, observer, store, max_rounds, .. } = tuner;
        let (history, budget_s) = (journal.history(), budget.as_secs_f64());
        let (earlier_s, resumed) = (history.spent_s, history.spent_s > 0.0 || history.budget_s != budget_s);
        let rng = Xoshiro256PlusPlus::seed_from_u64(history.header.seed ^ earlier_s.to_bits());
        let deadline = budget_s - (REPORT_SHARE * budget_s).min(REPORT_S);
        let mut session = Self {
            disk_space: DiskSpace::new(journal),
            executor,
            journal,
            observer,
            store,
            max_rounds,
            rng,
            earlier_s,
            deadline,
            problem: 0,
            running: None,
            is_reused: false,
            best: 1.0,
            slowest_ms: 0.0,
            evaluators: HashMap::new(),
            clock_rates: ClockRates::default(),
            lacking_s: 0.0,
            compiled: HashSet::new(),
        };
        if resumed {
            session.write(Event::Resumed { budget_s, run: Some(Box::new(session.history().header.run.clone())) })?;
        }
        Ok(session)
    }

    pub(super) fn now(&self) -> f64 {
        self.earlier_s + self.executor.now().as_secs_f64()
    }

    pub(super) fn time_left(&self) -> f64 {
        (self.deadline - self.now()).max(0.0)
    }

    /// Does `work`, which runs out of time at `end` at the latest.
    pub(super) fn until<T>(&mut self, end: f64, work: impl FnOnce(&mut Self) -> Result<T, Stop>) -> Result<T, Stop> {
        let deadline = self.deadline;
        self.deadline = deadline.min(end);
        let result = work(self);
        self.deadline = deadline;
        result
    }

    /// Does `work`, cutting it short at `end`.
    pub(super) fn at_the_latest(
        &mut self,
        end: f64,
        work: impl FnOnce(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        match self.until(end, work) {
            Err(Stop::OutOfTime) if end < self.deadline => Ok(()),
            result => result,
        }
    }

    pub(super) fn turn_to(&mut self, problem: usize) {
        (self.problem, self.best, self.slowest_ms) = (problem, 1.0, 0.0);
    }

    /// Sets how the present problem is handled, which the journal does not keep.
    pub(super) fn set_handling(&mut self, handling: Handling) {
        self.journal.set_handling(self.problem, handling);
    }

    pub(super) fn problem(&self) -> usize {
        self.problem
    }

    pub(super) fn history(&self) -> &History {
        self.journal.history()
    }

    pub(super) fn info(&self) -> &ProblemInfo {
        &self.history().header.problems[self.problem]
    }

    pub(super) fn progress(&self) -> &Progress {
        &self.history().problems[self.problem]
    }

    /// Records an event of the run.
    pub(super) fn write(&mut self, event: Event) -> Result<()> {
        self.journal.append(self.now(), None, event)
    }

    /// Records an event of the present problem.
    pub(super) fn record(&mut self, event: Event) -> Result<(), Stop> {
        // The cache comes first, since a resumed run does not try again what the journal has as failed.
        match &event {
            Event::Screened { config, failure: Some(failure), .. } => commit::withdraw(self, config.clone(), failure)?,
            Event::Failed { trial, failure } => {
                commit::withdraw(self, self.progress().trials[*trial].config.clone(), failure)?
            }
            _ => {}
        }
        Ok(self.journal.append(self.now(), Some(self.problem), event)?)
    }

    pub(super) fn note(&mut self, note: String) -> Result<(), Stop> {
        if !self.history().notes.contains(&note) {
            self.observer.note(&note);
            self.write(Event::Noted { note })?;
        }
        Ok(())
    }

    pub(super) fn caller(&self) -> Caller {
        self.history().header.run.caller
    }

    /// Says that the budget was too small for a problem, which needs about this long.
    pub(super) fn lacks(&mut self, seconds: f64) {
        self.lacking_s += seconds;
    }

    /// A budget with which resuming should finish the run, if this one was too small.
    pub(super) fn needed_budget_s(&self) -> Option<f64> {
        (self.lacking_s > 0.0).then(|| (1.2 * (self.now().max(self.history().budget_s) + self.lacking_s)).ceil())
    }

    /// A note that is not for the report.
    pub(super) fn tell(&mut self, note: &str) {
        self.observer.note(note);
    }

    pub(super) fn leave_out(&mut self, reason: String) -> Result<(), Stop> {
        self.observer
            .note(&format!("{} is left out: {reason}", self.journal.history().header.problems[self.problem].title));
        self.record(Event::LeftOut { reason })
    }

    pub(super) fn show(&mut self, stage: Stage) {
        self.observer.progress(self.journal.history(), self.problem, stage);
    }

    /// Begins a new block of samples. That takes a fresh process, unless the run keeps its worker.
    pub(super) fn next_block(&mut self) -> Result<(), Stop> {
        if !(self.history().header.keeps_worker && self.is_ready()) {
            return self.restart();
        }
        self.is_reused = true;
        self.executor.rest(self.on_executor_clock(self.deadline));
        Ok(())
    }

    /// Whether a check may have met what other variants left in memory, with no fresh process to follow.
    pub(super) fn may_hold_leftovers(&self) -> bool {
        self.history().header.in_process || self.is_reused
    }

    fn is_ready(&self) -> bool {
        self.executor.is_running() && self.running == Some(self.problem)
    }

    /// Moves to a fresh process.
    pub(super) fn restart(&mut self) -> Result<(), Stop> {
        (self.running, self.is_reused) = (None, false);
        if self.time_left() == 0.0 {
            return Err(Stop::OutOfTime);
        }
        let (key, deadline) = (self.info().key.clone(), self.on_executor_clock(self.deadline));
        let started = self.executor.start(self.problem, &key, deadline);
        match if self.executor.was_killed() { self.executor.start(self.problem, &key, deadline) } else { started } {
            Ok(()) => self.running = Some(self.problem),
            Err(Fault::Failed(failure)) => {
                return Err(
                    Error::failed(format!("{} could not be set up: {}", self.info().title, failure.detail)).into()
                );
            }
            Err(Fault::Late) => return Err(Stop::OutOfTime),
            Err(Fault::Interrupted) => return Err(Stop::Interrupted),
        }
        Ok(())
    }

    /// The present problem's probe, with the longest build of any. Its own may have been done for another problem.
    fn probe(&self) -> Option<Probe> {
        let builds = self.history().problems.iter().filter_map(|progress| Some(progress.probe?.build_s));
        Some(Probe { build_s: builds.fold(0.0, f64::max), ..self.progress().probe? })
    }

    /// Compiles `configs` together, unless all are compiled already. Only a failure of the first is reported.
    pub(super) fn compile(&mut self, configs: &[Config]) -> Measured<()> {
        let is_done = |config: &Config| self.compiled.contains(&(self.problem, config.clone()));
        if self.info().handling.compilers == 0 || configs.iter().all(is_done) {
            return Ok(Ok(()));
        }
        let limit = timeouts::to_compile(self.probe(), self.time_left());
        let timeout = limit.and_then(|limit| Duration::try_from_secs_f64(limit).ok());
        let allowed = limit.filter(|_| self.info().handling.just_in_time).unwrap_or(f64::INFINITY);
        let compiled = self.exchange(Request::Compile(configs.to_vec(), timeout), allowed)?;
        self.compiled.extend(compiled.is_ok().then(|| (self.problem, configs[0].clone())));
        Ok(compiled.map(drop))
    }

    pub(super) fn ask(&mut self, request: Request) -> Measured<Reply> {
        if let Some(config) = request.config()
            && let Err(failure) = self.compile(std::slice::from_ref(config))?
        {
            return Ok(Err(failure));
        }
        let slowest_s = self.slowest_ms.max(self.progress().slowest_ms) / 1e3;
        let pace = if self.is_patient() { Pace::Slowest(slowest_s) } else { Pace::Best(self.best) };
        let allowed = timeouts::to_answer(&request, self.info(), self.probe(), pace, self.time_left());
        self.exchange(request, allowed)
    }

    /// Whether slow variants matter too.
    fn is_patient(&self) -> bool {
        !self.info().objective.is_plain() || self.history().header.comparison.is_some()
    }

    fn exchange(&mut self, request: Request, allowed: f64) -> Measured<Reply> {
        let reply = self.exchange_awake(&request, allowed)?;
        // Something else may have killed the worker, so blame the variant only if it happens twice.
        if reply.is_err() && self.executor.was_killed() { self.exchange_awake(&request, allowed) } else { Ok(reply) }
    }

    /// Asks again if the run was suspended meanwhile, since the worker's clock went on.
    fn exchange_awake(&mut self, request: &Request, allowed: f64) -> Measured<Reply> {
        loop {
            let suspended = self.executor.suspended();
            let reply = self.exchange_once(request.clone(), allowed)?;
            if self.executor.suspended() == suspended {
                return Ok(reply);
            }
        }
    }

    fn exchange_once(&mut self, request: Request, allowed: f64) -> Measured<Reply> {
        if !self.is_ready() {
            self.restart()?;
        }
        let limit = self.now() + allowed;
        let config =
            if let Request::Compile(configs, _) = &request { configs.first() } else { request.config() }.cloned();
        match self.executor.ask(request, self.on_executor_clock(limit.min(self.deadline))) {
            Ok(reply) => Ok(Ok(reply)),
            Err(Fault::Failed(failure)) => {
                self.disk_space.check(self.info(), config.as_ref(), &failure)?;
                // Use a fresh worker next. The variant may have damaged the reference data, or left something running.
                // A kept worker restores its data itself, and replacing it for each wrong answer would use up the budget.
                let is_kept = failure.status == Status::Wrong && self.history().header.keeps_worker;
                self.running = self.running.filter(|_| is_kept || failure.status == Status::BuildFailed);
                Ok(Err(failure))
            }
            Err(Fault::Late) if limit < self.deadline => {
                let why = if self.is_patient() {
                    "more than the budget can spare"
                } else {
                    "far behind the best or past `timeout`"
                };
                Ok(Err(Failure::new(Status::TimedOut, format!("no answer in {allowed:.1} s, which is {why}"))))
            }
            Err(Fault::Late) => Err(Stop::OutOfTime),
            Err(Fault::Interrupted) => Err(Stop::Interrupted),
        }
    }

    /// Asks for a figure that the run can do without. If it cannot be measured, a note says why.
    pub(super) fn ask_extra(&mut self, request: Request) -> Result<Reply, Stop> {
        match self.ask(request.clone())? {
            Ok(Reply::Unmeasured(why)) | Err(Failure { detail: why, .. }) => {
                self.note(request.unmeasured(&why)).map(|()| Reply::Done)
            }
            Ok(reply) => Ok(reply),
        }
    }

    pub(super) fn works(&self, trial: TrialId) -> bool {
        self.progress().score(trial).is_some()
    }

    fn on_executor_clock(&self, time: f64) -> Duration {
        Duration::try_from_secs_f64(time - self.earlier_s).unwrap_or_default()
    }
}
