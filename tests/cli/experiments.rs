//! Experiments, and two runs side by side.

use crate::Sandbox;
#[cfg(unix)]
use crate::snapshot::lines_with;
use crate::snapshot::{assert_text, str};

const RUN: &str = "experiment e.toml --out out --budget 10m";

/// An experiment on a command whose made-up time is `n * a / b`, and which is wrong where `a` is 3.
#[cfg(unix)]
fn scripted(experiment: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let kernel = r#"constraints = ["a != 5"]
        [parameters]
        a = [1, 2]
        b = [1, 2]
        word = ["cpus", "other"]
        [problem]
        n = 8
        [command]
        run = ["sh", "-c", "echo sum={a == 3} ms={n * a / b}"]
        metric = 'ms=(\S+)'
        answer = 'sum=(\S+)'"#;
    sandbox.write("kernels/k.toml", kernel);
    sandbox.write("e.toml", format!("question = 'What of <a>?'\nkernel = 'kernels/k.toml'\n{experiment}"));
    sandbox
}

/// Each case of a problem as "label: speed-up", or its status.
fn speedups(result: &serde_json::Value) -> Vec<String> {
    let told = |case: &serde_json::Value| {
        let figure = case["speedup"].as_f64().map_or(case["status"].to_string(), |speedup| format!("{speedup:.2}"));
        format!("{}: {figure}", case["case"].as_str().unwrap())
    };
    result["cases"].as_array().unwrap().iter().map(told).collect()
}

#[cfg(unix)]
#[test]
fn two_factors_give_ratios_to_the_baseline_and_a_heat_map_and_leave_the_cache_alone() {
    let sandbox =
        scripted("baseline = { a = 2 }\n[factors]\na = [1, 2, 3, 5]\nb = 'range(1, 3)'\n[fixed]\nword = 'cpus'");
    let done = sandbox.json(RUN);
    let expected = [
        "a=2, b=1: 1.00",
        "a=1, b=1: 2.00",
        "a=1, b=2: 4.00",
        "a=2, b=2: 2.00",
        "a=3, b=1: \"wrong\"",
        "a=3, b=2: \"wrong\"",
    ];
    assert_eq!(speedups(&done["results"][0]), expected);
    assert_eq!(done["results"][0]["cases"][0]["config"]["word"], "cpus");
    let page = sandbox.read("out/report.md");
    assert_text(
        &page,
        str![[r#"
# What of \<a\>?

This is the report of the experiment `e`, which measures `k`.

## n=8

The baseline, `a=2, b=1`, takes 16.0 ms.
The fastest case is `a=1, b=2`, which is 4.00 times as fast as the baseline (95% interval 4.00 to 4.00).

![Speed-up over the baseline](cases-1a.svg)

| a | b | Speed-up (95% interval) | Median time |
| --- | --- | --- | --- |
| 2 | 1 | the baseline | 16.0 ms |
| 1 | 1 | 2.00 (2.00 to 2.00) | 8.00 ms |
| 1 | 2 | 4.00 (4.00 to 4.00) | 4.00 ms |
| 2 | 2 | 2.00 (2.00 to 2.00) | 8.00 ms |
| 3 | 1 | wrong |  |
| 3 | 2 | wrong |  |

The intervals come from [..] fresh processes, which each timed all cases in random order. Of twenty cases that are really equal, about one will seem to differ. The baseline is `a=2, b=1, word=cpus`.

## Warnings
...
- Note: no command or argument uses word, so its values are all the same variant.
- Note: the kernel's constraints leave out 2 cases of n=8.
...
## Failures

2 of 6 trials failed (wrong).

All 2 trials with `a=3` failed (wrong). The first one said:

```text
the command gave an answer that is `true`, not `false`
$ sh -c 'echo sum=true ms=24.0'
sum=true ms=24.0
```

[trials.csv](trials.csv) has every failure in full.

## Repeating this run

```sh
autotune experiment e.toml --json --budget 10m
```

| Fact | Value |
| --- | --- |
| Folder | [SANDBOX] |
| Kernel | k |
| Kernel's file | kernels/k.toml |
| Run command | sh -c 'echo sum={a == 3} ms={n \* a / b}' |
...
The results are in [cases.csv](cases.csv), the settings in [trials.csv](trials.csv), and every sample in [samples.csv](samples.csv).
"#]],
    );
    assert!(sandbox.read("out/cases-1a.svg").contains(">4.00<"));
    assert_text(
        sandbox.read("out/cases.csv"),
        str![[r#"
problem,trial,case,speedup,speedup_low,speedup_high,median_ms,code_bytes,status
n=8,0,"a=2, b=1",1,1,1,16,,ok
n=8,1,"a=1, b=1",2,2,2,8,,ok
n=8,2,"a=1, b=2",4,4,4,4,,ok
n=8,3,"a=2, b=2",2,2,2,8,,ok
n=8,4,"a=3, b=1",,,,,,wrong
n=8,5,"a=3, b=2",,,,,,wrong
"#]],
    );
    assert!(!sandbox.path("cache").exists());

    std::fs::remove_file(sandbox.path("out/report.md")).unwrap();
    assert!(sandbox.json("report out") == done && sandbox.read("out/report.md") == page);
    let samples = sandbox.read("out/samples.csv");
    assert!(sandbox.json(&format!("{RUN} --resume")) == done && sandbox.read("out/samples.csv") == samples);
    sandbox.write("e.toml", sandbox.read("e.toml").replace("range(1, 3)", "[1, 4]"));
    assert_text(
        sandbox.refusal(&format!("{RUN} --resume")),
        str![
            "error: out/journal.jsonl is the journal of another run: its case 3 is a=1,b=2,word=cpus, not a=1,b=4,word=cpus"
        ],
    );
}

#[cfg(unix)]
#[test]
fn named_variants_may_sweep_and_two_runs_compare() {
    let variants = "problems = [{ n = 4 }, { n = '1k' }]\nbaseline = 'slow'\n[variants]\nswept = { b = [2, 4] }\nslow = { a = 2 }\nsame = { a = 2 }";
    let sandbox = scripted(variants);
    let done = sandbox.json(RUN);
    assert_eq!(speedups(&done["results"][1]), ["slow: 1.00", "swept, b=2: 4.00", "swept, b=4: 8.00", "same: 1.00"]);
    assert_eq!(done["results"][1]["cases"][0]["median_ms"], 2000.0);
    assert!(sandbox.read("out/cases-2a.svg").contains(">swept<"));

    sandbox.write("kernels/k.toml", sandbox.read("kernels/k.toml").replace("n * a / b", "n * a / b / b"));
    sandbox.write("e.toml", sandbox.read("e.toml").replace("'1k'", "5"));
    sandbox.json("experiment e.toml --out other");
    assert_text(
        sandbox.printed("report out other"),
        str![[r#"
# Two runs of e

|  | A | B |
| --- | --- | --- |
| Run | out | other |
| CPU | [..]
| Key | [MACHINE] | [MACHINE] |
| Usable | [..]
| Made by | [..]

Each speed-up is over its own run's default or baseline, with a 95% interval. The two runs were not timed next to each other, so a ratio of their times has no interval: on a shared machine, drift alone moves it by tens of percent.

## n=4

From A to B, its run command has changed.

| Case | Speed-up in A | Speed-up in B | Time in A | Time in B | A's time over B's |
| --- | --- | --- | --- | --- | --- |
| slow | the baseline | the baseline | 8.00 ms | 8.00 ms | 1.00 |
| swept, b=2 | 4.00 (4.00 to 4.00) | 8.00 (8.00 to 8.00) | 2.00 ms | 1.00 ms | 2.00 |
| swept, b=4 | 8.00 (8.00 to 8.00) | 32.00 (32.00 to 32.00) | 1.00 ms | 250 µs | 4.00 |
| same | 1.000 (1.000 to 1.000) | 1.000 (1.000 to 1.000) | 8.00 ms | 8.00 ms | 1.00 |

Only in A: n=1000.

Only in B: n=5.
"#]],
    );

    for out in ["a", "b"] {
        sandbox.json(&format!("tune kernels/k.toml --out {out} --cache {out}/cache"));
        sandbox.write("kernels/k.toml", sandbox.read("kernels/k.toml").replace("/ b / b", "* b"));
    }
    assert_text(lines_with(sandbox.printed("report a b"), "**b**"), str!["| **b** | 2 | 1 |"]);
    assert_eq!(sandbox.json("report a b")["problems"][0]["time_ratio"], 0.25);
    assert_text(sandbox.refusal("report a out"), str!["error: a is a tuning of `k`, and out is the experiment `e`"]);
}

#[test]
fn the_built_ins_and_the_simple_z_passes_are_verified_and_timed() {
    let sandbox = Sandbox::new();
    let blocking = "question = ''\nkernel = 'gauss3d'\nproblems = [{ shape = [9, 10, 11], sigma = [2, 0, 0] }, { shape = '5x6x7', mode = 'constant' }]
        [variants]\nplanes = { algorithm = 'planes' }\nblocks = { algorithm = 'blocks', block = 32, threads = 'cpus + 1' }";
    let threads = "question = ''\nkernel = 'reduce'\nproblems = [{ op = 'dot', len = '4Ki' }]\nbaseline = 'default'\n[factors]\nschedule = 'Guided'";
    for (file, out, cases) in [(blocking, "a", 4), (threads, "b", 2)] {
        sandbox.write("e.toml", file);
        let done = sandbox.json(&format!("experiment e.toml --out {out} --budget 10m"));
        let told: Vec<_> = done["results"].as_array().unwrap().iter().flat_map(speedups).collect();
        assert!(told.len() == cases && told.iter().all(|case| !case.contains('"')), "{told:?}");
    }
}

#[test]
fn a_mistake_is_shown_with_its_line() {
    let sound = "question = 'q'\nkernel = 'gauss3d'\nbaseline = { unroll = 1 }\n[[problems]]\nshape = '8x8x8'\n[fixed]\nstream = true\n[factors]\nunroll = [1, 2]\n";
    let messages = [
        ("'gauss3d'", "'gaus3d'"),
        ("unroll = 1 }", "unroll = 4 }"),
        ("{ unroll = 1 }", "'plain'"),
        ("shape", "shap"),
        ("8x8x8", "8x0"),
        ("true", "[true, false]"),
        ("[factors]", "[factor]"),
        ("unroll = [", "unrol = ["),
        ("[1, 2]", "[1, 3]"),
        ("[1, 2]", "'range(1, cups)'"),
        ("unroll = [1, 2]", "block = 'range(1, 5000)'"),
    ]
    .map(|(from, to)| {
        let sandbox = Sandbox::new();
        sandbox.write("e.toml", sound.replace(from, to));
        sandbox.refusal(RUN)
    });
    assert_text(
        messages.join("\n"),
        str![[r#"
error: a kernel is gauss3d, conv3d, reduce, reduce-axis or a kernel file, and there is no file gaus3d
 --> e.toml:2:10
  |
2 | kernel = 'gaus3d'
  |          ^^^^^^^^

error: the baseline must be one of the cases, and none is like this
 --> e.toml:3:12
  |
3 | baseline = { unroll = 4 }
  |            ^^^^^^^^^^^^^^

error: unknown variant `plain`; expected one of default
 --> e.toml:3:12
  |
3 | baseline = 'plain'
  |            ^^^^^^^

error: unknown key `shap`; did you mean `shape`?
 --> e.toml:5:8
  |
5 | shap = '8x8x8'
  |        ^^^^^^^

error: `0` is not a length of at least 1; write a shape as 457x432x432
 --> e.toml:5:9
  |
5 | shape = '8x0'
  |         ^^^^^

error: a fixed setting has one value; sweep it under [factors]
 --> e.toml:7:10
  |
7 | stream = [true, false]
  |          ^^^^^^^^^^^^^

error: unknown key `factor`; did you mean `factors`?
 --> e.toml:8:2
  |
8 | [factor]
  |  ^^^^^^

error: unknown parameter `unrol`; did you mean `unroll`?
 --> e.toml:9:1
  |
9 | unrol = [1, 2]
  | ^^^^^

error: `unroll` must be one of [1, 2, 4, 8, 16], not `3`
 --> e.toml:9:14
  |
9 | unroll = [1, 3]
  |              ^

error: unknown variable `cups`; did you mean `cpus`?
 --> e.toml:9:20
  |
9 | unroll = 'range(1, cups)'
  |                    ^^^^

error: an experiment has at most 2000 cases for a problem
 --> e.toml:9:9
  |
9 | block = 'range(1, 5000)'
  |         ^^^^^^^^^^^^^^^^
"#]],
    );
}

#[test]
fn an_integer_type_is_timed_with_its_conversions() {
    let sandbox = Sandbox::new();
    let problems = "problems = [{ shape = '4x4x4', dtype = 'u8' }]";
    sandbox.write("e.toml", format!("question = '?'\nkernel = 'gauss3d'\n{problems}\nfactors.unroll = [1, 2]"));
    assert_eq!(sandbox.json("experiment e.toml --budget 2s --out out")["results"][0]["cases"][1]["status"], "ok");
    let header: serde_json::Value =
        serde_json::from_str(sandbox.read("out/journal.jsonl").lines().next().unwrap()).unwrap();
    assert_eq!(header["problems"][0]["title"], "4x4x4, sigma 2, u8");
}

#[test]
fn a_list_is_no_size_of_a_kernel_file() {
    let sandbox = Sandbox::new();
    sandbox.write("k.toml", "problem.n = 1\nparameters.v = [1, 2]\ncommand.run = ['echo', '{v}', '{n}']");
    sandbox
        .write("e.toml", "question = '?'\nkernel = 'k.toml'\nproblems = [{ n = [16, 127, 255] }]\nfactors.v = [1, 2]");
    assert_text(
        sandbox.refusal("experiment e.toml"),
        str!["error: expected a number, a boolean or a string, found this array\n..."],
    );
}
