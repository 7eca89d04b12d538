//! Lets the Python benchmarks call the library in their own process, on the very buffers that the peers get.

use std::hint::black_box;

use autotune::{Config, Conv3d, Gauss3d, Mode, Source};

/// A plan with the tuned or the heuristic configuration, or null if there is no such thing. It is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn plan(shape: &[usize; 3], sigma: &[f64; 3], tuned: bool) -> Option<Box<Gauss3d>> {
    let filter = Gauss3d::builder(shape).sigma(*sigma);
    let plan = if tuned { filter.build() } else { filter.config(Config::default()).build() };
    plan.ok().filter(|plan| tuned == (plan.origin().source() == Source::Tuned)).map(Box::new)
}

/// # Safety
/// `input` and `output` hold `len` values each, and do not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn run(plan: &Gauss3d, input: *const f32, output: *mut f32, len: usize) -> bool {
    // SAFETY: both arrays hold `len` values, and they do not overlap.
    unsafe { plan.run(std::slice::from_raw_parts(input, len), std::slice::from_raw_parts_mut(output, len)).is_ok() }
}

/// Like `plan`, for a cube of `side` with zeros beyond it, and a cube of weights.
///
/// # Safety
/// `weights` holds `taps` cubed values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convolution(
    side: usize,
    taps: usize,
    weights: *const f32,
    tuned: bool,
) -> Option<Box<Conv3d>> {
    // SAFETY: there are that many weights.
    let weights = unsafe { std::slice::from_raw_parts(weights, taps.pow(3)) };
    let builder = Conv3d::builder([side; 3], [taps; 3], weights).mode(Mode::Constant);
    let plan = if tuned { builder.build() } else { builder.config(Config::default()).build() };
    plan.ok().filter(|plan| tuned == (plan.origin().source() == Source::Tuned)).map(Box::new)
}

/// # Safety
/// As for `run`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convolve(plan: &Conv3d, input: *const f32, output: *mut f32, len: usize) -> bool {
    // SAFETY: both arrays hold `len` values, and they do not overlap.
    unsafe { plan.run(std::slice::from_raw_parts(input, len), std::slice::from_raw_parts_mut(output, len)).is_ok() }
}

/// Makes `calls` plain calls of sum, dot, max or the wrapping sum, by number, and returns the last result. It loops
/// here as the C peers do, since a call from Python takes longer than a short reduction.
///
/// # Safety
/// `a` and `b` hold `len` values each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reduce(op: usize, a: *const f32, b: *const f32, len: usize, calls: usize) -> f64 {
    fn repeat<R: Into<f64>>(calls: usize, call: impl Fn() -> Option<R>) -> f64 {
        (0..calls).fold(None, |_, _| black_box(call())).map_or(f64::NAN, R::into)
    }
    // SAFETY: both arrays hold `len` values, and are only read.
    let (a, b) = unsafe { (std::slice::from_raw_parts(a, len), std::slice::from_raw_parts(b, len)) };
    let integers: &[i32] = bytemuck::cast_slice(a);
    match op {
        0 => repeat(calls, || Some(autotune::sum(black_box(a)))),
        1 => repeat(calls, || autotune::dot(black_box(a), b).ok()),
        2 => repeat(calls, || autotune::max(black_box(a))),
        _ => repeat(calls, || Some(autotune::wrapping_sum(black_box(integers)))),
    }
}
