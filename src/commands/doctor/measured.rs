//! The checks that run kernels. They do so in workers, as tuning does, so a crash is a finding.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{Context, Finding};
use crate::base::config::{Config, Named};
use crate::base::error::{Error, Result};
use crate::base::text::{count, throughput, time};
use crate::commands::prepared::Prepared;
use crate::commands::worker::{Client, WorkerOptions};
use crate::engine::kernel::{NamedValues, Purpose};
use crate::engine::measure::{Batch, Request, ceilings};
use crate::engine::report::noise::Noise;
use crate::engine::stats::median;
use crate::kernels::builtin::Registration;
use crate::kernels::registry::BUILT_INS;
use crate::runtime::device::DeviceKind;
use crate::runtime::machine::{Isa, memory};
use crate::runtime::simd::Buffer;

const TIMEOUT: Duration = Duration::from_secs(60);
/// This many samples take about a second.
const SAMPLES: usize = 200;
const COPIED_BYTES: usize = if cfg!(debug_assertions) { 4 << 20 } else { 256 << 20 };

pub(super) fn noise(_: &Context) -> Result<Finding> {
    let kernel = &BUILT_INS[0];
    let (title, mut client) = started(kernel, (kernel.info.self_tests)().remove(0))?;
    let mut sample = |batch| client.sample(&Config::default(), batch);
    let (batch, began) = (Batch::for_call(sample(Batch::SINGLE)?), Instant::now());
    let wanted = (0..SAMPLES).take_while(|&taken| taken < SAMPLES / 10 || began.elapsed() < TIMEOUT / 30);
    let series = [wanted.map(|_| sample(batch)).collect::<Result<Vec<f64>>>()?];
    let (noise, ms) = (Noise::of(&series), median(&series[0]));
    let [jitter, drift] = [noise.jitter, noise.drift].map(|factor| 100.0 * (factor - 1.0));
    let summary = format!(
        "{jitter:.1}% from one sample to the next, {drift:.1}% from fast periods to slow ({} of {}'s default on {title}: {})",
        count(series[0].len() as u64, "sample"),
        kernel.info.name,
        time(ms)
    );
    let facts = json!({ "jitter_percent": jitter, "drift_percent": drift, "median_ms": ms });
    Ok(Finding::new(summary, facts).warning(noise.warnings()))
}

pub(super) fn ceilings(Context { allowance, .. }: &Context) -> Result<Finding> {
    let best = |per_ms: &mut dyn FnMut() -> f64| 1e3 * (0..3).map(|_| per_ms()).fold(0.0, f64::max);
    // Half of the measured operations are multiply-adds, which people count as two.
    let operations = 1.5 * best(&mut ceilings::operations_per_ms::<f32>);
    let first_level = best(&mut ceilings::first_level_bytes_per_ms);
    let copied = memory::require("measuring the memory's speed", 2 * COPIED_BYTES as u128).and_then(|()| {
        let (mut from, mut to) = (Buffer::new::<u8>(COPIED_BYTES)?, Buffer::new::<u8>(COPIED_BYTES)?);
        from.values::<u8>().fill(1);
        Ok(best(&mut || 2.0 * COPIED_BYTES as f64 / ceilings::copy_ms(from.values(), to.values())))
    });
    let summary = format!(
        "{} in f32, {} in the first-level caches, {} read and written in memory, on {}",
        throughput(operations, "FLOP/s"),
        throughput(first_level, "B/s"),
        copied.as_ref().map_or("an unknown rate".into(), |&rate| throughput(rate, "B/s")),
        count(allowance.threads() as u64, "thread")
    );
    let facts = json!({
        "operations_per_second": operations, "first_level_bytes_per_second": first_level,
        "memory_bytes_per_second": copied.as_ref().ok(),
    });
    Ok(Finding::new(summary, facts)
        .warning(copied.err().map(|error| format!("{error}; free some, or raise the limit"))))
}

/// Every kernel, type and instruction set against the oracle, on the awkward sizes that a winner must pass.
pub(super) fn self_test(Context { allowance, .. }: &Context) -> Result<Finding> {
    let problems_of =
        |kernel: &'static Registration| (kernel.info.self_tests)().into_iter().map(move |problem| (kernel, problem));
    let kernels: Vec<_> = BUILT_INS.iter().flat_map(problems_of).collect();
    let (sets, mut failures): (Vec<_>, _) = (Isa::available().map(Isa::name).collect(), Vec::new());
    for (kernel, problem) in &kernels {
        let (title, mut client) = started(kernel, problem.clone())?;
        for &set in &sets {
            let config = Config::default().with("isa", set).with("threads", allowance.threads().min(4));
            if let Err(failure) = client.ask(Request::CheckElsewhere(config))? {
                failures.push(format!(
                    "{} ({title}) fails with {set}: {}; build again without RUSTFLAGS, and if it still fails here \
                     alone, suspect the CPU or the hypervisor",
                    kernel.info.name, failure.detail
                ));
                client.replace_worker();
            }
        }
    }
    let (tests, names) = (kernels.len() * sets.len(), sets.join(", "));
    let summary = format!(
        "{} of {tests} agree with the reference: {} kernels, each with {names}",
        tests - failures.len(),
        kernels.len()
    );
    let facts = json!({ "instruction_sets": sets, "tests": tests, "failed": failures.len() });
    Ok(Finding::new(summary, facts).failing(failures))
}

/// The problem's title, and a worker that is ready to run it.
fn started(kernel: &Registration, problem: NamedValues) -> Result<(String, Client)> {
    let workload = Prepared::new((kernel.on(DeviceKind::Cpu)?, problem), Purpose::Timing, None, None)?.workload;
    let options = WorkerOptions { foreground: false, timeout: TIMEOUT, interrupt: Default::default() };
    let mut client = Client::new(&workload.worker, &options);
    let remedy = "tuning starts this program again, so check that it is still in place and may start processes";
    client.require(Request::Ping).map_err(|error| Error::failed(format!("{error}; {remedy}")))?;
    Ok((workload.task.info.title, client))
}
