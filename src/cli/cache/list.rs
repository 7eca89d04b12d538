//! The entries, a line each or in full.

use std::path::Path;

use serde_json::json;

use crate::base::text::{count, time};
use crate::cli::note;
use crate::cli::output::Output;
use crate::commands::cache::node_types::side_by_side;
use crate::engine::report::interval;
use crate::engine::stats::Ratio;
use crate::runtime::cache::{Cache, Entry};
use crate::runtime::machine::{Allowance, Identity};

pub(super) fn all(cache: &Cache) -> Output {
    let (listed, machines) = listing(cache, "entries", |_, _| true, summary);
    match side_by_side(&machines) {
        Some(text) => Output::new(text, listed.json),
        None => listed,
    }
}

/// This machine's entries in full: all of them, or those of `kernel`.
pub(super) fn own(cache: &Cache, kernel: Option<&str>) -> Output {
    let wanted = |machine: &Identity, entry: &Entry| {
        machine == Identity::current() && kernel.is_none_or(|kernel| entry.kernel == kernel)
    };
    let what = format!("entries{} for this machine", kernel.map(|kernel| format!(" of {kernel}")).unwrap_or_default());
    listing(cache, &what, wanted, in_full).0
}

/// Lists the `wanted` entries, and also returns them by machine. If there are none, the message calls them `what`.
fn listing(
    cache: &Cache,
    what: &str,
    wanted: impl Fn(&Identity, &Entry) -> bool,
    describe: fn(&Entry) -> String,
) -> (Output, Vec<(Identity, Vec<Entry>)>) {
    let (mut lines, mut machines, mut found) = (Vec::new(), Vec::new(), Vec::new());
    let (own, cpus) = (Identity::current(), Allowance::current(None).cpus);
    for (path, contents) in cache.files() {
        let Ok(contents) = contents.inspect_err(|why| note(format!("{} {why}", path.display()))) else {
            continue;
        };
        let damaged = |error| note(format!("an entry in {} is damaged: {error}", path.display()));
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
        found.push((contents.machine, entries));
    }
    if lines.is_empty() {
        let folders: Vec<_> = cache.folders().map(Path::to_string_lossy).collect();
        lines.push(format!("No {what} in {}. This machine is {}.", folders.join(" or "), own.key()));
    }
    (Output::new(lines.join("\n"), json!({ "machines": machines })), found)
}

pub(super) fn label(entry: &Entry) -> String {
    let problem: String = entry.problem.iter().map(|(name, value)| format!(" {name}={value}")).collect();
    let table = if entry.range.is_empty() { String::new() } else { format!(" (in the table for {})", entry.range) };
    format!("{}{problem}{table} on {}", entry.kernel, count(entry.cpus as u64, "CPU"))
}

fn summary(entry: &Entry) -> String {
    let evidence = &entry.evidence;
    let factor = if evidence.speedup > 0.0 { format!(", {:.2}x", evidence.speedup) } else { String::new() };
    // The verdict `tie` says only that nothing beat the default.
    let verdict = if entry.default.as_ref() == Some(&entry.config) {
        "the default".into()
    } else {
        format!("{}{factor}", evidence.verdict)
    };
    let objective = if entry.objective.is_empty() { String::new() } else { format!(" ({})", entry.objective) };
    format!(
        "  {}: {verdict}{objective}, {}{}",
        label(entry),
        time(evidence.median_ms),
        if evidence.check == "unverified" { ", unverified" } else { "" }
    )
}

fn in_full(entry: &Entry) -> String {
    let evidence = &entry.evidence;
    let speedup = Ratio { value: evidence.speedup, low: evidence.speedup_low, high: evidence.speedup_high };
    format!(
        "\n{}\n    config    {}\n    evidence  {}{}; revision {}; {}",
        summary(entry),
        entry.config,
        if evidence.speedup > 0.0 { format!("95% interval {}; ", interval(speedup)) } else { String::new() },
        count(evidence.trials as u64, "trial"),
        entry.revision,
        evidence.date
    )
}
