//! Plans for the convolution.

use std::ffi::c_void;

use autotune::{Conv3d, Conv3dBuilder, Element, Method};

use crate::choice::{Choice, Options, autotune_options, autotune_origin, check_reserved, with_options};
use crate::filter::{Filter, Untyped, apart, autotune_mode, dimensions, modes, with_dtype};
use crate::pointer::Extent;
use crate::status::{Result, autotune_status, bad_input, guarded};
use crate::{AUTOTUNE_DTYPE_U8, AUTOTUNE_DTYPE_U16, autotune_dtype, pointer};

/// How a convolution computes: one of the AUTOTUNE_METHOD_ constants.
pub type autotune_method = u32;
/// The tuned method, or else the heuristic's.
pub const AUTOTUNE_METHOD_BEST: autotune_method = 0;
/// The same bits however the machine was tuned.
pub const AUTOTUNE_METHOD_DIRECT: autotune_method = 1;
pub const AUTOTUNE_METHOD_SEPARABLE: autotune_method = 2;
pub const AUTOTUNE_METHOD_FFT: autotune_method = 3;

/// A convolution, as scipy.ndimage.convolve describes one. Start from all zeros, which give SciPy's defaults.
/// Each array has a value for each axis, from the slowest to the contiguous one.
#[repr(C)]
pub struct autotune_conv3d_problem {
    /// The number of axes: 1, 2 or 3.
    pub ndim: usize,
    pub shape: [usize; 3],
    /// The shape of the weights.
    pub taps: [usize; 3],
    /// In C order. The plan keeps a copy. A negative weight needs a `dtype` with a sign.
    pub weights: *const f64,
    /// Shifts the weight that lies on each output. Of n weights along an axis, it is number n / 2 + origin.
    pub origin: [i32; 3],
    pub mode: [autotune_mode; 3],
    /// AUTOTUNE_DTYPE_F32, _F64, _U8, _U16 or _I16.
    pub dtype: autotune_dtype,
    pub method: autotune_method,
    /// The value beyond the ends in AUTOTUNE_MODE_CONSTANT.
    pub cval: f64,
    /// If it is not 0, the weights are not reversed, as in scipy.ndimage.correlate.
    pub correlate: u64,
    /// For later releases. It must be zero.
    pub reserved: [u64; 8],
}

/// A convolution with the best known method and configuration for this machine.
pub struct autotune_conv3d {
    filter: Filter<dyn Untyped>,
}

impl<T: Element> Untyped for Conv3d<T> {
    unsafe fn filter(&self, input: *const c_void, output: *mut c_void, extents: [Extent; 2]) -> Result {
        // SAFETY: the caller vouches for the arrays.
        let (input, output) = unsafe { apart(input, output, extents, "")? };
        Ok(self.run(input, output)?)
    }
}

fn planned<T: Element>(builder: Conv3dBuilder, shape: &[usize]) -> Result<autotune_conv3d> {
    let plan = builder.build_for::<T>()?;
    let choice = Choice::new(plan.config(), plan.origin());
    Ok(autotune_conv3d { filter: Filter::<dyn Untyped>::new(choice, Box::new(plan), shape) })
}

unsafe fn builder(problem: &autotune_conv3d_problem) -> Result<Conv3dBuilder> {
    check_reserved("problem", &problem.reserved)?;
    let ndim = dimensions(problem.ndim)?;
    let count = problem.taps[..ndim].iter().fold(1, |count: usize, &taps| count.saturating_mul(taps));
    // The builder refuses a shape beyond its limit, so no more than that is read.
    let count = if count <= Conv3d::MAX_WEIGHTS { count } else { 0 };
    // SAFETY: the caller vouches for as many weights as their shape has.
    let weights = unsafe { pointer::array::<f64>("weights", problem.weights.cast(), count)?.as_ref() };
    if matches!(problem.dtype, AUTOTUNE_DTYPE_U8 | AUTOTUNE_DTYPE_U16) && weights.iter().any(|&weight| weight < 0.0) {
        return Err(bad_input(
            "negative weights give values that an unsigned `dtype` would lose; convert the volume to F32",
        ));
    }
    let builder = Conv3d::builder(&problem.shape[..ndim], &problem.taps[..ndim], weights)
        .origin(&problem.origin.map(|origin| origin as isize)[..ndim])
        .mode(modes(&problem.mode[..ndim])?)
        .cval(problem.cval);
    let builder = if problem.correlate == 0 { builder } else { builder.correlate() };
    match problem.method {
        AUTOTUNE_METHOD_BEST => Ok(builder),
        AUTOTUNE_METHOD_DIRECT => Ok(builder.method(Method::Direct)),
        AUTOTUNE_METHOD_SEPARABLE => Ok(builder.method(Method::Separable)),
        AUTOTUNE_METHOD_FFT => Ok(builder.method(Method::Fft)),
        unknown => Err(bad_input(format!("there is no `method` {unknown}"))),
    }
}

/// Makes a plan, which reads the cache. A missing or damaged cache is no error: see `autotune_conv3d_origin`.
/// `options` may be NULL.
///
///     static float image[48 * 64], edges[48 * 64];
///     const double weights[] = {0, 1, 0, 1, -4, 1, 0, 1, 0};
///     autotune_conv3d_problem problem = {.ndim = 2, .shape = {48, 64}, .taps = {3, 3}, .weights = weights};
///     autotune_conv3d *laplace;
///     autotune_origin origin;
///     if (autotune_conv3d_create(&problem, NULL, &laplace) || autotune_conv3d_run(laplace, image, edges, 48 * 64) ||
///         autotune_conv3d_origin(laplace, &origin))
///         fprintf(stderr, "%s\n", autotune_last_error());
///     else
///         printf("%s is %s\n", origin.config, origin.source_name);
///     autotune_conv3d_destroy(laplace);
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_conv3d_create(
    problem: *const autotune_conv3d_problem,
    options: *const autotune_options,
    plan: *mut *mut autotune_conv3d,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        pointer::create("plan", plan, || {
            let problem = pointer::one("problem", problem)?;
            let builder = with_options!(Options::read(options)?, builder(problem)?);
            with_dtype!(problem.dtype, T => planned::<T>(builder, &problem.shape[..problem.ndim]))
        })
    }
}

/// Convolves `input` into `output`, which must not overlap. Each has `len` values of the plan's type, in C order,
/// and that must be the number in its shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_conv3d_run(
    plan: *const autotune_conv3d,
    input: *const c_void,
    output: *mut c_void,
    len: usize,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe { pointer::one("plan", plan)?.filter.run(input, output, len) })
}

/// Says what the plan runs with, and why.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_conv3d_origin(
    plan: *const autotune_conv3d,
    origin: *mut autotune_origin,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe { pointer::give("origin", origin, pointer::one("plan", plan)?.filter.choice.describe()) })
}

/// Frees a plan, which may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_conv3d_destroy(plan: *mut autotune_conv3d) {
    // SAFETY: the caller gives up a handle of ours.
    unsafe { pointer::destroy(plan) }
}
