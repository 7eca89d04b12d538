//! The Gaussian filter as the commands see it.

mod baselines;
mod input;
pub(super) mod text;

use std::path::Path;

pub(crate) use input::FilterInput;

use super::Gauss3d;
use super::arrangement::Arrangement;
use super::oracle::Oracle;
use super::problem::{KERNEL, Problem};
use crate::base::config::Config;
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::base::expression::Variables;
use crate::base::text::joined;
use crate::base::typed;
use crate::engine::journal::{Snippet, Work};
use crate::engine::kernel::{Computed, NamedValues, Purpose};
use crate::engine::measure::guarded::Side;
use crate::engine::measure::{Floor, Responder, ceilings, responder};
use crate::kernels::builtin::array::{ArrayHarness, ArrayKernel, Plan, fields, file, filter_plan};
use crate::kernels::builtin::settings::{Tunable, given};
use crate::kernels::builtin::{BuiltIn, Info, ProblemFacts, Registration};
use crate::runtime::device::DeviceKind;
use crate::runtime::machine::Allowance;

pub(crate) const REGISTRATION: Registration = Registration::with_gpu::<FilterInput>();

/// Shapes and sigmas, chosen so that most problems are within 8 times the size and 2 times the taps of one of them.
/// The last four are an image, a colour image, a colour volume and a short axis.
const SUITE: [(&str, &str); 12] = [
    ("32x32x32", "1"),
    ("64x64x64", "1.5"),
    ("96x96x96", "4"),
    ("160x160x160", "8"),
    ("256x256x256", "1"),
    ("256x256x256", "2"),
    ("64x1024x1024", "1,3,3"),
    ("457x432x432", "3.75"),
    ("2048x2048", "2"),
    ("1080x1920x3", "2,2,0"),
    ("64x128x128x3", "2,2,2,0"),
    ("64x64x40x20", "0,0,0,2"),
];

impl BuiltIn for FilterInput {
    const INFO: &Info = &Info {
        name: KERNEL,
        revision: "1",
        about: "The 3D Gaussian filter, which computes what scipy.ndimage.gaussian_filter does",
        about_tuning: "Tune the 3D Gaussian filter for one problem or, without a size, for a suite of them",
        fields: input::FIELDS,
        space: include_str!("../../../../search-spaces/gauss3d.toml"),
        self_tests: || {
            let problems = [("64x64x64", "f32"), ("8x8x8", "f64")];
            problems.map(|(shape, dtype)| NamedValues::default().with("shape", shape).with("dtype", dtype)).into()
        },
    };

    type Problem = Problem;

    fn read(values: &NamedValues) -> Result<Self> {
        Self::new(values)
    }

    fn suite(values: &NamedValues, device: DeviceKind, notes: &mut Vec<String>) -> Result<Vec<NamedValues>> {
        let (values, has_size) = fields::for_tuning(values, device, notes)?;
        if has_size {
            return Self::new(&values)?.with_transpose(values, notes);
        }
        let mut suite = Vec::new();
        // A sigma, or a value for each axis, is meant for volumes.
        let has_list = ["radius", "order", "mode"]
            .iter()
            .any(|name| values.read(name, |text| Ok(text.contains(','))) == Ok(Some(true)));
        let is_volume = |(shape, sigma): &(&str, &str)| shape.matches('x').count() == 2 && !sigma.ends_with(",0");
        let all_kinds = device == DeviceKind::Cpu && !has_list && !values.has("sigma");
        for (shape, sigma) in SUITE.into_iter().filter(|problem| all_kinds || is_volume(problem)) {
            let sized = values.clone().with("shape", shape);
            let problem = if sized.has("sigma") { sized } else { sized.with("sigma", sigma) };
            suite.push((Self::new(&problem)?, problem));
        }
        suite.sort_by(|(a, _), (b, _)| a.cost().total_cmp(&b.cost()));
        suite.dedup_by_key(|(workload, _)| (workload.problem.shape(), workload.problem.taps()));
        Ok(suite.into_iter().map(|(_, problem)| problem).collect())
    }

    /// Only the number and the symmetry of the taps decide the speed, so any sigma with that radius will do.
    fn problem_of(key: &Config) -> Option<NamedValues> {
        let text = |name: &str| key.get(name).map(ToString::to_string);
        let (radii, symmetric) = (typed::counts(&text("radius")?).ok()?, text("symmetric").unwrap_or("yes".into()));
        let orders: Vec<_> =
            symmetric.split(',').cycle().take(radii.len()).map(|each| usize::from(each != "yes")).collect();
        let sigmas = radii.iter().zip(&orders).map(|(&radius, &order)| radius.max(order) as f64 / 4.0);
        let stored = ["shape", "radius", "mode", "dtype"].into_iter().map(|name| Some((name, text(name)?)));
        Some(
            stored
                .collect::<Option<NamedValues>>()?
                .with("sigma", joined(sigmas, ","))
                .with("order", joined(&orders, ",")),
        )
    }

    fn awkward_problems(&self) -> Vec<(String, NamedValues)> {
        self.on_awkward_shapes().iter().map(|other| (other.problem.shape_text(), other.values())).collect()
    }

    fn problem(&self) -> &Problem {
        &self.problem
    }

    fn title(&self) -> String {
        text::title(self)
    }

    fn usage(&self) -> Vec<Snippet> {
        let build = if self.problem.double { "build_for::<f64>()" } else { "build()" };
        vec![text::rust(self, build), text::python(self, false), text::c(self)]
    }

    fn facts(&self, purpose: Purpose) -> ProblemFacts {
        let passes = Arrangement::main(&self.problem).passes;
        let ([y, z, x], sweeps) = (passes.each_ref().map(|part| part.len()), passes[1].reach() > 0);
        let radius = self.problem.axes.iter().map(|axis| axis.reach()).max().unwrap_or(0);
        // Timing holds the input, the output and the reference. Verifying also holds the oracle's volumes.
        let volumes = if purpose == Purpose::Verifying { 7 } else { 3 };
        ProblemFacts {
            variables: Variables::default()
                .with("z", z)
                .with("y", y)
                .with("x", x)
                .with("radius", radius)
                .with("sweeps", sweeps),
            work: Work {
                operations: Some(self.operations()).filter(|&operations| operations > 0.0),
                bytes: Some(2.0 * (self.volume.dtype.size() * self.problem.voxels()) as f64),
            },
            cost: self.cost(),
            obstacle: self.check_timeable(volumes).err(),
            inputs: self.volume.input.iter().cloned().collect(),
            arrays: &["input", "expected", "actual"],
            experiment_only: (self.volume.dtype == Dtype::F32).then(baselines::parameter).into_iter().collect(),
        }
    }

    fn harness(self, guard: Option<Side>) -> Result<Responder<'static>> {
        ArrayHarness::new(self, guard).map(responder)
    }

    fn run(&self, config: &Config, output: Option<&Path>) -> Result<Computed> {
        let (path, real) = (self.checked_output(output)?, self.volume.real());
        file::apply(self, real, &self.plan(config, real, &Allowance::current(None))?, path)
    }
}

impl FilterInput {
    /// Refuses, before any work, what `run` could not finish.
    pub(crate) fn checked_output<'a>(&self, output: Option<&'a Path>) -> Result<&'a Path> {
        if output.is_some() && !self.has_sigma {
            return Err(Error::input("say how much to smooth with --sigma"));
        }
        if self.is_transpose {
            return Err(Error::input("`run` writes C order, so leave out --layout"));
        }
        file::checked(output)
    }
}

impl ArrayKernel for FilterInput {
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
        let (algorithm, config) = baselines::split_algorithm(config)?;
        // Only problems of `f32` offer the parameter that chooses a baseline.
        if let Some(algorithm) = algorithm {
            let baseline = baselines::Baseline::new(algorithm, &self.problem, &config, allowance)?;
            return Ok(Plan::new(move |input, output| baseline.run(input, output)).with_default_bits(false));
        }
        let (settings, origin) = given(&self.problem, &config, allowance)?;
        Ok(filter_plan!(input, self.volume.dtype, T => Gauss3d::<T>::new(&self.problem, settings, origin, allowance)))
    }

    fn exact(&self, input: &dyn Fn(usize) -> f64, indices: &[usize]) -> Vec<f64> {
        let oracle = Oracle::new(&self.problem);
        indices.iter().map(|&index| oracle.voxel(input, index)).collect()
    }

    fn all_exact(&self, input: &[f64]) -> Vec<f64> {
        Oracle::new(&self.problem).volume(input)
    }

    fn oracle_steps(&self) -> [f64; 2] {
        let steps = |axis: &super::problem::Axis| [axis.len.min(2 * axis.reach() + 1), 2 * axis.filter.radius() + 1];
        let each = |part: usize| self.problem.axes.iter().map(move |axis| steps(axis)[part] as f64);
        [each(0).product(), self.problem.voxels() as f64 * each(1).sum::<f64>()]
    }

    fn tolerance(&self, largest: f64) -> f64 {
        Oracle::new(&self.problem).tolerance(largest)
    }

    fn awkward(&self) -> Vec<Self> {
        self.on_awkward_shapes().into()
    }

    fn floor(&self, input: &[u8], output: &mut [u8]) -> Option<Floor> {
        let per_ms = if self.problem.double {
            ceilings::operations_per_ms::<f64>()
        } else {
            ceilings::operations_per_ms::<f32>()
        };
        Some(Floor { arithmetic_ms: self.operations() / per_ms, memory_ms: ceilings::copy_ms(input, output) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::cache::Subject;
    use crate::{Gauss3d, Mode};

    #[test]
    fn a_sigma_narrows_the_suite_to_its_sizes() {
        let titles = |values: NamedValues| -> Vec<String> {
            let suite = FilterInput::suite(&values, DeviceKind::Cpu, &mut Vec::new()).unwrap();
            suite.iter().map(|problem| FilterInput::new(problem).unwrap().title()).collect()
        };
        let all = titles(NamedValues::default());
        assert_eq!((all.len(), all[11].as_str()), (12, "457x432x432, sigma 3.75"));
        assert_eq!(titles(NamedValues::default().with("sigma", "1")).len(), 7);
    }

    #[test]
    fn any_filters_key_leads_back_to_a_problem_with_that_key() {
        let filters = [
            Gauss3d::builder([9]).sigma(1.0),
            Gauss3d::builder([9, 8]).sigma([0.0, 2.5]).order(2).mode([Mode::Wrap, Mode::Constant]),
            Gauss3d::builder([9, 8, 7]).sigma([0.1, 1.0, 30.0]).order(1),
            Gauss3d::builder([3, 9, 80, 3]).sigma([1.0, 0.0, 2.0, 0.0]).order([1, 0, 0, 0]),
            Gauss3d::builder([90, 5]).sigma([0.0, 1.0]),
            Gauss3d::builder([9, 8, 7]).taps(1, [1.0, 2.0, 3.0]),
        ];
        for (builder, double) in filters.iter().flat_map(|builder| [(builder, false), (builder, true)]) {
            let key = builder.problem(double).unwrap().key();
            assert_eq!(FilterInput::new(&FilterInput::problem_of(&key).unwrap()).unwrap().problem.key(), key);
        }
    }

    #[test]
    fn a_worker_reads_back_the_very_awkward_problem_that_was_meant() {
        let values =
            [("shape", "9x10"), ("sigma", "0.1,33.3"), ("order", "0,2"), ("mode", "constant"), ("cval", "-0.3")];
        for awkward in FilterInput::new(&values.into_iter().collect()).unwrap().on_awkward_shapes() {
            assert_eq!(FilterInput::new(&awkward.values()).unwrap().problem, awkward.problem);
        }
    }
}
