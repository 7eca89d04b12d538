//! Choosing the one entry that a user's build is to get.

use std::path::Path;

use crate::adapters::user::KernelFile;
use crate::cache::{Cache, Entry, with_threads_capped};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::machine::{Allowance, Identity};
use crate::typed;

pub(crate) struct Wanted<'a> {
    /// A kernel's name, or its file.
    pub kernel: &'a str,
    /// Problem sizes as they were typed.
    pub sizes: &'a [(String, String)],
    /// Another machine's key, or enough of it to tell.
    pub machine: Option<&'a str>,
    pub cpus: Option<usize>,
}

/// The entry, if there is one and it is not stale. `notes` gets what the user should know about it.
pub(crate) fn entry(cache: &Cache, wanted: &Wanted, notes: &mut Vec<String>) -> Result<Entry> {
    let is_file = wanted.kernel.to_lowercase().ends_with(".toml") && Path::new(wanted.kernel).is_file();
    let named_file = is_file.then(|| KernelFile::read(Path::new(wanted.kernel))).transpose()?;
    let name = named_file.as_ref().map_or(wanted.kernel, |file| &file.name);
    let (machine, mut entries) = entries_of_machine(cache, wanted.machine, notes)?;
    entries.retain(|entry| entry.kernel == name);
    let miss = |why: String| Error::failed(format!("{} has no entry for `{name}`{why}", machine.key()));
    let problems = |entries: &[Entry]| {
        let mut problems = Vec::from_iter(entries.iter().map(|entry| entry.problem.to_string()));
        problems.sort();
        problems.dedup();
        problems
    };
    let (Some(any), tuned) = (entries.last(), problems(&entries)) else { return Err(miss("; tune it first".into())) };

    let file_of = |entry: &Entry| KernelFile::read(Path::new(&entry.provenance.as_ref()?.file)).ok();
    let usual = named_file.clone().or_else(|| file_of(any)).map(|file| file.problem);
    let has_size = |problem: &Config, (name, text): &(String, String)| {
        problem.get(name).is_some_and(|value| typed::like(value, text).is_ok_and(|typed| typed == *value))
    };
    entries.retain(|entry| wanted.sizes.iter().all(|size| has_size(&entry.problem, size)));
    if let Some(usual) = usual {
        let is_given = |name: &str| wanted.sizes.iter().any(|(given, _)| given == name);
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

    let mut allowance = Allowance::current(None);
    let cpus = wanted.cpus.or(wanted.machine.is_none().then_some(allowance.cpus));
    let distance = |entry: &Entry| cpus.map_or(usize::MAX - entry.cpus, |cpus| entry.cpus.abs_diff(cpus));
    let found = entries.into_iter().min_by_key(distance);
    let mut entry = found.ok_or_else(|| miss(format!(" with those sizes; it is tuned for {}", tuned.join(" and "))))?;
    allowance.cpus = entry.cpus.max(1);
    let file = named_file.clone().or_else(|| file_of(&entry));
    check_fresh(&entry, file.as_ref(), machine == *Identity::current(), &allowance, notes)?;
    if let Some(cpus) = cpus.filter(|&cpus| cpus != entry.cpus) {
        notes.push(format!("the entry is for {} usable CPUs, not {cpus}", entry.cpus));
        (entry.config, allowance.cpus) = (with_threads_capped(entry.config, Some(cpus)), cpus);
        let meets = |file: KernelFile| {
            file.space(&entry.problem, &allowance)
                .is_ok_and(|(_, default)| file.allows(&default.overlaid(&entry.config), &entry.problem, &allowance))
        };
        if !file.is_none_or(meets) {
            return Err(miss(format!(" that meets its constraints on {cpus} CPUs")));
        }
    }
    if entry.evidence.check == "unverified" {
        notes.push("the entry is unverified: the kernel had no answer to compare".into());
    }
    Ok(entry)
}

fn entries_of_machine(cache: &Cache, key: Option<&str>, notes: &mut Vec<String>) -> Result<(Identity, Vec<Entry>)> {
    let mut files = Vec::new();
    for (path, contents) in cache.files() {
        match contents {
            Ok(contents) => files.push(contents),
            Err(why) => notes.push(format!("{} {why}", path.display())),
        }
    }
    let machine = match key {
        None => Identity::current().clone(),
        Some(key) => {
            let known =
                std::collections::BTreeMap::from_iter(files.iter().map(|file| (file.machine.key(), &file.machine)));
            let wanted = key.trim().trim_end_matches(".json").to_lowercase();
            let fits = |(key, machine): &(&String, &&Identity)| {
                key.contains(&wanted) || machine.model.to_lowercase().contains(&wanted)
            };
            let list = |keys: Vec<&str>| if keys.is_empty() { "none".into() } else { keys.join(", ") };
            match &Vec::from_iter(known.iter().filter(fits))[..] {
                [(_, machine)] => Identity::clone(machine),
                [] => {
                    let known = list(known.keys().map(String::as_str).collect());
                    return Err(Error::failed(format!("the cache has no machine `{key}`; it has {known}")));
                }
                several => {
                    let several = list(several.iter().map(|(key, _)| key.as_str()).collect());
                    return Err(Error::input(format!("`{key}` could be any of {several}")));
                }
            }
        }
    };
    let entries =
        files.iter().filter(|file| file.machine == machine).flat_map(|file| file.entries().flatten()).collect();
    Ok((machine, entries))
}

/// Another machine may well have another compiler, which is no sign that anything has changed there.
fn check_fresh(
    entry: &Entry,
    file: Option<&KernelFile>,
    is_here: bool,
    allowance: &Allowance,
    notes: &mut Vec<String>,
) -> Result<()> {
    let Some(provenance) = &entry.provenance else { return Ok(()) };
    let Some(file) = file else {
        notes.push(format!(
            "{} cannot be read, so the entry may be stale; give the kernel's file as --kernel to check",
            provenance.file
        ));
        return Ok(());
    };
    let mut reasons = file.staleness_of(entry, allowance).unwrap_or_else(|error| vec![error.to_string()]);
    if !is_here && reasons.extract_if(.., |reason| reason.starts_with("its compiler")).count() > 0 {
        notes.push("the entry was tuned with another compiler than this machine's".into());
    }
    match reasons.is_empty() {
        true => Ok(()),
        false => Err(Error::failed(format!(
            "the entry for `{}` is stale, so tune it again: {}",
            entry.kernel,
            reasons.join(" and ")
        ))),
    }
}
