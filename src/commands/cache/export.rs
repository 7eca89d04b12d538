//! Choosing what leaves the cache: all of it, or the one entry that a user's build is to get.

use std::path::Path;

use serde::Deserialize;

use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::text::joined;
use crate::base::typed;
use crate::engine::kernel::NamedValues;
use crate::engine::run::staleness::Stale;
use crate::kernels::user::{KernelFile, is_compiler};
use crate::runtime::cache::{Cache, Entry, MachineEntries, check_threads, serving};
use crate::runtime::machine::{Allowance, Identity};

pub(crate) struct Wanted<'a> {
    /// A kernel's name, or its file.
    pub kernel: &'a str,
    /// Problem sizes as they were typed.
    pub sizes: &'a NamedValues,
    /// Another machine's key, or a unique part of it.
    pub machine: Option<&'a str>,
    pub cpus: Option<usize>,
}

/// The file that `kernel` names, unless it is a kernel's name.
pub(crate) fn file_named(kernel: &str) -> Result<Option<KernelFile>> {
    let is_file =
        [".toml", ".json"].iter().any(|ending| kernel.to_lowercase().ends_with(ending)) && Path::new(kernel).is_file();
    is_file.then(|| KernelFile::read(Path::new(kernel))).transpose()
}

/// The file that `entry` was tuned from, if it is still there.
pub(super) fn file_of(entry: &Entry) -> Option<KernelFile> {
    KernelFile::read(Path::new(&entry.provenance.as_ref()?.file)).ok()
}

/// The kernel file for `entry` in the current folder. A copy of a project must be checked against its own sources.
fn file_here(entry: &Entry) -> Option<KernelFile> {
    let name = Path::new(&entry.provenance.as_ref()?.file).file_name()?;
    KernelFile::read(Path::new(name)).ok().filter(|file| file.name == entry.kernel)
}

/// Every machine's entries, or those of the one that `machine` names. A stale entry is left out, with a note.
pub(crate) fn everything(cache: &Cache, machine: Option<&str>, notes: &mut Vec<String>) -> Result<Vec<MachineEntries>> {
    let mut machines = cache.entries_by_machine(notes);
    if let Some(machine) = machine.map(|key| machine_named(&machines, key)).transpose()? {
        machines.retain(|stored| stored.machine == machine);
    }
    if machines.is_empty() {
        let folders: Vec<_> = cache.folders().map(Path::to_string_lossy).collect();
        return Err(Error::failed(format!("there are no entries in {}; tune first", folders.join(" or "))));
    }
    for stored in machines.iter_mut().filter(|stored| stored.machine == *Identity::current()) {
        let mut left_out = Vec::new();
        stored.entries.retain(|entry| {
            let Ok(entry) = Entry::deserialize(entry) else { return true };
            let stale = file_of(&entry).and_then(|file| check_fresh(&entry, Some(&file), true, notes).err());
            notes.extend(stale.iter().map(|error| format!("{error}; {} is left out", entry.title())));
            stale.map(|_| left_out.push(entry)).is_none()
        });
        // A table is left out whole.
        let is_fellow = |entry: Entry| {
            left_out.iter().any(|stale| stale.kernel == entry.kernel && stale.is_in_a_table_with(&entry))
        };
        stored.entries.retain(|entry| !Entry::deserialize(entry).is_ok_and(is_fellow));
    }
    if machines.iter().all(|stored| stored.entries.is_empty()) {
        return Err(Error::failed("there is no entry that is still fresh; tune again"));
    }
    Ok(machines)
}

/// A kernel's entries on one machine.
struct Stored {
    name: String,
    /// The kernel's file, if the user named it or it is in the current folder.
    named_file: Option<KernelFile>,
    machine: Identity,
    entries: Vec<Entry>,
}

impl Stored {
    /// There is at least one entry.
    fn read(cache: &Cache, wanted: &Wanted, notes: &mut Vec<String>) -> Result<Self> {
        let named_file = file_named(wanted.kernel)?;
        let name = named_file.as_ref().map_or(wanted.kernel, |file| &file.name).to_owned();
        let machines = cache.entries_by_machine(notes);
        let machine =
            wanted.machine.map_or_else(|| Ok(Identity::current().clone()), |key| machine_named(&machines, key))?;
        let entries = machines.iter().filter(|stored| stored.machine == machine).flat_map(MachineEntries::sound);
        let mut entries: Vec<_> = entries.filter(|entry| entry.kernel == name).collect();
        let named_file = named_file.or_else(|| entries.iter().find_map(file_here));
        match &named_file {
            Some(file) => entries = file.own_among(entries),
            None => Entry::check_one_kernel(&Vec::from_iter(&entries))?,
        }
        if entries.is_empty() {
            return Err(Error::failed(format!("{} has no entry for `{name}`; tune it first", machine.key())));
        }
        Ok(Self { name, named_file, machine, entries })
    }

    /// The CPUs to export for: those that are wanted, or this process's, or on another machine the most.
    fn allowance(&self, wanted: &Wanted) -> Allowance {
        let (current, most) = (Allowance::current(None), self.entries.iter().map(|entry| entry.cpus).max());
        Allowance { cpus: wanted.cpus.or(most.filter(|_| wanted.machine.is_some())).unwrap_or(current.cpus), ..current }
    }
}

impl Wanted<'_> {
    /// `problem` with the sizes that were typed, each of the type that it has there.
    fn sizes_in(&self, problem: &Config) -> Option<Config> {
        self.sizes.iter().try_fold(problem.clone(), |sized, (name, text)| {
            Some(sized.with(name, typed::parse_as(problem.get(name)?, &text.to_string_lossy()).ok()?))
        })
    }
}

/// Refuses an entry that was tuned on more CPUs, and has more threads than `cpus`.
fn fits(entry: &Entry, cpus: usize) -> Result<()> {
    if entry.cpus == cpus { Ok(()) } else { check_threads(&entry.config, cpus) }
}

/// All of a kernel's fresh entries that have the wanted sizes. There is at least one.
pub(crate) struct AllSizes {
    pub entries: Vec<Entry>,
    /// The sizes to choose by, in the order of the kernel's file or else of the alphabet.
    pub sizes: Vec<String>,
    /// The values of all other sizes.
    pub fixed: Config,
    /// That of the latest entry, and whether all the others have it too.
    pub default: Config,
    pub has_one_default: bool,
    pub allowance: Allowance,
}

pub(crate) fn all_sizes(cache: &Cache, wanted: &Wanted, notes: &mut Vec<String>) -> Result<AllSizes> {
    let stored = Stored::read(cache, wanted, notes)?;
    let (allowance, Stored { name, named_file, machine, entries: all }) = (stored.allowance(wanted), stored);
    let file = named_file.or_else(|| all.iter().rev().find_map(file_of));
    let (mut entries, mut refusal) = (Vec::new(), None);
    for entry in all.iter().filter(|entry| wanted.sizes_in(&entry.problem).is_some_and(|sized| entry.covers(&sized))) {
        let fresh = check_fresh(entry, file.as_ref(), machine == *Identity::current(), notes);
        // Without one of its members, a table would give the others sizes that they were not chosen for.
        if !entry.range.is_empty() && entry.cpus == allowance.cpus {
            fresh.clone()?;
        }
        match fits(entry, allowance.cpus).and(fresh) {
            Ok(()) => entries.push(entry.clone()),
            Err(error) => notes.push(format!("{}; {} is left out", refusal.insert(error), entry.title())),
        }
    }
    let missing =
        || refusal.unwrap_or(Error::failed(format!("{} has no entry for `{name}` with those sizes", machine.key())));
    let latest = entries.last().cloned().ok_or_else(missing)?;
    let names =
        file.as_ref().map_or_else(|| latest.problem.iter().map(|(name, _)| name).collect(), KernelFile::size_names);
    let sizes: Vec<String> = names.into_iter().filter(|name| !wanted.sizes.has(name)).map(String::from).collect();
    let fixed = |entry: &Entry| {
        wanted.sizes_in(&entry.problem).unwrap_or_default().only(|name| !sizes.iter().any(|size| size == name))
    };
    if let Some(other) = entries.iter().find(|entry| fixed(entry) != fixed(&latest)) {
        return Err(Error::input(format!(
            "`{name}` is tuned for {} and {}; choose one with --set",
            other.problem, latest.problem
        )));
    }
    let fixed = fixed(&latest);
    let of_file = file.and_then(|file| file.space(&latest.problem, &allowance).ok()).map(|(_, default)| default);
    let default = latest.default_then().cloned().or(of_file);
    let default = default.ok_or_else(|| {
        Error::failed(format!("the entries of `{name}` do not say what its default is; tune it again"))
    })?;
    let has_one_default = entries.iter().all(|entry| entry.default_then().is_none_or(|other| *other == default));
    if !has_one_default {
        notes.push(
            "the default depends on the size, so a size without an entry gets nothing: NULL in C, None in Rust".into(),
        );
    }
    entries.iter().for_each(|entry| add_caveats(entry, notes));
    Ok(AllSizes { entries, sizes, fixed, default, has_one_default, allowance })
}

/// The problem that is `wanted`, if it is one that a table of the `entries` is about. `usual` has the file's sizes.
fn problem_of_table(entries: &[Entry], wanted: &Wanted, usual: Option<&Config>) -> Option<Config> {
    let is_named = |entry: &&Entry| usual.is_some() || entry.range.0.iter().all(|axis| wanted.sizes.has(&axis.name));
    let tables = entries.iter().filter(|entry| !entry.range.is_empty()).filter(is_named);
    let mut problems =
        tables.filter_map(|entry| wanted.sizes_in(&entry.problem.clone().overlaid(usual.unwrap_or(&entry.problem))));
    problems.next().filter(|first| problems.all(|other| other == *first))
}

/// Finds the `wanted` entry, and fails if it is missing or stale. Remarks for the user are added to `notes`.
pub(crate) fn entry(cache: &Cache, wanted: &Wanted, notes: &mut Vec<String>) -> Result<Entry> {
    let stored = Stored::read(cache, wanted, notes)?;
    let (mut allowance, Stored { name, named_file, machine, mut entries }) = (stored.allowance(wanted), stored);
    let miss = |why: String| Error::failed(format!("{} has no entry for `{name}`{why}", machine.key()));
    let problems = |entries: &[Entry]| {
        let mut problems: Vec<_> = entries.iter().map(|entry| entry.problem.to_string()).collect();
        problems.sort();
        problems.dedup();
        problems
    };
    let tuned = problems(&entries);
    let usual = named_file.clone().or_else(|| entries.last().and_then(file_of)).map(|file| file.usual_problem());
    if let Some(problem) = problem_of_table(&entries, wanted, usual.as_ref()) {
        let usable = [entries.iter().filter(|entry| fits(entry, allowance.cpus).is_ok()).collect()];
        let unserved =
            || miss(format!(" that serves {problem}: it is outside the range, or the constraints rule them out"));
        let entry = serving(&usable, &problem, &allowance).ok_or_else(unserved)?;
        check_fresh(entry, named_file.or_else(|| file_of(entry)).as_ref(), machine == *Identity::current(), notes)?;
        add_caveats(entry, notes);
        return Ok(entry.clone());
    }
    entries.retain(|entry| wanted.sizes_in(&entry.problem).as_ref() == Some(&entry.problem));
    if let Some(usual) = usual {
        let is_given = |name: &str| wanted.sizes.has(name);
        let is_usual =
            |entry: &Entry| usual.iter().all(|(name, value)| is_given(name) || entry.problem.get(name) == Some(value));
        match &problems(&entries)[..] {
            _ if entries.iter().any(is_usual) => entries.retain(is_usual),
            [only] => notes.push(format!("the entry is for {only}, and the kernel's file has {usual}")),
            _ => {}
        }
    }
    if let several @ [_, _, ..] = &problems(&entries)[..] {
        return Err(Error::input(format!("`{name}` is tuned for {}; choose one with --set", several.join(" and "))));
    }

    let cpus = wanted.cpus.or(wanted.machine.is_none().then_some(allowance.cpus));
    let distance = |entry: &Entry| cpus.map_or(usize::MAX - entry.cpus, |cpus| entry.cpus.abs_diff(cpus));
    let fits = |entry: &Entry| cpus.map_or(Ok(()), |cpus| fits(entry, cpus));
    let found = entries.into_iter().min_by_key(|entry| (fits(entry).is_err(), distance(entry)));
    let entry = found.ok_or_else(|| miss(format!(" with those sizes; it is tuned for {}", tuned.join(" and "))))?;
    fits(&entry).map_err(|why| miss(format!(" that suits so few CPUs: {why}")))?;
    let file = named_file.clone().or_else(|| file_of(&entry));
    check_fresh(&entry, file.as_ref(), machine == *Identity::current(), notes)?;
    if let Some(cpus) = cpus.filter(|&cpus| cpus != entry.cpus) {
        notes.push(format!("the entry is for {} usable CPUs, not {cpus}", entry.cpus));
        allowance.cpus = cpus;
        let meets = |file: KernelFile| {
            file.space(&entry.problem, &allowance).is_ok_and(|(_, default)| {
                file.meets_constraints(&default.overlaid(&entry.config), &entry.problem, &allowance)
            })
        };
        if !file.is_none_or(meets) || !entry.allows(&entry.problem, &allowance) {
            return Err(miss(format!(" that meets its constraints on {cpus} CPUs")));
        }
    }
    add_caveats(&entry, notes);
    Ok(entry)
}

fn add_caveats(entry: &Entry, notes: &mut Vec<String>) {
    if !entry.code.is_empty() {
        notes.push("the entry is of Python code, and only Python's `lookup` notices an edit to that".into());
    }
    if entry.evidence.check == "unverified" {
        notes.push("the entry is unverified: its run could not show that it is right".into());
    }
}

/// The one machine whose key or model holds `key`.
fn machine_named(machines: &[MachineEntries], key: &str) -> Result<Identity> {
    let wanted = key.trim().trim_end_matches(".json").to_lowercase();
    let known: Vec<_> = machines.iter().map(|stored| &stored.machine).collect();
    let fits = |machine: &&Identity| machine.key().contains(&wanted) || machine.model.to_lowercase().contains(&wanted);
    let list = |machines: &[&Identity]| match machines {
        [] => "none".into(),
        _ => joined(machines.iter().map(|machine| machine.key()), ", "),
    };
    match &known.iter().copied().filter(fits).collect::<Vec<_>>()[..] {
        [machine] => Ok(Identity::clone(machine)),
        [] => Err(Error::failed(format!("the cache has no machine `{key}`; it has {}", list(&known)))),
        several => Err(Error::input(format!("`{key}` could be any of {}", list(several)))),
    }
}

/// Fails if `entry` is stale. For another machine's entry, a different compiler only adds a note, because that machine
/// may well have its own.
fn check_fresh(entry: &Entry, file: Option<&KernelFile>, is_here: bool, notes: &mut Vec<String>) -> Result<()> {
    let Some(provenance) = &entry.provenance else { return Ok(()) };
    let Some(file) = file else {
        notes.push(format!(
            "{} cannot be read, so the entry may be stale; give the kernel's file as --kernel to check",
            provenance.file
        ));
        return Ok(());
    };
    let stale =
        |why: String| Error::failed(format!("the entry for `{}` is stale, so tune it again: {why}", entry.kernel));
    let mut reasons = file.staleness_of(entry).map_err(|error| stale(error.to_string()))?;
    if !is_here && reasons.extract_if(.., |reason| is_compiler(reason)).count() > 0 {
        notes.push("the entry was tuned with another compiler than this machine's".into());
    }
    if reasons.is_empty() { Ok(()) } else { Err(stale(Stale::sentence(&reasons))) }
}
