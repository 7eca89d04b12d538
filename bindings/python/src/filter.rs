//! The Gaussian filter over one to three axes.

use autotune::{Element, Gauss3d, Mode};
use numpy::PyUntypedArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::{Memory, Plain, with_type};
use crate::choice::{Choice, Options, choice, with_options};
use crate::raised;

#[derive(FromPyObject)]
struct Axis {
    length: usize,
    sigma: f64,
    order: usize,
    radius: usize,
    mode: String,
}

enum Plan {
    Single(Gauss3d<f32>),
    Double(Gauss3d<f64>),
}

#[pyclass(frozen, module = "autotune._native")]
pub(crate) struct Filter {
    plan: Plan,
    voxels: usize,
}

#[pymethods]
impl Filter {
    #[new]
    fn new(axes: Vec<Axis>, cval: f64, double: bool, options: Options) -> PyResult<Self> {
        let whole = |part: fn(&Axis) -> usize| axes.iter().map(part).collect::<Vec<_>>();
        let modes = axes.iter().map(|axis| axis.mode.parse()).collect::<Result<Vec<Mode>, _>>().map_err(raised)?;
        let builder = Gauss3d::builder(whole(|axis| axis.length))
            .sigma(axes.iter().map(|axis| axis.sigma).collect::<Vec<_>>())
            .order(whole(|axis| axis.order))
            .radius(whole(|axis| axis.radius))
            .mode(modes)
            .cval(cval);
        let builder = with_options!(builder, options);
        let plan = if double { builder.build_for().map(Plan::Double) } else { builder.build().map(Plan::Single) };
        Ok(Self { plan: plan.map_err(raised)?, voxels: axes.iter().map(|axis| axis.length).product() })
    }

    fn choice(&self) -> Choice {
        match &self.plan {
            Plan::Single(plan) => choice(&plan.config(), plan.origin()),
            Plan::Double(plan) => choice(&plan.config(), plan.origin()),
        }
    }

    /// Filters each of the volumes that `input` holds. It does nothing, and says so, if an array is not plain.
    fn run(&self, input: &Bound<'_, PyUntypedArray>, output: &Bound<'_, PyUntypedArray>) -> PyResult<bool> {
        let py = input.py();
        let (Some(input), Some(output)) = (Memory::of(input), Memory::of(output)) else { return Ok(false) };
        if input.len != output.len || !input.len.is_multiple_of(self.voxels) {
            return Err(PyValueError::new_err("the arrays do not hold the same number of whole volumes"));
        }
        py.detach(|| match &self.plan {
            Plan::Single(plan) => run(plan, self.voxels.max(1), input, output),
            Plan::Double(plan) => run(plan, self.voxels.max(1), input, output),
        })
    }
}

fn run<T: Element + Plain>(plan: &Gauss3d<T>, voxels: usize, mut input: Memory, mut output: Memory) -> PyResult<bool> {
    if let Some(volumes) = output.shared_with(&mut input) {
        volumes.chunks_mut(voxels).try_for_each(|volume| plan.run_in_place(volume)).map_err(raised)?;
        return Ok(true);
    }
    macro_rules! with_element {
        ($dtype:expr, $name:ident => $body:expr) => {
            with_type!($dtype, [f32, f64, u8, i8, u16, i16, u32, i32, u64, i64], $name => $body, Ok(false))
        };
    }
    with_element!(input.dtype, I => with_element!(output.dtype, O => {
        let (from, to) = output.with_input::<I, O>(&input)?;
        let mut volumes = from.chunks(voxels).zip(to.chunks_mut(voxels));
        volumes.try_for_each(|(from, to)| plan.run_converting(from, to)).map(|()| true).map_err(raised)
    }))
}
