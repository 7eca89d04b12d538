//! Shards, their merge, and what is handed to Slurm. `.ci/slurm` has the real one.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{self, Sandbox};
use crate::snapshot::{assert_text, lines_with, str};

/// It tells its own time, which is least for `a = 3` and `b = 2`. One variant is wrong.
const KERNEL: &str = r#"
name = "bowl"
[parameters]
a = "range(6)"
b = "range(4)"
[problem]
label = "plain"
[command]
run = ["sh", "-c", "echo ms={10 + 3 * abs(a - 3) + 2 * abs(b - 2)} answer={1 if a == 5 and b == 3 else 0}", "{label}"]
metric = 'ms=(\S+)'
answer = 'answer=(\S+)'
"#;

/// A sandbox in which these shards have run, each into `runs/NUMBER`.
fn searched(shards: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("work/kernel.toml", KERNEL);
    for shard in shards {
        let mut command = sandbox.command(&format!("tune kernel.toml --shard {shard} --out ../runs/{}", &shard[..1]));
        let result = sandbox::json(command.current_dir(sandbox.path("work")));
        assert_eq!(result["results"][0]["verdict"], "unconfirmed");
    }
    sandbox
}

fn tried(sandbox: &Sandbox, out: &str) -> Vec<(String, String)> {
    let mut table = csv::Reader::from_path(sandbox.path(out).join("trials.csv")).unwrap();
    table.records().map(Result::unwrap).map(|row| (row[2].into(), row[3].into())).collect()
}

fn edit(sandbox: &Sandbox, shard: &str, change: impl FnOnce(&mut Value)) {
    let name = format!("runs/{shard}/journal.jsonl");
    let text = sandbox.read(&name);
    let (header, rest) = text.split_once('\n').unwrap();
    let mut header = serde_json::from_str(header).unwrap();
    change(&mut header);
    sandbox.write(&name, format!("{header}\n{rest}"));
}

#[test]
fn shards_search_disjoint_parts_and_only_their_merge_stores() {
    let sandbox = searched(&["1/3", "2/3", "3/3"]);
    let parts = ["runs/1", "runs/2", "runs/3"].map(|out| tried(&sandbox, out));
    let besides_the_default: Vec<_> = parts.iter().flat_map(|part| &part[1..]).collect();
    assert_eq!((besides_the_default.len(), HashSet::<_>::from_iter(besides_the_default).len()), (23, 23));
    assert!(!sandbox.path("cache").exists());

    let merged = sandbox.json("merge runs/1 runs/2 runs/3 --out out");
    let result = &merged["results"][0];
    assert_eq!((&result["verdict"], &result["config"]), (&json!("faster"), &json!({ "a": 3, "b": 2 })));
    assert_eq!((&result["trials"], tried(&sandbox, "out").len()), (&json!(24), 24));
    assert_text(
        lines_with(sandbox.read("out/trials.csv"), ",wrong,"),
        str![[r#"label=plain,[..],5,3,,,wrong,"tried by shard 3/3. the command gave an answer that is 1, not 0"#]],
    );
    assert_eq!(sandbox.json("cache export --kernel bowl")["config"], result["config"]);
    assert_eq!(sandbox.read("out/report.md").matches("| finished |").count(), 3);
    assert_eq!(sandbox.json("merge runs out --out out --resume")["results"], merged["results"]);
}

#[test]
fn a_shard_on_a_faster_node_gains_nothing_by_it() {
    let sandbox = searched(&["1/2", "2/2"]);
    let loser = if tried(&sandbox, "runs/1").contains(&("3".into(), "2".into())) { "2" } else { "1" };
    let name = format!("runs/{loser}/journal.jsonl");
    // Every time that the kernel tells is a whole number of milliseconds from 10 up.
    let quicker = (10..30).fold(sandbox.read(&name), |text, ms| text.replace(&format!("{ms}.0]"), &format!("0.{ms}]")));
    sandbox.write(&name, (10..30).fold(quicker, |text, ms| text.replace(&format!("[{ms}.0,"), &format!("[0.{ms},"))));
    assert!(sandbox.read(&name).contains("[0.23,0.23]"));

    assert_eq!(sandbox.json("merge runs --out out")["results"][0]["config"], json!({ "a": 3, "b": 2 }));
    let samples = sandbox.read("out/samples.csv");
    assert!(samples.lines().count() > 1);
    assert!(samples.lines().skip(1).all(|row| row.rsplit(',').next().unwrap().parse::<f64>().unwrap() >= 10.0));
}

#[test]
fn a_shard_resumes_and_the_report_names_those_that_are_lost_cut_short_or_elsewhere() {
    let sandbox = searched(&["1/5", "2/5", "3/5", "4/5"]);
    let whole = tried(&sandbox, "runs/1").len();
    for shard in ["1", "2"] {
        let name = format!("runs/{shard}/journal.jsonl");
        sandbox.write(&name, sandbox.read(&name).split_inclusive('\n').take(5).collect::<String>() + "{\"at_s\":");
    }
    assert_text(
        sandbox.refusal("tune work/kernel.toml --shard 2/5 --out runs/1 --resume"),
        str!["error: runs/1/journal.jsonl is the journal of another run: its shard is 1/5, not 2/5"],
    );
    let mut again = sandbox.command("tune kernel.toml --shard 1/5 --out ../runs/1 --resume");
    assert_eq!(sandbox::json(again.current_dir(sandbox.path("work")))["results"][0]["trials"], whole);
    edit(&sandbox, "3", |header| {
        (header["machine"]["model"], header["shard"]["node"]) = (json!("Other CPU"), json!("n7"));
    });
    sandbox.write("runs/4/journal.jsonl", "");

    assert_eq!(sandbox.json("merge runs runs/5 --out out")["results"][0]["verdict"], "faster");
    assert_text(
        lines_with(sandbox.read("out/report.md"), "/5"),
        str![[r#"
- Note: cannot read [..]/runs/5/journal.jsonl: [OS ERROR].
- Note: shard 3/5 ran on Other CPU (other-cpu-[HASH]) with [..], and can be merged only there: sbatch --nodelist=n7 --exclusive --mem=0 --time=4 --wrap=[..]
- Note: shard 2/5 did not finish, and what it had measured is merged.
- Note: shard 4/5 is lost, so its part of the space was not searched.
- Note: shard 5/5 is lost, so its part of the space was not searched.
autotune merge runs runs/5 --json --budget [..]
| First shard's command | autotune tune [..] --shard 1/5 [..] |
| 1/5 |  | 6 | finished |
| 2/5 |  | 2 | cut short |
| 3/5 | n7 | 0 | on another kind of machine |
| 4/5 |  | 0 | lost |
| 5/5 |  | 0 | lost |
"#]],
    );
    assert_text(
        sandbox.failure("merge runs/3"),
        str![[r#"
error: no shard ran on this kind of machine, [..]
shard 3/5 ran on Other CPU (other-cpu-[HASH]) with [..], and can be merged only there: sbatch --nodelist=n7 --exclusive --mem=0 --time=4 --wrap='export AUTOTUNE_CACHE='\''[SANDBOX]/cache'\''; [..] merge '\''[SANDBOX]/runs/3'\'''
"#]],
    );
}

#[test]
fn shards_of_different_searches_are_refused_with_the_difference() {
    let sandbox = searched(&["1/2", "2/2"]);
    let original = sandbox.read("runs/2/journal.jsonl");
    let messages = [
        ("/kernel", json!("cup")),
        ("/problems/0/title", json!("label=x")),
        ("/problems/0/parameters/1/values", json!([0, 1])),
        ("/shard/id", json!("2/3")),
    ]
    .map(|(field, value)| {
        edit(&sandbox, "2", |header| *header.pointer_mut(field).unwrap() = value);
        let message = sandbox.refusal("merge runs");
        sandbox.write("runs/2/journal.jsonl", &original);
        message
    });
    assert_text(
        messages.concat(),
        str![[r#"
error: [SANDBOX]/runs/2 cannot be merged with [SANDBOX]/runs/1: its kernel is cup, not bowl
error: [SANDBOX]/runs/2 cannot be merged with [SANDBOX]/runs/1: its problem is label=x, not label=plain
error: [SANDBOX]/runs/2 cannot be merged with [SANDBOX]/runs/1: its parameter b is [0, 1], not [0, 1, 2, 3]
error: [SANDBOX]/runs/2 cannot be merged with [SANDBOX]/runs/1: its number of shards is 3, not 2
"#]],
    );
    edit(&sandbox, "2", |header| header["shard"] = Value::Null);
    assert_text(
        sandbox.refusal("merge runs/1 runs/2"),
        str!["error: the run in [SANDBOX]/runs/2 was not made with --shard"],
    );
    sandbox.write("work/kernel.toml", KERNEL.replace("range(6)", "range(7)"));
    assert_text(
        sandbox.refusal("merge runs/1"),
        str![
            "error: the shard in [SANDBOX]/runs/1 is out of date: its parameter a is [0, 1, 2, 3, 4, 5], not [0, 1, 2, 3, 4, 5, 6]; run the shards again"
        ],
    );
    assert_text(
        sandbox.refusal("merge nowhere"),
        str![[r#"
error: there is no shard to merge
cannot read [SANDBOX]/nowhere/journal.jsonl: [OS ERROR]
"#]],
    );
    assert_text(
        sandbox.refusal("gauss3d --shard 0/2"),
        str!["error: invalid value '0/2' for '--shard <I/N>': a shard is I/N, with I from 1 to N and N at most 1000"],
    );
    assert!(!sandbox.path("cache").exists() && !sandbox.path("reports").exists());
}

#[test]
fn a_built_in_is_merged_into_the_cache_that_its_shards_were_given() {
    let sandbox = Sandbox::new();
    sandbox.write("space.toml", "[parameters]\nunroll = [1, 2, 4]\nstreams = [1, 2]");
    for shard in 1..=2 {
        sandbox.json(&format!("reduce --op sum --len 5000 --space space.toml --cache own --shard {shard}/2"));
    }
    let result = &sandbox.json("merge reports")["results"][0];
    let found = sandbox.json("bench reduce --op sum --len 5000 --cache own");
    assert_eq!((&found["source"], &found["config"]), (&json!("tuned"), &result["config"]));
}

#[test]
fn the_list_sets_types_of_node_side_by_side() {
    let sandbox = searched(&[]);
    sandbox.json("tune work/kernel.toml");
    let mut export = sandbox.json("cache export");
    let other = &mut export["machines"][0];
    other["machine"]["model"] = json!("Other CPU");
    (other["entries"][0]["config"]["a"], other["entries"][0]["evidence"]["speedup"]) = (json!(5), json!(1.5));
    sandbox.write("other.json", export.to_string());
    sandbox.json("cache import other.json");

    let list = sandbox.printed("cache list");
    let order = |mut cells: [&'static str; 2]| {
        cells.rotate_left(usize::from(list.starts_with("[1] Other CPU")));
        cells
    };
    let rows: Vec<_> = list.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).collect();
    for (name, cells) in [("speed-up", ["2.30x", "1.50x"]), ("a", ["3", "5"]), ("b", ["2", "2"])] {
        assert!(rows.contains(&[&[name][..], &order(cells)].concat()), "{list}");
    }
}

#[test]
fn the_scripts_run_with_their_arguments_exactly() {
    let sandbox = searched(&[]);
    let label = "it's \"$HOME\" `id` \\ %j * é\r\n#SBATCH --x";
    let mut slurm =
        sandbox.command("slurm --json --dry-run -A lab --shards 2 --qos=low -C x&y -p main -- tune work/kernel.toml");
    let printed =
        slurm.args(["--set", &format!("label={label}"), "--budget", "10m", "--out", "100% $x"]).output().unwrap();
    let scripts = &serde_json::from_slice::<Value>(&printed.stdout).unwrap()["scripts"];
    assert!(!sandbox.path("100% $x").exists());

    let [shards, merge] = [0, 1].map(|at| scripts[at]["script"].as_str().unwrap());
    for directive in ["--exclusive", "--mem=0", "--requeue", "--time=13"] {
        assert!([shards, merge].iter().all(|script| script.contains(&format!("\n#SBATCH {directive}\n"))));
    }
    assert!(shards.contains("#SBATCH --array=1-2\n") && !merge.contains("--array") && !shards.contains("\r\n"));
    let options = scripts[1]["sbatch"].as_array().unwrap();
    assert!(options[0].as_str().unwrap().ends_with("/100%% $x/x_y/merge.log"));
    let passed = ["--partition=main", "--constraint=x&y", "-A", "lab", "--qos=low", "--dependency=afterany:SHARDS"];
    assert_eq!(options[1..7], passed);

    for (script, task) in [(shards, "1"), (shards, "2"), (shards, "2"), (merge, "")] {
        let mut job = Command::new("sh");
        // As under `--export=NONE`, the job does not inherit the cache.
        job.args(["-c", script]).env("SLURM_ARRAY_TASK_ID", task).env_remove("AUTOTUNE_CACHE");
        job.env("HOME", sandbox.path("home")).env_remove("XDG_DATA_HOME");
        job.env("AUTOTUNE_MAX_ROUNDS", "3");
        let ended = job.output().unwrap();
        assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    }
    assert_eq!(sandbox.json("cache list")["machines"][0]["entries"][0]["problem"]["label"], label);
}

#[test]
fn a_missing_or_refusing_sbatch_is_named_and_quoted() {
    let sandbox = Sandbox::new();
    let message = |arguments: &str| {
        let ended = sandbox.command(arguments).env("PATH", sandbox.path("bin")).output().unwrap();
        assert_eq!(ended.status.code(), Some(1));
        String::from_utf8(ended.stderr).unwrap()
    };
    assert_text(
        message("slurm -- gauss3d"),
        str![
            "error: cannot run sbatch: it is not on the PATH. Submit from a login node of the cluster; --dry-run prints the scripts anywhere"
        ],
    );
    assert!(!sandbox.path("reports").exists());

    let refuses_b = "#!/bin/sh\ncase $* in *constraint=b*) echo 'Invalid feature' >&2; exit 1;; esac\necho '41;main'";
    sandbox.write("bin/sbatch", refuses_b);
    std::fs::set_permissions(sandbox.path("bin/sbatch"), PermissionsExt::from_mode(0o755)).unwrap();
    assert_text(
        message("slurm -C a -C b -- gauss3d"),
        str![[r#"
error: sbatch did not take [SANDBOX]/reports/slurm-gauss3d-[..]/b/shards.sh. It said:
Invalid feature
Earlier jobs are queued; to withdraw them: scancel 41 41
"#]],
    );
}

#[test]
fn a_folder_takes_only_the_search_that_was_submitted_into_it() {
    let sandbox = Sandbox::new();
    sandbox.write("bin/sbatch", "#!/bin/sh\necho 7");
    std::fs::set_permissions(sandbox.path("bin/sbatch"), PermissionsExt::from_mode(0o755)).unwrap();
    let submit = |arguments: &str| sandbox.command(arguments).env("PATH", sandbox.path("bin")).output().unwrap();
    sandbox.write("file", "");
    assert_eq!(submit("slurm -- reduce --cache file/cache").status.code(), Some(2));
    assert!(submit("slurm --shards 2 -- reduce --len 99 --budget 1h --out run").status.success());

    let again = "slurm --dry-run --shards 2 -- reduce --len 99 --out run";
    assert_text(
        sandbox.refusal(again),
        str!["error: [SANDBOX]/run already holds a search; continue it with --resume, or choose another --out"],
    );
    let script = sandbox.printed(&format!("{again} --resume"));
    assert!(script.contains("--time=68\n") && script.contains("--budget 1h "), "{script}");
    sandbox.assert_refusals(str![[r#"
$ autotune slurm --dry-run --shards 2 -- reduce --len 98 --out run --resume
error: [SANDBOX]/run already holds another search; resume it with --shards 2 -- reduce --len 99, or choose another --out

$ autotune slurm --dry-run --shards 3 -- reduce --len 99 --out run --resume
error: [SANDBOX]/run already holds another search; resume it with --shards 2 -- reduce --len 99, or choose another --out
"#]]);
}

/// Submits to an sbatch that runs `script` first, and returns the sandbox.
fn submitted(script: &str, options: &str, variables: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let limits =
        "case $* in *big) echo 'DefMemPerNode=10 MaxMemPerNode=4000';; *config) echo 'MaxMemPerCPU  = 900';; esac";
    let script = format!("{script}\necho 'sbatch: Job 6 to start now on nodes n1 in partition big' >&2");
    for (name, text) in [("bin/sbatch", &*format!("{script}\necho 7")), ("bin/scontrol", limits)] {
        sandbox.write(name, format!("#!/bin/sh\n{text}"));
        std::fs::set_permissions(sandbox.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut command = sandbox.command(&format!("slurm {options}-- reduce --len 99 --out run"));
    let path = format!("{}:/usr/bin:/bin", sandbox.path("bin").display());
    let ended = command.env("PATH", path).envs(variables.iter().copied()).output().unwrap();
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    sandbox
}

#[test]
fn variables_that_are_meant_for_other_jobs_do_not_override_the_scripts() {
    let variables = [("SBATCH_TIMELIMIT", "1"), ("SBATCH_ARRAY_INX", "1-9"), ("SBATCH_ACCOUNT", "lab")];
    assert_eq!(submitted("env | grep ^SBATCH_ > seen", "", &variables).read("seen"), "SBATCH_ACCOUNT=lab\n");
}

#[test]
fn the_jobs_ask_for_the_most_memory_that_slurm_takes() {
    let memory = |refused: &str, options: &str, variables: &[(&str, &str)]| {
        let refuses = format!("for last; do :; done; [ -f \"$last\" ] && grep -Eq -e '{refused}' \"$last\" && exit 1");
        let sandbox = submitted(&refuses, options, variables);
        let asked =
            |name| sandbox.read(name).lines().find_map(|line| line.strip_prefix("#SBATCH --mem")).map(String::from);
        assert_eq!(asked("run/shards.sh"), asked("run/merge.sh"));
        asked("run/shards.sh")
    };
    assert_eq!(memory("--nothing", "", &[]).unwrap(), "=4000");
    assert_eq!(memory("--mem=4000", "", &[]).unwrap(), "-per-cpu=900");
    assert_eq!(memory("--mem.*00", "", &[]).unwrap(), "=0");
    assert_eq!(memory("--mem", "", &[]), None);
    assert_eq!(memory("--nothing", "--mem-per-cpu=1G ", &[]), None);
    assert_eq!(memory("--nothing", "", &[("SBATCH_MEM_PER_CPU", "1G")]), None);
}

#[test]
fn jobs_that_share_their_nodes_are_not_exclusive() {
    assert!(Sandbox::new().printed("slurm --dry-run -- reduce").contains("--exclusive"));
    for option in ["--oversubscribe", "-s"] {
        assert!(!Sandbox::new().printed(&format!("slurm --dry-run {option} -- reduce")).contains("--exclusive"));
    }
}

#[test]
fn the_suggested_merge_asks_for_what_the_shard_had() {
    let sandbox = searched(&[]);
    let job = [("SLURMD_NODENAME", "n7"), ("SLURM_JOB_PARTITION", "big"), ("SLURM_JOB_ACCOUNT", "my lab")];
    let mut shard = sandbox.command("tune work/kernel.toml --shard 1/1 --budget 10m --out runs/1");
    sandbox::json(shard.envs(job).env("SLURM_MEM_PER_NODE", "900"));
    edit(&sandbox, "1", |header| header["machine"]["model"] = json!("Other CPU"));
    let message = sandbox.failure("merge runs");
    let words = shlex::split(message.split_once("only there: ").unwrap().1).unwrap();
    let asked =
        ["sbatch", "--nodelist=n7", "--exclusive", "--partition=big", "--account=my lab", "--mem=900", "--time=13"];
    assert!(words[..7] == asked && words[7].contains(sandbox.path("cache").to_str().unwrap()), "{message}");
}

#[test]
fn shards_must_not_share_an_answer_file() {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.toml", KERNEL.replace(r"answer = 'answer=(\S+)'", "answer_file = 'result.txt'"));
    sandbox.assert_refusals(str![[r#"
$ autotune tune kernel.toml --shard 1/2
error: shards would share this file; put it under {out}
  --> kernel.toml:11:15
   |
11 | answer_file = 'result.txt'
   |               ^^^^^^^^^^^^

$ autotune slurm --dry-run -- tune kernel.toml
error: shards would share this file; put it under {out}
  --> kernel.toml:11:15
   |
11 | answer_file = 'result.txt'
   |               ^^^^^^^^^^^^
"#]]);
}

#[test]
fn a_mistake_is_refused_before_anything_is_queued() {
    let sandbox = Sandbox::new();
    sandbox.assert_refusals(str![[r#"
$ autotune slurm --dry-run -- gauss3d --budgte 1m
error: in the tuning command: unexpected argument '--budgte' found

  tip: a similar argument exists: '--budget'

$ autotune slurm --dry-run -- gauss3d --shape 8x8x8 --sigma -1
error: sigma must be a finite number of at least 0, not -1

$ autotune slurm --dry-run -- tune missing.toml
error: cannot read missing.toml: [OS ERROR]

$ autotune slurm --dry-run -- reduce --space missing.toml
error: cannot read missing.toml: [OS ERROR]

$ autotune slurm --dry-run -- cache list
error: only gauss3d, conv3d, reduce, reduce-axis and tune can be shared among nodes

$ autotune slurm --dry-run -- gauss3d --shard 1/2
error: after -- comes the name of a tuning command and then its flags, without --shard

$ autotune slurm --dry-run --array=1-3 -- gauss3d
error: --array=1-3 cannot be passed on to sbatch; --shards makes the jobs

$ autotune slurm --dry-run --budget 10m -- gauss3d
error: --budget is a flag of the tuning command, which comes after --

$ autotune slurm --dry-run --shards 0 -- gauss3d
error: invalid value '0' for '--shards <N>': 0 is not in 1..=1000
"#]]);
}
