//! The second and third passes: from the ring through the lines to the output.

use std::ops::Range;

use super::Sweep;
use crate::kernels::gauss3d::margins::Margins;
use crate::kernels::gauss3d::passes::{Across, Along, Pipeline};
use crate::kernels::gauss3d::scratch::Layout;
use crate::kernels::gauss3d::tiling::widened;
use crate::kernels::volume::error_bound;
use crate::runtime::parallel::PassTimer;
use crate::runtime::simd::Real;

pub(super) struct LastPasses<T> {
    window: Vec<*const T>,
    lines: Vec<*mut T>,
    margins: Margins<T>,
    /// The address of each plane of the output.
    planes: Vec<usize>,
    /// The address of the output's row for each unconverted row.
    targets: Vec<usize>,
    outputs: Vec<*mut T>,
    /// The slot of the first plane that the batch reads.
    first_slot: usize,
    /// How often the two passes advance their prefetchers for one row.
    steps: [usize; 2],
    /// The input that the next batch adds, if that is to be prefetched.
    coming: Vec<Range<usize>>,
}

impl<T: Real> LastPasses<T> {
    pub(super) fn new(sweep: &Sweep<'_, T>) -> Self {
        let (pipeline, layout) = (sweep.pipeline, sweep.layout);
        let rows_from = |start: usize, pitch: usize| {
            (0..layout.batch).map(|row| sweep.scratch.wrapping_add(start + row * pitch)).collect()
        };
        let (reach, columns) = (widened(&sweep.tile[2], pipeline.radii()[2]), &layout.columns);
        let (before, after) = (columns.start.abs_diff(reach.start), reach.end.abs_diff(columns.end));
        Self {
            window: Vec::new(),
            lines: rows_from(layout.lines, layout.line_pitch),
            margins: Margins {
                before,
                after,
                len: columns.len(),
                channels: pipeline.third.channels,
                mode: pipeline.extents[2].1,
                cval: sweep.cval(),
            },
            planes: Vec::new(),
            targets: Vec::new(),
            outputs: rows_from(layout.unconverted.unwrap_or(0), layout.pitch),
            first_slot: 0,
            steps: [0; 2],
            coming: Vec::new(),
        }
    }

    /// Gets ready for a batch of `planes`.
    pub(super) fn move_to(&mut self, sweep: &Sweep<'_, T>, planes: &Range<usize>) {
        let Sweep { pipeline: Pipeline { second, third, .. }, output, layout, .. } = *sweep;
        let (slots, lines) = (layout.slots, planes.len().next_multiple_of(second.group));
        let slot_at =
            |position: isize| sweep.slot(0, sweep.key(position).map_or(slots, |key| key % slots)).cast_const();
        self.window.clear();
        self.window.extend(widened(planes, second.taps.radius()).map(slot_at));
        self.window.resize(lines + 2 * second.taps.radius(), sweep.slot(0, 0));
        self.planes.clear();
        self.planes.extend(planes.clone().map(|plane| output.row(0, plane)));
        let vectors = layout.columns.len().div_ceil(sweep.lanes);
        self.steps = [lines / second.group * vectors * 3 / 4, planes.len() * vectors.div_ceil(third.vectors)];
        if sweep.pipeline.settings.lookahead {
            let next = planes.end + second.taps.radius();
            self.coming.clear();
            self.coming.extend((next..next + planes.len()).map(|plane| sweep.strip(plane)));
        }
        self.first_slot = sweep.key(planes.start as isize - second.taps.radius() as isize).unwrap_or(0) % slots;
    }

    /// Filters some `rows` of the tile in all planes of the batch, into the output or else the unconverted rows.
    ///
    /// # Safety
    /// `sweep` is valid and is the one that `self` was made for. [`FirstPass::fill`] and `move_to` have just been
    /// called for at most one batch of its tile, which has those rows. They are at most as many as go together.
    #[inline(always)]
    pub(super) unsafe fn filter(&mut self, sweep: &Sweep<'_, T>, rows: &Range<usize>, timer: &mut PassTimer) {
        let Sweep { pipeline: Pipeline { second, third, settings, names, .. }, tile, output, .. } = *sweep;
        let Layout { ref columns, slots, ring_pitch, unconverted, .. } = *sweep.layout;
        let (index, is_copy) = (rows.start, second.taps.is_identity());
        let count = rows.len() * self.planes.len();
        for (line, row) in (0..).step_by(self.planes.len()).zip(rows.clone()) {
            let offset = output.offset(0, tile[0].start + row);
            let targets = self.planes.iter().map(|plane| plane.wrapping_add(offset));
            if unconverted.is_some() {
                self.targets.truncate(line);
                self.targets.extend(targets);
            } else {
                let starts = targets.map(|row| (row as *mut T).wrapping_add(tile[2].start));
                self.outputs[line..].iter_mut().zip(starts).for_each(|(output, start)| *output = start);
            }
        }
        if is_copy {
            let slots = rows.clone().map(|row| self.window[0].wrapping_add(row * ring_pitch).cast_mut());
            self.lines.iter_mut().zip(slots).for_each(|(line, slot)| *line = slot);
        }
        // Results that have yet to be converted need no copy for an axis that is left alone.
        let ends_early = unconverted.is_some() && third.taps.is_identity();
        if ends_early {
            self.outputs.copy_from_slice(&self.lines);
        }
        let panel = Across {
            taps: &second.taps,
            inputs: &self.window,
            input_offset: index * ring_pitch,
            outputs: &self.lines[..self.window.len() - 2 * second.taps.radius()],
            output_offset: 0,
            width: columns.len().next_multiple_of(sweep.lanes),
            block: sweep.block(),
        };
        let lines = Along {
            taps: &third.taps,
            order: &third.order,
            channels: third.channels,
            inputs: &self.lines[..count],
            offset: (tile[2].start as isize - columns.start) as usize,
            outputs: &self.outputs[..count],
            width: tile[2].len(),
            stream: settings.stream && unconverted.is_none(),
        };
        // The second pass prefetches the rest of its inputs, and the third the next row's first ones.
        let needed_first = slots.min(2 * second.taps.radius() + second.group);
        let later = sweep.slots_from(index, (self.first_slot + needed_first) % slots, slots - needed_first);
        let next = sweep.slots_from(rows.end, self.first_slot, needed_first);
        let [later, next] = if settings.lookahead {
            let (start, end) = (3 * rows.start, 3 * rows.end);
            let middle = start + if is_copy { 0 } else { rows.len() };
            [start..middle, middle..end].map(|share| self.coming_share(share, 3 * tile[0].len()))
        } else {
            [later, next]
        };
        // SAFETY: the layout has room for whole vectors, margins and slack, and the targets are in the tile.
        unsafe {
            if !is_copy {
                (second.run)(&panel, &mut sweep.prefetcher(later, self.steps[0]));
                timer.lap(names[1]);
            }
            if !ends_early {
                self.margins.fill(lines.inputs);
                (third.run)(&lines, &mut sweep.prefetcher(next, self.steps[1]));
            }
        }
    }

    /// The addresses of a `share` of the coming input, out of a `whole`. It is cut short after two planes.
    fn coming_share(&self, share: Range<usize>, whole: usize) -> [Range<usize>; 2] {
        let len = self.coming[0].len().max(1);
        let [start, end] = [share.start, share.end].map(|part| part * self.coming.len() * len / whole);
        [start / len, start / len + 1].map(|plane| {
            let at = |place: usize| place.saturating_sub(plane * len).min(len);
            self.coming
                .get(plane)
                .filter(|strip| !strip.is_empty())
                .map_or(0..0, |strip| strip.start + at(start)..strip.start + at(end))
        })
    }

    /// Converts the unconverted rows into the output, after dividing them by those of `weights`.
    ///
    /// # Safety
    /// The layout has unconverted rows, and `filter` has just been called, for the same rows also on `weights`.
    pub(super) unsafe fn store(&self, sweep: &Sweep<'_, T>, weights: Option<&Self>) {
        let Sweep { pipeline, output, tile, scale, .. } = *sweep;
        let (x, width) = (tile[2].start, tile[2].len());
        // SAFETY: all rows have the tile's width, and a sweep that scales down follows one that wrote the output.
        unsafe {
            let done = if sweep.changes_values() {
                0
            } else {
                output.store_side_by_side(&self.outputs, &self.targets, &tile[2])
            };
            for (line, &row) in self.targets.iter().enumerate().skip(done) {
                let results = std::slice::from_raw_parts_mut(self.outputs[line], width);
                if let Some(((missing, _), weights)) = sweep.missing.zip(weights) {
                    missing.normalise(results, std::slice::from_raw_parts(weights.outputs[line], width));
                }
                output.finish(results, [row, x], scale, error_bound(size_of::<T>()), pipeline.settings.stream);
            }
        }
    }
}
