//! The kernel's arrays, and the checks that each variant must pass before it is timed.

use std::time::Duration;

use super::strict::{Expected, MAX_ORACLE_STEPS};
use super::values::{Array, SMALLEST, Values};
use super::{ArrayKernel, Plan};
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::engine::measure::guarded::Side;
use crate::engine::measure::strict::{Dump, NAN_POISON, Strictness, coordinates};
use crate::engine::measure::{Failure, Floor, Harness, Kernel};
use crate::kernels::volume::shape_text;
use crate::runtime::machine::Allowance;
use crate::runtime::parallel::SPIN_TIME;

/// The oracle checks up to `SPOTS` results of a large array, in about `SPOT_STEPS` steps in all.
const SPOTS: usize = 64;
const SPOT_STEPS: f64 = 4e6;
/// The filters rescale input with magnitudes above this, so such input would give untypical times.
const LARGEST: f64 = 1e30;

pub(crate) struct ArrayHarness<K> {
    pub kernel: K,
    pub(super) allowance: Allowance,
    pub input: Array,
    pub output: Array,
    /// The default's output. It is made when first needed, since a process that only times has no use for it.
    reference: Option<Array>,
    /// What `verify` compares with, made when first needed.
    pub(super) expected: Option<Expected>,
    /// Whether the last run must have given the reference's bits.
    has_default_bits: bool,
}

impl<K: ArrayKernel> ArrayHarness<K> {
    pub(crate) fn new(kernel: K, guard: Option<Side>) -> Result<Self> {
        let [input, output] = kernel.arrays();
        let (mut input, output) = (Array::new("the input", input, guard)?, Array::new("the output", output, guard)?);
        input.load(&kernel)?;
        // Replace zeros, which any kernel gets right, and huge values, which hide errors, with random data.
        if kernel.file().is_some() && !(SMALLEST * 2.0..LARGEST).contains(&input.values().largest()) {
            input.fill_randomly();
        }
        let allowance = Allowance::current(None);
        Ok(Self { kernel, allowance, input, output, reference: None, expected: None, has_default_bits: true })
    }

    /// Like `check`, for an algorithm that rounds differently. It allows twice the oracle's error bound.
    pub(crate) fn check_approximately(&mut self) -> Result<(), Failure> {
        let reference = self.reference.take().map_or_else(|| self.make_reference(), Ok).map_err(Failure::wrong)?;
        let (tolerance, reference) = (self.tolerance_of_reference(), self.reference.insert(reference).values());
        let expected = (0..reference.len()).map(|index| (index, reference.real(index)));
        compare(expected, self.output.values(), tolerance).map_err(Failure::wrong)
    }

    /// How far two right results may be apart. Whole numbers may each have been rounded the other way.
    pub(super) fn tolerance_of_reference(&mut self) -> f64 {
        2.0 * self.kernel.tolerance(self.input.values().largest()) + f64::from(!self.output.dtype.is_float())
    }

    pub(super) fn plan(&self, config: &Config) -> Result<Plan> {
        self.kernel.plan(config, self.input.dtype, &self.allowance)
    }

    /// The default's output.
    pub(super) fn make_reference(&mut self) -> Result<Array> {
        let mut reference = Array::new("the reference", (self.output.shape.clone(), self.output.dtype), None)?;
        (self.plan(&Config::default())?.run)(self.input.bytes(), reference.bytes())?;
        check_with_oracle(&self.kernel, self.input.values(), reference.values(), SPOT_STEPS)?;
        Ok(reference)
    }
}

/// Checks all of the output if that takes no more than `most_steps`, and otherwise some spots.
fn check_with_oracle<K: ArrayKernel>(kernel: &K, input: Values, output: Values, most_steps: f64) -> Result<()> {
    let ([steps_of_one, steps_of_all], tolerance) = (kernel.oracle_steps(), kernel.tolerance(input.largest()));
    if steps_of_all <= most_steps {
        return compare(kernel.all_exact(&input.reals()).into_iter().enumerate(), output, tolerance);
    }
    // Steps of the golden ratio spread the spots over many different rows and columns.
    let spots = (0..((SPOT_STEPS / steps_of_one) as usize).clamp(2, SPOTS))
        .map(|spot| ((spot as f64 * 0.618_033_988_75).fract() * output.len() as f64) as usize);
    let spots: Vec<_> = spots.chain([output.len() - 1]).collect();
    compare(spots.iter().copied().zip(kernel.exact(&|index| input.real(index), &spots)), output, tolerance)
}

impl<K: ArrayKernel> Kernel for ArrayHarness<K> {
    type Variant = Plan;

    fn build(&mut self, config: &Config) -> Result<Plan, Failure> {
        self.plan(config).map_err(Failure::build)
    }

    fn poison(&mut self) {
        self.output.bytes().fill(NAN_POISON);
    }

    /// The other threads go to sleep, so that every variant pays for waking them.
    fn prepare(&mut self) {
        std::thread::sleep(2 * SPIN_TIME);
    }

    fn run(&mut self, plan: &Plan) -> Result<Option<Duration>, Failure> {
        self.has_default_bits = plan.has_default_bits;
        (plan.run)(self.input.bytes(), self.output.bytes()).map(|()| None).map_err(Failure::crashed)
    }

    fn check(&mut self) -> Result<(), Failure> {
        if !self.has_default_bits {
            return self.check_approximately();
        }
        let reference = self.reference.take().map_or_else(|| self.make_reference(), Ok).map_err(Failure::wrong)?;
        let (expected, actual) = (self.reference.insert(reference).values(), self.output.values());
        if expected.bytes == actual.bytes {
            return Ok(());
        }
        // Which NaN comes out depends on the order of an instruction's operands.
        let same = |&at: &usize| {
            expected.element(at) == actual.element(at) || is_computed_nan(expected, at) && is_computed_nan(actual, at)
        };
        let Some(at) = (0..actual.len()).find(|at| !same(at)) else { return Ok(()) };
        Err(Failure::wrong(mismatch(actual, at, expected.real(at))))
    }

    fn check_elsewhere(&mut self, config: &Config) -> Result<(), Failure> {
        for other in self.kernel.awkward() {
            let mut other = Self::new(other, None).map_err(Failure::wrong)?;
            let plan = other.build(config)?;
            other.poison();
            other.run(&plan)?;
            check_with_oracle(&other.kernel, other.input.values(), other.output.values(), MAX_ORACLE_STEPS)
                .map_err(Failure::wrong)?;
        }
        Ok(())
    }
}

impl<K: ArrayKernel> Harness for ArrayHarness<K> {
    fn floor(&mut self) -> Option<Result<Floor, Failure>> {
        self.kernel.floor(self.input.bytes(), self.output.bytes()).map(Ok)
    }

    fn verify_strictly(&mut self, config: &Config, strictness: Strictness) -> Result<(), Failure> {
        self.with_expected(|harness, expected| expected.verify(harness, config, strictness.runs))
            .map_err(Failure::wrong)?
    }

    fn dump(&mut self, dump: &mut Dump) -> Result<()> {
        self.with_expected(|harness, expected| expected.dump(harness.output.values(), dump))?
    }
}

fn is_computed_nan(values: Values, index: usize) -> bool {
    values.real(index).is_nan() && values.element(index).iter().any(|&byte| byte != NAN_POISON)
}

fn compare(mut expected: impl Iterator<Item = (usize, f64)>, output: Values, tolerance: f64) -> Result<()> {
    let wrong = expected.find(|&(index, expected)| !output.agrees(index, expected, tolerance));
    wrong.map_or(Ok(()), |(index, expected)| Err(mismatch(output, index, expected)))
}

fn mismatch(output: Values, index: usize, expected: f64) -> Error {
    let (shape, actual) = (output.shape, output.real(index));
    let place = coordinates(shape, index);
    Error::failed(format!("voxel ({place}) of {} is {actual:?}, not {expected:?}", shape_text(shape)))
}

#[test]
fn an_unwritten_output_and_one_wrong_bit_are_both_caught() {
    use crate::kernels::builtin::BuiltIn;
    use crate::kernels::gauss3d::tuning::FilterInput;

    let kernel = FilterInput::read(&[("shape", "4x5x6")].into_iter().collect()).unwrap();
    let (mut harness, config) = (ArrayHarness::new(kernel, None).unwrap(), Config::from([("unroll", 2)]));
    let variant = harness.build(&config).unwrap();
    harness.run(&variant).unwrap();
    assert_eq!((harness.check(), harness.check_elsewhere(&config)), (Ok(()), Ok(())));
    bytemuck::cast_slice_mut::<u8, u32>(harness.output.bytes())[37] += 1;
    assert!(harness.check().unwrap_err().detail.starts_with("voxel (1, 1, 1) of 4x5x6 is"));
    assert_eq!(harness.check_approximately(), Ok(()));
    harness.poison();
    for outcome in [harness.check(), harness.check_approximately()] {
        assert!(outcome.unwrap_err().detail.starts_with("voxel (0, 0, 0) of 4x5x6 is NaN"));
    }
}
