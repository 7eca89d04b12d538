//! The public face of a ready convolution.

use std::fmt::{self, Debug};

use super::builder::Conv3dBuilder;
use super::engine::Engine;
use super::method::Method;
use super::problem::Problem;
use super::settings::Settings;
use crate::base::config::Config;
use crate::base::error::Result;
use crate::kernels::builtin::settings::Parameters;
use crate::kernels::volume::{Element, check_length};
use crate::runtime::cache::Origin;
use crate::runtime::machine::Allowance;

/// A convolution of volumes of one shape, with the best known method and configuration for this machine.
///
/// Build it once and run it often, from any number of threads. Volumes and weights are in C order: the last axis is
/// contiguous.
///
/// ```
/// let (volume, weights) = (vec![1.0; 20 * 30 * 40], vec![1.0 / 27.0; 27]);
/// let mut blurred = vec![0.0; volume.len()];
///
/// let blur = autotune::Conv3d::builder([20, 30, 40], [3, 3, 3], &weights).build()?; // reads the cache
/// blur.run(&volume, &mut blurred)?;
/// println!("{} is {}", blur.config(), blur.origin());
/// # assert!((blurred[0] - 1.0).abs() < 1e-5);
/// # Ok::<(), autotune::Error>(())
/// ```
pub struct Conv3d<T: Element = f32> {
    pub(super) engine: Engine<T::Real>,
    shape: [usize; 3],
    settings: Settings,
    origin: Origin,
}

impl Conv3d {
    /// The limit on the number of weights, which is as many as a cube of 256 has.
    pub const MAX_WEIGHTS: usize = 1 << 24;

    /// Starts describing the convolution of volumes of `shape` with `weights`, whose shape is `taps`. Both shapes are
    /// `[z, y, x]`, `[y, x]` or `[x]`.
    pub fn builder<W: Copy + Into<f64>>(
        shape: impl AsRef<[usize]>,
        taps: impl AsRef<[usize]>,
        weights: &[W],
    ) -> Conv3dBuilder {
        Conv3dBuilder::new(shape.as_ref(), taps.as_ref(), weights.iter().map(|&weight| weight.into()).collect())
    }
}

impl<T: Element> Conv3d<T> {
    pub(super) fn new(problem: &Problem, settings: Settings, origin: Origin, allowance: &Allowance) -> Result<Self> {
        Ok(Self { engine: Engine::new(problem, settings, allowance)?, shape: problem.shape, settings, origin })
    }

    /// Convolves `input` into `output`.
    ///
    /// # Errors
    /// If a slice does not have the plan's number of voxels, or working memory cannot be allocated.
    pub fn run(&self, input: &[T], output: &mut [T]) -> Result<()> {
        self.run_converting(input, output)
    }

    /// Convolves between other types, as is needed to keep the negative results of unsigned integers. The arithmetic
    /// is the plan's.
    ///
    /// ```
    /// let slope = autotune::Conv3d::builder([3], [3], &[1.0, 0.0, -1.0]).build()?;
    /// let mut slopes = [0.0_f32; 3];
    /// slope.run_converting(&[9_u8, 5, 0], &mut slopes)?;
    /// assert_eq!(slopes, [-4.0, -9.0, -5.0]);
    /// # Ok::<(), autotune::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_converting<I: Element, O: Element>(&self, input: &[I], output: &mut [O]) -> Result<()> {
        check_length("input", input.len(), &self.shape)?;
        check_length("output", output.len(), &self.shape)?;
        self.engine.run(input, output)
    }

    #[cfg(feature = "cli")]
    pub(super) fn task_ranges(&self) -> Vec<(usize, std::ops::Range<usize>)> {
        self.engine.task_ranges()
    }

    /// The method that the plan computes with.
    pub fn method(&self) -> Method {
        self.settings.method
    }

    /// The configuration that the plan runs with.
    pub fn config(&self) -> Config {
        self.settings.config()
    }

    /// Where the configuration came from, and why.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }
}

impl<T: Element> Debug for Conv3d<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Conv3d");
        fields.field("shape", &self.shape).field("config", &self.config()).field("origin", &self.origin).finish()
    }
}
