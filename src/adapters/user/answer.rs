//! Whether two answers agree: as numbers within a tolerance, else as text.

use std::fmt::{self, Display};
use std::path::Path;

use super::file::amount;
use crate::document::Item;
use crate::error::Result;
use crate::machine::memory;
use crate::npy;
use crate::space::Variables;

const USUAL_RTOL: f64 = 1e-6;
/// The characters, beside spaces, that end a number.
const SEPARATORS: &str = ",;:=()[]{}\"'";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    /// Digits after a zero are text, or with decimal commas `1,05` would agree with `1,5`.
    fn read(word: &str) -> Option<Self> {
        match word.parse() {
            Ok(1..) if word.starts_with('0') => None,
            Ok(whole) => Some(Self::Whole(whole)),
            Err(_) => word.parse().map(Self::Real).ok(),
        }
    }

    /// The shape and the values of a `.npy` file.
    pub(super) fn of_file(path: &Path) -> Result<(Vec<usize>, Vec<Self>)> {
        let shape = npy::inspect(path)?.shape;
        let count: usize = shape.iter().product();
        memory::require(&format!("reading {}", path.display()), count as u128 * size_of::<Self>() as u128)?;
        let mut numbers = vec![Self::default(); count];
        npy::read_into(path, &mut numbers, |number| number).map(|()| (shape, numbers))
    }

    pub(super) fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }
}

impl Default for Number {
    fn default() -> Self {
        Self::Whole(0)
    }
}

impl npy::Decoded for Number {
    fn whole(value: i128) -> Self {
        Self::Whole(value)
    }

    fn real(value: f64) -> Self {
        Self::Real(value)
    }
}

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(whole) => write!(f, "{whole}"),
            Self::Real(real) => write!(f, "{real:?}"),
        }
    }
}

/// A number agrees if it is within `atol + rtol * |expected|`. If neither is stated, whole numbers must be equal.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tolerance {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}

impl Tolerance {
    pub(super) fn read(table: &Item, variables: &Variables) -> Result<Self> {
        Ok(Self { rtol: amount(table, "rtol", variables)?, atol: amount(table, "atol", variables)? })
    }

    /// NaN agrees with nothing.
    pub(super) fn agree(self, actual: Number, expected: Number) -> bool {
        let (error, usual) = match (actual, expected) {
            (Number::Whole(actual), Number::Whole(expected)) => (actual.abs_diff(expected) as f64, 0.0),
            _ if expected.real().is_infinite() => return actual == expected,
            _ => ((actual.real() - expected.real()).abs(), USUAL_RTOL),
        };
        error
            <= self.atol.unwrap_or(0.0)
                + self.rtol.unwrap_or(if self.atol.is_some() { 0.0 } else { usual }) * expected.real().abs()
    }

    /// The end of a sentence about an `actual` number that does not agree.
    pub(super) fn mismatch(actual: Number, expected: Number) -> String {
        let error = (actual.real() / expected.real() - 1.0).abs();
        let size = if error < 0.01 { format!(" (a relative error of {error:.1e}; see `rtol`)") } else { String::new() };
        if actual.real().is_nan() { "is NaN".into() } else { format!("is {actual}, not {expected}{size}") }
    }

    /// Compares two lists of numbers. The error is the end of a sentence about `actual`.
    pub(super) fn compare_numbers(self, actual: &[Number], expected: &[Number]) -> Result<(), String> {
        if actual.len() != expected.len() {
            return Err(format!("has {} values, not {}", actual.len(), expected.len()));
        }
        let mut wrong = (0..actual.len()).filter(|&index| !self.agree(actual[index], expected[index]));
        match wrong.next() {
            Some(index) => {
                let (fault, count) = (Self::mismatch(actual[index], expected[index]), 1 + wrong.count());
                Err(format!("at index {index} {fault} ({count} of {} are wrong)", actual.len()))
            }
            None => Ok(()),
        }
    }

    /// Compares two texts word by word, whatever spaces are between them. The error is as above.
    pub(super) fn compare_text(self, actual: &str, expected: &str) -> Result<(), String> {
        if actual.trim().is_empty() {
            return Err("is empty".into());
        }
        let is_alone = words(expected).nth(1).is_none();
        let (mut actual, mut expected) = (words(actual), words(expected));
        for number in 1_u64.. {
            let fault = match (actual.next(), expected.next()) {
                (None, None) => break,
                (None, Some(word)) => format!("ends, where `{word}` should follow"),
                (Some(word), None) => format!("goes on with `{word}`, where it should end"),
                (Some(actual), Some(expected)) => match (Number::read(actual), Number::read(expected)) {
                    (Some(actual), Some(expected)) if self.agree(actual, expected) => continue,
                    (Some(actual), Some(expected)) => Self::mismatch(actual, expected),
                    _ if actual == expected => continue,
                    _ => format!("is `{actual}`, not `{expected}`"),
                },
            };
            return Err(if is_alone { fault } else { format!("at word {number} {fault}") });
        }
        Ok(())
    }
}

/// Each separator is a word of its own.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |letter: char| SEPARATORS.contains(letter);
    let pieces = text.split_whitespace().flat_map(move |piece| piece.split_inclusive(is_separator));
    let parted =
        pieces.flat_map(move |piece| <[&str; 2]>::from(piece.split_at(piece.trim_end_matches(is_separator).len())));
    parted.filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_agree_within_the_tolerance_and_the_rest_as_text() {
        let compare = |actual, expected| Tolerance::default().compare_text(actual, expected);
        assert_eq!(compare("x=1.0000001, [2e0  inf]\r\n", "x=1.0,[2 inf]"), Ok(()));
        assert_eq!(compare("4999950001", "4999950000").unwrap_err()[..29], *"is 4999950001, not 4999950000");
        assert_eq!(compare("a 2.0", "a 1.0").unwrap_err(), "at word 2 is 2.0, not 1.0");
        assert_eq!(compare("1,05", "1,5").unwrap_err(), "at word 3 is `05`, not `5`");
        assert_eq!(compare("abc", "abd").unwrap_err(), "is `abc`, not `abd`");
        assert_eq!(compare("1 2", "1 2 3").unwrap_err(), "at word 3 ends, where `3` should follow");
        assert_eq!(compare("-nan", "-nan").unwrap_err(), "is NaN");
        assert_eq!(compare(" ", " ").unwrap_err(), "is empty");
        assert!(compare("1e308", "inf").is_err() && compare("inf", "1.0").is_err());
    }

    #[test]
    fn a_stated_tolerance_covers_whole_numbers_and_zero() {
        assert_eq!(Tolerance { rtol: Some(1e-3), atol: None }.compare_text("1001", "1002"), Ok(()));
        assert_eq!(Tolerance { rtol: None, atol: Some(1e-9) }.compare_text("1e-10", "0"), Ok(()));
        assert!(Tolerance { rtol: None, atol: Some(1e-9) }.compare_text("100.0", "100.00001").is_err());
        assert!(Tolerance::default().compare_text("1e-10", "0").is_err());
    }
}
