//! Which axes of an array take which part in a sweep.
//!
//! A sweep has two passes across rows and one along them. Any array is fitted to that, without moving it:
//!
//! - Trailing axes that are left alone, such as an image's colours, are part of the row. The taps along it are then a
//!   pixel apart.
//! - A row too short to fill vectors gives way to a neighbouring axis. Its elements are then gathered.
//! - The other axes that are left alone count as one. They fill a pass that has no filter, or else are a batch.
//!
//! Which pass filters which axis follows from the problem alone, since it decides the order of the arithmetic.

use std::ops::Range;

use super::filter::Filter;
use super::problem::{Axis, Problem};
use crate::base::strides::Strides;

/// Fewer values than this are too few for a row.
const SHORT_ROW: usize = 32;
/// A row with this many gains little from having more.
const LONG_ROW: usize = 128;
/// With this many channels, a row of them alone is quicker than taps a pixel apart.
const MANY_CHANNELS: usize = 64;
/// With up to this many, taps a pixel apart are still quicker than another trip through memory.
const MOST_CHANNELS: usize = 128;
/// Taps that reach past this many values make a task's columns, and so its ring of planes, too wide.
const WIDEST_REACH: usize = 2048;

/// Some of the problem's axes, counted through as one. Only the first may be filtered.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub axes: Vec<usize>,
    /// The axis that the pass filters.
    pub axis: Axis,
    /// The values at each position of that axis.
    pub channels: usize,
}

impl Part {
    fn new(problem: &Problem, axes: Vec<usize>) -> Self {
        let len = axes.iter().map(|&index| problem.axes[index].len).product();
        let axis = match axes.first().map(|&index| &problem.axes[index]) {
            Some(axis) if axis.is_filtered() => axis.clone(),
            _ => Axis { len, ..Axis::ABSENT },
        };
        Self { axes, channels: len / axis.len.max(1), axis }
    }

    pub(super) fn len(&self) -> usize {
        self.axis.len * self.channels
    }

    /// How many values a tap reaches.
    pub(super) fn reach(&self) -> usize {
        self.axis.reach() * self.channels
    }
}

#[derive(Clone, Debug)]
pub(super) struct Arrangement {
    /// The first pass, the second, and the third, which is along the row.
    pub passes: [Part; 3],
    pub batch: Part,
    pub is_transposed: bool,
    shape: Vec<usize>,
    /// The first axis that is filtered, or 0.
    lead: usize,
}

impl Arrangement {
    /// The problem as sweeps that follow each other. There is one unless it filters too many axes; each but the last
    /// then filters the first axis that is left.
    pub(super) fn all(problem: &Problem) -> Vec<Self> {
        let (mut rest, mut sweeps) = (problem.clone(), Vec::new());
        loop {
            if let Some(last) = Self::new(&rest, true) {
                sweeps.push(last);
                return sweeps;
            }
            let (mut first, lead) = (rest.clone(), rest.axes.iter().position(Axis::is_filtered).unwrap_or(0));
            first.axes[lead + 1..].iter_mut().for_each(|axis| axis.filter = Filter::Identity);
            rest.axes[lead].filter = Filter::Identity;
            sweeps.extend(Self::new(&first, false));
        }
    }

    /// The sweep that does the most, and that the settings are for.
    pub(super) fn main(problem: &Problem) -> Self {
        Self::all(problem).pop().expect("there is always a last sweep")
    }

    fn new(problem: &Problem, is_last: bool) -> Option<Self> {
        let shape = problem.shape();
        let filtered: Vec<usize> = (0..shape.len()).filter(|&index| problem.axes[index].is_filtered()).collect();
        let (mut row, is_transposed) = row_of(problem, &filtered);
        // A lone outer axis is swept along, in strips of rows. An earlier sweep makes slabs too thin for that.
        if is_last && !is_transposed && filtered.len() == 1 && row[0] > filtered[0] {
            let is_long = |start: &usize| shape[*start..].iter().product::<usize>() >= LONG_ROW;
            row = (row.iter().copied().rfind(is_long).unwrap_or(row[0])..shape.len()).collect();
        }
        let outside = |is_filtered: bool| -> Vec<usize> {
            (0..shape.len()).filter(|index| !row.contains(index) && filtered.contains(index) == is_filtered).collect()
        };
        let rest = outside(false);
        let (first, second, batch) = match outside(true)[..] {
            // Filtering the inner axis first is faster, because it reads whole strips.
            [outer, inner] if problem.needs_order(&[outer, inner]) => (vec![outer], vec![inner], rest),
            [outer, inner] => (vec![inner], vec![outer], rest),
            [lone] if rest.iter().any(|&index| index > lone && shape[index] > 1) => (rest, vec![lone], vec![]),
            [lone] => (vec![lone], rest, vec![]),
            [] => (rest, vec![], vec![]),
            _ => return None,
        };
        let (passes, batch) = ([first, second, row].map(|axes| Part::new(problem, axes)), Part::new(problem, batch));
        Some(Self { passes, batch, is_transposed, shape, lead: filtered.first().copied().unwrap_or(0) })
    }

    /// Where the passes and the batch find their elements in an array with these `strides`.
    pub(super) fn strides(&self, strides: &[isize]) -> ([Strides; 3], Strides) {
        let of = |part: &Part| Strides::new(part.axes.iter().map(|&index| (self.shape[index], strides[index])));
        (self.passes.each_ref().map(of), of(&self.batch))
    }

    /// The number of elements in one plane of the first filtered axis, and the number of those planes in a volume.
    pub(super) fn planes(&self) -> [usize; 2] {
        [self.shape[self.lead + 1..].iter().product(), self.shape[self.lead]]
    }

    /// The ranges of the passes and of the batch that hold `elements`. Those are counted in C order, and are either
    /// whole volumes or whole planes of one.
    pub(super) fn region(&self, elements: &Range<usize>) -> ([Range<usize>; 3], Range<usize>) {
        let [plane, depth] = self.planes();
        let volumes = elements.start / (plane * depth)..elements.end.div_ceil(plane * depth);
        let planes = elements.start / plane % depth..(elements.end / plane - 1) % depth + 1;
        let of = |part: &Part| {
            let within = |range: Range<usize>, &index: &usize| {
                let len = self.shape[index];
                if index == self.lead {
                    range.start * len + planes.start..(range.end - 1) * len + planes.end
                } else {
                    range.start * len..range.end * len
                }
            };
            let leading = part.axes.iter().take_while(|&&index| index < self.lead).count();
            part.axes[leading..].iter().fold(if leading > 0 { volumes.clone() } else { 0..1 }, within)
        };
        (self.passes.each_ref().map(of), of(&self.batch))
    }

    /// A word for the cache's key, unless rows are the last axis. Settings do not carry from one kind to another.
    pub(super) fn kind(&self) -> Option<&'static str> {
        let row = &self.passes[2];
        match row.axes.iter().filter(|&&index| self.shape[index] > 1).count() {
            _ if self.is_transposed => Some("transposed"),
            2.. if row.axis.is_filtered() => Some("channels"),
            _ => None,
        }
    }
}

/// The axes that make a row, and whether they are not the last ones.
fn row_of(problem: &Problem, filtered: &[usize]) -> (Vec<usize>, bool) {
    let all = 0..problem.axes.len();
    let Some(&last) = filtered.last() else { return (all.collect(), false) };
    let values = |axes: &[usize]| axes.iter().map(|&index| problem.axes[index].len).product::<usize>();
    let trailing: Vec<usize> = (last + 1..all.end).collect();
    let with_channels = |axis: usize| [&[axis], &trailing[..]].concat();
    let is_wide = problem.axes[last].reach().saturating_mul(values(&trailing)) > WIDEST_REACH;
    let enough = match filtered.len() {
        3.. => MOST_CHANNELS + 1,
        _ if is_wide => SHORT_ROW,
        _ => MANY_CHANNELS,
    };
    if values(&trailing) >= enough {
        return (trailing, false);
    }
    if values(&with_channels(last)) < SHORT_ROW {
        let neighbour = (0..last).rfind(|&index| problem.axes[index].len > 1);
        let neighbour = neighbour.filter(|index| filtered.contains(index) && !problem.needs_order(filtered));
        let left_alone = (filtered.len() <= 2).then(|| all.filter(|index| !filtered.contains(index)).collect());
        let mut others = neighbour.map(with_channels).into_iter().chain(left_alone);
        if let Some(row) = others.find(|row| values(row) >= SHORT_ROW) {
            return (row, true);
        }
    }
    (with_channels(last), false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Gauss3d;

    #[test]
    fn each_kind_of_array_gets_long_rows() {
        let sweeps = |shape: &[usize], sigma: &[f64]| -> Vec<_> {
            let all = Arrangement::all(&Gauss3d::builder(shape).sigma(sigma).problem(false).unwrap());
            all.iter().map(|sweep| (sweep.passes.each_ref().map(Part::len), sweep.batch.len(), sweep.kind())).collect()
        };
        assert_eq!(sweeps(&[40, 50, 60], &[1.0]), [([50, 40, 60], 1, None)]);
        assert_eq!(sweeps(&[9, 40, 50, 60], &[0.0, 1.0, 1.0, 1.0]), [([50, 40, 60], 9, None)]);
        assert_eq!(sweeps(&[40, 50, 3], &[1.0, 1.0, 0.0]), [([40, 1, 150], 1, Some("channels"))]);
        assert_eq!(sweeps(&[40, 500, 60], &[1.0, 20.0, 0.0]), [([500, 40, 60], 1, None)]);
        assert_eq!(sweeps(&[40, 50, 60], &[1.0, 0.0, 0.0]), [([40, 1, 3000], 1, None)]);
        assert_eq!(sweeps(&[40, 50, 200], &[1.0, 0.0, 0.0]), [([50, 40, 200], 1, None)]);
        assert_eq!(sweeps(&[40, 50, 5], &[0.0, 0.0, 1.0]), [([5, 1, 2000], 1, Some("transposed"))]);
        assert_eq!(sweeps(&[40, 50, 5], &[1.0]), [([5, 40, 50], 1, Some("transposed"))]);
        assert_eq!(sweeps(&[9, 40, 50, 60], &[1.0]), [([9, 1, 120_000], 1, None), ([50, 40, 60], 9, None)]);
    }
}
