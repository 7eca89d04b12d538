//! The checks of `autotune verify`: every result against the oracle, and the same bits from every run.

use super::harness::ArrayHarness;
use super::values::{Array, Values};
use super::{ArrayKernel, Plan};
use crate::base::config::Config;
use crate::base::error::Result;
use crate::engine::measure::Failure;
use crate::engine::measure::strict::{Dump, NAN_POISON, check_elements};
use crate::kernels::builtin::settings::{Parameters, given};
use crate::kernels::builtin::tasks::{check_coverage, rearranged, run_each_task_once};

/// The oracle takes this many steps in a few seconds. For larger problems the default's output is the reference, and
/// the oracle only spot-checks it.
pub(super) const MAX_ORACLE_STEPS: f64 = 3e8;

pub(super) struct Expected {
    /// What the input must still hold after a run.
    input: Array,
    output: Vec<f64>,
    tolerance: f64,
    has_run: bool,
}

impl<K: ArrayKernel> ArrayHarness<K> {
    pub(super) fn with_expected<R>(&mut self, work: impl FnOnce(&mut Self, &mut Expected) -> R) -> Result<R> {
        let mut expected = self.expected.take().map_or_else(|| Expected::new(self), Ok)?;
        let result = work(self, &mut expected);
        self.expected = Some(expected);
        Ok(result)
    }
}

impl Expected {
    fn new(harness: &mut ArrayHarness<impl ArrayKernel>) -> Result<Self> {
        let mut input = Array::new("the copy", (harness.input.shape.clone(), harness.input.dtype), None)?;
        input.bytes().copy_from_slice(harness.input.bytes());
        let (output, tolerance) = if harness.kernel.oracle_steps()[1] <= MAX_ORACLE_STEPS {
            (harness.kernel.all_exact(&input.values().reals()), harness.kernel.tolerance(input.values().largest()))
        } else {
            (harness.make_reference()?.values().reals(), harness.tolerance_of_reference())
        };
        Ok(Self { input, output, tolerance, has_run: false })
    }

    pub(super) fn verify<K: ArrayKernel>(
        &mut self,
        harness: &mut ArrayHarness<K>,
        config: &Config,
        runs: usize,
    ) -> Result<(), Failure> {
        let (mut own, _) = given(harness.kernel.problem(), config, &harness.allowance).map_err(Failure::build)?;
        let (own_execution, own) = (*own.execution(), own.config());
        let mut first: Option<Vec<u8>> = None;
        for run in 0..runs {
            let (execution, words) = rearranged(own_execution, run, harness.allowance.cap);
            let plan = harness.plan(&own.clone().overlaid(&execution.config())).map_err(Failure::build)?;
            // Integers have no NaN, so alternate two poisons. An unwritten output then differs between runs.
            let poison = if run % 2 == 0 { NAN_POISON } else { 0x5a };
            let outcome = self.check_run([&mut harness.input, &mut harness.output], &plan, poison, first.as_deref());
            outcome.map_err(|failure| if run == 0 { failure } else { failure.within(words) })?;
            first.get_or_insert_with(|| harness.output.bytes().to_vec());
        }
        Ok(())
    }

    /// Checks one run. If the `first` run's output is given, this run must produce the same bits.
    fn check_run(
        &mut self,
        [input, output]: [&mut Array; 2],
        plan: &Plan,
        poison: u8,
        first: Option<&[u8]>,
    ) -> Result<(), Failure> {
        plan.task_ranges
            .iter()
            .try_for_each(|(copies, ranges)| check_coverage(ranges(), copies * self.output.len()))?;
        input.bytes().copy_from_slice(self.input.bytes());
        output.bytes().fill(poison);
        self.has_run = true;
        run_each_task_once(|| (plan.run)(input.bytes(), output.bytes()))?.map_err(Failure::crashed)?;
        input.storage.check_margins().and(output.storage.check_margins())?;

        let output = output.values();
        check_same("input", input.values(), self.input.bytes(), "and before the call was")?;
        if let Some(first) = first {
            return check_same("output", output, first, "and in run 1 was");
        }
        let is_poison = |at: usize| output.real(at).is_nan() && output.element(at).iter().all(|&byte| byte == poison);
        let fault = |at: usize| {
            if is_poison(at) {
                format!("was not written; it should be {:?}", self.output[at])
            } else {
                format!("is {:?}, not {:?}", output.real(at), self.output[at])
            }
        };
        check_elements(
            "output",
            output.shape,
            |at| is_poison(at) || !output.agrees(at, self.output[at], self.tolerance),
            fault,
        )
    }

    pub(super) fn dump(&mut self, output: Values, dump: &mut Dump) -> Result<()> {
        self.input.values().dump("input", dump)?;
        dump.array("expected", output.shape, &self.output)?;
        if self.has_run { output.dump("actual", dump) } else { Ok(()) }
    }
}

/// Fails unless `now` has the bits of `before`, or another NaN for a NaN.
fn check_same(name: &str, now: Values, before: &[u8], words: &str) -> Result<(), Failure> {
    if now.bytes == before {
        return Ok(());
    }
    let before = Values { bytes: before, ..now };
    let differs =
        |at: usize| now.element(at) != before.element(at) && !(now.real(at).is_nan() && before.real(at).is_nan());
    check_elements(name, now.shape, differs, |at| format!("is {:?}, {words} {:?}", now.real(at), before.real(at)))
}

#[test]
fn a_wrong_filter_and_a_changed_bit_are_both_named() {
    use crate::kernels::builtin::BuiltIn;
    use crate::kernels::gauss3d::tuning::FilterInput;

    let harness = |sigma: &str| {
        let kernel = FilterInput::read(&[("shape", "5x6"), ("sigma", sigma)].into_iter().collect()).unwrap();
        ArrayHarness::new(kernel, Some(crate::engine::measure::guarded::Side::Start)).unwrap()
    };
    let [right, wrong] = ["1", "2"].map(|sigma| harness(sigma).plan(&Config::default()).unwrap());
    let harness = &mut harness("1");
    let mut expected = Expected::new(harness).unwrap();
    assert_eq!(expected.verify(harness, &Config::from([("rows", 2)]), 8), Ok(()));

    let mut first = harness.output.bytes().to_vec();
    first[8 * size_of::<f32>()] ^= 1;
    let mut fault = |plan, first| {
        expected.check_run([&mut harness.input, &mut harness.output], plan, NAN_POISON, first).unwrap_err().detail
    };
    let (changed, wrong) = (fault(&right, Some(&first)), fault(&wrong, None));
    assert!(changed.starts_with("output[1, 2] is") && changed.ends_with("(1 element of 30)"), "{changed}");
    assert!(wrong.starts_with("output[0, 0] is") && wrong.ends_with("(30 elements of 30)"), "{wrong}");
}
