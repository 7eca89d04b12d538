//! Any built-in kernel on a GPU.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::marker::PhantomData;
use std::path::Path;

use super::registration::{BuiltIn, DeviceSetup, space_file};
use super::settings::PlanOptions;
use crate::base::config::{Config, Value};
use crate::base::error::{Error, Result};
use crate::base::typed;
use crate::engine::journal::{Handling, ProblemInfo, Snippet};
use crate::engine::kernel::{
    Choice, Computed, Context, KernelId, KernelSpec, MemoryCheck, NamedValues, WorkerSpec, Workload,
};
use crate::engine::measure::{Responder, responder};
use crate::engine::run::surroundings::KernelLocation;
use crate::engine::space::Vetted;
use crate::kernels::gpu::harness::{GpuHarness, GpuProblem, handling};
use crate::kernels::gpu::settings::{GpuSubject, GpuTunable};
use crate::runtime::cache::{Entry, Subject};
use crate::runtime::device::{DeviceKind, Gpu};
use crate::runtime::machine::Allowance;

/// A built-in kernel that also runs on a GPU.
pub(crate) trait GpuBuiltIn: BuiltIn<Problem: GpuTunable> {
    /// The text of the kernel's GPU space in `search-spaces/`.
    const GPU_SPACE: &str;

    /// As [`BuiltIn::read`], for a kernel whose defaults differ on a GPU.
    fn read_for_gpu(values: &NamedValues) -> Result<Self> {
        Self::read(values)
    }

    /// Fails if a GPU cannot compute this problem at all.
    fn gpu_facts(&self) -> Result<GpuFacts>;

    fn gpu_problem(self) -> Result<Box<dyn GpuProblem>>;

    /// As [`KernelSpec::run`].
    fn run_on_gpu(&self, config: &Config, output: Option<&Path>) -> Result<Computed>;
}

pub(crate) struct GpuFacts {
    /// The Rust that runs the problem on the device called `gpu`.
    pub usage: Vec<Snippet>,
    /// The bytes of GPU memory that the problem needs.
    pub bytes: usize,
    /// Whether a launch leaves something behind for the next.
    pub stateful: bool,
}

pub(super) struct OnGpu<B> {
    name: String,
    /// The GPU is looked for when first needed, because a job may be submitted from a machine without a GPU.
    gpu: OnceCell<Result<Gpu>>,
    kernel: PhantomData<B>,
}

impl<B: GpuBuiltIn> OnGpu<B> {
    pub(super) fn new() -> Self {
        Self { name: format!("{}-cuda", B::INFO.name), gpu: OnceCell::new(), kernel: PhantomData }
    }

    fn gpu(&self) -> Result<&Gpu> {
        self.gpu.get_or_init(|| Gpu::find(0)).as_ref().map_err(Error::clone)
    }

    fn read(problem: &NamedValues) -> Result<B> {
        B::read_for_gpu(problem).and_then(|built_in| built_in.gpu_facts().and(Ok(built_in)))
    }

    fn title(&self, built_in: &B) -> Result<String> {
        Ok(format!("{}, on {}", built_in.title(), self.gpu()?.model))
    }

    fn choose(&self, problem: &NamedValues, options: &PlanOptions) -> Result<Choice> {
        let built_in = Self::read(problem)?;
        let (config, origin) = GpuSubject { problem: built_in.problem(), gpu: self.gpu()? }.choose(options)?;
        Ok(Choice { title: self.title(&built_in)?, config, origin })
    }
}

impl<B: GpuBuiltIn> KernelSpec for OnGpu<B> {
    fn name(&self) -> &str {
        &self.name
    }

    fn revision(&self) -> &str {
        B::INFO.revision
    }

    fn id(&self) -> KernelId {
        KernelId::BuiltIn { name: B::INFO.name.into(), device: DeviceKind::Cuda }
    }

    fn location(&self) -> KernelLocation {
        KernelLocation::OnGpu
    }

    fn read_value(&self, name: &str, text: &OsString, folder: &Path) -> Result<OsString> {
        B::INFO.read_value(name, text, folder)
    }

    fn check_problem(&self, values: &NamedValues) -> Result<()> {
        Self::read(values).map(drop)
    }

    fn suite(&self, values: &NamedValues, notes: &mut Vec<String>) -> Result<Vec<NamedValues>> {
        let suite = B::suite(values, DeviceKind::Cuda, notes)?;
        suite.iter().try_for_each(|problem| self.check_problem(problem)).and(Ok(suite))
    }

    fn problem_of(&self, entry: &Entry) -> Option<NamedValues> {
        B::problem_of(&entry.problem).filter(|problem| self.check_problem(problem).is_ok())
    }

    fn awkward_problems(&self, spec: &WorkerSpec) -> Result<Vec<(String, NamedValues)>> {
        Ok(Self::read(&spec.problem)?.awkward_problems())
    }

    fn workload(&self, values: &NamedValues, context: &Context, _: &mut Vec<String>) -> Result<Workload> {
        let built_in = B::read_for_gpu(values)?;
        let GpuFacts { mut usage, bytes, stateful } = built_in.gpu_facts()?;
        let (problem, gpu, mut facts) = (built_in.problem(), self.gpu()?, built_in.facts(context.purpose));
        let space = space_file(self.name(), B::GPU_SPACE, context)?
            .resolve_vetted(&facts.variables, &mut |name, value| {
                problem.vet(name, value).map(|()| Vetted::Keep(value.clone()))
            })?;

        let (needed, held) = (bytes.div_ceil(1 << 20), gpu.memory_bytes.div_ceil(1 << 20));
        let too_large = || Error::input(format!("{} needs {needed} MiB, and the GPU has {held}", built_in.title()));
        let beyond_limits = || problem.program(&problem.default_config(), gpu).err();
        facts.obstacle = facts.obstacle.or((needed > held).then(too_large)).or_else(beyond_limits);

        let subject = GpuSubject { problem, gpu };
        usage[0].code.insert_str(0, "let gpu = autotune::cuda::Device::open(0)?;\n");
        let mut info =
            ProblemInfo::new(self.title(&built_in)?, subject.key(), problem.default_config(), &space).with_usage(usage);
        info.handling = Handling { stateful, ..handling(gpu) };
        let on_gpu = DeviceSetup { info, space, known: subject.cached(context.cache), memory: MemoryCheck::Margins };
        facts.experiment_only.clear();
        Ok(facts.into_workload(self, values, on_gpu, context))
    }

    fn vet(
        &self,
        problem: &NamedValues,
        (name, value): (&str, &Value),
        _: &Allowance,
        _: &mut Vec<String>,
    ) -> Result<Vetted> {
        B::read_for_gpu(problem)?.problem().vet(name, value).map(|()| Vetted::Keep(value.clone()))
    }

    fn look_up(&self, problem: &NamedValues, cache: Option<&Path>) -> Result<Choice> {
        self.choose(problem, &PlanOptions { cache: cache.map(Into::into), ..PlanOptions::default() })
    }

    fn configure(&self, problem: &NamedValues, changes: &str, _: &Allowance) -> Result<Choice> {
        let choice = self.choose(problem, &PlanOptions::with(typed::settings(changes)?))?;
        // A configuration beyond the GPU's limits is the user's mistake, and no failure of the kernel.
        B::read_for_gpu(problem)?.problem().program(&choice.config, self.gpu()?).and(Ok(choice))
    }

    /// No entry is stale, because a look-up already skips any entry that this GPU cannot run.
    fn check_entry(&self, _: &Entry) -> Result<()> {
        Ok(())
    }

    fn harness(&self, spec: &WorkerSpec) -> Result<Responder<'static>> {
        let built_in = Self::read(&spec.problem)?;
        spec.check_key(&built_in.problem().key())?;
        GpuHarness::new(built_in.gpu_problem()?, spec.scratch.as_ref()).map(responder)
    }

    fn run(&self, problem: &NamedValues, config: &Config, output: Option<&Path>) -> Result<Computed> {
        Self::read(problem)?.run_on_gpu(config, output)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::kernel::Purpose;
    use crate::kernels::{conv3d, gauss3d, reduce};
    use crate::runtime::cache::Cache;

    fn check_space<B: GpuBuiltIn>() {
        let kernel = OnGpu::<B> { gpu: Ok(Gpu::default()).into(), ..OnGpu::new() };
        let (cache, allowance) = (Cache::none(), Allowance::current(None));
        for problem in kernel.suite(&NamedValues::default(), &mut Vec::new()).unwrap() {
            let context = Context::new(Purpose::Tuning, &cache, &allowance);
            let task = kernel.workload(&problem, &context, &mut Vec::new()).unwrap().task;
            let listed = task.info.parameters.iter().map(|listed| (listed.name.as_str(), listed.values.clone()));
            let known = B::read_for_gpu(&problem).unwrap().problem().parameters().iter();
            assert!(listed.eq(known.map(|(name, values)| (*name, values.iter().copied().map(Value::from).collect()))));
            assert!(task.space.point(&task.info.default).is_some_and(|point| task.space.contains(&point)));
        }
    }

    #[test]
    fn each_built_in_space_lists_every_value_of_every_parameter() {
        check_space::<gauss3d::tuning::FilterInput>();
        check_space::<conv3d::tuning::ConvInput>();
        check_space::<reduce::tuning::ReduceInput>();
    }
}
