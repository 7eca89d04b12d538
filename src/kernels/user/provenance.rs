//! What a kernel is made from, so that a change to it can be noticed and named.

use std::path::Path;
use std::time::Duration;

use super::file::KernelFile;
use super::recipe::Recipe;
use super::{builds, compilers, reach, sources};
use crate::base::config::{Config, Value};
use crate::base::document::Item;
use crate::base::error::{Error, Result};
use crate::base::text::{joined, shell};
use crate::engine::journal::KernelInfo;
use crate::engine::objective::Objective;
use crate::engine::run::staleness::Stale;
use crate::engine::space::Space;
use crate::runtime::cache::{Entry, Lookup, Origin, Provenance, without_secrets};
use crate::runtime::machine::Allowance;

/// These keys change neither what is computed nor how fast, so editing them does not make an entry stale.
const HARMLESS_KEYS: [&str; 4] = ["timeout", "build_timeout", "build_jobs", "sources"];
/// The names of the facts that identify compilers start with this.
const COMPILER: &str = "compiler ";

pub(crate) fn is_compiler(reason: &Stale) -> bool {
    matches!(reason, Stale::Changed(fact) if fact.starts_with(COMPILER))
}

impl KernelFile {
    /// Whether `entry` belongs to this kernel. Another project's file may have the same name.
    fn owns(&self, entry: &Entry) -> bool {
        let Some(from) = entry.provenance.as_ref().filter(|from| from.unnamed || self.is_unnamed()) else {
            return true;
        };
        // A project that was moved or copied is still the same kernel.
        let is_same = |reasons: Vec<Stale>| reasons.iter().all(is_compiler);
        Path::new(&from.file) == self.path || self.staleness_of(entry).is_ok_and(is_same)
    }

    /// The `entries` that belong to this kernel. All of `entries` already have its name.
    pub(crate) fn own_among(&self, mut entries: Vec<Entry>) -> Vec<Entry> {
        entries.retain(|entry| self.owns(entry));
        entries
    }

    /// What `lookup` finds among this kernel's own entries.
    pub(crate) fn load(&self, lookup: &Lookup) -> (Config, Origin) {
        lookup.load_if(&|entry| self.owns(entry).then_some(()).ok_or_else(|| Error::input(Stale::AnotherKernel)))
    }

    fn is_unnamed(&self) -> bool {
        self.space.name().is_none()
    }

    /// The reasons why `entry` is stale. There are none if it still holds.
    pub(crate) fn staleness_of(&self, entry: &Entry) -> Result<Vec<Stale>> {
        let allowance = &Allowance { cpus: entry.cpus.max(1), ..Allowance::current(None) };
        let (space, default) = self.space(&entry.problem, allowance)?;
        let recipe = self.recipe(&entry.problem, &default, allowance.cpus)?;
        Ok(self.staleness(entry, (&of(&recipe, &space)?, &recipe.objective), &space, allowance))
    }

    /// Like `staleness_of`, for a caller that already has the kernel's provenance `now`, its objective and its own space.
    pub(super) fn staleness(
        &self,
        entry: &Entry,
        (now, objective): (&Provenance, &Objective),
        space: &Space,
        allowance: &Allowance,
    ) -> Vec<Stale> {
        let Some(earlier) = &entry.provenance else { return vec![Stale::AnotherKernel] };
        let mut changes = earlier.changes(&now.clone().with_files_of(earlier));
        if earlier.files.is_none() {
            changes.extend(edited_since(&entry.evidence.date, now));
        }
        let (mut reasons, default): (Vec<_>, _) =
            (changes.into_iter().map(Stale::Changed).collect(), space.default_config());
        reasons.extend(Stale::of_default(entry, &default).into_iter().chain(Stale::of_objective(entry, objective)));
        reasons.extend(Stale::of_table(entry, &self.range, &self.constraints(&entry.problem, &default, allowance)));
        let config = default.overlaid(&entry.config);
        // An unlisted value may come from `--space`, so it is allowed unless the file's parameters have changed.
        let was_removed = earlier.parameters != now.parameters && space.point(&config).is_none();
        if was_removed || !self.meets_constraints(&config, &entry.problem, allowance) {
            reasons.push(Stale::Disallowed);
        }
        reasons
    }
}

/// The files modified after `date`. Old entries have no digests, so only dates can be compared.
fn edited_since(date: &str, now: &Provenance) -> Vec<String> {
    // The stored date is truncated to seconds, so add one.
    let stored = humantime::parse_rfc3339_weak(date).ok().map(|date| date + Duration::from_secs(1));
    now.modified().into_iter().filter(|(_, time)| *time > stored).map(|(name, _)| format!("source {name}")).collect()
}

/// What a report says of the kernel.
pub(super) fn described(file: &KernelFile, provenance: &Provenance) -> Result<KernelInfo> {
    let target = file.target()?;
    let commands = |key: &str| -> Vec<String> {
        let word = |item: &Item| match item.as_text() {
            Some(text) if text.is_empty() || text.contains(char::is_whitespace) => shell(text),
            text => text.map_or_else(|| item.canonical(), String::from),
        };
        let lists = target.get(key).map(builds::commands).unwrap_or_default();
        lists.iter().map(|list| joined(list.items().iter().map(word), " ")).collect()
    };
    let options = commands("options").into_iter().map(|options| format!("NVRTC {options}"));
    let version =
        |(fact, identity): (&str, &Value)| compilers::version(fact.strip_prefix(COMPILER)?, &identity.to_string());
    Ok(KernelInfo {
        name: file.name.clone(),
        file: Some(provenance.file.clone()),
        build: commands("build").into_iter().chain(options).collect(),
        run: commands("run"),
        compilers: provenance.facts.iter().filter_map(version).collect(),
    })
}

pub(super) fn of(recipe: &Recipe, space: &Space) -> Result<Provenance> {
    let file = &recipe.file;
    let mut facts = vec![("revision".to_owned(), file.revision.clone())];
    for (key, item) in file.target()?.entries()?.iter().filter(|(key, _)| !HARMLESS_KEYS.contains(&key.text.as_str())) {
        let is_command = ["build", "run"].contains(&key.text.as_str());
        facts.push((
            if is_command { format!("{} command", key.text) } else { format!("`{}`", key.text) },
            item.canonical(),
        ));
    }
    facts.extend(file.root.get("awkward").map(|sizes| ("list of awkward sizes".into(), sizes.canonical())));
    for (key, item) in file.root.entries_of("metrics")?.iter().filter(|(key, _)| recipe.objective.uses(&key.text)) {
        facts.push((format!("metric `{}`", key.text), item.canonical()));
    }
    let sources = sources::digests(recipe)?;
    let files = reach::digests(recipe, space, &sources.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?;
    facts.extend(sources.into_iter().map(|(name, digest)| (format!("source {name}"), digest)));
    facts.extend(
        compilers::identities(recipe, space)?
            .into_iter()
            .map(|(role, identity)| (format!("{COMPILER}{role}"), identity)),
    );
    let parameters = file.root.get("parameters").map(Item::canonical).unwrap_or_default();
    Ok(Provenance {
        file: file.path.to_string_lossy().into(),
        unnamed: file.is_unnamed(),
        facts: without_secrets(Config::from_iter(facts)),
        files: Some(files),
        parameters,
        touched: Vec::new(),
    })
}
