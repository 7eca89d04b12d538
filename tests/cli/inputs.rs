//! Files as Windows saves them, files of other formats, and what a function finds around it.

use crate::Sandbox;
#[cfg(unix)]
use crate::snapshot::lines_with;
use crate::snapshot::{assert_text, str};

/// As Windows PowerShell's `>` writes it.
fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_kind_of_file_is_read_in_utf16_and_refused_in_an_old_code_page() {
    let sandbox = Sandbox::new();
    let t1 = r#"{"ConfigurationSpace": {"TuningParameters": [{"Name": "é", "Values": [1, 2]}]}}"#;
    let messages = [
        ("space", "[parameters]\na = ['é', 'b']\n", "/valid", 2.0),
        ("space", t1, "/valid", 2.0),
        ("replay --strategy exhaustive --evals 1", "Été\nn;time_ms\n1;5\n2;2,5\n", "/fraction_of_optimum/1", 0.5),
        ("cache import", r#"{"format": "autotune-export", "version": 1, "machines": [], "é": 1}"#, "/added", 0.0),
    ]
    .map(|(command, text, field, value)| {
        let command = format!("{command} données");
        sandbox.write("données", utf16(text));
        assert_eq!(sandbox.json(&command).pointer(field).unwrap().as_f64(), Some(value), "{text}");
        sandbox.write("données", text.chars().map(|letter| letter as u8).collect::<Vec<_>>());
        sandbox.refusal(&command)
    });
    assert_text(
        messages.concat(),
        str![[r#"
error: données is not UTF-8 text, from line 2 on; save it as UTF-8
error: données is not UTF-8 text, from line 1 on; save it as UTF-8
error: données is not UTF-8 text, from line 1 on; save it as UTF-8
error: données is not a cache file: it is not UTF-8 text, from line 1 on; save it as UTF-8; nothing was imported
"#]],
    );
}

#[test]
fn the_filter_never_writes_npy_under_another_formats_name_or_over_its_contents() {
    let sandbox = Sandbox::new();
    let run = |output: &str| format!("run gauss3d --shape 4x4 --sigma 1 --output {output}");
    let messages = ["scan.tif", "scan", "scan.npy"].map(|name| {
        sandbox.write(name, "II*\0 a TIFF");
        let message = sandbox.refusal(&run(name));
        assert_eq!(sandbox.read(name), "II*\0 a TIFF");
        message
    });
    assert_text(
        messages.concat(),
        str![[r#"
error: cannot write scan.tif: the result is a .npy file. Write scan.npy and convert that; for a TIFF, in Python: tifffile.imwrite("scan.tif", numpy.load("scan.npy"))
error: cannot write scan: the result is a .npy file, and the file there is not one. Remove it, or name another
error: cannot write scan.npy: the result is a .npy file, and the file there is not one. Remove it, or name another
"#]],
    );
    let names = ["new.tif", "new.nii.gz", "new.npz"];
    assert_text(
        names.map(|name| sandbox.refusal(&run(name))).concat(),
        str![[r#"
error: cannot write new.tif: the result is a .npy file. Write new.npy and convert that; for a TIFF, in Python: tifffile.imwrite("new.tif", numpy.load("new.npy"))
error: cannot write new.nii.gz: the result is a .npy file. Write new.nii.npy and convert that; for a TIFF, in Python: tifffile.imwrite("new.nii.tif", numpy.load("new.nii.npy"))
error: cannot write new.npz: the result is a .npy file. Write new.npy and convert that; for a TIFF, in Python: tifffile.imwrite("new.tif", numpy.load("new.npy"))
"#]],
    );
    assert_eq!(names.map(|name| sandbox.path(name).exists()), [false; 3]);
    sandbox.write("empty.npy", "");
    for name in ["empty.npy", "plain", "plain", "LOUD.NPY"] {
        sandbox.json(&run(name));
        assert_eq!(sandbox.read_npy(name).1.len(), 64);
    }
}

#[cfg(unix)]
#[test]
fn a_commands_output_and_answer_file_are_read_in_utf16_and_its_size_in_shorthand() {
    let sandbox = Sandbox::new();
    let kernel = r#"parameters.v = ["plain", "close", "far"]
        problem.n = 1e3
        [command]
        run = ["sh", "-c", """
            cp {v} answer
            cat {n}.ms"""]
        metric = '^ms=(.*)$'
        answer_file = "answer""#;
    sandbox.write("kernel.toml", utf16(kernel));
    sandbox.write("1000.ms", utf16("ms=1.5\n"));
    sandbox.write("plain", "\u{feff}1.0 é\n");
    sandbox.write("close", utf16("1.0000001 é\n"));
    sandbox.write("far", utf16("1.1 é\n"));
    assert_eq!(sandbox.json("tune kernel.toml --out out --budget 10m")["results"][0]["median_ms"], 1.5);
    sandbox.assert_trials(
        "v",
        str![[r#"
close [ok]
far [wrong] the command gave an answer that at word 1 is 1.1, not 1.0
$ sh -c '            cp far answer
            cat 1000.ms'
ms=1.5
plain [ok]
"#]],
    );
}

#[cfg(unix)]
#[test]
fn a_function_finds_its_environment_and_a_crash_is_blamed_on_whoever_crashed() {
    let sandbox = Sandbox::new();
    let source = "#include <stdlib.h>\nint size(void) { return atoi(getenv(\"SIZE\")); }
        int one(void) { return 1; }\nint crash(void) { abort(); }";
    sandbox.write("k.c", source);
    let failure = |symbol: &str, reference: &str, size: &str| {
        let build = "['cc', '-shared', '-fPIC', 'k.c', '-o', '{out}/k.so']";
        let function = format!("symbol = '{symbol}'\nreference = '{reference}'\nenv.SIZE = '{size}'\nbuild = {build}");
        sandbox
            .write("kernel.toml", format!("parameters.v = 1\nproblem.n = 7\n[function]\nreturns = 'int'\n{function}"));
        let output = sandbox.command("tune kernel.toml --budget 10m").output().unwrap();
        assert!(!output.status.success());
        lines_with(String::from_utf8(output.stderr).unwrap(), "error:")
    };
    assert_text(
        failure("size", "one", "{n}"),
        str!["error: the default configuration failed on n=7 (wrong): the value returned is 7, not 1"],
    );
    assert_text(
        failure("size", "one", "{out}"),
        str!["error: `SIZE` cannot depend on `out`, since builds share a process; for that, tune a [command]"],
    );
    assert_text(
        failure("one", "crash", ""),
        str![
            "error: the default configuration failed on n=7 (crashed): the reference: the worker ended with signal: 6 (SIGABRT)"
        ],
    );
    assert_text(
        failure("crash", "one", ""),
        str!["error: the default configuration failed on n=7 (crashed): the worker ended with signal: 6 (SIGABRT)"],
    );
}

#[cfg(unix)]
#[test]
fn text_that_looks_like_a_size_stays_text_and_a_parameter_may_be_named_like_a_column() {
    let sandbox = Sandbox::new();
    let kernel = "parameters.status = [1]\nproblem = { screen = '4k', n = '4Ki' }
        command = { run = ['echo', 'ms={status}'], metric = 'ms=(.*)' }";
    sandbox.write("kernel.toml", kernel);
    let problem = &sandbox.json("tune kernel.toml --out out")["results"][0]["problem"];
    assert_eq!(*problem, serde_json::json!({ "screen": "4k", "n": 4096 }));
    assert!(sandbox.read("out/trials.csv").starts_with("problem,trial,parameter.status,median_ms,"));
}
