//! `[function]` kernels, built with the C compiler that links Rust programs.

use crate::Sandbox;
use crate::snapshot::{assert_text, lines_with, str};

const TUNE: &str = "tune kernel.toml --out out --budget 10m";
pub const TWICE: &str = r#"
symbol = "twice"
arguments = [
    { name = "y", type = "f32", length = "n", intent = "out" },
    { name = "x", type = "float", length = "n" },
    { type = "long", value = "n" },
]
"#;

pub fn with_faults(faults: &[&str], rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("faults.c", include_str!("../fixtures/faults.c"));
    let build = r#"["cc", "-O1", "-DFAULT={fault}", "-shared", "-fPIC", "faults.c", "-o", "{out}/faults.so"]"#;
    let file = format!("[parameters]\nfault = {faults:?}\n[problem]\nn = 1000\n[function]\nbuild = {build}\n{rest}");
    sandbox.write("kernel.toml", file);
    sandbox
}

#[test]
fn every_fault_is_a_named_row_and_the_run_goes_on() {
    let faults = [
        "none",
        "crash",
        "exit",
        "hang",
        "flood",
        "fork",
        "read",
        "(",
        "read_past",
        "write_past",
        "write_before",
        "half",
        "later",
        "accumulate",
        "change_input",
        "off",
        "hoisted",
        "no_tail",
    ];
    let rest =
        format!("timeout = '2s'\n{TWICE}[[awkward]]\nn = 1001\n[work]\nbytes = '8 * n'\npeak_bytes_per_second = 1e10");
    let sandbox = with_faults(&faults, &rest);
    let result = &sandbox.json(TUNE)["results"][0];
    assert!(
        ["none", "fork", "read"].iter().any(|fault| result["config"]["fault"] == *fault)
            && result["check"] == "verified"
    );
    sandbox.assert_trials("fault", str![[r#"
( [build_failed] the command ended with exit status: 1
$ cc -O1 '-DFAULT=(' -shared -fPIC faults.c -o [..]
...
accumulate [wrong] y[0] was not written, or was computed from memory that was not; it should be 1.530470609664917 (1,000 elements of 1,000)
change_input [wrong] it changed its input x[3] from 0.29373013973236084 to 0.0 (1 element of 1,000); if it is meant to, make the intent "in-out"
crash [crashed] the worker ended with signal: 11 (SIGSEGV)
exit [crashed] the worker ended with exit status: 0
flood [timed_out] no answer in [..], which is far behind the best or past `timeout`
fork [ok]
half [wrong] y[500] was not written, or was computed from memory that was not; it should be 1.6247366666793823 (500 elements of 1,000)
hang [timed_out] no answer in [..], which is far behind the best or past `timeout`
hoisted [implausible] [..] is over 4 times as fast as the peak bandwidth allows, so the work was not all timed (the least is 200 ns)
later [wrong] on a later call: y[500] was not written, or was computed from memory that was not; it should be 1.6247366666793823 (500 elements of 1,000)
no_tail [wrong] with n=1001: y[1000] was not written, or was computed from memory that was not; it should be 0.9341869354248047 (1 element of 1,001)
none [ok]
off [wrong] y[5] is 1.5451133251190186, not 1.5435696840286255 (a relative error of 1.0e-3; see `rtol`) (1 element of 1,000)
read [ok]
read_past [crashed] the worker ended with signal: [..]
...
write_before [wrong] it wrote before the start of y
write_past [crashed] the worker ended with signal: [..]
...
"#]]);
    assert!(sandbox.read("out/report.md").contains("B/s"));
    assert!(!sandbox.path("out/.autotune-builds").exists());
}

#[test]
fn work_that_was_removed_is_implausible_without_a_stated_amount() {
    let sandbox = with_faults(&["none", "hoisted"], TWICE);
    sandbox.write("faults.c", "void twice(void) { for (volatile int i = 0; i < SPINS; i++) continue; }");
    let file = sandbox.read("kernel.toml").replace("FAULT={fault}", "SPINS={1000 if fault == 'none' else 0}");
    sandbox.write("kernel.toml", file.replace("\"out\" }", "\"scratch\" }"));
    let result = &sandbox.json(TUNE)["results"][0];
    assert_eq!((&result["config"]["fault"], &result["check"]), (&"none".into(), &"unverified".into()));
    sandbox.assert_trials(
        "fault",
        str![[r#"
hoisted [implausible] [..] cannot be told from an empty call, so the work was not timed (the least is [..])
none [ok]
"#]],
    );
    assert_text(
        lines_with(sandbox.read("out/report.md"), "is unverified"),
        str!["The result is unverified: the kernel has no answer to compare."],
    );
    assert_eq!(sandbox.json("cache export --kernel kernel")["evidence"]["check"], "unverified");
}

#[test]
fn an_in_out_array_is_restored_before_every_call_and_the_value_returned_is_checked() {
    let add = r#"symbol = "add"
        returns = "double"
        expected = "10 * n"
        arguments = [
            { name = "counts", type = "int", length = "n", intent = "in-out", fill = 7, align = 64 },
            { type = "int", value = "n" },
            { type = "f32", value = 3 },
        ]"#;
    let faults = ["none", "same", "half", "off"];
    let sandbox = with_faults(&faults, add);
    sandbox.json(TUNE);
    sandbox.assert_trials(
        "fault",
        str![[r#"
half [wrong] counts[500] is 7, not 10 (500 elements of 1,000)
none [ok]
off [wrong] the value returned is 10001.0, not 10000.0 (a relative error of 1.0e-4; see `rtol`)
same [ok]
"#]],
    );
}

#[test]
fn files_give_the_input_and_the_right_output_exactly() {
    let copy = r#"symbol = "copy"
        arguments = [
            { name = "to", type = "i64", intent = "out", expected_file = "values.npy" },
            { type = "i64", file = "values.npy" },
            { type = "long", value = 2 },
        ]"#;
    let faults = ["none", "half", "off"];
    let sandbox = with_faults(&faults, copy);
    let values = [(1_i64 << 53) + 1, -1].map(i64::to_le_bytes);
    sandbox.write_npy("values.npy", "{'descr': '<i8', 'fortran_order': False, 'shape': (2,)}", values.as_flattened());
    sandbox.json(TUNE);
    sandbox.assert_trials(
        "fault",
        str![[r#"
half [wrong] to[1] was probably not written: it is 9187201950435737471, its poison, and should be -1 (1 element of 2)
none [ok]
off [wrong] to[0] is 9007199254740992, not 9007199254740993 (a relative error of 0.0e0; see `rtol`) (2 elements of 2)
"#]],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn variants_share_neither_unique_symbols_nor_helper_libraries() {
    let sandbox = Sandbox::new();
    // What a C++ compiler makes of `static inline int scale`.
    let source = r#"extern int scale;
        __asm__(".pushsection .data; .type scale, %gnu_unique_object; .size scale, 4; scale: .long " SCALE "; .popsection");
        int get(void) { for (volatile int i = 0; i < 1000; i++) continue; return scale; }"#;
    sandbox.write("k.c", source);
    let build = r#"["cc", "-DSCALE=\"{v}\"", "-shared", "-fPIC", "k.c", "-o", "{out}/libk.so"]"#;
    let file = format!("[parameters]\nv = [1, 2]\n[function]\nsymbol = 'get'\nreturns = 'int'\nbuild = {build}");
    sandbox.write("kernel.toml", &file);
    sandbox.json(TUNE);
    sandbox.assert_trials(
        "v",
        str![[r#"
1 [ok]
2 [wrong] the value returned is 2, not 1
"#]],
    );

    let outer = r#"["cc", "-shared", "-Wl,--no-as-needed", "-L{out}", "-lk", "-o", "{out}/outer.so"]"#;
    sandbox.write("kernel.toml", file.replace(build, &format!("[{build}, {outer}]\nlibrary = '{{out}}/outer.so'")));
    assert_text(
        sandbox.failure("tune kernel.toml"),
        str![
            "error: the default configuration failed on kernel (build_failed): the library needs libk.so from the same build, and all variants would share the first that is loaded; link it statically, or tune a [command]"
        ],
    );
}

#[test]
fn a_default_that_the_reference_contradicts_stops_the_run() {
    let sandbox = with_faults(&["off", "none"], &format!("reference = 'reference'\n{TWICE}"));
    assert_text(
        sandbox.failure(TUNE),
        str![
            "error: the default configuration failed on n=1000 (wrong): y[5] is 1.5451133251190186, not 1.5435696840286255 (a relative error of 1.0e-3; see `rtol`) (1 element of 1,000)"
        ],
    );
    let sandbox = with_faults(&["none", "off"], &TWICE.replace("twice", "thrice"));
    assert_text(
        sandbox.failure(TUNE),
        str![[
            r#"error: the default configuration failed on n=1000 (build_failed): the library exports no `thrice`; it must not be static, and in C++ it must be extern "C""#
        ]],
    );
}

#[test]
fn a_mistake_in_an_argument_is_shown_with_its_line() {
    let messages = [
        ("\"float\"", "\"flaot\""),
        ("length = \"n\" }", "length = \"m\" }"),
        ("length = \"n\" }", "length = \"-n\" }"),
        ("length = \"n\" }", "length = \"n ** 5\" }"),
        (", length = \"n\" }", " }"),
        ("length = \"n\" }", "file = \"absent.npy\" }"),
        ("\"out\" }", "\"out\", fill = 1 }"),
        ("\"out\" }", "\"out\", align = 3 }"),
    ]
    .map(|(from, to)| with_faults(&["none"], &TWICE.replace(from, to)).refusal(TUNE));
    assert_text(
        messages.join("\n"),
        str![[r#"
error: unknown type `flaot`; did you mean `float`?
  --> kernel.toml:11:26
   |
11 |     { name = "x", type = "flaot", length = "n" },
   |                          ^^^^^^^

error: unknown parameter or variable `m`; expected one of fault, cpus, n, thread_counts
  --> kernel.toml:11:45
   |
11 |     { name = "x", type = "float", length = "m" },
   |                                             ^

error: expected a whole number of at least 0, found -1000; for whole-number division write `//`
  --> kernel.toml:11:44
   |
11 |     { name = "x", type = "float", length = "-n" },
   |                                            ^^^^

error: x needs 15258789063 MiB of memory[..]
  --> kernel.toml:11:5
   |
11 |     { name = "x", type = "float", length = "n ** 5" },
   |     ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^

error: an argument needs a `value`, or for an array a `length` or a `file`
  --> kernel.toml:11:5
   |
11 |     { name = "x", type = "float" },
   |     ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^

error: cannot read [SANDBOX]/absent.npy: [OS ERROR]
  --> kernel.toml:11:42
   |
11 |     { name = "x", type = "float", file = "absent.npy" },
   |                                          ^^^^^^^^^^^^

error: an output is overwritten with a marker before each call; to give it values, make it "in-out"
  --> kernel.toml:10:70
   |
10 |     { name = "y", type = "f32", length = "n", intent = "out", fill = 1 },
   |                                                                      ^

error: `align` is a power of two up to 4096
  --> kernel.toml:10:71
   |
10 |     { name = "y", type = "f32", length = "n", intent = "out", align = 3 },
   |                                                                       ^
"#]],
    );
}

#[test]
fn the_last_words_of_a_function_that_crashes_hold_no_value_of_its_variables() {
    let sandbox = Sandbox::new();
    let source = "#include <stdio.h>\n#include <stdlib.h>\nvoid k(void) { fputs(getenv(\"KEY\"), stderr); abort(); }";
    sandbox.write("k.c", source);
    let function = "build = ['cc', '-shared', '-fPIC', 'k.c', '-o', '{out}/k.so']\nsymbol = 'k'\narguments = []";
    sandbox.write("kernel.toml", format!("parameters.v = [1]\n[function]\n{function}\nenv.KEY = 'hunter2'"));
    let output = sandbox.command(TUNE).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let told = String::from_utf8(output.stderr).unwrap() + &sandbox.read("out/journal.jsonl");
    assert!(told.contains("$KEY") && !told.contains("hunter2"), "{told}");
    for command in ["bench", "verify", "profile"] {
        let output = sandbox.command(&format!("{command} kernel.toml")).output().unwrap();
        let told = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(told.contains("$KEY") && !told.contains("hunter2"), "{told}");
    }
}
