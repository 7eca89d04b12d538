//! A separable Gaussian filter in any number of dimensions.
//!
//! The plain algorithm is three passes over the whole volume, each `out[i] = Σ weight[k] · in[i + k]` along one
//! axis. This departs from it for speed:
//!
//! - The passes are fused. A task (`tiling`) is a strip of rows, and sweeps through the planes (`sweep`): it filters
//!   y into a ring of recent planes, z from the ring into a few lines, and x from the lines into the output.
//! - Other layouts than a volume with long rows are fitted to that sweep (`arrangement`).
//! - Mirrored taps are added before they are multiplied, and neighbouring outputs share loads (`passes`).
//! - Taps that reach past a whole axis are folded onto nearer ones (`taps`).
//! - The sums are in the values' own type, so tiny and huge values are scaled on their way through (`Scale`).
//!
//! The order of arithmetic follows from the problem alone, so every configuration gives the same bits.

mod arrangement;
mod builder;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod engine;
mod filter;
#[cfg(test)]
mod layout_tests;
mod margins;
mod missing;
#[cfg(any(test, feature = "cli"))]
pub(crate) mod oracle;
mod passes;
mod plan;
mod problem;
mod scratch;
mod settings;
mod stage;
mod sweep;
mod taps;
#[cfg(test)]
mod tests;
mod tiling;
#[cfg(feature = "cli")]
pub(crate) mod tuning;

pub use builder::Gauss3dBuilder;
pub use plan::Gauss3d;
#[cfg(feature = "tuner")]
pub(crate) use problem::KERNEL;
pub(crate) use {engine::Engine, problem::Problem, settings::Settings};
