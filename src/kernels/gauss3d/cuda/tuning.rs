//! The GPU filter as the commands see it. Its output is checked against the CPU filter, and that against the oracle.

use std::path::Path;

use super::Gauss3d;
use super::engine::{Engine, scratch_bytes};
use crate::base::config::{Config, Named};
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::engine::kernel::Computed;
use crate::engine::measure::Failure;
use crate::engine::measure::strict::NAN_POISON;
use crate::kernels::builtin::array::{ArrayHarness, ArrayKernel, Plan, file};
use crate::kernels::builtin::settings::PlanOptions;
use crate::kernels::builtin::{BuiltIn, GpuBuiltIn, GpuFacts};
use crate::kernels::gauss3d::tuning::{FilterInput, text};
use crate::kernels::gpu::harness::{Array, GpuContext, GpuProblem, Launcher};
use crate::kernels::gpu::settings::GpuTunable;
use crate::runtime::device::{Device, Function, Gpu, Image, Program, Span};

impl GpuBuiltIn for FilterInput {
    const GPU_SPACE: &str = include_str!("../../../../search-spaces/gauss3d-cuda.toml");

    fn gpu_facts(&self, cache: Option<&Path>) -> Result<GpuFacts> {
        if self.volume.dtype != Dtype::F32 {
            return Err(Error::input(format!(
                "a GPU filters only f32, not {}; use --dtype f32",
                self.volume.dtype.name()
            )));
        }
        self.problem.volume("a GPU")?;
        let bytes = 2 * size_of::<f32>() * self.problem.voxels() + scratch_bytes(&self.problem);
        Ok(GpuFacts { usage: text::usage(self, cache, "build_on(&gpu)"), bytes, stateful: false })
    }

    fn gpu_problem(self) -> Result<Box<dyn GpuProblem>> {
        Ok(Box::new(ArrayHarness::new(self, None)?))
    }

    fn run_on_gpu(&self, config: &Config, output: Option<&Path>) -> Result<Computed> {
        let path = self.checked_output(output)?;
        let plan = Gauss3d::new(&Device::open(0)?, &self.problem, &PlanOptions::with(config.clone()))?;
        file::apply(self, Dtype::F32, &Plan::new(move |input, output| plan.run(input, output)), path)
    }
}

/// The CPU's harness holds the input, and receives the output to check it.
impl GpuProblem for ArrayHarness<FilterInput> {
    fn arrays(&mut self) -> Vec<Array<'_>> {
        let scratch = Array::scratch("the working memory", scratch_bytes(&self.kernel.problem));
        let input = &*self.input.bytes();
        vec![Array::input("the input", input), scratch, Array::output("the output", input.len())]
    }

    fn program(&self, config: &Config, gpu: &Gpu) -> Result<Program> {
        self.kernel.problem.program(&self.kernel.problem.completed(config)?, gpu)
    }

    fn load(&self, device: &Device, config: &Config, image: &Image) -> Result<Box<dyn Launcher>> {
        let problem = &self.kernel.problem;
        Ok(Box::new(Engine::new(device, problem, &problem.completed(config)?, image)?))
    }

    fn poison(&mut self, arrays: &[Span]) -> Result<(), Failure> {
        arrays[1..].iter().try_for_each(|span| span.fill(NAN_POISON)).map_err(Failure::crashed)
    }

    fn check(&mut self, _: &GpuContext, arrays: &[Span]) -> Result<(), Failure> {
        arrays[2].download(self.output.bytes()).map_err(Failure::crashed)?;
        self.check_approximately()
    }

    fn elsewhere(&self, _: &Config) -> Result<Vec<(String, Box<dyn GpuProblem>)>> {
        self.kernel.awkward().into_iter().map(|other| Ok((other.title(), other.gpu_problem()?))).collect()
    }

    fn work(&self) -> Option<[f64; 2]> {
        Some([2.0 * (self.kernel.problem.voxels() * size_of::<f32>()) as f64, self.kernel.operations()])
    }
}

impl Launcher for Engine {
    fn functions(&self) -> &[Function] {
        &self.functions
    }

    fn launch(&self, arrays: &[Span]) -> Result<()> {
        self.launch(arrays[0], arrays[1], arrays[2])
    }
}
