//! The separable filter and the convolution.

use autotune::{Conv3d, Element, Gauss3d, Mode};
use numpy::PyUntypedArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::{Memory, Plain, with_type};
use crate::choice::{Choice, Options, choice, with_options};
use crate::gpu::{self, DeviceArray, Gpu};
use crate::raised;

#[derive(FromPyObject)]
struct Axis {
    length: usize,
    mode: String,
    sigma: f64,
    order: usize,
    radius: usize,
    taps: Option<Vec<Option<f64>>>,
}

#[derive(FromPyObject)]
struct Side {
    length: usize,
    mode: String,
    taps: usize,
    origin: isize,
}

enum Plan<T: Element> {
    Separable(Box<Gauss3d<T>>),
    Convolution(Box<Conv3d<T>>),
}

enum Arithmetic {
    Single(Plan<f32>),
    Double(Plan<f64>),
    OnGpu(Box<autotune::cuda::Filter>, Gpu),
}

/// Which values to leave out: those of a mask, and whether NaN too.
type Missing<'a> = Option<(Option<&'a [u8]>, bool)>;

#[pyclass(frozen, module = "autotune._native")]
pub(crate) struct Filter {
    plan: Arithmetic,
    voxels: usize,
    /// Those of the input and the output, if the plan is for views.
    strides: Option<[Vec<isize>; 2]>,
}

/// The filter of `$shape` that `$builder` describes, as this `$kind` of plan.
macro_rules! built {
    ($builder:expr, $kind:ident, $shape:expr, $double:expr, $strides:expr, $gpu:expr) => {{
        let plan = if let Some(gpu) = $gpu.map(Gpu::open).transpose()? {
            Python::attach(|py| py.detach(|| $builder.build_on(&gpu.device)))
                .map(|plan| Arithmetic::OnGpu(Box::new(plan), gpu))
        } else if $double {
            $builder.build_for().map(|plan| Arithmetic::Double(Plan::$kind(Box::new(plan))))
        } else {
            $builder.build().map(|plan| Arithmetic::Single(Plan::$kind(Box::new(plan))))
        };
        Ok(Self { plan: plan.map_err(raised)?, voxels: $shape.iter().product(), strides: $strides })
    }};
}

fn each<A, T>(axes: &[A], part: impl Fn(&A) -> T) -> Vec<T> {
    axes.iter().map(part).collect()
}

fn modes<A>(axes: &[A], name: fn(&A) -> &str) -> PyResult<Vec<Mode>> {
    axes.iter().map(|axis| name(axis).parse().map_err(raised)).collect()
}

#[pymethods]
impl Filter {
    #[staticmethod]
    #[pyo3(signature = (axes, cval, double, options, strides=None, gpu=None))]
    fn separable(
        axes: Vec<Axis>,
        cval: f64,
        double: bool,
        options: Options,
        strides: Option<[Vec<isize>; 2]>,
        gpu: Option<usize>,
    ) -> PyResult<Self> {
        let shape = each(&axes, |axis| axis.length);
        let mut builder = with_options!(Gauss3d::builder(&shape), options)
            .sigma(each(&axes, |axis| axis.sigma))
            .order(each(&axes, |axis| axis.order))
            .radius(each(&axes, |axis| axis.radius))
            .mode(modes(&axes, |axis| &axis.mode)?)
            .cval(cval);
        for (index, taps) in axes.into_iter().enumerate().filter_map(|(index, axis)| Some((index, axis.taps?))) {
            builder = builder.taps_with_gaps(index, taps);
        }
        if let Some([input, output]) = &strides {
            builder = builder.strides(input, output);
        }
        built!(builder, Separable, shape, double, strides, gpu)
    }

    #[staticmethod]
    #[expect(clippy::too_many_arguments, reason = "they are those of the builder")]
    fn convolution(
        sides: Vec<Side>,
        weights: &Bound<'_, PyUntypedArray>,
        reverses: bool,
        cval: f64,
        method: Option<&str>,
        double: bool,
        options: Options,
        gpu: Option<usize>,
    ) -> PyResult<Self> {
        let (shape, weights) = (each(&sides, |side| side.length), Memory::of(weights));
        let weights = weights.as_ref().and_then(Memory::values::<f64>).unwrap_or_default();
        let mut builder = with_options!(Conv3d::builder(&shape, each(&sides, |side| side.taps), weights), options)
            .origin(each(&sides, |side| side.origin))
            .mode(modes(&sides, |side| &side.mode)?)
            .cval(cval);
        if !reverses {
            builder = builder.correlate();
        }
        if let Some(method) = method {
            builder = builder.method(method.parse().map_err(raised)?);
        }
        built!(builder, Convolution, shape, double, None, gpu)
    }

    fn choice(&self) -> Choice {
        match &self.plan {
            Arithmetic::Single(plan) => plan.choice(),
            Arithmetic::Double(plan) => plan.choice(),
            Arithmetic::OnGpu(plan, _) => choice(&plan.config(), plan.origin()),
        }
    }

    #[getter]
    fn scratch_bytes(&self) -> usize {
        if let Arithmetic::OnGpu(plan, _) = &self.plan { plan.scratch_bytes() } else { 0 }
    }

    /// Queues a plan for a GPU on the stream with this `handle`. The arrays must not overlap.
    fn enqueue(&self, handle: usize, input: &DeviceArray, output: &DeviceArray, scratch: &DeviceArray) -> PyResult<()> {
        let Arithmetic::OnGpu(plan, gpu) = &self.plan else {
            return Err(PyValueError::new_err("the plan is for the CPU"));
        };
        let (input, output, scratch) = (&gpu.buffer(input)?, &mut gpu.buffer(output)?, &mut gpu.buffer(scratch)?);
        // SAFETY: the arrays' library keeps their memory for the stream.
        unsafe { plan.enqueue(gpu::stream(handle), input, output, scratch) }.map_err(raised)
    }

    /// Filters each of the volumes that `input` holds. It does nothing, and says so, if an array does not suit the plan.
    fn run(&self, input: &Bound<'_, PyUntypedArray>, output: &Bound<'_, PyUntypedArray>) -> PyResult<bool> {
        self.run_with(input, None, output)
    }

    /// Like `run`, for a separable filter that leaves out the values of `mask` and, with `nan`, those that are NaN.
    fn run_omitting(
        &self,
        input: &Bound<'_, PyUntypedArray>,
        mask: Option<&Bound<'_, PyUntypedArray>>,
        nan: bool,
        output: &Bound<'_, PyUntypedArray>,
    ) -> PyResult<bool> {
        let memory = mask.and_then(Memory::of);
        let flags = memory.as_ref().and_then(Memory::values);
        if mask.is_some() != flags.is_some()
            || memory.as_ref().zip(Memory::of(output)).is_some_and(|(a, b)| a.overlaps(&b))
        {
            return Ok(false);
        }
        self.run_with(input, Some((flags, nan)), output)
    }
}

impl Filter {
    fn run_with(
        &self,
        input: &Bound<'_, PyUntypedArray>,
        missing: Missing,
        output: &Bound<'_, PyUntypedArray>,
    ) -> PyResult<bool> {
        let py = input.py();
        let memory = |array, index: usize| match &self.strides {
            None => Memory::of(array),
            Some(wanted) => {
                Memory::of_view(array).filter(|(_, strides)| *strides == wanted[index]).map(|(memory, _)| memory)
            }
        };
        let (Some(input), Some(output)) = (memory(input, 0), memory(output, 1)) else { return Ok(false) };
        let mask_len = missing.and_then(|(mask, _)| mask).map_or(input.len, <[u8]>::len);
        let are_whole = [output.len, mask_len] == [input.len; 2] && input.len.is_multiple_of(self.voxels);
        if self.strides.is_none() && !are_whole {
            return Err(PyValueError::new_err("the arrays do not hold the same number of whole volumes"));
        }
        py.detach(|| match &self.plan {
            Arithmetic::Single(plan) => plan.run(self, input, missing, output),
            Arithmetic::Double(plan) => plan.run(self, input, missing, output),
            Arithmetic::OnGpu(..) => Ok(false),
        })
    }
}

impl<T: Element + Plain> Plan<T> {
    fn choice(&self) -> Choice {
        match self {
            Self::Separable(plan) => choice(&plan.config(), plan.origin()),
            Self::Convolution(plan) => choice(&plan.config(), plan.origin()),
        }
    }

    fn run(&self, filter: &Filter, mut input: Memory, missing: Missing, mut output: Memory) -> PyResult<bool> {
        let (voxels, alike) = (filter.voxels.max(1), filter.strides.as_ref().is_none_or(|[from, to]| from == to));
        if let (Self::Separable(plan), None, true, Some(volume)) =
            (self, missing, alike, output.shared_with(&mut input))
        {
            return plan.run_in_place(volume).map(|()| true).map_err(raised);
        }
        // A copy of all that a view spans could be far larger than one of its elements, which the caller then makes.
        if filter.strides.is_some() && output.overlaps(&input) {
            return Ok(false);
        }
        macro_rules! with_element {
            ($dtype:expr, $name:ident => $body:expr) => {
                with_type!($dtype, [f32, f64, u8, i8, u16, i16, u32, i32, u64, i64], $name => $body, Ok(false))
            };
        }
        with_element!(input.dtype, I => with_element!(output.dtype, O => {
            let (from, to) = output.with_input::<I, O>(&input)?;
            match (self, missing) {
                (Self::Convolution(plan), _) => {
                    let mut volumes = from.chunks(voxels).zip(to.chunks_mut(voxels));
                    volumes.try_for_each(|(from, to)| plan.run_converting(from, to)).map(|()| true)
                }
                (Self::Separable(plan), None) => plan.run_converting(&from, to).map(|()| true),
                (Self::Separable(plan), Some((mask, nan))) => plan.run_omitting(&from, mask, nan, to),
            }
            .map_err(raised)
        }))
    }
}
