//! The features of a point, and the covariance function over them.
//!
//! A space does not say whether a parameter is a size, a code for a method, or a size that should be aligned. So each
//! parameter gets a feature for every encoding that its values allow, and fitting decides which of them matter.
//! What each source says of a point is one more feature.

use std::iter;

use super::surrogate::{self, Surrogate};
use crate::base::config::Value;
use crate::engine::search::source::Borrowed;
use crate::engine::space::{Parameter, Space};

/// One encoding of one parameter.
struct Feature {
    parameter: usize,
    /// The coordinate of each value. Values that are 1 or more apart count as wholly different.
    places: Vec<f32>,
}

pub(super) struct Features {
    encodings: Vec<Feature>,
    surrogates: Vec<Surrogate>,
}

impl Features {
    pub(super) fn of(space: &Space, sources: Vec<Borrowed>) -> Self {
        let encodings = space.parameters().iter().map(encodings).enumerate();
        let features =
            encodings.flat_map(|(parameter, all)| all.into_iter().map(move |places| Feature { parameter, places }));
        let own = Self { encodings: features.collect(), surrogates: Vec::new() };
        Self { surrogates: sources.into_iter().filter_map(|source| Surrogate::new(source, &own)).collect(), ..own }
    }

    pub(super) fn count(&self) -> usize {
        self.encodings.len() + self.sources()
    }

    /// How many of the features come from sources. They are the last.
    pub(super) fn sources(&self) -> usize {
        self.surrogates.len()
    }

    /// Where `point` lies in each feature.
    pub(super) fn places(&self, point: &[usize]) -> impl Iterator<Item = f32> {
        self.encoded(point).chain(self.surrogates.iter().map(move |surrogate| surrogate.merit(self, point) as f32))
    }

    /// Where `point` lies in the features that come from its parameters.
    pub(super) fn encoded(&self, point: &[usize]) -> impl Iterator<Item = f32> {
        self.encodings.iter().map(|feature| feature.places[point[feature.parameter]])
    }

    /// The operations that the sources add to placing a point.
    pub(super) fn cost_of_sources(&self) -> usize {
        self.sources() * surrogate::MEMBERS * (4 * self.encodings.len() + 40)
    }
}

fn encodings(Parameter { values, .. }: &Parameter) -> Vec<Vec<f32>> {
    let identity = (values.len() > 1).then(|| (0..values.len()).map(|index| index as f32).collect());
    let magnitude = magnitudes(values).filter(|_| values.len() > 2).and_then(spread);
    // Among powers of two alone, roundness and alignment say nothing new.
    let sizes = sizes(values).filter(|sizes| !sizes.iter().all(|size| size.is_power_of_two())).unwrap_or_default();
    let roundness = spread(sizes.iter().map(|size| f64::from(size.is_power_of_two())).collect());
    let alignment = spread(sizes.iter().map(|size| f64::from(size.trailing_zeros())).collect());
    [magnitude, identity, roundness, alignment].into_iter().flatten().collect()
}

/// The logarithms of the values, since ratios of sizes are what matters. If any is not positive, their ranks.
fn magnitudes(values: &[Value]) -> Option<Vec<f64>> {
    let numbers: Vec<f64> = values.iter().map(Value::number).collect::<Option<_>>()?;
    if numbers.iter().all(|&number| number > 0.0) {
        return Some(numbers.into_iter().map(f64::ln).collect());
    }
    let mut sorted = numbers.clone();
    sorted.sort_by(f64::total_cmp);
    Some(numbers.iter().map(|number| sorted.partition_point(|other| other < number) as f64).collect())
}

/// The values, if they look like sizes: more than two, and all whole and positive.
pub(in crate::engine::search) fn sizes(values: &[Value]) -> Option<Vec<u64>> {
    let size = |value: &Value| if let Value::Int(whole @ 1..) = *value { Some(whole as u64) } else { None };
    values.iter().map(size).collect::<Option<Vec<_>>>().filter(|sizes| sizes.len() > 2)
}

/// Scaled to run from 0 to 1, unless they are all equal.
fn spread(numbers: Vec<f64>) -> Option<Vec<f32>> {
    let (low, high) = numbers.iter().fold((f64::MAX, f64::MIN), |(low, high), &at| (low.min(at), high.max(at)));
    (low < high).then(|| numbers.iter().map(|number| ((number - low) / (high - low)) as f32).collect())
}

/// How much two places in one feature differ, from 0 to 1.
#[inline(always)]
pub(super) fn gap(a: f32, b: f32) -> f32 {
    let square = (a - b) * (a - b);
    // Unlike `min`, this is one vector instruction.
    if square < 1.0 { square } else { 1.0 }
}

pub(super) fn distance(weights: &[f32], a: &[f32], b: &[f32]) -> f32 {
    iter::zip(weights, iter::zip(a, b)).map(|(weight, (&a, &b))| weight * gap(a, b)).sum()
}

/// The correlation of two times: the rational quadratic `(1 + d/16)^-16`, which is near `exp(-d)` but vectorises.
#[inline(always)]
pub(super) fn correlation(distance: f32) -> f32 {
    // The cap keeps products of correlations away from denormal numbers, which are slow.
    let mut power = 16.0 / (16.0 + if distance < 32.0 { distance } else { 32.0 });
    for _ in 0..4 {
        power *= power;
    }
    power
}

/// The derivative of [`correlation`].
pub(super) fn correlation_slope(distance: f32) -> f32 {
    -correlation(distance) * 16.0 / (16.0 + distance)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: &[Value]) -> Vec<Vec<f32>> {
        encodings(&Parameter { name: String::new(), values: values.into() })
    }

    #[test]
    fn only_numbers_have_an_order_and_only_sizes_are_round() {
        assert_eq!(of(&["b", "a", "c"].map(Value::from)), [[0.0, 1.0, 2.0]]);
        assert_eq!(of(&[8, 0, 1].map(Value::from)), [[1.0, 0.0, 0.5], [0.0, 1.0, 2.0]]);
        assert_eq!(
            of(&[4, 6, 9].map(Value::from)),
            [[0.0, 0.5, 1.0], [0.0, 1.0, 2.0], [1.0, 0.0, 0.0], [1.0, 0.5, 0.0]]
        );
        assert!(of(&[7.into()]).is_empty());
    }
}
