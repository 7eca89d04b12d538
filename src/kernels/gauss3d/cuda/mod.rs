//! The filter on an NVIDIA GPU. `engine.cu` opens with how the kernel works, and `engine.rs` turns a problem and a
//! configuration into its definitions and launches.

mod engine;
#[cfg(feature = "cli")]
mod tuning;

use std::fmt::{self, Debug};

use super::{Gauss3dBuilder, Problem};
use crate::base::config::Config;
use crate::base::error::Result;
use crate::kernels::builtin::settings::PlanOptions;
use crate::kernels::gpu::Buffer;
use crate::kernels::gpu::plan::{Core, config_accessors};
use crate::runtime::cache::Origin;
use crate::runtime::device::Device;

/// A Gaussian filter for `f32` volumes of one shape, on a GPU. Threads may share it, and take turns.
///
/// It keeps one volume of working memory on the GPU.
///
/// **Not a stable interface.** [The module](crate::cuda) has an example.
pub struct Gauss3d {
    core: Core,
    engine: engine::Engine,
}

impl Gauss3dBuilder {
    /// Makes a plan for `f32` volumes on a GPU, which takes a second or two of compiling.
    ///
    /// **Not a stable interface.** [The module](crate::cuda) has an example.
    ///
    /// # Errors
    /// If the description is not a valid filter, is beyond the GPU's limits, or the driver fails.
    pub fn build_on(self, device: &Device) -> Result<Gauss3d> {
        Gauss3d::new(device, &self.problem(false)?, &self.plan_options)
    }
}

impl Gauss3d {
    pub(crate) fn new(device: &Device, problem: &Problem, plan_options: &PlanOptions) -> Result<Self> {
        problem.volume("a GPU")?;
        let (core, image) = Core::new(device, problem, plan_options, engine::scratch_bytes(problem))?;
        Ok(Self { engine: engine::Engine::new(device, problem, &core.config, &image)?, core })
    }

    /// Copies `input` to the GPU, filters it, and copies the result into `output`.
    ///
    /// # Errors
    /// If a slice does not have the plan's number of voxels, the GPU has no room for both, or the driver fails.
    pub fn run(&self, input: &[f32], output: &mut [f32]) -> Result<()> {
        let mut result = Buffer::allocate(&self.core.device, output.len())?;
        self.run_on_device(&Buffer::from_slice(&self.core.device, input)?, &mut result)?;
        result.span().download(bytemuck::cast_slice_mut(output))
    }

    /// Filters `input` into `output`, which must not overlap it.
    ///
    /// # Errors
    /// If a buffer has the wrong length, is on another GPU or is not aligned to 16 bytes, or the driver fails.
    pub fn run_on_device(&self, input: &Buffer<f32>, output: &mut Buffer<f32>) -> Result<()> {
        let (device, scratch) = (&self.core.device, self.core.scratch()?);
        self.engine.launch(input.on(device)?, scratch.span(), output.on(device)?)?;
        device.finish()
    }

    config_accessors!();
}

impl Debug for Gauss3d {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gauss3d").field(&self.core).finish()
    }
}
