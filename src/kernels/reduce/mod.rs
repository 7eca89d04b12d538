//! Sum, dot product, minimum and maximum.
//!
//! The plain algorithm is a loop with one running total. That is slow, and for floats inaccurate, but any other order
//! rounds differently. So one tree of additions is fixed, and `oracle` states it without regard to speed:
//!
//! - A leaf is 64 rows of 256 bytes. Each column is added from top to bottom, and the columns by halving, all in the
//!   values' own type.
//! - Leaves are added pairwise in `f64`.
//! - A sum that does not come out finite is worked out again without rounding (`exact`).
//!
//! A configuration only decides how the tree is walked: which columns and leaves together (`walk`), and which
//! subtrees on which thread (`engine`). `sums` and `extremes` hold each operation's arithmetic.
//!
//! Other types only bring another loop for a leaf (`integers`, `float16`), and a `view` is gathered a leaf at a time.

mod builder;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod engine;
mod exact;
mod extremes;
mod float16;
mod fold;
mod integers;
mod leaves;
mod number;
pub mod op;
#[cfg(any(test, feature = "cli"))]
pub(crate) mod oracle;
mod plain;
mod plan;
mod problem;
mod settings;
mod sums;
mod table;
#[cfg(test)]
mod tests;
#[cfg(feature = "cli")]
pub(crate) mod tuning;
mod view;
mod walk;

pub use builder::ReductionBuilder;
#[cfg(feature = "cuda")]
pub(crate) use engine::check_lengths;
pub use float16::F16;
pub use number::{Integer, Number};
pub use plain::{dot, max, min, sum, wrapping_sum};
pub use plan::Reduction;
#[cfg(feature = "tuner")]
pub(crate) use problem::KERNEL;
pub use view::View;
pub(crate) use {
    engine::Engine,
    exact::ExactSum,
    number::Wide,
    problem::{Op, Problem},
};
