//! The result of each operation, stated plainly. Every configuration must give these bits.

use super::exact::ExactSum;
use super::float16::F16;
use super::number::Number;
use super::problem::Op;

/// A [`Number`] whose results the oracle knows.
pub(crate) trait Oracle: Number {
    /// Without `fused`, a product is rounded before it is added, as in portable code.
    fn expected(op: Op, a: &[Self], b: &[Self], fused: bool) -> Option<Self::Wide>;
}

macro_rules! float {
    ($($type:ident, $columns:literal;)*) => {$(
        impl Oracle for $type {
            fn expected(op: Op, a: &[Self], b: &[Self], fused: bool) -> Option<f64> {
                let leaf = |(a, b): (&[Self], &[Self])| {
                    let mut columns: [Self; $columns] = [0.0; $columns];
                    for (index, (a, b)) in a.iter().zip(b).enumerate() {
                        let total = &mut columns[index % $columns];
                        *total = match op {
                            // MinGW's own `fma` rounds twice.
                            #[cfg(all(windows, target_env = "gnu"))]
                            Op::Dot if fused => libm::Libm::<Self>::fma(*a, *b, *total),
                            #[cfg(not(all(windows, target_env = "gnu")))]
                            Op::Dot if fused => a.mul_add(*b, *total),
                            Op::Dot => a * b + *total,
                            _ => a + *total,
                        };
                    }
                    for half in (0..usize::ilog2($columns)).rev().map(|power| 1 << power) {
                        (0..half).for_each(|column| columns[column] += columns[column + half]);
                    }
                    f64::from(columns[0])
                };
                let result = match op {
                    Op::Min | Op::Max if a.iter().any(|value| value.is_nan()) => f64::NAN,
                    Op::Min => a.iter().copied().min_by(Self::total_cmp)?.into(),
                    Op::Max => a.iter().copied().max_by(Self::total_cmp)?.into(),
                    _ => pairwise(a.chunks(64 * $columns).zip(b.chunks(64 * $columns)).map(leaf).collect())? + 0.0,
                };
                if ExactSum::is_needed::<Self>(op, result) {
                    return Some(ExactSum::of(op, a, b));
                }
                Some(if result.abs().to_bits() > f64::INFINITY.to_bits() { f64::NAN } else { result })
            }
        }
    )*};
}

float! {
    f32, 64;
    f64, 32;
}

impl Oracle for F16 {
    fn expected(op: Op, a: &[Self], b: &[Self], fused: bool) -> Option<f64> {
        let [a, b] = [a, b].map(|values| values.iter().copied().map(f32::from).collect::<Vec<_>>());
        f32::expected(op, &a, &b, fused)
    }
}

/// Adds neighbours until one is left. An odd one out moves up as it is.
fn pairwise(mut level: Vec<f64>) -> Option<f64> {
    while level.len() > 1 {
        level = level.chunks(2).map(|pair| pair.iter().sum()).collect();
    }
    level.pop()
}

macro_rules! integer {
    ($($type:ty)*) => {$(
        impl Oracle for $type {
            fn expected(op: Op, a: &[Self], b: &[Self], _: bool) -> Option<Self::Wide> {
                let values = a.iter().map(|&value| Self::Wide::from(value));
                match op {
                    Op::Sum => values.reduce(Self::Wide::wrapping_add),
                    Op::WrappingSum => a.iter().copied().reduce(Self::wrapping_add).map(Self::Wide::from),
                    Op::Dot => values.zip(b).map(|(a, &b)| a.wrapping_mul(b.into())).reduce(Self::Wide::wrapping_add),
                    Op::Min => values.min(),
                    Op::Max => values.max(),
                }
            }
        }
    )*};
}

integer!(i8 i16 i32 i64 u8 u16 u32 u64);
