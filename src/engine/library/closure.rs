//! A Rust closure as a kernel: its result must agree with the default configuration's.

use std::io;
use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::ser::{Formatter, Serializer};

use crate::base::config::Config;
use crate::engine::measure::answer::{Number, Rounding, Tolerance};
use crate::engine::measure::{Doubt, Failure, Harness, Kernel};

pub(crate) struct Closure<F, S, T> {
    call: F,
    default: Config,
    tolerance: Tolerance,
    result: Option<T>,
    reference: Option<Reference>,
    settings: PhantomData<S>,
}

impl<F: FnMut(&S) -> T, S: DeserializeOwned, T: Serialize> Closure<F, S, T> {
    pub(crate) fn new(call: F, default: Config, tolerance: Tolerance) -> Self {
        Self { call, default, tolerance, result: None, reference: None, settings: PhantomData }
    }
}

impl<F: FnMut(&S) -> T, S: DeserializeOwned, T: Serialize> Kernel for Closure<F, S, T> {
    type Variant = S;

    const VERIFIED: bool = size_of::<T>() > 0;

    fn build(&mut self, config: &Config) -> Result<S, Failure> {
        config.read().map_err(Failure::build)
    }

    fn poison(&mut self) {
        self.result = None;
    }

    fn run(&mut self, settings: &S) -> Result<Option<Duration>, Failure> {
        self.result = Some((self.call)(settings));
        Ok(None)
    }

    fn check(&mut self) -> Result<(), Failure> {
        if !Self::VERIFIED {
            return Ok(());
        }
        let actual = serde_json::to_value(self.result.take()).map_err(Failure::wrong)?;
        self.take_reference()?;
        let judged = self.reference.iter().try_for_each(|reference| reference.judge(&actual, &self.tolerance));
        judged.map_err(|fault| Failure::wrong(format!("the result{fault}")))
    }
}

impl<F: FnMut(&S) -> T, S: DeserializeOwned, T: Serialize> Harness for Closure<F, S, T> {
    const HAS_ERROR: bool = Self::VERIFIED;

    fn take_reference(&mut self) -> Result<(), Failure> {
        if Self::VERIFIED && self.reference.is_none() {
            self.reference = Some(Reference::new(&(self.call)(&self.default.read().map_err(Failure::build)?))?);
        }
        Ok(())
    }

    fn tolerance(&mut self) -> Option<&mut Tolerance> {
        Some(&mut self.tolerance)
    }

    /// A closure's result is always in doubt here, because the memory that it captures cannot be poisoned.
    fn doubt(&mut self) -> Option<Doubt> {
        Some(if is_all_zeros(&self.reference.as_ref()?.value) { Doubt::Zeros } else { Doubt::Leftovers })
    }
}

/// The default's result.
struct Reference {
    value: Value,
    /// Whether the result contained an `f32`. Converting it to a [`Value`] turns every `f32` into an `f64`.
    has_f32: bool,
}

impl Reference {
    fn new(result: &impl Serialize) -> Result<Self, Failure> {
        let mut has_f32 = false;
        let mut watcher = Serializer::with_formatter(io::sink(), DetectF32(&mut has_f32));
        let value = result.serialize(&mut watcher).and_then(|()| serde_json::to_value(result));
        Ok(Self { value: value.map_err(Failure::wrong)?, has_f32 })
    }

    /// Compares `actual` with the default's result. The error gives the path to the first difference, and describes it.
    fn judge(&self, actual: &Value, tolerance: &Tolerance) -> Result<(), String> {
        self.compare([actual, &self.value], tolerance, None)
    }

    /// The rounding allowed for `values`. They count as `f32` if all fit that type and the result has an `f32`.
    fn rounding(&self, values: &[Value]) -> Rounding {
        let numbers = values.iter().filter_map(Value::as_number).map(number);
        let fits = |number: Number| matches!(number, Number::Real(real) if f64::from(real as f32) == real);
        Rounding::of(if self.has_f32 && numbers.clone().all(fits) { 4 } else { 8 }, numbers)
    }

    /// `rounding` is set for an element of an array, which shares the rounding of the whole array.
    fn compare(
        &self,
        [actual, expected]: [&Value; 2],
        tolerance: &Tolerance,
        rounding: Option<Rounding>,
    ) -> Result<(), String> {
        match (actual, expected) {
            (Value::Null, _) => Err(" is missing, infinite or NaN".into()),
            (Value::Number(own), Value::Number(right)) => {
                let rounding = rounding.unwrap_or_else(|| self.rounding(std::slice::from_ref(expected)));
                let (own, right) = (number(own), number(right));
                if tolerance.agree(own, right, rounding) {
                    return Ok(());
                }
                Err(format!(" {}", Tolerance::mismatch(own, right)))
            }
            (Value::Array(actual), Value::Array(expected)) if actual.len() != expected.len() => {
                Err(format!(" has {} elements, not {}", actual.len(), expected.len()))
            }
            (Value::Array(actual), Value::Array(expected)) => {
                let rounding = Some(self.rounding(expected));
                actual.iter().zip(expected).enumerate().try_for_each(|(index, (a, b))| {
                    self.compare([a, b], tolerance, rounding).map_err(|fault| format!("[{index}]{fault}"))
                })
            }
            (Value::Object(actual), Value::Object(expected)) if actual.keys().eq(expected.keys()) => {
                let mut fields = actual.iter().zip(expected.values());
                fields.try_for_each(|((name, a), b)| {
                    self.compare([a, b], tolerance, None).map_err(|fault| format!(".{name}{fault}"))
                })
            }
            _ if actual == expected => Ok(()),
            _ => Err(format!(" is {actual}, not {expected}")),
        }
    }
}

/// Sets its flag when it is given an `f32`.
struct DetectF32<'a>(&'a mut bool);

impl Formatter for DetectF32<'_> {
    fn write_f32<W: ?Sized + io::Write>(&mut self, _: &mut W, _: f32) -> io::Result<()> {
        *self.0 = true;
        Ok(())
    }
}

fn number(number: &serde_json::Number) -> Number {
    number.as_i128().map_or(Number::Real(number.as_f64().unwrap_or(f64::NAN)), Number::Whole)
}

fn is_all_zeros(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(switch) => !switch,
        Value::Number(value) => number(value).is_zero(),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.iter().all(is_all_zeros),
        Value::Object(fields) => fields.values().all(is_all_zeros),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judged(actual: impl Serialize, expected: impl Serialize) -> Result<(), String> {
        Reference::new(&expected).unwrap().judge(&json!(actual), &Tolerance::default())
    }

    #[test]
    fn the_first_difference_is_named_by_its_path() {
        let fault = |actual| judged(actual, json!({ "a": [1.0, 2.0], "b": "x" }));
        assert_eq!(fault(json!({ "a": [1.0, 2.0000001], "b": "x" })), Ok(()));
        assert_eq!(fault(json!({ "a": [1.0, 3.0], "b": "x" })).unwrap_err(), ".a[1] is 3.0, not 2.0");
        assert_eq!(fault(json!({ "a": [f64::NAN, 2.0], "b": "x" })).unwrap_err(), ".a[0] is missing, infinite or NaN");
        assert_eq!(fault(json!({ "a": [1.0], "b": "x" })).unwrap_err(), ".a has 1 elements, not 2");
        assert_eq!(fault(json!({ "a": [1.0, 2.0], "b": "y" })).unwrap_err(), ".b is \"y\", not \"x\"");
    }

    #[test]
    fn each_number_gets_the_tolerance_of_its_own_type() {
        assert_eq!(judged([1.00001_f32, 2.0, 1e-5], [1.0_f32, 2.0, 0.0]), Ok(()));
        assert_eq!(judged(1.00001_f32, 1.0_f32), Ok(()));
        assert!(judged([1.00001, 2.0], [1.0, 2.0]).is_err());
        assert!(judged((1.0_f32, [0.100001]), (1.0_f32, [0.1])).is_err());
    }
}
