//! `autotune cache`.

use std::path::Path;

use serde_json::json;

use super::arguments::CacheCommand;
use super::output::{Output, tell};
use super::{chosen, reduce};
use crate::cache::{Cache, Entry};
use crate::error::Result;
use crate::kernels::choice::Parameters;
use crate::kernels::reduce::KERNEL;
use crate::machine::{Allowance, Identity};
use crate::report::export::render;
use crate::report::text::{count, interval, time};
use crate::stats::Ratio;
use crate::workflows::choose;
use crate::workflows::export::{self, Wanted};

pub(super) fn execute(command: CacheCommand, folder: Option<&Path>) -> Result<Output> {
    let cache = Cache::locate(folder);
    match command {
        CacheCommand::List => Ok(listing(&cache, &|_, _| true, summary)),
        CacheCommand::Show { reduce: Some(shown), .. } => match shown.into_options() {
            options if options.has_size() => reduce::show(&options, folder),
            _ => {
                Ok(listing(&cache, &|machine, entry| machine == Identity::current() && entry.kernel == KERNEL, in_full))
            }
        },
        CacheCommand::Show { kernel, problem, reduce: None } => {
            let options = problem.into_options();
            if options.shape.is_none() && options.input.is_none() {
                let wanted = |machine: &Identity, entry: &Entry| {
                    machine == Identity::current() && kernel.as_ref().is_none_or(|kernel| entry.kernel == *kernel)
                };
                return Ok(listing(&cache, &wanted, in_full));
            }
            let (workload, _) = options.single()?;
            let (settings, origin) = choose(&workload.problem, None, folder)?;
            Ok(chosen::shown(&workload.title(), &settings.config(), &origin))
        }
        CacheCommand::Export { kernel, sizes, format, prefix, machine, cpus } => {
            let (sizes, mut notes) = (sizes.into_pairs(), Vec::new());
            let wanted =
                Wanted { kernel: &kernel, sizes: &sizes, machine: machine.as_deref(), cpus: cpus.map(usize::from) };
            let entry = export::entry(&cache, &wanted, &mut notes);
            notes.iter().for_each(|note| tell(&format!("note: {note}")));
            let entry = entry?;
            Ok(Output::verbatim(render(&entry, format, &prefix)?, json!(entry)))
        }
        CacheCommand::Clear { kernel, all_machines } => {
            let removed = cache.clear(kernel.as_deref(), all_machines)?;
            Ok(Output::new(
                format!("Removed {}", count(removed as u64, "stored configuration")),
                json!({ "removed": removed }),
            ))
        }
    }
}

fn listing(cache: &Cache, wanted: &dyn Fn(&Identity, &Entry) -> bool, describe: fn(&Entry) -> String) -> Output {
    let (mut lines, mut machines) = (Vec::new(), Vec::new());
    let (own, cpus) = (Identity::current(), Allowance::current(None).cpus);
    for (path, contents) in cache.files() {
        let Ok(contents) = contents.inspect_err(|why| tell(&format!("note: {} {why}", path.display()))) else {
            continue;
        };
        let damaged = |error| tell(&format!("note: an entry in {} is damaged: {error}", path.display()));
        let readable = contents.entries().filter_map(|entry| entry.map_err(damaged).ok());
        let entries: Vec<Entry> = readable.filter(|entry| wanted(&contents.machine, entry)).collect();
        if entries.is_empty() {
            continue;
        }
        let is_own = contents.machine == *own;
        let whose = if is_own {
            format!("this machine, with {} usable", count(cpus as u64, "CPU"))
        } else {
            "another machine".into()
        };
        lines.push(format!("{} ({}): {whose}\n{}", contents.machine.model, contents.machine.key(), path.display()));
        lines.extend(entries.iter().map(describe));
        machines.push(json!({ "file": path.to_string_lossy(), "machine": contents.machine, "this_machine": is_own, "entries": entries }));
    }
    if lines.is_empty() {
        let folders: Vec<_> = cache.folders().map(Path::to_string_lossy).collect();
        lines.push(format!("No entries in {}. This machine is {}.", folders.join(" or "), own.key()));
    }
    Output::new(lines.join("\n"), json!({ "machines": machines }))
}

fn summary(entry: &Entry) -> String {
    let problem: Vec<String> = entry.problem.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let (evidence, cpus) = (&entry.evidence, count(entry.cpus as u64, "CPU"));
    format!(
        "  {} {} on {cpus}: {}, {:.2}x, {}{}",
        entry.kernel,
        problem.join(" "),
        evidence.verdict,
        evidence.speedup,
        time(evidence.median_ms),
        if evidence.check == "unverified" { ", unverified" } else { "" }
    )
}

fn in_full(entry: &Entry) -> String {
    let evidence = &entry.evidence;
    let speedup = Ratio { value: evidence.speedup, low: evidence.speedup_low, high: evidence.speedup_high };
    format!(
        "\n{}\n    config    {}\n    evidence  95% interval {}; {}; revision {}; {}",
        summary(entry),
        entry.config,
        interval(speedup),
        count(evidence.trials as u64, "trial"),
        entry.revision,
        evidence.date
    )
}
