//! Tuning kernels on a GPU. One harness compiles, rotates buffers and times. A [`GpuProblem`] tells it what to run on
//! which arrays, and how to check the result.

mod images;
mod rotation;
mod throttle;
mod timing;

pub(crate) use timing::{GpuContext, GpuHarness};

use crate::base::config::Config;
use crate::base::error::Result;
use crate::engine::journal::Handling;
use crate::engine::measure::answer::Tolerance;
use crate::engine::measure::min_time::Peaks;
use crate::engine::measure::{Doubt, Failure};
use crate::runtime::device::{Device, Function, Gpu, Image, Program, Span};
use crate::runtime::machine::Allowance;

/// Every array is aligned to this many bytes, and has as many on each side that must not be written.
pub(crate) const MARGIN: usize = 256;

/// One problem of a kernel. Its methods get `arrays` in the order in which it declared them.
pub(crate) trait GpuProblem {
    fn arrays(&mut self) -> Vec<Array<'_>>;

    /// The code of a configuration, unless it is beyond the GPU's limits.
    fn program(&self, config: &Config, gpu: &Gpu) -> Result<Program>;

    fn load(&self, device: &Device, config: &Config, image: &Image) -> Result<Box<dyn Launcher>>;

    /// Fills the outputs with values that `check` refuses.
    fn poison(&mut self, arrays: &[Span]) -> Result<(), Failure>;

    fn check(&mut self, context: &GpuContext, arrays: &[Span]) -> Result<(), Failure>;

    /// What `check` compares by, if the user can set that.
    fn tolerance(&mut self) -> Option<&mut Tolerance> {
        None
    }

    /// Why the answer is still unverified although the last check passed, if it is.
    fn doubt(&self) -> Option<Doubt> {
        None
    }

    /// The awkward problems that a winner must also get right, each with a description.
    fn elsewhere(&self, config: &Config) -> Result<Vec<(String, Box<dyn GpuProblem>)>>;

    /// The same problem with other values or alignments, for `verify` to try too.
    fn variations(&self) -> Vec<(String, Box<dyn GpuProblem>)> {
        Vec::new()
    }

    /// The fewest bytes that a call moves, and the fewest multiply-adds that it makes.
    fn work(&self) -> Option<[f64; 2]> {
        None
    }
}

/// A variant that is loaded on the GPU.
pub(crate) trait Launcher {
    fn functions(&self) -> &[Function];

    /// Queues one call, and does not wait for it.
    fn launch(&self, arrays: &[Span]) -> Result<()>;
}

pub(crate) struct Array<'a> {
    pub name: &'a str,
    pub bytes: usize,
    /// The array's contents at the start of a call, if they matter.
    pub input: Option<&'a [u8]>,
    pub is_output: bool,
}

impl<'a> Array<'a> {
    pub(crate) fn input(name: &'a str, bytes: &'a [u8]) -> Self {
        Self { name, bytes: bytes.len(), input: Some(bytes), is_output: false }
    }

    pub(crate) fn scratch(name: &'a str, bytes: usize) -> Self {
        Self { name, bytes, input: None, is_output: false }
    }

    pub(crate) fn output(name: &'a str, bytes: usize) -> Self {
        Self { name, bytes, input: None, is_output: true }
    }
}

/// How the tuner handles any kernel on `gpu`. Compiling uses all the CPUs, although the cache entry is for one CPU.
pub(crate) fn handling(gpu: &Gpu) -> Handling {
    Handling { compilers: Allowance::current(None).threads(), device: Some(gpu.to_string()), ..Handling::default() }
}

/// The GPU's peak rates per millisecond: bytes through the first-level caches, and 8-bit tensor core operations. The
/// main memory's peak would reject valid times, because a kernel's traffic may stay within a cache.
pub(crate) fn peaks(gpu: &Gpu) -> Peaks {
    let cycles = (gpu.multiprocessors * gpu.clock_khz) as f64;
    Peaks { bytes: Some(128.0 * cycles), operations: Some(8192.0 * cycles) }
}
