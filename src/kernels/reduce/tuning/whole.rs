//! Results for files of integers, which may lie beyond the kernel's 64 signed bits.

use crate::base::error::{Error, Result};
use crate::kernels::reduce::Op;

/// The exact result, given the bits of the kernel's `wrapped` one. An `unsigned` input holds the bits of `u64`s.
pub(crate) fn corrected(
    op: Op,
    [a, b]: [impl Iterator<Item = i64>; 2],
    unsigned: [bool; 2],
    wrapped: i64,
) -> Result<(String, serde_json::Value)> {
    let widened = |value: i64, input: usize| if unsigned[input] { i128::from(value as u64) } else { i128::from(value) };
    let values = a.map(|value| widened(value, 0));
    let exact = match op {
        Op::Sum => values.sum(),
        Op::WrappingSum => widened(wrapped, 0),
        Op::Min => values.min().unwrap_or_default(),
        Op::Max => values.max().unwrap_or_default(),
        Op::Dot => values
            .zip(b)
            .try_fold(0_i128, |total, (a, b)| total.checked_add(a.checked_mul(widened(b, 1))?))
            .ok_or_else(|| Error::input("the dot product does not fit in 128 bits; --dtype f64 gives it rounded"))?,
    };
    // Readers of JSON take no integers of more than 64 bits.
    let json = serde_json::Number::from_i128(exact).map_or_else(|| exact.to_string().into(), Into::into);
    Ok((exact.to_string(), json))
}
