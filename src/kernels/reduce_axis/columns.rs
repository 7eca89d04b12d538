//! The inner loops: reducing neighbouring columns side by side.
#![allow(clippy::needless_range_loop)]

use super::fold::Fold;
use super::problem::Problem;
use super::tasks::{LEAF, Tasks};
use crate::runtime::simd::{LINE, Lanes, prefetch};

pub(super) const UNROLLS: [usize; 2] = [1, 4];
/// The input is prefetched at least this many bytes before its use.
pub(super) const AHEAD: usize = 4096;
/// The columns between two rounds of prefetches.
const CHUNK: usize = 64;

/// The working memory of one task.
pub(super) struct Columns<F: Fold> {
    fold: F,
    unroll: usize,
    joined: usize,
    /// The distance between the rows of the array.
    inner: usize,
    partials: Vec<F::Partial>,
    /// Rows of the subtrees that wait for a partner, one for each bit that is set in the number of finished leaves.
    stack: Vec<F::Wide>,
}

impl<F: Fold> Columns<F> {
    pub(super) fn new(fold: F, tasks: &Tasks, unroll: usize) -> Self {
        Self { fold, unroll, joined: tasks.joined, inner: tasks.problem.inner, partials: Vec::new(), stack: Vec::new() }
    }

    /// Reduces this many `rows` from the start of `values`, and as many columns as there are `results`.
    #[inline(always)]
    pub(super) fn reduce<S: Lanes>(&mut self, values: &[F::Value], rows: usize, results: &mut [F::Wide]) {
        let width = results.len();
        let (wide, pitch, whole_rows) = (width * self.joined, self.inner * self.joined, rows >> self.joined.ilog2());
        let rest = (rows & (self.joined - 1)) * width;
        let leaves = (whole_rows + usize::from(rest > 0)).div_ceil(LEAF).max(1);
        let levels = leaves.ilog2() as usize + 1;
        self.partials.resize(wide, F::EMPTY);
        self.stack.resize(self.stack.len().max(levels * width + wide), F::widen(F::EMPTY));
        for leaf in 0..leaves {
            self.partials.fill(F::EMPTY);
            let (mut row, is_last) = (leaf * LEAF, leaf + 1 == leaves);
            let end = (whole_rows + usize::from(rest > 0)).min(row + LEAF);
            while row < end {
                let values = &values[row * pitch..];
                // Portable code is slow to compile and rarely run, so it takes one row at a time.
                row += if const { !S::PORTABLE } && self.unroll.min(whole_rows.min(end) - row) >= 4 {
                    take_rows::<F, 4>(self.fold, &mut self.partials, values, pitch)
                } else {
                    take_rows::<F, 1>(
                        self.fold,
                        &mut self.partials[..if row < whole_rows { wide } else { rest }],
                        values,
                        pitch,
                    )
                };
            }
            let (top, is_alone) = (leaf.count_ones() as usize, leaves * self.joined == 1);
            let totals = if is_alone { &mut *results } else { &mut self.stack[top * width..][..wide] };
            for (total, &partial) in totals.iter_mut().zip(&self.partials) {
                *total = F::widen(partial);
            }
            if is_alone {
                return;
            }
            for halving in 0..self.joined.ilog2() {
                merge_halves::<F>(&mut self.stack[top * width..][..wide >> halving]);
            }
            let lowest = if is_last { 0 } else { top - leaf.trailing_ones() as usize };
            for level in (lowest..top).rev() {
                merge_halves::<F>(&mut self.stack[level * width..][..2 * width]);
            }
        }
        results.copy_from_slice(&self.stack[..width]);
    }
}

/// Reduces whole slabs of few values, as many as there are `results` for. Each result is one leaf.
#[inline(always)]
pub(super) fn reduce_few<F: Fold>(fold: F, values: &[F::Value], problem: &Problem, results: &mut [F::Wide]) {
    let Problem { len, inner, .. } = *problem;
    let (mut slab, mut column) = (0, 0);
    for result in results {
        let (mut partial, mut at) = (F::EMPTY, slab + column);
        slab += len * inner;
        while at < slab {
            partial = fold.take(partial, values[at]);
            at += inner;
        }
        *result = F::widen(partial);
        (slab, column) = if column + 1 == inner { (slab, 0) } else { (slab - len * inner, column + 1) };
    }
}

/// Takes `N` rows into `partials`, from top to bottom, and returns `N`.
#[inline(always)]
fn take_rows<F: Fold, const N: usize>(
    fold: F,
    partials: &mut [F::Partial],
    values: &[F::Value],
    pitch: usize,
) -> usize {
    let values = &values[..(N - 1) * pitch + partials.len()];
    let ahead = (N * pitch).max(AHEAD / size_of::<F::Value>());
    let (chunks, rest) = partials.as_chunks_mut::<CHUNK>();
    // SAFETY: the last row ends with the slice, and no column lies past the partials.
    let value = |row: usize, column: usize| unsafe { *values.get_unchecked(row * pitch + column) };
    for (number, chunk) in chunks.iter_mut().enumerate() {
        let mut partials = *chunk;
        for row in 0..N {
            let next = values.as_ptr().wrapping_add(ahead + row * pitch + number * CHUNK).cast::<u8>();
            (0..CHUNK * size_of::<F::Value>() / LINE).for_each(|line| prefetch(next.wrapping_add(line * LINE)));
            for column in 0..CHUNK {
                partials[column] = fold.take(partials[column], value(row, number * CHUNK + column));
            }
        }
        *chunk = partials;
    }
    for (column, partial) in rest.iter_mut().enumerate() {
        for row in 0..N {
            *partial = fold.take(*partial, value(row, chunks.len() * CHUNK + column));
        }
    }
    N
}

#[inline(always)]
fn merge_halves<F: Fold>(both: &mut [F::Wide]) {
    let (left, right) = both.split_at_mut(both.len() / 2);
    merge::<F>(left, right);
}

#[inline(always)]
pub(super) fn merge<F: Fold>(left: &mut [F::Wide], right: &[F::Wide]) {
    for (left, &right) in left.iter_mut().zip(right) {
        *left = F::merge(*left, right);
    }
}
