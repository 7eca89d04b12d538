//! Machines that lack something, and requests that no GPU could meet.

use crate::snapshot::{assert_text, assert_transcript, str};
use crate::{Sandbox, error_of};

const COMMANDS: [&str; 8] = [
    "gauss3d --device cuda",
    "reduce --device cuda",
    "bench gauss3d --device cuda --shape 8",
    "bench reduce --device cuda --len 8",
    "run gauss3d --device cuda --shape 8 --sigma 1 --output out.npy",
    "run reduce --device cuda --len 8",
    "tune experiments/kernels/one_thread.toml",
    "experiment experiments/cuda-unroll.toml",
];

/// Whether the system has a library of its own, which a test cannot take away.
fn is_installed(library: &str) -> bool {
    let listed = std::process::Command::new("/sbin/ldconfig").arg("-p").output().unwrap();
    String::from_utf8_lossy(&listed.stdout).contains(library)
}

#[test]
fn every_command_names_what_is_missing_and_leaves_nothing_behind() {
    let (sandbox, stand_in) = (Sandbox::new(), std::env::var("STAND_IN").expect("run this through .ci/cuda"));
    sandbox.copy(&[
        "experiments/cuda-unroll.toml",
        "experiments/kernels/one_thread.toml",
        "experiments/kernels/one_thread.cu",
    ]);
    let mut machines = vec![
        (
            "STAND_IN_GPUS",
            "0".into(),
            str!["error: there is no GPU: the NVIDIA driver finds none; check nvidia-smi and CUDA_VISIBLE_DEVICES"],
        ),
        (
            "STAND_IN_DRIVER",
            "11080".into(),
            str!["error: the NVIDIA driver is too old: it is for CUDA 11.8; install one for CUDA 12 or later"],
        ),
        (
            "STAND_IN_DRIVER",
            "12040".into(),
            str![
                "error: NVRTC 13.0 is too new for a driver for CUDA 12.4; install one that suits, with `pip install 'nvidia-cuda-nvrtc-cu12'`"
            ],
        ),
        (
            "STAND_IN_CAPABILITY",
            "61".into(),
            str![
                "error: NVRTC 13.0 cannot compile for Stand-in, of compute capability 6.1; install one that suits, with `pip install 'nvidia-cuda-nvrtc-cu12'`"
            ],
        ),
    ];
    if !is_installed("libcuda.so") {
        machines.push(("LD_LIBRARY_PATH", format!("{stand_in}/nvrtc"), str!["error: the NVIDIA driver is missing: its library (libcuda.so.1, or nvcuda.dll) cannot be loaded; install the driver or, in a container, pass the GPU through"]));
    }
    if is_installed("libnvrtc.so") || std::path::Path::new("/usr/local/cuda").exists() {
        machines.retain(|(_, _, expected)| !format!("{expected:?}").contains("NVRTC"));
    } else {
        machines.push(("LD_LIBRARY_PATH", format!("{stand_in}/driver"), str!["error: NVRTC, the run-time compiler of CUDA, is missing; install one that suits, with `pip install 'nvidia-cuda-nvrtc==13.*'`"]));
    }
    for (variable, value, expected) in machines {
        let command = |words: &str| {
            let mut command = sandbox.command(words);
            // Each of these could lead to another NVRTC.
            let places = ["PATH", "HOME", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"];
            command.envs(places.map(|name| (name, sandbox.path("none")))).env(variable, &value);
            command
        };
        let messages = COMMANDS.map(|words| error_of(&mut command(words), 1));
        assert!(messages.iter().all(|message| *message == messages[0]), "{messages:#?}");
        assert_text(&messages[0], expected);
        // Its self-tests take long, so it is asked only once.
        if variable == "STAND_IN_GPUS" {
            let (cause, examined) = (messages[0].trim_start_matches("error: ").trim_end(), command("doctor").output());
            assert!(String::from_utf8_lossy(&examined.unwrap().stdout).contains(cause), "doctor does not say: {cause}");
        }
    }
    assert!(["reports", "cache", "out.npy"].iter().all(|name| !sandbox.path(name).exists()));
}

#[test]
fn what_a_gpu_cannot_do_is_bad_input() {
    let sandbox = Sandbox::new();
    sandbox.put("space.toml", "[parameters]\nthreads = [1, 2]");
    assert_transcript(
        |arguments| error_of(&mut sandbox.command(arguments), 2),
        str![[r#"
$ autotune gauss3d --device gpu
error: invalid value 'gpu' for '--device <DEVICE>': a device is cpu or cuda

$ autotune gauss3d --device cuda --dtype f64
error: a GPU filters only f32, not f64; use --dtype f32

$ autotune run gauss3d --device cuda --shape 8 --sigma 1 --dtype u8 --output out.npy
error: a GPU filters only f32, not u8; use --dtype f32

$ autotune gauss3d --device cuda --shape 5000 --radius 1025
error: on a GPU a radius is at most 1024, and x has 1025

$ autotune reduce --device cuda --len 0
error: there are no values, so there is nothing to time

$ autotune reduce --device cuda --len 300Mi
error: sum of 300 Mi f32 needs 1200 MiB, and the GPU has 1024

$ autotune reduce --device cuda --space space.toml
error: reduce-cuda has no parameter `threads`; expected one of block, waves, items, vector, unroll, accumulators
 --> space.toml:2:12
  |
2 | threads = [1, 2]
  |            ^

$ autotune bench reduce --device cuda --len 8 --config block=100
error: `block` must be one of [64, 128, 256, 512, 1024], not `100`

$ autotune run reduce --device cuda --len 0 --op min
error: there are no values, so min has no result

$ autotune bench gauss3d --device cuda --shape 200x200 --config block_x=512,block_y=4
error: ruled out before launch: it needs 2048 threads in a block, and the limit is 1024
"#]],
    );
}
