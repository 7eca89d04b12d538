//! Reductions along an axis as the commands see them.

use std::path::{Path, PathBuf};

use super::KERNEL;
use super::engine::Engine;
use super::problem::{Op, Problem};
use super::tasks::Tasks;
use crate::base::config::{Config, Named};
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::base::expression::Variables;
use crate::base::{npy, typed};
use crate::engine::journal::{Snippet, Work};
use crate::engine::kernel::{Computed, Field, NamedValues, Purpose};
use crate::engine::measure::guarded::Side;
use crate::engine::measure::{Floor, Responder, responder};
use crate::kernels::builtin::array::{ArrayHarness, ArrayKernel, Plan, file};
use crate::kernels::builtin::settings::{Tunable, given};
use crate::kernels::builtin::usage::python_array;
use crate::kernels::builtin::{BuiltIn, Info, ProblemFacts, Registration};
use crate::kernels::reduce;
use crate::kernels::volume::shape_text;
use crate::runtime::device::DeviceKind;
use crate::runtime::machine::{Allowance, memory};

pub(crate) const REGISTRATION: Registration = Registration::cpu_only::<AxisInput>();

const OPERATIONS: [&str; 8] = ["sum", "mean", "min", "max", "nansum", "nanmean", "nanmin", "nanmax"];
/// Each axis of these shapes is tuned.
const SUITE: [&[usize]; 2] = [&[4096, 4096], &[256, 256, 256]];
/// Few values, rows that are joined and that are not, and ragged ends of leaves and of strips.
const AWKWARD_SHAPES: [[usize; 3]; 6] =
    [[1, 1, 1], [101, 3, 2], [3, 4097, 1], [2, 1031, 3], [2, 131, 301], [1, 5, 9001]];

const FIELDS: &[Field] = &[
    Field::text(
        "op",
        "OP",
        |text| operation(text).map(drop),
        "The reduction [default: sum, or sum and max in a suite]",
    )
    .offering(|| OPERATIONS.into()),
    Field::text(
        "dtype",
        "TYPE",
        |text| dtype(text).map(drop),
        "The type of the values [default: the input's, else f32]",
    )
    .offering(|| Dtype::names(Dtype::NUMBERS)),
    Field::text(
        "shape",
        "AxB...",
        |text| typed::shape(text).map(drop),
        "The size of an array of random data, in C order",
    ),
    Field::path("input", "IN.npy", "A .npy file of any real type and shape"),
    Field::text(
        "axis",
        "N",
        |text| typed::whole(text).map(drop),
        "The axis to reduce, from 0, or from -1 for the last [default: each in turn when tuning]",
    ),
];

/// The operation, and whether it skips NaN.
fn operation(text: &str) -> Result<(Op, bool)> {
    let text = text.trim().to_lowercase();
    let op = Op::named("operation", text.trim_start_matches("nan"));
    Ok((
        op.map_err(|_| Error::input(crate::base::document::unknown("operation", &text, OPERATIONS)))?,
        text.starts_with("nan"),
    ))
}

fn dtype(text: &str) -> Result<Dtype> {
    Dtype::among(Dtype::NUMBERS, text)
}

/// A problem and the data to run it on.
pub(crate) struct AxisInput {
    problem: Problem,
    shape: Vec<usize>,
    axis: usize,
    /// Without a file, the data is random.
    input: Option<PathBuf>,
}

/// The shape of the array and the type that it is read as.
fn array(values: &NamedValues) -> Result<(Vec<usize>, Dtype)> {
    values.check_not_both("shape", "input")?;
    let chosen = values.read("dtype", dtype)?;
    if let Some(path) = values.path("input") {
        let (header, dtype) = reduce::tuning::inspect(&path, chosen)?;
        return Ok((header.shape, if dtype == Dtype::F16 { Dtype::F32 } else { dtype }));
    }
    let missing = || Error::input("name an array with --input, or its size with --shape");
    Ok((values.read("shape", typed::shape)?.ok_or_else(missing)?, chosen.unwrap_or(Dtype::F32)))
}

impl AxisInput {
    fn awkward_values(&self) -> impl Iterator<Item = NamedValues> {
        let key =
            |shape: [usize; 3]| crate::runtime::cache::Subject::key(&self.problem).with("shape", shape_text(&shape));
        AWKWARD_SHAPES.into_iter().filter_map(move |shape| Self::problem_of(&key(shape)))
    }

    fn result_dtype(&self) -> Dtype {
        match (self.problem.op, self.problem.dtype) {
            (Op::Sum, dtype) if dtype.is_unsigned() => Dtype::U64,
            (Op::Sum, dtype) if !dtype.is_float() => Dtype::I64,
            (Op::Mean, dtype) if !dtype.is_float() => Dtype::F64,
            (_, dtype) => dtype,
        }
    }

    fn bytes(&self) -> usize {
        self.problem.values() * self.problem.dtype.size() + self.problem.results() * self.result_dtype().size()
    }
}

impl BuiltIn for AxisInput {
    const INFO: &Info = &Info {
        name: KERNEL,
        revision: "1",
        about: "A sum, mean, minimum or maximum along an axis",
        about_tuning: "Tune a sum, mean, minimum or maximum along an axis of one shape or, without one, of a suite of them",
        fields: FIELDS,
        space: include_str!("../../../search-spaces/reduce-axis.toml"),
        self_tests: || {
            let problems = [("sum", "f32"), ("nanmean", "f64"), ("max", "i32"), ("mean", "u8")];
            problems
                .map(|(op, dtype)| {
                    [("op", op), ("dtype", dtype), ("shape", "70x300"), ("axis", "0")].into_iter().collect()
                })
                .into()
        },
    };

    type Problem = Problem;

    fn read(values: &NamedValues) -> Result<Self> {
        let ((shape, dtype), (op, skips_nan)) =
            (array(values)?, values.read("op", operation)?.unwrap_or((Op::Sum, false)));
        let given =
            values.read("axis", typed::whole)?.ok_or_else(|| Error::input("name the axis to reduce with --axis"))?;
        let axis = usize::try_from(if given < 0 { given + shape.len() as i64 } else { given });
        let axis = axis
            .map_err(|_| Error::input(format!("axis {given} is out of range for an array of {} axes", shape.len())))?;
        Ok(Self {
            problem: Problem::new(op, skips_nan, dtype, &shape, axis)?,
            shape,
            axis,
            input: values.path("input"),
        })
    }

    fn suite(values: &NamedValues, _: DeviceKind, notes: &mut Vec<String>) -> Result<Vec<NamedValues>> {
        let mut suite = vec![values.clone()];
        if !values.has("shape") && !values.has("input") {
            suite = SUITE.map(|shape| values.clone().with("shape", shape_text(shape))).into();
            if !values.has("op") {
                suite = suite.iter().flat_map(|sized| ["sum", "max"].map(|op| sized.clone().with("op", op))).collect();
                notes.push("the suite is sum and max; each other operation needs a run with --op".into());
            }
        }
        let mut problems = Vec::new();
        for sized in suite {
            let axes = 0..array(&sized)?.0.len().max(1);
            if sized.has("axis") {
                problems.push(sized)
            } else {
                problems.extend(axes.map(|axis| sized.clone().with("axis", axis.to_string())))
            }
        }
        // A program reduces a Fortran-order array as its transpose, whereas `run` reads it into C order.
        if values.path("input").map(|path| npy::inspect(&path)).transpose()?.is_some_and(|file| file.fortran_order) {
            for values in problems.clone() {
                let Self { problem, mut shape, axis, .. } = Self::read(&values)?;
                shape.reverse();
                let transpose =
                    NamedValues::default().with("shape", shape_text(&shape)).with("dtype", problem.dtype.name());
                let op = values.read("op", |text| Ok(text.to_owned()))?.unwrap_or("sum".into());
                problems.push(transpose.with("op", op).with("axis", (shape.len() - 1 - axis).to_string()));
            }
        }
        // Axes of length 1 can give the same problem twice.
        let mut problems = problems
            .into_iter()
            .map(|values| Ok((Self::read(&values)?.problem, values)))
            .collect::<Result<Vec<_>>>()?;
        problems.dedup_by_key(|(problem, _)| *problem);
        Ok(problems.into_iter().map(|(_, values)| values).collect())
    }

    fn problem_of(key: &Config) -> Option<NamedValues> {
        let stored = ["op", "dtype", "shape"].into_iter().map(|name| Some((name, key.get(name)?.to_string())));
        Some(stored.collect::<Option<NamedValues>>()?.with("axis", "1"))
    }

    fn awkward_problems(&self) -> Vec<(String, NamedValues)> {
        AWKWARD_SHAPES.iter().map(|shape| shape_text(shape)).zip(self.awkward_values()).collect()
    }

    fn problem(&self) -> &Problem {
        &self.problem
    }

    /// "sum of 4096x4096 f32 along axis 0".
    fn title(&self) -> String {
        let (op, dtype) = (self.problem.op_name(), self.problem.dtype.name());
        format!("{op} of {} {dtype} along axis {}", shape_text(&self.shape), self.axis)
    }

    fn usage(&self) -> Vec<Snippet> {
        let (Problem { op, skips_nan, dtype, .. }, Self { shape, axis, .. }) = (self.problem, self);
        let rust = format!(
            "let plan = autotune::AxisReduction::builder(autotune::op::{op:?}, {shape:?}, {axis}){}.build_for::<{}>()?;\n\
             plan.run(&values, &mut results)?;",
            if skips_nan { ".skip_nan()" } else { "" },
            dtype.name()
        );
        let array = python_array("values", shape, dtype, false);
        let python = format!("{array}\nresults = autotune.{}(values, axis={axis})", self.problem.op_name());
        vec![Snippet::new("rust", rust), Snippet::new("python", python)]
    }

    fn facts(&self, purpose: Purpose) -> ProblemFacts {
        let (Problem { outer, len, inner, .. }, bytes) = (self.problem, self.bytes() as f64);
        let obstacle = match self.problem.values() {
            0 => Err(Error::input("there are no values, so there is nothing to time")),
            _ => {
                memory::require(&self.title(), self.bytes() as u128 * if purpose == Purpose::Verifying { 5 } else { 2 })
            }
        };
        ProblemFacts {
            variables: Variables::default().with("outer", outer).with("length", len).with("inner", inner),
            work: Work { operations: Some(self.problem.values() as f64), bytes: Some(bytes) },
            cost: bytes,
            obstacle: obstacle.err(),
            inputs: self.input.iter().cloned().collect(),
            arrays: &["input", "expected", "actual"],
            ..ProblemFacts::default()
        }
    }

    fn harness(self, guard: Option<Side>) -> Result<Responder<'static>> {
        ArrayHarness::new(self, guard).map(responder)
    }

    fn run(&self, config: &Config, output: Option<&Path>) -> Result<Computed> {
        let (path, dtype) = (file::checked(output)?, self.problem.dtype);
        let (problem, allowance) = (self.problem, Allowance::current(None));
        let engine = Engine::new(&problem, &given(&problem, config, &allowance)?.0, &allowance);
        let plan = Plan::new(move |values, results| {
            engine.run(values, results);
            let wraps = match (problem.op, dtype) {
                (Op::Sum, Dtype::I64) => overflows::<i64>(&problem, bytemuck::cast_slice(values)),
                (Op::Sum, Dtype::U64) => overflows::<u64>(&problem, bytemuck::cast_slice(values)),
                _ => false,
            };
            let refusal =
                || Error::input(format!("a sum does not fit in {}; --dtype f64 gives it rounded", dtype.name()));
            if wraps { Err(refusal()) } else { Ok(()) }
        });
        file::apply(self, dtype, &plan, path)
    }
}

/// Whether any sum of `values` lies beyond 64 bits.
fn overflows<T: Copy + Into<i128> + TryFrom<i128>>(problem: &Problem, values: &[T]) -> bool {
    values.chunks((problem.len * problem.inner).max(1)).any(|slab| {
        let mut sums = vec![0_i128; problem.inner];
        slab.iter().zip((0..problem.inner).cycle()).for_each(|(&value, column)| sums[column] += value.into());
        sums.into_iter().any(|sum| T::try_from(sum).is_err())
    })
}

impl ArrayKernel for AxisInput {
    fn problem(&self) -> &impl Tunable {
        &self.problem
    }

    fn arrays(&self) -> [(Vec<usize>, Dtype); 2] {
        let results = [&self.shape[..self.axis], &self.shape[self.axis + 1..]].concat();
        [(self.shape.clone(), self.problem.dtype), (results, self.result_dtype())]
    }

    fn file(&self) -> Option<&Path> {
        self.input.as_deref()
    }

    /// The values of a reduction are not rounded or saturated on their way in.
    fn load(&self, path: &Path, dtype: Dtype, bytes: &mut [u8]) -> Result<()> {
        reduce::tuning::read_exactly(path, dtype, bytes)
    }

    fn plan(&self, config: &Config, _: Dtype, allowance: &Allowance) -> Result<Plan> {
        let (settings, _) = given(&self.problem, config, allowance)?;
        let (engine, tasks) = (Engine::new(&self.problem, &settings, allowance), Tasks::new(&self.problem, &settings));
        let plan = Plan::new(move |values, results| {
            engine.run(values, results);
            Ok(())
        });
        Ok(plan.with_tasks(tasks.parts, move || (0..tasks.len()).map(|task| (task, tasks.results(task))).collect()))
    }

    fn exact(&self, input: &dyn Fn(usize) -> f64, indices: &[usize]) -> Vec<f64> {
        indices.iter().map(|&index| super::oracle::result(&self.problem, input, index)).collect()
    }

    fn oracle_steps(&self) -> [f64; 2] {
        [self.problem.len as f64, self.problem.values() as f64]
    }

    fn tolerance(&self, largest: f64) -> f64 {
        super::oracle::tolerance(&self.problem, largest * self.problem.len as f64)
    }

    fn awkward(&self) -> Vec<Self> {
        self.awkward_values().filter_map(|values| Self::read(&values).ok()).collect()
    }

    fn floor(&self, input: &[u8], _: &mut [u8]) -> Option<Floor> {
        let whole = reduce::Problem { op: reduce::Op::Sum, dtype: self.problem.dtype, len: self.problem.values() };
        reduce::tuning::floor::measure(&whole, &[input], &Allowance::current(None))
    }
}
