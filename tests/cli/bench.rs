//! `autotune bench` on a kernel file.

use crate::functions::{TWICE, with_faults};
use crate::snapshot::{assert_text, str};

#[test]
fn a_kernel_file_is_timed_with_what_a_program_would_load_or_what_is_asked_for() {
    let sandbox = with_faults(&["none", "half"], TWICE);
    let source = |arguments: &str| {
        let timed = sandbox.json(&format!("bench kernel.toml {arguments}"));
        assert!(timed["median_ms"].as_f64() > Some(0.0), "{timed}");
        assert_eq!([&timed["config"]["fault"], &timed["check"]], ["none", "verified"]);
        timed["source"].clone()
    };
    assert_eq!([source("--set n=2000"), source("--config fault=none")], ["default", "given"]);
    assert_text(
        sandbox.refusal("bench kernel.toml --config tuned"),
        str!["error: the cache has no up-to-date entry for kernel n=1000; tune it first"],
    );
    sandbox.json("tune kernel.toml --budget 5m");
    assert_eq!(source("--config tuned"), "tuned");
}

#[test]
fn a_wrong_variant_gets_no_time() {
    assert_text(
        with_faults(&["none", "half"], TWICE).failure("bench kernel.toml --config fault=half"),
        str![[r#"
error: [fault=half] failed; see `autotune verify`
wrong: y[500] was not written, [..] (500 elements of 1,000)
"#]],
    );
}

#[test]
fn under_a_cap_on_threads_tuned_means_the_fresh_entry_for_that_cap() {
    let sandbox = crate::Sandbox::new();
    let kernel = "name = 'k'\nparameters.v = [9, 1]\ncommand = { run = ['echo', 'ms={v}'], metric = 'ms=(.*)' }";
    let capped = |arguments: &str| {
        let mut command = sandbox.command(arguments);
        command.env("AUTOTUNE_CPUS", "4").env("AUTOTUNE_THREADS", "1").output().unwrap().status.code()
    };
    sandbox.write("kernel.toml", kernel);
    crate::sandbox::json(sandbox.command("tune kernel.toml").env("AUTOTUNE_CPUS", "4"));
    sandbox.write("kernel.toml", format!("revision = '2'\n{kernel}"));
    assert_eq!(capped("bench kernel.toml --config tuned"), Some(2));
    assert_eq!([capped("tune kernel.toml"), capped("bench kernel.toml --config tuned")], [Some(0); 2]);
}

#[test]
fn a_variant_that_hangs_is_ended() {
    let sandbox = crate::Sandbox::new();
    sandbox.write("kernel.toml", "parameters.v = [600]\ncommand.run = ['sleep', '{v}']");
    assert_text(
        sandbox.failure("bench kernel.toml --timeout 2s"),
        str![[r#"
error: [v=600] failed; see `autotune verify`
timed_out: no answer in 2.0 s; allow more with --timeout
"#]],
    );
}

#[test]
fn a_time_that_tuning_would_turn_away_is_not_given() {
    let sandbox = crate::Sandbox::new();
    let work = "work = { bytes = 1e9, peak_bytes_per_second = 1e9 }";
    let run = "['sh', '-c', 'echo ms={v} 7; [ {v} != 900 ]']";
    let command = format!("command = {{ run = {run}, metric = 'ms=([^ ]*)', answer = '7$' }}");
    sandbox.write("fast.toml", format!("parameters.v = [800, 1]\n{work}\n{command}"));
    assert_text(
        sandbox.failure("bench fast.toml --config v=1"),
        str!["error: [v=1] is implausible: 1.00 ms is over 4 times as fast as the peak bandwidth allows, [..]"],
    );
    sandbox.write("broken.toml", format!("parameters.v = [900, 800]\n{command}"));
    assert_text(
        sandbox.failure("bench broken.toml --config v=800"),
        str!["error: [v=900] failed; see `autotune verify`\n..."],
    );
}

#[test]
fn json_may_come_before_the_kernel_and_other_mistakes_there_are_named() {
    let sandbox = crate::Sandbox::new();
    assert!(sandbox.printed("run --json reduce --len 1").starts_with('{'));
    sandbox.assert_refusals(str![[r#"
$ autotune bench gaus3d --shape 8
error: invalid value 'gaus3d' for '[KERNEL.toml]': it is neither a file nor a built-in kernel; did you mean `gauss3d`?

$ autotune bench --config default gauss3d --shape 8
error: name one kernel, and put the flags after `gauss3d`

$ autotune slurm --dry-run --shape=8 -- gauss3d
error: --shape=8 is a flag of the tuning command, which comes after --
"#]]);
}
