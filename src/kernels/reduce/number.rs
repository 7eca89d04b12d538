//! The types that can be reduced, and the wide types in which the results of leaves are combined.

use std::fmt::Debug;

use bytemuck::Pod;

use super::extremes::{ExtremeF32, ExtremeF64, ExtremeI32, ExtremeI64};
use super::float16::F16;
use super::integers;
use super::leaves::{Loops, choose};
use super::problem::Op;
use super::settings::Settings;
use super::sums::{DotF32, DotF64, DotI32, DotI64, SumF32, SumF64, SumI32, SumI64, WrappingSumI32};
use super::table::Table;
use crate::base::dtype::Dtype;

/// A type that can be reduced: `f32`, `f64`, [`F16`], or an integer of 8 to 64 bits. No other type can implement this.
///
/// ```
/// fn energy<T: autotune::Number>(values: &[T]) -> Result<T::Total, autotune::Error> {
///     autotune::dot(values, values)
/// }
///
/// assert_eq!(energy(&[3_i32, 4]), Ok(25_i64));
/// ```
#[expect(private_bounds, reason = "it is sealed")]
pub trait Number: Copy + Debug + PartialOrd + Send + Sync + 'static + Sealed {
    /// The type of a sum or dot product: `i64` for signed integers, `u64` for unsigned ones, `f32` for [`F16`], and
    /// otherwise the type itself.
    type Total: Number;
    /// The type of a mean: `f32` for `f32` and [`F16`], and otherwise `f64`.
    type Mean: Number;
}

/// A [`Number`] that has a [`wrapping_sum`](crate::wrapping_sum): any but the floats.
///
/// ```
/// fn checksum<T: autotune::Integer>(values: &[T]) -> T {
///     autotune::wrapping_sum(values)
/// }
///
/// assert_eq!(checksum(&[i32::MAX, 1]), i32::MIN);
/// ```
pub trait Integer: Number {}

macro_rules! integer {
    ($($type:ty)*) => {$(impl Integer for $type {})*};
}

integer!(i8 i16 i32 i64 u8 u16 u32 u64);

pub(crate) trait Sealed: Pod + Debug + Send + Sync + Into<Self::Wide> {
    type Wide: Wide;
    const DTYPE: Dtype;

    /// Rounds or wraps a result to this type.
    fn narrow(wide: Self::Wide) -> Self;

    /// A sum or dot product as the caller gets it, which is 0 if there were no values.
    fn total(wide: Option<Self::Wide>) -> Self::Total
    where
        Self: Number;

    /// Not generic, so that the loops are compiled once, with this crate.
    fn loops(op: Op, settings: &Settings) -> Loops<Self>;
    fn table() -> &'static Table<Self>;
}

pub(super) type WideOf<T> = <T as Sealed>::Wide;

macro_rules! number {
    ($($type:ty, $dtype:ident, $wide:ty, $total:ty, $mean:ty, $narrow:expr, $loops:expr;)*) => {$(
        impl Number for $type {
            type Total = $total;
            type Mean = $mean;
        }

        impl Sealed for $type {
            type Wide = $wide;
            const DTYPE: Dtype = Dtype::$dtype;

            #[inline]
            fn narrow(wide: $wide) -> Self {
                $narrow(wide)
            }

            #[inline]
            fn total(wide: Option<$wide>) -> $total {
                wide.unwrap_or_default() as $total
            }

            fn loops(op: Op, settings: &Settings) -> Loops<Self> {
                $loops(op, settings)
            }

            #[inline]
            fn table() -> &'static Table<Self> {
                static TABLE: Table<$type> = Table::new();
                &TABLE
            }
        }
    )*};
}

/// The compiled loops of each operation's [`Fold`](super::fold::Fold).
macro_rules! folds {
    ($sum:ty, $wrapping:ty, $dot:ty, $extreme:ident) => {
        |op, settings| match op {
            Op::Sum => choose::<$sum>(settings),
            Op::WrappingSum => choose::<$wrapping>(settings),
            Op::Dot => choose::<$dot>(settings),
            Op::Min => choose::<$extreme<false>>(settings),
            Op::Max => choose::<$extreme<true>>(settings),
        }
    };
}

number! {
    f32, F32, f64, f32, f32, |wide| wide as f32, folds!(SumF32, SumF32, DotF32, ExtremeF32);
    f64, F64, f64, f64, f64, |wide| wide, folds!(SumF64, SumF64, DotF64, ExtremeF64);
    i32, I32, i64, i64, f64, |wide| wide as i32, folds!(SumI32, WrappingSumI32, DotI32, ExtremeI32);
    i64, I64, i64, i64, f64, |wide| wide, folds!(SumI64, SumI64, DotI64, ExtremeI64);
    F16, F16, f64, f32, f32, F16::nearest, F16::widening_loops;
    i8, I8, i64, i64, f64, |wide| wide as i8, integers::loops;
    i16, I16, i64, i64, f64, |wide| wide as i16, integers::loops;
    u8, U8, u64, u64, f64, |wide| wide as u8, integers::loops;
    u16, U16, u64, u64, f64, |wide| wide as u16, integers::loops;
    u32, U32, u64, u64, f64, |wide| wide as u32, integers::loops;
    u64, U64, u64, u64, f64, |wide| wide, integers::loops;
}

/// `f64`, `i64` or `u64`.
pub(crate) trait Wide: Pod + Debug + Default + PartialEq + Send + Sync {
    /// The result for two neighbouring subtrees together.
    fn merge(op: Op, left: Self, right: Self) -> Self;

    /// The value, if it is a float.
    fn real(self) -> Option<f64> {
        None
    }

    /// Removes what could differ between configurations: the bits of a NaN, and the sign of a zero sum.
    fn settled(self, _: Op) -> Self {
        self
    }
}

impl Wide for f64 {
    #[inline]
    fn merge(op: Op, left: Self, right: Self) -> Self {
        match op {
            Op::Sum | Op::WrappingSum | Op::Dot => left + right,
            _ if left.is_nan() || right.is_nan() => Self::NAN,
            Op::Min => std::cmp::min_by(left, right, Self::total_cmp),
            Op::Max => std::cmp::max_by(left, right, Self::total_cmp),
        }
    }

    #[inline]
    fn real(self) -> Option<f64> {
        Some(self)
    }

    #[inline]
    fn settled(self, op: Op) -> Self {
        match op {
            // Test the bits, since the compiler may treat all NaNs as interchangeable.
            _ if self.abs().to_bits() > Self::INFINITY.to_bits() => Self::NAN,
            Op::Min | Op::Max => self,
            _ => self + 0.0,
        }
    }
}

macro_rules! whole {
    ($($type:ty)*) => {$(
        impl Wide for $type {
            #[inline]
            fn merge(op: Op, left: Self, right: Self) -> Self {
                match op {
                    Op::Sum | Op::WrappingSum | Op::Dot => left.wrapping_add(right),
                    Op::Min => left.min(right),
                    Op::Max => left.max(right),
                }
            }
        }
    )*};
}

whole!(i64 u64);
