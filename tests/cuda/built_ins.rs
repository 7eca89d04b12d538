//! `--device cuda`, from tuning to the plan that reads the result.

use autotune::cuda::Device;
use autotune::{Gauss3d, Source};

use crate::Sandbox;
use crate::sandbox::json;
use crate::snapshot::{assert_text, lines_with, str};

#[test]
fn a_tuned_filter_is_found_on_this_gpu_is_near_under_another_driver_and_is_hidden_from_all_else() {
    let (sandbox, problem) = (Sandbox::new(), "--shape 5x9x20 --sigma 0.5");
    sandbox.put("space.toml", "[parameters]\nrows = [4, 8]\nblock_x = [32, 512]\nblock_y = [4]");
    let run = sandbox.json(&format!("gauss3d --device cuda {problem} --space space.toml --budget 5m --out out"));
    let result = &run["results"][0];
    assert!(result["verdict"] != "unconfirmed" && result["device"]["registers"].as_u64() > Some(8), "{result}");
    let key = ["gpu", "compute_capability", "driver", "nvrtc"].map(|name| result["problem"][name].clone());
    assert_eq!(key, ["Stand-in", "9.0", "13.0", "13.0"]);
    assert!(sandbox.trials().iter().any(|trial| trial["block_x"] == "512" && trial["rows"] == "4"));
    for trial in sandbox.trials() {
        let is_too_large = trial["block_x"] == "512" && trial["rows"] == "4";
        assert_eq!(
            trial["detail"].starts_with("ruled out before launch: it needs 1536 threads"),
            is_too_large,
            "{trial:?}"
        );
        assert_eq!((trial["status"] == "ok", trial["spilled_bytes"] == "0"), (!is_too_large, !is_too_large));
    }
    let report = sandbox.text("out/report.md");
    assert_text(
        lines_with(&report, "| Registers |"),
        str!["| On the GPU | Kernel time | Launch time | Registers | Spills | Shared memory |"],
    );
    assert_text(
        lines_with(&report, "to reach the GPU"),
        str![
            "The kernel time is between two events on the GPU, and is what is compared. The launch time is what the host's clock shows if it does not wait for the GPU. Neither includes copies: the inputs take [..] to reach the GPU, and the outputs [..] to come back."
        ],
    );
    assert_text(
        lines_with(&report, "| GPU |"),
        str![
            "| GPU | Stand-in, compute capability 9.0, 1 multiprocessors, 1024 MiB; driver for CUDA 13.0, NVRTC 13.0 |"
        ],
    );
    assert_text(
        lines_with(&report, ".build_on("),
        str!["let plan = autotune::Gauss3d::builder([5, 9, 20]).sigma(0.5).build_on(&gpu)?;"],
    );

    let filter = Gauss3d::builder([5, 9, 20]).sigma(0.5).cache(sandbox.path("cache"));
    let plan = filter.clone().build_on(&Device::open(0).unwrap()).unwrap();
    assert_eq!((plan.origin().source(), serde_json::json!(plan.config())), (Source::Tuned, result["config"].clone()));
    assert_eq!(filter.build().unwrap().origin().source(), Source::Default);
    for (variable, value, source) in [
        ("AUTOTUNE_CPUS", "7", "tuned"),
        ("STAND_IN_DRIVER", "13010", "nearest"),
        ("STAND_IN_NVRTC", "129", "nearest"),
        ("STAND_IN_MODEL", "Other", "default"),
    ] {
        let mut run = sandbox.command(&format!("run gauss3d --device cuda {problem} --output gpu.npy"));
        assert_eq!(json(run.env(variable, value))["source"], source);
    }
    sandbox.json(&format!("run gauss3d {problem} --output cpu.npy"));
    let [(gpu_header, on_gpu), (cpu_header, on_cpu)] = ["gpu.npy", "cpu.npy"].map(|name| sandbox.read_npy(name));
    let real = |bytes: &[u8]| f32::from_le_bytes(bytes.try_into().unwrap());
    assert!(
        gpu_header == cpu_header
            && on_gpu.len() == 5 * 9 * 20 * 4
            && on_cpu.len() == on_gpu.len()
            && on_gpu.chunks(4).zip(on_cpu.chunks(4)).all(|(a, b)| (real(a) - real(b)).abs() < 1e-3)
    );
}

#[test]
fn a_reduction_is_tuned_timed_and_run() {
    let sandbox = Sandbox::new();
    sandbox.put("space.toml", "[parameters]\nblock = [64]\nitems = [2, 4]");
    let run = sandbox.json("reduce --device cuda --op dot --len 8Ki --space space.toml --budget 5m --out out");
    assert!(
        run["results"][0]["verdict"] != "unconfirmed" && sandbox.trials().iter().all(|trial| trial["status"] == "ok")
    );
    assert!(sandbox.text("out/journal.jsonl").contains(r#""stateful":true"#));

    assert_eq!(sandbox.json("cache show reduce --device cuda --op dot --len 8Ki")["source"], "tuned");
    let checked = |driver: &str| {
        let printed = sandbox.command("cache check --json").env("STAND_IN_DRIVER", driver).output().unwrap().stdout;
        serde_json::from_slice::<serde_json::Value>(&printed).unwrap()["entries"][0].take()
    };
    // The stand-in's times mean nothing, so a race may go either way.
    assert!(["holds", "stale"].contains(&checked("13000")["status"].as_str().unwrap()));
    assert_eq!(checked("13010")["reason"], "it cannot be raced here: its driver is 13.0, not 13.1");

    let mut bench = sandbox.command("bench reduce --device cuda --op dot --len 8Ki");
    let timed = json(bench.env("STAND_IN_TRACE", sandbox.path("trace")));
    assert!(timed["source"] == "tuned" && timed["config"] == run["results"][0]["config"], "{timed}");
    let times = [&timed["device"]["upload_ms"], &timed["device"]["download_ms"], &timed["floor"]["memory_ms"]];
    assert!(times.iter().all(|ms| ms.as_f64() > Some(0.0)), "{timed}");
    // The two inputs are as large as the stand-in's cache, so three copies of them take turns.
    assert!(sandbox.takes_turns("reduce ", 3));

    let value =
        |device| sandbox.json(&format!("run reduce --op dot --dtype i32 --len 5001 --device {device}"))["value"].take();
    assert_eq!(value("cuda"), value("cpu"));
}

#[test]
fn a_large_input_has_two_copies_if_they_fit_and_a_floor_that_does_not_fit_is_warned_of() {
    let sandbox = Sandbox::new();
    // The input has 256 KiB, and the floor is measured on 640.
    for (largest, has_two) in [("600000", true), ("300000", false)] {
        let mut bench = sandbox.command("bench reduce --device cuda --len 64Ki --json");
        bench.env("STAND_IN_TRACE", sandbox.path("trace")).env("STAND_IN_LARGEST", largest);
        let output = bench.output().unwrap();
        let warning = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{warning}");
        assert_text(
            lines_with(warning, "limit"),
            str![
                "note: the machine's limit could not be measured: could not allocate 1 MiB on the GPU: cuMemAlloc failed with CUDA error 2: unknown"
            ],
        );
        assert_eq!(sandbox.takes_turns("reduce ", 2), has_two);
    }
}

#[test]
fn a_long_filter_has_registers_to_spare_and_that_is_known_with_or_without_nvrtcs_cache() {
    let sandbox = Sandbox::new();
    for version in ["128", "129"] {
        let mut bench =
            sandbox.command("bench gauss3d --device cuda --shape 200x1x2 --sigma 16 --config planes=32,vector=2");
        let timed = json(bench.env("STAND_IN_NVRTC", version));
        let used = &timed["device"];
        assert!(used["spilled_bytes"] == 0 && used["registers"].as_u64().unwrap() < 240, "{timed}");
    }
}

#[test]
fn an_experiment_takes_a_built_in_kernel_on_the_gpu() {
    let sandbox = Sandbox::new();
    let problem = "problems = [{ device = 'cuda', op = 'max', dtype = 'i64', len = 999 }]";
    sandbox.put("e.toml", &format!("question = '?'\nkernel = 'reduce'\n{problem}\n[factors]\nblock = [64, 128]"));
    let cases = sandbox.json("experiment e.toml --budget 5m")["results"][0]["cases"].take();
    assert!(cases[1]["status"] == "ok" && cases[1]["device"]["shared_bytes"].as_u64() >= Some(128 * 8), "{cases}");
}

#[test]
fn a_limit_that_cannot_be_measured_is_named_with_the_drivers_reason() {
    let sandbox = Sandbox::new();
    sandbox.put("space.toml", "[parameters]\nblock = [64]\nitems = [4]");
    let mut run = sandbox.command("reduce --device cuda --len 16Ki --space space.toml --budget 5m --out out");
    assert!(json(run.env("STAND_IN_LARGEST", "400000"))["results"][0]["verdict"] != "unconfirmed");
    assert_text(
        lines_with(sandbox.text("out/report.md"), "could not be measured"),
        str![
            "- Note: the machine's limit could not be measured: could not allocate 1 MiB on the GPU: cuMemAlloc failed with CUDA error 2: unknown."
        ],
    );
}

#[test]
fn shards_on_a_gpu_are_merged_however_many_cpus_there_are() {
    let sandbox = Sandbox::new();
    sandbox.put("space.toml", "[parameters]\nblock = [64]\nitems = [2, 4]");
    sandbox.json("reduce --device cuda --len 8Ki --space space.toml --shard 1/1 --budget 5m --out shard");
    assert_ne!(json(sandbox.command("merge shard").env("AUTOTUNE_CPUS", "7"))["results"][0]["verdict"], "unconfirmed");
}

#[test]
fn a_built_in_is_verified_and_profiled_on_the_gpu() {
    let sandbox = Sandbox::new();
    let verified = sandbox.json("verify reduce --device cuda --len 300 --runs 2 --config block=64");
    assert_eq!((&verified["passed"], &verified["results"][0]["config"]["block"]), (&1.into(), &64.into()));
    assert_eq!(verified["titles"][0], "sum of 300 f32, on Stand-in");
    assert_eq!(verified["titles"].as_array().unwrap().len(), 9);
    assert_text(
        crate::error_of(&mut sandbox.command("verify reduce --device cuda --len 300 --dump arrays"), 2),
        str!["error: the arrays of a kernel on a GPU cannot be written; leave out --dump"],
    );
    let profiled = sandbox.json("profile gauss3d --device cuda --shape 5x9x20 --sigma 0.5 --time 100ms --out out");
    assert!(profiled["results"][0]["median_ms"].as_f64() > Some(0.0), "{profiled}");
}

#[test]
fn a_convolution_is_tuned_and_found() {
    let (sandbox, problem) = (Sandbox::new(), "conv3d --device cuda --shape 5x9x20 --taps 3x2x3");
    sandbox.put("space.toml", "[parameters]\nx_items = [4, 8]");
    sandbox.json(&format!("{problem} --space space.toml --budget 5m --out out"));
    assert!(sandbox.trials().iter().all(|trial| trial["status"] == "ok"));
    assert_eq!(sandbox.json(&format!("cache show {problem}"))["source"], "tuned");
}

#[test]
fn throttled_calls_are_repeated_and_reported() {
    let sandbox = Sandbox::new();
    let notes = ["0", "2", "1000000"].map(|readings| {
        let mut bench = sandbox.command("bench reduce --device cuda --len 8Ki");
        lines_with(String::from_utf8_lossy(&bench.env("STAND_IN_HOT", readings).output().unwrap().stderr), "MHz")
    });
    assert_text(
        notes.join("\n"),
        str![[r#"
note: the GPU's clock ran at 1980 MHz, and was not throttled
note: the GPU's clock ran at 900 to 1980 MHz, and was throttled by its temperature, so the tuner repeated 2 calls
note: the GPU's clock ran at 900 MHz, and was throttled by its temperature; the tuner repeated 3 calls, and kept [..] calls when that did not help
"#]],
    );
    sandbox.put("space.toml", "[parameters]\nblock = [64]");
    let mut run = sandbox.command("reduce --device cuda --len 8Ki --space space.toml --budget 5m --out out");
    json(run.env("STAND_IN_HOT", "1"));
    assert!(lines_with(sandbox.text("out/report.md"), "MHz").contains("throttled by its temperature"));
}
