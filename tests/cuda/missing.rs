//! Machines that lack something, and requests that no GPU could meet.

use crate::{Sandbox, assert_refused};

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
        ("STAND_IN_GPUS", "0".into(), "there is no GPU"),
        ("STAND_IN_DRIVER", "11080".into(), "driver is too old: it is for CUDA 11.8"),
        ("STAND_IN_DRIVER", "12040".into(), "NVRTC 13.0 is too new for a driver for CUDA 12.4"),
        ("STAND_IN_CAPABILITY", "61".into(), "of compute capability 6.1; use an older NVRTC"),
        ("STAND_IN_NVRTC", "118".into(), "NVRTC 11.8 is too old; install 12 or later: the first of libnvrtc.so, "),
        ("STAND_IN_DRIVER", "12080".into(), "make a link named libnvrtc.so to the one you want"),
    ];
    if !is_installed("libcuda.so") {
        machines.push(("LD_LIBRARY_PATH", format!("{stand_in}/nvrtc"), "the NVIDIA driver is missing"));
    }
    if !is_installed("libnvrtc.so") {
        machines.push((
            "LD_LIBRARY_PATH",
            format!("{stand_in}/driver"),
            "NVRTC, the run-time compiler of CUDA, is missing",
        ));
    }
    for (variable, value, words) in machines {
        COMMANDS.iter().for_each(|command| assert_refused(sandbox.command(command).env(variable, &value), 1, words));
        let examined = sandbox.command("doctor").env(variable, &value).output().unwrap();
        assert!(String::from_utf8_lossy(&examined.stdout).contains(words), "doctor does not say: {words}");
    }
    assert!(["reports", "cache", "out.npy"].iter().all(|name| !sandbox.path(name).exists()));
}

#[test]
fn what_a_gpu_cannot_do_is_bad_input() {
    let sandbox = Sandbox::new();
    sandbox.put("space.toml", "[parameters]\nthreads = [1, 2]");
    for (command, words) in [
        ("gauss3d --device gpu", "a device is cpu or cuda"),
        ("gauss3d --device cuda --dtype f64", "only f32, not f64"),
        ("run gauss3d --device cuda --shape 8 --sigma 1 --dtype u8 --output out.npy", "only f32, not u8"),
        ("gauss3d --device cuda --shape 5000 --radius 1025", "a radius of at most 1024"),
        ("reduce --device cuda --len 0", "nothing to time"),
        ("reduce --device cuda --len 300Mi", "needs 1200 MiB, and the GPU has 1024"),
        ("reduce --device cuda --space space.toml", "reduce-cuda has no parameter `threads`"),
        ("bench reduce --device cuda --len 8 --config block=100", "`block` must be one of [64, 128"),
        ("run reduce --device cuda --len 0 --op min", "no result"),
        ("bench gauss3d --device cuda --shape 200x200 --config block_x=512,block_y=4", "needs 2048 threads in a block"),
    ] {
        assert_refused(&mut sandbox.command(command), 2, words);
    }
}
