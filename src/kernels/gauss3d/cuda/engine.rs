//! The filter's tiles, definitions and launches.

use serde::Deserialize;

use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::kernels::gauss3d::Problem;
use crate::kernels::gpu::filter::{self, GpuFilter};
use crate::kernels::gpu::settings::GpuTunable;
use crate::runtime::device::{Geometry, Gpu, Program};

pub(crate) const KERNEL: &str = "gauss3d-cuda";
/// Up to this radius, the heuristic's tile fits the 48 KiB of shared memory that every GPU has.
const LARGEST_RADIUS: usize = 1024;
const BLOCKS_X: [usize; 10] = [32, 64, 96, 128, 160, 192, 256, 320, 384, 512];
/// In one launch a thread keeps its sums along z in registers, of which it has 255 in all.
const MOST_SUMS: usize = 200;
/// Past this, the sums along z would be added in groups, which one launch does not do.
const LARGEST_FUSED_RADIUS: usize = 32;
/// In one launch a block writes this many times `planes`, since it reads the whole halo along z again.
const FUSED_PLANES: usize = 8;

#[derive(Deserialize)]
struct Settings {
    launches: usize,
    unroll: usize,
    z_block: usize,
    planes: usize,
    vector: usize,
    block_x: usize,
    block_y: usize,
    rows: usize,
    columns: usize,
    x_items: usize,
}

/// Settings fitted to a shape, with what follows from them.
struct Layout {
    settings: Settings,
    tile_width: usize,
    /// The length of a tile's row in shared memory.
    pitch: usize,
    kernels: Vec<(&'static str, Geometry)>,
}

/// Replaces an empty volume with a single voxel, so that it can be compiled. An empty volume is never launched.
fn launchable(problem: &Problem) -> Problem {
    let mut problem = problem.clone();
    if problem.voxels() == 0 {
        problem.axes.iter_mut().for_each(|axis| axis.len = 1);
    }
    problem
}

impl Layout {
    fn new(problem: &Problem, config: &Config) -> Result<Self> {
        let problem = launchable(problem);
        let (mut settings, [depth, height, width]) = (config.read::<Settings>()?, problem.volume("a GPU")?);
        let halo = 2 * problem.axes[2].reach();
        settings.planes = (settings.planes * if settings.launches == 1 { FUSED_PLANES } else { 1 }).min(depth);
        settings.rows = settings.rows.min(height);
        settings.block_y = settings.block_y.min(height.div_ceil(settings.rows));
        settings.vector = settings.vector.min(1 << (height * width).trailing_zeros().min(2));
        let Settings { z_block, planes, vector, block_x, block_y, rows, columns, x_items, .. } = settings;
        let tile_width = tile_width(width, halo, block_x * columns, x_items);
        let (pitch, tile_height) = ((tile_width + halo).next_multiple_of(4), rows * block_y);
        let tiles = height.div_ceil(tile_height) * width.div_ceil(tile_width);
        let tiled = |slabs: usize, more_values: usize| Geometry {
            grid: [slabs * tiles, 1, 1],
            block: [block_x, block_y, 1],
            shared_bytes: (pitch * tile_height + more_values) * size_of::<f32>(),
        };
        let kernels = if settings.launches == 1 {
            let (z_radius, cells) =
                (problem.axes[0].reach(), (tile_width + halo) * (tile_height + 2 * problem.axes[1].reach()));
            let sums = cells.div_ceil(block_x * block_y) * (2 * z_radius + 2);
            if sums > MOST_SUMS || z_radius > LARGEST_FUSED_RADIUS || height * width > i32::MAX as usize {
                return Err(Error::input(format!(
                    "ruled out before launch: this is too large for one launch, which takes {MOST_SUMS} sums in a \
                     thread, a radius of {LARGEST_FUSED_RADIUS} along z and planes of under 2^31 values; it has {sums} \
                     sums and a radius of {z_radius}"
                )));
            }
            vec![("fused", tiled(depth.div_ceil(planes), cells))]
        } else {
            let blocks = depth.div_ceil(planes) * (height * width / vector).div_ceil(z_block);
            let along_z = filters_z(&problem).then(|| ("along_z", Geometry::linear(blocks, z_block)));
            along_z.into_iter().chain([("within_planes", tiled(depth, 0))]).collect()
        };
        Ok(Self { settings, tile_width, pitch, kernels })
    }
}

pub(super) fn filters_z(problem: &Problem) -> bool {
    let z = &launchable(problem).axes[0];
    z.reach() > 0 || z.weights() != [1.0]
}

/// The width of equal tiles. A tile and its `halo` fit in `span` columns, unless the halo would take most of them.
fn tile_width(width: usize, halo: usize, span: usize, x_items: usize) -> usize {
    let widest = (span.saturating_sub(halo).max(span / 4) / x_items).max(1) * x_items;
    width.div_ceil(width.div_ceil(widest)).next_multiple_of(x_items)
}

impl GpuTunable for Problem {
    fn name(&self) -> &'static str {
        KERNEL
    }

    fn parameters(&self) -> &'static [(&'static str, &'static [usize])] {
        &[
            ("launches", &[2, 1]),
            ("unroll", &[1, 4, 8, 16, 32, 65]),
            ("z_block", &[32, 64, 128, 256, 512]),
            ("planes", &[4, 8, 16, 24, 32, 48]),
            ("vector", &[1, 2, 4]),
            ("block_x", &BLOCKS_X),
            ("block_y", &[1, 2, 4]),
            ("rows", &[4, 8, 16, 24, 32, 48]),
            ("columns", &[1, 2]),
            ("x_items", &[4, 8, 12]),
        ]
    }

    /// Each thread computes about as many outputs as there are taps, so only about half of its loads are repeats.
    fn default_config(&self) -> Config {
        let axes = launchable(self).axes;
        let [z, y, x] = [0, 1, 2].map(|index| axes[index].reach());
        let (width, is_small) = (axes[2].len, self.voxels() < 4 << 20);
        let items = |reach: usize| if is_small { 8 } else { (2 * reach).next_power_of_two().clamp(8, 32) };
        // Choose the block width whose y pass needs the fewest threads, counting idle threads and those for the halo.
        let threads = |&block: &usize| {
            let tile = tile_width(width, 2 * x, block, 4);
            width.div_ceil(tile) * (tile + 2 * x).next_multiple_of(block)
        };
        let block_x = BLOCKS_X.into_iter().rev().filter(|&block| block <= 256).min_by_key(threads).unwrap_or(256);
        let block_y = if x > 32 { 1 } else { (128 / block_x).clamp(1, 4) };
        let row_bytes = (tile_width(width, 2 * x, block_x, 4) + 2 * x + 3) * block_y * size_of::<f32>();
        let rows = items(y).min(1 << ((48 << 10) / row_bytes).max(4).ilog2());
        Config::from([
            ("launches", 2),
            ("unroll", 65),
            ("z_block", 128),
            ("planes", items(z)),
            ("vector", if items(z) > 8 { 2 } else { 4 }),
            ("block_x", block_x),
            ("block_y", block_y),
            ("rows", rows),
            ("columns", 1),
            ("x_items", 4),
        ])
    }

    fn program(&self, config: &Config, gpu: &Gpu) -> Result<Program> {
        if self.double {
            return Err(Error::input("a GPU filters only f32"));
        }
        let Layout { settings, tile_width, pitch, kernels } = Layout::new(self, config)?;
        let Settings { launches, unroll, z_block, planes, vector, block_x, block_y, rows, x_items, .. } = settings;
        let (axes, names): (_, Vec<_>) = (launchable(self).axes, kernels.iter().map(|(name, _)| *name).collect());
        let sides = [0, 1, 2].map(|index| (axes[index].len, axes[index].mode));
        let mut program = filter::program("gauss3d.cu", include_str!("engine.cu"), &names, sides)?;
        for (axis, name) in axes.iter().zip(["z", "y", "x"]) {
            if axis.reach() > LARGEST_RADIUS {
                let radius = axis.reach();
                return Err(Error::input(format!(
                    "on a GPU a radius is at most {LARGEST_RADIUS}, and {name} has {radius}"
                )));
            }
            let weights = axis.weights();
            if !weights.iter().all(|weight| weight.is_finite()) {
                return Err(Error::input(format!("a weight along {name} is too large for f32")));
            }
            program = program.define(&format!("{name}_weights"), filter::literals(weights));
        }
        kernels.iter().try_for_each(|(_, geometry)| geometry.check(gpu))?;
        if launches == 2 {
            program = program.define("z_block", z_block).define("vector", vector);
        }
        let sizes = [
            ("launches", launches),
            ("unroll", unroll),
            ("planes", planes),
            ("block_x", block_x),
            ("block_y", block_y),
            ("rows", rows),
            ("x_items", x_items),
            ("tile_width", tile_width),
            ("pitch", pitch),
        ];
        Ok(sizes.into_iter().fold(program, |program, (name, size)| program.define(name, size)))
    }
}

impl GpuFilter for Problem {
    fn bytes(&self) -> usize {
        self.voxels() * size_of::<f32>()
    }

    fn cval(&self) -> f32 {
        self.cval as f32
    }

    fn geometries(&self, config: &Config) -> Result<Vec<Geometry>> {
        Ok(Layout::new(self, config)?.kernels.into_iter().map(|(_, geometry)| geometry).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn the_heuristic_is_a_listed_configuration_that_fits_the_smallest_gpu(
            shape in prop::array::uniform3(prop_oneof![0_usize..40, 1_usize..3000]),
            radius in prop::array::uniform3(prop_oneof![0_usize..40, 0..=LARGEST_RADIUS]),
        ) {
            let (largest_block, largest_grid) = ([1024, 1024, 64], [i32::MAX as usize, 65535, 65535]);
            let gpu = Gpu { max_threads: 1024, max_shared_bytes: 48 << 10, largest_block, largest_grid, ..Gpu::default() };
            let problem = crate::Gauss3d::builder(shape).sigma(3.0).radius(radius).problem(false).unwrap();
            let config = problem.completed(&problem.default_config()).unwrap();
            prop_assert_eq!(problem.program(&config, &gpu).map(drop), Ok(()));
        }
    }
}
