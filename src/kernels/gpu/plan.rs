//! The part of a plan on a GPU that is the same for every kernel.

use std::sync::{Mutex, PoisonError};

use super::settings::{GpuSubject, GpuTunable};
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::kernels::builtin::settings::PlanOptions;
use crate::runtime::cache::Origin;
use crate::runtime::device::{Device, Image, Memory, Span, check_not_forked};

/// What every plan has.
#[derive(Debug)]
pub(crate) struct Core {
    pub device: Device,
    pub config: Config,
    pub origin: Origin,
    /// The scratch memory of the calls that wait for their result. It is allocated by the first of them.
    scratch: Mutex<Option<Memory>>,
}

impl Core {
    pub(crate) fn new(device: &Device, problem: &dyn GpuTunable, plan_options: &PlanOptions) -> Result<(Self, Image)> {
        check_not_forked()?;
        let subject = GpuSubject { problem, gpu: device.gpu() };
        let (config, origin) = subject.choose(plan_options)?;
        origin.log(&subject, "", &|| config.clone());
        let image = problem.program(&config, device.gpu())?.compile(device.gpu())?;
        Ok((Self { device: device.clone(), config, origin, scratch: Mutex::default() }, image))
    }

    /// Does `work` with the plan's scratch memory, which always has this many `bytes`. Other calls wait.
    pub(crate) fn with_scratch<T>(&self, bytes: usize, work: impl FnOnce(Span) -> Result<T>) -> Result<T> {
        check_not_forked()?;
        let mut scratch = self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let memory = scratch.take().map_or_else(|| Memory::new(&self.device, bytes), Ok)?;
        work(scratch.insert(memory).span())
    }
}

/// The caller's `scratch` memory, if it has that many `bytes` and is aligned for any kernel.
pub(crate) fn check_scratch(scratch: Span, bytes: usize) -> Result<Span> {
    if bytes > 0 && (scratch.len() < bytes || !scratch.address().is_multiple_of(16)) {
        return Err(Error::input(format!("the scratch memory must have {bytes} bytes, and be aligned to 16")));
    }
    Ok(scratch)
}

macro_rules! config_accessors {
    () => {
        /// The configuration that the plan runs with.
        pub fn config(&self) -> Config {
            self.core.config.clone()
        }

        /// Where the configuration came from, and why.
        pub fn origin(&self) -> &Origin {
            &self.core.origin
        }
    };
}
pub(crate) use config_accessors;
