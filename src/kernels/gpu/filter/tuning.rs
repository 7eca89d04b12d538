//! A filter on the GPU's harness. Its output is checked against the CPU's filter, and that against the oracle.

use std::path::Path;

use super::{Engine, Filter, GpuFilter};
use crate::base::config::{Config, Named};
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::engine::journal::Snippet;
use crate::engine::kernel::Computed;
use crate::engine::measure::Failure;
use crate::engine::measure::strict::NAN_POISON;
use crate::kernels::builtin::array::{ArrayHarness, ArrayKernel, Plan, file};
use crate::kernels::builtin::settings::PlanOptions;
use crate::kernels::builtin::{BuiltIn, GpuFacts};
use crate::kernels::gpu::harness::{Array, GpuContext, GpuProblem, Launcher};
use crate::kernels::gpu::settings::GpuTunable;
use crate::runtime::device::{Device, Function, Gpu, Image, Program, Span, Stream};

pub(crate) trait GpuFilterInput: ArrayKernel + BuiltIn<Problem: GpuFilter> {
    /// The fewest multiply-adds of a call on a GPU.
    fn multiply_adds(&self) -> f64;

    /// The most scratch memory that a configuration needs.
    fn scratch_bytes(&self) -> usize;

    fn filter_facts(&self, usage: Vec<Snippet>) -> Result<GpuFacts> {
        match self.arrays()[1].1 {
            Dtype::F32 => Ok(GpuFacts {
                usage,
                bytes: 2 * BuiltIn::problem(self).bytes() + self.scratch_bytes(),
                stateful: false,
            }),
            other => Err(Error::input(format!("a GPU filters only f32, not {}; use --dtype f32", other.name()))),
        }
    }

    fn filter_file(&self, config: &Config, output: &Path) -> Result<Computed> {
        let plan = Filter::new(&Device::open(0)?, BuiltIn::problem(self), &PlanOptions::with(config.clone()))?;
        file::apply(self, Dtype::F32, &Plan::new(move |input, output| plan.run(input, output)), output)
    }
}

/// The CPU's harness holds the input, and receives the output to check it.
impl<K: GpuFilterInput> GpuProblem for ArrayHarness<K> {
    fn arrays(&mut self) -> Vec<Array<'_>> {
        let scratch = Array::scratch("the working memory", self.kernel.scratch_bytes());
        let input = &*self.input.bytes();
        vec![Array::input("the input", input), scratch, Array::output("the output", input.len())]
    }

    fn program(&self, config: &Config, gpu: &Gpu) -> Result<Program> {
        let problem = BuiltIn::problem(&self.kernel);
        problem.program(&problem.completed(config)?, gpu)
    }

    fn load(&self, device: &Device, config: &Config, image: &Image) -> Result<Box<dyn Launcher>> {
        let problem = BuiltIn::problem(&self.kernel);
        Ok(Box::new(Engine::new(device, problem, &problem.completed(config)?, image)?))
    }

    fn poison(&mut self, arrays: &[Span]) -> Result<(), Failure> {
        arrays[1..].iter().try_for_each(|span| span.fill(NAN_POISON)).map_err(Failure::crashed)
    }

    fn check(&mut self, _: &GpuContext, arrays: &[Span]) -> Result<(), Failure> {
        arrays[2].download(self.output.bytes()).map_err(Failure::crashed)?;
        self.check_approximately()
    }

    fn elsewhere(&self, _: &Config) -> Result<Vec<(String, Box<dyn GpuProblem>)>> {
        self.kernel
            .awkward()
            .into_iter()
            .map(|other| Ok((other.title(), Box::new(Self::new(other, None)?) as _)))
            .collect()
    }

    fn work(&self) -> Option<[f64; 2]> {
        Some([2.0 * BuiltIn::problem(&self.kernel).bytes() as f64, self.kernel.multiply_adds()])
    }
}

impl Launcher for Engine {
    fn functions(&self) -> &[Function] {
        &self.functions
    }

    fn launch(&self, arrays: &[Span]) -> Result<()> {
        self.launch(Stream::DEFAULT, arrays[0], arrays[1], arrays[2])
    }
}
