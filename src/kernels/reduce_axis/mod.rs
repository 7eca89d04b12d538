//! Sum, mean, minimum and maximum along one axis of an array, with or without its NaNs.
//!
//! Any axis of a C-order array is the middle one of `outer` by `len` by `inner` values. As in `reduce`, one tree of
//! additions is fixed by the problem, and a configuration only decides how it is walked:
//!
//! - A long contiguous axis is reduced row by row, by the loops of `reduce`.
//! - Otherwise neighbouring results share vectors (`columns`). Each column is added from top to bottom in leaves of 64
//!   values, and the leaves pairwise in `f64`.
//! - A sum that overflowed on the way is worked out again without rounding (`rescue`).

mod builder;
mod columns;
mod engine;
mod fold;
mod operation;
#[cfg(any(test, feature = "cli"))]
mod oracle;
mod plan;
mod problem;
mod rescue;
mod settings;
mod tasks;
#[cfg(test)]
mod tests;
#[cfg(feature = "cli")]
pub(crate) mod tuning;

pub use builder::AxisReductionBuilder;
pub use operation::{AxisOperation, Mean};
pub use plan::AxisReduction;

pub(crate) const KERNEL: &str = "reduce-axis";
