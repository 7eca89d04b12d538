//! The Gaussian filter as something to tune: its workloads, its search space, and its buffers and checks.

mod baselines;
mod dtype;
mod harness;
mod task;
mod workload;

pub(crate) use baselines::{ALGORITHM, Algorithm, Baselines};
pub(crate) use dtype::Dtype;
pub(crate) use harness::{Harness, largest};
pub(crate) use task::REVISION;
pub(crate) use workload::{Options, Workload};

pub(crate) use super::builtin::variables;
