//! A kernel file as the commands see it.

use std::ffi::OsString;
use std::path::Path;

use super::file::{KernelFile, Kind};
use super::recipe::{Recipe, Target};
use super::{command, function, workload};
use crate::base::config::{Config, Value};
use crate::base::document::{Source, unknown};
use crate::base::error::{Error, Result};
use crate::base::range::Range;
use crate::base::typed;
use crate::engine::kernel::{Choice, Computed, Context, KernelId, KernelSpec, NamedValues, WorkerSpec, Workload};
use crate::engine::measure::{Responder, responder};
use crate::engine::run::staleness::Stale;
use crate::engine::run::surroundings::{KernelLocation, surroundings};
use crate::engine::space::Vetted;
use crate::runtime::cache::{Entry, Lookup, Origin};
use crate::runtime::device::Gpu;
use crate::runtime::machine::Allowance;

impl KernelFile {
    /// The sizes of `problem` and, for a `[cuda]` kernel, its GPU.
    pub(crate) fn key(&self, problem: &NamedValues) -> Result<Config> {
        let sizes = self.problem_with(problem)?;
        if self.kind == Some(Kind::Cuda) { Ok(sizes.overlaid(&Gpu::find(0)?.key())) } else { Ok(sizes) }
    }

    fn recipe_of<T: Target>(&self, spec: &WorkerSpec) -> Result<Recipe<T>> {
        let mut recipe =
            Recipe::new(self, &self.key(&spec.problem)?, &spec.default, spec.cpus, Path::new(&spec.scratch))?;
        if let Some(baseline @ WorkerSpec { kernel: KernelId::File { path, source }, .. }) = spec.baseline.as_deref() {
            recipe.answer_to(Self::new(source.clone(), path.into())?.recipe_of(baseline)?)?;
        }
        Ok(recipe)
    }

    /// Every listed problem. A range gives both its ends and three sizes between them.
    pub(crate) fn spread_of_sizes(&self, values: &NamedValues, allowance: &Allowance) -> Result<Vec<NamedValues>> {
        let (range, mut problems) = (self.range(values), Vec::new());
        let allows = |sizes: &Config| self.configure(&self.values_of(sizes), "default", allowance).is_ok();
        for listed in self.listed_problems(values)? {
            let spread = if range.is_empty() { vec![listed] } else { range.spread(&listed, &allows)? };
            problems.extend(spread.iter().map(|sizes| self.values_of(sizes)));
        }
        Ok(problems)
    }

    fn values_of(&self, key: &Config) -> NamedValues {
        self.sizes(key).iter().map(|(name, value)| (name, value.to_string())).collect()
    }

    fn choice(&self, key: &Config, (config, origin): (Config, Origin)) -> Choice {
        Choice { title: format!("{} {}", self.name, self.sizes(key)).trim_end().into(), config, origin }
    }
}

impl KernelSpec for KernelFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn revision(&self) -> &str {
        &self.revision
    }

    fn id(&self) -> KernelId {
        KernelId::File { path: self.path.clone().into(), source: Source::clone(&self.root.source) }
    }

    fn location(&self) -> KernelLocation {
        KernelLocation::External
    }

    fn read_value(&self, name: &str, text: &OsString, _: &Path) -> Result<OsString> {
        self.size(name, &text.to_string_lossy()).and(Ok(text.clone()))
    }

    fn check_problem(&self, values: &NamedValues) -> Result<()> {
        self.problem_with(values).map(drop)
    }

    fn suite(&self, values: &NamedValues, _: &mut Vec<String>) -> Result<Vec<NamedValues>> {
        let (range, allowance) = (self.range(values), surroundings(self.location()).0);
        let default_at = |sizes: &Config| self.configure(&self.values_of(sizes), "default", &allowance);
        let first = |listed: &Config| {
            // A mistake in the file would otherwise look like a range in which no size meets the constraints.
            let mistake = || self.key(&self.values_of(listed)).and_then(|key| self.space(&key, &allowance)).err();
            range.start(listed, &|sizes| default_at(sizes).is_ok()).map_err(|error| mistake().unwrap_or(error))
        };
        self.listed_problems(values)?.iter().map(|listed| Ok(self.values_of(&first(listed)?))).collect()
    }

    fn range(&self, values: &NamedValues) -> Range {
        Range(self.range.0.iter().filter(|axis| !values.has(&axis.name)).cloned().collect())
    }

    fn problem_of(&self, entry: &Entry) -> Option<NamedValues> {
        let sizes = self.sizes(&entry.problem);
        let is_complete = sizes.iter().count() == self.problem.iter().count();
        (is_complete && (sizes == entry.problem || self.kind == Some(Kind::Cuda))).then(|| self.values_of(&sizes))
    }

    fn awkward_problems(&self, spec: &WorkerSpec) -> Result<Vec<(String, NamedValues)>> {
        let titled = |key: &Config| (self.sizes(key).title(), self.values_of(key));
        let recipe: Recipe = self.recipe_of(spec)?;
        let mut keys: Vec<Config> = recipe.awkward_recipes()?.into_iter().map(|other| other.problem).collect();
        // The kernel must also be right at its other listed sizes, and throughout its range.
        let range = self.range(&spec.problem);
        for listed in self.listed_problems(&spec.problem)? {
            for sizes in range.awkward(&listed).into_iter().chain(range.round(&listed)).flatten() {
                let key = recipe.problem.clone().overlaid(&sizes);
                let is_new = key != recipe.problem && !keys.contains(&key);
                keys.extend(
                    Some(key).filter(|key| is_new && self.meets_constraints(&spec.default, key, &recipe.allowance)),
                );
            }
        }
        Ok(keys.iter().map(titled).collect())
    }

    fn workload(&self, problem: &NamedValues, context: &Context, notes: &mut Vec<String>) -> Result<Workload> {
        workload::prepare(self, problem, context, notes)
    }

    fn vet(&self, _: &NamedValues, (_, value): (&str, &Value), _: &Allowance, _: &mut Vec<String>) -> Result<Vetted> {
        Ok(Vetted::Keep(value.clone()))
    }

    fn allows(&self, problem: &NamedValues, config: &Config, allowance: &Allowance) -> bool {
        self.key(problem).is_ok_and(|key| self.meets_constraints(config, &key, allowance))
    }

    fn look_up(&self, problem: &NamedValues, cache: Option<&Path>) -> Result<Choice> {
        let key = self.key(problem)?;
        Ok(self.choice(&key, self.load(&cache.into_iter().fold(Lookup::new(&self.name, key.clone()), Lookup::cache))))
    }

    fn configure(&self, problem: &NamedValues, changes: &str, allowance: &Allowance) -> Result<Choice> {
        let key = self.key(problem)?;
        let (space, default) = self.space(&key, allowance)?;
        let (parameters, mut changed) = (space.parameters(), Config::default());
        if !changes.trim().eq_ignore_ascii_case("default") {
            for (name, text) in typed::assignments(changes)? {
                let unknown = || Error::input(unknown("parameter", &name, self.parameters()));
                let listed = &parameters.iter().find(|parameter| parameter.name == name).ok_or_else(unknown)?.values;
                let value = typed::parse_listed(listed, &text).map_err(|why| Error::input(format!("{name}: {why}")))?;
                changed = changed.with(&name, value);
            }
        }
        let config = default.overlaid(&changed);
        if !self.meets_constraints(&config, &key, allowance) {
            return Err(Error::input(format!("{config} breaks a constraint of {}", self.name)));
        }
        Ok(self.choice(&key, (config, Origin::of_given(&changed))))
    }

    fn check_entry(&self, entry: &Entry) -> Result<()> {
        // A `[cuda]` kernel's entry cannot be checked without its GPU and NVRTC.
        if self.key(&NamedValues::default()).is_err() {
            return Ok(());
        }
        let reasons = self.staleness_of(entry)?;
        if reasons.is_empty() { Ok(()) } else { Err(Error::failed(Stale::sentence(&reasons))) }
    }

    fn check_shareable(&self) -> Result<()> {
        match self.target()?.get("answer_file") {
            Some(item) if !item.value()?.to_string().contains("{out}") => {
                Err(item.error("shards would share this file; put it under {out}"))
            }
            _ => Ok(()),
        }
    }

    fn harness(&self, spec: &WorkerSpec) -> Result<Responder<'static>> {
        match self.kind {
            Some(Kind::Function) => function::FunctionHarness::new(self.recipe_of(spec)?, spec).map(responder),
            Some(Kind::Cuda) => function::cuda::harness(self.recipe_of(spec)?, &spec.per_process).map(responder),
            Some(Kind::Command) | None if spec.guard.is_some() => {
                Ok(responder(command::CommandHarness::untimed(self.recipe_of(spec)?)))
            }
            Some(Kind::Command) | None => Ok(responder(command::CommandHarness::new(self.recipe_of(spec)?))),
        }
    }

    fn run(&self, _: &NamedValues, _: &Config, _: Option<&Path>) -> Result<Computed> {
        Err(Error::input(
            "`run` is for the built-in kernels; time yours with `bench`, or build with it through `cache export`",
        ))
    }
}
