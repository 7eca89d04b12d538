//! Estimates and intervals. Times are compared as logarithms of ratios, so that twice as fast and twice as slow
//! cancel.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The share of samples set aside at each end. An interruption makes one sample several times too slow.
const TRIM: f64 = 0.2;
/// A smaller gain is not worth changing a configuration for.
pub(crate) const SMALLEST_WIN: f64 = 1.01;

/// A ratio with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ratio {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Ratio {
    /// Something compared with itself.
    pub(crate) const ONE: Self = Self { value: 1.0, low: 1.0, high: 1.0 };

    /// Student's t-interval, from at least two independent log ratios.
    pub(crate) fn of_independent(logs: &[f64]) -> Option<Self> {
        Self::of_one_among(logs, 1)
    }

    /// The same, widened by Bonferroni's rule so that this many `intervals` all hold together.
    pub(crate) fn of_one_among(logs: &[f64], intervals: usize) -> Option<Self> {
        Self::around(mean(logs), logs, logs.len(), intervals)
    }

    /// The Tukey-McLaughlin interval for the trimmed mean of log ratios that may hold outliers.
    pub(crate) fn of_noisy(logs: &[f64]) -> Option<Self> {
        let kept = trimmed(logs);
        let (&lowest, &highest) = kept.first().zip(kept.last())?;
        let winsorised: Vec<f64> = logs.iter().map(|log| log.max(lowest).min(highest)).collect();
        Self::around(mean(&kept), &winsorised, kept.len(), 1)
    }

    fn around(centre: f64, spread: &[f64], count: usize, intervals: usize) -> Option<Self> {
        let freedom = count.checked_sub(1)? as f64;
        let t = StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(1.0 - 0.025 / intervals as f64);
        let middle = mean(spread);
        let squares: f64 = spread.iter().map(|log| (log - middle).powi(2)).sum();
        let margin = t * (squares / (freedom * count as f64)).sqrt();
        // JSON has no infinity.
        let [value, low, high] = [centre, centre - margin, centre + margin].map(|log| log.min(700.0).exp());
        Some(Self { value, low, high })
    }

    pub(crate) fn inverse(self) -> Self {
        Self { value: self.value.recip(), low: self.high.recip(), high: self.low.recip() }
    }

    /// Whether this speed-up is both certain and large enough to act on.
    pub(crate) fn is_win(self) -> bool {
        self.low > 1.0 && self.value >= SMALLEST_WIN
    }
}

/// Six significant digits, which is more than any timing holds.
pub(crate) fn rounded(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}

/// NaN for no values, as are the functions below.
pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub(crate) fn root_mean_square(values: &[f64]) -> f64 {
    (values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64).sqrt()
}

pub(crate) fn trimmed_mean(values: &[f64]) -> f64 {
    mean(&trimmed(values))
}

pub(crate) fn median(values: &[f64]) -> f64 {
    quantile(values, 0.5)
}

pub(crate) fn quantile(values: &[f64], share: f64) -> f64 {
    let sorted = sorted(values);
    let Some(last) = sorted.len().checked_sub(1) else { return f64::NAN };
    let place = share * last as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    below + (above - below) * place.fract()
}

fn trimmed(values: &[f64]) -> Vec<f64> {
    let cut = ((TRIM * values.len() as f64) as usize).max(usize::from(values.len() >= 3));
    sorted(values)[cut..values.len() - cut].to_vec()
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_logs(ratio: Option<Ratio>, expected: [f64; 3]) {
        let Ratio { value, low, high } = ratio.unwrap();
        assert!([value, low, high].iter().zip(expected).all(|(got, log)| (got.ln() - log).abs() < 1e-4), "{ratio:?}");
    }

    #[test]
    fn the_t_interval_matches_the_tables() {
        // The standard error is sqrt(1/2), and t for 4 degrees of freedom is 2.7764.
        assert_logs(Ratio::of_independent(&[1.0, 2.0, 3.0, 4.0, 5.0]), [3.0, 1.03676, 4.96324]);
        // For five intervals together, each is at 99%, where t is 4.6041.
        assert_logs(Ratio::of_one_among(&[1.0, 2.0, 3.0, 4.0, 5.0], 5), [3.0, -0.25559, 6.25559]);
        assert_eq!((Ratio::of_independent(&[1.0]), Ratio::of_independent(&[])), (None, None));
    }

    #[test]
    fn an_outlier_moves_neither_the_trimmed_mean_nor_its_interval() {
        // Winsorised to 2, 2, 3, 4, 4: the standard error is sqrt(4/6), and t for 2 degrees of freedom is 4.3027.
        assert_logs(Ratio::of_noisy(&[1.0, 2.0, 3.0, 4.0, 500.0]), [3.0, -0.51310, 6.51310]);
    }

    #[test]
    fn a_win_needs_certainty_and_size() {
        let is_win = |value, low| Ratio { value, low, high: 2.0 }.is_win();
        assert_eq!([is_win(1.05, 1.001), is_win(1.05, 0.999), is_win(1.005, 1.004)], [true, false, false]);
    }

    #[test]
    fn quantiles_interpolate() {
        assert_eq!((median(&[4.0, 1.0, 2.0, 10.0]), quantile(&[0.0, 10.0], 0.25)), (3.0, 2.5));
    }
}
