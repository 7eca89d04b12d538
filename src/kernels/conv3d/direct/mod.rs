//! The direct method.
//!
//! A task sweeps through the planes of its tile. It keeps padded copies of the input planes that the weights reach, in
//! a ring, so that the inner loop (`registers`) knows nothing of edges or of the volume's type.

mod program;
mod registers;

use program::Program;
pub(super) use registers::{ACCUMULATORS, MAX_UNROLL};
use registers::{Band, RegisterTile, Target};

use super::engine::TileMethod;
use super::error_bound;
use super::padding::Padded;
use super::settings::Settings;
use super::stencil::{Geometry, Stencil};
use super::tiling::{Tile, Tiling};
use crate::base::error::Result;
use crate::kernels::volume::{Rows, Scale, pitch_for, with_scratch};
use crate::runtime::parallel::PassTimer;
use crate::runtime::simd::{LINE, Prefetcher, Real, finish_streaming};

/// Tiles start at multiples of this many columns, which keeps them as well aligned as their rows.
const COLUMN_UNIT: usize = 64;

pub(super) struct Direct<T> {
    geometry: Geometry,
    cval: T,
    program: Program<T>,
    registers: RegisterTile<T>,
    settings: Settings,
}

impl<T: Real> Direct<T> {
    pub(super) fn new(stencil: &Stencil, settings: Settings) -> Self {
        let (program, registers) = (Program::new(stencil, settings.unroll), RegisterTile::new(&settings));
        Self { geometry: stencil.geometry, cval: stencil.cval(), program, registers, settings }
    }

    /// # Safety
    /// As for [`TileMethod::run`]. With `Scale::Down`, an earlier sweep has written the tile of the output.
    #[inline(never)]
    unsafe fn sweep(&self, tile: &Tile, [input, output]: [&Rows<'_, T>; 2], scale: Scale) -> Result<()> {
        let padded = Padded::new(input, &self.geometry, self.cval, scale, tile);
        let RegisterTile { rows: band_rows, lanes, .. } = self.registers;
        let ([slots, reach_y, reach_x], [_, height, width]) = (self.geometry.taps, tile.clone().map(|side| side.len()));
        let (bands, vectors) = (height.div_ceil(band_rows), width.div_ceil(lanes));
        let pitch = pitch_for::<T>(vectors * lanes + reach_x - 1);
        let plane = ((bands * band_rows + reach_y - 1) | 1) * pitch;
        let sums_pitch = pitch_for::<T>(vectors * lanes);
        let len = slots * plane + self.program.levels * band_rows * sums_pitch;
        let stream = self.settings.stream && scale != Scale::Down;
        // Whole vectors that need no conversion go straight from the registers to the output.
        let width_in_bytes = output.offset(2, self.geometry.shape[2]);
        let is_aligned = ((output.start + output.offset(2, tile[2].start)) | width_in_bytes).is_multiple_of(LINE);
        let is_plain =
            output.is_plain() && scale == Scale::One && width.is_multiple_of(lanes) && (is_aligned || !stream);

        with_scratch(len, |scratch: &mut [T]| {
            let mut timer = PassTimer::start();
            if timer.poisons() {
                scratch[..len].fill(T::from_f64(f64::NAN));
            }
            let (ring, sums) = scratch[..len].split_at_mut(slots * plane);
            // Whole register tiles stick out of the tile. What an earlier task left there could look like an overflow.
            for (y, row) in ring.chunks_mut(plane).flat_map(|plane| plane.chunks_mut(pitch).enumerate()) {
                row[if y < padded.shape[1] { padded.shape[2] } else { 0 }..].fill(T::NEUTRAL);
            }
            let copy_rows = |ring: &mut [T], z: usize, rows: std::ops::Range<usize>| {
                // SAFETY: the input has the geometry's shape, and nothing writes it.
                rows.for_each(|y| unsafe { padded.copy_row(z, y, &mut ring[z % slots * plane + y * pitch..]) });
            };
            (0..slots - 1).for_each(|z| copy_rows(ring, z, 0..padded.shape[1]));
            let copy_out = |sums: &mut [T], band: Option<[usize; 2]>| {
                let Some([z, y]) = band else { return };
                for (y, results) in (y..height).zip(sums.chunks_mut(sums_pitch).take(band_rows)) {
                    let place = [output.row(tile[0].start + z, tile[1].start + y), tile[2].start];
                    // SAFETY: the row is in the tile, which an earlier sweep has written if this one scales down.
                    unsafe { output.finish(&mut results[..width], place, scale, error_bound(size_of::<T>()), stream) };
                }
            };
            let (mut offsets, mut finished) = (Vec::new(), None);
            for z in 0..tile[0].len() {
                self.program.offsets(|tap| (z + tap) % slots * plane, pitch, &mut offsets);
                let (newest, mut copied) = (z + slots - 1, 0);
                let mut prefetcher =
                    self.prefetcher(&padded, newest, input.offset(1, 2 * band_rows + reach_y), bands * vectors);
                for y in (0..height).step_by(band_rows) {
                    // Rows are copied just before their first use, so that they are still in the first-level cache.
                    let needed = padded.shape[1].min(y + band_rows + reach_y - 1);
                    copy_rows(ring, newest, std::mem::replace(&mut copied, needed)..needed);
                    timer.lap("copy in");
                    // The previous band is stored only now, so that its slow stores overlap the arithmetic below.
                    copy_out(sums, finished);
                    timer.lap("copy out");
                    let start =
                        (output.row(tile[0].start + z, tile[1].start + y) as *mut T).wrapping_add(tile[2].start);
                    let target = Some(Target { start, pitch: self.geometry.shape[2], stream });
                    let target = target.filter(|_| is_plain && y + band_rows <= height);
                    let (input, sums_start) = (ring[y * pitch..].as_ptr(), sums.as_mut_ptr());
                    let band = Band {
                        program: &self.program,
                        offsets: &offsets,
                        input,
                        pitch,
                        sums: sums_start,
                        sums_pitch,
                        vectors,
                        target,
                    };
                    // SAFETY: each slot has room for whole register tiles and the reach of the weights, and `sums` for
                    // each level. A target is whole vectors of the tile's own rows, and is aligned if it is streamed.
                    unsafe { (self.registers.run)(&band, &mut prefetcher) };
                    timer.lap("multiply");
                    finished = target.is_none().then_some([z, y]);
                }
            }
            copy_out(sums, finished);
            if stream {
                finish_streaming();
            }
            true
        })
    }

    /// Fetches the input `lead` bytes before it is copied, from plane `z` on into the next.
    fn prefetcher(&self, padded: &Padded<'_, T>, z: usize, lead: usize, vectors: usize) -> Prefetcher {
        let walk = Prefetcher::ahead(padded.addresses(z), padded.addresses(z + 1), lead);
        if self.settings.prefetch { Prefetcher::over(walk, vectors) } else { Prefetcher::NOTHING }
    }
}

impl<T: Real> TileMethod<T> for Direct<T> {
    fn tiling(&self, region: Tile) -> Tiling {
        let Settings { planes, rows, block, .. } = self.settings;
        Tiling::even(region, [planes, rows, block], [1, self.registers.rows, COLUMN_UNIT])
    }

    unsafe fn run(&self, tile: &Tile, volumes: [&Rows<'_, T>; 2], scale: Scale) -> Result<()> {
        // SAFETY: the arguments are this function's own, and `Scale::Down` is used only for the second sweep.
        scale.or_down(|scale| unsafe { self.sweep(tile, volumes, scale) })
    }
}
