//! A GPU's clock, and why it is held back, from NVIDIA's management library. Nothing here changes a setting.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;

use libloading::Library;

use super::{checked, driver};
use crate::runtime::device::{ClockReading, Gpu, Handle};

const LIBRARY: &str = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };
/// NVML's number for the clock of the multiprocessors.
const MULTIPROCESSORS: c_int = 1;
/// The bits of the reasons that come and go. The others say that the GPU is idle, or that someone has set its clock.
const REASONS: [(u64, &str); 3] =
    [(0x04 | 0x80, "its power limit"), (0x20 | 0x40, "its temperature"), (0x08, "a hardware slowdown")];

/// A function that reads the clock of `gpu`, if NVML is there and knows it.
pub(super) fn clock_reader(gpu: &Gpu) -> Option<Box<dyn Fn() -> Option<ClockReading>>> {
    type Start = unsafe extern "C" fn() -> c_int;
    type Find = unsafe extern "C" fn(*const c_char, *mut *mut c_void) -> c_int;
    type Rate = unsafe extern "C" fn(*mut c_void, c_int, *mut c_uint) -> c_int;
    type Reasons = unsafe extern "C" fn(*mut c_void, *mut u64) -> c_int;
    let (mut address, mut device) = ([0; 32], Handle(null_mut()));
    // SAFETY: loading NVIDIA's library runs only its own initialisers, and it is never unloaded. The types are those of
    // nvml.h, each call writes one local, and the address keeps its last zero.
    unsafe {
        let library: &Library = Box::leak(Box::new(Library::new(LIBRARY).ok()?));
        let (start, find) = (
            *library.get::<Start>("nvmlInit_v2").ok()?,
            *library.get::<Find>("nvmlDeviceGetHandleByPciBusId_v2").ok()?,
        );
        let rate = *library.get::<Rate>("nvmlDeviceGetClockInfo").ok()?;
        let named = |name: &str| library.get::<Reasons>(name).ok().map(|function| *function);
        let reasons = named("nvmlDeviceGetCurrentClocksEventReasons")
            .or_else(|| named("nvmlDeviceGetCurrentClocksThrottleReasons"))?;
        // NVML numbers the GPUs in another order than CUDA does.
        driver!(cuDeviceGetPCIBusId(address.as_mut_ptr(), address.len() as i32 - 1, gpu.handle)).ok()?;
        (start() == 0 && find(address.as_ptr(), &mut device.0) == 0).then_some(Box::new(move || {
            let (mut mhz, mut bits) = (0, 0);
            (rate(device.0, MULTIPROCESSORS, &mut mhz) == 0 && reasons(device.0, &mut bits) == 0).then(|| {
                ClockReading {
                    mhz,
                    throttled_by: REASONS.iter().find(|(own, _)| bits & own != 0).map(|(_, name)| *name),
                }
            })
        }))
    }
}
