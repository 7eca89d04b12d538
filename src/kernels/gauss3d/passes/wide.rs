//! Passes for any radius at all, summed in `f64`: plain loops that the compiler vectorises.

use super::{Across, Along, Prefetcher};
use crate::kernels::gauss3d::taps::{Taps, is_gap};
use crate::runtime::simd::{Real, Simd};

const BLOCK: usize = 256;

/// # Safety
/// See [`Across`].
pub(super) unsafe fn across<T: Real, S: Simd<T>>(panel: &Across<'_, T>, _: &mut Prefetcher) {
    for (row, &output) in panel.outputs.iter().enumerate() {
        let input = |tap: usize| panel.inputs[row + tap].wrapping_add(panel.input_offset);
        // SAFETY: `Across` has an input row for each tap of this output, and each row holds `width` values.
        unsafe { filter_row::<T, S>(panel.taps, &input, output.add(panel.output_offset), panel.width) };
    }
}

/// # Safety
/// See [`Along`].
pub(super) unsafe fn along<T: Real, S: Simd<T>>(rows: &Along<'_, T>, _: &mut Prefetcher) {
    for (input, &output) in rows.inputs.iter().zip(rows.outputs) {
        let first = input.cast_const().wrapping_add(rows.offset).wrapping_sub(rows.taps.radius() * rows.channels);
        // SAFETY: `Along` makes the input readable for a radius past both ends, and the output writable for `width`.
        unsafe { filter_row::<T, S>(rows.taps, &|tap| first.wrapping_add(tap * rows.channels), output, rows.width) };
    }
}

/// # Safety
/// `input` gives `width` readable values for each tap, and `output` is writable for as many.
unsafe fn filter_row<T: Real, S: Simd<T>>(
    taps: &Taps<T>,
    input: &dyn Fn(usize) -> *const T,
    output: *mut T,
    width: usize,
) {
    S::enter(
        #[inline(always)]
        |_| {
            for start in (0..width).step_by(BLOCK) {
                let mut sums = [-0.0_f64; BLOCK];
                let sums = &mut sums[..BLOCK.min(width - start)];
                let weights = taps.before[1..].iter().rev().chain(&taps.after).copied().enumerate();
                let mixed =
                    taps.mixed[1..].iter().rev().map(|sides| sides[0]).chain(taps.mixed.iter().map(|sides| sides[1]));
                let zeros = mixed.enumerate().filter(|(_, is_mixed)| *is_mixed).map(|(tap, _)| (tap, T::NEUTRAL));
                for (tap, weight) in weights.filter(|(_, weight)| !is_gap(*weight)).chain(zeros) {
                    // SAFETY: each tap's input has `width` values, and this block ends within them.
                    let values = unsafe { std::slice::from_raw_parts(input(tap).add(start), sums.len()) };
                    for (sum, &value) in sums.iter_mut().zip(values) {
                        *sum += weight.into() * value.into();
                    }
                }
                for (x, &sum) in sums.iter().enumerate() {
                    // SAFETY: `start + x` is below `width`.
                    unsafe { output.add(start + x).write(T::from_f64(sum)) };
                }
            }
        },
    );
}
