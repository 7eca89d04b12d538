//! The instruction sets that kernels are compiled for.

use crate::base::config::Named;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    /// Plain Rust without fused multiply-add, for any CPU.
    Portable,
    /// AVX2 with FMA.
    Avx2,
    Avx512,
    Neon,
}

impl Named for Isa {
    const NAMES: &[(Self, &str)] =
        &[(Self::Portable, "portable"), (Self::Avx2, "avx2"), (Self::Avx512, "avx512"), (Self::Neon, "neon")];
}

impl Isa {
    pub(crate) fn is_available(self) -> bool {
        match self {
            Self::Portable => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => pulp::x86::V3::is_available(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => pulp::x86::V4::is_available(),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => pulp::aarch64::Neon::is_available(),
            _ => false,
        }
    }

    /// The sets this CPU runs, narrowest first.
    pub(crate) fn available() -> impl Iterator<Item = Self> {
        Self::NAMES.iter().map(|(isa, _)| *isa).filter(|isa| isa.is_available())
    }

    pub(crate) fn widest() -> Self {
        Self::available().last().unwrap_or(Self::Portable)
    }

    /// Portable code rounds differently, so it is a candidate only where nothing else runs.
    #[cfg(any(test, feature = "cli"))]
    pub(crate) fn is_candidate(self) -> bool {
        self.is_available() && (self != Self::Portable || Self::widest() == self)
    }

    /// How many vector registers there are.
    pub(crate) const fn registers(self) -> usize {
        match self {
            Self::Portable | Self::Avx2 => 16,
            Self::Avx512 | Self::Neon => 32,
        }
    }

    /// The size of a vector in bytes.
    pub(crate) const fn vector_bytes(self) -> usize {
        match self {
            Self::Portable | Self::Neon => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }
}
