//! Metrics, objectives and requirements in a kernel file. The commands make their figures up.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::Sandbox;
use crate::snapshot::{assert_text, str};

/// A higher level is slower and smaller, but level 4 is beaten by level 3 in both. Level 5 prints no size.
const PACKER: &str = r#"echo $1 >>calls
case $1 in 1) s=900;; 2) s=500;; 3) s=300;; 4) s=301;; 5) s=nan;; esac
echo ms=$(($1 * $1)) size=$s score=$((1 - $1)) answer=7"#;

fn sandbox(script: &str, levels: &str, rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("run.sh", script);
    sandbox.write_kernel(levels, rest);
    sandbox
}

impl Sandbox {
    fn write_kernel(&self, levels: &str, rest: &str) {
        let command =
            "run = ['sh', 'run.sh', '{level}']\nmetric = 'ms=(\\S+)'\nanswer = 'answer=(\\S+)'\nsources = ['run.sh']";
        self.write("k.toml", format!("[parameters]\nlevel = {levels}\n[command]\n{command}\n{rest}"));
    }

    fn tuned(&self) -> Value {
        self.json("tune k.toml --budget 5m --out out")["results"][0].take()
    }
}

fn packer(objective: &str) -> Sandbox {
    sandbox(PACKER, "[1, 2, 3, 4, 5]", &metrics_and(objective))
}

fn metrics_and(objective: &str) -> String {
    format!("[metrics]\nbytes = 'size=(\\S+)'\nscore = 'score=(\\S+)'\n[objective]\n{objective}")
}

fn rows(sandbox: &Sandbox, name: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_path(sandbox.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
}

#[test]
fn the_best_that_meets_a_requirement_replaces_a_default_that_breaks_it() {
    let sandbox = packer("require = ['bytes <= 400']");
    let result = sandbox.tuned();
    assert_eq!([&result["config"], &result["verdict"]], [&json!({ "level": 3 }), &json!("feasible")]);
    assert_eq!(
        [&result["metrics"]["bytes"], &result["metrics"]["time"], &result["objective"]["gain"]],
        [300.0, 9.0, -8.0]
    );
    assert!(result["metrics"]["peak_memory"].as_u64().unwrap() > 0 && result["metrics"]["cpu_time"].is_number());
    sandbox.assert_trials("level", str![[r#"
1 [rejected] it breaks `bytes <= 400`, with bytes = 900
2 [rejected] it breaks `bytes <= 400`, with bytes = 500
3 [ok]
4 [ok]
5 [wrong] the command gave `nan` for the metric `bytes`, with the pattern `size=(\S+)`; that is not a finite number such as 1.5
$ sh run.sh 5
ms=25 size=nan score=-4 answer=7
"#]]);
    assert_text(
        sandbox.read("out/report.md").split("\n\n").nth(1).unwrap(),
        str![[r#"
**Feasible: `level=3` has `time` = 9.00 ms, and the default has 1.00 ms.**
That is worse by 8.00 ms (no variation was seen). This run stored it.
Of 5 configurations tried, 2 broke a requirement.
Warning: the default breaks a requirement, and a program gets the default whenever it finds no entry.
"#]],
    );
    assert_eq!(sandbox.printed("cache export --kernel k --format env").trim(), "LEVEL=3");
    assert_eq!(rows(&sandbox, "out/trials.csv")[0]["bytes"], "900");
    assert_eq!(rows(&sandbox, "out/samples.csv")[0]["score"], "0");

    sandbox.json("report out --format t4");
    let t4: Value = serde_json::from_str(&sandbox.read("out/t4.json")).unwrap();
    assert_eq!(
        [&t4["results"][0]["invalidity"], &t4["results"][0]["measurements"][1]["name"]],
        ["constraints", "bytes"]
    );
    assert_eq!(sandbox.json("cache check")["stale"], 0);
    for (objective, stale) in [("require = 'bytes<=400'", None), ("require = 'bytes <= 500'", Some("objective"))] {
        sandbox.write_kernel("[1, 2, 3, 4, 5]", &metrics_and(objective));
        let message = sandbox.command("cache export --kernel k").output().unwrap().stderr;
        assert_eq!(String::from_utf8_lossy(&message).contains("its objective has changed"), stale.is_some());
    }
}

#[test]
fn nothing_is_stored_if_nothing_meets_the_requirements() {
    let sandbox = packer("require = ['bytes < 300']");
    let output = sandbox.command("tune k.toml --budget 5m --out out").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_text(
        String::from_utf8(output.stdout).unwrap(),
        str![[r#"
Infeasible: no trial met [bytes < 300], so this run stored nothing.
The run tried the whole search space: 5 configurations.

1 of 5 trials failed (wrong).
The only trial with [level=5] failed (wrong):
  the command gave `nan` for the metric `bytes`, with the pattern `size=(\S+)`; that is not a finite number such as 1.5
  $ sh run.sh 5
  ms=25 size=nan score=-4 answer=7

Problem  Verdict     Trials
k        infeasible  5

Report: out/report.md (or report.html)
Next: Loosen the requirement, and tune again.
"#]],
    );
    assert_eq!(sandbox.json("cache list")["machines"], json!([]));
    assert_eq!(sandbox.json("report out")["results"][0]["verdict"], "infeasible");
}

#[test]
fn any_expression_is_sought_in_its_own_unit_and_a_steady_one_in_few_calls() {
    let cases = [
        ("maximize = '1000 / bytes'", 3, 1000.0 / 300.0 - 1000.0 / 900.0, json!(3.0)),
        ("minimize = 'score'", 4, 3.0, Value::Null),
        ("maximize = 'score - level'", 1, 0.0, Value::Null),
        ("minimize = '1e20 if level == 2 else score'", 4, 3.0, Value::Null),
        ("minimize = '1e9 + bytes'", 3, 600.0, json!(1.0000006)),
    ];
    for (objective, level, gain, speedup) in cases {
        let sandbox = packer(objective);
        let result = sandbox.tuned();
        assert_eq!(
            (&result["config"]["level"], result["verdict"] == "tie"),
            (&json!(level), level == 1),
            "{objective}"
        );
        assert!((result["objective"]["gain_low"].as_f64().unwrap() - gain).abs() < 1e-5, "{result}");
        assert_eq!(result["speedup"].as_f64().map(|value| value as f32), speedup.as_f64().map(|value| value as f32));
        assert!(sandbox.read("calls").lines().count() < 32, "{objective}");
    }
}

#[test]
fn several_objectives_give_the_front_and_store_the_best_by_the_first() {
    let sandbox = packer("minimize = ['bytes', 'time']");
    let result = sandbox.tuned();
    let member =
        |member: &Value| json!([member["config"]["level"], member["metrics"]["bytes"], member["metrics"]["time"]]);
    let front: Value = result["front"].as_array().unwrap().iter().map(member).collect();
    assert_eq!((front, &result["config"]["level"]), (json!([[3, 300, 9], [2, 500, 4], [1, 900, 1]]), &json!(3)));
    assert!(
        sandbox.read("out/report.md").contains("(front-1.svg)")
            && sandbox.read("out/front-1.svg").contains("less is better")
    );
}

#[test]
fn a_limit_that_held_at_first_must_hold_in_the_confirmation() {
    // Level 1 is the fastest, but is too large in every third call from its tenth on.
    let script = "echo >>calls$1; [ $1 = 1 ] && [ $(wc -l <calls1) -gt 9 ] && [ $(($(wc -l <calls1) % 3)) = 1 ] && s=999 || s=1; echo ms=$1 size=$s score=0 answer=7";
    let sandbox = sandbox(script, "[3, 1, 2]", &metrics_and("require = 'bytes < 500'"));
    assert_eq!(sandbox.tuned()["config"]["level"], 2);
    let rejected = rows(&sandbox, "out/trials.csv").into_iter().filter(|row| row["status"] == "rejected");
    assert_eq!(rejected.map(|row| row["level"].clone()).collect::<Vec<_>>(), ["1"]);
}

#[test]
fn a_limit_on_the_error_lets_a_less_accurate_variant_win_and_guards_every_check() {
    // Level 1 is off by 3%, and level 2 by 0.2%. Level 3 is as good as level 2, except on the awkward size.
    let script =
        "case $1,$2 in 1,*|3,1) a=103.0;; 4,*) a=100.0;; *) a=100.2;; esac; echo ms=$(($1 == 3 ? 1 : $1)) answer=$a";
    let sandbox =
        sandbox(script, "[4, 1, 2, 3]", "[problem]\nn = 8\n[[awkward]]\nn = 1\n[objective]\nrequire = 'error <= 0.01'");
    sandbox.write("k.toml", sandbox.read("k.toml").replace("'{level}'", "'{level}', '{n}'"));
    let result = sandbox.tuned();
    assert_eq!((&result["config"]["level"], &result["metrics"]["error"]), (&json!(2), &json!(0.002)));
    sandbox.assert_trials(
        "level",
        str![[r#"
1 [rejected] it breaks `error <= 0.01`, with error = 0.03
2 [ok]
3 [wrong] with n=1: the command gave an answer that is 103.0, not 100.0
$ sh run.sh 3 1
ms=1 answer=103.0
4 [ok]
"#]],
    );
    sandbox.printed("verify k.toml --config level=2");
    assert_eq!(sandbox.command("bench k.toml --config level=1").output().unwrap().status.code(), Some(1));
}

#[test]
fn a_metric_of_the_users_that_is_called_error_does_not_loosen_the_check() {
    let script = "echo ms=$1 answer=$1.0 err=0";
    let sandbox = sandbox(script, "[2, 1]", "[metrics]\nerror = 'err=(\\S+)'\n[objective]\nrequire = 'error < 9'");
    assert_eq!(sandbox.tuned()["config"]["level"], 2);
}

#[cfg(target_os = "linux")]
#[test]
fn the_peak_memory_is_the_commands_own() {
    let sandbox = sandbox(
        "dd if=/dev/zero of=/dev/null bs=$1M count=1; echo ms=1 answer=1",
        "[16, 4]",
        "[objective]\nminimize = 'peak_memory'",
    );
    let mebibytes = sandbox.tuned()["objective"]["gain"].as_f64().unwrap() / f64::from(1 << 20);
    assert!((10.0..14.0).contains(&mebibytes), "{mebibytes}");
}

#[test]
fn a_function_gives_metrics_through_its_result_and_its_arrays() {
    let sandbox = Sandbox::new();
    let source = "#include <stdlib.h>\n#include <string.h>\n\
        long pack(int level, double *stats, int *sum) { char *volatile p = malloc(level << 22); memset(p, 1, level << 22); free(p);
        if (level != 4) stats[1] = -0.5 * level; *sum = 7; return 600 / level; }";
    sandbox.write("pack.c", source);
    let file = r#"parameters.level = [1, 2, 3, 4]
        metrics = { bytes = "returned", loss = "stats[1]" }
        objective = { minimize = "loss", require = "bytes > 250" }
        [function]
        build = ["cc", "-shared", "-fPIC", "pack.c", "-o", "{out}/pack.so"]
        symbol = "pack"
        returns = "long"
        arguments = [
            { type = "int", value = "level" },
            { name = "stats", type = "f64", length = 2, intent = "out" },
            { name = "sum", type = "int", length = 1, intent = "out" },
        ]"#;
    sandbox.write("k.toml", file);
    let result = sandbox.tuned();
    assert_eq!([&result["metrics"]["bytes"], &result["metrics"]["loss"], &result["metrics"]["error"]], [300, -1, 0]);
    assert_eq!(result["check"], "verified");
    let grown = result["metrics"]["peak_memory"].as_f64().map(|bytes| (bytes / f64::from(1 << 22)).round());
    assert_eq!(grown, cfg!(target_os = "linux").then_some(2.0));
    sandbox.assert_trials(
        "level",
        str![[r#"
1 [ok]
2 [ok]
3 [rejected] it breaks `bytes > 250`, with bytes = 200
4 [wrong] the metric `loss` is `stats[1]`, which is NaN or was not written
"#]],
    );
}

#[test]
fn an_experiment_shows_each_factors_effect_on_each_metric_and_fails_without_a_case() {
    let sandbox = packer("minimize = 'bytes'\nrequire = 'bytes < 1'");
    sandbox.write("e.toml", "question = 'q'\nkernel = 'k.toml'\nfactors.level = [1, 2]");
    let case = &sandbox.json("experiment e.toml --budget 5m --out out")["results"][0]["cases"][1];
    assert_eq!([&case["speedup"], &case["metrics"]["bytes"]], [0.25, 500.0]);
    assert_eq!(rows(&sandbox, "out/cases.csv")[1]["bytes"], "500");
    assert!(sandbox.read("out/report.md").contains("| level | 2 | 1 | 4.00 ms | 500 | -1 |"));
    sandbox.write("e.toml", "question = 'q'\nkernel = 'k.toml'\nfactors.level = [1, 5]");
    assert_text(
        sandbox.failure("experiment e.toml --budget 5m --out other"),
        str!["error: no case but the baseline could be measured"],
    );
}

#[test]
fn a_mistake_is_refused_before_anything_runs() {
    let mistakes = [
        "[objective]\nminimize = 'byts'",
        "[objective]\nminimise = 'time'",
        "[objective]\nminimize = 'time < 5'",
        "[objective]\nrequire = 'time <= 300,000'",
        "[objective]\nminimize = []",
        "[objective]\nminimize = 3",
        "[objective]\nminimize = '7'",
        "[objective]\nrequire = 'time'",
        "[metrics]\n'a b' = 'x'",
        "[metrics]\nbytes = '('",
        "[metrics]\ntime = 'x'",
        "[metrics]\nlevel = 'x'\n[objective]\nminimize = 'level'",
        "[range]\nn = [1, 9]\n[objective]\nminimize = 'cpu_time'",
    ];
    let refusal = |mistake: &&str| {
        let sandbox = sandbox(PACKER, "[1, 2]", mistake);
        let message = sandbox.refusal("tune k.toml --out out");
        assert!(!sandbox.path("calls").exists() && !sandbox.path("out").exists());
        format!("{}\n", message.lines().next().unwrap())
    };
    assert_text(
        mistakes.iter().map(refusal).collect::<String>(),
        str![[r#"
error: unknown parameter or variable `byts`; expected one of time, cpu_time, peak_memory, error, level, cpus, thread_counts
error: unknown key `minimise`; did you mean `minimize`?
error: `time < 5` is a condition, so it belongs in `require`
error: a comma parts the items of a list; write 1_000 for 1,000
error: this list is empty
error: expected a string, found this integer
error: `7` uses no metric or parameter, so all variants would tie
error: `time` is a number, and a requirement is a condition, as in `time <= 10`
error: a name is letters, digits and `_`; it cannot start with a digit or be a keyword
error: this is not a regular expression: found open group without closing ')'
error: `metric` in [command] gives the time too; keep one of them
error: `level` is a metric, and a parameter or a size too; rename one
error: a range cannot have an objective, since its table would serve sizes at which that was never measured; list the sizes
"#]],
    );
}

#[test]
fn the_manuals_energy_script_reads_a_counter_that_wraps_around() {
    let (sandbox, page) = (Sandbox::new(), include_str!("../../docs/objectives.md"));
    let script = page.split("```bash\n").nth(1).unwrap().split("```").next().unwrap();
    sandbox.write("energy.sh", script.replace("/sys/class/powercap/intel-rapl:0", "."));
    sandbox.write("energy_uj", "990");
    sandbox.write("max_energy_range_uj", "1000");
    let mut command = std::process::Command::new("sh");
    command.args(["energy.sh", "sh", "-c", "echo 15 >energy_uj"]).current_dir(sandbox.path(""));
    assert_eq!(command.output().unwrap().stdout, b"microjoules=25\n");
}
