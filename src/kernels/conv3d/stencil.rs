//! A problem rearranged so that its rows are long. The direct method and the FFT both compute this form.

use super::problem::Problem;
use crate::kernels::volume::Mode;
use crate::runtime::simd::Real;

/// A last axis up to this long, along which the weights have length 1, is merged into the axis before it.
const MAX_CHANNELS: usize = 16;

/// The fields of [`Problem`], in the new arrangement. No voxel moves in memory.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub shape: [usize; 3],
    pub taps: [usize; 3],
    pub before: [usize; 3],
    pub modes: [Mode; 3],
    /// A row holds this many interleaved signals, such as colours, so its taps lie this far apart.
    pub channels: usize,
}

impl Geometry {
    pub(super) fn of(problem: &Problem) -> Self {
        let axes =
            (0..3).map(|axis| (problem.shape[axis], problem.taps[axis], problem.before[axis], problem.modes[axis]));
        let mut axes: Vec<_> = axes.filter(|&(len, taps, ..)| (len, taps) != (1, 1)).collect();
        let mut channels = 1;
        while let [.., _, (len @ 1.., 1, ..)] = axes[..]
            && channels * len <= MAX_CHANNELS
        {
            channels *= len;
            axes.pop();
        }
        if let Some((len, taps, before, _)) = axes.last_mut() {
            (*len, *taps, *before) = (*len * channels, (*taps - 1) * channels + 1, *before * channels);
        }
        let mut geometry = Self { shape: [1; 3], taps: [1; 3], before: [0; 3], modes: [Mode::Nearest; 3], channels };
        for (axis, values) in (0..3).rev().zip(axes.into_iter().rev()) {
            (geometry.shape[axis], geometry.taps[axis], geometry.before[axis], geometry.modes[axis]) = values;
        }
        geometry
    }
}

pub(super) struct Stencil<'a> {
    pub geometry: Geometry,
    problem: &'a Problem,
}

impl<'a> Stencil<'a> {
    pub(super) fn of(problem: &'a Problem) -> Self {
        Self { geometry: Geometry::of(problem), problem }
    }

    pub(super) fn weight(&self, [z, y, x]: [usize; 3]) -> f64 {
        let Geometry { taps, channels, .. } = self.geometry;
        let row = (z * taps[1] + y) * taps[2].div_ceil(channels);
        if x % channels == 0 { self.problem.weights[row + x / channels] } else { 0.0 }
    }

    pub(super) fn gain(&self) -> f64 {
        self.problem.gain()
    }

    pub(super) fn cval<T: Real>(&self) -> T {
        T::from_f64(self.problem.cval)
    }
}
