//! One problem of a kernel, ready for `bench`, `verify`, `profile` or an experiment.

use std::path::{Path, PathBuf};

use super::run::{choose, is_tuned, untuned};
use super::worker::Client;
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::engine::kernel::{Choice, Context, KernelSpec, NamedValues, Purpose, Workload};
use crate::engine::measure::{Doubt, Reply, Request};
use crate::engine::run::surroundings::surroundings;
use crate::engine::space::SpaceFile;
use crate::runtime::cache::{Cache, Origin, Source};
use crate::runtime::machine::Allowance;

pub(crate) struct Prepared {
    pub kernel: Box<dyn KernelSpec>,
    pub workload: Workload,
    pub allowance: Allowance,
    pub notes: Vec<String>,
    /// The cache's folder, if the user named one.
    pub cache: Option<PathBuf>,
}

/// A configuration in full, with what to call it.
#[derive(Clone)]
pub(crate) struct Variant {
    pub label: String,
    pub config: Config,
}

impl Prepared {
    /// Fails if the problem cannot be timed on this machine.
    pub(crate) fn new(
        (kernel, problem): (Box<dyn KernelSpec>, NamedValues),
        purpose: Purpose,
        cache: Option<&Path>,
        space: Option<&Path>,
    ) -> Result<Self> {
        let (space, allowance) = (space.map(SpaceFile::read).transpose()?, surroundings(kernel.location()).0);
        let (entries, mut notes) = (Cache::locate(cache), Vec::new());
        let context = Context { space: space.as_ref(), ..Context::new(purpose, &entries, &allowance) };
        let workload = kernel.workload(&problem, &context, &mut notes)?;
        if let Some(obstacle) = &workload.task.obstacle {
            return Err(Error::input(obstacle));
        }
        Ok(Self { kernel, workload, allowance, notes, cache: cache.map(Into::into) })
    }

    /// The variants that `--config` names or, without the flag, the one that a program would load.
    pub(crate) fn variants(&self, wanted: &[String]) -> Result<Vec<Variant>> {
        let variant = |wanted: Option<&str>| {
            let (Choice { config, origin, .. }, is_stale) = self.choose(wanted)?;
            let label = match (origin.source(), wanted) {
                (Source::Given, Some(changes)) => changes.into(),
                _ if is_stale => "stale".into(),
                (source, _) => source.to_string(),
            };
            Ok(Variant { label, config })
        };
        if wanted.is_empty() {
            Ok(vec![variant(None)?])
        } else {
            wanted.iter().map(|text| variant(Some(text))).collect()
        }
    }

    /// Checks `config` once. If it passes, returns any reason why its answer is still unverified.
    pub(super) fn verify(&self, client: &mut Client, config: &Config) -> Result<Option<Doubt>> {
        let Workload { task, worker, checks, .. } = &self.workload;
        // Check the default first. If it fails, every comparison with it would fail too, and blame the wrong variant.
        if checks.compares_with_default && *config != worker.default {
            client.require(Request::Verify(worker.default.clone()))?;
        }
        let found = client.require(Request::Verify(config.clone()))?;
        Ok(task.info.doubt().or(if let Reply::Verified { doubt, .. } = found { doubt } else { None }))
    }

    /// Makes tuning's final checks: `ms` must be plausible, and a stateful kernel must still give the right answer.
    pub(super) fn check_timed(&self, client: &mut Client, config: &Config, ms: f64) -> Result<()> {
        let handling = &self.workload.task.info.handling;
        if let Some(min_time) = handling.min_time.as_ref().filter(|min_time| !min_time.is_advisory) {
            min_time.check(ms).map_err(|failure| Error::failed(format!("[{config}] is {failure}")))?;
        }
        if handling.stateful { client.require(Request::Verify(config.clone())).map(drop) } else { Ok(()) }
    }

    /// Like [`choose`], but fills in every parameter and also says whether the entry is stale. A stale entry is still
    /// returned, because a program would load it too.
    pub(super) fn choose(&self, wanted: Option<&str>) -> Result<(Choice, bool)> {
        let Workload { task, worker, can_go_stale, .. } = &self.workload;
        let (kernel, cache) = (&*self.kernel, self.cache.as_deref());
        let (mut choice, mut is_stale) =
            (choose(kernel, &worker.problem, wanted.filter(|text| !is_tuned(text)), cache)?, false);
        if *can_go_stale && wanted.is_none_or(is_tuned) {
            match &task.incumbent {
                // A program gets the same choice from the table.
                Some(_) if task.is_nearest => {}
                Some(fresh) if choice.origin.source() != Source::Tuned || choice.config != *fresh => {
                    choice.config = fresh.clone();
                    choice.origin = Origin::new(Source::Tuned, "the entry for this problem and these CPUs");
                }
                None if choice.origin.source() == Source::Tuned => {
                    choice.origin = Origin::new(Source::Tuned, format!("{}; it may be stale", choice.origin.reason()));
                    is_stale = true;
                }
                _ => {}
            }
        }
        if wanted.is_some_and(is_tuned) && (is_stale || choice.origin.source() != Source::Tuned) {
            return Err(untuned(&choice));
        }
        let config =
            task.info.default.iter().map(|(name, value)| (name, choice.config.get(name).unwrap_or(value).clone()));
        Ok((Choice { config: config.collect(), ..choice }, is_stale))
    }
}
