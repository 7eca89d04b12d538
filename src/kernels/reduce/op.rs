//! The operations that a [`Reduction`](crate::Reduction) can be built for. Each gives the plan its own `run`.
//! An [`AxisReduction`](crate::AxisReduction) takes [`Sum`], [`Mean`], [`Min`] and [`Max`].
//!
//! ```
//! use autotune::{Reduction, op};
//!
//! let values = [3_i32, -1, 2];
//! assert_eq!(Reduction::builder(op::Sum, 3).build_for::<i32>()?.run(&values), 4_i64);
//! assert_eq!(Reduction::builder(op::Dot, 3).build_for::<i32>()?.run(&values, &values)?, 14_i64);
//! assert_eq!(Reduction::builder(op::Min, 3).build_for::<i32>()?.run(&values), Some(-1));
//! assert_eq!(Reduction::builder(op::Max, 3).build_for::<i32>()?.run(&values), Some(3));
//! assert_eq!(Reduction::builder(op::WrappingSum, 3).build_for::<i32>()?.run(&values), 4_i32);
//! # Ok::<(), autotune::Error>(())
//! ```

use std::fmt::Debug;

use super::problem::Op;
pub use crate::kernels::reduce_axis::{AxisOperation, Mean};

/// One of the types in [this module](self), except [`Mean`]. No other type can implement this.
#[expect(private_bounds, reason = "it is sealed")]
pub trait Operation: Copy + Debug + Send + Sync + 'static + Sealed {}

pub(crate) trait Sealed {
    const OP: Op;
}

macro_rules! operations {
    ($($name:ident $function:literal)*) => {$(
        #[doc = concat!("What [`", $function, "`](crate::", $function, ") computes. [The module](self) has an example.")]
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl Operation for $name {}

        impl Sealed for $name {
            const OP: Op = Op::$name;
        }
    )*};
}

operations!(Sum "sum" Dot "dot" Min "min" Max "max" WrappingSum "wrapping_sum");
