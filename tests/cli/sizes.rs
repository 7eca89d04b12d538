//! Lists and ranges of sizes. The kernels make their times up, so their winners are known.

use autotune::{Config, Lookup, Source};
use serde_json::{Value, json};
use snapbox::str;

use crate::sandbox::Sandbox;

/// Tile 2 is the best below n=100, and tile 8 from there on.
const CROSSING: &str = "{10 if tile == 1 else 5 if (tile == 2) == (n < 100) and tile != 4 else 8}";

fn kernel(sizes: &str, ms: &str) -> String {
    format!(
        "name = 'tiles'\n{sizes}\n[parameters]\ntile = [1, 2, 4, 8]\n\
         [command]\nrun = ['echo', 'ms={ms} answer={{n}}']\nmetric = 'ms=(\\S+)'\nanswer = 'answer=(\\S+)'\n"
    )
}

fn with_kernel(sizes: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.toml", kernel(sizes, CROSSING));
    sandbox
}

/// The source and the tile that a program gets.
fn shown(sandbox: &Sandbox, sizes: &str) -> (String, Option<i64>) {
    let shown = sandbox.json(&format!("cache show tiles --set {sizes}"));
    (shown["source"].as_str().unwrap().into(), shown["config"]["tile"].as_i64())
}

fn tiles(result: &Value) -> Vec<[i64; 2]> {
    let results = result["results"].as_array().unwrap().iter();
    results
        .map(|result| [&result["problem"]["n"], &result["config"]["tile"]].map(|value| value.as_i64().unwrap()))
        .collect()
}

#[test]
fn a_list_is_one_run_with_shared_builds_and_serves_only_its_own_sizes() {
    let sandbox = with_kernel("[problem]\nn = [512, 64, 64]\nk = 32");
    let build = "build = ['sh', '-c', 'echo {tile} >>../builds; : {out}']\n";
    sandbox.write("project/kernel.toml", sandbox.read("kernel.toml") + build);
    assert_eq!(tiles(&sandbox.json("tune project/kernel.toml --budget 5m --out out")), [[64, 2], [512, 8]]);
    assert_eq!(sandbox.read("builds").lines().count(), 4);
    assert_eq!(shown(&sandbox, "n=512"), ("tuned".into(), Some(8)));
    let miss = sandbox.json("cache show tiles --set n=511");
    assert!(miss["source"] == "default" && miss["reason"].as_str().unwrap().contains("n is 512, not 511"), "{miss}");
    assert_eq!(sandbox.json("cache check")["stale"], 0);

    let typed = sandbox.json("tune kernel.toml --set n=8 --set k=1 --set n=200 --set k=2 --budget 5m --cache other");
    assert_eq!(tiles(&typed), [[8, 2], [8, 2], [200, 8], [200, 8]]);
}

#[test]
fn a_range_gives_a_table_that_every_command_and_program_agrees_on() {
    let sandbox = with_kernel("[problem]\nk = 3\n[range]\nn = [40, 300]");
    let result = sandbox.json("tune kernel.toml --budget 5m --out out");
    let table = &result["table"];
    assert!(table["configs"] == 2 && table["worst_loss"] == 1.0 && table["gain"] == 2.0, "{table}");
    assert_eq!(table["held_out"].as_array().unwrap().len(), 10);
    assert!(tiles(&result).iter().all(|&[n, tile]| tile == if n < 100 { 2 } else { 8 }));
    let report = sandbox.read("out/report.md");
    assert!(report.contains("winners-1.svg") && sandbox.read("out/speed-1.svg").contains("Time of a call"), "{report}");

    let found = [39, 40, 90, 111, 301].map(|n| shown(&sandbox, &format!("n={n}")));
    let expected =
        [("default", None), ("tuned", Some(2)), ("nearest", Some(2)), ("nearest", Some(8)), ("default", None)];
    assert_eq!(found, expected.map(|(source, tile)| (source.into(), tile)));
    assert_eq!(shown(&sandbox, "n=90,k=4").0, "default");
    assert_eq!(sandbox.printed("cache export --kernel tiles --set n=111 --format env"), "TILE=8\n");
    assert!(sandbox.failure("cache export --kernel tiles --set n=301").contains("outside the range"));
    assert_eq!(sandbox.json("bench kernel.toml --set n=111")["source"], "nearest");
    assert_eq!(sandbox.json("verify kernel.toml")["titles"].as_array().unwrap().len(), 7);
    assert!(
        sandbox
            .printed("cache export --kernel tiles --format c-header --all")
            .contains("tiles_choose(long long k, long long n)")
    );

    // A finished run changes nothing when it is resumed, and its journal gives the same result again.
    assert_eq!(sandbox.json("tune kernel.toml --out out --resume")["table"], *table);
    assert_eq!(sandbox.json("report out")["table"], *table);

    // A size that is tuned alone must beat the table's choice, and leaves the table whole.
    sandbox.write("narrow.toml", "[parameters]\ntile = [1, 4]");
    assert_eq!(tiles(&sandbox.json("tune kernel.toml --set n=111 --space narrow.toml --budget 5m")), [[111, 8]]);
    sandbox.json("tune kernel.toml --set n=300 --budget 5m");
    assert_eq!([shown(&sandbox, "n=111").0, shown(&sandbox, "n=299").0], ["tuned", "nearest"]);

    // A narrower range makes the table stale, and the next run removes all of it.
    sandbox.write("kernel.toml", kernel("[problem]\nk = 3\n[range]\nn = [40, 44]", CROSSING));
    assert!(sandbox.failure("cache export --kernel tiles --set n=42").contains("its range has changed"));
    sandbox.json("tune kernel.toml --budget 5m");
    assert_eq!([shown(&sandbox, "n=42").1, shown(&sandbox, "n=45").1], [Some(2), None]);
}

#[test]
fn a_table_keeps_to_the_constraints_and_to_values_that_depend_on_a_size() {
    let sandbox = Sandbox::new();
    let text = kernel("constraints = ['n % tile == 0']\n[range]\nn = [4, 64]", "{10 / tile}");
    sandbox.write("kernel.toml", text.replace("[1, 2, 4, 8]", "'[t for t in (1, 2, 4, 8) if 4 * t <= n]'"));
    sandbox.json("tune kernel.toml --budget 5m");
    let table = Lookup::new("tiles", Config::default()).cache(sandbox.path("cache")).table::<Config>(&["n"]);
    let tile = |n: usize| table.choose(&[n]).get("tile").map_or(1, |tile| tile.to_string().parse().unwrap());
    assert!((4..=64).all(|n| n % tile(n) == 0 && 4 * tile(n) <= n));
    assert_eq!([tile(16), tile(24), tile(56)], [4, 4, 8]);
}

#[test]
fn sizes_that_are_not_round_get_the_best_that_they_allow() {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.toml", kernel("constraints = ['n % tile == 0']\n[range]\nn = [100, 1000]", "{8 / tile}"));
    let table = sandbox.json("tune kernel.toml --budget 5m")["table"].take();
    assert_eq!([998, 996, 992, 102, 104].map(|n| shown(&sandbox, &format!("n={n}")).1), [2, 4, 8, 2, 8].map(Some));
    assert_eq!(table["worst_loss"], 1.0);
}

#[test]
fn a_table_serves_no_size_at_which_nothing_could_be_verified() {
    let sandbox = Sandbox::new();
    let text =
        kernel("constraints = ['n % tile == 0', 'n < 60']\n[default]\ntile = 8\n[range]\nn = [8, 64]", "{tile + 1}");
    sandbox.write("kernel.toml", text);
    sandbox.json("tune kernel.toml --budget 5m");
    assert_eq!([24, 20].map(|n| shown(&sandbox, &format!("n={n}")).1), [Some(1), None]);
    assert!(
        sandbox.json("cache show tiles --set n=20")["reason"].as_str().unwrap().starts_with("no entry can be used")
    );
    // The largest size breaks a constraint, so these take another.
    assert_eq!(sandbox.json("bench kernel.toml")["config"]["tile"], 1);
    assert_eq!(sandbox.json("space kernel.toml")["valid"], 4);

    sandbox.write("kernel.toml", sandbox.read("kernel.toml").replace("[1, 2, 4, 8]", "[2, 8]"));
    assert!(sandbox.failure("cache export --kernel tiles --all").contains("stale"));
}

#[test]
fn exported_code_gives_nothing_in_place_of_a_default_that_depends_on_the_size() {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.toml", kernel("[problem]\nn = [8, 16]", "{tile}").replace("[1, 2, 4, 8]", "'[n, 1]'"));
    sandbox.json("tune kernel.toml --budget 5m");
    assert_compiled_output(
        &sandbox,
        "tiles",
        r#"printf("%d %d", tiles_choose(8)->tile, tiles_choose(9) == NULL);"#,
        r#"print!("{} {}", tuned::choose(8).unwrap().tile, u8::from(tuned::choose(9).is_none()));"#,
        "1 1",
    );
}

/// Exports `kernel` as C and as Rust, and runs a program with each.
fn assert_compiled_output(sandbox: &Sandbox, kernel: &str, c: &str, rust: &str, expected: &str) {
    sandbox.json(&format!("cache export --kernel {kernel} --all --format c-header --output tuned.h"));
    sandbox.json(&format!("cache export --kernel {kernel} --all --format rust --output tuned.rs"));
    sandbox.write(
        "main.c",
        format!("#include \"tuned.h\"\n#include \"tuned.h\"\n#include <stdio.h>\nint main(void) {{ {c} }}"),
    );
    sandbox.write("main.rs", format!("mod tuned; fn main() {{ {rust} }}"));
    for compile in ["cc -std=c99 -pedantic -Wall -Wextra -Werror main.c", "rustc --edition 2021 -D warnings main.rs"] {
        let mut shell = std::process::Command::new("sh");
        let run =
            shell.args(["-c", &format!("{compile} -o main && ./main")]).current_dir(sandbox.path("")).output().unwrap();
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
        assert!(run.stdout == expected.as_bytes(), "{compile}");
    }
}

#[test]
fn a_configuration_that_fails_later_is_withdrawn_from_the_whole_table() {
    let sandbox = Sandbox::new();
    let script = "run = ['sh', '-c', '[ \"$BREAK\" = {tile} ] || echo ms={10 / tile} answer=1']";
    let text = kernel("[range]\nn = [8, 12]", "");
    sandbox.write("kernel.toml", text.replace("run = ['echo', 'ms= answer={n}']", script));
    sandbox.json("tune kernel.toml --budget 5m");
    assert_eq!(shown(&sandbox, "n=12").1, Some(8));
    crate::sandbox::json(sandbox.command("tune kernel.toml --set n=9 --budget 5m").env("BREAK", "8"));
    assert_eq!([shown(&sandbox, "n=9").1, shown(&sandbox, "n=12").1], [Some(4), None]);
}

const CONSTRAINTS: [&str; 14] = [
    "n % tile == 0",
    "(n - 20) % tile == 1 or (n - 20) // tile == -2",
    "-(-n // tile) * tile - n <= m",
    "n / tile >= 2.5 and not m > 7",
    "tile <= n < 4 * tile != m",
    "min(n, m, 9) > max(tile - m, 2)",
    "abs(n - 3 * m) ** 2 > tile",
    "n in [8, 9, 2 * m] or tile not in range(1, n, 3)",
    "tile in [t for t in (2, 4, 8) if t * m <= n]",
    "(n if m % 2 else m) % tile",
    "(n > 9) + (m > 4) == 1",
    "n % 2 == 0 if mode == 'a\"b' else n % 3 == 0",
    "cpus >= 1 and len(thread_counts) > 0 and n != tile",
    "tile > 100",
];

/// A cache with a table for each of the `CONSTRAINTS`, and a few entries without one.
fn write_tables(sandbox: &Sandbox) {
    sandbox.write("kernel.toml", kernel("[problem]\nn = 1", "1"));
    sandbox.json("tune kernel.toml --budget 5m");
    let mut export = sandbox.json("cache export");
    let (model, mut entries) = (export["machines"][0]["entries"][0].clone(), Vec::new());
    for (case, constraint) in CONSTRAINTS.iter().enumerate() {
        for (n, m, tile, mode) in
            [(3, 2, 2, "a\"b"), (30, 2, 4, "c"), (12, 9, 8, "a\"b"), (38, 11, 2, "c"), (33, 12, 5, "c")]
        {
            let range = if tile == 5 {
                json!([])
            } else {
                json!([{"name": "n", "low": 2, "high": 38}, {"name": "m", "low": 1, "high": 11}])
            };
            entries.push(json!({
                "kernel": "a-b", "revision": "", "cpus": model["cpus"], "evidence": model["evidence"], "range": range,
                "problem": {"case": case, "m": m, "n": n, "type": "f32"}, "constraints": [constraint],
                "config": {"tile": tile, "mode": mode, "static": true}, "default": {"tile": 1, "mode": "", "static": false},
            }));
        }
    }
    export["machines"][0]["entries"] = entries.into();
    sandbox.write("tables.json", export.to_string());
    sandbox.json("cache import tables.json");
}

#[test]
fn the_handle_the_look_up_and_the_exported_code_choose_alike() {
    let sandbox = Sandbox::new();
    write_tables(&sandbox);
    let lookup = |problem: Config| Lookup::new("a-b", problem.with("type", "f32")).cache(sandbox.path("cache"));
    let (table, mut expected) = (lookup(Config::default()).table::<Config>(&["case", "m", "n"]), String::new());
    for case in 0..CONSTRAINTS.len() {
        for (m, n) in (0..13).flat_map(|m| (0..40).map(move |n| (m, n))) {
            let config = table.choose(&[case, m, n]);
            expected += &config.get("tile").map_or("1".into(), ToString::to_string);
            if (case + 5 * m + n) % 47 == 0 {
                let (loaded, origin) = lookup(Config::from([("case", case), ("m", m), ("n", n)])).load::<Config>();
                assert!(
                    loaded == *config && origin.source() == table.origin(&[case, m, n]).source(),
                    "{case} {m} {n}: {origin}"
                );
                assert_eq!(origin.source() == Source::Default, table.index(&[case, m, n]).is_none());
            }
        }
    }
    assert!(["1", "2", "4", "5", "8"].iter().all(|tile| expected.contains(tile)));
    assert!(table.index(&[0, 2]).is_none() && table.index(&[0, 2, usize::MAX]).is_none());

    let cases = CONSTRAINTS.len();
    let c = format!(
        "for (int c = 0; c < {cases}; c++) for (int m = 0; m < 13; m++) for (int n = 0; n < 40; n++) \
         printf(\"%d\", a_b_choose(c, m, n, \"f32\")->tile);\nreturn a_b_choose(0, 2, 4, \"f3\")->static_;"
    );
    let rust = format!(
        "for c in 0..{cases} {{ for m in 0..13 {{ for n in 0..40 {{ print!(\"{{}}\", tuned::choose(c, m, n, \"f32\").tile); }} }} }}"
    );
    assert_compiled_output(&sandbox, "a-b", &c, &rust, &expected);
    let exported = sandbox.json("cache export --kernel a-b --all --set case=0,type=f32");
    assert!(
        exported["sizes"] == json!(["m", "n"]) && exported["rules"][0]["constraints"] == json!(["n % tile == 0"]),
        "{exported}"
    );

    // Code that could divide by zero is not exported.
    sandbox.write("tables.json", sandbox.read("tables.json").replace("n % tile == 0", "tile % (n - 9) == 0"));
    sandbox.json("cache import tables.json --cache other");
    assert!(
        sandbox
            .refusal("cache export --kernel a-b --all --format rust --cache other")
            .contains("`tile % (n - 9) == 0` cannot be exported")
    );
}

/// Imports a table into `cache`. Each member is a size and its tile.
fn import(sandbox: &Sandbox, cache: &str, date: &str, high: usize, members: &[(usize, usize)]) {
    let mut export = sandbox.json("cache export --cache model");
    let cpus = export["machines"][0]["entries"][0]["cpus"].clone();
    let member = |&(n, tile): &(usize, usize)| {
        json!({
            "kernel": "tiles", "revision": "", "cpus": cpus, "evidence": {"date": format!("{date}T00:00:00Z")}, "problem": {"n": n},
            "range": [{"name": "n", "low": 90, "high": high}], "constraints": ["n % tile == 0"], "config": {"tile": tile}, "default": {"tile": 1},
        })
    };
    export["machines"][0]["entries"] = members.iter().map(member).collect();
    sandbox.write("table.json", export.to_string());
    sandbox.json(&format!("cache import table.json --cache {cache}"));
}

#[test]
fn tables_are_never_mixed_and_a_tuned_size_keeps_its_winner() {
    let sandbox = with_kernel("[problem]\nn = 1");
    sandbox.json("tune kernel.toml --cache model");
    let tiles = |sizes: [usize; 3]| sizes.map(|n| shown(&sandbox, &format!("n={n}")).1);
    import(&sandbox, "cache", "2020-01-01", 400, &[(120, 8), (128, 32), (96, 24), (300, 5)]);
    assert_eq!(tiles([120, 160, 300]), [8, 32, 5].map(Some));

    // The later table replaces the earlier whole, in whichever order they come.
    import(&sandbox, "cache", "2021-01-01", 200, &[(100, 4), (120, 2)]);
    import(&sandbox, "cache", "2019-01-01", 400, &[(128, 16), (300, 3)]);
    assert_eq!(tiles([96, 130, 300]), [Some(4), Some(2), None]);

    import(&sandbox, "system", "2022-01-01", 200, &[(96, 48)]);
    assert_eq!(tiles([96, 130, 300]), [Some(4), Some(2), None]);
    assert_eq!(sandbox.printed("cache export --kernel tiles --set n=96 --format env"), "TILE=4\n");
}

#[test]
fn each_value_of_a_list_gets_a_table_that_tracks_its_own_sources() {
    let sandbox = Sandbox::new();
    let text = kernel("[problem]\nkind = ['a', 'b']\n[range]\nn = [5, 7]", "");
    sandbox.write("kernel.toml", text.replace("'echo', 'ms= answer={n}'", "'sh', '{kind}.sh', '{tile}'"));
    sandbox.write("a.sh", "echo ms=$1 answer=1");
    sandbox.write("b.sh", "echo ms=$((16 / $1)) answer=1");
    assert_eq!(sandbox.json("tune kernel.toml --budget 5m")["tables"].as_array().unwrap().len(), 2);
    assert_eq!([shown(&sandbox, "n=6,kind=a").1, shown(&sandbox, "n=6,kind=b").1], [Some(1), Some(8)]);
    let output = sandbox.command("cache export --kernel tiles --all --format c-header").output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn bad_lists_and_ranges_are_refused_with_their_cause() {
    let sandbox = Sandbox::new();
    let long = format!("{:?}", (1..=40).collect::<Vec<_>>());
    for (name, sizes) in [
        ("empty", "[problem]\nn = []"),
        ("mixed", "[problem]\nn = [1, 'big']"),
        ("many", &format!("[problem]\nn = {long}\nk = {long}")),
        ("reversed", "[range]\nn = [64, 16]"),
        ("zero", "[range]\nn = [0, 16]"),
        ("huge", "[range]\nn = [1, 1e15]"),
        ("three", "[range]\nn = [1, 2, 3]"),
        ("real", "[range]\nn = [1, 2.5]"),
        ("four", "[range]\nn = [1, 2]\na = [1, 2]\nb = [1, 2]\nc = [1, 2]"),
        ("both", "[problem]\nn = 4\n[range]\nn = [1, 9]"),
        ("never", "constraints = ['n > 50 or tile == 8']\n[range]\nn = [1, 9]"),
        ("text", "constraints = ['tile < n']\n[problem]\nn = ['8*8', '72*1024']"),
        ("good", "[range]\nn = [1, 9]"),
    ] {
        sandbox.write(&format!("{name}.toml"), kernel(sizes, "1"));
    }
    sandbox.assert_refusals(str![[r#"
$ autotune tune empty.toml
error: the list of `n` is empty; give it at least one value
 --> empty.toml:3:5
  |
3 | n = []
  |     ^^

$ autotune tune mixed.toml
error: all values of a list must have the type of its first, 1
 --> mixed.toml:3:9
  |
3 | n = [1, 'big']
  |         ^^^^^

$ autotune tune many.toml
error: the list of `k` brings the number of problems above 1000; use a range
 --> many.toml:4:5
  |
4 | k = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40]
  |     ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^

$ autotune tune reversed.toml
error: the range of `n` is reversed; write the smaller size first
 --> reversed.toml:3:5
  |
3 | n = [64, 16]
  |     ^^^^^^^^

$ autotune tune zero.toml
error: the range of `n` must start at 1 or more
 --> zero.toml:3:5
  |
3 | n = [0, 16]
  |     ^^^^^^^

$ autotune tune huge.toml
error: the range of `n` is too large; it may go up to 1099511627776
 --> huge.toml:3:5
  |
3 | n = [1, 1e15]
  |     ^^^^^^^^^

$ autotune tune three.toml
error: a range is its smallest and its largest size, as in [16, 4096]; a list belongs in [problem]
 --> three.toml:3:5
  |
3 | n = [1, 2, 3]
  |     ^^^^^^^^^

$ autotune tune real.toml
error: expected a whole number, found this float
 --> real.toml:3:9
  |
3 | n = [1, 2.5]
  |         ^^^

$ autotune tune four.toml
error: a range has 1 to 3 sizes, not 4
 --> four.toml:2:1
  |
2 | [range]
  | ^^^^^^^

$ autotune tune both.toml
error: `n` is in [problem] too; remove it there
 --> both.toml:5:5
  |
5 | n = [1, 9]
  |     ^^^^^^

$ autotune tune never.toml
error: the default (tile=1) breaks this constraint
 --> never.toml:2:16
  |
2 | constraints = ['n > 50 or tile == 8']
  |                ^^^^^^^^^^^^^^^^^^^^^

$ autotune tune text.toml
error: `n` is text, but is used as a number; write 64 here, without quotes
 --> text.toml:4:6
  |
4 | n = ['8*8', '72*1024']
  |      ^^^^^
cannot compare an integer with a string
 --> text.toml:2:17
  |
2 | constraints = ['tile < n']
  |                 ^^^^^^^^
in the problem n=8*8

$ autotune tune good.toml --shard 1/2
error: a range cannot be sharded, since its sizes are picked as the run goes; list sizes with --set

$ autotune bench good.toml --set n=1 --set n=2
error: `n` is set twice, to 1 and to 2; give one value

$ autotune cache export --kernel tiles --all --format env
error: --all prints a function, so its --format is c-header, rust or json
"#]]);
}
