//! Turning a goal's values into costs, so that the statistics and the search need not know its unit.
//!
//! They compare costs by their ratios, as they do times. A goal that has only positive values is its own cost, or the
//! reciprocal if it is maximised. Any other goal has `exp(value / unit)`, whose ratios stand for differences.

/// It follows from all the values that a goal has had.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Scale {
    has_no_ratios: bool,
    largest_magnitude: f64,
}

impl Scale {
    pub(crate) fn including(self, value: f64) -> Self {
        let largest_magnitude = self.largest_magnitude.max(value.abs());
        Self { has_no_ratios: self.has_no_ratios || value <= 0.0, largest_magnitude }
    }

    /// The unit of differences, or `None` if values are compared by their ratios. It is a power of 16, so that it
    /// seldom changes during a run.
    pub(crate) fn unit(self) -> Option<f64> {
        self.has_no_ratios.then(|| 16_f64.powf(self.largest_magnitude.max(1e-300).log(16.0).ceil()))
    }

    /// The logarithm of the cost of a `value` that is to be minimised.
    pub(crate) fn log_cost(self, value: f64) -> f64 {
        self.unit().map_or_else(|| value.ln(), |unit| value / unit)
    }

    /// The first value's `log_cost` less the second's, without the rounding errors of subtracting them.
    pub(crate) fn log_ratio(self, [first, second]: [f64; 2]) -> f64 {
        self.unit().map_or_else(|| (first / second).ln(), |unit| (first - second) / unit)
    }

    /// The value whose [`log_cost`](Self::log_cost) is greater than that of `value` by `step`.
    pub(crate) fn moved(self, value: f64, step: f64) -> f64 {
        self.unit().map_or_else(|| value * step.exp(), |unit| value + step * unit)
    }
}

#[test]
fn costs_keep_the_order_of_any_values_and_lead_back_to_them() {
    for values in [[0.5, 2.0, 3e9], [-7.0, 0.0, 1e-3], [-3e12, -2.0, -1.0]] {
        let scale = values.into_iter().fold(Scale::default(), Scale::including);
        let costs = values.map(|value| scale.log_cost(value));
        assert!(costs[0] < costs[1] && costs[1] < costs[2], "{values:?}");
        assert!(
            (scale.moved(values[1], scale.log_ratio([values[0], values[1]])) / values[0] - 1.0).abs() < 1e-12,
            "{values:?}"
        );
    }
}
