//! Plans for sums, dot products and extremes.

use std::ffi::c_void;

use autotune::op::{self, Operation};
use autotune::{F16, Integer, Number, Reduction, View};

use crate::choice::{Choice, Options, autotune_options, autotune_origin, with_options};
use crate::pointer::Extent;
use crate::status::{Result, autotune_status, bad_input, guarded, no_value};
use crate::{autotune_dtype, pointer};

/// What a reduction computes: AUTOTUNE_OP_SUM, _DOT, _MIN, _MAX or _WRAPPING_SUM.
pub type autotune_op = u32;
pub const AUTOTUNE_OP_SUM: autotune_op = 0;
pub const AUTOTUNE_OP_DOT: autotune_op = 1;
pub const AUTOTUNE_OP_MIN: autotune_op = 2;
pub const AUTOTUNE_OP_MAX: autotune_op = 3;
pub const AUTOTUNE_OP_WRAPPING_SUM: autotune_op = 4;

/// The result of a reduction.
#[repr(C)]
pub struct autotune_scalar {
    /// Exact for floats, and the nearest double for integers.
    pub real: f64,
    /// Exact for integers, and 0 for floats. For an unsigned type, cast it to uint64_t.
    pub integer: i64,
}

macro_rules! scalar_from {
    ($($float:ty)*; $($integer:ty)*) => {
        $(impl From<$float> for autotune_scalar {
            fn from(value: $float) -> Self {
                Self { real: value.into(), integer: 0 }
            }
        })*
        $(impl From<$integer> for autotune_scalar {
            fn from(value: $integer) -> Self {
                Self { real: value as f64, integer: value as i64 }
            }
        })*
    };
}

scalar_from!(F16 f32 f64; u8 i8 u16 i16 u32 i32 u64 i64);

/// One operation with the best known configuration for one length on this machine.
pub struct autotune_reduction {
    run: Box<Run>,
    choice: Choice,
}

/// It trusts its two arrays to have the layout that follows them.
type Run = dyn Fn([*const c_void; 2], Layout<'_>) -> Result<autotune_scalar> + Send + Sync;

#[derive(Clone, Copy)]
enum Layout<'a> {
    Contiguous(usize),
    /// A shape, and the strides of both arrays.
    Strided(&'a [usize], &'a [isize]),
}

/// The inputs of one call.
enum Inputs<'a, T> {
    Slices([&'a [T]; 2]),
    Views([View<'a, T>; 2]),
}

/// Calls `run` or `run_view` on a plan, with the first input or with both.
macro_rules! run {
    ($plan:ident, $inputs:ident, [$($index:literal),*]) => {
        match $inputs {
            Inputs::Slices(slices) => $plan.run($(slices[$index]),*),
            Inputs::Views(views) => $plan.run_view($(&views[$index]),*),
        }
    };
}

/// The arguments of `autotune_reduction_create`.
struct Order<'a> {
    op: autotune_op,
    len: usize,
    options: Options<'a>,
}

impl Order<'_> {
    fn of_numbers<T: Number<Total: Into<autotune_scalar>> + Into<autotune_scalar>>(self) -> Result<autotune_reduction> {
        let extreme = |found: Option<T>| found.map(Into::into).ok_or_else(|| no_value("there are no values"));
        match self.op {
            AUTOTUNE_OP_SUM => self.planned(op::Sum, |plan, inputs: Inputs<T>| Ok(run!(plan, inputs, [0]).into())),
            AUTOTUNE_OP_DOT => self.planned(op::Dot, |plan, inputs: Inputs<T>| Ok(run!(plan, inputs, [0, 1])?.into())),
            AUTOTUNE_OP_MIN => self.planned(op::Min, move |plan, inputs| extreme(run!(plan, inputs, [0]))),
            AUTOTUNE_OP_MAX => self.planned(op::Max, move |plan, inputs| extreme(run!(plan, inputs, [0]))),
            AUTOTUNE_OP_WRAPPING_SUM => Err(bad_input("a wrapping sum takes integers")),
            unknown => Err(bad_input(format!("there is no `op` {unknown}"))),
        }
    }

    fn of_integers<T: Integer<Total: Into<autotune_scalar>> + Into<autotune_scalar>>(
        self,
    ) -> Result<autotune_reduction> {
        match self.op {
            AUTOTUNE_OP_WRAPPING_SUM => {
                self.planned(op::WrappingSum, |plan, inputs: Inputs<T>| Ok(run!(plan, inputs, [0]).into()))
            }
            _ => self.of_numbers::<T>(),
        }
    }

    fn planned<O: Operation + Send + Sync + 'static, T: Number>(
        self,
        operation: O,
        run: impl Fn(&Reduction<O, T>, Inputs<T>) -> Result<autotune_scalar> + Send + Sync + 'static,
    ) -> Result<autotune_reduction> {
        let is_dot = self.op == AUTOTUNE_OP_DOT;
        let plan = with_options!(self.options, Reduction::builder(operation, self.len)).build_for::<T>()?;
        let choice = Choice::new(plan.config(), plan.origin());
        let run = move |[a, b]: [*const c_void; 2], layout: Layout<'_>| {
            if !is_dot && !b.is_null() {
                return Err(bad_input("`b` is the second input of a dot product, and must otherwise be NULL"));
            }
            let extent = match layout {
                Layout::Contiguous(len) => Extent::contiguous(len),
                Layout::Strided(shape, strides) => Extent::of(shape, strides),
            };
            let both = [extent.around("a", a)?, extent.around("b", if is_dot { b } else { a })?];
            // SAFETY: only the exported functions call this, and their caller vouches for the arrays.
            let [a, b] = both.map(|array| unsafe { array.as_ref() });
            let Layout::Strided(shape, strides) = layout else { return run(&plan, Inputs::Slices([a, b])) };
            run(&plan, Inputs::Views([View::new(a, shape, strides)?, View::new(b, shape, strides)?]))
        };
        Ok(autotune_reduction { run: Box::new(run), choice })
    }
}

/// Makes a plan for values of any `dtype`, which reads the cache. `len` only guides the
/// choice of configuration: the plan takes any number of values. `options` may be NULL.
///
///     const float values[] = {1, 2, 3};
///     autotune_reduction *sum;
///     autotune_scalar total;
///     if (autotune_reduction_create(AUTOTUNE_OP_SUM, AUTOTUNE_DTYPE_F32, 3, NULL, &sum) ||
///         autotune_reduction_run(sum, values, NULL, 3, &total))
///         fprintf(stderr, "%s\n", autotune_last_error());
///     else
///         printf("%g\n", total.real);
///     autotune_reduction_destroy(sum);
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_reduction_create(
    op: autotune_op,
    dtype: autotune_dtype,
    len: usize,
    options: *const autotune_options,
    plan: *mut *mut autotune_reduction,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        pointer::create("plan", plan, || {
            let order = Order { op, len, options: Options::read(options)? };
            match dtype {
                crate::AUTOTUNE_DTYPE_F16 => order.of_numbers::<F16>(),
                crate::AUTOTUNE_DTYPE_F32 => order.of_numbers::<f32>(),
                crate::AUTOTUNE_DTYPE_F64 => order.of_numbers::<f64>(),
                crate::AUTOTUNE_DTYPE_U8 => order.of_integers::<u8>(),
                crate::AUTOTUNE_DTYPE_I8 => order.of_integers::<i8>(),
                crate::AUTOTUNE_DTYPE_U16 => order.of_integers::<u16>(),
                crate::AUTOTUNE_DTYPE_I16 => order.of_integers::<i16>(),
                crate::AUTOTUNE_DTYPE_U32 => order.of_integers::<u32>(),
                crate::AUTOTUNE_DTYPE_I32 => order.of_integers::<i32>(),
                crate::AUTOTUNE_DTYPE_U64 => order.of_integers::<u64>(),
                crate::AUTOTUNE_DTYPE_I64 => order.of_integers::<i64>(),
                other => Err(bad_input(format!("there is no `dtype` {other}"))),
            }
        })
    }
}

/// Reduces the `len` values of `a`. `b` has as many for a dot product, and is NULL otherwise. With no values either
/// may be NULL, a sum or dot product is 0, and a minimum or maximum is AUTOTUNE_NO_VALUE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_reduction_run(
    plan: *const autotune_reduction,
    a: *const c_void,
    b: *const c_void,
    len: usize,
    result: *mut autotune_scalar,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe {
        pointer::give("result", result, (pointer::one("plan", plan)?.run)([a, b], Layout::Contiguous(len))?)
    })
}

/// The same for a cropped, stepped or transposed array, without a copy. `a` points to its element at index 0. `shape`
/// and `strides` have `ndim` values, and a stride is the distance between neighbours in values. `b` has the same strides.
///
///     const float image[] = {1, 10, 2, 20, 3, 30};
///     autotune_reduction *sum;
///     autotune_scalar total;
///     if (autotune_reduction_create(AUTOTUNE_OP_SUM, AUTOTUNE_DTYPE_F32, 3, NULL, &sum) ||
///         autotune_reduction_run_strided(sum, image + 1, NULL, 1, (size_t[]){3}, (ptrdiff_t[]){2}, &total))
///         fprintf(stderr, "%s\n", autotune_last_error());
///     autotune_reduction_destroy(sum);
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_reduction_run_strided(
    plan: *const autotune_reduction,
    a: *const c_void,
    b: *const c_void,
    ndim: usize,
    shape: *const usize,
    strides: *const isize,
    result: *mut autotune_scalar,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe {
        let shape = pointer::array("shape", shape.cast(), pointer::axes(ndim)?)?.as_ref();
        let layout = Layout::Strided(shape, pointer::array("strides", strides.cast(), ndim)?.as_ref());
        pointer::give("result", result, (pointer::one("plan", plan)?.run)([a, b], layout)?)
    })
}

/// Says what the plan runs with, and why.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_reduction_origin(
    plan: *const autotune_reduction,
    origin: *mut autotune_origin,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe { pointer::give("origin", origin, pointer::one("plan", plan)?.choice.describe()) })
}

/// Frees a plan, which may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_reduction_destroy(plan: *mut autotune_reduction) {
    // SAFETY: the caller gives up a handle of ours.
    unsafe { pointer::destroy(plan) }
}
