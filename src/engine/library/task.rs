//! Turning a [`Tuner`]'s settings into a job.

use super::{TunedSizes, Tuner};
use crate::base::config::{Config, Value};
use crate::base::error::{Error, Result};
use crate::base::expression::{Condition, Variables, constraints_on_sizes};
use crate::base::range::Range;
use crate::base::typed;
use crate::engine::journal::{Handling, KernelInfo, ProblemInfo};
use crate::engine::look_ups::look_ups;
use crate::engine::measure::min_time::{self, Peaks};
use crate::engine::measure::{ERROR, Executor, usage};
use crate::engine::objective::{Evaluator, Objective};
use crate::engine::run::cached_sources::CachedSources;
use crate::engine::run::sizes::combinations;
use crate::engine::run::staleness::Stale;
use crate::engine::run::surroundings::{KernelLocation, surroundings};
use crate::engine::run::{Job, Tuning};
use crate::engine::space::{self, Space, SpaceFile};
use crate::engine::tuner::{Observer, Problems, Task};
use crate::runtime::cache::{Cache, Claim, Entry};
use crate::runtime::machine::Allowance;

/// A kernel in the user's own program.
pub(crate) struct LinkedKernel<'a> {
    pub tuner: &'a Tuner,
    /// Whether its outputs can be checked.
    pub verified: bool,
    /// The names of its own metrics, and whether its check measures the error.
    pub metrics: &'a [&'a str],
    pub has_error: bool,
    pub in_process: bool,
    pub keeps_worker: bool,
    pub notes: &'a [String],
    /// Adds what only the kernel's language knows of a problem.
    pub describe: &'a dyn Fn(&mut ProblemInfo),
}

/// Its problems, with what the cache held when the run began.
struct LinkedProblems<'a> {
    kernel: &'a LinkedKernel<'a>,
    space: SpaceFile,
    allowance: &'a Allowance,
    entries: Vec<Entry>,
    cached: CachedSources,
}

impl LinkedKernel<'_> {
    pub(crate) fn run(
        &self,
        tuning: &Tuning,
        observer: &mut dyn Observer,
        executor: impl Executor,
    ) -> Result<TunedSizes> {
        let tuner = self.tuner;
        tuner.check()?;
        let (allowance, mut notes) = surroundings(KernelLocation::Linked);
        notes.extend_from_slice(self.notes);
        let claim = Claim::new(Cache::locate(tuning.cache.as_deref()), &tuner.name);
        let mut entries = claim.cache.entries_in_use(&tuner.name);
        // Ignore entries of a kernel file that only took this name from its file name. That is a different kernel.
        entries.retain(|entry| !entry.provenance.as_ref().is_some_and(|provenance| provenance.unnamed));
        let space = SpaceFile::of_values(&tuner.parameters, &tuner.constraints, &tuner.default)?;
        let cached = CachedSources::read(&claim.cache, &tuner.name, allowance.cpus);
        let problems = LinkedProblems { kernel: self, space, allowance: &allowance, entries, cached };

        let mut tasks = Vec::new();
        for listed in combinations(&tuner.lists)? {
            // A mistake in the space would otherwise look like a range in which no size meets the constraints.
            let first = tuner.range.start(&listed, &|key| problems.allows(key));
            let first = first.or_else(|error| problems.task(&tuner.range.largest(&listed)).and(Err(error)))?;
            tasks.push(problems.noted_task(&first, &mut notes)?);
        }
        let job = Job::new(&tuner.name, &tuner.revision, tasks, &allowance, tuning);
        let mut job = job.storing(claim).noting(notes);
        (job.header.in_process, job.header.range) = (self.in_process, tuner.range.clone());
        job.header.keeps_worker = self.keeps_worker;
        TunedSizes::of(job.run(tuning, observer, Some(&problems), |_| Ok(executor))?)
    }

    /// A kernel with no metrics of its own and no objective is only timed.
    fn objective(&self) -> Objective {
        let Tuner { goals, requirements, .. } = self.tuner;
        if self.metrics.is_empty() && goals.is_empty() && requirements.is_empty() {
            return Objective::default();
        }
        let free: Vec<&str> = usage::OF_CALLS.iter().copied().chain(self.has_error.then_some(ERROR)).collect();
        Objective::new(self.metrics, &free, goals.clone(), requirements.clone())
    }
}

impl LinkedProblems<'_> {
    fn noted_task(&self, key: &Config, notes: &mut Vec<String>) -> Result<Task> {
        let variables = space::variables(key, self.allowance);
        let (LinkedKernel { tuner, verified, describe, .. }, space) = (self.kernel, self.space.resolve(&variables)?);
        let title = if key.is_empty() { tuner.name.clone() } else { key.title() };
        let info = ProblemInfo::new(title, key.clone(), space.default_config(), &space);
        let mut info = info.with_usage(look_ups(&tuner.name, key, &tuner.range));
        info.kernel = KernelInfo::in_rust(&tuner.name);
        let min_time =
            min_time::of_work(tuner.work, Peaks::default()).or_else(|| Some(min_time::of_empty_call(&|| None)));
        let constraints = tuner.stored_constraints(&variables, &tuner.range);
        info.handling =
            Handling { stateful: true, unverified: !verified, min_time, constraints, ..Handling::default() };
        (info.work, info.objective) = (tuner.work, self.kernel.objective());
        Evaluator::new(&info.objective, &variables, &info.default)?;
        describe(&mut info);
        let mut task = Task::new(info, space.clone());
        let objective = task.info.objective.clone();
        let staleness = |entry: &Entry| {
            tuner
                .staleness(entry, &space, &variables)
                .into_iter()
                .chain(Stale::of_objective(entry, &objective))
                .collect()
        };
        task.learn_from(&self.entries, self.allowance, staleness, notes);
        self.cached.seed(&mut task);
        Ok(task)
    }
}

impl Problems for LinkedProblems<'_> {
    fn allows(&self, key: &Config) -> bool {
        let tuner = self.kernel.tuner;
        let known = space::variables(key, self.allowance).with_all(&tuner.default_config());
        Condition::new(&tuner.constraints, &known, &[]).is_some()
    }

    fn task(&self, key: &Config) -> Result<Task> {
        self.noted_task(key, &mut Vec::new())
    }
}

impl Tuner {
    fn check(&self) -> Result<()> {
        self.name_check.clone()?;
        if let Some(budget) = self.tuning.budget {
            typed::check_duration(budget).map_err(|error| Error::input(format!("the budget: {error}")))?;
        }
        for (name, amount) in [("rtol", self.rtol), ("atol", self.atol)] {
            if let Some(amount) = amount.filter(|amount| !(0.0..f64::INFINITY).contains(amount)) {
                return Err(Error::input(format!("{name} must be a finite number of at least 0, not {amount}")));
            }
        }
        if self.has_several_sizes() && self.work != Default::default() {
            return Err(Error::input("`bytes` and `operations` describe one size, so leave them out for several"));
        } else if !self.range.is_empty() {
            self.range.check()?;
        }
        let listed = self.lists.iter().map(|(name, values)| (name.as_str(), &values[..]));
        let sizes = listed.chain(self.range.0.iter().map(|axis| (axis.name.as_str(), &[][..])));
        // Only a command has an `{out}`, and it is the usual name of a function's output.
        let mut taken: Vec<_> = space::RESERVED_NAMES.into_iter().filter(|name| *name != "out").collect();
        for (name, values) in sizes.chain(self.parameters.iter().map(|each| (each.name.as_str(), &each.values[..]))) {
            space::claim_name(name, &mut taken).map_err(|why| Error::input(format!("`{name}`: {why}")))?;
            if let Some(value) = values.iter().find(|value| matches!(value, Value::Float(real) if !real.is_finite())) {
                return Err(Error::input(format!("`{name}`: {value} is not a finite number")));
            }
        }
        Ok(())
    }

    /// A table serves only sizes at which the default meets the constraints too, since only those can be verified.
    fn stored_constraints(&self, variables: &Variables, range: &Range) -> Vec<String> {
        [self.constraints.clone(), constraints_on_sizes(&self.constraints, &self.default_config(), variables, range)]
            .concat()
    }

    fn staleness(&self, entry: &Entry, space: &Space, variables: &Variables) -> Vec<Stale> {
        let default = space.default_config();
        let mut reasons = Vec::new();
        if entry.provenance.is_some() {
            reasons.push(Stale::AnotherKernel);
        } else if entry.revision != self.revision {
            reasons.push(Stale::Changed("revision".into()));
        }
        reasons.extend(Stale::of_default(entry, &default));
        // A tuner that has one value for a size says nothing about that size's range.
        let others = entry.range.0.iter().filter(|axis| self.range.axis(&axis.name).is_none());
        let range = Range(self.range.0.iter().chain(others).cloned().collect());
        reasons.extend(Stale::of_table(entry, &range, &self.stored_constraints(variables, &range)));
        let has_other_names = entry.config.iter().any(|(name, _)| default.get(name).is_none());
        if has_other_names || !space.point(&default.overlaid(&entry.config)).is_some_and(|point| space.contains(&point))
        {
            reasons.push(Stale::Disallowed);
        }
        reasons
    }
}
