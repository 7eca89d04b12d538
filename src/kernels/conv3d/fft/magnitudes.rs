//! Deciding whether the values of a tile suit a transform.
//!
//! A transform spreads the rounding errors of its largest values over the whole tile. So the tile is cut into blocks,
//! of which the weights' window always covers a whole one. If no block is far smaller than the largest, neither is any
//! window. Blocks of zeros do not count, or else any volume with an empty background would go the direct way.

use std::ops::RangeInclusive;

use crate::kernels::conv3d::stencil::Geometry;
use crate::runtime::simd::Real;

/// How many times larger than the smallest block's largest value the tile's largest may be.
const MAX_CONTRAST: f64 = 4096.0;
/// Within this range, a transform in `f32` neither overflows nor meets denormals. No-data values are often above it.
const ORDINARY: RangeInclusive<f64> = 1e-18..=1e18;

pub(super) struct Magnitudes<T> {
    shape: [usize; 3],
    block: [usize; 3],
    /// For each row of blocks, the largest magnitude in each column, in the planes since the last whole block.
    columns: Vec<T>,
    largest: f64,
    smallest_block: f64,
}

impl<T: Real> Magnitudes<T> {
    /// For a padded tile of `shape`.
    pub(super) fn new(geometry: &Geometry, shape: [usize; 3]) -> Self {
        let mut block = geometry.taps.map(|taps| taps.div_ceil(2));
        // Channels may have different scales, so they do not share blocks.
        if geometry.channels > 1 {
            block[2] = 1;
        }
        let columns = vec![T::from_f64(0.0); shape[1].div_ceil(block[1]) * shape[2]];
        Self { shape, block, columns, largest: 0.0, smallest_block: f64::INFINITY }
    }

    /// Takes in the rows in C order, and returns false as soon as the tile is known not to suit. NaN is not noticed.
    pub(super) fn add_row(&mut self, z: usize, y: usize, row: &[T]) -> bool {
        let ([depth, height, width], block) = (self.shape, self.block);
        for (largest, &value) in self.columns[y / block[1] * width..].iter_mut().zip(row) {
            *largest = larger(*largest, T::from_f64(value.into().abs()));
        }
        let ends_block = (z + 1).is_multiple_of(block[0]);
        if y + 1 == height && (ends_block || z + 1 == depth) {
            for (number, columns) in self.columns.chunks(width).enumerate() {
                let is_whole = ends_block && (number + 1) * block[1] <= height;
                for columns in columns.chunks(block[2]) {
                    let size: f64 = columns.iter().copied().fold(columns[0], larger).into();
                    self.largest = self.largest.max(size);
                    if is_whole && columns.len() == block[2] && size > 0.0 {
                        self.smallest_block = self.smallest_block.min(size);
                    }
                }
            }
            self.columns.fill(T::from_f64(0.0));
        }
        self.largest <= MAX_CONTRAST * self.smallest_block
    }

    /// The verdict after the last row, for weights whose magnitudes sum to `gain`.
    pub(super) fn suit_a_transform(&self, gain: f64) -> bool {
        let is_ordinary = |size: f64| size == 0.0 || ORDINARY.contains(&size);
        [self.largest, gain, self.largest * gain].into_iter().all(is_ordinary)
    }
}

#[inline(always)]
fn larger<T: Real>(a: T, b: T) -> T {
    if b > a { b } else { a }
}
