//! What is to be computed, and how alike two such things are.

use super::KERNEL;
use super::settings::Settings;
use crate::base::config::{Config, Named};
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::kernels::builtin::settings::{Parameters, Tunable};
use crate::kernels::volume::{is_addressable, shape_text, stored_sides};
use crate::runtime::cache::{Entry, Subject};
use crate::runtime::machine::Allowance;

/// An entry is used for problems whose size, axis and stride are each within this factor of its own.
const NEAR_SIZE: f64 = 8.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Sum,
    Mean,
    Min,
    Max,
}

impl Named for Op {
    const NAMES: &[(Self, &str)] = &[(Self::Sum, "sum"), (Self::Mean, "mean"), (Self::Min, "min"), (Self::Max, "max")];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Problem {
    pub op: Op,
    pub skips_nan: bool,
    pub dtype: Dtype,
    /// The product of the axes before the reduced one, its own length, and the product of those after it.
    pub outer: usize,
    pub len: usize,
    pub inner: usize,
}

impl Problem {
    pub(super) fn new(op: Op, skips_nan: bool, dtype: Dtype, shape: &[usize], axis: usize) -> Result<Self> {
        let Some(&len) = shape.get(axis) else {
            return Err(Error::input(format!("axis {axis} is out of range for an array of {} axes", shape.len())));
        };
        if dtype == Dtype::F16 {
            return Err(Error::input("f16 is reduced only as a whole; along an axis, convert it to f32"));
        }
        if !is_addressable(shape) {
            return Err(Error::input(format!("shape {} has more values than memory can address", shape_text(shape))));
        }
        if len == 0 && matches!(op, Op::Min | Op::Max) {
            return Err(Error::input(format!("the axis is empty, so {} has no result", op.name())));
        }
        let (outer, inner) = (shape[..axis].iter().product(), shape[axis + 1..].iter().product());
        Ok(Self { op, skips_nan: skips_nan && dtype.is_float(), dtype, outer, len, inner })
    }

    pub(super) fn shape(&self) -> [usize; 3] {
        [self.outer, self.len, self.inner]
    }

    pub(super) fn values(&self) -> usize {
        self.outer * self.len * self.inner
    }

    pub(super) fn results(&self) -> usize {
        self.outer * self.inner
    }

    /// The operation as NumPy calls it, such as "nansum".
    pub(super) fn op_name(&self) -> String {
        format!("{}{}", if self.skips_nan { "nan" } else { "" }, self.op.name())
    }

    /// This problem with the shape of a stored `key`.
    fn with_shape_of(&self, key: &Config) -> Option<Self> {
        Self::new(self.op, self.skips_nan, self.dtype, &stored_sides::<[usize; 3]>(key, "shape")?, 1).ok()
    }
}

impl Subject for Problem {
    fn kernel(&self) -> &str {
        KERNEL
    }

    fn key(&self) -> Config {
        Config::default()
            .with("op", self.op_name())
            .with("dtype", self.dtype.name())
            .with("shape", shape_text(&self.shape()))
    }

    fn distance(&self, stored: &Config) -> Result<f64, String> {
        let other = self.with_shape_of(stored).ok_or("the shape is damaged")?;
        if *stored != other.key() {
            return Err(stored.differences(&other.key()).join(" and "));
        }
        let sizes = |problem: &Self| [problem.values(), problem.len, problem.inner].map(|size| size.max(1) as f64);
        let shares = sizes(self).into_iter().zip(sizes(&other)).map(|(own, other)| (own / other).log(NEAR_SIZE).abs());
        // A contiguous axis has other loops.
        if shares.clone().any(|share| share > 1.0) || (self.inner == 1) != (other.inner == 1) {
            return Err(stored.differences(&self.key()).join(" and "));
        }
        Ok(shares.sum())
    }

    fn accept(&self, entry: &Entry, _: &Allowance) -> Result<()> {
        self.heuristic(1).with_stored(&entry.config).map(drop)
    }
}

impl Tunable for Problem {
    type Settings = Settings;

    fn heuristic(&self, threads: usize) -> Settings {
        Settings::heuristic(self, threads)
    }

    /// A size of task that divided the tuned shape evenly may not divide this one.
    fn carry_over(&self, tuned: Settings, entry: &Entry, heuristic: Settings) -> Settings {
        let Some(other) = self.with_shape_of(&entry.problem) else { return heuristic };
        let execution = tuned.execution.carried_over(other.heuristic(entry.cpus.max(1)).execution, heuristic.execution);
        Settings { block: heuristic.block, execution, ..tuned }
    }
}
