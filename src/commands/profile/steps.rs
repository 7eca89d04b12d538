//! The measurements of a profile, each on calls of its own.

use std::path::Path;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::{Profiling, outside, steady};
use crate::base::error::{Error, Result};
use crate::commands::prepared::{Prepared, Variant};
use crate::commands::worker::Client;
use crate::engine::journal::Work;
use crate::engine::measure::{Batch, Floor, Reply, Request, ceilings};
use crate::engine::report::profile::Profiled;
use crate::engine::stats::{Ratio, median};

const MIN_ROUNDS: usize = 7;
const FLOORS: usize = 5;

pub(super) fn measure(
    prepared: &Prepared,
    variants: &[Variant],
    asked: &Profiling,
    [out, builds]: [&Path; 2],
    tell: &mut dyn FnMut(&str),
) -> Result<(Vec<Profiled>, Option<Floor>)> {
    let spec = prepared.workload.worker.building_in(builds);
    let client = &mut Client::new(&spec, &asked.worker);
    tell("Verifying and timing");
    let mut batches = Vec::new();
    for variant in variants {
        prepared.verify(client, &variant.config)?;
        batches.push(prepared.workload.task.info.batch(client.sample(&variant.config, Batch::SINGLE)?));
    }
    let (times, floor) = time(client, variants, &batches, asked.time, prepared.workload.work)?;

    let mut profiled = Vec::new();
    for ((variant, batch), samples_ms) in variants.iter().zip(batches).zip(&times) {
        tell(&format!("Profiling {}", variant.label));
        // A kernel's own clock may leave out most of a call's time.
        let calls = calls_in(asked.time / 2, client.sample_with_wall_time(&variant.config, batch)?[1]);
        let Reply::Observed(observation) = client.require(Request::Observe(variant.config.clone(), calls))? else {
            return Err(Error::failed("a worker did not observe its kernel"));
        };
        let logs: Vec<_> = times[0].iter().zip(samples_ms).map(|(first, own)| (first / own).ln()).collect();
        profiled.push(Profiled {
            label: variant.label.clone(),
            config: variant.config.clone(),
            ms: median(samples_ms),
            samples: samples_ms.len(),
            speedup: Ratio::of_noisy(&logs).filter(|_| !profiled.is_empty()),
            observation: *observation,
            outside: Vec::new(),
        });
    }
    // Drop the old worker, so that its memory and threads are released before the tools run.
    *client = Client::new(&spec, &asked.worker);
    for (place, tool) in asked.tools.iter().enumerate() {
        for (number, variant) in profiled.iter_mut().enumerate() {
            tell(&format!("Running {} under {}", variant.label, tool.name()));
            let steady_loop = steady::SteadyLoop { spec: spec.clone(), config: variant.config.clone(), gate: None };
            let has_source_lines = variant.observation.hottest().is_some_and(|hottest| hottest.has_source_lines);
            let run = outside::Run {
                steady_loop,
                call_ms: variant.observation.wall_ms,
                time: asked.time,
                has_source_lines,
                out,
                file: asked.file(place, number),
            };
            variant.outside.push(tool.run(run)?);
        }
    }
    Ok((profiled, floor))
}

pub(super) fn calls_in(time: Duration, call_ms: f64) -> u32 {
    (time.as_secs_f64() * 1e3 / call_ms).round().clamp(1.0, 1e9) as u32
}

/// Times the variants in rounds of random order. The machine's floor is measured between rounds.
fn time(
    client: &mut Client,
    variants: &[Variant],
    batches: &[Batch],
    time: Duration,
    work: Work,
) -> Result<(Vec<Vec<f64>>, Option<Floor>)> {
    let (mut times, mut floors) = (vec![Vec::new(); variants.len()], Vec::new());
    let (mut order, mut rng) = ((0..variants.len()).collect::<Vec<_>>(), Xoshiro256PlusPlus::seed_from_u64(0));
    for period in 1..=FLOORS {
        let began = Instant::now();
        while began.elapsed() * (FLOORS as u32) < time * variants.len() as u32
            || times[0].len() * FLOORS < period * MIN_ROUNDS
        {
            order.shuffle(&mut rng);
            for &at in &order {
                times[at].push(client.sample(&variants[at].config, batches[at])?);
            }
        }
        floors.extend(match (client.ask(Request::Floor)?, work.operations.zip(work.bytes)) {
            (Ok(Reply::Floor(floor)), _) => Some(floor),
            (_, stated) => stated.map(|(operations, bytes)| ceilings::floor(operations, bytes)).transpose()?,
        });
    }
    Ok((times, Floor::lowest(&floors)))
}
