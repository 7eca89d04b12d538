//! The weights along one axis, as the passes use them.

use super::filter::{Filter, GAP};
use crate::kernels::volume::{Mode, narrow};
use crate::runtime::simd::Real;

/// How the weights before the centre relate to those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Symmetry {
    Even,
    Odd,
    None,
}

#[derive(Debug)]
pub(super) struct Taps<T> {
    /// By distance from the centre, for the inputs before it. Both lists start with the centre's weight.
    pub before: Vec<T>,
    pub after: Vec<T>,
    pub symmetry: Symmetry,
}

impl<T: Real> Taps<T> {
    /// A tap that reaches past the whole axis reads the same input as a nearer one, so its weight is added to that one.
    pub(super) fn new(filter: &Filter, mode: Mode, len: usize) -> Self {
        let radius = reach(filter, mode, len);
        let weight = filter.weights();
        let period = mode.period(len).filter(|_| radius < filter.radius());
        // The two sides are summed in mirrored order, which keeps a symmetry exact.
        let (mut before, mut after) = (vec![GAP; radius + 1], vec![GAP; radius + 1]);
        let add =
            |a: f64, b: f64| [a, b].into_iter().filter(|weight| !is_gap(*weight)).reduce(|a, b| a + b).unwrap_or(GAP);
        for distance in (1..=filter.radius()).rev() {
            let (early, late) = (weight(-(distance as isize)), weight(distance as isize));
            let phase = period.map_or(distance.min(radius), |period| distance % period);
            let (at, early, late) = match period {
                Some(period) if phase > radius => (period - phase, late, early),
                _ => (phase, early, late),
            };
            (before[at], after[at]) = (add(before[at], early), add(after[at], late));
        }
        let centre = add(weight(0), add(before[0], after[0]));
        (before[0], after[0]) = (centre, centre);
        let mirrored = |sign: f64| before.iter().zip(&after).skip(1).all(|(before, after)| *before == sign * after);
        let symmetry = match (mirrored(1.0), mirrored(-1.0)) {
            (true, _) if !is_gap(centre) => Symmetry::Even,
            (_, true) => Symmetry::Odd,
            _ => Symmetry::None,
        };
        Self {
            before: before.into_iter().map(narrow).collect(),
            after: after.into_iter().map(narrow).collect(),
            symmetry,
        }
    }

    pub(super) fn radius(&self) -> usize {
        self.after.len() - 1
    }

    pub(super) fn is_identity(&self) -> bool {
        self.after == [T::from_f64(1.0)]
    }
}

#[inline(always)]
pub(super) fn is_gap(weight: impl Into<f64>) -> bool {
    weight.into().is_nan()
}

/// The radius that is left of `filter` on an axis of `len`.
pub(super) fn reach(filter: &Filter, mode: Mode, len: usize) -> usize {
    let farthest = match mode.period(len) {
        Some(period) => period / 2,
        None => len - usize::from(mode == Mode::Nearest),
    };
    filter.radius().min(farthest)
}
