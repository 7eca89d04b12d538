//! A reduction's inputs, and the checks that each variant must pass.

use std::time::Duration;

use bytemuck::{bytes_of, cast_slice};

use super::data::Data;
use super::input::{INPUTS, Inputs};
use super::{ReduceInput, floor};
use crate::base::config::Config;
use crate::base::error::Result;
use crate::engine::measure::guarded::Side;
use crate::engine::measure::strict::{Dump, Strictness, check_elements};
use crate::engine::measure::{Failure, Floor, Harness, Kernel};
use crate::kernels::builtin::settings::given;
use crate::kernels::builtin::tasks::{check_coverage, rearranged, run_each_task_once};
use crate::kernels::reduce::engine::Engine;
use crate::kernels::reduce::problem::Problem;
use crate::kernels::reduce::settings::Settings;
use crate::runtime::machine::{Allowance, Isa};
use crate::runtime::parallel::SPIN_TIME;

/// Lengths below one vector, just below and above a row and a leaf, and several blocks with a ragged end.
pub(crate) const AWKWARD_LENGTHS: [usize; 8] = [1, 7, 63, 65, 4095, 4097, 16_384, 70_001];
const AWKWARD_OFFSETS: [usize; 3] = [0, 1, 4];
/// `verify` also runs inputs up to this long with special values at their ends.
pub(crate) const LONGEST_SPECIAL: usize = 100_000;

pub(super) struct ReduceHarness<T: Data> {
    problem: Problem,
    allowance: Allowance,
    inputs: Inputs<T>,
    /// What the last run gave, and whether it fused its multiplications.
    output: Option<T::Wide>,
    fused: bool,
    /// The oracle's results for the present inputs, without and with fusing. Each is made when first needed.
    expected: [Option<T::Wide>; 2],
    /// What the inputs must hold after a run of `verify`, including any special value that `plant` put there.
    pristine: Vec<Vec<T>>,
}

pub(super) struct ReduceVariant<T: Data> {
    engine: Engine<T>,
    fused: bool,
}

impl<T: Data> ReduceHarness<T> {
    pub(super) fn new(workload: &ReduceInput, guard: Option<Side>) -> Result<Self> {
        let mut inputs = workload.load::<T>(guard)?;
        let pristine = inputs.arrays().filter(|_| guard.is_some()).map(|array| array.values().to_vec()).collect();
        let (problem, allowance) = (workload.problem, Allowance::current(None));
        Ok(Self { problem, allowance, inputs, output: None, fused: true, expected: [None; 2], pristine })
    }

    fn variant(&self, settings: &Settings) -> ReduceVariant<T> {
        let engine = Engine::new(self.problem.op, settings, &self.allowance);
        ReduceVariant { engine, fused: settings.execution.isa != Isa::Portable }
    }

    fn expected(&mut self) -> Option<T::Wide> {
        let ((a, b), expected) = (self.inputs.values(), &mut self.expected[usize::from(self.fused)]);
        *expected = expected.or_else(|| T::expected(self.problem.op, a, b, self.fused));
        *expected
    }

    /// Puts `value` into the first input, and returns what was there.
    fn plant(&mut self, at: usize, value: T) -> T {
        self.expected = [None; 2];
        self.inputs.first.values()[at] = value;
        std::mem::replace(&mut self.pristine[0][at], value)
    }

    /// One run of `verify`.
    fn check_run(&mut self, settings: &Settings) -> Result<(), Failure> {
        let variant = self.variant(settings);
        check_coverage(variant.engine.task_ranges(self.problem.len), self.problem.len)?;
        run_each_task_once(|| self.run(&variant))??;
        for ((array, before), name) in self.inputs.arrays().zip(&self.pristine).zip(INPUTS) {
            array.check_margins()?;
            if array.bytes() != cast_slice::<T, u8>(before) {
                let now = &*array.values();
                let differs = |at: usize| bytes_of(&now[at]) != bytes_of(&before[at]);
                let fault = |at: usize| format!("is {:?}, and before the call was {:?}", now[at], before[at]);
                check_elements(name, &[now.len()], differs, fault)?;
            }
        }
        self.check()
    }
}

/// Random values rarely have their extreme at an end, so each special value is put at each end in turn.
pub(crate) fn special_ends<T: Data>(len: usize) -> impl Iterator<Item = (usize, T)> {
    T::SPECIAL.iter().flat_map(move |&special| [(0, special), (len - 1, special)])
}

impl<T: Data> Kernel for ReduceHarness<T> {
    type Variant = ReduceVariant<T>;

    fn build(&mut self, config: &Config) -> Result<ReduceVariant<T>, Failure> {
        Ok(self.variant(&given(&self.problem, config, &self.allowance).map_err(Failure::build)?.0))
    }

    fn poison(&mut self) {
        self.output = None;
    }

    /// The other threads go to sleep, so that every variant pays for waking them.
    fn prepare(&mut self) {
        std::thread::sleep(2 * SPIN_TIME);
    }

    fn run(&mut self, variant: &ReduceVariant<T>) -> Result<Option<Duration>, Failure> {
        let (a, b) = self.inputs.values();
        (self.output, self.fused) = (variant.engine.run(a, b), variant.fused);
        Ok(None)
    }

    fn check(&mut self) -> Result<(), Failure> {
        let actual = self.output.ok_or_else(|| Failure::wrong("there is no result"))?;
        compare::<T>(self.problem.len, Some(actual), self.expected())
    }

    fn check_elsewhere(&mut self, config: &Config) -> Result<(), Failure> {
        let ReduceVariant { engine, fused } = self.build(config)?;
        let check =
            |a: &[T], b: &[T]| compare::<T>(a.len(), engine.run(a, b), T::expected(self.problem.op, a, b, fused));
        for len in AWKWARD_LENGTHS {
            for offset in AWKWARD_OFFSETS {
                let mut values = vec![T::zeroed(); offset + 2 * len];
                T::fill_randomly(&mut values, len as u64);
                let (a, b) = values[offset..].split_at_mut(len);
                check(a, b)?;
                for (end, special) in special_ends(len) {
                    let usual = std::mem::replace(&mut a[end], special);
                    check(a, b)?;
                    a[end] = usual;
                }
            }
        }
        Ok(())
    }
}

impl<T: Data<Wide: npyz::AutoSerialize>> Harness for ReduceHarness<T> {
    fn floor(&mut self) -> Option<Result<Floor, Failure>> {
        let (a, b) = self.inputs.values();
        floor::measure(&self.problem, &[cast_slice(a), cast_slice(b)][..self.problem.inputs()], &self.allowance).map(Ok)
    }

    /// After a failure the inputs stay as they were in that run, for a dump.
    fn verify_strictly(&mut self, config: &Config, strictness: Strictness) -> Result<(), Failure> {
        let (own, _) = given(&self.problem, config, &self.allowance).map_err(Failure::build)?;
        let len = self.problem.len;
        for (at, special) in special_ends::<T>(len).filter(|_| len <= LONGEST_SPECIAL) {
            let usual = self.plant(at, special);
            self.check_run(&own).map_err(|failure| failure.within(format!("with input[{at}] = {special:?}")))?;
            self.plant(at, usual);
        }
        for run in 0..strictness.runs {
            let (mut settings, (execution, words)) = (own, rearranged(own.execution, run, self.allowance.cap));
            settings.execution = execution;
            self.check_run(&settings).map_err(|failure| failure.within(words))?;
        }
        Ok(())
    }

    fn dump(&mut self, dump: &mut Dump) -> Result<()> {
        self.pristine.iter().zip(INPUTS).try_for_each(|(values, name)| T::dump(values, name, dump))?;
        for (name, result) in [("expected", self.expected()), ("actual", self.output)] {
            result.map_or(Ok(()), |result| dump.array(name, &[1], &[result]))?;
        }
        Ok(())
    }
}

pub(crate) fn compare<T: Data>(len: usize, actual: Option<T::Wide>, expected: Option<T::Wide>) -> Result<(), Failure> {
    if actual.as_ref().map(bytes_of) == expected.as_ref().map(bytes_of) {
        return Ok(());
    }
    let [actual, expected] =
        [actual, expected].map(|result| result.map_or("missing".into(), |wide| format!("{wide:?}")));
    Err(Failure::wrong(format!("the result for {len} values is {actual}, not {expected}")))
}

#[test]
fn a_missing_result_and_one_wrong_bit_are_both_caught() {
    let workload = ReduceInput::new(&[("op", "dot"), ("len", "10000")].into_iter().collect()).unwrap();
    let mut harness = ReduceHarness::<f32>::new(&workload, None).unwrap();
    for config in ["isa=portable", "threads=9"].map(|text| text.parse().unwrap()) {
        let variant = harness.build(&config).unwrap();
        harness.run(&variant).unwrap();
        assert_eq!((harness.check(), harness.check_elsewhere(&config)), (Ok(()), Ok(())));
    }
    harness.output = harness.output.map(f64::next_up);
    assert!(harness.check().unwrap_err().detail.starts_with("the result for 10000 values is"));
    harness.poison();
    assert_eq!(harness.check().unwrap_err().detail, "there is no result");
}
