//! What the filters have in common: element types, boundaries, rows of volumes and working memory.

mod boundary;
mod element;
mod format;
mod per_axis;
mod rows;
mod scale;
mod scratch;
mod shape;
mod transpose;

pub use boundary::Mode;
pub use element::Element;
#[cfg(any(test, feature = "cli"))]
pub(crate) use element::Sealed;
#[cfg(feature = "cli")]
pub(crate) use element::with_element;
pub(crate) use format::Format;
pub use per_axis::PerAxis;
pub(crate) use per_axis::of_axis;
pub(crate) use rows::Rows;
pub(crate) use scale::{Scale, TINY, error_bound, narrow};
pub(crate) use scratch::{pitch_for, with_scratch};
pub(crate) use shape::{
    check_cval, check_length, checked_shape, is_addressable, per_axis_text, shape_text, stored_sides,
};
