//! Deciding whether the values of a tile suit a transform.
//!
//! A transform spreads the rounding errors of its largest values over the whole tile. That harms the rest only if those
//! values are of another order, as no-data values are. So the tile is cut into blocks, of which the weights' window
//! always covers a whole one, and it is refused if a wide gap separates the largest blocks from smaller ones.
//! Values that fade gradually are the data's own range, and blocks of zeros do not count.

use crate::kernels::conv3d::stencil::Geometry;
use crate::kernels::conv3d::{HUGE, error_bound};
use crate::runtime::simd::Real;

/// Blocks within this many powers of two of the largest are of its order.
const SAME_ORDER: usize = 12;
/// Values fade gradually if they fall by `FADE` powers of two, with no step larger than `STEP`.
const FADE: usize = 16;
const STEP: usize = 8;

pub(super) struct Magnitudes<T> {
    shape: [usize; 3],
    block: [usize; 3],
    /// For each row of blocks, the largest magnitude in each column, in the planes since the last whole block.
    columns: Vec<T>,
    largest: f64,
    /// Whether the largest value of some whole block has each exponent of `f64`. Zero has the first.
    exponents: Vec<bool>,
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
        Self { shape, block, columns, largest: 0.0, exponents: vec![false; exponent(f64::INFINITY) + 1] }
    }

    /// Takes in the rows in C order. NaN is not noticed.
    pub(super) fn add_row(&mut self, z: usize, y: usize, row: &[T]) {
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
                    self.exponents[exponent(size)] |= is_whole && columns.len() == block[2];
                }
            }
            self.columns.fill(T::from_f64(0.0));
        }
    }

    /// The verdict after the last row, for weights whose magnitudes sum to `gain`.
    pub(super) fn suit_a_transform(&self, gain: f64) -> bool {
        // Within this range a transform neither overflows nor meets denormals.
        let range = 10.0 * T::SMALLEST_NORMAL.into().sqrt()..=HUGE;
        let is_in_range =
            [self.largest, gain, self.largest * gain].iter().all(|size| *size == 0.0 || range.contains(size));
        // How many powers of two each size of block lies below the largest value, from the top down.
        let top = exponent(self.largest);
        let mut depths = (1..=top).rev().filter(|&exponent| self.exponents[exponent]).map(|exponent| top - exponent);
        let faded = depths.clone().fold(0, |reached, depth| if depth <= reached + STEP { depth } else { reached });
        is_in_range && (faded >= FADE || depths.all(|depth| depth <= faded.max(SAME_ORDER)))
    }

    /// If the tile has a block of zeros, the size below which a result may be a zero with rounding errors.
    pub(super) fn noise(&self, gain: f64) -> Option<T> {
        self.exponents[0].then(|| T::from_f64(error_bound(size_of::<T>()) / 10.0 * gain * self.largest))
    }
}

fn exponent(size: f64) -> usize {
    (size.to_bits() >> (f64::MANTISSA_DIGITS - 1)) as usize
}

#[inline(always)]
fn larger<T: Real>(a: T, b: T) -> T {
    if b > a { b } else { a }
}
