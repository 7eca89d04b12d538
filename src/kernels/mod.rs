//! The kernels: one folder for each built-in, what those have in common, and users' own.

pub(crate) mod builtin;
pub(crate) mod conv3d;
pub(crate) mod gauss3d;
#[cfg(feature = "cuda")]
pub(crate) mod gpu;
pub(crate) mod reduce;
pub(crate) mod reduce_axis;
#[cfg(feature = "tuner")]
pub(crate) mod registry;
#[cfg(all(test, feature = "cli"))]
pub(crate) mod toy;
#[cfg(feature = "cli")]
pub(crate) mod user;
pub(crate) mod volume;
