//! The ways to compute a convolution, and a rough model of their cost.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::fft;
use super::problem::Problem;
use crate::base::config::Named;
use crate::base::error::{Error, Result};
use crate::runtime::machine::Isa;

/// How a [`Conv3d`](super::Conv3d) computes. All methods keep the same error bound, and differ in the last bits.
///
/// ```
/// let plan = autotune::Conv3d::builder([100], [2], &[0.5, 0.5]).method("direct".parse()?).build()?;
/// assert_eq!(plan.method(), autotune::Method::Direct);
/// # Ok::<(), autotune::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// One multiply-add for each weight that is not zero. Every configuration gives the same bits.
    Direct,
    /// One pass along each axis, for weights that are a product of one list for each axis.
    Separable,
    /// Fast Fourier transforms of overlapping tiles.
    Fft,
}

impl Named for Method {
    const NAMES: &[(Self, &str)] = &[(Self::Direct, "direct"), (Self::Separable, "separable"), (Self::Fft, "fft")];
}

impl Method {
    /// The methods that can compute `problem`, each with its estimated cycles for one voxel on one thread.
    /// The direct method comes first.
    pub(super) fn costs(problem: &Problem) -> Vec<(Self, f64)> {
        let lanes = (Isa::widest().vector_bytes() / problem.real_bytes()) as f64;
        let mut costs = vec![(Self::Direct, (0.6 * problem.nonzero as f64 + 6.0) / lanes)];
        if problem.factors.is_some() {
            // The separable engine sums in `f64`, and in plain loops, past a radius of 256.
            let of_axis = |&taps: &usize| taps as f64 * if taps > 512 { 4.0 } else { 0.8 };
            costs.push((Self::Separable, (problem.taps.iter().map(of_axis).sum::<f64>() + 10.0) / lanes));
        }
        costs.push((Self::Fft, fft::cycles_per_voxel(problem)));
        costs
    }
}

impl Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::named("method", text)
    }
}
