//! What lies beyond the edge of an axis.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::config::Named;
use crate::base::error::{Error, Result};

/// How an axis `a b c d` is extended past its ends, as in `scipy.ndimage`.
///
/// ```
/// let mode: autotune::Mode = "wrap".parse()?;
/// let blur = autotune::Gauss3d::builder([64, 64]).sigma(2.0).mode(mode).build()?;
/// # Ok::<(), autotune::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// `d c b a | a b c d | d c b a`
    #[default]
    Reflect,
    /// `d c b | a b c d | c b a`
    Mirror,
    /// `a a a a | a b c d | d d d d`
    Nearest,
    /// `a b c d | a b c d | a b c d`
    Wrap,
    /// `k k k k | a b c d | k k k k`, where `k` is the builder's `cval`.
    Constant,
}

impl Named for Mode {
    const NAMES: &[(Self, &str)] = &[
        (Self::Reflect, "reflect"),
        (Self::Mirror, "mirror"),
        (Self::Nearest, "nearest"),
        (Self::Wrap, "wrap"),
        (Self::Constant, "constant"),
    ];
}

impl Mode {
    /// The distance at which the extended axis repeats, if it does.
    pub(crate) fn period(self, len: usize) -> Option<usize> {
        match self {
            Self::Constant => None,
            _ if len <= 1 => Some(1),
            Self::Nearest => None,
            Self::Reflect => Some(len.saturating_mul(2)),
            Self::Mirror => Some((len - 1).saturating_mul(2)),
            Self::Wrap => Some(len),
        }
    }

    /// The index that stands at `position` of the extended axis, or `None` for the constant.
    #[inline]
    pub(crate) fn index(self, position: isize, len: usize) -> Option<usize> {
        if (0..len as isize).contains(&position) {
            return Some(position as usize);
        }
        let Some(period) = self.period(len) else {
            return (self == Self::Nearest).then_some(if position < 0 { 0 } else { len - 1 });
        };
        let phase = position.rem_euclid(period as isize) as usize;
        Some(if phase < len { phase } else { period - phase - usize::from(self == Self::Reflect) })
    }
}

impl Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::named("mode", text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mode_extends_an_axis_as_documented() {
        let extended = |mode: Mode| -> String {
            (-5..9).map(|position| mode.index(position, 4).map_or('k', |index| b"abcd"[index] as char)).collect()
        };
        assert_eq!(extended(Mode::Reflect), "ddcbaabcddcbaa");
        assert_eq!(extended(Mode::Mirror), "bcdcbabcdcbabc");
        assert_eq!(extended(Mode::Nearest), "aaaaaabcdddddd");
        assert_eq!(extended(Mode::Wrap), "dabcdabcdabcda");
        assert_eq!(extended(Mode::Constant), "kkkkkabcdkkkkk");
    }
}
