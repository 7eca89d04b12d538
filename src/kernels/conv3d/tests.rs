use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::direct::{ACCUMULATORS, MAX_UNROLL};
use super::*;
use crate::base::config::{Config, Named};
use crate::runtime::machine::Isa;
use crate::runtime::parallel::Schedule;
use crate::{Element, Mode};

const METHODS: [Method; 3] = [Method::Direct, Method::Separable, Method::Fft];

fn noise(len: usize, seed: u64) -> Vec<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..len).map(|_| rng.random_range(-0.25_f32..1.0).into()).collect()
}

fn outer(factors: &[Vec<f64>]) -> Vec<f64> {
    let times =
        |product: Vec<f64>, factor: &Vec<f64>| product.iter().flat_map(|a| factor.iter().map(move |b| a * b)).collect();
    factors.iter().fold(vec![1.0], times)
}

/// The result in `T`, or nothing if the method does not apply. It checks that nothing beside the output is touched.
fn convolved<T: Element>(builder: &Conv3dBuilder, method: Method, config: &Config, input: &[f64]) -> Option<Vec<f64>> {
    let plan = builder.clone().config(config.clone()).method(method).build_for::<T>();
    let plan = plan.inspect_err(|error| assert!(method == Method::Separable, "{error}")).ok()?;
    let input: Vec<T> = input.iter().map(|&value| T::from_real(value)).collect();
    let mut output = vec![T::from_real(77.0); input.len() + 67];
    plan.run(&input, &mut output[3..3 + input.len()]).unwrap();
    let result = output.drain(3..3 + input.len()).map(|value| value.to_real()).collect();
    assert!(output.iter().all(|value| value.to_real::<f64>() == 77.0), "wrote outside the output with {config}");
    Some(result)
}

/// Checks the error bound for inputs up to `largest`, and that NaN and the infinities are exactly the oracle's.
fn assert_right(builder: &Conv3dBuilder, double: bool, input: &[f64], output: &[f64], largest: impl Fn(f64) -> f64) {
    let problem = builder.problem(double).unwrap();
    for (index, &actual) in output.iter().enumerate() {
        let exact = oracle::voxel(&problem, &|index| input[index], index);
        let is_near = (actual - exact).abs() <= oracle::tolerance(&problem, largest(exact));
        let stored = if double { exact } else { (exact as f32).into() };
        assert!(
            is_near || actual == stored || actual.is_nan() && exact.is_nan(),
            "voxel {index} is {actual}, not {exact}"
        );
    }
}

fn bits(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| if value.is_nan() { 0 } else { value.to_bits() }).collect()
}

fn configs() -> impl Strategy<Value = Config> {
    let isas: Vec<Isa> = Isa::available().filter(|isa| isa.is_candidate()).collect();
    let loops = (select(isas), 1..=MAX_UNROLL, select(&ACCUMULATORS), any::<[bool; 2]>());
    let tasks = (1..200_usize, 1..30_usize, 1..12_usize, 1..40_usize, 1..5_usize, select(Schedule::NAMES));
    (loops, tasks).prop_map(
        |((isa, unroll, accumulators, [prefetch, stream]), (block, rows, planes, tile, threads, schedule))| {
            let text = format!(
                "isa={},unroll={unroll},accumulators={accumulators},prefetch={prefetch},stream={stream},block={block},\
             rows={rows},planes={planes},tile={tile},threads={threads},schedule={}",
                isa.name(),
                schedule.1
            );
            text.parse().unwrap()
        },
    )
}

/// A convolution and its number of voxels.
fn problems() -> impl Strategy<Value = (Conv3dBuilder, usize)> {
    let sizes = prop_oneof![
        3 => [(1..7_usize, 1..5_usize), (1..14, 1..10), (1..40, 1..6)],
        1 => [(1..2_usize, 1..2_usize), (1..20, 1..20), (1..50, 1..20)],
        1 => [(1..9_usize, 1..4_usize), (1..30, 1..5), (1..5, 1..2)],
        1 => [(1..2_usize, 1..2_usize), (1..3, 1..2), (150..400, 1..300)],
    ];
    let modes = prop::array::uniform3(select(Mode::NAMES).prop_map(|(mode, _)| mode));
    let weights = (any::<u64>(), any::<[bool; 4]>(), any::<[u16; 3]>());
    (sizes, modes, select(&[0.0, 0.0, 5.0, f64::NAN]), weights).prop_map(|(sizes, modes, cval, weights)| {
        let (seed, [is_separable, is_sparse, is_signed, correlates], shifts) = weights;
        let (shape, taps) = (sizes.map(|size| size.0), sizes.map(|size| size.1));
        let weight = |value: f64| {
            if is_sparse && (0.1..0.5).contains(&value) {
                0.0
            } else if is_signed {
                value
            } else {
                value.abs()
            }
        };
        let list = |len: usize| noise(len, seed ^ len as u64).into_iter().map(weight).collect::<Vec<_>>();
        let weights = if is_separable { outer(&taps.map(list)) } else { list(taps.iter().product()) };
        let origin = [0, 1, 2].map(|axis| (usize::from(shifts[axis]) % taps[axis]) as isize - taps[axis] as isize / 2);
        let builder = Conv3d::builder(shape, taps, &weights).origin(origin).mode(modes).cval(cval);
        (if correlates { builder.correlate() } else { builder }, shape.iter().product())
    })
}

const CASES: u32 = if cfg!(debug_assertions) { 64 } else { 1024 };

proptest! {
    #![proptest_config(ProptestConfig { cases: CASES, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_method_keeps_the_bound_and_the_direct_one_its_bits(
        (builder, voxels) in problems(),
        configs in [configs(), configs()],
        specials in prop::option::weighted(0.4, any::<[usize; 3]>()),
        double in prop::bool::weighted(0.3),
    ) {
        let mut input = noise(voxels, 1);
        for (at, special) in specials.into_iter().flatten().zip([f64::NAN, f64::INFINITY, f64::NEG_INFINITY]) {
            input[at % voxels] = special;
        }
        let run = if double { convolved::<f64> } else { convolved::<f32> };
        let portable = configs[1].clone().with("isa", "portable");
        for (method, config) in METHODS.map(|method| (method, &configs[0])).into_iter().chain([(Method::Direct, &portable)]) {
            run(&builder, method, config, &input).inspect(|output| assert_right(&builder, double, &input, output, |_| 1.0));
        }
        let [one, other] = configs.map(|config| bits(&run(&builder, Method::Direct, &config, &input).unwrap()));
        prop_assert!(one == other, "the bits differ");
    }
}

#[test]
fn the_weights_lie_where_scipy_puts_them() {
    let result = |builder: Conv3dBuilder| {
        convolved::<f64>(&builder, Method::Direct, &Config::default(), &[0.0, 0.0, 1.0, 0.0, 0.0, 0.0])
    };
    let even = || Conv3d::builder([6], [4], &[1.0, 2.0, 3.0, 4.0]);
    assert_eq!(result(even()).unwrap(), [1.0, 2.0, 3.0, 4.0, 0.0, 0.0]);
    assert_eq!(result(even().origin(-1)).unwrap(), [0.0, 1.0, 2.0, 3.0, 4.0, 0.0]);
    assert_eq!(result(even().correlate()).unwrap(), [0.0, 4.0, 3.0, 2.0, 1.0, 0.0]);
    assert_eq!(result(even().correlate().origin(1)).unwrap(), [1.0, 0.0, 4.0, 3.0, 2.0, 1.0]);
}

#[test]
fn a_huge_value_spoils_no_voxel_that_it_does_not_reach() {
    let builder = Conv3d::builder([40, 50], [5, 6], &noise(30, 2));
    for huge in [f64::from(f32::MIN), 1e30, 1e12, -32768.0] {
        for (background, region) in [(1.0, 777..778), (1.0, 0..1700), (0.0, 777..778)] {
            let mut input: Vec<f64> = noise(2000, 3).into_iter().map(|value| value * background).collect();
            input[region].fill(f64::from(huge as f32));
            for tile in [1, 64] {
                let output = convolved::<f32>(&builder, Method::Fft, &Config::from([("tile", tile)]), &input).unwrap();
                assert_right(
                    &builder,
                    false,
                    &input,
                    &output,
                    |exact| if exact.abs() < 30.0 { 1.0 } else { huge.abs() },
                );
            }
        }
    }
}

#[test]
fn values_that_fade_into_an_empty_background_go_through_the_transform_and_leave_it_empty() {
    let builder = Conv3d::builder([60, 50], [5, 6], &noise(30, 2));
    let fading =
        |(index, value): (usize, f64)| if index < 2500 { value * 0.3_f64.powi(index as i32 / 50) } else { 0.0 };
    let input: Vec<f64> = noise(3000, 3).into_iter().enumerate().map(fading).collect();
    let config = Config::from([("tile", 64)]);
    let [direct, fft] =
        [Method::Direct, Method::Fft].map(|method| convolved::<f32>(&builder, method, &config, &input).unwrap());
    assert_right(&builder, false, &input, &fft, |_| 1.0);
    assert!(direct[..500] != fft[..500] && fft[2700..] == [0.0; 300]);
}

#[test]
fn a_gaussian_with_negligible_corners_is_separable_and_lets_nothing_through_them() {
    let bell: Vec<f64> = (-7..=7).map(|at: i32| (-0.5 * f64::from(at * at)).exp()).collect();
    let builder = Conv3d::builder([20, 20], [15, 15], &outer(&[bell.clone(), bell]));
    assert!(!builder.problem(false).unwrap().factors.unwrap().suit_any_input);
    for special in [0.5, f64::NAN, f32::MIN.into()] {
        let mut input = noise(400, 1);
        input[210] = special;
        let output = convolved::<f32>(&builder, Method::Separable, &Config::default(), &input).unwrap();
        assert_right(&builder, false, &input, &output, |exact| if exact.abs() < 30.0 { 1.0 } else { special.abs() });
    }
}

#[test]
fn the_bound_holds_at_both_ends_of_the_range() {
    let second_difference = outer(&[vec![1.0, 2.0, 1.0], vec![3.0, -6.0, 3.0]]);
    for weights in [vec![1.0 / 9.0; 9], second_difference] {
        let builder = Conv3d::builder([9, 40], [3, 3], &weights);
        for (level, method) in
            [f32::MIN, 1e20, 1e-37, 1e-42].into_iter().flat_map(|level| METHODS.map(|method| (level, method)))
        {
            let input = vec![f64::from(level); 360];
            let output = convolved::<f32>(&builder, method, &Config::default(), &input).unwrap();
            assert_right(&builder, false, &input, &output, |_| input[0].abs());
        }
    }
}

#[test]
fn a_long_sum_of_equal_terms_keeps_the_bound() {
    let builder = Conv3d::builder([3], [200_001], &vec![0.1; 200_001]);
    for method in METHODS {
        let input = [f64::from(0.7_f32); 3];
        assert_right(
            &builder,
            false,
            &input,
            &convolved::<f32>(&builder, method, &Config::default(), &input).unwrap(),
            |_| 0.7,
        );
    }
}

#[test]
fn weights_are_skipped_as_in_scipy_unless_all_are_tiny() {
    let centre = |weights: [f64; 3]| {
        convolved::<f64>(
            &Conv3d::builder([3], [3], &weights),
            Method::Direct,
            &Config::default(),
            &[f64::NAN, 2.0, 3.0],
        )
        .unwrap()[1]
    };
    assert_eq!([centre([1.0, 1.0, 0.0]), centre([1.0, 1.0, 2e-16]), centre([0.0, 1e-20, 0.0])], [5.0, 5.0, 2e-20]);
    assert!(centre([1.0, 1.0, 3e-16]).is_nan());
    assert_eq!(centre([0.0; 3]), 0.0);
}

#[test]
fn the_heuristic_picks_the_method_that_suits_the_weights() {
    let method = |taps: usize, weights: &[f64]| {
        Conv3d::builder([200; 3], [taps; 3], weights).config(Config::default()).build().unwrap().method()
    };
    let bell: Vec<f64> = (-4..=4).map(|at: i32| (-0.1 * f64::from(at * at)).exp()).collect();
    let slope = bell.iter().zip(-4..=4).map(|(bell, at)| bell * f64::from(at)).collect();
    let rounded: Vec<f64> =
        outer(&[slope, bell.clone(), bell]).into_iter().map(|weight| (weight as f32).into()).collect();
    assert_eq!([method(3, &noise(27, 1)), method(9, &rounded), method(21, &noise(9261, 1))], METHODS);
    // Rounding to `f32` is too coarse for the bound of `f64`.
    assert!(Conv3d::builder([200; 3], [9; 3], &rounded).problem(true).unwrap().factors.is_none());
}

#[test]
fn whole_weights_give_whole_results_by_the_direct_and_the_separable_method() {
    let binomial = vec![1.0, 4.0, 6.0, 4.0, 1.0];
    let builder = Conv3d::builder([6, 7, 20], [5, 3, 5], &outer(&[binomial.clone(), vec![3.0; 3], binomial]));
    let input: Vec<f64> = noise(840, 4).into_iter().map(|value| (value * 100.0).round()).collect();
    for method in [Method::Direct, Method::Separable] {
        assert_right(
            &builder,
            false,
            &input,
            &convolved::<f32>(&builder, method, &Config::default(), &input).unwrap(),
            |_| 0.0,
        );
        let floats = convolved::<f32>(&builder, method, &Config::default(), &input).unwrap();
        let saturated = floats.iter().map(|&value| f64::from(value as i16));
        assert!(saturated.eq(convolved::<i16>(&builder, method, &Config::default(), &input).unwrap()));
    }
}

#[test]
fn an_empty_volume_is_no_error() {
    for (shape, method) in
        [[0, 3, 4], [3, 0, 1], [3, 4, 0]].into_iter().flat_map(|shape| METHODS.map(|method| (shape, method)))
    {
        let builder = Conv3d::builder(shape, [2, 2, 1], &[1.0; 4]);
        assert_eq!(convolved::<f32>(&builder, method, &Config::default(), &[]), Some(Vec::new()));
    }
}

#[test]
fn an_entry_of_another_method_is_not_near() {
    use crate::runtime::cache::Subject;

    let deep = |taps: usize| {
        let weights: Vec<_> = (0..taps * 49).map(|index| 1.0 + (index * index % 101) as f64).collect();
        Conv3d::builder([200; 3], [taps, 7, 7], &weights).problem(false).unwrap()
    };
    // The steps are small, because where the FFT takes over depends on the width of the vectors.
    let mut reasons = (3..100).filter_map(|taps| deep(taps).distance(&deep(taps + 1).key()).err());
    assert_eq!(reasons.next().as_deref(), Some("its usual method is fft, not direct"));
}

#[test]
fn bad_descriptions_are_named() {
    let square = |weights: &[f64]| Conv3d::builder([5, 5], [2, 2], weights);
    let refusals = [
        (Conv3d::builder([5; 4], [1; 4], &[1.0]), "takes 1 to 3"),
        (Conv3d::builder([5, 5], [3], &[1.0; 3]), "the volume has 2 axes, and the weights have shape 3"),
        (Conv3d::builder([5, 5], [0, 3], &[0.0; 0]), "the weights are empty"),
        (Conv3d::builder([5, 5], [1 << 30, 1 << 30], &[1.0]), "above the limit"),
        (square(&[1.0; 3]), "has 3 values, and shape 2x2 has 4"),
        (square(&[1.0, f64::NAN, 1.0, 1.0]), "must be finite"),
        (square(&[1e30; 4]), "needs f64"),
        (square(&[1.0; 4]).origin(1), "from -1 to 0"),
        (square(&[1.0; 4]).origin([0, 0, 0]), "origin has 3 values"),
        (square(&[1.0; 4]).cval(1e39), "too large for f32"),
        (square(&[1.0, 0.0, 0.0, 1.0]).method(Method::Separable), "one axis at a time"),
        (square(&[1.0; 4]).config(Config::from([("unroll", 8)])), "from 1 to 7"),
    ];
    for (builder, words) in refusals {
        let message = builder.build().unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let plan = square(&[1.0; 4]).build().unwrap();
    assert!(plan.run(&[0.0; 25], &mut [0.0; 24]).unwrap_err().to_string().contains("the output has 24 values"));
}

#[cfg(feature = "tuner")]
#[test]
fn an_entry_serves_weights_of_its_own_kind_and_about_its_size() {
    use crate::Source;
    use crate::runtime::cache::{Cache, Entry, Subject};

    let folder = tempfile::tempdir().unwrap();
    let builder =
        |side: usize, taps: usize, weights: &[f64]| Conv3d::builder([side; 3], [taps; 3], weights).cache(folder.path());
    let (problem, config) =
        (builder(40, 5, &noise(125, 1)).problem(false).unwrap().key(), "method=fft,unroll=3".parse().unwrap());
    let cpus = crate::runtime::machine::Allowance::current(None).cpus;
    let entry = Entry { kernel: KERNEL.into(), revision: "1".into(), problem, cpus, config, ..Entry::default() };
    Cache::locate(Some(folder.path())).store(&entry).unwrap();
    let found = |builder: Conv3dBuilder| builder.build().map(|plan| (plan.origin().source(), plan.method())).unwrap();
    assert_eq!(found(builder(40, 5, &noise(125, 2))), (Source::Tuned, Method::Fft));
    assert_eq!(found(builder(50, 5, &noise(125, 2))), (Source::Nearest, Method::Fft));
    assert_eq!(found(builder(40, 5, &[1.0; 125])), (Source::Default, Method::Separable));
    assert_eq!(found(builder(40, 3, &noise(27, 2))), (Source::Default, Method::Direct));
    assert_eq!(found(builder(40, 5, &noise(125, 2)).method(Method::Direct)), (Source::Given, Method::Direct));
}
