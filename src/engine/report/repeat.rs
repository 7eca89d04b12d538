//! The facts that someone who was not there needs in order to repeat a run.

use std::path::Path;

use super::distinct;
use super::page::Page;
use crate::base::text::{block, duration, joined, markdown, typable};
use crate::engine::journal::{Caller, Checkout, History, KernelInfo, RunInfo};
use crate::runtime::machine::Identity;

/// A fact's name and its values.
pub(super) type Fact = (&'static str, Vec<String>);

/// Of many problems, only the first few values of a fact are shown.
const MAX_VALUES: usize = 8;

impl Page {
    /// The command with its `budget_s`, and a table of the facts of `run`, of its `kernels` and of the `machine`.
    pub(super) fn circumstances(
        &mut self,
        run: &RunInfo,
        budget_s: Option<f64>,
        kernels: &[&KernelInfo],
        machine: Vec<Fact>,
    ) {
        let is_command = run.caller == Caller::Command;
        if is_command && !run.command.is_empty() {
            let budget = budget_s.map(|seconds| match seconds / 60.0 {
                minutes if minutes.fract() == 0.0 => format!("--budget {minutes}m"),
                _ => format!("--budget {seconds}s"),
            });
            self.say(block("sh", &run.command_with(budget)));
        }
        let each = |part: &dyn Fn(&KernelInfo) -> Vec<String>| -> Vec<String> {
            distinct(kernels.iter().flat_map(|kernel| part(kernel))).into_iter().take(MAX_VALUES).collect()
        };
        let facts = [
            ("Program", run.command.iter().filter(|_| !is_command).cloned().collect()),
            ("First shard's command", vec![joined(run.shard_command.iter().map(|word| typable(word)), " ")]),
            ("Folder", vec![folder(run)]),
            ("Git revision", run.checkout.iter().map(revision).collect()),
            ("Kernel", each(&|kernel| vec![kernel.name.clone()])),
            (
                "Kernel's file",
                each(&|kernel| {
                    kernel.file.iter().map(|file| within(file, &run.folder).unwrap_or(file).into()).collect()
                }),
            ),
            ("Build command", each(&|kernel| kernel.build.clone())),
            ("Run command", each(&|kernel| kernel.run.clone())),
            ("Compiler", each(&|kernel| kernel.compilers.clone())),
        ];
        let rows = facts.into_iter().chain(machine).filter(|(_, values)| values.iter().any(|value| !value.is_empty()));
        let row = |(name, values): Fact| [name.into(), joined(values.iter().map(|value| markdown(value)), "<br>")];
        self.table(["Fact", "Value"], rows.map(row));
    }

    /// The same for a run that has a journal.
    pub(super) fn circumstances_of(&mut self, history: &History) {
        let (header, machine) = (&history.header, &history.header.machine);
        let spent = format!("{} of a budget of {}", duration(history.spent_s), duration(history.budget_s));
        let search = format!("strategy {}, seed {}", header.strategy, header.seed);
        let gpus = distinct(header.problems.iter().filter_map(|info| info.handling.device.as_deref()));
        let facts = [
            ("GPU", gpus.join(", ")),
            ("CPU", machine.model.clone()),
            ("Usable", header.topology.clone()),
            ("Instruction sets", machine.instruction_sets.join(", ")),
            ("Caches", caches(machine)),
            ("Machine's key", machine.key()),
            ("Search", if header.experiment.is_some() { String::new() } else { search }),
            ("Time spent", spent),
            ("Made by", format!("autotune {}, {}", header.autotune, header.date)),
        ];
        let kernels: Vec<_> = header.problems.iter().map(|info| &info.kernel).collect();
        self.circumstances(
            &header.run,
            Some(history.budget_s),
            &kernels,
            facts.map(|(name, value)| (name, vec![value])).into(),
        );
    }
}

fn within<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    Path::new(path).strip_prefix(folder).ok()?.to_str()
}

/// A reader's checkout is somewhere else, so a folder in a repository is given from the repository's top.
fn folder(run: &RunInfo) -> String {
    match run.checkout.as_ref().and_then(|checkout| within(&run.folder, &checkout.root)) {
        Some("") => "the top of the repository".into(),
        Some(inner) => format!("{inner} in the repository"),
        None => run.folder.clone(),
    }
}

fn revision(Checkout { commit, is_modified, .. }: &Checkout) -> String {
    let changes = match is_modified {
        Some(true) => ", with changes that were not committed",
        Some(false) => "",
        None => ", perhaps with changes that were not committed",
    };
    format!("{commit:.12}{changes}")
}

pub(super) fn caches(machine: &Identity) -> String {
    let size = |kib: u64| if kib.is_multiple_of(1024) { format!("{} MiB", kib / 1024) } else { format!("{kib} KiB") };
    joined(machine.cache_kib.iter().zip(1..).map(|(&kib, level)| format!("L{level} {}", size(kib))), ", ")
}
