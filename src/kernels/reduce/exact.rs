//! A sum or dot product of floats without rounding or overflow, for when the tree's result is not finite.
//!
//! Every product of two floats is a whole multiple of one tiny power of two, so one very long integer holds their sum.

use super::number::{Sealed, Wide};
use super::problem::Op;

const DIGIT_BITS: usize = 16;
/// The power of two of a denormal's last bit.
const LOWEST_POWER: i32 = f64::MIN_EXP - f64::MANTISSA_DIGITS as i32;
/// Enough for the largest product, as often as memory has room for it.
const DIGITS: usize = (2 * (f64::MAX_EXP - LOWEST_POWER) as usize + 64).div_ceil(DIGIT_BITS);

pub(crate) struct ExactSum {
    /// The least significant digit comes first. Digits are wide enough to delay all carries until the end.
    digits: [i128; DIGITS],
    /// The sum of the terms with an infinity or a NaN, which decide the result if there are any.
    special: f64,
}

impl ExactSum {
    pub(crate) fn new() -> Self {
        Self { digits: [0; DIGITS], special: 0.0 }
    }

    /// Whether `result` may be non-finite only because a partial sum overflowed.
    #[inline]
    pub(crate) fn is_needed<T: Sealed>(op: Op, result: T::Wide) -> bool {
        // Half-precision values are added in `f32`, which they cannot overflow.
        let rounded = || Into::<T::Wide>::into(T::narrow(result)).real();
        size_of::<T>() > 2 && rounded().is_some_and(|real| !real.is_finite()) && matches!(op, Op::Sum | Op::Dot)
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn of<T: Sealed>(op: Op, a: &[T], b: &[T]) -> T::Wide {
        let mut sum = Self::new();
        sum.add(op, a, b);
        sum.total::<T>()
    }

    /// Takes in more values, and says whether any after them could still change the result.
    pub(crate) fn add<T: Sealed>(&mut self, op: Op, a: &[T], b: &[T]) -> bool {
        let real = |value: &T| Into::<T::Wide>::into(*value).real().unwrap_or_default();
        let terms = a.iter().zip(b).map(|(a, b)| (real(a), if op == Op::Dot { real(b) } else { 1.0 }));
        // Look for NaN and infinity first. They are far more common than overflows, and far quicker to handle.
        for (a, b) in terms.clone().filter(|(a, b)| !(a.is_finite() && b.is_finite())) {
            self.special += a * b;
            if self.special.is_nan() {
                return false;
            }
        }
        if self.special == 0.0 {
            terms.for_each(|(a, b)| self.add_product(a, b));
        }
        true
    }

    fn add_product(&mut self, a: f64, b: f64) {
        let ((a, a_place), (b, b_place)) = (whole(a), whole(b));
        let product = (i128::from(a) * i128::from(b)) << ((a_place + b_place) % DIGIT_BITS);
        let digit = (a_place + b_place) / DIGIT_BITS;
        self.digits[digit] += i128::from(product as u64);
        self.digits[digit + 64 / DIGIT_BITS] += product >> 64;
    }

    /// The sum, rounded to `f64`.
    pub(crate) fn total<T: Sealed>(&self) -> T::Wide {
        let total = if self.special == 0.0 { self.finite_total() } else { self.special };
        bytemuck::cast(total.settled(Op::Sum))
    }

    fn finite_total(&self) -> f64 {
        let carried = |sign: i128| {
            let mut carry = 0;
            let digits = self.digits.map(|digit| {
                let total = sign * digit + carry;
                carry = total >> DIGIT_BITS;
                total as u16
            });
            (carry == 0).then_some((sign as f64, digits))
        };
        let (sign, digits) = carried(1).or_else(|| carried(-1)).expect("the digits hold any sum");
        // Five digits are more than an `f64` has. Those below can only break a tie.
        let first = digits.iter().rposition(|&digit| digit != 0).unwrap_or(0).saturating_sub(4);
        let leading = digits[first..][..5].iter().rfold(0, |high: u128, &digit| high << DIGIT_BITS | u128::from(digit));
        let leading = leading | u128::from(digits[..first].iter().any(|&digit| digit != 0));
        // Scale in two steps, since the whole power of two may be out of range even when the result is not.
        let power = (first * DIGIT_BITS) as i32 + 2 * LOWEST_POWER;
        let two_to = |power: i32| f64::from_bits(((power.clamp(-1022, 1023) + 1023) as u64) << 52);
        sign * leading as f64 * two_to(power / 2) * two_to(power - power / 2)
    }
}

/// A finite `value` as a whole number, and how many places above the lowest power its last bit stands.
fn whole(value: f64) -> (i64, usize) {
    let (exponent, fraction) = ((value.to_bits() >> 52 & 0x7ff) as usize, (value.to_bits() & ((1 << 52) - 1)) as i64);
    let size = if exponent == 0 { fraction } else { fraction | 1 << 52 };
    (if value < 0.0 { -size } else { size }, exponent.saturating_sub(1))
}
