//! Production gets an entry only while it speaks for the kernel as that is now.

use autotune::{Config, Lookup, Source};
use serde_json::{Value, json};

use crate::Sandbox;
use crate::snapshot::{assert_text, lines_with, str};

const TUNE: &str = "tune p/kernel.toml --budget 10m";
const EXPORT: &str = "cache export --kernel p/kernel.toml --format env";
const HEAD: &str = "name = 'k'\n[parameters]\nv = [1, 2]\n";
/// It says that `v = 2` is twice as fast.
const QUICK: &str = "[command]\nrun = ['echo', 'ms={3 - v}']\nmetric = 'ms=(\\S+)'\n";

fn with_files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox
}

/// Edits each file in turn, and puts it back.
fn assert_tracked(sandbox: &Sandbox, tracked: &[&str], ignored: &[&str]) {
    for name in tracked.iter().chain(ignored) {
        let before = std::fs::read(sandbox.path(name)).unwrap();
        sandbox.write(name, [&before[..], b"\n"].concat());
        let output = sandbox.command(EXPORT).output().unwrap();
        let (message, last) = (String::from_utf8_lossy(&output.stderr), name.rsplit('/').next().unwrap());
        if tracked.contains(name) {
            // One snapshot serves every file, so the name is replaced first.
            assert_text(
                message.replace(&format!("{last} has"), "[FILE] has"),
                str!["error: the entry for `k` is stale, so tune it again: its source [..][FILE] has changed[..]"],
            );
        }
        assert_eq!(output.status.success(), ignored.contains(name), "{name}: {message}");
        sandbox.write(name, before);
    }
}

fn look_up(sandbox: &Sandbox, name: &str) -> (Config, autotune::Origin) {
    Lookup::new(name, Config::default()).cache(sandbox.path("cache")).load()
}

fn edit_cache(sandbox: &Sandbox, edit: impl FnOnce(&mut Value)) {
    let file = sandbox.json("cache list")["machines"][0]["file"].as_str().unwrap().to_owned();
    let mut contents: Value = serde_json::from_str(&sandbox.read(&file)).unwrap();
    edit(&mut contents["entries"][0]);
    sandbox.write(&file, contents.to_string());
}

#[test]
fn behind_a_script_all_that_it_may_read_is_tracked_and_nothing_that_it_writes_or_that_is_for_people() {
    let build = "cat part_$1.c parts/*.c table.dat ../lib/shared.h README.md tuned.h >> build.txt
        sh ../tools/step.sh; printf 'int v = %s;' $1 | tee generated.h\n";
    let sandbox = with_files(&[
        ("p/kernel.toml", &format!("{HEAD}{QUICK}build = ['sh', 'build.sh', '{{v}}', '{{out}}']")),
        ("p/build.sh", build),
        ("tools/step.sh", ": helper.py"),
        ("lib/shared.h", "#include \"inner.h\""),
    ]);
    let tracked =
        ["p/part_2.c", "p/parts/a.c", "p/deep/er/x.py", "p/table.dat", "p/Makefile", "lib/inner.h", "tools/helper.py"];
    let ignored =
        ["p/README.md", "p/notes.txt", "p/build.txt", "p/generated.h", "p/a.o", "p/space.toml", "lib/other.h"];
    tracked.iter().chain(&ignored).chain(&["p/part_1.c", "p/tuned.h"]).for_each(|name| sandbox.write(name, ""));
    sandbox.json(&format!("{TUNE} --out p/first"));
    sandbox.write("p/tuned.h", sandbox.printed("cache export --kernel k --format c-header"));
    sandbox.json(&format!("{TUNE} --out p/second"));
    assert_tracked(&sandbox, &tracked, &ignored);
    assert_tracked(&sandbox, &["tools/step.sh"], &["p/first/report.md", "p/kernel.toml"]);

    // As a shell leaves it when the export begins.
    sandbox.write("p/tuned.h", "");
    sandbox.write("p/unrelated.py", "pass");
    assert_eq!(sandbox.printed(EXPORT), "V=2\n");
    sandbox.write("p/parts/b.c", "int b;");
    assert_text(
        sandbox.failure(EXPORT),
        str!["error: the entry for `k` is stale, so tune it again: its source *.c has changed"],
    );
    assert_text(
        sandbox.refusal(&format!("{TUNE} --out p/second --resume")),
        str!["error: p/second/journal.jsonl is the journal of another run: its source *.c has changed"],
    );
}

#[test]
fn headers_and_arrays_are_tracked_with_or_without_a_list_of_sources() {
    for sources in ["", "sources = ['k.c']"] {
        let function = r#"[function]
            build = ["cc", "-shared", "-fPIC", "-I../include", "-DV={v}", "k.c", "-o", "{out}/k.so"]
            symbol = "k"
            arguments = [{ type = "u8", file = "x.npy" }, { type = "u8", length = 1, intent = "out", expected_file = "y.npy" }]"#;
        let sandbox = with_files(&[
            ("p/kernel.toml", &format!("{HEAD}{function}\n{sources}")),
            (
                "p/k.c",
                "#include \"my own.h\"\nvoid k(char* x, char* y) { for (volatile int i = 0; i < N; i++) *y = *x; }",
            ),
            ("p/my own.h", "#include <sub/far.h>"),
            ("include/sub/far.h", "#define N 9999"),
            ("p/main.c", "int main;"),
        ]);
        for name in ["p/x.npy", "p/y.npy"] {
            sandbox.write_npy(name, "{'descr': '|u1', 'fortran_order': False, 'shape': (1,)}", &[7]);
        }
        sandbox.json(TUNE);
        assert_tracked(&sandbox, &["p/my own.h", "include/sub/far.h"], &["p/main.c"]);
        let messages = ["p/x.npy", "p/y.npy"].map(|name| {
            sandbox.write_npy(name, "{'descr': '|u1', 'fortran_order': False, 'shape': (1,)}", &[8]);
            sandbox.failure(EXPORT)
        });
        assert_text(
            messages.concat(),
            str![[r#"
error: the entry for `k` is stale, so tune it again: its source x.npy has changed
error: the entry for `k` is stale, so tune it again: its source x.npy has changed and its source y.npy has changed
"#]],
        );
    }
}

#[test]
fn an_entry_of_the_first_release_is_judged_by_its_variables_its_default_and_the_dates_of_files() {
    let file =
        format!("name = 'k'\n[parameters]\nv = [2, 1]\n{QUICK}env = {{ KEY = 'hunter2' }}\nbuild = ['sh', 'b.sh']");
    let sandbox = with_files(&[("p/kernel.toml", &file), ("p/b.sh", ": a.h"), ("p/a.h", "")]);
    sandbox.json(TUNE);
    edit_cache(&sandbox, |entry| {
        entry.as_object_mut().unwrap().remove("default").unwrap();
        entry["provenance"].as_object_mut().unwrap().remove("files").unwrap();
        entry["provenance"]["facts"]["`env`"] = "{KEY = \"hunter2\"}".into();
    });
    assert_eq!(sandbox.printed(EXPORT), "V=2\n");
    let messages = [("hunter2", "hunter3"), ("[2, 1]", "[1, 2]")].map(|(from, to)| {
        sandbox.write("p/kernel.toml", file.replace(from, to));
        sandbox.failure(EXPORT)
    });
    assert_text(
        messages.concat(),
        str![[r#"
error: the entry for `k` is stale, so tune it again: its `env` has changed
error: the entry for `k` is stale, so tune it again: its default has changed
"#]],
    );
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(60);
    std::fs::File::options().write(true).open(sandbox.path("p/a.h")).unwrap().set_modified(later).unwrap();
    assert_text(
        sandbox.failure(EXPORT),
        str![
            "error: the entry for `k` is stale, so tune it again: its source a.h has changed and its default has changed"
        ],
    );
}

#[test]
fn a_new_default_makes_an_entry_stale() {
    let sandbox = with_files(&[("p/kernel.toml", &format!("name = 'k'\n[parameters]\nv = [1, 2, 0]\n{QUICK}"))]);
    sandbox.json(TUNE);
    sandbox.write("p/kernel.toml", sandbox.read("p/kernel.toml") + "[default]\nv = 0");
    assert_text(
        sandbox.failure(EXPORT),
        str!["error: the entry for `k` is stale, so tune it again: its default has changed"],
    );
}

#[test]
fn a_stored_configuration_that_fails_is_withdrawn_at_once_and_no_copy_of_it_comes_back() {
    // Once it is broken, the run is interrupted right after the stored configuration has failed.
    let script = r#"[ -e broken ] && case $1 in 2) echo sum=0 ms=1; exit ;; 0) kill -INT $AUTOTUNE_WORKER_OF; sleep 9 ;; esac
        echo sum=1 ms=$((3 - $1))"#;
    let command =
        "[command]\nrun = ['sh', 'run.sh', '{v}']\nsources = ['run.sh']\nmetric = 'ms=(\\S+)'\nanswer = 'sum=(\\S+)'";
    let file = format!("name = 'k'\n[parameters]\nv = [1, 2, 0]\n{command}");
    let sandbox = with_files(&[("p/kernel.toml", &file), ("p/run.sh", script)]);
    sandbox.json(&format!("{TUNE} --out first"));
    sandbox.json("cache export --output copy.json");
    sandbox.json("cache import copy.json --cache system");
    sandbox.write("p/broken", "");
    assert_eq!(sandbox.command(&format!("{TUNE} --out second")).output().unwrap().status.code(), Some(130));
    assert_text(
        lines_with(sandbox.read("second/report.md"), "withdrawn"),
        str![[r#"- Note: the stored configuration for k is now \`wrong\`, so its entry is withdrawn."#]],
    );

    std::fs::remove_file(sandbox.path("p/broken")).unwrap();
    sandbox.json("cache import copy.json");
    sandbox.json(&format!("{TUNE} --out first --resume"));
    assert_text(
        lines_with(sandbox.read("first/report.md"), "no longer"),
        str![
            "- Note: this run's verdict on k is no longer in the cache, which has nothing, since a later run saw it fail."
        ],
    );
    let shown = sandbox.json("cache show p/kernel.toml");
    assert_eq!(shown["source"], "default");
    assert_text(
        shown["reason"].as_str().unwrap(),
        str![
            "[SANDBOX]/cache has no k entry for this machine; its entry was withdrawn on [DATE], when a run found it `wrong`"
        ],
    );
    assert_text(sandbox.failure(EXPORT), str!["error: [MACHINE] has no entry for `k`; tune it first"]);

    sandbox.json(TUNE);
    assert_eq!(look_up(&sandbox, "k").0, Config::from([("v", 2)]));
}

#[test]
fn a_finished_run_that_is_resumed_says_what_the_cache_has_now() {
    let sandbox = with_files(&[("p/kernel.toml", &format!("{HEAD}{QUICK}"))]);
    sandbox.json(&format!("{TUNE} --out out"));
    edit_cache(&sandbox, |entry| entry["config"]["v"] = 1.into());
    let printed = sandbox.printed(&format!("{TUNE} --out out --resume"));
    assert_text(
        lines_with(printed, "Faster"),
        str!["Faster: [v=2] is 2.00 times as fast as the default (95% interval 2.00 to 2.00)."],
    );
    assert_text(
        lines_with(sandbox.read("out/report.md"), "no longer"),
        str!["- Note: this run's verdict on k is no longer in the cache, which has v=1, from another run."],
    );
    assert_eq!(sandbox.printed(EXPORT), "V=1\n");
}

#[test]
fn two_projects_without_names_keep_their_own_entries() {
    let file = |times: &str| format!("[parameters]\nv = [1, 2]\n{}", QUICK.replace("3 - v", times));
    let sandbox = with_files(&[
        ("p/kernel.toml", &file("3 - v")),
        ("q/kernel.toml", &file("v")),
        ("copy/kernel.toml", &file("3 - v")),
    ]);
    let shown = |project: &str| sandbox.json(&format!("cache show {project}/kernel.toml"))["config"].take();
    sandbox.json(TUNE);
    assert_eq!(["p", "copy", "q"].map(shown), [json!({ "v": 2 }), json!({ "v": 2 }), json!({})]);
    let by_name = |project| sandbox.command("cache export --kernel kernel").current_dir(sandbox.path(project)).output();
    assert_eq!(["p", "q"].map(|project| by_name(project).unwrap().status.success()), [true, false]);
    sandbox.json("tune copy/kernel.toml --budget 10m");
    assert_eq!(look_up(&sandbox, "kernel").1.source(), Source::Tuned);

    sandbox.json("tune q/kernel.toml --budget 10m");
    assert_eq!(["p", "q"].map(shown), [json!({ "v": 2 }), json!({ "v": 1 })]);
    assert_eq!([EXPORT, &EXPORT.replace("p/", "q/")].map(|export| sandbox.printed(export)), ["V=2\n", "V=1\n"]);
    let (_, origin) = look_up(&sandbox, "kernel");
    assert_eq!(origin.source(), Source::Default);
    assert_text(
        origin.reason(),
        str![
            "`kernel` could be [SANDBOX]/copy/kernel.toml or [SANDBOX]/q/kernel.toml; give each a `name`, or clear the entries of `kernel` and tune again"
        ],
    );
    assert_text(
        sandbox.refusal("cache export --kernel kernel"),
        str![
            "error: `kernel` could be [SANDBOX]/copy/kernel.toml or [SANDBOX]/q/kernel.toml; give each a `name`, or clear the entries of `kernel` and tune again"
        ],
    );
    sandbox.json("cache export --output both.json");
    assert_eq!(sandbox.json("cache import both.json --cache other")["added"], 2);
}

#[test]
fn a_configuration_with_too_many_threads_is_a_miss_and_is_never_altered() {
    let space = "name = 'k'\nconstraints = ['threads * v == 2']\n[parameters]\nthreads = [1, 2]\nv = [2, 1]\n";
    let sandbox = with_files(&[("p/kernel.toml", &format!("{space}{}", QUICK.replace("3 - v", "v")))]);
    crate::sandbox::json(sandbox.command(TUNE).env("AUTOTUNE_CPUS", "2"));
    let shown = |cpus: &str, threads: &str| {
        let mut show = sandbox.command("cache show p/kernel.toml");
        let mut shown = crate::sandbox::json(show.env("AUTOTUNE_CPUS", cpus).env("AUTOTUNE_THREADS", threads));
        (shown["source"].take(), shown["config"].take())
    };
    let winner = json!({ "threads": 2, "v": 1 });
    assert_eq!([shown("2", "2"), shown("4", "4")], [("tuned".into(), winner.clone()), ("nearest".into(), winner)]);
    assert_eq!([shown("2", "1"), shown("1", "2")], [(); 2].map(|()| ("default".into(), json!({}))));
    assert_text(
        sandbox.failure(&format!("{EXPORT} --cpus 1")),
        str!["error: [MACHINE] has no entry for `k` that suits so few CPUs: it has threads=2, and the limit here is 1"],
    );
}

#[test]
fn behind_make_libraries_objects_touched_sources_and_new_includes_count_and_exports_do_not() {
    // The default's header is there already, so only another variant shows that the build writes it.
    let build = "touch $(echo main).c; printf $1 | tee made.h; : -Llib -lf vendor.o main.o tuned.mk Makefile";
    let sandbox = with_files(&[
        ("p/kernel.toml", &format!("{HEAD}{QUICK}build = ['sh', 'build.sh', '{{v}}', '{{out}}']")),
        ("p/build.sh", build),
        ("p/made.h", "1"),
        ("p/tuned.mk", "MY_V=1\n"),
    ]);
    let tracked = ["p/main.c", "p/lib/libf.a", "p/vendor.o", "p/Makefile"];
    tracked.iter().chain(&["p/main.o"]).for_each(|name| sandbox.write(name, "x"));
    sandbox.json(TUNE);
    assert_tracked(&sandbox, &tracked, &["p/main.o", "p/made.h"]);
    for exported in ["", "MY_V=2\n"] {
        sandbox.write("p/tuned.mk", exported);
        assert_eq!(sandbox.printed(EXPORT), "V=2\n");
    }
    sandbox.write("p/config.mk", "CFLAGS=-ffast-math");
    assert_text(
        sandbox.failure(EXPORT),
        str!["error: the entry for `k` is stale, so tune it again: its source *.mk has changed"],
    );
}

#[test]
fn an_include_is_found_in_a_folder_that_the_build_works_out_or_takes_from_the_environment() {
    let sandbox = with_files(&[
        ("p/kernel.toml", &format!("{HEAD}{QUICK}build = ['sh', 'build.sh', '-DIMPL=fast']\nsources = ['build.sh']")),
        ("p/build.sh", ": -I$(dirname $PWD)/include -I$LIBRARY main.c run.py"),
        ("p/main.c", "#include <sub/v.h>\n#include \"far.h\"\n#include \"tuned.h\""),
        ("p/run.py", "from package.core import f"),
    ]);
    let (tracked, library) = (["include/sub/v.h", "package/core.py", "p/fast.h"], tempfile::tempdir().unwrap());
    tracked.iter().chain(&["include/other.h", "p/tuned.h"]).for_each(|name| sandbox.write(name, "by hand"));
    std::fs::write(library.path().join("far.h"), "by hand").unwrap();
    crate::sandbox::json(sandbox.command(TUNE).env("LIBRARY", library.path()));
    // As a shell leaves a placeholder when the first export begins.
    sandbox.write("p/tuned.h", "");
    assert_tracked(&sandbox, &tracked, &["include/other.h"]);
    std::fs::write(library.path().join("far.h"), "edited").unwrap();
    assert_text(
        sandbox.failure(EXPORT),
        str!["error: the entry for `k` is stale, so tune it again: its source [..]/far.h has changed"],
    );
}

#[test]
fn an_export_by_name_is_for_the_copy_of_the_project_that_it_is_made_in() {
    let file = format!("{HEAD}{QUICK}sources = ['a.c']");
    let sandbox = with_files(&[("p/kernel.toml", &file), ("q/kernel.toml", &file), ("p/a.c", "1"), ("q/a.c", "2")]);
    sandbox.json(TUNE);
    let export = |project| sandbox.command("cache export --kernel k").current_dir(sandbox.path(project)).output();
    assert_eq!(["p", "q"].map(|project| export(project).unwrap().status.code()), [Some(0), Some(1)]);
}
