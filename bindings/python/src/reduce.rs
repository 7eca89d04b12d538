//! The reductions over whole arrays.

use autotune::{Config, Error, F16, Number, Origin, Reduction, View, op};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::{Memory, Plain, with_type};
use crate::choice::{Choice, Options, choice, with_options};
use crate::raised;

/// Below this many values a call is over sooner than another thread could take the interpreter and give it back.
pub(crate) const WORTH_RELEASING: usize = 1 << 14;

#[derive(IntoPyObject)]
enum Answer {
    Signed(i64),
    Unsigned(u64),
    Real(f64),
}

macro_rules! answer_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Answer {
            fn from(number: $type) -> Self {
                Self::$variant(number.into())
            }
        }
    )*};
}

answer_from!(F16 => Real, f32 => Real, f64 => Real, i8 => Signed, i16 => Signed, i32 => Signed, i64 => Signed);
answer_from!(u8 => Unsigned, u16 => Unsigned, u32 => Unsigned, u64 => Unsigned);

/// An array's memory and, unless it is contiguous, its shape and strides.
type Input<'a> = (Memory<'a>, Option<(&'a [usize], Vec<isize>)>);

/// It gives nothing for arrays of another type.
type Run = Box<dyn Fn(&Input, &Input) -> PyResult<Option<Answer>> + Send + Sync>;

#[pyclass(frozen, module = "autotune._native")]
pub(crate) struct Reducer {
    run: Run,
    chosen: Option<(Config, Origin)>,
}

#[pymethods]
impl Reducer {
    /// A plan for a length, or without one the plain call, which serves all lengths.
    #[new]
    fn new(name: &str, dtype: &Bound<'_, PyArrayDescr>, plan: Option<(usize, Options)>) -> PyResult<Self> {
        let refused =
            || PyValueError::new_err(format!("a plan takes integers, or floats of 16 to 64 bits, not {dtype}"));
        with_type!((dtype.kind(), dtype.itemsize()), [f32, f64, F16, u8, i8, u16, i16, u32, i32, u64, i64], T => Self::of::<T>(name, plan), Err(refused()))
    }

    #[getter]
    fn choice(&self) -> Option<Choice> {
        self.chosen.as_ref().map(|(config, origin)| choice(config, origin))
    }

    /// Gives nothing if an array would have to be copied first.
    fn run(&self, a: &Bound<'_, PyUntypedArray>, b: &Bound<'_, PyUntypedArray>) -> PyResult<Option<Answer>> {
        let (py, len) = (a.py(), a.len());
        let (Some(a), Some(b)) = (input(a), input(b)) else { return Ok(None) };
        if len < WORTH_RELEASING { (self.run)(&a, &b) } else { py.detach(|| (self.run)(&a, &b)) }
    }
}

fn input<'a>(array: &'a Bound<'_, PyUntypedArray>) -> Option<Input<'a>> {
    let as_view = || Memory::of_view(array).map(|(memory, strides)| (memory, Some((array.shape(), strides))));
    Memory::of(array).map(|memory| (memory, None)).or_else(as_view)
}

fn view<'a, T: Number>(values: &'a [T], (_, layout): &Input) -> Result<View<'a, T>, Error> {
    layout
        .as_ref()
        .map_or_else(|| View::new(values, [values.len()], [1]), |(shape, strides)| View::new(values, shape, strides))
}

impl Reducer {
    fn of<T: Number<Total: Into<Answer>> + Plain + Into<Answer>>(
        name: &str,
        plan: Option<(usize, Options)>,
    ) -> PyResult<Self> {
        // `$outcome` turns what the plain call or the plan gives into an `Option` in a `Result`.
        macro_rules! reducer {
            ($op:ident, $plain:ident, |$a:ident, $b:pat_param| ($($argument:ident),*), $outcome:expr) => {
                match plan {
                    None => Self::with(
                        None,
                        |$a: &[T], $b| $outcome(autotune::$plain($($argument),*)),
                        |$a, $b| $outcome(View::$plain($($argument),*)),
                    ),
                    Some((len, options)) => {
                        let plan = with_options!(Reduction::builder(op::$op, len), options).build_for::<T>().map_err(raised)?;
                        let chosen = (plan.config(), plan.origin().clone());
                        let plan = std::sync::Arc::new(plan);
                        let same = plan.clone();
                        Self::with(
                            Some(chosen),
                            move |$a: &[T], $b| $outcome(plan.run($($argument),*)),
                            move |$a, $b| $outcome(same.run_view($($argument),*)),
                        )
                    }
                }
            };
        }
        // The first plain call reads the cache. Holding the interpreter, it cannot be forked halfway.
        if plan.is_none() {
            autotune::sum::<T>(&[]);
        }
        Ok(match name {
            "sum" => reducer!(Sum, sum, |a, _| (a), |total| Ok(Some(total))),
            "dot" => reducer!(Dot, dot, |a, b| (a, b), |total| Result::map(total, Some)),
            "min" => reducer!(Min, min, |a, _| (a), Ok),
            "max" => reducer!(Max, max, |a, _| (a), Ok),
            _ => return Err(PyValueError::new_err(format!("the operation is sum, dot, min or max, not {name:?}"))),
        })
    }

    fn with<T: Number + Plain, R: Into<Answer>>(
        chosen: Option<(Config, Origin)>,
        reduce: impl Fn(&[T], &[T]) -> Result<Option<R>, Error> + Send + Sync + 'static,
        reduce_views: impl for<'a> Fn(&View<'a, T>, &View<'a, T>) -> Result<Option<R>, Error> + Send + Sync + 'static,
    ) -> Self {
        let run = move |first: &Input, second: &Input| {
            let (Some(a), Some(b)) = (first.0.values(), second.0.values()) else { return Ok(None) };
            let answer = match (&first.1, &second.1) {
                (None, None) => reduce(a, b),
                _ => view(a, first).and_then(|a| reduce_views(&a, &view(b, second)?)),
            };
            answer
                .map_err(raised)?
                .map(|answer| Some(answer.into()))
                .ok_or_else(|| PyValueError::new_err("an empty array has no extreme"))
        };
        Self { run: Box::new(run), chosen }
    }
}
