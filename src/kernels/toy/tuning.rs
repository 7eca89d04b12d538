//! The toy kernel as the commands see it.

use std::path::Path;
use std::time::Duration;

use super::{KERNEL, Problem, Settings, double};
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::expression::Variables;
use crate::base::typed;
use crate::engine::journal::Snippet;
use crate::engine::kernel::{Computed, Field, NamedValues, Purpose};
use crate::engine::measure::guarded::Side;
use crate::engine::measure::storage::Storage;
use crate::engine::measure::{Failure, Harness, Kernel, Responder, responder};
use crate::kernels::builtin::settings::given;
use crate::kernels::builtin::{BuiltIn, Info, ProblemFacts, Registration};
use crate::runtime::device::DeviceKind;
use crate::runtime::machine::Allowance;

pub(crate) const REGISTRATION: Registration = Registration::cpu_only::<Problem>();

/// With this `chunk` the harness writes one element too many, which only a guard page shows. The fault is
/// there for the test of `verify`, so leave it out of a copy.
const OVERRUNNING_CHUNK: usize = 13;

fn of_len(len: impl ToString) -> NamedValues {
    NamedValues::default().with("len", len.to_string())
}

impl BuiltIn for Problem {
    const INFO: &Info = &Info {
        name: KERNEL,
        revision: "1",
        about: "Doubles an array",
        about_tuning: "Tune the doubling of an array",
        fields: &[Field::text("len", "N", |text| typed::length(text).map(drop), "The number of values")],
        space: include_str!("space.toml"),
        self_tests: || vec![of_len(5)],
    };

    type Problem = Self;

    fn read(values: &NamedValues) -> Result<Self> {
        Ok(Self { len: values.read("len", typed::length)?.ok_or_else(|| Error::input("give a --len"))? })
    }

    fn suite(values: &NamedValues, _: DeviceKind, _: &mut Vec<String>) -> Result<Vec<NamedValues>> {
        Ok(if values.is_empty() { vec![of_len(2000), of_len(4000)] } else { vec![values.clone()] })
    }

    fn problem_of(key: &Config) -> Option<NamedValues> {
        key.get("len").map(of_len)
    }

    fn awkward_problems(&self) -> Vec<(String, NamedValues)> {
        vec![("1 value".into(), of_len(1))]
    }

    fn problem(&self) -> &Self {
        self
    }

    fn title(&self) -> String {
        format!("{} values", self.len)
    }

    fn usage(&self) -> Vec<Snippet> {
        vec![Snippet::new("rust", "double(&input, &mut output, &settings);".into())]
    }

    fn facts(&self, _: Purpose) -> ProblemFacts {
        ProblemFacts {
            variables: Variables::default().with("values", self.len),
            cost: self.len as f64,
            ..ProblemFacts::default()
        }
    }

    fn harness(self, guard: Option<Side>) -> Result<Responder<'static>> {
        ToyHarness::new(self, guard).map(responder)
    }

    fn run(&self, config: &Config, _: Option<&Path>) -> Result<Computed> {
        let mut harness = ToyHarness::new(Self { len: self.len }, None)?;
        harness.build(config).and_then(|settings| harness.run(&settings)).map_err(Error::failed)?;
        let total: u32 = harness.output.values().iter().sum();
        Ok(Computed::Value { text: total.to_string(), json: total.into() })
    }
}

struct ToyHarness {
    problem: Problem,
    input: Vec<u32>,
    output: Storage<u32>,
}

impl ToyHarness {
    fn new(problem: Problem, guard: Option<Side>) -> Result<Self> {
        let (input, output) = ((1..).take(problem.len).collect(), Storage::new("the output", problem.len, guard)?);
        Ok(Self { problem, input, output })
    }
}

impl Kernel for ToyHarness {
    type Variant = Settings;

    fn build(&mut self, config: &Config) -> Result<Settings, Failure> {
        Ok(given(&self.problem, config, &Allowance::current(None)).map_err(Failure::build)?.0)
    }

    fn poison(&mut self) {
        self.output.values().fill(0);
    }

    fn run(&mut self, settings: &Settings) -> Result<Option<Duration>, Failure> {
        double(&self.input, self.output.values(), settings);
        if settings.chunk == OVERRUNNING_CHUNK {
            // SAFETY: it is not safe. The test asks for this fault, in a worker that it expects to crash.
            unsafe { self.output.values().as_mut_ptr_range().end.write_volatile(1) };
        }
        Ok(None)
    }

    fn check(&mut self) -> Result<(), Failure> {
        let is_right = self.input.iter().zip(self.output.values()).all(|(from, to)| *to == 2 * from);
        if is_right { Ok(()) } else { Err(Failure::wrong("a value is not doubled")) }
    }
}

impl Harness for ToyHarness {}
