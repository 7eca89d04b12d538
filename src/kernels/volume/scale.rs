//! Keeping the arithmetic away from both ends of its type's range.
//!
//! A filter is linear, so a task may multiply its input by a power of two and divide its output again. That changes
//! no bit of a result, unless something would have overflowed or been denormal.

use super::element::Element;
use crate::base::error::Result;
use crate::base::strides::Strides;
use crate::runtime::simd::{Real, overflows};

/// The error of a separable filter, as a share of the largest input, if its weights sum to 1 in size.
pub(crate) const fn error_bound(real_bytes: usize) -> f64 {
    if real_bytes == size_of::<f64>() { 1e-13 } else { 2e-6 }
}

/// A weight too small for `T` must not become zero, which would turn an infinite input into NaN.
pub(crate) fn narrow<T: Real>(weight: f64) -> T {
    let smallest: f64 = T::SMALLEST_NORMAL.into();
    T::from_f64(if weight != 0.0 && weight.abs() < smallest { smallest.copysign(weight) } else { weight })
}

/// A value below this many times the smallest normal number has denormal products with the outer weights.
pub(crate) const TINY: f64 = (1_u64 << 32) as f64;
/// A volume is sampled in runs of this length: one for every `SPACING` values, and at most `MAX_RUNS`.
const RUN: usize = 16;
const SPACING: usize = 4096;
const MAX_RUNS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scale {
    One,
    /// For tiny values. Denormals have fewer digits, and many CPUs take a hundred cycles over each.
    Up,
    /// For a second sweep of a tile that overflowed, which replaces only the results that are not finite.
    Down,
}

impl Scale {
    /// The scale for arithmetic in `T`. It follows from the input alone, so that no configuration changes a bit.
    /// Tiny values that the sample misses are too few to cost much time or accuracy.
    pub(crate) fn of<T: Real, E: Element>(input: &[E], strides: &Strides) -> Self {
        let (tiny, zero) = (T::from_f64(TINY * T::SMALLEST_NORMAL.into()), T::from_f64(0.0));
        let is_tiny = |value: T| (value != zero) & (value < tiny) & (value > T::from_f64(-tiny.into()));
        let (len, origin) = (strides.len(), strides.origin());
        assert!(len == 0 || strides.span() <= input.len());
        let has_tiny = |run: u64| {
            // Golden-ratio steps spread the samples evenly over rows and columns, whatever the shape.
            let start = ((u128::from(run.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * len as u128) >> 64) as usize;
            let mut values = [E::zeroed(); RUN];
            // SAFETY: the slice spans the array, and the run ends within it.
            unsafe { strides.gather(input.as_ptr().add(origin), start, &mut values[..RUN.min(len - start)]) };
            values.iter().fold(false, |found, value| found | is_tiny(value.to_real()))
        };
        if E::IS_FLOAT && (0..len.div_ceil(SPACING).min(MAX_RUNS) as u64).any(has_tiny) { Self::Up } else { Self::One }
    }

    /// Calls `task` with this scale, and again with [`Scale::Down`] if its arithmetic overflowed. `task` must not be
    /// inlined, so that all its arithmetic stays between the two reads of the overflow flag.
    pub(crate) fn or_down(self, task: impl Fn(Self) -> Result<()>) -> Result<()> {
        match overflows(|| task(self)) {
            (Ok(()), true) => overflows(|| task(Self::Down)).0,
            (outcome, _) => outcome,
        }
    }

    fn factor(self) -> f64 {
        match self {
            Self::One => 1.0,
            Self::Up => (1_u128 << 64) as f64,
            Self::Down => 1.0 / (1_u64 << 32) as f64,
        }
    }

    /// Scales one value. The product is taken in `f64`, where a denormal `f32` is a normal number.
    pub(crate) fn applied<T: Real>(self, value: T) -> T {
        T::from_f64(value.into() * self.factor())
    }

    pub(crate) fn apply<T: Real>(self, values: &mut [T]) {
        if self != Self::One {
            values.iter_mut().for_each(|value| *value = self.applied(*value));
        }
    }

    /// Reverses the scaling. A result that exceeds the largest finite number by only a rounding error is clamped to it.
    pub(crate) fn undo<T: Real>(self, results: &mut [T], error_bound: f64) {
        if self == Self::One {
            return;
        }
        let (largest, inverse) = (T::LARGEST.into() * self.factor(), 1.0 / self.factor());
        let beyond = largest * (1.0 + error_bound);
        for result in results {
            let value: f64 = (*result).into();
            let is_rounded_up = (value.abs() > largest) & (value.abs() <= beyond);
            *result = T::from_f64(if is_rounded_up { largest.copysign(value) } else { value } * inverse);
        }
    }
}
