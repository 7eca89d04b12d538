//! Describing a convolution, and choosing its configuration.

use std::path::PathBuf;

use super::KERNEL;
use super::factors::{self, Factors};
use super::method::Method;
use super::plan::Conv3d;
use super::problem::Problem;
use super::settings::Settings;
use crate::base::config::{Config, Named};
use crate::base::error::{Error, Result};
use crate::kernels::builtin::settings::{Parameters, PlanOptions};
use crate::kernels::volume::{Element, Mode, PerAxis, check_cval, check_length, checked_shape, of_axis, shape_text};
use crate::runtime::cache::Origin;

const MAX_WEIGHTS: usize = Conv3d::MAX_WEIGHTS;
/// With weights in this range, the arithmetic of `f32` has room to scale tiny and huge values.
const SINGLE_WEIGHTS: std::ops::RangeInclusive<f64> = 1e-25..=1e25;

/// Describes a [`Conv3d`]. The names and defaults are those of `scipy.ndimage.convolve`.
///
/// ```
/// use autotune::{Conv3d, Mode};
///
/// // Each value less the one before it, with zeros beyond the edges.
/// let steps = Conv3d::builder([4], [2], &[-1.0, 1.0]).correlate().mode(Mode::Constant).build()?;
/// let mut result = [0.0; 4];
/// steps.run(&[1.0, 2.0, 4.0, 8.0], &mut result)?;
/// assert_eq!(result, [1.0, 1.0, 2.0, 4.0]);
/// # Ok::<(), autotune::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Conv3dBuilder {
    shape: Vec<usize>,
    taps: Vec<usize>,
    weights: Vec<f64>,
    correlates: bool,
    origin: Vec<isize>,
    mode: Vec<Mode>,
    cval: f64,
    method: Option<Method>,
    plan_options: PlanOptions,
}

impl Conv3dBuilder {
    pub(super) fn new(shape: &[usize], taps: &[usize], weights: Vec<f64>) -> Self {
        Self {
            shape: shape.to_vec(),
            taps: taps.to_vec(),
            weights,
            correlates: false,
            origin: vec![0],
            mode: vec![Mode::default()],
            cval: 0.0,
            method: None,
            plan_options: PlanOptions::default(),
        }
    }

    /// Leaves the weights unreversed, as `scipy.ndimage.correlate` does.
    pub fn correlate(self) -> Self {
        Self { correlates: true, ..self }
    }

    /// Shifts the weight that lies on each output. Of `n` weights along an axis, it is number `n / 2 + origin`.
    pub fn origin(self, origin: impl PerAxis<isize>) -> Self {
        Self { origin: origin.values(), ..self }
    }

    /// What lies beyond the edges. The default is [`Mode::Reflect`].
    pub fn mode(self, mode: impl PerAxis<Mode>) -> Self {
        Self { mode: mode.values(), ..self }
    }

    /// The value beyond the edges in [`Mode::Constant`]. The default is 0.
    pub fn cval(self, cval: f64) -> Self {
        Self { cval, ..self }
    }

    /// Uses this method, whatever was tuned. [`Method::Direct`] gives the same bits however a machine was tuned.
    pub fn method(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }

    /// Uses `config` and leaves the cache unread. Parameters that it lacks come from the heuristic.
    pub fn config(mut self, config: Config) -> Self {
        self.plan_options.config = Some(config);
        self
    }

    /// Reads the cache in `folder`, not the one in `AUTOTUNE_CACHE` or the user's data folder.
    pub fn cache(mut self, folder: impl Into<PathBuf>) -> Self {
        self.plan_options.cache = Some(folder.into());
        self
    }

    /// Uses no more than this many threads, the caller's included, whatever was tuned.
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.plan_options.max_threads = Some(threads);
        self
    }

    /// Makes a plan for `f32` volumes.
    ///
    /// # Errors
    /// If the description is not a valid convolution, or the method cannot compute it. A missing or damaged cache is
    /// no error: see [`Conv3d::origin`].
    pub fn build(self) -> Result<Conv3d> {
        self.build_for()
    }

    /// Makes a plan for volumes of `T`.
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    pub fn build_for<T: Element>(self) -> Result<Conv3d<T>> {
        let problem = self.problem(size_of::<T::Real>() == size_of::<f64>())?;
        let (mut settings, mut origin, allowance) = self.plan_options.choose(&problem)?;
        if let Some(method) = self.method.filter(|&method| method != settings.method) {
            // The other parameters were tuned for another method.
            let given = self.plan_options.config.unwrap_or_default().with("method", method.name());
            settings =
                Settings::with_method(&problem, method, allowance.threads()).with_given(&given)?.within(&allowance);
            origin = Origin::of_given(&given);
            origin.log(&problem, ", for the method that was asked for", &|| settings.config());
        }
        Conv3d::new(&problem, settings, origin, &allowance)
    }

    /// Makes a plan for `f32` volumes on a GPU, which takes a second or two of compiling. It uses the direct method.
    ///
    /// **Not a stable interface.** [The module](crate::cuda) has an example.
    ///
    /// # Errors
    /// If the description is not a valid convolution, is beyond the GPU's limits, or the driver fails.
    #[cfg(feature = "cuda")]
    pub fn build_on(self, device: &crate::cuda::Device) -> Result<crate::cuda::Filter> {
        match self.method {
            None | Some(Method::Direct) => crate::cuda::Filter::new(device, &self.problem(false)?, &self.plan_options),
            Some(other) => Err(Error::input(format!("a GPU has only the direct method, and not `{other}`"))),
        }
    }

    pub(super) fn problem(&self, double: bool) -> Result<Problem> {
        let (sides, dimensions) = (checked_shape(KERNEL, &self.shape, 3)?, self.shape.len());
        let shape = [sides[0], sides[1], sides[2]];
        check_cval(self.cval, double)?;
        let weights = self.checked_weights(double)?;
        let (mut taps, mut before) = ([1; 3], [0; 3]);
        let mut modes = [of_axis(0, dimensions, "mode", &self.mode)?; 3];
        for (axis, &len) in self.taps.iter().enumerate() {
            let origin = of_axis(axis, dimensions, "origin", &self.origin)?;
            let centre = (len / 2).checked_add_signed(origin).filter(|&centre| centre < len).ok_or_else(|| {
                let (low, high) = (-(len as isize / 2), (len - 1) / 2);
                Error::input(format!("origin {origin} is outside {len} weights; it must be from {low} to {high}"))
            })?;
            let place = 3 - dimensions + axis;
            (taps[place], modes[place]) = (len, of_axis(axis, dimensions, "mode", &self.mode)?);
            before[place] = if self.correlates { centre } else { len - 1 - centre };
        }
        let nonzero = weights.iter().filter(|&&weight| weight != 0.0).count();
        let problem = Problem { shape, taps, before, modes, cval: self.cval, double, weights, nonzero, factors: None };
        let factors = factors::find(&problem);
        Ok(Problem { nonzero: factors.as_ref().map_or(nonzero, Factors::nonzero), factors, ..problem })
    }

    /// The weights of the correlation, with zero for those that are skipped.
    fn checked_weights(&self, double: bool) -> Result<Vec<f64>> {
        check_taps(&self.taps, self.shape.len())?;
        check_length("list of weights", self.weights.len(), &self.taps)?;
        if let Some(weight) = self.weights.iter().find(|weight| !weight.is_finite()) {
            return Err(Error::input(format!("the weights must be finite, not {weight}")));
        }
        let largest = self.weights.iter().fold(0.0, |largest, weight| weight.abs().max(largest));
        if !double && largest != 0.0 && !SINGLE_WEIGHTS.contains(&largest) {
            return Err(Error::input(format!("the largest weight is {largest:e}, which needs f64 and not f32")));
        }
        // SciPy skips weights up to the epsilon of `f64`. Where all weights are tiny, that would drop most of them.
        let negligible = f64::EPSILON * (1e6 * largest).min(1.0);
        let kept = self.weights.iter().map(|&weight| if weight.abs() > negligible { weight } else { 0.0 });
        Ok(if self.correlates { kept.collect() } else { kept.rev().collect() })
    }
}

/// Refuses a shape of weights that does not suit a volume with this many `dimensions`.
pub(super) fn check_taps(taps: &[usize], dimensions: usize) -> Result<()> {
    let text = shape_text(taps);
    if taps.len() != dimensions {
        return Err(Error::input(format!(
            "the volume has {dimensions} axes, and the weights have shape {text}; give them length 1 along an axis \
             that is left alone"
        )));
    }
    match taps.iter().try_fold(1_usize, |count, &len| count.checked_mul(len)) {
        Some(0) => Err(Error::input(format!("the weights are empty: their shape is {text}"))),
        Some(..=MAX_WEIGHTS) => Ok(()),
        _ => Err(Error::input(format!("weights of shape {text} are above the limit of {MAX_WEIGHTS} values"))),
    }
}
