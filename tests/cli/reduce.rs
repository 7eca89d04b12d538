use serde_json::json;

use crate::Sandbox;

fn write_array(sandbox: &Sandbox, name: &str, descr: &str, len: usize, bytes: &[u8]) {
    sandbox.write_npy(name, &format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({len},)}}"), bytes);
}

#[test]
fn integers_stay_exact_and_widen_or_wrap() {
    let sandbox = Sandbox::new();
    let value = |arguments: &str| sandbox.json(&format!("run reduce {arguments}"))["value"].clone();
    write_array(&sandbox, "count.npy", "<i4", 100_000, &Vec::from_iter((0..100_000).flat_map(i32::to_le_bytes)));
    assert_eq!(value("--input count.npy"), 4_999_950_000_i64);
    assert_eq!(value("--input count.npy --op wrapping-sum --config threads=3,block=4096"), 704_982_704);
    write_array(&sandbox, "big.npy", ">i8", 2, [(1 << 60) + 1, 2].map(i64::to_be_bytes).as_flattened());
    assert_eq!(value("--input big.npy"), (1_i64 << 60) + 3);
    assert!(
        sandbox.refusal("run reduce --input big.npy --dtype i32").contains("1152921504606846977, which does not fit")
    );
}

#[test]
fn a_dot_product_takes_two_files_of_one_length() {
    let sandbox = Sandbox::new();
    write_array(&sandbox, "a.npy", "<f4", 2, [1.5, -2.0].map(f32::to_le_bytes).as_flattened());
    write_array(&sandbox, "b.npy", "|u1", 2, &[4, 1]);
    write_array(&sandbox, "c.npy", "|u1", 3, &[1, 2, 3]);
    assert_eq!(sandbox.json("run reduce --op dot --input a.npy --other b.npy")["value"], 4.0);
    assert_eq!(sandbox.json("run reduce --op dot --input a.npy")["value"], 6.25);
    assert!(sandbox.refusal("run reduce --op dot --input a.npy --other c.npy").contains("2 and 3 values"));
    assert!(sandbox.refusal("run reduce --op max --input a.npy --other b.npy").contains("second input of dot"));
    assert!(sandbox.refusal("run reduce --input a.npy --dtype i64").contains("holds floats"));
}

#[test]
fn nan_and_empty_inputs_have_their_results() {
    let sandbox = Sandbox::new();
    write_array(&sandbox, "nan.npy", "<f8", 2, [1.0, f64::NAN].map(f64::to_le_bytes).as_flattened());
    write_array(&sandbox, "empty.npy", "<f4", 0, &[]);
    assert_eq!(sandbox.json("run reduce --op min --input nan.npy")["value"], "NaN");
    assert_eq!(sandbox.json("run reduce --input empty.npy")["value"], 0.0);
    assert!(sandbox.refusal("run reduce --op max --input empty.npy").contains("max has no result"));
}

#[test]
fn mistakes_are_refused_before_any_work() {
    let sandbox = Sandbox::new();
    for (arguments, expected) in [
        ("run reduce", "--len"),
        ("reduce --len 1.5", "not a whole number"),
        ("reduce --len 0", "nothing to time"),
        ("reduce --op summ", "did you mean `sum`?"),
        ("reduce --op wrapping-sum --dtype f32", "takes i32 or i64"),
        ("bench reduce --len 9 --config rows=2", "reduce has no parameter `rows`"),
    ] {
        let message = sandbox.refusal(arguments);
        assert!(message.contains(expected), "{arguments}: {message}");
    }
    assert!(!sandbox.path("reports").exists());
}

#[test]
fn a_tuned_length_reaches_the_commands_and_the_library() {
    let sandbox = Sandbox::new();
    sandbox.write("space.toml", "[parameters]\nunroll = [1, 2]\n");
    let tuned = sandbox.json("reduce --op max --dtype i32 --len 2e4 --space space.toml --budget 1m --out run");
    let result = &tuned["results"][0];
    assert_eq!(result["problem"], json!({ "op": "max", "dtype": "i32", "len": 20_000 }));
    assert!(sandbox.read("run/trials.csv").lines().skip(1).all(|row| row.contains(",ok")));
    assert!(sandbox.read("run/report.md").contains("autotune::max(&values)"));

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
