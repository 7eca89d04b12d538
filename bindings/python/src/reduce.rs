//! The reductions over flat arrays.

use autotune::{Config, Error, Number, Origin, Reduction, op};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::{Memory, Plain, with_type};
use crate::choice::{Choice, Options, choice, with_options};
use crate::raised;

/// Below this many values a call is over sooner than another thread could take the interpreter and give it back.
pub(crate) const WORTH_RELEASING: usize = 1 << 14;

#[derive(IntoPyObject)]
enum Answer {
    Whole(i64),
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

answer_from!(f32 => Real, f64 => Real, i32 => Whole, i64 => Whole);

/// It gives nothing for arrays of another type.
type Run = Box<dyn Fn(&Memory, &Memory) -> PyResult<Option<Answer>> + Send + Sync>;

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
        let refused = || PyValueError::new_err(format!("a plan takes float32, float64, int32 or int64, not {dtype}"));
        with_type!((dtype.kind(), dtype.itemsize()), [f32, f64, i32, i64], T => Self::of::<T>(name, plan), Err(refused()))
    }

    #[getter]
    fn choice(&self) -> Option<Choice> {
        self.chosen.as_ref().map(|(config, origin)| choice(config, origin))
    }

    /// Gives nothing if an array is not plain.
    fn run(&self, a: &Bound<'_, PyUntypedArray>, b: &Bound<'_, PyUntypedArray>) -> PyResult<Option<Answer>> {
        let py = a.py();
        let (Some(a), Some(b)) = (Memory::of(a), Memory::of(b)) else { return Ok(None) };
        if a.len < WORTH_RELEASING { (self.run)(&a, &b) } else { py.detach(|| (self.run)(&a, &b)) }
    }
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
                    None => Self::with(None, |$a: &[T], $b| $outcome(autotune::$plain($($argument),*))),
                    Some((len, options)) => {
                        let plan = with_options!(Reduction::builder(op::$op, len), options).build_for::<T>().map_err(raised)?;
                        let chosen = (plan.config(), plan.origin().clone());
                        Self::with(Some(chosen), move |$a: &[T], $b| $outcome(plan.run($($argument),*)))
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

    fn with<T: Plain, R: Into<Answer>>(
        chosen: Option<(Config, Origin)>,
        reduce: impl Fn(&[T], &[T]) -> Result<Option<R>, Error> + Send + Sync + 'static,
    ) -> Self {
        let run = move |a: &Memory, b: &Memory| {
            let (Some(a), Some(b)) = (a.values(), b.values()) else { return Ok(None) };
            let answer = reduce(a, b).map_err(raised)?;
            answer
                .map(|answer| Some(answer.into()))
                .ok_or_else(|| PyValueError::new_err("an empty array has no extreme"))
        };
        Self { run: Box::new(run), chosen }
    }
}
