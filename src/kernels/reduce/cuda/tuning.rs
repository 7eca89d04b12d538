//! A reduction on a GPU, checked against the oracle.
//!
//! A GPU adds in a different order, and a tolerance wide enough for that would not notice thousands of missing values.
//! So the inputs are random multiples of 1/128, whose sums are exact in any order. The values do not affect the speed.

use std::path::Path;

use bytemuck::{bytes_of, cast_slice};

use super::Reduction;
use super::engine::{Answer, Engine, WIDE_BYTES, fetch};
use crate::base::config::{Config, Named};
use crate::base::error::Result;
use crate::engine::journal::Snippet;
use crate::engine::kernel::{Computed, NamedValues};
use crate::engine::measure::Failure;
use crate::kernels::builtin::settings::PlanOptions;
use crate::kernels::builtin::{GpuBuiltIn, GpuFacts};
use crate::kernels::gpu::Buffer;
use crate::kernels::gpu::harness::{Array, GpuContext, GpuProblem, Launcher};
use crate::kernels::gpu::settings::GpuTunable;
use crate::kernels::reduce::tuning::ReduceInput;
use crate::kernels::reduce::tuning::data::{Data, with_type};
use crate::kernels::reduce::tuning::harness::{AWKWARD_LENGTHS, LONGEST_SPECIAL, compare, special_ends};
use crate::kernels::reduce::{Op, Problem};
use crate::runtime::device::{Device, Function, Gpu, Image, Memory, Program, Span, Stream};

/// How many values come before each input: aligned, equally misaligned, and never aligned together.
const AWKWARD_OFFSETS: [[usize; 2]; 3] = [[0, 0], [1, 1], [3, 2]];

impl GpuBuiltIn for ReduceInput {
    const GPU_SPACE: &str = include_str!("../../../../search-spaces/reduce-cuda.toml");

    fn read_for_gpu(values: &NamedValues) -> Result<Self> {
        Self::reading(values, true)
    }

    fn gpu_facts(&self) -> Result<GpuFacts> {
        super::engine::value_type(self.problem.dtype)?;
        let (builder, dtype) = (self.builder(), self.problem.dtype.name());
        let arguments = if self.problem.op == Op::Dot { "&a, &b" } else { "&values" };
        let rust = format!("let plan = {builder}.build_on::<{dtype}>(&gpu)?;\nlet result = plan.run({arguments})?;");
        let usage = [Snippet::new("rust", rust)].into_iter().chain(self.python(true)).collect();
        // A launch leaves its count of finished blocks for the next.
        Ok(GpuFacts { usage, bytes: self.problem.bytes(), stateful: true })
    }

    fn gpu_problem(self) -> Result<Box<dyn GpuProblem>> {
        with_type!(self.problem.dtype, T => Ok(Box::new(GpuReduction::<T>::new(self.problem, [0, 0])));
            F32 f32, F64 f64, I32 i32, I64 i64)
    }

    fn run_on_gpu(&self, config: &Config, output: Option<&Path>) -> Result<Computed> {
        with_type!(self.problem.dtype, T => self.compute::<T>(output, |a, b| {
            let device = Device::open(0)?;
            let plan = Reduction::<(), T>::new(&device, &self.problem, &PlanOptions::with(config.clone()))?;
            let first = Buffer::from_slice(&device, a)?;
            let second = (self.problem.inputs() > 1).then(|| Buffer::from_slice(&device, b)).transpose()?;
            plan.wide(&first, second.as_ref().unwrap_or(&first))
        }); F32 f32, F64 f64, I32 i32, I64 i64)
    }
}

struct GpuReduction<T: Data> {
    problem: Problem,
    offsets: [usize; 2],
    /// The one or two inputs. Each starts with as many extra values as its offset.
    inputs: Vec<Vec<T>>,
    /// Made when first needed: a process that only times has no use for it.
    expected: Option<T::Wide>,
}

impl<T: Data> GpuReduction<T> {
    fn new(problem: Problem, offsets: [usize; 2]) -> Self {
        let input = |number: usize| {
            let mut values = vec![T::zeroed(); offsets[number] + problem.len];
            T::fill_randomly(&mut values, number as u64);
            if matches!(problem.op, Op::Sum | Op::Dot) {
                values.iter_mut().for_each(|value| *value = value.coarse());
            }
            values
        };
        Self { problem, offsets, inputs: (0..problem.inputs()).map(input).collect(), expected: None }
    }

    /// `problem` with each alignment, and with each special value at each end of its first input.
    fn variations_of(problem: Problem) -> Vec<(String, Box<dyn GpuProblem>)> {
        let specials = special_ends::<T>(problem.len).map(Some).chain([None; AWKWARD_OFFSETS.len()]);
        let varied = |(special, offsets): (Option<(usize, T)>, [usize; 2])| {
            let mut varied = Self::new(problem, offsets);
            if let Some((at, special)) = special {
                varied.inputs[0][offsets[0] + at] = special;
            }
            (format!("offsets of {offsets:?}"), Box::new(varied) as _)
        };
        specials.zip(AWKWARD_OFFSETS.into_iter().cycle()).map(varied).collect()
    }

    fn expected(&mut self) -> T::Wide {
        let [a, b] = [0, self.inputs.len() - 1].map(|number| &self.inputs[number][self.offsets[number]..]);
        *self.expected.get_or_insert_with(|| T::expected(self.problem.op, a, b, true).unwrap_or_default())
    }
}

impl<T: Data> GpuProblem for GpuReduction<T> {
    fn arrays(&mut self) -> Vec<Array<'_>> {
        let inputs = self.inputs.iter().map(|values| Array::input("an input", cast_slice(values)));
        [Array::output("the result", WIDE_BYTES)].into_iter().chain(inputs).collect()
    }

    fn program(&self, config: &Config, gpu: &Gpu) -> Result<Program> {
        self.problem.program(&self.problem.completed(config)?, gpu)
    }

    fn load(&self, device: &Device, config: &Config, image: &Image) -> Result<Box<dyn Launcher>> {
        let engine = Engine::new(device, &self.problem, &self.problem.completed(config)?, image)?;
        let scratch = Memory::new(device, engine.scratch_bytes())?;
        scratch.span().fill(0)?;
        Ok(Box::new(ReduceLauncher { engine, scratch, bytes: self.problem.len * size_of::<T>() }))
    }

    /// No fixed value is always wrong, so the poison is the bitwise complement of the right result.
    fn poison(&mut self, arrays: &[Span]) -> Result<(), Failure> {
        let complement: Vec<_> = bytes_of(&self.expected()).iter().map(|byte| !byte).collect();
        arrays[0].upload(&complement).map_err(Failure::crashed)
    }

    fn check(&mut self, _: &GpuContext, arrays: &[Span]) -> Result<(), Failure> {
        let actual = fetch::<T>(self.problem.op, arrays[0]).map_err(Failure::crashed)?;
        compare::<T>(self.problem.len, Some(actual), Some(self.expected()))
    }

    fn elsewhere(&self, _: &Config) -> Result<Vec<(String, Box<dyn GpuProblem>)>> {
        Ok(AWKWARD_LENGTHS.into_iter().flat_map(|len| Self::variations_of(Problem { len, ..self.problem })).collect())
    }

    /// Long inputs get no variations, because each variation is another copy of the inputs.
    fn variations(&self) -> Vec<(String, Box<dyn GpuProblem>)> {
        if self.problem.len <= LONGEST_SPECIAL { Self::variations_of(self.problem) } else { Vec::new() }
    }

    fn work(&self) -> Option<[f64; 2]> {
        Some([self.problem.bytes() as f64, self.problem.len as f64])
    }
}

struct ReduceLauncher {
    engine: Engine,
    scratch: Memory,
    /// The size of an input, without its offset.
    bytes: usize,
}

impl Launcher for ReduceLauncher {
    fn functions(&self) -> &[Function] {
        &self.engine.function
    }

    fn launch(&self, arrays: &[Span]) -> Result<()> {
        let [a, b] = [arrays[1], arrays[arrays.len() - 1]].map(|span| span.part(span.len() - self.bytes, self.bytes));
        self.engine.launch(Stream::DEFAULT, [a, b], self.scratch.span(), Answer::Wide(arrays[0])).map(drop)
    }
}
