//! `autotune profile`. Nothing here depends on how fast the machine is.

use std::collections::HashSet;

use serde_json::Value;

use crate::Sandbox;
use crate::snapshot::{assert_text, error_message, lines_with, str};

impl Sandbox {
    pub fn with_example() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("kernel.toml", include_str!("../../examples/function/kernel.toml"));
        sandbox.write("fir.c", include_str!("../../examples/function/fir.c"));
        sandbox
    }
}

#[test]
fn two_configurations_of_the_filter_stand_side_by_side_with_their_passes_tasks_and_counters() {
    let sandbox = Sandbox::new();
    let arguments = "gauss3d --shape 24x64x64 --sigma 1,1,0 --config threads=1,rows=8 --config threads=2,rows=16";
    let profile = sandbox.json(&format!("profile {arguments} --time 0.1s --out out"));
    let trace: Value = serde_json::from_str(&sandbox.read("out/trace.json")).unwrap();
    let results = profile["results"].as_array().unwrap();
    assert_eq!(results.len(), 2);
    for (result, pid) in results.iter().zip(1..) {
        let passes = result["passes"].as_array().unwrap();
        assert_eq!(passes.iter().map(|pass| &pass["name"]).collect::<Vec<_>>(), ["y", "z", "x (a copy)"]);
        assert!(passes.iter().all(|pass| pass["share"].as_f64() > Some(0.0) && pass["ms"].is_f64()), "{passes:?}");
        let is_task = |event: &&Value| event["pid"] == pid && event["ph"] == "X" && event["name"] != "call";
        let tasks: HashSet<&Value> =
            trace["traceEvents"].as_array().unwrap().iter().filter(is_task).map(|task| &task["name"]).collect();
        assert!(tasks.len() >= 4 && result["balance"]["tasks"] == tasks.len(), "{tasks:?}");
        let cycles = &result["counters"]["cycles"];
        assert!(cycles["per_call"].as_f64() > Some(0.0) || cycles["unavailable"].is_string(), "{cycles}");
        assert_eq!(result["counters"]["page_faults"]["per_call"].is_number(), cfg!(target_os = "linux"));
    }
    let page = sandbox.read("out/profile.md");
    assert_text(
        page.split("\n## ").find(|section| section.starts_with("Time")).unwrap(),
        str![[r#"
Time

|  | threads=1,rows=8 | threads=2,rows=16 |
| --- | --- | --- |
| Time of a call | [..]s | [..]s |
| Speed-up (95% interval) |  | [..]
| Share of pass y | [..]% | [..]% |
| Share of pass z | [..]% | [..]% |
| Share of pass x (a copy) | [..]% | [..]% |
| Arithmetic (of the ceiling) | [..]op/s ([..]%) | [..]op/s ([..]%) |
| Bandwidth (of the ceiling) | [..]B/s ([..]%) | [..]B/s ([..]%) |

Times are medians of [..] in one process, taken in turns. Speed-ups are over the first variant, from paired samples, so they need not equal the ratio of the medians. A pass's share is of the time that all threads spent in passes during one traced call. It leaves out waiting and set-up.

![Roofline](roofline.svg)

A call does 1.77 M operations and must move 786 kB, which leaves out whatever it moves twice. The ceilings were measured on [..] between the samples: [..]op/s of arithmetic, and [..]B/s for moving data of this size. An addition or a multiply-add of one value is one operation.
"#]],
    );
    assert!(
        ["roofline.svg", "timeline.svg"]
            .iter()
            .all(|plot| page.contains(plot) && !sandbox.read(&format!("out/{plot}")).contains("NaN"))
    );
}

#[test]
fn the_pass_that_does_nearly_all_the_work_has_most_of_the_time() {
    let sandbox = Sandbox::new();
    // One long axis has 801 taps and the others are copied, which leaves a wide margin for a busy machine.
    for (problem, busiest) in [("--shape 256x2x16 --sigma 100,0,0", "z"), ("--shape 2x2x1024 --sigma 0,0,100", "x")] {
        let profile = sandbox.json(&format!("profile gauss3d {problem} --config threads=1 --time 0.02s"));
        let passes = profile["results"][0]["passes"].as_array().unwrap();
        let pass = passes.iter().find(|pass| pass["name"] == busiest).unwrap();
        assert!(passes.len() >= 2 && pass["share"].as_f64() > Some(0.5), "{passes:?}");
    }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn the_hot_loop_of_the_example_function_shows_its_tile() {
    let sandbox = Sandbox::with_example();
    let profile = sandbox.json("profile kernel.toml --config default --config opt=-O3,tile=32 --time 0.4s --out out");
    let [plain, tiled] = [0, 1].map(|variant| &profile["results"][variant]["loops"][0]);
    assert!(plain["function"] == "fir" && plain["repeats"] == true && plain["mix"]["vector_bits"] == 0, "{plain}");
    // 32 floats are 8 vectors of SSE, each multiplied and added for each tap that is broadcast.
    let taps = tiled["mix"]["broadcasts"].as_u64().unwrap();
    let mix = &tiled["mix"];
    assert!(mix["vector_bits"] == 128 && taps > 0 && mix["arithmetic"] == 16 * taps, "{tiled}");
    assert!(sandbox.read("out/profile.md").contains("mulps") && !sandbox.path("out/profile-builds").exists());
}

#[test]
fn an_experiments_cases_are_chosen_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("z.toml", include_str!("../../experiments/z-blocking.toml").replace("160x432x432", "12x70x70"));
    let profile =
        sandbox.json("profile z.toml --case planes --case columns,block=256 --problem 2 --time 0.05s --out out");
    let columns = &profile["results"][1];
    assert!(columns["label"] == "columns,block=256" && columns["config"]["algorithm"] == "columns", "{columns}");
    sandbox.assert_refusals(str![[r#"
$ autotune profile z.toml
error: a profile compares up to 6 variants, not [..]; choose among the cases with --case

$ autotune profile z.toml --case plains
error: unknown case `plains`; did you mean `planes`?

$ autotune profile z.toml --case planes --problem 3
error: --problem is from 1 to 2

$ autotune profile z.toml --config default
error: choose among an experiment's cases with --case, and its problems with --problem; it uses no cache
"#]]);
}

#[test]
fn any_command_can_wrap_the_loop_and_a_missing_or_failing_one_is_named() {
    let sandbox = Sandbox::new();
    let with = |tool: &str| {
        let mut command = sandbox.command("profile reduce --len 5000 --time 0.02s --out out --with");
        command.arg(tool);
        command
    };
    let profile = crate::sandbox::json(&mut with(r#"sh -c '"$@" && echo "it ran $2"' name"#));
    assert_eq!(profile["results"][0]["outside"][0]["text"], "it ran steady");
    assert!(sandbox.read("out/sh-1.txt").contains("it ran") && sandbox.read("out/profile.md").contains("it ran"));
    let failed = with("sh -c 'echo sorry; exit 3'").output().unwrap();
    assert_eq!(failed.status.code(), Some(1));
    assert_text(
        error_message(&failed.stderr),
        str![[r#"
error: `sh` ended with exit status: 3
sorry
"#]],
    );
    let messages = ["perf", "cachegrind", "vtune"].map(|tool| {
        let refused = with(tool).env("PATH", sandbox.path("nothing")).output().unwrap();
        assert_eq!(refused.status.code(), Some(2), "{tool}");
        String::from_utf8(refused.stderr).unwrap()
    });
    assert_text(
        messages.concat(),
        str![[r#"
error: `perf` is not on the PATH; it is for Linux: `apt install linux-perf` on Debian, `linux-tools-generic` on Ubuntu, `dnf install perf` on Fedora
error: `valgrind` is not on the PATH; install it with `apt install valgrind` or `dnf install valgrind`
error: `vtune` is not on the PATH; install Intel VTune Profiler (the package intel-oneapi-vtune), then `source /opt/intel/oneapi/setvars.sh`
"#]],
    );
}

/// A script stands in for VTune, so this checks only the command lines that it is given.
#[test]
fn vtune_is_started_paused_and_resumed_around_the_loop() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    let script = "#!/bin/sh\necho \"$1 $2 $3\" >> log\n[ $1 = -collect ] || exit 0\nshift 6\nexec \"$@\"\n";
    sandbox.write("bin/vtune", script);
    std::fs::set_permissions(sandbox.path("bin/vtune"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = sandbox.command("profile reduce --len 5000 --time 0.02s --out out --with vtune");
    crate::sandbox::json(command.env("PATH", sandbox.path("bin")));
    let calls = ["-collect hotspots -start-paused", "-command resume -r", "-command pause -r", "-report summary -r"];
    assert_eq!(sandbox.read("log").lines().collect::<Vec<_>>(), calls);
}

#[test]
fn a_commands_time_in_the_queue_is_unavailable_and_an_earlier_profile_is_removed() {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.toml", "[parameters]\nms = [9, 1]\n[command]\nrun = ['echo', '{ms}']\nmetric = '.+'");
    // This profile is of a release that kept no list of its files.
    let names = ["roofline.svg", "cachegrind-1.out", "sh-2.txt", "profile-builds/a", "notes-1.txt", "perf-1.data"];
    names.iter().for_each(|name| sandbox.write(&format!("out/{name}"), ""));
    let page = include_str!("../../reports/z-blocking-profile/profile.md");
    sandbox.write("out/profile.md", format!("{page}**default**, 3 calls, in `sh-2.txt`:"));
    sandbox.write("out/roofline.svg", include_str!("../../reports/z-blocking-profile/roofline.svg"));
    let profile = sandbox.json("profile kernel.toml --time 0.02s --out out");
    let queued = &profile["results"][0]["counters"]["time_queued_for_a_cpu"];
    let why = queued["unavailable"].as_str().unwrap();
    if cfg!(target_os = "linux") {
        assert_text(why, str!["the work is done in child processes, whose scheduler statistics end with them"]);
    } else {
        assert_text(why, str!["it is read on Linux only"]);
    }
    assert_text(
        lines_with(sandbox.read("out/profile.md"), "Time queued"),
        str!["Unavailable ([..]Time queued for a CPU): [..]"],
    );
    assert_eq!(names.map(|name| sandbox.path("out").join(name).exists()), [false, false, false, false, true, true]);
}

#[test]
fn a_wrong_variant_is_not_profiled() {
    let sandbox = crate::functions::with_faults(&["none", "half"], crate::functions::TWICE);
    assert_text(
        sandbox.failure("profile kernel.toml --config fault=half"),
        str![[r#"
error: [fault=half] failed; see `autotune verify`
wrong: y[500] was not written, or was computed from memory that was not; it should be 1.6247366666793823 (500 elements of 1,000)
"#]],
    );
    assert_eq!(std::fs::read_dir(sandbox.path("reports")).unwrap().count(), 0);
}

#[test]
fn a_tuning_report_gives_no_reason_for_a_win_that_it_did_not_see() {
    let sandbox = Sandbox::new();
    // The kernel tells its own time, so the winner is certain.
    sandbox.write("kernel.toml", "[parameters]\nms = [9, 1]\n[command]\nrun = ['echo', '{ms}']\nmetric = '.+'");
    assert_eq!(sandbox.json("tune kernel.toml --out out --budget 10m")["results"][0]["verdict"], "faster");
    let report = sandbox.read("out/report.md");
    // Both variants run the same program, so the profiles that the journal holds show nothing worth a section.
    assert!(sandbox.read("out/journal.jsonl").contains(r#""event":"observed""#) && !report.contains("winner differs"));
    sandbox.json("report out");
    assert_eq!(sandbox.read("out/report.md"), report);
    assert_eq!(sandbox.json("profile kernel.toml --time 0.02s")["results"][0]["label"], "tuned");
}

#[test]
#[ignore = "needs perf and valgrind, which .ci/profilers installs"]
fn perf_and_cachegrind_see_just_the_loop() {
    let sandbox = Sandbox::with_example();
    sandbox.write("kernel.toml", sandbox.read("kernel.toml").replace("\"cc\",", "\"cc\", \"-g\","));
    let profile =
        sandbox.json("profile kernel.toml --config default --time 0.4s --out out --with perf --with cachegrind");
    let [perf, cachegrind] = [0, 1].map(|tool| &profile["results"][0]["outside"][tool]);
    let busiest: Vec<_> = perf["text"].as_str().unwrap().lines().next().unwrap().split_whitespace().collect();
    assert!(
        busiest.last() == Some(&"fir") && busiest[0].trim_end_matches('%').parse::<f64>().unwrap() > 80.0,
        "{perf}"
    );
    assert!(perf["text"].as_str().unwrap().contains("fir.c:18"), "{perf}");
    // The plain loop reads a value and a tap for each of 4096 outputs and 15 taps.
    let reads = &cachegrind["counts"][1];
    assert!(
        reads[0] == "Data reads" && (reads[1].as_f64().unwrap() / (2.0 * 4096.0 * 15.0) - 1.0).abs() < 0.05,
        "{cachegrind}"
    );
    assert!(
        ["perf-1.data", "cachegrind-1.out", "profile-builds"]
            .iter()
            .all(|name| sandbox.path("out").join(name).exists())
    );
    // Whatever instruction sets this CPU has.
    let profile = sandbox.json("profile reduce --len 4096 --time 0.1s --with cachegrind");
    assert!(profile["results"][0]["outside"][0]["counts"][1][1].as_f64() > Some(0.0), "{profile}");
}
