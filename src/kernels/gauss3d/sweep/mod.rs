//! One task: the three passes over a tile.
//!
//! Rows and planes are named as when the first pass is y: a tile is a strip of rows, swept through the planes.

mod first;
mod last;

use std::ops::Range;

use first::FirstPass;
use last::LastPasses;

use super::missing::{Channel, Missing};
use super::passes::Pipeline;
use super::scratch::{Layout, Staged};
use super::tiling::{Tile, widened};
use crate::base::error::Result;
use crate::kernels::volume::{Mode, Rows, Scale, with_scratch};
use crate::runtime::parallel::PassTimer;
use crate::runtime::simd::{Prefetcher, Real, finish_streaming};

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
                for start in (0..tile[0].len()).step_by(layout.together) {
                    let rows = start..tile[0].len().min(start + layout.together);
                    for (_, last_passes, sweep) in weights.iter_mut().chain([&mut values]) {
                        last_passes.filter(sweep, &rows, &mut timer);
                    }
                    if layout.unconverted.is_some() {
                        let (_, last_passes, sweep) = &values;
                        last_passes.store(sweep, weights.as_ref().map(|(_, last_passes, _)| last_passes));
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

    fn staged_row(&self, staged: &Staged, place: usize) -> *mut T {
        let place = place % (staged.height + 2 * self.pipeline.first.taps.radius());
        self.scratch.wrapping_add(staged.start + place * self.layout.pitch)
    }

    /// The addresses of `count` slots of a row, going round the ring from `first`.
    fn slots_from(&self, row: usize, first: usize, count: usize) -> [Range<usize>; 2] {
        let (address, slots) = (|slot: usize| self.slot(row, slot).addr(), self.layout.slots);
        [address(first)..address(slots.min(first + count)), address(0)..address((first + count).saturating_sub(slots))]
    }

    /// The addresses of the input of the first pass in `plane`, if it is nearly contiguous and so worth prefetching.
    fn strip(&self, plane: usize) -> Range<usize> {
        let Pipeline { extents: [(height, _), (depth, _), (width, _)], ref first, .. } = *self.pipeline;
        let inside = |range: &Range<isize>, len: usize| range.start.max(0) as usize..len.min(range.end as usize);
        let (rows, columns) =
            (inside(&widened(&self.tile[0], first.taps.radius()), height), inside(&self.layout.columns, width));
        let [between_rows, _, along] = self.input.strides;
        let is_packed = between_rows.step().is_some_and(|step| (1..=3 * columns.len() / 2).contains(&(step as usize)));
        if plane >= depth || !along.is_contiguous() || !(is_packed || rows.len() == 1) {
            return 0..0;
        }
        let address = |row: usize, x: usize| self.input.row(row, plane) + self.input.offset(2, x);
        address(rows.start, columns.start)..address(rows.end - 1, columns.end)
    }

    /// The bytes of the input in one row of the tile.
    fn row_bytes(&self) -> usize {
        self.layout.columns.len() * self.input.format.element_bytes
    }

    fn prefetcher(&self, addresses: [Range<usize>; 2], steps: usize) -> Prefetcher {
        if self.pipeline.settings.prefetch { Prefetcher::over(addresses, steps) } else { Prefetcher::NOTHING }
    }

    fn changes_values(&self) -> bool {
        self.scale != Scale::One || self.missing.is_some()
    }

    fn cval(&self) -> T {
        let cval = self.pipeline.cval;
        self.scale.applied(self.missing.map_or(cval, |(missing, channel)| missing.constant(cval, channel)))
    }

    fn block(&self) -> usize {
        self.pipeline.settings.block.next_multiple_of(self.lanes)
    }
}
