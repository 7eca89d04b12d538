//! Kernels as the tuner sees them.

pub(crate) mod gauss3d;
pub(crate) mod user;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::measure::Worker;

/// All that a worker needs to rebuild one problem of a kernel.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Description {
    Gauss3d(gauss3d::Workload),
    User(user::Workload),
}

impl Description {
    pub(crate) fn for_experiment(
        self,
        _: &crate::machine::Allowance,
    ) -> Result<(Self, crate::tuner::Task, crate::space::Variables)> {
        Err(crate::Error::input("TODO"))
    }

    pub(crate) fn vet(
        &self,
        _: &str,
        value: &crate::Value,
        _: &crate::machine::Allowance,
        _: &mut Vec<String>,
    ) -> Result<Option<crate::Value>> {
        Ok(Some(value.clone()))
    }

    /// This, with a folder to build in.
    pub(crate) fn placed(mut self, scratch: &std::path::Path) -> Self {
        if let Self::User(workload) = &mut self {
            workload.scratch = scratch.into();
        }
        self
    }
}

/// Makes this process a worker until its tuner hangs up.
pub(crate) fn serve() -> Result<()> {
    let worker = Worker::connect()?;
    match worker.receive()? {
        Description::Gauss3d(workload) if workload.problem.double => {
            worker.serve(gauss3d::Harness::<f64>::new(&workload))
        }
        Description::Gauss3d(workload) => worker.serve(gauss3d::Harness::<f32>::new(&workload)),
        Description::User(workload) => user::serve(worker, &workload),
    }
}
