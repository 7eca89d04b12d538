//! One trip through an array, made ready to run: the passes chosen, the tasks cut, the threads arranged.

use std::ops::Range;

use super::arrangement::{Arrangement, Part};
use super::missing::Missing;
use super::passes::{AcrossPass, AlongPass, Pipeline};
use super::problem::Problem;
use super::scratch::BufferOptions;
use super::settings::Settings;
use super::sweep::sweep;
use super::taps::Taps;
use super::tiling::Tiling;
use crate::base::error::Result;
use crate::base::strides::{Strides, c_order};
use crate::kernels::volume::{Format, Rows, Scale};
use crate::runtime::machine::Allowance;
use crate::runtime::parallel::Scheduler;
use crate::runtime::simd::Real;

/// Which strides an array has.
#[derive(Clone, Copy)]
pub(super) enum Order {
    Input,
    Output,
    /// C order, as in a temporary.
    Dense,
}

/// An array of the problem's shape. Only the elements that a call uses need to exist.
#[derive(Clone, Copy)]
pub(super) struct Array<T> {
    pub format: Format<T>,
    /// The address of the first element.
    pub start: usize,
    pub order: Order,
}

pub(super) struct Stage<T> {
    pub pipeline: Pipeline<T>,
    pub arrangement: Arrangement,
    /// For each [`Order`], the strides of the passes and of the batch.
    strides: [([Strides; 3], Strides); 3],
    elements: usize,
    /// The tilings of the whole array.
    whole: [Tiling; 2],
    scheduler: Scheduler,
}

impl<T: Real> Stage<T> {
    /// The problem must not be empty.
    pub(super) fn new(problem: &Problem, arrangement: Arrangement, settings: Settings, allowance: &Allowance) -> Self {
        let parts = &arrangement.passes;
        let [first, second, third] =
            parts.each_ref().map(|Part { axis, .. }| Taps::new(&axis.filter, axis.mode, axis.len));
        let pipeline = Pipeline {
            first: AcrossPass::new(first, &settings),
            second: AcrossPass::new(second, &settings),
            third: AlongPass::new(third, parts[2].channels, &settings),
            names: parts.each_ref().map(|part| name(part, problem.axes.len())),
            extents: parts.each_ref().map(|part| (part.len(), part.axis.mode)),
            is_transposed: arrangement.is_transposed,
            cval: T::from_f64(problem.cval),
            settings,
            buffers: BufferOptions::DEFAULT,
        };
        let [input, output] = problem.strides();
        let strides = [input, output, c_order(&problem.shape())].map(|strides| arrangement.strides(&strides));
        let (elements, scheduler) = (problem.voxels(), settings.execution.scheduler(allowance));
        let whole = tilings(&pipeline, &arrangement, &(0..elements));
        Self { pipeline, arrangement, strides, elements, whole, scheduler }
    }

    /// Computes these `elements` of the output, which are a region for [`Arrangement::region`].
    ///
    /// # Safety
    /// During the call, the input is readable within the radii of those elements, and nothing writes it there. Nothing
    /// else touches those elements of the output, which are writable and share no place.
    pub(super) unsafe fn run(
        &self,
        arrays: [Array<T>; 2],
        elements: &Range<usize>,
        missing: Option<&Missing<'_, T>>,
        scale: Scale,
    ) -> Result<()> {
        let of_part = (elements.len() < self.elements).then(|| tilings(&self.pipeline, &self.arrangement, elements));
        let [shared, alone] = of_part.as_ref().unwrap_or(&self.whole);
        let task = |tiling: &Tiling, task: usize| {
            let (tile, items) = tiling.tile(task);
            items.into_iter().try_for_each(|item| {
                let [input, output] = arrays.map(|array| self.rows(array, item));
                // SAFETY: tasks write disjoint tiles of the region, and the rest is this function's own contract.
                unsafe { sweep(&self.pipeline, &tile, tiling.planes, [&input, &output], missing, scale) }
            })
        };
        let all_alone = || (0..alone.tasks()).try_for_each(|number| task(alone, number));
        self.scheduler.try_run_or(shared.tasks(), &|number| task(shared, number), &all_alone)
    }

    fn rows(&self, Array { format, start, order }: Array<T>, item: usize) -> Rows<'_, T> {
        let (strides, batch) = &self.strides[order as usize];
        Rows { format, start: start.wrapping_add_signed(batch.offset(item) * format.element_bytes as isize), strides }
    }

    /// The runs of output elements, in C order, that each task writes.
    #[cfg(feature = "cli")]
    pub(super) fn task_ranges(&self) -> Vec<(usize, Range<usize>)> {
        let (([first, second, row], batch), tiling) = (&self.strides[Order::Dense as usize], &self.whole[0]);
        let mut ranges = Vec::new();
        for task in 0..tiling.tasks() {
            let ([rows, planes, columns], items) = tiling.tile(task);
            let starts =
                items.flat_map(|item| planes.clone().map(move |plane| batch.offset(item) + second.offset(plane)));
            let run = if row.is_contiguous() { columns.len() } else { 1 };
            for start in starts.flat_map(|start| rows.clone().map(move |index| start + first.offset(index))) {
                let starts = columns.clone().step_by(run).map(|x| (start + row.offset(x)) as usize);
                ranges.extend(starts.map(|start| (task, start..start + run)));
            }
        }
        ranges
    }
}

/// The tasks for all threads, and for a caller that works alone.
fn tilings<T: Real>(pipeline: &Pipeline<T>, arrangement: &Arrangement, elements: &Range<usize>) -> [Tiling; 2] {
    let (Pipeline { first, second, settings, .. }, (region, items)) = (pipeline, arrangement.region(elements));
    [settings.execution.threads, 1].map(|threads| {
        let mut settings = *settings;
        settings.execution.threads = threads;
        Tiling::new(&region, &items, pipeline.radii(), [first.group, second.group], size_of::<T>(), &settings)
    })
}

/// What a profile calls a pass.
fn name(part: &Part, dimensions: usize) -> &'static str {
    let is_filtered = part.axis.is_filtered();
    let names = if is_filtered { ["x", "y", "z", "w"] } else { ["x (a copy)", "y (a copy)", "z (a copy)", "a copy"] };
    let axis = if is_filtered { part.axes.first() } else { part.axes.last() };
    names[axis.map_or(3, |index| (dimensions - 1 - index).min(3))]
}
