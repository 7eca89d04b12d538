//! NVIDIA's driver, its run-time compiler NVRTC, and its management library NVML. Each is loaded when first needed.
//!
//! The driver is called through cudarc's raw bindings. Those panic where the library or a symbol is missing, so `find`
//! checks the library and its version. Everything else needs the `Gpu` that it gives.

mod compiler;
#[cfg(feature = "tuner")]
mod events;
mod identity;
#[cfg(feature = "cli")]
mod nvml;
mod nvrtc;

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;
#[cfg(feature = "tuner")]
use std::time::Duration;

use cudarc::driver::sys::{self, CUfunction, CUfunction_attribute as Attribute, CUresult};

use super::{
    Backend, Device, Geometry, Gpu, Handle, Image, KernelInfo, Program, Span, Stream, Transfer, check_not_forked,
};
use crate::base::error::{Error, Result};

/// Calls the driver, and turns its status into a result whose error names the call.
macro_rules! driver {
    ($function:ident($($argument:expr),* $(,)?)) => {
        checked(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}
use driver;

#[derive(Debug)]
pub(super) struct Cuda;

impl Backend for Cuda {
    fn names(&self) -> [&'static str; 2] {
        ["CUDA", "NVRTC"]
    }

    #[cfg(feature = "cli")]
    fn count(&self) -> Result<usize> {
        identity::start().map(|(count, _)| count)
    }

    fn find(&self, ordinal: usize) -> Result<Gpu> {
        identity::find(ordinal)
    }

    fn open(&self, gpu: &Gpu) -> Result<Handle> {
        let mut context = null_mut();
        // SAFETY: finding `gpu` started the driver, and the call writes one local.
        unsafe { driver!(cuDevicePrimaryCtxRetain(&mut context, gpu.handle)) }?;
        Ok(Handle(context.cast()))
    }

    fn allocate(&self, device: &Device, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the call writes one local. It asks for at least one byte, because the driver refuses none.
        within(device, || unsafe { driver!(cuMemAlloc_v2(&mut address, bytes.max(1))) })?;
        Ok(address)
    }

    unsafe fn free(&self, device: &Device, address: u64) -> Result<()> {
        // SAFETY: `cuMemAlloc` gave this address, and nothing uses it afterwards.
        within(device, || unsafe { driver!(cuMemFree_v2(address)) })
    }

    unsafe fn transfer(&self, span: Span, transfer: Transfer) -> Result<()> {
        let (address, bytes) = (span.address(), span.len());
        // SAFETY: both sides have that many bytes. The driver is done with pageable host memory when a copy returns.
        within(span.device, || unsafe {
            match transfer {
                Transfer::Upload(from) => driver!(cuMemcpyHtoD_v2(address, from.as_ptr().cast(), bytes)),
                Transfer::Download(to) => driver!(cuMemcpyDtoH_v2(to.as_mut_ptr().cast(), address, bytes)),
                Transfer::Fill(byte, stream) => driver!(cuMemsetD8Async(address, byte, bytes, stream.0 as _)),
                #[cfg(feature = "tuner")]
                Transfer::CopyFrom(from) => driver!(cuMemcpyDtoDAsync_v2(address, from.address(), bytes, null_mut())),
            }
        })
    }

    fn compile(&self, program: &Program, gpu: &Gpu, afresh: bool) -> Result<Image> {
        compiler::compile(program, gpu, afresh)
    }

    fn load(&self, device: &Device, image: &Image) -> Result<Handle> {
        let mut module = null_mut();
        // SAFETY: NVRTC made the image, and the driver copies it.
        within(device, || unsafe { driver!(cuModuleLoadData(&mut module, image.binary.as_ptr().cast())) })?;
        Ok(Handle(module.cast()))
    }

    unsafe fn unload(&self, device: &Device, module: Handle) -> Result<()> {
        // SAFETY: the module is loaded, and after the wait nothing uses it or its kernels.
        within(device, || unsafe {
            driver!(cuCtxSynchronize()).and_then(|()| driver!(cuModuleUnload(module.0.cast())))
        })
    }

    unsafe fn kernel(&self, device: &Device, module: Handle, symbol: &str, shared_bytes: usize) -> Result<KernelInfo> {
        let (name, mut kernel) = (CString::new(symbol).map_err(Error::failed)?, null_mut());
        // SAFETY: the module is loaded, the name outlives the call that reads it, and each query writes one local.
        within(device, || unsafe {
            driver!(cuModuleGetFunction(&mut kernel, module.0.cast(), name.as_ptr()))?;
            let read = |attribute| {
                let mut value = 0;
                driver!(cuFuncGetAttribute(&mut value, attribute, kernel)).map(|()| value as usize)
            };
            let info = KernelInfo {
                handle: Handle(kernel.cast()),
                registers: read(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
                max_threads: read(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
                static_shared_bytes: read(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            };
            // A kernel gets more than 48 KiB only if it asks.
            let allowed = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let fits = info.static_shared_bytes + shared_bytes <= device.gpu().max_shared_bytes;
            if fits && shared_bytes > read(allowed)? {
                driver!(cuFuncSetAttribute(kernel, allowed, shared_bytes as i32))?;
            }
            Ok(info)
        })
    }

    unsafe fn variable(&self, device: &Device, module: Handle, symbol: &str) -> Result<(u64, usize)> {
        let (name, mut address, mut bytes) = (CString::new(symbol).map_err(Error::failed)?, 0, 0);
        // SAFETY: the module is loaded, the name outlives the call, and the call writes two locals.
        within(device, || unsafe {
            driver!(cuModuleGetGlobal_v2(&mut address, &mut bytes, module.0.cast(), name.as_ptr()))
        })?;
        Ok((address, bytes))
    }

    unsafe fn occupancy(&self, device: &Device, kernel: Handle, geometry: Geometry) -> Result<usize> {
        let (mut blocks, threads, shared) = (0, geometry.threads() as i32, geometry.shared_bytes);
        // SAFETY: the kernel is loaded, and the call writes one local.
        within(device, || unsafe {
            driver!(cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, kernel.0.cast(), threads, shared))
        })?;
        Ok(blocks as usize)
    }

    unsafe fn parameter_sizes(&self, device: &Device, kernel: Handle) -> Result<Option<Vec<usize>>> {
        type Query = unsafe extern "C" fn(CUfunction, usize, *mut usize, *mut usize) -> CUresult;
        // SAFETY: cuda.h declares the function with this type. It came with CUDA 12.4.
        let Some(query) = (unsafe { optional::<Query>("cuFuncGetParamInfo") }) else { return Ok(None) };
        within(device, || {
            let (mut sizes, mut offset, mut size) = (Vec::new(), 0, 0);
            loop {
                // SAFETY: the kernel is loaded, the call writes two locals, and it refuses an index past the last.
                match unsafe { query(kernel.0.cast(), sizes.len(), &mut offset, &mut size) } {
                    CUresult::CUDA_ERROR_INVALID_VALUE => return Ok(Some(sizes)),
                    status => checked("cuFuncGetParamInfo", status).map(|()| sizes.push(size))?,
                }
            }
        })
    }

    unsafe fn launch(
        &self,
        device: &Device,
        stream: Stream,
        kernel: Handle,
        geometry: Geometry,
        arguments: &[u64],
    ) -> Result<()> {
        let [[gx, gy, gz], [bx, by, bz]] = [geometry.grid, geometry.block].map(|sides| sides.map(|side| side as u32));
        let mut pointers: Vec<*mut c_void> =
            arguments.iter().map(|word| (&raw const *word).cast_mut().cast()).collect();
        let (kernel, shared, pointers) = (kernel.0.cast(), geometry.shared_bytes as u32, pointers.as_mut_ptr());
        // SAFETY: the kernel is loaded, and there is a word for each of its parameters. The driver only reads the
        // words, and does so before it returns.
        within(device, || unsafe {
            driver!(cuLaunchKernel(kernel, gx, gy, gz, bx, by, bz, shared, stream.0 as _, pointers, null_mut()))
        })
    }

    fn finish(&self, device: &Device) -> Result<()> {
        // SAFETY: the call only waits for the default stream.
        within(device, || unsafe { driver!(cuStreamSynchronize(null_mut())) })
    }

    #[cfg(feature = "cli")]
    fn clock_reader(&self, gpu: &Gpu) -> Option<Box<dyn Fn() -> Option<super::ClockReading>>> {
        nvml::clock_reader(gpu)
    }

    #[cfg(feature = "tuner")]
    fn stopwatch_source(&self) -> &'static str {
        include_str!("stopwatch.cu")
    }

    #[cfg(feature = "tuner")]
    fn time(
        &self,
        device: &Device,
        before: &dyn Fn() -> Result<()>,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Duration> {
        within(device, || events::time(before, work))
    }
}

/// Does `work` with the context of `device` current, and then restores the thread's own context.
fn within<T>(device: &Device, work: impl FnOnce() -> Result<T>) -> Result<T> {
    check_not_forked()?;
    // SAFETY: `open` retained the context, and it is never released.
    unsafe { driver!(cuCtxPushCurrent_v2(device.context.0.cast())) }?;
    let result = work();
    // SAFETY: this undoes the push.
    let popped = unsafe { driver!(cuCtxPopCurrent_v2(&mut null_mut())) };
    result.and_then(|value| popped.map(|()| value))
}

fn checked(call: &str, status: CUresult) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut meaning = std::ptr::null();
    // SAFETY: a status came from the driver, so it is loaded. It leaves a static string, or else null.
    let meaning = unsafe {
        sys::cuGetErrorString(status, &mut meaning);
        text(meaning)
    };
    // The message gives the number, since a newer driver has statuses that the bindings cannot name.
    Err(Error::failed(format!("{} failed with CUDA error {}: {meaning}", call.trim_end_matches("_v2"), status as u32)))
}

/// # Safety
/// `pointer` is null, or points to a C string.
unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: a pointer that is not null points to a C string.
    if pointer.is_null() { "unknown".into() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into() }
}

/// Looks up a function that only some drivers have.
///
/// # Safety
/// The driver is present, and `F` is the function's type.
unsafe fn optional<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the symbol has the type `F`, and it stays valid because the library is never unloaded.
    unsafe { sys::culib().get::<F>(name.as_bytes()).ok().map(|symbol| *symbol) }
}
