//! Choosing a configuration by size.

use autotune::Config;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::choice::{Choice, Query, Values, choice, values};

#[pyclass(frozen, module = "autotune._native")]
pub(crate) struct Table {
    table: autotune::Table<Config>,
    size_count: usize,
}

#[pymethods]
impl Table {
    #[new]
    fn new(query: Query<'_>, names: Vec<String>) -> Self {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let table = autotune::__private::table(&query.lookup(), &names, &|code| query.change(code));
        Self { table, size_count: names.len() }
    }

    fn configs(&self) -> Vec<Values> {
        self.table.configs().iter().map(values).collect()
    }

    /// The place in `configs`, or their number on a miss. Gives nothing if the sizes are not valid.
    fn index(&self, sizes: &Bound<'_, PyTuple>) -> Option<usize> {
        let size = |size: Bound<'_, PyAny>| size.extract::<isize>().ok()?.try_into().ok();
        let sizes: Vec<usize> = sizes.iter().map(size).collect::<Option<_>>()?;
        (sizes.len() == self.size_count).then(|| self.table.index(&sizes).unwrap_or(self.table.configs().len()))
    }

    fn lookup(&self, sizes: Vec<usize>) -> Choice {
        choice(self.table.choose(&sizes), &self.table.origin(&sizes))
    }
}
