//! `--start-from`: reading the times that a search starts from, and choosing among them.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::recording::{self, Sweep};
use crate::base::config::Config;
use crate::base::encoding;
use crate::base::error::{Error, Result};
use crate::base::text::{count, joined};
use crate::engine::journal;
use crate::engine::search::Source;
use crate::engine::space::Space;
use crate::engine::warm_start::{NEAREST, sort_by_nearness};
use crate::runtime::cache::{Entry, MachineEntries, files_of};

/// What one path holds of a kernel.
pub(super) struct EarlierTimes {
    path: PathBuf,
    /// There is at least one.
    problems: Vec<(Config, Arc<Source>)>,
    /// The name of the kernel that it holds in place of the one that was asked for.
    other_kernel: Option<String>,
}

/// Reads the times of `kernel` in each of `paths`.
pub(super) fn read(paths: &[PathBuf], kernel: &str) -> Result<Vec<EarlierTimes>> {
    paths.iter().map(|path| EarlierTimes::read(path, Some(kernel))).collect()
}

impl EarlierTimes {
    /// Keeps what is of `kernel`. If `path` holds only one kernel, that is kept under any name, since the user chose it.
    pub(super) fn read(path: &Path, kernel: Option<&str>) -> Result<Self> {
        let mut sweeps = sweeps_at(path)?;
        sweeps.retain(|sweep| sweep.times.rows.iter().any(|(_, time)| time.is_some()));
        let mut held: BTreeSet<String> = sweeps.iter().filter_map(|sweep| sweep.kernel.clone()).collect();
        let other_kernel = match kernel {
            _ if sweeps.is_empty() => return Err(refused(path, "it holds no configuration that ran")),
            Some(kernel) if held.contains(kernel) => {
                sweeps.retain(|sweep| sweep.kernel.as_deref() == Some(kernel));
                None
            }
            Some(kernel) if held.len() > 1 => {
                return Err(refused(path, &format!("it holds {}, and not {kernel}", joined(held, " and "))));
            }
            _ => kernel.and(held.pop_first()),
        };
        let problems = sweeps.into_iter().map(|sweep| (sweep.key, Arc::new(sweep.times))).collect();
        Ok(Self { path: path.into(), problems, other_kernel })
    }

    /// The times of the problems that are nearest to `problem`. Fails if none has a parameter of `space`.
    pub(super) fn nearest(&self, problem: &Config, space: &Space) -> Result<Vec<Arc<Source>>> {
        let mut usable: Vec<_> = self.problems.iter().filter(|(_, source)| source.overlaps(space)).collect();
        if usable.is_empty() {
            let theirs = self.problems[0].1.parameters.join(", ");
            let own = joined(space.parameters().iter().map(|parameter| &parameter.name), ", ");
            return Err(refused(&self.path, &format!("none of its parameters ({theirs}) is in this space ({own})")));
        }
        sort_by_nearness(&mut usable, problem, |(key, _)| key);
        Ok(usable.into_iter().take(NEAREST).map(|(_, source)| source.clone()).collect())
    }

    pub(super) fn note(&self) -> String {
        let configurations = self.problems.iter().map(|(_, source)| source.rows.len() as u64).sum();
        let mut note = format!("the search starts from {}, which holds ", self.path.display());
        note += &count(configurations, "configuration");
        note.extend(self.other_kernel.iter().map(|kernel| format!(" of the kernel {kernel}")));
        let problems = self.problems.iter().map(|(key, _)| key).collect::<HashSet<_>>().len();
        note.extend((problems > 1).then(|| format!(" for {problems} problems; the nearest are used")));
        note
    }
}

fn refused(path: &Path, why: &str) -> Error {
    Error::input(format!("cannot start from {}: {why}", path.display()))
}

fn sweeps_at(path: &Path) -> Result<Vec<Sweep>> {
    if path.is_dir() && !path.join(journal::FILE_NAME).exists() {
        // As in a look-up, one unusable file does not hide a cache's others.
        let files = files_of(path).into_iter().filter(|file| file.is_file());
        let cached: Vec<_> = files.filter_map(|file| cached(&recording::bytes(&file).ok()?)?.ok()).collect();
        if cached.is_empty() {
            return Err(refused(path, "the folder holds neither a run's journal nor a cache's files"));
        }
        return Ok(cached.into_iter().flatten().collect());
    }
    let bytes = recording::bytes(path)?;
    match cached(&bytes) {
        Some(sweeps) => sweeps.map_err(|why| refused(path, &why)),
        None => recording::sweeps(path, &bytes, |why| refused(path, &why)),
    }
}

/// The entries in `bytes`, if they are a cache's file, an export, or one exported entry or table.
fn cached(bytes: &[u8]) -> Option<Result<Vec<Sweep>, String>> {
    #[derive(Deserialize)]
    struct Head {
        format: Option<String>,
        evidence: Option<IgnoredAny>,
        kernel: Option<String>,
        configs: Option<Vec<Config>>,
    }
    let text = encoding::text("", bytes).ok()?;
    let entries: Result<Vec<Entry>, String> = match serde_json::from_str(&text).ok()? {
        Head { evidence: Some(_), .. } => serde_json::from_str(&text)
            .map(|entry| vec![entry])
            .map_err(|error| format!("its entry is damaged: {error}")),
        Head { format: Some(format), .. } if ["autotune-cache", "autotune-export"].contains(&&*format) => {
            let machines = MachineEntries::all_in(bytes).map_err(|why| format!("it {why}"));
            machines.map(|machines| machines.iter().flat_map(MachineEntries::sound).collect())
        }
        // An exported table does not say where each configuration won. It lists the default first, so go backwards.
        Head { kernel: Some(kernel), configs: Some(configs), .. } => {
            let entry = |config| Entry { kernel: kernel.clone(), config, ..Entry::default() };
            Ok(configs.into_iter().rev().map(entry).collect())
        }
        _ => return None,
    };
    let sweep = |Entry { kernel, problem, config, .. }| Sweep {
        kernel: Some(kernel),
        key: problem,
        times: Source::of_winner(&config),
        ..Sweep::default()
    };
    Some(entries.map(|entries| entries.into_iter().map(sweep).collect()))
}
