//! The GPU filter as the commands see it.

use std::path::Path;

use super::engine::filters_z;
use crate::base::config::Config;
use crate::base::error::Result;
use crate::engine::kernel::Computed;
use crate::kernels::builtin::array::ArrayHarness;
use crate::kernels::builtin::{GpuBuiltIn, GpuFacts};
use crate::kernels::gauss3d::tuning::{FilterInput, text};
use crate::kernels::gpu::filter::GpuFilter;
use crate::kernels::gpu::filter::tuning::GpuFilterInput;
use crate::kernels::gpu::harness::GpuProblem;

impl GpuBuiltIn for FilterInput {
    const GPU_SPACE: &str = include_str!("../../../../search-spaces/gauss3d-cuda.toml");

    fn gpu_facts(&self) -> Result<GpuFacts> {
        self.problem.volume("a GPU")?;
        self.filter_facts(vec![text::rust(self, "build_on(&gpu)"), text::python(self, true)])
    }

    fn gpu_problem(self) -> Result<Box<dyn GpuProblem>> {
        Ok(Box::new(ArrayHarness::new(self, None)?))
    }

    fn run_on_gpu(&self, config: &Config, output: Option<&Path>) -> Result<Computed> {
        self.filter_file(config, self.checked_output(output)?)
    }
}

impl GpuFilterInput for FilterInput {
    fn multiply_adds(&self) -> f64 {
        self.operations()
    }

    fn scratch_bytes(&self) -> usize {
        usize::from(filters_z(&self.problem)) * self.problem.bytes()
    }
}
