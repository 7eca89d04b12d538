use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::columns::UNROLLS;
use super::problem::Problem;
use super::*;
use crate::base::config::{Config, Named};
use crate::kernels::volume::Sealed;
use crate::runtime::machine::Isa;
use crate::{Element, Number, op};

/// The results along axis 1 of `values`, which are converted to `T` first.
fn reduced<O, T>(operation: O, shape: [usize; 3], skips_nan: bool, config: &Config, values: &[f64]) -> Vec<f64>
where
    O: AxisOperation<Output<T>: Element>,
    T: Number + Element,
{
    let builder = AxisReduction::builder(operation, shape, 1).config(config.clone());
    let plan = if skips_nan { builder.skip_nan() } else { builder }.build_for::<T>().unwrap();
    let mut results = vec![Sealed::from_real(77.0); shape[0] * shape[2]];
    plan.run(&values.iter().map(|&value| T::from_real(value)).collect::<Vec<_>>(), &mut results).unwrap();
    results.into_iter().map(Sealed::to_real).collect()
}

fn check<O, T>(operation: O, shape: [usize; 3], skips_nan: bool, configs: &[Config; 2], values: &[f64])
where
    O: AxisOperation<Output<T>: Element>,
    T: Number + Element,
{
    let values: Vec<f64> = values.iter().map(|&value| T::from_real(value).to_real()).collect();
    let [one, other] = configs.each_ref().map(|config| reduced::<O, T>(operation, shape, skips_nan, config, &values));
    assert!(one.iter().zip(&other).all(|(one, other)| one.to_bits() == other.to_bits()), "the bits differ");
    let problem = Problem::new(O::OP, skips_nan, T::DTYPE, &shape, 1).unwrap();
    for (index, actual) in one.into_iter().enumerate() {
        let exact = oracle::result(&problem, &|index| values[index], index);
        let tolerance = oracle::tolerance(&problem, 1000.0 * shape[1] as f64);
        let is_near = tolerance > 0.0 && (actual - exact).abs() <= tolerance;
        assert!(
            is_near || actual.to_bits() == exact.to_bits() || actual.is_nan() && exact.is_nan(),
            "{problem:?}: result {index} is {actual}, not {exact}"
        );
    }
}

fn configs() -> impl Strategy<Value = Config> {
    let isas = select(Isa::available().collect::<Vec<_>>());
    (isas, select(&UNROLLS), 256..400_usize, 0..16_u32, 1..5_usize).prop_map(
        |(isa, unroll, columns, block, threads)| {
            format!("isa={},unroll={unroll},columns={columns},block={},threads={threads}", isa.name(), 1 << block)
                .parse()
                .unwrap()
        },
    )
}

const CASES: u32 = if cfg!(debug_assertions) { 96 } else { 2048 };

proptest! {
    #![proptest_config(ProptestConfig { cases: CASES, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_configuration_matches_the_oracle_and_any_other_bit_for_bit(
        shape in prop_oneof![
            [1..300_usize, 1..30_usize, 1..4_usize],
            [1..4_usize, 1..300_usize, 1..40_usize],
            [1..3_usize, 1..10_usize, 200..900_usize],
            [1..2_usize, 250..700_usize, 129..300_usize],
            [1..2_usize, 60_000..140_000_usize, 1..3_usize],
        ],
        configs in [configs(), configs()],
        (operation, dtype, skips_nan, rarity) in (0..4, 0..4, any::<bool>(), select(&[2, 100, u32::MAX])),
    ) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let specials = if dtype < 2 { [f64::NAN, f64::NAN, 0.0, -0.0, f64::INFINITY] } else { [0.0; 5] };
        let value = |_| if rng.random_ratio(1, rarity) { specials[rng.random_range(0..5)] } else { rng.random_range(-1000.0..1000.0) };
        let values: Vec<f64> = (0..shape.iter().product()).map(value).collect();
        macro_rules! each_type {
            ($operation:expr) => {
                [check::<_, f32>, check::<_, f64>, check::<_, i32>, check::<_, i64>][dtype as usize]($operation, shape, skips_nan, &configs, &values)
            };
        }
        match operation {
            0 => each_type!(op::Sum),
            1 => each_type!(op::Mean),
            2 => each_type!(op::Min),
            _ => each_type!(op::Max),
        }
    }
}

#[test]
fn cutting_the_axis_among_threads_changes_no_bit() {
    let configs = ["threads=1", "threads=2,block=1"].map(|text| text.parse().unwrap());
    for shape in [[1, 70_001, 1], [1, 40_001, 2], [2, 1100, 100], [1, 700, 200]] {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
        let values: Vec<f64> = (0..shape.iter().product()).map(|_| rng.random_range(-1000.0..1000.0)).collect();
        [false, true].into_iter().for_each(|skips_nan| check::<_, f64>(op::Sum, shape, skips_nan, &configs, &values));
    }
}

#[test]
fn narrow_and_unsigned_integers_are_right_over_their_whole_range() {
    fn each_operation<T>(limit: f64)
    where
        T: Number<Total: Element, Mean: Element> + Element,
    {
        let configs = ["isa=portable", "threads=3,block=1"].map(|text| text.parse().unwrap());
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
        for shape in [[9, 3, 2], [2, 300, 1], [1, 130, 70], [1, 600, 3]] {
            // Half of the values are saturated, and few have enough digits to be rounded in a sum.
            let values: Vec<_> =
                (0..shape.iter().product()).map(|_| rng.random_range(-256..256) as f64 / 128.0 * limit).collect();
            check::<_, T>(op::Min, shape, false, &configs, &values);
            check::<_, T>(op::Max, shape, false, &configs, &values);
            let values: Vec<_> = values.iter().map(|value| value.clamp(-1e10, 1e10)).collect();
            check::<_, T>(op::Sum, shape, false, &configs, &values);
            check::<_, T>(op::Mean, shape, false, &configs, &values);
        }
    }
    each_operation::<u8>(256.0);
    each_operation::<i8>(128.0);
    each_operation::<u16>(65_536.0);
    each_operation::<i16>(32_768.0);
    each_operation::<u32>(u32::MAX.into());
    each_operation::<u64>(u64::MAX as f64);
}

#[test]
fn a_long_column_keeps_its_accuracy() {
    let (len, tenth) = (1 << 19, f64::from(0.1_f32));
    let sums = reduced::<_, f32>(op::Sum, [1, len, 2], false, &Config::default(), &vec![tenth; 2 * len]);
    assert!(sums.iter().all(|sum| (sum / (tenth * len as f64) - 1.0).abs() <= 4.3e-6), "{sums:?}");
}

#[test]
fn zeros_have_an_order_and_a_sum_is_never_minus_zero() {
    for inner in [1, 40] {
        let values = [vec![0.0; 30 * inner], vec![-0.0; 30 * inner]].concat();
        let (shape, config) = ([1, 60, inner], Config::default());
        assert!(reduced::<_, f32>(op::Min, shape, false, &config, &values)[0].is_sign_negative());
        assert!(reduced::<_, f64>(op::Max, shape, true, &config, &values)[0].is_sign_positive());
        assert!(
            reduced::<_, f32>(op::Sum, [1, 30, inner], false, &config, &values[30 * inner..])[0].is_sign_positive()
        );
    }
}

#[test]
fn a_result_in_range_survives_an_overflow_on_the_way() {
    fn check<T: Number<Total: Element, Mean: Element> + Element>(most: f64) {
        for (inner, len) in [(1, 2), (1, 64), (3, 2), (300, 400)] {
            let rows =
                [vec![most; len * inner], vec![-most; len * inner], vec![5.0; inner], vec![f64::NAN; inner]].concat();
            let config = Config::from([("threads", 2), ("block", 1)]);
            assert_eq!(
                reduced::<_, T>(op::Sum, [1, 2 * len + 1, inner], false, &config, &rows[..rows.len() - inner]),
                vec![5.0; inner]
            );
            assert_eq!(reduced::<_, T>(op::Sum, [1, 2 * len + 2, inner], true, &config, &rows), vec![5.0; inner]);
            assert!(reduced::<_, T>(op::Sum, [1, 2 * len + 2, inner], false, &config, &rows)[0].is_nan());
            assert_eq!(
                reduced::<_, T>(op::Sum, [1, len, inner], false, &config, &rows[..len * inner])[0],
                f64::INFINITY
            );
            assert_eq!(reduced::<_, T>(op::Mean, [1, len, inner], true, &config, &rows[..len * inner])[0], most);
        }
    }
    check::<f32>(2_f64.powi(127));
    check::<f64>(2_f64.powi(1023));
}

#[test]
fn integers_widen_and_a_mean_does_not_wrap() {
    let config = Config::default();
    assert_eq!(reduced::<_, i32>(op::Sum, [1, 2, 1], false, &config, &[2e9; 2]), [4e9]);
    assert_eq!(reduced::<_, i64>(op::Mean, [1, 100, 1], false, &config, &[9e18; 100]), [9e18]);
}

#[test]
fn empty_axes_have_numpys_results_and_bad_arguments_are_named() {
    for inner in [1, 3, 300] {
        assert_eq!(reduced::<_, f32>(op::Sum, [2, 0, inner], false, &Config::default(), &[]), vec![0.0; 2 * inner]);
        assert!(reduced::<_, f32>(op::Mean, [2, 0, inner], false, &Config::default(), &[])[0].is_nan());
    }
    assert_eq!(reduced::<_, f32>(op::Max, [2, 5, 0], false, &Config::default(), &[]), [0.0; 0]);
    let refusal =
        |shape: &[usize], axis: usize| AxisReduction::builder(op::Max, shape, axis).build().unwrap_err().to_string();
    assert!(
        refusal(&[2, 0], 1).contains("the axis is empty") && refusal(&[2, 3], 2).contains("axis 2 is out of range")
    );
    assert!(refusal(&[usize::MAX, 2], 0).contains("more values than memory"));
    let plan = AxisReduction::builder(op::Sum, [2, 3], 0).build().unwrap();
    assert!(plan.run(&[0.0; 6], &mut [0.0; 2]).unwrap_err().to_string().contains("6 values to 3"));
}
