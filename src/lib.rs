//! Finds the fastest configuration of a kernel on this machine and hands it to production code.
//!
//! Tune once with the command, `autotune gauss3d --budget 10m`. From then on a plan loads the result:
//!
//! ```
//! let volume = vec![0.0; 16 * 32 * 32];
//! let mut smoothed = volume.clone();
//!
//! let blur = autotune::Gauss3d::builder([16, 32, 32]).sigma(1.5).build()?; // reads the cache
//! blur.run(&volume, &mut smoothed)?;
//! # Ok::<(), autotune::Error>(())
//! ```
//!
//! Loading never tunes, writes, prints, waits for a lock or panics. On a machine that was not tuned, a plan uses a
//! heuristic, and [`Gauss3d::origin`] says why. Only `AUTOTUNE_LOG=1` makes each look-up say so on standard error.
//!
//! | To | See |
//! |---|---|
//! | Smooth a volume | [`Gauss3d`] |
//! | Convolve a volume with any weights | [`Conv3d`] |
//! | Reduce a slice | [`sum`], [`dot`], [`min`], [`max`], [`wrapping_sum`]; [`Reduction`] for a plan |
//! | Reduce a cropped or stepped array | [`View`] |
//! | Reduce an array along an axis | [`AxisReduction`] |
//! | Tune a kernel of your own | `Tuner`, `Kernel`, [`with_const!`] |
//! | Load its configuration | [`lookup`], [`Lookup`]; [`Table`] to choose by size |
//! | Carry the cache in the program | [`embed`] |
//!
//! # Features
//!
//! A production program needs none of these: depend on this crate with `default-features = false`.
//!
//! | Feature | Adds |
//! |---|---|
//! | `tuner` | `Tuner`, and what goes with it |
//! | `cuda` | The module `cuda`, which has not run on a GPU |
//! | `cli` (default) | The command, and both of those |
//!
//! # Stability
//!
//! Semantic versioning covers what these pages show, except the module `cuda` and the `build_on` methods. It does
//! not cover the wording of messages, or which configuration the heuristic chooses.

#![warn(missing_docs)]
#![cfg_attr(not(feature = "tuner"), warn(clippy::disallowed_types))]

// Each folder uses only those above it.

mod base;

mod runtime;

#[cfg(feature = "tuner")]
mod engine;

mod kernels;

#[cfg(feature = "cli")]
mod commands;

#[cfg(feature = "cli")]
mod cli;

/// Plans that run on an NVIDIA GPU.
///
/// **This module has not run on a GPU, and is not a stable interface: any release may change it.**
///
/// ```no_run
/// use autotune::cuda::{Buffer, Device};
/// use autotune::{Gauss3d, Reduction, op};
///
/// let (gpu, volume) = (Device::open(0)?, vec![1.0; 64 * 64 * 64]);
/// let blur = Gauss3d::builder([64, 64, 64]).sigma(1.5).build_on(&gpu)?; // reads the cache, and compiles
/// let total = Reduction::builder(op::Sum, volume.len()).build_on::<f32>(&gpu)?;
///
/// let (input, mut smoothed) = (Buffer::from_slice(&gpu, &volume)?, Buffer::zeroed(&gpu, volume.len())?);
/// blur.run_on_device(&input, &mut smoothed)?;
/// println!("{} and {}", total.run_on_device(&smoothed)?, total.run(&volume)?);
/// # Ok::<(), autotune::Error>(())
/// ```
///
/// These calls work on the default stream, and return when their result is complete. `enqueue` takes a stream of the
/// caller's, and does not wait.
#[cfg(feature = "cuda")]
pub mod cuda {
    pub use crate::kernels::gpu::Buffer;
    pub use crate::kernels::gpu::filter::Filter;
    pub use crate::kernels::reduce::cuda::Reduction;
    pub use crate::runtime::device::{Device, Stream};
}

/// For this crate's own command and its Python package. It is no part of the API, and any release may change it.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod __private {
    pub use crate::cli::host::*;
    pub use crate::cli::{hosted, main};
    pub use crate::engine::measure::{Doubt, Harness};
}

pub use base::config::{Config, Value};
pub use base::error::{Error, ErrorKind};
#[cfg(fuzzing)]
pub use commands::fuzzing;
#[cfg(feature = "tuner")]
pub use engine::{
    journal::Verdict,
    library::{Tuned, TunedSizes, Tuner, isolate},
    measure::{Failure, Kernel},
};
pub use kernels::conv3d::{Conv3d, Conv3dBuilder, Method};
pub use kernels::gauss3d::{Gauss3d, Gauss3dBuilder};
pub use kernels::reduce::{
    F16, Integer, Number, Reduction, ReductionBuilder, View, dot, max, min, op, sum, wrapping_sum,
};
pub use kernels::reduce_axis::{AxisReduction, AxisReductionBuilder};
pub use kernels::volume::{Element, Mode, PerAxis};
pub use runtime::cache::{Lookup, Origin, Source, Table, embed, lookup};
