//! Whether a stored entry still holds for a user's kernel.

use std::fmt::{self, Display};

use crate::base::config::Config;
use crate::base::range::{Axis, Range};
use crate::base::text::joined;
use crate::engine::objective::Objective;
use crate::engine::tuner::Task;
use crate::runtime::cache::{Entry, Evidence, serving};
use crate::runtime::machine::Allowance;

/// Why an entry no longer holds.
#[derive(Debug)]
pub(crate) enum Stale {
    /// The name of a fact that has changed.
    Changed(String),
    AnotherKernel,
    Disallowed,
}

impl Stale {
    pub(crate) fn sentence(reasons: &[Self]) -> String {
        joined(reasons, " and ")
    }

    /// Whether the default has changed since `entry` was tuned against it. A new parameter is not a change.
    pub(crate) fn of_default(entry: &Entry, default: &Config) -> Option<Self> {
        let has_changed = entry.default_then().is_some_and(|earlier| default.clone().overlaid(earlier) != *default);
        has_changed.then(|| Self::Changed("default".into()))
    }

    /// Whether `entry` was tuned for another objective. White space is ignored.
    pub(crate) fn of_objective(entry: &Entry, objective: &Objective) -> Option<Self> {
        let [then, now] = [&entry.objective, &objective.to_string()].map(|text| text.replace(char::is_whitespace, ""));
        (then != now).then(|| Self::Changed("objective".into()))
    }

    /// Whether a table's member would serve sizes that the kernel's `range` and `constraints` may now rule out.
    pub(crate) fn of_table(entry: &Entry, range: &Range, constraints: &[String]) -> Option<Self> {
        let is_inside =
            |own: &Axis| range.axis(&own.name).is_some_and(|axis| axis.holds(own.low) && axis.holds(own.high));
        if !entry.range.0.iter().all(is_inside) {
            return Some(Self::Changed("range".into()));
        }
        (!entry.range.is_empty() && !constraints.iter().all(|text| entry.constraints.contains(text)))
            .then(|| Self::Changed("list of constraints".into()))
    }
}

impl Display for Stale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed(fact) => write!(f, "its {fact} has changed"),
            Self::AnotherKernel => write!(f, "it is of another kernel with this name"),
            Self::Disallowed => write!(f, "its configuration no longer meets the parameters and constraints"),
        }
    }
}

impl Task {
    /// Takes the incumbent from a user's kernel's `entries`. If the entry that serves this problem on these CPUs is
    /// stale, it adds a note in place of the incumbent.
    pub(crate) fn learn_from(
        &mut self,
        entries: &[Entry],
        allowance: &Allowance,
        staleness: impl FnOnce(&Entry) -> Vec<Stale>,
        notes: &mut Vec<String>,
    ) {
        let (key, here) =
            (&self.info.key, [entries.iter().filter(|entry| entry.cpus == allowance.cpus).collect::<Vec<_>>()]);
        let exact = || here[0].iter().copied().find(|entry| entry.problem == *key);
        let Some(mut entry) = serving(&here, key, allowance).or_else(exact).cloned() else { return };
        self.is_nearest = entry.problem != *key;
        if self.is_nearest {
            // The default may depend on the size, so the one that the entry beat says nothing here.
            let evidence = Evidence { date: entry.evidence.date, ..Evidence::default() };
            entry = Entry { problem: key.clone(), default: None, evidence, ..entry };
        }
        let reasons = staleness(&entry);
        if reasons.is_empty() {
            self.incumbent = Some(self.info.default.clone().overlaid(&entry.config));
        } else {
            notes.push(format!(
                "the stored entry is stale until a run reaches a new verdict: {}",
                Stale::sentence(&reasons)
            ));
        }
    }
}
