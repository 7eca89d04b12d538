//! Recognising weights that are a product of one list for each axis.

use super::HUGE;
use super::problem::Problem;
use crate::base::error::Result;
use crate::kernels::gauss3d::{self, Gauss3d};
use crate::kernels::volume::Mode;

#[derive(Clone, Debug)]
pub(super) struct Factors {
    /// The weights along z, y and x.
    lists: [Vec<f64>; 3],
    /// Whether the passes also give the NaNs and infinities of the weights themselves.
    pub suit_any_input: bool,
}

impl Factors {
    /// How many values of their product are not zero.
    pub(super) fn nonzero(&self) -> usize {
        self.lists.iter().map(|list| list.iter().filter(|&&weight| weight != 0.0).count()).product()
    }
}

/// How far a product may be from the weights in all, as a share of their magnitudes' sum. It allows for weights that
/// were rounded several times in the type of the arithmetic.
const fn tolerance(double: bool) -> f64 {
    if double { 9e-14 } else { 1e-6 }
}

/// The factors of the weights, if a pass along each axis gives the result for ordinary input.
pub(super) fn find(problem: &Problem) -> Option<Factors> {
    let Problem { taps, ref weights, .. } = *problem;
    let strides = [taps[1] * taps[2], taps[2], 1];
    let place = |index: usize| [0, 1, 2].map(|axis| index / strides[axis] % taps[axis]);
    let pivot = (0..weights.len()).max_by(|&a, &b| weights[a].abs().total_cmp(&weights[b].abs()))?;
    let at = place(pivot);
    let mut factors: [Vec<f64>; 3] = [0, 1, 2].map(|axis| {
        (0..taps[axis]).map(|tap| weights[pivot - at[axis] * strides[axis] + tap * strides[axis]]).collect()
    });
    let is_padded = problem.cval != 0.0 && problem.modes.contains(&Mode::Constant);
    for factor in &mut factors[..2] {
        let unit = if is_padded { unit_of_sum(factor) } else { unit_of_whole_numbers(factor) }?;
        factor.iter_mut().for_each(|weight| *weight /= unit);
    }
    let unit = factors[0][at[0]] * factors[1][at[1]];
    factors[2].iter_mut().for_each(|weight| *weight /= unit);

    let (mut error, mut has_same_signs) = (0.0, true);
    for (index, &weight) in weights.iter().enumerate() {
        let [z, y, x] = place(index);
        let product = factors[0][z] * factors[1][y] * factors[2][x];
        // The corners of a wide Gaussian are so small that they count as zeros, but its factors have none.
        has_same_signs &= product.partial_cmp(&0.0) == weight.partial_cmp(&0.0);
        error += (product - weight).abs();
    }
    // Taps that reach past a whole axis are added to nearer ones, which would hide the NaN that +inf and -inf make.
    let reach = |axis: usize| problem.before[axis].max(taps[axis] - 1 - problem.before[axis]);
    let cancels = |axis: usize| 2 * reach(axis) >= problem.shape[axis] && has_both_signs(&factors[axis]);
    let suit_any_input = has_same_signs && !(0..3).any(cancels);
    let suit_the_padding = suit_any_input || !is_padded || problem.cval.abs() <= HUGE;
    (error <= tolerance(problem.double) * problem.gain() && suit_the_padding)
        .then_some(Factors { lists: factors, suit_any_input })
}

/// Each pass is padded with the constant, which is right only if the passes before it leave a constant as it is.
fn unit_of_sum(factor: &[f64]) -> Option<f64> {
    (!has_both_signs(factor)).then(|| factor.iter().sum()).filter(|&sum| sum != 0.0)
}

/// The smallest weight times a power of two. Dividing by it keeps weights such as 1, 4, 6, 4, 1 exact.
fn unit_of_whole_numbers(factor: &[f64]) -> Option<f64> {
    let sizes = factor.iter().map(|weight| weight.abs());
    let smallest = sizes.clone().filter(|&size| size > 0.0).reduce(f64::min)?;
    Some(smallest * (sizes.sum::<f64>() / smallest).log2().ceil().exp2())
}

fn has_both_signs(factor: &[f64]) -> bool {
    factor.iter().any(|&weight| weight > 0.0) && factor.iter().any(|&weight| weight < 0.0)
}

/// The same correlation as a problem of the separable engine, whose taps are centred and reversed.
pub(super) fn as_passes(problem: &Problem, factors: &Factors) -> Result<gauss3d::Problem> {
    let mut filter = Gauss3d::builder(problem.shape).mode(problem.modes).cval(problem.cval);
    for (axis, (factor, before)) in factors.lists.iter().zip(problem.before).enumerate() {
        let radius = before.max(factor.len() - 1 - before);
        let tap = |place: usize| factor.get((place + before).checked_sub(radius)?).copied().filter(|&tap| tap != 0.0);
        filter = filter.taps_with_gaps(axis, (0..=2 * radius).rev().map(tap).collect());
    }
    filter.problem(problem.double)
}
