//! Values as people type them, in arguments and in files.

use std::time::Duration;

use crate::config::Value;
use crate::error::{Error, Result};

const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

/// A bare number is seconds, and `M` is minutes: nobody tunes for months.
pub(crate) fn duration(text: &str) -> Result<Duration> {
    let text = text.trim().to_lowercase();
    let with_unit = if text.parse::<f64>().is_ok() { text + "s" } else { text };
    // humantime panics on sums near the limit of its integers.
    if with_unit.chars().filter(char::is_ascii_digit).count() > 18 {
        return check_duration(Duration::MAX).map(|()| Duration::MAX);
    }
    let time = humantime::parse_duration(&with_unit).unwrap_or_default();
    check_duration(time).map(|()| time)
}

pub(crate) fn check_duration(time: Duration) -> Result<()> {
    match time {
        Duration::ZERO => Err(Error::input("this must be a time above zero, such as 90s, 10m or 1.5h")),
        _ if time > LONGEST => Err(Error::input("this time is above the limit of a year")),
        _ => Ok(()),
    }
}

/// `1000000`, `1_000_000`, `1e6`, `1M` or `64Mi`.
pub(crate) fn whole(text: &str) -> Result<i64> {
    const UNITS: [(&str, i64); 6] =
        [("ki", 1 << 10), ("mi", 1 << 20), ("gi", 1 << 30), ("k", 1_000), ("m", 1_000_000), ("g", 1_000_000_000)];
    let plain = text.trim().replace('_', "").to_lowercase();
    let with_unit = UNITS.iter().find_map(|&(suffix, unit)| Some((plain.strip_suffix(suffix)?.trim_end(), unit)));
    let (digits, unit) = with_unit.unwrap_or((&plain, 1));
    let exact = digits.parse().ok().and_then(|count: i64| count.checked_mul(unit));
    let real = digits.parse().ok().map(|count: f64| count * unit as f64);
    // Above this, a real number no longer names one integer.
    let whole = real.filter(|real| real.abs() < 9e15 && (real - real.round()).abs() <= 1e-15 * real.abs());
    exact.or(whole.map(|real| real.round() as i64)).ok_or_else(|| {
        Error::input(format!("`{text}` is not a whole number that fits in 64 bits, such as 4096, 1e6 or 64Mi"))
    })
}

/// `text` as a value of the same type as `model`.
pub(crate) fn like(model: &Value, text: &str) -> Result<Value> {
    let refusal = |wanted: &str| Error::input(format!("`{text}` is not {wanted}"));
    match model {
        Value::Int(_) => whole(text).map(Value::Int),
        Value::Bool(_) => text.trim().to_lowercase().parse().map(Value::Bool).map_err(|_| refusal("true or false")),
        Value::Float(_) => {
            let real = text.trim().parse().ok().filter(|real: &f64| real.is_finite());
            real.map(Value::Float).ok_or_else(|| refusal("a finite number"))
        }
        Value::Text(_) => Ok(text.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_mean_them() {
        let seconds =
            ["90", "10M", "1.5h", "10 min", "1h30m", "0.5", "250ms"].map(|text| duration(text).unwrap().as_secs_f64());
        assert_eq!(seconds, [90.0, 600.0, 5400.0, 600.0, 5400.0, 0.5, 0.25]);
        assert!(
            ["0", "-5s", "", "soon", "nan", "1e99", "99y", "18446744073709551615s 1000000000ns"]
                .iter()
                .all(|text| duration(text).is_err())
        );
    }

    #[test]
    fn a_value_takes_the_type_of_its_model() {
        let wholes = ["1e6", "1_000_000", "1M", "64Mi", "1.1k", " -3 "].map(|text| whole(text).unwrap());
        assert_eq!(wholes, [1_000_000, 1_000_000, 1_000_000, 64 << 20, 1100, -3]);
        assert!(["1.5", "", "Mi", "1e30", "nan", "9999999999999Gi"].iter().all(|text| whole(text).is_err()));
        assert_eq!((like(&"x".into(), "007"), like(&0.5.into(), "2")), (Ok("007".into()), Ok(2.0.into())));
    }
}
