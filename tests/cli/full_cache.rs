//! The cache on a disk that has no room.

use std::process::Command;

use serde_json::json;

use crate::Sandbox;
use crate::operating::{entry, export, stranger};
use crate::snapshot::{assert_text, str};

/// The status and the message of the command when no file can grow past 512 bytes.
fn without_room(sandbox: &Sandbox, arguments: &str) -> (Option<i32>, String) {
    let (plain, mut shell) = (sandbox.command(arguments), Command::new("sh"));
    shell.args(["-c", r#"trap '' XFSZ; ulimit -f 1; exec "$@""#, "sh"]).arg(plain.get_program()).args(plain.get_args());
    shell.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?)))).current_dir(sandbox.path(""));
    let output = shell.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_full_disk_loses_no_entry_and_refuses_tuning_before_it_starts() {
    let (sandbox, machine) = (Sandbox::new(), stranger());
    let entries = |kernel, day| (0..4).map(move |n| entry(kernel, json!({ "n": n }), json!({ "v": day }), day));
    sandbox.write("first.json", export(&[(&machine, entries("a", 1).chain(entries("b", 1)).collect())]));
    sandbox.write("more.json", export(&[(&machine, entries("c", 1).collect())]));
    sandbox.write("later.json", export(&[(&machine, entries("a", 2).collect())]));
    sandbox.json("cache import first.json");
    let files = || {
        let paths = std::fs::read_dir(sandbox.path("cache")).unwrap().map(|file| file.unwrap().path());
        paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect::<std::collections::BTreeMap<_, _>>()
    };
    let before = files();
    let messages = [
        ("cache import more.json", 1),
        ("cache import later.json", 1),
        ("cache clear a --all-machines", 1),
        ("reduce --len 64 --out run", 2),
    ]
    .map(|(arguments, expected)| {
        let (status, message) = without_room(&sandbox, arguments);
        assert_eq!(status, Some(expected), "{arguments}: {message}");
        assert!(files() == before && !sandbox.path("run").exists(), "{arguments}");
        message
    });
    assert_text(
        messages.concat(),
        str![[r#"
error: cannot write the cache at [SANDBOX]/cache/compute-node-[HASH].json: [OS ERROR]; name another folder as the cache, for example with AUTOTUNE_CACHE
error: cannot write the cache at [SANDBOX]/cache/compute-node-[HASH].json.replaced-1: [OS ERROR]; name another folder as the cache, for example with AUTOTUNE_CACHE
error: cannot write the cache at [SANDBOX]/cache/compute-node-[HASH].json: [OS ERROR]; name another folder as the cache, for example with AUTOTUNE_CACHE
error: cannot write the cache at [SANDBOX]/cache: [OS ERROR]; name another folder as the cache, for example with AUTOTUNE_CACHE
"#]],
    );
}
