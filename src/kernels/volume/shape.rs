//! The checks that every filter makes of its arguments, and shapes as text.

use crate::base::config::Config;
use crate::base::error::{Error, Result};

/// `shape` with at least three axes: z, y and x have length 1 if it lacks them. It may have up to `most`.
pub(crate) fn checked_shape(kernel: &str, shape: &[usize], most: usize) -> Result<Vec<usize>> {
    if !(1..=most).contains(&shape.len()) {
        return Err(Error::input(format!("the shape has {} axes, and {kernel} takes 1 to {most}", shape.len())));
    }
    let sides = [&[1; 3][shape.len().min(3)..], shape].concat();
    if !is_addressable(&sides) {
        return Err(Error::input(format!("shape {} has more voxels than memory can address", shape_text(&sides))));
    }
    Ok(sides)
}

/// Whether an array of `shape` could exist in any type. An empty axis does not excuse the others.
pub(crate) fn is_addressable(shape: &[usize]) -> bool {
    let bytes = shape.iter().try_fold(size_of::<f64>(), |bytes, &len| bytes.checked_mul(len.max(1)));
    bytes.is_some_and(|bytes| bytes <= isize::MAX as usize)
}

pub(crate) fn check_cval(cval: f64, double: bool) -> Result<()> {
    if !double && cval.is_finite() && (cval as f32).is_infinite() {
        return Err(Error::input(format!("cval {cval:?} is too large for f32")));
    }
    Ok(())
}

/// Refuses a slice that does not hold an array of `shape`.
pub(crate) fn check_length(name: &str, length: usize, shape: &[usize]) -> Result<()> {
    let wanted: usize = shape.iter().product();
    if length != wanted {
        let shape = shape_text(shape);
        return Err(Error::input(format!("the {name} has {length} values, and shape {shape} has {wanted}")));
    }
    Ok(())
}

/// "4x5x6".
pub(crate) fn shape_text(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

/// A property of each axis as "1,3,3", or once if all agree.
pub(crate) fn per_axis_text(texts: &[String]) -> String {
    if texts.iter().all(|text| *text == texts[0]) { texts[0].clone() } else { texts.join(",") }
}

/// The number for each axis that a stored `key` has under `name`.
pub(crate) fn stored_sides<Sides: TryFrom<Vec<usize>>>(key: &Config, name: &str) -> Option<Sides> {
    let text = key.get(name)?.to_string();
    text.split(['x', ',']).map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}
