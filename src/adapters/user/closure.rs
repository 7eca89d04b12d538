//! A Rust closure as a kernel: its result must agree with the default configuration's.

use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::answer::{Number, Tolerance};
use crate::config::Config;
use crate::measure::{Failure, Kernel};

pub(crate) struct Closure<F, S, T> {
    call: F,
    default: Config,
    tolerance: Tolerance,
    result: Option<T>,
    reference: Option<Value>,
    settings: PhantomData<S>,
}

impl<F, S, T> Closure<F, S, T> {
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
        let plain = |result: Option<T>| serde_json::to_value(result).map_err(Failure::wrong);
        let actual = plain(self.result.take())?;
        let expected = match self.reference.take() {
            Some(reference) => reference,
            None => plain(Some((self.call)(&self.default.read().map_err(Failure::build)?)))?,
        };
        let compared = compare(&actual, self.reference.insert(expected), self.tolerance);
        compared.map_err(|fault| Failure::wrong(format!("the result{fault}")))
    }
}

/// The error is the path to the first difference, and what it is.
fn compare(actual: &Value, expected: &Value, tolerance: Tolerance) -> Result<(), String> {
    let number = |number: &serde_json::Number| {
        number.as_i128().map_or(Number::Real(number.as_f64().unwrap_or(f64::NAN)), Number::Whole)
    };
    match (actual, expected) {
        (Value::Null, _) => Err(" is missing, infinite or NaN".into()),
        (Value::Number(actual), Value::Number(expected)) => match (number(actual), number(expected)) {
            (actual, expected) if tolerance.agree(actual, expected) => Ok(()),
            (actual, expected) => Err(format!(" {}", Tolerance::mismatch(actual, expected))),
        },
        (Value::Array(actual), Value::Array(expected)) if actual.len() != expected.len() => {
            Err(format!(" has {} elements, not {}", actual.len(), expected.len()))
        }
        (Value::Array(actual), Value::Array(expected)) => actual
            .iter()
            .zip(expected)
            .enumerate()
            .try_for_each(|(index, (a, b))| compare(a, b, tolerance).map_err(|fault| format!("[{index}]{fault}"))),
        (Value::Object(actual), Value::Object(expected)) if actual.keys().eq(expected.keys()) => {
            let mut fields = actual.iter().zip(expected.values());
            fields.try_for_each(|((name, a), b)| compare(a, b, tolerance).map_err(|fault| format!(".{name}{fault}")))
        }
        _ if actual == expected => Ok(()),
        _ => Err(format!(" is {actual}, not {expected}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_difference_is_named_by_its_path() {
        let fault = |actual| compare(&actual, &json!({ "a": [1.0, 2.0], "b": "x" }), Tolerance::default());
        assert_eq!(fault(json!({ "a": [1.0, 2.0000001], "b": "x" })), Ok(()));
        assert_eq!(fault(json!({ "a": [1.0, 3.0], "b": "x" })).unwrap_err(), ".a[1] is 3.0, not 2.0");
        assert_eq!(fault(json!({ "a": [f64::NAN, 2.0], "b": "x" })).unwrap_err(), ".a[0] is missing, infinite or NaN");
        assert_eq!(fault(json!({ "a": [1.0], "b": "x" })).unwrap_err(), ".a has 1 elements, not 2");
        assert_eq!(fault(json!({ "a": [1.0, 2.0], "b": "y" })).unwrap_err(), ".b is \"y\", not \"x\"");
    }
}
