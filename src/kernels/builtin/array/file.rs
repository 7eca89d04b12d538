//! From the input's file to the output's.

use std::path::Path;

use super::values::Array;
use super::{ArrayKernel, Plan};
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::base::files::folder_of;
use crate::base::npy;
use crate::engine::kernel::Computed;
use crate::kernels::volume::shape_text;
use crate::runtime::machine::memory;

/// Refuses, before any work, an `output` that could not be written, or that is meant to hold another format.
pub(crate) fn checked(output: Option<&Path>) -> Result<&Path> {
    let output = output.ok_or_else(|| Error::input("name the file to write with --output"))?;
    let unusable = |why: &dyn std::fmt::Display| Error::input(format!("cannot write {}: {why}", output.display()));
    if output.metadata().is_ok_and(|existing| !existing.is_file()) || output.file_name().is_none() {
        return Err(unusable(&"it is not a plain file"));
    }
    if output.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("npy")) {
        let name = output.with_extension("npy");
        return Err(unusable(&format_args!(
            "the result is a .npy file. Write {} and convert that; for a TIFF, in Python: \
             tifffile.imwrite({:?}, numpy.load({name:?}))",
            name.display(),
            output.with_extension("tif")
        )));
    }
    if output.exists() && npy::is_other_format(output).map_err(|error| unusable(&error.kind()))? {
        return Err(unusable(&"the result is a .npy file, and the file there is not one. Remove it, or name another"));
    }
    tempfile::tempfile_in(folder_of(output)).map(|_| output).map_err(|error| unusable(&error.kind()))
}

/// Loads the kernel's input as `dtype`, passes it through `plan`, and writes the result to `path`.
pub(crate) fn apply(kernel: &impl ArrayKernel, dtype: Dtype, plan: &Plan, path: &Path) -> Result<Computed> {
    let [(shape, _), output] = kernel.arrays();
    let bytes = |shape: &[usize], dtype: Dtype| shape.iter().product::<usize>() as u128 * dtype.size() as u128;
    memory::require(&format!("a volume of {}", shape_text(&shape)), bytes(&shape, dtype) + bytes(&output.0, output.1))?;
    let (mut input, mut output) =
        (Array::new("the input", (shape, dtype), None)?, Array::new("the output", output, None)?);
    input.load(kernel)?;
    (plan.run)(input.bytes(), output.bytes())?;
    output.values().write(path).and(Ok(Computed::Written))
}
