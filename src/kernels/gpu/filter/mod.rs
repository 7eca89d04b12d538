//! What the filters on a GPU have in common. Each is one or two kernels that take an input, an output and `cval`.

#[cfg(feature = "cli")]
pub(crate) mod tuning;

use std::fmt::{self, Debug};

use super::Buffer;
use super::plan::{Core, check_scratch, config_accessors};
use super::settings::GpuTunable;
use crate::base::config::{Config, Named};
use crate::base::error::{Error, Result};
use crate::kernels::builtin::settings::PlanOptions;
use crate::kernels::volume::Mode;
use crate::runtime::cache::Origin;
use crate::runtime::device::{Device, Function, Geometry, Image, Program, Span, Stream};

/// Positions along an axis are `int`, with room to be folded.
const LONGEST_AXIS: usize = 1 << 29;
const ALIGNMENT: u64 = 16;

pub(crate) trait GpuFilter: GpuTunable {
    fn bytes(&self) -> usize;

    fn cval(&self) -> f32;

    /// One for each kernel of the program. With two, the first writes a volume of scratch memory for the second.
    fn geometries(&self, config: &Config) -> Result<Vec<Geometry>>;
}

/// The program of a filter's `source`, with the shared device code before it and the shape and the modes defined.
pub(crate) fn program(name: &str, source: &str, kernels: &[&str], axes: [(usize, Mode); 3]) -> Result<Program> {
    let mut program = Program::new(name, &format!("{}#line 1\n{source}", include_str!("volume.cu")), kernels);
    for ((len, mode), (axis, length)) in axes.into_iter().zip([("z", "depth"), ("y", "height"), ("x", "width")]) {
        if len > LONGEST_AXIS {
            return Err(Error::input(format!(
                "on a GPU an axis has at most {LONGEST_AXIS} values, and {axis} has {len}"
            )));
        }
        program = program.define(length, len).define(&format!("{axis}_mode"), mode.name().to_uppercase());
    }
    Ok(program)
}

/// The weights as the body of an array's initialiser.
pub(crate) fn literals(weights: impl IntoIterator<Item = f32>) -> String {
    weights.into_iter().map(|weight| format!("{weight:e}f,")).collect()
}

/// A Gaussian filter or a convolution for `f32` volumes of one shape, on a GPU. Threads may share it.
///
/// **Not a stable interface.** [The module](crate::cuda) has an example.
pub struct Filter {
    core: Core,
    engine: Engine,
}

impl Filter {
    pub(crate) fn new(device: &Device, problem: &impl GpuFilter, plan_options: &PlanOptions) -> Result<Self> {
        let (core, image) = Core::new(device, problem, plan_options)?;
        Ok(Self { engine: Engine::new(device, problem, &core.config, &image)?, core })
    }

    /// Copies `input` to the GPU, filters it, and copies the result into `output`.
    ///
    /// # Errors
    /// If a slice does not have the plan's number of voxels, the GPU has no room for both, or the driver fails.
    pub fn run(&self, input: &[f32], output: &mut [f32]) -> Result<()> {
        let mut result = Buffer::allocate(&self.core.device, output.len())?;
        self.run_on_device(&Buffer::from_slice(&self.core.device, input)?, &mut result)?;
        result.span().download(bytemuck::cast_slice_mut(output))
    }

    /// Filters `input` into `output`, which must not overlap it. The plan keeps its scratch memory from then on, so
    /// threads take turns.
    ///
    /// # Errors
    /// If a buffer has the wrong length, is on another GPU or is not aligned to 16 bytes, or the driver fails.
    pub fn run_on_device(&self, input: &Buffer<f32>, output: &mut Buffer<f32>) -> Result<()> {
        let device = &self.core.device;
        self.core.with_scratch(self.scratch_bytes(), |scratch| {
            self.engine.launch(Stream::DEFAULT, input.on(device)?, scratch, output.on(device)?)?;
            device.finish()
        })
    }

    /// How much scratch memory a call needs: one volume, or none.
    pub fn scratch_bytes(&self) -> usize {
        self.engine.scratch_bytes()
    }

    /// Queues the filter on `stream`, and does not wait for it. It allocates nothing, so calls may overlap.
    ///
    /// ```no_run
    /// use autotune::cuda::{Buffer, Device, Stream};
    ///
    /// let gpu = Device::open(0)?;
    /// let blur = autotune::Gauss3d::builder([8, 8, 8]).sigma(1.5).build_on(&gpu)?;
    /// let (input, mut output) = (Buffer::from_slice(&gpu, &[1.0; 512])?, Buffer::zeroed(&gpu, 512)?);
    /// let mut scratch = Buffer::zeroed(&gpu, blur.scratch_bytes())?;
    /// // SAFETY: `to_vec` waits for the default stream, and the buffers outlive that.
    /// unsafe { blur.enqueue(Stream::DEFAULT, &input, &mut output, &mut scratch)? };
    /// println!("{}", output.to_vec()?[0]);
    /// # Ok::<(), autotune::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`run_on_device`](Self::run_on_device), or if `scratch` is too small.
    ///
    /// # Safety
    /// Until the stream has done the work, the buffers must stay allocated, and no other stream may use them, except to
    /// read the input.
    pub unsafe fn enqueue(
        &self,
        stream: Stream,
        input: &Buffer<f32>,
        output: &mut Buffer<f32>,
        scratch: &mut Buffer<u8>,
    ) -> Result<()> {
        let device = &self.core.device;
        let scratch = check_scratch(scratch.on(device)?, self.scratch_bytes())?;
        self.engine.launch(stream, input.on(device)?, scratch, output.on(device)?)
    }

    config_accessors!();
}

impl Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Filter").field(&self.core).finish()
    }
}

struct Engine {
    functions: Vec<Function>,
    bytes: usize,
    cval: f32,
}

impl Engine {
    /// `image` must have been compiled from the problem's program for `config`.
    fn new(device: &Device, problem: &impl GpuFilter, config: &Config, image: &Image) -> Result<Self> {
        let functions = Function::load_all(device, image, &problem.geometries(config)?)?;
        Ok(Self { functions, bytes: problem.bytes(), cval: problem.cval() })
    }

    fn scratch_bytes(&self) -> usize {
        (self.functions.len() - 1) * self.bytes
    }

    fn launch(&self, stream: Stream, input: Span, scratch: Span, output: Span) -> Result<()> {
        for (name, span) in [("input", input), ("output", output)] {
            let [values, voxels] = [span.len(), self.bytes].map(|bytes| bytes / size_of::<f32>());
            if values != voxels {
                return Err(Error::input(format!("the {name} has {values} values, and the plan's shape has {voxels}")));
            }
            if voxels > 0 && !span.address().is_multiple_of(ALIGNMENT) {
                return Err(Error::input(format!("the {name} must be aligned to {ALIGNMENT} bytes")));
            }
        }
        let between = (self.functions.len() > 1).then(|| scratch.part(0, self.bytes));
        let volumes: Vec<_> = [input].into_iter().chain(between).chain([output]).map(Span::address).collect();
        for (function, pair) in self.functions.iter().zip(volumes.windows(2)).filter(|_| self.bytes > 0) {
            // SAFETY: each kernel takes two volumes of the shape that it was compiled for, and `cval`.
            unsafe { function.launch(stream, &[pair[0], pair[1], self.cval.to_bits().into()]) }?;
        }
        Ok(())
    }
}
