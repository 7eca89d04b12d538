//! Plans that run on an NVIDIA GPU.
//!
//! **This module has not run on a GPU, and is not a stable interface: any release may change it.**
//!
//! ```no_run
//! use autotune::cuda::{Buffer, Device};
//! use autotune::{Gauss3d, Reduction, op};
//!
//! let (gpu, volume) = (Device::open(0)?, vec![1.0; 64 * 64 * 64]);
//! let blur = Gauss3d::builder([64, 64, 64]).sigma(1.5).build_on(&gpu)?; // reads the cache, and compiles
//! let total = Reduction::builder(op::Sum, volume.len()).build_on::<f32>(&gpu)?;
//!
//! let (input, mut smoothed) = (Buffer::from_slice(&gpu, &volume)?, Buffer::zeroed(&gpu, volume.len())?);
//! blur.run_on_device(&input, &mut smoothed)?;
//! println!("{} and {}", total.run_on_device(&smoothed)?, total.run(&volume)?);
//! # Ok::<(), autotune::Error>(())
//! ```
//!
//! Every call works on the default stream, and returns when its result is complete.

pub use crate::gpu::Device;
pub use crate::kernels::cuda::{Buffer, Gauss3d, Reduction};
