//! How a built-in kernel gets its settings: from the caller, from the cache, or from its heuristic.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::base::config::{Config, Named, Value};
use crate::base::error::{Error, Result, suggestion};
use crate::runtime::cache::{Cache, Entry, Origin, Source, Subject};
use crate::runtime::machine::{Allowance, Isa, MAX_THREADS};
use crate::runtime::parallel::{Pinning, Schedule, Scheduler};

/// A problem of a built-in kernel.
pub(crate) trait Tunable: Subject {
    type Settings: Parameters;

    /// The settings when nothing is tuned, with at most this many threads.
    fn heuristic(&self, threads: usize) -> Self::Settings;

    /// Adapts the settings `tuned`, which come from an `entry` for a nearby problem, to this problem.
    fn carry_over(&self, tuned: Self::Settings, entry: &Entry, heuristic: Self::Settings) -> Self::Settings;
}

/// The parameters that every kernel has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Execution {
    pub isa: Isa,
    pub threads: usize,
    pub schedule: Schedule,
    pub pinning: Pinning,
}

impl Execution {
    pub(crate) fn config(&self) -> Config {
        Config::default()
            .with("isa", self.isa.name())
            .with("threads", self.threads)
            .with("schedule", self.schedule.name())
            .with("pinning", self.pinning.name())
    }

    /// Adapts these tuned settings to another problem. `there` and `here` are the heuristic's for the two problems.
    pub(crate) fn carried_over(self, there: Self, here: Self) -> Self {
        // If the entry used every useful thread where it was tuned, it may use more threads here.
        Self {
            threads: if self.threads >= there.threads { self.threads.max(here.threads) } else { self.threads },
            ..self
        }
    }

    pub(crate) fn scheduler(&self, allowance: &Allowance) -> Scheduler {
        Scheduler::new(self.threads, self.schedule, self.pinning, allowance)
    }
}

/// A kernel's settings, which are valid for any of its problems.
pub(crate) trait Parameters: Copy {
    const KERNEL: &str;

    fn execution(&mut self) -> &mut Execution;
    fn config(&self) -> Config;

    /// Sets one parameter. The parameters of [`Execution`] are passed on to `set_shared`.
    fn set(&mut self, setting: Setting) -> Result<()>;

    /// Sets a parameter of [`Execution`]. It does not check that this CPU has the instruction set.
    fn set_shared(&mut self, setting: Setting) -> Result<()> {
        match setting.name {
            "isa" => self.execution().isa = setting.named()?,
            "threads" => self.execution().threads = setting.within(1..=MAX_THREADS)?,
            "schedule" => self.execution().schedule = setting.named()?,
            "pinning" => self.execution().pinning = setting.named()?,
            name => {
                let hint = suggestion(name, self.config().iter().map(|(name, _)| name));
                return Err(Error::input(format!("{} has no parameter `{name}`; {hint}", Self::KERNEL)));
            }
        }
        Ok(())
    }

    /// These settings with the values of `config`, all of which must be known and able to run here.
    fn with_given(mut self, config: &Config) -> Result<Self> {
        config.iter().try_for_each(|(name, value)| self.set(Setting { name, value }))?;
        let isa = self.execution().isa;
        if !isa.is_available() {
            return Err(Error::input(format!("this CPU does not have the instruction set `{}`", isa.name())));
        }
        Ok(self)
    }

    /// Like `with_given`, but ignores unknown parameters, which another release may have stored in an entry.
    fn with_stored(self, config: &Config) -> Result<Self> {
        let own = self.config();
        self.with_given(&config.only(|name| own.get(name).is_some()))
    }

    /// These settings under the user's cap on threads, and unpinned where pinning is not allowed.
    fn within(mut self, allowance: &Allowance) -> Self {
        let execution = self.execution();
        execution.threads = execution.threads.min(allowance.cap.unwrap_or(usize::MAX));
        if allowance.unpinned_because.is_some() {
            execution.pinning = Pinning::None;
        }
        self
    }
}

/// A value for a parameter, not yet checked.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub name: &'a str,
    pub value: &'a Value,
}

impl Setting<'_> {
    pub(crate) fn one_of(self, choices: &[usize]) -> Result<usize> {
        self.number(|number| choices.contains(number)).ok_or_else(|| self.refusal(format!("one of {choices:?}")))
    }

    pub(crate) fn within(self, range: RangeInclusive<usize>) -> Result<usize> {
        let refusal = || self.refusal(format!("a whole number from {} to {}", range.start(), range.end()));
        self.number(|number| range.contains(number)).ok_or_else(refusal)
    }

    pub(crate) fn power_of_two(self, range: RangeInclusive<usize>) -> Result<usize> {
        let refusal = || self.refusal(format!("a power of two from {} to {}", range.start(), range.end()));
        self.number(|number| number.is_power_of_two() && range.contains(number)).ok_or_else(refusal)
    }

    pub(crate) fn switch(self) -> Result<bool> {
        if let Value::Bool(switch) = *self.value { Ok(switch) } else { Err(self.refusal("true or false".into())) }
    }

    pub(crate) fn named<T: Named>(self) -> Result<T> {
        T::named(self.name, &self.value.to_string())
    }

    fn number(self, allowed: impl Fn(&usize) -> bool) -> Option<usize> {
        if let Value::Int(number) = *self.value { usize::try_from(number).ok().filter(allowed) } else { None }
    }

    fn refusal(self, expected: String) -> Error {
        Error::input(format!("`{}` must be {expected}, not `{}`", self.name, self.value))
    }
}

/// What the caller of a builder has said about the configuration.
#[derive(Clone, Debug, Default)]
pub(crate) struct PlanOptions {
    pub config: Option<Config>,
    pub cache: Option<PathBuf>,
    pub max_threads: Option<usize>,
}

impl PlanOptions {
    #[cfg(feature = "cli")]
    pub(crate) fn with(config: Config) -> Self {
        Self { config: Some(config), ..Self::default() }
    }

    pub(crate) fn choose<P: Tunable>(&self, problem: &P) -> Result<(P::Settings, Origin, Allowance)> {
        if self.max_threads == Some(0) {
            return Err(Error::input("max_threads must be at least 1"));
        }
        let allowance = Allowance::current(self.max_threads);
        let (settings, origin) = match &self.config {
            Some(config) => given(problem, config, &allowance)?,
            None => cached(problem, &Cache::locate(self.cache.as_deref()), &allowance),
        };
        origin.log(problem, "", &|| settings.config());
        Ok((settings, origin, allowance))
    }
}

/// The caller's configuration. It may have more threads than there are CPUs, but not more than the cap.
pub(crate) fn given<P: Tunable>(problem: &P, config: &Config, allowance: &Allowance) -> Result<(P::Settings, Origin)> {
    let settings = problem.heuristic(allowance.threads()).with_given(config)?.within(allowance);
    Ok((settings, Origin::of_given(config)))
}

/// What the cache holds for `problem`, or else the heuristic.
pub(crate) fn cached<P: Tunable>(problem: &P, cache: &Cache, allowance: &Allowance) -> (P::Settings, Origin) {
    fitted(problem, cache.look_up(problem, allowance), allowance)
}

/// The outcome of a look-up, fitted to the problem and the CPUs at hand.
pub(crate) fn fitted<P: Tunable>(
    problem: &P,
    (entry, origin): (Option<Entry>, Origin),
    allowance: &Allowance,
) -> (P::Settings, Origin) {
    let heuristic = problem.heuristic(allowance.threads());
    let Some(entry) = entry else { return (heuristic, origin) };
    let mut settings = heuristic.with_stored(&entry.config).unwrap_or(heuristic);
    if origin.source() == Source::Nearest {
        settings = problem.carry_over(settings, &entry, heuristic);
        let execution = settings.execution();
        execution.threads = execution.threads.min(allowance.cpus);
    }
    (settings.within(allowance), origin)
}
