//! How fast a GPU's clock ran while calls were timed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::text::count;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClockRates {
    /// The lowest and the highest reading.
    pub mhz: Option<[u32; 2]>,
    /// How many calls were timed again, because the GPU was throttled.
    pub repeated: u64,
    /// How many throttled calls were kept, because the GPU stayed that way.
    pub kept: u64,
    pub reasons: BTreeSet<String>,
}

impl ClockRates {
    pub(crate) fn add(&mut self, other: Self) {
        self.mhz = self.mhz.into_iter().chain(other.mhz).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        (self.repeated, self.kept) = (self.repeated + other.repeated, self.kept + other.kept);
        self.reasons.extend(other.reasons);
    }

    /// What to tell the user, if the clock could be read.
    pub(crate) fn note(&self) -> Option<String> {
        let [low, high] = self.mhz?;
        let rates = if low == high { low.to_string() } else { format!("{low} to {high}") };
        let reasons = self.reasons.iter().map(String::as_str).collect::<Vec<_>>().join(" and ");
        let (repeated, kept) = (count(self.repeated, "call"), count(self.kept, "call"));
        Some(format!(
            "the GPU's clock ran at {rates} MHz, and {}",
            match self.kept {
                _ if reasons.is_empty() => "was not throttled".into(),
                0 => format!("was throttled by {reasons}, so the tuner repeated {repeated}"),
                _ => format!(
                    "was throttled by {reasons}; the tuner repeated {repeated}, and kept {kept} when that did not help"
                ),
            }
        ))
    }
}
