//! The public face of a ready reduction along an axis.

use std::fmt::{self, Debug};
use std::marker::PhantomData;

use super::builder::AxisReductionBuilder;
use super::engine::Engine;
use super::operation::AxisOperation;
use super::problem::Problem;
use super::settings::Settings;
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::kernels::builtin::settings::Parameters;
use crate::kernels::reduce::Number;
use crate::runtime::cache::Origin;
use crate::runtime::machine::Allowance;

/// A sum, mean, minimum or maximum along one axis of C-order arrays of one shape, with the best known configuration
/// for this machine.
///
/// The results have the accuracy of [`sum`](crate::sum), and the same bits in every configuration. Any number of
/// threads may share a plan.
///
/// ```
/// use autotune::{AxisReduction, op};
///
/// let (table, mut totals) = ([1, 2, 3, 4, 5, 6], [0_i64; 3]);
/// let down = AxisReduction::builder(op::Sum, [2, 3], 0).build_for::<i32>()?; // reads the cache
/// down.run(&table, &mut totals)?;
/// assert_eq!(totals, [5, 7, 9]);
/// # Ok::<(), autotune::Error>(())
/// ```
pub struct AxisReduction<O, T: Number = f32> {
    engine: Engine,
    problem: Problem,
    settings: Settings,
    origin: Origin,
    types: PhantomData<(O, T)>,
}

impl<O: AxisOperation> AxisReduction<O> {
    /// Starts describing `operation` along `axis` of arrays of `shape`. To reduce neighbouring axes together, give
    /// them as one axis.
    pub fn builder(operation: O, shape: impl AsRef<[usize]>, axis: usize) -> AxisReductionBuilder<O> {
        let _ = operation;
        AxisReductionBuilder::new(shape.as_ref(), axis)
    }
}

impl<O: AxisOperation, T: Number> AxisReduction<O, T> {
    pub(super) fn new(problem: Problem, settings: Settings, origin: Origin, allowance: &Allowance) -> Self {
        Self { engine: Engine::new(&problem, &settings, allowance), problem, settings, origin, types: PhantomData }
    }

    /// Reduces `values` into `results`, which has the plan's shape without the axis.
    ///
    /// # Errors
    /// If a slice has another length.
    pub fn run(&self, values: &[T], results: &mut [O::Output<T>]) -> Result<()> {
        let wanted = [self.problem.values(), self.problem.results()];
        if [values.len(), results.len()] != wanted {
            return Err(Error::input(format!(
                "the plan reduces {} values to {}, and the slices have {} and {}",
                wanted[0],
                wanted[1],
                values.len(),
                results.len()
            )));
        }
        self.engine.run(bytemuck::cast_slice(values), bytemuck::cast_slice_mut(results));
        Ok(())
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

impl<O: AxisOperation, T: Number> Debug for AxisReduction<O, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("AxisReduction");
        fields.field("op", &O::OP).field("config", &self.config()).field("origin", &self.origin).finish()
    }
}
