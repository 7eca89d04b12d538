//! One problem of a kernel file, with every expression evaluated.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::builds::Builds;
use super::command::Command;
use super::file::{KernelFile, Kind, amount};
use super::function::Function;
use super::function::cuda::Cuda;
use super::objective;
use crate::base::config::Config;
use crate::base::error::Result;
use crate::base::typed;
use crate::engine::measure::answer::Tolerance;
use crate::engine::measure::{Failure, Harness, Runner};
use crate::engine::objective::{Evaluator, Objective};
use crate::engine::space::{Scope, SpaceFile, variables};
use crate::runtime::cache::Entry;
use crate::runtime::machine::Allowance;

/// What a variant runs as: a command, a function or a CUDA kernel. A table of the file describes it.
pub(super) trait Target: Sized {
    fn read(file: &KernelFile, scope: Scope) -> Result<Self>;

    /// Whether the default configuration must supply some of the right answer.
    fn compares_with_default(&self) -> bool;

    /// Whether a variant gives anything to compare.
    fn has_answer(&self) -> bool;
}

/// Whichever target the file has.
pub(super) enum AnyTarget {
    Command(Command),
    Function(Function),
    Cuda(Box<Cuda>),
}

impl Target for AnyTarget {
    fn read(file: &KernelFile, scope: Scope) -> Result<Self> {
        match file.kind {
            Some(Kind::Function) => Function::read(file, scope).map(Self::Function),
            Some(Kind::Cuda) => Ok(Self::Cuda(Box::new(Cuda::read(file, scope)?))),
            Some(Kind::Command) | None => Command::read(file, scope).map(Self::Command),
        }
    }

    fn compares_with_default(&self) -> bool {
        match self {
            Self::Command(command) => command.compares_with_default(),
            Self::Function(function) => function.compares_with_default(),
            Self::Cuda(cuda) => cuda.compares_with_default(),
        }
    }

    fn has_answer(&self) -> bool {
        match self {
            Self::Command(command) => command.has_answer(),
            Self::Function(function) => function.has_answer(),
            Self::Cuda(cuda) => cuda.has_answer(),
        }
    }
}

/// One problem of a kernel file. A caller that knows the file's kind names it as `T`.
pub(super) struct Recipe<T = AnyTarget> {
    pub file: KernelFile,
    pub problem: Config,
    /// The configuration whose answer is right, unless the file has a better one.
    pub default: Config,
    pub allowance: Allowance,
    pub target: T,
    pub builds: Builds,
    pub timeout: Option<Duration>,
    pub tolerance: Tolerance,
    pub objective: Objective,
    /// In a comparison, the first side's problem. The answer that it gave there is the right one.
    pub baseline: Option<Config>,
    /// Each awkward problem, with its `baseline`.
    awkward: Vec<(Config, Option<Config>)>,
}

impl KernelFile {
    /// A recipe without a folder for builds, for a caller that builds nothing.
    pub(super) fn recipe(&self, problem: &Config, default: &Config, cpus: usize) -> Result<Recipe> {
        Recipe::new(self, problem, default, cpus, Path::new(""))
    }

    /// The macros that a `[cuda]` kernel's source got for `entry`. Other kernels have none.
    pub(crate) fn macros_of(&self, entry: &Entry) -> Result<Vec<(String, String)>> {
        if self.kind != Some(Kind::Cuda) {
            return Ok(Vec::new());
        }
        let config = self.space(&entry.problem, &Allowance::current(None))?.1.overlaid(&entry.config);
        Recipe::<Cuda>::new(self, &entry.problem, &config, entry.cpus.max(1), Path::new(""))?
            .target
            .definitions(&config)
    }
}

impl<T: Target> Recipe<T> {
    /// `scratch` is the run's folder for builds.
    pub(super) fn new(
        file: &KernelFile,
        problem: &Config,
        default: &Config,
        cpus: usize,
        scratch: &Path,
    ) -> Result<Self> {
        let allowance = Allowance { cpus, ..Allowance::current(None) };
        let (variables, parameters) = (variables(problem, &allowance), file.parameters());
        let scope = Scope { variables: &variables, parameters: &parameters };
        let table = file.target()?;
        SpaceFile::check_no_constraints(table)?;
        let target = T::read(file, scope)?;
        let objective = objective::read(file, scope, target.has_answer())?;
        let max_error = Evaluator::new(&objective, &variables, default)?.max_error();
        let tolerance = Tolerance::new(amount(table, "rtol", &variables)?, amount(table, "atol", &variables)?);
        Ok(Self {
            file: file.clone(),
            problem: problem.clone(),
            default: default.clone(),
            allowance,
            target,
            builds: Builds::read(table, scope, file.folder(), scratch)?,
            timeout: table.optional("timeout", |item| item.read(typed::duration))?,
            tolerance: Tolerance { max_error, ..tolerance },
            objective,
            baseline: None,
            awkward: file.awkward(problem)?.into_iter().map(|problem| (problem, None)).collect(),
        })
    }

    /// Makes this a side of a comparison. The `baseline` sets the checks, so that a revision cannot loosen its own.
    pub(super) fn answer_to(&mut self, baseline: Self) -> Result<()> {
        let own = |other: Self| (self.problem.clone().overlaid(&self.file.sizes(&other.problem)), Some(other.problem));
        self.awkward = baseline.awkward_recipes_for(&baseline.default)?.into_iter().map(own).collect();
        (self.baseline, self.tolerance) = (Some(baseline.problem), baseline.tolerance);
        // Metering would make a command slower to start on one side only.
        self.objective = Objective::default();
        Ok(())
    }

    /// Builds `configs` and also the default, whose answer they are compared with.
    pub(super) fn compile(&self, configs: &[Config], timeout: Option<Duration>) -> Result<(), Failure> {
        self.builds.build_all(&[configs, std::slice::from_ref(&self.default)].concat(), timeout)
    }

    /// The file in which a run keeps the right answer for all its workers.
    pub(super) fn answer_path(&self) -> PathBuf {
        let own = || self.builds.place((&self.file.path, &self.problem, &self.default));
        self.baseline.as_ref().map_or_else(own, |problem| self.builds.place(problem)).with_extension("answer")
    }

    fn allows(&self, config: &Config) -> bool {
        self.file.meets_constraints(config, &self.problem, &self.allowance)
    }

    /// The recipes of the awkward problems. A problem is skipped if it needs the default's answer, and the default
    /// breaks a constraint there.
    pub(super) fn awkward_recipes(&self) -> Result<Vec<Self>> {
        let recipe = |(problem, baseline): &(Config, Option<Config>)| {
            let recipe = Self::new(&self.file, problem, &self.default, self.allowance.cpus, &self.builds.scratch)?;
            if baseline.is_none() {
                return Ok(recipe);
            }
            Ok(Self { baseline: baseline.clone(), tolerance: self.tolerance.clone(), ..recipe })
        };
        let mut recipes = self.awkward.iter().map(recipe).collect::<Result<Vec<Self>>>()?;
        recipes.retain(|recipe| !recipe.target.compares_with_default() || recipe.allows(&self.default));
        Ok(recipes)
    }

    /// The awkward problems on which `config` meets the constraints.
    pub(super) fn awkward_recipes_for(&self, config: &Config) -> Result<Vec<Self>> {
        Ok(self.awkward_recipes()?.into_iter().filter(|recipe| recipe.allows(config)).collect())
    }

    /// Verifies `config` on each awkward problem that allows it, in a harness that `harness` makes.
    pub(super) fn check_elsewhere<H: Harness>(
        &self,
        config: &Config,
        harness: impl Fn(Self) -> Result<H>,
    ) -> Result<(), Failure> {
        for recipe in self.awkward_recipes_for(config).map_err(Failure::build)? {
            let problem = recipe.problem.clone();
            let kernel = harness(recipe).map_err(Failure::build);
            let verified = kernel.and_then(|kernel| Runner::new(kernel).verify(config.clone()));
            verified.map_err(|failure| failure.within(format!("with {problem}")))?;
        }
        Ok(())
    }
}
