//! What counts as a right answer, and what is said when none can be told from a wrong one.

use crate::Sandbox;
use crate::functions::{TWICE, with_faults};
use crate::snapshot::{assert_text, assert_transcript, lines_with, str};

const TUNE: &str = "tune kernel.toml --out out --budget 10m";

/// A function of `product.c`, whose variants are one build.
fn with_function(real: &str, ways: &[&str], symbol: &str, arguments: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("product.c", include_str!("../fixtures/product.c"));
    let build = format!(r#"["cc", "-O1", "-DREAL={real}", "-shared", "-fPIC", "product.c", "-o", "{{out}}/k.so"]"#);
    let function = format!("build = {build}\nsymbol = '{symbol}'\narguments = [{}]", arguments.replace("REAL", real));
    sandbox.write("kernel.toml", format!("[parameters]\nway = {ways:?}\n[function]\n{function}"));
    sandbox
}

#[test]
fn a_variant_that_is_right_only_on_the_defaults_leftovers_gives_way_to_the_next() {
    let arguments = r#"
        { name = "y", type = "REAL", length = 1000, intent = "out" },
        { type = "REAL", length = 1000 },
        { type = "long", value = 1000 },
        { type = "long", value = "500 if way == 'half' else 1000" },
        { type = "long", value = "400 if way == 'plain' else 40 if way == 'good' else 8" },
    "#;
    let sandbox = with_function("float", &["plain", "good", "half"], "buffered", arguments);
    let result = &sandbox.json(TUNE)["results"][0];
    assert_eq!((&result["config"]["way"], &result["check"]), (&"good".into(), &"verified".into()));
    sandbox.assert_trials(
        "way",
        str![[r#"
good [ok]
half [wrong] alone in a fresh process: y[500] is 0.0, not 1.6247366666793823 (500 elements of 1,000)
plain [ok]
"#]],
    );

    let verified = sandbox.command("verify kernel.toml --all --runs 2").output().unwrap();
    let printed = String::from_utf8(verified.stdout).unwrap();
    assert_text(
        printed,
        str![[r#"
FAILED way=half, on kernel
  wrong: y[500] is 0.0, not 1.6247366666793823 (500 elements of 1,000)
  To run it in the foreground: [..] verify kernel.toml --runs=2 --config=way=half --foreground
Failed: 1 of 3 configurations of kernel on kernel
For those that passed:
  answers  agree with the default configuration's, whose own was NOT checked
  also on  nothing: the kernel file has no [[awkward]] problem with a right answer
  memory   guard pages at either end, outputs and scratch poisoned, inputs unchanged
  races    2 runs gave the same bits
"#]],
    );
}

#[test]
fn a_reordered_product_is_right_and_one_that_drops_a_term_is_wrong() {
    for (real, low) in [("float", 0), ("float", -1), ("double", -1)] {
        let arguments = format!(
            r#"
            {{ name = "c", type = "REAL", length = 256, intent = "out" }},
            {{ type = "REAL", length = 65536, low = {low} }},
            {{ type = "REAL", length = 65536, low = {low} }},
            {{ type = "long", value = 16 }},
            {{ type = "long", value = 4096 }},
            {{ type = "long", value = "64 if way == 'blocked' else 4096" }},
            {{ type = "long", value = "1 if way == 'short' else 0" }},
            "#
        );
        let sandbox = with_function(real, &["plain", "blocked", "short"], "product", &arguments);
        let verified = sandbox.command("verify kernel.toml --all --runs 2 --json").output().unwrap();
        let results = &serde_json::from_slice::<serde_json::Value>(&verified.stdout).unwrap()["results"];
        assert_eq!([1, 2].map(|at| results[at]["status"].as_str()), [Some("ok"), Some("wrong")], "{real}: {results}");
    }
}

#[test]
fn an_answer_file_gets_the_tolerance_of_its_type() {
    let singles = |last: f32| [1.0, 2.0, last].map(f32::to_le_bytes).concat();
    let doubles = |last: f64| [1.0, 2.0, last].map(f64::to_le_bytes).concat();
    let halves = |last: u16| [0x3c00, 0x4000, last].map(u16::to_le_bytes).concat();
    for (descr, answers) in [
        ("<f2", [0, 0x1400, 0x3400].map(halves)),
        ("<f4", [0.0, 1e-5, 1e-3].map(singles)),
        ("<f8", [0.0, 1e-12, 1e-8].map(doubles)),
    ] {
        let sandbox = Sandbox::new();
        let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': (3,)}}");
        for (way, answer) in answers.iter().enumerate() {
            sandbox.write_npy(&format!("{way}.npy"), &header, answer);
        }
        let command = "run = ['cp', '{way}.npy', '{out}/answer.npy']\nanswer_file = '{out}/answer.npy'";
        sandbox.write("kernel.toml", format!("[parameters]\nway = [0, 1, 2]\n[command]\n{command}"));
        let passes = |way| sandbox.command(&format!("verify kernel.toml --config way={way}")).output().unwrap().status;
        assert_eq!([1, 2].map(|way| passes(way).code()), [Some(0), Some(1)], "{descr}");
    }
}

#[test]
fn a_right_answer_of_zeros_is_called_unverified_wherever_the_result_is_shown() {
    let function = with_faults(&["none", "same"], &TWICE.replace("length = \"n\" }", "length = \"n\", fill = 0 }"));
    let command = Sandbox::new();
    let table = "run = ['echo', 'ms={v} sum=0.0']\nmetric = 'ms=(\\S+)'\nanswer = 'sum=.*'";
    command.write("kernel.toml", format!("[parameters]\nv = [2, 1]\n[command]\n{table}"));
    for sandbox in [function, command] {
        let printed = sandbox.printed(TUNE);
        assert_text(
            lines_with(printed, "unverified"),
            str![[r#"
The result is unverified: the right answer is all zeros, which a variant can give without doing the work. Use inputs that give another answer.
[..], unverified  [..]
"#]],
        );
        assert_eq!(sandbox.json("report out")["results"][0]["check"], "unverified");
        assert!(sandbox.read("out/journal.jsonl").contains(r#""unverified":"zeros""#));
        assert_text(
            lines_with(sandbox.read("out/report.md"), "is unverified"),
            str!["The result is unverified: the right answer is all zeros, [..]"],
        );
        sandbox.json("report out --format t4");
        assert!(sandbox.read("out/t4.json").contains(r#""check":"unverified""#));
        assert_eq!(sandbox.json("cache export --kernel kernel")["evidence"]["check"], "unverified");
        assert_eq!(sandbox.json("verify kernel.toml --all --runs 2")["check"], "unverified");
        assert_transcript(
            |arguments| lines_with(sandbox.printed(arguments), "unverified"),
            str![[r#"
$ autotune report out out
A is **unverified**: the right answer is all zeros, which a variant can give without doing the work.
B is **unverified**: the right answer is all zeros, which a variant can give without doing the work.

$ autotune cache list
  kernel [..], unverified

$ autotune cache show kernel.toml
source  tuned: the entry for this problem in [SANDBOX]/cache/[MACHINE].json; it is unverified

$ autotune verify kernel.toml --all --runs 2
Passed: all 2 configurations of kernel on [..]; the answers are unverified
"#]],
        );
    }
}
