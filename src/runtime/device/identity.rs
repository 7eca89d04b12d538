//! What a GPU is and what it can do.

use super::{Backend, DEFAULT_BACKEND};
use crate::base::config::Config;
use crate::base::error::Result;

#[derive(Clone, Debug, Default)]
pub(crate) struct Gpu {
    pub backend: &'static dyn Backend,
    /// The driver's number for it.
    pub handle: i32,
    pub model: String,
    /// This and the two versions below are each a major and a minor number.
    pub capability: [u32; 2],
    /// The newest version of the programming interface that the driver supports.
    pub driver: [u32; 2],
    pub compiler: [u32; 2],
    pub multiprocessors: usize,
    #[cfg(feature = "tuner")]
    pub clock_khz: usize,
    #[cfg(feature = "tuner")]
    pub l2_bytes: usize,
    pub memory_bytes: usize,
    pub max_threads: usize,
    pub largest_block: [usize; 3],
    pub largest_grid: [usize; 3],
    /// The most shared memory that a block can have, static and dynamic together.
    pub max_shared_bytes: usize,
}

impl Gpu {
    /// The visible GPU with this number, if kernels can be compiled for it and run on it.
    pub(crate) fn find(ordinal: usize) -> Result<Self> {
        DEFAULT_BACKEND.find(ordinal)
    }

    /// Describes each visible GPU, or says why it cannot be used. The error says what is missing, and what to do.
    #[cfg(feature = "cli")]
    pub(crate) fn survey() -> Result<Vec<Result<String>>> {
        let count = DEFAULT_BACKEND.count()?;
        Ok((0..count).map(|ordinal| Self::find(ordinal).map(|gpu| gpu.to_string())).collect())
    }

    /// A function that reads its clock, where that can be done.
    #[cfg(feature = "cli")]
    pub(crate) fn clock_reader(&self) -> Option<Box<dyn Fn() -> Option<super::ClockReading>>> {
        self.backend.clock_reader(self)
    }

    /// What it adds to a problem's key in the cache.
    pub(crate) fn key(&self) -> Config {
        Config::default()
            .with("gpu", self.model.as_str())
            .with("compute_capability", dotted(self.capability))
            .with("multiprocessors", self.multiprocessors)
            .with("driver", dotted(self.driver))
    }

    /// The key for a built-in kernel also has the compiler's version. A user's kernel has that in its provenance.
    pub(crate) fn built_in_key(&self) -> Config {
        let [_, compiler] = self.backend.names();
        self.key().with(&compiler.to_lowercase(), dotted(self.compiler))
    }
}

impl std::fmt::Display for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [capability, driver, version] = [self.capability, self.driver, self.compiler].map(dotted);
        let [interface, compiler] = self.backend.names();
        write!(f, "{}, compute capability {capability}, {} multiprocessors, ", self.model, self.multiprocessors)?;
        write!(f, "{} MiB; driver for {interface} {driver}, {compiler} {version}", self.memory_bytes >> 20)
    }
}

pub(super) fn dotted([major, minor]: [u32; 2]) -> String {
    format!("{major}.{minor}")
}
