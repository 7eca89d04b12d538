//! Each result, stated plainly and in `f64`.

use super::problem::{Op, Problem};
use crate::base::dtype::Dtype;

/// The result at a flat `index`, from a function that gives the values by flat index.
pub(super) fn result(problem: &Problem, values: &dyn Fn(usize) -> f64, index: usize) -> f64 {
    let Problem { op, skips_nan, len, inner, .. } = *problem;
    let column = (0..len).map(|row| values((index / inner * len + row) * inner + index % inner));
    let column: Vec<f64> = column.filter(|value| !(skips_nan && value.is_nan())).collect();
    match op {
        Op::Sum => pairwise_sum(&column),
        Op::Mean => pairwise_sum(&column) / column.len() as f64,
        _ if column.iter().any(|value| value.is_nan()) => f64::NAN,
        Op::Min => column.into_iter().min_by(f64::total_cmp).unwrap_or(f64::NAN),
        Op::Max => column.into_iter().max_by(f64::total_cmp).unwrap_or(f64::NAN),
    }
}

fn pairwise_sum(values: &[f64]) -> f64 {
    let (left, right) = values.split_at(values.len() / 2);
    if values.len() <= 8 {
        values.iter().fold(0.0, |sum, value| sum + value)
    } else {
        pairwise_sum(left) + pairwise_sum(right)
    }
}

/// How far a result may be from the oracle's, if the magnitudes of its values sum to `total`.
pub(super) fn tolerance(problem: &Problem, total: f64) -> f64 {
    let bound = if problem.dtype == Dtype::F32 { 4.3e-6 } else { 1.2e-14 };
    match problem.op {
        Op::Sum => bound * total,
        Op::Mean => bound * total / problem.len.max(1) as f64,
        Op::Min | Op::Max => 0.0,
    }
}
