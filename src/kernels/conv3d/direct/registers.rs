//! The inner loop: a tile of `R` rows by `V` vectors of sums, which stay in registers.
//!
//! A run of `L` weights along y reads `R + L - 1` input rows for `R * L` multiply-adds, so each load serves several.
#![allow(clippy::needless_range_loop)]

use super::program::Program;
use crate::kernels::conv3d::settings::Settings;
use crate::runtime::simd::{Prefetcher, Real, Simd, WithSimd, keep_loads_apart, keep_rolled, unrolled};

/// The rows of a register tile.
pub(in super::super) const ACCUMULATORS: [usize; 4] = [1, 4, 6, 8];
/// The longest run. With 8 rows and one input, its weights fill 16 registers.
pub(in super::super) const MAX_UNROLL: usize = 7;

/// The rows of one register tile, across the whole width of a task.
///
/// It may be run only if, from each offset, `input` is readable for `vectors` vectors in as many rows as the register
/// tile and that run reach. For each level of the program, `sums` must have the tile's rows, apart from the input.
pub(super) struct Band<'a, T> {
    pub program: &'a Program<T>,
    /// One for each run.
    pub offsets: &'a [usize],
    pub input: *const T,
    pub pitch: usize,
    pub sums: *mut T,
    pub sums_pitch: usize,
    pub vectors: usize,
    /// Without one, the results are left at level 0.
    pub target: Option<Target<T>>,
}

/// Rows that are writable for the whole band. With `stream` they are aligned, and `finish_streaming` follows.
#[derive(Clone, Copy)]
pub(super) struct Target<T> {
    pub start: *mut T,
    pub pitch: usize,
    pub stream: bool,
}

pub(super) struct RegisterTile<T> {
    pub run: unsafe fn(&Band<'_, T>, &mut Prefetcher),
    pub rows: usize,
    pub lanes: usize,
}

impl<T: Real> RegisterTile<T> {
    pub(super) fn new(settings: &Settings) -> Self {
        T::dispatch(settings.execution.isa, Choose(settings.accumulators))
    }

    fn of<S: Simd<T>, const R: usize, const V: usize>() -> Self {
        Self { run: run::<T, S, R, V>, rows: R, lanes: S::LANES }
    }
}

struct Choose(usize);

impl<T: Real> WithSimd<T> for Choose {
    type Output = RegisterTile<T>;

    /// Each height gets the most vectors that leave room for the weights. Portable code is rarely run, so it has one.
    fn with<S: Simd<T>>(self) -> RegisterTile<T> {
        if const { !S::FUSED } {
            RegisterTile::of::<S, 4, 2>()
        } else if self.0 == 1 {
            RegisterTile::of::<S, 1, 8>()
        } else if const { S::REGISTERS > 16 } {
            match self.0 {
                4 => RegisterTile::of::<S, 4, 4>(),
                6 => RegisterTile::of::<S, 6, 3>(),
                _ => RegisterTile::of::<S, 8, 2>(),
            }
        } else {
            match self.0 {
                4 => RegisterTile::of::<S, 4, 2>(),
                6 => RegisterTile::of::<S, 6, 2>(),
                _ => RegisterTile::of::<S, 8, 1>(),
            }
        }
    }
}

/// # Safety
/// See [`Band`].
unsafe fn run<T: Real, S: Simd<T>, const R: usize, const V: usize>(band: &Band<'_, T>, prefetcher: &mut Prefetcher) {
    S::enter(
        #[inline(always)]
        |simd| {
            let mut vector = 0;
            // SAFETY: each tile ends within the band's vectors.
            unsafe {
                while vector + V <= band.vectors {
                    (0..V).for_each(|_| prefetcher.advance(R * size_of::<S::Vector>() * 5 / 4));
                    tile::<T, S, R, V>(simd, band, vector * S::LANES);
                    vector += V;
                }
                while const { V > 1 } && vector < band.vectors {
                    prefetcher.advance(R * size_of::<S::Vector>() * 5 / 4);
                    tile::<T, S, R, 1>(simd, band, vector * S::LANES);
                    vector += 1;
                }
            }
        },
    );
}

/// # Safety
/// See [`Band`]. `V` vectors from column `x` lie within it.
#[inline(always)]
unsafe fn tile<T: Real, S: Simd<T>, const R: usize, const V: usize>(simd: S, band: &Band<'_, T>, x: usize) {
    let &Band { program, offsets, input, pitch, sums: levels, sums_pitch, .. } = band;
    let (mut weights, mut offsets, mut first) = (program.weights.as_ptr(), offsets.as_ptr(), 0);
    for segment in &program.segments {
        let mut sums = [[simd.splat(T::from_f64(0.0)); V]; R];
        // SAFETY: each run has an offset and its weights, and the band has room for each run, level and result.
        unsafe {
            for &(len, count) in &program.runs[first..segment.end] {
                macro_rules! add_runs {
                    ($len:expr) => {
                        for _ in 0..count {
                            add_run::<T, S, R, V, $len>(simd, &mut sums, input.add(*offsets + x), pitch, weights);
                            (weights, offsets) = (weights.add($len), offsets.add(1));
                            keep_rolled();
                        }
                    };
                }
                match len {
                    1 => add_runs!(1),
                    2 => add_runs!(2),
                    3 => add_runs!(3),
                    4 => add_runs!(4),
                    5 => add_runs!(5),
                    6 => add_runs!(6),
                    _ => add_runs!(MAX_UNROLL),
                }
            }
            let level = |level: usize| levels.add(level * R * sums_pitch + x);
            for earlier in segment.levels.clone().rev().map(level) {
                for row in 0..R {
                    for slot in 0..V {
                        sums[row][slot] =
                            simd.add(simd.load(earlier.add(row * sums_pitch + slot * S::LANES)), sums[row][slot]);
                    }
                }
            }
            first = segment.end;
            let Target { start, pitch, stream } = match band.target {
                Some(target) if first == program.runs.len() => Target { start: target.start.add(x), ..target },
                _ => Target { start: level(segment.levels.start), pitch: sums_pitch, stream: false },
            };
            for row in 0..R {
                for slot in 0..V {
                    let to = start.add(row * pitch + slot * S::LANES);
                    if stream { simd.stream(to, sums[row][slot]) } else { simd.store(to, sums[row][slot]) }
                }
            }
        }
    }
}

/// # Safety
/// `L` weights are readable, and so are `V` vectors in `R + L - 1` rows from `at`.
#[inline(always)]
unsafe fn add_run<T: Real, S: Simd<T>, const R: usize, const V: usize, const L: usize>(
    simd: S,
    sums: &mut [[S::Vector; V]; R],
    at: *const T,
    pitch: usize,
    weights: *const T,
) {
    // SAFETY: that many weights are readable.
    let weights = unsafe { &*weights.cast::<[T; L]>() };
    let (mut inputs, mut resident) = (sums[0], [sums[0][0]; L]);
    let fit = const { R * V + V + L <= S::REGISTERS };
    for tap in 0..if fit { L } else { 0 } {
        resident[tap] = simd.splat(weights[tap]);
    }
    unrolled!(input_row < R + L - 1 => {
        keep_loads_apart();
        for slot in 0..V {
            // SAFETY: this is one of the readable rows.
            inputs[slot] = unsafe { simd.load(at.add(input_row * pitch + slot * S::LANES)) };
        }
        for row in (input_row + 1).saturating_sub(L)..R.min(input_row + 1) {
            // If the weights do not fit in the registers that are left, loading them again is quicker than spilling.
            let weight = if fit { resident[input_row - row] } else { simd.splat(weights[input_row - row]) };
            for slot in 0..V {
                sums[row][slot] = simd.pinned(simd.mul_add(inputs[slot], weight, sums[row][slot]));
            }
        }
    });
}
