//! Whether two answers agree: as numbers within a tolerance, else as text.

#[cfg(feature = "cli")]
mod written;

use std::cell::Cell;
use std::fmt::{self, Display};

#[cfg(feature = "cli")]
pub(crate) use written::is_all_zeros;

/// An array's typical magnitude is taken from at most this many of its values.
const SAMPLE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    pub(crate) fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    pub(crate) fn is_zero(self) -> bool {
        self.real() == 0.0
    }
}

impl Default for Number {
    fn default() -> Self {
        Self::Whole(0)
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

/// How far a real number may be off when no tolerance is stated: by the larger of two errors.
/// `autotune/_answers.py` has the same rule for Python.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rounding {
    relative: f64,
    /// The share of `typical` that makes the absolute error.
    of_typical: f64,
    typical: f64,
}

impl Rounding {
    /// For a number in a text, which has no type and may have nothing in common with its neighbours.
    pub(crate) const UNTYPED: Self = Self { relative: 1e-6, of_typical: 0.0, typical: 0.0 };

    /// For an array of the `expected` values, whose type has this many `bytes`. A sum that cancels keeps the rounding
    /// errors of its terms, so the absolute part follows the array's typical magnitude.
    pub(crate) fn of(bytes: usize, expected: impl Iterator<Item = Number> + Clone) -> Self {
        // Reordering 4,096 terms in `f32` moves a sum by up to about 1e-5, and dropping one moves it by 2.4e-4.
        let (relative, of_typical) = match bytes {
            2 => (3e-2, 3e-2),
            4 => (5e-5, 5e-5),
            _ => (Self::UNTYPED.relative, 1e-10),
        };
        Self { relative, of_typical, typical: typical(expected) }
    }
}

/// The lower median of the distinct magnitudes, including zero. A huge element cannot raise it, and nor can a repeated
/// filler value for missing data.
fn typical(numbers: impl Iterator<Item = Number> + Clone) -> f64 {
    let magnitudes = numbers.filter_map(|number| match number {
        Number::Real(real) if real.is_finite() && real != 0.0 => Some(real.abs()),
        _ => None,
    });
    // The step is odd, so that the sample does not stay in one column of a matrix whose width is a power of two.
    let step = magnitudes.clone().count().div_ceil(SAMPLE) | 1;
    let mut sample: Vec<_> = magnitudes.step_by(step).chain([0.0]).collect();
    sample.sort_by(f64::total_cmp);
    sample.dedup();
    sample[(sample.len() - 1) / 2]
}

/// A number agrees if it is within `atol + rtol * |expected|`. If neither is stated, whole numbers must be equal, and
/// real ones may differ by their [`Rounding`].
///
/// A number's error is its difference from the expected one, over the larger of that and the array's typical magnitude.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tolerance {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
    /// The error that the objective allows. If neither of the others is stated, a number within it agrees too.
    pub max_error: Option<f64>,
    /// The largest error of the numbers that have been compared.
    pub largest_error: Cell<f64>,
}

impl Tolerance {
    pub(crate) fn new(rtol: Option<f64>, atol: Option<f64>) -> Self {
        Self { rtol, atol, ..Self::default() }
    }

    /// NaN agrees with nothing.
    pub(crate) fn agree(&self, actual: Number, expected: Number, rounding: Rounding) -> bool {
        let (size, Rounding { relative, of_typical, typical }) = (expected.real().abs(), rounding);
        let (difference, usual) = match (actual, expected) {
            (Number::Whole(actual), Number::Whole(expected)) => (actual.abs_diff(expected) as f64, 0.0),
            _ if size.is_infinite() => return actual == expected,
            _ => ((actual.real() - expected.real()).abs(), (relative * size).max(of_typical * typical)),
        };
        let error = difference / Some(size.max(typical)).filter(|&size| size > 0.0).unwrap_or(1.0);
        self.largest_error.set(self.largest_error.get().max(error));
        match (self.rtol, self.atol) {
            (None, None) => difference <= usual || self.max_error.is_some_and(|most| error <= most),
            (rtol, atol) => difference <= atol.unwrap_or(0.0) + rtol.unwrap_or(0.0) * size,
        }
    }

    /// Describes how `actual` differs from `expected`, as in "is 2.0, not 1.0". The caller supplies the subject.
    pub(crate) fn mismatch(actual: Number, expected: Number) -> String {
        let error = (actual.real() / expected.real() - 1.0).abs();
        let size = if error < 0.01 { format!(" (a relative error of {error:.1e}; see `rtol`)") } else { String::new() };
        if actual.real().is_nan() { "is NaN".into() } else { format!("is {actual}, not {expected}{size}") }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const TERMS: usize = 4096;

    /// The terms of each of the 256 sums in a matrix product, whose factors are from `low` up to 1.
    fn products(low: f64) -> Vec<Vec<f64>> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut vector = |_| (0..TERMS).map(|_| rng.random_range(low..1.0)).collect::<Vec<_>>();
        let vectors: [Vec<f64>; 32] = std::array::from_fn(&mut vector);
        let terms = |at: usize| vectors[at / 16].iter().zip(&vectors[16 + at % 16]).map(|(a, b)| a * b).collect();
        (0..256).map(terms).collect()
    }

    /// Each sum, taken in blocks, with every step rounded to a type of this many `bytes`.
    fn sums(products: &[Vec<f64>], terms: usize, block: usize, bytes: usize) -> Vec<Number> {
        let add = |total: f64, term: f64| match bytes {
            2 => half::f16::from_f64(total + term).to_f64(),
            4 => f64::from((total + term) as f32),
            _ => total + term,
        };
        let sum =
            |all: &Vec<f64>| all[..terms].chunks(block).map(|part| part.iter().copied().fold(0.0, add)).fold(0.0, add);
        products.iter().map(sum).map(Number::Real).collect()
    }

    fn agree_by_default(actual: &[Number], expected: &[Number], bytes: usize) -> bool {
        let rounding = Rounding::of(bytes, expected.iter().copied());
        actual.iter().zip(expected).all(|(&actual, &expected)| Tolerance::default().agree(actual, expected, rounding))
    }

    #[test]
    fn a_reordered_product_agrees_and_one_that_drops_a_term_does_not() {
        for products in [0.0, -1.0].map(products) {
            // One running sum of 4,096 terms stalls in `f16`, so it is no right answer there.
            for (bytes, block) in [(2, 256), (4, TERMS), (8, TERMS)] {
                let expected = sums(&products, TERMS, block, bytes);
                assert!(agree_by_default(&sums(&products, TERMS, 32, bytes), &expected, bytes), "{bytes}");
                let terms = if bytes == 2 { TERMS - 256 } else { TERMS - 1 };
                assert!(!agree_by_default(&sums(&products, terms, block, bytes), &expected, bytes), "{bytes}");
            }
        }
    }

    #[test]
    fn neither_a_huge_element_nor_a_filler_loosens_the_check_of_the_others() {
        let filled = [&[1.0, 2.0, 3.0][..], &[-3e38; 99]].concat();
        for values in [&[1.0, 2.0, 3.0, 1e30][..], &[1.0, 1e30], &[0.0, 0.0, 1e30], &filled, &[1.0, f64::INFINITY]] {
            let expected: Vec<_> = values.iter().copied().map(Number::Real).collect();
            let actual = [&[Number::Real(values[0] + 0.001)], &expected[1..]].concat();
            assert!(
                agree_by_default(&expected, &expected, 4) && !agree_by_default(&actual, &expected, 4),
                "{values:?}"
            );
        }
    }

    #[test]
    fn the_error_is_relative_but_a_number_near_zero_counts_by_the_typical_magnitude() {
        let tolerance = Tolerance { max_error: Some(0.25), ..Tolerance::default() };
        let rounding = Rounding::of(4, [2.0, 2.5, 8.0].map(Number::Real).into_iter());
        let judge = |actual, expected| {
            (tolerance.agree(Number::Real(actual), Number::Real(expected), rounding), tolerance.largest_error.take())
        };
        assert_eq!([judge(9.0, 8.0), judge(0.5, 0.0), judge(4.0, 8.0)], [(true, 0.125), (true, 0.25), (false, 0.5)]);
        assert!(!judge(f64::NAN, 8.0).0);
    }

    #[test]
    fn a_stated_tolerance_replaces_both_parts_of_the_usual_one() {
        let rounding = Rounding::of(4, [1.0, 2.0, 3.0].map(Number::Real).into_iter());
        let agree = |rtol, atol| Tolerance::new(rtol, atol).agree(Number::Real(1e-6), Number::Real(0.0), rounding);
        assert!(agree(None, None) && !agree(Some(0.1), None) && !agree(None, Some(1e-9)));
    }
}
