//! Convolution with any weights, in up to three dimensions.
//!
//! The plain algorithm is `out[i] = Σ weight[k] · in[i + k]` over the weights that are not zero (`oracle`). There are
//! three methods to compute it, and which is fastest depends on the weights and the machine:
//!
//! - `direct` does that sum in register tiles. Its order follows from the problem alone, so every configuration of
//!   this method gives the same bits.
//! - Weights that are a product of one list for each axis (`factors`) can go through the Gaussian filter's engine.
//! - `fft` multiplies spectra, a tile at a time. A tile whose values would spoil each other goes the direct way.

mod builder;
#[cfg(feature = "cuda")]
mod cuda;
mod direct;
mod engine;
mod factors;
mod fft;
mod method;
#[cfg(any(test, feature = "cli"))]
mod oracle;
mod padding;
mod plan;
mod problem;
mod settings;
mod stencil;
#[cfg(test)]
mod tests;
mod tiling;
#[cfg(feature = "cli")]
pub(crate) mod tuning;

pub use builder::Conv3dBuilder;
pub use method::Method;
pub use plan::Conv3d;
pub(crate) const KERNEL: &str = "conv3d";

/// A value above this is taken for a mark of missing data, which must reach no voxel that it does not reach in SciPy.
const HUGE: f64 = 1e18;

/// The error of every method, as a share of the largest input times the sum of the weights' magnitudes.
const fn error_bound(real_bytes: usize) -> f64 {
    if real_bytes == size_of::<f64>() { 2e-13 } else { 1e-5 }
}
