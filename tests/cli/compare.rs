//! `autotune compare`. The kernels make their times up, and commands are compared only where the clock cannot matter.

use std::process::Command;

use serde_json::{Value, json};

use crate::Sandbox;
use crate::snapshot::{assert_text, str};

const KERNEL: &str = r#"name = "k"
parameters.extra = [0]
problem.n = [1, 2]
awkward = [{ n = 3 }]
[command]
build = ["sh", "-n", "run.sh"]
run = ["sh", "run.sh", "{n}", "{extra}"]
metric = 'ms=(\S+)'
answer = 'answer=(\S+)'
"#;
const SCRIPT: &str = "echo ms=$((100 + $2)) answer=$1";

fn git(sandbox: &Sandbox, arguments: &str) -> String {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"]);
    command.args(arguments.split(' ')).current_dir(sandbox.path("repo")).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn commit(sandbox: &Sandbox, files: &[(&str, &str)]) {
    files.iter().for_each(|(name, text)| sandbox.write(&format!("repo/kernel/{name}"), text));
    git(sandbox, "add --all");
    git(sandbox, "commit --quiet --allow-empty --message change");
}

/// A repository whose first commit has these files, and the tag `base`.
fn repository(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("repo/README", "");
    git(&sandbox, "init --quiet");
    commit(&sandbox, files);
    git(&sandbox, "tag base");
    sandbox
}

/// The exit status and the result of the second side.
fn compared(sandbox: &Sandbox, flags: &str) -> (i32, Value) {
    let _ = std::fs::remove_dir_all(sandbox.path("out"));
    let arguments = format!("compare repo/kernel/k.toml --git base HEAD --budget 5m --out out --json {flags}");
    let output = sandbox.command(arguments.trim()).output().unwrap();
    let printed = serde_json::from_slice::<Value>(&output.stdout);
    let mut printed = printed.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    (output.status.code().unwrap(), printed["results"][0].take())
}

#[test]
fn a_slowdown_at_one_size_fails_the_gate_only_past_its_threshold() {
    let sandbox = repository(&[("k.toml", KERNEL), ("run.sh", SCRIPT)]);
    commit(&sandbox, &[("run.sh", "echo ms=$(($1 == 2 ? 110 : 50)) answer=$1")]);
    let (status, result) = compared(&sandbox, "--fail-if-slower 3%");
    assert_eq!((status, &result["verdict"], &result["problem"]), (1, &json!("slower"), &json!({ "n": 2 })));
    assert_eq!([&result["sizes"][0]["verdict"], &result["sizes"][0]["speedup"]], [&json!("faster"), &json!(2.0)]);
    let report = regex_lite::Regex::new(r"\([0-9a-f]{7}\)|Measured by.*").unwrap();
    assert_text(
        report.replace_all(&sandbox.read("out/report.md"), "#"),
        str![[r#"
### Comparison of k

**Failed at `n=2`: `HEAD #` takes 10.0% longer, and the limit is 3%.**

| Size | Side | Time | Speed-up (95% interval) | Verdict |
| --- | --- | --- | --- | --- |
| n=1 | base # | 100 ms |  | baseline |
| n=1 | HEAD # | 50.0 ms | 2.00 (2.00 to 2.00) | faster |
| n=2 | base # | 100 ms |  | baseline |
| n=2 | HEAD # | 110 ms | 0.91 (0.91 to 0.91) | slower |

A speed-up is the baseline's time divided by the side's. It comes from neighbouring samples, so it can differ from the ratio of the median times. The sides took turns in random order, and the 2 intervals are widened so that all hold together.

<details><summary>Repeating this comparison</summary>
...
| Build command | sh -n run.sh |
...
</details>
"#]],
    );
    assert_eq!(sandbox.json("report out")["results"][0], result);
    for flags in ["--fail-if-slower 10.5%", "", "--fail-if-slower 3% --set n=1"] {
        assert_eq!(compared(&sandbox, flags).0, 0, "{flags}");
    }
}

#[test]
fn each_revision_has_its_own_file_and_any_failure_fails_the_comparison() {
    let sandbox = repository(&[("k.toml", KERNEL), ("run.sh", SCRIPT)]);
    let slower_default = KERNEL.replace("[0]", "[25]");
    let (loosened, less_awkward) = (KERNEL.to_owned() + "rtol = 9", KERNEL.replace("{ n = 3 }", ""));
    let one_more_size = KERNEL.replace("problem.n", "problem.m = 1\nproblem.n");
    let changes = [
        (&*loosened, "echo ms=1 answer=$(($1 + 1))", 1, "unconfirmed", "wrong"),
        (&less_awkward, "echo ms=1 answer=$(($1 % 3))", 1, "unconfirmed", "wrong"),
        (&one_more_size, SCRIPT, 0, "tie", "ok"),
        (&one_more_size, "echo ms=1 answer=9", 1, "unconfirmed", "wrong"),
        (KERNEL, SCRIPT, 0, "tie", "ok"),
        (&slower_default, SCRIPT, 0, "slower", "ok"),
        (KERNEL, "if", 1, "unconfirmed", "build_failed"),
        (KERNEL, "exit 3", 1, "unconfirmed", "crashed"),
        (KERNEL, "echo ms=1 answer=1", 1, "unconfirmed", "wrong"),
        (KERNEL, "echo ms=1 answer=$(($1 % 3))", 1, "unconfirmed", "wrong"),
    ];
    for (kernel, script, status, verdict, fate) in changes {
        commit(&sandbox, &[("k.toml", kernel), ("run.sh", script)]);
        let (found, result) = compared(&sandbox, "");
        assert_eq!((found, &result["verdict"], &result["status"]), (status, &json!(verdict), &json!(fate)), "{script}");
    }
}

#[test]
fn a_revision_cannot_change_how_it_is_timed_or_what_is_expected_of_it() {
    let sandbox = repository(&[("k.toml", KERNEL), ("run.sh", SCRIPT)]);
    for (key, words) in [("metric =", "prints its own time"), ("answer =", "no answer to compare")] {
        commit(&sandbox, &[("k.toml", &KERNEL.replace(key, "#"))]);
        assert!(sandbox.failure("compare repo/kernel/k.toml --git base HEAD").contains(words));
    }
    let returning = |value: i32| {
        let build = "build = ['cc', '-shared', '-fPIC', 'f.c', '-o', '{out}/f.so']";
        let kernel =
            format!("parameters.a = [1]\n[function]\n{build}\nsymbol = 'f'\nreturns = 'int'\nexpected = {value}");
        commit(&sandbox, &[("k.toml", &kernel), ("f.c", &format!("int f(void) {{ return {value}; }}"))]);
    };
    returning(1);
    git(&sandbox, "tag --force base");
    returning(2);
    assert_eq!(compared(&sandbox, "").1["status"], "wrong");
}

#[test]
fn a_function_must_give_the_baselines_answer_across_a_range_even_if_its_reference_changed_too() {
    let kernel = r#"parameters.a = [1]
        range.n = [2, 32]
        [function]
        build = ["cc", "-shared", "-fPIC", "f.c", "-o", "{out}/f.so"]
        symbol = "f"
        reference = "f"
        arguments = [{ type = "int", value = "n" }, { name = "y", type = "int", length = "n", intent = "out" }]"#;
    let source = |value: &str| {
        format!("void f(int n, int *y) {{ for (volatile int i = 0; i < 999 * n; i++) y[i % n] = {value}; }}")
    };
    let sandbox = repository(&[("k.toml", kernel), ("f.c", &source("1"))]);
    commit(&sandbox, &[("f.c", &source("1 + n / 32"))]);
    let (status, result) = compared(&sandbox, "");
    let fates: Value =
        result["sizes"].as_array().unwrap().iter().map(|size| json!([size["problem"]["n"], size["status"]])).collect();
    assert_eq!((status, fates), (1, json!([[2, "ok"], [4, "ok"], [8, "ok"], [16, "ok"], [32, "wrong"]])));
}

#[test]
fn the_checkout_and_the_index_stay_as_they_are_even_inside_a_hook() {
    let sandbox = repository(&[("run.sh", ". ./library/speed.sh; echo ms=$ms answer=1")]);
    sandbox.write("library/speed.sh", "ms=10");
    for arguments in ["-C ../library init --quiet", "-C ../library add --all", "-C ../library commit -qm first"] {
        git(&sandbox, arguments);
    }
    git(&sandbox, "submodule add ../library kernel/library");
    commit(&sandbox, &[]);
    git(&sandbox, "tag --force base");
    sandbox.write("repo/kernel/library/speed.sh", "ms=5");
    git(&sandbox, "-C kernel/library commit -qam second");
    commit(&sandbox, &[]);
    // The kernel file is in neither revision, and the script has a staged change.
    sandbox.write("repo/kernel/k.toml", KERNEL);
    sandbox.write("repo/kernel/run.sh", "exit 1");
    git(&sandbox, "add kernel/run.sh");
    let state = || {
        let listed = ["--no-optional-locks status --porcelain", "worktree list", "-C kernel/library worktree list"];
        (listed.map(|arguments| git(&sandbox, arguments)), std::fs::read(sandbox.path("repo/.git/index")).unwrap())
    };
    let before = state();
    let mut command = sandbox.command("compare kernel/k.toml --git base HEAD --budget 5m");
    command.current_dir(sandbox.path("repo")).env("GIT_INDEX_FILE", sandbox.path("repo/.git/index"));
    assert_eq!(crate::sandbox::json(command.env("TMPDIR", sandbox.path("")))["results"][0]["speedup"], 2.0);
    assert_eq!(state(), before);
}

#[test]
fn commands_need_no_file_and_a_crash_or_too_small_a_budget_fails() {
    let sandbox = Sandbox::new();
    let run = |commands: &[&str], flags: &str| {
        let _ = std::fs::remove_dir_all(sandbox.path("out"));
        let output = sandbox.command(&format!("compare --json --out out {flags}")).args(commands).output().unwrap();
        (output.status.code().unwrap(), serde_json::from_slice::<Value>(&output.stdout).unwrap()["results"].take())
    };
    let (status, results) = run(&["sleep 0.15", "echo '{a}' | cat >>seen", "exit 3"], "--budget 5m");
    assert_eq!((status, &results[0]["verdict"], &results[1]["status"]), (1, &json!("faster"), &json!("crashed")));
    assert!(sandbox.read("seen").starts_with("{a}\n"));
    for baseline in ["sleep 0.2", "exit 1"] {
        let (status, results) = run(&[baseline, "true"], "--budget 0.5s");
        assert_eq!((status, &results[0]["verdict"], &results[0]["speedup"]), (1, &json!("unconfirmed"), &Value::Null));
    }
}

#[test]
fn bad_usage_is_refused() {
    let sandbox = repository(&[("k.toml", KERNEL), ("run.sh", SCRIPT)]);
    sandbox.write("alone.toml", KERNEL);
    let pinned = format!("sources = [{:?}]\n", sandbox.path("repo/kernel/run.sh"));
    sandbox.write("repo/kernel/pinned.toml", KERNEL.to_owned() + &pinned);
    let commands = [
        "true",
        "alone.toml",
        "true true --fail-if-slower 0.03",
        "true true --fail-if-slower -3%",
        "true true --git base HEAD",
        "alone.toml --git base HEAD",
        "repo/kernel/k.toml --git base nothing",
        "repo/kernel/k.toml --git base HEAD --set m=1",
        "repo/kernel/pinned.toml --git base HEAD",
    ];
    let first_line =
        |arguments| format!("{}\n", sandbox.refusal(&format!("compare {arguments}")).lines().next().unwrap());
    assert_text(
        commands.map(first_line).concat(),
        str![[r#"
error: give 2 to 100 commands, each in quotes; the first is the baseline
error: name the revisions of alone.toml to compare, as in --git main HEAD
error: invalid value '0.03' for '--fail-if-slower <PERCENT>': write it with a percent sign, as in 3%
error: invalid value '-3%' for '--fail-if-slower <PERCENT>': it must be at least 0%
error: --git takes one kernel file and two revisions
error: git failed in [SANDBOX]: fatal: not a git repository (or any of the parent directories): .git
error: there is no revision `nothing` in [SANDBOX]/repo; if the clone is shallow, fetch it first
error: unknown problem size `m`; expected one of n
error: the kernel reads [SANDBOX]/repo/kernel/run.sh from your checkout, so every side would build the same code; name it by a relative path
"#]],
    );
}
