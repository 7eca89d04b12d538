//! What a run measures, what it makes as small or as large as it can, and what a variant must meet.

mod evaluator;
mod scale;

use std::fmt::{self, Display};

pub(crate) use evaluator::Evaluator;
pub(crate) use scale::Scale;
use serde::{Deserialize, Serialize};

use super::measure::{ERROR, Failure, Measurement, Status, TIME};
use crate::base::expression::mentions;
use crate::base::text::{joined, number};

/// The work of comparing candidates with a front grows steeply with the number of goals.
pub(crate) const MAX_GOALS: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Objective {
    /// The names of the numbers that each sample has besides its time.
    pub metrics: Vec<String>,
    /// There is at least one. The first decides what is stored, and several ask for the front.
    pub goals: Vec<Goal>,
    pub require: Vec<String>,
    /// Whether the metric `error` comes from comparing answers, rather than from the kernel.
    pub compares_error: bool,
}

/// An expression to minimise or maximise. A sample holds its value under its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Goal {
    pub expression: String,
    pub maximize: bool,
}

/// How much must be known before a variant is rejected.
#[derive(Clone, Copy)]
pub(crate) enum Standard {
    /// While samples are still coming: a requirement failed more than once, and in more than a fifth of them.
    Clearly,
    /// For a verdict: a requirement failed in more than a tenth of the samples.
    Strictly,
}

impl Goal {
    pub(crate) fn new(expression: &str, maximize: bool) -> Self {
        Self { expression: expression.trim().into(), maximize }
    }

    pub(crate) fn is_time(&self) -> bool {
        self.expression == TIME && !self.maximize
    }

    /// Its value in `sample`. A journal refuses a sample that lacks it.
    pub(crate) fn of(&self, sample: &Measurement) -> f64 {
        sample.get(&self.expression).unwrap_or(f64::NAN)
    }
}

impl Default for Objective {
    fn default() -> Self {
        Self::new(&[], &[], Vec::new(), Vec::new())
    }
}

impl Objective {
    /// The kernel's `own` metrics replace any `free` ones of the same name. Without `goals`, the time is minimised.
    pub(crate) fn new(own: &[&str], free: &[&str], goals: Vec<Goal>, require: Vec<String>) -> Self {
        let metrics = own.iter().chain(free.iter().filter(|name| !own.contains(name)));
        Self {
            metrics: metrics.map(|&name| name.into()).collect(),
            goals: if goals.is_empty() { vec![Goal::new(TIME, false)] } else { goals },
            require,
            compares_error: free.contains(&ERROR) && !own.contains(&ERROR),
        }
    }

    /// The same metrics with nothing to seek, for an experiment. Only the requirements at the places `kept` remain.
    #[cfg(feature = "cli")]
    pub(crate) fn only_measuring(&self, kept: impl Iterator<Item = usize>) -> Self {
        let require = kept.map(|place| self.require[place].clone()).collect();
        Self { goals: Self::default().goals, require, ..self.clone() }
    }

    /// Whether samples hold more than a time.
    pub(crate) fn is_metered(&self) -> bool {
        !self.metrics.is_empty() || !self.is_plain()
    }

    /// Whether it only asks for the shortest time.
    pub(crate) fn is_plain(&self) -> bool {
        matches!(&self.goals[..], [goal] if goal.is_time()) && self.require.is_empty()
    }

    pub(crate) fn has_front(&self) -> bool {
        self.goals.len() > 1
    }

    /// The names of what a report shows: the time, the other metrics, and each goal that is not one of those.
    pub(crate) fn reported(&self) -> Vec<&str> {
        let mut names: Vec<&str> = [TIME].into_iter().chain(self.metrics.iter().map(String::as_str)).collect();
        for goal in &self.goals {
            names.extend(Some(goal.expression.as_str()).filter(|expression| !names.contains(expression)));
        }
        names
    }

    /// Whether a goal or a requirement uses the metric `name`.
    pub(crate) fn uses(&self, name: &str) -> bool {
        self.goals.iter().map(|goal| &goal.expression).chain(&self.require).any(|text| mentions(text, &[name]))
    }

    /// How far `sample` is past each requirement. One that it meets has an excess of zero or less.
    pub(crate) fn excesses(&self, sample: &Measurement) -> Vec<f64> {
        (0..self.require.len()).map(|place| sample.get(&excess_name(place)).unwrap_or(f64::NAN)).collect()
    }

    pub(crate) fn is_broken_by(&self, sample: &Measurement) -> bool {
        self.excesses(sample).into_iter().any(|excess| excess > 0.0)
    }

    /// Whether `sample` has a value for each goal and requirement.
    pub(crate) fn is_complete(&self, sample: &Measurement) -> bool {
        self.goals.iter().map(|goal| goal.of(sample)).chain(self.excesses(sample)).all(f64::is_finite)
    }

    /// Whether two samples agree exactly in every metric that the goals and the requirements use.
    pub(crate) fn agree(&self, a: &Measurement, b: &Measurement) -> bool {
        self.reported().into_iter().all(|name| a.get(name) == b.get(name) || !self.uses(name))
    }

    /// The rejection of a variant that has these `samples`, if they break a requirement too often.
    pub(crate) fn rejection(&self, samples: &[&Measurement], standard: Standard) -> Option<Failure> {
        (0..self.require.len()).find_map(|place| {
            let name = excess_name(place);
            let broken: Vec<_> = samples.iter().filter(|sample| sample.get(&name) > Some(0.0)).collect();
            let is_too_often = match standard {
                Standard::Clearly => broken.len() > 1 && 5 * broken.len() > samples.len(),
                Standard::Strictly => 10 * broken.len() > samples.len(),
            };
            let often = format!(" in {} of {} samples", broken.len(), samples.len());
            is_too_often.then(|| self.broken(place, broken[0], if broken.len() < samples.len() { &often } else { "" }))
        })
    }

    /// Says that `sample` breaks the requirement at `place`.
    fn broken(&self, place: usize, sample: &Measurement, how_often: &str) -> Failure {
        let text = &self.require[place];
        let used = self.reported().into_iter().filter(|name| mentions(text, &[name]));
        let values = joined(used.filter_map(|name| Some(format!(", with {name} = {}", number(sample.get(name)?)))), "");
        Failure::new(Status::Rejected, format!("it breaks `{text}`{how_often}{values}"))
    }
}

/// The name under which a sample holds the excess of a requirement. No metric or expression can have it.
fn excess_name(place: usize) -> String {
    format!("require {place}")
}

/// The goals and the requirements, as a cache entry records them. It is empty for a plain objective.
impl Display for Objective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_plain() {
            return Ok(());
        }
        let goal = |goal: &Goal| format!("{} {}", if goal.maximize { "maximize" } else { "minimize" }, goal.expression);
        let requirements = self.require.iter().map(|text| format!("require {text}"));
        f.write_str(&joined(self.goals.iter().map(goal).chain(requirements), "; "))
    }
}
