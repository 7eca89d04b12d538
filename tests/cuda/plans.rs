//! The library's plans, beside the CPU's.

use autotune::cuda::{Buffer, Device};
use autotune::{Config, Conv3d, ErrorKind, Gauss3d, Gauss3dBuilder, Mode, Reduction, Source, op};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::snapshot::{assert_text, str};

fn gpu() -> Device {
    Device::open(0).expect("run this through .ci/cuda")
}

fn random(len: usize) -> Vec<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(len as u64);
    Vec::from_iter((0..len).map(|_| rng.random()))
}

/// Configurations that together have every value of a built-in space, but for the filter's `launches`, which has a test
/// of its own. The lists start out of step with each other.
fn covering(space: &str) -> Vec<Config> {
    let file = toml::de::DeTable::parse(space).unwrap().into_inner();
    let parameters = file["parameters"].get_ref().as_table().unwrap().iter();
    let lists = Vec::from_iter(parameters.filter(|(name, _)| name.get_ref() != "launches").map(|(name, values)| {
        let values = values.get_ref().as_array().unwrap().iter();
        let number = |value: &toml::de::DeValue| value.as_integer().unwrap().as_str().parse::<usize>().unwrap();
        (name.get_ref().as_ref(), Vec::from_iter(values.map(|value| number(value.get_ref()))))
    }));
    let config = |turn: usize| {
        Config::from_iter(lists.iter().zip(turn..).map(|((name, values), index)| (*name, values[index % values.len()])))
    };
    (0..lists.iter().map(|(_, values)| values.len()).max().unwrap()).map(config).collect()
}

/// The GPU's result, which is within the promised error of the result in `f64`. `gain` bounds the filter's.
fn filtered(filter: Gauss3dBuilder, config: Config, input: &[f32], gain: f64) -> Vec<f32> {
    let (mut expected, mut actual) = (vec![0.0_f64; input.len()], vec![f32::NAN; input.len()]);
    let exact = filter.clone().config(Config::default()).build_for::<f64>().unwrap();
    exact.run_converting(input, &mut expected).unwrap();
    let plan = filter.clone().config(config).build_on(&gpu()).unwrap();
    plan.run(input, &mut actual).unwrap();
    for (index, (&actual, expected)) in actual.iter().zip(expected).enumerate() {
        let agrees = (f64::from(actual) - expected).abs() <= 2e-6 * gain || actual.is_nan() && expected.is_nan();
        assert!(agrees, "voxel {index} is {actual}, not {expected}, in {filter:?} with {}", plan.config());
    }
    actual
}

#[test]
fn every_value_of_the_filters_space_compiles_and_gives_the_same_right_bits() {
    // Long enough along z and y for a chunk of 48 that is clear of both edges, and several tiles wide for small blocks.
    for (shape, half) in [([101, 2, 6], 0), ([2, 101, 76], 1)] {
        let (filter, input) = (Gauss3d::builder(shape).sigma(1.0).radius([3, 2, 5]), random(shape.iter().product()));
        let usual = filtered(filter.clone(), Config::default(), &input, 1.0);
        for (turn, config) in covering(include_str!("../../search-spaces/gauss3d-cuda.toml")).into_iter().enumerate() {
            // The first six have every value of the parameters along z.
            if half == 1 || turn < 6 {
                // The fourth would have 320 by 4 threads.
                let config = if turn == 3 { config.with("block_y", 2) } else { config };
                assert_eq!(filtered(filter.clone(), config.clone(), &input, 1.0), usual, "{config}");
            }
        }
    }
}

#[test]
fn one_launch_gives_the_bits_of_two() {
    let modes = [Mode::Constant, Mode::Reflect, Mode::Wrap, Mode::Mirror, Mode::Nearest];
    let tiles = [[32, 2, 4, 1], [32, 1, 8, 2], [64, 4, 4, 1], [96, 1, 4, 1], [32, 4, 8, 1]];
    let shapes = [[37, 19, 70], [3, 2, 5], [34, 9, 12], [1, 30, 100], [5, 1, 1]];
    for ((mode, [block_x, block_y, rows, columns]), shape) in modes.into_iter().zip(tiles).zip(shapes) {
        let filter = Gauss3d::builder(shape).sigma([1.0, 0.7, 1.2]).order([0, 1, 0]).mode(mode).cval(3.0);
        let mut input = random(shape.iter().product());
        input[4] = if mode == Mode::Constant { f32::NAN } else { 0.5 };
        let fused = [("launches", 1), ("planes", 4), ("block_x", block_x), ("block_y", block_y), ("rows", rows)];
        let [one, two] = [Config::from(fused).with("columns", columns), Config::default()]
            .map(|config| format!("{:?}", filtered(filter.clone(), config, &input, 3.0)));
        assert!(one == two, "{mode}");
    }
    // The sums along z, and then those along y, pass the largest number on their way.
    let cancelling = Gauss3d::builder([6, 10, 24]).taps(0, [-0.75, 0.75, 0.75]).taps(1, [-1.0, 1.0, 1.0]);
    filtered(cancelling, Config::from([("launches", 1)]), &[f32::MIN; 1440], 7.0 * f64::from(f32::MAX));
    let wide = Gauss3d::builder([99, 40, 40]).sigma(9.0).config(Config::from([("launches", 1)])).build_on(&gpu());
    assert!(wide.unwrap_err().to_string().contains("too large for one launch"));
}

/// The GPU's convolution, which is within the promised error of the result in `f64`.
fn convolved(shape: [usize; 3], taps: [usize; 3], mode: Mode, config: Config, input: &[f32]) -> Vec<f32> {
    let weights = random(taps.iter().product());
    let weights =
        Vec::from_iter(weights.iter().map(|&weight| if weight < 0.1 { 0.0 } else { f64::from(weight) - 0.4 }));
    let filter =
        Conv3d::builder(shape, taps, &weights).mode(mode).cval(0.5).origin(taps.map(|taps| -(taps as isize) / 3));
    let (mut expected, mut actual) = (vec![0.0_f64; input.len()], vec![f32::NAN; input.len()]);
    let exact = filter.clone().config(Config::from([("method", "direct")])).build_for::<f64>().unwrap();
    exact.run_converting(input, &mut expected).unwrap();
    filter.config(config.clone()).build_on(&gpu()).unwrap().run(input, &mut actual).unwrap();
    let bound = 1e-5 * weights.iter().map(|weight| weight.abs()).sum::<f64>();
    for (index, (&actual, expected)) in actual.iter().zip(expected).enumerate() {
        let agrees = (f64::from(actual) - expected).abs() <= bound || actual.is_nan() && expected.is_nan();
        assert!(agrees, "voxel {index} is {actual}, not {expected}, for {shape:?}, {taps:?}, {mode} and {config}");
    }
    actual
}

#[test]
fn every_value_of_the_convolutions_space_gives_the_same_right_bits() {
    let (shape, input) = ([19, 11, 44], random(19 * 11 * 44));
    let usual = convolved(shape, [3, 4, 6], Mode::Reflect, Config::default(), &input);
    for config in covering(include_str!("../../search-spaces/conv3d-cuda.toml")) {
        // The largest block along x would have too many threads.
        let config = if config.get("block_x") == Some(&128.into()) { config.with("block_y", 2) } else { config };
        assert_eq!(convolved(shape, [3, 4, 6], Mode::Reflect, config.clone(), &input), usual, "{config}");
    }
}

#[test]
fn weights_may_be_many_or_longer_than_the_axes_and_their_zeros_keep_a_nan_out() {
    for mode in [Mode::Reflect, Mode::Mirror, Mode::Nearest, Mode::Wrap, Mode::Constant] {
        convolved([2, 1, 3], [7, 2, 9], mode, Config::default(), &random(6));
    }
    let mut input = random(6 * 9 * 13);
    convolved([6, 9, 13], [9, 13, 11], Mode::Mirror, Config::default(), &input);
    convolved([1, 1, 702], [1, 1, 125], Mode::Wrap, Config::default(), &input);
    convolved([3, 0, 2], [3, 3, 3], Mode::Wrap, Config::default(), &[]);
    input[300] = f32::NAN;
    let spoilt = convolved([6, 9, 13], [3, 3, 5], Mode::Constant, Config::default(), &input);
    assert!((1..45).contains(&spoilt.iter().filter(|value| value.is_nan()).count()));
}

#[test]
fn the_filter_gives_scipys_numbers_in_every_mode() {
    for (mode, expected) in [
        (Mode::Reflect, [2.377637, 2.48921, 2.600783, 2.399217, 2.51079, 2.622363]),
        (Mode::Mirror, [2.492785, 2.499978, 2.507172, 2.492828, 2.500022, 2.507215]),
        (Mode::Nearest, [1.825278, 2.200788, 2.576298, 2.423702, 2.799212, 3.174722]),
        (Mode::Wrap, [2.499838, 2.499978, 2.500118, 2.499882, 2.500022, 2.500162]),
        (Mode::Constant, [0.083614, 0.099416, 0.095372, 0.090578, 0.107152, 0.102336]),
    ] {
        let filter = Gauss3d::builder([1, 2, 3]).sigma(2.0).mode(mode);
        let actual = filtered(filter, Config::default(), &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], 5.0);
        assert!(
            actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < 2e-6),
            "{mode}: {actual:?}"
        );
    }
}

#[test]
fn derivatives_uneven_taps_wide_filters_and_a_nan_come_out_as_on_the_cpu() {
    let (mut input, usual) = (random(11 * 13 * 37), Config::default);
    let volume = || Gauss3d::builder([11, 13, 37]);
    filtered(volume().sigma(1.0).order([1, 0, 1]).mode(Mode::Constant).cval(5.0), usual(), &input, 5.0);
    filtered(volume().sigma([0.0, 9.0, 2.0]).mode([Mode::Nearest, Mode::Wrap, Mode::Mirror]), usual(), &input, 1.0);
    filtered(
        volume().taps(0, [1.0, 0.5, 0.0]).taps(2, [0.1, 0.2, 0.3, -0.4, 0.5]).mode(Mode::Wrap),
        usual(),
        &input,
        3.0,
    );
    filtered(Gauss3d::builder([input.len()]).sigma(256.0), usual(), &input, 1.0);
    filtered(Gauss3d::builder([143, 1, 37]).sigma(16.0), usual().with("unroll", 4), &input, 1.0);
    // Groups of 32 taps and a rest of 3, 31 and 1, on axes with chunks that are clear of both edges.
    for shape in [[170, 1, 2], [1, 170, 2], [1, 2, 170]] {
        filtered(Gauss3d::builder(shape).sigma(16.0).radius([33, 47, 64]), usual(), &input[..340], 1.0);
    }
    filtered(Gauss3d::builder([3, 0, 2]).sigma(1.0), usual(), &[], 1.0);
    input[(5 * 13 + 6) * 37 + 20] = f32::NAN;
    let spoilt = filtered(volume().sigma(1.0).radius([1, 2, 3]), usual(), &input, 1.0);
    assert_eq!(spoilt.iter().filter(|value| value.is_nan()).count(), 3 * 5 * 7);
}

#[test]
fn values_at_both_ends_of_the_range_are_filtered_within_the_bound() {
    let volume = || Gauss3d::builder([6, 10, 24]);
    for level in [1e-37, 2e38, f32::MAX, f32::MIN] {
        filtered(volume().sigma(2.0), Config::default(), &[level; 1440], level.abs().into());
    }
    // The taps cancel, but only after the first two have passed the largest number.
    let input = Vec::from_iter((0..1440).map(|index| if index % 24 < 9 { f32::MIN } else { 1.0 }));
    for axis in 0..2 {
        let filter = volume().taps(axis, [-0.75, 0.75, 0.75]).taps(2, [-0.5, 0.0, 0.5]);
        filtered(filter, Config::default(), &input, 2.25 * f64::from(f32::MAX));
    }
    filtered(volume().taps(2, [-0.75, 0.75, 0.75]), Config::default(), &[f32::MIN; 1440], 2.25 * f64::from(f32::MAX));
}

#[test]
fn a_sum_that_is_in_range_survives_any_overflow_on_the_way() {
    let mut values = [3e38_f32, 3e38, -3e38, -3e38].repeat(40_000);
    values.push(1.5);
    let sum = Reduction::builder(op::Sum, 9).config(Config::default()).build_on::<f32>(&gpu()).unwrap();
    assert_eq!(sum.run(&values), Ok(1.5));
    let dot = Reduction::builder(op::Dot, 9).config(Config::default()).build_on::<f64>(&gpu()).unwrap();
    assert_eq!(dot.run(&[1e300, 3.0, 1e300], &[1e300, 0.5, -1e300]), Ok(1.5));
}

#[test]
fn a_tile_may_need_more_shared_memory_than_a_kernel_gets_unasked_but_not_more_than_there_is() {
    let tall = |block_y| Config::from([("block_x", 256), ("columns", 2), ("rows", 48), ("block_y", block_y)]);
    filtered(Gauss3d::builder([48, 400]).sigma(0.3), tall(1), &random(48 * 400), 1.0);
    let refusal = Gauss3d::builder([200, 400]).sigma(0.3).config(tall(4)).build_on(&gpu()).unwrap_err();
    assert_text(
        refusal.to_string(),
        str!["ruled out before launch: it needs 310272 bytes of shared memory, and the limit is 232448"],
    );
}

#[test]
fn every_value_of_the_reductions_space_compiles_and_takes_each_value_once_at_any_alignment() {
    let (gpu, whole) = (gpu(), Vec::from_iter(random(150_003).iter().map(|value| (1.0 + 9.0 * value).floor())));
    let buffer = Buffer::from_slice(&gpu, &whole).unwrap();
    // SAFETY: it is a part of `buffer`, which nothing writes.
    let part = |start: usize, len| unsafe { Buffer::<f32>::from_raw(&gpu, buffer.address() + 4 * start as u64, len) };
    for config in covering(include_str!("../../search-spaces/reduce-cuda.toml")) {
        let sum = Reduction::builder(op::Sum, 9).config(config.clone()).build_on::<f32>(&gpu).unwrap();
        let dot = Reduction::builder(op::Dot, 9).config(config.clone()).build_on::<f32>(&gpu).unwrap();
        for (a, b, len) in [(0, 0, 150_000), (1, 1, 70_001), (3, 2, 5000), (1, 1, 2), (0, 0, 0)] {
            let expected = (autotune::sum(&whole[a..][..len]), autotune::dot(&whole[a..][..len], &whole[b..][..len]));
            let actual = (sum.run_on_device(&part(a, len)).unwrap(), dot.run_on_device(&part(a, len), &part(b, len)));
            assert_eq!(actual, expected, "{len} values from {a} and {b}, with {config}");
        }
    }
}

#[test]
fn each_operation_and_type_agrees_with_the_plain_call() {
    let gpu = gpu();
    macro_rules! agree {
        ($type:ty, $inputs:expr; $($op:ident $plain:ident),*) => {$(
            let plan = Reduction::builder(op::$op, 3000).config(Config::default()).build_on::<$type>(&gpu).unwrap();
            for values in &$inputs {
                // As text, so that NaN equals itself and the zeros differ.
                assert_eq!(format!("{:?}", plan.run(values).unwrap()), format!("{:?}", autotune::$plain(values)), "{plan:?}");
            }
        )*};
    }
    let with = |index: usize, special| Vec::from_iter((0..3000).map(|at| if at == index { special } else { 0.0 }));
    let reals = [with(5, f64::NAN), with(2999, f64::NAN), with(9, -0.0), with(0, f64::INFINITY), with(7, -2.5), vec![]];
    let singles = reals.each_ref().map(|values| Vec::from_iter(values.iter().map(|&value| value as f32)));
    agree!(f64, reals; Sum sum, Min min, Max max);
    agree!(f32, singles; Min min, Max max);
    agree!(i32, [Vec::from_iter(0..100_000), vec![i32::MIN; 3001], vec![]]; Sum sum, WrappingSum wrapping_sum, Min min, Max max);
    agree!(i64, [Vec::from_iter(-9..3000), vec![i64::MAX; 3001]]; Sum sum, Min min);
    let (dot, large) = (Reduction::builder(op::Dot, 9).build_on::<i32>(&gpu).unwrap(), vec![-2_000_000_000; 3001]);
    assert_eq!(dot.run(&large, &large), autotune::dot(&large, &large));
    assert_eq!(dot.run(&large, &large[1..]).unwrap_err().kind(), ErrorKind::BadInput);
}

#[test]
fn a_long_f32_sum_does_not_drift() {
    let sum = Reduction::builder(op::Sum, 1 << 20).config(Config::default()).build_on::<f32>(&gpu()).unwrap();
    assert!((sum.run(&vec![1.0 / 255.0; 1_000_000]).unwrap() / 3921.5689 - 1.0).abs() < 1e-6);
}

#[test]
fn threads_share_a_plan_and_wrong_buffers_are_refused() {
    let (gpu, folder) = (gpu(), tempfile::tempdir().unwrap());
    let blur = Gauss3d::builder([4, 4, 4]).sigma(1.0).cache(folder.path()).build_on(&gpu).unwrap();
    assert_eq!(blur.origin().source(), Source::Default);
    std::thread::scope(|threads| {
        for level in [1.0, 2.0, 3.0] {
            let (gpu, blur) = (&gpu, &blur);
            threads.spawn(move || {
                let (input, mut output) =
                    (Buffer::from_slice(gpu, &[level; 64]).unwrap(), Buffer::zeroed(gpu, 64).unwrap());
                for _ in 0..20 {
                    blur.run_on_device(&input, &mut output).unwrap();
                    let values = output.to_vec().unwrap();
                    assert!(values.len() == 64 && values.iter().all(|value| (value - level).abs() < 1e-5));
                }
            });
        }
    });
    let (mut output, longer) = (Buffer::zeroed(&gpu, 64).unwrap(), Buffer::zeroed(&gpu, 65).unwrap());
    // SAFETY: it is a part of `longer`, which nothing writes.
    let shifted = unsafe { Buffer::from_raw(&gpu, longer.address() + 4, 64) };
    let mut refusal = |input| blur.run_on_device(input, &mut output).unwrap_err().to_string();
    assert_eq!(refusal(&longer), "the input has 65 values, and the plan's shape has 64");
    assert_eq!(refusal(&shifted), "the input must be aligned to 16 bytes");
    assert_text(
        Buffer::<f64>::zeroed(&gpu, usize::MAX).unwrap_err().to_string(),
        str!["could not allocate 17592186044416 MiB on the GPU: cuMemAlloc failed with CUDA error 2: unknown"],
    );
    assert_text(Device::open(1).unwrap_err().to_string(), str!["there is no GPU 1: the last that is visible is 0"]);
}

#[test]
fn a_forked_child_is_refused_with_the_reason() {
    let plan = Gauss3d::builder([2, 2, 4]).sigma(1.0).config(Config::default()).build_on(&gpu()).unwrap();
    // SAFETY: the child only allocates and exits, and glibc's allocator survives a fork.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            let errors = [plan.run(&[0.0; 16], &mut [0.0; 16]).err(), Device::open(0).err()];
            let refused = errors.iter().all(|error| error.as_ref().is_some_and(|it| it.to_string().contains("forked")));
            libc::_exit(i32::from(!refused));
        }
        let mut status = -1;
        assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
    }
}
