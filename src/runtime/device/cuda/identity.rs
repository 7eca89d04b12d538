//! Which GPUs there are and what they can do, or else what is missing. None of this creates a context.

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::nvrtc::Nvrtc;
use super::{Cuda, checked, driver, text};
use crate::base::error::{Error, Result};
use crate::runtime::device::identity::dotted;
use crate::runtime::device::{Gpu, check_not_forked};

/// The driver gives its version as 1000 * major + 10 * minor.
const OLDEST_DRIVER: i32 = 12_000;

pub(super) fn find(ordinal: usize) -> Result<Gpu> {
    let (count, driver) = start()?;
    if ordinal >= count {
        return Err(Error::failed(format!("there is no GPU {ordinal}: the last that is visible is {}", count - 1)));
    }
    let gpu = describe(ordinal, driver)?;
    Ok(Gpu { compiler: Nvrtc::suiting(&gpu)?.version, ..gpu })
}

fn describe(ordinal: usize, driver: [u32; 2]) -> Result<Gpu> {
    let (mut handle, mut name, mut memory_bytes) = (0, [0; 256], 0);
    // SAFETY: the driver has started, each call writes one local, and the name keeps its last zero.
    let model = unsafe {
        driver!(cuDeviceGet(&mut handle, ordinal as i32))?;
        driver!(cuDeviceTotalMem_v2(&mut memory_bytes, handle))?;
        driver!(cuDeviceGetName(name.as_mut_ptr(), name.len() as i32 - 1, handle))?;
        text(name.as_ptr())
    };
    let read = |attribute| {
        let mut value = 0;
        // SAFETY: the driver has started, and the call writes one local.
        unsafe { driver!(cuDeviceGetAttribute(&mut value, attribute, handle)) }.map(|()| value as usize)
    };
    Ok(Gpu {
        backend: &Cuda,
        handle,
        model,
        capability: [
            read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? as u32,
            read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)? as u32,
        ],
        driver,
        compiler: [0; 2],
        multiprocessors: read(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        #[cfg(feature = "tuner")]
        clock_khz: read(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
        #[cfg(feature = "tuner")]
        l2_bytes: read(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
        memory_bytes,
        max_threads: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        largest_block: [
            read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ],
        largest_grid: [
            read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ],
        max_shared_bytes: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
    })
}

/// Starts the driver. Gives the number of GPUs, which is at least one, and the driver's version.
pub(super) fn start() -> Result<(usize, [u32; 2])> {
    // SAFETY: loading NVIDIA's library runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::failed(
            "the NVIDIA driver is missing: its library (libcuda.so.1, or nvcuda.dll) cannot be loaded; install the \
             driver or, in a container, pass the GPU through",
        ));
    }
    check_not_forked()?;
    let (mut version, mut count) = (0, 0);
    // SAFETY: every driver has these functions, and each writes at most one local.
    unsafe {
        match sys::cuInit(0) {
            CUresult::CUDA_ERROR_NO_DEVICE => {}
            CUresult::CUDA_ERROR_STUB_LIBRARY => {
                return Err(Error::failed(
                    "the NVIDIA driver is missing: the libcuda that was loaded is the toolkit's stub; take its \
                     `stubs` folder off the library path",
                ));
            }
            status => {
                let remedy = |error| format!("the NVIDIA driver does not start: {error}; see whether nvidia-smi works");
                checked("cuInit", status).map_err(|error| Error::failed(remedy(error)))?;
                driver!(cuDriverGetVersion(&mut version))?;
                driver!(cuDeviceGetCount(&mut count))?;
            }
        }
    }
    let parts = [version as u32 / 1000, version as u32 % 1000 / 10];
    match count {
        ..1 => Err(Error::failed(
            "there is no GPU: the NVIDIA driver finds none; check nvidia-smi and CUDA_VISIBLE_DEVICES",
        )),
        _ if version < OLDEST_DRIVER => Err(Error::failed(format!(
            "the NVIDIA driver is too old: it is for CUDA {}; install one for CUDA 12 or later",
            dotted(parts)
        ))),
        _ => Ok((count as usize, parts)),
    }
}
