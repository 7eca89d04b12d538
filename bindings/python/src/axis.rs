//! The reductions along the middle one of three axes.

use autotune::op::{self, AxisOperation};
use autotune::{AxisReduction, Number};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::{Memory, Plain, with_type};
use crate::choice::{Options, with_options};
use crate::raised;
use crate::reduce::WORTH_RELEASING;

type Run = Box<dyn Fn(&Memory, &mut Memory) -> PyResult<()> + Send + Sync>;

#[pyclass(frozen, module = "autotune._native")]
pub(crate) struct AxisReducer(Run);

#[pymethods]
impl AxisReducer {
    /// `name` is NumPy's for the operation.
    #[new]
    fn new(name: &str, dtype: &Bound<'_, PyArrayDescr>, shape: [usize; 3], options: Options) -> PyResult<Self> {
        let (skips_nan, refused) =
            (name.starts_with("nan"), || PyValueError::new_err(format!("no kernel has {name} of {dtype}")));
        with_type!((dtype.kind(), dtype.itemsize()), [f32, f64, u8, i8, u16, i16, u32, i32, u64, i64], T => match name.trim_start_matches("nan") {
            "sum" => Self::of::<_, T>(op::Sum, skips_nan, shape, options),
            "mean" => Self::of::<_, T>(op::Mean, skips_nan, shape, options),
            "min" => Self::of::<_, T>(op::Min, skips_nan, shape, options),
            "max" => Self::of::<_, T>(op::Max, skips_nan, shape, options),
            _ => Err(refused()),
        }, Err(refused()))
    }

    fn run(&self, values: &Bound<'_, PyUntypedArray>, results: &Bound<'_, PyUntypedArray>) -> PyResult<()> {
        let py = values.py();
        let (Some(values), Some(mut results)) = (Memory::of(values), Memory::of(results)) else {
            return Err(PyValueError::new_err("an array is not contiguous"));
        };
        if values.len < WORTH_RELEASING {
            (self.0)(&values, &mut results)
        } else {
            py.detach(|| (self.0)(&values, &mut results))
        }
    }
}

impl AxisReducer {
    fn of<O: AxisOperation<Output<T>: Plain>, T: Number + Plain>(
        operation: O,
        skips_nan: bool,
        shape: [usize; 3],
        options: Options,
    ) -> PyResult<Self> {
        let builder = with_options!(AxisReduction::builder(operation, shape, 1), options);
        let plan = if skips_nan { builder.skip_nan() } else { builder }.build_for::<T>().map_err(raised)?;
        Ok(Self(Box::new(move |values, results| {
            let (values, results) = results.with_input(values)?;
            plan.run(&values, results).map_err(raised)
        })))
    }
}
