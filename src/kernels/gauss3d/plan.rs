//! The public face of a ready filter.

use std::fmt::{self, Debug};

use super::builder::Gauss3dBuilder;
use super::engine::Engine;
use super::missing::Missing;
use super::problem::Problem;
use super::settings::Settings;
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::strides::{Strides, check_span};
use crate::kernels::builtin::settings::Parameters;
use crate::kernels::volume::{Element, check_length};
use crate::runtime::cache::Origin;
use crate::runtime::machine::Allowance;

/// A separable Gaussian filter for volumes of one shape, with the best known configuration for this machine.
///
/// Build it once and run it often, from any number of threads. Volumes are in C order, so the last axis is
/// contiguous, unless the builder was given [`strides`](Gauss3dBuilder::strides).
///
/// ```
/// let volume = vec![1.0; 20 * 30 * 40];
/// let mut smoothed = vec![0.0; volume.len()];
///
/// let blur = autotune::Gauss3d::builder([20, 30, 40]).sigma(2.0).build()?; // reads the cache
/// blur.run(&volume, &mut smoothed)?;
/// blur.run_in_place(&mut smoothed)?; // once more
/// println!("{} is {}", blur.config(), blur.origin());
/// # assert!((smoothed[0] - 1.0).abs() < 4e-6);
/// # Ok::<(), autotune::Error>(())
/// ```
pub struct Gauss3d<T: Element = f32> {
    pub(super) engine: Engine<T::Real>,
    shape: Vec<usize>,
    /// Those of the input and the output, unless both are contiguous.
    strides: Option<[Strides; 2]>,
    settings: Settings,
    origin: Origin,
}

impl Gauss3d {
    /// Starts describing a filter for arrays of `shape`, such as `[z, y, x]` or `[y, x]`. It may have up to 64 axes.
    pub fn builder(shape: impl AsRef<[usize]>) -> Gauss3dBuilder {
        Gauss3dBuilder::new(shape.as_ref())
    }
}

impl<T: Element> Gauss3d<T> {
    pub(crate) fn new(problem: &Problem, settings: Settings, origin: Origin, allowance: &Allowance) -> Self {
        let shape = problem.shape();
        let strides = problem.strides.as_ref().map(|both| both.each_ref().map(|strides| Strides::of(&shape, strides)));
        Self { engine: Engine::new(problem, settings, allowance), shape, strides, settings, origin }
    }

    /// Refuses a slice that does not hold the input, which is `array` 0, or the output.
    fn check(&self, name: &str, len: usize, array: usize) -> Result<()> {
        match &self.strides {
            Some(strides) => check_span(name, len, strides[array].span()),
            None => check_length(name, len, &self.shape),
        }
    }

    /// Filters `input` into `output`.
    ///
    /// # Errors
    /// If a slice does not have the plan's number of voxels or is too short for its strides, or if working memory
    /// cannot be allocated.
    pub fn run(&self, input: &[T], output: &mut [T]) -> Result<()> {
        self.run_converting(input, output)
    }

    /// Filters between other types, converting rows as they are loaded and stored. The arithmetic is the plan's.
    ///
    /// ```
    /// let blur = autotune::Gauss3d::builder([3]).sigma(1.0).build()?;
    /// let mut smoothed = [0.0_f32; 3];
    /// blur.run_converting(&[0_u16, 0, 100], &mut smoothed)?;
    /// assert!((smoothed[2] - 64.1).abs() < 0.1);
    /// # Ok::<(), autotune::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_converting<I: Element, O: Element>(&self, input: &[I], output: &mut [O]) -> Result<()> {
        self.check("input", input.len(), 0).and(self.check("output", output.len(), 1))?;
        self.engine.run(input, output)
    }

    /// The weighted mean of the values that are neither true in `mask`, which has the input's strides, nor, with `nan`,
    /// NaN. It does nothing, and says so, if the filter takes several trips through the array. This is for the Python
    /// package, and no part of the API.
    #[doc(hidden)]
    pub fn run_omitting<I: Element, O: Element>(
        &self,
        input: &[I],
        mask: Option<&[u8]>,
        nan: bool,
        output: &mut [O],
    ) -> Result<bool> {
        self.check("input", input.len(), 0).and(self.check("output", output.len(), 1))?;
        self.check("mask", mask.map_or(input.len(), <[u8]>::len), 0)?;
        if self.engine.stages.len() > 1 {
            return Ok(false);
        }
        let missing = Missing::new(input, mask, nan, self.settings.execution.isa);
        self.engine.run_with(input, Some(&missing), output).and(Ok(true))
    }

    /// Filters `volume` where it is, with the same result as [`run`](Self::run). It holds some planes aside.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_in_place(&self, volume: &mut [T]) -> Result<()> {
        if self.strides.as_ref().is_some_and(|[input, output]| input != output) {
            return Err(Error::input("in place, the input and the output must have the same strides"));
        }
        self.check("volume", volume.len(), 0)?;
        self.engine.run_in_place(volume)
    }

    /// The configuration that the plan runs with.
    pub fn config(&self) -> Config {
        self.settings.config()
    }

    /// Where the configuration came from, and why.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    #[cfg(feature = "cli")]
    pub(crate) fn task_ranges(&self) -> Vec<(usize, std::ops::Range<usize>)> {
        self.engine.task_ranges()
    }
}

impl<T: Element> Debug for Gauss3d<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Gauss3d");
        fields.field("shape", &self.shape).field("config", &self.config()).field("origin", &self.origin).finish()
    }
}
