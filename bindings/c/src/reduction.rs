//! Plans for sums, dot products and extremes.

use std::ffi::c_void;

use autotune::op::{self, Operation};
use autotune::{Integer, Number, Reduction};

use crate::choice::{Choice, Options, autotune_options, autotune_origin, with_options};
use crate::status::{Result, autotune_status, bad_input, guarded, no_value};
use crate::{AUTOTUNE_DTYPE_F32, AUTOTUNE_DTYPE_F64, AUTOTUNE_DTYPE_I32, AUTOTUNE_DTYPE_I64, autotune_dtype, pointer};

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
    /// Exact for integers, and 0 for floats.
    pub integer: i64,
}

macro_rules! scalar_from {
    ($($type:ty => |$value:ident| $integer:expr;)*) => {$(
        impl From<$type> for autotune_scalar {
            fn from($value: $type) -> Self {
                Self { real: $value as f64, integer: $integer }
            }
        }
    )*};
}

scalar_from! {
    f32 => |value| 0;
    f64 => |value| 0;
    i32 => |value| value.into();
    i64 => |value| value;
}

/// One operation with the best known configuration for one length on this machine.
pub struct autotune_reduction {
    run: Box<Run>,
    choice: Choice,
}

/// It trusts its two arrays to have the length that follows them.
type Run = dyn Fn(*const c_void, *const c_void, usize) -> Result<autotune_scalar> + Send + Sync;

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
            AUTOTUNE_OP_SUM => self.planned(op::Sum, |plan, a: &[T], _| Ok(plan.run(a).into())),
            AUTOTUNE_OP_DOT => self.planned(op::Dot, |plan, a: &[T], b| Ok(plan.run(a, b)?.into())),
            AUTOTUNE_OP_MIN => self.planned(op::Min, move |plan, a, _| extreme(plan.run(a))),
            AUTOTUNE_OP_MAX => self.planned(op::Max, move |plan, a, _| extreme(plan.run(a))),
            AUTOTUNE_OP_WRAPPING_SUM => Err(bad_input("a wrapping sum takes I32 or I64")),
            unknown => Err(bad_input(format!("there is no `op` {unknown}"))),
        }
    }

    fn of_integers<T: Integer<Total: Into<autotune_scalar>> + Into<autotune_scalar>>(
        self,
    ) -> Result<autotune_reduction> {
        match self.op {
            AUTOTUNE_OP_WRAPPING_SUM => self.planned(op::WrappingSum, |plan, a: &[T], _| Ok(plan.run(a).into())),
            _ => self.of_numbers::<T>(),
        }
    }

    fn planned<O: Operation + Send + Sync + 'static, T: Number>(
        self,
        operation: O,
        run: impl Fn(&Reduction<O, T>, &[T], &[T]) -> Result<autotune_scalar> + Send + Sync + 'static,
    ) -> Result<autotune_reduction> {
        let is_dot = self.op == AUTOTUNE_OP_DOT;
        let plan = with_options!(self.options, Reduction::builder(operation, self.len)).build_for::<T>()?;
        let choice = Choice::new(plan.config(), plan.origin());
        let run = move |a: *const c_void, b: *const c_void, len| {
            if !is_dot && !b.is_null() {
                return Err(bad_input("`b` is the second input of a dot product, and must otherwise be NULL"));
            }
            let (a, b) = (pointer::array("a", a, len)?, pointer::array("b", b, if is_dot { len } else { 0 })?);
            // SAFETY: only `autotune_reduction_run` calls this, and its caller vouches for the arrays.
            unsafe { run(&plan, a.as_ref(), b.as_ref()) }
        };
        Ok(autotune_reduction { run: Box::new(run), choice })
    }
}

/// Makes a plan for values of AUTOTUNE_DTYPE_F32, _F64, _I32 or _I64, which reads the cache. `len` only guides the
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
                AUTOTUNE_DTYPE_F32 => order.of_numbers::<f32>(),
                AUTOTUNE_DTYPE_F64 => order.of_numbers::<f64>(),
                AUTOTUNE_DTYPE_I32 => order.of_integers::<i32>(),
                AUTOTUNE_DTYPE_I64 => order.of_integers::<i64>(),
                other => Err(bad_input(format!("a reduction's `dtype` is F32, F64, I32 or I64, not {other}"))),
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
    guarded(|| unsafe { pointer::give("result", result, (pointer::one("plan", plan)?.run)(a, b, len)?) })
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
