//! What the built-in kernels have in common. Production code needs only `settings`.

#[cfg(feature = "cli")]
pub(crate) mod array;
#[cfg(feature = "cli")]
mod on_cpu;
#[cfg(feature = "cli")]
mod on_gpu;
#[cfg(feature = "cli")]
mod registration;
pub(crate) mod settings;
#[cfg(feature = "cli")]
pub(crate) mod tasks;
#[cfg(feature = "cli")]
pub(crate) mod usage;

#[cfg(feature = "cli")]
pub(crate) use {
    on_gpu::{GpuBuiltIn, GpuFacts},
    registration::{BuiltIn, Info, ProblemFacts, Registration},
};
