//! A problem in words, and as the code that runs it.

use super::FilterInput;
use crate::base::config::Named;
use crate::base::dtype::Dtype;
use crate::base::text::joined;
use crate::engine::journal::Snippet;
use crate::kernels::builtin::usage::{Argument, builder_calls, c_filter, c_value, keywords, python_array, shortened};
use crate::kernels::gauss3d::Gauss3d;
use crate::kernels::gauss3d::filter::Filter;
use crate::kernels::volume::{Mode, shape_text};

/// "457x432x432, sigma 3.75", with whatever else is not the default.
pub(super) fn title(workload: &FilterInput) -> String {
    let mut parts = vec![shape_text(&workload.volume.shape)];
    parts.extend(arguments(workload).into_iter().map(|(name, values)| format!("{name} {}", values.join(","))));
    parts.extend((workload.volume.dtype != Dtype::F32).then(|| workload.volume.dtype.name().into()));
    parts.join(", ")
}

/// `build` is the builder's last call.
pub(crate) fn rust(workload: &FilterInput, build: &str) -> Snippet {
    let (shape, calls) = (&workload.volume.shape, builder_calls(&arguments(workload)));
    let plan = format!("autotune::Gauss3d::builder({shape:?}){calls}.{build}");
    Snippet::new("rust", format!("let plan = {plan}?;\nplan.run(&volume, &mut result)?;"))
}

pub(crate) fn python(workload: &FilterInput, on_gpu: bool) -> Snippet {
    let array = python_array("volume", &workload.volume.shape, workload.volume.dtype, on_gpu);
    let call = format!("result = autotune.gaussian_filter(volume{})", keywords(&arguments(workload)));
    Snippet::new("python", format!("{array}\n{call}"))
}

pub(super) fn c(workload: &FilterInput) -> Snippet {
    let (shape, mut axes) = (&workload.volume.shape, Vec::new());
    let (whole, of_axis): (Vec<_>, Vec<_>) =
        arguments(workload).into_iter().partition(|(name, _)| ["radius", "cval"].contains(name));
    for (axis, len) in shape.iter().enumerate() {
        let fields = of_axis.iter().map(|argument| format!(", .{} = {}", argument.0, c_value(argument, axis)));
        axes.push(format!("    {{.len = {len}{}}},\n", fields.collect::<String>()));
    }
    let mut fields = vec![format!(".ndim = {}", shape.len()), ".axes = axes".into()];
    fields.extend(whole.iter().map(|argument| match argument.0 {
        "cval" => format!(".cval = {}", c_value(argument, 0)),
        _ => format!(".radius = (size_t[]){{{}}}", joined((0..shape.len()).map(|axis| c_value(argument, axis)), ", ")),
    }));
    let plan = c_filter("gauss3d", fields, workload.volume.dtype, workload.volume.voxels());
    Snippet::new("c", format!("autotune_gauss3d_axis axes[] = {{\n{}}};\n{plan}", axes.concat()))
}

/// The builder's arguments that make this problem. Defaults are left out, and axes that agree have one value.
pub(super) fn arguments(workload: &FilterInput) -> Vec<Argument> {
    let (mut sigmas, mut radii, mut orders, mut modes) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for axis in &workload.problem.axes[3_usize.saturating_sub(workload.volume.shape.len())..] {
        let (sigma, order, radius) = match axis.filter {
            Filter::Gaussian { sigma, order, radius } => (sigma, order, radius),
            _ => (0.0, 0, 0),
        };
        sigmas.push(sigma);
        radii.push(radius);
        orders.push(order);
        modes.push(axis.mode);
    }
    let mut arguments = vec![("sigma", shortened(&sigmas))];
    if sigmas.iter().zip(&radii).any(|(&sigma, &radius)| Some(radius) != usual_radius(sigma)) {
        arguments.push(("radius", shortened(&radii)));
    }
    if orders.iter().any(|&order| order > 0) {
        arguments.push(("order", shortened(&orders)));
    }
    if modes.iter().any(|&mode| mode != Mode::default()) {
        arguments.push(("mode", shortened(&modes)));
    }
    if workload.problem.cval != 0.0 {
        arguments.push(("cval", shortened(&[workload.problem.cval])));
    }
    arguments
}

/// The radius that the builder gives `sigma` unless it is told otherwise.
fn usual_radius(sigma: f64) -> Option<usize> {
    Some(Gauss3d::builder([1]).sigma(sigma).problem(false).ok()?.axes[2].filter.radius())
}

#[test]
fn the_title_and_the_code_name_only_what_is_unusual() {
    let read = |values: &[(&str, &str)]| FilterInput::new(&values.iter().copied().collect()).unwrap();
    assert_eq!(title(&read(&[("shape", "8x9x10")])), "8x9x10, sigma 2");
    let unusual = read(&[("shape", "9x10"), ("sigma", "1,2.5"), ("radius", "3"), ("mode", "wrap"), ("dtype", "f64")]);
    assert_eq!(title(&unusual), "9x10, sigma 1,2.5, radius 3, mode wrap, f64");
    let snippets = [rust(&unusual, "build()"), python(&unusual, false), c(&unusual)];
    snapbox::assert_data_eq!(
        joined(snippets.map(|snippet| snippet.code), "\n"),
        snapbox::str![[r#"
let plan = autotune::Gauss3d::builder([9, 10]).sigma([1.0, 2.5]).radius(3).mode(autotune::Mode::Wrap).build()?;
plan.run(&volume, &mut result)?;
# volume is a NumPy array of shape [9, 10] and type float64.
result = autotune.gaussian_filter(volume, sigma=[1, 2.5], radius=3, mode="wrap")
autotune_gauss3d_axis axes[] = {
    {.len = 9, .sigma = 1.0, .mode = AUTOTUNE_MODE_WRAP},
    {.len = 10, .sigma = 2.5, .mode = AUTOTUNE_MODE_WRAP},
};
autotune_gauss3d_problem problem = {.ndim = 2, .axes = axes, .radius = (size_t[]){3, 3}, .dtype = AUTOTUNE_DTYPE_F64};
autotune_gauss3d *plan;
if (autotune_gauss3d_create(&problem, NULL, &plan) == AUTOTUNE_OK)
    autotune_gauss3d_run(plan, volume, result, 90);
"#]]
    );
}
