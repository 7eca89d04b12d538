//! Kernels as the tuner sees them.

pub(crate) mod gauss3d;
pub(crate) mod recording;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::measure::Worker;

/// All that a worker needs to rebuild one problem of a kernel.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Description {
    Gauss3d(gauss3d::Workload),
}

/// Makes this process a worker until its tuner hangs up.
pub(crate) fn serve() -> Result<()> {
    let worker = Worker::connect()?;
    match worker.receive()? {
        Description::Gauss3d(workload) if workload.problem.double => {
            worker.serve(gauss3d::Harness::<f64>::new(&workload))
        }
        Description::Gauss3d(workload) => worker.serve(gauss3d::Harness::<f32>::new(&workload)),
    }
}
