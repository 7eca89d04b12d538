//! Spreading out the first points of a search.

use std::collections::HashSet;
use std::iter;

use super::model::sizes;
use super::source::Borrowed;
use crate::engine::space::{Point, Space};

/// Sources fill the starting points up to this number.
pub(super) const WARM_STARTS: usize = 6;
/// They are chosen from a source's best quarter, within these limits.
const MIN_LEADERS: usize = 3;
const MAX_LEADERS: usize = 32;
/// How far down a source to look for points that are valid here.
const MAX_TESTED: usize = 1024;

/// Adds each source's best point to `starts`, and then others of their leaders, as unlike each other as possible.
/// A source's very best are often near copies, which would all be slow here for the same reason.
pub(super) fn with_leaders(mut starts: Vec<Point>, sources: &[Borrowed], space: &Space) -> Vec<Point> {
    starts.extend(sources.iter().filter_map(|source| source.leaders().next()).cloned());
    let mut distinct = HashSet::new();
    starts.retain(|point| distinct.insert(point.clone()));
    for source in sources.iter().cycle().take(WARM_STARTS * sources.len()) {
        if starts.len() >= WARM_STARTS {
            break;
        }
        let valid = source.leaders().take(MAX_TESTED).filter(|point| space.contains(point));
        let leaders = valid.take((source.ranked.len() / 4).clamp(MIN_LEADERS, MAX_LEADERS));
        let earlier: Vec<&Point> = starts.iter().collect();
        let next = most_novel(space, leaders.filter(|point| !starts.contains(point)).cloned(), &earlier, true);
        starts.extend(next);
    }
    starts
}

/// Of `points`, the one that shares least with the `earlier` ones. With `prefer_round`, sizes that are powers of two
/// come first, since hardware is built in them.
pub(super) fn most_novel(
    space: &Space,
    points: impl IntoIterator<Item = Point>,
    earlier: &[&Point],
    prefer_round: bool,
) -> Option<Point> {
    let considered = space.parameters().iter().filter(|_| prefer_round);
    let sizes: Vec<Option<Vec<u64>>> = considered.map(|parameter| sizes(&parameter.values)).collect();
    let odd_sizes = |point: &Point| {
        iter::zip(&sizes, point)
            .filter(|&(sizes, &at)| sizes.as_ref().is_some_and(|of| !of[at].is_power_of_two()))
            .count()
    };
    // Sharing one value of many is a greater waste than sharing one of two.
    let shared = |point: &Point| -> usize {
        let pairs = earlier.iter().flat_map(|other| iter::zip(point, *other).zip(space.parameters()));
        pairs.filter(|((a, b), _)| a == b).map(|(_, parameter)| parameter.values.len()).sum()
    };
    points.into_iter().min_by_key(|point| (odd_sizes(point), shared(point)))
}
