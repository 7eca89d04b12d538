//! The timing loop: one kernel, answering one request at a time.

use std::collections::HashMap;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::observe::observe;
use super::protocol::{Batch, CARRY_OVER_MS, Reply, Request};
use super::usage::{MemoryWatch, cpu_ms};
use super::{CPU_TIME, ERROR, Failure, Harness, Measurement, Metrics, PEAK_MEMORY, Status, process_tree};
use crate::base::config::Config;
use crate::engine::stats::rounded;

/// A batch is cut short for a variant whose calls would make it longer than this.
const LONGEST_BATCH_MS: f64 = 16.0;
/// This many built variants are enough for a whole race. There is a limit because each may hold buffers of its own.
const MAX_VARIANTS_KEPT: usize = 40;

/// Answers a worker's requests, whatever the type of its harness.
pub(crate) type Responder<'a> = Box<dyn FnMut(Request) -> Result<Reply, Failure> + 'a>;

pub(crate) fn responder<'a>(harness: impl Harness + 'a) -> Responder<'a> {
    let mut runner = Runner::new(harness);
    Box::new(move |request| runner.answer(request))
}

pub(crate) struct Runner<H: Harness> {
    harness: H,
    /// The variants that have been built and run in this process, each with the wall time of its last call.
    warm: HashMap<Config, (H::Variant, f64)>,
    /// Whether the present request asks for all metrics.
    is_metered: bool,
    /// Each variant's peak memory and error. Measuring them disturbs the next call, so only a verifying call does.
    verified: HashMap<Config, Metrics>,
}

impl<H: Harness> Runner<H> {
    pub(crate) fn new(harness: H) -> Self {
        Self { harness, warm: HashMap::new(), is_metered: false, verified: HashMap::new() }
    }

    pub(crate) fn answer(&mut self, request: Request) -> Result<Reply, Failure> {
        self.is_metered = false;
        catch_unwind(AssertUnwindSafe(|| self.dispatch(request))).unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Failure::crashed(format!("it panicked: {}", message.unwrap_or("no message"))))
        })
    }

    pub(super) fn forget_variants(&mut self) {
        self.warm.clear();
        self.verified.clear();
    }

    fn dispatch(&mut self, request: Request) -> Result<Reply, Failure> {
        match request {
            Request::Compile(configs, timeout) => self.harness.compile(&configs, timeout).map(|()| Reply::Done),
            Request::CodeBytes(config) => Ok(self.harness.code_bytes(&config).map_or(Reply::Done, Reply::Bytes)),
            Request::OnDevice(config) => {
                let facts = self.warm.get(&config).and_then(|(variant, _)| self.harness.on_device(variant));
                Ok(Reply::of_extra(facts, Reply::OnDevice))
            }
            Request::Verify(config) => self.verify(config),
            Request::VerifyFirst(config) => self.verify_first(config),
            Request::Sample(config, batch) => {
                let (measurement, wall_ms) = self.sample(config, batch)?;
                Ok(Reply::Measured { measurement, wall_ms, rates: self.harness.take_clock_rates() })
            }
            Request::Metered { request, judges_error, watches_memory } => {
                if let Some(config) = request.config().filter(|_| watches_memory) {
                    self.verified.remove(config);
                }
                self.is_metered = true;
                if judges_error {
                    self.harness.accept_any_error();
                }
                self.dispatch(*request)
            }
            Request::CheckElsewhere(config) => self.harness.check_elsewhere(&config).map(|()| Reply::Done),
            Request::Floor => Ok(Reply::of_extra(self.harness.floor(), Reply::Floor)),
            Request::Ping => Ok(Reply::Done),
            Request::Repeat(config, calls) => {
                let variant = self.variant(&config)?;
                self.calls(&variant, calls)?;
                self.keep(config, variant, f64::INFINITY);
                Ok(Reply::Done)
            }
            Request::Observe(config, calls) => {
                let variant = self.variant(&config)?;
                self.time(&variant, 1)?;
                let observation = observe(&mut |calls| self.calls(&variant, calls).map(drop), calls.max(1))?;
                Ok(Reply::Observed(Box::new(observation)))
            }
            #[cfg(feature = "cli")]
            Request::VerifyStrictly(config, strictness) => {
                self.harness.verify_strictly(&config, strictness)?;
                Ok(Reply::Verified { measurement: Measurement::default(), doubt: self.harness.doubt() })
            }
            #[cfg(feature = "cli")]
            Request::ShareAnswer => self.harness.share_answer().map(|()| Reply::Done),
            #[cfg(feature = "cli")]
            Request::Dump(folder) => {
                let mut dump = super::strict::Dump::new(folder.into());
                Ok(Reply::Dumped(self.harness.dump(&mut dump).map(|()| dump.files).map_err(|why| why.to_string())))
            }
        }
    }

    fn variant(&mut self, config: &Config) -> Result<H::Variant, Failure> {
        self.warm.remove(config).map_or_else(|| self.harness.build(config), |(variant, _)| Ok(variant))
    }

    pub(crate) fn verify(&mut self, config: Config) -> Result<Reply, Failure> {
        self.harness.take_reference()?;
        self.verify_first(config)
    }

    fn verify_first(&mut self, config: Config) -> Result<Reply, Failure> {
        let variant = self.variant(&config)?;
        self.harness.poison();
        let memory = self.is_metered.then(MemoryWatch::start).flatten();
        let (mut measurement, wall_ms) = self.time(&variant, 1)?;
        let mut once =
            Metrics::from_iter(memory.and_then(MemoryWatch::peak_bytes).map(|bytes| (PEAK_MEMORY.into(), bytes)));
        self.add_own_metrics(&mut measurement)?;
        if self.is_metered {
            // The error of an earlier variant must not count against this one.
            self.harness.take_error();
        }
        self.harness.check()?;
        if self.is_metered {
            once.extend(self.harness.take_error().map(|error| (ERROR.into(), error.min(f64::MAX))));
            measurement.others = once.clone().into_iter().chain(measurement.others).collect();
            self.verified.insert(config.clone(), once);
        }
        self.keep(config, variant, wall_ms);
        Ok(Reply::Verified { measurement, doubt: self.harness.doubt() })
    }

    /// The mean of a call in one batch, and its time by the wall clock.
    pub(crate) fn sample(&mut self, config: Config, batch: Batch) -> Result<(Measurement, f64), Failure> {
        if self.is_metered && H::WARMS_UP && !self.verified.contains_key(&config) {
            self.verify(config.clone())?;
        }
        let known = self.warm.remove(&config);
        let lead_in =
            known.as_ref().map_or(H::WARMS_UP, |(_, wall_ms)| batch.lead_in && *wall_ms < 2.0 * CARRY_OVER_MS);
        let (variant, mut wall_ms) =
            known.map_or_else(|| self.harness.build(&config).map(|new| (new, f64::INFINITY)), Ok)?;
        if lead_in {
            wall_ms = wall_ms.min(self.time(&variant, 1)?.1);
        }
        let (mut measurement, wall_ms) =
            self.time(&variant, batch.calls.min((LONGEST_BATCH_MS / wall_ms) as u32).max(1))?;
        measurement.others.extend(self.verified.get(&config).filter(|_| self.is_metered).cloned().unwrap_or_default());
        self.add_own_metrics(&mut measurement)?;
        self.keep(config, variant, wall_ms);
        if measurement.ms > 0.0 {
            Ok((measurement, wall_ms))
        } else {
            Err(Failure::new(Status::Implausible, "the call took no time at all"))
        }
    }

    /// Adds the metrics that the harness has. They replace any of the same name.
    fn add_own_metrics(&mut self, measurement: &mut Measurement) -> Result<(), Failure> {
        for (name, value) in if self.is_metered { self.harness.metrics()? } else { Metrics::new() } {
            if !value.is_finite() {
                return Err(Failure::wrong(format!("the metric `{name}` is {value}, and must be a finite number")));
            }
            measurement.others.insert(name, value);
        }
        Ok(())
    }

    /// The milliseconds per call, by the kernel's own clock if it has one, and by the wall clock.
    fn time(&mut self, variant: &H::Variant, calls: u32) -> Result<(Measurement, f64), Failure> {
        self.harness.prepare();
        let cpu_at_start = self.is_metered.then(cpu_ms).flatten();
        let start = Instant::now();
        let reported = self.calls(variant, calls)?;
        let wall = start.elapsed();
        let cpu =
            cpu_at_start.and_then(|before| Some((CPU_TIME.into(), rounded((cpu_ms()? - before) / f64::from(calls)))));
        let [ms, wall_ms] = [reported.unwrap_or(wall), wall].map(|time| time.as_secs_f64() * 1e3 / f64::from(calls));
        Ok((Measurement { ms, others: Metrics::from_iter(cpu) }, wall_ms))
    }

    /// Makes the calls, and adds up any times that the kernel reports.
    fn calls(&mut self, variant: &H::Variant, calls: u32) -> Result<Option<Duration>, Failure> {
        let mut reported: Option<Duration> = None;
        for _ in 0..calls {
            // Unable to know the variant or the data, the compiler cannot hoist work out of this loop.
            if let Some(own) = black_box(&mut self.harness).run(black_box(variant))? {
                reported = Some(own.saturating_add(reported.unwrap_or_default()));
            }
            process_tree::end_if_forked();
        }
        Ok(reported)
    }

    fn keep(&mut self, config: Config, variant: H::Variant, wall_ms: f64) {
        if self.warm.len() >= MAX_VARIANTS_KEPT {
            self.warm.clear();
        }
        self.warm.insert(config, (variant, wall_ms));
    }
}
