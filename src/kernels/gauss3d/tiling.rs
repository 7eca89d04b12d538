//! Cutting a region into tasks. The axes are in the order of the passes: the first is cut into strips, the second,
//! which a task sweeps along, into slabs, and the third into columns. A batch is cut between its items.

use std::ops::Range;

use super::settings::Settings;

/// A task takes as many items of a batch as have about this many values.
const VALUES_PER_TASK: usize = 1 << 15;
/// A bound on each thread's ring of planes, as long as a strip can be made thinner.
const MAX_RING_BYTES: usize = 16 << 20;
pub(super) const MAX_PLANES: usize = 256;
/// Columns start at multiples of this, which keeps them as well aligned as their rows.
const COLUMN_UNIT: usize = 64;

/// A range on each axis.
pub(super) type Tile = [Range<usize>; 3];

/// The positions that a filter of `radius` reads for `range`, inside the axis or not.
pub(super) fn widened(range: &Range<usize>, radius: usize) -> Range<isize> {
    range.start as isize - radius as isize..(range.end + radius) as isize
}

/// A range split as evenly as possible into parts that are multiples of `unit`, except for the last.
#[derive(Clone, Debug)]
struct Split {
    range: Range<usize>,
    unit: usize,
    parts: usize,
}

impl Split {
    fn new(range: &Range<usize>, unit: usize, longest: usize) -> Self {
        Self { range: range.clone(), unit, parts: range.len().div_ceil(unit).div_ceil(longest.div_ceil(unit).max(1)) }
    }

    fn units(&self) -> usize {
        self.range.len().div_ceil(self.unit)
    }

    fn longest(&self) -> usize {
        self.units().div_ceil(self.parts) * self.unit
    }

    fn part(&self, index: usize) -> Range<usize> {
        let units_before = |index: usize| index * (self.units() / self.parts) + index.min(self.units() % self.parts);
        let start = |index: usize| self.range.end.min(self.range.start + units_before(index) * self.unit);
        start(index)..start(index + 1)
    }

    /// This split and up to `more` finer ones, whose parts are no shorter than their `halo`.
    fn refinements(&self, more: usize, halo: usize) -> impl Iterator<Item = Self> {
        let finest = (self.range.len() / halo.max(self.unit)).clamp(self.parts, self.parts + more);
        (self.parts..=finest).map(|parts| Self { parts, ..self.clone() })
    }
}

#[derive(Debug)]
pub(super) struct Tiling {
    splits: [Split; 3],
    items: Split,
    /// How many planes a sweep finishes at a time.
    pub planes: usize,
}

impl Tiling {
    /// `groups` are the numbers of rows that the first two passes compute together. No range may be empty.
    pub(super) fn new(
        region: &Tile,
        items: &Range<usize>,
        radii: [usize; 3],
        groups: [usize; 2],
        real_bytes: usize,
        settings: &Settings,
    ) -> Self {
        let halos = radii.map(|radius| 2 * radius);
        let planes = if radii[1] == 0 { 1 } else { settings.planes }
            .min(region[1].len())
            .min(MAX_PLANES)
            .next_multiple_of(groups[1]);
        let ring_values = MAX_RING_BYTES / real_bytes / (planes + halos[1]);
        let widest = settings.columns.min(ring_values / groups[0]).max(4 * halos[2]);
        let columns = Split::new(&region[2], COLUMN_UNIT, widest);
        let strips = Split::new(&region[0], groups[0], settings.rows.min(ring_values / columns.longest()));
        let slabs = Split::new(&region[1], groups[1], usize::MAX);
        let together = VALUES_PER_TASK / region.iter().map(Range::len).product::<usize>();
        let items = Split::new(items, 1, together.min(items.len().div_ceil(4 * settings.execution.threads)));

        // Estimate when the last thread finishes, in tenths of a pass over a row. A slab runs the first pass on its
        // halo too; a strip only reads its halo.
        let tasks = |[strips, slabs]: &[Split; 2]| strips.parts * slabs.parts * columns.parts * items.parts;
        let duration = |choice: &[Split; 2]| {
            let [strips, slabs] = choice;
            let (rows, depth) = (strips.longest(), slabs.longest());
            let swept = depth + if slabs.parts > 1 { halos[1] } else { 0 };
            let rounds = tasks(choice).div_ceil(settings.execution.threads);
            rounds as u128 * (swept as u128 * (10 * rows + halos[0]) as u128 + 20 * (rows * depth) as u128)
        };
        let more = settings.execution.threads.min(256) - 1;
        // With fewer strips than threads, somewhat wider strips may divide the work more evenly.
        let fewest =
            if strips.parts < settings.execution.threads { (2 * strips.parts).div_ceil(3) } else { strips.parts };
        let wider = (fewest..strips.parts).map(|parts| Split { parts, ..strips.clone() });
        let widths = strips.refinements(more, halos[0]).chain(wider);
        let choices =
            widths.flat_map(|strips| slabs.refinements(more, halos[1]).map(move |slabs| [strips.clone(), slabs]));
        let [strips, slabs] = choices
            .min_by_key(|choice| (tasks(choice) < settings.execution.threads, duration(choice)))
            .unwrap_or([strips.clone(), slabs.clone()]);
        Self { splits: [strips, slabs, columns], items, planes }
    }

    pub(super) fn tasks(&self) -> usize {
        self.splits.iter().map(|split| split.parts).product::<usize>() * self.items.parts
    }

    /// A task's tile, and the items that it does it for. Neighbouring strips, which read each other's rows, have
    /// neighbouring numbers.
    pub(super) fn tile(&self, mut task: usize) -> (Tile, Range<usize>) {
        let tile = self.splits.each_ref().map(|split| {
            let part = split.part(task % split.parts);
            task /= split.parts;
            part
        });
        (tile, self.items.part(task))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Gauss3d;

    fn tiles(shape: [usize; 3], radius: usize, threads: usize) -> Vec<Tile> {
        let problem = Gauss3d::builder(shape).sigma(1.0).radius(radius).problem(false).unwrap();
        let region = [0..shape[1], 0..shape[0], 0..shape[2]];
        let mut settings = Settings::heuristic(&problem, 1);
        settings.execution.threads = threads;
        let tiling = Tiling::new(&region, &(0..1), [radius; 3], [4, 4], 4, &settings);
        (0..tiling.tasks()).map(|task| tiling.tile(task).0).collect()
    }

    #[test]
    fn tasks_cover_every_voxel_once() {
        for (shape, radius, threads) in [([37, 41, 70], 2, 5), ([1, 1, 20_000], 9, 3), ([3, 200, 5000], 1, 16)] {
            let mut visits = vec![0; shape.iter().product()];
            for [rows, planes, columns] in tiles(shape, radius, threads) {
                for (z, y) in planes.flat_map(|z| rows.clone().map(move |y| (z, y))) {
                    columns.clone().for_each(|x| visits[(z * shape[1] + y) * shape[2] + x] += 1);
                }
            }
            assert!(visits.iter().all(|&visits| visits == 1), "{shape:?}");
        }
    }

    #[test]
    fn a_large_volume_keeps_64_cores_busy_with_a_bounded_halo() {
        let shape = [457, 432, 432];
        let tiles = tiles(shape, 15, 64);
        let voxels = |tile: &Tile| tile.iter().map(Range::len).product::<usize>() as f64;
        let read = |tile: &Tile| {
            let with_halo =
                |axis: usize, len: usize| (tile[axis].end + 15).min(len) - tile[axis].start.saturating_sub(15);
            (with_halo(0, shape[1]) * with_halo(1, shape[0]) * with_halo(2, shape[2])) as f64
        };
        let total: f64 = tiles.iter().map(voxels).sum();
        let largest = tiles.iter().map(voxels).fold(0.0, f64::max);
        let busy = total / (64.0 * tiles.len().div_ceil(64) as f64 * largest);
        let reread = tiles.iter().map(read).sum::<f64>() / total;
        println!("{} tasks, cores busy {busy:.2} of the time, input read {reread:.2} times", tiles.len());
        assert!(tiles.len() >= 64 && busy > 0.9 && reread < 2.5);
    }
}
