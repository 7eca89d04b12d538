//! The y and z passes: each tap is a row, so `A` neighbouring output rows use nearly the same inputs.
//!
//! Two windows of `A` rows close in on the centre, one from each side. Moving both by a row costs two loads and
//! yields a pair of taps for all `A` outputs.

use super::{ANY_RADIUS, Prefetcher, SEGMENT, TapWeights, carry};
use crate::kernels::gauss3d::taps::Taps;
use crate::runtime::simd::{Real, Simd, keep_loads_apart, unrolled};

/// Output row `i` is the filter over input rows `i` to `i + 2 * radius`.
///
/// A pass may be called only if there are that many `inputs`, each readable for `width` values from its offset;
/// if each output is writable likewise and overlaps no input; and if `width` is at least one vector.
pub(in super::super) struct Across<'a, T> {
    pub taps: &'a Taps<T>,
    pub inputs: &'a [*const T],
    pub input_offset: usize,
    pub outputs: &'a [*mut T],
    pub output_offset: usize,
    pub width: usize,
    /// The columns done for all rows before moving on, so that their inputs stay in the first-level cache.
    pub block: usize,
}

/// Whether to use `one_by_one`. It needs 8 outputs, and registers for the weights and all the inputs of one output.
pub(super) const fn goes_one_by_one(accumulators: usize, radius: usize, registers: usize) -> bool {
    accumulators == 8 && radius != ANY_RADIUS && 3 * radius + 4 <= registers
}

/// # Safety
/// `panel` meets the conditions on [`Across`], and its number of outputs is a multiple of `A`. The radius is at least
/// 1, and equals `R` unless `R` is `ANY_RADIUS`.
pub(super) unsafe fn run<T: Real, S: Simd<T>, const A: usize, const U: usize, const R: usize, const SYMMETRY: u8>(
    panel: &Across<'_, T>,
    prefetcher: &mut Prefetcher,
) {
    S::enter(
        #[inline(always)]
        |simd| {
            let &Across { taps, inputs, input_offset, outputs, output_offset, width, block } = panel;
            let radius = if R == ANY_RADIUS { taps.radius() } else { R };
            debug_assert!(inputs.len() >= outputs.len() + 2 * radius && outputs.len() % A == 0 && width >= S::LANES);
            let tap_weights = TapWeights::<T, S, SYMMETRY>::new(simd, taps);
            let mut local_prefetcher = *prefetcher;
            let mut resident = [simd.splat(T::NEUTRAL); SEGMENT];
            if const { goes_one_by_one(A, R, S::REGISTERS) } {
                // SAFETY: this branch is compiled only when `R` is the radius, and `distance` is at most `R`.
                unrolled!(distance < R + 1 => { resident[distance] = unsafe { tap_weights.at(distance) }.after });
            }
            let mut start = 0;
            while start < width {
                let end = width.min(start + block);
                for (group, outputs) in outputs.as_chunks::<A>().0.iter().enumerate() {
                    let rows = inputs.as_ptr().wrapping_add(group * A);
                    let last = end - S::LANES;
                    let mut x = start.min(last);
                    loop {
                        // With its halo, a strip reads more than it writes: up to twice as much if the filter is wide.
                        local_prefetcher
                            .advance(A * size_of::<S::Vector>() * if (1..=8).contains(&R) { 3 } else { 4 } / 2);
                        keep_loads_apart();
                        let column = Column { tap_weights, rows, x: input_offset + x };
                        // SAFETY: the group has `A + 2 * radius` input rows, and the vector at `x` ends within the
                        // width.
                        unsafe {
                            if const { goes_one_by_one(A, R, S::REGISTERS) } {
                                column.one_by_one::<A, R>(&resident, outputs, output_offset + x);
                            } else {
                                let sums = column.side_by_side::<A, U, R>(radius);
                                unrolled!(row < A => { simd.store(outputs[row].add(output_offset + x), sums[row]) });
                            }
                        }
                        x += S::LANES;
                        if x > last {
                            if x >= end {
                                break;
                            }
                            // The last vector steps back to end with the row.
                            x = last;
                            keep_loads_apart();
                        }
                    }
                }
                start = end;
            }
            *prefetcher = local_prefetcher;
        },
    );
}

/// The vector at offset `x` of each input row of a group.
#[derive(Clone, Copy)]
struct Column<T, S, const SYMMETRY: u8> {
    tap_weights: TapWeights<T, S, SYMMETRY>,
    rows: *const *const T,
    x: usize,
}

impl<T: Real, S: Simd<T>, const SYMMETRY: u8> Column<T, S, SYMMETRY> {
    /// # Safety
    /// `rows` has an entry at `index`, and that row is readable for one vector at `x`.
    #[inline(always)]
    unsafe fn row(self, index: usize) -> S::Vector {
        // SAFETY: the entry exists, and its row is readable for one vector at `x`.
        unsafe { self.tap_weights.simd.load((*self.rows.add(index)).add(self.x)) }
    }

    /// All `A` outputs advance together, `U` distances in each iteration.
    ///
    /// # Safety
    /// The column has `A + 2 * radius` readable rows. `radius` is that of the weights, is at least 1, and equals `R`
    /// unless `R` is `ANY_RADIUS`.
    #[inline(always)]
    unsafe fn side_by_side<const A: usize, const U: usize, const R: usize>(self, radius: usize) -> [S::Vector; A] {
        let simd = self.tap_weights.simd;
        let nothing = [simd.splat(T::NEUTRAL); A];
        let mut windows = Windows { before: nothing, after: nothing, sums: nothing };
        let mut totals = nothing;
        // SAFETY: the windows start at the first and last rows and only move inwards.
        unsafe {
            for row in 0..A - 1 {
                windows.before[row + 1] = self.row(row);
                windows.after[row] = self.row(2 * radius + row + 1);
            }
            if const { R != ANY_RADIUS } {
                unrolled!(step < R => { windows.close_in(self, R, R - step) });
            } else {
                let mut distance = radius;
                loop {
                    let segment_end = (distance - 1) / SEGMENT * SEGMENT;
                    'segment: loop {
                        unrolled!(_step < U => {
                            windows.close_in(self, radius, distance);
                            distance -= 1;
                            if distance == segment_end {
                                break 'segment;
                            }
                        });
                    }
                    if distance == 0 {
                        break;
                    }
                    carry(simd, &mut totals, &mut windows.sums);
                }
            }
            let centre = self.tap_weights.at(0);
            for row in 0..A {
                let input = if row + 1 < A { windows.before[row + 1] } else { windows.after[A - 2] };
                windows.sums[row] = self.tap_weights.add_centre(windows.sums[row], centre, input);
            }
        }
        if radius > SEGMENT {
            carry(simd, &mut totals, &mut windows.sums);
            return totals;
        }
        windows.sums
    }

    /// A narrow filter keeps its weights in registers, so it finishes each output in turn and loads each row once.
    ///
    /// # Safety
    /// The column has `A + 2 * R` readable rows, and each output is writable for one vector at `x`.
    #[inline(always)]
    unsafe fn one_by_one<const A: usize, const R: usize>(
        self,
        weights: &[S::Vector; SEGMENT],
        outputs: &[*mut T; A],
        x: usize,
    ) {
        let simd = self.tap_weights.simd;
        let mut rows = [simd.splat(T::NEUTRAL); 2 * SEGMENT];
        // SAFETY: the last row read is `A - 1 + 2 * R`, and each output gets one vector at `x`.
        unsafe {
            for (index, row) in rows[..2 * R].iter_mut().enumerate() {
                *row = self.row(index);
            }
            unrolled!(output < A => {
                let centre = output + R;
                rows[centre + R] = self.row(centre + R);
                let mut sum = simd.splat(T::NEUTRAL);
                for step in 0..R {
                    let distance = R - step;
                    let pair = simd.add(rows[centre + distance], rows[centre - distance]);
                    sum = simd.mul_add(pair, weights[distance], sum);
                }
                simd.store(outputs[output].add(x), simd.mul_add(rows[centre], weights[0], sum));
            });
        }
    }
}

/// The running sums of `A` outputs, and their inputs on each side at the distance that was added last.
struct Windows<V, const A: usize> {
    before: [V; A],
    after: [V; A],
    sums: [V; A],
}

impl<V: Copy, const A: usize> Windows<V, A> {
    /// Moves both windows one row towards the centre, and adds the two taps at `distance` to each sum.
    ///
    /// # Safety
    /// `column` has `A + 2 * radius` readable rows, `radius` is that of its weights, and `distance` is in `1..=radius`.
    #[inline(always)]
    unsafe fn close_in<T: Real, S: Simd<T, Vector = V>, const SYMMETRY: u8>(
        &mut self,
        column: Column<T, S, SYMMETRY>,
        radius: usize,
        distance: usize,
    ) {
        for row in 1..A {
            self.before[row - 1] = self.before[row];
            self.after[A - row] = self.after[A - row - 1];
        }
        // Each new row is loaded only when an old one has left its register, so `3 * A` registers are enough.
        // SAFETY: `distance` is in `1..=radius`, so it has a weight and both rows are below `A + 2 * radius`.
        unsafe {
            keep_loads_apart();
            let weights = column.tap_weights.at(distance);
            self.after[0] = column.row(radius + distance);
            for row in 0..A {
                if row == A - 1 {
                    keep_loads_apart();
                    self.before[row] = column.row(radius - distance + row);
                }
                self.sums[row] = column.tap_weights.add(self.sums[row], weights, self.before[row], self.after[row]);
            }
        }
    }
}
