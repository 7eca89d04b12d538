//! The arithmetic of each operation, on single values. The compiler vectorises the loops around it.

use bytemuck::Pod;

/// What the result is divided by.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Divisor {
    One,
    Count(f64),
    /// The count that an earlier pass left in the result's place.
    Earlier,
}

pub(super) trait Fold: Copy + Send + Sync + 'static {
    type Value: Pod + Sync;
    /// What is known of the values of one leaf so far.
    type Partial: Copy;
    /// The type in which leaves are combined.
    type Wide: Pod + Send + Sync;
    type Output: Pod + Send;
    const EMPTY: Self::Partial;

    fn take(self, so_far: Self::Partial, value: Self::Value) -> Self::Partial;
    fn widen(partial: Self::Partial) -> Self::Wide;
    fn merge(left: Self::Wide, right: Self::Wide) -> Self::Wide;
    fn finish(self, totals: &[Self::Wide], results: &mut [Self::Output]);

    /// Whether a result of the loops of `reduce`, which skip nothing, is this fold's too.
    #[inline(always)]
    fn accepts(_: Self::Wide) -> bool {
        true
    }
}

/// What a float sum adds for each value.
pub(super) const VALUES: u8 = 0;
pub(super) const VALUES_BUT_NAN: u8 = 1;
pub(super) const ONES_BUT_NAN: u8 = 2;

/// A sum of `T` that gives a float. For integers, it is the sum behind a mean.
#[derive(Clone, Copy)]
pub(super) struct RealSum<T, const TERMS: u8>(pub Divisor, pub std::marker::PhantomData<T>);

macro_rules! real_sum {
    ($($value:ty => $real:ident;)*) => {$(
        impl<const TERMS: u8> Fold for RealSum<$value, TERMS> {
            type Value = $value;
            type Partial = $real;
            type Wide = f64;
            type Output = $real;
            const EMPTY: $real = 0.0;

            #[inline(always)]
            fn take(self, so_far: $real, value: $value) -> $real {
                let value = value as $real;
                let term = if TERMS == ONES_BUT_NAN { 1.0 } else { value };
                so_far + if TERMS != VALUES && value.is_nan() { 0.0 } else { term }
            }

            #[inline(always)]
            fn widen(partial: $real) -> f64 {
                partial.into()
            }

            #[inline(always)]
            fn merge(left: f64, right: f64) -> f64 {
                left + right
            }

            #[inline(always)]
            fn finish(self, totals: &[f64], results: &mut [$real]) {
                let rounded = |total: f64| settled!($real, total as $real + 0.0);
                // Dividing is slow, so a plain sum has a loop of its own.
                if self.0 == Divisor::One {
                    for (result, &total) in results.iter_mut().zip(totals) {
                        *result = rounded(total);
                    }
                } else {
                    for (result, &total) in results.iter_mut().zip(totals) {
                        *result = rounded(total / if let Divisor::Count(count) = self.0 { count } else { (*result).into() });
                    }
                }
            }
        }
    )*};
}

/// The same bits for every NaN. It tests the bits, since the compiler may treat all NaNs as interchangeable.
macro_rules! settled {
    ($real:ident, $value:expr) => {{
        let value: $real = $value;
        if value.abs().to_bits() > $real::INFINITY.to_bits() { $real::NAN } else { value }
    }};
}

real_sum! {
    f32 => f32;
    f64 => f64;
    i64 => f64;
    u64 => f64;
    i32 => f64;
    u32 => f64;
}

/// A sum of integers, which wraps at 64 bits. With a count, the results are the bits of the means as `f64`.
#[derive(Clone, Copy)]
pub(super) struct WholeSum<T>(pub Option<f64>, pub std::marker::PhantomData<T>);

macro_rules! whole_sum {
    ($($value:ty => $partial:ty;)*) => {$(
        impl Fold for WholeSum<$value> {
            type Value = $value;
            type Partial = $partial;
            type Wide = i64;
            type Output = i64;
            const EMPTY: $partial = 0;

            #[inline(always)]
            fn take(self, so_far: $partial, value: $value) -> $partial {
                so_far.wrapping_add(value.into())
            }

            #[inline(always)]
            fn widen(partial: $partial) -> i64 {
                partial.into()
            }

            #[inline(always)]
            fn merge(left: i64, right: i64) -> i64 {
                left.wrapping_add(right)
            }

            #[inline(always)]
            fn finish(self, totals: &[i64], results: &mut [i64]) {
                let Some(count) = self.0 else { return results.copy_from_slice(totals) };
                for (result, &total) in results.iter_mut().zip(totals) {
                    *result = settled!(f64, total as f64 / count).to_bits() as i64;
                }
            }
        }
    )*};
}

// No leaf overflows its partial sum, except where that is to wrap. The sum of `u64` has the bits of that of `i64`.
whole_sum! {
    u8 => i16;
    i8 => i16;
    u16 => i32;
    i16 => i32;
    u32 => i64;
    i32 => i64;
    i64 => i64;
}

/// A type whose order can be changed by flipping bits. A maximum is then a minimum of flipped values, and unsigned
/// integers are signed ones with the top bit flipped.
pub(super) trait Ordered: Pod + Send + Sync {
    const GREATEST: Self;
    /// NaN, for a float.
    const NOTHING: Self;

    /// The bits to flip.
    fn flips(is_max: bool, is_unsigned: bool) -> Self;
    fn flipped(self, flips: Self) -> Self;
    /// For floats, any NaN gives NaN, and -0 is less than +0.
    fn least(self, other: Self) -> Self;

    fn is_nothing(self) -> bool {
        false
    }

    fn settled(self) -> Self {
        self
    }
}

macro_rules! ordered {
    ($($real:ident)*; $($whole:ident)*) => {$(
        impl Ordered for $real {
            const GREATEST: Self = Self::INFINITY;
            const NOTHING: Self = Self::NAN;

            fn flips(is_max: bool, _: bool) -> Self {
                if is_max { -0.0 } else { 0.0 }
            }

            #[inline(always)]
            fn flipped(self, flips: Self) -> Self {
                Self::from_bits(self.to_bits() ^ flips.to_bits())
            }

            /// The two comparisons differ only for NaN and for zeros, and then their bits together are the answer.
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                let (one, two) = (if self < other { self } else { other }, if other < self { other } else { self });
                Self::from_bits(one.to_bits() | two.to_bits())
            }

            #[inline(always)]
            fn is_nothing(self) -> bool {
                self.is_nan()
            }

            #[inline(always)]
            fn settled(self) -> Self {
                settled!($real, self)
            }
        }
    )* $(
        impl Ordered for $whole {
            const GREATEST: Self = Self::MAX;
            const NOTHING: Self = Self::MAX;

            fn flips(is_max: bool, is_unsigned: bool) -> Self {
                -Self::from(is_max) ^ if is_unsigned { Self::MIN } else { 0 }
            }

            #[inline(always)]
            fn flipped(self, flips: Self) -> Self {
                self ^ flips
            }

            #[inline(always)]
            fn least(self, other: Self) -> Self {
                self.min(other)
            }
        }
    )*};
}

ordered!(f32 f64; i8 i16 i32 i64);

/// The least value once these bits are flipped.
#[derive(Clone, Copy)]
pub(super) struct Extreme<T, const SKIPS_NAN: bool>(pub T);

impl<T: Ordered, const SKIPS_NAN: bool> Fold for Extreme<T, SKIPS_NAN> {
    type Value = T;
    type Partial = T;
    type Wide = T;
    type Output = T;
    const EMPTY: T = if SKIPS_NAN { T::NOTHING } else { T::GREATEST };

    #[inline(always)]
    fn take(self, so_far: T, value: T) -> T {
        Self::merge(so_far, value.flipped(self.0))
    }

    #[inline(always)]
    fn widen(partial: T) -> T {
        partial
    }

    #[inline(always)]
    fn merge(left: T, right: T) -> T {
        let left = if SKIPS_NAN && left.is_nothing() { right } else { left };
        left.least(if SKIPS_NAN && right.is_nothing() { left } else { right })
    }

    #[inline(always)]
    fn accepts(least: T) -> bool {
        !(SKIPS_NAN && least.is_nothing())
    }

    #[inline(always)]
    fn finish(self, least: &[T], results: &mut [T]) {
        for (result, least) in results.iter_mut().zip(least) {
            *result = least.flipped(self.0).settled();
        }
    }
}
