//! A full disk, a closed pipe or a kill loses no result and blames no variant, and the run can go on.

use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::Sandbox;
use crate::snapshot::{assert_text, assert_transcript, error_message, str};

const TUNE: &str = "tune kernel.toml --strategy exhaustive --out out --resume";

/// A kernel whose best variant is 2. `build` and `run` are shell commands that see the variant as `$v`.
fn kernel(build: &str, run: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let [build, run] = [format!("v={{v}}; {build}; : '{{out}}'"), format!("v={{v}}; {run}; echo ms=$((9 - 2 * v))")];
    let command = format!("build = ['sh', '-c', {build:?}]\nrun = ['sh', '-c', {run:?}]\nmetric = 'ms=(\\S+)'");
    sandbox.write("kernel.toml", format!("name = 'k'\n[parameters]\nv = [0, 1, 2]\n[command]\n{command}"));
    sandbox
}

fn assert_tunes(sandbox: &Sandbox, arguments: &str) {
    let result = &sandbox.json(arguments)["results"][0];
    assert_eq!((&result["verdict"], &result["config"]), (&json!("faster"), &json!({ "v": 2 })));
    assert_eq!(sandbox.json("cache export --kernel k")["config"], result["config"]);
}

/// The message of a command that fails because no file may grow past `bytes`.
fn without_room(sandbox: &Sandbox, arguments: &str, bytes: usize) -> String {
    let (mut command, limit) =
        (sandbox.command(arguments), libc::rlimit { rlim_cur: bytes as _, rlim_max: bytes as _ });
    let set_limit = move || {
        // SAFETY: the call only reads the limit.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
        Ok(())
    };
    // SAFETY: it makes one system call.
    let output = unsafe { command.pre_exec(set_limit) }.output().unwrap();
    let message = error_message(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{arguments}: {message}");
    message
}

#[test]
fn without_room_for_the_journal_the_reports_or_the_cache_what_was_written_stays() {
    let sandbox = kernel(":", ":");
    assert_text(
        without_room(&sandbox, &format!("{TUNE} --shard 1/1"), 100),
        str![
            "error: cannot write out/journal.jsonl: [OS ERROR]. Once it can be written, continue with --resume --out out"
        ],
    );
    assert_text(
        sandbox.refusal("report out"),
        str!["error: out/journal.jsonl is of a run that was stopped before it began; start it again with --resume"],
    );
    assert_text(
        without_room(&sandbox, TUNE, 4200),
        str![
            "error: cannot write out/journal.jsonl: [OS ERROR]. Once it can be written, continue with --resume --out out"
        ],
    );
    let torn = sandbox.read("out/journal.jsonl");
    assert_tunes(&sandbox, TUNE);
    assert!(torn.len() == 4200 && sandbox.read("out/journal.jsonl").starts_with(torn.rsplit_once('\n').unwrap().0));

    sandbox.write("export.json", sandbox.printed("cache export").replace("\"k\"", "\"other\""));
    let files = || {
        let paths = ["out", "cache"].into_iter().flat_map(|folder| std::fs::read_dir(sandbox.path(folder)).unwrap());
        let paths = paths.map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect::<std::collections::BTreeMap<_, _>>()
    };
    sandbox.json("run gauss3d --shape 2 --sigma 1 --output out/old.npy");
    let before = files();
    let run = |arguments: &str| {
        let message = without_room(&sandbox, arguments, 50);
        assert!(files() == before, "{arguments}: {message}");
        message
    };
    assert_transcript(
        run,
        str![[r#"
$ autotune report out
error: cannot write out/progress-1.svg: cannot write out/.autotune-files: [OS ERROR]. Nothing is lost: once it can be written, run: autotune report out

$ autotune report out --format t4
error: cannot write out/t4.json: cannot write out/.autotune-files: [OS ERROR]

$ autotune cache import export.json
error: cannot write the cache at [SANDBOX]/cache/[MACHINE].json: [OS ERROR]; name another folder as the cache, for example with AUTOTUNE_CACHE

$ autotune cache export --output out/trials.csv
error: cannot write out/trials.csv: [OS ERROR]

$ autotune run gauss3d --shape 9x9x9 --sigma 1 --output out/old.npy
error: cannot write out/old.npy: [OS ERROR]
"#]],
    );
}

#[test]
fn a_variant_is_not_blamed_for_a_full_disk() {
    let sandbox = kernel(":", "[ $v = 2 -a ! -e raised ] && exit 1");
    assert_text(
        without_room(&sandbox, TUNE, 100_000),
        str!["error: while trying [v=2], out is full: [OS ERROR]. Make room, and continue with --resume --out out"],
    );
    sandbox.write("raised", "");
    assert_tunes(&sandbox, TUNE);
    assert!(!sandbox.read("out/journal.jsonl").contains("\"failure\""));
}

#[cfg(target_os = "linux")]
#[test]
fn a_variant_that_fills_the_disk_twice_is_blamed() {
    // The build's parent is the worker, whose parent is the tuner. A limit on its files stands in for a full disk.
    let fill = "prlimit --fsize=100000 --pid $(cut -d ' ' -f 4 /proc/$PPID/stat)";
    let sandbox = kernel(&format!("[ $v = 1 ] && {fill} && echo 'ld: No space left on device' && exit 1"), ":");
    assert_text(
        sandbox.failure(TUNE),
        str!["error: while trying [v=1], [..] is full: [OS ERROR]. Make room, and continue with --resume --out out"],
    );
    assert_tunes(&sandbox, TUNE);
    sandbox.assert_trials("v", str![[r#"
0 [ok]
1 [build_failed] the command ended with exit status: 1
$ sh -c 'v=1; [ $v = 1 ] && prlimit --fsize=100000 --pid $(cut -d '\'' '\'' -f 4 /proc/$PPID/stat) && echo '\''ld: No space left on device'\'' && exit 1; : '\''[SANDBOX]/out/.autotune-builds/[HASH]'\'''
ld: No space left on device
2 [ok]
"#]]);
}

#[test]
fn a_verdict_that_reached_only_the_journal_or_only_the_cache_needs_no_more_budget() {
    let sandbox = kernel("[ $v = 2 ] && rm -r cache && : >cache", ":");
    assert_text(
        sandbox.failure(TUNE),
        str![
            "error: cannot write the cache at [SANDBOX]/cache: [OS ERROR]; name another folder as the cache, for example with AUTOTUNE_CACHE. The journal has the samples, so resuming the run stores the verdict"
        ],
    );
    std::fs::remove_file(sandbox.path("cache")).unwrap();
    let resume = format!("{TUNE} --budget 1ms");
    assert_tunes(&sandbox, &resume);
    let journal = sandbox.read("out/journal.jsonl");
    sandbox.write("out/journal.jsonl", journal.split_once("decided").unwrap().0);
    assert_tunes(&sandbox, &resume);
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_worker_leaves_no_orphan_and_only_a_variant_that_it_happens_to_again_is_blamed() {
    let kill = "echo $$ >>orphans && kill -KILL $PPID && exec sleep 600";
    let sandbox = kernel(":", &format!("[ $v = 1 -o ! -e once-$v ] && : >once-$v && {kill}"));
    assert_tunes(&sandbox, TUNE);
    sandbox.assert_trials(
        "v",
        str![[r#"
0 [ok]
1 [crashed] the worker ended with signal: 9 (SIGKILL)
2 [ok]
"#]],
    );
    assert_eq!(sandbox.read("orphans").lines().count(), 4);
    crate::wait_for(|| sandbox.read("orphans").lines().all(crate::is_gone));
}

#[test]
fn closed_pipes_change_neither_the_work_nor_the_status() {
    let sandbox = kernel(":", ":");
    for (arguments, status) in [
        (TUNE, 0),
        ("report out", 0),
        ("report out out --json", 0),
        ("replay out --evals 2 --seeds 2", 0),
        ("space kernel.toml", 0),
        ("cache export --kernel k", 0),
        ("cache show --shape 4x4x4 --require tuned", 1),
        ("run reduce --len 9", 0),
        ("verify reduce --len 9 --config default", 0),
        ("slurm --dry-run -- reduce", 0),
        ("init new", 0),
        ("--help", 0),
        ("report nowhere", 2),
        ("nonsense", 2),
    ] {
        let [output, errors] = [(); 2].map(|()| std::io::pipe().unwrap().1);
        let mut command = sandbox.command(arguments);
        let ending = command.env("AUTOTUNE_LOG", "1").stdout(output).stderr(errors).status().unwrap();
        assert_eq!(ending.code(), Some(status), "{arguments}");
    }
}
