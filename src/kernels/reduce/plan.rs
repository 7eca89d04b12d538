//! The public face of a ready reduction.

use std::fmt::{self, Debug};
use std::marker::PhantomData;

use super::builder::ReductionBuilder;
use super::engine::{Engine, check_lengths};
use super::number::{Integer, Number};
use super::op::{Dot, Max, Min, Operation, Sum, WrappingSum};
use super::settings::Settings;
use super::view::View;
use crate::base::config::Config;
use crate::base::error::Result;
use crate::kernels::builtin::settings::Parameters;
use crate::runtime::cache::Origin;
use crate::runtime::machine::Allowance;

/// One operation with the best known configuration for one length on this machine.
///
/// It gives the same result as the plain call, such as [`sum`](crate::sum), and lets the caller choose the cache, the
/// configuration or the number of threads, and see what was chosen. Any number of threads may share it.
///
/// ```
/// use autotune::{Reduction, op};
///
/// let values = vec![3_i32; 100_000];
/// let total = Reduction::builder(op::Sum, values.len()).max_threads(2).build_for::<i32>()?; // reads the cache
/// assert_eq!(total.run(&values), 300_000_i64);
/// println!("{} is {}", total.config(), total.origin());
/// # Ok::<(), autotune::Error>(())
/// ```
pub struct Reduction<O, T: Number = f32> {
    engine: Engine<T>,
    settings: Settings,
    origin: Origin,
    operation: PhantomData<O>,
}

impl<O: Operation> Reduction<O> {
    /// Starts describing `operation` for about `len` values. The length only guides the choice of configuration: the
    /// plan takes inputs of any length.
    pub fn builder(operation: O, len: usize) -> ReductionBuilder<O> {
        let _ = operation;
        ReductionBuilder::new(len)
    }
}

impl<O: Operation, T: Number> Reduction<O, T> {
    pub(super) fn new(settings: Settings, origin: Origin, allowance: &Allowance) -> Self {
        Self { engine: Engine::new(O::OP, &settings, allowance), settings, origin, operation: PhantomData }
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

impl<T: Number> Reduction<Sum, T> {
    /// As [`sum`](crate::sum).
    pub fn run(&self, values: &[T]) -> T::Total {
        T::total(self.engine.run(values, values))
    }

    /// As [`View::sum`].
    pub fn run_view(&self, values: &View<'_, T>) -> T::Total {
        T::total(self.engine.run_views(values, values))
    }
}

impl<T: Number> Reduction<Dot, T> {
    /// As [`dot`](crate::dot).
    ///
    /// # Errors
    /// If the lengths differ.
    pub fn run(&self, a: &[T], b: &[T]) -> Result<T::Total> {
        check_lengths(a.len(), b.len())?;
        Ok(T::total(self.engine.run(a, b)))
    }

    /// As [`View::dot`].
    ///
    /// # Errors
    /// If the numbers of elements differ.
    pub fn run_view(&self, a: &View<'_, T>, b: &View<'_, T>) -> Result<T::Total> {
        check_lengths(a.len(), b.len())?;
        Ok(T::total(self.engine.run_views(a, b)))
    }
}

impl<T: Number> Reduction<Min, T> {
    /// As [`min`](crate::min).
    pub fn run(&self, values: &[T]) -> Option<T> {
        self.engine.run(values, values).map(T::narrow)
    }

    /// As [`View::min`].
    pub fn run_view(&self, values: &View<'_, T>) -> Option<T> {
        self.engine.run_views(values, values).map(T::narrow)
    }
}

impl<T: Number> Reduction<Max, T> {
    /// As [`max`](crate::max).
    pub fn run(&self, values: &[T]) -> Option<T> {
        self.engine.run(values, values).map(T::narrow)
    }

    /// As [`View::max`].
    pub fn run_view(&self, values: &View<'_, T>) -> Option<T> {
        self.engine.run_views(values, values).map(T::narrow)
    }
}

impl<T: Integer> Reduction<WrappingSum, T> {
    /// As [`wrapping_sum`](crate::wrapping_sum).
    pub fn run(&self, values: &[T]) -> T {
        T::narrow(self.engine.run(values, values).unwrap_or_default())
    }

    /// The same for a [`View`].
    pub fn run_view(&self, values: &View<'_, T>) -> T {
        T::narrow(self.engine.run_views(values, values).unwrap_or_default())
    }
}

impl<O: Operation, T: Number> Debug for Reduction<O, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Reduction");
        fields.field("op", &O::OP).field("config", &self.config()).field("origin", &self.origin).finish()
    }
}
