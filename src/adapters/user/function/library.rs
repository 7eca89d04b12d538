//! A variant's shared library.

use std::ffi::c_void;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol};

use crate::measure::Failure;
use crate::simd::flushing_denormals;

/// The one shared library in `out`.
pub(super) fn find(out: &Path) -> Result<PathBuf, Failure> {
    let files = std::fs::read_dir(out).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_library = |path: &PathBuf| {
        path.extension().is_some_and(|ending| ["so", "dylib", "dll"].iter().any(|usual| ending == *usual))
    };
    match &Vec::from_iter(files.filter(is_library))[..] {
        [library] => Ok(library.clone()),
        found => Err(Failure::build(format!(
            "the build left {} shared libraries in {{out}}; name one with `library`",
            found.len()
        ))),
    }
}

/// The address of `symbol`. The library is never unloaded, since its threads may still be running its code.
pub(super) fn load(library: &Path, symbol: &str) -> Result<*const c_void, Failure> {
    let with_cause = |error: libloading::Error| match std::error::Error::source(&error) {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    };
    // A library built with -ffast-math changes the floating-point mode as it loads, which must not reach other variants.
    // SAFETY: running the user's code is the job, and a worker is there to be damaged by it.
    let loaded = flushing_denormals(|| unsafe { libloading::Library::new(library) });
    let loaded = std::mem::ManuallyDrop::new(loaded.map_err(|error| Failure::build(with_cause(error)))?);
    // SAFETY: only the address is taken.
    let address = unsafe { loaded.get::<*const c_void>(symbol) }.map(|address| *address);
    address.map_err(|_| {
        Failure::build(format!(
            "the library exports no `{symbol}`; it must not be static, and in C++ it must be extern \"C\""
        ))
    })
}

/// The size of the function `symbol`, where the library's format records it.
pub(super) fn code_bytes(library: &Path, symbol: &str) -> Option<u64> {
    let bytes = std::fs::read(library).ok()?;
    object::File::parse(&*bytes)
        .ok()?
        .dynamic_symbols()
        .find(|found| found.name() == Ok(symbol))
        .map(|found| found.size())
}
