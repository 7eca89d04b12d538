//! The examples and experiments as they are shipped. They need Make, OpenMP and an x86-64 compiler with AVX2.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use iced_x86::{Decoder, DecoderOptions, Instruction};
use object::{Object, ObjectSection, ObjectSymbol};
use serde_json::Value;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn autotune(command: &str, file: &str, budget: &str) -> Value {
    autotune_in(tempfile::tempdir().unwrap().path(), command, file, budget)
}

fn autotune_in(folder: &Path, command: &str, file: &str, budget: &str) -> Value {
    let mut autotune = Command::new(env!("CARGO_BIN_EXE_autotune"));
    autotune
        .arg(command)
        .arg(Path::new(ROOT).join(file))
        .args(["--json", "--budget", budget])
        .env("AUTOTUNE_CACHE", "cache");
    let output = autotune.current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{file}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["results"].take()
}

#[test]
fn the_examples_tune() {
    for example in ["starter", "command", "function", "compress"] {
        let result = &autotune("tune", &format!("examples/{example}/kernel.toml"), "10s")[0];
        assert!(result["trials"].as_u64() > Some(1) && result["check"] == "verified", "{example}: {result}");
    }
}

#[test]
fn the_matrix_product_is_right_with_each_build_of_its_table() {
    let folder = tempfile::tempdir().unwrap();
    for file in std::fs::read_dir(Path::new(ROOT).join("examples/sgemm")).unwrap().map(|file| file.unwrap().path()) {
        if file.is_file() {
            std::fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
        }
    }
    let results = autotune_in(folder.path(), "tune", folder.path().join("kernel.toml").to_str().unwrap(), "90s");
    assert!(results[0]["table"]["configs"].as_u64() >= Some(1), "{results}");
    let mut make = Command::new("sh");
    make.args(["-c", "make && build/multiply $(seq 1 70) 127 257 511 1025"]).current_dir(folder.path());
    let output = make.env("AUTOTUNE", env!("CARGO_BIN_EXE_autotune")).env("AUTOTUNE_CACHE", "cache").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    assert!(
        printed.contains("configuration 1, 0 wrong") && printed.contains("n=1025: configuration 0, 0 wrong"),
        "{printed}"
    );
}

#[test]
fn every_experiment_starts_and_only_unused_results_fail() {
    for name in ["loop-unrolling", "compiler-flags", "z-blocking", "threads-and-pinning"] {
        // A call of the simple z passes takes a fifth of a second on two slow cores.
        let budget = if name == "z-blocking" { "45s" } else { "10s" };
        let results = autotune("experiment", &format!("experiments/{name}.toml"), budget);
        let cases = results.as_array().unwrap().iter().flat_map(|result| result["cases"].as_array().unwrap());
        assert!(cases.clone().any(|case| case["status"] == "ok"), "{name}: {results}");
        for case in cases.filter(|case| case["status"] != "ok" && case["status"] != "unmeasured") {
            assert!(case["status"] == "implausible" && case["config"]["result"] == "unused", "{name}: {case}");
        }
    }
}

/// The additions to sums in the first loop of `code`.
fn additions(code: &[u8]) -> Vec<Instruction> {
    let code: Vec<Instruction> = Decoder::new(64, code, DecoderOptions::NONE).into_iter().collect();
    let back = code.iter().find(|jump| jump.is_jcc_short_or_near() && jump.near_branch_target() < jump.ip()).unwrap();
    let body = code.iter().filter(|each| (back.near_branch_target()..back.ip()).contains(&each.ip()));
    let is_addition = |each: &&Instruction| format!("{:?}", each.mnemonic()).to_lowercase().contains("add");
    // What steps through the array adds a constant.
    let is_step = |each: &&Instruction| each.op_kinds().any(|kind| format!("{kind:?}").starts_with("Immediate"));
    body.filter(is_addition).filter(|each| !is_step(each)).copied().collect()
}

#[test]
fn each_loop_is_what_its_name_says() {
    let kernel = toml::de::DeTable::parse(include_str!("../experiments/kernels/loops.toml")).unwrap().into_inner();
    let build = kernel["function"].get_ref()["build"].get_ref().as_array().unwrap();
    let flags =
        Vec::from_iter(build.iter().filter_map(|flag| flag.get_ref().as_str()).filter(|flag| !flag.contains('{')));
    for real in [0, 1] {
        let library = tempfile::NamedTempFile::new().unwrap();
        let mut cc = Command::new(flags[0]);
        cc.args([&format!("-DREAL={real}")]).args(&flags[1..]).arg(library.path()).args(["-march=x86-64-v3"]);
        assert!(cc.current_dir(Path::new(ROOT).join("experiments/kernels")).status().unwrap().success());
        let bytes = std::fs::read(library.path()).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        for (name, count, chains, is_vector) in [
            ("plain", 1, 1, false),
            ("unrolled", 4, 1, false),
            ("accumulators", 4, 4, false),
            ("vectorised", 4, 4, true),
        ] {
            let symbol = file.symbols().find(|symbol| symbol.name() == Ok(name)).unwrap();
            let additions = additions(
                file.section_by_name(".text").unwrap().data_range(symbol.address(), symbol.size()).unwrap().unwrap(),
            );
            let targets = HashSet::<_>::from_iter(additions.iter().map(Instruction::op0_register));
            let is_packed =
                |each: &Instruction| each.op0_register().is_ymm() || format!("{:?}", each.mnemonic()).contains('p');
            let found = (additions.len(), targets.len(), additions.iter().filter(|each| is_packed(each)).count());
            assert_eq!(found, (count, chains, if is_vector { count } else { 0 }), "{name}, REAL={real}");
        }
    }
}
