//! A kernel's source, and the machine code that it compiles to.

use serde::{Deserialize, Serialize};

use super::Gpu;
use crate::base::error::Result;

/// Everything that determines a variant's code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Program {
    /// The name shown in errors.
    pub file: String,
    pub source: String,
    pub definitions: Vec<(String, String)>,
    pub options: Vec<String>,
    /// The kernels, as the source names them, such as `sum` or `sum<float>`.
    pub kernels: Vec<String>,
    /// The variables that the host fills, named in the same way.
    pub variables: Vec<String>,
}

/// A compiled program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Image {
    /// The driver reads this without being told its length, so only a backend may make it.
    pub(super) binary: Vec<u8>,
    /// The program's kernels, as the driver names them.
    pub(super) symbols: Vec<String>,
    pub(super) variables: Vec<String>,
    /// The bytes that its functions store to local memory for lack of registers, if the assembler said.
    pub spilled_bytes: Option<u64>,
}

impl Image {
    #[cfg(feature = "cli")]
    pub(crate) fn has_the_code_of(&self, other: &Self) -> bool {
        self.binary == other.binary
    }
}

impl Program {
    pub(crate) fn new(file: &str, source: &str, kernels: &[&str]) -> Self {
        let kernels = kernels.iter().map(|&kernel| kernel.into()).collect();
        Self { file: file.into(), source: source.into(), kernels, ..Self::default() }
    }

    pub(crate) fn define(mut self, name: &str, value: impl ToString) -> Self {
        self.definitions.push((name.to_uppercase(), value.to_string()));
        self
    }

    /// Bypasses the compiler's own cache, because a hit has no report of spills and hides how long compiling takes.
    #[cfg(feature = "tuner")]
    pub(crate) fn compile_afresh(&self, gpu: &Gpu) -> Result<Image> {
        gpu.backend.compile(self, gpu, true)
    }

    pub(crate) fn compile(&self, gpu: &Gpu) -> Result<Image> {
        gpu.backend.compile(self, gpu, false)
    }
}
