//! Reductions along an axis, through the commands.

use autotune::{AxisReduction, Source, op};

use crate::Sandbox;
use crate::snapshot::str;

#[test]
fn a_file_is_reduced_into_another_without_rounding_its_integers() {
    let sandbox = Sandbox::new();
    let values = [(1_i64 << 60) + 1, 2, 3, 4].map(i64::to_le_bytes).concat();
    sandbox.write_npy("in.npy", "{'descr': '<i8', 'fortran_order': True, 'shape': (2, 2)}", &values);
    sandbox.json("run reduce-axis --input in.npy --axis -1 --output out.npy");
    assert_eq!(sandbox.read_npy("out.npy").1, [(1_i64 << 60) + 4, 6].map(i64::to_le_bytes).concat());
    sandbox.write_npy("in.npy", "{'descr': '<i8', 'fortran_order': False, 'shape': (2,)}", &[0x7f; 16]);
    assert!(
        sandbox.refusal("run reduce-axis --input in.npy --axis 0 --output out.npy").contains("does not fit in i64")
    );
}

#[test]
fn each_axis_is_tuned_verified_and_loaded() {
    let sandbox = Sandbox::new();
    sandbox.write("space.toml", "[parameters]\nunroll = [1]");
    let problem = "reduce-axis --op nanmax --shape 40x50";
    assert_eq!(
        sandbox.json(&format!("{problem} --space space.toml --budget 1m"))["results"].as_array().unwrap().len(),
        2
    );
    assert_eq!(sandbox.json(&format!("verify {problem} --axis 0 --runs 3"))["results"][0]["status"], "ok");
    let source = |shape: [usize; 2], axis: usize| {
        AxisReduction::builder(op::Max, shape, axis)
            .skip_nan()
            .cache(sandbox.path("cache"))
            .build()
            .unwrap()
            .origin()
            .source()
    };
    let sources = [source([40, 50], 0), source([40, 50], 1), source([60, 50], 0), source([2, 1000], 0)];
    assert_eq!(sources, [Source::Tuned, Source::Tuned, Source::Nearest, Source::Default]);
}

#[test]
fn bad_axes_are_named() {
    Sandbox::new().assert_refusals(str![[r#"
$ autotune reduce-axis --shape 4x5 --axis 2
error: axis 2 is out of range for an array of 2 axes

$ autotune reduce-axis --shape 4x5 --axis -3
error: axis -3 is out of range for an array of 2 axes

$ autotune reduce-axis --shape 4x5 --op nanmen
error: invalid value 'nanmen' for '--op <OP>': unknown operation `nanmen`; did you mean `nanmean`?

$ autotune bench reduce-axis --shape 4x5
error: name the axis to reduce with --axis
"#]]);
}
