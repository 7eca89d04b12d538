//! Parameters in a function's environment, in its arrays' lengths, and in the number of a command's arguments.

use crate::Sandbox;
use crate::snapshot::{assert_text, lines_with, str};

const TUNE: &str = "tune kernel.toml --out out --budget 10m --strategy exhaustive";

fn with_modes(modes: &[&str], rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.c", include_str!("../fixtures/environment.c"));
    let letters = modes.iter().map(|mode| format!("{} if mode == '{mode}' else ", mode.as_bytes()[0]));
    let file = format!(
        r#"parameters.mode = {modes:?}
        problem.n = 10
        awkward = [{{ n = 11 }}]
        [function]
        build = ["sh", "-c", "test -z \"$MODE\" && cc -shared -fPIC k.c -o \"$0/k.so\"", "{{out}}"]
        symbol = "answer"
        returns = "int"
        env = {{ MODE = "{{mode}}", KEY = "hunter2-{{mode}}" }}
        arguments = [
            {{ name = "y", type = "long", length = "n", intent = "out" }},
            {{ type = "long", value = "n" }},
            {{ type = "int", value = "{}0" }},
        ]
        {rest}"#,
        letters.collect::<String>()
    );
    sandbox.write("kernel.toml", file);
    sandbox
}

/// The exit status of a command, and all that it printed.
fn told(sandbox: &Sandbox, arguments: &str) -> (Option<i32>, String) {
    let output = sandbox.command(arguments).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// The processes that loaded the library and have not ended.
#[cfg(target_os = "linux")]
fn living(sandbox: &Sandbox) -> Vec<String> {
    let loaded = sandbox.read("loaded");
    loaded.lines().flat_map(|line| line.split(' ').next()).filter(|pid| !crate::is_gone(pid)).map(Into::into).collect()
}

#[test]
fn each_environment_has_its_own_process_and_must_give_the_defaults_answer() {
    let sandbox = with_modes(&["slow", "fast", "wrong", "crash", "hang"], "timeout = '2s'");
    let result = &sandbox.json(TUNE)["results"][0];
    assert_eq!((&result["config"]["mode"], &result["check"]), (&"fast".into(), &"verified".into()));
    sandbox.assert_trials(
        "mode",
        str![[r#"
crash [crashed] the worker ended with signal: 6 (SIGABRT)
$KEY
fast [ok]
hang [timed_out] no answer in [..], which is far behind the best or past `timeout`
slow [ok]
wrong [wrong] y[0] is 1, not 0 (10 elements of 10)
"#]],
    );
    assert!(!sandbox.read("out/report.md").contains("the same variant"));
    #[cfg(target_os = "linux")]
    assert_eq!(living(&sandbox), [""; 0]);
}

#[test]
fn an_environment_must_also_give_the_defaults_answer_on_awkward_sizes() {
    let sandbox = with_modes(&["slow", "odd"], "");
    sandbox.json(TUNE);
    sandbox.assert_trials(
        "mode",
        str![[r#"
odd [wrong] with n=11: y[0] is 1, not 0 (11 elements of 11)
slow [ok]
"#]],
    );
}

#[test]
fn every_command_runs_a_variant_in_its_environment() {
    let sandbox = with_modes(&["slow", "fast", "wrong", "odd"], "");
    for place in ["", " --foreground"] {
        let verify =
            format!("verify kernel.toml --config mode=wrong --config mode=odd --config mode=fast --runs 2{place}");
        assert_text(
            lines_with(told(&sandbox, &verify).1, "FAILED"),
            str![[r#"
FAILED mode=wrong, on n=10
FAILED mode=odd, on n=11
"#]],
        );
    }
    sandbox.json("bench kernel.toml --config mode=fast");
    assert!(sandbox.failure("bench kernel.toml --config mode=wrong").contains("y[0] is 1, not 0"));
    sandbox.json("profile kernel.toml --config default --config mode=fast --time 50ms --with env --out profile");
    sandbox.write(
        "modes.toml",
        "question = 'Which?'\nkernel = 'kernel.toml'\n[factors]\nmode = ['slow', 'fast', 'wrong']",
    );
    sandbox.json("experiment modes.toml --out out --budget 10m");
    sandbox.assert_trials(
        "mode",
        str![[r#"
fast [ok]
slow [ok]
wrong [wrong] y[0] is 1, not 0 (10 elements of 10)
"#]],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn few_workers_wait_and_they_are_paused_and_end_with_the_tuner() {
    let modes: Vec<_> = (0..12).map(|number| format!("slow{number}")).chain(["hang".into()]).collect();
    let sandbox = with_modes(&modes.iter().map(String::as_str).collect::<Vec<_>>(), "");
    let mut tuner = sandbox.command(TUNE).stderr(std::process::Stdio::null()).spawn().unwrap();
    crate::wait_for(|| sandbox.path("hanging").exists());
    let workers = living(&sandbox);
    let is_paused = |pid: &&String| std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T");
    assert_eq!(workers.len(), 9);
    assert_eq!(workers.iter().filter(is_paused).count(), workers.len() - 1);
    tuner.kill().and_then(|()| tuner.wait()).unwrap();
    crate::wait_for(|| living(&sandbox).is_empty());
}

const PADDED: &str = r#"parameters.block = [4, 7, 16, 13, 0, -1, 2.5, 1e15]
problem.n = 100
awkward = [{ n = 5 }]
[function]
build = ["cc", "-shared", "-fPIC", "k.c", "-o", "{out}/k.so"]
symbol = "twice"
returns = "long"
arguments = [
    { name = "y", type = "long", length = "n + -n % block", used = "n", intent = "out" },
    { name = "x", type = "long", length = "n + -n % block", used = "n" },
    { name = "bias", type = "long", length = "block" },
    { name = "tile", type = "long", length = "block", intent = "scratch" },
    { type = "long", value = "n" },
    { type = "long", value = "block" },
]
"#;

fn padded(file: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let source = "long twice(long *y, const long *x, const long *bias, long *tile, long n, long block) {
        long sum = 0;
        for (volatile int i = 0; i < 1000; i++) continue;
        for (long at = 0; at < n; at += block) {
            for (long i = 0; i < block; i++) sum += tile[i] = x[at + i];
            for (long i = 0; i < block; i++) y[at + i] = 2 * tile[i] + bias[3];
        }
        if (block == 13) tile[block] = 0;
        return sum;
    }";
    sandbox.write("k.c", source);
    sandbox.write("kernel.toml", file);
    sandbox
}

#[test]
fn a_length_follows_its_variant_and_a_bad_one_is_a_row() {
    let sandbox = padded(PADDED);
    assert_eq!(sandbox.json(TUNE)["results"][0]["check"], "verified");
    sandbox.assert_trials(
        "block",
        str![[r#"
-1 [build_failed] expected a whole number of at least 0, found -1; for whole-number division write `//`
  --> kernel.toml:11:46
...
0 [build_failed] division by zero
...
1000000000000000.0 [build_failed] [..]
...
13 [crashed] the worker ended with signal: [..]
...
16 [ok]
2.5 [build_failed] expected a whole number of at least 0, found 2.5; for whole-number division write `//`
...
4 [ok]
7 [ok]
"#]],
    );
    let (status, verified) = told(&sandbox, "verify kernel.toml --config block=16 --config block=13 --config block=-1");
    assert_eq!(status, Some(1));
    assert_text(
        lines_with(verified, "FAILED"),
        str![[r#"
FAILED block=13, on n=100
FAILED block=-1, on n=100
"#]],
    );
    sandbox.json("verify kernel.toml --config block=16 --dump dump");
    assert_eq!(sandbox.read_npy("dump/actual-y.npy"), sandbox.read_npy("dump/expected-y.npy"));
    let (_, input) = sandbox.read_npy("dump/input-x.npy");
    assert_eq!(input[8 * 100..], [0; 8 * 12]);
}

#[test]
fn an_output_whose_length_varies_must_say_what_is_compared() {
    let messages = [
        (r#", used = "n", intent"#, ", intent"),
        (r#"used = "n", intent"#, r#"used = "block", intent"#),
        (r#""n + -n % block", used = "n" }"#, r#""n", used = "n + 1" }"#),
    ]
    .map(|(from, to)| padded(&PADDED.replace(from, to)).refusal(TUNE));
    assert_text(
        lines_with(messages.concat(), "error"),
        str![[r#"
error: outputs of different lengths cannot be compared; say how many elements at its start are the answer, as in `used = "n"`
error: unknown variable `block`; expected one of cpus, n, thread_counts
error: `used` cannot be more than `length`
"#]],
    );
    let short = padded(&PADDED.replace("n + -n % block", "n + 4 - block"));
    assert!(short.failure("bench kernel.toml --config block=7").contains("y has 97 elements, and 100 are used"));
}

#[test]
fn a_starred_value_gives_any_number_of_arguments() {
    let sandbox = Sandbox::new();
    let file = r#"name = "stars"
        parameters.flags = ["", "-a", "-a 'b c'"]
        parameters.wide = [false, true]
        constraints = ["wide == (flags == '-a')"]
        [command]
        build = ["{*'env A=1' if wide else ''}", "touch", "{*['']}", "{out}/built"]
        run = ["{*['sh', 'run.sh']}", "{*flags}", "{*['', 'wide.txt'] if wide else []}"]"#;
    sandbox.write("kernel.toml", file);
    sandbox.write("run.sh", "sleep 0.02; exit $#");
    sandbox.write("wide.txt", "before");
    let (status, printed) = told(&sandbox, TUNE);
    assert!(status == Some(0) && !printed.contains("the same variant"), "{printed}");
    sandbox.assert_trials(
        "flags",
        str![[r#"
 [ok]
'-a 'b c' [crashed] the command ended with exit status: 2
$ sh run.sh -a 'b c'
'-a [crashed] the command ended with exit status: 3
$ sh run.sh -a '' wide.txt
"#]],
    );
    sandbox.json("cache export --kernel stars");
    sandbox.write("wide.txt", "after");
    assert!(sandbox.failure("cache export --kernel stars").contains("wide.txt"));
}

#[test]
fn text_that_is_used_as_a_number_is_shown_where_it_was_written() {
    let message = |size: &str, top: &str, function: &str| {
        let sandbox = Sandbox::new();
        sandbox.write("k.c", "void k(void) {}");
        let build = "build = ['cc', '-shared', 'k.c', '-o', '{out}/k.so']\nsymbol = 'k'";
        let file = format!("problem.n = {size:?}\nparameters.v = [1, 2]\n{top}\n[function]\n{build}\n{function}");
        sandbox.write("kernel.toml", file);
        told(&sandbox, TUNE).1
    };
    assert_text(
        message("72*1024*64", "", "arguments = [{ type = 'f32', length = 'n' }]"),
        str![[r#"
error: `n` is text, but is used as a number; write 4718592 here, without quotes
 --> kernel.toml:1:13
  |
1 | problem.n = "72*1024*64"
  |             ^^^^^^^^^^^^
expected a number, found the text "72*1024*64"
 --> kernel.toml:7:39
  |
7 | arguments = [{ type = 'f32', length = 'n' }]
  |                                       ^^^
"#]],
    );
    let uses = [
        ("", "arguments = [{ type = 'f32', length = 'n + n' }]"),
        ("", "arguments = [{ type = 'f32', length = '4 * n' }]"),
        ("", "arguments = [{ type = 'int', value = 'n' }]"),
        ("", "build_env.N = '{n // v}'"),
        ("work.bytes = 'n'", ""),
        ("constraints = ['v < n']", ""),
        ("parameters.w = 'range(n)'", ""),
        ("default.v = 'n'", ""),
    ];
    for (top, function) in uses {
        let message = message("2*3", top, function);
        assert!(message.contains("write 6 here") && message.contains("kernel.toml:1:"), "{message}");
    }
    assert!(message("four", "work.bytes = 'n'", "").contains("write a number here"));
}
