//! Profiling. Each variant is verified, timed beside the others, observed, and run under any outside tools.

mod cachegrind;
mod outside;
pub(crate) mod steady;
mod steps;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use outside::Tool;

use super::experiment;
use super::prepared::{Prepared, Variant};
use super::worker::WorkerOptions;
use crate::base::document::unknown;
use crate::base::error::{Error, Result};
use crate::base::outputs;
use crate::engine::journal::Caller;
use crate::engine::journal::Case;
use crate::engine::kernel::KernelId;
use crate::engine::report::profile::{self, Profile};
use crate::engine::run::folder::{create_folder, now};
use crate::engine::run::run_info;
use crate::runtime::machine::{Allowance, Identity};

const MAX_VARIANTS: usize = 6;
/// The part of a profile's folder that holds a user's builds, which an outside tool's files refer to.
const BUILDS: &str = "profile-builds";

pub(crate) struct Profiling {
    out: Option<PathBuf>,
    /// About how long each variant is timed. The counters and the samples each take half as long.
    time: Duration,
    tools: Vec<Tool>,
    pub worker: WorkerOptions,
}

impl Profiling {
    /// Extends the time-out of `worker` by three times `time`, so that the intended measuring does not trigger it.
    pub(crate) fn new(out: Option<PathBuf>, time: Duration, tools: Vec<Tool>, worker: WorkerOptions) -> Self {
        let timeout = worker.timeout.saturating_add(time.saturating_mul(3));
        Self { out, time, tools, worker: WorkerOptions { timeout, ..worker } }
    }

    /// The name of the file that tool number `place` writes for variant number `number`. Both count from 0.
    fn file(&self, place: usize, number: usize) -> String {
        let tool = &self.tools[place];
        let repeats = self.tools[..place].iter().filter(|earlier| earlier.name() == tool.name()).count();
        format!("{}-{}{}{}", tool.name(), number + 1, "b".repeat(repeats), tool.ending())
    }
}

/// Returns the experiment's name, its problem `number` (from 1), and the cases to profile. Each of `wanted` picks a
/// case by variant, by settings, or by both.
pub(crate) fn cases(path: &Path, number: usize, wanted: &[String]) -> Result<(String, Prepared, Vec<Variant>)> {
    let experiment::Experiment { name, problems, .. } = experiment::read(path, &|_| Ok(()))?;
    let missing = Error::input(format!("--problem is from 1 to {}", problems.len()));
    let prepared = problems.into_iter().nth(number.wrapping_sub(1)).ok_or(missing)?;
    let label = |case: &Case| [case.variant.clone(), case.levels.to_string()].join(",").trim_matches(',').to_owned();
    let cases = &prepared.workload.task.info.cases;
    let find = |text: &String| {
        let has = |case: &Case, part: &str| {
            part == case.variant || case.config.iter().any(|(name, value)| part == format!("{name}={value}"))
        };
        let fits = |case: &&Case| label(case) == *text || text.split(',').all(|part| has(case, part.trim()));
        let labels: Vec<_> = cases.iter().map(label).collect();
        cases.iter().find(fits).ok_or_else(|| Error::input(unknown("case", text, labels.iter().map(String::as_str))))
    };
    let chosen =
        if wanted.is_empty() { cases.iter().collect() } else { wanted.iter().map(find).collect::<Result<Vec<_>>>()? };
    let variants = chosen.into_iter().map(|case| Variant { label: label(case), config: case.config.clone() }).collect();
    Ok((name, prepared, variants))
}

/// Writes the profile, and returns it with its folder. `tell` receives a message as each step begins.
pub(crate) fn run(
    name: &str,
    prepared: &Prepared,
    variants: &[Variant],
    asked: &Profiling,
    tell: &mut dyn FnMut(&str),
) -> Result<(Profile, PathBuf)> {
    if variants.len() > MAX_VARIANTS {
        let choose =
            if prepared.workload.task.info.cases.is_empty() { "" } else { "; choose among the cases with --case" };
        return Err(Error::input(format!(
            "a profile compares up to {MAX_VARIANTS} variants, not {}{choose}",
            variants.len()
        )));
    }
    asked.tools.iter().try_for_each(Tool::check_installed)?;
    let date = now();
    let out = create_folder(asked.out.as_deref(), &format!("{name}-profile"), Caller::Command)?;
    let left_by_tools: Vec<_> = (0..asked.tools.len())
        .flat_map(|place| (0..variants.len()).map(move |number| asked.file(place, number)))
        .collect();
    let mut made = make_room(&out, left_by_tools)?;
    made.push(BUILDS.into());
    let builds = std::path::absolute(out.join(BUILDS)).map_err(Error::failed)?;
    let is_built_in = matches!(prepared.kernel.id(), KernelId::BuiltIn { .. });
    let measured = outputs::record_while(&out, &made, || {
        let measured = steps::measure(prepared, variants, asked, [&out, &builds], tell);
        crate::engine::run::scratch::remove_outside_file(&builds);
        if is_built_in || !asked.tools.iter().any(Tool::needs_builds) {
            let _ = std::fs::remove_dir_all(&builds);
        }
        measured
    });
    let (variants, floor) = measured.inspect_err(|_| _ = asked.out.is_none() && std::fs::remove_dir(&out).is_ok())?;
    let mut notes = prepared.notes.clone();
    if cfg!(debug_assertions) && is_built_in {
        notes.push("this is a debug build, whose code and times say little about a release build".into());
    }
    if cfg!(debug_assertions) && floor.is_some() {
        notes.push("the ceilings were measured by a debug build of autotune, and may be far too low".into());
    }
    let source = prepared.workload.task.info.kernel.clone();
    let profile = Profile {
        name: name.into(),
        run: run_info(Caller::Command, Some(&source), None),
        kernel: source,
        title: prepared.workload.task.info.title.clone(),
        machine: Identity::current().clone(),
        cpus: Allowance::current(None).threads(),
        date,
        is_built_in,
        is_on_gpu: prepared.workload.task.info.handling.device.is_some(),
        work: prepared.workload.work,
        floor,
        variants,
        notes,
    };
    profile::write(&profile, &out)?;
    Ok((profile, out))
}

/// Removes an earlier profile from `out`. Fails if the new profile would overwrite a file that is not ours. Returns the
/// names in `left_by_tools` that a later profile may remove, which excludes VTune's folders.
fn make_room(out: &Path, mut left_by_tools: Vec<String>) -> Result<Vec<String>> {
    let is_a_tools = |name: &String| [".data", ".out", ".txt"].iter().any(|ending| name.ends_with(ending));
    let own = || profile::FILES.into_iter().chain([BUILDS]).map(String::from);
    let present: Vec<_> = outputs::names_in(out).into_iter().filter(is_a_tools).collect();
    // If the earlier profile has no list of files, its page tells which files its tools wrote.
    if let Some(page) = outputs::unlisted(out, profile::PAGE) {
        let mut named: Vec<_> = present.iter().map(String::as_str).collect();
        let is_simulated = |name: &str| {
            let mut names = (1..=MAX_VARIANTS).map(|number| format!("cachegrind-{number}.out"));
            page.contains("\n## Under `cachegrind") && names.any(|own| own == name)
        };
        named.retain(|name| page.contains(&format!(", in `{name}`:")) || is_simulated(name));
        named.extend(named.iter().any(|name| !is_simulated(name)).then_some(BUILDS));
        outputs::record_while(out, &named, || Ok(()))?;
    }
    outputs::check(out, own().chain(left_by_tools.iter().cloned()))?;
    outputs::remove(out, own().chain(present))?;
    left_by_tools.retain(is_a_tools);
    Ok(left_by_tools)
}
