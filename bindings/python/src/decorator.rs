//! What `@tuned` needs of the core, besides runs and look-ups.

use std::fs::File;
use std::path::PathBuf;

use autotune::{__private, Config};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::choice::Values;
use crate::raised;

#[pyfunction]
pub(crate) fn allowed(constraints: Vec<String>, configs: Vec<Values>) -> PyResult<Vec<bool>> {
    __private::allowed(&constraints, &Vec::from_iter(configs.into_iter().map(Config::from_iter))).map_err(raised)
}

#[pyfunction]
pub(crate) fn budget_seconds(text: &str) -> PyResult<f64> {
    __private::budget(text).map(|budget| budget.as_secs_f64()).map_err(raised)
}

#[pyfunction]
pub(crate) fn cache_folder(given: Option<PathBuf>) -> PyResult<PathBuf> {
    __private::cache_folder(given.as_deref()).map_err(raised)
}

#[pyfunction]
pub(crate) fn require_memory(what: &str, bytes: u128) -> PyResult<()> {
    __private::require_memory(what, bytes).map_err(|error| PyMemoryError::new_err(error.to_string()))
}

#[pyfunction]
pub(crate) fn usable_cpus() -> usize {
    __private::usable_cpus()
}

/// A file lock that keeps out other processes and other threads.
#[pyclass(frozen, module = "autotune._native")]
pub(crate) struct Lock(File);

#[pymethods]
impl Lock {
    #[staticmethod]
    fn try_take(path: PathBuf) -> PyResult<Option<Self>> {
        Ok(__private::try_lock(&path)?.map(Self))
    }

    /// Closing the file would not do, since a forked child may have it open too.
    fn release(&self) -> PyResult<()> {
        Ok(self.0.unlock()?)
    }
}
