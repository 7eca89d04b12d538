//! Transposing a small square of values.

pub(super) const SIDE: usize = 4;

/// # Safety
/// Each of `from` is readable for `SIDE` values, and each of `to` is writable for as many.
#[inline(always)]
pub(super) unsafe fn transpose<T: Copy>(from: [*mut T; SIDE], to: [*mut T; SIDE]) {
    // The compiler finds no shuffles for the plain code below.
    #[cfg(target_arch = "x86_64")]
    if size_of::<T>() == size_of::<f32>() {
        use std::arch::x86_64::{_MM_TRANSPOSE4_PS, _mm_loadu_ps, _mm_storeu_ps};
        // SAFETY: every x86-64 CPU has SSE, and a vector is `SIDE` values.
        unsafe {
            let [mut a, mut b, mut c, mut d] = from.map(|row| _mm_loadu_ps(row.cast()));
            _MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d);
            return to.into_iter().zip([a, b, c, d]).for_each(|(row, values)| _mm_storeu_ps(row.cast(), values));
        }
    }
    // SAFETY: the contract is this function's own, and an array needs no more alignment than its values.
    unsafe {
        let rows = from.map(|row| row.cast::<[T; SIDE]>().read());
        for (column, to) in to.into_iter().enumerate() {
            to.cast::<[T; SIDE]>().write(rows.map(|row| row[column]));
        }
    }
}
