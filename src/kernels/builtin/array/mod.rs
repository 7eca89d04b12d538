//! What the commands need of any built-in kernel that turns one array into another: a harness that checks it, and a
//! way from one file to the next.

pub(crate) mod fields;
pub(crate) mod file;
mod harness;
mod strict;
mod values;

use std::ops::Range;
use std::path::Path;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
pub(crate) use harness::ArrayHarness;

use super::settings::Tunable;
use crate::base::config::Config;
use crate::base::dtype::Dtype;
use crate::base::error::Result;
use crate::engine::measure::Floor;
use crate::runtime::machine::Allowance;

/// One problem of such a kernel.
pub(crate) trait ArrayKernel: Sized + 'static {
    fn problem(&self) -> &impl Tunable;

    /// The shape and the type of the input, and of the output.
    fn arrays(&self) -> [(Vec<usize>, Dtype); 2];

    /// Without a file, the input is random.
    fn file(&self) -> Option<&Path>;

    /// Reads that file into the `bytes` of values of `dtype`. Whole numbers are rounded and saturated.
    fn load(&self, path: &Path, dtype: Dtype, bytes: &mut [u8]) -> Result<()> {
        values::read(path, dtype, bytes)
    }

    /// `input` is the type that `arrays` names or, for a filter, the type that it computes in.
    fn plan(&self, config: &Config, input: Dtype, allowance: &Allowance) -> Result<Plan>;

    /// The oracle's results at these flat `indices`, from a function that gives the input by flat index.
    fn exact(&self, input: &dyn Fn(usize) -> f64, indices: &[usize]) -> Vec<f64>;

    /// The oracle's whole result.
    fn all_exact(&self, input: &[f64]) -> Vec<f64> {
        self.exact(&|index| input[index], &(0..self.arrays()[1].0.iter().product()).collect::<Vec<_>>())
    }

    /// The oracle's steps for one result, and for all of them.
    fn oracle_steps(&self) -> [f64; 2];

    /// How far a result may be from the oracle's, for inputs up to `largest` in size.
    fn tolerance(&self, largest: f64) -> f64;

    /// The same work on random data of awkward shapes.
    fn awkward(&self) -> Vec<Self>;

    /// The least time that the arithmetic, and the memory traffic between these two arrays, could take.
    fn floor(&self, input: &[u8], output: &mut [u8]) -> Option<Floor>;
}

type Run = Box<dyn Fn(&[u8], &mut [u8]) -> Result<()>>;
type TaskRanges = Box<dyn Fn() -> Vec<(usize, Range<usize>)>>;

/// A kernel with one configuration. It takes bytes, so that one harness serves all element types.
pub(crate) struct Plan {
    run: Run,
    /// The number of partial results for each output, and the ranges of all those results that each task computes.
    task_ranges: Option<(usize, TaskRanges)>,
    /// Whether it must give the very bits of the default configuration, and not only keep the error bound.
    has_default_bits: bool,
}

impl Plan {
    pub(crate) fn new<I: Pod, O: Pod>(run: impl Fn(&[I], &mut [O]) -> Result<()> + 'static) -> Self {
        let run = Box::new(move |input: &[u8], output: &mut [u8]| run(cast_slice(input), cast_slice_mut(output)));
        Self { run, task_ranges: None, has_default_bits: true }
    }

    pub(crate) fn with_tasks(self, copies: usize, ranges: impl Fn() -> Vec<(usize, Range<usize>)> + 'static) -> Self {
        Self { task_ranges: Some((copies, Box::new(ranges))), ..self }
    }

    pub(crate) fn with_default_bits(self, has_default_bits: bool) -> Self {
        Self { has_default_bits, ..self }
    }
}

/// The [`Plan`] of a filter to `$output` from `$input`, which is the same type or the one that it is filtered in.
/// `$make` gives the filter's own plan, with `$T` as the output's type.
macro_rules! filter_plan {
    ($input:expr, $output:expr, $T:ident => $make:expr) => {
        $crate::kernels::volume::with_element!($output, $T, R => {
            let plan = std::rc::Rc::new($make);
            let same = std::rc::Rc::clone(&plan);
            if $input == $output {
                Plan::new(move |input, output| plan.run_converting::<$T, $T>(input, output))
            } else {
                Plan::new(move |input, output| plan.run_converting::<R, $T>(input, output))
            }
            .with_tasks(1, move || same.task_ranges())
        })
    };
}
pub(crate) use filter_plan;
