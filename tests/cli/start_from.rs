//! Starting a search from times that were measured elsewhere.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::snapshot::{assert_text, lines_with, str};

/// It tells its own time, which is least where `tile` is `n`.
const KERNEL: &str = r#"
name = "valley"
parameters.tile = "range(1, 9)"
problem.n = 6

[command]
run = ["sh", "-c", "echo ms=$((10 + 3 * ({tile} - {n}) * ({tile} - {n})))"]
metric = 'ms=(\S+)'
"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.toml", KERNEL);
    sandbox
}

/// The values of `tile` that the run in `out` tried after the default, in order.
fn tried(sandbox: &Sandbox, out: &str) -> Vec<i64> {
    let journal = sandbox.read(&format!("{out}/journal.jsonl"));
    let lines = journal.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.filter_map(|line| line["config"]["tile"].as_i64()).skip(1).collect()
}

/// An export with an entry for each kernel, size and winning tile.
fn export(sandbox: &Sandbox, entries: &[(&str, i64, i64)]) {
    let mut export: Value = serde_json::from_str(include_str!("../stored/0.2/export.json")).unwrap();
    let entry = |(kernel, n, tile): &(&str, i64, i64)| json!({ "kernel": kernel, "revision": "", "problem": { "n": n }, "cpus": 1, "config": { "tile": tile }, "evidence": {} });
    export["machines"][0]["entries"] = entries.iter().map(entry).collect();
    export["machines"][0]["machine"]["model"] = json!("Other CPU");
    sandbox.write("export.json", export.to_string());
}

#[test]
fn every_form_of_an_earlier_result_puts_its_winner_first() {
    let sandbox = sandbox();
    sandbox.json("tune k.toml --set n=5 --out first");
    sandbox.write("all.json", sandbox.printed("cache export"));
    sandbox.write("one.json", sandbox.printed("cache export --kernel valley --format json"));
    sandbox.write("table.json", r#"{"kernel": "valley", "configs": [{"tile": 1}, {"tile": 5}], "rules": []}"#);
    let files = std::fs::read_dir(sandbox.path("cache")).unwrap().map(|file| file.unwrap().file_name());
    let file = files.map(|name| format!("cache/{}", name.display())).find(|name| name.ends_with(".json")).unwrap();
    for (number, path) in
        ["first", "first/journal.jsonl", "first/trials.csv", "cache", &file, "all.json", "one.json", "table.json"]
            .iter()
            .enumerate()
    {
        sandbox.json(&format!("tune k.toml --start-from {path} --cache cache-{number} --out {number}"));
        assert_eq!(tried(&sandbox, &number.to_string())[0], 5, "{path}");
    }
    assert!(sandbox.read("0/journal.jsonl").contains("the search starts from first, which holds 8 configurations"));
}

#[test]
fn the_nearest_problems_of_the_same_kernel_come_first_also_from_another_machine_in_the_cache() {
    let sandbox = sandbox();
    export(&sandbox, &[("valley", 600, 2), ("hill", 6, 3), ("valley", 60, 4), ("valley", 5, 7), ("valley", 12, 8)]);
    sandbox.json("tune k.toml --start-from export.json --cache empty --out named");
    sandbox.json("cache import export.json");
    sandbox.json("tune k.toml --out usual");
    assert_eq!([&tried(&sandbox, "named")[..3], &tried(&sandbox, "usual")[..3]], [[7, 8, 4]; 2]);
}

#[test]
fn borrowed_times_never_reach_the_verdict() {
    let sandbox = sandbox();
    sandbox.write("r.csv", "Tile,removed,time_ms\n2,1,0.001\n6,1,999\n");
    let result = sandbox.json("tune k.toml --start-from r.csv --out out");
    assert_eq!((tried(&sandbox, "out")[0], &result["results"][0]["config"]), (2, &json!({ "tile": 6 })));
}

#[test]
fn shards_start_from_a_source_and_their_merge_does_not_need_it() {
    let sandbox = sandbox();
    sandbox.write("r.csv", "tile,time_ms\n3,1\n");
    for shard in 1..=2 {
        sandbox.json(&format!("tune k.toml --start-from r.csv --shard {shard}/2 --out shards/{shard}"));
    }
    assert!(sandbox.read("shards/2/journal.jsonl").contains("the search starts from r.csv"));
    let scripts = sandbox.printed("slurm --dry-run -- tune k.toml --start-from r.csv");
    assert_text(lines_with(scripts, "r.csv"), str!["[..] tune [..]k.toml --start-from r.csv[..]"]);
    std::fs::remove_file(sandbox.path("r.csv")).unwrap();
    assert_eq!(sandbox.json("merge shards --out merged")["results"][0]["config"], json!({ "tile": 6 }));
}

#[test]
fn a_source_that_cannot_be_used_is_refused_before_the_run_begins() {
    let sandbox = sandbox();
    sandbox.write("empty/notes.json", "{}");
    sandbox.write("other.csv", "a,b,time_ms\n1,2,3\n");
    sandbox.write("failed.csv", "tile,time_ms,status\n1,,crashed\n");
    sandbox.write("newer.json", r#"{"format": "autotune-export", "version": 99}"#);
    export(&sandbox, &[("hill", 6, 3), ("plain", 6, 3)]);
    sandbox.assert_refusals(str![[r#"
$ autotune tune k.toml --start-from absent --out out
error: cannot read absent: [OS ERROR]

$ autotune slurm --dry-run -- tune k.toml --start-from absent
error: cannot read absent: [OS ERROR]

$ autotune tune k.toml --start-from empty --out out
error: cannot start from empty: the folder holds neither a run's journal nor a cache's files

$ autotune tune k.toml --start-from k.toml --out out
error: cannot start from k.toml: it is not JSON, nor a CSV table with a `time_ms` column beside its parameters

$ autotune tune k.toml --start-from other.csv --out out
error: cannot start from other.csv: none of its parameters (a, b) is in this space (tile)

$ autotune replay other.csv --start-from export.json
error: cannot start from export.json: none of its parameters (tile) is in this space (a, b)

$ autotune tune k.toml --start-from failed.csv --out out
error: cannot start from failed.csv: it holds no configuration that ran

$ autotune tune k.toml --start-from newer.json --out out
error: cannot start from newer.json: it is from a newer release (format 99; this one reads 1)

$ autotune gauss3d --shape 8x8x8 --start-from export.json --out out
error: cannot start from export.json: it holds hill and plain, and not gauss3d
"#]]);
    assert!(!sandbox.path("out").exists());
}
