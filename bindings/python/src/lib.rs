//! `autotune._native`: the kernels on plain arrays, the tuner and the command. The Python modules beside it turn
//! whatever users pass into what this takes.

mod array;
mod axis;
mod choice;
mod decorator;
mod filter;
mod gpu;
mod reduce;
mod signature;
mod table;
mod tune;

use autotune::ErrorKind;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

fn raised(error: autotune::Error) -> PyErr {
    match error.kind() {
        ErrorKind::BadInput => PyValueError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        array::prepare,
        axis::AxisReducer,
        choice::{entries, lookup},
        decorator::{Lock, allowed, budget_seconds, cache_folder, require_memory, usable_cpus},
        filter::Filter,
        gpu::{DeviceArray, GpuReducer},
        reduce::Reducer,
        signature::Signer,
        table::Table,
        tune::{serve, tune},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `autotune` command, which `host` starts again, and gives its exit status.
    #[pyfunction]
    fn command(py: Python<'_>, host: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| autotune::__private::hosted(host, arguments))
    }
}
