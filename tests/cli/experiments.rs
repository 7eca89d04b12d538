//! Experiments, and two runs side by side.

use crate::Sandbox;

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
    assert!(
        page.contains(r"**What of \<a\>?**") && page.contains("| 1 | 2 | 4.00 (4.00 to 4.00) | 4.00 ms |"),
        "{page}"
    );
    assert!(page.contains("constraints leave out 2 cases") && sandbox.read("out/cases-1a.svg").contains(">4.00<"));
    assert!(
        sandbox.read("out/cases.csv").contains("n=8,2,\"a=1, b=2\",4,4,4,4,,ok") && !sandbox.path("cache").exists()
    );

    std::fs::remove_file(sandbox.path("out/report.md")).unwrap();
    assert!(sandbox.json("report out") == done && sandbox.read("out/report.md") == page);
    let samples = sandbox.read("out/samples.csv");
    assert!(sandbox.json(&format!("{RUN} --resume")) == done && sandbox.read("out/samples.csv") == samples);
    sandbox.write("e.toml", sandbox.read("e.toml").replace("range(1, 3)", "[1, 4]"));
    assert!(sandbox.refusal(&format!("{RUN} --resume")).contains("another run"));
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
    let compared = sandbox.printed("report out other");
    let row = "| swept, b=2 | 4.00 (4.00 to 4.00) | 8.00 (8.00 to 8.00) | 2.00 ms | 1.00 ms | 2.00 |";
    assert!(
        [row, "its run command has changed", "Only in A: n=1000.", "Only in B: n=5."]
            .iter()
            .all(|part| compared.contains(part)),
        "{compared}"
    );

    for out in ["a", "b"] {
        sandbox.json(&format!("tune kernels/k.toml --out {out} --cache {out}/cache"));
        sandbox.write("kernels/k.toml", sandbox.read("kernels/k.toml").replace("/ b / b", "* b"));
    }
    assert!(sandbox.printed("report a b").contains("| **b** | 2 | 1 |"));
    assert_eq!(sandbox.json("report a b")["problems"][0]["time_ratio"], 0.25);
    assert!(sandbox.refusal("report a out").contains("a is a tuning of `k`, and out is the experiment `e`"));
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
        let told = Vec::from_iter(done["results"].as_array().unwrap().iter().flat_map(speedups));
        assert!(told.len() == cases && told.iter().all(|case| !case.contains('"')), "{told:?}");
    }
}

#[test]
fn a_mistake_is_shown_with_its_line() {
    let sound = "question = 'q'\nkernel = 'gauss3d'\nbaseline = { unroll = 1 }\n[[problems]]\nshape = '8x8x8'\n[fixed]\nstream = true\n[factors]\nunroll = [1, 2]\n";
    for (from, to, line, message) in [
        ("'gauss3d'", "'gaus3d'", 2, "there is no file gaus3d"),
        ("unroll = 1 }", "unroll = 4 }", 3, "one of the cases"),
        ("{ unroll = 1 }", "'plain'", 3, "unknown variant `plain`"),
        ("shape", "shap", 5, "did you mean `shape`?"),
        ("8x8x8", "8x0", 5, "`0` is not a length"),
        ("true", "[true, false]", 7, "one value"),
        ("[factors]", "[factor]", 8, "did you mean `factors`?"),
        ("unroll = [", "unrol = [", 9, "did you mean `unroll`?"),
        ("[1, 2]", "[1, 3]", 9, "must be one of"),
        ("[1, 2]", "'range(1, cups)'", 9, "`cups`"),
        ("unroll = [1, 2]", "block = 'range(1, 5000)'", 9, "at most 2000 cases"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("e.toml", sound.replace(from, to));
        let refusal = sandbox.refusal(RUN);
        assert!(refusal.contains(message) && refusal.contains(&format!("e.toml:{line}:")), "{refusal}");
    }
}

#[test]
fn an_integer_type_is_refused_and_not_timed_as_a_real_one() {
    let sandbox = Sandbox::new();
    let problems = "problems = [{ shape = '4x4x4', dtype = 'u8' }]";
    sandbox.write("e.toml", format!("question = '?'\nkernel = 'gauss3d'\n{problems}\nfactors.unroll = [1, 2]"));
    assert!(sandbox.refusal("experiment e.toml").contains("`dtype` is f32 or f64 in an experiment"));
}
