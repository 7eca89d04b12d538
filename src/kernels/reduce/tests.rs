use bytemuck::cast;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::engine::Engine;
use super::leaves::{ACCUMULATORS, STREAMS};
use super::oracle::Oracle;
use super::problem::{Op, Problem};
use super::walk::UNROLLS;
use super::*;
use crate::base::config::{Config, Named};
use crate::base::strides::Strides;
use crate::kernels::builtin::settings::given;
use crate::runtime::machine::{Allowance, Isa};
use crate::runtime::parallel::Schedule;

/// The same on every machine and in every release, as the golden bits need.
fn noise(len: usize, seed: u64) -> impl Iterator<Item = i64> {
    (0..len as u64).map(move |index| {
        let mixed = (index + 1).wrapping_add(seed << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) as i64
    })
}

trait Sample: Oracle {
    /// It changes any result that it gets into.
    const GUARD: Self;

    fn from_noise(noise: i64) -> Self;

    fn random(len: usize, seed: u64) -> Vec<Self> {
        noise(len, seed).map(Self::from_noise).collect()
    }
}

macro_rules! sample {
    ($($type:ty, $guard:expr, |$noise:ident| $value:expr;)*) => {$(
        impl Sample for $type {
            const GUARD: Self = $guard;

            fn from_noise($noise: i64) -> Self {
                $value
            }
        }
    )*};
}

sample! {
    f32, f32::NAN, |noise| noise as f32 / i64::MAX as f32;
    f64, f64::NAN, |noise| noise as f64 / i64::MAX as f64;
    i32, i32::MAX, |noise| (noise >> 32) as i32;
    i64, i64::MAX, |noise| noise;
    F16, F16::from_bits(0x7e00), |noise| F16::nearest(noise as f64 / i64::MAX as f64);
    u8, u8::MAX, |noise| (noise >> 56) as u8;
    i8, i8::MAX, |noise| (noise >> 56) as i8;
    u16, u16::MAX, |noise| (noise >> 48) as u16;
    i16, i16::MAX, |noise| (noise >> 48) as i16;
    u32, u32::MAX, |noise| (noise >> 32) as u32;
    u64, u64::MAX, |noise| noise as u64;
}

/// A configuration, and whether it fuses multiplications.
type Walk = (Config, bool);

fn walk(isa: Isa, text: &str) -> Walk {
    (text.parse::<Config>().unwrap().with("isa", isa.name()), isa != Isa::Portable)
}

fn engine<T: Sample>(op: Op, config: &Config) -> Engine<T> {
    let (problem, allowance) = (Problem { op, dtype: T::DTYPE, len: 0 }, Allowance::current(None));
    Engine::new(op, &given(&problem, config, &allowance).unwrap().0, &allowance)
}

/// `values` between guards, `offset` values past a 64-byte boundary.
fn placed<T: Sample>(values: &[T], offset: usize) -> (Vec<T>, std::ops::Range<usize>) {
    let mut storage = vec![T::GUARD; values.len() + 160];
    let start = storage.as_ptr().align_offset(64) + 16 + offset;
    storage[start..][..values.len()].copy_from_slice(values);
    (storage, start..start + values.len())
}

fn assert_matches_oracle<T: Sample>(ops: &[Op], (config, fused): &Walk, a: &[T], b: &[T], offsets: [usize; 2]) {
    let ((around_a, in_a), (around_b, in_b)) = (placed(a, offsets[0]), placed(b, offsets[1]));
    for &op in ops.iter().filter(|op| Problem::new(**op, T::DTYPE, 0).is_ok()) {
        let actual = engine(op, config).run(&around_a[in_a.clone()], &around_b[in_b.clone()]);
        let expected = T::expected(op, a, b, *fused);
        assert!(
            actual.map(cast::<_, u64>) == expected.map(cast),
            "{op:?} of {} {:?} at {offsets:?} is {actual:?}, not {expected:?}, with {config}",
            a.len(),
            T::DTYPE
        );
    }
}

fn assert_all_match_oracle(walk: &Walk, len: usize, offsets: [usize; 2], seed: u64) {
    fn one_type<T: Sample>(walk: &Walk, len: usize, offsets: [usize; 2], seed: u64) {
        let ops: Vec<_> = Op::NAMES.iter().map(|(op, _)| *op).collect();
        assert_matches_oracle(&ops, walk, &T::random(len, seed), &T::random(len, seed + 1), offsets);
    }
    for check in [one_type::<f32>, one_type::<f64>, one_type::<i32>, one_type::<i64>] {
        check(walk, len, offsets, seed);
    }
}

fn walks() -> impl Strategy<Value = Walk> {
    let loops =
        (select(Isa::available().collect::<Vec<_>>()), select(&UNROLLS), select(&ACCUMULATORS), select(&STREAMS));
    (loops, 12..17, 1..5, select(Schedule::NAMES)).prop_map(|(loops, block, threads, (_, schedule))| {
        let (isa, unroll, accumulators, streams) = loops;
        let inner = format!("unroll={unroll},accumulators={accumulators},streams={streams}");
        walk(isa, &format!("{inner},block={},threads={threads},schedule={schedule}", 1 << block))
    })
}

const CASES: u32 = if cfg!(debug_assertions) { 96 } else { 256 };

proptest! {
    #![proptest_config(ProptestConfig { cases: CASES, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_walk_at_any_offset_gives_the_bits_of_the_tree(
        walk in walks(),
        len in prop_oneof![0..300_usize, 0..70_000_usize, (1..17_usize).prop_map(|leaves| leaves << 12)],
        offsets in [0..16_usize, 0..16_usize],
        seed in 0..1000_u64,
    ) {
        assert_all_match_oracle(&walk, len, offsets, seed);
    }
}

#[test]
fn narrow_and_unsigned_types_give_the_oracles_results_even_at_their_limits() {
    fn check<T: Sample>(walk: &Walk) {
        let ops: Vec<_> = Op::NAMES.iter().map(|(op, _)| *op).collect();
        for len in [0, 1, 77, 4096, 13_001] {
            assert_matches_oracle(&ops, walk, &T::random(len, 1), &T::random(len, 2), [1, 3]);
        }
        for limit in [i64::MIN, i64::MAX, -1].map(T::from_noise) {
            assert_matches_oracle(&ops, walk, &[limit; 9000], &[limit; 9000], [0, 0]);
        }
    }
    for walk in Isa::available().map(|isa| walk(isa, "threads=2,block=8192")) {
        [check::<F16>, check::<u8>, check::<i8>, check::<u16>, check::<i16>, check::<u32>, check::<u64>]
            .iter()
            .for_each(|check| check(&walk));
    }
    assert_eq!((sum(&[u8::MAX; 300]), sum(&[u64::MAX, 2]), max(&[1, u64::MAX])), (76_500, 1, Some(u64::MAX)));
    assert_eq!(sum(F16::slice(&[0x7bff; 3])), 3.0 * 65504.0);
}

#[test]
fn a_view_gives_the_bits_of_its_copy() {
    fn check<T: Sample>(memory: &[T]) {
        let views: [(&[usize], &[isize]); 5] = [
            (&[20_001], &[2]),
            (&[9000], &[-3]),
            (&[70, 90, 3], &[500, 4, 1]),
            (&[130, 100], &[1, 130]),
            (&[2, 0], &[9, 2]),
        ];
        for ((shape, strides), threads) in views.into_iter().flat_map(|view| [(view, 1), (view, 3)]) {
            let (view, places) = (View::new(memory, shape, strides).unwrap(), Strides::of(shape, strides));
            let copy: Vec<_> =
                (0..places.len()).map(|at| memory[places.origin().wrapping_add_signed(places.offset(at))]).collect();
            let flat = View::new(&copy, [copy.len()], [1]).unwrap();
            for op in [Op::Sum, Op::Dot, Op::Min, Op::Max] {
                let engine = engine::<T>(op, &Config::from([("threads", threads), ("block", 8192)]));
                let other = if op == Op::Dot { &flat } else { &view };
                assert_eq!(
                    engine.run_views(&view, other).map(cast::<_, u64>),
                    engine.run(&copy, &copy).map(cast),
                    "{op:?} of {shape:?}"
                );
            }
        }
    }
    check(&f32::random(40_001, 1));
    check(&f64::random(40_001, 2));
    check(&u16::random(40_001, 3));
    // The partial sums overflow, and the total does not.
    check(&(0..40_001).map(|at| if at % 4 < 2 { f32::MAX } else { f32::MIN }).collect::<Vec<_>>());
    let message = View::new(&[0_u8; 6], [4], [2]).unwrap_err().to_string();
    assert_eq!(message, "the view has 6 values, and its strides reach across 7");
}

#[test]
fn every_compiled_loop_gives_the_bits_of_the_tree() {
    for isa in Isa::available() {
        for (unroll, accumulators) in UNROLLS.into_iter().flat_map(|unroll| ACCUMULATORS.map(|count| (unroll, count))) {
            let walk = walk(isa, &format!("unroll={unroll},accumulators={accumulators}"));
            for (len, offset) in [(0, 0), (2, 1), (64, 0), (499, 3), (4096, 4)] {
                assert_all_match_oracle(&walk, len, [offset, 2], 0);
            }
        }
        for (streams, offset) in [(2, 0), (2, 7), (4, 0), (4, 1)] {
            assert_all_match_oracle(&walk(isa, &format!("streams={streams}")), 33_000, [offset, 2], 0);
        }
    }
}

/// Worked out apart from this crate, in exact arithmetic. The emulated machines must give them too.
#[test]
fn the_bits_are_the_same_on_every_machine() {
    let (a, b) = (f32::random(100_003, 1), f32::random(100_003, 2));
    let (wide_a, wide_b) = (f64::random(100_003, 1), f64::random(100_003, 2));
    assert_eq!((sum(&a).to_bits(), sum(&wide_a).to_bits()), (0x43b4_4098, 0x4076_8812_d0e4_0538));
    if Isa::widest() != Isa::Portable {
        let dots = (dot(&a, &b).unwrap().to_bits(), dot(&wide_a, &wide_b).unwrap().to_bits());
        assert_eq!(dots, (0x4337_dee1, 0x4066_fbdc_0b76_be1e));
    }
}

/// Puts each of `odd` in turn at awkward places among `usual` values.
fn assert_finds<T: Sample>(usual: impl Fn(T) -> T, odd: &[T]) {
    for isa in Isa::available() {
        for (text, len, offset) in [("", 5, 1), ("", 200, 4), ("streams=2", 8200, 3)] {
            let (walk, values) = (walk(isa, text), T::random(len, 0).into_iter().map(&usual).collect::<Vec<_>>());
            assert_matches_oracle(&[Op::Min, Op::Max, Op::Sum], &walk, &values, &values, [offset; 2]);
            for (&odd, place) in odd.iter().flat_map(|odd| [0, len / 2, len - 1].map(|place| (odd, place))) {
                let mut values = values.clone();
                values[place] = odd;
                assert_matches_oracle(&[Op::Min, Op::Max, Op::Sum], &walk, &values, &values, [offset; 2]);
            }
        }
    }
}

#[test]
fn one_nan_infinity_or_zero_is_found_anywhere_among_values_of_any_signs() {
    macro_rules! check {
        ($($type:ident)*) => {$(
            let barely_nan = $type::from_bits($type::NEG_INFINITY.to_bits() + 1);
            let odd = [$type::NAN, barely_nan, $type::INFINITY, $type::NEG_INFINITY, 0.0, -0.0];
            let kinds: [fn($type) -> $type; 5] = [|any| any, $type::abs, |any| -any.abs(), |_| 0.0, |_| -0.0];
            kinds.into_iter().for_each(|usual| assert_finds(usual, &odd));
        )*};
    }
    check!(f32 f64);
    assert!(min(&[1.0, f32::NAN]).unwrap().is_nan() && max(&[f64::NAN, 1.0]).unwrap().is_nan());
    assert!(min(&[0.0, -0.0_f32]).unwrap().is_sign_negative() && max(&[0.0, -0.0_f64]).unwrap().is_sign_positive());
}

#[test]
fn long_float_sums_stay_accurate() {
    assert!((f64::from(sum(&vec![1.0_f32 / 255.0; 1_000_000])) / 3921.5689 - 1.0).abs() < 1e-6);
    // A plain loop is off by 1e-11.
    assert!((sum(&vec![0.1_f64; 1_000_000]) / 1e5 - 1.0).abs() < 2e-15);
    assert_eq!(sum(&vec![1.0_f32; 20_000_000]), 2e7);
}

#[test]
fn integers_widen_or_wrap_as_in_numpy() {
    let counting: Vec<_> = (0..100_000_i32).collect();
    assert_eq!((sum(&counting), wrapping_sum(&counting)), (4_999_950_000, 704_982_704));
    for extreme in [i32::MIN, i32::MAX, -1] {
        assert_eq!(sum(&[extreme; 10_000]), 10_000 * i64::from(extreme));
    }
    assert_eq!(dot(&[i32::MIN, 3], &[i32::MIN, -1]), Ok((1 << 62) - 3));
    assert_eq!((sum(&[i64::MAX, 1]), dot(&[i64::MAX], &[2])), (i64::MIN, Ok(-2)));
}

#[test]
fn a_result_that_is_in_range_survives_any_overflow_on_the_way() {
    assert_eq!(sum(&[1e37_f32, -1e37].repeat(64)).to_bits(), 0);
    macro_rules! check {
        ($($type:ident)*) => {$(
            let (most, infinity) = ($type::MAX, $type::INFINITY);
            for rest in [1.5, -0.1, $type::from_bits(3), most, -most, infinity, -infinity] {
                let mut values = [most, -most].repeat(5000);
                values.insert(7000, rest);
                assert_eq!(sum(&values), rest);
                let others = Vec::from_iter(values.iter().map(|_| most / 3.0).enumerate().map(|(at, other)| if at == 7000 { -1.0 } else { other }));
                assert_eq!(dot(&values, &others), Ok(-rest));
            }
            assert_eq!((sum(&[most, most, -1.0]), dot(&[most, 1.0], &[-most, 1.0])), (infinity, Ok(-infinity)));
            assert!(sum(&[infinity, most, -infinity]).is_nan() && dot(&[infinity], &[0.0]).unwrap().is_nan());
        )*};
    }
    check!(f32 f64);
}

#[test]
fn an_exact_sum_is_rounded_once() {
    let (a, b) = (i32::random(3000, 1), i64::random(3000, 2).into_iter().map(|whole| whole >> 11).collect::<Vec<_>>());
    for len in (1..3000).step_by(97) {
        let expected: i128 = a[..len].iter().zip(&b).map(|(&a, &b)| i128::from(a) * i128::from(b)).sum();
        let a: Vec<_> = a[..len].iter().map(|&a| f64::from(a)).chain([f64::MAX, f64::MAX]).collect();
        let b: Vec<_> = b[..len].iter().map(|&b| b as f64).chain([9.0, -9.0]).collect();
        assert_eq!(dot(&a, &b), Ok(expected as f64));
    }
}

#[test]
fn denormals_are_kept() {
    let tiny = [f32::from_bits(3); 5000];
    assert_eq!((sum(&tiny).to_bits(), max(&tiny).map(f32::to_bits)), (15_000, Some(3)));
    assert_eq!(dot(&[f64::from_bits(3); 5000], &[2.0; 5000]).map(f64::to_bits), Ok(30_000));
}

#[test]
fn nothing_sums_to_zero_and_has_no_extreme() {
    assert_eq!((sum::<f32>(&[]).to_bits(), dot::<f64>(&[], &[]), wrapping_sum::<i32>(&[])), (0, Ok(0.0), 0));
    assert_eq!((min::<f32>(&[]), max::<i64>(&[])), (None, None));
}

#[test]
fn each_plan_does_its_own_operation_on_any_length() {
    let values = [5, i32::MAX, -2];
    assert_eq!(Reduction::builder(op::Sum, 0).build_for().unwrap().run(&values), 2_147_483_650);
    assert_eq!(Reduction::builder(op::Dot, 9).build_for().unwrap().run(&values, &[1, 0, 1]), Ok(3));
    assert_eq!(Reduction::builder(op::Min, 1 << 20).build_for().unwrap().run(&values), Some(-2));
    assert_eq!(Reduction::builder(op::Max, 3).build_for().unwrap().run(&values), Some(i32::MAX));
    assert_eq!(Reduction::builder(op::WrappingSum, 3).build_for().unwrap().run(&values), i32::MIN + 2);
}

#[test]
fn mistakes_are_named() {
    let unequal = "a dot product needs inputs of one length, and these have 2 and 0 values";
    assert_eq!(dot(&[1, 2], &[]).unwrap_err().to_string(), unequal);
    let plan = Reduction::builder(op::Dot, 2).build().unwrap();
    assert_eq!(plan.run(&[1.0, 2.0], &[]).unwrap_err().to_string(), unequal);
    let refusal = |text: &str| Reduction::builder(op::Sum, 9).config(text.parse().unwrap()).build().unwrap_err();
    assert_eq!(refusal("block=5000").to_string(), "`block` must be a power of two from 4096 to 1073741824, not `5000`");
    assert_eq!(refusal("unrol=2").to_string(), "reduce has no parameter `unrol`; did you mean `unroll`?");
    assert!(Reduction::builder(op::WrappingSum, 9).build().is_err());
    assert!(Reduction::builder(op::Sum, usize::MAX).build().is_err());
}
