use serde_json::json;

use crate::Sandbox;
use crate::snapshot::{assert_text, lines_with, str};

fn write_array(sandbox: &Sandbox, name: &str, descr: &str, len: usize, bytes: &[u8]) {
    sandbox.write_npy(name, &format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({len},)}}"), bytes);
}

#[test]
fn integers_stay_exact_and_widen_or_wrap() {
    let sandbox = Sandbox::new();
    let value = |arguments: &str| sandbox.json(&format!("run reduce {arguments}"))["value"].clone();
    write_array(&sandbox, "count.npy", "<i4", 100_000, &(0..100_000).flat_map(i32::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(value("--input count.npy"), 4_999_950_000_i64);
    assert_eq!(value("--input count.npy --op wrapping-sum --config threads=3,block=4096"), 704_982_704);
    write_array(&sandbox, "big.npy", ">i8", 2, [(1 << 60) + 1, 2].map(i64::to_be_bytes).as_flattened());
    assert_eq!(value("--input big.npy"), (1_i64 << 60) + 3);
    assert_text(
        sandbox.refusal("run reduce --input big.npy --dtype i32"),
        str!["error: big.npy holds 1152921504606846977, which does not fit in i32"],
    );
}

#[test]
fn a_narrow_file_is_reduced_in_its_own_type() {
    let sandbox = Sandbox::new();
    write_array(&sandbox, "bytes.npy", "|u1", 3, &[200, 100, 7]);
    write_array(&sandbox, "halves.npy", "<f2", 3, [0x7bff, 0x7bff, 0x3c00].map(u16::to_le_bytes).as_flattened());
    let value = |arguments: &str| sandbox.json(&format!("run reduce {arguments}"))["value"].clone();
    assert_eq!([value("--input bytes.npy"), value("--input bytes.npy --op wrapping-sum")], [307, 307]);
    assert_eq!(value("--input bytes.npy --op wrapping-sum --dtype u8"), 51);
    assert_eq!(value("--input halves.npy"), 131_009.0);
    assert!(sandbox.json("bench reduce --input bytes.npy")["median_ms"].is_number());
}

#[test]
fn results_for_files_of_integers_are_exact_beyond_the_kernels_range() {
    let sandbox = Sandbox::new();
    let value = |arguments: &str| sandbox.json(&format!("run reduce {arguments}"))["value"].clone();
    write_array(&sandbox, "quarters.npy", "<u8", 3, [1 << 62; 3].map(u64::to_le_bytes).as_flattened());
    write_array(&sandbox, "top.npy", "<u8", 3, [u64::MAX, 7, 1 << 63].map(u64::to_le_bytes).as_flattened());
    write_array(&sandbox, "signed.npy", "<i8", 3, [-1 << 62; 3].map(i64::to_le_bytes).as_flattened());
    write_array(&sandbox, "narrow.npy", "<u4", 3, [u32::MAX, 0, 1].map(u32::to_le_bytes).as_flattened());
    assert_eq!(value("--input quarters.npy"), 13_835_058_055_282_163_712_u64);
    assert_eq!(value("--input top.npy"), "27670116110564327430");
    assert_eq!(value("--input top.npy --op wrapping-sum"), (1_u64 << 63) + 6);
    assert_eq!([value("--input top.npy --op min"), value("--input top.npy --op max")], [7, u64::MAX]);
    assert_eq!(value("--input signed.npy"), "-13835058055282163712");
    assert_eq!(value("--input signed.npy --op wrapping-sum"), 1_i64 << 62);
    assert_eq!(value("--input narrow.npy --op dot"), u64::from(u32::MAX).pow(2) + 1);
    assert_eq!(value("--input signed.npy --other top.npy"), (-27_670_116_110_564_327_430_i128 << 62).to_string());
    assert_text(
        sandbox.refusal("run reduce --input top.npy --op dot"),
        str!["error: the dot product does not fit in 128 bits; --dtype f64 gives it rounded"],
    );
    assert_text(
        sandbox.refusal("run reduce --input top.npy --dtype i64"),
        str!["error: top.npy holds 9223372036854775808, which does not fit in i64"],
    );
}

#[test]
fn huge_floats_cancel_and_are_not_narrowed_to_infinity() {
    let sandbox = Sandbox::new();
    write_array(&sandbox, "pairs.npy", "<f4", 128, &[1e37, -1e37].map(f32::to_le_bytes).as_flattened().repeat(64));
    assert_eq!(sandbox.json("run reduce --input pairs.npy")["value"], 0.0);
    write_array(&sandbox, "wide.npy", "<f8", 2, [1e300, -1e300].map(f64::to_le_bytes).as_flattened());
    assert_text(
        sandbox.refusal("run reduce --input wide.npy --dtype f32"),
        str!["error: wide.npy holds -1e300, which does not fit in f32"],
    );
}

#[test]
fn a_dot_product_refuses_files_of_different_shapes() {
    let sandbox = Sandbox::new();
    for (name, shape) in [("wide", "2, 3"), ("tall", "3, 2"), ("flat", "6,"), ("column", "6, 1")] {
        let header = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': ({shape})}}");
        sandbox.write_npy(name, &header, &[0, 1, 2, 3, 4, 5]);
    }
    assert_text(
        sandbox.refusal("run reduce --op dot --input wide --other tall"),
        str!["error: a dot product pairs the values of two arrays of one shape, and these have [2, 3] and [3, 2]"],
    );
    assert_text(
        sandbox.refusal("run reduce --op dot --input wide --other flat"),
        str!["error: a dot product pairs the values of two arrays of one shape, and these have [2, 3] and [6]"],
    );
    for inputs in ["--input wide --other wide", "--input flat --other column"] {
        assert_eq!(sandbox.json(&format!("run reduce {inputs}"))["value"], 55);
    }
}

#[test]
fn a_dot_product_takes_two_files_of_one_length() {
    let sandbox = Sandbox::new();
    write_array(&sandbox, "a.npy", "<f4", 2, [1.5, -2.0].map(f32::to_le_bytes).as_flattened());
    write_array(&sandbox, "b.npy", "|u1", 2, &[4, 1]);
    write_array(&sandbox, "c.npy", "|u1", 3, &[1, 2, 3]);
    assert_eq!(sandbox.json("run reduce --op dot --input a.npy --other b.npy")["value"], 4.0);
    assert_eq!(sandbox.json("run reduce --op dot --input a.npy")["value"], 6.25);
    assert_text(
        sandbox.refusal("run reduce --op dot --input a.npy --other c.npy"),
        str!["error: a dot product needs inputs of one length, and these have 2 and 3 values"],
    );
    assert_text(
        sandbox.refusal("run reduce --op max --input a.npy --other b.npy"),
        str!["error: --other is the second input of dot, and max takes one"],
    );
    assert_text(
        sandbox.refusal("run reduce --input a.npy --dtype i64"),
        str!["error: a.npy holds floats, so it is not read as i64"],
    );
}

#[test]
fn nan_and_empty_inputs_have_their_results() {
    let sandbox = Sandbox::new();
    write_array(&sandbox, "nan.npy", "<f8", 2, [1.0, f64::NAN].map(f64::to_le_bytes).as_flattened());
    write_array(&sandbox, "empty.npy", "<f4", 0, &[]);
    assert_eq!(sandbox.json("run reduce --op min --input nan.npy")["value"], "NaN");
    assert_eq!(sandbox.json("run reduce --input empty.npy")["value"], 0.0);
    assert_text(
        sandbox.refusal("run reduce --op max --input empty.npy"),
        str!["error: there are no values, so max has no result"],
    );
}

#[test]
fn mistakes_are_refused_before_any_work() {
    let sandbox = Sandbox::new();
    sandbox.assert_refusals(str![[r#"
$ autotune run reduce
error: name an array with --input, or its length with --len

$ autotune reduce --len 1.5
error: invalid value '1.5' for '--len <N>': `1.5` is not a whole number that fits in 64 bits, such as 4096, 1e6 or 64Mi

$ autotune reduce --len 0
error: there are no values, so there is nothing to time

$ autotune reduce --op summ
error: invalid value 'summ' for '--op <OP>': unknown operation `summ`; did you mean `sum`?

$ autotune reduce --op wrapping-sum --dtype f32
error: a wrapping sum takes integers, not f32

$ autotune bench reduce --len 9 --config rows=2
error: reduce has no parameter `rows`; expected one of accumulators, block, isa, pinning, schedule, streams, threads, unroll
"#]]);
    assert!(!sandbox.path("reports").exists());
}

#[test]
fn a_tuned_length_reaches_the_commands_and_the_library() {
    let sandbox = Sandbox::new();
    sandbox.write("space.toml", "[parameters]\nunroll = [1, 2]\n");
    let tuned = sandbox.json("reduce --op max --dtype i32 --len 2e4 --space space.toml --budget 1m --out run");
    let result = &tuned["results"][0];
    assert_eq!(result["problem"], json!({ "op": "max", "dtype": "i32", "len": 20_000 }));
    let trials = sandbox.read("run/trials.csv");
    assert!(trials.lines().count() > 2 && trials.lines().skip(1).all(|row| row.contains(",ok")), "{trials}");
    assert_text(lines_with(sandbox.read("run/report.md"), "autotune::"), str!["let result = autotune::max(&values);"]);

    let benched = sandbox.json("bench reduce --op max --dtype i32 --len 20_000");
    assert_eq!((&benched["source"], &benched["config"]), (&json!("tuned"), &result["config"]));
    let source = |problem: &str| sandbox.json(&format!("cache show reduce {problem}"))["source"].clone();
    assert_eq!(source("--op max --dtype i32 --len 64Ki"), "nearest");
    assert_eq!([source("--op max --dtype i32 --len 1Mi"), source("--op min --dtype i32 --len 2e4")], ["default"; 2]);
    assert_eq!(sandbox.json("cache show reduce")["machines"][0]["entries"][0]["config"], result["config"]);

    let plan = autotune::Reduction::builder(autotune::op::Max, 20_000).cache(sandbox.path("cache"));
    assert_eq!(json!(plan.build_for::<i32>().unwrap().config()), result["config"]);
}

#[test]
fn the_built_in_space_can_be_counted() {
    let sandbox = Sandbox::new();
    sandbox.write("reduce.toml", include_str!("../../search-spaces/reduce.toml"));
    let counts = sandbox.json("space reduce.toml");
    assert!((1..counts["cartesian"].as_u64().unwrap()).contains(&counts["valid"].as_u64().unwrap()));
}
