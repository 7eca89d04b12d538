//! Kernels as they are written for other tuners: macros in lower case, constant memory, T1 files and several launches.

use crate::sandbox::json;
use crate::snapshot::{assert_text, lines_with, str};
use crate::{Sandbox, error_of};

/// It falls back to sizes of its own, so a parameter that did not reach it would leave outputs unwritten.
const SMOOTH: &str = r#"
#ifndef block_size_x
#define block_size_x 1
#endif
#ifndef unused
#define unused 0
#endif
__constant__ float taps[8];
__global__ void smooth(float* out, const float* in, const float* passed, int n) {
    for (int item = 0; item < items; item++) {
        const int at = (blockIdx.x * items + item) * block_size_x + threadIdx.x;
        if (at < n) out[at] += taps[0] * in[at] + taps[1] * in[at + 1] + passed[2] * in[at + 2];
    }
}"#;

const T1: &str = r#"{"General": {"BenchmarkName": "smooth"},
"ConfigurationSpace": {
  "TuningParameters": [
    {"Name": "block_size_x", "Type": "int", "Values": "[4, 16]", "Default": 16},
    {"Name": "items", "Type": "int", "Values": "[1, 3]", "Default": 7},
    {"Name": "unused", "Type": "int", "Values": "[0, 1]"},
    {"Name": "width", "Type": "int", "Values": "[3]"}],
  "Conditions": [{"Expression": "block_size_x * items > 4"}]},
"KernelSpecification": {
  "Language": "CUDA", "KernelName": "smooth", "KernelFile": "smooth.cu", "CompilerOptions": ["-std=c++17"],
  "LocalSize": {"X": "block_size_x"}, "GlobalSize": {"X": "1"}, "Stream": null,
  "ProblemSize": [50], "GridDivX": ["block_size_x", "items"],
  "Arguments": [
    {"Name": "out", "Type": "float", "MemoryType": "Vector", "AccessType": "WriteOnly", "Size": "ProblemSize[0]",
     "FillType": "Constant", "FillValue": 1.0},
    {"Name": "in", "Type": "float", "MemoryType": "Vector", "AccessType": "ReadOnly",
     "Size": "ProblemSize[0] + max(width) - 1", "FillType": "Generator", "DataSource": "i / 2"},
    {"Name": "taps", "Type": "float", "MemoryType": "Vector", "MemType": "Constant", "Size": 3,
     "FillType": "BinaryRaw", "DataSource": "taps.bin"},
    {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": 50}],
  "ReferenceArguments": [{"Name": "right", "TargetName": "out", "FillType": "Generator", "DataSource": "1 + 3.5 * i + 5",
     "ValidationMethod": "SideBySideComparison", "ValidationThreshold": 0.01}]}}"#;

fn with_t1(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.put("smooth.cu", SMOOTH);
    sandbox.put("inputs/t1.json", text);
    std::fs::write(sandbox.path("inputs/taps.bin"), [1.0_f32, 2.0, 4.0].map(f32::to_le_bytes).concat()).unwrap();
    sandbox
}

#[test]
fn a_t1_file_is_tuned_as_it_is_and_without_its_inert_parameter() {
    let sandbox = with_t1(T1);
    let run = sandbox.json("tune inputs/t1.json --budget 5m --out out");
    assert_eq!(run["results"][0]["check"], "verified");
    let trials = sandbox.trials();
    let mut tried: Vec<_> =
        trials.iter().map(|trial| ["block_size_x", "items", "unused", "status"].map(|name| &*trial[name])).collect();
    tried[1..].sort();
    assert_eq!(tried, [["16", "1", "0", "ok"], ["16", "3", "0", "ok"], ["4", "3", "0", "ok"]]);
    assert_text(
        lines_with(sandbox.text("out/report.md"), "not searched"),
        str!["- Note: neither the source nor a launch uses unused, so its values are not searched."],
    );
    let entry = sandbox.json("cache export --kernel inputs/t1.json");
    assert_eq!((&entry["config"], &entry["problem"]["problem_size_x"]), (&run["results"][0]["config"], &50.into()));
    let header = sandbox.command("cache export --kernel smooth --format c-header").output().unwrap().stdout;
    let header = String::from_utf8_lossy(&header);
    assert!(header.contains(&format!("#define items {}\n", entry["config"]["items"])), "{header}");
    std::fs::write(sandbox.path("inputs/taps.bin"), [0; 12]).unwrap();
    assert!(error_of(&mut sandbox.command("cache export --kernel smooth"), 1).contains("taps.bin has changed"));
    assert!(error_of(&mut sandbox.command("bench inputs/t1.json"), 1).contains("out[0] is 1.0, not 6.0"));
}

#[test]
fn a_grid_is_counted_in_blocks_or_in_threads_as_ktt_does() {
    let own = r#""ProblemSize": [50], "GridDivX": ["block_size_x", "items"],"#;
    for (kind, size, is_enough) in [("CUDA", "4", true), ("OpenCL", "50", true), ("OpenCL", "48", false)] {
        let text = T1.replace(own, &format!(r#""GlobalSizeType": "{kind}","#)).replace("ProblemSize[0]", "50");
        let sandbox = with_t1(&text.replace(r#"{"X": "1"}"#, &format!(r#"{{"X": "{size}"}}"#)));
        let output = sandbox.command("verify inputs/t1.json --runs 2").output().unwrap();
        assert_eq!(output.status.success(), is_enough, "{kind} {size}: {output:?}");
    }
}

#[test]
fn what_t1_has_and_we_lack_is_refused_by_name_at_its_line() {
    let messages = [
        (r#""CUDA""#, r#""OpenCL""#),
        (r#""Stream": null"#, r#""SimulationInput": "recorded.json""#),
        (r#""BinaryRaw""#, r#""BinaryHDF""#),
        (r#""MemType": "Constant""#, r#""MemType": "Texture""#),
        (r#""Scalar""#, r#""Local""#),
        (r#""int32""#, r#""custom""#),
        (r#""SideBySideComparison""#, r#""AbsoluteDifference""#),
        (r#""TargetName": "out""#, r#""TargetName": "output""#),
        (r#""items"],"#, r#""item"],"#),
        (r#""Size": 3"#, r#""Size": 4"#),
        (r#""Size": 3"#, r#""Size": 3, "TypeSize": 8"#),
        (r#""Conditions""#, r#""Condition""#),
        (r#""TargetName": "out""#, r#""TargetName": "n""#),
    ]
    .map(|(from, to)| {
        let message = error_of(&mut with_t1(&T1.replace(from, to)).command("tune inputs/t1.json"), 2);
        message.lines().take(2).map(str::trim).collect::<Vec<_>>().join(" ")
    });
    assert_text(
        messages.join("\n"),
        str![[r#"
error: the Language `OpenCL` is not supported; use CUDA --> inputs/t1.json:10:15
error: `SimulationInput` is not supported here; expected one of Language, KernelName, KernelFile, CompilerOptions, LocalSize, GlobalSize, GlobalSizeType, ProblemSize, GridDivX, GridDivY, GridDivZ, SharedMemory, Arguments, ReferenceArguments, BenchmarkName, Device, Profiling, Stream, Misc --> inputs/t1.json:11:84
error: the FillType `BinaryHDF` is not supported; use Constant, Random, Generator, BinaryRaw --> inputs/t1.json:19:18
error: the MemType `Texture` is not supported; use Constant --> inputs/t1.json:18:74
error: the MemoryType `Local` is not supported; use Scalar, Vector, Symbol --> inputs/t1.json:20:50
error: the Type `custom` is not supported for a scalar --> inputs/t1.json:20:27
error: the ValidationMethod `AbsoluteDifference` is not supported; use SideBySideComparison, SideBySideRelativeComparison --> inputs/t1.json:22:26
error: unknown array `output`; expected one of out, in, taps --> inputs/t1.json:21:58
error: unknown parameter or variable `item`; did you mean `items`? --> inputs/t1.json:12:19
error: the file has 3 values, and the array 4 --> inputs/t1.json:19:45
error: a `float` has 4 bytes --> inputs/t1.json:18:109
error: `Condition` is not supported here; did you mean `Conditions`? --> inputs/t1.json:8:16
error: unknown array `n`; expected one of out, in, taps --> inputs/t1.json:21:58
"#]],
    );
}

#[test]
fn a_kernel_that_uses_none_of_its_parameters_is_not_tuned() {
    let sandbox = Sandbox::new();
    sandbox.put("k.cu", "#define size 4\n__global__ void fill(int* y) { *y = size; } // speed");
    let kernel = r#"parameters = { size = [4, 8], speed = [1, 2], one = [1] }
        [cuda]
        source = "k.cu"
        symbol = "fill"
        grid = 1
        block = 1
        arguments = [{ type = "i32", length = 1, intent = "out", expected = 4 }]"#;
    sandbox.put("k.toml", kernel);
    assert_text(
        error_of(&mut sandbox.command("tune k.toml"), 2),
        str![
            "error: there is nothing to tune, since neither the source nor a launch uses size or speed; the source gets each parameter as a macro, so check that the names match and that no `#define` replaces one"
        ],
    );
    sandbox.json("verify k.toml --runs 2");
    // Only the compiler can tell that this uses the parameter.
    sandbox.put("k.cu", "template <int N> __global__ void fill(int* y) { *y = 4; }");
    sandbox.put("k.toml", &kernel.replace("\"fill\"", "\"fill<SPEED>\""));
    sandbox.json("tune k.toml --budget 5m --out out");
    assert_eq!(sandbox.trials().len(), 2);
}

#[test]
fn two_launches_are_one_call_with_constants_and_halves() {
    let sandbox = Sandbox::new();
    let source = "namespace weights { __constant__ float scale; }
        __constant__ int shift[2];
        __device__ float widened(unsigned short bf16) { union { unsigned bits; float real; } it = {bf16 * 65536u}; return it.real; }
        __global__ void part(const unsigned short* x, float* parts, int n) {
            parts[blockIdx.x] = 0;
            for (int at = blockIdx.x; at < n; at += gridDim.x) parts[blockIdx.x] += widened(x[at]);
        }
        __global__ void total(const float* parts, float* sum, unsigned short* one) {
            *sum = shift[1], *one = 0x3c00;
            for (int at = 0; at < blocks; at++) *sum += weights::scale * parts[at];
        }
        __global__ void plain(float* sum, unsigned short* one) { *sum = 2 * 4950 + 1, *one = 0x3c00; }";
    let kernel = r#"parameters.blocks = [2, 7]
        [cuda]
        source = "k.cu"
        arguments = [
            { name = "x", type = "bf16", length = 100, fill = "index" },
            { name = "parts", type = "f32", length = "blocks", intent = "scratch" },
            { name = "sum", type = "f32", length = 1, intent = "out" },
            { name = "one", type = "f16", length = 1, intent = "out", expected = 1 },
            { name = "n", type = "int", value = 100 },
        ]
        constants = [{ name = "weights::scale", type = "f32", value = 2 }, { name = "shift", type = "i32", length = 2, fill = "index" }]
        reference = { symbol = "plain", grid = 1, block = 1, arguments = ["sum", "one"] }
        launches = [
            { symbol = "part", grid = "blocks", block = 1, arguments = ["x", "parts", "n"] },
            { symbol = "total", grid = 1, block = 1, arguments = ["parts", "sum", "one"] },
        ]"#;
    sandbox.put("k.cu", source);
    sandbox.put("k.toml", kernel);
    assert_eq!(sandbox.json("tune k.toml --budget 5m --out out")["results"][0]["check"], "verified");
    assert_eq!(sandbox.trials().iter().map(|trial| &trial["status"]).collect::<Vec<_>>(), ["ok", "ok"]);
    let messages = [
        ("length = 2,", "length = 3,", 1),
        (r#"["x", "parts", "n"]"#, r#"["x", "part", "n"]"#, 2),
        ("source =", "grid = 1\nsource =", 2),
        ("fill = \"index\" }]", "intent = \"out\" }]", 2),
    ]
    .map(|(from, to, status)| {
        sandbox.put("k.toml", &kernel.replace(from, to));
        error_of(&mut sandbox.command("bench k.toml"), status)
            .lines()
            .take(2)
            .map(str::trim)
            .collect::<Vec<_>>()
            .join(" ")
    });
    assert_text(
        messages.join("\n"),
        str![[r#"
error: [blocks=2] failed; see `autotune verify` build_failed: shift has 12 bytes, and its `__constant__` variable 8
error: unknown argument `part`; did you mean `parts`? --> k.toml:14:78
error: with `launches`, this belongs in each launch --> k.toml:3:16
error: constant memory is only for inputs --> k.toml:11:76
"#]],
    );
}

#[test]
fn an_nvrtc_that_pip_installed_is_found_with_its_headers_and_past_one_that_does_not_suit() {
    let (sandbox, stand_in) = (Sandbox::new(), std::env::var("STAND_IN").unwrap());
    let (real, own) =
        (format!("{stand_in}/packages/nvidia/cu13"), sandbox.path("a [venv]/lib/python3.12/site-packages/nvidia/cu13"));
    std::fs::create_dir_all(own.join("lib")).unwrap();
    std::fs::copy(format!("{stand_in}/nvrtc/libnvrtc.so"), own.join("lib/libnvrtc.so.13")).unwrap();
    for name in ["include", "lib/libnvrtc-builtins.so.13.0"] {
        std::os::unix::fs::symlink(format!("{real}/{name}"), own.join(name)).unwrap();
    }
    sandbox.put("k.cu", "#ifdef __CUDACC_RTC__\n#include <cuda_fp16.h>\n#endif\n__global__ void k(int* y) { *y = 1; }");
    let kernel = "parameters.block = [1]\n[cuda]\nsource = 'k.cu'\nsymbol = 'k'\ngrid = 1\nblock = 'block'\n";
    sandbox
        .put("k.toml", &format!("{kernel}arguments = [{{ type = 'int', length = 1, intent = 'out', expected = 1 }}]"));
    let mut verify = sandbox.command("verify k.toml --runs 2");
    verify.env("VIRTUAL_ENV", sandbox.path("a [venv]")).env("CUDA_HOME", sandbox.path("none"));
    assert_eq!(json(verify.env("LD_LIBRARY_PATH", format!("{stand_in}/driver")))["passed"], 1);

    // The stand-in then says that it is too old, and the real one lies behind it.
    let mut show = sandbox.command("cache show reduce --device cuda --len 8");
    assert_eq!(json(show.env("STAND_IN_NVRTC", "118"))["source"], "default");
}

#[test]
fn copying_past_the_end_is_noticed_and_a_counter_starts_at_its_fill_in_every_call() {
    let sandbox = Sandbox::new();
    sandbox.put(
        "k.cu",
        "__global__ void copy(float* y, const float* x, int* count) { y[(*count)++] = x[threadIdx.x * ON]; }",
    );
    let kernel = r#"parameters = { threads = [50, 64], on = [1] }
        [cuda]
        source = "k.cu"
        symbol = "copy"
        grid = 1
        block = "threads"
        arguments = [
            { name = "y", type = "f32", length = 50, intent = "out" },
            { name = "x", type = "f32", length = 50 },
            { name = "count", type = "i32", length = 1, intent = "scratch", fill = 0 },
        ]"#;
    sandbox.put("k.toml", kernel);
    sandbox.json("bench k.toml");
    assert!(
        error_of(&mut sandbox.command("bench k.toml --config threads=64"), 1).contains("it wrote past the end of y")
    );
}
