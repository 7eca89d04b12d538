//! Making sources for a search out of journals and cache entries, and choosing the nearest.

use std::iter;

use super::journal::Progress;
use super::search::Source;
use crate::base::config::Config;

/// A search starts from this many problems of each place: its own run, the cache, or a path that the user names.
pub(crate) const NEAREST: usize = 3;

/// The times of one problem of a run, relative to its default's.
pub(crate) fn of_trials(progress: &Progress) -> Source {
    Source::of(progress.trials.iter().enumerate().map(|(id, trial)| (&trial.config, progress.relative_time(id))))
}

/// Sorts `items` by how near their problems are to `wanted`. Equally near ones keep their order.
pub(crate) fn sort_by_nearness<T>(items: &mut [T], wanted: &Config, problem: impl Fn(&T) -> &Config) {
    let wanted = with_shapes_as_sizes(wanted);
    // The bits of numbers that are not negative are in the order of the numbers.
    items.sort_by_cached_key(|item| with_shapes_as_sizes(problem(item)).distance(&wanted).to_bits());
}

/// Splits a value such as `64x64x32` into its sizes, since as text it is equally far from every other.
fn with_shapes_as_sizes(problem: &Config) -> Config {
    let mut split = Config::default();
    for (name, value) in problem.iter() {
        split = match value.to_string().split('x').map(str::parse).collect::<Result<Vec<f64>, _>>() {
            Ok(sizes) => {
                iter::zip(0.., sizes).fold(split, |split, (axis, size)| split.with(&format!("{name} {axis}"), size))
            }
            Err(_) => split.with(name, value.clone()),
        };
    }
    split
}

#[test]
fn problems_are_sorted_by_their_sizes_also_within_a_shape() {
    let problem = |text: &str| text.parse::<Config>().unwrap();
    let mut problems =
        ["shape=8x8,k=4", "shape=60x64,k=64", "shape=60x64,k=4,mode=max", "shape=60x64,k=4"].map(problem);
    let expected = [3, 2, 1, 0].map(|place| problems[place].clone());
    sort_by_nearness(&mut problems, &problem("shape=64x64,k=4"), |problem| problem);
    assert_eq!(problems, expected);
}
