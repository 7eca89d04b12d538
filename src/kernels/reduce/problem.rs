//! What is to be computed, and how alike two such things are.

use super::settings::Settings;
use crate::base::config::{Config, Named, Value};
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::kernels::builtin::settings::{Parameters, Tunable};
use crate::runtime::cache::{Entry, Subject};
use crate::runtime::machine::Allowance;

pub(crate) const KERNEL: &str = "reduce";
/// How far a tuned length's entry carries, as a factor either way.
const NEAR_SIZE: f64 = 8.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Sum,
    Dot,
    Min,
    Max,
    WrappingSum,
}

impl Named for Op {
    const NAMES: &[(Self, &str)] = &[
        (Self::Sum, "sum"),
        (Self::Dot, "dot"),
        (Self::Min, "min"),
        (Self::Max, "max"),
        (Self::WrappingSum, "wrapping-sum"),
    ];
}

/// The types that are reduced.
#[cfg(feature = "cli")]
pub(crate) const DTYPES: &[Dtype] = {
    use Dtype::*;
    &[F32, F64, I32, I64, F16, U8, I8, U16, I16, U32, U64]
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Problem {
    pub op: Op,
    pub dtype: Dtype,
    pub len: usize,
}

impl Problem {
    pub(crate) fn new(op: Op, dtype: Dtype, len: usize) -> Result<Self> {
        if op == Op::WrappingSum && dtype.is_float() {
            return Err(Error::input(format!("a wrapping sum takes integers, not {}", dtype.name())));
        }
        if len > isize::MAX as usize / dtype.size() {
            return Err(Error::input(format!("{len} values are more than memory can address")));
        }
        Ok(Self { op, dtype, len })
    }

    /// Whether the inner loop has one variant, so that the parameters which choose among them mean nothing.
    pub(super) fn has_one_loop(&self) -> bool {
        !matches!(self.dtype, Dtype::F32 | Dtype::F64 | Dtype::I32 | Dtype::I64)
    }

    pub(crate) fn inputs(&self) -> usize {
        if self.op == Op::Dot { 2 } else { 1 }
    }

    /// The bytes that one call reads.
    pub(crate) fn bytes(&self) -> usize {
        self.len.saturating_mul(self.dtype.size() * self.inputs())
    }

    /// This problem with the length of a stored `key`.
    pub(super) fn with_len_of(self, key: &Config) -> Option<Self> {
        let Some(&Value::Int(len @ 1..)) = key.get("len") else { return None };
        Some(Self { len: len.try_into().ok()?, ..self })
    }

    /// How many times longer this is than `other`, as a power of two.
    pub(super) fn octaves_above(&self, other: &Self) -> f64 {
        (self.len.max(1) as f64 / other.len as f64).log2()
    }
}

impl Subject for Problem {
    fn kernel(&self) -> &str {
        KERNEL
    }

    fn key(&self) -> Config {
        Config::default().with("op", self.op.name()).with("dtype", self.dtype.name()).with("len", self.len)
    }

    fn distance(&self, stored: &Config) -> Result<f64, String> {
        let other = self.with_len_of(stored).ok_or("the length is damaged")?;
        if *stored != other.key() {
            return Err(stored.differences(&other.key()).join(" and "));
        }
        let share = Some(self.octaves_above(&other).abs() / NEAR_SIZE.log2()).filter(|share| *share <= 1.0);
        share.ok_or_else(|| format!("len is {}, not {} (more than {NEAR_SIZE} times apart)", other.len, self.len))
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

    fn carry_over(&self, tuned: Settings, entry: &Entry, heuristic: Settings) -> Settings {
        let Some(other) = self.with_len_of(&entry.problem) else { return tuned };
        tuned.carried_over(self.octaves_above(&other), entry.cpus, heuristic)
    }
}
