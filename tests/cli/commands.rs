//! `[command]` kernels. The fixtures print made-up times, so no result depends on the clock.

use autotune::{Config, Lookup, Source};

use crate::Sandbox;
use crate::snapshot::{assert_text, lines_with, str};

const TUNE: &str = "tune kernel.toml --out out --budget 10m";

/// A kernel whose variant `v` runs `script` with `v` as its argument. `rest` continues the `[command]` table.
fn scripted(values: &str, script: &str, rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("run.sh", script);
    let command = r#"run = ["sh", "run.sh", "{v}", "{n}", "{out}"]
        sources = ["run.sh"]
        metric = 'ms=(\S+)'"#;
    sandbox.write(
        "kernel.toml",
        format!("name = 'k'\n[parameters]\nv = {values}\n[problem]\nn = 8\n[command]\n{command}\n{rest}"),
    );
    sandbox
}

const ANSWER: &str = r"answer = 'sum=(\S+)'";

#[test]
fn twenty_identical_variants_tie_through_noise_drift_and_cold_starts() {
    // The time falls all through the run, varies by 20% from call to call, and is doubled on a variant's first.
    let script = "read calls seed < state; seed=$((seed * 48271 % 2147483647)); echo $((calls + 1)) $seed > state
        cold=2; [ -e \"$3/warm\" ] && cold=1; : > \"$3/warm\"
        echo sum=1 ms=$((cold * (4000 + 400000 / (100 + calls)) * (900 + seed % 200)))e-7";
    let sandbox = scripted("'range(20)'", script, ANSWER);
    sandbox.write("state", "0 1\n");
    let result = &sandbox.json(&format!("{TUNE} --strategy exhaustive"))["results"][0];
    assert_eq!((&result["verdict"], &result["config"]["v"], &result["trials"]), (&"tie".into(), &0.into(), &20.into()));
}

#[test]
fn every_fault_is_a_named_row_that_a_resumed_run_skips() {
    let script = r#"echo $1 >> calls
        case $1 in
            best) echo sum=1.0000001 ms=0.5 ;;
            hopeless) echo sum=1 ms=500 ;;
            crash) echo farewell >&2; kill -SEGV $$ ;;
            hang) sleep 600 ;;
            flood) yes ;;
            loud) head -c 20000000 /dev/zero; echo sum=1 ms=9; echo sum=2 >&2 ;;
            fork) sleep 600 & echo $! >> strays; echo sum=1 ms=9 ;;
            off) echo sum=1.1 ms=0.1 ;;
            nan) echo sum=nan ms=0.1 ;;
            silent) echo ms=0.1 ;;
            untimed) echo sum=1 ;;
            zero) echo sum=1 ms=0 ;;
            removed) echo sum=1 ms=0.00001 ;;
            brittle) echo sum=$(($2 == 8)) ms=0.2 ;;
            flaky) echo sum=$(($(grep -c flaky calls) < 4)) ms=0.2 ;;
            *) echo sum=1 ms=1 ;;
        esac"#;
    let variants = [
        "default", "best", "hopeless", "crash", "hang", "flood", "loud", "fork", "off", "nan", "silent", "untimed",
        "zero", "removed", "brittle", "flaky",
    ];
    let sandbox = scripted(&format!("{variants:?}"), script, &format!("{ANSWER}\ntimeout = '2s'\n[[awkward]]\nn = 3"));
    let tuned = sandbox.json(TUNE);
    let result = &tuned["results"][0];
    assert_eq!(
        (&result["verdict"], &result["config"]["v"], &result["speedup"]),
        (&"faster".into(), &"best".into(), &2.0.into())
    );
    sandbox.assert_trials(
        "v",
        str![[r#"
best [ok]
brittle [wrong] with n=3: the command gave an answer that is 0, not 1
$ sh run.sh brittle 3 '[SANDBOX]/out/.autotune-builds/[HASH]'
sum=0 ms=0.2
crash [crashed] the command ended with signal: 11 (SIGSEGV)
$ sh run.sh crash 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
farewell
default [ok]
flaky [wrong] the command gave an answer that is 0, not 1
$ sh run.sh flaky 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
sum=0 ms=0.2
flood [timed_out] the command did not end in 2.00 s
$ sh run.sh flood 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
...
[[..] bytes are left out]
...
fork [ok]
hang [timed_out] the command did not end in 2.00 s
$ sh run.sh hang 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
hopeless [ok]
loud [ok]
nan [wrong] the command gave an answer that is NaN
$ sh run.sh nan 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
sum=nan ms=0.1
off [wrong] the command gave an answer that is 1.1, not 1
$ sh run.sh off 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
sum=1.1 ms=0.1
removed [implausible] [..] cannot be told from an empty call, so the work was not timed (the least is [..])
silent [wrong] the command printed no answer that matches `sum=(\S+)`
$ sh run.sh silent 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
ms=0.1
untimed [wrong] the command printed no time that matches `ms=(\S+)`
$ sh run.sh untimed 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
sum=1
zero [implausible] the command gave its time as 0 ms, so the work was not timed
$ sh run.sh zero 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
sum=1 ms=0
"#]],
    );
    assert!(sandbox.read("out/trials.csv").len() < 50_000);
    let calls = sandbox.read("calls");
    assert_eq!(["hopeless", "crash", "hang"].map(|name| calls.matches(name).count()), [1; 3]);
    #[cfg(target_os = "linux")]
    assert!(!sandbox.read("strays").is_empty() && sandbox.read("strays").lines().all(crate::is_gone));

    // Without its verdict, the run takes up again after the search.
    let journal = sandbox.read("out/journal.jsonl");
    let searched = journal.lines().take_while(|line| !line.contains("race_began"));
    sandbox.write("out/journal.jsonl", searched.map(|line| format!("{line}\n")).collect::<String>());
    assert_eq!(sandbox.json(&format!("{TUNE} --resume"))["results"][0]["config"], result["config"]);
    assert_eq!(["crash", "hang"].map(|name| sandbox.read("calls").matches(name).count()), [1; 2]);
}

#[test]
fn builds_are_shared_run_together_and_never_beside_a_sample() {
    let sandbox = Sandbox::new();
    // All but the default's wait a while for company.
    let build = r#"touch "busy.$1"; echo "$#:$1" >> builds
        [ $1 = 1 ] || for _ in $(seq 50); do set -- $1 "$2" busy.*; [ $# -gt 3 ] && touch company; [ -e company ] && break; sleep 0.1; done
        rm "busy.$1"; [ $1 = 3 ] && echo 'syntax error' && exit 1; [ $1 = 4 ] && sleep 600; echo $1 > "$2/built""#;
    sandbox.write("build.sh", build);
    sandbox.write("run.sh", r#"ls busy.* && exit 1; read b < "$1/built"; echo sum=1 ms=$((10 - b - R))"#);
    let file = r#"[parameters]
        r = [0, 1]
        b = [1, 2, 3, 4, 5]
        flag = [""]
        [command]
        build = [["true"], ["sh", "build.sh", "{b}", "{flag}", "{out}"]]
        build_timeout = "7s"
        run = ["sh", "run.sh", "{out}"]
        env = { R = "{r}" }
        metric = 'ms=(\S+)'"#;
    sandbox.write("kernel.toml", file);
    let tuned =
        crate::sandbox::json(sandbox.command(&format!("{TUNE} --strategy exhaustive")).env("AUTOTUNE_CPUS", "4"));
    assert_eq!(tuned["results"][0]["config"], serde_json::json!({ "b": 5, "r": 1, "flag": "" }));
    let mut builds: Vec<_> = sandbox.read("builds").lines().map(String::from).collect();
    builds.sort();
    assert!(builds == ["2:1", "2:2", "2:3", "2:4", "2:5"] && sandbox.path("company").exists(), "{builds:?}");
    sandbox.assert_trials(
        "b",
        str![[r#"
1 [ok]
2 [ok]
3 [build_failed] the command ended with exit status: 1
$ sh build.sh 3 '[SANDBOX]/out/.autotune-builds/[HASH]'
syntax error
4 [timed_out] the command did not end in 7.00 s
$ sh build.sh 4 '[SANDBOX]/out/.autotune-builds/[HASH]'
5 [ok]
"#]],
    );
}

#[test]
fn an_answer_file_is_compared_and_an_old_one_never_counts() {
    let script = "echo ms=1; [ $1 = absent ] || case $1 in close) echo 1.0000001 x ;; far) echo 1 y ;; *) echo 1.0 x ;; esac > answer.txt";
    let sandbox = scripted("['default', 'absent', 'close', 'far']", script, "answer_file = 'answer.txt'");
    sandbox.json(TUNE);
    sandbox.assert_trials(
        "v",
        str![[r#"
absent [wrong] the command left no answer in [SANDBOX]/answer.txt: [OS ERROR]
$ sh run.sh absent 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
ms=1
close [ok]
default [ok]
far [wrong] the command gave an answer that at word 2 is `y`, not `x`
$ sh run.sh far 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
ms=1
"#]],
    );
}

#[test]
fn a_file_of_the_users_is_never_deleted_as_an_old_answer() {
    let script = r#"echo ms=1; echo 1 > answer-$1.txt"#;
    let sandbox = scripted("[1, 2]", script, "inputs = ['answer-1.txt']\nanswer_file = 'answer-{v}.txt'");
    ["answer-1.txt", "answer-2.txt"].iter().for_each(|name| sandbox.write(name, "the only copy"));
    assert_text(
        sandbox.refusal(TUNE),
        str![[r#"
error: [SANDBOX]/answer-1.txt exists, and an answer file is deleted before every run; move it away, or have the command write its answer under {out}, where the copies of `inputs` are too
  --> kernel.toml:11:15
   |
11 | answer_file = 'answer-{v}.txt'
   |               ^^^^^^^^^^^^^^^^
"#]],
    );
    std::fs::rename(sandbox.path("answer-1.txt"), sandbox.path("data.txt")).unwrap();
    sandbox.write("kernel.toml", sandbox.read("kernel.toml").replace("['answer-1.txt']", "['data.txt']"));
    sandbox.json(TUNE);
    sandbox.assert_trials("v", str![[r#"
1 [ok]
2 [crashed] [SANDBOX]/answer-2.txt exists, and an answer file is deleted before every run; move it away, or have the command write its answer under {out}, where the copies of `inputs` are too
"#]]);
    assert_eq!(["data.txt", "answer-2.txt"].map(|name| sandbox.read(name)), ["the only copy"; 2]);
    assert!(!sandbox.path("answer-1.txt").exists());
}

#[test]
fn an_interrupted_run_clears_its_answer_file_and_has_no_claim_on_the_next() {
    let script = "echo ms=1; echo 1 > answer.txt; kill -INT $AUTOTUNE_WORKER_OF; sleep 9";
    let sandbox = scripted("[1, 2]", script, "answer_file = 'answer.txt'");
    assert_eq!(sandbox.command(TUNE).output().unwrap().status.code(), Some(130));
    assert!(!sandbox.path("answer.txt").exists());
    sandbox.write("answer.txt", "the only copy");
    assert_text(
        sandbox.refusal(&format!("{TUNE} --resume")),
        str![[r#"
error: [SANDBOX]/answer.txt exists, and an answer file is deleted before every run; move it away, or have the command write its answer under {out}, where the copies of `inputs` are too
  --> kernel.toml:10:15
   |
10 | answer_file = 'answer.txt'
   |               ^^^^^^^^^^^^
"#]],
    );
}

#[test]
fn work_that_is_left_running_counts_and_a_server_that_the_default_leaves_does_not() {
    let sandbox = scripted("[100, 1]", "echo ms=$1; [ $1 = 100 ] || { sleep 0.5 & }", "");
    assert_eq!(sandbox.json(TUNE)["results"][0]["config"]["v"], 100);

    let sandbox = scripted("[100, 1]", "echo ms=$1; sleep 600 &", "");
    assert_eq!(sandbox.json(TUNE)["results"][0]["speedup"].as_f64().map(f64::round), Some(100.0));
}

#[test]
fn by_the_wall_clock_work_that_is_left_running_counts_or_the_result_is_unverified() {
    let tuned = |script| {
        let sandbox = scripted("[100, 1]", script, ANSWER);
        sandbox.write("kernel.toml", sandbox.read("kernel.toml").replace("metric =", "#"));
        sandbox.json(TUNE)["results"][0].take()
    };
    let result = tuned("echo sum=1; if [ $1 = 100 ]; then sleep 0.05; else sleep 0.01; sleep 0.3 & fi");
    assert_eq!((&result["config"]["v"], &result["check"]), (&100.into(), &"verified".into()));
    assert_eq!(tuned("echo sum=1; sleep 0.05; sleep 600 &")["check"], "unverified");
}

#[test]
fn a_metric_far_above_the_wall_time_is_questioned() {
    let sandbox = scripted("[1]", "echo ms=1900", "");
    sandbox.json(TUNE);
    assert_text(
        lines_with(sandbox.read("out/report.md"), "gives its time"),
        str![[
            r#"- Note: n=8 gives its time as 1.90 s, but runs for only [..]; check that \`metric\` matches a time in milliseconds."#
        ]],
    );
}

#[test]
fn a_metric_that_cannot_be_the_commands_time_stops_the_run() {
    assert_text(
        scripted("[1, 2]", "echo ms=1e6", "").failure(TUNE),
        str![[r#"
error: the default configuration failed on n=8 (implausible): the command gave its time as 1e6 ms, but ran for only [..]; `metric` must match a time in milliseconds
$ sh run.sh 1 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
ms=1e6
"#]],
    );
}

#[test]
fn the_values_of_variables_reach_no_file_and_no_message() {
    let variables = "env = { KEY = 'run-secret', V = '{v}' }\nbuild_env = { TOKEN = 'build-secret' }";
    let build = "build = ['sh', '-c', 'echo $TOKEN; [ {v} != 2 ]', '{out}']";
    let sandbox = scripted("[1, 2, 3]", "echo $KEY ms=1; [ $V != 3 ]", &format!("{variables}\n{build}"));
    let printed = sandbox.printed(TUNE) + &sandbox.printed("cache export") + &sandbox.printed("cache list --json");
    sandbox.assert_trials(
        "v",
        str![[r#"
1 [ok]
2 [build_failed] the command ended with exit status: 1
$ TOKEN="$TOKEN" sh -c 'echo $TOKEN; [ 2 != 2 ]' '[SANDBOX]/out/.autotune-builds/[HASH]'
$TOKEN
3 [crashed] the command ended with exit status: 1
$ KEY="$KEY" V=3 sh run.sh 3 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
$KEY ms=1
"#]],
    );
    let files =
        std::fs::read_dir(sandbox.path("out")).unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()));
    assert!(!files.map(Result::unwrap).chain([printed]).any(|text| text.contains("-secret")));
    sandbox.write("kernel.toml", sandbox.read("kernel.toml").replace("run-secret", "another"));
    assert_text(
        sandbox.failure("cache export --kernel k"),
        str!["error: the entry for `k` is stale, so tune it again: its `env` has changed"],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_suspended_run_loses_no_budget_and_blames_no_variant() {
    // The variant stops its tuner, its worker and itself, as a batch system would.
    let script = "[ $1 = 2 ] && [ ! -e pids ] && { echo $AUTOTUNE_WORKER_OF $PPID $$ > next; mv next pids; kill -STOP $(cat pids); }
        echo ms=$((3 - $1))";
    let sandbox = scripted("[1, 2]", script, "timeout = '3s'");
    let started = std::time::Instant::now();
    let tuner = sandbox.command(&format!("{TUNE} --json")).stdout(std::process::Stdio::piped()).spawn().unwrap();
    crate::wait_for(|| sandbox.path("pids").exists());
    std::thread::sleep(std::time::Duration::from_secs(5));
    sandbox.read("pids").split_whitespace().rev().for_each(|pid| crate::signal(pid.parse().unwrap(), libc::SIGCONT));
    let tuned: serde_json::Value = serde_json::from_slice(&tuner.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(tuned["results"][0]["config"]["v"], 2);
    let ended: serde_json::Value =
        serde_json::from_str(sandbox.read("out/journal.jsonl").lines().last().unwrap()).unwrap();
    assert!(ended["at_s"].as_f64().unwrap() + 3.0 < started.elapsed().as_secs_f64(), "{ended}");
}

#[test]
fn each_run_gets_its_own_copy_of_an_input() {
    let script = r#"read value < "$3/in.txt"; echo 2 > "$3/in.txt"; echo sum=$value ms=$1"#;
    let sandbox = scripted("[2, 1]", script, &format!("{ANSWER}\ninputs = ['in.txt']"));
    sandbox.write("in.txt", "1\n");
    assert!(sandbox.json(TUNE)["results"][0]["config"]["v"] == 1 && sandbox.read("in.txt") == "1\n");
}

#[test]
fn builds_in_a_shared_folder_take_turns() {
    let build = r#"build = [["sh", "-c", "mkdir busy && sleep 0.1 && echo {v} > made && rmdir busy"], ["cp", "made", "{out}"]]"#;
    let sandbox = scripted("[4, 3, 2, 1]", r#"read made < "$3/made"; echo ms=$made"#, build);
    let tuned = crate::sandbox::json(sandbox.command(TUNE).env("AUTOTUNE_CPUS", "4"));
    assert!(tuned["results"][0]["speedup"] == 4.0 && !sandbox.read("out/trials.csv").contains("failed"));
}

#[test]
fn a_failing_default_stops_the_run_with_its_command_and_output() {
    let sandbox = scripted("['a b', 'c']", "echo $1 >> calls; echo no licence; exit 3", ANSWER);
    assert_text(
        sandbox.failure(TUNE),
        str![[r#"
error: the default configuration failed on n=8 (crashed): the command ended with exit status: 3
$ sh run.sh 'a b' 8 '[SANDBOX]/out/.autotune-builds/[HASH]'
no licence
"#]],
    );
    assert_eq!(sandbox.read("calls"), "a b\n");
}

#[test]
fn hostile_text_stays_text_on_its_way_to_a_command_a_report_and_a_build() {
    let text = "=1+1; $(touch owned) `x` <b>|\"'\\ {n}\t*/";
    let values = format!("['plain', '<i>', {}]", serde_json::Value::from(text));
    let script =
        r#"[ "$1" = '<i>' ] && echo '<script>|' && exit 1; printf %s "$1" | cmp -s - wanted && echo ms=1 || echo ms=2"#;
    let sandbox = scripted(&values, script, "");
    sandbox.write("wanted", text);
    assert_eq!(sandbox.json(TUNE)["results"][0]["config"]["v"], text);
    assert!(sandbox.read("out/trials.csv").contains(",\"'=1+1;"));
    assert_text(lines_with(sandbox.read("out/report.md"), "script"), str!["<script>|"]);
    let html = sandbox.read("out/report.html");
    assert!(html.contains("&lt;script&gt;|") && html.matches("<script>").count() == 1);
    assert!(!html.contains("<b>") && !html.contains("<i>"));
    assert!(!sandbox.read("out/effects-1.svg").contains("<b>"));

    sandbox.write("tuned.env", sandbox.printed("cache export --kernel k --format env"));
    sandbox.write("tuned.h", sandbox.printed("cache export --kernel k --format c-header --prefix K_"));
    sandbox
        .write("main.c", "#include <stdio.h>\n#include \"tuned.h\"\nint main(void) { return fputs(K_V, stdout) < 0; }");
    let both = ". ./tuned.env && printf %s \"$V\" && cc main.c -o main && ./main";
    let output = std::process::Command::new("sh").args(["-c", both]).current_dir(sandbox.path("")).output().unwrap();
    assert!(output.stdout == text.repeat(2).as_bytes() && !sandbox.path("owned").exists(), "{output:?}");
}

#[test]
fn an_entry_is_keyed_by_its_sizes_and_goes_stale_with_what_it_was_made_from() {
    let sandbox = scripted(
        "[1, 2]",
        "echo ms=$(($1 * 8 == $2 ? 1 : 2))",
        "build = ['sh', 'cc.sh']\ncompiler = ['cat', 'version']",
    );
    sandbox.write("cc.sh", "");
    sandbox.write("version", "1.0");
    assert_text(
        sandbox.failure("cache export --kernel k"),
        str!["error: [MACHINE] has no entry for `k`; tune it first"],
    );
    sandbox.json(TUNE);
    sandbox.json("tune kernel.toml --set n=1.6e1 --budget 10m");
    let export = |flags: &str| sandbox.printed(&format!("cache export --format env --kernel {flags}"));
    assert_eq!([export("k"), export("k --set n=16"), export("kernel.toml --set n=16")], ["V=1\n", "V=2\n", "V=2\n"]);
    assert_text(
        sandbox.failure("cache export --kernel k --set n=9"),
        str!["error: [MACHINE] has no entry for `k` with those sizes; it is tuned for n=16 and n=8"],
    );
    assert_text(
        sandbox.refusal("tune kernel.toml --set m=9"),
        str!["error: unknown problem size `m`; expected one of n"],
    );

    let look_up = |n: i32| Lookup::new("k", [("n", n)]).cache(sandbox.path("cache"));
    assert_eq!(look_up(16).load::<Config>().0, Config::from([("v", 2)]));
    let reasons = [look_up(9), look_up(16).revision("2")].map(|missed| {
        let (config, origin) = missed.load::<Config>();
        assert_eq!((config, origin.source()), (Config::default(), Source::Default));
        origin.reason().to_owned()
    });
    assert_text(
        reasons.join("\n"),
        str![[r#"
no entry is near enough: in the closest, n is 8, not 9
no entry can be used; the entry for n=16 cannot be used: its revision is "", not "2"
"#]],
    );

    let messages = [
        ("version", "1.0", "2.0"),
        ("kernel.toml", "'cc.sh'", "'cc.sh', '-O3'"),
        ("run.sh", "echo", " echo"),
        ("kernel.toml", "[command]", "[[awkward]]\nn = 3\n[command]"),
    ]
    .map(|(file, from, to)| {
        let before = sandbox.read(file);
        sandbox.write(file, before.replace(from, to));
        let messages = sandbox.failure("cache export --kernel k") + &sandbox.refusal(&format!("{TUNE} --resume"));
        sandbox.write(file, before);
        messages
    });
    assert_text(
        messages.join("\n"),
        str![[r#"
error: the entry for `k` is stale, so tune it again: its compiler version has changed
error: out/journal.jsonl is the journal of another run: its compiler version has changed

error: the entry for `k` is stale, so tune it again: its build command has changed
error: out/journal.jsonl is the journal of another run: its build command has changed

error: the entry for `k` is stale, so tune it again: its source run.sh has changed
error: out/journal.jsonl is the journal of another run: its source run.sh has changed

error: the entry for `k` is stale, so tune it again: its list of awkward sizes has changed
error: out/journal.jsonl is the journal of another run: its list of awkward sizes has changed
"#]],
    );
    sandbox.write("kernel.toml", sandbox.read("kernel.toml").replace("[1, 2]", "[1, 3]"));
    assert_eq!(export("k"), "V=1\n");
    assert_text(
        sandbox.failure("cache export --kernel k --set n=16"),
        str![
            "error: the entry for `k` is stale, so tune it again: its configuration no longer meets the parameters and constraints"
        ],
    );
    sandbox.write("run.sh", "echo ms=1");
    assert_eq!(sandbox.json("tune kernel.toml --set n=16 --out again")["results"][0]["config"]["v"], 1);
    assert_text(
        lines_with(sandbox.read("again/report.md"), "has changed"),
        str![
            "- Note: the stored entry is stale until a run reaches a new verdict: its source run.sh has changed and its configuration no longer meets the parameters and constraints."
        ],
    );
}

#[test]
fn another_machines_entry_is_exported_by_its_key() {
    let sandbox = scripted("[1]", "echo ms=1", "");
    sandbox.json(TUNE);
    let file = sandbox.json("cache list")["machines"][0]["file"].as_str().unwrap().to_owned();
    let mut contents: serde_json::Value = serde_json::from_str(&sandbox.read(&file)).unwrap();
    (contents["machine"]["model"], contents["entries"][0]["config"]["v"]) = ("Compute Node".into(), 7.into());
    contents["entries"][0]["cpus"] = 512.into();
    sandbox.write("cache/other.json", contents.to_string());
    assert!(sandbox.printed("cache export --kernel k --format cmake --machine compute-node").ends_with("\nset(V 7)\n"));
    assert!(sandbox.printed("cache export --kernel k --format cmake").ends_with("\nset(V 1)\n"));
    assert_text(
        sandbox.failure("cache export --kernel k --machine login"),
        str!["error: the cache has no machine `login`; it has [..]compute-node-[HASH][..]"],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn nothing_outlives_a_tuner_that_is_interrupted_or_killed_and_the_run_resumes() {
    use std::process::Stdio;

    use crate::wait_for;

    let script = "[ $1 = 2 ] && [ ! -e released ] && { setsid sleep 600 & echo $! $$ $PPID > next; mv next pids; sleep 600; }; echo ms=$((3 - $1))";
    for signal in [libc::SIGINT, libc::SIGKILL] {
        let sandbox = scripted("[0, 1, 2]", script, "");
        let arguments = format!("{TUNE} --strategy exhaustive --resume");
        let mut tuner = sandbox.command(&arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_for(|| sandbox.path("pids").exists());
        crate::signal(tuner.id(), signal);
        assert_eq!(tuner.wait().unwrap().code(), (signal == libc::SIGINT).then_some(130));
        wait_for(|| sandbox.read("pids").split_whitespace().all(crate::is_gone));
        let journal = sandbox.read("out/journal.jsonl");
        sandbox.write("released", "");
        assert_eq!(sandbox.json(&arguments)["results"][0]["config"]["v"], 2);
        assert!(journal.matches("screened").count() == 2 && sandbox.read("out/journal.jsonl").starts_with(&journal));
    }
}

#[test]
fn a_mistake_in_the_file_is_shown_with_its_line() {
    let messages = [
        "build = 'cc a.c'",
        "build = ['cc', '-DV={v}']",
        "build = ['cc', '{w}']",
        "anwser = 'x'",
        "answer = '('",
        "timeout = 'soon'",
        "rtol = -1",
        "[[awkward]]\nm = 1",
        "[work]\nbytes = 'n / 0'",
        "[function]",
    ]
    .map(|rest| scripted("[1, 2]", "", rest).refusal(TUNE));
    assert_text(
        messages.join("\n"),
        str![[r#"
error: a command is a list of arguments, as in ["cc", "-O2", "a.c"]; for a shell, write ["sh", "-c", "..."]
  --> kernel.toml:10:9
   |
10 | build = 'cc a.c'
   |         ^^^^^^^^

error: the build must write into {out}, or each variant would overwrite the last
  --> kernel.toml:10:9
   |
10 | build = ['cc', '-DV={v}']
   |         ^^^^^^^^^^^^^^^^^

error: unknown parameter or variable `w`; expected one of v, cpus, n, thread_counts
  --> kernel.toml:10:18
   |
10 | build = ['cc', '{w}']
   |                  ^
for a plain brace, write {{ or }}

error: unknown key `anwser`; did you mean `answer`?
  --> kernel.toml:10:1
   |
10 | anwser = 'x'
   | ^^^^^^

error: this is not a regular expression: found open group without closing ')'
  --> kernel.toml:10:10
   |
10 | answer = '('
   |          ^^^

error: this must be a time above zero, such as 90s, 10m, 1.5h or 1h30m
  --> kernel.toml:10:11
   |
10 | timeout = 'soon'
   |           ^^^^^^

error: `rtol` must be a number of at least 0, not -1
  --> kernel.toml:10:8
   |
10 | rtol = -1
   |        ^^

error: unknown problem size `m`; expected one of n
  --> kernel.toml:11:5
   |
11 | m = 1
   |     ^

error: division by zero
  --> kernel.toml:11:10
   |
11 | bytes = 'n / 0'
   |          ^^^^^

error: a kernel is a [command] or a [function], not both
  --> kernel.toml:10:1
   |
10 | [function]
   | ^^^^^^^^^^
"#]],
    );
}

#[test]
fn what_init_writes_tunes_as_it_is_and_overwrites_nothing() {
    for kind in ["command", "function"] {
        let sandbox = Sandbox::new();
        sandbox.json(&format!("init --kind {kind}"));
        assert_text(
            sandbox.refusal(&format!("init --kind {kind}")),
            str!["error: kernel.toml exists; name a file in another folder"],
        );
        assert!(sandbox.json("space kernel.toml")["valid"].as_u64() > Some(10));
        sandbox.write("few.toml", "[parameters]\nopt = ['-O2']");
        let result = &sandbox.json(&format!("{TUNE} --space few.toml"))["results"][0];
        assert_eq!((&result["verdict"], &result["check"]), (&"tie".into(), &"verified".into()));
    }
}
