//! The three-dimensional transform of a real tile, made of rustfft's transforms of contiguous lines.
//!
//! Each plane is transformed along x, transposed, and transformed along y. Lines along z are then gathered a few at a
//! time, and go forward, through the multiplication and back while they are in the first-level cache.

use std::sync::Arc;

use num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftNum, FftPlanner};

use crate::kernels::volume::pitch_for;
use crate::runtime::simd::{LINE, Real, prefetch};

/// How many lines are transposed together. They fill whole cache lines on the other side.
const LINES: usize = 16;

pub(super) struct Transform<T> {
    pub sizes: [usize; 3],
    /// Forward and inverse.
    z: [Arc<dyn Fft<T>>; 2],
    y: [Arc<dyn Fft<T>>; 2],
    x: (Arc<dyn RealToComplex<T>>, Arc<dyn ComplexToReal<T>>),
}

impl<T: Real + FftNum> Transform<T> {
    /// The size along x is even.
    pub(super) fn new(sizes: [usize; 3]) -> Self {
        let (mut complex, mut real) = (FftPlanner::new(), RealFftPlanner::new());
        let [z, y] = [sizes[0], sizes[1]].map(|len| [complex.plan_fft_forward(len), complex.plan_fft_inverse(len)]);
        Self { sizes, z, y, x: (real.plan_fft_forward(sizes[2]), real.plan_fft_inverse(sizes[2])) }
    }

    /// The frequencies along x. The others are their mirror images.
    fn frequencies(&self) -> usize {
        self.sizes[2] / 2 + 1
    }

    fn plane_len(&self) -> usize {
        self.frequencies() * self.sizes[1]
    }

    pub(super) fn spectrum_len(&self) -> usize {
        self.sizes[0] * self.plane_len()
    }

    /// The complex numbers in each part of [`Work`].
    fn part_lens(&self) -> [usize; 4] {
        let lines = (LINES.min(self.sizes[1]) * pitch_for::<Complex<T>>(self.frequencies())).max(LINES * self.sizes[0]);
        let spare = self.z.iter().chain(&self.y).map(|fft| fft.get_inplace_scratch_len());
        let spare = spare.fold(self.x.0.get_scratch_len().max(self.x.1.get_scratch_len()), usize::max);
        [self.sizes[0] * pitch_for::<Complex<T>>(self.plane_len()), lines, self.sizes[2] / 2, spare]
            .map(pitch_for::<Complex<T>>)
    }

    pub(super) fn scratch_len(&self) -> usize {
        2 * self.part_lens().iter().sum::<usize>()
    }

    pub(super) fn work<'a>(&'a self, scratch: &'a mut [T]) -> Work<'a, T> {
        let mut rest: &mut [Complex<T>] = bytemuck::cast_slice_mut(&mut scratch[..self.scratch_len()]);
        let [planes, lines, row, spare] = self.part_lens().map(|len| rest.split_off_mut(..len).unwrap_or_default());
        let row = &mut bytemuck::cast_slice_mut(row)[..self.sizes[2]];
        Work { transform: self, pitch: pitch_for::<Complex<T>>(self.plane_len()), planes, lines, row, spare }
    }
}

/// One tile on its way through a transform.
pub(super) struct Work<'a, T> {
    transform: &'a Transform<T>,
    /// The planes lie `pitch` apart. Within a plane, y is the contiguous axis.
    planes: &'a mut [Complex<T>],
    pitch: usize,
    lines: &'a mut [Complex<T>],
    row: &'a mut [T],
    /// The scratch memory of rustfft.
    spare: &'a mut [Complex<T>],
}

impl<T: Real + FftNum> Work<'_, T> {
    /// Transforms the planes of a tile of `shape`, whose rows `fill` writes and which zeros extend to the full size.
    /// It gives up, and returns false, if a value is not finite.
    pub(super) fn forward(&mut self, shape: [usize; 3], fill: &mut dyn FnMut(usize, usize, &mut [T])) -> bool {
        let Transform { sizes: [depth, height, _], y: along_y, x: (along_x, _), .. } = self.transform;
        let (frequencies, zero) = (self.transform.frequencies(), Complex::new(T::zero(), T::zero()));
        let line_pitch = pitch_for::<Complex<T>>(frequencies);
        self.planes[shape[0] * self.pitch..depth * self.pitch].fill(zero);
        for (z, plane) in self.planes.chunks_mut(self.pitch).take(shape[0]).enumerate() {
            for first in (0..*height).step_by(LINES) {
                let count = LINES.min(height - first);
                for (y, line) in (first..first + count).zip(self.lines.chunks_mut(line_pitch)) {
                    let line = &mut line[..frequencies];
                    if y >= shape[1] {
                        line.fill(zero);
                        continue;
                    }
                    let (values, padding) = self.row.split_at_mut(shape[2]);
                    padding.fill(T::zero());
                    fill(z, y, values);
                    along_x.process_with_scratch(self.row, line, self.spare).expect("the lengths are the plan's");
                    // The first frequency is the sum of the row, which any NaN or infinity reaches.
                    if !line[0].re.into().is_finite() {
                        return false;
                    }
                }
                transpose((self.lines, line_pitch), (&mut plane[first..], *height), [count, frequencies]);
            }
            process(&*along_y[0], &mut plane[..frequencies * height], self.spare);
        }
        true
    }

    /// Finishes the transform along z, and lets `change` see each part of the spectrum with the index of its start.
    /// Then it transforms back along z, and keeps this many `planes`.
    pub(super) fn along_z(&mut self, planes: usize, change: &mut dyn FnMut(usize, &mut [Complex<T>])) {
        let (depth, len) = (self.transform.sizes[0], self.transform.plane_len());
        if depth == 1 {
            return change(0, &mut self.planes[..len]);
        }
        for first in (0..len).step_by(LINES) {
            let count = LINES.min(len - first);
            let lines = &mut self.lines[..count * depth];
            transpose((&self.planes[first..], self.pitch), (lines, depth), [depth, count]);
            // The planes lie too far apart for the CPU to see what comes next.
            for next in (0..depth).map(|z| self.planes.as_ptr().wrapping_add(z * self.pitch + first + LINES)) {
                (0..LINES * size_of::<Complex<T>>())
                    .step_by(LINE)
                    .for_each(|at| prefetch(next.cast::<u8>().wrapping_add(at)));
            }
            process(&*self.transform.z[0], lines, self.spare);
            change(first * depth, lines);
            if planes > 0 {
                process(&*self.transform.z[1], lines, self.spare);
                transpose((lines, depth), (&mut self.planes[first..], self.pitch), [count, planes]);
            }
        }
    }

    /// Transforms the planes back, and hands the rows of the corner of this `shape` to `store`.
    pub(super) fn inverse(&mut self, shape: [usize; 3], store: &mut dyn FnMut(usize, usize, &mut [T])) {
        let Transform { sizes: [_, height, _], y: along_y, x: (_, along_x), .. } = self.transform;
        let frequencies = self.transform.frequencies();
        let line_pitch = pitch_for::<Complex<T>>(frequencies);
        for (z, plane) in self.planes.chunks_mut(self.pitch).take(shape[0]).enumerate() {
            process(&*along_y[1], &mut plane[..frequencies * height], self.spare);
            for first in (0..shape[1]).step_by(LINES) {
                let count = LINES.min(shape[1] - first);
                transpose((&plane[first..], *height), (self.lines, line_pitch), [frequencies, count]);
                for (y, line) in (first..first + count).zip(self.lines.chunks_mut(line_pitch)) {
                    // These two are real but for rounding, which realfft would take for a mistake.
                    (line[0].im, line[frequencies - 1].im) = (T::zero(), T::zero());
                    let outcome = along_x.process_with_scratch(&mut line[..frequencies], self.row, self.spare);
                    outcome.expect("the lengths are the plan's");
                    store(z, y, &mut self.row[..shape[2]]);
                }
            }
        }
    }
}

fn process<T: FftNum>(fft: &dyn Fft<T>, lines: &mut [Complex<T>], spare: &mut [Complex<T>]) {
    if fft.len() > 1 {
        fft.process_with_scratch(lines, spare);
    }
}

/// Copies `rows` by `columns` values, so that rows become columns. Each side comes with the pitch of its own rows.
fn transpose<V: Copy>(
    (from, from_pitch): (&[V], usize),
    (to, to_pitch): (&mut [V], usize),
    [rows, columns]: [usize; 2],
) {
    assert!(from.len() >= (rows - 1) * from_pitch + columns && to.len() >= (columns - 1) * to_pitch + rows);
    // SAFETY: the assertion covers the largest index on each side.
    let mut copy = |row: usize, column: usize| unsafe {
        *to.get_unchecked_mut(column * to_pitch + row) = *from.get_unchecked(row * from_pitch + column);
    };
    // The inner loop runs along the side whose lines lie far apart, so that each of its cache lines is visited once.
    match (rows, columns) {
        (LINES, _) => (0..columns).for_each(|column| (0..LINES).for_each(|row| copy(row, column))),
        (_, LINES) => (0..rows).for_each(|row| (0..LINES).for_each(|column| copy(row, column))),
        _ => (0..rows).for_each(|row| (0..columns).for_each(|column| copy(row, column))),
    }
}
