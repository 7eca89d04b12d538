//! Reductions as plain calls, which find their configuration by the length of the input.

use super::engine::check_lengths;
use super::number::{Integer, Number};
use super::problem::Op;
use crate::base::error::Result;

/// The sum of `values`, which is 0 if there are none.
///
/// Floats are added in a fixed tree, so the bits of the result depend on the values alone, and the error is at most
/// 4.3e-6 of the sum of their magnitudes for `f32`, and 1.2e-14 for `f64`. The result is finite whenever the true sum
/// is in range. Integers widen to 64 bits and wrap there, as in NumPy.
///
/// The first plain call of a process reads the cache. Long inputs are shared among threads.
///
/// ```
/// assert_eq!(autotune::sum(&vec![1.0_f32 / 255.0; 1_000_000]).round(), 3922.0); // a plain loop gives 3909
/// assert_eq!(autotune::sum(&[i32::MAX, 1]), 2_147_483_648_i64);
/// ```
#[inline]
pub fn sum<T: Number>(values: &[T]) -> T::Total {
    T::total(reduce(Op::Sum, values, values))
}

/// The sum of the products of `a` and `b`, with the accuracy and the types of [`sum`].
///
/// ```
/// assert_eq!(autotune::dot(&[1.0_f32, 2.0], &[3.0, 4.0])?, 11.0);
/// # Ok::<(), autotune::Error>(())
/// ```
///
/// # Errors
/// If the lengths differ.
#[inline]
pub fn dot<T: Number>(a: &[T], b: &[T]) -> Result<T::Total> {
    check_lengths(a.len(), b.len())?;
    Ok(T::total(reduce(Op::Dot, a, b)))
}

/// The least of `values`, if there are any. A NaN among them gives NaN, and -0 is less than +0.
///
/// ```
/// assert_eq!(autotune::min(&[3, -1, 2]), Some(-1));
/// assert_eq!(autotune::min::<f32>(&[]), None);
/// ```
#[inline]
pub fn min<T: Number>(values: &[T]) -> Option<T> {
    reduce(Op::Min, values, values).map(T::narrow)
}

/// The greatest of `values`, if there are any. A NaN among them gives NaN, and +0 is greater than -0.
///
/// ```
/// assert_eq!(autotune::max(&[3.0, -1.0]), Some(3.0));
/// assert!(autotune::max(&[3.0, f32::NAN]).is_some_and(f32::is_nan));
/// ```
#[inline]
pub fn max<T: Number>(values: &[T]) -> Option<T> {
    reduce(Op::Max, values, values).map(T::narrow)
}

/// The sum of `values` in their own type, wrapping on overflow.
///
/// ```
/// assert_eq!(autotune::wrapping_sum(&Vec::from_iter(0..100_000_i32)), 704_982_704);
/// ```
#[inline]
pub fn wrapping_sum<T: Integer>(values: &[T]) -> T {
    T::narrow(reduce(Op::WrappingSum, values, values).unwrap_or_default())
}

#[inline]
fn reduce<T: Number>(op: Op, a: &[T], b: &[T]) -> Option<T::Wide> {
    T::table().engine(op, a.len()).run(a, b)
}
