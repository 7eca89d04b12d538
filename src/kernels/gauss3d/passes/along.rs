//! The x pass: each tap is an unaligned load, and loads are what limit it.
//!
//! So taps go in pairs that read the same vectors, a slot apart: distances `d` and `d + 8`, or in a narrow filter
//! `d` and `8 - d`. The pairs are the same on every instruction set, since they fix the order of the sum.

use super::{ANY_RADIUS, Ahead, SEGMENT, Weigher, carry};
use crate::kernels::gauss3d::taps::Taps;
use crate::simd::{LINE, Real, Simd, keep_loads_apart, prefetch, unrolled};

/// Output `x` of a row is the filter over inputs `x - radius` to `x + radius` of the same row.
///
/// A pass may be called only if each input is readable that far, and for [`Along::SLACK`] values more at each end,
/// and if each output is writable for `width` values and overlaps no input.
pub(in super::super) struct Along<'a, T> {
    pub taps: &'a Taps<T>,
    pub order: &'a [usize],
    pub inputs: &'a [*mut T],
    pub offset: usize,
    pub outputs: &'a [*mut T],
    pub width: usize,
    /// Writes whole cache lines past the caches. The caller ends with `finish_streaming`.
    pub stream: bool,
}

impl<T> Along<'_, T> {
    /// The most values that are computed at once. Those past the ends of a row are thrown away.
    pub(in super::super) const SLACK: usize = 8 * LINE / size_of::<T>();
}

const STEPS: usize = SEGMENT / 2;

pub(super) const fn is_narrow(radius: usize) -> bool {
    radius <= STEPS
}

/// The two distances of a step, counted from the start of its segment; 0 where there is none.
#[inline(always)]
const fn distances(narrow: bool, step: usize) -> [usize; 2] {
    match STEPS - step {
        near if !narrow => [near + STEPS, near],
        near @ (4 | 8) => [0, near],
        near @ ..4 => [STEPS - near, near],
        _ => [0, 0],
    }
}

pub(super) fn order(radius: usize) -> Vec<usize> {
    let segment = |base: usize| {
        let listed = (0..STEPS).flat_map(move |step| distances(is_narrow(radius), step));
        listed.filter(|&distance| distance > 0).map(move |distance| base + distance)
    };
    (0..radius).step_by(SEGMENT).rev().flat_map(segment).filter(|&distance| distance <= radius).collect()
}

/// # Safety
/// See [`Along`]. The radius is `R` unless that is any, in which case it is not narrow if `U` is a whole segment.
pub(super) unsafe fn run<T: Real, S: Simd<T>, const A: usize, const U: usize, const R: usize, const SYMMETRY: u8>(
    rows: &Along<'_, T>,
    ahead: &mut Ahead,
) {
    S::enter(
        #[inline(always)]
        |simd| {
            let &Along { taps, order, inputs, offset, outputs, width, stream } = rows;
            let radius = if R == ANY_RADIUS { taps.radius() } else { R };
            let weigher = Weigher::<T, S, SYMMETRY>::new(simd, taps);
            let mut walk = *ahead;
            let (width, block) = (width as isize, (A * S::LANES) as isize);
            // Without streaming, the last block steps back to end with the row.
            let last = if stream || width < block { isize::MAX } else { width - block };
            for (row, (input, &output)) in inputs.iter().zip(outputs).enumerate() {
                let mut next = 0;
                if stream {
                    next -= lead(output, block);
                    fetch_ragged_ends(outputs.get(row + 1).copied().unwrap_or(output), width, block);
                }
                while next < width {
                    let x = next.min(last);
                    next += block;
                    walk.advance(A * size_of::<S::Vector>());
                    // SAFETY: `x` is less than a block outside the row, and only what is inside is stored.
                    unsafe {
                        let sums = Block { weigher, at: input.add(offset).offset(x) }.sum::<A, U, R>(radius, order);
                        if x < 0 || x + block > width {
                            store_inside(&{ sums }, output, x, width);
                        } else if stream {
                            unrolled!(slot < A => { simd.stream(output.offset(x).add(slot * S::LANES), sums[slot]) });
                        } else {
                            unrolled!(slot < A => { simd.store(output.offset(x).add(slot * S::LANES), sums[slot]) });
                        }
                    }
                }
            }
            *ahead = walk;
        },
    );
}

/// How far before a streamed row its first block starts, so that the others are aligned.
#[inline(always)]
fn lead<T>(row: *mut T, block: isize) -> isize {
    (row.addr() % LINE / size_of::<T>()) as isize % block
}

/// The blocks that stick out of a streamed row are stored the ordinary way, which has to wait for their lines.
#[inline(always)]
fn fetch_ragged_ends<T>(row: *mut T, width: isize, block: isize) {
    let lead = lead(row, block);
    let head = if lead > 0 { 0..block - lead } else { 0..0 };
    for ragged in [head, width - (lead + width) % block..width] {
        let mut x = ragged.start;
        while x < ragged.end {
            prefetch(row.wrapping_offset(x).cast());
            x += (LINE / size_of::<T>()) as isize;
        }
    }
}

/// Stores the part of a block at `x` that lies within a row of `width`.
#[inline(always)]
unsafe fn store_inside<T, B>(block: &B, row: *mut T, x: isize, width: isize) {
    let (start, end) = (x.max(0), width.min(x + (size_of::<B>() / size_of::<T>()) as isize));
    let values = std::ptr::from_ref(block).cast::<T>();
    // SAFETY: the range is within both the block and the row.
    unsafe { row.offset(start).copy_from_nonoverlapping(values.offset(start - x), (end - start) as usize) }
}

/// `A` neighbouring output vectors. Every method needs their inputs to be readable.
#[derive(Clone, Copy)]
struct Block<T, S, const SYMMETRY: u8> {
    weigher: Weigher<T, S, SYMMETRY>,
    at: *const T,
}

impl<T: Real, S: Simd<T>, const SYMMETRY: u8> Block<T, S, SYMMETRY> {
    #[inline(always)]
    unsafe fn sum<const A: usize, const U: usize, const R: usize>(
        self,
        radius: usize,
        order: &[usize],
    ) -> [S::Vector; A] {
        let simd = self.weigher.simd;
        let mut sums = [simd.splat(T::NEUTRAL); A];
        let mut totals = sums;
        let mut base = radius.saturating_sub(1) / SEGMENT * SEGMENT;
        // SAFETY: no distance is above the radius, and `order` has one entry for each.
        unsafe {
            loop {
                if const { U == SEGMENT } {
                    unrolled!(step < STEPS => {
                        let [far, near] = distances(R != ANY_RADIUS && is_narrow(R), step);
                        if far > 0 && base + far <= radius {
                            self.add_pair(&mut sums, base + near, far - near);
                        } else if near > 0 && base + near <= radius {
                            self.add_one(&mut sums, base + near);
                        }
                    });
                } else {
                    let (mut index, end) = (radius.saturating_sub(base + SEGMENT), radius - base);
                    'segment: loop {
                        unrolled!(_step < U => {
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
            let centre = self.weigher.at(0).after;
            for (slot, sum) in sums.iter_mut().enumerate() {
                *sum = simd.mul_add(simd.load(self.at.add(slot * S::LANES)), centre, *sum);
            }
        }
        if radius > SEGMENT {
            carry(simd, &mut totals, &mut sums);
            return totals;
        }
        sums
    }

    #[inline(always)]
    unsafe fn add_one<const A: usize>(self, sums: &mut [S::Vector; A], distance: usize) {
        let Self { weigher, at } = self;
        keep_loads_apart();
        // SAFETY: the caller's promise.
        unsafe {
            let (weights, before, after) = (weigher.at(distance), at.sub(distance), at.add(distance));
            for (slot, sum) in sums.iter_mut().enumerate() {
                let x = slot * S::LANES;
                *sum = weigher.add(*sum, weights, weigher.simd.load(before.add(x)), weigher.simd.load(after.add(x)));
            }
        }
    }

    /// The taps at `near + gap` and then at `near`. The compiler sees which of their loads are the same.
    #[inline(always)]
    unsafe fn add_pair<const A: usize>(self, sums: &mut [S::Vector; A], near: usize, gap: usize) {
        let Self { weigher, at } = self;
        let simd = weigher.simd;
        keep_loads_apart();
        // SAFETY: the caller's promise.
        unsafe {
            let (far_weights, near_weights) = (weigher.at(near + gap), weigher.at(near));
            for (slot, sum) in sums.iter_mut().enumerate() {
                let (before, after) = (at.sub(near).add(slot * S::LANES), at.add(near).add(slot * S::LANES));
                *sum = weigher.add(*sum, far_weights, simd.load(before.sub(gap)), simd.load(after.add(gap)));
                *sum = weigher.add(*sum, near_weights, simd.load(before), simd.load(after));
            }
        }
    }
}
