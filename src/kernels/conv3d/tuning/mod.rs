//! The convolution as the commands see it.

mod input;

use std::path::Path;

pub(crate) use input::ConvInput;

use super::method::Method;
use super::problem::Problem;
use super::settings::Settings;
use super::{Conv3d, KERNEL, oracle};
use crate::base::config::{Config, Named};
use crate::base::dtype::Dtype;
use crate::base::error::Result;
use crate::base::expression::Variables;
use crate::base::text::joined;
use crate::engine::journal::{Snippet, Work};
use crate::engine::kernel::{Computed, NamedValues, Purpose};
use crate::engine::measure::guarded::Side;
use crate::engine::measure::{Floor, Responder, ceilings, responder};
use crate::kernels::builtin::array::fields::{self};
use crate::kernels::builtin::array::{ArrayHarness, ArrayKernel, Plan, file, filter_plan};
use crate::kernels::builtin::settings::{Tunable, given};
use crate::kernels::builtin::usage::{Argument, builder_calls, c_filter, c_value, keywords, python_array, shortened};
use crate::kernels::builtin::{BuiltIn, Info, ProblemFacts, Registration};
use crate::kernels::volume::shape_text;
use crate::runtime::device::DeviceKind;
use crate::runtime::machine::{Allowance, Isa};

pub(crate) const REGISTRATION: Registration = Registration::with_gpu::<ConvInput>();

/// The sides of the suite's volume, and of its weights. Those are densest where the methods cross over.
const SUITE_SIDE: usize = 256;
const SUITE_TAPS: [usize; 7] = [3, 5, 7, 9, 11, 15, 31];
/// A method that the model expects to be more times slower than this is not searched, since each trial would be long.
const HOPELESS: f64 = 6.0;

impl BuiltIn for ConvInput {
    const INFO: &Info = &Info {
        name: KERNEL,
        revision: "1",
        about: "Convolution with any weights, which computes what scipy.ndimage.convolve does",
        about_tuning: "Tune the convolution for one problem or, without a size or weights, for a suite of them",
        fields: input::FIELDS,
        space: include_str!("../../../../search-spaces/conv3d.toml"),
        self_tests: || {
            let problems = [("24x24x40", "3x3x3", "f32"), ("8x8x8", "2x3x4", "f64"), ("40x50", "33x33", "f32")];
            problems
                .map(|(shape, taps, dtype)| [("shape", shape), ("taps", taps), ("dtype", dtype)].into_iter().collect())
                .into()
        },
    };

    type Problem = Problem;

    fn read(values: &NamedValues) -> Result<Self> {
        Self::new(values)
    }

    fn suite(values: &NamedValues, device: DeviceKind, notes: &mut Vec<String>) -> Result<Vec<NamedValues>> {
        let (values, has_size) = fields::for_tuning(values, device, notes)?;
        let taps = input::taps(&values)?;
        let suite = match taps {
            _ if has_size => vec![values],
            // As many voxels as the suite's volume, on as many axes as the weights have.
            Some(taps) => {
                let side = (SUITE_SIDE as f64).powf(3.0 / taps.len().max(1) as f64).round() as usize;
                vec![values.with("shape", shape_text(&vec![side; taps.len()]))]
            }
            None => {
                let sized = values.with("shape", shape_text(&[SUITE_SIDE; 3]));
                SUITE_TAPS.map(|taps| sized.clone().with("taps", shape_text(&[taps; 3]))).into()
            }
        };
        suite.into_iter().map(|problem| Self::new(&problem).and(Ok(problem))).collect()
    }

    fn problem_of(key: &Config) -> Option<NamedValues> {
        let names = ["shape", "taps", "nonzero", "separable", "mode", "dtype"];
        names.into_iter().map(|name| Some((name, key.get(name)?.to_string()))).collect()
    }

    fn awkward_problems(&self) -> Vec<(String, NamedValues)> {
        self.awkward_values().map(|(shape, values)| (shape_text(&shape), values)).collect()
    }

    fn problem(&self) -> &Problem {
        &self.problem
    }

    /// "256x256x256, taps 7x7x7", with whatever else is not the default.
    fn title(&self) -> String {
        let Problem { nonzero, ref weights, ref factors, .. } = self.problem;
        let mut parts = vec![shape_text(&self.volume.shape), format!("taps {}", shape_text(self.taps()))];
        parts.extend((nonzero < weights.len()).then(|| format!("{nonzero} nonzero")));
        parts.extend(factors.as_ref().map(|_| "separable".into()));
        parts.extend(self.arguments().into_iter().map(|(name, values)| format!("{name} {}", values.join(","))));
        parts.extend((self.volume.dtype != Dtype::F32).then(|| self.volume.dtype.name().into()));
        parts.join(", ")
    }

    fn usage(&self) -> Vec<Snippet> {
        vec![
            self.rust(if self.problem.double { "build_for::<f64>()" } else { "build()" }),
            self.python(false),
            self.c(),
        ]
    }

    fn facts(&self, purpose: Purpose) -> ProblemFacts {
        let (costs, voxels) = (Method::costs(&self.problem), self.problem.voxels() as f64);
        let cheapest = costs.iter().map(|(_, cost)| *cost).fold(f64::INFINITY, f64::min);
        let methods = costs.iter().filter(|(_, cost)| *cost <= HOPELESS * cheapest).map(|(method, _)| method.name());
        let super::stencil::Geometry { shape: [z, y, x], taps, .. } = super::stencil::Geometry::of(&self.problem);
        let variables = Variables::default().with("z", z).with("y", y).with("x", x).with("y_taps", taps[1]);
        ProblemFacts {
            variables: variables.with_list("methods", methods),
            work: Work { operations: self.operations(), bytes: Some(2.0 * self.volume.dtype.size() as f64 * voxels) },
            cost: cheapest * voxels,
            // Timing holds the input, the output and the reference. Verifying also holds the oracle's volumes.
            obstacle: self.volume.check_timeable(if purpose == Purpose::Verifying { 9 } else { 3 }).err(),
            inputs: self.volume.input.iter().cloned().chain(self.values.path("weights")).collect(),
            arrays: &["input", "expected", "actual"],
            ..ProblemFacts::default()
        }
    }

    fn harness(mut self, guard: Option<Side>) -> Result<Responder<'static>> {
        // NaN and huge values send the FFT the direct way, and an entry serves all data. So only `verify` reads the file.
        self.volume.input.take_if(|_| guard.is_none());
        ArrayHarness::new(self, guard).map(responder)
    }

    fn run(&self, config: &Config, output: Option<&Path>) -> Result<Computed> {
        let path = self.checked_output(output)?;
        let plan = self.plan(config, self.volume.real(), &Allowance::current(None))?;
        file::apply(self, self.volume.real(), &plan, path)
    }
}

impl ConvInput {
    /// `build` is the builder's last call.
    pub(super) fn rust(&self, build: &str) -> Snippet {
        let (shape, taps, calls) = (&self.volume.shape, self.taps(), builder_calls(&self.arguments()));
        let plan = format!("autotune::Conv3d::builder({shape:?}, {taps:?}, &weights){calls}.{build}");
        Snippet::new("rust", format!("let plan = {plan}?;\nplan.run(&volume, &mut result)?;"))
    }

    pub(super) fn python(&self, on_gpu: bool) -> Snippet {
        let array = python_array("volume", &self.volume.shape, self.volume.dtype, on_gpu);
        let weights = format!("# weights has the shape {:?}.", self.taps());
        let call = format!("result = autotune.convolve(volume, weights{})", keywords(&self.arguments()));
        Snippet::new("python", [array, weights, call].join("\n"))
    }

    fn c(&self) -> Snippet {
        let (shape, taps) = (&self.volume.shape, self.taps());
        let field = |argument: Argument| match argument.0 {
            "cval" => format!(".cval = {}", c_value(&argument, 0)),
            name => format!(".{name} = {{{}}}", joined((0..shape.len()).map(|axis| c_value(&argument, axis)), ", ")),
        };
        let mut fields = vec![format!(".ndim = {}", shape.len()), ".weights = weights".into()];
        fields.extend(
            [("shape", shortened(shape)), ("taps", shortened(taps))].into_iter().chain(self.arguments()).map(field),
        );
        Snippet::new("c", c_filter("conv3d", fields, self.volume.dtype, self.volume.voxels()))
    }

    /// Refuses, before any work, what `run` could not finish.
    pub(super) fn checked_output<'a>(&self, output: Option<&'a Path>) -> Result<&'a Path> {
        let path = file::checked(output)?;
        let missing = || crate::base::error::Error::input("name the file of the weights with --weights");
        self.values.has("weights").then_some(path).ok_or_else(missing)
    }

    /// The multiply-adds of the direct method. They are no measure of a problem on which another may win.
    fn operations(&self) -> Option<f64> {
        let costs = Method::costs(&self.problem);
        let is_direct = costs.iter().all(|&(method, cost)| method == Method::Direct || cost > 1.3 * costs[0].1);
        Some(self.problem.voxels() as f64 * self.problem.nonzero as f64).filter(|&count| is_direct && count > 0.0)
    }
}

impl ArrayKernel for ConvInput {
    fn problem(&self) -> &impl Tunable {
        &self.problem
    }

    fn arrays(&self) -> [(Vec<usize>, Dtype); 2] {
        self.volume.arrays()
    }

    fn file(&self) -> Option<&Path> {
        self.volume.input.as_deref()
    }

    fn plan(&self, config: &Config, input: Dtype, allowance: &Allowance) -> Result<Plan> {
        let ((settings, origin), default) =
            (given(&self.problem, config, allowance)?, self.problem.heuristic(allowance.threads()));
        // Only these change the order of the arithmetic.
        let order = |settings: Settings| {
            (
                settings.method,
                settings.execution.isa == Isa::Portable,
                (settings.method == Method::Fft).then_some(settings.tile),
            )
        };
        let plan =
            filter_plan!(input, self.volume.dtype, T => Conv3d::<T>::new(&self.problem, settings, origin, allowance)?);
        Ok(plan.with_default_bits(order(settings) == order(default)))
    }

    fn exact(&self, input: &dyn Fn(usize) -> f64, indices: &[usize]) -> Vec<f64> {
        indices.iter().map(|&index| oracle::voxel(&self.problem, input, index)).collect()
    }

    fn oracle_steps(&self) -> [f64; 2] {
        let steps = self.problem.weights.len() as f64 + 50.0;
        [steps, steps * self.problem.voxels() as f64]
    }

    fn tolerance(&self, largest: f64) -> f64 {
        oracle::tolerance(&self.problem, largest)
    }

    fn awkward(&self) -> Vec<Self> {
        self.awkward_values().filter_map(|(_, values)| Self::new(&values).ok()).collect()
    }

    fn floor(&self, input: &[u8], output: &mut [u8]) -> Option<Floor> {
        let per_ms = if self.problem.double {
            ceilings::multiply_adds_per_ms::<f64>()
        } else {
            ceilings::multiply_adds_per_ms::<f32>()
        };
        Some(Floor { arithmetic_ms: self.operations()? / per_ms, memory_ms: ceilings::copy_ms(input, output) })
    }
}

#[test]
fn any_key_leads_back_to_a_problem_with_that_key() {
    use crate::runtime::cache::Subject;

    let star = [0.0, 1.0, 0.0, 1.0, -4.0, 1.0, 0.0, 1.0, 0.0];
    let sobel = [1.0, 0.0, -1.0, 2.0, 0.0, -2.0, 1.0, 0.0, -1.0];
    let builders = [
        Conv3d::builder([9], [2], &[1.0, 2.0]),
        Conv3d::builder([9, 8], [3, 3], &star).mode([crate::Mode::Wrap, crate::Mode::Constant]),
        Conv3d::builder([9, 8, 7], [3, 1, 3], &sobel),
        Conv3d::builder([9, 8, 7], [1, 3, 3], &[0.0; 9]),
    ];
    for (builder, double) in builders.iter().flat_map(|builder| [(builder, false), (builder, true)]) {
        let key = builder.problem(double).unwrap().key();
        assert_eq!(ConvInput::new(&ConvInput::problem_of(&key).unwrap()).unwrap().problem.key(), key);
    }
}
