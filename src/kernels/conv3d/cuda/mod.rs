//! The direct method on an NVIDIA GPU. `engine.cu` opens with how the kernel works, and this turns a problem and a
//! configuration into its definitions and its launch.

#[cfg(feature = "cli")]
mod tuning;

use serde::Deserialize;

use super::problem::Problem;
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::kernels::gpu::filter::{self, GpuFilter};
use crate::kernels::gpu::settings::GpuTunable;
use crate::kernels::volume::shape_text;
use crate::runtime::device::{Geometry, Gpu, Program};

/// The most weights along each of three axes, and along each of the last two. Either just fills constant memory.
const MOST_TAPS: [usize; 2] = [25, 125];
/// With more multiply-adds than this in a thread's code for one plane, it would outgrow the instruction cache.
const MOST_UNROLLED: usize = 4096;

#[derive(Deserialize)]
struct Settings {
    block_x: usize,
    block_y: usize,
    x_items: usize,
    planes: usize,
    unroll: usize,
}

impl Problem {
    /// An empty volume is compiled as a single voxel, and never launched.
    fn launchable_shape(&self) -> [usize; 3] {
        if self.voxels() == 0 { [1; 3] } else { self.shape }
    }

    /// The settings fitted to the shape, the length of a tile's row in shared memory, and the launch.
    fn layout(&self, config: &Config) -> Result<(Settings, usize, Geometry)> {
        let (mut settings, [depth, height, width]) = (config.read::<Settings>()?, self.launchable_shape());
        settings.block_y = settings.block_y.min(height);
        let Settings { block_x, block_y, x_items, planes, .. } = settings;
        let pitch = (block_x * x_items + self.taps[2] - 1).next_multiple_of(4);
        let geometry = Geometry {
            grid: [depth.div_ceil(planes) * height.div_ceil(block_y) * width.div_ceil(block_x * x_items), 1, 1],
            block: [block_x, block_y, 1],
            shared_bytes: pitch * (block_y + self.taps[1] - 1) * size_of::<f32>(),
        };
        Ok((settings, pitch, geometry))
    }
}

impl GpuTunable for Problem {
    fn name(&self) -> &'static str {
        "conv3d-cuda"
    }

    fn parameters(&self) -> &'static [(&'static str, &'static [usize])] {
        &[
            ("block_x", &[8, 16, 32, 64, 128]),
            ("block_y", &[1, 2, 4, 8, 16, 32]),
            ("x_items", &[4, 8, 12]),
            ("planes", &[8, 16, 32, 64, 128]),
            ("unroll", &[1, 3, 125]),
        ]
    }

    /// A block writes several times as many planes as it reads twice.
    fn default_config(&self) -> Config {
        let (is_line, weights) = (self.shape[1] == 1, self.taps.iter().product::<usize>());
        Config::from([
            ("block_x", if is_line { 128 } else { 16 }),
            ("block_y", 8),
            ("x_items", 4),
            ("planes", (8 * (self.taps[0] - 1)).next_power_of_two().clamp(8, 64)),
            ("unroll", if 4 * weights <= MOST_UNROLLED { 125 } else { 1 }),
        ])
    }

    fn program(&self, config: &Config, gpu: &Gpu) -> Result<Program> {
        if self.double {
            return Err(Error::input("a GPU filters only f32"));
        }
        if self.taps.iter().any(|&taps| taps > MOST_TAPS[usize::from(self.taps[0] == 1)]) {
            let ([volume, plane], taps) = (MOST_TAPS, shape_text(&self.taps));
            return Err(Error::input(format!(
                "on a GPU the weights are at most {volume}x{volume}x{volume} or 1x{plane}x{plane}, and these are {taps}"
            )));
        }
        let (Settings { block_x, block_y, x_items, planes, unroll }, pitch, geometry) = self.layout(config)?;
        geometry.check(gpu)?;
        let shape = self.launchable_shape();
        let axes = [0, 1, 2].map(|axis| (shape[axis], self.modes[axis]));
        let weights: Vec<_> = self.weights.iter().map(|&weight| weight as f32).collect();
        let mut program = filter::program("conv3d.cu", include_str!("engine.cu"), &["convolve"], axes)?
            .define("has_zeros", weights.contains(&0.0))
            .define("weights", filter::literals(weights));
        for (axis, name) in ["z", "y", "x"].into_iter().enumerate() {
            program = program.define(&format!("{name}_taps"), self.taps[axis]);
            program = program.define(&format!("{name}_before"), self.before[axis]);
        }
        let unroll = unroll.min(4 * MOST_UNROLLED / (x_items * self.taps[0] * self.taps[2])).clamp(1, self.taps[1]);
        let sizes = [
            ("block_x", block_x),
            ("block_y", block_y),
            ("x_items", x_items),
            ("planes", planes),
            ("unroll", unroll),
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
        Ok(vec![self.layout(config)?.2])
    }
}
