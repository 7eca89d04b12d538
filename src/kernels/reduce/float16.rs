//! Half-precision values, which are reduced as `f32`.

use std::cmp::Ordering;
use std::fmt::{self, Debug};

use half::f16;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};

use super::leaves::Loops;
use super::number::Sealed;
use super::problem::Op;
use super::settings::Settings;

/// An IEEE half-precision float, as NumPy's `float16`. Its sums and dot products are those of the same values as `f32`.
///
/// ```
/// use autotune::F16;
///
/// let values = F16::slice(&[0x3c00, 0x4100]); // 1 and 2.5
/// assert_eq!(autotune::sum(values), 3.5);
/// assert_eq!(autotune::max(values).map(f32::from), Some(2.5));
/// assert_eq!(F16::from_bits(0x3c00).to_bits(), 0x3c00);
/// ```
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct F16(u16);

// SAFETY: it is a transparent wrapper of a `u16`, and any bits are valid.
unsafe impl bytemuck::Zeroable for F16 {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for F16 {}

impl F16 {
    /// The value with these bits.
    pub const fn from_bits(bits: u16) -> Self {
        Self(bits)
    }

    /// The value's bits.
    pub const fn to_bits(self) -> u16 {
        self.0
    }

    /// The values with these bits, without a copy.
    pub fn slice(bits: &[u16]) -> &[Self] {
        bytemuck::cast_slice(bits)
    }

    pub(crate) fn nearest(value: f64) -> Self {
        Self(f16::from_f64(value).to_bits())
    }

    /// Widens a leaf at a time, and passes it to the loops for `f32`.
    pub(super) fn widening_loops(op: Op, settings: &Settings) -> Loops<Self> {
        let widened = |values: &[Self]| bytemuck::cast_slice::<_, u16>(values).reinterpret_cast::<f16>().to_f32_vec();
        let reduce = f32::loops(op, settings).single_leaf;
        let single_leaf = move |a: &[Self], b: &[Self]| {
            let a = widened(a);
            if op == Op::Dot { reduce(&a, &widened(b)) } else { reduce(&a, &a) }
        };
        Loops { single_leaf: Box::new(single_leaf), multi_stream: None }
    }
}

impl From<F16> for f32 {
    fn from(value: F16) -> Self {
        f16::from_bits(value.0).into()
    }
}

impl From<F16> for f64 {
    fn from(value: F16) -> Self {
        f32::from(value).into()
    }
}

impl PartialEq for F16 {
    fn eq(&self, other: &Self) -> bool {
        f32::from(*self) == f32::from(*other)
    }
}

impl PartialOrd for F16 {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        f32::from(*self).partial_cmp(&f32::from(*other))
    }
}

impl Debug for F16 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Debug::fmt(&f32::from(*self), f)
    }
}
