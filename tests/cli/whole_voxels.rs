//! `--dtype` takes every integer type that the library does.

use crate::Sandbox;

#[test]
fn each_integer_type_is_rounded_and_saturated_once_and_shares_the_entries_of_its_real_type() {
    let sandbox = Sandbox::new();
    let values = [-1e20_f64, 2.5, 16_777_217.0].map(f64::to_le_bytes).concat();
    sandbox.write_npy("in.npy", "{'descr': '<f8', 'fortran_order': False, 'shape': (3,)}", &values);
    for (dtype, descr, expected) in [
        ("i8", "i1", [i8::MIN, 2, i8::MAX].map(i8::to_le_bytes).concat()),
        ("u32", "u4", [0, 2, 16_777_217].map(u32::to_le_bytes).concat()),
        ("i32", "i4", [i32::MIN, 2, 16_777_217].map(i32::to_le_bytes).concat()),
        ("u64", "u8", [0, 2, 16_777_217].map(u64::to_le_bytes).concat()),
        ("i64", "i8", [i64::MIN, 2, 16_777_217].map(i64::to_le_bytes).concat()),
    ] {
        sandbox.json(&format!("run gauss3d --input in.npy --sigma 0 --dtype {dtype} --output out.npy"));
        let (header, values) = sandbox.read_npy("out.npy");
        assert!(header.contains(descr) && values == expected, "{dtype}: {header} {values:?}");
    }
    for (dtype, real) in [("i8", "f32"), ("u64", "f64")] {
        let problem = format!("gauss3d --shape 4x4x4 --dtype {dtype}");
        assert_eq!(sandbox.json(&format!("{problem} --budget 1ms"))["results"][0]["problem"]["dtype"], real);
        assert_eq!(sandbox.json(&format!("verify {problem} --runs 2"))["results"][0]["status"], "ok");
    }
}
