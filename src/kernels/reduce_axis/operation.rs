//! The operations along an axis, as types.

use std::fmt::Debug;

use super::problem::Op;
use crate::kernels::reduce::{Number, op};

/// The arithmetic mean, for an [`AxisReduction`](crate::AxisReduction), which has an example.
#[derive(Clone, Copy, Debug)]
pub struct Mean;

/// What an [`AxisReduction`](crate::AxisReduction) can compute: [`op::Sum`], [`Mean`], [`op::Min`] or [`op::Max`]. No
/// other type can implement this.
#[expect(private_bounds, reason = "it is sealed")]
pub trait AxisOperation: Copy + Debug + Send + Sync + 'static + Sealed {
    /// The type of a result, for values of `T`.
    type Output<T: Number>: Number;
}

pub(crate) trait Sealed {
    const OP: Op;
}

macro_rules! operations {
    ($($type:ty, $op:ident, $output:ty;)*) => {$(
        impl AxisOperation for $type {
            type Output<T: Number> = $output;
        }

        impl Sealed for $type {
            const OP: Op = Op::$op;
        }
    )*};
}

operations! {
    op::Sum, Sum, T::Total;
    Mean, Mean, T::Mean;
    op::Min, Min, T;
    op::Max, Max, T;
}
