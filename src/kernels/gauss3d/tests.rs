use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::oracle::Oracle;
use super::passes::{ACCUMULATORS, UNROLLS, X_ACCUMULATORS};
use super::scratch::BufferOptions;
use super::*;
use crate::base::config::{Config, Named};
use crate::runtime::machine::Isa;
use crate::runtime::parallel::Schedule;
use crate::{Element, Mode};

pub(super) const MODES: [Mode; 5] = [Mode::Reflect, Mode::Mirror, Mode::Nearest, Mode::Wrap, Mode::Constant];

pub(super) fn noise(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..len).map(|_| rng.random_range(-0.25..1.0)).collect()
}

/// A plan with poisoned scratch memory, and buffers so small that a small volume needs several slabs and stages.
pub(super) fn stressed<T: Element>(filter: &Gauss3dBuilder, config: &Config) -> Gauss3d<T> {
    let mut plan = filter.clone().config(config.clone()).build_for::<T>().unwrap();
    for stage in &mut plan.engine.stages {
        stage.pipeline.buffers = BufferOptions { slab_bytes: 2 << 10, staged_bytes: 2 << 10, poison: true };
    }
    plan
}

/// Runs between buffers that start `offset` values in, and checks that nothing beside the output is touched.
pub(super) fn filtered<T: Element>(filter: &Gauss3dBuilder, config: &Config, input: &[T], offset: usize) -> Vec<T> {
    let mark = T::from_real(77.0_f32);
    let padded = [&vec![T::from_real(f32::NAN); offset], input, &[T::from_real(f32::NAN); 64]].concat();
    let mut output = vec![mark; padded.len()];
    let inside = offset..offset + input.len();
    stressed(filter, config).run(&padded[inside.clone()], &mut output[inside.clone()]).unwrap();
    let result = output.drain(inside).collect();
    assert!(output.iter().all(|value| bits(&[*value]) == bits(&[mark])), "wrote outside the output with {config}");
    result
}

pub(super) fn bits<T: Element>(values: &[T]) -> &[u8] {
    bytemuck::cast_slice(values)
}

fn assert_matches_oracle<T: Element>(filter: &Gauss3dBuilder, input: &[T], output: &[T]) {
    let problem = filter.problem(size_of::<T>() == 8).unwrap();
    let (oracle, input) = (Oracle::new(&problem), input.iter().map(|value| value.to_real::<f64>()).collect::<Vec<_>>());
    let tolerance = oracle.tolerance(input.iter().fold(0.0, |largest, value| value.abs().max(largest)));
    for (index, (expected, actual)) in oracle.volume(&input).into_iter().zip(output).enumerate() {
        let actual: f64 = actual.to_real();
        assert!((expected - actual).abs() <= tolerance, "voxel {index} is {actual}, not {expected}, for {problem:?}");
    }
}

pub(super) fn each_isa() -> impl Iterator<Item = Config> {
    Isa::available().map(|isa| Config::default().with("isa", isa.name()))
}

pub(super) fn configs() -> impl Strategy<Value = Config> {
    let isas: Vec<Isa> = Isa::available().filter(|isa| isa.is_candidate()).collect();
    let loops = (select(isas), select(&UNROLLS), select(&ACCUMULATORS), select(&X_ACCUMULATORS));
    let tiles = (1..200_usize, 1..40_usize, 1..20_usize, select(&[1, 200, 4096]), any::<[bool; 4]>());
    (loops, tiles, 1..6_usize, select(Schedule::NAMES)).prop_map(|(loops, tiles, threads, schedule)| {
        let (
            (isa, unroll, accumulators, x_accumulators),
            (block, rows, planes, columns, [stage, prefetch, lookahead, stream]),
        ) = (loops, tiles);
        let text = format!(
            "isa={},unroll={unroll},accumulators={accumulators},x_accumulators={x_accumulators},block={block},\
             rows={rows},planes={planes},columns={columns},lookahead={lookahead},\
             stage={stage},prefetch={prefetch},stream={stream},threads={threads},schedule={}",
            isa.name(),
            schedule.1
        );
        text.parse().unwrap()
    })
}

/// A filter and its number of voxels.
fn filters() -> impl Strategy<Value = (Gauss3dBuilder, usize)> {
    let shapes = prop_oneof![
        4 => (1..24_usize, 1..24_usize, 1..90_usize).prop_map(<[usize; 3]>::from),
        1 => (1..70_usize, 1..70_usize, 1..4_usize).prop_map(<[usize; 3]>::from),
        1 => (1..3_usize, 1..4_usize, 2040..9000_usize).prop_map(<[usize; 3]>::from),
    ];
    let sigmas = prop::array::uniform3(prop_oneof![1 => Just(0.0), 6 => 0.1..4.5, 1 => 4.5..12.0]);
    let orders = prop::array::uniform3(prop_oneof![8 => Just(0), 1 => 1..4_usize]);
    let taps = prop::option::weighted(0.15, (0..3_usize, 0..20_usize, any::<u64>()));
    (shapes, sigmas, orders, prop::array::uniform3(select(&MODES)), select(&[0.0, 5.0]), taps).prop_map(
        |(shape, sigma, order, mode, cval, taps)| {
            let mut filter = Gauss3d::builder(shape).sigma(sigma).order(order).mode(mode).cval(cval);
            if let Some((axis, radius, seed)) = taps {
                filter = filter.taps(axis, noise(2 * radius + 1, seed).into_iter().map(f64::from).collect::<Vec<_>>());
            }
            (filter, shape.iter().product())
        },
    )
}

pub(super) fn check_any_two<T: Element>(filter: &Gauss3dBuilder, input: &[T], configs: &[Config; 2], offset: usize) {
    let output = filtered(filter, &configs[0], input, offset);
    assert_matches_oracle(filter, input, &output);
    assert!(bits(&output) == bits(&filtered(filter, &configs[1], input, 0)), "the bits differ");
    let mut in_place = input.to_vec();
    stressed(filter, &configs[1]).run_in_place(&mut in_place).unwrap();
    assert!(bits(&output) == bits(&in_place), "in place, the bits differ");
    let portable = configs[0].clone().with("isa", "portable");
    assert_matches_oracle(filter, input, &filtered(filter, &portable, input, offset));
}

pub(super) const CASES: u32 = if cfg!(debug_assertions) { 96 } else { 256 };

proptest! {
    #![proptest_config(ProptestConfig { cases: CASES, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_configuration_matches_the_oracle_and_any_other_bit_for_bit(
        (filter, voxels) in filters(), configs in [configs(), configs()], offset in 0..17_usize, double in prop::bool::weighted(0.3),
    ) {
        let input = noise(voxels, 1);
        if double {
            check_any_two(&filter, &input.into_iter().map(f64::from).collect::<Vec<_>>(), &configs, offset);
        } else {
            check_any_two(&filter, &input, &configs, offset);
        }
    }

    #[test]
    fn integers_are_the_float_result_rounded_and_saturated_once((filter, voxels) in filters(), config in configs()) {
        let input: Vec<i16> = noise(voxels, 2).into_iter().map(|value| (value * 400.0) as i16).collect();
        let floats = filtered(&filter, &config, &input.iter().map(|&value| f32::from(value)).collect::<Vec<_>>(), 0);
        let mut bytes = vec![0_u8; voxels];
        stressed::<f32>(&filter, &config).run_converting(&input, &mut bytes)?;
        prop_assert!(floats.iter().map(|value| value.round_ties_even() as u8).eq(bytes));
        prop_assert!(floats.iter().map(|value| value.round_ties_even() as i16).eq(filtered(&filter, &config, &input, 3)));
    }
}

#[test]
fn every_compiled_variant_gives_the_same_bits() {
    fn check<T: Element>(radius: usize) {
        let shape = [radius + 2, 70];
        let input: Vec<T> = noise(shape[0] * shape[1], 3).into_iter().map(T::from_real).collect();
        let filter = Gauss3d::builder(shape).sigma(radius as f64 / 3.0).radius(radius).max_threads(1);
        let fused = filtered(&filter, &Config::default(), &input, 0);
        for (isa, config) in Isa::available().zip(each_isa()) {
            let expected = if isa.is_candidate() { &fused } else { &filtered(&filter, &config, &input, 0) };
            assert_matches_oracle(&filter, &input, expected);
            for (unroll, choice) in UNROLLS.into_iter().flat_map(|unroll| [0, 1, 2, 3].map(|choice| (unroll, choice))) {
                let config = config.clone().with("unroll", unroll).with("accumulators", ACCUMULATORS[choice]);
                let config = config.with("x_accumulators", X_ACCUMULATORS[choice]).with("stream", unroll > 4);
                assert!(bits(expected) == bits(&filtered(&filter, &config, &input, 1)), "radius {radius}, {config}");
            }
        }
    }
    for radius in (1..=17).chain([32, 45]) {
        check::<f32>(radius);
        check::<f64>(radius);
    }
}

/// Guards the emulated runs, which would otherwise pass on whatever instruction set they happened to get.
#[test]
fn the_default_is_the_widest_instruction_set() {
    let expected = std::env::var("EXPECTED_ISA").unwrap_or(Isa::widest().name().into());
    let plan = Gauss3d::builder([8]).sigma(1.0).config(Config::default()).build().unwrap();
    assert_eq!(plan.config().get("isa"), Some(&expected.into()));
}

fn assert_close(actual: impl IntoIterator<Item = f32>, expected: &[f64], tolerance: f64) {
    let actual: Vec<f64> = actual.into_iter().map(f64::from).collect();
    let close = actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() <= tolerance);
    assert!(close && actual.len() == expected.len(), "{actual:?} is not {expected:?}");
}

#[test]
fn the_five_modes_give_scipys_values() {
    let scipy = [
        [2.377637, 2.48921, 2.600783, 2.399217, 2.51079, 2.622363],
        [2.492785, 2.499978, 2.507172, 2.492828, 2.500022, 2.507215],
        [1.825278, 2.200788, 2.576298, 2.423702, 2.799212, 3.174722],
        [2.499838, 2.499978, 2.500118, 2.499882, 2.500022, 2.500162],
        [0.083614, 0.099416, 0.095372, 0.090578, 0.107152, 0.102336],
    ];
    for (mode, expected) in MODES.into_iter().zip(scipy) {
        let filter = Gauss3d::builder([1, 2, 3]).sigma(2.0).mode(mode);
        each_isa()
            .for_each(|config| assert_close(filtered(&filter, &config, &[0., 1., 2., 3., 4., 5.], 0), &expected, 2e-6));
    }
}

#[test]
fn derivatives_give_scipys_values() {
    let input: Vec<f32> = (0..24).map(|index| (index * index % 17) as f32).collect();
    let check = |filter: Gauss3dBuilder, scipy: [f64; 4], tolerance: f64| {
        let output = filtered(&filter, &Config::default(), &input, 0);
        assert_close([0, 5, 14, 23].map(|index| output[index]), &scipy, tolerance);
    };
    let volume = || Gauss3d::builder([2, 3, 4]).cval(5.0);
    let padded = volume().sigma([1.0, 0.7, 1.5]).order([1, 0, 2]).mode(Mode::Constant);
    check(padded, [0.24281688, 0.87038973, 0.73589473, 0.2829929], 5e-6);
    let mixed = volume().sigma(1.0).order([0, 3, 0]).mode([Mode::Constant, Mode::Wrap, Mode::Mirror]);
    check(mixed, [2.239389, -2.5417848, 2.2078017, -0.99302792], 1e-5);
    // The first axis is left alone despite its order, and the second has the one tap -100.
    let degenerate = volume().sigma([0.0, 0.1, 2.0]).order([1, 2, 1]).mode(Mode::Nearest);
    check(degenerate, [-110.2668, 76.736158, 113.3053, 174.61648], 5e-4);
}

#[test]
fn a_wide_kernel_keeps_all_its_taps() {
    let mut impulse = [0.0_f32; 301];
    impulse[150] = 1.0;
    let response = filtered(&Gauss3d::builder([301]).sigma(16.0), &Config::default(), &impulse, 0);
    assert_eq!(response.iter().filter(|&&value| value > 0.0).count(), 129);
}

#[test]
fn one_nan_or_infinity_reaches_exactly_the_footprint() {
    let (shape, centre, radii) = ([12, 14, 70], [5, 6, 33], [2, 5, 19]);
    // The outer weights along x are too small for an f32.
    let filter = Gauss3d::builder(shape).sigma([1.0, 2.0, 1.0]).radius(radii);
    for (poison, config) in
        [f32::NAN, f32::INFINITY].into_iter().flat_map(|poison| each_isa().map(move |config| (poison, config)))
    {
        let mut input = noise(shape.iter().product(), 4);
        input[(centre[0] * shape[1] + centre[1]) * shape[2] + centre[2]] = poison;
        for (unroll, accumulators) in [(1, 2), (4, 8), (16, 4), (16, 8)] {
            let config = config
                .clone()
                .with("unroll", unroll)
                .with("accumulators", accumulators)
                .with("x_accumulators", accumulators);
            for (index, value) in filtered(&filter, &config, &input, 0).into_iter().enumerate() {
                let at = [index / shape[2] / shape[1], index / shape[2] % shape[1], index % shape[2]];
                let reached = (0..3).all(|axis| at[axis].abs_diff(centre[axis]) <= radii[axis]);
                assert_eq!(value.classify() == poison.classify(), reached, "{at:?} is {value} with {config}");
            }
        }
    }
}

#[test]
fn flat_volumes_at_both_ends_of_the_range_keep_their_level() {
    fn check<T: Element>(levels: &[T], bound: f64) {
        for (&level, sigma) in levels.iter().flat_map(|level| [0.5, 2.0, 4.0, 70.0].map(|sigma| (level, sigma))) {
            let (shape, exact) = (if sigma < 9.0 { [9, 10, 21] } else { [1, 1, 300] }, level.to_real::<f64>());
            let filter = Gauss3d::builder(shape).sigma(sigma).mode([Mode::Constant, Mode::Wrap, Mode::Constant]);
            for config in each_isa() {
                let output = filtered(&filter.clone().cval(exact), &config, &vec![level; shape.iter().product()], 0);
                for actual in output.into_iter().map(T::to_real::<f64>) {
                    assert!((actual / exact - 1.0).abs() <= bound, "{actual:e}, not {exact:e}, at sigma {sigma}");
                }
            }
        }
    }
    check(&[1e-37, f32::MIN_POSITIVE, -1e-42, 2e38, f32::MAX, f32::MIN], 2e-6);
    check(&[1e-307, f64::MIN_POSITIVE, -1e-320, 1e308, f64::MAX, f64::MIN], 1e-13);
}

#[test]
fn columns_of_a_huge_no_data_value_give_finite_results_with_the_same_bits_in_any_tiling() {
    fn check<T: Element>(background: T, huge: [T; 2]) {
        let value = |index: usize| match (index / 40 % 24, index % 40) {
            (..6, 3..9) => huge[0],
            (..6, 11..14) => huge[1],
            _ => background,
        };
        let input: Vec<_> = (0..12 * 24 * 40).map(value).collect();
        let configs = ["threads=1", "threads=3,rows=4,stream=true"].map(|text| text.parse().unwrap());
        for order in [[0, 0, 0], [0, 0, 1], [1, 1, 0], [0, 2, 1]] {
            check_any_two(&Gauss3d::builder([12, 24, 40]).sigma(1.0).order(order), &input, &configs, 1);
        }
    }
    // The second would lose digits if it were scaled down, and the third is scaled up.
    for background in [1.0, 1.234_567e-28, 1e-37] {
        check(background, [f32::MIN, f32::MAX]);
    }
    check(1.0, [-1.7e308, 1.7e308]);
}

#[test]
fn an_overflow_spoils_neither_small_values_nor_integers_and_a_result_out_of_range_is_infinite() {
    let mut input = [1e-37_f32; 40];
    input[..8].fill(f32::MIN);
    let smoothed = filtered(&Gauss3d::builder([40]).sigma(1.0), &Config::default(), &input, 0);
    assert_close([smoothed[0] / f32::MIN, smoothed[39] / 1e-37], &[1.0, 1.0], 2e-6);

    let (input, mut whole) = ([3e38_f32, 7.0, 3e38, -3e38, 0.0], [0_i16; 5]);
    let filter = Gauss3d::builder([5]).taps(0, [1e-36, 1.0, 1e-36]);
    stressed::<f32>(&filter, &Config::default()).run_converting(&input, &mut whole).unwrap();
    assert_eq!(whole, [i16::MAX, 607, i16::MAX, i16::MIN, -300]);
    let tripled = filtered(&Gauss3d::builder([2]).taps(0, [1.0; 3]), &Config::default(), &[-2e38_f32; 2], 0);
    assert_eq!(tripled, [f32::NEG_INFINITY; 2]);
}

/// Equal terms round the same way each time, which is the worst case for a long sum.
#[test]
fn flat_data_under_flat_and_huge_kernels_keeps_the_bound() {
    for radius in [16, 64, 100, 256, 257, 1500] {
        for (sigma, level) in [(radius as f64 / 4.0, 1.1), (1e9, 1.3), (1e9, 1.000_123), (radius as f64 / 9.0, 1.9)] {
            let filter = Gauss3d::builder([radius + 1]).sigma(sigma).radius(radius);
            let worst = |output: Vec<f32>| output.into_iter().map(|value| (value - level).abs()).fold(0.0, f32::max);
            let error = worst(filtered(&filter, &Config::default(), &vec![level; radius + 1], 0));
            assert!(3.0 * error <= 2e-6 * level, "a pass is off by {error} at radius {radius}, sigma {sigma}");
        }
    }
}

#[test]
fn radii_beyond_the_register_tiles_and_beyond_the_axes_are_right() {
    for (shape, sigma) in [([1, 300, 20], [0.0, 70.0, 1.0]), ([2, 1, 600], [1.0, 0.0, 70.0]), ([5, 4, 3], [900.0; 3])] {
        let input = noise(shape.iter().product(), 5);
        for mode in MODES {
            let filter = Gauss3d::builder(shape).sigma(sigma).mode(mode).cval(0.5);
            assert_matches_oracle(&filter, &input, &filtered(&filter, &Config::default(), &input, 0));
        }
    }
}

#[test]
fn mistakes_are_errors_that_name_their_cause() {
    let cube = || Gauss3d::builder([4, 4, 4]);
    for (filter, cause) in [
        (cube(), "needs a sigma"),
        (cube().sigma(-1.0), "sigma must be a finite number of at least 0, not -1"),
        (cube().sigma([1.0, f64::NAN, 1.0]), "not NaN"),
        (cube().sigma(f64::INFINITY), "not inf"),
        (cube().sigma(1e300), "above the limit"),
        (cube().sigma([1.0, 2.0]), "sigma has 2 values, and the shape has 3 axes"),
        (cube().sigma(1.0).truncate(-4.0), "truncate must be"),
        (cube().sigma(1.0).order(33), "order 33"),
        (cube().taps(0, [0.5, 0.5]), "must be odd"),
        (cube().taps(0, []), "must be odd"),
        (cube().taps(0, [f64::NAN]), "must be finite"),
        (cube().taps(3, [1.0]), "axis 3"),
        (cube().sigma(1.0).max_threads(0), "at least 1"),
        (cube().sigma(1.0).config("unroll=3".parse().unwrap()), "`unroll` must be one of"),
        (cube().sigma(1.0).config("thread=2".parse().unwrap()), "did you mean `threads`?"),
        (Gauss3d::builder([1; 65]).sigma(1.0), "65 axes"),
        (Gauss3d::builder([usize::MAX / 2, 3, 1]).sigma(1.0), "more voxels than memory can address"),
    ] {
        let message = filter.build().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let plan = cube().sigma(1.0).config(Config::default()).build().unwrap();
    let message = plan.run(&[0.0; 64], &mut [0.0; 63]).unwrap_err().to_string();
    assert_eq!(message, "the output has 63 values, and shape 4x4x4 has 64");
    assert!(plan.run(&[0.0; 65], &mut [0.0; 64]).is_err() && plan.run_in_place(&mut []).is_err());
}

#[test]
fn an_empty_volume_is_nothing_to_do() {
    assert!(filtered::<f32>(&Gauss3d::builder([3, 0, 5]).sigma(1.0), &Config::default(), &[], 0).is_empty());
}
