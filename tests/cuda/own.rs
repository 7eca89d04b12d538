//! Kernel files with a `[cuda]` table.

use autotune::cuda::Device;
use autotune::{Config, Lookup, Source};

use crate::sandbox::json;
use crate::snapshot::{assert_text, lines_with, str};
use crate::{Sandbox, error_of};

const FAULTS: &str = r#"
name = "faults"
[parameters]
fault = ["none", "ILLEGAL", "MISALIGNED", "HANG", "HALF", "OVERRUN", "INPUT", "SYNTAX", "SIGNATURE", "REGISTERS", "SPILL", "GRID"]
[problem]
n = 100
[cuda]
source = "faults.cu"
symbol = "step<{n}>"
options = ["-D{fault}_FAULT", "{'--maxrregcount=32' if fault == 'SPILL' else ''}"]
grid = [1, "70000 if fault == 'GRID' else multiprocessors"]
block = "1024 if fault == 'REGISTERS' else n"
timeout = "2s"
arguments = [
    { name = "state", type = "f32", length = "n", intent = "in-out" },
    { name = "out", type = "i32", length = "n", intent = "out" },
    { name = "in", type = "f32", length = "n" },
    { name = "scale", type = "f32", value = 1.5 },
]
"#;

#[test]
fn no_fault_of_a_variant_ends_the_run() {
    let sandbox = Sandbox::new();
    sandbox.put("kernel.toml", FAULTS);
    sandbox.put("faults.cu", include_str!("faults.cu"));
    let run = sandbox.json("tune kernel.toml --strategy exhaustive --budget 5m --out out");
    assert_ne!(run["results"][0]["verdict"], "unconfirmed");
    let trials = sandbox.trials();
    let trial = |fault: &str| trials.iter().find(|trial| trial["fault"] == fault).unwrap();
    let mut outcomes: Vec<String> = trials
        .iter()
        .map(|trial| format!("{} [{}] {}\n", trial["fault"], trial["status"], trial["detail"].trim_end()))
        .collect();
    outcomes.sort();
    assert_text(
        outcomes.concat(),
        str![[r#"
GRID [build_failed] ruled out before launch: it needs 70000 blocks along y, and the limit is 65535
HALF [wrong] out[50] was probably not written: it is -1515870811, its poison, and should be 50 (50 elements of 100)
HANG [timed_out] no answer in [..], which is far behind the best or past `timeout`
ILLEGAL [crashed] cuEventSynchronize failed with CUDA error 700: an illegal memory access was encountered
INPUT [wrong] it changed its input in[0] from 0.0514514185488224 to 1.0514514446258545 (100 elements of 100); if it is meant to, make the intent "in-out"
MISALIGNED [crashed] cuEventSynchronize failed with CUDA error 716: misaligned address
OVERRUN [wrong] it wrote past the end of out
REGISTERS [build_failed] ruled out before launch: it needs 1024 threads in a block, at [..] registers each, and the limit is [..]
SIGNATURE [build_failed] the kernel's parameters have [8, 8, 8, 8] bytes, and `arguments` [8, 8, 8, 4]
SPILL [ok]
SYNTAX [build_failed] nvrtcCompileProgram failed with NVRTC_ERROR_COMPILATION
[SANDBOX]/faults.cu(20): error: [..]
...
none [ok]
"#]],
    );
    let uses = |fault| ["registers", "spilled_bytes"].map(|column| trial(fault)[column].parse::<u32>().unwrap());
    assert!(matches!((uses("none"), uses("SPILL")), ([1..32, 0], [32, 1..=u32::MAX])), "{:?}", uses("SPILL"));
}

#[test]
fn the_reference_runs_after_the_first_variant_and_one_of_zeros_verifies_nothing() {
    let sandbox = Sandbox::new();
    let kernel = r#"
        name = "copy"
        parameters = { block = [1, 2] }
        [cuda]
        source = "copy.cu"
        symbol = "variant"
        reference = "plain"
        grid = 1
        block = "block"
        arguments = [{ type = "f32", length = 1, fill = 0 }, { type = "f32", length = 1, intent = "out" }]"#;
    sandbox.put("kernel.toml", kernel);
    let copy = |name| format!(r#"extern "C" __global__ void {name}(float* in, float* out) {{ *out = *in; }}"#);
    sandbox.put("copy.cu", &["variant", "plain"].map(copy).join("\n"));
    let run = json(sandbox.command("tune kernel.toml --budget 5m").env("STAND_IN_TRACE", sandbox.path("trace")));
    assert_eq!(run["results"][0]["check"], "unverified");
    let trace = sandbox.text("trace");
    assert!(trace.find("variant ").unwrap() < trace.find("plain ").unwrap());
}

#[test]
fn the_toolkits_headers_are_found_and_scratch_does_not_count_towards_outrunning_the_cache() {
    let (sandbox, stand_in) = (Sandbox::new(), std::env::var("STAND_IN").unwrap());
    let kernel = r#"
        name = "half"
        parameters = { block = [1] }
        [cuda]
        source = "half.cu"
        symbol = "size"
        grid = 1
        block = "block"
        arguments = [
            { name = "in", type = "u8", length = 65536 },
            { name = "spare", type = "u8", length = 1000000, intent = "scratch" },
            { name = "out", type = "i32", length = 1, intent = "out", expected = 2 },
        ]"#;
    sandbox.put("kernel.toml", kernel);
    // The header is for the real NVRTC only, and not for the host's compiler.
    let half = "#ifdef __CUDACC_RTC__\n#include <cuda_fp16.h>\n#else\ntypedef short __half;\n#endif\n";
    let size = r#"extern "C" __global__ void size(char* in, char* spare, int* out) { *out = sizeof(__half); }"#;
    sandbox.put("half.cu", &format!("{half}{size}"));
    let mut tune = sandbox.command("tune kernel.toml --budget 5m");
    assert_text(
        error_of(tune.env("CUDA_HOME", sandbox.path("none")), 1),
        str![[r#"
error: the default configuration failed on half, on Stand-in (build_failed): nvrtcCompileProgram failed with NVRTC_ERROR_COMPILATION
[SANDBOX]/half.cu(2): [..]"cuda_fp16.h"
...
"#]],
    );
    tune.env("CUDA_HOME", format!("{stand_in}/packages/nvidia/cu13")).env("STAND_IN_TRACE", sandbox.path("trace"));
    // There is no room for a copy of the scratch array in each turn.
    json(tune.env("STAND_IN_LARGEST", "1500000"));
    assert!(sandbox.takes_turns("size ", 3));
}

#[test]
fn the_example_tunes_and_its_entry_is_looked_up_exported_and_goes_stale() {
    let sandbox = Sandbox::new();
    sandbox.copy(&["examples/cuda/kernel.toml", "examples/cuda/transpose.cu"]);
    sandbox.put(
        "space.toml",
        "constraints = ['pad == (tile == 16)']\n[parameters]\ntile = [16, 64]\nrows = [2]\npad = [false, true]",
    );
    let run = sandbox
        .json("tune examples/cuda/kernel.toml --set height=20,width=33 --space space.toml --budget 5m --out out");
    assert!(
        run["results"][0]["check"] == "verified" && sandbox.trials().iter().all(|trial| trial["status"] == "ok"),
        "{run}"
    );

    let key = Device::open(0).unwrap().key([("height", 20), ("width", 33)]);
    let (config, origin) = Lookup::new("transpose", key).cache(sandbox.path("cache")).load::<Config>();
    assert!(origin.source() == Source::Tuned && serde_json::json!(config) == run["results"][0]["config"], "{origin}");
    let export = "cache export --kernel transpose --set gpu=Stand-in";
    assert_eq!(sandbox.json(export)["config"], run["results"][0]["config"]);
    sandbox.put("examples/cuda/transpose.cu", "// changed");
    assert_text(
        error_of(&mut sandbox.command(export), 1),
        str!["error: the entry for `transpose` is stale, so tune it again: its source transpose.cu has changed"],
    );
}

#[test]
fn the_experiment_checks_its_sum_and_tells_the_launch_from_the_kernel() {
    let (sandbox, source) = (Sandbox::new(), "experiments/kernels/one_thread.cu");
    sandbox.copy(&["experiments/cuda-unroll.toml", "experiments/kernels/one_thread.toml", source]);
    let cases =
        sandbox.json("experiment experiments/cuda-unroll.toml --budget 5m --out out")["results"][0]["cases"].take();
    assert_eq!(cases.as_array().unwrap().len(), 9);
    for case in cases.as_array().unwrap() {
        assert!(case["status"] == "ok" && case["device"]["launch_ms"].as_f64() > Some(0.0), "{case}");
    }
    assert_text(
        lines_with(sandbox.text("out/report.md"), "| Kernel time |"),
        str!["| On the GPU | Kernel time | Launch time | Registers | Spills | Shared memory |"],
    );
    let verified = sandbox.json("verify experiments/kernels/one_thread.toml --runs 2");
    assert_eq!(verified["results"][0]["compared_with"], "reference");
    sandbox.put(source, &sandbox.text(source).replace("sum = 0", "sum = 1"));
    assert_text(
        error_of(&mut sandbox.command("experiment experiments/cuda-unroll.toml"), 1),
        str![
            "error: the baseline failed on n=100000, on Stand-in (wrong): total[0] is 704982705, not 704982704 (a relative error of 1.4e-9; see `rtol`) (1 element of 1)"
        ],
    );
}

#[test]
fn a_mistake_in_the_file_is_shown_even_without_a_gpu() {
    let sandbox = Sandbox::new();
    sandbox.put("faults.cu", "");
    let messages = [
        ("grid = [1,", "grid = [1, 1, 1,"),
        ("block =", "blok ="),
        ("faults.cu", "none.cu"),
        ("n = 100", "n = 100\ndriver = 1"),
        ("\"in\",", "\"in\", expected = 1,"),
        ("[cuda]", "[command]\n[cuda]"),
        ("\"faults\"", "\"reduce-cuda\""),
    ]
    .map(|(from, to)| {
        sandbox.put("kernel.toml", &FAULTS.replace(from, to));
        error_of(sandbox.command("tune kernel.toml").env("STAND_IN_GPUS", "0"), 2)
    });
    assert_text(
        messages.join("\n"),
        str![[r#"
error: `grid` has one to three sides: x, y and z
  --> kernel.toml:11:8
   |
11 | grid = [1, 1, 1, "70000 if fault == 'GRID' else multiprocessors"]
   |        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^

error: unknown key `blok`; did you mean `block`?
  --> kernel.toml:12:1
   |
12 | blok = "1024 if fault == 'REGISTERS' else n"
   | ^^^^

error: cannot read [SANDBOX]/none.cu: [OS ERROR]
 --> kernel.toml:8:10
  |
8 | source = "none.cu"
  |          ^^^^^^^^^

error: the name `driver` is taken; choose another
 --> kernel.toml:7:1
  |
7 | driver = 1
  | ^^^^^^

error: only an "out" or "in-out" array has expected values
  --> kernel.toml:17:31
   |
17 |     { name = "in", expected = 1, type = "f32", length = "n" },
   |                               ^

error: a kernel is a [command] or a [cuda], not both
 --> kernel.toml:8:1
  |
8 | [cuda]
  | ^^^^^^

error: `reduce-cuda` is the name of a built-in kernel; give yours another `name`
"#]],
    );
}

#[test]
fn a_header_comes_from_the_kernels_folder_and_not_from_the_current_one() {
    let sandbox = Sandbox::new();
    let kernel = r#"
        parameters = { block = [1] }
        [cuda]
        source = "k.cu"
        symbol = "k"
        grid = 1
        block = "block"
        arguments = [{ type = "i32", length = 1, intent = "out", expected = 2 }]"#;
    sandbox.put("own/kernel.toml", kernel);
    sandbox.put("own/k.cu", "#include \"common.h\"\nextern \"C\" __global__ void k(int* out) { *out = VALUE; }");
    sandbox.put("own/common.h", "#define VALUE 2");
    sandbox.put("common.h", "#error another project's header");
    sandbox.json("tune own/kernel.toml --budget 5m");
    sandbox.put("own/common.h", "#define VALUE 3");
    assert_text(
        error_of(&mut sandbox.command("cache export --kernel kernel"), 1),
        str!["error: the entry for `kernel` is stale, so tune it again: its source common.h has changed"],
    );
}

#[test]
fn a_length_follows_its_variant() {
    let sandbox = Sandbox::new();
    let file = r#"parameters.size = [4, 16, 7, 0.5]
        problem.n = 30
        awkward = [{ n = 3 }]
        [cuda]
        source = "k.cu"
        symbol = "twice"
        options = ["{*['-DPAST=1'] if size == 7 else '-DPAST=0 -DOTHER'}"]
        grid = "(n + size - 1) // size"
        block = "size"
        arguments = [
            { name = "y", type = "i32", length = "n + -n % size", used = "n", intent = "out" },
            { name = "x", type = "i32", length = "n + -n % size", used = "n" },
            { name = "tile", type = "i32", length = "size", intent = "scratch" },
        ]"#;
    sandbox.put("kernel.toml", file);
    let source = "__global__ void twice(int *y, const int *x, int *tile) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        y[i] = 2 * x[i];
        tile[threadIdx.x + PAST] = 0;
    }";
    sandbox.put("k.cu", source);
    sandbox.json("tune kernel.toml --strategy exhaustive --budget 5m --out out");
    let trials = sandbox.trials();
    let trial = |size: &str| trials.iter().find(|trial| trial["size"] == size).unwrap();
    assert_eq!(["4", "16", "7", "0.5"].map(|size| &trial(size)["status"]), ["ok", "ok", "wrong", "build_failed"]);
    assert_eq!(trial("7")["detail"], "it wrote past the end of tile");
    sandbox.json("verify kernel.toml --config size=16");
}

#[test]
fn the_error_is_a_metric_and_a_revision_must_give_the_baselines_answer() {
    let sandbox = Sandbox::new();
    let source =
        |value: &str| sandbox.put("k.cu", &format!("__global__ void fill(float* y) {{ y[0] = {value} + OFF; }}"));
    let kernel = r#"parameters.off = [0, 1, 9]
        objective = { maximize = "off", require = "error <= 0.02" }
        [cuda]
        source = "k.cu"
        symbol = "fill"
        grid = 1
        block = 1
        arguments = [{ name = "y", type = "f32", length = 1, intent = "out" }]"#;
    sandbox.put("k.toml", kernel);
    let git = |arguments: &str| {
        let mut command = std::process::Command::new("git");
        command.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments.split(' '));
        assert!(command.current_dir(sandbox.path("")).output().unwrap().status.success(), "{arguments}");
    };
    git("init");
    for value in ["200", "100"] {
        source(value);
        ["add k.cu k.toml", "commit -m change"].into_iter().for_each(git);
    }
    let tuned = sandbox.json("tune k.toml --budget 5m --out out");
    assert_eq!([&tuned["results"][0]["config"]["off"], &tuned["results"][0]["metrics"]["off"]], [1, 1]);
    assert_eq!(tuned["results"][0]["metrics"]["error"], 0.01);
    let output = sandbox.command("compare k.toml --git HEAD~1 HEAD --budget 5m --out compared").output().unwrap();
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stdout).contains("is 100.0, not 200.0"));
}
