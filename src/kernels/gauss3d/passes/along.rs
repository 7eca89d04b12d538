//! The x pass: each tap is an unaligned load, and loads are what limit it.
//!
//! So taps go in groups that read the same vectors, a slot or two apart: distances `d`, `8 - d`, `8 + d` and `16 - d`,
//! or in a narrow filter the first two. The groups are the same on every instruction set, since they fix the order of
//! the sum. With AVX-512 the taps are shuffled out of whole vectors, and a group shares those shuffles.

use std::ops::Range;

use super::{ANY_RADIUS, Prefetcher, SEGMENT, TapWeights, carry};
use crate::kernels::gauss3d::taps::Taps;
use crate::runtime::simd::{LINE, Real, Simd, keep_loads_apart, prefetch, unrolled};

/// Output `x` of a row is the filter over the inputs of the same row that are up to `radius` times `channels` away.
///
/// A pass may be called only if each input is readable that far, and for [`Along::SLACK`] values more at each end,
/// and if each output is writable for `width` values and overlaps no input.
pub(in super::super) struct Along<'a, T> {
    pub taps: &'a Taps<T>,
    pub order: &'a [usize],
    pub channels: usize,
    pub inputs: &'a [*mut T],
    pub offset: usize,
    pub outputs: &'a [*mut T],
    pub width: usize,
    /// Writes whole cache lines past the caches. The caller ends with `finish_streaming`.
    pub stream: bool,
}

impl<T> Along<'_, T> {
    /// Padding for the largest block and one more vector. Results past the ends of a row are thrown away.
    pub(in super::super) const SLACK: usize = 9 * LINE / size_of::<T>();
}

/// The distances of each group, counted from the start of a segment.
const GROUPS: [[usize; 4]; 4] = [[16, 8, 12, 4], [13, 5, 11, 3], [14, 6, 10, 2], [15, 7, 9, 1]];
/// The same for a narrow filter, where 0 stands for none.
const PAIRS: [[usize; 2]; 5] = [[0, 8], [0, 4], [5, 3], [6, 2], [7, 1]];

pub(super) const fn is_narrow(radius: usize) -> bool {
    radius <= SEGMENT / 2
}

/// Whether several neighbouring distances have no pair, and there are enough registers for them to share loads.
const fn has_unpaired_taps(accumulators: usize, radius: usize) -> bool {
    accumulators <= 4 && matches!(radius, 2..=5)
}

pub(super) fn order(radius: usize) -> Vec<usize> {
    let distances = if is_narrow(radius) { PAIRS.as_flattened() } else { GROUPS.as_flattened() };
    let segment = |base: usize| distances.iter().filter(|&&distance| distance > 0).map(move |distance| base + distance);
    (0..radius).step_by(SEGMENT).rev().flat_map(segment).filter(|&distance| distance <= radius).collect()
}

/// # Safety
/// `rows` meets the conditions on [`Along`], and its `order` is `order(radius)`. The radius equals `R` unless `R` is
/// `ANY_RADIUS`. In that case, a narrow radius needs `U` below `SEGMENT`. Several channels always do.
pub(super) unsafe fn run<T: Real, S: Simd<T>, const A: usize, const U: usize, const R: usize, const SYMMETRY: u8>(
    rows: &Along<'_, T>,
    prefetcher: &mut Prefetcher,
) {
    S::enter(
        #[inline(always)]
        |simd| {
            let &Along { taps, order, channels, inputs, offset, outputs, width, stream } = rows;
            let radius = if R == ANY_RADIUS { taps.radius() } else { R };
            let channels = if const { U == SEGMENT } { 1 } else { channels };
            let tap_weights = TapWeights::<T, S, SYMMETRY>::new(simd, taps);
            let mut local_prefetcher = *prefetcher;
            let (width, block) = (width as isize, (A * S::LANES) as isize);
            // Blocks that start below this, and not below 0, lie wholly within the row.
            let whole = (width - block + 1).max(0) as usize;
            for (row, (input, &output)) in inputs.iter().zip(outputs).enumerate() {
                let input = input.wrapping_add(offset);
                let mut x = 0;
                if stream {
                    x -= lead(output, block);
                    fetch_ragged_ends(outputs.get(row + 1).copied().unwrap_or(output), width);
                }
                loop {
                    local_prefetcher.advance(A * size_of::<S::Vector>() * 3 / 2);
                    // SAFETY: `x` is less than a block outside the row, and only what is inside is stored.
                    unsafe {
                        let sums = Block { tap_weights, at: input.offset(x), channels }.sum::<A, U, R>(radius, order);
                        let to = output.wrapping_offset(x);
                        if x as usize >= whole {
                            store_inside::<T, S>(&Aligned(sums).0, output, x..width, stream);
                        } else if stream {
                            unrolled!(slot < A => { simd.stream(to.add(slot * S::LANES), sums[slot]) });
                        } else {
                            unrolled!(slot < A => { simd.store(to.add(slot * S::LANES), sums[slot]) });
                        }
                    }
                    x += block;
                    if x as usize >= whole {
                        if x >= width {
                            break;
                        } else if !stream {
                            // The last block steps back to end with the row.
                            x = width - block;
                            keep_loads_apart();
                        }
                    }
                }
            }
            *prefetcher = local_prefetcher;
        },
    );
}

/// How far before a streamed row its first block starts, so that the others are aligned.
#[inline(always)]
fn lead<T>(row: *mut T, block: isize) -> isize {
    (row.addr() % LINE / size_of::<T>()) as isize % block
}

/// Prefetches the cache lines that a streamed row shares with its neighbours, since they need ordinary stores.
#[inline(always)]
fn fetch_ragged_ends<T>(row: *mut T, width: isize) {
    for end in [row, row.wrapping_offset(width)] {
        if !end.addr().is_multiple_of(LINE) {
            prefetch(end.cast());
        }
    }
}

/// Aligns a block on the stack, so that loads from it are forwarded from single stores. Any other load would wait for
/// all the streaming stores before it.
#[repr(align(64))]
struct Aligned<B>(B);

/// Stores the part of a `block` that lies within its row. `span` is from the block's start to the row's end.
///
/// # Safety
/// `row` is writable for `span.end` values, and the block overlaps it by at least one. With `stream`, offset
/// `span.start` of the row is aligned to a vector, and `finish_streaming` comes before any other access.
#[inline(never)]
unsafe fn store_inside<T, S: Simd<T>>(block: &[S::Vector], row: *mut T, span: Range<isize>, stream: bool) {
    let inside = (-span.start).max(0) as usize..span.len().min(block.len() * S::LANES);
    let (from, to) = (block.as_ptr().cast::<T>(), row.wrapping_offset(span.start));
    let per_line = LINE / size_of::<T>();
    let first_line = inside.start.next_multiple_of(per_line).min(inside.end);
    let lines = first_line..if stream { first_line.max(inside.end / per_line * per_line) } else { first_line };
    // SAFETY: these are within both the block and the row, and a streamed block starts on a vector's boundary.
    unsafe {
        S::enter(
            #[inline(always)]
            |simd| {
                for at in lines.clone().step_by(S::LANES) {
                    simd.stream(to.wrapping_add(at), simd.load(from.add(at)));
                }
            },
        );
        for rest in [inside.start..lines.start, lines.end..inside.end] {
            if !rest.is_empty() {
                to.wrapping_add(rest.start).copy_from_nonoverlapping(from.add(rest.start), rest.len());
            }
        }
    }
}

/// `A` neighbouring output vectors, whose inputs start at `at`. A block is readable if those `A` vectors are, along
/// with the reach of the taps and one more vector on each side.
#[derive(Clone, Copy)]
struct Block<T, S, const SYMMETRY: u8> {
    tap_weights: TapWeights<T, S, SYMMETRY>,
    at: *const T,
    channels: usize,
}

impl<T: Real, S: Simd<T>, const SYMMETRY: u8> Block<T, S, SYMMETRY> {
    /// # Safety
    /// The block is readable, and `order` is `order(radius)`. `radius` is that of the weights, and equals `R` unless
    /// `R` is `ANY_RADIUS`.
    #[inline(always)]
    unsafe fn sum<const A: usize, const U: usize, const R: usize>(
        self,
        radius: usize,
        order: &[usize],
    ) -> [S::Vector; A] {
        let simd = self.tap_weights.simd;
        let mut sums = [simd.splat(T::NEUTRAL); A];
        let mut totals = sums;
        let mut base = radius.saturating_sub(1) / SEGMENT * SEGMENT;
        // SAFETY: no distance is above the radius, and `order` has one entry for each.
        unsafe {
            loop {
                if const { R != ANY_RADIUS && is_narrow(R) } {
                    unrolled!(step < PAIRS.len() => {
                        let [far, near] = PAIRS[step];
                        if far > 0 && far <= R {
                            self.add_group::<A, R, 2>(&mut sums, 0, [far, near]);
                        } else if const { has_unpaired_taps(A, R) } && near <= R {
                            self.add_shuffled(&mut sums, near);
                        } else if near <= R {
                            self.add_one(&mut sums, near);
                        }
                    } 0 1 2 3 4);
                } else if const { U == SEGMENT } && (R != ANY_RADIUS || base + SEGMENT <= radius) {
                    unrolled!(step < GROUPS.len() => { self.add_group::<A, R, 4>(&mut sums, base, GROUPS[step]) } 0 1 2 3);
                } else {
                    // With whole segments unrolled, this loop takes the outermost one if that is not whole.
                    let (mut index, end) = (radius.saturating_sub(base + SEGMENT), radius - base);
                    'segment: loop {
                        unrolled!(_step < if U == SEGMENT { 1 } else { U } => {
                            if index == end {
                                break 'segment;
                            }
                            self.add_one(&mut sums, *order.get_unchecked(index));
                            index += 1;
                        });
                    }
                }
                if base == 0 {
                    break;
                }
                carry(simd, &mut totals, &mut sums);
                base -= SEGMENT;
            }
            keep_loads_apart();
            let centre = self.tap_weights.at(0);
            for (slot, sum) in sums.iter_mut().enumerate() {
                *sum = self.tap_weights.add_centre(*sum, centre, simd.load(self.at.add(slot * S::LANES)));
            }
        }
        if radius > SEGMENT {
            carry(simd, &mut totals, &mut sums);
            return totals;
        }
        sums
    }

    /// # Safety
    /// The block is readable, and `distance` is at most the radius.
    #[inline(always)]
    unsafe fn add_one<const A: usize>(self, sums: &mut [S::Vector; A], distance: usize) {
        let Self { tap_weights, at, channels } = self;
        let simd = tap_weights.simd;
        keep_loads_apart();
        // SAFETY: `distance` has a weight, and the loads reach at most a vector past the last tap.
        unsafe {
            let (weights, distance) = (tap_weights.at(distance), (distance * channels) as isize);
            for (slot, sum) in sums.iter_mut().enumerate() {
                let at = at.add(slot * S::LANES);
                *sum = tap_weights.add(*sum, weights, simd.load_near(at, -distance), simd.load_near(at, distance));
            }
        }
    }

    /// Adds the taps at `distance`. One side is loaded and the other shuffled, which keeps both execution units busy.
    ///
    /// # Safety
    /// The block is readable, and `distance` is at most the radius.
    #[inline(always)]
    unsafe fn add_shuffled<const A: usize>(self, sums: &mut [S::Vector; A], distance: usize) {
        let Self { tap_weights, at, .. } = self;
        let simd = tap_weights.simd;
        if distance.is_multiple_of(4) {
            keep_loads_apart();
        }
        // SAFETY: `distance` has a weight, and the shuffle reaches at most a vector past the radius.
        unsafe {
            let weights = tap_weights.at(distance);
            for (slot, sum) in sums.iter_mut().enumerate() {
                let at = at.add(slot * S::LANES);
                *sum = tap_weights.add(
                    *sum,
                    weights,
                    simd.load_before(at, distance),
                    simd.load_near(at, distance as isize),
                );
            }
        }
    }

    /// Adds the taps at those `distances` past `base` that are within `R`. The compiler merges the loads and shuffles
    /// that they share.
    ///
    /// # Safety
    /// The block is readable. `R` is the radius, or it is `ANY_RADIUS` and all distances are within the radius.
    #[inline(always)]
    unsafe fn add_group<const A: usize, const R: usize, const N: usize>(
        self,
        sums: &mut [S::Vector; A],
        base: usize,
        distances: [usize; N],
    ) {
        let Self { tap_weights, at, .. } = self;
        let simd = tap_weights.simd;
        keep_loads_apart();
        for (slot, sum) in sums.iter_mut().enumerate() {
            unrolled!(index < N => {
                if R == ANY_RADIUS || distances[index] <= R {
                    let (at, distance) = (at.wrapping_add(slot * S::LANES), distances[index] as isize);
                    // SAFETY: the distance has a weight, and the loads reach at most a vector past the radius.
                    unsafe {
                        let (before, after) = (simd.load_near(at.sub(base), -distance), simd.load_near(at.add(base), distance));
                        *sum = tap_weights.add(*sum, tap_weights.at(base + distances[index]), before, after);
                    }
                }
            } 0 1 2 3);
        }
    }
}
