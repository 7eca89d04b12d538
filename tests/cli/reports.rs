//! What a run prints when it ends, and what its report leads with.

use std::process::Command;

use crate::Sandbox;
use crate::snapshot::{assert_text, lines_with, str};

const TUNE: &str = "tune kernel.toml --budget 10m --out out";

/// A command whose made-up time is the expression `ms`, and whose build fails where `tile` is 48.
fn scripted(tiles: &str, ms: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let kernel = format!(
        r#"name = "k"
        [parameters]
        tile = {tiles}
        unroll = [1, 2]
        [problem]
        n = 8
        [command]
        build = ["sh", "build.sh", "{{tile}}", "{{out}}"]
        run = ["echo", "ms={{{ms}}} answer=1 {{unroll}}"]
        compiler = ["echo", "tiny cc 1.2"]
        metric = 'ms=(\S+)'
        answer = 'answer=(\S+)'"#
    );
    sandbox.write("kernel.toml", kernel);
    sandbox.write("build.sh", "[ $1 != 48 ] || { echo 'no such tile' >&2; exit 1; }");
    sandbox
}

/// Runs the command at the end of what a run `printed`, as a shell would.
fn follow(sandbox: &Sandbox, printed: &str) -> String {
    let words = shlex::split(printed.lines().last().unwrap()).unwrap();
    assert_eq!(words[0], "autotune");
    let output = sandbox.command(&words[1]).args(&words[2..]).output().unwrap();
    assert!(output.status.success(), "{words:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_run_ends_with_its_table_and_a_next_step_that_works_as_given() {
    let sandbox = scripted("[64, 32, 128, 48]", "tile / unroll");
    let printed = sandbox.printed(&format!("{TUNE} --cache mine --strategy exhaustive"));
    assert_text(
        &printed,
        str![[r#"
Faster: [tile=32, unroll=2] is 4.00 times as fast as the default (95% interval 4.00 to 4.00).
A call takes 16.0 ms. This run stored it.

2 of 8 trials failed (build failed).
All 2 trials with [tile=48] failed (build failed). The first one said:
  the command ended with exit status: 1
  $ sh build.sh 48 [..]
  no such tile

Problem  Verdict  Speed-up (95% interval)  Time     Trials
n=8      faster   4.00 (4.00 to 4.00)      16.0 ms  8

Report: out/report.md (or report.html)
Next: Print the result as a C header for your build:
  autotune cache export --kernel k --set n=8 --format c-header --cache '[SANDBOX]/mine'
"#]],
    );
    assert!(follow(&sandbox, &printed).contains("#define TILE 32"));

    let plot = sandbox.read("out/effects-1.svg");
    let places = [">32<", ">64<", ">128<"].map(|label| plot.find(label).unwrap());
    assert!(places.is_sorted() && !plot.contains("var("), "{plot}");
    let html = sandbox.read("out/report.html");
    assert!(html.contains(&plot) && !html.contains("<img") && html.matches("<tr><td>").count() >= 8);
}

#[test]
fn a_run_that_stored_nothing_says_only_that_and_its_command_finishes_it() {
    let sandbox = scripted("[64, 32]", "tile");
    let printed = sandbox.printed("tune kernel.toml --out=out --budget 1ms");
    assert!(!sandbox.read("out/report.md").contains("Using the result"));
    let printed = follow(&sandbox, &format!("{} --cache other", printed.trim_end()));
    assert!(printed.starts_with("Faster") && follow(&sandbox, &printed).contains("#define TILE 32"), "{printed}");
    let report = sandbox.read("out/report.md");
    sandbox.json("report out");
    assert!(!report.contains("stored nothing") && sandbox.read("out/report.md") == report);
}

#[test]
fn only_variants_that_are_level_are_called_a_tie() {
    let level = scripted("[64, 32]", "5 + 0 * tile").printed(TUNE);
    assert!(level.starts_with("A tie: this run stored the default") && level.contains("  tie  "), "{level}");
    let sandbox = scripted("[64, 32]", "61 if (tile, unroll) == (64, 1) else 100");
    assert_text(
        sandbox.printed(TUNE),
        str![[r#"
No gain: this run stored the default, whose call takes 61.0 ms.
...
The run tried the whole search space: 4 configurations.

Problem  Verdict  Speed-up (95% interval)  Time     Trials
n=8      no gain  the default is stored    61.0 ms  4
...
"#]],
    );
    assert_eq!(sandbox.json("report out")["results"][0]["verdict"], "tie");
    assert!(!sandbox.read("out/report.md").contains("## Failures"));
}

#[test]
fn a_report_names_all_that_a_reader_needs_to_repeat_the_run() {
    let sandbox = scripted("[64, 32]", "tile");
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]);
        String::from_utf8(git.args(arguments.split(' ')).current_dir(sandbox.path("")).output().unwrap().stdout)
            .unwrap()
    };
    for arguments in ["init", "add build.sh", "commit -m first"] {
        git(arguments);
    }
    sandbox.printed(TUNE);
    let report = sandbox.read("out/report.md").replace(&git("rev-parse HEAD")[..12], "[COMMIT]");
    assert_text(
        report.split_once("## Repeating this run\n\n").unwrap().1,
        str![[r#"
```sh
autotune tune kernel.toml --budget 10m
```

| Fact | Value |
| --- | --- |
| Folder | the top of the repository |
| Git revision | [COMMIT], with changes that were not committed |
| Kernel | k |
| Kernel's file | kernel.toml |
| Build command | sh build.sh {tile} {out} |
| Run command | echo 'ms={tile} answer=1 {unroll}' |
| Compiler | tiny cc 1.2 |
...
"#]],
    );
    assert_text(
        lines_with(report, "lookup("),
        str![[r#"
let settings: Settings = autotune::lookup("k", autotune::Config::default().with("n", 8));
config = autotune.lookup("k", {"n": 8})
autotune_lookup("k", "n=8", NULL, NULL, &config);
"#]],
    );
}
