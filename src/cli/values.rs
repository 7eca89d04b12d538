//! Values as people type them.

use std::time::Duration;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::kernels::gauss3d::Mode;

const LONGEST_BUDGET: Duration = Duration::from_secs(366 * 24 * 3600);

/// Several values in one argument. A plain `Vec` would make clap expect the flag repeated.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct List<T>(pub Vec<T>);

fn list<T>(text: &str, separators: &[char], item: impl Fn(&str) -> Result<T>) -> Result<List<T>> {
    let bare = text.trim().trim_start_matches(['(', '[']).trim_end_matches([')', ']']);
    bare.split(separators).map(|part| item(part.trim())).collect::<Result<_>>().map(List)
}

pub(super) fn shape(text: &str) -> Result<List<usize>> {
    let length = |part: &str| {
        let length = part.parse().ok().filter(|&length| length > 0);
        length.ok_or_else(|| {
            Error::input(format!("`{part}` is not a length of at least 1; write a shape as 457x432x432"))
        })
    };
    list(text, &['x', 'X', '×', ','], length)
}

/// A count, with or without an exponent, and a decimal or binary unit.
pub(super) fn length(text: &str) -> Result<usize> {
    const UNITS: [(&str, usize); 6] =
        [("ki", 1 << 10), ("mi", 1 << 20), ("gi", 1 << 30), ("k", 1_000), ("m", 1_000_000), ("g", 1_000_000_000)];
    let bare = text.to_lowercase().replace(['_', ' '], "");
    let with_unit = UNITS.iter().find_map(|&(name, unit)| Some((bare.strip_suffix(name)?, unit)));
    let (number, unit) = with_unit.unwrap_or((&bare, 1));
    let count = number.parse().map_or(f64::NAN, |number: f64| number * unit as f64);
    // 1.001k is a rounding error away from 1001.
    let is_whole = (count - count.round()).abs() <= count * f64::EPSILON;
    let whole = Some(count.round()).filter(|count| is_whole && *count < 2_f64.powi(53));
    whole.and_then(|count| usize::try_from(count as u64).ok()).ok_or_else(|| {
        Error::input(format!("`{text}` is not a length; write a whole number such as 100000, 1e6, 1_000_000 or 64Mi"))
    })
}

pub(super) fn real(text: &str) -> Result<f64> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| Error::input(format!("`{text}` is not a finite number")))
}

pub(super) fn reals(text: &str) -> Result<List<f64>> {
    list(text, &[','], real)
}

pub(super) fn counts(text: &str) -> Result<List<usize>> {
    list(text, &[','], |part| {
        part.parse().map_err(|_| Error::input(format!("`{part}` is not a whole number of at least 0")))
    })
}

pub(super) fn modes(text: &str) -> Result<List<Mode>> {
    list(text, &[','], str::parse)
}

pub(super) fn config(text: &str) -> Result<Config> {
    if text.trim().eq_ignore_ascii_case("default") { Ok(Config::default()) } else { text.parse() }
}

/// A bare number is seconds, and `M` is minutes: nobody tunes for months.
pub(super) fn budget(text: &str) -> Result<Duration> {
    let text = text.trim().to_lowercase();
    let with_unit = if text.parse::<f64>().is_ok() { text + "s" } else { text };
    let too_long = || Err(Error::input("the budget is above the limit of a year"));
    // humantime panics on sums near the limit of its integers.
    if with_unit.chars().filter(char::is_ascii_digit).count() > 18 {
        return too_long();
    }
    match humantime::parse_duration(&with_unit) {
        Ok(budget) if budget > LONGEST_BUDGET => too_long(),
        Ok(budget) if !budget.is_zero() => Ok(budget),
        _ => Err(Error::input("the budget must be a time above zero, such as 90s, 10m or 1.5h")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn budgets_are_read_as_people_mean_them() {
        let seconds =
            ["90", "10M", "1.5h", "10 min", "1h30m", "0.5", "250ms"].map(|text| budget(text).unwrap().as_secs_f64());
        assert_eq!(seconds, [90.0, 600.0, 5400.0, 600.0, 5400.0, 0.5, 0.25]);
        assert!(
            ["0", "-5s", "", "soon", "nan", "1e99", "99y", "18446744073709551615s 1000000000ns"]
                .iter()
                .all(|text| budget(text).is_err())
        );
    }

    #[test]
    fn lengths_take_exponents_separators_and_units() {
        let lengths = ["0", "1e6", "1_000_000", "64Mi", "4 ki", "1.5M", "1.001k"].map(|text| length(text).unwrap());
        assert_eq!(lengths, [0, 1_000_000, 1_000_000, 64 << 20, 4096, 1_500_000, 1001]);
        assert!(
            ["", "-1", "1.5", "Mi", "nan", "inf", "1e30", "64MiB", "1e-3"].iter().all(|text| length(text).is_err())
        );
    }

    #[test]
    fn shapes_take_any_usual_separator() {
        for text in ["432x432x457", "432×432×457", "432,432,457", "(432, 432, 457)", " 432 X 432 X 457"] {
            assert_eq!(shape(text), Ok(List(vec![432, 432, 457])));
        }
        assert!(["", "4x", "4x0x4", "-4x4", "4.5x4", "99999999999999999999"].iter().all(|text| shape(text).is_err()));
    }
}
