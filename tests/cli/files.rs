use crate::Sandbox;

/// SciPy's result for 0 to 5 in shape 1x2x3, with sigma 2 and mode nearest.
const SCIPY: [f64; 6] = [1.825278, 2.200788, 2.576298, 2.423702, 2.799212, 3.174722];
const RUN: &str = "run gauss3d --input in.npy --sigma 2 --mode nearest --output out.npy";

fn assert_scipy(values: impl Iterator<Item = f64>) {
    let values: Vec<f64> = values.collect();
    assert!(values.len() == 6 && values.iter().zip(SCIPY).all(|(a, b)| (a - b).abs() < 2e-6), "{values:?}");
}

#[test]
fn big_endian_integers_in_fortran_order_come_out_as_f32_in_c_order() {
    let sandbox = Sandbox::new();
    let values = [0_i16, 3, 1, 4, 2, 5].map(i16::to_be_bytes);
    sandbox.write_npy("in.npy", "{'descr': '>i2', 'fortran_order': True, 'shape': (1, 2, 3)}", values.as_flattened());
    assert_eq!(sandbox.json(RUN)["source"], "default");
    let (header, bytes) = sandbox.read_npy("out.npy");
    assert!(header.contains("<f4") && header.contains("False") && header.contains("(1,2,3"), "{header}");
    assert_scipy(bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()));

    assert_eq!(sandbox.json(&format!("{RUN} --dtype u8 --config unroll=1"))["source"], "given");
    assert_eq!(sandbox.read_npy("out.npy").1, [2, 2, 3, 2, 3, 3]);
}

#[test]
fn an_f64_image_stays_an_f64_image() {
    let sandbox = Sandbox::new();
    let values = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0].map(f64::to_le_bytes);
    sandbox.write_npy("in.npy", "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3)}", values.as_flattened());
    sandbox.json(RUN);
    let (header, bytes) = sandbox.read_npy("out.npy");
    assert!(header.contains("<f8") && header.contains("(2,3"), "{header}");
    assert_scipy(bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)));
}

#[test]
fn a_file_with_more_axes_is_filtered_and_verified() {
    let sandbox = Sandbox::new();
    let values = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0].map(f64::to_le_bytes);
    sandbox.write_npy(
        "in.npy",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (1, 2, 1, 3, 1)}",
        values.as_flattened(),
    );
    sandbox.json(RUN);
    assert_scipy(sandbox.read_npy("out.npy").1.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)));
    sandbox.json("verify gauss3d --shape 3x4x12x3 --sigma 0.5,0.5,0.5,0 --runs 3");
}

#[test]
fn a_fortran_order_array_has_the_entry_of_its_transpose() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("in.npy", "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}", &[1, 2, 3, 4, 5, 6]);
    sandbox.write("space.toml", "[parameters]\nunroll = [1]\n");
    sandbox.json("gauss3d --input in.npy --sigma 1,2 --space space.toml --budget 20s");
    for problem in ["--input in.npy --sigma 1,2", "--shape 2x3 --sigma 1,2 --layout F", "--shape 3x2 --sigma 2,1"] {
        assert_eq!(sandbox.json(&format!("cache show gauss3d {problem}"))["source"], "tuned", "{problem}");
    }
    sandbox.write("space.toml", "[parameters]\nthreads = [1]\n");
    sandbox.json("reduce-axis --input in.npy --axis 0 --op max --space space.toml --budget 20s");
    assert_eq!(sandbox.json("cache show reduce-axis --shape 3x2 --dtype u8 --axis 1 --op max")["source"], "tuned");
}

#[test]
fn a_space_is_counted() {
    let sandbox = Sandbox::new();
    sandbox.write("space.toml", "constraints = ['a % b == 0']\n[parameters]\na = [1, 2, 4, 8]\nb = [1, 2, 4]\n");
    let space = sandbox.json("space space.toml");
    assert_eq!([&space["cartesian"], &space["valid"]], [12, 9]);
}
