//! What a report says of variants on a GPU, beside their times.

use super::page::Page;
use crate::base::text::{count, time};
use crate::engine::journal::{Progress, TrialId};
use crate::engine::measure::OnDevice;
use crate::engine::stats::{median, rounded};

/// Their columns in `trials.csv`.
pub(super) const COLUMNS: [&str; 4] = ["registers", "spilled_bytes", "shared_bytes", "launch_ms"];

pub(super) fn cells(facts: Option<&OnDevice>) -> [String; 4] {
    facts.map_or_else(Default::default, |facts| {
        let spilled = facts.spilled_bytes.map(|bytes| bytes.to_string()).unwrap_or_default();
        [facts.registers.to_string(), spilled, facts.shared_bytes.to_string(), rounded(facts.launch_ms).to_string()]
    })
}

fn spills(facts: &OnDevice) -> String {
    facts.spilled_bytes.map_or("unknown bytes".into(), |bytes| count(bytes, "byte"))
}

/// For the terminal.
pub(crate) fn summary(facts: &OnDevice) -> String {
    format!("{} to launch; {} registers, {} spilled", time(facts.launch_ms), facts.registers, spills(facts))
}

impl Page {
    /// A table of those `variants` that ran on a GPU, each with its name in Markdown.
    pub(super) fn on_device(&mut self, progress: &Progress, variants: impl Iterator<Item = (TrialId, String)>) {
        let row = |(trial, name): (TrialId, String)| {
            let (facts, kernel) = (progress.on_device.get(&trial)?, progress.median_ms(trial)?);
            let shared = count(facts.shared_bytes as u64, "byte");
            Some([name, time(kernel), time(facts.launch_ms), facts.registers.to_string(), spills(facts), shared])
        };
        let rows: Vec<_> = variants.filter_map(row).collect();
        if rows.is_empty() {
            return;
        }
        self.table(["On the GPU", "Kernel time", "Launch time", "Registers", "Spills", "Shared memory"], rows);
        let copy = |of: fn(&OnDevice) -> f64| time(median(&progress.on_device.values().map(of).collect::<Vec<_>>()));
        self.say(format!(
            "The kernel time is between two events on the GPU, and is what is compared. The launch time is what the host's \
             clock shows if it does not wait for the GPU. Neither includes copies: the inputs take {} to reach the GPU, and \
             the outputs {} to come back.",
            copy(|facts| facts.upload_ms),
            copy(|facts| facts.download_ms)
        ));
    }
}
