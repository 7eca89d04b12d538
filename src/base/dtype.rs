//! The types of number that an array may hold.

use super::config::Named;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dtype {
    F32,
    F64,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    Bf16,
    Bool,
}

impl Named for Dtype {
    const NAMES: &[(Self, &str)] = &[
        (Self::F32, "f32"),
        (Self::F64, "f64"),
        (Self::U8, "u8"),
        (Self::I8, "i8"),
        (Self::U16, "u16"),
        (Self::I16, "i16"),
        (Self::U32, "u32"),
        (Self::I32, "i32"),
        (Self::U64, "u64"),
        (Self::I64, "i64"),
        (Self::F16, "f16"),
        (Self::Bf16, "bf16"),
        (Self::Bool, "bool"),
    ];
}

impl Dtype {
    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    pub(crate) fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// In bytes.
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }
}

#[cfg(feature = "cli")]
impl Dtype {
    /// The types that Rust and C compute in.
    pub(crate) const NUMBERS: &[Self] =
        &[Self::F32, Self::F64, Self::U8, Self::I8, Self::U16, Self::I16, Self::U32, Self::I32, Self::U64, Self::I64];

    /// The type among `allowed` that `text` names, in Rust's spelling or in NumPy's.
    pub(crate) fn among(allowed: &[Self], text: &str) -> super::error::Result<Self> {
        let short = text.trim().to_lowercase().replace("float", "f").replace("uint", "u").replace("int", "i");
        let unknown = || super::error::Error::input(super::document::unknown("type", text, Self::names(allowed)));
        allowed.iter().copied().find(|dtype| dtype.name() == short).ok_or_else(unknown)
    }

    pub(crate) fn names(dtypes: &[Self]) -> Vec<&'static str> {
        dtypes.iter().map(|dtype| dtype.name()).collect()
    }
}
