//! The method of fast Fourier transforms, by overlap-save.
//!
//! A task pads its tile by the reach of the weights, transforms it, multiplies it by the weights' spectrum, and keeps
//! the part of the inverse transform that did not wrap around. So the memory is one spectrum, and one tile a thread.

mod magnitudes;
mod sizes;
mod transform;

use magnitudes::Magnitudes;
use num_complex::Complex;
use rustfft::FftNum;
pub(super) use sizes::{MAX_TILE, cycles_per_voxel, usual_tile};
use transform::Transform;

use super::direct::Direct;
use super::engine::TileMethod;
use super::padding::Padded;
use super::settings::Settings;
use super::stencil::{Geometry, Stencil};
use super::tiling::{Tile, Tiling};
use crate::base::error::{Error, Result};
use crate::kernels::volume::{Rows, Scale, with_scratch};
use crate::runtime::parallel::PassTimer;
use crate::runtime::simd::{Real, finish_streaming};

pub(super) struct Fft<T> {
    geometry: Geometry,
    cval: T,
    gain: f64,
    transform: Transform<T>,
    /// What multiplying by makes the correlation, in the order of [`Transform::along_z`].
    spectrum: Vec<Complex<T>>,
    /// For the tiles that a transform would spoil.
    direct: Direct<T>,
    stream: bool,
}

impl<T: Real + FftNum> Fft<T> {
    pub(super) fn new(stencil: &Stencil, direct: Direct<T>, settings: Settings) -> Result<Self> {
        let geometry = stencil.geometry;
        let transform = Transform::new(sizes::of_tile(&geometry, settings.tile).sizes);
        let points = transform.sizes.iter().product::<usize>() as f64;
        let mut spectrum = Vec::new();
        let refusal = |_| Error::failed("could not allocate memory for the spectrum of the weights");
        spectrum.try_reserve_exact(transform.spectrum_len()).map_err(refusal)?;
        with_scratch(transform.scratch_len(), |scratch| {
            let mut work = transform.work(scratch);
            work.forward(geometry.taps, &mut |z, y, row| {
                let weight = |x: usize| <T as Real>::from_f64(stencil.weight([z, y, x]) / points);
                row.iter_mut().enumerate().for_each(|(x, value)| *value = weight(x));
            });
            work.along_z(0, &mut |_, values| spectrum.extend(values.iter().map(Complex::conj)));
            true
        })?;
        Ok(Self {
            geometry,
            cval: stencil.cval(),
            gain: stencil.gain(),
            transform,
            spectrum,
            direct,
            stream: settings.stream,
        })
    }

    /// Computes `tile` and returns true, or leaves the output alone if the input does not suit a transform.
    ///
    /// # Safety
    /// As for [`TileMethod::run`].
    unsafe fn try_tile(&self, tile: &Tile, [input, output]: [&Rows<'_, T>; 2], scratch: &mut [T]) -> bool {
        let mut timer = PassTimer::start();
        if timer.poisons() {
            scratch.fill(<T as Real>::from_f64(f64::NAN));
        }
        let padded = Padded::new(input, &self.geometry, self.cval, Scale::One, tile);
        let (mut work, mut magnitudes) = (self.transform.work(scratch), Magnitudes::new(&self.geometry, padded.shape));
        let is_finite = work.forward(padded.shape, &mut |z, y, row| {
            // SAFETY: the input has the geometry's shape, and nothing writes it.
            unsafe { padded.copy_row(z, y, row) };
            magnitudes.add_row(z, y, row);
        });
        timer.lap("forward");
        if !(is_finite && magnitudes.suit_a_transform(self.gain)) {
            return false;
        }
        work.along_z(tile[0].len(), &mut |start, values| {
            values.iter_mut().zip(&self.spectrum[start..]).for_each(|(value, factor)| *value = *value * factor);
        });
        timer.lap("along z");
        let noise = magnitudes.noise(self.gain);
        work.inverse(tile.clone().map(|side| side.len()), &mut |z, y, row| {
            // An empty background stays empty.
            if let Some(noise) = noise {
                row.iter_mut().for_each(|value| *value = if value.abs() < noise { T::zero() } else { *value });
            }
            // SAFETY: the row is in the tile, and `finish_streaming` follows.
            unsafe { output.store(row, output.row(tile[0].start + z, tile[1].start + y), tile[2].start, self.stream) };
        });
        finish_streaming();
        timer.lap("inverse");
        true
    }
}

impl<T: Real + FftNum> TileMethod<T> for Fft<T> {
    fn tiling(&self, region: Tile) -> Tiling {
        Tiling::new(region, [0, 1, 2].map(|axis| self.transform.sizes[axis] + 1 - self.geometry.taps[axis]))
    }

    unsafe fn run(&self, tile: &Tile, volumes: [&Rows<'_, T>; 2], scale: Scale) -> Result<()> {
        let mut is_done = false;
        with_scratch(self.transform.scratch_len(), |scratch| {
            // SAFETY: the arguments are this function's own.
            is_done = unsafe { self.try_tile(tile, volumes, scratch) };
            true
        })?;
        if is_done {
            return Ok(());
        }
        let parts = self.direct.tiling(tile.clone());
        // SAFETY: the parts lie within the tile.
        (0..parts.len()).try_for_each(|part| unsafe { self.direct.run(&parts.tile(part), volumes, scale) })
    }
}
