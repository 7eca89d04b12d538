//! The filter along one axis, as the user means it.

use crate::base::error::{Error, Result};

/// Working out the weights takes a few seconds at this radius.
const MAX_RADIUS: usize = 100_000_000;
/// The weights of a higher derivative are mostly rounding error.
const MAX_ORDER: usize = 32;
/// SciPy leaves an axis alone up to this sigma.
const NEGLIGIBLE_SIGMA: f64 = 1e-15;

/// The weight of a tap that is left out. Unlike a weight of zero, it lets no NaN or infinity through.
pub(super) const GAP: f64 = f64::NAN;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Filter {
    Identity,
    Gaussian {
        sigma: f64,
        order: usize,
        radius: usize,
    },
    /// An odd number of taps to convolve with.
    Taps(Vec<f64>),
}

impl Filter {
    pub(super) fn gaussian(sigma: f64, order: usize, truncate: f64, radius: Option<usize>) -> Result<Self> {
        for (name, value) in [("sigma", sigma), ("truncate", truncate)] {
            if !(value.is_finite() && value >= 0.0) {
                return Err(Error::input(format!("{name} must be a finite number of at least 0, not {value}")));
            }
        }
        if order > MAX_ORDER {
            return Err(Error::input(format!("order {order} is above the limit of {MAX_ORDER}")));
        }
        if sigma <= NEGLIGIBLE_SIGMA {
            return Ok(Self::Identity);
        }
        match radius.unwrap_or((truncate * sigma + 0.5) as usize) {
            radius if radius <= MAX_RADIUS => Ok(Self::Gaussian { sigma, order, radius }),
            _ => Err(Error::input(format!("the radius for sigma {sigma:?} is above the limit of {MAX_RADIUS}"))),
        }
    }

    pub(super) fn taps(taps: &[Option<f64>]) -> Result<Self> {
        if taps.len().is_multiple_of(2) {
            return Err(Error::input(format!(
                "the number of taps must be odd, so that one is the centre, not {}",
                taps.len()
            )));
        }
        match taps.iter().flatten().find(|tap| !tap.is_finite()) {
            Some(tap) => Err(Error::input(format!("taps must be finite, not {tap}"))),
            None => Ok(Self::Taps(taps.iter().map(|tap| tap.unwrap_or(GAP)).collect())),
        }
    }

    pub(crate) fn radius(&self) -> usize {
        match self {
            Self::Identity => 0,
            Self::Gaussian { radius, .. } => *radius,
            Self::Taps(taps) => taps.len() / 2,
        }
    }

    pub(super) fn is_symmetric(&self) -> bool {
        match self {
            Self::Identity => true,
            Self::Gaussian { order, .. } => order.is_multiple_of(2),
            Self::Taps(taps) => taps.iter().eq(taps.iter().rev()),
        }
    }

    /// The weight of the input that lies a given offset after the output, for offsets within the radius.
    pub(crate) fn weights(&self) -> Box<dyn Fn(isize) -> f64 + '_> {
        match *self {
            Self::Identity => Box::new(|_| 1.0),
            Self::Taps(ref taps) => Box::new(|offset| taps[(taps.len() as isize / 2 - offset) as usize]),
            Self::Gaussian { sigma, order, radius } => {
                let bell = move |offset: isize| (-0.5 * (offset as f64 / sigma).powi(2)).exp();
                let area = 1.0 + 2.0 * (1..=radius as isize).rev().map(bell).sum::<f64>();
                // The sign of the derivative and the convolution's reversal cancel.
                let scale = 1.0 / (area * sigma.powi(order as i32));
                Box::new(move |offset| scale * hermite(order, offset as f64 / sigma) * bell(offset))
            }
        }
    }
}

/// The probabilists' Hermite polynomial, which is what differentiating a Gaussian multiplies it by.
fn hermite(degree: usize, x: f64) -> f64 {
    (0..degree).fold((0.0, 1.0), |(lower, current), n| (current, x * current - n as f64 * lower)).1
}
