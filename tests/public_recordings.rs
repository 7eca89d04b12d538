//! Other tuners' recordings and spaces. They are read from `spaces` and `formats` in the folder that `DATA` names.

#[expect(dead_code, reason = "the command's tests use more of it")]
#[path = "cli/sandbox.rs"]
mod sandbox;

use std::path::PathBuf;
use std::process::Command;

use sandbox::{Sandbox, json};

fn data(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("DATA").unwrap()).join(name)
}

/// A replay on all the recorded spaces.
fn replayed(flags: &str) -> serde_json::Value {
    let files = std::fs::read_dir(data("spaces")).unwrap().map(|entry| entry.unwrap().path());
    let tables: Vec<PathBuf> = files.filter(|path| path.extension().is_some_and(|kind| kind == "csv")).collect();
    assert_eq!(tables.len(), 8);
    json(Sandbox::new().command(&format!("replay {flags}")).args(tables))
}

#[test]
#[ignore = "takes many minutes unless it is built with --release"]
fn eight_shards_of_fifty_evaluations_come_within_two_percent() {
    let fraction = &replayed("--shards 8 --evals 50 --seeds 20")["fraction_of_optimum"]["50"];
    assert!(fraction.as_f64().unwrap() >= 0.98, "{fraction}");
}

#[test]
#[ignore = "takes many minutes unless it is built with --release"]
fn auto_does_not_fall_short_of_its_targets() {
    let result = replayed("--evals 50,100,200 --seeds 20");
    for (evaluations, target) in [("50", 0.92), ("100", 0.975), ("200", 0.993)] {
        let [fraction, error] =
            ["fraction_of_optimum", "standard_error"].map(|name| result[name][evaluations].as_f64().unwrap());
        // A last bit that rounds another way changes every later proposal, so only a shortfall beyond chance fails.
        assert!(fraction + 2.0 * error >= target, "{fraction} after {evaluations} evaluations");
    }
}

#[test]
fn a_cache_and_its_t4_results_are_the_same_recording() {
    let [cache, t4] = ["cache", "t4"].map(|kind| {
        let file = data(&format!("formats/convolution_a6000.{kind}.json.gz"));
        json(Sandbox::new().command("replay --strategy random --evals 1,9999").arg(file))["fraction_of_optimum"].take()
    });
    assert!(cache == t4 && cache["1"].as_f64() < Some(0.9) && cache["9999"] == 1.0, "{cache} and {t4}");
}

#[test]
fn t1_spaces_have_the_sizes_that_kernel_tuner_finds() {
    for (name, cartesian, valid) in [
        ("BAT__hotspot-CAFF", 22_200_000, 349_853),
        ("gemm_milo", 663_552, 116_928),
        ("convolution_milo", 10_240, 4_362),
    ] {
        let space = json(Sandbox::new().command("space").arg(data(&format!("formats/t1/{name}.json"))));
        assert_eq!([&space["cartesian"], &space["valid"]], [cartesian, valid], "{name}");
    }
}

/// Needs `check-jsonschema` on the path.
#[test]
fn t4_results_follow_the_schema() {
    let sandbox = Sandbox::new();
    sandbox.json("gauss3d --shape 8x8x8 --budget 2s --out run");
    sandbox.json("report run --format t4");
    let mut check = Command::new("check-jsonschema");
    check.arg("--schemafile").args([data("formats/schemas/t4-results.json"), sandbox.path("run/t4.json")]);
    assert!(check.status().unwrap().success());
}
