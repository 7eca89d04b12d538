//! What earlier releases wrote, in `tests/stored`, means the same to this one on any machine.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::Sandbox;
use crate::snapshot::{assert_text, str};

fn within(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        std::fs::create_dir_all(to).unwrap();
        within(from).iter().for_each(|path| copy(path, &to.join(path.file_name().unwrap())));
    } else {
        std::fs::write(to, std::fs::read(from).unwrap()).unwrap();
    }
}

/// A copy of each release's samples.
fn releases() -> Vec<Sandbox> {
    let folders = within(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored"));
    let sandboxes: Vec<_> = folders
        .iter()
        .filter(|folder| folder.is_dir())
        .map(|folder| {
            let sandbox = Sandbox::new();
            copy(folder, &sandbox.path(""));
            sandbox
        })
        .collect();
    assert!(!sandboxes.is_empty());
    sandboxes
}

/// The folders of a release's runs.
fn runs(sandbox: &Sandbox) -> Vec<PathBuf> {
    let runs: Vec<PathBuf> = within(&sandbox.path("runs")).into_iter().filter(|run| run.is_dir()).collect();
    assert!(!runs.is_empty());
    runs
}

fn parsed(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_str(&sandbox.read(name)).unwrap()
}

/// Figures are written with six digits, and another system's logarithm may move the last.
fn is_near(old: f64, new: f64) -> bool {
    (old - new).abs() <= 2e-5 * old.abs()
}

/// Everything in `old` is in `new`, which may have more fields.
fn assert_kept(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().for_each(|(name, old)| {
            let place = format!("{place}/{name}");
            assert_kept(old, new.get(name).unwrap_or_else(|| panic!("{place} is gone")), &place)
        }),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_kept(old, new, place))
        }
        _ => {
            let numbers = old.as_f64().zip(new.as_f64());
            assert!(numbers.map_or(old == new, |(old, new)| is_near(old, new)), "{place} was {old}, and is {new}");
        }
    }
}

/// The same for values that may differ: only their names and kinds count.
fn assert_fields_kept(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        // A built-in's parameters are not part of a format.
        (Value::Object(_), Value::Object(_)) if place.ends_with("/config") => {}
        (Value::Object(old), Value::Object(new)) => old.iter().for_each(|(name, old)| {
            let place = format!("{place}/{name}");
            assert_fields_kept(old, new.get(name).unwrap_or_else(|| panic!("{place} is gone")), &place)
        }),
        (Value::Array(old), Value::Array(new)) => {
            // A length may depend on the machine, but an array that had elements must still have one.
            assert!(old.is_empty() || !new.is_empty(), "{place} is now empty");
            if let (Some(old), Some(new)) = (old.first(), new.first()) {
                assert_fields_kept(old, new, place);
            }
        }
        _ => assert!(std::mem::discriminant(old) == std::mem::discriminant(new), "{place} was {old}, and is {new}"),
    }
}

#[test]
#[should_panic(expected = "list/machines is now empty")]
fn an_array_that_has_become_empty_has_not_kept_its_fields() {
    assert_fields_kept(&json!({ "machines": [{ "file": "a" }] }), &json!({ "machines": [] }), "list");
}

/// Every row, the header too, begins with the cells that it had.
fn assert_rows_kept(old: &str, new: &str, place: &str) {
    let [old, new] = [old, new].map(|text| {
        let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
        reader.into_records().map(Result::unwrap).collect::<Vec<_>>()
    });
    assert_eq!(old.len(), new.len(), "{place}");
    let is_same = |(old, new): (&str, &str)| {
        old == new || old.parse().ok().zip(new.parse().ok()).is_some_and(|(a, b)| is_near(a, b))
    };
    for (old, new) in old.iter().zip(&new) {
        assert!(old.len() <= new.len() && old.iter().zip(new).all(is_same), "{place}: {old:?} is now {new:?}");
    }
}

#[test]
fn every_journal_gives_the_results_and_the_tables_that_it_gave() {
    for sandbox in releases() {
        for run in runs(&sandbox).iter().map(|run| run.file_name().unwrap().to_str().unwrap()) {
            let file = |name: &str| format!("runs/{run}/{name}");
            let tables = ["trials.csv", "samples.csv", "cases.csv"].map(file).into_iter();
            let tables: Vec<_> = tables
                .filter_map(|name| {
                    let old = std::fs::read_to_string(sandbox.path(&name)).ok()?;
                    std::fs::remove_file(sandbox.path(&name)).unwrap();
                    Some((name, old))
                })
                .collect();
            assert!(!tables.is_empty(), "{run} has no table");
            let journal = sandbox.read(&file("journal.jsonl"));
            let results = crate::sandbox::json(sandbox.command("report").arg(run).current_dir(sandbox.path("runs")));
            assert_kept(&parsed(&sandbox, &file("results.json")), &results, run);
            tables.iter().for_each(|(name, old)| assert_rows_kept(old, &sandbox.read(name), name));
            assert_eq!(sandbox.read(&file("journal.jsonl")), journal);
        }
        let t4 = parsed(&sandbox, "runs/command/t4.json");
        sandbox.json("report runs/command --format t4");
        assert_kept(&t4, &parsed(&sandbox, "runs/command/t4.json"), "t4.json");
    }
}

#[test]
fn the_samples_hold_every_event_that_the_manual_names() {
    let manual = include_str!("../../docs/formats.md");
    let rows =
        manual.lines().skip_while(|line| !line.starts_with("| Event")).skip(2).take_while(|line| line.starts_with('|'));
    let named: std::collections::BTreeSet<_> = rows.map(|row| row.split('`').nth(1).unwrap().to_owned()).collect();
    let mut held = std::collections::BTreeSet::new();
    for sandbox in releases() {
        for run in runs(&sandbox) {
            let event = |line| serde_json::from_str::<Value>(line).unwrap()["event"].as_str().unwrap().to_owned();
            held.extend(std::fs::read_to_string(run.join("journal.jsonl")).unwrap().lines().skip(1).map(event));
        }
    }
    assert_eq!(named, held);
}

#[test]
fn every_command_still_prints_its_fields() {
    for sandbox in releases() {
        let commands = sandbox.read("commands.txt");
        assert_eq!(commands.lines().count(), within(&sandbox.path("json")).len());
        for (name, arguments) in commands.lines().map(|line| line.split_once(' ').unwrap()) {
            let printed = crate::sandbox::json(sandbox.command(arguments).env("AUTOTUNE_CACHE", "scratch"));
            assert_fields_kept(&parsed(&sandbox, &format!("json/{name}.json")), &printed, name);
        }
    }
}

#[test]
fn a_cache_and_an_export_hold_the_entries_that_they_held() {
    for sandbox in releases() {
        let export = parsed(&sandbox, "export.json");
        let entries = &export["machines"][0]["entries"];
        assert_eq!(
            sandbox.json("cache import export.json --cache imported")["added"],
            entries.as_array().unwrap().len()
        );
        for cache in ["cache", "imported"] {
            let listed = sandbox.json(&format!("cache list --cache {cache}"));
            assert_kept(&export["machines"], &listed["machines"], cache);
            assert_kept(
                &export["machines"],
                &sandbox.json(&format!("cache export --cache {cache}"))["machines"],
                cache,
            );
        }
        // A look-up finds a file by this name alone.
        let file = within(&sandbox.path("cache")).remove(0);
        assert!(sandbox.path("imported").join(file.file_name().unwrap()).exists());
    }
}

/// This machine, as the files name it.
fn machine(sandbox: &Sandbox) -> Value {
    sandbox.json("reduce --len 1 --budget 1ms --out here --cache here");
    serde_json::from_str::<Value>(sandbox.read("here/journal.jsonl").lines().next().unwrap()).unwrap()["machine"].take()
}

fn on_two_cpus(sandbox: &Sandbox, arguments: &str) -> Value {
    let mut command = sandbox.command(&format!("{arguments} --cache ../moved"));
    crate::sandbox::json(command.env("AUTOTUNE_CPUS", "2").current_dir(sandbox.path("runs")))
}

#[test]
fn on_the_machine_that_they_are_for_the_entries_are_found_and_are_not_stale() {
    for sandbox in releases() {
        let mut export = parsed(&sandbox, "export.json");
        export["machines"][0]["machine"] = machine(&sandbox);
        let entries = export["machines"][0]["entries"].as_array_mut().unwrap();
        entries.iter_mut().for_each(|entry| drop(entry["config"].as_object_mut().unwrap().remove("isa")));
        sandbox.write("runs/export.json", export.to_string());
        on_two_cpus(&sandbox, "cache import export.json");
        for problem in ["--shape 8x8x16 --sigma 1", "reduce --len 4096", "bowl --set n=8"] {
            assert_eq!(on_two_cpus(&sandbox, &format!("cache show {problem}"))["source"], "tuned", "{problem}");
        }
        assert_eq!(on_two_cpus(&sandbox, "cache export --kernel kernel.toml")["config"], json!({ "a": 2, "b": 1 }));
    }
}

#[cfg(unix)]
#[test]
fn on_the_machine_that_they_are_for_a_run_resumes_and_shards_merge() {
    for sandbox in releases() {
        let machine = machine(&sandbox);
        for name in ["interrupted", "shard-1", "shard-2"].map(|run| format!("runs/{run}/journal.jsonl")) {
            let text = sandbox.read(&name);
            let (header, rest) = text.split_once('\n').unwrap();
            let mut header: Value = serde_json::from_str(header).unwrap();
            header["machine"] = machine.clone();
            sandbox.write(&name, format!("{header}\n{rest}"));
        }
        for arguments in ["tune kernel.toml --out interrupted --resume", "merge shard-1 shard-2"] {
            let result = &on_two_cpus(&sandbox, arguments)["results"][0];
            assert_eq!((&result["config"], &result["verdict"]), (&json!({ "a": 2, "b": 1 }), &json!("faster")));
        }
    }
}

const SUBMIT: &str = "slurm --dry-run --shards 2 -- reduce --len 99 --out slurm --resume";

#[test]
fn a_submission_is_resumed_with_its_budget() {
    for sandbox in releases() {
        sandbox.write("slurm/submitted.json", sandbox.read("submitted.json"));
        assert!(sandbox.printed(SUBMIT).contains("--budget '1h 30m'"));
    }
}

#[test]
fn a_file_from_a_newer_release_is_refused_with_that_reason_and_left_as_it_is() {
    let sandbox = releases().remove(0);
    let cache = format!("cache/{}", within(&sandbox.path("cache"))[0].file_name().unwrap().to_str().unwrap());
    sandbox.write("slurm/submitted.json", sandbox.read("submitted.json"));
    let journal = "runs/reduce/journal.jsonl";
    let messages = [
        (journal, "report runs/reduce"),
        (journal, "replay runs/reduce"),
        (journal, "merge runs/reduce"),
        (journal, "reduce --len 4096 --out runs/reduce --resume --cache other"),
        ("slurm/submitted.json", SUBMIT),
        (&cache, "cache import export.json"),
        (&cache, "cache list"),
        ("export.json", "cache import export.json --cache other"),
    ]
    .map(|(name, arguments)| {
        let old = sandbox.read(name);
        let (before, after) = old.rsplit_once("\"version\":").unwrap();
        let newer = format!("{before}\"version\":99{}", after.trim_start());
        sandbox.write(name, &newer);
        let output = sandbox.command(arguments).output().unwrap();
        assert_eq!((output.status.success(), sandbox.read(name)), (arguments == "cache list", newer), "{arguments}");
        sandbox.write(name, old);
        String::from_utf8(output.stderr).unwrap()
    });
    assert_text(
        messages.concat(),
        str![[r#"
error: runs/reduce/journal.jsonl is from a newer release (format 991; this one reads 3); upgrade autotune
error: runs/reduce is from a newer release (format 991; this one reads 3); upgrade autotune
error: there is no shard to merge
[SANDBOX]/runs/reduce/journal.jsonl is from a newer release (format 991; this one reads 3); upgrade autotune
error: runs/reduce/journal.jsonl is from a newer release (format 991; this one reads 3); upgrade autotune
error: [SANDBOX]/slurm/submitted.json is from a newer release (format 991; this one reads 1); upgrade autotune, or choose another --out
error: [SANDBOX]/cache/[MACHINE].json is from a newer release (format 991; this one reads 1), so it is left alone; name another folder as the cache, for example with AUTOTUNE_CACHE
note: [SANDBOX]/cache/[MACHINE].json is from a newer release (format 991; this one reads 1)
error: export.json is from a newer release (format 991; this one reads 1); nothing was imported
"#]],
    );
}
