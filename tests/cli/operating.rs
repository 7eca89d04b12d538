//! `doctor`, and the commands that explain, check and carry the cache.

use serde_json::{Value, json};

use crate::Sandbox;
use crate::snapshot::{assert_text, lines_with, str};

/// An entry for one CPU, tuned on `day`.
pub fn entry(kernel: &str, problem: Value, config: Value, day: u32) -> Value {
    let evidence = json!({ "verdict": "faster", "speedup": 1.5, "date": format!("2025-01-{day:02}T00:00:00Z") });
    json!({ "kernel": kernel, "revision": "1", "problem": problem, "cpus": 1, "config": config, "evidence": evidence })
}

pub fn export(machines: &[(&Value, Vec<Value>)]) -> String {
    let machines = machines.iter().map(|(machine, entries)| json!({ "machine": machine, "entries": entries }));
    json!({ "format": "autotune-export", "version": 1, "machines": machines.collect::<Vec<_>>() }).to_string()
}

pub fn stranger() -> Value {
    json!({ "vendor": "V", "model": "Compute Node", "instruction_sets": ["portable"], "cache_kib": [1] })
}

/// This machine, as the command records it.
fn here() -> &'static Value {
    static HERE: std::sync::OnceLock<Value> = std::sync::OnceLock::new();
    HERE.get_or_init(|| {
        let sandbox = Sandbox::new();
        sandbox.write("space.toml", "[parameters]\nunroll = [4]\n");
        sandbox.json("reduce --len 64 --space space.toml --budget 30s");
        sandbox.json("cache list")["machines"][0]["machine"].clone()
    })
}

fn own_entries() -> Vec<Value> {
    let filter = json!({ "shape": "8x8x8", "radius": "4,4,4", "mode": "reflect", "dtype": "f32" });
    vec![
        entry("gauss3d", filter, json!({ "rows": 7 }), 1),
        entry("reduce", json!({ "op": "sum", "dtype": "f32", "len": 4096 }), json!({ "block": 65536 }), 1),
        entry("mine", json!({ "n": 1000, "layout": "4,8" }), json!({ "tile": 3 }), 1),
    ]
}

impl Sandbox {
    fn holding(entries: Vec<Value>) -> Self {
        let sandbox = Self::new();
        sandbox.write("all.json", export(&[(here(), entries)]));
        sandbox.json("cache import all.json");
        sandbox
    }

    /// The exit status and the result of a command on one CPU.
    fn on_one_cpu(&self, arguments: &str) -> (Option<i32>, Value) {
        let output = self.command(arguments).arg("--json").env("AUTOTUNE_CPUS", "1").output().unwrap();
        (output.status.code(), serde_json::from_slice(&output.stdout).unwrap_or_default())
    }
}

/// The status and the reason that `cache check` gives for an entry.
fn standing(entry: &Value) -> String {
    format!("[{}] {}", entry["status"].as_str().unwrap(), entry["reason"].as_str().unwrap())
}

#[test]
fn show_explains_each_kind_of_look_up_and_require_sets_the_status() {
    let sandbox = Sandbox::holding(own_entries());
    let reasons = [
        ("--shape 8x8x8 --sigma 1", "tuned"),
        ("gauss3d --shape 8x8x9 --sigma 1", "nearest"),
        ("--shape 8x8x8 --sigma 1 --dtype f64", "default"),
        ("reduce --len 4Ki", "tuned"),
        ("reduce --len 4Ki --op max", "default"),
        ("mine", "tuned"),
        ("mine --set n=1e3 --set layout=4,8 --revision 1", "tuned"),
        ("mine --set n=1001", "default"),
        ("mine --revision 2", "default"),
        ("yours", "default"),
    ]
    .map(|(problem, source)| {
        let (status, shown) = sandbox.on_one_cpu(&format!("cache show {problem} --require tuned"));
        assert_eq!(shown["source"], source, "{problem}: {shown}");
        assert_eq!(status, Some(i32::from(source != "tuned")), "{problem}");
        let (status, _) = sandbox.on_one_cpu(&format!("cache show {problem} --require nearest"));
        assert_eq!(status, Some(i32::from(source == "default")), "{problem}");
        format!("{problem}: {}", shown["reason"].as_str().unwrap())
    });
    assert_text(
        reasons.join("\n"),
        str![[r#"
--shape 8x8x8 --sigma 1: the entry for this problem in [SANDBOX]/cache/[MACHINE].json
gauss3d --shape 8x8x9 --sigma 1: an entry in [SANDBOX]/cache/[MACHINE].json whose shape is 8x8x8, not 8x8x9
--shape 8x8x8 --sigma 1 --dtype f64: no entry is near enough: in the closest, dtype is f32, not f64
reduce --len 4Ki: the entry for this problem in [SANDBOX]/cache/[MACHINE].json
reduce --len 4Ki --op max: no entry is near enough: in the closest, op is sum, not max
mine: the entry for this problem in [SANDBOX]/cache/[MACHINE].json
mine --set n=1e3 --set layout=4,8 --revision 1: the entry for this problem in [SANDBOX]/cache/[MACHINE].json
mine --set n=1001: no entry is near enough: in the closest, n is 1000, not 1001
mine --revision 2: no entry can be used; the entry for layout=4,8,n=1000 cannot be used: its revision is "1", not "2"
yours: [SANDBOX]/cache has no yours entry for this machine
"#]],
    );
    sandbox.assert_refusals(str![[r#"
$ autotune cache show --require tuned
error: --require needs a problem: a built-in kernel's size, or the name of your kernel

$ autotune cache show gauss3d --require tuned
error: --require needs a problem: a built-in kernel's size, or the name of your kernel

$ autotune cache show reduce --require tuned
error: --require needs a problem: a built-in kernel's size, or the name of your kernel

$ autotune cache show mine --shape 8
error: --device and the flags of a problem are for a built-in kernel; give the sizes of `mine` with --set

$ autotune cache show --set n=1
error: --set and --revision are for a kernel of your own; name it first
"#]]);
}

#[test]
fn an_import_merges_and_loses_nothing() {
    let numbered = |n: u32, tile: u32, day| entry("mine", json!({ "n": n }), json!({ "tile": tile }), day);
    let sandbox = Sandbox::holding((1..=4).map(|n| numbered(n, 0, 5)).collect());
    let mut novel = numbered(5, 1, 1);
    novel["from a later release"] = true.into();
    let incoming = vec![numbered(2, 0, 5), numbered(3, 1, 4), numbered(4, 1, 6), novel.clone()];
    sandbox.write("more.json", export(&[(here(), incoming), (&stranger(), vec![numbered(1, 9, 9)])]));
    let merged = sandbox.json("cache import more.json");
    assert_eq!(["machine_count", "added", "unchanged", "kept", "replaced"].map(|name| &merged[name]), [2, 2, 1, 1, 1]);
    let entries = |json: Value| json["machines"][0]["entries"].clone();
    let expected = json!([numbered(1, 0, 5), numbered(2, 0, 5), numbered(3, 0, 5), numbered(4, 1, 6), novel]);
    let own_model = here()["model"].as_str().unwrap();
    assert_eq!(entries(crate::sandbox::json(sandbox.command("cache export --machine").arg(own_model))), expected);
    assert_eq!(entries(sandbox.json("cache export --machine compute-node")), json!([numbered(1, 9, 9)]));
    assert_eq!(sandbox.json("cache import more.json")["unchanged"], 4);

    // What was replaced can be imported, and a whole cache survives the trip through a file or a pipe.
    crate::sandbox::json(sandbox.command("cache import --cache old").arg(merged["backups"][0].as_str().unwrap()));
    assert_eq!(entries(sandbox.json("cache export --cache old")), json!([numbered(4, 0, 5)]));
    sandbox.json("cache export --output whole.json");
    let whole = std::fs::File::open(sandbox.path("whole.json")).unwrap();
    assert_eq!(crate::sandbox::json(sandbox.command("cache import - --cache copy").stdin(whole))["added"], 6);
    assert_eq!(sandbox.printed("cache export --cache copy"), sandbox.read("whole.json"));
}

#[test]
fn a_bad_export_is_refused_whole_and_one_from_windows_is_read() {
    let (sandbox, good) = (Sandbox::new(), export(&[(&stranger(), own_entries())]));
    sandbox.write("good.json", &good);
    let messages = [
        String::new(),
        good[..good.len() / 2].into(),
        "[]".into(),
        good.replace("\"version\":1", "\"version\":2"),
        good.replace("\"tile\":3", "\"tile\":[3]"),
        own_entries()[0].to_string(),
    ]
    .map(|bad| {
        sandbox.write("bad.json", bad);
        sandbox.refusal("cache import good.json bad.json")
    });
    assert_text(
        messages.concat(),
        str![[r#"
error: bad.json is not a cache file: EOF while parsing a value at line 1 column 0; nothing was imported
error: bad.json is not a cache file: EOF while parsing a string at line 1 column 373; nothing was imported
error: bad.json is not a cache file: its `format` is not "autotune-export"; nothing was imported
error: bad.json is from a newer release (format 2; this one reads 1); nothing was imported
error: bad.json is not a cache file: entry 3 of compute-node-[HASH]: invalid type: sequence, expected a switch, a number or text; nothing was imported
error: bad.json is not a cache file: it is one entry, which names no machine; export without --kernel; nothing was imported
"#]],
    );
    assert!(!sandbox.path("cache").exists());
    assert_text(
        sandbox.failure("cache export"),
        str!["error: there are no entries in [SANDBOX]/cache or [SANDBOX]/system; tune first"],
    );
    assert_text(
        sandbox.refusal("cache export --format env"),
        str!["error: --format and --set are for one entry; name its kernel with --kernel"],
    );
    sandbox.write(
        "utf16.json",
        format!("\u{feff}{good}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    assert_eq!(sandbox.json("cache import utf16.json")["added"], 3);
}

#[test]
fn an_embedded_cache_reaches_plans_plain_calls_and_look_ups_and_the_log_says_so() {
    // Embedding lasts for the process, so this test starts itself again to be the program.
    if let Ok(export) = std::env::var("EMBEDDED") {
        let tile = || {
            autotune::lookup::<autotune::Config>(
                "mine",
                "n=1000".parse::<autotune::Config>().unwrap().with("layout", "4,8"),
            )
        };
        assert!(autotune::embed("{}").is_err() && tile() == Default::default());
        assert_eq!(autotune::embed(&self::export(&[(&stranger(), own_entries())])), Ok(0));
        let (_, missed) = autotune::Lookup::new("mine", [("n", 1)]).load::<autotune::Config>();
        println!("\nreason: {}", missed.reason());
        assert_eq!((autotune::embed(&export), tile().to_string().as_str()), (Ok(3), "tile=3"));
        assert_eq!(autotune::sum(&[1.0_f32; 4096]), 4096.0);
        let plan = autotune::Gauss3d::builder([8, 8, 8]).sigma(1.0).build().unwrap();
        assert_eq!((plan.origin().source(), plan.config().get("rows")), (autotune::Source::Tuned, Some(&7.into())));
        let late = autotune::embed(&export.replace("\"tile\":3", "\"tile\":4"));
        println!("reason: {}", late.unwrap_err());
        return assert_eq!(autotune::embed(&export), Ok(3));
    }
    let sandbox = Sandbox::new();
    let log = |switch: &str| {
        let output = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["an_embedded_cache_reaches", "--nocapture"])
            .env("EMBEDDED", export(&[(&stranger(), own_entries()), (here(), own_entries())]))
            .envs(["AUTOTUNE_CACHE", "AUTOTUNE_SYSTEM_CACHE"].map(|name| (name, sandbox.path("absent"))))
            .envs([("AUTOTUNE_CPUS", "1"), ("AUTOTUNE_LOG", switch)])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_text(
            lines_with(String::from_utf8(output.stdout).unwrap(), "reason: "),
            str![[r#"
reason: [SANDBOX]/absent has no mine entry for this machine; the embedded cache is for a machine whose [..]
reason: the plain calls, such as `sum`, have already read the cache; call `embed` before any of them
"#]],
        );
        String::from_utf8(output.stderr).unwrap()
    };
    assert_text(
        log("1"),
        str![[r#"
autotune: mine (layout=4,8,n=1000): default: [SANDBOX]/absent has no mine entry for this machine []
autotune: mine (n=1): default: [SANDBOX]/absent has no mine entry for this machine; the embedded cache is for a machine whose [..] []
autotune: mine (layout=4,8,n=1000): tuned: the entry for this problem in the embedded cache; the embedded cache is for a machine whose [..] [tile=3]
autotune: reduce (dtype=f32,len=4096,op=sum): tuned: the entry for this problem in the embedded cache; the embedded cache is for a machine whose [..],block=65536,[..]
autotune: reduce (dtype=f32,len=4608,op=sum, for the untuned lengths around it): nearest: an entry in the embedded cache whose len is 4096, not 4608; the embedded cache is for a machine whose [..]
autotune: gauss3d (dtype=f32,mode=reflect,radius=4,4,4,shape=8x8x8): tuned: the entry for this problem in the embedded cache; the embedded cache is for a machine whose [..],rows=7,[..]
"#]],
    );
    assert_eq!(log("0"), "");
}

#[test]
fn check_races_the_built_ins_and_skips_what_it_cannot_rebuild() {
    let filter = json!({ "shape": "4x4x8", "radius": "1,1,2", "mode": "wrap", "dtype": "f32" });
    let sum = |len: u32| json!({ "op": "sum", "dtype": "f32", "len": len });
    let crawl = json!({ "isa": "portable", "accumulators": 1, "unroll": 1 });
    let mut entries = vec![
        // Many times slower than the default, however busy the machine.
        entry("reduce", json!({ "op": "max", "dtype": "f32", "len": 16384 }), crawl, 1),
        entry("gauss3d", filter.clone(), json!({ "unroll": 1 }), 1),
        entry("reduce", sum(1), json!({}), 1),
        entry("reduce", sum(2), json!({ "unroll": 77 }), 1),
        entry("reduce", sum(3), json!({ "unroll": 1 }), 1),
        entry("mine", json!({}), json!({}), 1),
        entry("gauss3d", filter, json!({ "unroll": 1 }), 1),
    ];
    (entries[1]["problem"]["device"], entries[4]["cpus"]) = ("elsewhere".into(), 64.into());
    let sandbox = Sandbox::holding(entries);
    let before = sandbox.json("cache export");
    let (status, checked) = sandbox.on_one_cpu("cache check");
    let standings: Vec<String> = checked["entries"].as_array().unwrap()[..6].iter().map(standing).collect();
    assert_text(
        standings.join("\n"),
        str![[r#"
[stale] the default now beats it; [..]x the default (95% interval [..]), and 1.50x when tuned
[skipped] it cannot be raced here: its device is elsewhere, not unset
[holds] it is the default, and still runs
[stale] it cannot be run: `unroll` must be one of [1, 2, 4], not `77`
[skipped] it cannot be raced on the 1 CPU usable here
[skipped] only the program that tuned it can run it
"#]],
    );
    assert!(checked["entries"][6]["speedup_low"].is_f64(), "{checked}");
    assert_eq!((status, sandbox.json("cache export")), (Some(1), before));
    assert_eq!(sandbox.on_one_cpu("cache check mine").0, Some(0));
    let (status, hurried) = sandbox.on_one_cpu("cache check reduce --budget 1ms");
    assert_eq!((status, &hurried["entries"][0]["status"]), (Some(1), &"unconfirmed".into()));
    assert_text(sandbox.failure("cache check yours"), str!["error: [MACHINE] has no entry for `yours`"]);
}

#[cfg(unix)]
#[test]
fn check_runs_an_entry_that_is_the_default() {
    let sandbox = Sandbox::new();
    sandbox.write("k.toml", "[parameters]\nv = [0]\n[command]\nrun = ['cat', 'says']\nmetric = 'ms=(.+)'");
    sandbox.write("says", "ms=2");
    sandbox.on_one_cpu("tune k.toml");
    assert_eq!(sandbox.on_one_cpu("cache check").1["entries"][0]["status"], "holds");
    std::fs::remove_file(sandbox.path("says")).unwrap();
    let (status, checked) = sandbox.on_one_cpu("cache check");
    assert_eq!((status, &checked["entries"][0]["status"]), (Some(1), &"stale".into()));
}

#[cfg(unix)]
#[test]
fn check_notices_a_users_winner_that_slows_down_breaks_or_is_built_otherwise() {
    let sandbox = Sandbox::new();
    let command = "build = ['true']\ncompiler = ['cat', 'version']\nsources = ['source']\nrun = ['cat', 'says-{v}']";
    let patterns = r"metric = 'ms=(\S+)'
        answer = 'sum=(\S+)'";
    sandbox.write("kernel.toml", format!("name = 'k'\n[parameters]\nv = [0, 1]\n[command]\n{command}\n{patterns}"));
    for (file, text) in [("version", "1"), ("source", ""), ("says-0", "ms=2 sum=1"), ("says-1", "ms=1 sum=1")] {
        sandbox.write(file, text);
    }
    assert_eq!(sandbox.on_one_cpu("tune kernel.toml --budget 10m").1["results"][0]["config"]["v"], 1);
    let standings = [
        ("says-1", "ms=1.6 sum=1", "holds"),
        ("says-1", "ms=2 sum=1", "stale"),
        ("says-1", "ms=4 sum=1", "stale"),
        ("says-0", "", "unconfirmed"),
        ("source", "edited", "stale"),
        ("version", "2", "stale"),
        ("kernel.toml", "name = 'other'\n[parameters]\nv = [0]", "skipped"),
    ]
    .map(|(file, text, expected)| {
        let before = sandbox.read(file);
        sandbox.write(file, text);
        let (status, checked) = sandbox.on_one_cpu("cache check");
        assert_eq!(checked["entries"][0]["status"], expected, "{checked}");
        assert_eq!(status, Some(i32::from(!["holds", "skipped"].contains(&expected))));
        sandbox.write(file, before);
        standing(&checked["entries"][0])
    });
    assert_text(
        standings.join("\n"),
        str![[r#"
[holds] 1.25x the default (95% interval 1.25 to 1.25), and 2.00x when tuned
[stale] its gain is gone; 1.00x the default (95% interval 1.000 to 1.000), and 2.00x when tuned
[stale] the default now beats it; 0.50x the default (95% interval 0.50 to 0.50), and 2.00x when tuned
[unconfirmed] the default configuration failed on k (wrong): the command printed no answer that matches `sum=(\S+)`
$ cat says-0
[stale] its source source has changed
[stale] its compiler version has changed
[skipped] [SANDBOX]/kernel.toml now describes `other`; if its file has moved, run `autotune cache check` with the new path
"#]],
    );
    let export = sandbox.json("cache export");
    sandbox.write("says-1", "ms=1 sum=2");
    let (status, checked) = sandbox.on_one_cpu("cache check");
    assert_eq!(status, Some(1));
    assert_text(
        standing(&checked["entries"][0]),
        str![[r#"
[stale] it now fails (wrong: the command gave an answer that is 2, not 1
$ cat says-1
ms=1 sum=2), so it is withdrawn
"#]],
    );
    assert_eq!(sandbox.on_one_cpu("cache check").1["entries"], serde_json::json!([]));
    sandbox.write("says-1", "ms=1 sum=1");

    // On another machine another compiler is to be expected, and other sources are not.
    let mut elsewhere = export;
    elsewhere["machines"][0]["machine"] = stranger();
    sandbox.write("elsewhere.json", elsewhere.to_string());
    sandbox.json("cache import elsewhere.json");
    sandbox.on_one_cpu("tune kernel.toml --budget 10m");
    sandbox.write("version", "2");
    assert_eq!(sandbox.printed("cache export --kernel k --machine compute-node --format env"), "V=1\n");
    let whole = sandbox.command("cache export").output().unwrap();
    assert!(whole.status.success());
    assert_text(
        String::from_utf8_lossy(&whole.stderr),
        str![
            "note: the entry for `k` is stale, so tune it again: its compiler version has changed; the entry is left out"
        ],
    );
    assert_eq!(String::from_utf8_lossy(&whole.stdout).matches("\"evidence\"").count(), 1, "only the stranger's");
    sandbox.write("source", "edited");
    assert_text(
        sandbox.failure("cache export --kernel k --machine compute-node"),
        str!["error: the entry for `k` is stale, so tune it again: its source source has changed"],
    );
}

#[test]
fn doctor_tests_every_instruction_set_and_names_each_problem_with_its_remedy() {
    let sandbox = Sandbox::holding(own_entries());
    let own_file = sandbox.json("cache list")["machines"][0]["file"].as_str().unwrap().to_owned();
    let examine = |sandbox: &Sandbox, variable: (&str, &str)| {
        let output = sandbox.command("doctor --json").envs([variable]).output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        let checks = report["checks"].as_array().unwrap().iter();
        (output.status.code(), checks.map(|check| (check["name"].as_str().unwrap(), check.clone())).collect::<Value>())
    };
    let (status, checks) = examine(&sandbox, ("AUTOTUNE_CPUS", "1"));
    assert_eq!(
        (status, &checks["cache"]["status"], &checks["self-test"]["status"]),
        (Some(0), &"ok".into(), &"ok".into())
    );
    assert_eq!(checks["self-test"]["facts"]["instruction_sets"], here()["instruction_sets"]);
    assert!(
        own_file.contains(checks["machine"]["facts"]["key"].as_str().unwrap())
            && checks["cache"]["facts"]["entries"] == 3
    );

    sandbox.write(&own_file, "{");
    let (status, checks) = examine(&sandbox, ("OMP_PROC_BIND", "true"));
    assert_eq!((status, &checks["cache"]["status"]), (Some(1), &"failed".into()));
    let warnings = |check: &str| {
        let lines: Vec<&str> =
            checks[check]["warnings"].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect();
        lines.join("\n")
    };
    assert_text(
        warnings("cache"),
        str![[r#"
[SANDBOX]/cache/[MACHINE].json is not a cache file: EOF while parsing an object at line 1 column 1; move it away, and tune or import its entries again
this machine has no entries, so programs use the defaults; run autotune gauss3d, conv3d, reduce, reduce-axis or cache import
"#]],
    );
    assert_text(
        warnings("topology"),
        str![
            "OMP_PROC_BIND is set, so a program that loads OpenMP or PyTorch sees only one core, and misses the entries for all; set AUTOTUNE_CPUS to the number it may really use ([..] here), or unset OMP_PROC_BIND"
        ],
    );
}
