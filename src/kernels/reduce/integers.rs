//! The inner loop for narrow and unsigned integers. Any order gives their result, so the compiler vectorises a plain loop.

use super::leaves::Loops;
use super::number::Sealed;
use super::problem::Op;
use super::settings::Settings;
use crate::runtime::simd::{Lanes, WithLanes};

/// The sums of one leaf, in the narrowest type in which they cannot overflow or in which they are to wrap.
pub(super) trait LeafSums: Sealed + Ord {
    fn sum(values: &[Self]) -> Self::Wide;
    fn dot(a: &[Self], b: &[Self]) -> Self::Wide;
}

macro_rules! leaf_sums {
    ($($type:ty: $sum:ty, $dot:ty;)*) => {$(
        impl LeafSums for $type {
            #[inline(always)]
            fn sum(values: &[Self]) -> Self::Wide {
                let mut total: $sum = 0;
                for &value in values {
                    total = total.wrapping_add(value.into());
                }
                total.into()
            }

            #[inline(always)]
            fn dot(a: &[Self], b: &[Self]) -> Self::Wide {
                let mut total: $dot = 0;
                for (&a, &b) in a.iter().zip(b) {
                    total = total.wrapping_add(<$dot>::from(a).wrapping_mul(b.into()));
                }
                total.into()
            }
        }
    )*};
}

leaf_sums! {
    u8: u32, u32;
    i8: i32, i32;
    u16: u32, u64;
    i16: i32, i64;
    u32: u64, u64;
    u64: u64, u64;
}

pub(super) fn loops<T: LeafSums>(op: Op, settings: &Settings) -> Loops<T> {
    Choice::<T>(op, std::marker::PhantomData).dispatch(settings.execution.isa)
}

struct Choice<T>(Op, std::marker::PhantomData<T>);

impl<T: LeafSums> WithLanes for Choice<T> {
    type Output = Loops<T>;

    fn with<S: Lanes>(self, simd: S) -> Loops<T> {
        let Self(op, _) = self;
        let single_leaf = move |a: &[T], b: &[T]| {
            simd.enabled(
                #[inline(always)]
                move || match op {
                    Op::Sum | Op::WrappingSum => T::sum(a),
                    Op::Dot => T::dot(a, b),
                    Op::Min => extreme(a, T::min).into(),
                    Op::Max => extreme(a, T::max).into(),
                },
            )
        };
        Loops { single_leaf: Box::new(single_leaf), multi_stream: None }
    }
}

#[inline(always)]
fn extreme<T: Copy>(values: &[T], pick: impl Fn(T, T) -> T) -> T {
    let mut found = values[0];
    for &value in values {
        found = pick(found, value);
    }
    found
}
