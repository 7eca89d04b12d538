//! Real runs. Nothing here depends on which variant is faster, and budgets are far above what the runs need.

use autotune::{Gauss3d, Source};

use crate::Sandbox;
use crate::sandbox::json;
use crate::snapshot::{assert_text, lines_with, str};

const PROBLEM: &str = "--shape 9x20x40 --sigma 1.5";
const TUNE: &str = "gauss3d --shape 9x20x40 --sigma 1.5 --space space.toml --out out --budget 5m";

fn with_small_space() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("space.toml", "[parameters]\nunroll = [1, 16]\nrows = [8, 16]\n");
    sandbox
}

#[test]
fn what_the_command_tunes_the_command_and_the_library_load() {
    let sandbox = with_small_space();
    let tuned = sandbox.json(TUNE);
    let result = &tuned["results"][0];
    assert_eq!((&tuned["out"], &result["trials"]), (&"out".into(), &5.into()));
    assert!(result["verdict"] == "tie" || result["verdict"] == "faster");
    let [low, speedup, high] = ["speedup_low", "speedup", "speedup_high"].map(|field| result[field].as_f64().unwrap());
    assert!(low <= speedup && speedup <= high && result["median_ms"].as_f64() > Some(0.0));

    let benched = sandbox.json(&format!("bench gauss3d {PROBLEM}"));
    assert_eq!((&benched["source"], &benched["config"]), (&"tuned".into(), &result["config"]));
    let builder = |shape: [usize; 3], sigma: f64| Gauss3d::builder(shape).sigma(sigma).cache(sandbox.path("cache"));
    let plan = builder([9, 20, 40], 1.5).build().unwrap();
    assert_eq!(
        (plan.origin().source(), serde_json::to_value(plan.config()).unwrap()),
        (Source::Tuned, result["config"].clone())
    );
    assert_eq!(builder([9, 20, 40], 1.5).build_for::<u16>().unwrap().origin().source(), Source::Tuned);
    assert_eq!(builder([9, 20, 40], 1.5).order(1).build().unwrap().origin().source(), Source::Nearest);
    assert_eq!(builder([18, 40, 80], 3.0).build().unwrap().origin().source(), Source::Nearest);
    let reasons = [
        builder([19, 40, 80], 1.5).build().unwrap().origin().clone(),
        builder([9, 20, 40], 3.25).build().unwrap().origin().clone(),
        builder([9, 20, 40], 1.5).build_for::<f64>().unwrap().origin().clone(),
    ]
    .map(|origin| {
        assert_eq!(origin.source(), Source::Default, "{origin}");
        origin.reason().to_owned()
    });
    assert_text(
        reasons.join("\n"),
        str![[r#"
no entry is near enough: in the closest, shape is 9x20x40, not 19x40x80 (the size differs by more than 8 times)
no entry is near enough: in the closest, radius is 6,6,6, not 13,13,13 (the number of taps differs by more than 2 times)
no entry is near enough: in the closest, dtype is f32, not f64
"#]],
    );

    let page = sandbox.read("out/report.md");
    let verdict = page.lines().nth(2).unwrap();
    assert!(["**A tie", "**No gain", "**Faster"].iter().any(|opening| verdict.starts_with(opening)), "{verdict}");
    assert_text(
        lines_with(page, "autotune::Gauss3d"),
        str!["let plan = autotune::Gauss3d::builder([9, 20, 40]).sigma(1.5).build()?;"],
    );
    let trials = sandbox.read("out/trials.csv");
    assert!(trials.starts_with("problem,trial,unroll,rows,") && trials.matches(",ok,").count() == 5, "{trials}");
    let files =
        ["report.md", "trials.csv", "samples.csv", "progress-1.svg", "effects-1.svg"].map(|name| format!("out/{name}"));
    let written = files.each_ref().map(|file| sandbox.read(file));
    files.iter().for_each(|file| std::fs::remove_file(sandbox.path(file)).unwrap());
    assert_eq!(sandbox.json("report out"), tuned);
    assert!(files.each_ref().map(|file| sandbox.read(file)) == written);

    let journal = sandbox.read("out/journal.jsonl");
    assert_text(
        sandbox.refusal(TUNE),
        str![
            "error: out already holds a run; choose another folder with --out, or continue that run with --resume --out out"
        ],
    );
    assert_text(
        sandbox.refusal(&format!("{TUNE} --resume --mode wrap")),
        str![
            "error: out/journal.jsonl is the journal of another run: its problem is 9x20x40, sigma 1.5, not 9x20x40, sigma 1.5, mode wrap"
        ],
    );
    sandbox.write("space.toml", "[parameters]\nunroll = [1, 8]\nrows = [8, 16]\n");
    assert_text(
        sandbox.refusal(&format!("{TUNE} --resume")),
        str!["error: out/journal.jsonl is the journal of another run: its parameter unroll is [1, 16], not [1, 8]"],
    );
    assert_eq!(sandbox.read("out/journal.jsonl"), journal);

    assert_eq!(sandbox.json("cache list")["machines"][0]["entries"][0]["config"], result["config"]);
    assert_eq!(sandbox.json("cache clear")["removed"], 1);
    assert_eq!(sandbox.json(&format!("cache show {PROBLEM}"))["source"], "default");
}

#[test]
fn an_entry_is_fitted_to_the_cpus_and_the_release_at_hand() {
    let sandbox = Sandbox::new();
    sandbox.write("space.toml", "[parameters]\nunroll = [16]\n");
    json(sandbox.command(TUNE).env("AUTOTUNE_CPUS", "4"));
    let file = sandbox.json("cache list")["machines"][0]["file"].as_str().unwrap().to_owned();
    let mut contents: serde_json::Value = serde_json::from_str(&sandbox.read(&file)).unwrap();
    contents["entries"][0]["config"] = serde_json::json!({ "threads": 4, "pinning": "spread", "retired": 1 });
    contents["entries"][0]["revision"] = "0".into();
    sandbox.write(&file, contents.to_string());

    let shown = |variables: &[(&str, &str)]| {
        let shown = json(sandbox.command(&format!("cache show {PROBLEM}")).envs(variables.iter().copied()));
        format!("{} {} {}", shown["source"], shown["config"]["threads"], shown["config"]["unroll"])
    };
    assert_eq!(shown(&[("AUTOTUNE_CPUS", "4")]), "\"tuned\" 4 16");
    assert_eq!(shown(&[("AUTOTUNE_CPUS", "1")]), "\"nearest\" 1 16");
    assert_eq!(shown(&[("AUTOTUNE_CPUS", "4"), ("AUTOTUNE_THREADS", "2")]), "\"tuned\" 2 16");
    let unpinned = json(sandbox.command(&format!("cache show {PROBLEM}")).env("AUTOTUNE_PIN", "0"));
    assert_eq!(unpinned["config"]["pinning"], "none");

    // A run that cannot time the entry as it is must not replace it.
    let again = |out: &str| {
        let mut command = sandbox.command(&TUNE.replace("--out out", out));
        command.env("AUTOTUNE_CPUS", "4");
        command
    };
    assert_eq!(again("--out unpinned").env("AUTOTUNE_PIN", "0").output().unwrap().status.code(), Some(2));
    json(again("--out capped").env("AUTOTUNE_THREADS", "1"));
    let entries = sandbox.json("cache list")["machines"][0]["entries"].clone();
    assert_eq!((&entries[0], &entries[1]["cpus"]), (&contents["entries"][0], &1.into()));
}

#[test]
fn a_budget_that_holds_nothing_stores_nothing_and_says_so() {
    let sandbox = Sandbox::new();
    let tuned = sandbox.json("gauss3d --shape 64x64x64 --budget 1ms --out out");
    assert_eq!(tuned["results"][0]["verdict"], "unconfirmed");
    assert_text(
        lines_with(sandbox.read("out/report.md"), "--budget"),
        str![[r#"
autotune gauss3d --shape 64x64x64 --json --resume --out out --budget [..]
autotune gauss3d --shape 64x64x64 --json --budget 0.001s
"#]],
    );
    assert_eq!(sandbox.json("cache list")["machines"], serde_json::json!([]));
}

#[cfg(target_os = "linux")]
mod signals {
    use std::io::Write;
    use std::process::{Child, Stdio};

    use super::*;
    use crate::{is_gone, signal, wait_for};

    fn trials(sandbox: &Sandbox) -> usize {
        std::fs::read_to_string(sandbox.path("out/journal.jsonl")).unwrap_or_default().matches("\"screened\"").count()
    }

    /// A run in the middle of its search, and its worker.
    fn searching(sandbox: &Sandbox, arguments: &str) -> (Child, u32) {
        let before = trials(sandbox);
        let child =
            sandbox.command(arguments).arg("--json").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        wait_for(|| trials(sandbox) >= before + 3);
        let is_worker = |pid: &u32| {
            let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
            status.contains(&format!("PPid:\t{}\n", child.id()))
        };
        let mut pids =
            std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let worker = pids.find(is_worker).unwrap();
        (child, worker)
    }

    const ENDLESS: &str = "gauss3d --shape 9x20x40 --out out --budget 1h --resume";

    #[test]
    fn ctrl_c_and_sigterm_leave_a_report_of_the_best_so_far() {
        let sandbox = Sandbox::new();
        for number in [libc::SIGINT, libc::SIGTERM] {
            let (child, _) = searching(&sandbox, ENDLESS);
            assert_text(sandbox.refusal(ENDLESS), str!["error: another run is writing out/journal.jsonl"]);
            signal(child.id(), number);
            let output = child.wait_with_output().unwrap();
            let result = &serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["results"][0];
            assert_eq!((output.status.code(), &result["verdict"]), (Some(130), &"unconfirmed".into()));
            assert_eq!(
                (sandbox.read("out/trials.csv").lines().count() - 1, &result["trials"]),
                (trials(&sandbox), &trials(&sandbox).into())
            );
            assert_text(
                lines_with(sandbox.read("out/report.md"), "**Unconfirmed"),
                str!["**Unconfirmed: this run stored nothing.**"],
            );
        }
        assert_eq!(sandbox.json("cache list")["machines"], serde_json::json!([]));
    }

    #[test]
    fn a_killed_run_leaves_no_worker_and_resumes_past_its_torn_line() {
        let sandbox = Sandbox::new();
        sandbox.write(
            "space.toml",
            "[parameters]\nunroll = [1, 2, 4, 8]\nrows = [8, 16]\nplanes = [4, 8]\nblock = [8, 16]\n",
        );
        let (mut child, worker) = searching(&sandbox, TUNE);
        child.kill().and_then(|()| child.wait()).unwrap();
        wait_for(|| is_gone(&worker.to_string()));
        let whole = sandbox.read("out/journal.jsonl");
        let mut journal = std::fs::File::options().append(true).open(sandbox.path("out/journal.jsonl")).unwrap();
        journal.write_all(b"{\"at_s\":0.5,\"problem\":0,\"event\":\"scre").unwrap();

        let result = &sandbox.json(&format!("{TUNE} --resume"))["results"][0];
        assert!(result["trials"] == 33 && result["verdict"] != "unconfirmed", "{result}");
        assert!(sandbox.read("out/journal.jsonl").starts_with(&whole));
    }

    #[test]
    fn a_worker_that_dies_does_not_end_the_run() {
        let sandbox = Sandbox::new();
        let (mut child, worker) = searching(&sandbox, ENDLESS);
        signal(worker, libc::SIGKILL);
        let before = trials(&sandbox);
        wait_for(|| trials(&sandbox) >= before + 5);
        signal(child.id(), libc::SIGTERM);
        assert_eq!(child.wait().unwrap().code(), Some(130));
    }
}

/// A kernel whose only valid configuration is its default, which no search can prove.
#[cfg(unix)]
fn with_a_needle() -> Sandbox {
    let sandbox = Sandbox::new();
    let sizes: String = "abcde".chars().map(|name| format!("{name} = 'range(1000)'\n")).collect();
    let (needle, run) = ("len(range(a + b + c + d + e)) == 0", "['echo', '{a + b + c + d + e}']");
    sandbox.write("needle.toml", format!("constraints = ['{needle}']\n[parameters]\n{sizes}[command]\nrun = {run}"));
    sandbox
}

#[cfg(unix)]
#[test]
fn a_search_that_finds_nothing_ends_with_its_budget() {
    let result = &with_a_needle().json("tune needle.toml --budget 2s")["results"][0];
    assert_eq!(result["verdict"], "unconfirmed");
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_ends_a_search_that_finds_nothing() {
    let sandbox = with_a_needle();
    let mut command = sandbox.command("tune needle.toml --budget 10h --out out");
    let mut run = command.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).spawn().unwrap();
    let journal = || std::fs::read_to_string(sandbox.path("out/journal.jsonl")).unwrap_or_default();
    crate::wait_for(|| journal().contains("screened"));
    crate::signal(run.id(), libc::SIGTERM);
    assert_eq!(run.wait().unwrap().code(), Some(130));
}

#[cfg(unix)]
#[test]
fn an_experiment_whose_cases_are_slow_to_vet_ends_with_its_budget() {
    let sandbox = Sandbox::new();
    let constraints = ["len([i for i in range(10000) if i > a]) >= 0"; 20];
    sandbox
        .write("k.toml", format!("constraints = {constraints:?}\nparameters.a = 0\ncommand.run = ['echo', '{{a}}']"));
    sandbox.write("e.toml", "question = '?'\nkernel = 'k.toml'\nbudget = '1s'\nfactors.a = 'range(2000)'");
    assert_text(
        sandbox.failure("experiment e.toml"),
        str!["error: the budget ran out while the problems were being prepared; give a larger --budget"],
    );
}
