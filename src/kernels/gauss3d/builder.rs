//! Describing a filter, and choosing its configuration.

use std::path::PathBuf;

use super::filter::Filter;
use super::plan::Gauss3d;
use super::problem::{Axis, KERNEL, MAX_AXES, Problem};
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::strides::{Strides, are_distinct, checked_span};
use crate::kernels::builtin::settings::PlanOptions;
use crate::kernels::volume::{Element, Mode, PerAxis, checked_shape, of_axis};

/// Describes a [`Gauss3d`]. The names and defaults are those of `scipy.ndimage.gaussian_filter`.
///
/// ```
/// use autotune::{Gauss3d, Mode};
///
/// // The derivative along x of a 2D image, smoothed more along y.
/// let edges = Gauss3d::builder([480, 640]).sigma([2.0, 1.0]).order([0, 1]).mode(Mode::Nearest).build()?;
///
/// // Zeros beyond the edges, and a shorter cut-off.
/// let padded = Gauss3d::builder([40, 50, 60]).sigma(2.0).truncate(3.0).mode(Mode::Constant).cval(0.0);
///
/// let from_another_cache = padded.clone().cache("tuned").max_threads(4).build()?;
/// let by_hand = padded.config("unroll=8,threads=2".parse()?).build()?;
/// # Ok::<(), autotune::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Gauss3dBuilder {
    shape: Vec<usize>,
    sigma: Option<Vec<f64>>,
    order: Vec<usize>,
    truncate: f64,
    radius: Option<Vec<usize>>,
    taps: Vec<(usize, Vec<Option<f64>>)>,
    mode: Vec<Mode>,
    cval: f64,
    strides: Option<[Vec<isize>; 2]>,
    pub(crate) plan_options: PlanOptions,
}

impl Gauss3dBuilder {
    pub(super) fn new(shape: &[usize]) -> Self {
        Self {
            shape: shape.to_vec(),
            sigma: None,
            order: vec![0],
            truncate: 4.0,
            radius: None,
            taps: Vec::new(),
            mode: vec![Mode::default()],
            cval: 0.0,
            strides: None,
            plan_options: PlanOptions::default(),
        }
    }

    /// The standard deviation, in voxels. An axis with sigma 0 is left alone.
    pub fn sigma(self, sigma: impl PerAxis<f64>) -> Self {
        Self { sigma: Some(sigma.values()), ..self }
    }

    /// Which derivative of the Gaussian to convolve with. The default is 0, the Gaussian itself.
    pub fn order(self, order: impl PerAxis<usize>) -> Self {
        Self { order: order.values(), ..self }
    }

    /// Cuts the Gaussian off at this many standard deviations. The default is 4.
    pub fn truncate(self, truncate: f64) -> Self {
        Self { truncate, ..self }
    }

    /// Cuts the Gaussian off at this many voxels, whatever [`truncate`](Self::truncate) says.
    pub fn radius(self, radius: impl PerAxis<usize>) -> Self {
        Self { radius: Some(radius.values()), ..self }
    }

    /// Convolves `axis` with an odd number of `taps` in place of a Gaussian, as `scipy.ndimage.convolve1d` does.
    ///
    /// ```
    /// let difference = autotune::Gauss3d::builder([4]).taps(0, [1.0, 0.0, -1.0]).build()?;
    /// let mut slopes = [0.0; 4];
    /// difference.run(&[1.0, 2.0, 4.0, 8.0], &mut slopes)?;
    /// assert_eq!(slopes, [1.0, 3.0, 6.0, 4.0]);
    /// # Ok::<(), autotune::Error>(())
    /// ```
    pub fn taps(self, axis: usize, taps: impl AsRef<[f64]>) -> Self {
        self.taps_with_gaps(axis, taps.as_ref().iter().copied().map(Some).collect())
    }

    /// Like `taps`, where `None` leaves a tap out. This is for the Python package, and no part of the API.
    #[doc(hidden)]
    pub fn taps_with_gaps(mut self, axis: usize, taps: Vec<Option<f64>>) -> Self {
        self.taps.push((axis, taps));
        self
    }

    /// What lies beyond the edges. The default is [`Mode::Reflect`].
    pub fn mode(self, mode: impl PerAxis<Mode>) -> Self {
        Self { mode: mode.values(), ..self }
    }

    /// The value beyond the edges in [`Mode::Constant`]. The default is 0.
    pub fn cval(self, cval: f64) -> Self {
        Self { cval, ..self }
    }

    /// Filters cropped, stepped or transposed arrays where they are. A stride is the distance, in elements, between
    /// neighbours along an axis, and may be negative. The slice that holds such an array starts at its lowest element.
    ///
    /// ```
    /// // Smooth 20 rows and 30 columns out of an image that is 640 wide, starting at row 5 and column 7.
    /// let (image, mut patch) = (vec![1.0; 480 * 640], vec![0.0; 20 * 30]);
    /// let blur = autotune::Gauss3d::builder([20, 30]).sigma(2.0).strides([640, 1], [30, 1]).build()?;
    /// blur.run(&image[5 * 640 + 7..], &mut patch)?;
    /// # Ok::<(), autotune::Error>(())
    /// ```
    pub fn strides(self, input: impl AsRef<[isize]>, output: impl AsRef<[isize]>) -> Self {
        Self { strides: Some([input.as_ref().to_vec(), output.as_ref().to_vec()]), ..self }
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
    /// If the description is not a valid filter. A missing or damaged cache is no error: see [`Gauss3d::origin`].
    pub fn build(self) -> Result<Gauss3d> {
        self.build_for()
    }

    /// Makes a plan for volumes of `T`. [`Element`] has an example.
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    pub fn build_for<T: Element>(self) -> Result<Gauss3d<T>> {
        let problem = self.problem(size_of::<T::Real>() == size_of::<f64>())?;
        let (settings, origin, allowance) = self.plan_options.choose(&problem)?;
        Ok(Gauss3d::new(&problem, settings, origin, &allowance))
    }

    pub(crate) fn problem(&self, double: bool) -> Result<Problem> {
        let dimensions = self.shape.len();
        let mut axes = vec![Axis::ABSENT; checked_shape(KERNEL, &self.shape, MAX_AXES)?.len()];
        if self.sigma.is_none() && self.taps.is_empty() {
            return Err(Error::input("the filter needs a sigma or taps"));
        }
        let present = &mut axes[3_usize.saturating_sub(dimensions)..];
        for (index, axis) in present.iter_mut().enumerate() {
            let sigma = of_axis(index, dimensions, "sigma", self.sigma.as_deref().unwrap_or(&[0.0]))?;
            let radius = self.radius.as_ref().map(|radius| of_axis(index, dimensions, "radius", radius)).transpose()?;
            let filter =
                Filter::gaussian(sigma, of_axis(index, dimensions, "order", &self.order)?, self.truncate, radius)?;
            *axis = Axis { len: self.shape[index], filter, mode: of_axis(index, dimensions, "mode", &self.mode)? };
        }
        for (index, taps) in &self.taps {
            let missing =
                || Error::input(format!("taps are given for axis {index}, and the last is {}", dimensions - 1));
            present.get_mut(*index).ok_or_else(missing)?.filter = Filter::taps(taps)?;
        }
        let problem = Problem::new(axes, self.cval, double)?;
        let Some([input, output]) = &self.strides else { return Ok(problem) };
        checked_span("input", &self.shape, input).and(checked_span("output", &self.shape, output))?;
        if !are_distinct(&self.shape, output) {
            return Err(Error::input(format!(
                "with the output's strides {output:?}, its elements overlap or interleave"
            )));
        }
        Ok(in_memory_order(problem, [input, output]))
    }
}

/// The same problem with these `strides` of its last axes. If the result allows it, the axes are put in the order of the
/// input's memory, so a Fortran-order array is filtered as its transpose.
fn in_memory_order(problem: Problem, strides: [&[isize]; 2]) -> Problem {
    let absent = problem.axes.len() - strides[0].len();
    let mut order: Vec<_> = (0..problem.axes.len()).collect();
    if !problem.needs_order(&order) {
        // An axis of one value, or one that repeats its values, has no place in memory, and stays where it is.
        let distance = |index: usize| strides[0][index - absent].unsigned_abs();
        let places: Vec<_> =
            (absent..order.len()).filter(|&index| problem.axes[index].len > 1 && distance(index) > 0).collect();
        let mut sorted = places.clone();
        sorted.sort_by_key(|&index| std::cmp::Reverse(distance(index)));
        places.into_iter().zip(sorted).for_each(|(place, index)| order[place] = index);
    }
    let stride = |strides: &[isize], index: usize| index.checked_sub(absent).map_or(0, |index| strides[index]);
    let strides = strides.map(|strides| order.iter().map(|&index| stride(strides, index)).collect::<Vec<_>>());
    let problem = Problem { axes: order.iter().map(|&index| problem.axes[index].clone()).collect(), ..problem };
    let is_dense =
        problem.voxels() == 0 || strides.iter().all(|each| Strides::of(&problem.shape(), each).is_contiguous());
    Problem { strides: (!is_dense).then_some(strides), ..problem }
}
