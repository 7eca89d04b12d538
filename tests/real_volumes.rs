//! A real CT scan, and files that NumPy wrote. They are read from the folder in `VOLUMES`.

#[path = "cli/sandbox.rs"]
mod sandbox;

use sandbox::Sandbox;

fn smoothed(file: &str) -> Vec<f32> {
    let (sandbox, input) = (Sandbox::new(), std::path::Path::new(&std::env::var("VOLUMES").unwrap()).join(file));
    std::fs::copy(input, sandbox.path("in.npy")).unwrap();
    sandbox.json("run gauss3d --input in.npy --sigma 2 --dtype f32 --output out.npy");
    sandbox.read_npy("out.npy").1.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

#[test]
fn the_stent_gives_scipys_values() {
    let stent = smoothed("stent.npy");
    let (largest, voxel) = (stent.iter().copied().fold(0.0, f32::max), stent[(128 * 128 + 64) * 128 + 64]);
    assert!((f64::from(largest) - 769.594657).abs() < 1e-3 && (f64::from(voxel) - 15.786677).abs() < 1e-4);
}

#[test]
fn one_crop_in_three_encodings_gives_one_result() {
    let plain = smoothed("crop_v2_f4.npy");
    // Reflecting at the edges keeps the total.
    assert!((plain.iter().map(|&value| f64::from(value)).sum::<f64>() - 395_113.0).abs() < 0.5);
    assert!(plain == smoothed("crop_fortran_be_i2.npy") && plain == smoothed("crop_f2.npy"));
}
