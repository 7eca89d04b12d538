//! The first pass: from the input to the ring.

use std::ops::Range;

use super::Sweep;
use crate::kernels::gauss3d::passes::Across;
use crate::kernels::gauss3d::scratch::Layout;
use crate::kernels::gauss3d::tiling::widened;
use crate::kernels::volume::Mode;
use crate::runtime::simd::{Prefetcher, Real};

/// How many bytes before they are copied the rows of an unfiltered axis are prefetched.
const COPY_LEAD: usize = 4096;

pub(super) struct FirstPass<T> {
    /// The offset of each input row in its plane, or `None` if it is the boundary constant or is staged already.
    sources: Vec<Option<usize>>,
    inputs: Vec<*const T>,
    outputs: Vec<*mut T>,
    /// The addresses of the rows to stage next, and where each goes.
    pending: (Vec<usize>, Vec<*mut T>),
    /// The key of the plane that each slot holds.
    held: Vec<Option<usize>>,
}

impl<T: Real> FirstPass<T> {
    pub(super) fn new(sweep: &Sweep<'_, T>) -> Self {
        let Layout { rows, slots, pitch, staged, .. } = *sweep.layout;
        let (radius, [(height, mode), (_, plane_mode), _]) =
            (sweep.pipeline.first.taps.radius(), sweep.pipeline.extents);
        if [mode, plane_mode].contains(&Mode::Constant) {
            for row in 0..rows {
                // SAFETY: each row of the ring has a slot for the constant.
                unsafe { std::slice::from_raw_parts_mut(sweep.slot(row, slots), pitch) }.fill(sweep.cval());
            }
        }
        let needed = widened(&sweep.tile[0], radius);
        // Rows that only pad the last group read the last needed row again. Any later row may be being overwritten.
        let positions = (needed.start..).take(rows + 2 * radius).map(|row| row.min(needed.end - 1));
        let indices: Vec<_> = positions.map(|row| mode.index(row, height)).collect();
        // An axis that is staged whole needs no second copy of the rows that its edges repeat.
        let is_whole =
            staged.is_some_and(|staged| radius > 0 && sweep.tile[0].len() == height && staged.height >= rows);
        let source =
            |(place, index): (usize, &Option<usize>)| if is_whole { (place < height).then_some(place) } else { *index };
        let sources = indices.iter().enumerate().map(|each| Some(sweep.input.offset(0, source(each)?))).collect();
        let input = |(place, index): (usize, &Option<usize>)| match index.zip(staged) {
            Some((index, staged)) => sweep.staged_row(&staged, if is_whole { index } else { place }),
            None => sweep.slot(0, slots),
        };
        let inputs = indices.iter().enumerate().map(input).map(<*mut T>::cast_const).collect();
        Self {
            sources,
            inputs,
            outputs: (0..rows).map(|row| sweep.slot(row, 0)).collect(),
            pending: Default::default(),
            held: vec![None; slots],
        }
    }

    /// Brings every plane that `planes` need into the ring.
    ///
    /// # Safety
    /// `sweep` is valid and is the one that `self` was made for. `planes` is at most one batch of its tile.
    pub(super) unsafe fn fill(&mut self, sweep: &Sweep<'_, T>, planes: &Range<usize>) {
        let keys = widened(planes, sweep.pipeline.second.taps.radius()).filter_map(|position| sweep.key(position));
        let (first, last) = keys.fold((usize::MAX, 0), |(first, last), key| (first.min(key), last.max(key)));
        for key in first..=last {
            let slot = key % sweep.layout.slots;
            if self.held[slot].replace(key) != Some(key) {
                // SAFETY: the plane is within the radius of the tile.
                unsafe { self.filter(sweep, key % sweep.pipeline.extents[1].0, slot) };
            }
        }
    }

    /// Runs the first pass on one input plane, into one slot of the ring.
    ///
    /// # Safety
    /// `sweep` is as for [`Self::fill`]. `plane` is within the radius of the tile, and `slot` is a slot of the ring.
    unsafe fn filter(&mut self, sweep: &Sweep<'_, T>, plane: usize, slot: usize) {
        let (first, Layout { columns, rows, pitch, staged, .. }) = (&sweep.pipeline.first, sweep.layout);
        let (halo, plane_start) = (2 * first.taps.radius(), sweep.input.row(0, plane));
        if first.taps.is_identity() {
            // SAFETY: the arguments are this function's own.
            return unsafe { self.copy(sweep, plane, slot) };
        }
        let width = if staged.is_some() { columns.len().next_multiple_of(sweep.lanes) } else { columns.len() };
        let height = staged.map_or(*rows, |staged| staged.height);
        // Prefetch rows just before their use, continuing into the next plane. With column blocks or staging, all the
        // rows of a panel are needed at once.
        let at_once = if sweep.block() < width || staged.is_some() { height } else { first.group };
        let lead = sweep.row_bytes() * (halo + at_once + first.group);
        let walk = Prefetcher::ahead(sweep.strip(plane), sweep.strip(plane + 1), lead);
        let mut prefetcher = sweep.prefetcher(walk, rows / first.group * width.div_ceil(sweep.lanes));

        for start in (0..*rows).step_by(height) {
            let end = (start + height).min(*rows);
            let new = if start == 0 { 0 } else { start + halo }..end + halo;
            let sources = new.filter_map(|place| Some((plane_start.wrapping_add(self.sources[place]?), place)));
            if let Some(staged) = staged {
                self.pending.0.clear();
                self.pending.1.clear();
                self.pending.extend(sources.map(|(source, place)| (source, sweep.staged_row(staged, place))));
                // SAFETY: the sources are input rows near the tile, and each has a staging row that only it uses.
                unsafe { stage_all(sweep, &self.pending.0, &self.pending.1) };
            } else {
                let column_part = sweep.input.offset(2, columns.start as usize);
                sources.for_each(|(source, place)| self.inputs[place] = (source + column_part) as *const T);
            }
            let panel = Across {
                taps: &first.taps,
                inputs: &self.inputs[start..],
                input_offset: 0,
                outputs: &self.outputs[start..end],
                output_offset: slot * pitch,
                width,
                block: sweep.block(),
            };
            // SAFETY: rows of the volume are read in place only if the columns fill a vector. Rows in the scratch
            // memory are read and written within their pitch.
            unsafe { (first.run)(&panel, &mut prefetcher) };
        }
    }

    /// The first pass for an axis that is left alone: rows are staged straight into the ring.
    ///
    /// # Safety
    /// As for [`Self::filter`].
    unsafe fn copy(&self, sweep: &Sweep<'_, T>, plane: usize, slot: usize) {
        let walk = Prefetcher::ahead(sweep.strip(plane), sweep.strip(plane + 1), COPY_LEAD);
        let mut prefetcher = sweep.prefetcher(walk, self.sources.len());
        let (row_bytes, plane_start) = (sweep.row_bytes(), sweep.input.row(0, plane));
        for (source, output) in self.sources.iter().flatten().zip(&self.outputs) {
            prefetcher.advance(row_bytes.min(COPY_LEAD));
            // SAFETY: `source` is a row of the tile, and its slot has room for the layout's columns.
            unsafe { stage(sweep, plane_start.wrapping_add(*source), output.add(slot * sweep.layout.pitch)) };
        }
    }
}

/// Like [`stage`] for each of the `rows`.
///
/// # Safety
/// As for [`stage`], for each row and its copy.
unsafe fn stage_all<T: Real>(sweep: &Sweep<'_, T>, rows: &[usize], copies: &[*mut T]) {
    let Range { start, end } = sweep.layout.columns;
    let is_plain = !sweep.changes_values() && start >= 0 && end as usize <= sweep.pipeline.extents[2].0;
    // SAFETY: the contract is this function's own, and plain columns lie within the rows.
    unsafe {
        let done =
            if is_plain { sweep.input.load_side_by_side(rows, &(start as usize..end as usize), copies) } else { 0 };
        rows.iter().zip(copies).skip(done).for_each(|(&row, &copy)| stage(sweep, row, copy));
    }
}

/// Converts the columns of the input row at `address` into `copy`.
///
/// # Safety
/// `sweep` is valid, and `address` is the start of an input row within the radii of its tile. `copy` has room for the
/// layout's columns, and nothing else refers to it.
unsafe fn stage<T: Real>(sweep: &Sweep<'_, T>, address: usize, copy: *mut T) {
    let (columns, width) = (&sweep.layout.columns, sweep.pipeline.extents[2].0);
    let mut done = 0;
    while done < columns.len() {
        let x = Mode::Wrap.index(columns.start + done as isize, width).unwrap_or(0);
        let count = (columns.len() - done).min(width - x);
        // SAFETY: the run ends within the columns.
        let run = unsafe { std::slice::from_raw_parts_mut(copy.add(done), count) };
        // SAFETY: the run ends within the row.
        unsafe { sweep.input.load(address, x, run) };
        if let Some((missing, channel)) = sweep.missing {
            missing.split(run, sweep.input, [address, x], channel);
        }
        sweep.scale.apply(run);
        done += count;
    }
}
