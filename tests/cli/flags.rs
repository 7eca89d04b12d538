//! No flag is accepted and ignored, and the shells are told of those that there are.

use crate::Sandbox;
use crate::snapshot::{assert_text, str};

#[test]
fn a_flag_that_would_do_nothing_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.json("init");
    sandbox.assert_refusals(str![[r#"
$ autotune space kernel.toml --cache c
error: unexpected argument '--cache' found

  tip: to pass '--cache' as a value, use '-- --cache'

$ autotune verify reduce --len 9 --seed 1
error: the following required arguments were not provided:
  --sample <N>

$ autotune verify reduce --len 9 --all --seed 1
error: the argument '--all' cannot be used with '--seed <N>'

$ autotune verify reduce --len 9 --space s.toml
error: the following required arguments were not provided:
  <--sample <N>|--all>

$ autotune verify reduce --len 9 --allow-rounding
error: unexpected argument '--allow-rounding' found

  tip: a similar argument exists: '--all'

$ autotune verify reduce --len 9 --foreground --timeout 1s
error: the argument '--foreground' cannot be used with '--timeout <TIME>'

$ autotune verify --config unroll=2 reduce
error: name one kernel, and put the flags after `reduce`

$ autotune verify kernel.toml --foreground --json
error: in the foreground, what your kernel prints would spoil the JSON; leave out --json

$ autotune profile kernel.toml --problem 2
error: --case and --problem are for an experiment; use --config and --set

$ autotune cache show --sigma 3
error: name a volume with --input, or its size with --shape

$ autotune cache show reduce --op max
error: name an array with --input, or its length with --len

$ autotune cache show --shape 4 reduce --len 4
error: name one kernel, and put its problem after it

$ autotune cache show mine --device cuda
error: --device and the flags of a problem are for a built-in kernel; give the sizes of `mine` with --set

$ autotune cache export --kernel k --prefix K_
error: --prefix is for the names of --format env, c-header or cmake

$ autotune slurm --cache a -- reduce --cache b
error: --cache is given both before and after --; give it once
"#]]);
}

#[test]
fn several_values_for_one_name_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.json("init");
    // Tuning takes a list, but only from a repeated `--set`.
    assert!(sandbox.refusal("tune kernel.toml --set n=128,256").contains("`128,256` is ambiguous"));
    for command in ["verify", "profile"] {
        let messages = ["--set n=128,256", "--set n=64,128,256", "--set n=64 --set n=256", "--set n=64,n=256"]
            .map(|sizes| sandbox.refusal(&format!("{command} kernel.toml {sizes}")));
        assert_text(
            messages.concat(),
            str![[r#"
error: n: `128,256` is ambiguous, as it may be several numbers; write one, as in 65536, 65_536 or 1.5
error: n: `64,128,256` is ambiguous, as it may be several numbers; write one, as in 65536, 65_536 or 1.5
error: `n` is set twice, to 64 and to 256; give one value
error: invalid value 'n=64,n=256' for '--set <NAME=VALUE>': `n` is set twice, to 64 and to 256; give one value
"#]],
        );
    }
    sandbox.assert_refusals(str![[r#"
$ autotune cache show k --set n=1 --set n=2
error: `n` is set twice, to 1 and to 2; give one value

$ autotune cache export --kernel k --set n=1 --set n=2
error: `n` is set twice, to 1 and to 2; give one value

$ autotune verify kernel.toml --config unroll=1,unroll=2
error: `unroll` is set twice, to 1 and to 2; give one value

$ autotune reduce --len 128,256
error: invalid value '128,256' for '--len <N>': `128,256` is ambiguous, as it may be several numbers; write one, as in 65536, 65_536 or 1.5

$ autotune reduce --len 128 --len 256
error: the argument '--len <N>' cannot be used multiple times

$ autotune gauss3d --truncate 2,4
error: invalid value '2,4' for '--truncate <T>': `2,4` is ambiguous, as it may be several numbers; write one, as in 65536, 65_536 or 1.5
"#]]);
}

#[test]
fn a_likely_mistake_gets_its_remedy() {
    let sandbox = Sandbox::new();
    sandbox.write("experiment.toml", "question = '?'");
    sandbox.assert_refusals(str![[r#"
$ autotune tune experiment.toml
error: experiment.toml is not a kernel file; run it with `autotune experiment`

$ autotune verify experiment.toml
error: experiment.toml is not a kernel file; run it with `autotune experiment`

$ autotune verify gaus3d
error: invalid value 'gaus3d' for '[KERNEL.toml]': it is neither a file nor a built-in kernel; did you mean `gauss3d`?

$ autotune gauss3d --device gpu
error: invalid value 'gpu' for '--device <DEVICE>': a device is cpu or cuda

$ autotune bench reduce --len 9 --config tuned
error: the cache has no up-to-date entry for sum of 9 f32; tune it first

$ autotune report nowhere
error: cannot read nowhere/journal.jsonl: [OS ERROR]; give the folder that a tuning or an experiment wrote
"#]]);
}

#[test]
fn completions_have_the_commands_and_values_and_nothing_internal() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = sandbox.printed(&format!("completions {shell}"));
        let has = |wanted: &&str| script.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == *wanted);
        assert!(["gauss3d", "budget", "require"].iter().all(has), "{shell}");
        assert!(shell == "powershell" || ["mirror", "genetic", "i16"].iter().all(has), "{shell}");
        assert!(!["worker", "steady", "sbatch"].iter().any(has), "{shell}");
    }
}

#[test]
fn numpys_names_of_types_are_taken() {
    let sandbox = Sandbox::new();
    let value = |dtype: &str| sandbox.json(&format!("run reduce --len 9 --dtype {dtype}"))["value"].clone();
    assert_eq!([value("Float64"), value("int32")], [value("f64"), value("i32")]);
}
