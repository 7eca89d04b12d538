//! The convolution, through the commands.

use crate::Sandbox;
use crate::snapshot::str;

fn write_floats(sandbox: &Sandbox, name: &str, shape: &str, values: &[f32]) {
    let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    sandbox.write_npy(name, &format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}"), &bytes);
}

#[test]
fn a_file_is_convolved_by_each_method() {
    let sandbox = Sandbox::new();
    write_floats(&sandbox, "in.npy", "(1, 4)", &[1.0, 2.0, 4.0, 8.0]);
    write_floats(&sandbox, "psf.npy", "(1, 2)", &[3.0, 1.0]);
    for method in ["direct", "separable", "fft"] {
        let problem = "--input in.npy --weights psf.npy --origin 0,-1 --mode constant --cval 5 --dtype i16";
        sandbox.json(&format!("run conv3d {problem} --config method={method} --output out.npy"));
        assert_eq!(sandbox.read_npy("out.npy").1, [8_i16, 7, 14, 28].map(i16::to_le_bytes).concat(), "{method}");
    }
}

#[test]
fn the_report_names_the_method_and_a_program_with_other_such_weights_gets_it() {
    let sandbox = Sandbox::new();
    sandbox.write("space.toml", "[parameters]\nmethod = ['direct', 'fft']");
    let result =
        &sandbox.json("conv3d --shape 30x40 --taps 4x5 --space space.toml --budget 1m --out out")["results"][0];
    let method = result["config"]["method"].as_str().unwrap();
    assert!(sandbox.read("out/report.md").contains(&format!("method={method}")));
    let weights: Vec<f32> = (0..20).map(|at| (at * at + 1) as f32).collect();
    let plan = autotune::Conv3d::builder([30, 40], [4, 5], &weights).cache(sandbox.path("cache")).build().unwrap();
    assert_eq!((plan.origin().source(), plan.method().to_string().as_str()), (autotune::Source::Tuned, method));
}

#[test]
fn each_method_is_verified_and_timed() {
    let sandbox = Sandbox::new();
    let problem = "conv3d --shape 9x40 --taps 3x4 --separable yes --nonzero 6 --mode wrap";
    let configs = "--config method=direct --config method=separable --config method=fft,tile=1";
    let verified = sandbox.json(&format!("verify {problem} {configs} --runs 3"));
    assert!(verified["results"].as_array().unwrap().iter().map(|result| &result["status"]).eq(["ok"; 3]), "{verified}");
    assert!(sandbox.json(&format!("bench {problem} --config method=fft"))["median_ms"].as_f64() > Some(0.0));
}

#[test]
fn bad_weights_are_named() {
    let sandbox = Sandbox::new();
    write_floats(&sandbox, "none.npy", "(0,)", &[]);
    write_floats(&sandbox, "nan.npy", "(2,)", &[1.0, f32::NAN]);
    sandbox.assert_refusals(str![[r#"
$ autotune conv3d --shape 9x9 --taps 3
error: the volume has 2 axes, and the weights have shape 3; give them length 1 along an axis that is left alone

$ autotune conv3d --shape 9 --weights none.npy
error: the weights are empty: their shape is 0

$ autotune conv3d --shape 9 --weights nan.npy
error: the weights must be finite, not NaN

$ autotune conv3d --shape 9 --weights nan.npy --taps 3
error: --taps cannot be used with --weights

$ autotune conv3d --taps 9999x9999x9999
error: weights of shape 9999x9999x9999 are above the limit of 16777216 values

$ autotune conv3d --shape 9 --taps 3 --nonzero 4
error: weights of shape 3 cannot have 4 nonzero values

$ autotune conv3d --shape 9 --taps 3 --origin -2
error: origin -2 is outside 3 weights; it must be from -1 to 1

$ autotune bench conv3d --shape 9x9 --config method=separable
error: these weights cannot be applied one axis at a time; use `direct` or `fft`

$ autotune run conv3d --shape 9 --output out.npy
error: name the file of the weights with --weights

$ autotune conv3d --shape 9 --device cuda --dtype f64
error: a GPU filters only f32, not f64; use --dtype f32
"#]]);
}
