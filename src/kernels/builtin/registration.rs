//! What each built-in kernel must provide. `on_cpu` and `on_gpu` turn that into a [`KernelSpec`] for each device.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::on_cpu::OnCpu;
use super::on_gpu::{GpuBuiltIn, OnGpu};
use super::settings::Tunable;
use crate::base::config::{Config, Named};
use crate::base::document::unknown;
use crate::base::error::{Error, Result};
use crate::base::expression::Variables;
use crate::engine::journal::{KernelInfo, ProblemInfo, Snippet, Work};
use crate::engine::kernel::{
    Checks, Computed, Context, Field, KernelSpec, MemoryCheck, NamedValues, Purpose, WorkerSpec, Workload,
};
use crate::engine::measure::Responder;
use crate::engine::measure::guarded::Side;
use crate::engine::measure::strict::file_name;
use crate::engine::search;
use crate::engine::space::{Parameter, Space, SpaceFile};
use crate::engine::tuner::Task;
use crate::runtime::cache::{Origin, Source};
use crate::runtime::device::DeviceKind;

/// One problem of a built-in kernel, with the data to run it on.
pub(crate) trait BuiltIn: Sized + 'static {
    const INFO: &Info;

    /// The problem type that production code uses. It provides the cache key, the distance from other problems and the
    /// default settings.
    type Problem: Tunable;

    /// Reads and checks the values of one problem, without loading its data.
    fn read(values: &NamedValues) -> Result<Self>;

    /// As [`KernelSpec::suite`].
    fn suite(values: &NamedValues, device: DeviceKind, notes: &mut Vec<String>) -> Result<Vec<NamedValues>>;

    /// Rebuilds a problem from its cache key. All problems with the same key run equally fast.
    fn problem_of(key: &Config) -> Option<NamedValues>;

    /// As [`KernelSpec::awkward_problems`].
    fn awkward_problems(&self) -> Vec<(String, NamedValues)>;

    fn problem(&self) -> &Self::Problem;

    /// The problem in words, for messages and reports.
    fn title(&self) -> String;

    /// The code that runs the problem in production: in Rust, and then in each other language that can.
    fn usage(&self) -> Vec<Snippet>;

    fn facts(&self, purpose: Purpose) -> ProblemFacts;

    /// With a `guard`, that side of each array touches a guard page.
    fn harness(self, guard: Option<Side>) -> Result<Responder<'static>>;

    /// As [`KernelSpec::run`].
    fn run(&self, config: &Config, output: Option<&Path>) -> Result<Computed>;
}

/// The facts about a built-in kernel that do not depend on its problem.
pub(crate) struct Info {
    pub name: &'static str,
    /// Changes when the kernel changes so much that old times no longer compare. Old entries stay in use.
    pub revision: &'static str,
    /// What it computes, for the help.
    pub about: &'static str,
    /// The help of the command that tunes it.
    pub about_tuning: &'static str,
    pub fields: &'static [Field],
    /// The text of the kernel's CPU space in `search-spaces/`.
    pub space: &'static str,
    /// Small problems that take every path through its code, for `doctor`. The first is also timed for noise.
    pub self_tests: fn() -> Vec<NamedValues>,
}

/// What the commands need to know about one problem.
#[derive(Default)]
pub(crate) struct ProblemFacts {
    /// The names that describe the problem to a space's expressions.
    pub variables: Variables,
    /// What one call computes and moves. Its operations are additions and multiply-adds.
    pub work: Work,
    /// Roughly proportional to the time of a call.
    pub cost: f64,
    /// Why the problem cannot be timed here, if it cannot.
    pub obstacle: Option<Error>,
    pub inputs: Vec<PathBuf>,
    /// The arrays that its harness dumps.
    pub arrays: &'static [&'static str],
    pub experiment_only: Vec<Parameter>,
}

/// A built-in kernel as the registry lists it.
pub(crate) struct Registration {
    pub info: &'static Info,
    on_cpu: fn() -> Box<dyn KernelSpec>,
    on_gpu: Option<fn() -> Box<dyn KernelSpec>>,
}

impl Registration {
    pub(crate) const fn cpu_only<B: BuiltIn>() -> Self {
        Self { info: B::INFO, on_cpu: || Box::new(OnCpu::<B>::new()), on_gpu: None }
    }

    pub(crate) const fn with_gpu<B: GpuBuiltIn>() -> Self {
        Self { on_gpu: Some(|| Box::new(OnGpu::<B>::new())), ..Self::cpu_only::<B>() }
    }

    /// The kernel on `device`. The device need not be present.
    pub(crate) fn on(&self, device: DeviceKind) -> Result<Box<dyn KernelSpec>> {
        let open = match device {
            DeviceKind::Cpu => Some(self.on_cpu),
            DeviceKind::Cuda => self.on_gpu,
        };
        let missing = || Error::input(format!("{} does not run on {}", self.info.name, device.name()));
        open.map(|open| open()).ok_or_else(missing)
    }
}

impl Info {
    pub(super) fn read_value(&self, name: &str, text: &OsString, folder: &Path) -> Result<OsString> {
        let unknown = || Error::input(unknown("key", name, self.fields.iter().map(|field| field.name)));
        self.fields.iter().find(|field| field.name == name).ok_or_else(unknown)?.read(text, folder)
    }
}

/// The space that `context` names, or else the kernel's own, whose `text` is built in.
pub(super) fn space_file(kernel: &str, text: &str, context: &Context) -> Result<SpaceFile> {
    context.space.cloned().map_or_else(|| SpaceFile::parse(&format!("search-spaces/{kernel}.toml"), text), Ok)
}

/// The parts of a workload that depend on the device.
pub(super) struct DeviceSetup {
    pub info: ProblemInfo,
    pub space: Space,
    /// What a look-up finds.
    pub known: (Config, Origin),
    pub memory: MemoryCheck,
}

impl ProblemFacts {
    pub(super) fn into_workload(
        self,
        kernel: &dyn KernelSpec,
        problem: &NamedValues,
        DeviceSetup { info, space, known: (known, origin), memory }: DeviceSetup,
        context: &Context,
    ) -> Workload {
        let from = |source: Source| (origin.source() == source).then(|| known.clone());
        let task = Task {
            is_nearest: false,
            info: ProblemInfo { kernel: KernelInfo::in_rust(kernel.name()), ..info },
            space,
            incumbent: from(Source::Tuned),
            // Only the kernel can tell which of its problems is nearest.
            sources: from(Source::Nearest).iter().map(|near| search::Source::of_winner(near).into()).collect(),
            work: self.cost,
            obstacle: self.obstacle.map(|error| error.to_string()),
        };
        let dump_names = self.arrays.iter().map(|name| file_name(name, "npy")).collect();
        Workload {
            worker: WorkerSpec::new(kernel, problem, &task, context.allowance),
            task,
            variables: self.variables,
            work: self.work,
            checks: Checks { memory, compares_with_default: false, dump_names, inputs: self.inputs },
            can_go_stale: false,
            experiment_only: self.experiment_only,
        }
    }
}
