//! Cropped, stepped and transposed arrays, which are reduced where they are.

use super::engine::check_lengths;
use super::number::Number;
use super::problem::Op;
use crate::base::error::{Error, Result};
use crate::base::strides::{Strides, check_span, checked_span};
use crate::kernels::volume::is_addressable;

/// Working memory grows with the number of elements, which strides of 0 could make far larger than any array.
const MOST_REPEATED: u64 = 1 << 36;

/// The elements of a cropped, stepped or transposed array. Each result has the bits of the same call on a C-order copy,
/// but no such copy is made.
///
/// ```
/// // The green channel of 2 by 2 pixels.
/// let image = [1_u8, 10, 3, 1, 20, 3, 1, 30, 3, 1, 40, 3];
/// let green = autotune::View::new(&image[1..], [2, 2], [6, 3])?;
/// assert_eq!((green.sum(), green.min(), green.max()), (100, Some(10), Some(40)));
/// assert_eq!(green.dot(&green)?, 3000);
///
/// let plan = autotune::Reduction::builder(autotune::op::Sum, 4).max_threads(1).build_for::<u8>()?;
/// assert_eq!(plan.run_view(&green), 100);
/// # Ok::<(), autotune::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct View<'a, T> {
    values: &'a [T],
    strides: Strides,
}

impl<'a, T: Number> View<'a, T> {
    /// A stride is the distance, in elements, between neighbours along an axis, and may be negative. `values` starts at
    /// the array's lowest element. Reading is quickest if the last axis has the shortest stride.
    ///
    /// # Errors
    /// If there is not one stride for each axis, or they reach past the end of `values`.
    pub fn new(values: &'a [T], shape: impl AsRef<[usize]>, strides: impl AsRef<[isize]>) -> Result<Self> {
        let (shape, strides) = (shape.as_ref(), strides.as_ref());
        check_span("view", values.len(), checked_span("view", shape, strides)?)?;
        if !is_addressable(shape) {
            return Err(Error::input(format!("shape {shape:?} has more values than memory can address")));
        }
        let strides = Strides::of(shape, strides);
        if strides.len() as u64 > MOST_REPEATED.max(values.len() as u64) {
            return Err(Error::input(format!("a view that repeats its values has at most {MOST_REPEATED} elements")));
        }
        Ok(Self { values, strides })
    }

    /// As [`sum`](crate::sum).
    pub fn sum(&self) -> T::Total {
        T::total(self.reduce(Op::Sum, self))
    }

    /// As [`dot`](crate::dot), with the elements of both in C order.
    ///
    /// # Errors
    /// If their numbers differ.
    pub fn dot(&self, other: &Self) -> Result<T::Total> {
        check_lengths(self.len(), other.len())?;
        Ok(T::total(self.reduce(Op::Dot, other)))
    }

    /// As [`min`](crate::min).
    pub fn min(&self) -> Option<T> {
        self.reduce(Op::Min, self).map(T::narrow)
    }

    /// As [`max`](crate::max).
    pub fn max(&self) -> Option<T> {
        self.reduce(Op::Max, self).map(T::narrow)
    }

    fn reduce(&self, op: Op, other: &Self) -> Option<T::Wide> {
        T::table().engine(op, self.len()).run_views(self, other)
    }
}

impl<T: Copy> View<'_, T> {
    pub(super) fn len(&self) -> usize {
        self.strides.len()
    }

    /// The elements, if they lie one after another.
    pub(super) fn as_slice(&self) -> Option<&[T]> {
        (self.len() == 0 || self.strides.is_contiguous()).then(|| &self.values[..self.len()])
    }

    /// Fills `values` with the elements from `start` on.
    pub(super) fn copy_to(&self, start: usize, values: &mut [T]) {
        assert!(!values.is_empty() && start + values.len() <= self.len());
        // SAFETY: `new` checked that the slice spans all elements.
        unsafe { self.strides.gather(self.values.as_ptr().add(self.strides.origin()), start, values) };
    }
}
