//! `autotune bench`.

use clap::Args;
use serde_json::json;

use super::flags::{OneConfig, Timeout};
use super::kernel::WithKernel;
use super::note;
use super::output::Output;
use super::signals::{catch_interrupts, unless_interrupted};
use crate::base::error::Result;
use crate::base::text::{count, time};
use crate::commands::bench::{self, Timing};
use crate::commands::prepared::Prepared;
use crate::commands::worker::WorkerOptions;
use crate::engine::journal::check;
use crate::engine::kernel::{Choice, Purpose};
use crate::engine::report::device;

#[derive(Args)]
pub(super) struct Flags {
    #[command(flatten)]
    choice: OneConfig,
    #[command(flatten)]
    limit: Timeout,
}

pub(super) fn execute(flags: WithKernel<Flags>) -> Result<Output> {
    let (kernel, Flags { choice: OneConfig { config, folder }, limit }) = flags.into_parts()?;
    let prepared = Prepared::new(kernel.open()?, Purpose::Timing, folder.cache.as_deref(), None)?;
    prepared.notes.iter().for_each(note);
    let options = WorkerOptions { foreground: false, timeout: limit.timeout, interrupt: catch_interrupts() };
    let outcome = bench::run(&prepared, config.as_deref(), &options);
    unless_interrupted(outcome.map(|(choice, timing)| describe_timing(choice, &timing)), &options.interrupt)
}

pub(super) fn describe_choice(Choice { title, config, origin }: &Choice) -> Output {
    Output::new(
        format!("{title}\nconfig  {config}\nsource  {origin}"),
        json!({ "config": config, "source": origin.source().to_string(), "reason": origin.reason() }),
    )
}

fn describe_timing(mut choice: Choice, timing: &Timing) -> Output {
    let ([low, high], median) = (timing.quartiles_ms.map(time), time(timing.median_ms));
    let samples = count(timing.samples as u64, "sample");
    choice.title += &format!(": {median} (median of {samples}; the middle half is {low} to {high})");
    let mut output = describe_choice(&choice);
    if let Some(doubt) = timing.doubt {
        output.text += &format!("\ncheck   unverified: {}", doubt.reason());
    }
    if let Some((floor, share)) = timing.floor.and_then(|floor| Some((floor, 100.0 * floor.share(timing.median_ms)?))) {
        let [arithmetic, memory] = [floor.arithmetic_ms, floor.memory_ms].map(time);
        output.text +=
            &format!("\nlimit   {share:.0}% of this machine's: {arithmetic} of arithmetic, {memory} to move the data");
    }
    if let Some(facts) = &timing.on_device {
        let [there, back] = [facts.upload_ms, facts.download_ms].map(time);
        output.text += &format!("\ndevice  {}", device::summary(facts));
        output.text += &format!("\ncopies  {there} to the GPU and {back} back, not counted above");
        output.json["device"] = json!(facts);
    }
    timing.notes.iter().for_each(note);
    output.json["median_ms"] = json!(timing.median_ms);
    output.json["floor"] = json!(timing.floor);
    output.json["check"] = json!(check(timing.doubt));
    output
}
