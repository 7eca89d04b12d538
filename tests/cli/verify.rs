//! `autotune verify`, on the built-in kernels and on fixtures with planted faults.

use serde_json::{Value, json};

use crate::Sandbox;
use crate::functions::{TWICE, with_faults};
use crate::snapshot::{assert_text, lines_with, str};

impl Sandbox {
    /// The result of a verification that fails.
    fn failed(&self, arguments: &str) -> Value {
        let output = self.command(&format!("verify {arguments} --json")).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn floats(&self, name: &str) -> Vec<f32> {
        self.read_npy(name).1.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
    }
}

fn detail(result: &Value) -> &str {
    result["detail"].as_str().unwrap_or_default()
}

#[test]
fn the_built_in_kernels_pass_in_every_type_with_a_sample_of_their_spaces() {
    let sandbox = Sandbox::new();
    for (problem, awkward) in [
        ("gauss3d --shape 9x20x33 --sigma 1.2", 5),
        ("gauss3d --shape 20x33 --sigma 1 --order 0,1 --mode constant --cval 3 --dtype f64", 5),
        ("gauss3d --shape 6x7x40 --sigma 1 --order 1,0,0 --mode wrap --dtype u8", 5),
        ("reduce --op dot --len 40000", 8),
        ("reduce --op min --dtype i64 --len 9000", 8),
    ] {
        let result = sandbox.json(&format!("verify {problem} --sample 3 --runs 4"));
        assert_eq!((&result["passed"], &result["failed"]), (&3.into(), &0.into()), "{problem}");
        assert_eq!(result["titles"].as_array().unwrap().len(), 1 + awkward);
    }
}

#[test]
fn all_of_a_narrow_space_is_checked_and_a_right_run_can_be_dumped() {
    let sandbox = Sandbox::new();
    sandbox.write("space.toml", "[parameters]\nthreads = [1, 3]\nrows = [2, 8]");
    let printed = sandbox.printed("verify gauss3d --shape 4x9x10 --all --space space.toml --runs 3 --dump arrays");
    assert_text(
        printed,
        str![[r#"
Wrote arrays/input.npy, arrays/expected.npy, arrays/actual.npy
Passed: all 4 configurations of gauss3d on 4x9x10, sigma 2
  answers  agree with the reference
  also on  1x1x1; 3x5x7; 2x37x67; 21x2x131; 9x11x1
  memory   guard pages at either end, outputs and scratch poisoned, inputs unchanged
  races    tasks cover the work once; 3 runs under different threads and schedules gave the same bits
"#]],
    );
    let (header, expected) = sandbox.read_npy("arrays/expected.npy");
    let expected = expected.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
    let (input, actual) = (sandbox.floats("arrays/input.npy"), sandbox.floats("arrays/actual.npy"));
    assert!(header.contains("(4,9,10") && input.len() == 360 && input != actual);
    assert_eq!((expected.len(), actual.len()), (360, 360));
    assert!(expected.zip(actual).all(|(expected, actual)| (expected - f64::from(actual)).abs() < 1e-3));
}

#[test]
fn a_dump_replaces_and_removes_only_what_an_earlier_one_wrote() {
    let sandbox = Sandbox::new();
    let values: Vec<_> = (0..27).flat_map(|at| (0.1 * f64::from(at)).to_le_bytes()).collect();
    sandbox.write_npy("input.npy", "{'descr': '<f8', 'fortran_order': False, 'shape': (3, 3, 3)}", &values);
    let verify = |folder: &str| format!("verify gauss3d --input input.npy --runs 2 --dump {folder}");
    assert_text(
        sandbox.refusal(&verify(".")),
        str!["error: the dump would replace [SANDBOX]/input.npy, which is an input; choose another --dump"],
    );
    assert!(sandbox.read_npy("input.npy").1 == values && !sandbox.path("actual.npy").exists());

    sandbox.json(&verify("arrays"));
    sandbox.write("arrays/other.npy", "mine");
    sandbox.json(&verify("arrays"));
    let again = "verify gauss3d --input arrays/expected.npy --dump arrays";
    assert_text(
        sandbox.refusal(again),
        str!["error: the dump would replace [SANDBOX]/arrays/expected.npy, which is an input; choose another --dump"],
    );
    sandbox.write("arrays/actual.npy", "mine too");
    assert_text(
        sandbox.refusal(&verify("arrays")),
        str!["error: cannot write arrays/actual.npy: it has changed since autotune wrote it; move it"],
    );
    assert_eq!([sandbox.read("arrays/other.npy"), sandbox.read("arrays/actual.npy")], ["mine", "mine too"]);
}

#[test]
fn each_planted_fault_is_caught_and_named() {
    let faults = [
        "none",
        "crash",
        "(",
        "read_past",
        "read_before",
        "write_past",
        "write_before",
        "half",
        "later",
        "change_input",
        "off",
        "no_tail",
    ];
    let sandbox = with_faults(&faults, &format!("{TWICE}[[awkward]]\nn = 1001"));
    let verified = sandbox.failed("kernel.toml --all");
    assert_eq!((&verified["passed"], &verified["results"][11]["title"]), (&1.into(), &"n=1001".into()));
    let describe = |result: &Value| {
        let [fault, status] = [&result["config"]["fault"], &result["status"]].map(|text| text.as_str().unwrap());
        format!("{fault} [{status}] {}\n", detail(result).trim_end())
    };
    let results: String = verified["results"].as_array().unwrap().iter().map(describe).collect();
    assert_text(
        &results,
        str![[r#"
none [ok]
crash [crashed] the worker ended with signal: 11 (SIGSEGV)
( [build_failed] the command ended with exit status: 1
$ cc -O1 '-DFAULT=(' -shared -fPIC faults.c -o [..]
...
read_past [crashed] the worker ended with signal: [..]
...
read_before [crashed] the worker ended with signal: [..]
...
write_past [crashed] the worker ended with signal: [..]
...
write_before [wrong] it wrote before the start of y
half [wrong] y[500] was not written, or was computed from memory that was not; it should be 1.6247366666793823 (500 elements of 1,000)
later [wrong] run 2: y[500] was not written, or was computed from memory that was not; it should be 1.6247366666793823 (500 elements of 1,000)
change_input [wrong] it changed its input x[3] from 0.29373013973236084 to 0.0 (1 element of 1,000); if it is meant to, make the intent "in-out"
off [wrong] y[5] is 1.5451133251190186, not 1.5435696840286255 (a relative error of 1.0e-3; see `rtol`) (1 element of 1,000)
no_tail [wrong] y[1000] was not written, or was computed from memory that was not; it should be 0.9341869354248047 (1 element of 1,001)
"#]],
    );
    // Only Linux tells which guard page was touched.
    if cfg!(target_os = "linux") {
        assert_text(
            lines_with(results, "it read or wrote"),
            str![[r#"
it read or wrote past the end of x
it read or wrote before the start of x
it read or wrote past the end of y
"#]],
        );
    }
    let hung = sandbox.failed("kernel.toml --config fault=hang --timeout 2s");
    assert_eq!(hung["results"][0]["status"], "timed_out");
}

#[test]
fn a_failure_is_dumped_and_its_command_repeats_it_in_the_foreground() {
    use std::os::unix::process::ExitStatusExt;
    let sandbox = with_faults(&["none"], TWICE);
    let again = |result: &Value| {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("exec {}", result["results"][0]["command"].as_str().unwrap())]);
        shell
            .current_dir(sandbox.path(""))
            .env("TMPDIR", sandbox.path(""))
            .env("AUTOTUNE_CACHE", sandbox.path("cache"));
        shell.output().unwrap()
    };
    let off = sandbox.failed("kernel.toml --set n=64 --config fault=off --dump arrays");
    let [input, expected, actual] =
        ["input-x", "expected-y", "actual-y"].map(|name| sandbox.floats(&format!("arrays/{name}.npy")));
    assert_eq!(
        (0..64).filter(|&at| actual[at] != expected[at] || expected[at] != 2.0 * input[at]).collect::<Vec<_>>(),
        [5]
    );
    let words = format!("y[5] is {:?}, not {:?}", f64::from(actual[5]), f64::from(expected[5]));
    assert!(detail(&off["results"][0]).starts_with(&words), "{off}");
    let printed = String::from_utf8(again(&off).stdout).unwrap();
    assert_text(
        lines_with(printed, &words),
        str![
            "  wrong: y[5] is 1.5451133251190186, not 1.5435696840286255 (a relative error of 1.0e-3; see `rtol`) (1 element of 64)"
        ],
    );

    sandbox.write("arrays/actual-mine.npy", "");
    let overrun = sandbox.failed("kernel.toml --config fault=write_past --dump arrays");
    let exists = |name| sandbox.path(&format!("arrays/{name}.npy")).exists();
    assert_eq!(["expected-y", "actual-y", "actual-mine"].map(exists), [true, false, true]);
    assert!(again(&overrun).status.signal().is_some());
}

#[test]
fn a_race_whose_every_outcome_is_within_the_tolerance_is_caught() {
    let sandbox = with_faults(&["none", "overlap"], TWICE);
    sandbox.write("faults.c", include_str!("../fixtures/races.c"));
    sandbox.write("kernel.toml", sandbox.read("kernel.toml").replace("\"-O1\"", "\"-O1\", \"-pthread\""));
    let results = &sandbox.failed("kernel.toml --all --runs 12")["results"];
    assert_eq!(results[0]["status"], "ok", "{results}");
    assert_text(
        detail(&results[1]),
        str![
            "run [..]: y[500] is [..], and in run 1 was [..]; both are within the tolerance, so if the order of a sum may vary, add --allow-rounding"
        ],
    );
    assert_eq!(sandbox.json("verify kernel.toml --config fault=overlap --allow-rounding")["failed"], 0);
}

#[test]
fn constraints_spare_a_variant_only_the_awkward_problems_and_those_are_not_claimed() {
    let sandbox = with_faults(&["none", "no_tail"], &format!("{TWICE}[[awkward]]\nn = 1001"));
    let constraint = "constraints = [\"fault == 'none' or fault == 'no_tail' and n % 8 == 0\"]\n";
    sandbox.write("kernel.toml", constraint.to_owned() + &sandbox.read("kernel.toml"));
    sandbox.write("space.toml", "[parameters]\nfault = ['none', 'write_past']");
    assert_eq!(sandbox.failed("kernel.toml --all --space space.toml")["results"][1]["status"], "crashed");

    assert_eq!(sandbox.json("verify kernel.toml --config fault=no_tail")["titles"], json!(["n=1000"]));
    assert_text(
        lines_with(sandbox.printed("verify kernel.toml --config fault=no_tail"), "n=100"),
        str!["Passed: kernel on n=1000, with fault=no_tail"],
    );
    let results = &sandbox.json("verify kernel.toml --all")["results"];
    assert_eq!([&results[0]["titles"], &results[1]["titles"]], [&json!(["n=1000", "n=1001"]), &json!(["n=1000"])]);
    assert_text(
        lines_with(sandbox.printed("verify kernel.toml --all"), "n=100"),
        str![[r#"
Passed: all 2 configurations of kernel on n=1000
  also on  n=1001 (1 of 2 configurations)
"#]],
    );
}

#[test]
fn an_overrun_from_one_aligned_array_into_another_is_caught() {
    let sandbox = with_faults(&["none", "one_more"], &TWICE.replace("length = \"n\"", "length = \"n\", align = 64"));
    for n in [1000, 1001] {
        let results = &sandbox.failed(&format!("kernel.toml --all --set n={n}"))["results"];
        assert!(results[0]["status"] == "ok" && detail(&results[1]) == "it wrote past the end of y", "{results}");
    }
}

#[test]
fn the_default_is_not_called_a_reference() {
    let sandbox = with_faults(&["none", "same"], TWICE);
    let answers = |arguments: &str| lines_with(sandbox.printed(&format!("verify kernel.toml{arguments}")), "answers  ");
    assert_text(answers(""), str!["  answers  NOT checked: this is the default, and there is no other reference"]);
    assert_text(answers(" --config fault=same"), str!["  answers  agree with the default configuration's"]);
    assert_text(
        answers(" --all"),
        str!["  answers  agree with the default configuration's, whose own was NOT checked"],
    );
    assert_eq!(sandbox.json("verify kernel.toml")["check"], "unverified");
    sandbox.write("kernel.toml", sandbox.read("kernel.toml") + "reference = 'reference'");
    assert_text(answers(""), str!["  answers  agree with the reference"]);
    sandbox.write("kernel.toml", "[parameters]\nway = [1, 2]\n[command]\nrun = ['echo', 'a', '{way}']\nanswer = 'a'");
    assert_text(answers(""), str!["  answers  NOT checked: this is the default, and there is no other reference"]);
    assert_text(answers(" --config way=2"), str!["  answers  agree with the default configuration's"]);
}

#[test]
fn a_sound_variant_is_not_blamed_for_the_default_that_is_its_reference() {
    let sandbox = with_faults(&["write_past", "none"], TWICE);
    for (selection, [default, sound]) in [("--all", [0, 1]), ("--config fault=none", [1, 0])] {
        let verified = sandbox.failed(&format!("kernel.toml {selection}"));
        let [default, sound] = [default, sound].map(|at| &verified["results"][at]);
        assert!(default["config"]["fault"] == "write_past" && default["status"] == "crashed", "{verified}");
        assert!(sound["status"] == "unchecked" && verified["failed"] == 1 && verified["passed"] == 0, "{verified}");
    }
}

#[test]
fn a_command_is_judged_by_its_answers() {
    let sandbox = Sandbox::new();
    let run = r#"["sh", "-c", "case {way} in right) echo 1.0;; wrong) echo 2.0;; *) echo 1.0000000$$;; esac"]"#;
    sandbox.write(
        "kernel.toml",
        format!("[parameters]\nway = ['right', 'wrong', 'unsteady']\n[command]\nrun = {run}\nanswer = '.+'"),
    );
    let results = &sandbox.failed("kernel.toml --all --dump answers")["results"];
    assert_text(
        detail(&results[1]),
        str![[r#"
the command gave an answer that is 2.0, not 1.0
$ sh -c 'case wrong in right) echo 1.0;; wrong) echo 2.0;; *) echo 1.0000000$$;; esac'
2.0
"#]],
    );
    assert_text(
        detail(&results[2]),
        str![[r#"
run 2: the answer is not that of run 1; both are within the tolerance, so if the order of a sum may vary, add --allow-rounding
$ sh -c 'case unsteady in right) echo 1.0;; wrong) echo 2.0;; *) echo 1.0000000$$;; esac'
"#]],
    );
    assert_eq!([sandbox.read("answers/expected.txt"), sandbox.read("answers/actual.txt")], ["1.0", "2.0"]);
    assert_text(
        lines_with(sandbox.printed("verify kernel.toml"), "memory"),
        str!["  memory   NOT checked: the kernel allocates its own; build it with a sanitizer"],
    );
}

#[test]
fn the_example_function_passes_with_an_empty_value() {
    let sandbox = Sandbox::with_example();
    let result = sandbox.json("verify kernel.toml --config opt=-O3,arch=,tile=16");
    assert_eq!(result["results"][0]["config"], json!({ "opt": "-O3", "arch": "", "tile": 16 }));
    assert_eq!(result["titles"][2], "n=1001, taps=2");
}

#[test]
fn what_cannot_be_verified_is_refused() {
    let sandbox = Sandbox::with_example();
    sandbox.assert_refusals(str![[r#"
$ autotune verify --all
error: name a kernel: gauss3d, conv3d, reduce, reduce-axis or a kernel file

$ autotune verify gauss3d
error: name a volume with --input, or its size with --shape

$ autotune verify gauss3d --shape 300x300x300 --all
error: the space has [..] configurations, and --all takes up to 100,000 configurations; use --sample N, or narrow it with --space

$ autotune verify reduce --len 0
error: there are no values, so there is nothing to time

$ autotune verify reduce --len 9 --all --sample 2
error: the argument '--all' cannot be used with '--sample <N>'

$ autotune verify reduce --len 9 --config tuned
error: the cache has no up-to-date entry for sum of 9 f32; tune it first

$ autotune verify kernel.toml --config tile=wide
error: tile: `wide` is not a whole number that fits in 64 bits, such as 4096, 1e6 or 64Mi

$ autotune verify kernel.toml --config tyle=4
error: unknown parameter `tyle`; did you mean `tile`?

$ autotune verify kernel.toml --dump fir.c
error: cannot create the folder fir.c: [OS ERROR]
"#]]);
}

#[test]
fn what_a_program_would_load_is_checked_though_it_is_for_other_cpus_or_stale() {
    let sandbox = Sandbox::new();
    let kernel = "name = 'k'\nparameters.v = [9, 1]\ncommand = { run = ['echo', 'ms={v}'], metric = 'ms=(.*)' }";
    sandbox.write("kernel.toml", kernel);
    crate::sandbox::json(sandbox.command("tune kernel.toml").env("AUTOTUNE_CPUS", "77"));
    for revision in ["", "revision = '2'\n"] {
        sandbox.write("kernel.toml", format!("{revision}{kernel}"));
        assert_eq!(sandbox.json("verify kernel.toml --runs 2")["results"][0]["config"], json!({ "v": 1 }));
        assert_text(
            sandbox.refusal("verify kernel.toml --config tuned"),
            str!["error: the cache has no up-to-date entry for k; tune it first"],
        );
    }
}
