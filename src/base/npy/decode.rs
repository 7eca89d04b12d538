//! From a file's bytes to numbers.

use npyz::{TypeChar, TypeStr};

use crate::base::dtype::Dtype;

/// A type to decode values into. `f64` rounds integers beyond 2^53, and `i128` drops fractions.
pub(crate) trait Decoded: Copy + Default {
    fn whole(value: i128) -> Self;
    fn real(value: f64) -> Self;
}

macro_rules! decoded {
    ($($type:ty)*) => {$(
        impl Decoded for $type {
            fn whole(value: i128) -> Self {
                value as Self
            }

            fn real(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}

decoded!(f64 i128);

impl Dtype {
    /// Converts NumPy's type. For an unsupported type, the error describes its values, as in "strings".
    pub(super) fn of(dtype: &TypeStr) -> Result<Self, &'static str> {
        Ok(match (dtype.type_char(), dtype.size_field()) {
            (TypeChar::Bool, 1) => Self::Bool,
            (TypeChar::Uint, 1) => Self::U8,
            (TypeChar::Uint, 2) => Self::U16,
            (TypeChar::Uint, 4) => Self::U32,
            (TypeChar::Uint, 8) => Self::U64,
            (TypeChar::Int, 1) => Self::I8,
            (TypeChar::Int, 2) => Self::I16,
            (TypeChar::Int, 4) => Self::I32,
            (TypeChar::Int, 8) => Self::I64,
            (TypeChar::Float, 2) => Self::F16,
            (TypeChar::Float, 4) => Self::F32,
            (TypeChar::Float, 8) => Self::F64,
            (TypeChar::Float, _) => return Err("long doubles"),
            (TypeChar::Complex, _) => return Err("complex numbers"),
            (TypeChar::ByteStr | TypeChar::UnicodeStr, _) => return Err("strings"),
            (TypeChar::Object, _) => return Err("Python objects"),
            _ => return Err("values that are not numbers"),
        })
    }

    pub(super) fn decode<R: Decoded>(self, bytes: &[u8], big_endian: bool, reals: &mut [R]) {
        let block = Block { bytes, big_endian, reals };
        match self {
            Self::Bool => block.decode(|[byte]| R::whole((byte != 0).into())),
            Self::U8 => block.decode(|bytes| R::whole(u8::from_le_bytes(bytes).into())),
            Self::U16 => block.decode(|bytes| R::whole(u16::from_le_bytes(bytes).into())),
            Self::U32 => block.decode(|bytes| R::whole(u32::from_le_bytes(bytes).into())),
            Self::U64 => block.decode(|bytes| R::whole(u64::from_le_bytes(bytes).into())),
            Self::I8 => block.decode(|bytes| R::whole(i8::from_le_bytes(bytes).into())),
            Self::I16 => block.decode(|bytes| R::whole(i16::from_le_bytes(bytes).into())),
            Self::I32 => block.decode(|bytes| R::whole(i32::from_le_bytes(bytes).into())),
            Self::I64 => block.decode(|bytes| R::whole(i64::from_le_bytes(bytes).into())),
            Self::Bf16 => block.decode(|bytes| R::real(half::bf16::from_le_bytes(bytes).to_f64_const())),
            Self::F16 => block.decode(|bytes| R::real(half::f16::from_le_bytes(bytes).to_f64_const())),
            Self::F32 => block.decode(|bytes| R::real(f32::from_le_bytes(bytes).into())),
            Self::F64 => block.decode(|bytes| R::real(f64::from_le_bytes(bytes))),
        }
    }
}

struct Block<'a, R> {
    bytes: &'a [u8],
    big_endian: bool,
    reals: &'a mut [R],
}

impl<R> Block<'_, R> {
    fn decode<const SIZE: usize>(self, from_little_endian: impl Fn([u8; SIZE]) -> R) {
        for (real, &(mut bytes)) in self.reals.iter_mut().zip(self.bytes.as_chunks::<SIZE>().0) {
            if self.big_endian {
                bytes.reverse();
            }
            *real = from_little_endian(bytes);
        }
    }
}
