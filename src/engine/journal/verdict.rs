//! How a problem ended.

use super::TrialId;
use crate::base::config::Named;
use crate::engine::stats::Ratio;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Outcome {
    /// What the cache now holds.
    pub stored: TrialId,
    /// The default's cost over its own. If the goal is time, that is its speed-up.
    pub speedup: Ratio,
    pub verdict: Verdict,
}

/// How what is stored compares with the default. [`Tuned`](crate::Tuned) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Fresh samples show it to be at least 1% faster, with 95% confidence that it is faster at all. With another
    /// objective than time, they show it to be better by that objective.
    Faster,
    /// Fresh samples do not show it to be faster by that rule.
    Tie,
    /// The run ended before that could be told, and nothing was stored.
    Unconfirmed,
    /// It is not better than the default, but it meets the requirements and the default does not.
    Feasible,
    /// No configuration that was tried meets the requirements, and nothing was stored.
    Infeasible,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

impl Named for Verdict {
    const NAMES: &[(Self, &str)] = &[
        (Self::Faster, "faster"),
        (Self::Tie, "tie"),
        (Self::Unconfirmed, "unconfirmed"),
        (Self::Feasible, "feasible"),
        (Self::Infeasible, "infeasible"),
    ];
}
