//! A problem in words, and as the Rust that builds its plan.

use std::path::Path;

use super::FilterInput;
use crate::base::config::Named;
use crate::base::dtype::Dtype;
use crate::kernels::builtin::array::fields::{builder_call, shortened};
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

/// The Rust code that runs this problem. `build` is the builder's last call.
pub(crate) fn usage(workload: &FilterInput, cache: Option<&Path>, build: &str) -> String {
    let mut code = format!("let blur = autotune::Gauss3d::builder({:?})", workload.volume.shape);
    code.extend(arguments(workload).into_iter().map(|(name, values)| builder_call(name, &values)));
    code.extend(cache.map(|folder| format!(".cache({folder:?})")));
    format!("{code}.{build}?;\nblur.run(&volume, &mut smoothed)?;")
}

/// The builder's arguments that make this problem. Defaults are left out, and axes that agree have one value.
pub(super) fn arguments(workload: &FilterInput) -> Vec<(&'static str, Vec<String>)> {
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
    assert_eq!(
        usage(&unusual, Some(Path::new("c")), "build()"),
        "let blur = autotune::Gauss3d::builder([9, 10]).sigma([1.0, 2.5]).radius(3).mode(autotune::Mode::Wrap)\
         .cache(\"c\").build()?;\nblur.run(&volume, &mut smoothed)?;"
    );
}
