//! One task: the three passes over a tile, through a thread's working memory.
//!
//! Rows and planes are named as when the first pass is y: a tile is a strip of rows, swept through the planes.

use std::cell::Cell;
use std::ops::Range;

use super::boundary::Mode;
use super::passes::{Across, AcrossPass, Ahead, Along, AlongPass};
use super::rows::Rows;
use super::settings::Settings;
use super::tiling::Tile;
use crate::error::Result;
use crate::simd::{Buffer, LINE, Real, finish_streaming};

/// The passes in the order in which they run.
pub(super) struct Pipeline<T> {
    pub first: AcrossPass<T>,
    pub second: AcrossPass<T>,
    pub third: AlongPass<T>,
    /// The length and boundary of each pass's axis.
    pub extents: [(usize, Mode); 3],
    pub z_first: bool,
    pub cval: T,
    pub settings: Settings,
}

impl<T: Real> Pipeline<T> {
    pub(super) fn radii(&self) -> [usize; 3] {
        [&self.first.taps, &self.second.taps, &self.third.taps].map(|taps| taps.radius())
    }

    fn address(&self, volume: &Rows<'_, T>, row: usize, plane: usize, x: usize) -> *mut u8 {
        if self.z_first { volume.at(row, plane, x) } else { volume.at(plane, row, x) }
    }
}

thread_local! {
    /// Kept for the thread's next task, of whatever plan.
    static SCRATCH: Cell<Option<Buffer>> = const { Cell::new(None) };
}

/// Filters `tile`, finishing `batch` planes at a time.
///
/// # Safety
/// The volumes have the pipeline's shape. Nothing else writes the input within the radii of the tile, or touches
/// the tile of the output.
pub(super) unsafe fn sweep<T: Real>(
    pipeline: &Pipeline<T>,
    tile: Tile,
    batch: usize,
    input: &Rows<'_, T>,
    output: &Rows<'_, T>,
) -> Result<()> {
    let layout = Layout::new(pipeline, &tile, batch, input, output);
    let mut kept = SCRATCH.try_with(Cell::take).ok().flatten();
    kept.take_if(|scratch| scratch.values::<T>().len() < layout.len);
    let mut scratch = kept.map_or_else(|| Buffer::new::<T>(layout.len), Ok)?;
    let mut sweep = Sweep::new(pipeline, tile.clone(), layout, scratch.values().as_mut_ptr());
    for start in tile[1].clone().step_by(batch) {
        let planes = start..tile[1].end.min(start + batch);
        // SAFETY: the scratch is as long as the layout, and the caller answers for the volumes.
        unsafe {
            sweep.fill_ring(&planes, input);
            sweep.finish(&planes, output);
        }
    }
    if pipeline.settings.stream {
        finish_streaming();
    }
    let _ = SCRATCH.try_with(|kept| kept.set(Some(scratch)));
    Ok(())
}

/// Where things are in the working memory, in values. Pitches are odd numbers of cache lines, so that rows that are
/// used together fall into different cache sets.
struct Layout {
    /// The columns that the first two passes compute: the tile's and their halo. They stick out of the volume only
    /// when it wraps around, and the other end is not in the tile.
    columns: Range<isize>,
    /// The rows of the tile, rounded up to whole groups.
    rows: usize,
    batch: usize,
    pitch: usize,
    /// For each row, `slots` recent planes after the first pass, and then one of the constant.
    ring: usize,
    ring_pitch: usize,
    slots: usize,
    /// A batch of rows after the second pass, with margins for the third.
    lines: usize,
    line_pitch: usize,
    /// A plane's input rows, if they have to be converted or gathered, or if that is tuned to pay.
    staged: Option<usize>,
    /// A batch of output rows, if they have to be converted.
    unconverted: Option<usize>,
    len: usize,
}

impl Layout {
    fn new<T: Real>(
        pipeline: &Pipeline<T>,
        tile: &Tile,
        batch: usize,
        input: &Rows<'_, T>,
        output: &Rows<'_, T>,
    ) -> Self {
        let (radii, [_, (depth, _), (width, mode)]) = (pipeline.radii(), pipeline.extents);
        let reach = widened(&tile[2], radii[2]);
        let gathered = mode == Mode::Wrap && tile[2].len() < width;
        let columns = if gathered { reach } else { reach.start.max(0)..reach.end.min(width as isize) };
        let per_line = LINE / size_of::<T>();
        let pitch_for = |values: usize| (values.div_ceil(per_line) | 1) * per_line;
        let pitch = pitch_for(columns.len());
        let rows = tile[0].len().next_multiple_of(pipeline.first.group);
        let slots = depth.min(batch + 2 * radii[1]);
        let ring_pitch = ((slots + 1) | 1) * pitch;
        // The slack after one line is the slack before the next.
        let margin = (radii[2] + Along::<T>::SLACK).next_multiple_of(per_line);
        let line_pitch = pitch_for(columns.len() + 2 * radii[2]);

        let mut len = 0;
        let mut reserve = |values: usize| {
            len += values;
            len - values
        };
        let lines = reserve(batch * line_pitch + 2 * margin) + margin;
        let ring = reserve(rows * ring_pitch);
        let stage = pipeline.settings.stage || gathered || !input.format.is_real || columns.len() < per_line;
        let staged = stage.then(|| reserve((rows + 2 * radii[0]) * pitch));
        let unconverted = (!output.format.is_real).then(|| reserve(batch * pitch));
        Self { columns, rows, batch, pitch, ring, ring_pitch, slots, lines, line_pitch, staged, unconverted, len }
    }
}

fn widened(range: &Range<usize>, radius: usize) -> Range<isize> {
    range.start as isize - radius as isize..(range.end + radius) as isize
}

struct Sweep<'a, T> {
    pipeline: &'a Pipeline<T>,
    tile: Tile,
    layout: Layout,
    scratch: *mut T,
    lanes: usize,
    /// The volume's row for each input row of the first pass, or none for the constant.
    source_rows: Vec<Option<usize>>,
    /// Which plane each slot of the ring holds, as a key of [`Sweep::key`].
    held: Vec<Option<usize>>,
    /// The places in a line that lie outside the volume, each with the place that it repeats.
    margins: Vec<(isize, Option<isize>)>,
    lines: Vec<*mut T>,
    inputs: Vec<*const T>,
    outputs: Vec<*mut T>,
}

impl<'a, T: Real> Sweep<'a, T> {
    fn new(pipeline: &'a Pipeline<T>, tile: Tile, layout: Layout, scratch: *mut T) -> Self {
        let (radii, [(height, row_mode), _, (width, mode)]) = (pipeline.radii(), pipeline.extents);
        let needed = widened(&tile[0], radii[0]);
        // Rows that only fill up the last group read the last needed row again: any other may be changing.
        let padded = (needed.start..).take(layout.rows + 2 * radii[0]).map(|row| row.min(needed.end - 1));
        let (reach, columns) = (widened(&tile[2], radii[2]), layout.columns.clone());
        let outside = (reach.start..columns.start).chain(columns.end..reach.end);
        Self {
            pipeline,
            scratch,
            lanes: pipeline.settings.isa.vector_bytes() / size_of::<T>(),
            source_rows: padded.map(|row| row_mode.index(row, height)).collect(),
            held: vec![None; layout.slots],
            margins: outside
                .map(|x| (x - columns.start, mode.index(x, width).map(|x| x as isize - columns.start)))
                .collect(),
            lines: (0..layout.batch)
                .map(|line| scratch.wrapping_add(layout.lines + line * layout.line_pitch))
                .collect(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            tile,
            layout,
        }
    }

    /// Names the plane at `position` so that the planes of one batch get different slots. It is the plane's index,
    /// except that wrapping around counts on.
    fn key(&self, position: isize) -> Option<usize> {
        match self.pipeline.extents[1] {
            (depth, Mode::Wrap) if depth > self.layout.slots => Some((position + depth as isize) as usize),
            (depth, mode) => mode.index(position, depth),
        }
    }

    fn slot(&self, row: usize, slot: usize) -> *mut T {
        self.scratch.wrapping_add(self.layout.ring + row * self.layout.ring_pitch + slot * self.layout.pitch)
    }

    /// Runs the first pass on every plane that `planes` need and the ring lacks.
    unsafe fn fill_ring(&mut self, planes: &Range<usize>, input: &Rows<'_, T>) {
        let Layout { slots, rows, pitch, .. } = self.layout;
        let [(_, row_mode), (depth, mode), _] = self.pipeline.extents;
        if planes.start == self.tile[1].start && [row_mode, mode].contains(&Mode::Constant) {
            for row in 0..rows {
                // SAFETY: each row of the ring has a slot for the constant.
                unsafe { std::slice::from_raw_parts_mut(self.slot(row, slots), pitch) }.fill(self.pipeline.cval);
            }
        }
        let keys = widened(planes, self.pipeline.second.taps.radius()).filter_map(|position| self.key(position));
        let (first, last) = keys.fold((usize::MAX, 0), |(first, last), key| (first.min(key), last.max(key)));
        for key in first..=last {
            if self.held[key % slots].replace(key) != Some(key) {
                // SAFETY: the plane is within the radius of the tile.
                unsafe { self.first_pass(key % depth, key % slots, input) };
            }
        }
    }

    unsafe fn first_pass(&mut self, plane: usize, slot: usize, input: &Rows<'_, T>) {
        let Pipeline { first, settings, .. } = self.pipeline;
        let Layout { ref columns, rows, pitch, slots, staged, .. } = self.layout;
        let (mut inputs, mut outputs) = (std::mem::take(&mut self.inputs), std::mem::take(&mut self.outputs));
        inputs.clear();
        inputs.extend(self.source_rows.iter().enumerate().map(|(index, row)| match (*row, staged) {
            (None, _) => self.slot(0, slots).cast_const(),
            (Some(row), None) => self.pipeline.address(input, row, plane, columns.start as usize).cast(),
            (Some(row), Some(staged)) => {
                let copy = self.scratch.wrapping_add(staged + index * pitch);
                // SAFETY: there is a staged row for each source row.
                unsafe { self.stage(input, row, plane, copy) };
                copy
            }
        }));
        outputs.clear();
        outputs.extend((0..rows).map(|row| self.slot(row, slot)));
        let width = if staged.is_some() { columns.len().next_multiple_of(self.lanes) } else { columns.len() };
        let panel =
            Across { taps: &first.taps, inputs: &inputs, offset: 0, outputs: &outputs, width, block: self.block() };
        let steps = rows / first.group * width.div_ceil(self.lanes);
        let mut ahead = if settings.prefetch { self.strip_of(plane + 1, input, steps) } else { Ahead::NOTHING };
        // SAFETY: rows of the volume are read for the columns, which fill a vector, and other rows within their pitch.
        unsafe { (first.run)(&panel, &mut ahead) };
        (self.inputs, self.outputs) = (inputs, outputs);
    }

    /// Converts the columns of one input row into `copy`.
    unsafe fn stage(&self, input: &Rows<'_, T>, row: usize, plane: usize, copy: *mut T) {
        let (columns, width) = (&self.layout.columns, self.pipeline.extents[2].0);
        let mut done = 0;
        while done < columns.len() {
            let x = Mode::Wrap.index(columns.start + done as isize, width).unwrap_or(0);
            let count = (columns.len() - done).min(width - x);
            // SAFETY: the run ends within both the row and the columns.
            unsafe { (input.format.load)(self.pipeline.address(input, row, plane, x), copy.add(done), count) };
            done += count;
        }
    }

    /// The input of `plane`, where it is one piece of memory. Otherwise rows are long, and the hardware keeps up.
    fn strip_of(&self, plane: usize, input: &Rows<'_, T>, steps: usize) -> Ahead {
        let [(height, _), (depth, _), (width, _)] = self.pipeline.extents;
        if self.pipeline.z_first || self.tile[2].len() < width || plane == depth {
            return Ahead::NOTHING;
        }
        let rows = widened(&self.tile[0], self.pipeline.first.taps.radius());
        let rows = rows.start.max(0) as usize..height.min(rows.end as usize);
        Ahead::over(input.at(plane, rows.start, 0), rows.len() * width * input.format.element_bytes, steps)
    }

    /// Runs the second and third passes, a row of all `planes` at a time.
    unsafe fn finish(&mut self, planes: &Range<usize>, output: &Rows<'_, T>) {
        let Pipeline { second, third, settings, .. } = self.pipeline;
        let Layout { ref columns, slots, pitch, ring_pitch, unconverted, .. } = self.layout;
        let (mut inputs, mut outputs) = (std::mem::take(&mut self.inputs), std::mem::take(&mut self.outputs));
        let lines = &self.lines[..planes.len().next_multiple_of(second.group)];
        let slot_at = |position: isize| self.slot(0, self.key(position).map_or(slots, |key| key % slots)).cast_const();
        inputs.clear();
        inputs.extend(widened(planes, second.taps.radius()).map(slot_at));
        inputs.resize(lines.len() + 2 * second.taps.radius(), self.slot(0, 0));
        let (start, width) = (self.tile[2].start, self.tile[2].len());
        let vectors = columns.len().div_ceil(self.lanes);
        let steps = (lines.len() / second.group * vectors) + planes.len() * vectors.div_ceil(third.vectors);

        for (index, row) in self.tile[0].clone().enumerate() {
            let target = |plane: usize| self.pipeline.address(output, row, plane, start);
            outputs.clear();
            match unconverted {
                None => outputs.extend(planes.clone().map(|plane| target(plane).cast())),
                Some(at) => outputs.extend((0..planes.len()).map(|line| self.scratch.wrapping_add(at + line * pitch))),
            }
            let next_row = Ahead::over(self.slot(index + 1, 0).cast(), slots * pitch * size_of::<T>(), steps);
            let mut ahead = if settings.prefetch { next_row } else { Ahead::NOTHING };
            let panel = Across {
                taps: &second.taps,
                inputs: &inputs,
                offset: index * ring_pitch,
                outputs: lines,
                width: vectors * self.lanes,
                block: self.block(),
            };
            let rows = Along {
                taps: &third.taps,
                order: &third.order,
                inputs: &lines[..planes.len()],
                offset: (start as isize - columns.start) as usize,
                outputs: &outputs,
                width,
                stream: settings.stream && unconverted.is_none(),
            };
            // SAFETY: the layout has room for whole vectors, margins and slack, and the targets are in the tile.
            unsafe {
                (second.run)(&panel, &mut ahead);
                self.extend_lines(rows.inputs);
                (third.run)(&rows, &mut ahead);
                if unconverted.is_some() {
                    planes
                        .clone()
                        .zip(&outputs)
                        .for_each(|(plane, &line)| (output.format.store)(line, target(plane), width));
                }
            }
        }
        (self.inputs, self.outputs) = (inputs, outputs);
    }

    /// Fills in what lies beyond the edges of the volume.
    unsafe fn extend_lines(&self, lines: &[*mut T]) {
        for &(place, source) in &self.margins {
            // SAFETY: a line has a radius of room at each end, and edges repeat columns within a radius of them.
            unsafe {
                match source {
                    Some(source) => lines.iter().for_each(|line| *line.offset(place) = *line.offset(source)),
                    None => lines.iter().for_each(|line| *line.offset(place) = self.pipeline.cval),
                }
            }
        }
    }

    fn block(&self) -> usize {
        self.pipeline.settings.block.next_multiple_of(self.lanes)
    }
}
