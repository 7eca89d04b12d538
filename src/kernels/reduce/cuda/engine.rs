//! A reduction's types, definitions and launch.

use serde::Deserialize;

use crate::base::config::{Config, Named};
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::kernels::gpu::settings::GpuTunable;
use crate::kernels::reduce::{ExactSum, Number, Op, Problem, Wide, check_lengths};
use crate::runtime::device::{Device, Function, Geometry, Gpu, Image, Program, Span, Stream};

pub(crate) const KERNEL: &str = "reduce-cuda";
/// The size of a result, of a partial result, and of the count of finished blocks.
pub(crate) const WIDE_BYTES: usize = 8;
/// How many values are copied to the host at a time for an exact sum.
const PIECE: usize = 1 << 16;

#[derive(Deserialize)]
struct Settings {
    block: usize,
    items: usize,
    vector: usize,
    waves: usize,
}

/// The kernel's name for the type of the values.
pub(super) fn value_type(dtype: Dtype) -> Result<&'static str> {
    match dtype {
        Dtype::F32 => Ok("float"),
        Dtype::F64 => Ok("double"),
        Dtype::I32 => Ok("int"),
        Dtype::I64 => Ok("Long"),
        other => Err(Error::input(format!("a GPU reduces f32, f64, i32 and i64, not {}", other.name()))),
    }
}

impl GpuTunable for Problem {
    fn name(&self) -> &'static str {
        KERNEL
    }

    fn parameters(&self) -> &'static [(&'static str, &'static [usize])] {
        &[
            ("block", &[64, 128, 256, 512, 1024]),
            ("waves", &[1, 2, 4, 8, 16]),
            ("items", &[1, 2, 4, 8, 16]),
            ("vector", &[1, 2, 4]),
            ("unroll", &[1, 2, 4]),
            ("accumulators", &[1, 2, 4, 8]),
        ]
    }

    /// Each thread has 64 bytes in flight, unless that would leave too few blocks to fill a GPU.
    fn default_config(&self) -> Config {
        let items = if self.bytes() < 4 << 20 { 1 } else { 4 / self.inputs() };
        let vector = 16 / self.dtype.size();
        Config::from([
            ("block", 256),
            ("waves", 1),
            ("items", items),
            ("vector", vector),
            ("unroll", 1),
            ("accumulators", 4),
        ])
    }

    fn program(&self, config: &Config, gpu: &Gpu) -> Result<Program> {
        Geometry::linear(1, config.read::<Settings>()?.block).check(gpu)?;
        let value = value_type(self.dtype)?;
        let op = match self.op {
            Op::Sum | Op::WrappingSum => "SUM",
            Op::Dot => "DOT",
            Op::Min => "MIN",
            Op::Max => "MAX",
        };
        let (part, wide) = match self.op {
            _ if self.dtype.is_float() => (value, "double"),
            Op::Min | Op::Max => (value, "Long"),
            _ => ("Count", "Count"),
        };
        let program = Program::new("reduce.cu", include_str!("engine.cu"), &["reduce"]);
        let program = program.define("op", op).define("value", value).define("part", part).define("wide", wide);
        let is_total = matches!(self.op, Op::Sum | Op::Dot) && !self.dtype.is_float();
        let program = program.define("narrow", if is_total { "Long" } else { value });
        let compiled_in = config.iter().filter(|(name, _)| *name != "waves");
        Ok(compiled_in.fold(program, |program, (name, value)| program.define(name, value)))
    }
}

/// A loaded reduction. It takes inputs of any length.
pub(crate) struct Engine {
    pub function: [Function; 1],
    problem: Problem,
    tile_values: usize,
    most_blocks: usize,
}

/// Where a reduction leaves its result.
pub(crate) enum Answer<'a> {
    /// As the CPU's engine has it.
    Wide(Span<'a>),
    /// In the type that a plan returns.
    Narrow(Span<'a>),
}

impl Engine {
    /// `image` must have been compiled from the problem's program for `config`.
    pub(crate) fn new(device: &Device, problem: &Problem, config: &Config, image: &Image) -> Result<Self> {
        let Settings { block, items, vector, waves } = config.read()?;
        let function = Function::load(device, image, [Geometry::linear(1, block)])?;
        // Launch whole waves of blocks, so that no multiprocessor runs a last block while the others idle.
        let most_blocks = waves * function[0].resident_blocks()?;
        Ok(Self { function, problem: *problem, tile_values: block * items * vector, most_blocks })
    }

    /// The scratch memory holds the count of finished blocks, and then a partial result for each.
    pub(crate) fn scratch_bytes(&self) -> usize {
        (1 + self.most_blocks) * WIDE_BYTES
    }

    /// Queues the reduction, unless there are no values, and says whether it did. Only a dot product reads `b`. The count
    /// in `scratch` must be 0, and is again afterwards.
    pub(crate) fn launch(&self, stream: Stream, [a, b]: [Span; 2], scratch: Span, answer: Answer) -> Result<bool> {
        let [len, other_len] = [a, b].map(|span| span.len() / self.problem.dtype.size());
        check_lengths(len, other_len)?;
        if len == 0 {
            return Ok(false);
        }
        let [wide, narrow] = match answer {
            Answer::Wide(span) => [span.part(0, WIDE_BYTES).address(), 0],
            Answer::Narrow(span) => [0, span.address()],
        };
        let finished = scratch.part(0, self.scratch_bytes()).address();
        let arguments = [a.address(), b.address(), len as u64, finished + WIDE_BYTES as u64, finished, wide, narrow];
        let blocks = len.div_ceil(self.tile_values).min(self.most_blocks);
        // SAFETY: both inputs have that length, the scratch has room for the most blocks, and the answer for its type.
        unsafe { self.function[0].launch_blocks(stream, blocks, &arguments) }?;
        Ok(true)
    }
}

/// Waits for the `result` of `op`, and gives it as the CPU's engine would.
pub(crate) fn fetch<T: Number>(op: Op, result: Span) -> Result<T::Wide> {
    let mut wide = T::Wide::default();
    result.download(bytemuck::bytes_of_mut(&mut wide))?;
    Ok(if op == Op::WrappingSum { T::narrow(wide).into() } else { wide.settled(op) })
}

/// The sum or dot product without rounding or overflow. It is seldom needed, so the host works it out.
pub(crate) fn exactly<T: Number>(op: Op, inputs: [Span; 2]) -> Result<T::Wide> {
    let (mut sum, len) = (ExactSum::new(), inputs[0].len() / size_of::<T>());
    for start in (0..len).step_by(PIECE) {
        let piece = |input: Span| {
            let mut values = vec![T::zeroed(); PIECE.min(len - start)];
            let bytes = bytemuck::cast_slice_mut(&mut values);
            input.part(start * size_of::<T>(), bytes.len()).download(bytes).map(|()| values)
        };
        let (a, b) = (piece(inputs[0])?, (op == Op::Dot).then(|| piece(inputs[1])).transpose()?);
        if !sum.add(op, &a, b.as_ref().unwrap_or(&a)) {
            break;
        }
    }
    Ok(sum.total::<T>())
}
