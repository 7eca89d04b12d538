//! `report.md` as it is put together, with the sections that every kind of run has.

use super::verdict::{changes, isolation_setting};
use super::{TRIALS, interval, noise};
use crate::base::config::Named;
use crate::base::text::{block, clipped, count, duration, joined, markdown, throughput, time};
use crate::engine::journal::{Ending, History, ProblemInfo};
use crate::engine::stats::Ratio;
use crate::runtime::machine::Identity;

const FAILURES: usize = 10;
/// How much of a failure is quoted.
const LINES: usize = 4;
const LETTERS: usize = 200;

#[derive(Default)]
pub(super) struct Page {
    pub markdown: String,
    /// The names and contents of the files that it shows.
    pub plots: Vec<(String, String)>,
}

impl Page {
    pub(super) fn say(&mut self, paragraph: impl AsRef<str>) {
        self.markdown += &format!("{}\n\n", paragraph.as_ref());
    }

    /// An explanation that a page with many problems needs only once.
    pub(super) fn say_once(&mut self, paragraph: &str) {
        if !self.markdown.contains(paragraph) {
            self.say(paragraph);
        }
    }

    /// The cells are Markdown already. A column that is empty is left out.
    pub(super) fn table<const N: usize>(&mut self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        self.grid(header.map(String::from).into(), rows.into_iter().map(Vec::from));
    }

    /// A table whose columns are not known beforehand.
    pub(super) fn grid(&mut self, header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) {
        let (rows, rule) = (Vec::from_iter(rows), vec!["---".into(); header.len()]);
        let used: Vec<_> = (0..header.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
        let line = |cells: &Vec<String>| used.iter().map(|&at| format!("| {} ", cells[at])).collect::<String>() + "|";
        self.say(joined([&header, &rule].into_iter().chain(&rows).map(line), "\n"));
    }

    /// What `write` says is hidden behind `summary` if it `is_long`.
    pub(super) fn folded(&mut self, is_long: bool, summary: &str, write: impl FnOnce(&mut Self)) {
        if !is_long {
            return write(self);
        }
        self.say(format!("<details><summary>{summary}</summary>"));
        write(self);
        self.say("</details>");
    }

    pub(super) fn plot(&mut self, name: String, description: &str, svg: String) {
        self.say(format!("![{description}]({name})"));
        self.plots.push((name, svg));
    }

    /// What was left out, cut short or not checked.
    pub(super) fn caveats(&mut self, history: &History) {
        if is_unverified(history) {
            self.say("In an **unverified** run, a wrong variant can win.");
        }
        if let Some(info) = history.header.problems.first().filter(|_| history.header.in_process) {
            let remedy = isolation_setting(info);
            self.say(format!(
                "The run was made in the caller's process. It confirmed in separated blocks and not in fresh processes, so its \
                 interval misses what differs between processes, and it was not isolated: it could not have survived a crash \
                 or a hang. {remedy} mends that."
            ));
        }
        if history.header.keeps_worker {
            self.say(
                "A worker process isolated crashes and hangs. The run confirmed in separated blocks within that worker, so its \
                 interval misses what differs between processes.",
            );
        }
        for (info, progress) in history.problems() {
            if let Some(reason) = &progress.left_out {
                self.say(markdown(&format!("{} is left out: {reason}.", info.title)));
            }
        }
        match &history.ending {
            Some(Ending::Done) => {}
            Some(Ending::Failed(why)) => {
                let (first, rest) = why.split_once('\n').unwrap_or((why, ""));
                self.say(format!("The run failed: {}", markdown(first)));
                if !rest.is_empty() {
                    self.say(block("text", rest));
                }
            }
            _ => self.say(
                "The run did not finish. The same command with `--resume`, and this folder as `--out`, continues it.",
            ),
        }
    }

    pub(super) fn machine(&mut self, history: &History) {
        let (header, machine) = (&history.header, &history.header.machine);
        let run = format!("{} of a budget of {}", duration(history.spent_s), duration(history.budget_s));
        let search = format!("; {} search, seed {}", header.strategy, header.seed);
        let rows = [
            ("CPU", machine.model.clone()),
            ("Usable", header.topology.clone()),
            ("Instruction sets", machine.instruction_sets.join(", ")),
            ("Caches", caches(machine)),
            ("Key", machine.key()),
            ("Run", if header.experiment.is_some() { run } else { run + &search }),
            ("Made by", format!("autotune {}, {}", header.autotune, header.date)),
        ];
        self.say("## Machine");
        let gpu = header.problems.iter().find_map(|info| Some(("GPU", info.handling.device.clone()?)));
        self.table(["Fact", "Value"], gpu.into_iter().chain(rows).map(|(name, value)| [name.into(), markdown(&value)]));
    }

    pub(super) fn failures(&mut self, history: &History) {
        let mut rows = Vec::new();
        for (info, progress) in history.problems() {
            let failed = progress.trials.iter().filter(|trial| !trial.is_rejected() || !info.cases.is_empty());
            for (trial, failure) in failed.filter_map(|trial| Some((trial, trial.failure.as_ref()?))) {
                let problem = if history.problems.len() > 1 { &info.title } else { "" };
                let changed = Some(changes(info, &trial.config)).filter(|changed| !changed.is_empty());
                let cells = [problem, changed.as_deref().unwrap_or("none"), failure.status.name(), &failure.detail];
                rows.push(cells.map(excerpt));
            }
        }
        self.say("## Failures");
        if matches!(history.ending, Some(Ending::Failed(_))) && rows.is_empty() {
            return self.say("The run itself failed, as said above.");
        } else if rows.is_empty() {
            return self.say(if is_unverified(history) {
                "None."
            } else {
                "None. Every configuration was verified before its time counted."
            });
        }
        self.say(format!(
            "{} failed. [{TRIALS}]({TRIALS}) has every one in full.",
            count(rows.len() as u64, "configuration")
        ));
        let changed =
            if history.header.experiment.is_some() { "Changes from the baseline" } else { "Changes from the default" };
        self.table(["Problem", changed, "Status", "Detail"], rows.into_iter().take(FAILURES));
    }

    pub(super) fn warnings(&mut self, history: &History) {
        let warnings =
            noise::warnings(history).into_iter().chain(history.notes.iter().map(|note| format!("Note: {note}.")));
        let items: Vec<String> = warnings.map(|warning| format!("- {}", markdown(&warning))).collect();
        self.say("## Warnings");
        self.say(if items.is_empty() { "None.".into() } else { items.join("\n") });
    }
}

fn is_unverified(history: &History) -> bool {
    history.tuned().into_iter().any(|(info, progress)| progress.doubt(info).is_some())
}

/// The first lines of `text`, as one cell.
fn excerpt(text: &str) -> String {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let mut shown: Vec<_> = lines.by_ref().take(LINES).map(|line| markdown(&clipped(line, LETTERS))).collect();
    shown.extend(lines.next().map(|_| "…".into()));
    shown.join("<br>")
}

pub(super) fn caches(machine: &Identity) -> String {
    let size = |kib: u64| if kib.is_multiple_of(1024) { format!("{} MiB", kib / 1024) } else { format!("{kib} KiB") };
    joined(machine.cache_kib.iter().zip(1..).map(|(&kib, level)| format!("L{level} {}", size(kib))), ", ")
}

pub(super) fn with_interval(ratio: Option<Ratio>) -> String {
    ratio.map(|ratio| format!("{:.2} ({})", ratio.value, interval(ratio))).unwrap_or_default()
}

pub(super) fn with_throughput(ms: f64, info: &ProblemInfo) -> String {
    let rates = [(info.work.bytes, "B/s"), (info.work.operations, "op/s")];
    let rates = rates.into_iter().filter_map(|(amount, unit)| Some(throughput(amount? / ms * 1e3, unit)));
    joined([time(ms)].into_iter().chain(rates), ", ")
}
