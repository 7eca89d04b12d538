//! The convolution on a GPU as the commands see it.

use std::path::Path;

use crate::base::config::Config;
use crate::base::error::Result;
use crate::engine::kernel::Computed;
use crate::kernels::builtin::array::ArrayHarness;
use crate::kernels::builtin::{GpuBuiltIn, GpuFacts};
use crate::kernels::conv3d::tuning::ConvInput;
use crate::kernels::gpu::filter::tuning::GpuFilterInput;
use crate::kernels::gpu::harness::GpuProblem;

impl GpuBuiltIn for ConvInput {
    const GPU_SPACE: &str = include_str!("../../../../search-spaces/conv3d-cuda.toml");

    fn gpu_facts(&self) -> Result<GpuFacts> {
        self.filter_facts(vec![self.rust("build_on(&gpu)"), self.python(true)])
    }

    fn gpu_problem(self) -> Result<Box<dyn GpuProblem>> {
        Ok(Box::new(ArrayHarness::new(self, None)?))
    }

    fn run_on_gpu(&self, config: &Config, output: Option<&Path>) -> Result<Computed> {
        self.filter_file(config, self.checked_output(output)?)
    }
}

impl GpuFilterInput for ConvInput {
    fn multiply_adds(&self) -> f64 {
        let problem = crate::kernels::builtin::BuiltIn::problem(self);
        problem.voxels() as f64 * problem.nonzero as f64
    }

    fn scratch_bytes(&self) -> usize {
        0
    }
}
