//! The inner loops, and the choice among their compiled variants.
//!
//! Every variant sums an output's taps in one order. Taps go in segments of 16 distances, outermost first, and each
//! segment is summed apart: small terms meet before large ones, which keeps the error low at any radius.

mod across;
mod along;
mod wide;

pub(super) use across::Across;
pub(super) use along::Along;

use super::scratch::BufferOptions;
use super::settings::Settings;
use super::taps::{Symmetry, Taps, is_gap};
use crate::kernels::volume::Mode;
use crate::runtime::simd::{Prefetcher, Real, Simd, WithSimd};

pub(super) const UNROLLS: [usize; 5] = [1, 2, 4, 8, 16];
pub(super) const ACCUMULATORS: [usize; 4] = [2, 4, 5, 8];
pub(super) const X_ACCUMULATORS: [usize; 4] = [2, 4, 6, 8];
const SEGMENT: usize = 16;
/// Past this radius, `f32` sums can no longer be trusted to keep the error bound.
const WIDEST: usize = 256;

/// [`Symmetry`] as a const generic.
const EVEN: u8 = 0;
const ODD: u8 = 1;
const UNEVEN: u8 = 2;
const MIXED: u8 = 3;
/// The value of `R` in a variant that reads its radius at run time.
const ANY_RADIUS: usize = 0;

type AcrossFn<T> = unsafe fn(&Across<'_, T>, &mut Prefetcher);
type AlongFn<T> = unsafe fn(&Along<'_, T>, &mut Prefetcher);

/// The passes in the order in which they run.
pub(super) struct Pipeline<T> {
    pub first: AcrossPass<T>,
    pub second: AcrossPass<T>,
    pub third: AlongPass<T>,
    /// The length and boundary of each pass's axis.
    pub extents: [(usize, Mode); 3],
    /// What a profile calls each pass.
    pub names: [&'static str; 3],
    pub is_transposed: bool,
    pub cval: T,
    pub settings: Settings,
    pub buffers: BufferOptions,
}

impl<T: Real> Pipeline<T> {
    /// How many rows, planes and columns the taps reach.
    pub(super) fn radii(&self) -> [usize; 3] {
        [self.first.taps.radius(), self.second.taps.radius(), self.third.taps.radius() * self.third.channels]
    }
}

/// A pass whose taps lie in different rows: y or z.
pub(super) struct AcrossPass<T> {
    pub taps: Taps<T>,
    pub run: AcrossFn<T>,
    /// The outputs of a call must be a multiple of this many rows.
    pub group: usize,
}

/// The pass whose taps lie along a row: x.
pub(super) struct AlongPass<T> {
    pub taps: Taps<T>,
    pub run: AlongFn<T>,
    /// The distances of the taps, in the order in which they are summed.
    pub order: Vec<usize>,
    /// The values in a pixel, which is how far apart the taps are.
    pub channels: usize,
    /// How many vectors are computed at once.
    pub vectors: usize,
}

impl<T: Real> AcrossPass<T> {
    pub(super) fn new(taps: Taps<T>, settings: &Settings) -> Self {
        let (run, group) = T::dispatch(settings.execution.isa, ChooseAcross(&taps, settings));
        Self { taps, run, group }
    }
}

impl<T: Real> AlongPass<T> {
    pub(super) fn new(taps: Taps<T>, channels: usize, settings: &Settings) -> Self {
        let (run, vectors) = T::dispatch(settings.execution.isa, ChooseAlong(&taps, channels, settings));
        Self { order: along::order(taps.radius()), taps, run, channels, vectors }
    }
}

/// Evaluates `$body` with the constant `$name` equal to the run-time `$value`, or to the last choice.
macro_rules! with_constant {
    ($name:ident = $value:expr, [$($choice:literal)* ; $last:literal] => $body:expr) => {
        match $value {
            $($choice => {
                const $name: usize = $choice;
                $body
            })*
            _ => {
                const $name: usize = $last;
                $body
            }
        }
    };
}

/// Picks the variant with the radius compiled in, if the condition `$pays` holds. These are 15 to 25% faster than a
/// loop over taps, but each costs build time, so they exist only for register tiles that can win.
macro_rules! straight_line {
    ($name:ident = $radius:expr, $pays:expr => $variant:expr) => {
        with_constant!($name = $radius, [1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16; 0] => {
            if const { S::FUSED && $name != ANY_RADIUS && $pays } { Some($variant) } else { None }
        })
    };
}

/// Picks the variant that loops over the taps. Portable code is slow to compile and rarely run, so it has one factor.
macro_rules! looped {
    ($name:ident = $unroll:expr => $variant:expr) => {
        if const { S::FUSED } {
            with_constant!($name = $unroll, [1 2 4 8; 16] => $variant)
        } else {
            const $name: usize = 2;
            $variant
        }
    };
}

struct ChooseAcross<'a, T>(&'a Taps<T>, &'a Settings);

impl<T: Real> WithSimd<T> for ChooseAcross<'_, T> {
    type Output = (AcrossFn<T>, usize);

    fn with<S: Simd<T>>(self) -> Self::Output {
        let Self(taps, settings) = self;
        match taps.symmetry {
            _ if taps.radius() > WIDEST || taps.radius() == 0 => (wide::across::<T, S>, 1),
            Symmetry::Odd => (across::run::<T, S, 4, 8, ANY_RADIUS, ODD>, 4),
            Symmetry::None => (across::run::<T, S, 4, 8, ANY_RADIUS, UNEVEN>, 4),
            Symmetry::Mixed => (across::run::<T, S, 4, 1, ANY_RADIUS, MIXED>, 4),
            Symmetry::Even => with_constant!(A = settings.accumulators, [2 4 5; 8] => {
                let straight = straight_line!(
                    R = taps.radius(),
                    A == 4 || A == if S::REGISTERS > 16 { 8 } else { 5 } || across::goes_one_by_one(A, R, S::REGISTERS)
                        => across::run::<T, S, A, SEGMENT, R, EVEN> as AcrossFn<T>
                );
                let looped = looped!(U = settings.unroll => across::run::<T, S, A, U, ANY_RADIUS, EVEN> as AcrossFn<T>);
                (straight.filter(|_| settings.unroll >= taps.radius()).unwrap_or(looped), A)
            }),
        }
    }
}

struct ChooseAlong<'a, T>(&'a Taps<T>, usize, &'a Settings);

impl<T: Real> WithSimd<T> for ChooseAlong<'_, T> {
    type Output = (AlongFn<T>, usize);

    fn with<S: Simd<T>>(self) -> Self::Output {
        let Self(taps, channels, settings) = self;
        match taps.symmetry {
            _ if taps.radius() > WIDEST => (wide::along::<T, S>, 1),
            Symmetry::Odd => (along::run::<T, S, 4, 4, ANY_RADIUS, ODD>, 4),
            Symmetry::None => (along::run::<T, S, 4, 4, ANY_RADIUS, UNEVEN>, 4),
            Symmetry::Mixed => (along::run::<T, S, 4, 1, ANY_RADIUS, MIXED>, 4),
            Symmetry::Even => with_constant!(A = settings.x_accumulators, [2 4 6; 8] => {
                let straight = straight_line!(
                    R = taps.radius(),
                    A == 4 || A == if S::REGISTERS > 16 { 8 } else { 6 }
                        => along::run::<T, S, A, SEGMENT, R, EVEN> as AlongFn<T>
                );
                // The loop that is unrolled by a whole segment cannot sum the taps of a narrow filter in their order.
                // Like the straight-line code, it also has the distances of the taps compiled in.
                let by_segments = channels == 1 && !along::is_narrow(taps.radius());
                let unroll = if by_segments { settings.unroll } else { settings.unroll.min(8) };
                let looped = looped!(U = unroll => along::run::<T, S, A, U, ANY_RADIUS, EVEN> as AlongFn<T>);
                (straight.filter(|_| channels == 1 && settings.unroll >= taps.radius()).unwrap_or(looped), A)
            }),
        }
    }
}

/// The weights of the two taps at one distance, in every lane.
#[derive(Clone, Copy)]
struct Weights<V> {
    before: V,
    after: V,
    /// Whether each is a gap. Only taps without a symmetry have gaps beside the centre.
    gaps: [bool; 2],
    /// As in [`Taps::mixed`].
    mixed: [bool; 2],
}

/// A filter's weights as the inner loops read them.
#[derive(Clone, Copy)]
struct TapWeights<T, S, const SYMMETRY: u8> {
    simd: S,
    before: *const T,
    after: *const T,
    mixed: *const [bool; 2],
}

impl<T: Real, S: Simd<T>, const SYMMETRY: u8> TapWeights<T, S, SYMMETRY> {
    #[inline(always)]
    fn new(simd: S, taps: &Taps<T>) -> Self {
        Self { simd, before: taps.before.as_ptr(), after: taps.after.as_ptr(), mixed: taps.mixed.as_ptr() }
    }

    /// # Safety
    /// `distance` is at most the radius, and the taps that these weights came from are still alive.
    #[inline(always)]
    unsafe fn at(self, distance: usize) -> Weights<S::Vector> {
        // SAFETY: both lists have a weight for each distance from 0 to the radius.
        let (before, after) = unsafe { (*self.before.add(distance), *self.after.add(distance)) };
        Weights {
            before: self.simd.splat(before),
            after: self.simd.splat(after),
            gaps: [is_gap(before), is_gap(after)],
            // SAFETY: this list is as long as the others.
            mixed: if const { SYMMETRY == MIXED } { unsafe { *self.mixed.add(distance) } } else { [false; 2] },
        }
    }

    /// `sum` with the two taps of one distance added.
    #[inline(always)]
    fn add(self, sum: S::Vector, weights: Weights<S::Vector>, before: S::Vector, after: S::Vector) -> S::Vector {
        let simd = self.simd;
        match SYMMETRY {
            EVEN => simd.mul_add(simd.add(after, before), weights.after, sum),
            ODD => simd.mul_add(simd.sub(after, before), weights.after, sum),
            _ => {
                let sum = self.add_uneven(sum, weights, 0, before);
                self.add_uneven(sum, weights, 1, after)
            }
        }
    }

    /// `sum` with the centre's tap added.
    #[inline(always)]
    fn add_centre(self, sum: S::Vector, weights: Weights<S::Vector>, input: S::Vector) -> S::Vector {
        if const { SYMMETRY == EVEN } {
            self.simd.mul_add(input, weights.after, sum)
        } else {
            self.add_uneven(sum, weights, 1, input)
        }
    }

    /// `sum` with the tap of one `side` added.
    #[inline(always)]
    fn add_uneven(self, sum: S::Vector, weights: Weights<S::Vector>, side: usize, input: S::Vector) -> S::Vector {
        let simd = self.simd;
        let sum = if weights.mixed[side] { simd.mul_add(input, simd.splat(T::NEUTRAL), sum) } else { sum };
        if weights.gaps[side] { sum } else { simd.mul_add(input, [weights.before, weights.after][side], sum) }
    }
}

/// Adds a finished segment's sums to the totals, and clears them for the next segment.
#[inline(always)]
fn carry<T: Real, S: Simd<T>, const A: usize>(simd: S, totals: &mut [S::Vector; A], sums: &mut [S::Vector; A]) {
    for index in 0..A {
        totals[index] = simd.add(totals[index], sums[index]);
        sums[index] = simd.splat(T::NEUTRAL);
    }
}
