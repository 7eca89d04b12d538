//! Placing values along an axis.

use std::ops::Range;

use crate::base::text::number;

/// An axis that starts and ends on round numbers.
pub(crate) struct Scale {
    values: Range<f64>,
    step: f64,
    /// Whether `values` and `step` are logarithms to base 10.
    is_logarithmic: bool,
    pixels: Range<f64>,
}

impl Scale {
    pub(crate) fn new(values: Range<f64>, pixels: Range<f64>) -> Self {
        Self::spanning(values, 1e-2, pixels)
    }

    /// For values of any magnitude.
    pub(crate) fn fine(values: Range<f64>, pixels: Range<f64>) -> Self {
        let least = if values.end == 0.0 && values.start == 0.0 { 1.0 } else { 1e-2 * values.end.abs() };
        Self::spanning(values, least, pixels)
    }

    pub(crate) fn logarithmic(values: Range<f64>, pixels: Range<f64>) -> Self {
        Self { is_logarithmic: true, ..Self::new(values.start.log10()..values.end.log10(), pixels) }
    }

    fn spanning(values: Range<f64>, least_span: f64, pixels: Range<f64>) -> Self {
        let rough = (values.end - values.start).max(least_span) / 7.0;
        let power = 10_f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * power)
            .into_iter()
            .find(|step| *step >= rough)
            .unwrap_or(10.0 * power);
        let start = (values.start / step).floor() * step;
        Self {
            values: start..((values.end / step).ceil() * step).max(start + step),
            step,
            is_logarithmic: false,
            pixels,
        }
    }

    pub(crate) fn at(&self, value: f64) -> f64 {
        self.place(if self.is_logarithmic { value.log10() } else { value })
    }

    fn place(&self, value: f64) -> f64 {
        let share = (value - self.values.start) / (self.values.end - self.values.start);
        self.pixels.start + share * (self.pixels.end - self.pixels.start)
    }

    /// Each tick's place and label.
    pub(crate) fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-self.step.log10()).ceil().max(0.0) as usize;
        let values = (0..12).map(|tick| self.values.start + f64::from(tick) * self.step);
        values.take_while(|value| *value < self.values.end + self.step / 2.0).map(move |value| {
            // A logarithmic tick moves to the nearest value with one digit, or two where ticks are close.
            let round = format!("{:.1$e}", 10_f64.powf(value), usize::from(self.step < 0.5)).parse().unwrap_or(value);
            match decimals {
                _ if self.is_logarithmic => (self.at(round), number(round)),
                7.. => (self.at(value), number(value)),
                _ => (self.at(value), format!("{value:.decimals$}")),
            }
        })
    }
}

/// An axis whose values are spaced by their logarithms, and whose ticks are powers.
pub(crate) struct LogScale {
    pub values: Range<f64>,
    pub pixels: Range<f64>,
}

impl LogScale {
    pub(crate) fn at(&self, value: f64) -> f64 {
        let share = (value / self.values.start).ln() / (self.values.end / self.values.start).ln();
        self.pixels.start + share * (self.pixels.end - self.pixels.start)
    }

    /// At most about eight powers of `base`, each with its place.
    pub(crate) fn ticks(&self, base: f64) -> impl Iterator<Item = (f64, f64)> {
        let [first, last] = [self.values.start.log(base).ceil(), self.values.end.log(base).floor()]
            .map(|power| power.clamp(-999.0, 999.0) as i32);
        let powers = (first..=last).step_by((last - first).max(0) as usize / 8 + 1);
        powers.map(move |power| base.powi(power)).map(|value| (self.at(value), value))
    }
}
