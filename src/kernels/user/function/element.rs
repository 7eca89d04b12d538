//! The types of a function's numbers, and their bytes.

use crate::base::config::{Config, Named, Value};
use crate::base::document::{Item, unknown};
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::engine::measure::answer::Number;
use crate::engine::space::{Scope, Template};

/// The half-precision types, and the names that C has for some others.
const MORE_NAMES: [(Dtype, &str); 7] = [
    (Dtype::F16, "f16"),
    (Dtype::Bf16, "bf16"),
    (Dtype::F32, "float"),
    (Dtype::F64, "double"),
    (Dtype::I32, "int"),
    (if size_of::<std::ffi::c_long>() == 8 { Dtype::I64 } else { Dtype::I32 }, "long"),
    (if size_of::<usize>() == 8 { Dtype::U64 } else { Dtype::U32 }, "size_t"),
];

impl Dtype {
    pub(super) fn read(item: &Item, scope: Scope) -> Result<Self> {
        Self::of_argument(&Template::new(item, scope)?.text(&Config::default())?).map_err(|error| item.error(error))
    }

    fn of_argument(text: &str) -> Result<Self> {
        let known = || Self::NUMBERS.iter().map(|dtype| (*dtype, dtype.name())).chain(MORE_NAMES);
        let found = known().find(|(_, name)| name.eq_ignore_ascii_case(text.trim()));
        found.map(|(dtype, _)| dtype).ok_or_else(|| Error::input(unknown("type", text, known().map(|(_, name)| name))))
    }

    /// Converts `value` to this type, and fails if it does not fit.
    pub(super) fn number(self, value: &Value) -> Result<Number, String> {
        let number = match *value {
            Value::Bool(switch) => Some(Number::Whole(switch.into())),
            Value::Int(whole) => Some(Number::Whole(whole.into())),
            Value::Float(real) => Some(Number::Real(real)),
            _ => None,
        };
        number.and_then(|number| self.fit(number)).ok_or_else(|| format!("{} cannot hold {value}", self.name()))
    }

    /// Converts `number` to this type. Returns `None` if it does not fit, but a real number may be rounded.
    pub(super) fn fit(self, number: Number) -> Option<Number> {
        let held = self.of_bits(self.bits(number));
        let fits = match (held, number) {
            (Number::Real(held), _) => held.is_finite() == number.real().is_finite(),
            (_, Number::Real(real)) => held.real() == real,
            _ => held == number,
        };
        fits.then_some(held)
    }

    /// The number as a register holds it. A whole number wraps.
    pub(super) fn bits(self, number: Number) -> u64 {
        match (self, number) {
            (Self::F16, _) => half::f16::from_f64(number.real()).to_bits().into(),
            (Self::Bf16, _) => half::bf16::from_f64(number.real()).to_bits().into(),
            (Self::F32, _) => (number.real() as f32).to_bits().into(),
            (Self::F64, _) => number.real().to_bits(),
            (_, Number::Whole(whole)) => whole as u64,
            (_, Number::Real(real)) => real as i128 as u64,
        }
    }

    /// The number in the low bits of a register.
    pub(super) fn of_bits(self, bits: u64) -> Number {
        let unused = 64 - 8 * self.size();
        match self {
            Self::F16 => Number::Real(half::f16::from_bits(bits as u16).into()),
            Self::Bf16 => Number::Real(half::bf16::from_bits(bits as u16).into()),
            Self::F32 => Number::Real(f32::from_bits(bits as u32).into()),
            Self::F64 => Number::Real(f64::from_bits(bits)),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Number::Whole((((bits << unused) as i64) >> unused).into()),
            _ => Number::Whole((bits << unused >> unused).into()),
        }
    }

    /// Writes `number` in little-endian order. Functions are called only on little-endian machines.
    pub(super) fn store(self, number: Number, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.bits(number).to_le_bytes()[..self.size()]);
    }

    /// The bytes of an array's element.
    pub(super) fn at(self, array: &[u8], index: usize) -> &[u8] {
        &array[index * self.size()..][..self.size()]
    }

    pub(super) fn load(self, bytes: &[u8]) -> Number {
        self.of_bits(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_takes_only_what_it_can_hold() {
        let holds = |name, value: Value| Dtype::of_argument(name).unwrap().number(&value).is_ok();
        assert!(
            holds("i8", (-128).into())
                && holds("size_t", 7.0.into())
                && holds("f32", 0.1.into())
                && holds("int", true.into())
        );
        assert!(!holds("i8", 128.into()) && !holds("u64", (-1).into()) && !holds("i32", 1.5.into()));
        assert!(holds("bf16", 1e30.into()) && holds("f16", 65504.into()) && !holds("f16", 70000.into()));
        assert!(!holds("f32", 1e39.into()) && !holds("f64", "x".into()));
    }

    #[test]
    fn bytes_keep_the_sign() {
        let mut bytes = [0; 2];
        Dtype::I16.store(Number::Whole(-2), &mut bytes);
        assert_eq!((Dtype::I16.load(&bytes), Dtype::U16.load(&bytes)), (Number::Whole(-2), Number::Whole(65534)));
    }
}
