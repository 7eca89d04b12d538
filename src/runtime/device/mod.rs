//! Accelerators, behind safe types.
//!
//! The types here reach a driver only through the trait [`Backend`]. Each kind of accelerator implements it in a
//! folder of its own. So far there is only [`cuda`].

mod backend;
mod compiler;
mod context;
mod cuda;
mod function;
mod identity;
#[cfg(feature = "cli")]
mod kind;
mod memory;
#[cfg(feature = "tuner")]
mod stopwatch;
mod stream;

use std::sync::atomic::{AtomicU32, Ordering};

#[cfg(feature = "cli")]
pub(crate) use backend::ClockReading;
use backend::{Backend, Handle, KernelInfo, Transfer};
pub(crate) use compiler::{Image, Program};
pub use context::Device;
pub(crate) use function::{Function, Geometry};
pub(crate) use identity::Gpu;
#[cfg(feature = "cli")]
pub(crate) use kind::DeviceKind;
pub(crate) use memory::{Memory, Span};
#[cfg(feature = "tuner")]
pub(crate) use stopwatch::Stopwatch;
pub use stream::Stream;

use crate::base::error::{Error, Result};

/// The backend of a caller that names none.
const DEFAULT_BACKEND: &dyn Backend = &cuda::Cuda;

impl Default for &dyn Backend {
    fn default() -> Self {
        DEFAULT_BACKEND
    }
}

/// Refuses a process that was forked after its parent began to use a GPU. The driver does not work in such a process.
/// Also, a lock of the driver, of its bindings or of a plan may be held by a thread that no longer exists.
pub(crate) fn check_not_forked() -> Result<()> {
    static FIRST_USER: AtomicU32 = AtomicU32::new(0);
    let own = std::process::id();
    match FIRST_USER.compare_exchange(0, own, Ordering::SeqCst, Ordering::SeqCst) {
        Err(first) if first != own => Err(Error::failed(
            "CUDA cannot be used in a process that was forked after its parent used it; fork before opening a GPU, \
             or start a new program",
        )),
        _ => Ok(()),
    }
}
