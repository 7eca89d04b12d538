//! No command replaces or removes a file that it did not write.

use crate::Sandbox;
use crate::snapshot::{assert_text, lines_with, str};

const TUNE: &str = "tune kernel.toml --out out --resume";
const PROFILE: &str = "profile kernel.toml --time 0.01s --out out";
const REPLAY: &str = "replay r.csv --evals 2 --seeds 1 --out out";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.toml", "[parameters]\nms = [9, 1]\n[command]\nrun = ['echo', '{ms}']\nmetric = '.+'");
    sandbox.write("r.csv", "n,time_ms\n1,2\n2,1\n");
    sandbox
}

/// The message of a command that fails because of `file`, and leaves it as it is.
#[track_caller]
fn stopped_by(sandbox: &Sandbox, arguments: &str, file: &str) -> String {
    let (before, ended) = (sandbox.read(file), sandbox.command(arguments).output().unwrap());
    let message = String::from_utf8(ended.stderr).unwrap();
    assert!(!ended.status.success(), "{arguments}: {message}");
    assert_eq!(sandbox.read(file), before, "{arguments}");
    lines_with(message, "error:")
}

#[test]
fn a_users_file_under_one_of_our_names_stops_the_command() {
    let messages = [
        (PROFILE, "out/trace.json"),
        (PROFILE, "out/profile.md"),
        (PROFILE, "out/roofline.svg"),
        (PROFILE, "out/profile-builds/notes"),
        (&format!("{PROFILE} --with env"), "out/env-1.txt"),
        (REPLAY, "out/replay.md"),
        (REPLAY, "out/convergence.svg"),
        (TUNE, "out/trials.csv"),
        ("slurm --dry-run -- reduce --out out", "out/merge.sh"),
        ("slurm --dry-run -- reduce --out out", "out/shard-1.log"),
    ]
    .map(|(arguments, file)| {
        let sandbox = sandbox();
        sandbox.write(file, "mine");
        let message = stopped_by(&sandbox, arguments, file);
        assert_eq!(std::fs::read_dir(sandbox.path("out")).unwrap().count(), 1, "{arguments}");
        message
    });
    assert_text(
        messages.join("\n"),
        str![[r#"
error: cannot write out/trace.json: autotune did not write the one that is there; move it
error: cannot write out/profile.md: autotune did not write the one that is there; move it
error: cannot write out/roofline.svg: autotune did not write the one that is there; move it
error: cannot write out/profile-builds: autotune did not write the one that is there; move it
error: cannot write out/env-1.txt: autotune did not write the one that is there; move it
error: cannot write out/replay.md: autotune did not write the one that is there; move it
error: cannot write out/convergence.svg: autotune did not write the one that is there; move it
error: out already holds a trials.csv; choose another folder with --out
error: cannot write [SANDBOX]/out/merge.sh: autotune did not write the one that is there; move it
error: [SANDBOX]/out already holds a shard-1.log; move it, or choose another --out
"#]],
    );
}

#[test]
fn commands_share_a_folder_and_replace_their_own_files_until_the_user_edits_one() {
    let sandbox = sandbox();
    let theirs = ["out/perf-1.data", "out/cachegrind-2.out", "out/effects-of-heat.svg"];
    theirs.iter().for_each(|file| sandbox.write(file, "mine"));
    let commands = [
        (TUNE, "out/trials.csv"),
        ("report out", "out/report.md"),
        ("report out --format t4", "out/t4.json"),
        (REPLAY, "out/replay.md"),
        (&format!("{PROFILE} --with env"), "out/env-1.txt"),
    ];
    commands.iter().chain(&commands).for_each(|(arguments, _)| drop(sandbox.json(arguments)));
    let messages = commands.map(|(arguments, file)| {
        let original = sandbox.read(file);
        sandbox.write(file, format!("{original}My remark\n"));
        let message = stopped_by(&sandbox, arguments, file);
        sandbox.write(file, original);
        message
    });
    assert_text(
        messages.join("\n"),
        str![[r#"
error: cannot write out/trials.csv: it has changed since autotune wrote it; move it
error: cannot write out/report.md: it has changed since autotune wrote it; move it. Nothing is lost: once it can be written, run: autotune report out
error: cannot write out/t4.json: it has changed since autotune wrote it; move it
error: cannot write out/replay.md: it has changed since autotune wrote it; move it
error: cannot write out/env-1.txt: it has changed since autotune wrote it; move it
"#]],
    );
    sandbox.json(PROFILE);
    assert!(!sandbox.path("out/env-1.txt").exists() && sandbox.path("out/t4.json").exists());
    assert_eq!(theirs.map(|file| sandbox.read(file)), ["mine"; 3]);

    // A copy of the folder may lack the list.
    std::fs::remove_file(sandbox.path("out/.autotune-files")).unwrap();
    commands.iter().for_each(|(arguments, _)| drop(sandbox.json(arguments)));
}

#[test]
fn a_journal_does_not_make_the_files_beside_it_ours_and_no_link_is_followed() {
    let sandbox = sandbox();
    sandbox.json(TUNE);
    sandbox.write("copy/journal.jsonl", sandbox.read("out/journal.jsonl"));
    sandbox.write("copy/report.md", "mine");
    assert_text(
        stopped_by(&sandbox, "report copy", "copy/report.md"),
        str![
            "error: cannot write copy/report.md: autotune did not write the one that is there; move it. Nothing is lost: once it can be written, run: autotune report copy"
        ],
    );
    assert_eq!(sandbox.read("copy/trials.csv"), sandbox.read("out/trials.csv"));

    std::fs::remove_file(sandbox.path("out/report.md")).unwrap();
    std::os::unix::fs::symlink("../copy/report.md", sandbox.path("out/report.md")).unwrap();
    assert_text(
        stopped_by(&sandbox, "report out", "out/report.md"),
        str![
            "error: cannot write out/report.md: it is a link; move it. Nothing is lost: once it can be written, run: autotune report out"
        ],
    );
}

#[test]
fn an_export_does_not_replace_what_it_is_made_from() {
    let sandbox = sandbox();
    sandbox.json(TUNE);
    assert_text(
        stopped_by(&sandbox, "cache export --kernel kernel.toml --output kernel.toml", "kernel.toml"),
        str!["error: the export is made from kernel.toml; choose another --output"],
    );
    let stored = sandbox.json("cache list")["machines"][0]["file"].take();
    let file = format!("cache/{}", stored.as_str().unwrap().rsplit('/').next().unwrap());
    assert_text(
        stopped_by(&sandbox, &format!("cache export --output {file}"), &file),
        str!["error: the export is made from cache/[MACHINE].json; choose another --output"],
    );
}
