//! Arrays that are not plain volumes: channels, short axes, batches, more axes, and views.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::oracle::Oracle;
use super::tests::{CASES, MODES, bits, check_any_two, configs, each_isa, filtered, noise, stressed};
use super::{Gauss3d, Gauss3dBuilder};
use crate::base::config::Config;
use crate::base::strides::{Strides, c_order};
use crate::runtime::cache::Subject;
use crate::{Element, Mode};

/// A filter and its shape.
fn filters() -> impl Strategy<Value = (Gauss3dBuilder, Vec<usize>)> {
    let len = prop_oneof![5 => 1..6_usize, 2 => 6..45_usize, 1 => 45..200_usize];
    let sigma = prop_oneof![4 => Just(0.0), 5 => 0.2..2.5, 1 => 2.5..6.0];
    let axis = (len, sigma, prop_oneof![6 => Just(0), 1 => 1..3_usize], select(&MODES));
    let axes = prop::collection::vec(axis, 2..7);
    let small = axes
        .prop_filter("too large", |axes| (100..12_000).contains(&axes.iter().map(|axis| axis.0).product::<usize>()));
    (small, select(&[0.0, 5.0])).prop_map(|(axes, cval)| {
        let ((shape, sigma), (order, mode)): ((Vec<_>, Vec<_>), (Vec<_>, Vec<_>)) =
            axes.into_iter().map(|(len, sigma, order, mode)| ((len, sigma), (order, mode))).unzip();
        (Gauss3d::builder(&shape).sigma(sigma).order(order).mode(mode).cval(cval), shape)
    })
}

/// For each axis: the step through a larger array, what is cropped off, and a key for its place in memory.
type Cuts = Vec<(isize, usize, u8)>;

fn cuts() -> impl Strategy<Value = Cuts> {
    prop::collection::vec((select(&[1, 1, 1, 1, -1, 2]), select(&[0, 0, 0, 1]), prop_oneof![Just(0), any::<u8>()]), 6)
}

fn strides_of(shape: &[usize], cuts: &Cuts, reorders: bool) -> Vec<isize> {
    let mut order: Vec<_> = (0..shape.len()).collect();
    order.sort_by_key(|&axis| if reorders { cuts[axis].2 } else { 0 });
    let (mut strides, mut size) = (vec![0; shape.len()], 1);
    for &axis in order.iter().rev() {
        strides[axis] = size * cuts[axis].0;
        size *= shape[axis] as isize * cuts[axis].0.abs() + cuts[axis].1 as isize;
    }
    strides
}

/// The `values` of a C-order array at these `strides`, with `gap` between them.
fn spread<T: Copy>(values: &[T], shape: &[usize], strides: &[isize], gap: T) -> Vec<T> {
    let strides = Strides::of(shape, strides);
    let mut memory = vec![gap; strides.span()];
    for (index, &value) in values.iter().enumerate() {
        memory[strides.origin().wrapping_add_signed(strides.offset(index))] = value;
    }
    memory
}

/// An input with its axes in the usual order has the very bits of the filtered copy, and the output's gaps stay as they are.
fn check_views<T: Element>(filter: &Gauss3dBuilder, shape: &[usize], config: &Config, cuts: &[Cuts; 2]) {
    let input: Vec<_> = noise(shape.iter().product(), 6).into_iter().map(|value| T::from_real(value * 200.0)).collect();
    let (expected, gap) = (filtered(filter, &Config::default(), &input, 0), T::from_real(f32::MAX));
    let (from, to) = (strides_of(shape, &cuts[0], false), strides_of(shape, &cuts[1], true));
    let (mut output, mut input) = (spread(&input, shape, &to, gap), spread(&input, shape, &from, gap));
    stressed(&filter.clone().strides(&from, &to), config).run(&input, &mut output).unwrap();
    assert!(bits(&output) == bits(&spread(&expected, shape, &to, gap)), "from {from:?} to {to:?}");
    stressed(&filter.clone().strides(&from, &from), config).run_in_place(&mut input).unwrap();
    assert!(bits(&input) == bits(&spread(&expected, shape, &from, gap)), "in place at {from:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: CASES, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_shape_matches_the_oracle_with_the_same_bits_in_any_configuration(
        (filter, shape) in filters(), configs in [configs(), configs()], double in prop::bool::weighted(0.3),
    ) {
        let input = noise(shape.iter().product(), 1);
        if double {
            check_any_two(&filter, &input.into_iter().map(f64::from).collect::<Vec<_>>(), &configs, 1);
        } else {
            check_any_two(&filter, &input, &configs, 1);
        }
    }

    #[test]
    fn a_view_gives_the_bits_of_its_copy(
        (filter, shape) in filters(), config in configs(), cuts in [cuts(), cuts()],
        check in select(&[0, 0, 1, 2]),
    ) {
        [check_views::<f32>, check_views::<u8>, check_views::<f64>][check](&filter, &shape, &config, &cuts);
    }

    #[test]
    fn an_input_with_its_axes_in_any_order_keeps_the_bound((filter, shape) in filters(), cuts in cuts()) {
        let (input, strides) = (noise(shape.iter().product(), 7), strides_of(&shape, &cuts, true));
        let problem = filter.problem(false)?;
        let exact = Oracle::new(&problem).volume(&input.iter().map(|&value| f64::from(value)).collect::<Vec<_>>());
        let (mut output, tolerance) = (input.clone(), Oracle::new(&problem).tolerance(1.0));
        let plan = stressed(&filter.strides(&strides, c_order(&shape)), &Config::default());
        plan.run(&spread(&input, &shape, &strides, f32::NAN), &mut output)?;
        prop_assert!(exact.iter().zip(output).all(|(exact, actual)| (exact - f64::from(actual)).abs() <= tolerance));
    }
}

#[test]
fn taps_a_pixel_apart_are_right_in_every_mode_and_across_tiles() {
    let configs = ["columns=64,x_accumulators=8", "threads=3,unroll=2,stream=true"].map(|text| text.parse().unwrap());
    for (mode, channels) in MODES.into_iter().flat_map(|mode| [2, 3, 5, 17].map(|channels| (mode, channels))) {
        for (width, sigma) in [(150, 1.0), (17, 6.0), (300, 70.0)].into_iter().take(if channels == 3 { 3 } else { 2 }) {
            let filter = Gauss3d::builder([width, channels]).sigma([sigma, 0.0]).mode(mode).cval(2.0);
            check_any_two(&filter, &noise(width * channels, 8), &configs, 3);
        }
    }
}

#[test]
fn an_infinity_under_taps_that_reach_past_an_axis_gives_what_it_gives_in_scipy() {
    let class = |value: f64| (value.is_nan(), value == f64::INFINITY, value == f64::NEG_INFINITY);
    for (mode, order) in MODES.into_iter().flat_map(|mode| [0, 1, 2].map(|order| (mode, order))) {
        for (shape, sigma) in
            [([1, 1], [2.0, 2.0]), ([3, 40], [2.0, 0.0]), ([2, 5], [0.0, 3.0]), ([1, 270], [0.0, 140.0])]
        {
            let filter = Gauss3d::builder(shape).sigma(sigma).order(order).mode(mode);
            let mut input = vec![1.0; shape[0] * shape[1]];
            input[shape[1] / 3] = f64::INFINITY;
            let exact = Oracle::new(&filter.problem(true).unwrap()).volume(&input);
            for config in each_isa() {
                let output = filtered(&filter, &config, &input, 0);
                assert!(output.into_iter().map(class).eq(exact.iter().copied().map(class)), "{filter:?}");
            }
        }
    }
}

#[test]
fn a_fortran_order_array_is_the_problem_of_its_transpose() {
    let fortran = Gauss3d::builder([40, 50, 60]).sigma([1.0, 2.0, 3.0]).strides([1, 40, 2000], [1, 40, 2000]);
    assert_eq!(fortran.problem(false), Gauss3d::builder([60, 50, 40]).sigma([3.0, 2.0, 1.0]).problem(false));
}

#[test]
fn an_entry_serves_only_its_own_kind_of_row() {
    let problem = |shape: &[usize], sigma: &[f64]| Gauss3d::builder(shape).sigma(sigma).problem(false).unwrap();
    let colour = problem(&[1080, 1920, 3], &[2.0, 2.0, 0.0]);
    assert!(colour.distance(&problem(&[2, 720, 1280, 4], &[0.0, 2.0, 2.0, 0.0]).key()).is_ok());
    assert_eq!(
        colour.distance(&problem(&[3, 1080, 1920], &[0.0, 2.0, 2.0]).key()),
        Err("row is plain, not channels".into())
    );
}

#[test]
fn strides_that_cannot_be_right_are_refused() {
    let image = || Gauss3d::builder([4, 5]).sigma(1.0).mode(Mode::Wrap).config(Config::default());
    for (filter, cause) in [
        (image().strides([1], [5, 1]), "the input has 1 strides, and the shape has 2 axes"),
        (image().strides([5, 1], [4, 1]), "overlap"),
        (image().strides([isize::MIN, 1], [5, 1]), "farther than memory can address"),
    ] {
        let message = filter.build().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let plan = image().strides([8, 1], [5, 1]).build().unwrap();
    let message = plan.run(&[0.0; 28], &mut [0.0; 20]).unwrap_err().to_string();
    assert_eq!(message, "the input has 28 values, and its strides reach across 29");
    assert!(plan.run_in_place(&mut [0.0; 29]).is_err());
}
