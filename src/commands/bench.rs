//! Timing one configuration.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::prepared::Prepared;
use super::worker::{Client, WorkerOptions};
use crate::base::error::Result;
use crate::engine::kernel::Choice;
use crate::engine::measure::{Batch, Doubt, Floor, OnDevice, Reply, Request};
use crate::engine::run::scratch::Scratch;
use crate::engine::stats::{median, quantile};

/// Sampling is split into this many periods, and the floor is measured after each.
const PERIODS: u32 = 5;
const PERIOD: Duration = Duration::from_millis(200);

pub(crate) struct Timing {
    pub median_ms: f64,
    pub quartiles_ms: [f64; 2],
    pub samples: usize,
    pub floor: Option<Floor>,
    pub on_device: Option<OnDevice>,
    /// Why the answer is unverified, if it is.
    pub doubt: Option<Doubt>,
    pub notes: BTreeSet<String>,
}

/// Checks and times the configuration that `--config` names.
pub(crate) fn run(prepared: &Prepared, wanted: Option<&str>, options: &WorkerOptions) -> Result<(Choice, Timing)> {
    let (choice, info, scratch) = (prepared.choose(wanted)?.0, &prepared.workload.task.info, Scratch::temporary()?);
    let config = &choice.config;
    let mut client = Client::new(&prepared.workload.worker.building_in(scratch.path()), options);
    let doubt = prepared.verify(&mut client, config)?;
    let batch = info.batch(client.sample(config, Batch::SINGLE)?);

    let (mut samples, mut floors, mut notes) = (Vec::new(), Vec::new(), BTreeSet::new());
    let mut extra = |client: &mut Client, request: Request| {
        let reply = client.ask(request.clone())?.ok();
        if let Some(Reply::Unmeasured(why)) = &reply {
            notes.insert(request.unmeasured(why));
        }
        Result::<_>::Ok(reply)
    };
    for _ in 0..PERIODS {
        let began = Instant::now();
        while began.elapsed() < PERIOD {
            samples.push(client.sample(config, batch)?);
        }
        if let Some(Reply::Floor(floor)) = extra(&mut client, Request::Floor)? {
            floors.push(floor);
        }
    }
    let on_device = match extra(&mut client, Request::OnDevice(config.clone()))? {
        Some(Reply::OnDevice(facts)) => Some(facts),
        _ => None,
    };
    notes.extend(client.clock_rates.note());
    prepared.check_timed(&mut client, config, median(&samples))?;
    let timing = Timing {
        median_ms: median(&samples),
        quartiles_ms: [0.25, 0.75].map(|share| quantile(&samples, share)),
        samples: samples.len(),
        floor: Floor::lowest(&floors),
        on_device,
        doubt,
        notes,
    };
    Ok((choice, timing))
}
