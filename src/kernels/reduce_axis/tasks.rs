//! The shape of the tree, and its division into tasks.

use std::ops::Range;

use super::problem::Problem;
use super::settings::Settings;

/// The values of a column that are added from top to bottom.
pub(super) const LEAF: usize = 64;
/// Up to this many values are over before a vector loop would have started.
pub(super) const FEW_VALUES: usize = 24;
/// Rows are joined up to about this many values, so that they fill vectors.
const JOINED_WIDTH: usize = 256;
/// An array is cut along its axis only if that is needed to give each thread this many units.
const UNITS_PER_THREAD: usize = 8;

/// A unit is some neighbouring results over one part of the axis. Units are numbered by part, then by result.
#[derive(Clone, Copy)]
pub(super) struct Tasks {
    pub problem: Problem,
    /// Whether a slab, which is the values at one outer index, is too small for vectors. A unit is then several slabs.
    pub has_few_values: bool,
    /// This many rows, a power of two, count as one wide row. At the end of each leaf they are merged by halving.
    pub joined: usize,
    /// The most results in a unit.
    pub width: usize,
    /// The results are cut into this many groups of this many, and each group into strips of `width`.
    groups: usize,
    group_len: usize,
    strips: usize,
    /// With several parts, this is a power of two times a leaf, so that each part is a subtree.
    part_len: usize,
    pub parts: usize,
    units_per_task: usize,
}

pub(super) struct Unit {
    /// The index of its first value.
    pub start: usize,
    pub rows: usize,
    pub width: usize,
}

impl Tasks {
    /// The problem has at least one result.
    pub(super) fn new(problem: &Problem, settings: &Settings) -> Self {
        let (Problem { outer, len, inner, .. }, threads) = (*problem, settings.execution.threads);
        let has_few_values = len * inner <= FEW_VALUES && inner <= FEW_VALUES;
        let joined = 1 << (JOINED_WIDTH / inner).min(len / 4).max(1).ilog2();
        let (groups, group_len, width) = if has_few_values {
            (1, outer * inner, JOINED_WIDTH / inner * inner)
        } else {
            (outer, inner, inner.min(settings.columns))
        };
        let strips = group_len.div_ceil(width);
        let part_len = if threads > 1 && groups * strips < UNITS_PER_THREAD * threads {
            (settings.block / width).max(4 * LEAF * joined).next_power_of_two()
        } else {
            len.max(1)
        };
        let units_per_task =
            if threads > 1 { settings.block.div_ceil(part_len.min(len.max(1)) * width) } else { usize::MAX };
        let parts = len.div_ceil(part_len).max(1);
        Self {
            problem: *problem,
            has_few_values,
            joined,
            width,
            groups,
            group_len,
            strips,
            part_len,
            parts,
            units_per_task,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.units().div_ceil(self.units_per_task)
    }

    fn units(&self) -> usize {
        self.parts * self.groups * self.strips
    }

    fn numbers(&self, task: usize) -> Range<usize> {
        task * self.units_per_task..self.units().min((task + 1).saturating_mul(self.units_per_task))
    }

    /// The results of a task, among those of all parts.
    pub(super) fn results(&self, task: usize) -> Range<usize> {
        let first = |unit: usize| unit / self.strips * self.group_len + unit % self.strips * self.width;
        first(self.numbers(task).start)..first(self.numbers(task).end)
    }

    /// It counts and does not divide, since a unit may be only one short row.
    #[inline(always)]
    pub(super) fn units_of(self, task: usize) -> impl Iterator<Item = Unit> {
        let (Problem { len, inner, .. }, numbers) = (self.problem, self.numbers(task));
        let mut column = numbers.start % self.strips * self.width;
        let mut group = numbers.start / self.strips % self.groups;
        let mut row = numbers.start / self.strips / self.groups * self.part_len;
        numbers.map(
            #[inline(always)]
            move |_| {
                let start = if self.has_few_values { column * len } else { (group * len + row) * inner + column };
                let unit =
                    Unit { start, rows: self.part_len.min(len - row), width: self.width.min(self.group_len - column) };
                column += unit.width;
                if column == self.group_len {
                    (column, group) = (0, group + 1);
                    if group == self.groups {
                        (group, row) = (0, row + self.part_len);
                    }
                }
                unit
            },
        )
    }
}
