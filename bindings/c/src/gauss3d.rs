//! Plans for the Gaussian filter.

use std::ffi::c_void;

use autotune::{Element, Gauss3d, Gauss3dBuilder};

use crate::choice::{Choice, Options, autotune_options, autotune_origin, check_reserved, with_options};
use crate::filter::{Filter, Untyped, apart, autotune_mode, dimensions, modes, with_dtype};
use crate::pointer::Extent;
use crate::status::{Result, autotune_status, bad_input, guarded};
use crate::{AUTOTUNE_DTYPE_U8, AUTOTUNE_DTYPE_U16, autotune_dtype, pointer};

/// One axis of an array, for `autotune_gauss3d_problem::axes`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct autotune_gauss3d_axis {
    pub len: usize,
    pub sigma: f64,
    pub order: usize,
    pub mode: autotune_mode,
    /// The distance between neighbours, in values, which may be negative. Give an array a stride on every axis, or
    /// leave all of them 0 for C order.
    pub input_stride: isize,
    pub output_stride: isize,
}

/// A filter, as scipy.ndimage.gaussian_filter describes one. Start from all zeros, which give SciPy's defaults.
/// Each array has a value for each axis, from the slowest to the contiguous one.
#[repr(C)]
pub struct autotune_gauss3d_problem {
    /// The number of axes: 1, 2 or 3, or up to 64 with `axes`.
    pub ndim: usize,
    pub shape: [usize; 3],
    /// In voxels. An axis with sigma 0 is left alone.
    pub sigma: [f64; 3],
    /// Which derivative to take. It needs a `dtype` with a sign.
    pub order: [usize; 3],
    pub mode: [autotune_mode; 3],
    /// AUTOTUNE_DTYPE_F32, _F64, _U8, _U16 or _I16.
    pub dtype: autotune_dtype,
    /// The value beyond the ends in AUTOTUNE_MODE_CONSTANT.
    pub cval: f64,
    /// Cuts the Gaussian off at this many standard deviations; 0 stands for 4.
    pub truncate: f64,
    /// NULL, or the number of voxels to cut it off at for each axis.
    pub radius: *const usize,
    /// NULL, or `ndim` axes in place of `shape`, `sigma`, `order` and `mode`. They allow more axes, and cropped, stepped
    /// or transposed arrays, which are then passed as a pointer to their element at index 0.
    pub axes: *const autotune_gauss3d_axis,
    /// For later releases. It must be zero.
    pub reserved: [u64; 7],
}

/// A filter with the best known configuration for this machine.
pub struct autotune_gauss3d {
    filter: Filter<dyn InPlace>,
}

trait InPlace: Untyped {
    unsafe fn filter_in_place(&self, volume: *mut c_void, extent: Extent) -> Result;
}

impl<T: Element> Untyped for Gauss3d<T> {
    unsafe fn filter(&self, input: *const c_void, output: *mut c_void, extents: [Extent; 2]) -> Result {
        // SAFETY: the caller vouches for the arrays.
        let (input, output) = unsafe {
            apart(
                input,
                output,
                extents,
                "; for one array, use autotune_gauss3d_run_in_place, and for two crops of one, copy the input",
            )?
        };
        Ok(self.run(input, output)?)
    }
}

impl<T: Element> InPlace for Gauss3d<T> {
    unsafe fn filter_in_place(&self, volume: *mut c_void, extent: Extent) -> Result {
        // SAFETY: the caller vouches for its length.
        Ok(self.run_in_place(unsafe { extent.around("volume", volume)?.as_mut() })?)
    }
}

fn planned<T: Element>(builder: Gauss3dBuilder, axes: &[autotune_gauss3d_axis]) -> Result<autotune_gauss3d> {
    let shape = each(axes, |axis| axis.len);
    let strides = [each(axes, |axis| axis.input_stride), each(axes, |axis| axis.output_stride)];
    let are_given = strides.iter().flatten().any(|&stride| stride != 0);
    let c_stride = |axis: usize| shape[axis + 1..].iter().fold(1_isize, |size, &len| size.saturating_mul(len as isize));
    let [input, output] = strides
        .map(|own| if own.iter().any(|&stride| stride != 0) { own } else { (0..own.len()).map(c_stride).collect() });
    let plan = if are_given { builder.strides(&input, &output) } else { builder }.build_for::<T>()?;
    let mut filter = Filter::<dyn InPlace>::new(Choice::new(plan.config(), plan.origin()), Box::new(plan), &shape);
    filter.extents = [input, output].map(|strides| Extent::of(&shape, &strides));
    Ok(autotune_gauss3d { filter })
}

fn each<T>(axes: &[autotune_gauss3d_axis], part: fn(&autotune_gauss3d_axis) -> T) -> Vec<T> {
    axes.iter().map(part).collect()
}

unsafe fn axes(problem: &autotune_gauss3d_problem) -> Result<Vec<autotune_gauss3d_axis>> {
    let autotune_gauss3d_problem { ndim, shape, sigma, order, mode, axes, .. } = *problem;
    if axes.is_null() {
        let axis = |at: usize| autotune_gauss3d_axis {
            len: shape[at],
            sigma: sigma[at],
            order: order[at],
            mode: mode[at],
            ..Default::default()
        };
        if ndim > shape.len() {
            return Err(bad_input(format!("`ndim` is {ndim}, and more than 3 axes need `axes`")));
        }
        return Ok((0..dimensions(ndim)?).map(axis).collect());
    }
    if (shape, sigma, order, mode) != Default::default() {
        return Err(bad_input("with `axes`, the problem's own `shape`, `sigma`, `order` and `mode` must be zero"));
    }
    // SAFETY: the caller vouches for that many axes.
    let axes: &[autotune_gauss3d_axis] = unsafe { pointer::array("axes", axes.cast(), pointer::axes(ndim)?)?.as_ref() };
    let has_strides = axes.iter().any(|axis| axis.input_stride != 0);
    match axes.iter().position(|axis| has_strides && axis.len > 1 && axis.input_stride == 0) {
        Some(index) => {
            Err(bad_input(format!("axis {index} has no `input_stride`; give one to every axis, or to none")))
        }
        None => Ok(axes.to_vec()),
    }
}

unsafe fn builder(problem: &autotune_gauss3d_problem, axes: &[autotune_gauss3d_axis]) -> Result<Gauss3dBuilder> {
    check_reserved("problem", &problem.reserved)?;
    let mut builder = Gauss3d::builder(each(axes, |axis| axis.len));
    builder = builder.sigma(each(axes, |axis| axis.sigma)).order(each(axes, |axis| axis.order));
    if problem.truncate != 0.0 {
        builder = builder.truncate(problem.truncate);
    }
    if !problem.radius.is_null() {
        // SAFETY: the caller vouches for a radius for each axis.
        builder =
            builder.radius(unsafe { pointer::array::<usize>("radius", problem.radius.cast(), axes.len())?.as_ref() });
    }
    Ok(builder.mode(modes(&each(axes, |axis| axis.mode))?).cval(problem.cval))
}

/// Makes a plan, which reads the cache. A missing or damaged cache is no error: see `autotune_gauss3d_origin`.
/// `options` may be NULL.
///
///     static float image[48 * 64], smoothed[48 * 64];
///     autotune_gauss3d_problem problem = {.ndim = 2, .shape = {48, 64}, .sigma = {2, 2}};
///     autotune_options options = {.max_threads = 2};
///     autotune_gauss3d *blur;
///     autotune_origin origin;
///     if (autotune_gauss3d_create(&problem, &options, &blur) || autotune_gauss3d_run(blur, image, smoothed, 48 * 64) ||
///         autotune_gauss3d_run_in_place(blur, smoothed, 48 * 64) || autotune_gauss3d_origin(blur, &origin))
///         fprintf(stderr, "%s\n", autotune_last_error());
///     else
///         printf("%s is %s: %s\n", origin.config, origin.source_name, origin.reason);
///     autotune_gauss3d_destroy(blur);
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_gauss3d_create(
    problem: *const autotune_gauss3d_problem,
    options: *const autotune_options,
    plan: *mut *mut autotune_gauss3d,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        pointer::create("plan", plan, || {
            let problem = pointer::one("problem", problem)?;
            let axes = axes(problem)?;
            let builder = with_options!(Options::read(options)?, builder(problem, &axes)?);
            let is_derivative = axes.iter().any(|axis| axis.order > 0 && axis.sigma > 0.0);
            match problem.dtype {
                AUTOTUNE_DTYPE_U8 | AUTOTUNE_DTYPE_U16 if is_derivative => Err(bad_input(
                    "a derivative has negative values, which an unsigned `dtype` would lose; convert the volume to F32",
                )),
                dtype => with_dtype!(dtype, T => planned::<T>(builder, &axes)),
            }
        })
    }
}

/// Filters `input` into `output`, which must not overlap. Each has `len` values of the plan's type, in C order or
/// with the plan's strides, and that must be the number in its shape. An array with strides counts as all the memory
/// from its lowest element to its highest, so two crops that lie side by side overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_gauss3d_run(
    plan: *const autotune_gauss3d,
    input: *const c_void,
    output: *mut c_void,
    len: usize,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe { pointer::one("plan", plan)?.filter.run(input, output, len) })
}

/// Filters `volume` where it is, with the same result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_gauss3d_run_in_place(
    plan: *const autotune_gauss3d,
    volume: *mut c_void,
    len: usize,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe {
        let filter = &pointer::one("plan", plan)?.filter;
        filter.for_arrays_of(len)?.filter_in_place(volume, filter.extents[0])
    })
}

/// Says what the plan runs with, and why.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_gauss3d_origin(
    plan: *const autotune_gauss3d,
    origin: *mut autotune_origin,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe { pointer::give("origin", origin, pointer::one("plan", plan)?.filter.choice.describe()) })
}

/// Frees a plan, which may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_gauss3d_destroy(plan: *mut autotune_gauss3d) {
    // SAFETY: the caller gives up a handle of ours.
    unsafe { pointer::destroy(plan) }
}
