use crate::Sandbox;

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
    for (arguments, causes) in [
        ("gauss3d --budgt 1m", &["--budget"][..]),
        ("gauss3d --budget soon", &["90s, 10m, 1.5h"]),
        ("gauss3d --budget -1m", &["above zero"]),
        ("gauss3d --shape 4x0x4", &["`0` is not a length"]),
        ("gauss3d --shape 4x4x4x4", &["4 axes"]),
        ("gauss3d --shape 9999999x9999999x9999999", &["more voxels than memory"]),
        ("gauss3d --sigma -1", &["sigma must be"]),
        ("gauss3d --sigma nan", &["not a finite number"]),
        ("gauss3d --shape 4x4x4 --sigma 1,2", &["sigma has 2 values"]),
        ("gauss3d --mode reflcet", &["did you mean `reflect`?"]),
        ("gauss3d --dtype c64", &["unknown type `c64`"]),
        ("gauss3d --strategy best", &["local, random, exhaustive"]),
        ("gauss3d --resume", &["--out"]),
        ("gauss3d --input missing.npy", &["missing.npy"]),
        ("gauss3d --input text.npy", &["text.npy"]),
        ("gauss3d --input 4d.npy", &["4 axes"]),
        ("gauss3d --input empty.npy", &["is empty"]),
        ("gauss3d --space missing.toml", &["missing.toml"]),
        ("gauss3d --space name.toml", &["name.toml:3", "did you mean `unroll`?"]),
        ("gauss3d --space value.toml", &["value.toml:2", "`unroll` must be one of"]),
        ("gauss3d --space syntax.toml", &["syntax.toml:1"]),
        ("gauss3d --space void.toml", &["void.toml:1", "unroll > 2"]),
        ("gauss3d --cache text.npy/cache", &["cannot write the cache", "--cache"]),
        ("bench gauss3d", &["--shape"]),
        ("bench gauss3d --shape 4x4x4 --config threds=2", &["did you mean `threads`?"]),
        ("run gauss3d --shape 4x4x4 --output out.npy", &["--sigma"]),
        ("run gauss3d --shape 4x4x4 --sigma 1 --output no/out.npy", &["cannot write no"]),
        ("report .", &["journal.jsonl"]),
    ] {
        let message = sandbox.refusal(arguments);
        assert!(causes.iter().all(|cause| message.contains(cause)), "{arguments}: {message}");
        assert_eq!(message.matches("error:").count(), 1, "{message}");
    }
    assert!(!["reports", "cache", "out.npy"].iter().any(|name| sandbox.path(name).exists()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_volume_too_large_for_memory_is_refused() {
    for command in ["gauss3d", "bench gauss3d", "run gauss3d --output out.npy"] {
        let message = Sandbox::new().refusal(&format!("{command} --shape 50000x50000x50000 --sigma 1"));
        assert!(message.contains("MiB of memory"), "{message}");
    }
}

#[test]
fn a_folder_with_someone_elses_report_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("out/report.md", "mine");
    assert!(sandbox.refusal("gauss3d --out out --resume").contains("already holds a report.md"));
    assert_eq!(sandbox.read("out/report.md"), "mine");
}
