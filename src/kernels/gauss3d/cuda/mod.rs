//! The filter on an NVIDIA GPU. `engine.cu` opens with how the kernel works, and `engine.rs` turns a problem and a
//! configuration into its definitions and launches.

mod engine;
#[cfg(feature = "cli")]
mod tuning;

use super::Gauss3dBuilder;
use crate::base::error::Result;
use crate::kernels::gpu::filter::Filter;
use crate::runtime::device::Device;

impl Gauss3dBuilder {
    /// Makes a plan for `f32` volumes on a GPU, which takes a second or two of compiling.
    ///
    /// **Not a stable interface.** [The module](crate::cuda) has an example.
    ///
    /// # Errors
    /// If the description is not a valid filter, is beyond the GPU's limits, or the driver fails.
    pub fn build_on(self, device: &Device) -> Result<Filter> {
        let problem = self.problem(false)?;
        problem.volume("a GPU")?;
        Filter::new(device, &problem, &self.plan_options)
    }
}
