//! Lets `compare.py` call the library in its own process, on the very buffers that the peers get.

use autotune::{Config, Gauss3d, Source};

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
    // SAFETY: the caller's promise.
    unsafe { plan.run(std::slice::from_raw_parts(input, len), std::slice::from_raw_parts_mut(output, len)).is_ok() }
}
