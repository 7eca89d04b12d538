//! Arrays whose element type is known only at run time.

use std::path::Path;

use bytemuck::{cast_slice, cast_slice_mut};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::ArrayKernel;
use crate::base::dtype::Dtype;
use crate::base::error::Result;
use crate::base::npy;
use crate::engine::measure::guarded::Side;
use crate::engine::measure::storage::Storage;
use crate::engine::measure::strict::Dump;
use crate::kernels::volume::{Sealed, with_element};

/// The filters rescale input with magnitudes below this.
pub(super) const SMALLEST: f64 = 1e-25;

pub(crate) struct Array {
    pub storage: Storage<u8>,
    pub shape: Vec<usize>,
    pub dtype: Dtype,
}

impl Array {
    /// With a `guard`, that side of the array touches a guard page. `name` is for failures.
    pub(super) fn new(name: &str, (shape, dtype): (Vec<usize>, Dtype), guard: Option<Side>) -> Result<Self> {
        Ok(Self { storage: Storage::of_elements(name, shape.iter().product(), dtype.size(), guard)?, shape, dtype })
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        self.storage.values()
    }

    pub(super) fn values(&mut self) -> Values<'_> {
        Values { bytes: self.storage.values(), shape: &self.shape, dtype: self.dtype }
    }

    /// Loads the file of `kernel`, if it has one.
    pub(super) fn load(&mut self, kernel: &impl ArrayKernel) -> Result<()> {
        let Some(path) = kernel.file() else {
            self.fill_randomly();
            return Ok(());
        };
        kernel.load(path, self.dtype, self.bytes())
    }

    /// Seeded, and uniform over 0 to 127, which every type can hold.
    pub(super) fn fill_randomly(&mut self) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        with_element!(self.dtype, T, R => cast_slice_mut(self.bytes()).fill_with(|| T::from_real(127.0 * rng.random::<f64>())));
    }
}

pub(super) fn read(path: &Path, dtype: Dtype, bytes: &mut [u8]) -> Result<()> {
    with_element!(dtype, T, R => npy::read_into(path, cast_slice_mut(bytes), T::from_real::<f64>))
}

#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub bytes: &'a [u8],
    pub shape: &'a [usize],
    pub dtype: Dtype,
}

impl<'a> Values<'a> {
    pub(super) fn len(self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    pub(super) fn element(self, index: usize) -> &'a [u8] {
        &self.bytes[index * self.dtype.size()..][..self.dtype.size()]
    }

    pub(super) fn real(self, index: usize) -> f64 {
        with_element!(self.dtype, T, R => bytemuck::pod_read_unaligned::<T>(self.element(index)).to_real())
    }

    pub(super) fn reals(self) -> Vec<f64> {
        (0..self.len()).map(|index| self.real(index)).collect()
    }

    /// The largest finite magnitude.
    pub(super) fn largest(self) -> f64 {
        let sizes = (0..self.len()).map(|index| self.real(index).abs());
        sizes.fold(SMALLEST, |largest, size| if size > largest && size.is_finite() { size } else { largest })
    }

    /// Whether the element at `index` is what an `exact` result may become, which for whole numbers includes rounding
    /// and saturating.
    pub(super) fn agrees(self, index: usize, exact: f64, tolerance: f64) -> bool {
        let stored = |value: f64| with_element!(self.dtype, T, R => T::from_real(value).to_real::<f64>());
        let actual = self.real(index);
        (stored(exact - tolerance)..=stored(exact + tolerance)).contains(&actual) || exact.is_nan() && actual.is_nan()
    }

    pub(super) fn write(self, path: &Path) -> Result<()> {
        with_element!(self.dtype, T, R => npy::write::<T>(path, self.shape, cast_slice(self.bytes)))
    }

    pub(super) fn dump(self, name: &str, dump: &mut Dump) -> Result<()> {
        self.write(&dump.place(name, "npy"))
    }
}
