//! One parameter's value.

use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};

use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize};

/// The value of one parameter. Values of different types are never equal.
///
/// ```
/// use autotune::Value;
///
/// assert_eq!(Value::from(4), Value::Int(4));
/// assert_ne!(Value::from(4.0), Value::Int(4));
/// assert_eq!(Value::from("-O2").to_string(), "-O2");
/// ```
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Value {
    /// A switch.
    Bool(bool),
    /// A whole number. A `u64` or `usize` that does not fit becomes the largest.
    Int(i64),
    /// A finite real number.
    Float(f64),
    /// A name, a flag or any other text.
    Text(String),
}

impl Value {
    /// Parses `text` as a boolean, an integer or a finite real number, in that order. Anything else stays text.
    pub(crate) fn read(text: &str) -> Self {
        if let Ok(switch) = text.to_lowercase().parse() {
            Self::Bool(switch)
        } else if let Ok(number) = text.parse() {
            Self::Int(number)
        } else if let Some(number) = text.parse().ok().filter(|number: &f64| number.is_finite()) {
            Self::Float(number)
        } else {
            Self::Text(text.into())
        }
    }

    /// The value as a TOML literal.
    #[cfg(feature = "tuner")]
    pub(crate) fn literal(&self) -> String {
        match self {
            Self::Text(text) => serde_json::Value::from(text.as_str()).to_string().replace('\u{7f}', "\\u007f"),
            other => other.to_string().to_lowercase(),
        }
    }

    /// Its numeric value, if it is a number.
    pub(crate) fn number(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// Floats compare by their bits, so that values can be keys.
    fn identity(&self) -> (u8, u64, &str) {
        match self {
            Self::Bool(switch) => (0, u64::from(*switch), ""),
            Self::Int(number) => (1, *number as u64, ""),
            Self::Float(number) => (2, number.to_bits(), ""),
            Self::Text(text) => (3, 0, text),
        }
    }
}

/// The derived implementation would try each variant and format an error for each miss. That is too slow for a look-up.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl Visitor<'_> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a switch, a number or text")
    }

    fn visit_bool<E: de::Error>(self, switch: bool) -> Result<Value, E> {
        Ok(Value::Bool(switch))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Int(number))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
        Ok(number.try_into().map_or(Value::Float(number as f64), Value::Int))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        Ok(Value::Float(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(switch) => switch.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(text) => text.fmt(f),
        }
    }
}

macro_rules! value_from {
    ($($type:ty => |$value:ident| $result:expr;)*) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $result
            }
        }
    )*};
}

value_from! {
    bool => |switch| Self::Bool(switch);
    i32 => |number| Self::Int(number.into());
    u32 => |number| Self::Int(number.into());
    u64 => |number| Self::Int(number.try_into().unwrap_or(i64::MAX));
    i64 => |number| Self::Int(number);
    usize => |number| Self::Int(number.try_into().unwrap_or(i64::MAX));
    f64 => |number| Self::Float(number);
    &str => |text| Self::Text(text.into());
    String => |text| Self::Text(text);
}
