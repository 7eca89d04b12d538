//! Taking samples, and judging whether their times can be true.

use rand::seq::SliceRandom;

use super::session::{Measured, Session, Stop};
use crate::base::config::{Config, Named};
use crate::base::error::Error;
use crate::engine::journal::{DEFAULT, Event, MinPlausibleTime, Round, TrialId};
use crate::engine::measure::{Batch, Doubt, Failure, Reply, Request, TIME};
use crate::engine::stats::rounded;

impl Session<'_> {
    /// Verifies a variant that has been timed, if it could have gone wrong since its first call.
    pub(super) fn verify_again(&mut self, config: &Config) -> Measured<()> {
        if self.info().handling.stateful {
            return Ok(self
                .ask(Request::Verify(config.clone()))?
                .map(drop)
                .map_err(|failure| failure.within("on a later call")));
        }
        Ok(Ok(()))
    }

    /// The milliseconds of a call, to the precision that means anything.
    pub(super) fn time(&mut self, request: Request) -> Measured<f64> {
        Ok(self.time_and_doubt(request)?.map(|(ms, _)| ms))
    }

    /// The same, with what the call's check left in doubt.
    pub(super) fn time_and_doubt(&mut self, request: Request) -> Measured<(f64, Option<Doubt>)> {
        let (ms, doubt) = match self.ask(request)? {
            Ok(Reply::Measured(measurement)) => (measurement.get(TIME)?, None),
            Ok(Reply::Verified { measurement, doubt }) => (measurement.get(TIME)?, doubt),
            Ok(other) => return Err(Error::failed(format!("a worker answered {other:?} in place of a time")).into()),
            Err(failure) => return Ok(Err(failure)),
        };
        let stands = |doubt: &Doubt| *doubt != Doubt::Leftovers || self.may_hold_leftovers();
        Ok(Ok((rounded(ms.max(1e-9)), doubt.filter(stands))))
    }

    pub(super) fn sample(&mut self, config: &Config) -> Measured<f64> {
        let batch = self.progress().probe.map_or(Batch::SINGLE, |probe| probe.batch);
        let sample = self.time(Request::Sample(config.clone(), batch))?;
        // The default was judged once, when it was probed.
        Ok(if *config == self.info().default { sample } else { sample.and_then(|ms| self.plausible(ms)) })
    }

    pub(super) fn plausible(&self, ms: f64) -> Result<f64, Failure> {
        self.min_time().map_or(Ok(()), |min_time| min_time.check(ms)).and(Ok(ms))
    }

    /// The limit on plausible times, unless it has yielded to the default.
    pub(super) fn min_time(&self) -> Option<&MinPlausibleTime> {
        let is_clear =
            |min_time: &MinPlausibleTime| self.progress().probe.is_some_and(|probe| probe.call_ms > 2.0 * min_time.ms);
        self.info().handling.min_time.as_ref().filter(|min_time| !min_time.is_advisory || is_clear(min_time))
    }

    /// A sample of the default. An earlier variant may have damaged the process, so it gets a second chance.
    pub(super) fn sample_default(&mut self) -> Result<f64, Stop> {
        let default = self.info().default.clone();
        if let Ok(ms) = self.sample(&default)? {
            return Ok(ms);
        }
        self.restart()?;
        self.sample(&default)?.map_err(|failure| self.default_failed(&failure))
    }

    pub(super) fn default_failed(&self, failure: &Failure) -> Stop {
        let (title, status) = (&self.info().title, failure.status.name());
        let default = if self.info().cases.is_empty() { "the default configuration" } else { "the baseline" };
        Error::failed(format!("{default} failed on {title} ({status}): {}", failure.detail)).into()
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
                Err(failure) => return self.record(Event::Failed { trial, failure }).map(|()| None),
            }
        }
        Ok(Some(round))
    }
}
