//! Classifying a project's files by their names or first bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::base::digest::PRODUCTS;

/// Code in which only a string or an `#include` can name a file.
const C_FAMILY: &str = "c cc cpp cxx c++ h hh hpp hxx h++ inc inl ipp tcc tpp def cu cuh hip cl metal ispc glsl hlsl";
const OTHER_CODE: &str = "s asm ptx ll mlir f for f77 f90 f95 f03 f08 rs go zig swift m mm java cs py pyx pxd jl r pl pm rb \
    lua tcl js mjs ts awk sh bash zsh bat cmd ps1 mk mak make cmake ninja bzl in am ac m4 j2 ld lds";
const BUILD_FILES: &str = "makefile gnumakefile cmakelists.txt cmakepresets.json meson.build meson_options.txt meson.options \
    sconstruct sconscript justfile cargo.toml cargo.lock go.mod pyproject.toml";
/// Documentation and logs. A Makefile may name these files, but no kernel depends on them.
const DOCUMENTS: &str = "md markdown rst adoc tex pdf html svg ipynb log out err";
const DOCUMENT_NAMES: &str = "readme license licence copying changelog notes todo";
/// Compiler outputs, except for libraries and objects, which can also be inputs of a build.
const COMPILED: &str = "exe mod pyc d";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    CFamily,
    /// Scripts, build files and other languages, which can compute the names of the files that they read.
    OtherCode,
    Document,
    Object,
    Compiled,
    Data,
    /// What `cache export` printed.
    Export,
}

impl Kind {
    pub(super) fn of(path: &Path) -> Self {
        let mut start = Vec::new();
        let _ = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
        match Self::of_name(path) {
            _ if [&b"// autotune: "[..], b"# autotune: "].iter().any(|mark| start.starts_with(mark)) => Self::Export,
            // A profile's trace.
            Self::Data if start.starts_with(b"{\"traceEvents\":") => Self::Document,
            Self::Data if start.starts_with(b"#!") => Self::OtherCode,
            Self::Data if path.extension().is_none() && is_program(&start) => Self::Compiled,
            kind => kind,
        }
    }

    pub(super) fn of_name(path: &Path) -> Self {
        let is_in = |list: &str, part: Option<&std::ffi::OsStr>| {
            part.is_some_and(|part| list.split(' ').any(|listed| part.eq_ignore_ascii_case(listed)))
        };
        let (ending, stem) = (path.extension(), path.file_stem());
        if is_in(C_FAMILY, ending) {
            Self::CFamily
        } else if is_in(OTHER_CODE, ending) || is_in(BUILD_FILES, path.file_name()) || is_in("makefile", stem) {
            Self::OtherCode
        } else if is_in(DOCUMENTS, ending) || is_in(DOCUMENT_NAMES, stem) {
            Self::Document
        } else if is_in("o obj", ending) {
            Self::Object
        } else if is_in(COMPILED, ending) {
            Self::Compiled
        } else {
            Self::Data
        }
    }

    pub(super) fn is_code(self) -> bool {
        matches!(self, Self::CFamily | Self::OtherCode)
    }
}

/// Whether a folder holds build products, runs, installed packages or Slurm scripts, rather than sources.
pub(super) fn is_foreign(folder: &Path) -> bool {
    let mut marks = PRODUCTS.iter().chain(&["pyvenv.cfg", "conda-meta", "submitted.json"]);
    folder.ends_with("node_modules") || marks.any(|mark| folder.join(mark).exists())
}

/// The extension of the files that the build file at `path` may include.
pub(super) fn ending_of_includes(path: &Path) -> Option<&'static str> {
    match path.file_name()?.to_str()?.to_lowercase().as_str() {
        "makefile" | "gnumakefile" => Some("mk"),
        "cmakelists.txt" => Some("cmake"),
        _ => None,
    }
}

/// Whether a file's first bytes are those of an ELF or Mach-O program.
fn is_program(start: &[u8]) -> bool {
    [b"\x7fELF", b"\xcf\xfa\xed\xfe"].iter().any(|magic| start.starts_with(*magic))
}
