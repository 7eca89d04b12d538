//! The CUDA back end without a GPU; `.ci/cuda` runs this. Real NVRTC compiles every kernel for sm_90, and a stand-in
//! for the driver runs it on the host. That checks logic, and says nothing of a real driver or of speed.
#![cfg(target_os = "linux")]

mod built_ins;
mod missing;
mod others;
mod own;
mod plans;
#[path = "../cli/sandbox.rs"]
mod sandbox;
#[path = "../cli/snapshot.rs"]
mod snapshot;

use std::collections::{HashMap, HashSet};
use std::process::Command;

use sandbox::Sandbox;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

impl Sandbox {
    fn put(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Copies files of the project here, under their own names.
    fn copy(&self, files: &[&str]) {
        for file in files {
            std::fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
            std::fs::copy(format!("{ROOT}/{file}"), self.path(file)).unwrap();
        }
    }

    /// Whether any `count` launches of `kernel` in a row, in the stand-in's trace, have different first arguments.
    fn takes_turns(&self, kernel: &str, count: usize) -> bool {
        let trace = self.text("trace");
        let firsts = Vec::from_iter(trace.lines().filter_map(|line| line.strip_prefix(kernel)));
        std::fs::remove_file(self.path("trace")).unwrap();
        assert!(firsts.len() > count, "{trace}");
        firsts.windows(count).all(|calls| HashSet::<&&str>::from_iter(calls).len() == count)
    }

    fn trials(&self) -> Vec<HashMap<String, String>> {
        let mut table = csv::Reader::from_path(self.path("out/trials.csv")).unwrap();
        let trials: Vec<_> = table.deserialize().map(Result::unwrap).collect();
        assert!(!trials.is_empty());
        trials
    }
}

#[test]
fn the_benchmarks_script_passes_its_tests() {
    let mut python = Command::new("python3");
    python.args(["-B", &format!("{ROOT}/tests/cuda/benchmark.py")]).env("PYTHONPATH", format!("{ROOT}/benches/cuda"));
    let output = python.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// The error message of `command`, which must end with `status`.
#[track_caller]
fn error_of(command: &mut Command, status: i32) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    snapshot::error_message(&output.stderr)
}
