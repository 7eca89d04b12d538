//! What each kind of accelerator must provide.

use std::ffi::c_void;
use std::fmt::Debug;
use std::panic::RefUnwindSafe;
#[cfg(feature = "tuner")]
use std::time::Duration;

use super::{Device, Geometry, Gpu, Image, Program, Span, Stream};
use crate::base::error::Result;

/// One vendor's driver and compiler. Work goes to the default stream unless it names another.
pub(crate) trait Backend: Debug + Sync + RefUnwindSafe {
    /// The names of the programming interface and of its compiler, such as CUDA and NVRTC.
    fn names(&self) -> [&'static str; 2];

    /// How many GPUs are visible. If there is none, or a library is missing, the error says what to do.
    #[cfg(feature = "cli")]
    fn count(&self) -> Result<usize>;

    /// The visible GPU with this number, if kernels can be compiled for it and run on it.
    fn find(&self, ordinal: usize) -> Result<Gpu>;

    /// A context on `gpu`, which lasts until the process ends.
    fn open(&self, gpu: &Gpu) -> Result<Handle>;

    /// The address of new memory, aligned to at least 256 bytes.
    fn allocate(&self, device: &Device, bytes: usize) -> Result<u64>;

    /// # Safety
    /// `address` came from `allocate` on `device`, and is not used again.
    unsafe fn free(&self, device: &Device, address: u64) -> Result<()>;

    /// Host memory is no longer in use when this returns.
    ///
    /// # Safety
    /// The other side of the `transfer` is as long as `span`. If it is a span, it is on the same device and does
    /// not overlap this one.
    unsafe fn transfer(&self, span: Span, transfer: Transfer) -> Result<()>;

    /// Compiles `program` to machine code. With `afresh`, the compiler must not use a cache of its own.
    fn compile(&self, program: &Program, gpu: &Gpu, afresh: bool) -> Result<Image>;

    /// Loads `image` as a module.
    fn load(&self, device: &Device, image: &Image) -> Result<Handle>;

    /// Waits for whatever is queued on any stream, and unloads `module`.
    ///
    /// # Safety
    /// `module` came from `load` on `device`, and neither it nor its kernels are used again.
    unsafe fn unload(&self, device: &Device, module: Handle) -> Result<()>;

    /// Finds a kernel, and lets it use `shared_bytes` of dynamic shared memory if the GPU has that much.
    ///
    /// # Safety
    /// `module` is loaded on `device`.
    unsafe fn kernel(&self, device: &Device, module: Handle, symbol: &str, shared_bytes: usize) -> Result<KernelInfo>;

    /// The address and the size of a variable in constant or global memory.
    ///
    /// # Safety
    /// `module` is loaded on `device`.
    unsafe fn variable(&self, device: &Device, module: Handle, symbol: &str) -> Result<(u64, usize)>;

    /// How many blocks of `kernel` one multiprocessor runs at once.
    ///
    /// # Safety
    /// The module of `kernel` is loaded on `device`.
    unsafe fn occupancy(&self, device: &Device, kernel: Handle, geometry: Geometry) -> Result<usize>;

    /// The size of each parameter of `kernel`, if the driver can tell.
    ///
    /// # Safety
    /// The module of `kernel` is loaded on `device`.
    unsafe fn parameter_sizes(&self, device: &Device, kernel: Handle) -> Result<Option<Vec<usize>>>;

    /// Queues a launch, and does not wait for it.
    ///
    /// # Safety
    /// The module of `kernel` is loaded on `device`, and `arguments` are as [`super::Function::launch`] requires.
    unsafe fn launch(
        &self,
        device: &Device,
        stream: Stream,
        kernel: Handle,
        geometry: Geometry,
        arguments: &[u64],
    ) -> Result<()>;

    /// Waits for all that was queued, and reports any fault in it.
    fn finish(&self, device: &Device) -> Result<()>;

    /// A function that reads the GPU's clock, if the vendor's library for that is there.
    #[cfg(feature = "cli")]
    fn clock_reader(&self, gpu: &Gpu) -> Option<Box<dyn Fn() -> Option<ClockReading>>>;

    /// The source of the stopwatch's kernels: `hold(cycles: i64)` and `multiply_add(out: *mut f32, factor: f32)`.
    #[cfg(feature = "tuner")]
    fn stopwatch_source(&self) -> &'static str;

    /// Calls `before` and then `work`, and waits. Gives the time on the device's clock of all that `work` queued.
    #[cfg(feature = "tuner")]
    fn time(
        &self,
        device: &Device,
        before: &dyn Fn() -> Result<()>,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Duration>;
}

/// A driver's opaque pointer to a context, a module or a kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Handle(pub(super) *mut c_void);

// SAFETY: only the driver dereferences the pointer, and the driver may be called from any thread.
unsafe impl Send for Handle {}
// SAFETY: a shared handle can only be copied, which is the same as sending it.
unsafe impl Sync for Handle {}

/// What to do with a span.
pub(crate) enum Transfer<'a> {
    Upload(&'a [u8]),
    Download(&'a mut [u8]),
    Fill(u8, Stream),
    #[cfg(feature = "tuner")]
    CopyFrom(Span<'a>),
}

#[cfg(feature = "cli")]
#[derive(Clone, Copy)]
pub(crate) struct ClockReading {
    pub mhz: u32,
    /// What holds the clock back, if anything does.
    pub throttled_by: Option<&'static str>,
}

/// A loaded kernel, and the resources that it needs.
pub(crate) struct KernelInfo {
    pub handle: Handle,
    /// For each thread.
    pub registers: usize,
    /// The most threads that a block can have, given those registers.
    pub max_threads: usize,
    pub static_shared_bytes: usize,
}
