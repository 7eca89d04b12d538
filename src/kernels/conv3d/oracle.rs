//! The correlation as SciPy defines it, slowly and in `f64`.

use super::error_bound;
use super::problem::Problem;
use crate::kernels::volume::Mode;

/// The voxel at a flat `index` of the result, from a function that gives the input by flat index.
pub(super) fn voxel(problem: &Problem, input: &dyn Fn(usize) -> f64, index: usize) -> f64 {
    let Problem { shape, taps, before, modes, cval, .. } = *problem;
    let at = [index / shape[2] / shape[1], index / shape[2] % shape[1], index % shape[2]];
    let [zs, ys, xs] = [0, 1, 2].map(|axis| {
        let first = at[axis] as isize - before[axis] as isize;
        (first..).take(taps[axis]).map(|position| modes[axis].index(position, shape[axis])).collect::<Vec<_>>()
    });
    let mut rows = problem.weights.chunks(taps[2]);
    // Summing each axis apart keeps the oracle's own error far below the bound.
    let mut row = |z: Option<usize>, y: Option<usize>| -> f64 {
        let value = |x: Option<usize>| Some(input((z? * shape[1] + y?) * shape[2] + x?));
        let terms = rows.next().unwrap_or_default().iter().zip(&xs).filter(|(weight, _)| **weight != 0.0);
        terms.map(|(weight, &x)| weight * value(x).unwrap_or(cval)).sum()
    };
    zs.iter().map(|&z| ys.iter().map(|&y| row(z, y)).sum::<f64>()).sum()
}

/// How far a result may be from the oracle's, for inputs up to `largest` in size.
pub(super) fn tolerance(problem: &Problem, largest: f64) -> f64 {
    let is_padded = problem.modes.contains(&Mode::Constant) && problem.cval.is_finite();
    error_bound(problem.real_bytes()) * problem.gain() * largest.max(if is_padded { problem.cval.abs() } else { 0.0 })
}
