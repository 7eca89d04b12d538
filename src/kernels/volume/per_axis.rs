//! Arguments that may differ from axis to axis.

use super::boundary::Mode;
use crate::base::error::{Error, Result};

/// One value for all axes, or an array, slice or `Vec` with one for each. No other type can implement this.
///
/// ```
/// let sigmas = vec![1.0, 3.0, 3.0];
/// let blur = autotune::Gauss3d::builder([8, 64, 64]).sigma(&sigmas).radius(6).order([0, 0, 1]).build()?;
/// # Ok::<(), autotune::Error>(())
/// ```
#[expect(private_bounds, reason = "it is sealed")]
pub trait PerAxis<T>: Sealed<T> {}

pub(crate) trait Sealed<T> {
    /// One, or as many as there are axes.
    fn values(&self) -> Vec<T>;
}

/// The value that the argument `name` has for `axis`.
pub(crate) fn of_axis<T: Copy>(axis: usize, dimensions: usize, name: &str, values: &[T]) -> Result<T> {
    match values.len() {
        1 => Ok(values[0]),
        count if count == dimensions => Ok(values[axis]),
        count => Err(Error::input(format!("{name} has {count} values, and the shape has {dimensions} axes"))),
    }
}

macro_rules! one {
    ($($type:ty),*) => {$(
        impl PerAxis<$type> for $type {}

        impl Sealed<$type> for $type {
            fn values(&self) -> Vec<$type> {
                vec![*self]
            }
        }
    )*};
}

one!(f64, usize, isize, Mode);

macro_rules! several {
    ($($type:ty $(: $len:ident)?),*) => {$(
        impl<T: Copy $(, const $len: usize)?> PerAxis<T> for $type {}

        impl<T: Copy $(, const $len: usize)?> Sealed<T> for $type {
            fn values(&self) -> Vec<T> {
                self.to_vec()
            }
        }
    )*};
}

several!([T; N]: N, &[T; N]: N, &[T], Vec<T>, &Vec<T>);
