//! Taking samples, and judging whether they can be true and whether they meet the requirements.

use rand::seq::SliceRandom;

use super::session::{Measured, Session, Stop};
use crate::base::config::{Config, Named};
use crate::base::error::Error;
use crate::engine::journal::{DEFAULT, Event, MinPlausibleTime, Round, TrialId};
use crate::engine::measure::{Batch, Doubt, ERROR, Failure, Measurement, PEAK_MEMORY, Reply, Request};
use crate::engine::objective::{Evaluator, Standard};
use crate::engine::space::variables;
use crate::engine::stats::rounded;
use crate::runtime::machine::Allowance;

impl Session<'_> {
    /// Verifies a variant that has been timed, if it could have gone wrong since its first call.
    pub(super) fn verify_again(&mut self, config: &Config) -> Measured<()> {
        if self.info().handling.stateful {
            let verified = self.measure_within_limits(Request::Verify(config.clone()))?;
            return Ok(verified.map(drop).map_err(|failure| failure.within("on a later call")));
        }
        Ok(Ok(()))
    }

    /// What a call gave, to the precision that means anything, and what its check left in doubt.
    pub(super) fn measure(&mut self, mut request: Request) -> Measured<(Measurement, Option<Doubt>)> {
        let (config, is_verifying) =
            (request.config().cloned().unwrap_or_default(), !matches!(request, Request::Sample(..)));
        let watches_memory = self.info().objective.is_metered() && self.info().objective.uses(PEAK_MEMORY);
        if let Some(evaluator) = self.evaluator()? {
            request = Request::Metered {
                request: request.into(),
                judges_error: evaluator.error_limits().next().is_some(),
                watches_memory,
            };
        }
        let (mut measurement, doubt) = match self.ask(request)? {
            Ok(Reply::Measured { measurement, rates, .. }) => {
                self.clock_rates.add(rates);
                (measurement, None)
            }
            Ok(Reply::Verified { measurement, doubt }) => (measurement, doubt),
            Ok(other) => return Err(Error::failed(format!("a worker answered {other:?} in place of a time")).into()),
            Err(failure) => return Ok(Err(failure)),
        };
        measurement.ms = rounded(measurement.ms.max(1e-9));
        if is_verifying {
            self.slowest_ms = self.slowest_ms.max(measurement.ms);
        }
        let doubt = doubt.filter(|doubt| *doubt != Doubt::Leftovers || self.may_hold_leftovers());
        let completed = match self.evaluator()? {
            Some(evaluator) => evaluator.complete(&config, measurement),
            None => Ok(measurement),
        };
        Ok(completed.map(|measurement| (measurement, doubt)))
    }

    /// The same, but it fails if the error is past a limit. The default must stay to be compared with, whatever its error.
    pub(super) fn measure_within_limits(&mut self, request: Request) -> Measured<(Measurement, Option<Doubt>)> {
        let is_default = request.config() == Some(&self.info().default);
        let measured = self.measure(request)?;
        let rejection =
            measured.as_ref().ok().filter(|_| !is_default).and_then(|(sample, _)| self.excess_error(sample));
        Ok(rejection.map_or(measured, Err))
    }

    pub(super) fn excess_error(&self, sample: &Measurement) -> Option<Failure> {
        self.evaluators.get(&self.problem())?.excess_error(sample)
    }

    fn evaluator(&mut self) -> Result<Option<&Evaluator>, Stop> {
        if self.info().objective.is_metered() && !self.evaluators.contains_key(&self.problem()) {
            let (info, allowance) =
                (self.info(), Allowance { cpus: self.history().header.cpus, ..Allowance::current(None) });
            let evaluator = Evaluator::new(&info.objective, &variables(&info.key, &allowance), &info.default)?;
            if info.objective.compares_error && info.objective.uses(ERROR) && evaluator.error_limits().next().is_none()
            {
                let remedy =
                    "to allow less accuracy, add a requirement that names nothing else, such as `error <= 1e-3`";
                self.note(format!("a variant whose `error` is outside the tolerance fails as `wrong`; {remedy}"))?;
            }
            self.evaluators.insert(self.problem(), evaluator);
        }
        Ok(self.evaluators.get(&self.problem()))
    }

    pub(super) fn sample(&mut self, config: &Config) -> Measured<Measurement> {
        let batch = self.progress().probe.map_or(Batch::SINGLE, |probe| probe.batch);
        let sample = self.measure_within_limits(Request::Sample(config.clone(), batch))?.map(|(sample, _)| sample);
        // The default was judged once, when it was probed.
        if *config == self.info().default {
            return Ok(sample);
        }
        Ok(sample.and_then(|sample| self.plausible(sample.ms).and(Ok(sample))))
    }

    pub(super) fn plausible(&self, ms: f64) -> Result<(), Failure> {
        self.min_time().map_or(Ok(()), |min_time| min_time.check(ms))
    }

    /// The limit on plausible times, unless it has yielded to the default.
    pub(super) fn min_time(&self) -> Option<&MinPlausibleTime> {
        let is_clear =
            |min_time: &MinPlausibleTime| self.progress().probe.is_some_and(|probe| probe.call_ms > 2.0 * min_time.ms);
        self.info().handling.min_time.as_ref().filter(|min_time| !min_time.is_advisory || is_clear(min_time))
    }

    /// A sample of the default. An earlier variant may have damaged the process, so it gets a second chance.
    pub(super) fn sample_default(&mut self) -> Result<Measurement, Stop> {
        let default = self.info().default.clone();
        if let Ok(sample) = self.sample(&default)? {
            return Ok(sample);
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
                Ok(sample) => round.push((trial, sample)),
                Err(failure) => return self.record(Event::Failed { trial, failure }).map(|()| None),
            }
        }
        Ok(Some(round))
    }

    /// Rejects those of the `trials` that break a requirement. The strict standard uses only the confirmation's samples.
    pub(super) fn reject(&mut self, trials: &[TrialId], standard: Standard) -> Result<(), Stop> {
        for &trial in trials {
            let progress = self.progress();
            if progress.objective.require.is_empty() || !self.works(trial) {
                continue;
            }
            let samples = match standard {
                Standard::Clearly => progress.samples(trial),
                Standard::Strictly => progress.confirming_samples(trial),
            };
            if let Some(failure) = progress.objective.rejection(&samples, standard) {
                self.record(Event::Failed { trial, failure })?;
            }
        }
        Ok(())
    }
}
