//! Turning a [`Tuner`]'s settings into a job.

use super::Tuner;
use crate::base::config::Value;
use crate::base::error::{Error, Result};
use crate::base::typed;
use crate::engine::journal::{Handling, ProblemInfo};
use crate::engine::measure::min_time::{self, Peaks};
use crate::engine::run::staleness::Stale;
use crate::engine::run::surroundings::{KernelLocation, surroundings};
use crate::engine::run::{Job, Tuning};
use crate::engine::space::{self, Space, SpaceFile};
use crate::engine::tuner::Task;
use crate::runtime::cache::{Cache, Claim, Entry};

impl Tuner {
    /// The job of tuning this kernel. It is `verified` if its outputs can be checked.
    pub(crate) fn job(&self, tuning: &Tuning, verified: bool) -> Result<Job> {
        self.check()?;
        let (allowance, mut notes) = surroundings(KernelLocation::Linked);
        let variables = space::variables(&self.problem, &allowance);
        let space = SpaceFile::of_values(&self.parameters, &self.constraints, &self.default)?.resolve(&variables)?;

        let title =
            if self.problem.is_empty() { self.name.clone() } else { self.problem.to_string().replace(',', ", ") };
        let mut info = ProblemInfo::new(title, self.problem.clone(), self.usage(), space.default_config(), &space);
        let min_time =
            min_time::of_work(self.work, Peaks::default()).unwrap_or_else(|| min_time::of_empty_call(&|| None));
        info.handling =
            Handling { stateful: true, unverified: !verified, min_time: Some(min_time), ..Handling::default() };
        info.work = self.work;

        let claim = Claim::new(Cache::locate(tuning.cache.as_deref()), &self.name);
        let mut entries = claim.cache.entries_of(&self.name);
        // Ignore entries of a kernel file that only took this name from its file name. That is a different kernel.
        entries.retain(|entry| !entry.provenance.as_ref().is_some_and(|provenance| provenance.unnamed));
        let mut task = Task::new(info, space.clone());
        task.learn_from(&entries, allowance.cpus, |entry| self.staleness(entry, &space), &mut notes);
        Ok(Job::new(&self.name, &self.revision, vec![task], &allowance, tuning)
            .seeded_from(&claim.cache)
            .storing(claim)
            .noting(notes))
    }

    fn check(&self) -> Result<()> {
        self.name_check.clone()?;
        if let Some(budget) = self.tuning.budget {
            typed::check_duration(budget).map_err(|error| Error::input(format!("the budget: {error}")))?;
        }
        for (name, amount) in [("rtol", self.tolerance.rtol), ("atol", self.tolerance.atol)] {
            if let Some(amount) = amount.filter(|amount| !(0.0..f64::INFINITY).contains(amount)) {
                return Err(Error::input(format!("{name} must be a finite number of at least 0, not {amount}")));
            }
        }
        let sizes = self.problem.iter().map(|(name, value)| (name, std::slice::from_ref(value)));
        let mut taken = Vec::from(space::RESERVED_NAMES);
        for (name, values) in sizes.chain(self.parameters.iter().map(|each| (each.name.as_str(), &each.values[..]))) {
            space::claim_name(name, &mut taken).map_err(|why| Error::input(format!("`{name}`: {why}")))?;
            if let Some(value) = values.iter().find(|value| matches!(value, Value::Float(real) if !real.is_finite())) {
                return Err(Error::input(format!("`{name}`: {value} is not a finite number")));
            }
        }
        Ok(())
    }

    fn staleness(&self, entry: &Entry, space: &Space) -> Vec<Stale> {
        let default = space.default_config();
        let mut reasons = Vec::new();
        if entry.provenance.is_some() {
            reasons.push(Stale::AnotherKernel);
        } else if entry.revision != self.revision {
            reasons.push(Stale::Changed("revision".into()));
        }
        reasons.extend(Stale::of_default(entry, &default));
        let has_other_names = entry.config.iter().any(|(name, _)| default.get(name).is_none());
        if has_other_names || !space.point(&default.overlaid(&entry.config)).is_some_and(|point| space.contains(&point))
        {
            reasons.push(Stale::Disallowed);
        }
        reasons
    }

    fn usage(&self) -> String {
        let sizes: String =
            self.problem.iter().map(|(name, size)| format!(".with({name:?}, {})", size.literal())).collect();
        format!("let settings: Settings = autotune::lookup({:?}, autotune::Config::default(){sizes});", self.name)
    }
}
