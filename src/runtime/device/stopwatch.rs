//! Timing work on the GPU's own clock, and measuring the GPU's limits with it.

use std::time::{Duration, Instant};

use super::{DEFAULT_BACKEND, Device, Function, Geometry, Image, Memory, Program, Stream};
use crate::base::error::Result;

/// Longer than a host takes to queue two events and a few launches.
const HOLD_MS: f64 = 0.06;
const CHAINS: usize = 8;
const STEPS: usize = 2048;
const THREADS: usize = 256;
const BLOCKS_PER_MULTIPROCESSOR: usize = 8;
/// A copy of this many times the L2 cache shows the speed of memory.
const COPIED_CACHES: usize = 10;

pub(crate) struct Stopwatch {
    device: Device,
    hold: Function,
    multiply_add: Function,
}

pub(crate) struct Lap {
    /// How long the work took by the GPU's clock.
    pub on_device: Duration,
    /// How long the host took to queue the work.
    pub to_launch: Duration,
}

impl Stopwatch {
    pub(crate) fn program() -> Program {
        let program = Program::new("stopwatch", DEFAULT_BACKEND.stopwatch_source(), &["hold", "multiply_add"]);
        program.define("CHAINS", CHAINS).define("STEPS", STEPS)
    }

    /// `image` must be compiled from [`program`](Self::program).
    pub(crate) fn new(device: &Device, image: &Image) -> Result<Self> {
        let everywhere = Geometry::linear(BLOCKS_PER_MULTIPROCESSOR * device.gpu().multiprocessors, THREADS);
        let [hold, multiply_add] = Function::load(device, image, [Geometry::linear(1, 1), everywhere])?;
        Ok(Self { device: device.clone(), hold, multiply_add })
    }

    /// Times what `launch` queues, and waits for it. On an idle GPU the first event would pass while the host is
    /// still launching, so a short kernel holds the stream back until all is queued.
    pub(crate) fn time(&self, mut launch: impl FnMut() -> Result<()>) -> Result<Lap> {
        let cycles = (HOLD_MS * self.device.gpu().clock_khz as f64) as u64;
        // SAFETY: `hold` takes one count, and touches no memory.
        let hold = || unsafe { self.hold.launch(Stream::DEFAULT, &[cycles]) };
        let mut to_launch = Duration::ZERO;
        let on_device = self.device.backend().time(&self.device, &hold, &mut || {
            let began = Instant::now();
            launch()?;
            to_launch = began.elapsed();
            Ok(())
        })?;
        Ok(Lap { on_device, to_launch })
    }

    /// The bandwidth of memory, counting both the bytes read and the bytes written.
    pub(crate) fn bytes_per_ms(&self) -> Result<f64> {
        let bytes = COPIED_CACHES * self.device.gpu().l2_bytes;
        let (from, to) = (Memory::new(&self.device, bytes)?, Memory::new(&self.device, bytes)?);
        from.span().fill(0x3c)?;
        Ok(2.0 * bytes as f64 / self.min_ms(|| to.span().copy_from(from.span()))?)
    }

    pub(crate) fn multiply_adds_per_ms(&self) -> Result<f64> {
        let out = Memory::new(&self.device, size_of::<f32>())?;
        let threads = BLOCKS_PER_MULTIPROCESSOR * self.device.gpu().multiprocessors * THREADS;
        // SAFETY: the kernel takes the address of one float and a float, and `out` outlives the wait for it.
        let ms = self.min_ms(|| unsafe {
            self.multiply_add.launch(Stream::DEFAULT, &[out.span().address(), 0.5_f32.to_bits().into()])
        })?;
        Ok((threads * CHAINS * STEPS) as f64 / ms)
    }

    fn min_ms(&self, launch: impl Fn() -> Result<()>) -> Result<f64> {
        (0..3).try_fold(f64::INFINITY, |least, _| Ok(least.min(self.time(&launch)?.on_device.as_secs_f64() * 1e3)))
    }
}
