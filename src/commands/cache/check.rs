//! Testing whether this machine's entries still hold. One that fails is withdrawn.

use std::path::Path;
use std::time::Duration;

use super::export::file_named;
use crate::base::config::{Config, Named};
use crate::base::error::{Error, Result};
use crate::base::text::count;
use crate::commands::pool::Pool;
use crate::engine::journal::{Journal, Verdict};
use crate::engine::kernel::{Context, KernelSpec, Purpose, Workload};
use crate::engine::measure::Clock;
use crate::engine::report::interval;
use crate::engine::run::scratch::Scratch;
use crate::engine::run::surroundings::{KernelLocation, surroundings};
use crate::engine::run::{Job, Tuning, dated_now, max_rounds};
use crate::engine::stats::{Ratio, SMALLEST_WIN};
use crate::engine::tuner::{Recheck, recheck};
use crate::kernels::registry;
use crate::kernels::user::KernelFile;
use crate::runtime::cache::{Cache, Entry, MachineEntries};
use crate::runtime::machine::{Allowance, Identity};

/// The target time and the time limit of one race, when no budget is given.
const USUAL_RACE: Duration = Duration::from_secs(3);
const LONGEST_RACE: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntryStatus {
    Holds,
    Stale,
    /// The entry cannot be raced on this machine or by this program.
    Skipped,
    /// The entry's race did not finish.
    Unconfirmed,
}

impl Named for EntryStatus {
    const NAMES: &[(Self, &str)] = &[
        (Self::Holds, "holds"),
        (Self::Stale, "stale"),
        (Self::Skipped, "skipped"),
        (Self::Unconfirmed, "unconfirmed"),
    ];
}

pub(crate) struct Finding {
    pub status: EntryStatus,
    pub reason: String,
    /// The entry's speed-up over the default, if it was raced.
    pub speedup: Option<Ratio>,
}

impl EntryStatus {
    fn because(self, reason: impl ToString) -> Finding {
        Finding { status: self, reason: reason.to_string(), speedup: None }
    }
}

/// What it takes to race an entry against the default.
struct Race {
    workload: Workload,
    /// The entry's configuration as a program would run it.
    stored: Config,
    allowance: Allowance,
}

/// Checks every entry, or only the entries of `kernel`, which is a name or a file. `tell` receives progress messages.
pub(crate) fn check(
    cache: &Cache,
    kernel: Option<&str>,
    tuning: &Tuning,
    tell: &dyn Fn(&str),
) -> Result<Vec<(Entry, Finding)>> {
    let file = kernel.map(file_named).transpose()?.flatten();
    let name = file.as_ref().map(|file| file.name.as_str()).or(kernel);
    let mut notes = Vec::new();
    let machines = cache.entries_by_machine(&mut notes);
    let own = machines.iter().filter(|entries| entries.machine == *Identity::current()).flat_map(MachineEntries::sound);
    let entries: Vec<_> = own.filter(|entry| name.is_none_or(|name| entry.kernel == name)).collect();
    let entries = if let Some(file) = &file { file.own_among(entries) } else { entries };
    let has_built_ins = entries.iter().any(|entry| registry::built_in(&entry.kernel).is_some());
    notes.extend(surroundings(if has_built_ins { KernelLocation::Linked } else { KernelLocation::External }).1);
    notes.iter().for_each(|note| tell(&format!("note: {note}")));
    if let (Some(name), []) = (name, &entries[..]) {
        return Err(Error::failed(format!("{} has no entry for `{name}`", Identity::current().key())));
    }

    let races: Vec<_> = entries.iter().map(|entry| prepare(entry, &*kernel_of(entry, file.as_ref())?, cache)).collect();
    let (all, mut done) = (races.iter().flatten().count() as u32, 0);
    let mut find = |entry: &Entry, race: Race| {
        tell(&format!("racing {} {} ({} of {all})", entry.kernel, entry.problem, done + 1));
        let left = tuning.budget.map(|budget| budget.saturating_sub(tuning.clock.now()));
        // Aim for 80% of this race's share of the time left, because a race runs a little past its target.
        let times = left.map_or([USUAL_RACE, LONGEST_RACE], |left| [left.mul_f64(0.8) / (all - done), left]);
        done += 1;
        race.run(entry, cache, tuning, times).unwrap_or_else(|error| EntryStatus::Unconfirmed.because(error))
    };
    let findings = entries.into_iter().zip(races).map(|(entry, race)| {
        let finding = race.map_or_else(|finding| finding, |race| find(&entry, race));
        (entry, finding)
    });
    Ok(findings.collect())
}

/// The kernel of `entry`: a built-in kernel, the file that the user `named`, or else the file it was tuned from.
fn kernel_of(entry: &Entry, named: Option<&KernelFile>) -> Result<Box<dyn KernelSpec>, Finding> {
    if let Some(built_in) = registry::built_in_of_entry(&entry.kernel) {
        return Ok(built_in);
    }
    let Some(provenance) = &entry.provenance else {
        return Err(EntryStatus::Skipped.because("only the program that tuned it can run it"));
    };
    let moved = |why: String| {
        EntryStatus::Skipped
            .because(format!("{why}; if its file has moved, run `autotune cache check` with the new path"))
    };
    let file = named.cloned().map_or_else(|| KernelFile::read(Path::new(&provenance.file)), Ok);
    let file = file.map_err(|error| moved(error.to_string()))?;
    if file.name != entry.kernel {
        return Err(moved(format!("{} now describes `{}`", provenance.file, file.name)));
    }
    Ok(Box::new(file))
}

/// Prepares the race of `entry`. If no race is possible or needed, the error is the finding.
fn prepare(entry: &Entry, kernel: &dyn KernelSpec, cache: &Cache) -> Result<Race, Finding> {
    let skipped = |why: &str| EntryStatus::Skipped.because(why);
    let problem = kernel.problem_of(entry).ok_or_else(|| skipped("its problem cannot be rebuilt from its key"))?;
    let allowance = surroundings(kernel.location()).0;
    let workload = kernel.workload(&problem, &Context::new(Purpose::Tuning, cache, &allowance), &mut Vec::new());
    // An entry for a GPU holds for that GPU and driver alone.
    if let Ok(workload) = &workload
        && let differences @ [_, ..] = &entry.problem.differences(&workload.task.info.key)[..]
    {
        return Err(skipped(&format!("it cannot be raced here: its {}", differences.join(" and "))));
    }
    kernel.check_entry(entry).map_err(|why| EntryStatus::Stale.because(why))?;
    if entry.cpus != allowance.cpus {
        return Err(skipped(&format!("it cannot be raced on the {} usable here", count(allowance.cpus as u64, "CPU"))));
    }
    let workload = workload.map_err(|error| skipped(&error.to_string()))?;
    match (workload.task.incumbent.clone(), &workload.task.obstacle) {
        (_, Some(obstacle)) => Err(skipped(obstacle)),
        // An entry for exactly this problem may hide a table's.
        (Some(_), None) if !entry.range.is_empty() => {
            Ok(Race { stored: workload.task.info.default.clone().overlaid(&entry.config), workload, allowance })
        }
        (Some(stored), None) => Ok(Race { workload, stored, allowance }),
        (None, None) => Err(skipped("no look-up finds it; `autotune cache show` with its problem says why")),
    }
}

impl Race {
    fn run(self, entry: &Entry, cache: &Cache, tuning: &Tuning, times: [Duration; 2]) -> Result<Finding> {
        let Self { workload: Workload { task, worker, .. }, stored, allowance } = self;
        let scratch = Scratch::temporary()?;
        let mut executor = Pool::new(|_, _| Ok(worker.building_in(scratch.path())), &tuning.interrupt, Clock::start());
        let header = Job::new(&entry.kernel, &entry.revision, vec![task.clone()], &allowance, tuning).full_header();
        let found =
            match recheck(&mut executor, &mut Journal::in_memory(header), (&task, &stored), times, max_rounds()?) {
                Err(error) if stored == task.info.default => return Ok(EntryStatus::Stale.because(error)),
                found => found?,
            };
        Ok(match found {
            Recheck::Unopposed => EntryStatus::Holds.because("it is the default, and still runs"),
            Recheck::Raced { speedup, beaten } => judge(entry, speedup, beaten),
            Recheck::Failed(failure) => {
                let fate = match cache.withdraw(
                    &dated_now(entry.clone()),
                    failure.status.name(),
                    failure.status.is_a_defect(),
                ) {
                    Ok(_) => "so it is withdrawn".into(),
                    Err(error) => format!("and could not be withdrawn: {error}"),
                };
                EntryStatus::Stale.because(format!("it now fails ({failure}), {fate}"))
            }
            Recheck::OutOfTime => EntryStatus::Unconfirmed.because("the time ran out; give it a larger --budget"),
            Recheck::Interrupted => EntryStatus::Unconfirmed.because("the check was interrupted"),
        })
    }
}

/// An entry is stale only on evidence against it. A noisy race that fails to show the gain is not enough.
fn judge(entry: &Entry, speedup: Ratio, beaten: bool) -> Finding {
    // An exact gain in another objective may be of any size.
    let is_gone = if entry.objective.is_empty() { speedup.high < SMALLEST_WIN } else { speedup.high <= 1.0 };
    let (status, opening) = if beaten {
        (EntryStatus::Stale, "the default now beats it; ")
    } else if entry.evidence.verdict == Verdict::Faster.name() && is_gone {
        (EntryStatus::Stale, "its gain is gone; ")
    } else {
        (EntryStatus::Holds, "")
    };
    let (now, before) = (speedup.value, entry.evidence.speedup);
    if before == 0.0 {
        return status.because(if opening.is_empty() {
            "by its objective, the default has not displaced it"
        } else {
            opening.trim_end_matches("; ")
        });
    }
    let by = if entry.objective.is_empty() { "" } else { "by its objective, " };
    let reason =
        format!("{opening}{by}{now:.2}x the default (95% interval {}), and {before:.2}x when tuned", interval(speedup));
    Finding { status, reason, speedup: Some(speedup) }
}
