//! The filter as SciPy defines it, slowly and in `f64`. It shares the weights and the boundary rule with the
//! kernel, which tests pin to SciPy's own numbers, and nothing else.

use super::problem::Problem;
use crate::kernels::volume::error_bound;

/// An index on an axis, or none for the constant, and its weight.
pub(crate) type Term = (Option<usize>, f64);

pub(crate) struct Oracle<'a> {
    problem: &'a Problem,
    weights: Vec<Vec<f64>>,
}

impl<'a> Oracle<'a> {
    pub(crate) fn new(problem: &'a Problem) -> Self {
        let weights = problem.axes.iter().map(|axis| {
            let radius = axis.filter.radius() as isize;
            (-radius..=radius).map(axis.filter.weights()).collect()
        });
        Self { problem, weights: weights.collect() }
    }

    /// The whole result: a pass along each axis in turn.
    pub(crate) fn volume(&self, input: &[f64]) -> Vec<f64> {
        let shape = self.problem.shape();
        (0..shape.len()).fold(input.to_vec(), |input, axis| {
            let stride: usize = shape[axis + 1..].iter().product();
            let output = |index: usize| {
                let at = index / stride % shape[axis];
                self.sum(self.terms(axis, at), |other| input[index - at * stride + other * stride])
            };
            (0..input.len()).map(output).collect()
        })
    }

    /// One voxel of the result, from a function that gives the input by flat index.
    #[cfg(feature = "tuner")]
    pub(crate) fn voxel(&self, input: &dyn Fn(usize) -> f64, index: usize) -> f64 {
        let mut rest = index;
        let terms = (0..self.weights.len()).rev().map(|axis| {
            let len = self.problem.axes[axis].len;
            let at = rest % len;
            rest /= len;
            // Merging the taps that meet one input bounds the work by the size of the volume. Those of different signs
            // stay apart, since together they make NaN of an infinity.
            let mut merged = std::collections::BTreeMap::new();
            for (source, weight) in self.terms(axis, at) {
                *merged.entry((source, weight.partial_cmp(&0.0))).or_insert(0.0) += weight;
            }
            (len, merged.into_iter().map(|((source, _), weight)| (source, weight)).collect::<Vec<_>>())
        });
        self.nested(&terms.collect::<Vec<_>>(), input)
    }

    /// The sum over the terms of some `axes`, the last first, each of which comes with its length.
    #[cfg(feature = "tuner")]
    fn nested(&self, axes: &[(usize, Vec<Term>)], input: &dyn Fn(usize) -> f64) -> f64 {
        let Some(((len, terms), earlier)) = axes.split_first() else { return input(0) };
        self.sum(terms.iter().copied(), |at| self.nested(earlier, &|outer| input(outer * len + at)))
    }

    /// How far a result may be from the oracle's, for inputs up to `largest` in size.
    pub(crate) fn tolerance(&self, largest: f64) -> f64 {
        let bound = error_bound(self.problem.real_bytes());
        let padded = |error: f64, axis: usize| match self.problem.axes[axis].mode {
            crate::Mode::Constant => error.max(self.problem.cval.abs() * bound),
            _ => error,
        };
        let gain = |axis: usize| self.weights[axis].iter().map(|weight| weight.abs()).sum::<f64>();
        (0..self.weights.len()).fold(largest * bound, |error, axis| padded(error, axis) * gain(axis))
    }

    pub(crate) fn terms(&self, axis: usize, at: usize) -> impl Iterator<Item = Term> {
        let (weights, axis) = (&self.weights[axis], &self.problem.axes[axis]);
        let first = at as isize - (weights.len() / 2) as isize;
        weights.iter().zip(first..).map(|(&weight, position)| (axis.mode.index(position, axis.len), weight))
    }

    fn sum(&self, terms: impl Iterator<Item = Term>, input: impl Fn(usize) -> f64) -> f64 {
        terms.map(|(source, weight)| weight * source.map_or(self.problem.cval, &input)).sum()
    }
}
