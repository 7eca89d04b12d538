//! Answers that a command prints or writes to a file.

use std::path::Path;

use super::{Number, Rounding, Tolerance};
use crate::base::error::Result;
use crate::base::{encoding, npy};
use crate::runtime::machine::memory;

/// The characters, beside spaces, that end a number.
const SEPARATORS: &str = ",;:=()[]{}\"'";

impl Number {
    /// Parses a number. Digits with a leading zero stay text, because otherwise `1,05` would agree with `1,5`.
    fn read(word: &str) -> Option<Self> {
        match word.parse() {
            Ok(1..) if word.starts_with('0') => None,
            Ok(whole) => Some(Self::Whole(whole)),
            Err(_) => word.parse().map(Self::Real).ok(),
        }
    }

    /// The header and the values of a `.npy` file.
    pub(crate) fn of_file(path: &Path) -> Result<(npy::Header, Vec<Self>)> {
        let header = npy::inspect(path)?;
        let count: usize = header.shape.iter().product();
        memory::require(&format!("reading {}", path.display()), count as u128 * size_of::<Self>() as u128)?;
        let mut numbers = vec![Self::default(); count];
        npy::read_into(path, &mut numbers, |number| number).map(|()| (header, numbers))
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

impl Rounding {
    /// The rounding allowed between two printed numbers. If both have at least nine digits and survive a round trip
    /// through `f32`, they are treated as `f32`.
    fn of_words(words: [&str; 2]) -> Self {
        let is_f32 = |word: &str| {
            let mantissa = word.split(['e', 'E']).next().unwrap_or_default();
            let digits = mantissa.trim_start_matches(['-', '+', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
            let rounded = |real: f64| format!("{real:.*e}", digits.clamp(1, 17) - 1);
            digits >= 9 && word.parse().is_ok_and(|real: f64| rounded(real) == rounded(f64::from(real as f32)))
        };
        if words.into_iter().all(is_f32) { Self::of(4, std::iter::empty()) } else { Self::UNTYPED }
    }
}

impl Tolerance {
    /// Compares two `.npy` files. The error is the end of a sentence about `actual`.
    pub(crate) fn compare_files(&self, actual: &Path, expected: &Path) -> Result<(), String> {
        let read = |path| Number::of_file(path).map_err(|error| format!("is unreadable: {error}"));
        let ((own, actual), (right, expected)) = (read(actual)?, read(expected)?);
        if own.shape != right.shape {
            return Err(format!("has the shape {:?}, not {:?}", own.shape, right.shape));
        }
        let bytes = if right.dtype.is_float() { right.dtype.size() } else { 8 };
        let rounding = Rounding::of(bytes, expected.iter().copied());
        let mut wrong = (0..actual.len()).filter(|&index| !self.agree(actual[index], expected[index], rounding));
        match wrong.next() {
            Some(index) => {
                let (fault, count) = (Self::mismatch(actual[index], expected[index]), 1 + wrong.count());
                Err(format!("at index {index} {fault} ({count} of {} are wrong)", actual.len()))
            }
            None => Ok(()),
        }
    }

    /// Compares two texts word by word, ignoring whitespace. The error is the end of a sentence about `actual`.
    pub(crate) fn compare_text(&self, actual: &str, expected: &str) -> Result<(), String> {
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
                    (Some(own), Some(right)) if self.agree(own, right, Rounding::of_words([actual, expected])) => {
                        continue;
                    }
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

/// Whether a command's `answer`, which is also in `file`, is all zeros. Words are ignored as labels.
pub(crate) fn is_all_zeros(answer: &[u8], file: &Path) -> bool {
    if let Ok((_, numbers)) = Number::of_file(file) {
        return numbers.into_iter().all(Number::is_zero);
    }
    let Ok(text) = encoding::text("", answer) else { return answer.iter().all(|&byte| byte == 0) };
    let mut numbers = words(&text).filter_map(Number::read).peekable();
    answer.iter().all(|&byte| byte == 0) || numbers.peek().is_some() && numbers.all(Number::is_zero)
}

/// Splits `text` at whitespace and separators. Each separator is a word of its own.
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
    fn a_sum_that_was_printed_from_an_f32_may_be_reordered() {
        let agree = |actual| Tolerance::default().compare_text(actual, "2038.360840").is_ok();
        assert_eq!(
            ["2038.363281", "2.038363281e3", "2038.363291", "2037.863281"].map(agree),
            [true, true, false, false]
        );
    }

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
    fn an_answer_is_all_zeros_whatever_its_labels() {
        let is_zero = |answer: &&[u8]| is_all_zeros(answer, Path::new(""));
        assert!([&b"0"[..], b"sum=0.000, max -0e0", b"\0\0\0"].iter().all(is_zero));
        assert!(![&b"0 1e-300"[..], b"fine", b"\0\xff\0"].iter().any(is_zero));
    }

    #[test]
    fn a_stated_tolerance_covers_whole_numbers_and_zero() {
        assert_eq!(Tolerance::new(Some(1e-3), None).compare_text("1001", "1002"), Ok(()));
        assert_eq!(Tolerance::new(None, Some(1e-9)).compare_text("1e-10", "0"), Ok(()));
        assert!(Tolerance::new(None, Some(1e-9)).compare_text("100.0", "100.00001").is_err());
        assert!(Tolerance::default().compare_text("1e-10", "0").is_err());
    }
}
