//! Loading kernels, checking them against the GPU's limits, and launching them.

use std::sync::Arc;

use super::{Device, Gpu, Handle, Image, KernelInfo, Span, Stream};
use crate::base::error::{Error, Result};

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Geometry {
    pub grid: [usize; 3],
    pub block: [usize; 3],
    /// Dynamic shared memory.
    pub shared_bytes: usize,
}

impl Geometry {
    pub(crate) fn linear(blocks: usize, threads: usize) -> Self {
        Self { grid: [blocks, 1, 1], block: [threads, 1, 1], shared_bytes: 0 }
    }

    pub(super) fn threads(&self) -> usize {
        self.block.iter().fold(1, |threads, side| side.saturating_mul(threads))
    }

    /// Refuses a geometry that no kernel could have on `gpu`. This can be checked before compiling.
    pub(crate) fn check(&self, gpu: &Gpu) -> Result<()> {
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            if self.block[axis] == 0 || self.grid[axis] == 0 {
                return Err(Error::input(format!(
                    "ruled out before launch: the block or the grid is empty along {name}"
                )));
            }
            limit(self.block[axis], gpu.largest_block[axis], &format!("threads along {name} in a block"))?;
            limit(self.grid[axis], gpu.largest_grid[axis], &format!("blocks along {name}"))?;
        }
        limit(self.threads(), gpu.max_threads, "threads in a block")?;
        limit(self.shared_bytes, gpu.max_shared_bytes, "bytes of shared memory")
    }
}

fn limit(needed: usize, most: usize, what: &str) -> Result<()> {
    if needed <= most {
        Ok(())
    } else {
        Err(Error::input(format!("ruled out before launch: it needs {needed} {what}, and the limit is {most}")))
    }
}

struct Module {
    device: Device,
    handle: Handle,
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: every `Function` of this module holds it, so none is left.
        // Unloading fails only if the context is lost, and then the module is gone too.
        let _ = unsafe { self.device.backend().unload(&self.device, self.handle) };
    }
}

/// A kernel, with a geometry that it can be launched in.
pub(crate) struct Function {
    module: Arc<Module>,
    kernel: KernelInfo,
    geometry: Geometry,
}

impl Function {
    /// The kernels of `image` in order, each with its geometry.
    pub(crate) fn load<const N: usize>(device: &Device, image: &Image, geometries: [Geometry; N]) -> Result<[Self; N]> {
        Self::load_all(device, image, &geometries)?.try_into().map_err(|_| Error::failed("the image lacks a kernel"))
    }

    /// Like `load`, for any number of kernels.
    pub(crate) fn load_all(device: &Device, image: &Image, geometries: &[Geometry]) -> Result<Vec<Self>> {
        let module = Arc::new(Module { device: device.clone(), handle: device.backend().load(device, image)? });
        image.symbols.iter().zip(geometries).map(|(symbol, &geometry)| Self::new(&module, symbol, geometry)).collect()
    }

    /// The memory of each variable of the `image` that this was loaded from.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(crate) fn variables(&self, image: &Image) -> Result<Vec<Span<'_>>> {
        let Module { device, handle } = &*self.module;
        // SAFETY: `self.module` keeps the module loaded, and its variables allocated.
        let span = |symbol: &String| unsafe {
            device.backend().variable(device, *handle, symbol).map(|(address, bytes)| Span::new(device, address, bytes))
        };
        image.variables.iter().map(span).collect()
    }

    fn new(module: &Arc<Module>, symbol: &str, geometry: Geometry) -> Result<Self> {
        let device = &module.device;
        geometry.check(device.gpu())?;
        // SAFETY: a `Module` stays loaded until it is dropped.
        let kernel = unsafe { device.backend().kernel(device, module.handle, symbol, geometry.shared_bytes) }?;
        let what = format!("threads in a block, at {} registers each", kernel.registers);
        limit(geometry.threads(), kernel.max_threads, &what)?;
        let function = Self { module: module.clone(), kernel, geometry };
        limit(function.shared_bytes(), device.gpu().max_shared_bytes, "bytes of shared memory")?;
        Ok(function)
    }

    #[cfg(feature = "tuner")]
    pub(crate) fn registers(&self) -> usize {
        self.kernel.registers
    }

    /// The shared memory of one block, static and dynamic together.
    pub(crate) fn shared_bytes(&self) -> usize {
        self.kernel.static_shared_bytes + self.geometry.shared_bytes
    }

    /// How many of its blocks the whole GPU runs at once.
    pub(crate) fn resident_blocks(&self) -> Result<usize> {
        let device = &self.module.device;
        // SAFETY: `self.module` keeps the kernel loaded.
        let blocks = unsafe { device.backend().occupancy(device, self.kernel.handle, self.geometry) }?;
        Ok(blocks.max(1) * device.gpu().multiprocessors)
    }

    /// Refuses arguments whose `sizes` differ from those of the kernel's parameters, if the driver can tell.
    #[cfg_attr(not(feature = "tuner"), expect(dead_code))]
    pub(crate) fn check_arguments(&self, sizes: &[usize]) -> Result<()> {
        let device = &self.module.device;
        // SAFETY: `self.module` keeps the kernel loaded.
        match unsafe { device.backend().parameter_sizes(device, self.kernel.handle) }? {
            Some(taken) if taken != sizes => {
                Err(Error::input(format!("the kernel's parameters have {taken:?} bytes, and `arguments` {sizes:?}")))
            }
            _ => Ok(()),
        }
    }

    /// Queues a launch, and does not wait for it. Each argument is in the low bytes of its word.
    ///
    /// # Safety
    /// `arguments` match the kernel's parameters in number and type, and none is larger than 8 bytes. In this geometry
    /// the kernel stays within the memory that they point to, which stays allocated until it has finished.
    pub(crate) unsafe fn launch(&self, stream: Stream, arguments: &[u64]) -> Result<()> {
        // SAFETY: `arguments` suit the kernel in its own geometry, and this is that geometry's number of blocks.
        unsafe { self.launch_blocks(stream, self.geometry.grid[0], arguments) }
    }

    /// Queues a launch with another number of blocks along x.
    ///
    /// # Safety
    /// `arguments` are as [`launch`](Self::launch) requires, for a grid of that many `blocks`.
    pub(crate) unsafe fn launch_blocks(&self, stream: Stream, blocks: usize, arguments: &[u64]) -> Result<()> {
        let (device, mut geometry) = (&self.module.device, self.geometry);
        geometry.grid[0] = blocks;
        // SAFETY: `self.module` keeps the kernel loaded, and `arguments` match its parameters and name live memory.
        unsafe { device.backend().launch(device, stream, self.kernel.handle, geometry, arguments) }
    }
}
