//! The types that volumes hold, and their conversion to and from the type of the arithmetic.

use crate::runtime::simd::Real;

/// A type that a volume can hold: `f32`, `f64`, or an integer of 8 to 64 bits.
///
/// `f64` and integers of 32 and 64 bits are filtered in `f64`, and the others in `f32`. An integer result is rounded to
/// nearest, ties to even, and saturated, once, as it is stored; NaN becomes 0. No other type can implement this.
///
/// ```
/// fn smooth<T: autotune::Element>(row: &mut [T]) -> Result<(), autotune::Error> {
///     autotune::Gauss3d::builder([row.len()]).sigma(1.0).build_for::<T>()?.run_in_place(row)
/// }
///
/// let mut row = [0.0_f32, 0.0, 100.0];
/// smooth(&mut row)?;
/// assert_eq!(row.map(f32::round), [6.0, 30.0, 64.0]);
/// # Ok::<(), autotune::Error>(())
/// ```
#[expect(private_bounds, reason = "it is sealed")]
pub trait Element: Copy + Send + Sync + 'static + Sealed {}

pub(crate) trait Sealed: bytemuck::Pod + Send + Sync {
    type Real: Real;
    const IS_FLOAT: bool;

    fn to_real<R: Real>(self) -> R;
    fn from_real<R: Real>(value: R) -> Self;
}

macro_rules! element {
    ($($type:ty, $real:ty, |$value:ident| $from_real:expr;)*) => {$(
        impl Element for $type {}

        impl Sealed for $type {
            type Real = $real;
            const IS_FLOAT: bool = 0.5 as $type != 0 as $type;

            #[inline(always)]
            fn to_real<R: Real>(self) -> R {
                R::from_f64(self as f64)
            }

            #[inline(always)]
            fn from_real<R: Real>($value: R) -> Self {
                $from_real
            }
        }
    )*};
}

element! {
    f32, f32, |value| value.into() as f32;
    f64, f64, |value| value.into();
    u8, f32, |value| rounded(value, u8::MIN, u8::MAX) as u8;
    i8, f32, |value| rounded(value, i8::MIN, i8::MAX) as i8;
    u16, f32, |value| rounded(value, u16::MIN, u16::MAX) as u16;
    i16, f32, |value| rounded(value, i16::MIN, i16::MAX) as i16;
    u32, f64, |value| rounded::<f64>(value.into(), u32::MIN, u32::MAX);
    i32, f64, |value| rounded::<f64>(value.into(), i32::MIN, i32::MAX) as i32;
    u64, f64, |value| value.into().round_ties_even() as u64;
    i64, f64, |value| value.into().round_ties_even() as i64;
}

/// Evaluates `$body` with `$T` as the type that `$dtype` names, and `$R` as the type that it is filtered in.
#[cfg(feature = "cli")]
macro_rules! with_element {
    ($dtype:expr, $T:ident, $R:ident => $body:expr) => {
        $crate::kernels::volume::with_element!($dtype, $T, $R => $body;
            F32 f32 f32, F64 f64 f64, U8 u8 f32, I8 i8 f32, U16 u16 f32, I16 i16 f32,
            U32 u32 f64, I32 i32 f64, U64 u64 f64, I64 i64 f64)
    };
    ($dtype:expr, $T:ident, $R:ident => $body:expr; $($variant:ident $type:ident $real:ident),*) => {
        match $dtype {
            $($crate::base::dtype::Dtype::$variant => {
                type $T = $type;
                #[allow(dead_code, reason = "not every body needs the second type")]
                type $R = $real;
                $body
            })*
            other => unreachable!("{other:?} is only ever read from a file"),
        }
    };
}
#[cfg(feature = "cli")]
pub(crate) use with_element;

/// The nearest integer within the limits, in the low bits. Unlike `round_ties_even` and `as`, this vectorises.
#[inline(always)]
fn rounded<R: Real>(value: R, low: impl Into<f64>, high: impl Into<f64>) -> u32 {
    let (low, high, zero) = (R::from_f64(low.into()), R::from_f64(high.into()), R::from_f64(0.0));
    let value = if value.partial_cmp(&zero).is_some() { value } else { zero };
    let value = if value > low { value } else { low };
    let value = if value < high { value } else { high };
    // At one and a half times 2^23 or 2^52 the spacing of floats is 1, so the addition does the rounding.
    if size_of::<R>() == size_of::<f32>() {
        (value.into() as f32 + 12_582_912.0).to_bits()
    } else {
        (value.into() + 6_755_399_441_055_744.0).to_bits() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_rounded_to_even_and_saturated() {
        let specials = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, -0.0];
        for value in (-280_000..280_000).map(|quarters| quarters as f32 / 4.0).chain(specials) {
            let exact = value.round_ties_even();
            let expected = (exact as u8, exact as u16, exact as i16);
            assert_eq!((u8::from_real(value), u16::from_real(value), i16::from_real(value)), expected, "{value}");
            let value = f64::from(value);
            assert_eq!((u8::from_real(value), u16::from_real(value), i16::from_real(value)), expected, "{value}");
            for value in [value, value * 40_001.0] {
                let exact = value.round_ties_even();
                let expected = (exact as i8, exact as u32, exact as i32);
                assert_eq!((i8::from_real(value), u32::from_real(value), i32::from_real(value)), expected, "{value}");
            }
        }
    }
}
