use crate::Sandbox;
use crate::snapshot::{assert_text, str};

#[test]
fn bad_input_is_refused_with_its_cause_before_anything_is_written() {
    let sandbox = Sandbox::new();
    sandbox.write("text.npy", "not an array");
    sandbox.write_npy("4d.npy", "{'descr': '|u1', 'fortran_order': False, 'shape': (1, 1, 1, 1)}", &[0]);
    sandbox.write_npy("empty.npy", "{'descr': '|u1', 'fortran_order': False, 'shape': (0, 4)}", &[]);
    sandbox.write("name.toml", "[parameters]\nblock = [64]\nunrol = [1, 2]\n");
    sandbox.write("value.toml", "[parameters]\nunroll = [1, 3]\n");
    sandbox.write("syntax.toml", "[parameters\n");
    sandbox.write("void.toml", "constraints = ['unroll > 2']\n[parameters]\nunroll = [1, 2]\n");
    sandbox.assert_refusals(str![[r#"
$ autotune gauss3d --budgt 1m
error: unexpected argument '--budgt' found

  tip: a similar argument exists: '--budget'

$ autotune gauss3d --budget soon
error: invalid value 'soon' for '--budget <TIME>': this must be a time above zero, such as 90s, 10m, 1.5h or 1h30m

$ autotune gauss3d --budget -1m
error: invalid value '-1m' for '--budget <TIME>': this must be a time above zero, such as 90s, 10m, 1.5h or 1h30m

$ autotune gauss3d --shape 4x0x4
error: invalid value '4x0x4' for '--shape <ZxYxX>': `0` is not a length of at least 1; write a shape as 457x432x432

$ autotune gauss3d --shape 4x4 --layout K
error: invalid value 'K' for '--layout <ORDER>': the layout is C or F, not `K`

$ autotune gauss3d --shape 9999999x9999999x9999999
error: shape 9999999x9999999x9999999 has more voxels than memory can address

$ autotune gauss3d --sigma -1
error: sigma must be a finite number of at least 0, not -1

$ autotune gauss3d --sigma nan
error: invalid value 'nan' for '--sigma <S>': `nan` is not a finite number, such as 1500 or 1.5

$ autotune gauss3d --shape 4x4x4 --sigma 1,2
error: sigma has 2 values, and the shape has 3 axes

$ autotune gauss3d --mode reflcet
error: invalid value 'reflcet' for '--mode <MODE>': unknown mode `reflcet`; did you mean `reflect`?

$ autotune gauss3d --dtype c64
error: invalid value 'c64' for '--dtype <TYPE>': unknown type `c64`; did you mean `i64`?

$ autotune gauss3d --strategy best
error: invalid value 'best' for '--strategy <NAME>': unknown strategy `best`; expected one of auto, model, genetic, local, random, exhaustive

$ autotune gauss3d --resume
error: the following required arguments were not provided:
  --out <DIR>

$ autotune gauss3d --input missing.npy
error: cannot read missing.npy: [OS ERROR]

$ autotune gauss3d --input text.npy
error: cannot read text.npy: it is not a .npy file

$ autotune conv3d --input 4d.npy --taps 1x1x1x1
error: the shape has 4 axes, and conv3d takes 1 to 3

$ autotune gauss3d --input empty.npy
error: shape 0x4 is empty, so there is nothing to time

$ autotune gauss3d --space missing.toml
error: cannot read missing.toml: [OS ERROR]

$ autotune gauss3d --space name.toml
error: gauss3d has no parameter `unrol`; did you mean `unroll`?
 --> name.toml:3:10
  |
3 | unrol = [1, 2]
  |          ^

$ autotune gauss3d --space value.toml
error: `unroll` must be one of [1, 2, 4, 8, 16], not `3`
 --> value.toml:2:14
  |
2 | unroll = [1, 3]
  |              ^

$ autotune gauss3d --space syntax.toml
error: unclosed table, expected `]`
 --> syntax.toml:1:12
  |
1 | [parameters
  |            ^

$ autotune gauss3d --space void.toml
error: no configuration meets this constraint
 --> void.toml:1:16
  |
1 | constraints = ['unroll > 2']
  |                ^^^^^^^^^^^^

$ autotune gauss3d --cache text.npy/cache
error: cannot write the cache at text.npy/cache: [OS ERROR]; name another folder as the cache, for example with AUTOTUNE_CACHE

$ autotune bench gauss3d
error: name a volume with --input, or its size with --shape

$ autotune bench gauss3d --shape 4x4x4 --config threds=2
error: gauss3d has no parameter `threds`; did you mean `threads`?

$ autotune run gauss3d --shape 4x4x4 --output out.npy
error: say how much to smooth with --sigma

$ autotune run gauss3d --shape 4x4x4 --sigma 1 --output no/out.npy
error: cannot write no/out.npy: [..]

$ autotune report .
error: cannot read ./journal.jsonl: [OS ERROR]; give the folder that a tuning or an experiment wrote
"#]]);
    assert!(!["reports", "cache", "out.npy"].iter().any(|name| sandbox.path(name).exists()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_volume_too_large_for_memory_is_refused() {
    Sandbox::new().assert_refusals(str![[r#"
$ autotune gauss3d --shape 50000x50000x50000 --sigma 1
error: a volume of 50000x50000x50000 needs 1430511475 MiB of memory, and [..] MiB are available

$ autotune bench gauss3d --shape 50000x50000x50000 --sigma 1
error: a volume of 50000x50000x50000 needs 1430511475 MiB of memory, and [..] MiB are available

$ autotune run gauss3d --output out.npy --shape 50000x50000x50000 --sigma 1
error: a volume of 50000x50000x50000 needs 953674317 MiB of memory, and [..] MiB are available
"#]]);
}

#[test]
fn a_folder_with_someone_elses_report_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("out/report.md", "mine");
    assert_text(
        sandbox.refusal("gauss3d --out out --resume"),
        str!["error: out already holds a report.md; choose another folder with --out"],
    );
    assert_eq!(sandbox.read("out/report.md"), "mine");
}
