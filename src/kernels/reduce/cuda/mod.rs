//! Reductions on an NVIDIA GPU. `engine.cu` opens with how the kernel works, and `engine.rs` turns a problem and a
//! configuration into its definitions and launches.

mod engine;
#[cfg(feature = "cli")]
mod tuning;

use std::fmt::{self, Debug};
use std::marker::PhantomData;

use engine::{Answer, WIDE_BYTES};

use super::op::{Dot, Max, Min, Operation, Sum, WrappingSum};
use super::{ExactSum, Integer, Number, Op, Problem, ReductionBuilder};
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::kernels::builtin::settings::PlanOptions;
use crate::kernels::gpu::Buffer;
use crate::kernels::gpu::plan::{Core, check_scratch, config_accessors};
use crate::runtime::cache::Origin;
use crate::runtime::device::{Device, Stream};

/// One operation on a GPU, for inputs of any length. Threads may share it, and take turns.
///
/// The results are those of the plain calls, such as [`sum`](crate::sum), except that a float sum or dot product is
/// added in another order, which depends on the configuration and on the input's alignment.
///
/// **Not a stable interface.** [The module](crate::cuda) has an example.
pub struct Reduction<O, T = f32> {
    core: Core,
    engine: engine::Engine,
    op: Op,
    types: PhantomData<(O, T)>,
}

impl<O: Operation> ReductionBuilder<O> {
    /// Makes a plan for values of `T` on a GPU.
    ///
    /// **Not a stable interface.** [The module](crate::cuda) has an example.
    ///
    /// # Errors
    /// If the given configuration is not valid, for a wrapping sum of floats, or if the driver fails.
    pub fn build_on<T: Number>(self, device: &Device) -> Result<Reduction<O, T>> {
        Reduction::new(device, &Problem::new(O::OP, T::DTYPE, self.len)?, &self.plan_options)
    }
}

impl<O, T: Number> Reduction<O, T> {
    pub(crate) fn new(device: &Device, problem: &Problem, plan_options: &PlanOptions) -> Result<Self> {
        let (core, image) = Core::new(device, problem, plan_options)?;
        let engine = engine::Engine::new(device, problem, &core.config, &image)?;
        Ok(Self { core, engine, op: problem.op, types: PhantomData })
    }

    pub(crate) fn wide(&self, a: &Buffer<T>, b: &Buffer<T>) -> Result<Option<T::Wide>> {
        let (device, bytes) = (&self.core.device, self.scratch_bytes());
        let inputs = [a.on(device)?, b.on(device)?];
        self.core.with_scratch(bytes + WIDE_BYTES, |scratch| {
            let result = scratch.part(bytes, WIDE_BYTES);
            scratch.part(0, WIDE_BYTES).fill(0)?;
            if !self.engine.launch(Stream::DEFAULT, inputs, scratch, Answer::Wide(result))? {
                return Ok(None);
            }
            match engine::fetch::<T>(self.op, result)? {
                wide if ExactSum::is_needed::<T>(self.op, wide) => engine::exactly::<T>(self.op, inputs).map(Some),
                wide => Ok(Some(wide)),
            }
        })
    }

    /// How much scratch memory `enqueue` needs.
    pub fn scratch_bytes(&self) -> usize {
        self.engine.scratch_bytes()
    }

    /// `R` is the type that the kernel was compiled to write.
    fn queue<R: Number>(
        &self,
        stream: Stream,
        inputs: [&Buffer<T>; 2],
        result: &Buffer<R>,
        scratch: &Buffer<u8>,
    ) -> Result<()> {
        let device = &self.core.device;
        let (result, scratch) = (result.on(device)?, check_scratch(scratch.on(device)?, self.scratch_bytes())?);
        if result.len() != size_of::<R>() {
            return Err(Error::input("the result's buffer must hold one value"));
        }
        scratch.part(0, WIDE_BYTES).fill_on(stream, 0)?;
        match self.engine.launch(
            stream,
            [inputs[0].on(device)?, inputs[1].on(device)?],
            scratch,
            Answer::Narrow(result),
        )? {
            true => Ok(()),
            false if matches!(self.op, Op::Min | Op::Max) => {
                Err(Error::input("there are no values, so there is no extreme"))
            }
            false => result.fill_on(stream, 0),
        }
    }

    config_accessors!();
}

macro_rules! unary {
    ($($op:ident, $bound:ident, $function:literal, $result:ty, $queued:ty, $finish:expr;)*) => {$(
        impl<T: $bound> Reduction<$op, T> {
            /// Copies `values` to the GPU, and reduces them there.
            ///
            /// # Errors
            /// If the GPU has no room, or the driver fails.
            pub fn run(&self, values: &[T]) -> Result<$result> {
                self.run_on_device(&Buffer::from_slice(&self.core.device, values)?)
            }

            #[doc = concat!("As [`", $function, "`](crate::", $function, ").")]
            ///
            /// # Errors
            /// If the buffer is on another GPU, or the driver fails.
            pub fn run_on_device(&self, values: &Buffer<T>) -> Result<$result> {
                self.wide(values, values).map($finish)
            }

            /// Queues the reduction on `stream`, as [`Filter::enqueue`](crate::cuda::Filter::enqueue) does. A float sum
            /// whose parts overflow is then not finite, even if the true result is in range.
            ///
            /// # Errors
            /// If a buffer has the wrong size or is on another GPU, for an extreme of no values, or if the driver fails.
            ///
            /// # Safety
            /// As for that function.
            pub unsafe fn enqueue(
                &self,
                stream: Stream,
                values: &Buffer<T>,
                result: &mut Buffer<$queued>,
                scratch: &mut Buffer<u8>,
            ) -> Result<()> {
                self.queue(stream, [values; 2], result, scratch)
            }
        }
    )*};
}

unary! {
    Sum, Number, "sum", T::Total, T::Total, T::total;
    WrappingSum, Integer, "wrapping_sum", T, T, |wide| T::narrow(wide.unwrap_or_default());
    Min, Number, "min", Option<T>, T, |wide| wide.map(T::narrow);
    Max, Number, "max", Option<T>, T, |wide| wide.map(T::narrow);
}

impl<T: Number> Reduction<Dot, T> {
    /// Copies `a` and `b` to the GPU, and reduces them there.
    ///
    /// # Errors
    /// If the lengths differ, the GPU has no room, or the driver fails.
    pub fn run(&self, a: &[T], b: &[T]) -> Result<T::Total> {
        self.run_on_device(&Buffer::from_slice(&self.core.device, a)?, &Buffer::from_slice(&self.core.device, b)?)
    }

    /// As [`dot`](crate::dot).
    ///
    /// # Errors
    /// If the lengths differ, a buffer is on another GPU, or the driver fails.
    pub fn run_on_device(&self, a: &Buffer<T>, b: &Buffer<T>) -> Result<T::Total> {
        Ok(T::total(self.wide(a, b)?))
    }

    /// Queues the dot product on `stream`, as for a sum.
    ///
    /// # Errors
    /// If a buffer has the wrong size or is on another GPU, or the driver fails.
    ///
    /// # Safety
    /// As for [`Filter::enqueue`](crate::cuda::Filter::enqueue).
    pub unsafe fn enqueue(
        &self,
        stream: Stream,
        inputs: [&Buffer<T>; 2],
        result: &mut Buffer<T::Total>,
        scratch: &mut Buffer<u8>,
    ) -> Result<()> {
        self.queue(stream, inputs, result, scratch)
    }
}

impl<O, T> Debug for Reduction<O, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reduction").field(&self.op).field(&self.core).finish()
    }
}
