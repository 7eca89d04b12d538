//! The layout of a task's scratch memory.

use std::ops::Range;

use super::margins::CHUNK;
use super::passes::{Along, Pipeline};
use super::tiling::{MAX_PLANES, Tile, widened};
use crate::kernels::volume::{Mode, Rows, pitch_for};
use crate::runtime::simd::{LINE, Real};

/// How working memory is sized and prepared. No choice here changes a result.
pub(super) struct BufferOptions {
    /// In place and between stages, an array is filtered in slabs of about this size.
    pub slab_bytes: usize,
    /// Rows are staged about this much at a time, so that they are still in the first-level cache when they are used.
    pub staged_bytes: usize,
    /// Fills the scratch memory with NaN before each task, to expose a value that is read before it is written.
    pub poison: bool,
}

impl BufferOptions {
    pub(super) const DEFAULT: Self = Self { slab_bytes: 8 << 20, staged_bytes: 16 << 10, poison: false };
}

/// Offsets and sizes, counted in values.
pub(super) struct Layout {
    /// The columns that the first two passes compute: the tile's and their halo. They stick out of the volume only
    /// when it wraps around, and the other end is not in the tile.
    pub columns: Range<isize>,
    /// The rows of the tile, rounded up to whole groups.
    pub rows: usize,
    /// How many rows the last passes take at a time. It is 1 unless there is no second pass, and so only one plane.
    pub together: usize,
    /// The most rows that they take in all planes.
    pub batch: usize,
    pub pitch: usize,
    /// The offset of the ring. For each row it holds `slots` recent planes after the first pass, then the constant.
    pub ring: usize,
    pub ring_pitch: usize,
    pub slots: usize,
    /// A batch of rows after the second pass, with margins for the third.
    pub lines: usize,
    pub line_pitch: usize,
    /// Present if input rows must be converted, scaled or gathered, or if the `stage` setting asks for copies.
    pub staged: Option<Staged>,
    /// A batch of output rows, if they have to be converted or scaled.
    pub unconverted: Option<usize>,
    pub len: usize,
}

/// A ring of copies of input rows, enough for `height` outputs at a time.
#[derive(Clone, Copy)]
pub(super) struct Staged {
    pub start: usize,
    pub height: usize,
}

impl Layout {
    /// With `changes_values`, rows are staged on their way in and out even if they need no conversion.
    pub(super) fn new<T: Real>(
        pipeline: &Pipeline<T>,
        tile: &Tile,
        batch: usize,
        volumes: [&Rows<'_, T>; 2],
        changes_values: bool,
    ) -> Self {
        let (radii, [_, (depth, _), (width, mode)]) = (pipeline.radii(), pipeline.extents);
        let [input_is_real, output_is_real] = volumes.map(|volume| volume.is_plain() && !changes_values);
        let reach = widened(&tile[2], radii[2]);
        let gathered = mode == Mode::Wrap && tile[2].len() < width;
        let columns = if gathered { reach } else { reach.start.max(0)..reach.end.min(width as isize) };
        let per_line = LINE / size_of::<T>();
        let margin = if pipeline.third.channels > 1 { radii[2] + CHUNK } else { radii[2].next_multiple_of(CHUNK) };
        let line_pitch = pitch_for::<T>(columns.len() + 2 * margin);
        // Without a second pass, the third reads the ring itself, whose rows then need margins.
        let pitch = if pipeline.second.taps.is_identity() { line_pitch } else { pitch_for::<T>(columns.len()) };
        let rows = tile[0].len().next_multiple_of(pipeline.first.group);
        let slots = depth.min(batch + 2 * radii[1]);
        let together =
            if pipeline.second.taps.is_identity() { pipeline.settings.planes.min(MAX_PLANES).min(rows) } else { 1 };
        let batch = batch * together;
        let ring_pitch = ((slots + 1) | 1) * pitch;
        // The padding around a line is only read, so neighbouring lines can serve as each other's padding.
        let lead = (radii[2] + Along::<T>::SLACK).next_multiple_of(per_line);

        let mut len = 0;
        let mut reserve = |values: usize| {
            len += values;
            len - values
        };
        let lines = reserve(batch * line_pitch + 2 * lead) + lead;
        let ring = reserve(rows * ring_pitch + lead);
        let stage = pipeline.settings.stage || gathered || !input_is_real || columns.len() < per_line;
        let staged_rows = pipeline.buffers.staged_bytes / size_of::<T>() / pitch;
        // Transposed rows share their cache lines, so they are staged all at once.
        let staged_rows = if pipeline.is_transposed { rows } else { staged_rows };
        let height = staged_rows.clamp(1, rows).next_multiple_of(pipeline.first.group);
        let staged = stage.then(|| Staged { start: reserve((height + 2 * radii[0]) * pitch), height });
        let unconverted = (!output_is_real).then(|| reserve(batch * pitch));
        Self {
            columns,
            rows,
            together,
            batch,
            pitch,
            ring,
            ring_pitch,
            slots,
            lines,
            line_pitch,
            staged,
            unconverted,
            len,
        }
    }
}
