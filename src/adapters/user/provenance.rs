//! What a kernel is made from, so that a change to it can be noticed and named.

use std::collections::BTreeSet;
use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::file::{KernelFile, Recipe};
use super::launch::launch;
use super::step::{Invocation, Step};
use crate::cache::{Entry, Provenance};
use crate::config::Config;
use crate::document::Item;
use crate::error::Result;
use crate::machine::Allowance;
use crate::measure::{Capture, Status};
use crate::space::{Scope, Space};

/// Only programs with such names are asked for their version: a user's own script might do anything with the flag.
const COMPILER_NAMES: [&str; 9] = ["cc", "++", "clang", "fortran", "flang", "rustc", "icx", "icpx", "ifx"];
/// These call the compilers that the environment names.
const BUILD_TOOLS: [&str; 5] = ["make", "gmake", "cmake", "ninja", "meson"];
/// They change neither what is computed nor how fast.
const HARMLESS_KEYS: [&str; 3] = ["timeout", "build_timeout", "sources"];
const VERSION_LIMIT: Duration = Duration::from_secs(20);
const MAX_SOURCES: usize = 100_000;

impl KernelFile {
    /// Why `entry` no longer speaks for this kernel, if it does not.
    pub(crate) fn staleness_of(&self, entry: &Entry, allowance: &Allowance) -> Result<Vec<String>> {
        let (space, default) = self.space(&entry.problem, allowance)?;
        let now = of(&self.workload(entry.problem.clone(), default.clone(), allowance).recipe()?, &space)?;
        Ok(self.staleness(entry, Some(&now), &default, allowance))
    }

    /// The same, given what the kernel is made from `now`. Parameters that the entry lacks take their `default`.
    pub(super) fn staleness(
        &self,
        entry: &Entry,
        now: Option<&Provenance>,
        default: &Config,
        allowance: &Allowance,
    ) -> Vec<String> {
        let mut reasons = match (&entry.provenance, now) {
            (Some(earlier), Some(now)) => earlier.changes(now),
            (None, None) => {
                Vec::from_iter((entry.revision != self.revision).then(|| "its revision has changed".into()))
            }
            _ => vec!["it is of another kernel with this name".into()],
        };
        if !self.allows(&default.clone().overlaid(&entry.config), &entry.problem, allowance) {
            reasons.push("its configuration no longer meets the parameters and constraints".into());
        }
        reasons
    }
}

pub(super) fn of(recipe: &Recipe, space: &Space) -> Result<Provenance> {
    let (file, table) = (&recipe.file, recipe.file.way()?);
    let mut facts = Config::default().with("revision", file.revision.as_str());
    for (key, item) in table.entries()?.iter().filter(|(key, _)| !HARMLESS_KEYS.contains(&key.text.as_str())) {
        let name = if ["build", "run"].contains(&key.text.as_str()) {
            format!("{} command", key.text)
        } else {
            format!("`{}`", key.text)
        };
        facts = facts.with(&name, item.canonical());
    }
    for source in table.get("sources").map_or(&[][..], Item::items) {
        let (name, mut hasher) = (source.text()?, fnv::FnvHasher::default());
        let mut room = MAX_SOURCES;
        digest(&file.folder().join(name), &mut hasher, &mut room)
            .map_err(|error| source.error(format!("cannot read {name}: {error}")))?;
        facts = facts.with(&format!("source {name}"), format!("{:016x}", hasher.finish()));
    }
    let compilers = match table.get("compiler") {
        Some(list) => {
            let variables = KernelFile::variables(&recipe.workload.problem, &recipe.allowance);
            let step = Step::read(list, None, Scope { variables: &variables, parameters: &[] }, file.folder())?;
            let printed =
                launch(&step.expand(&Config::default(), Path::new(""))?, Some(VERSION_LIMIT), Status::Crashed, false);
            vec![(
                "version".into(),
                printed.map_err(|failure| list.error(failure.detail))?.streams.concat().trim().into(),
            )]
        }
        None => Vec::from_iter(
            programs(recipe, space)
                .into_iter()
                .filter_map(|name| Some((name.clone(), identify(&name, file.folder())?))),
        ),
    };
    let facts = compilers
        .into_iter()
        .fold(facts, |facts, (name, identity): (String, String)| facts.with(&format!("compiler {name}"), identity));
    Ok(Provenance { file: file.path.to_string_lossy().into(), facts })
}

/// The programs that builds start, under every value of a parameter that chooses one.
fn programs(recipe: &Recipe, space: &Space) -> BTreeSet<String> {
    let (default, mut programs) = (&recipe.workload.default, BTreeSet::new());
    for Step { program, .. } in &recipe.builds.steps {
        let choosing =
            space.parameters().iter().filter(|parameter| program.mentions().any(|name| name == parameter.name));
        let others = choosing.flat_map(|parameter| {
            parameter.values.iter().map(|value| default.clone().with(&parameter.name, value.clone()))
        });
        programs.extend(others.chain([default.clone()]).filter_map(|config| program.text(&config).ok()));
    }
    if programs.iter().any(|program| BUILD_TOOLS.contains(&stem(program).as_str())) {
        programs.extend(
            [("CC", "cc"), ("CXX", "c++")].map(|(variable, usual)| std::env::var(variable).unwrap_or(usual.into())),
        );
    }
    programs
}

/// A compiler's version, with the digest of any program that is small enough to be a script or a driver.
fn identify(program: &str, folder: &Path) -> Option<String> {
    let path = locate(program, folder)?;
    let mut hasher = fnv::FnvHasher::default();
    if path.metadata().ok()?.len() < 4 << 20 {
        digest(&path, &mut hasher, &mut 1).ok()?;
    }
    let asked = Invocation {
        program: program.into(),
        arguments: vec!["--version".into()],
        environment: Vec::new(),
        folder: folder.into(),
    };
    let stem = stem(program);
    let is_compiler = stem.split(['-', '_']).any(|word| COMPILER_NAMES.iter().any(|name| word.ends_with(name)));
    let printed = is_compiler.then(|| launch(&asked, Some(VERSION_LIMIT), Status::Crashed, false).ok()).flatten();
    let printed = printed.map(|finished| finished.streams.concat()).unwrap_or_default();
    // Other lines are translated, and so change with the locale.
    let version = printed
        .lines()
        .enumerate()
        .filter(|(number, line)| *number == 0 || line.contains("release"))
        .map(|(_, line)| line);
    Some(format!("{} {:016x}", Vec::from_iter(version).join(" "), hasher.finish()).trim().into())
}

fn stem(program: &str) -> String {
    Path::new(program).file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn locate(program: &str, folder: &Path) -> Option<PathBuf> {
    let is_path = Path::new(program).components().nth(1).is_some();
    let folders =
        if is_path { vec![folder.into()] } else { Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH")?)) };
    let names = [program.into(), format!("{program}{}", std::env::consts::EXE_SUFFIX)];
    folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).find(|path| path.is_file())
}

/// Feeds `hasher` a file, or a folder's files and their names. Hidden ones are left out.
fn digest(path: &Path, hasher: &mut fnv::FnvHasher, room: &mut usize) -> std::io::Result<()> {
    *room =
        room.checked_sub(1).ok_or_else(|| std::io::Error::other(format!("it has more than {MAX_SOURCES} files")))?;
    let metadata = path.metadata()?;
    if metadata.is_file() {
        Capture::drain(std::fs::File::open(path)?, |bytes| hasher.write(bytes));
    } else if metadata.is_dir() {
        let names = std::fs::read_dir(path)?.map(|entry| entry.map(|entry| entry.file_name()));
        for name in std::io::Result::<BTreeSet<_>>::from_iter(names)?
            .iter()
            .filter(|name| !name.as_encoded_bytes().starts_with(b"."))
        {
            hasher.write(name.as_encoded_bytes());
            digest(&path.join(name), hasher, room)?;
        }
    }
    Ok(())
}
