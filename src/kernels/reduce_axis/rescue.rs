//! Sums that overflowed on the way, worked out again without rounding.

use super::problem::{Op, Problem};
use crate::kernels::reduce::{self, ExactSum, Number};

/// Replaces each result that is not finite. Where the values themselves made it so, it stays as it is.
#[cold]
pub(super) fn rescue<T: Number<Wide = f64>>(problem: &Problem, values: &[T], results: &mut [T]) {
    let Problem { op, skips_nan, len, inner, .. } = *problem;
    for (index, result) in results.iter_mut().enumerate().filter(|(_, result)| !(**result).into().is_finite()) {
        let column = values[index / inner * len * inner + index % inner..].iter().step_by(inner).take(len);
        let counted = column.filter(|&&value| !(skips_nan && value.into().is_nan()));
        let count = if op == Op::Mean { counted.clone().count() as f64 } else { 1.0 };
        // A mean can be in range although its sum is not, so each value is first scaled down by a power of two.
        let (mut sum, scale) = (ExactSum::new(), count.max(1.0).log2().ceil().exp2());
        let _ = counted.into_iter().all(|&value| sum.add(reduce::Op::Dot, &[value.into()], &[1.0 / scale]));
        *result = T::narrow(reduce::Wide::settled(sum.total::<f64>() / count * scale, reduce::Op::Sum));
    }
}
