//! A problem and its settings made ready to run: the passes chosen, the tasks cut, the threads arranged.

use std::any::Any;
use std::collections::BTreeSet;
use std::ops::Range;

use super::filter::Filter;
use super::missing::Missing;
use super::passes::{AcrossPass, AlongPass, Pipeline};
use super::problem::{Axis, Problem};
use super::scratch::BufferOptions;
use super::settings::Settings;
use super::sweep::sweep;
use super::taps::Taps;
use super::tiling::{Tile, Tiling};
use crate::base::error::{Error, Result};
use crate::kernels::volume::{Element, Mode, Rows, Scale};
use crate::runtime::machine::Allowance;
use crate::runtime::parallel::Scheduler;
use crate::runtime::simd::Real;

pub(crate) struct Engine<T> {
    pub(super) pipeline: Pipeline<T>,
    /// z, y and x.
    shape: [usize; 3],
    /// `None` for an empty volume.
    tiling: Option<Tiling>,
    scheduler: Scheduler,
}

/// Not generic, so that the passes are compiled once, with this crate, and not again with each that uses it.
#[inline(never)]
fn engine(real_bytes: usize, problem: &Problem, settings: Settings, allowance: &Allowance) -> Box<dyn Any> {
    if real_bytes == size_of::<f64>() {
        Box::new(Engine::<f64>::prepare(problem, settings, allowance))
    } else {
        Box::new(Engine::<f32>::prepare(problem, settings, allowance))
    }
}

impl<T: Real> Engine<T> {
    pub(crate) fn new(problem: &Problem, settings: Settings, allowance: &Allowance) -> Self {
        *engine(size_of::<T>(), problem, settings, allowance).downcast().expect("there are two real types")
    }

    fn prepare(problem: &Problem, settings: Settings, allowance: &Allowance) -> Self {
        let mut axes = problem.axes.clone();
        let taps = |axis: &Axis| Taps::<T>::new(&axis.filter, axis.mode, axis.len.max(1));
        let mut names = [["z", "z (a copy)"], ["y", "y (a copy)"], ["x", "x (a copy)"]];
        // Rotate unfiltered trailing axes of length 1 to the front, since rows of one voxel cannot fill a vector.
        for _ in 0..2 {
            if axes[2].len == 1 && taps(&axes[2]).is_identity() {
                axes[2] = Axis::ABSENT;
                axes.rotate_right(1);
                names.rotate_right(1);
            }
        }
        let shape = axes.each_ref().map(|axis| axis.len);
        // Filtering y first is faster, because it reads whole strips. But SciPy starts with z and pads each pass with
        // the constant, so the order matters when a filter does not preserve constants.
        let keeps_constants = |axis: &Axis| matches!(axis.filter, Filter::Identity | Filter::Gaussian { order: 0, .. });
        let padded = problem.cval != 0.0 && axes[..2].iter().any(|axis| axis.mode == Mode::Constant);
        let z_first = padded && !axes[..2].iter().all(keeps_constants);
        if !z_first {
            axes.swap(0, 1);
            names.swap(0, 1);
        }
        let [first, second, third] = axes.each_ref().map(taps);
        let copies = [&first, &second, &third].map(Taps::is_identity);
        let pipeline = Pipeline {
            first: AcrossPass::new(first, &settings),
            second: AcrossPass::new(second, &settings),
            third: AlongPass::new(third, &settings),
            names: [0, 1, 2].map(|pass| names[pass][usize::from(copies[pass])]),
            extents: axes.map(|axis| (axis.len, axis.mode)),
            z_first,
            cval: T::from_f64(problem.cval),
            settings,
            buffers: BufferOptions::DEFAULT,
        };
        let scheduler = settings.execution.scheduler(allowance);
        let mut engine = Self { pipeline, shape, tiling: None, scheduler };
        engine.tiling = (problem.voxels() > 0).then(|| engine.tiling_of(0..shape[0]));
        engine
    }

    /// Both slices must have the volume's length.
    pub(crate) fn run<I: Element, O: Element>(&self, input: &[I], output: &mut [O]) -> Result<()> {
        self.run_with(input, None, output)
    }

    /// Both slices, and the mask if there is one, must have the volume's length.
    pub(super) fn run_with<I: Element, O: Element>(
        &self,
        input: &[I],
        missing: Option<&Missing<'_, T>>,
        output: &mut [O],
    ) -> Result<()> {
        assert!(input.len() == self.shape.iter().product::<usize>() && output.len() == input.len());
        let Some(tiling) = &self.tiling else { return Ok(()) };
        let volumes = [&self.rows(input.as_ptr().cast_mut()), &self.rows(output.as_mut_ptr())];
        // SAFETY: the lengths were checked, the input is only read, and the borrows keep the two apart.
        unsafe { self.run_tasks(tiling, volumes, missing, Scale::of::<T, I>(input)) }
    }

    /// The slice must have the volume's length.
    pub(super) fn run_in_place<E: Element>(&self, volume: &mut [E]) -> Result<()> {
        assert!(volume.len() == self.shape.iter().product::<usize>());
        if volume.is_empty() {
            return Ok(());
        }
        let [depth, plane] = [self.shape[0], self.shape[1] * self.shape[2]];
        let z = usize::from(!self.pipeline.z_first);
        let (radius, mode) = (self.pipeline.radii()[z] as isize, self.pipeline.extents[z].1);
        let thickness = (self.pipeline.buffers.slab_bytes / (plane * size_of::<E>())).max(4 * radius as usize).max(1);
        let slabs: Vec<Range<usize>> =
            (0..depth).step_by(thickness).map(|start| start..depth.min(start + thickness)).collect();
        let reads = |slab: &Range<usize>| {
            (slab.start as isize - radius..slab.end as isize + radius)
                .filter_map(|position| mode.index(position, depth))
        };
        let mut last_reader = vec![0; depth];
        for (index, slab) in slabs.iter().enumerate() {
            reads(slab).for_each(|z| last_reader[z] = index);
        }

        // All copies are allocated first, so that running out of memory leaves the volume as it was.
        let capacity = depth.min(thickness + 2 * radius as usize);
        let mut saved: Vec<E> = Vec::new();
        saved
            .try_reserve_exact(capacity * plane)
            .map_err(|_| Error::failed("could not allocate memory for copies of planes"))?;
        let mut free: BTreeSet<usize> = (0..capacity).collect();
        let mut saved_planes: Vec<(usize, usize)> = Vec::new();
        let mut copies = vec![None; depth];
        let scale = Scale::of::<T, E>(volume);
        let (volume, saved) = (volume.as_mut_ptr(), saved.as_mut_ptr());
        for (index, slab) in slabs.into_iter().enumerate() {
            free.extend(saved_planes.extract_if(.., |(z, _)| last_reader[*z] < index).map(|(_, place)| place));
            for z in slab.clone() {
                let place =
                    free.pop_first().expect("a slab needs at most a radius of planes from each end of those before");
                saved_planes.push((z, place));
                // SAFETY: both planes are within their allocations.
                unsafe { saved.add(place * plane).copy_from_nonoverlapping(volume.add(z * plane), plane) };
                copies[z] = Some(saved.wrapping_add(place * plane).expose_provenance());
            }
            let volumes = [&self.rows(volume).with_copies(&copies), &self.rows(volume)];
            // SAFETY: every plane that is or was written is read from its copy.
            unsafe { self.run_tasks(&self.tiling_of(slab), volumes, None, scale)? };
        }
        Ok(())
    }

    /// The runs of output voxels that each task writes.
    #[cfg(feature = "cli")]
    pub(crate) fn task_ranges(&self) -> Vec<(usize, Range<usize>)> {
        let tiles = self.tiling.iter().flat_map(|tiling| (0..tiling.tasks()).map(|task| tiling.tile(task)));
        let in_order =
            |[first, second, x]: Tile| if self.pipeline.z_first { [first, second, x] } else { [second, first, x] };
        crate::kernels::builtin::tasks::ranges_of_tiles(tiles.map(in_order), self.shape)
    }

    fn rows<'a, E: Element>(&self, start: *mut E) -> Rows<'a, T> {
        Rows::new(start, self.shape, self.pipeline.settings.execution.isa)
    }

    fn tiling_of(&self, planes: Range<usize>) -> Tiling {
        let Pipeline { first, second, settings, z_first, .. } = &self.pipeline;
        let mut region: Tile = [planes, 0..self.shape[1], 0..self.shape[2]];
        if !z_first {
            region.swap(0, 1);
        }
        Tiling::new(&region, self.pipeline.radii(), [first.group, second.group], size_of::<T>(), settings)
    }

    /// # Safety
    /// Both volumes have the engine's shape, and `tiling` lies within it. During the call, nothing writes the input
    /// rows that the tasks read, and nothing else touches the output rows that they cover.
    unsafe fn run_tasks(
        &self,
        tiling: &Tiling,
        volumes: [&Rows<'_, T>; 2],
        missing: Option<&Missing<'_, T>>,
        scale: Scale,
    ) -> Result<()> {
        self.scheduler.try_run(tiling.tasks(), &|task| {
            // SAFETY: tasks write disjoint tiles of the region that `tiling` covers, which nothing else touches.
            unsafe { sweep(&self.pipeline, &tiling.tile(task), tiling.planes, volumes, missing, scale) }
        })
    }
}
