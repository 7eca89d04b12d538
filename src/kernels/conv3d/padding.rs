//! Copying rows of the input, with whatever lies beyond its edges.

use std::ops::Range;

use super::stencil::Geometry;
use super::tiling::Tile;
use crate::kernels::volume::{Rows, Scale};
use crate::runtime::simd::Real;

/// The input that the weights reach from a tile. Its first voxel is what the first weight of the first output reads.
pub(super) struct Padded<'a, T> {
    input: &'a Rows<'a, T>,
    geometry: &'a Geometry,
    cval: T,
    scale: Scale,
    pub shape: [usize; 3],
    /// The position of the first voxel, which may lie outside the volume.
    corner: [isize; 3],
    /// Each run of a row that is read from the volume: where it goes, and which columns it has.
    loads: Vec<(usize, Range<usize>)>,
    /// The values that repeat others of the same row: where each goes, and where it is.
    copies: Vec<(usize, usize)>,
    constants: Vec<usize>,
}

impl<'a, T: Real> Padded<'a, T> {
    pub(super) fn new(input: &'a Rows<'a, T>, geometry: &'a Geometry, cval: T, scale: Scale, tile: &Tile) -> Self {
        let shape = [0, 1, 2].map(|axis| tile[axis].len() + geometry.taps[axis] - 1);
        let corner = [0, 1, 2].map(|axis| tile[axis].start as isize - geometry.before[axis] as isize);
        let (width, channels) = (geometry.shape[2], geometry.channels);
        let inside = corner[2].max(0) as usize..width.min((corner[2] + shape[2] as isize) as usize);
        let first = (inside.start as isize - corner[2]) as usize;
        let (mut loads, mut copies, mut constants) = (vec![(first, inside.clone())], Vec::new(), Vec::new());
        for place in (0..first).chain(first + inside.len()..shape[2]) {
            let position = corner[2] + place as isize;
            let pixel = geometry.modes[2].index(position.div_euclid(channels as isize), width / channels);
            match pixel.map(|pixel| pixel * channels + position.rem_euclid(channels as isize) as usize) {
                None => constants.push(place),
                Some(x) if inside.contains(&x) => copies.push((place, first + x - inside.start)),
                Some(x) => match loads.last_mut() {
                    Some((start, run)) if (*start + run.len(), run.end) == (place, x) => run.end += 1,
                    _ => loads.push((place, x..x + 1)),
                },
            }
        }
        Self { input, geometry, cval, scale, shape, corner, loads, copies, constants }
    }

    /// Copies row `y` of plane `z` to the start of `row`.
    ///
    /// # Safety
    /// The input is a volume of the geometry's shape, and nothing writes it during the call.
    #[inline]
    pub(super) unsafe fn copy_row(&self, z: usize, y: usize, row: &mut [T]) {
        let row = &mut row[..self.shape[2]];
        if let Some((z, y)) = self.index(0, z).zip(self.index(1, y)) {
            for (start, run) in &self.loads {
                // SAFETY: the run lies within a row of the volume.
                unsafe { self.input.load(self.input.row(z, y), run.start, &mut row[*start..][..run.len()]) };
            }
            self.copies.iter().for_each(|&(to, from)| row[to] = row[from]);
            self.constants.iter().for_each(|&to| row[to] = self.cval);
        } else {
            row.fill(self.cval);
        }
        self.scale.apply(row);
    }

    /// The addresses of the input of plane `z`, if they are contiguous.
    pub(super) fn addresses(&self, z: usize) -> Range<usize> {
        let [_, height, width] = self.geometry.shape;
        let Some(z) = self.index(0, z).filter(|_| self.loads[0].1.len() == width) else { return 0..0 };
        let address = |y: isize| self.input.row(z, y.clamp(0, height as isize) as usize);
        address(self.corner[1])..address(self.corner[1] + self.shape[1] as isize)
    }

    #[inline]
    fn index(&self, axis: usize, place: usize) -> Option<usize> {
        self.geometry.modes[axis].index(self.corner[axis] + place as isize, self.geometry.shape[axis])
    }
}
