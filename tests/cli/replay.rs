//! Replay, and the formats that other tuners share.

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::snapshot::{assert_text, lines_with, str};

/// In order, the configurations fail, take 4 ms, 2 ms and 1 ms.
const TABLE: &str = "n,time_ms,status\n4,1,ok\n3,2,ok\n2,4,ok\n1,,compile_failed\n";
const T1: &str = r#"{"ConfigurationSpace": {
    "TuningParameters": [{"Name": "unroll", "Values": "[2**i for i in range(3)]"}, {"Name": "rows", "Values": [8, 16]}],
    "Conditions": [{"Expression": "unroll * rows < 64"}]}}"#;

#[test]
fn failures_count_as_evaluations_and_a_spent_space_keeps_its_best() {
    let sandbox = Sandbox::new();
    sandbox.write("r.csv", TABLE);
    let result = sandbox.json("replay r.csv --strategy exhaustive,auto --evals 3,1,2,9 --seeds 2");
    assert_eq!(result["fraction_of_optimum"], json!({ "1": 0.0, "2": 0.25, "3": 0.5, "9": 1.0 }));
    assert_eq!(result["strategies"][1]["recordings"][0]["fraction_of_optimum"]["9"], 1.0);
}

#[test]
fn seeds_fix_the_result_and_noise_reaches_only_the_strategy() {
    let sandbox = Sandbox::new();
    let rows =
        (0..400).map(|n: i32| format!("{},{},{}\n", n / 20, n % 20, 50 + (n / 20 - 7).abs() + (n % 20 - 9).abs()));
    sandbox.write("r.csv", format!("a,b,time_ms\n{}", rows.collect::<String>()));
    let run =
        |flags: &str| sandbox.json(&format!("replay r.csv --evals 12 --seeds 5 {flags}"))["fraction_of_optimum"].take();
    assert_eq!(run("--noise 50%"), run("--noise 0.5"));
    assert_ne!(run("--noise 50%"), run("--noise 0"));
    assert_ne!(run("--seed 5"), run("--seed 0"));
    assert_eq!(run("--strategy random --noise 50%"), run("--strategy random"));
}

#[test]
fn a_search_starts_from_the_best_of_another_recording() {
    let sandbox = Sandbox::new();
    sandbox.write("r.csv", TABLE);
    sandbox.write(
        "other.json",
        r#"{"tune_params_keys": ["N"], "cache": {"1": {"N": 1, "time": 9}, "3": {"N": 3, "time": 7}}}"#,
    );
    let result = sandbox.json("replay r.csv --start-from other.json --evals 1 --out out");
    assert_eq!(result["fraction_of_optimum"]["1"], 0.5);
    assert!(sandbox.read("out/replay.md").contains("Each search started from other.json."));
}

#[test]
fn the_page_and_the_plot_show_every_strategy_and_keep_names_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("[a]_b.csv", TABLE);
    sandbox.json("replay [a]_b.csv --strategy exhaustive,genetic --evals 2 --out new/out");
    assert_text(
        lines_with(sandbox.read("new/out/replay.md"), "| exhaustive |"),
        str![[r#"| exhaustive | \[a\]\_b.csv | 0.250 ± 0.000 |"#]],
    );
    assert!(sandbox.read("new/out/convergence.svg").contains(">genetic</text>"));
}

#[test]
fn the_shipped_recording_shows_guidance_beating_chance() {
    let sandbox = Sandbox::new();
    sandbox.write("r.gz", include_bytes!("../../recordings/gauss3d.t4.json.gz"));
    let result = sandbox.json("replay r.gz --strategy auto,random --evals 40 --seeds 6");
    let [auto, random] = [0, 1].map(|at| result["strategies"][at]["fraction_of_optimum"]["40"].as_f64().unwrap());
    assert!(auto > random + 0.05, "{auto} and {random}");
}

#[test]
fn a_t1_space_is_explained_tuned_exported_and_replayed() {
    let sandbox = Sandbox::new();
    sandbox.write("t1.json", T1);
    let space = sandbox.json("space t1.json");
    assert_eq!([&space["cartesian"], &space["valid"]], [6, 5]);
    assert_eq!(
        space["constraints"],
        json!([{ "constraint": "unroll * rows < 64", "rules_out": 1.0 / 6.0, "exact": true }])
    );

    let run = sandbox.json("gauss3d --shape 8x8x8 --space t1.json --budget 3s --out run");
    let files = sandbox.json("report run --format t4")["files"].take();
    let t4: serde_json::Value = serde_json::from_str(&sandbox.read(files[0].as_str().unwrap())).unwrap();
    assert_eq!(run["results"][0]["trials"], t4["results"].as_array().unwrap().len());
    let replayed = |file: &str| sandbox.json(&format!("replay {file} --evals 1,6"))["fraction_of_optimum"].take();
    assert_eq!(replayed("run"), replayed("run/t4.json"));
    assert_eq!(replayed("run/trials.csv")["6"], 1.0);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("r.csv", TABLE);
    sandbox.write("t1.json", T1);
    sandbox.assert_refusals(str![[r#"
$ autotune replay absent.csv
error: cannot read absent.csv: [OS ERROR]

$ autotune replay t1.json
error: t1.json cannot be replayed: it has neither T4's `results` nor Kernel Tuner's `tune_params_keys` and `cache`

$ autotune replay r.csv --strategy auto,genetc
error: invalid value 'genetc' for '--strategy <NAME,NAME>': unknown strategy `genetc`; did you mean `genetic`?

$ autotune replay r.csv --evals 0
error: invalid value '0' for '--evals <N,N>': expected a whole number from 1 to 10000000

$ autotune replay r.csv --seeds 0
error: invalid value '0' for '--seeds <N>': 0 is not in 1..=10000

$ autotune replay r.csv --noise nan
error: invalid value 'nan' for '--noise <SIZE>': expected a size from 0 to 1, such as 0.05 or 5%

$ autotune replay r.csv --out r.csv
error: cannot create the folder r.csv: [OS ERROR]
"#]]);
}
