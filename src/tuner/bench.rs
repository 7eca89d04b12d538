//! The lab and the journal as the stages use them: one problem at a time, with times in seconds of budget.

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::{Observer, Stage};
use crate::config::{Config, Named};
use crate::error::{Error, Result};
use crate::journal::{Brief, DEFAULT, Event, History, Journal, Progress, Record, Round, TrialId};
use crate::measure::{Batch, Failure, Fault, Lab, Reply, Request, Status};
use crate::stats::rounded;

/// A variant has hung once it takes this many times the default's time, and a few seconds more.
const PATIENCE: f64 = 30.0;
const GRACE_S: f64 = 3.0;
/// The share of the budget, and the most seconds, kept for writing the reports.
const REPORT_SHARE: f64 = 0.01;
const REPORT_S: f64 = 1.0;

/// Why the work on a problem cannot go on.
#[derive(Debug)]
pub(super) enum Stop {
    OutOfTime,
    Interrupted,
    Fatal(Error),
}

/// A measurement, or what is wrong with the variant; neither stops the run.
pub(super) type Measured<T> = Result<Result<T, Failure>, Stop>;

pub(super) struct Bench<'a> {
    lab: &'a mut dyn Lab,
    journal: &'a mut Journal,
    observer: &'a mut dyn Observer,
    rng: Xoshiro256PlusPlus,
    /// The budget that earlier sittings spent.
    earlier_s: f64,
    deadline: f64,
    problem: usize,
    /// The problem that the lab's process was started for.
    running: Option<usize>,
}

impl<'a> Bench<'a> {
    pub(super) fn new(
        lab: &'a mut dyn Lab,
        journal: &'a mut Journal,
        observer: &'a mut dyn Observer,
        budget: Duration,
    ) -> Result<Self> {
        let (history, budget_s) = (journal.history(), budget.as_secs_f64());
        let (earlier_s, resumed) = (history.spent_s, history.spent_s > 0.0 || history.budget_s != budget_s);
        let rng = Xoshiro256PlusPlus::seed_from_u64(history.header.seed ^ earlier_s.to_bits());
        let deadline = budget_s - (REPORT_SHARE * budget_s).min(REPORT_S);
        let mut bench = Self { lab, journal, observer, rng, earlier_s, deadline, problem: 0, running: None };
        if resumed {
            bench.write(Record::Resumed { budget_s })?;
        }
        Ok(bench)
    }

    pub(super) fn now(&self) -> f64 {
        self.earlier_s + self.lab.now().as_secs_f64()
    }

    pub(super) fn time_left(&self) -> f64 {
        (self.deadline - self.now()).max(0.0)
    }

    pub(super) fn turn_to(&mut self, problem: usize) {
        self.problem = problem;
    }

    pub(super) fn problem(&self) -> usize {
        self.problem
    }

    pub(super) fn history(&self) -> &History {
        self.journal.history()
    }

    pub(super) fn brief(&self) -> &Brief {
        &self.history().header.problems[self.problem]
    }

    pub(super) fn progress(&self) -> &Progress {
        &self.history().problems[self.problem]
    }

    pub(super) fn write(&mut self, record: Record) -> Result<()> {
        self.journal.append(self.now(), record)
    }

    pub(super) fn record(&mut self, event: Event) -> Result<(), Stop> {
        Ok(self.write(Record::Problem(self.problem, event))?)
    }

    pub(super) fn note(&mut self, note: String) -> Result<(), Stop> {
        self.observer.note(&note);
        if !self.history().notes.contains(&note) {
            self.write(Record::Note(note))?;
        }
        Ok(())
    }

    pub(super) fn leave_out(&mut self, reason: String) -> Result<(), Stop> {
        self.observer
            .note(&format!("{} is left out: {reason}", self.journal.history().header.problems[self.problem].title));
        self.record(Event::LeftOut(reason))
    }

    pub(super) fn show(&mut self, stage: Stage) {
        self.observer.progress(self.journal.history(), self.problem, stage);
    }

    /// Moves to a fresh process.
    pub(super) fn restart(&mut self) -> Result<(), Stop> {
        self.running = None;
        if self.time_left() == 0.0 {
            return Err(Stop::OutOfTime);
        }
        match self.lab.start(self.problem, self.on_lab_clock(self.deadline)) {
            Ok(()) => self.running = Some(self.problem),
            Err(Fault::Failed(failure)) => {
                return Err(
                    Error::failed(format!("{} could not be set up: {}", self.brief().title, failure.detail)).into()
                );
            }
            Err(Fault::Late) => return Err(Stop::OutOfTime),
            Err(Fault::Interrupted) => return Err(Stop::Interrupted),
        }
        Ok(())
    }

    pub(super) fn ask(&mut self, request: Request) -> Measured<Reply> {
        if !self.lab.is_running() || self.running != Some(self.problem) {
            self.restart()?;
        }
        let usual = |probe: crate::journal::Probe| probe.verify_s + probe.call_ms / 1e3 * f64::from(probe.batch.calls);
        let allowed = self.progress().probe.map_or(f64::INFINITY, |probe| GRACE_S + PATIENCE * usual(probe));
        let limit = self.now() + allowed;
        match self.lab.ask(request, self.on_lab_clock(limit.min(self.deadline))) {
            Ok(reply) => Ok(Ok(reply)),
            Err(Fault::Failed(failure)) => Ok(Err(failure)),
            Err(Fault::Late) if limit < self.deadline => {
                Ok(Err(Failure::new(Status::TimedOut, format!("no answer in {allowed:.1} s"))))
            }
            Err(Fault::Late) => Err(Stop::OutOfTime),
            Err(Fault::Interrupted) => Err(Stop::Interrupted),
        }
    }

    /// The milliseconds of a call, to the precision that means anything.
    pub(super) fn time(&mut self, request: Request) -> Measured<f64> {
        match self.ask(request)? {
            Ok(Reply::Milliseconds(ms)) => Ok(Ok(rounded(ms.max(1e-9)))),
            Ok(other) => Err(Error::failed(format!("a worker answered {other:?} in place of a time")).into()),
            Err(failure) => Ok(Err(failure)),
        }
    }

    pub(super) fn sample(&mut self, config: &Config) -> Measured<f64> {
        let batch = self.progress().probe.map_or(Batch::SINGLE, |probe| probe.batch);
        self.time(Request::Sample(config.clone(), batch))
    }

    /// A sample of the default. An earlier variant may have damaged the process, so it gets a second chance.
    pub(super) fn sample_default(&mut self) -> Result<f64, Stop> {
        let default = self.brief().default.clone();
        if let Ok(ms) = self.sample(&default)? {
            return Ok(ms);
        }
        self.restart()?;
        self.sample(&default)?.map_err(|failure| self.default_failed(&failure))
    }

    pub(super) fn default_failed(&self, failure: &Failure) -> Stop {
        let (title, status) = (&self.brief().title, failure.status.name());
        Error::failed(format!("the default configuration failed on {title} ({status}): {}", failure.detail)).into()
    }

    /// Times `trials` once each in random order. If one fails, that is recorded and there is no round.
    pub(super) fn round(&mut self, trials: &[TrialId]) -> Result<Option<Round>, Stop> {
        let mut order = trials.to_vec();
        order.shuffle(&mut self.rng);
        let mut round = Round::new();
        for trial in order {
            let config = self.progress().trials[trial].config.clone();
            match if trial == DEFAULT { Ok(self.sample_default()?) } else { self.sample(&config)? } {
                Ok(ms) => round.push((trial, ms)),
                Err(failure) => return self.record(Event::Failed(trial, failure)).map(|()| None),
            }
        }
        Ok(Some(round))
    }

    pub(super) fn works(&self, trial: TrialId) -> bool {
        self.progress().score(trial).is_some()
    }

    fn on_lab_clock(&self, time: f64) -> Duration {
        Duration::try_from_secs_f64(time - self.earlier_s).unwrap_or_default()
    }
}
