//! `autotune profile`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::flags::ManyConfigs;
use super::kernel::{TypedKernel, WithKernel};
use super::note;
use super::output::{Output, tell};
use super::signals::{catch_interrupts, unless_interrupted};
use crate::base::error::{Error, Result};
use crate::base::text::time;
use crate::commands::experiment::is_experiment;
use crate::commands::prepared::Prepared;
use crate::commands::profile::{self, Profiling, Tool};
use crate::commands::worker::WorkerOptions;
use crate::engine::kernel::Purpose;
use crate::engine::report::profile::{PAGE, Profile};
use crate::engine::report::times;

#[derive(Args)]
#[command(mut_arg("file", |file| {
    file.value_name("FILE.toml").help("A kernel file or an experiment, in place of a built-in kernel")
}))]
pub(super) struct Flags {
    #[command(flatten)]
    kernel: WithKernel<AnyKernel>,
    /// A case to profile, as in blocks,block=256; may be repeated [default: all]
    #[arg(long, help_heading = "For an experiment")]
    case: Vec<String>,
    /// The number of the problem [default: 1]
    #[arg(long, value_name = "N", help_heading = "For an experiment")]
    problem: Option<usize>,
}

#[derive(Args)]
struct AnyKernel {
    #[command(flatten)]
    variants: ManyConfigs,
    /// The folder for profile.md; an earlier profile there is replaced [default: a new one under reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// About how long to time each configuration; profiling it takes as long again
    #[arg(long, default_value = "1s", value_parser = crate::base::typed::duration, allow_hyphen_values = true)]
    time: Duration,
    /// Also run the loop under perf, vtune or cachegrind, with any options, or under any other command; may be repeated
    #[arg(long, value_name = "TOOL", value_parser = Tool::read)]
    with: Vec<Tool>,
}

pub(super) fn execute(Flags { kernel, case, problem }: Flags) -> Result<Output> {
    let (kernel, AnyKernel { variants: named, out, time, with: tools }) = kernel.into_parts()?;
    let (name, prepared, variants) = match &kernel {
        TypedKernel::File { path, sizes } if is_experiment(path) => {
            if !named.config.is_empty() || !sizes.is_empty() || named.folder.cache.is_some() {
                return Err(Error::input(
                    "choose among an experiment's cases with --case, and its problems with --problem; it uses no cache",
                ));
            }
            profile::cases(path, problem.unwrap_or(1), &case)?
        }
        _ => {
            let prepared = Prepared::new(kernel.open()?, Purpose::Timing, named.folder.cache.as_deref(), None)?;
            if !case.is_empty() || problem.is_some() {
                return Err(Error::input("--case and --problem are for an experiment; use --config and --set"));
            }
            let variants = prepared.variants(&named.config)?;
            (prepared.kernel.name().into(), prepared, variants)
        }
    };
    let worker = WorkerOptions { foreground: false, timeout: named.limit.timeout, interrupt: catch_interrupts() };
    let asked = Profiling::new(out, time, tools, worker);
    let outcome = profile::run(&name, &prepared, &variants, &asked, &mut tell);
    unless_interrupted(outcome.map(|(profile, out)| summary(&profile, &out)), &asked.worker.interrupt)
}

fn summary(profile: &Profile, out: &Path) -> Output {
    let mut lines = vec![format!("{} on {}", profile.name, profile.title)];
    for variant in &profile.variants {
        let speedup = variant.speedup.map(|ratio| format!(", {}", times(ratio, "as fast as the first")));
        lines.push(format!("  {}: {}{}", variant.label, time(variant.ms), speedup.unwrap_or_default()));
        lines.push(format!("    {}", profile.bound(variant)));
    }
    profile.notes.iter().for_each(note);
    lines.push(format!("Profile: {} (or profile.html)", out.join(PAGE).display()));
    let results: Vec<_> = profile.variants.iter().map(|variant| profile.summary(variant)).collect();
    Output::new(lines.join("\n"), json!({ "out": out.to_string_lossy(), "floor": profile.floor, "results": results }))
}
