//! Finds the fastest configuration of a kernel on this machine and hands it to production code.

mod cache;
mod config;
mod error;
#[cfg(feature = "tuner")]
mod files;
mod kernels;
mod machine;
#[cfg(feature = "tuner")]
mod npy;
mod parallel;
mod simd;
#[cfg(feature = "tuner")]
mod space;

pub use cache::{Origin, Source};
pub use config::{Config, Value};
pub use error::{Error, ErrorKind};
pub use kernels::gauss3d::{Element, Gauss3d, Gauss3dBuilder, Mode, PerAxis};
