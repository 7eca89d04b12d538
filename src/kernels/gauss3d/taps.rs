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
    /// Taps of different signs were folded into one.
    Mixed,
}

#[derive(Debug)]
pub(super) struct Taps<T> {
    /// By distance from the centre, for the inputs before it. Both lists start with the centre's weight.
    pub before: Vec<T>,
    pub after: Vec<T>,
    /// By distance, whether the tap on each side is the sum of some with different signs. Those would have made NaN of an
    /// infinity, so a pass adds zero times that input as well.
    pub mixed: Vec<[bool; 2]>,
    pub symmetry: Symmetry,
}

impl<T: Real> Taps<T> {
    /// A tap that reaches past the whole axis reads the same input as a nearer one, so its weight is added to that one.
    pub(super) fn new(filter: &Filter, mode: Mode, len: usize) -> Self {
        let radius = reach(filter, mode, len);
        let weight = filter.weights();
        let period = mode.period(len).filter(|_| radius < filter.radius());
        // The two sides are summed in mirrored order, which keeps a symmetry exact.
        let mut sums = vec![[Sum::GAP; 2]; radius + 1];
        for distance in (1..=filter.radius()).rev() {
            let [early, late] = [-1, 1].map(|side| Sum::of(weight(side * distance as isize)));
            let phase = period.map_or(distance.min(radius), |period| distance % period);
            let (at, early, late) = match period {
                Some(period) if phase > radius => (period - phase, late, early),
                _ => (phase, early, late),
            };
            sums[at] = [sums[at][0].plus(early), sums[at][1].plus(late)];
        }
        sums[0] = [Sum::of(weight(0)).plus(sums[0][0].plus(sums[0][1])); 2];
        let mixed: Vec<_> = sums.iter().map(|sides| sides.map(|sum| sum.signs.count_ones() > 1)).collect();
        let mirrored = |sign: f64| sums[1..].iter().all(|[before, after]| before.weight == sign * after.weight);
        let symmetry = match (mirrored(1.0), mirrored(-1.0)) {
            _ if mixed.as_flattened().contains(&true) => Symmetry::Mixed,
            (true, _) if !is_gap(sums[0][0].weight) => Symmetry::Even,
            (_, true) => Symmetry::Odd,
            _ => Symmetry::None,
        };
        let [before, after] = [0, 1].map(|side| sums.iter().map(|sides| narrow(sides[side].weight)).collect());
        Self { before, after, mixed, symmetry }
    }

    pub(super) fn radius(&self) -> usize {
        self.after.len() - 1
    }

    pub(super) fn is_identity(&self) -> bool {
        self.after == [T::from_f64(1.0)] && self.symmetry != Symmetry::Mixed
    }
}

/// The taps that fall on one place.
#[derive(Clone, Copy)]
struct Sum {
    weight: f64,
    /// A bit each for negative, zero and positive taps.
    signs: u8,
}

impl Sum {
    const GAP: Self = Self { weight: GAP, signs: 0 };

    fn of(weight: f64) -> Self {
        Self { weight, signs: weight.partial_cmp(&0.0).map_or(0, |sign| 1 << (sign as i8 + 1)) }
    }

    fn plus(self, other: Self) -> Self {
        match (self.signs, other.signs) {
            (0, _) => other,
            (_, 0) => self,
            _ => Self { weight: self.weight + other.weight, signs: self.signs | other.signs },
        }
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
