//! Reductions as the commands see them.

pub(super) mod data;
pub(crate) mod floor;
pub(super) mod harness;
mod input;
mod whole;

use std::path::Path;

pub(crate) use data::read_exactly;
use data::with_type;
use harness::{AWKWARD_LENGTHS, ReduceHarness};
pub(crate) use input::{ReduceInput, inspect};

use super::engine::Engine;
use super::problem::{DTYPES, KERNEL, Op, Problem};
use crate::base::config::{Config, Named};
use crate::base::error::Result;
use crate::base::expression::Variables;
use crate::base::text::{count, joined};
use crate::engine::journal::{Snippet, Work};
use crate::engine::kernel::{Computed, NamedValues, Purpose};
use crate::engine::measure::guarded::Side;
use crate::engine::measure::{Responder, responder};
use crate::kernels::builtin::settings::given;
use crate::kernels::builtin::{BuiltIn, Info, ProblemFacts, Registration};
use crate::runtime::device::DeviceKind;
use crate::runtime::machine::Allowance;

pub(crate) const REGISTRATION: Registration = Registration::with_gpu::<ReduceInput>();

/// These lengths span the first-level cache to main memory. They are densest where threads begin to pay off.
const SUITE: [usize; 6] = [4 << 10, 16 << 10, 64 << 10, 256 << 10, 2 << 20, 64 << 20];

impl BuiltIn for ReduceInput {
    const INFO: &Info = &Info {
        name: KERNEL,
        revision: "1",
        about: "A sum, dot product, minimum or maximum",
        about_tuning: "Tune a sum, dot product, minimum or maximum for one length or, without one, for a suite of them",
        fields: input::FIELDS,
        space: include_str!("../../../../search-spaces/reduce.toml"),
        self_tests: || {
            let all = Op::NAMES.iter().flat_map(|&(op, _)| DTYPES.iter().map(move |&dtype| Problem::new(op, dtype, 1)));
            all.flatten().map(values_of).collect()
        },
    };

    type Problem = Problem;

    fn read(values: &NamedValues) -> Result<Self> {
        Self::new(values)
    }

    fn suite(values: &NamedValues, _: DeviceKind, notes: &mut Vec<String>) -> Result<Vec<NamedValues>> {
        if values.has("len") || values.has("input") {
            return Self::new(values).and(Ok(vec![values.clone()]));
        }
        let Problem { op: chosen, dtype, .. } = Self::new(&values.clone().with("len", "1"))?.problem;
        let is_tuned = |op: &Op| if values.has("op") { *op == chosen } else { Problem::new(*op, dtype, 1).is_ok() };
        let (tuned, other_ops): (Vec<Op>, Vec<Op>) = Op::NAMES.iter().map(|(op, _)| *op).partition(is_tuned);

        let other_ops = other_ops.iter().map(|op| format!("--op {}", op.name()));
        let other_types = ["any other --dtype".to_owned()];
        notes.push(format!(
            "the suite is {} of {}; not tuned by this run: {}",
            joined(tuned.iter().map(|op| op.name()), ", "),
            dtype.name(),
            joined(other_ops.chain(other_types), ", ")
        ));
        let mut suite: Vec<_> =
            SUITE.iter().flat_map(|&len| tuned.iter().map(move |&op| Problem { op, dtype, len })).collect();
        suite.sort_by_key(Problem::bytes);
        Ok(suite.into_iter().map(values_of).collect())
    }

    fn problem_of(key: &Config) -> Option<NamedValues> {
        ["op", "dtype", "len"].into_iter().map(|name| Some((name, key.get(name)?.to_string()))).collect()
    }

    fn awkward_problems(&self) -> Vec<(String, NamedValues)> {
        AWKWARD_LENGTHS.map(|len| (count(len as u64, "value"), values_of(Problem { len, ..self.problem }))).into()
    }

    fn problem(&self) -> &Problem {
        &self.problem
    }

    /// "sum of 64 Ki f32".
    fn title(&self) -> String {
        let Problem { op, dtype, len } = self.problem;
        let mut units = [(30, " Gi"), (20, " Mi"), (10, " Ki")].into_iter();
        let (power, unit) = units.find(|&(power, _)| len > 0 && len.trailing_zeros() >= power).unwrap_or((0, ""));
        format!("{} of {}{unit} {}", op.name(), len >> power, dtype.name())
    }

    fn usage(&self) -> Vec<Snippet> {
        let op = self.problem.op;
        let arguments = if op == Op::Dot { "(&a, &b)?" } else { "(&values)" };
        let rust = format!("let result = autotune::{}{arguments};", op.name().replace('-', "_"));
        [Snippet::new("rust", rust)].into_iter().chain(self.python(false)).chain([self.c()]).collect()
    }

    fn facts(&self, _: Purpose) -> ProblemFacts {
        let (len, bytes) = (self.problem.len, self.problem.bytes() as f64);
        ProblemFacts {
            variables: Variables::default().with("length", len).with("one_loop", self.problem.has_one_loop()),
            work: Work { operations: Some(len as f64), bytes: Some(bytes) },
            cost: bytes,
            obstacle: self.check_timeable().err(),
            inputs: self.files.clone(),
            arrays: &["input", "expected", "actual", "other"],
            ..ProblemFacts::default()
        }
    }

    fn harness(self, guard: Option<Side>) -> Result<Responder<'static>> {
        with_type!(self.problem.dtype, T => ReduceHarness::<T>::new(&self, guard).map(responder))
    }

    fn run(&self, config: &Config, output: Option<&Path>) -> Result<Computed> {
        let allowance = Allowance::current(None);
        let (settings, _) = given(&self.problem, config, &allowance)?;
        with_type!(self.problem.dtype, T => {
            self.compute::<T>(output, |a, b| Ok(Engine::new(self.problem.op, &settings, &allowance).run(a, b)))
        })
    }
}

fn values_of(Problem { op, dtype, len }: Problem) -> NamedValues {
    NamedValues::default().with("op", op.name()).with("dtype", dtype.name()).with("len", len.to_string())
}

#[test]
fn an_operation_or_a_type_narrows_the_suite_and_the_note_names_the_rest() {
    let mut notes = Vec::new();
    let mut titles = |values: &[(&str, &str)]| -> Vec<String> {
        let suite = ReduceInput::suite(&values.iter().copied().collect(), DeviceKind::Cpu, &mut notes).unwrap();
        suite.iter().map(|problem| ReduceInput::new(problem).unwrap().title()).collect()
    };
    let all = titles(&[]);
    assert_eq!((all.len(), all[0].as_str(), all[23].as_str()), (24, "sum of 4 Ki f32", "dot of 64 Mi f32"));
    assert_eq!(titles(&[("dtype", "i64")]).len(), 30);
    assert_eq!(titles(&[("op", "wrapping-sum")])[5], "wrapping-sum of 64 Mi i32");
    assert!(notes[2].ends_with("--op max, any other --dtype"));
}
