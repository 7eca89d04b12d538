//! One task: the three passes over a tile.
//!
//! Rows and planes are named as when the first pass is y: a tile is a strip of rows, swept through the planes.

use std::ops::Range;

use super::margins::Margins;
use super::missing::{Channel, Missing};
use super::passes::{Across, Along, Pipeline};
use super::scratch::{Layout, Staged};
use super::tiling::{Tile, widened};
use crate::base::error::Result;
use crate::kernels::volume::{Mode, Rows, Scale, error_bound, with_scratch};
use crate::runtime::parallel::PassTimer;
use crate::runtime::simd::{Prefetcher, Real, finish_streaming};

/// How many bytes before they are copied the rows of an unfiltered axis are prefetched.
const COPY_LEAD: usize = 4096;

/// Filters `tile`, finishing `batch` planes at a time.
///
/// # Safety
/// The volumes have the pipeline's shape, and `tile` lies within it. During the call, nothing writes the input within
/// the radii of the tile, and nothing else touches the tile of the output.
pub(super) unsafe fn sweep<T: Real>(
    pipeline: &Pipeline<T>,
    tile: &Tile,
    batch: usize,
    volumes: [&Rows<'_, T>; 2],
    missing: Option<&Missing<'_, T>>,
    scale: Scale,
) -> Result<()> {
    // SAFETY: the arguments are this function's own, and `Scale::Down` is used only for the second sweep.
    scale.or_down(|scale| unsafe { sweep_once(pipeline, tile, batch, volumes, missing, scale) })
}

/// # Safety
/// As for [`sweep`]. With `Scale::Down`, an earlier sweep has written the tile of the output.
#[inline(never)]
unsafe fn sweep_once<T: Real>(
    pipeline: &Pipeline<T>,
    tile: &Tile,
    batch: usize,
    [input, output]: [&Rows<'_, T>; 2],
    missing: Option<&Missing<'_, T>>,
    scale: Scale,
) -> Result<()> {
    let layout = &Layout::new(pipeline, tile, batch, [input, output], scale != Scale::One || missing.is_some());
    let len = layout.len * (1 + usize::from(missing.is_some()));
    with_scratch(len, |scratch: &mut [T]| {
        let mut timer = PassTimer::start();
        if pipeline.buffers.poison || timer.poisons() {
            scratch[..len].fill(T::from_f64(f64::NAN));
        }
        let (lanes, scratch) = (pipeline.settings.execution.isa.vector_bytes() / size_of::<T>(), scratch.as_mut_ptr());
        let passes = |channel: Channel, scratch: *mut T, scale: Scale| {
            let missing = missing.map(|missing| (missing, channel));
            let sweep = Sweep { pipeline, tile, layout, scratch, lanes, input, output, missing, scale };
            (FirstPass::new(&sweep), LastPasses::new(&sweep), sweep)
        };
        let mut values = passes(Channel::Values, scratch, scale);
        let mut weights = missing.map(|_| passes(Channel::Weights, scratch.wrapping_add(layout.len), Scale::One));
        for start in tile[1].clone().step_by(batch) {
            let planes = start..tile[1].end.min(start + batch);
            // SAFETY: the sweeps are valid, since each has its own `layout.len` values and the rest is this function's
            // own contract. `planes` is at most one batch of the tile.
            unsafe {
                for (first_pass, last_passes, sweep) in weights.iter_mut().chain([&mut values]) {
                    first_pass.fill(sweep, &planes);
                    last_passes.move_to(sweep, &planes);
                }
                timer.lap(pipeline.names[0]);
                for row in 0..tile[0].len() {
                    for (_, last_passes, sweep) in weights.iter_mut().chain([&mut values]) {
                        last_passes.filter(sweep, row, &mut timer);
                    }
                    if layout.unconverted.is_some() {
                        let (_, last_passes, sweep) = &values;
                        last_passes.store(sweep, row, weights.as_ref().map(|(_, last_passes, _)| last_passes));
                    }
                    timer.lap(pipeline.names[2]);
                }
            }
        }
        if pipeline.settings.stream {
            finish_streaming();
        }
        scale != Scale::Down
    })
}

/// The state that is constant throughout a task. A sweep is valid if it has sole use of `layout.len` values at
/// `scratch`, and its tile, volumes and scale meet the contract of [`sweep_once`].
struct Sweep<'a, T> {
    pipeline: &'a Pipeline<T>,
    tile: &'a Tile,
    layout: &'a Layout,
    scratch: *mut T,
    lanes: usize,
    input: &'a Rows<'a, T>,
    output: &'a Rows<'a, T>,
    missing: Option<(&'a Missing<'a, T>, Channel)>,
    scale: Scale,
}

impl<T: Real> Sweep<'_, T> {
    /// A key for the plane at `position`, such that the planes of one batch get different slots of the ring. It is the
    /// plane's index, except that with `Mode::Wrap` it keeps counting past the edge.
    fn key(&self, position: isize) -> Option<usize> {
        match self.pipeline.extents[1] {
            (depth, Mode::Wrap) if depth > self.layout.slots => Some((position + depth as isize) as usize),
            (depth, mode) => mode.index(position, depth),
        }
    }

    fn slot(&self, row: usize, slot: usize) -> *mut T {
        self.scratch.wrapping_add(self.layout.ring + row * self.layout.ring_pitch + slot * self.layout.pitch)
    }

    /// The addresses of `count` slots of a row, going round the ring from `first`.
    fn slots_from(&self, row: usize, first: usize, count: usize) -> [Range<usize>; 2] {
        let (address, slots) = (|slot: usize| self.slot(row, slot).addr(), self.layout.slots);
        [address(first)..address(slots.min(first + count)), address(0)..address((first + count).saturating_sub(slots))]
    }

    /// An address in a volume is the sum of a part for the row, one for the plane and one for the column.
    fn row_part(&self, volume: &Rows<'_, T>, row: usize) -> usize {
        if self.pipeline.z_first { volume.z_address(row) } else { volume.y_offset(row) }
    }

    fn plane_part(&self, volume: &Rows<'_, T>, plane: usize) -> usize {
        if self.pipeline.z_first { volume.y_offset(plane) } else { volume.z_address(plane) }
    }

    /// The input of `plane` to prefetch, if it is contiguous. Otherwise its rows are long, and the hardware keeps up.
    fn strip(&self, plane: usize) -> Range<usize> {
        let Pipeline { extents: [(height, _), (depth, _), (width, _)], z_first, ref first, .. } = *self.pipeline;
        if z_first || self.tile[2].len() < width || plane >= depth {
            return 0..0;
        }
        let rows = widened(&self.tile[0], first.taps.radius());
        let address =
            |row: isize| self.input.z_address(plane) + self.input.y_offset(row.clamp(0, height as isize) as usize);
        address(rows.start)..address(rows.end)
    }

    fn prefetcher(&self, addresses: [Range<usize>; 2], steps: usize) -> Prefetcher {
        if self.pipeline.settings.prefetch { Prefetcher::over(addresses, steps) } else { Prefetcher::NOTHING }
    }

    fn cval(&self) -> T {
        let cval = self.pipeline.cval;
        self.scale.applied(self.missing.map_or(cval, |(missing, channel)| missing.constant(cval, channel)))
    }

    fn block(&self) -> usize {
        self.pipeline.settings.block.next_multiple_of(self.lanes)
    }
}

/// The first pass: from the input to the ring.
struct FirstPass<T> {
    /// The row part of each input row's address, or `None` for a row of the boundary constant.
    sources: Vec<Option<usize>>,
    inputs: Vec<*const T>,
    outputs: Vec<*mut T>,
    /// The key of the plane that each slot holds.
    held: Vec<Option<usize>>,
}

impl<T: Real> FirstPass<T> {
    fn new(sweep: &Sweep<'_, T>) -> Self {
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
        let sources: Vec<_> =
            positions.map(|row| Some(sweep.row_part(sweep.input, mode.index(row, height)?))).collect();
        let input = |(index, source): (usize, &Option<usize>)| match source.and(staged) {
            Some(Staged { start, height }) => sweep.scratch.wrapping_add(start + index % (height + 2 * radius) * pitch),
            None => sweep.slot(0, slots),
        };
        let inputs = sources.iter().enumerate().map(input).map(<*mut T>::cast_const).collect();
        Self { sources, inputs, outputs: (0..rows).map(|row| sweep.slot(row, 0)).collect(), held: vec![None; slots] }
    }

    /// Brings every plane that `planes` need into the ring.
    ///
    /// # Safety
    /// `sweep` is valid and is the one that `self` was made for. `planes` is at most one batch of its tile.
    unsafe fn fill(&mut self, sweep: &Sweep<'_, T>, planes: &Range<usize>) {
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
        let (halo, plane_part) = (2 * first.taps.radius(), sweep.plane_part(sweep.input, plane));
        if first.taps.is_identity() {
            // SAFETY: the arguments are this function's own.
            return unsafe { self.copy(sweep, plane, slot) };
        }
        let width = if staged.is_some() { columns.len().next_multiple_of(sweep.lanes) } else { columns.len() };
        let height = staged.map_or(*rows, |staged| staged.height);
        // Prefetch rows just before their use, continuing into the next plane. With column blocks or staging, all the
        // rows of a panel are needed at once.
        let at_once = if sweep.block() < width || staged.is_some() { height } else { first.group };
        let lead = sweep.input.y_offset(halo + at_once + first.group);
        let walk = Prefetcher::ahead(sweep.strip(plane), sweep.strip(plane + 1), lead);
        let mut prefetcher = sweep.prefetcher(walk, rows / first.group * width.div_ceil(sweep.lanes));

        for start in (0..*rows).step_by(height) {
            let end = (start + height).min(*rows);
            let new = if start == 0 { 0 } else { start + halo }..end + halo;
            let sources = self.sources[new.clone()].iter().zip(&mut self.inputs[new]);
            let sources = sources.filter_map(|(source, input)| Some(((*source)? + plane_part, input)));
            if staged.is_some() {
                // SAFETY: `source` is an input row near the tile, and `copy` is a staging row that only it uses.
                sources.for_each(|(source, copy)| unsafe { stage(sweep, source, copy.cast_mut()) });
            } else {
                let column_part = sweep.input.x_offset(columns.start as usize);
                sources.for_each(|(source, input)| *input = (source + column_part) as *const T);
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
        let (row_bytes, plane_part) = (sweep.input.y_offset(1), sweep.plane_part(sweep.input, plane));
        for (source, output) in self.sources.iter().flatten().zip(&self.outputs) {
            prefetcher.advance(row_bytes.min(COPY_LEAD));
            // SAFETY: `source` is a row of the tile, and its slot has room for the layout's columns.
            unsafe { stage(sweep, source + plane_part, output.add(slot * sweep.layout.pitch)) };
        }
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
        let from = address + sweep.input.x_offset(x);
        // SAFETY: the run ends within both the row and the columns.
        let run = unsafe {
            (sweep.input.format.load)(from as *const u8, copy.add(done), count);
            std::slice::from_raw_parts_mut(copy.add(done), count)
        };
        if let Some((missing, channel)) = sweep.missing {
            missing.split(run, sweep.input.index_of(from), channel);
        }
        sweep.scale.apply(run);
        done += count;
    }
}

/// The second and third passes: from the ring through the lines to the output.
struct LastPasses<T> {
    window: Vec<*const T>,
    lines: Vec<*mut T>,
    margins: Margins<T>,
    /// The address of each plane's output, less the part for the row.
    targets: Vec<usize>,
    outputs: Vec<*mut T>,
    /// The slot of the first plane that the batch reads.
    first_slot: usize,
    /// How often the two passes advance their prefetchers for one row.
    steps: [usize; 2],
}

impl<T: Real> LastPasses<T> {
    fn new(sweep: &Sweep<'_, T>) -> Self {
        let (pipeline, layout) = (sweep.pipeline, sweep.layout);
        let rows_from = |start: usize, pitch: usize| {
            (0..layout.batch).map(|row| sweep.scratch.wrapping_add(start + row * pitch)).collect()
        };
        let (reach, columns) = (widened(&sweep.tile[2], pipeline.third.taps.radius()), &layout.columns);
        let (before, after) = (columns.start.abs_diff(reach.start), reach.end.abs_diff(columns.end));
        Self {
            window: Vec::new(),
            lines: rows_from(layout.lines, layout.line_pitch),
            margins: Margins { before, after, len: columns.len(), mode: pipeline.extents[2].1, cval: sweep.cval() },
            targets: Vec::new(),
            outputs: rows_from(layout.unconverted.unwrap_or(0), layout.pitch),
            first_slot: 0,
            steps: [0; 2],
        }
    }

    /// Gets ready for a batch of `planes`.
    fn move_to(&mut self, sweep: &Sweep<'_, T>, planes: &Range<usize>) {
        let Sweep { pipeline: Pipeline { second, third, .. }, tile, output, layout, .. } = *sweep;
        let (slots, lines) = (layout.slots, planes.len().next_multiple_of(second.group));
        let slot_at =
            |position: isize| sweep.slot(0, sweep.key(position).map_or(slots, |key| key % slots)).cast_const();
        self.window.clear();
        self.window.extend(widened(planes, second.taps.radius()).map(slot_at));
        self.window.resize(lines + 2 * second.taps.radius(), sweep.slot(0, 0));
        self.targets.clear();
        self.targets
            .extend(planes.clone().map(|plane| sweep.plane_part(output, plane) + output.x_offset(tile[2].start)));
        let vectors = layout.columns.len().div_ceil(sweep.lanes);
        self.steps = [lines / second.group * vectors * 3 / 4, planes.len() * vectors.div_ceil(third.vectors)];
        self.first_slot = sweep.key(planes.start as isize - second.taps.radius() as isize).unwrap_or(0) % slots;
    }

    /// Filters row `index` of the tile in all planes of the batch, into the output or else the unconverted rows.
    ///
    /// # Safety
    /// `sweep` is valid and is the one that `self` was made for. [`FirstPass::fill`] and `move_to` have just been
    /// called for at most one batch of its tile, which has such a row.
    #[inline(always)]
    unsafe fn filter(&mut self, sweep: &Sweep<'_, T>, index: usize, timer: &mut PassTimer) {
        let Sweep { pipeline: Pipeline { second, third, settings, names, .. }, tile, output, .. } = *sweep;
        let Layout { ref columns, slots, ring_pitch, unconverted, .. } = *sweep.layout;
        let planes = self.targets.len();
        if unconverted.is_none() {
            let row_part = sweep.row_part(output, tile[0].start + index);
            self.outputs.iter_mut().zip(&self.targets).for_each(|(output, target)| *output = (target + row_part) as _);
        }
        let is_copy = second.taps.is_identity();
        if is_copy {
            let slots = self.window.iter().map(|slot| slot.wrapping_add(index * ring_pitch).cast_mut());
            self.lines.iter_mut().zip(slots).for_each(|(line, slot)| *line = slot);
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
        let rows = Along {
            taps: &third.taps,
            order: &third.order,
            inputs: &self.lines[..planes],
            offset: (tile[2].start as isize - columns.start) as usize,
            outputs: &self.outputs[..planes],
            width: tile[2].len(),
            stream: settings.stream && unconverted.is_none(),
        };
        // The second pass prefetches the rest of its inputs, and the third the next row's first ones.
        let needed_first = slots.min(2 * second.taps.radius() + second.group);
        let later = sweep.slots_from(index, (self.first_slot + needed_first) % slots, slots - needed_first);
        let next = sweep.slots_from(index + 1, self.first_slot, needed_first);
        // SAFETY: the layout has room for whole vectors, margins and slack, and the targets are in the tile.
        unsafe {
            if !is_copy {
                (second.run)(&panel, &mut sweep.prefetcher(later, self.steps[0]));
                timer.lap(names[1]);
            }
            self.margins.fill(rows.inputs);
            (third.run)(&rows, &mut sweep.prefetcher(next, self.steps[1]));
        }
    }

    /// Converts the unconverted rows into row `index` of the output, after dividing them by those of `weights`.
    ///
    /// # Safety
    /// The layout has unconverted rows, and `filter` has just been called for this row, also on `weights`.
    unsafe fn store(&self, sweep: &Sweep<'_, T>, index: usize, weights: Option<&Self>) {
        let Sweep { output, tile, scale, .. } = *sweep;
        let (row_part, width) = (sweep.row_part(output, tile[0].start + index), tile[2].len());
        for (plane, address) in self.targets.iter().map(|target| target + row_part).enumerate() {
            // SAFETY: all rows have the tile's width, and a sweep that scales down follows one that wrote the output.
            unsafe {
                let results = std::slice::from_raw_parts_mut(self.outputs[plane], width);
                if let Some(((missing, _), weights)) = sweep.missing.zip(weights) {
                    missing.normalise(results, std::slice::from_raw_parts(weights.outputs[plane], width));
                }
                scale.undo(results, error_bound(size_of::<T>()));
                if scale == Scale::Down {
                    output.keep_finite(results, address);
                }
                output.store(results, address, sweep.pipeline.settings.stream && scale != Scale::Down);
            }
        }
    }
}
