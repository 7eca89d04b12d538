//! Turning a goal's values into costs, so that the statistics and the search need not know its unit.
//!
//! They compare costs by their ratios, as they do times. A goal that has only positive values is its own cost, or the
//! reciprocal if it is maximised. Any other goal has `exp(asinh(value / unit))`. Ratios of that stand for differences
//! between values of the usual size, and one huge value does not flatten the rest.

/// It follows from all the values that a goal has had.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scale {
    has_no_ratios: bool,
    /// The number of values other than zero, and the sum of the logarithms of their magnitudes, to base 16.
    count: f64,
    sum_of_logs: f64,
}

impl Scale {
    pub(crate) fn including(self, value: f64) -> Self {
        if value == 0.0 {
            return Self { has_no_ratios: true, ..self };
        }
        let sum_of_logs = self.sum_of_logs + value.abs().log(16.0);
        Self { has_no_ratios: self.has_no_ratios || value < 0.0, count: self.count + 1.0, sum_of_logs }
    }

    /// The unit of differences, or `None` if values are compared by their ratios. It is a power of 16 that is well
    /// above the usual magnitude, so that it seldom changes during a run.
    pub(crate) fn unit(self) -> Option<f64> {
        self.has_no_ratios.then(|| 16_f64.powf((self.sum_of_logs / self.count.max(1.0)).round() + 1.0))
    }

    /// The logarithm of the cost of a `value` that is to be minimised.
    pub(crate) fn log_cost(self, value: f64) -> f64 {
        self.unit().map_or_else(|| value.ln(), |unit| (value / unit).asinh().clamp(-300.0, 300.0))
    }

    /// The first value's `log_cost` less the second's.
    pub(crate) fn log_ratio(self, [first, second]: [f64; 2]) -> f64 {
        // Equal ratios must give equal results, which subtracting two logarithms would not.
        if self.has_no_ratios { self.log_cost(first) - self.log_cost(second) } else { (first / second).ln() }
    }

    /// The value whose `log_cost` is greater than that of `value` by `step`.
    pub(crate) fn moved(self, value: f64, step: f64) -> f64 {
        match self.unit() {
            Some(unit) if step != 0.0 => unit * (self.log_cost(value) + step).sinh(),
            _ => value * step.exp(),
        }
    }
}

#[test]
fn costs_keep_the_order_of_any_values_and_lead_back_to_them() {
    for values in [[0.5, 2.0, 3e9], [-7.0, 0.0, 1e-3], [-3e12, -2.0, -1.0], [-5.0, 0.0, 1e20], [-1e-3, 0.0, 1e12]] {
        let scale = values.into_iter().fold(Scale::default(), Scale::including);
        let scores = values.map(|value| scale.log_ratio([value, values[1]]).exp());
        assert!(scores[0] < scores[1] && scores[1] < scores[2], "{values:?}");
        assert!((scale.moved(values[1], scores[0].ln()) / values[0] - 1.0).abs() < 1e-4, "{values:?}");
    }
}
