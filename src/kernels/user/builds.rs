//! Building variants. Variants with the same build commands share a folder, which outlasts the worker that made it.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::launch::launch;
use super::step::Step;
use crate::base::config::Config;
use crate::base::document::Item;
use crate::base::error::Result;
use crate::base::typed;
use crate::engine::measure::child::Strays;
use crate::engine::measure::{Failure, Status, process_tree};
use crate::engine::space::Scope;

pub(super) struct Builds {
    pub steps: Vec<Step>,
    /// How many builds may run at once.
    pub jobs: usize,
    timeout: Option<Duration>,
    /// The run's folder for builds.
    pub scratch: PathBuf,
    /// The variables that differ between workers. A build is shared between them, so it must not see these.
    pub withheld: Vec<String>,
}

impl Builds {
    pub(super) fn read(table: &Item, scope: Scope, folder: &Path, scratch: &Path) -> Result<Self> {
        let mut steps = Vec::new();
        if let Some(build) = table.get("build") {
            for list in commands(build) {
                steps.push(Step::read(list, table.get("build_env"), scope, folder)?);
            }
            if steps.iter().any(Step::has_parameters) && !steps.iter().any(Step::names_out) {
                return Err(build.error("the build must write into {out}, or each variant would overwrite the last"));
            }
        }
        let timeout = table.optional("build_timeout", |item| item.read(typed::duration))?;
        // A step that uses a parameter without naming `{out}` most likely works in the one folder that all variants share.
        let is_shared = |step: &Step| step.has_parameters() && !step.names_out();
        let jobs = table.optional("build_jobs", |item| {
            let jobs = usize::try_from(item.read(typed::whole)?).ok().filter(|&jobs| jobs > 0);
            jobs.ok_or_else(|| item.error("`build_jobs` must be at least 1"))
        })?;
        let jobs = jobs.unwrap_or(if steps.iter().any(is_shared) { 1 } else { usize::MAX });
        Ok(Self { steps, jobs, timeout, scratch: scratch.into(), withheld: Vec::new() })
    }

    /// A place in the run's folder for whatever `key` identifies.
    pub(super) fn place(&self, key: impl Hash) -> PathBuf {
        let mut hasher = fnv::FnvHasher::default();
        key.hash(&mut hasher);
        self.scratch.join(format!("{:016x}", hasher.finish()))
    }

    /// The variant's folder, which is built first if it has to be.
    pub(super) fn built(&self, config: &Config) -> Result<PathBuf, Failure> {
        self.build_all(std::slice::from_ref(config), None).and_then(|()| self.out(config))
    }

    /// Builds the untried `configs` in parallel. Only a failure of the first configuration is returned.
    pub(super) fn build_all(&self, configs: &[Config], timeout: Option<Duration>) -> Result<(), Failure> {
        let placed = configs.iter().filter_map(|config| Some((self.out(config).ok()?, config)));
        let untried: BTreeMap<_, _> = placed.filter(|(out, _)| outcome(out).is_none()).collect();
        let limit = self.timeout.or(timeout);
        for together in Vec::from_iter(untried).chunks(self.jobs) {
            let alone = together.len() == 1;
            std::thread::scope(|threads| {
                for (out, config) in together {
                    threads.spawn(move || {
                        let outcome = serde_json::to_vec(&self.build(config, out, limit, alone)).unwrap_or_default();
                        let _ = std::fs::write(out.with_extension("json"), outcome);
                    });
                }
            });
            if !alone {
                process_tree::end_strays();
            }
        }
        let Some(out) = configs.first().map(|config| self.out(config)).transpose()? else { return Ok(()) };
        outcome(&out).unwrap_or_else(|| Err(Failure::build(format!("cannot write into {}", self.scratch.display()))))
    }

    fn out(&self, config: &Config) -> Result<PathBuf, Failure> {
        let commands = self.steps.iter().map(|step| step.expand(config, Path::new("")));
        let commands = commands.collect::<Result<Vec<_>>>().map_err(Failure::build)?;
        Ok(if commands.is_empty() { self.place(config) } else { self.place(commands) })
    }

    fn build(&self, config: &Config, out: &Path, limit: Option<Duration>, alone: bool) -> Result<(), Failure> {
        // A worker that was ended may have left half a build.
        let _ = std::fs::remove_dir_all(out);
        std::fs::create_dir_all(out)
            .map_err(|error| Failure::build(format!("cannot create {}: {error}", out.display())))?;
        // Kill leftover processes only after a lone build. Otherwise they could belong to another build.
        let strays = if alone { Strays::EndAfter(Duration::ZERO) } else { Strays::Leave };
        self.steps.iter().try_for_each(|step| {
            let mut invocation = step.expand_flags(config, out).map_err(Failure::build)?;
            invocation.withheld.clone_from(&self.withheld);
            launch(&invocation, limit, Status::BuildFailed, strays).map(drop)
        })
    }
}

/// The commands of `item`, which is one list of words or a list of such lists.
pub(super) fn commands(item: &Item) -> &[Item] {
    let is_several = item.items().first().is_some_and(|first| first.as_array().is_some());
    if is_several { item.items() } else { std::slice::from_ref(item) }
}

/// How the build in `out` ended, if it has.
fn outcome(out: &Path) -> Option<Result<(), Failure>> {
    serde_json::from_slice(&std::fs::read(out.with_extension("json")).ok()?).ok()
}
