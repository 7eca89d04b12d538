//! Getting values of each type from files and from the generator, and showing results.

use std::cell::Cell;
use std::fmt::Debug;
use std::path::Path;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use crate::base::config::Named;
use crate::base::error::{Error, Result};
use crate::base::npy;
use crate::engine::measure::strict::Dump;
use crate::kernels::reduce::F16;
use crate::kernels::reduce::oracle::Oracle;

/// Evaluates `$body` with `$T` as the type that `$dtype` names.
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::kernels::reduce::tuning::data::with_type!($dtype, $T => $body;
            F32 f32, F64 f64, I32 i32, I64 i64, F16 $crate::F16, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, U64 u64)
    };
    ($dtype:expr, $T:ident => $body:expr; $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::base::dtype::Dtype::$variant => {
                type $T = $type;
                $body
            })*
            other => Err($crate::base::error::Error::input(format!("{} is not reduced", $crate::base::config::Named::name(other)))),
        }
    };
}
pub(crate) use with_type;

pub(crate) trait Data: Oracle {
    /// The lowest and the highest value, and for floats a NaN.
    const SPECIAL: &[Self];

    fn from_random_bits(bits: u64) -> Self;

    /// Rounds this random value to a nonzero one, so that hundreds of such values multiply and add without rounding.
    fn coarse(self) -> Self {
        self
    }

    /// Reads a file, and refuses a value that does not fit. If `unsigned` is set, `u64` values keep their bits.
    fn read(path: &Path, unsigned: bool, values: &mut [Self]) -> Result<()>;

    fn dump(values: &[Self], name: &str, dump: &mut Dump) -> Result<()>;

    /// The value's 64 bits, if it is an integer.
    fn whole(_: Self::Wide) -> Option<i64> {
        None
    }

    /// A result as the caller of the library gets it, for people and for JSON.
    fn show(result: Self::Wide) -> (String, serde_json::Value);

    /// Floats from -1 to 1, and integers of every size.
    fn fill_randomly(values: &mut [Self], seed: u64) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        values.fill_with(|| Self::from_random_bits(rng.next_u64()));
    }
}

/// Reads a file into the `bytes` of values of `dtype`, and refuses a value that does not fit.
pub(crate) fn read_exactly(path: &Path, dtype: crate::base::dtype::Dtype, bytes: &mut [u8]) -> Result<()> {
    with_type!(dtype, T => T::read(path, false, bytemuck::cast_slice_mut(bytes)))
}

fn read_fitting<T: Data, R: npy::Decoded + Debug>(
    path: &Path,
    values: &mut [T],
    fit: impl Fn(R) -> Option<T>,
) -> Result<()> {
    let misfit = Cell::new(None);
    let convert = |value: R| {
        fit(value).unwrap_or_else(|| {
            misfit.set(Some(value));
            T::zeroed()
        })
    };
    npy::read_into(path, values, convert)?;
    let refusal = |value| format!("{} holds {value:?}, which does not fit in {}", path.display(), T::DTYPE.name());
    misfit.get().map_or(Ok(()), |value| Err(Error::input(refusal(value))))
}

macro_rules! float {
    ($($type:ident)*) => {$(
        impl Data for $type {
            const SPECIAL: &[Self] = &[Self::NEG_INFINITY, Self::INFINITY, Self::NAN];

            fn from_random_bits(bits: u64) -> Self {
                bits as i64 as Self / i64::MAX as Self
            }

            fn coarse(self) -> Self {
                (((self.abs() * 127.0) as i32 + 1) as Self / 128.0).copysign(self)
            }

            fn read(path: &Path, _: bool, values: &mut [Self]) -> Result<()> {
                read_fitting(path, values, |real: f64| Some(real as Self).filter(|value| value.is_finite() == real.is_finite()))
            }

            fn dump(values: &[Self], name: &str, dump: &mut Dump) -> Result<()> {
                dump.array(name, &[values.len()], values)
            }

            /// JSON has no number for NaN or infinity.
            fn show(result: f64) -> (String, serde_json::Value) {
                let (result, text) = (result as Self, format!("{:?}", result as Self));
                (text.clone(), if result.is_finite() { f64::from(result).into() } else { text.into() })
            }
        }
    )*};
}

float!(f32 f64);

impl Data for F16 {
    const SPECIAL: &[Self] = &[Self::from_bits(0xfc00), Self::from_bits(0x7c00), Self::from_bits(0x7e00)];

    fn from_random_bits(bits: u64) -> Self {
        Self::nearest(f64::from_random_bits(bits))
    }

    fn read(path: &Path, _: bool, values: &mut [Self]) -> Result<()> {
        let fit =
            |real: f64| Some(Self::nearest(real)).filter(|&value| f32::from(value).is_finite() == real.is_finite());
        read_fitting(path, values, fit)
    }

    fn dump(values: &[Self], name: &str, dump: &mut Dump) -> Result<()> {
        f32::dump(&values.iter().copied().map(f32::from).collect::<Vec<_>>(), name, dump)
    }

    fn show(result: f64) -> (String, serde_json::Value) {
        f32::show(result)
    }
}

macro_rules! integer {
    ($($type:ident)*) => {$(
        impl Data for $type {
            const SPECIAL: &[Self] = &[Self::MIN, Self::MAX];

            fn from_random_bits(bits: u64) -> Self {
                bits as Self
            }

            fn read(path: &Path, unsigned: bool, values: &mut [Self]) -> Result<()> {
                read_fitting(path, values, |whole: i128| if unsigned { Some(whole as Self) } else { whole.try_into().ok() })
            }

            fn dump(values: &[Self], name: &str, dump: &mut Dump) -> Result<()> {
                dump.array(name, &[values.len()], values)
            }

            fn whole(value: Self::Wide) -> Option<i64> {
                Some(value as i64)
            }

            fn show(result: Self::Wide) -> (String, serde_json::Value) {
                (result.to_string(), result.into())
            }
        }
    )*};
}

integer!(i8 i16 i32 i64 u8 u16 u32 u64);
