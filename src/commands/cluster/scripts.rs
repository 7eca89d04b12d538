//! The Slurm jobs for a search: on each type of node, an array of shards and then their merge.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::receipt::Receipt;
use super::{Shards, command_line, keeping_cache, options, text};
use crate::base::error::{Error, Result};
use crate::base::text::{joined, shell};
use crate::kernels::registry::BUILT_INS;

/// sbatch options that users may not pass. They would break the array, make the merge an array, or hide job numbers.
const RESERVED: [&str; 5] = ["--array", "-a", "--wrap", "--quiet", "-Q"];
/// Flags of the tuning command. If they came before `--`, sbatch would refuse them or mistake them for its own.
const MISPLACED: [&str; 9] = ["budget", "out", "resume", "space", "strategy", "seed", "shard", "set", "device"];
/// How much of a failed job's log is quoted.
const LAST_LINES: usize = 10;

pub(crate) struct Submission {
    /// The tuning command, from its name on, without `--budget`, `--out`, `--resume` and `--shard`.
    pub command: Vec<String>,
    pub budget: Option<Duration>,
    pub resume: bool,
    pub shards: usize,
    pub partition: Option<String>,
    pub constraints: Vec<String>,
    /// The user's own options for sbatch.
    pub options: Vec<String>,
}

pub(crate) struct NodeType {
    pub constraint: Option<String>,
    pub folder: PathBuf,
    /// The folder of the merged run.
    pub merged: PathBuf,
    pub receipt: Receipt,
    pub shards: Script,
    pub merge: Script,
}

pub(crate) struct Script {
    pub path: PathBuf,
    directives: Vec<String>,
    /// The directive that requests memory. It is `None` if the user requests memory, or if Slurm refuses every request.
    pub(super) memory: Option<String>,
    body: String,
    /// sbatch's arguments before the script's path. Text from the user goes here, where it needs no quoting.
    pub options: Vec<String>,
    pub log: PathBuf,
}

impl Script {
    pub(crate) fn text(&self) -> String {
        let directives = self.directives.iter().chain(&self.memory).map(|option| format!("#SBATCH {option}\n"));
        format!("#!/bin/sh\n{}{}", directives.collect::<String>(), self.body)
    }

    pub(super) fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub(crate) fn end_of_log(&self) -> String {
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        joined(log.lines().skip(log.lines().count().saturating_sub(LAST_LINES)), "\n")
    }
}

impl Submission {
    /// The jobs for each type of node. They write into folders under `out`.
    pub(crate) fn jobs(&self, out: &Path) -> Result<Vec<NodeType>> {
        let is_reserved = |option: &&String| RESERVED.iter().any(|reserved| option.starts_with(reserved));
        if let Some(option) = self.options.iter().find(is_reserved) {
            return Err(Error::input(format!("{option} cannot be passed on to sbatch; --shards makes the jobs")));
        }
        if let Some(option) = self.options.iter().find(|option| is_misplaced(option)) {
            return Err(Error::input(format!("{option} is a flag of the tuning command, which comes after --")));
        }
        let out = std::path::absolute(out).map_err(Error::input)?;
        let mut types: Vec<NodeType> = Vec::new();
        for constraint in self.constraints.iter().map(Some).chain(self.constraints.is_empty().then_some(None)) {
            if types.iter().any(|earlier| earlier.constraint.as_ref() == constraint) {
                continue;
            }
            let plain = |name: &String| name.replace(|letter: char| !letter.is_alphanumeric(), "_");
            let mut folder = constraint.map_or(out.clone(), |constraint| out.join(plain(constraint)));
            while types.iter().any(|earlier| earlier.folder == folder) {
                folder.as_mut_os_string().push("_");
            }
            types.push(self.node_type(constraint, folder)?);
        }
        Ok(types)
    }

    fn node_type(&self, constraint: Option<&String>, folder: PathBuf) -> Result<NodeType> {
        let (place, shards) = (text(folder.clone().into())?, self.shards);
        let receipt = Receipt::of(self, &folder)?;
        let budget = receipt.budget();
        let here = text(std::env::current_dir().map_err(Error::input)?.into())?;
        // In the name of a log, a backslash switches Slurm's patterns off and is dropped.
        if cfg!(unix) && place.contains('\\') || [&place, &here].iter().any(|path| path.contains('\r')) {
            return Err(Error::input(format!("Slurm cannot work in {here:?} and write to {place:?}; rename a folder")));
        }
        let keeping_cache = keeping_cache("\n")?;
        let script = |name: &str, log: &str, budget: Duration, array: &str, line: String| {
            let time = options::time_limit(budget);
            let exclusive = if options::requests_oversubscribe(&self.options) { "" } else { "--exclusive " };
            let directives =
                format!("--job-name=autotune-{name} {array}{time} --nodes=1 {exclusive}--requeue --open-mode=append");
            let directives = directives.split(' ').map(String::from).collect();
            let memory = (!options::requests_memory(&self.options)).then(|| options::ALL_MEMORY.into());
            let named = [("partition", self.partition.as_ref()), ("constraint", constraint)];
            let mut options = vec![format!("--output={}/{log}", place.replace('%', "%%"))];
            options.extend(named.iter().filter_map(|&(name, value)| Some(format!("--{name}={}", value?))));
            options.extend(self.options.iter().cloned());
            let body = format!("{keeping_cache}cd {} || exit\nexec {line}\n", shell(&here));
            Script { path: folder.join(format!("{name}.sh")), directives, memory, body, options, log: folder.join(log) }
        };
        // A requeued job starts again from its first line, so the shards and the merge both get `--resume`.
        let (name, rest) = self.command.split_first().ok_or_else(|| Error::input("there is no command to submit"))?;
        let (task, out) = ("\"$SLURM_ARRAY_TASK_ID\"", shell(&format!("{place}/shard-")));
        let search = format!(
            "{} --shard {task}/{shards} --out {out}{task} --resume --budget {} {}",
            command_line([name.as_str()])?,
            shell(&humantime::format_duration(budget).to_string()),
            super::words(rest.iter().map(String::as_str))
        );
        // Use a new folder for the merge, because an earlier submission's merge covered different trials.
        let mut names =
            (1..).map(|number| format!("{place}/merged{}", if number > 1 { format!("-{number}") } else { "".into() }));
        let merged = names.find(|name| !Path::new(name).exists()).unwrap_or_default();
        let merge = command_line(["merge", &place, "--out", &merged, "--resume"])?;
        let jobs = NodeType {
            constraint: constraint.cloned(),
            shards: script("shards", "shard-%a.log", budget, &format!("--array=1-{shards} "), search),
            merge: script("merge", "merge.log", Shards::budget(budget), "", merge),
            merged: merged.into(),
            receipt,
            folder,
        };
        crate::base::outputs::check(&jobs.folder, [jobs.shards.name(), jobs.merge.name()]).map(|()| jobs)
    }
}

fn is_misplaced(option: &str) -> bool {
    // sbatch has an `--input` of its own.
    let fields =
        BUILT_INS.iter().flat_map(|kernel| kernel.info.fields).map(|field| field.name).filter(|name| *name != "input");
    let name = option.split('=').next().and_then(|flag| flag.strip_prefix("--"));
    fields.chain(MISPLACED).any(|flag| Some(flag) == name)
}
