//! Describing a reduction along an axis, and choosing its configuration.

use std::marker::PhantomData;
use std::path::PathBuf;

use super::operation::AxisOperation;
use super::plan::AxisReduction;
use super::problem::Problem;
use crate::base::config::Config;
use crate::base::error::Result;
use crate::kernels::builtin::settings::PlanOptions;
use crate::kernels::reduce::Number;

/// Describes an [`AxisReduction`].
///
/// ```
/// let means = autotune::AxisReduction::builder(autotune::op::Mean, [2, 2], 1).skip_nan().max_threads(4).build()?;
/// let mut results = [0.0; 2];
/// means.run(&[1.0, 2.0, 5.0, f32::NAN], &mut results)?;
/// assert_eq!(results, [1.5, 5.0]);
/// # Ok::<(), autotune::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct AxisReductionBuilder<O> {
    operation: PhantomData<O>,
    shape: Vec<usize>,
    axis: usize,
    skips_nan: bool,
    plan_options: PlanOptions,
}

impl<O: AxisOperation> AxisReductionBuilder<O> {
    pub(super) fn new(shape: &[usize], axis: usize) -> Self {
        Self {
            operation: PhantomData,
            shape: shape.into(),
            axis,
            skips_nan: false,
            plan_options: PlanOptions::default(),
        }
    }

    /// Leaves NaN out, as NumPy's `nansum` and its relatives do. Where nothing is left, a sum is 0 and the rest NaN.
    pub fn skip_nan(self) -> Self {
        Self { skips_nan: true, ..self }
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

    /// Makes a plan for `f32` values.
    ///
    /// # Errors
    /// If the shape has no such axis, for the minimum or maximum of an empty axis, or if the given configuration is
    /// not valid. A missing or damaged cache is no error: see [`AxisReduction::origin`].
    pub fn build(self) -> Result<AxisReduction<O>> {
        self.build_for()
    }

    /// Makes a plan for values of `T`.
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    pub fn build_for<T: Number>(self) -> Result<AxisReduction<O, T>> {
        let problem = Problem::new(O::OP, self.skips_nan, T::DTYPE, &self.shape, self.axis)?;
        let (settings, origin, allowance) = self.plan_options.choose(&problem)?;
        Ok(AxisReduction::new(problem, settings, origin, &allowance))
    }
}
