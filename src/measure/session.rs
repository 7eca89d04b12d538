//! The timing loop: one kernel, answering one request at a time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::kernel::{Failure, Floor, Kernel, Status};
use crate::config::Config;

/// A sample is at least this long, so that the clock's precision and one interrupt are small beside it.
const SHORTEST_SAMPLE_MS: f64 = 2.0;
/// A call shorter than this feels what the previous variant left in the caches.
const CARRY_OVER_MS: f64 = 20.0;
const MOST_VARIANTS_KEPT: usize = 256;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Builds a variant, runs it once on poisoned outputs, and checks it.
    Verify(Config),
    Sample(Config, Batch),
    CheckElsewhere(Config),
    Floor,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    Done,
    /// The time of one call.
    Milliseconds(f64),
    Floor(Floor),
}

/// How one sample is taken.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub calls: u32,
    /// Whether an untimed call comes first.
    pub lead_in: bool,
}

impl Batch {
    pub(crate) const SINGLE: Self = Self { calls: 1, lead_in: false };

    pub(crate) fn for_call(ms: f64) -> Self {
        Self { calls: (SHORTEST_SAMPLE_MS / ms).ceil().clamp(1.0, 1e6) as u32, lead_in: ms < CARRY_OVER_MS }
    }
}

pub(crate) struct Session<K: Kernel> {
    kernel: K,
    /// The variants that have been built and run in this process.
    warm: HashMap<Config, K::Variant>,
}

impl<K: Kernel> Session<K> {
    pub(crate) fn new(kernel: K) -> Self {
        Self { kernel, warm: HashMap::new() }
    }

    pub(crate) fn answer(&mut self, request: Request) -> Result<Reply, Failure> {
        match request {
            Request::Verify(config) => self.verify(config).map(Reply::Milliseconds),
            Request::Sample(config, batch) => self.sample(config, batch).map(Reply::Milliseconds),
            Request::CheckElsewhere(config) => self.kernel.check_elsewhere(&config).map(|()| Reply::Done),
            Request::Floor => Ok(self.kernel.floor().map_or(Reply::Done, Reply::Floor)),
        }
    }

    fn verify(&mut self, config: Config) -> Result<f64, Failure> {
        let variant = self.kernel.build(&config)?;
        self.kernel.poison();
        let ms = self.time(&variant, 1)?;
        self.kernel.check()?;
        self.keep(config, variant);
        Ok(ms)
    }

    /// The mean time of a call in one batch.
    pub(crate) fn sample(&mut self, config: Config, batch: Batch) -> Result<f64, Failure> {
        let known = self.warm.remove(&config);
        let lead_in = batch.lead_in || known.is_none();
        let variant = known.map_or_else(|| self.kernel.build(&config), Ok)?;
        if lead_in {
            self.time(&variant, 1)?;
        }
        let ms = self.time(&variant, batch.calls)?;
        self.keep(config, variant);
        if ms > 0.0 { Ok(ms) } else { Err(Failure::new(Status::Implausible, "the call took no time at all")) }
    }

    fn time(&mut self, variant: &K::Variant, calls: u32) -> Result<f64, Failure> {
        self.kernel.prepare();
        let mut reported: Option<Duration> = None;
        let start = Instant::now();
        for _ in 0..calls {
            if let Some(own) = self.kernel.run(variant)? {
                *reported.get_or_insert_default() += own;
            }
        }
        Ok(reported.unwrap_or_else(|| start.elapsed()).as_secs_f64() * 1e3 / f64::from(calls))
    }

    fn keep(&mut self, config: Config, variant: K::Variant) {
        if self.warm.len() >= MOST_VARIANTS_KEPT {
            self.warm.clear();
        }
        self.warm.insert(config, variant);
    }
}
