//! What to try next. A strategy has no clock and does no I/O, and its seed fixes its proposals for given outcomes.

mod genetic;
mod local;
mod model;
mod opening;
mod source;
#[cfg(test)]
mod tests;
mod tradeoff;
#[cfg(test)]
mod tradeoff_tests;
mod unguided;
mod untried;

pub(crate) use source::{Borrowed, Source, closest_point};
pub(crate) use tradeoff::{Front, Tradeoff, dominates};
use unguided::Unguided;
use untried::Untried;

use crate::base::config::Named;
use crate::engine::space::{Point, Space};

pub(crate) trait Strategy {
    /// Proposes a valid point that is new to both `ask` and `tell`. Several may be asked for before any outcome is
    /// told, and some never get one. The work is bounded, so finding a rare valid point may take several calls.
    fn ask(&mut self) -> Option<Point>;

    /// After `ask` gave nothing: whether that is because no point is left.
    fn is_exhausted(&self) -> bool;

    /// The outcome of any point, proposed or not. The score is a relative cost, or `None` for a failure. The seconds
    /// are what the trial cost, or 0 if that is not known.
    fn tell(&mut self, point: &[usize], score: Option<f64>, seconds: f64);

    /// Gives the figures behind the score that `point` is about to be told with. Only a model can use them.
    fn describe(&mut self, _point: &[usize], _: Tradeoff) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Auto,
    Model,
    Genetic,
    Local,
    Random,
    Exhaustive,
}

impl Named for Method {
    const NAMES: &[(Self, &str)] = &[
        (Self::Auto, "auto"),
        (Self::Model, "model"),
        (Self::Genetic, "genetic"),
        (Self::Local, "local"),
        (Self::Random, "random"),
        (Self::Exhaustive, "exhaustive"),
    ];
}

/// What is known before the first proposal.
#[derive(Default)]
pub(crate) struct SearchOptions {
    pub seed: u64,
    /// Points thought to be good, best first. They need not satisfy the constraints.
    pub starts: Vec<Point>,
    /// Times measured elsewhere, the most relevant first.
    pub sources: Vec<Borrowed>,
    /// Whether the budget is expected to hold every point.
    pub affords_all: bool,
}

impl Method {
    pub(crate) fn strategy<'a>(self, space: &'a Space, options: SearchOptions) -> Box<dyn Strategy + 'a> {
        let untried = Untried::new(space, opening::with_leaders(options.starts, &options.sources, space), options.seed);
        match self {
            // Local search enumerates best first, which loses least if the budget falls short after all.
            Self::Auto if options.affords_all => Box::new(local::Local::new(untried)),
            Self::Auto | Self::Model => Box::new(model::Model::new(untried, options.sources)),
            Self::Genetic => Box::new(genetic::Genetic::new(untried)),
            Self::Local => Box::new(local::Local::new(untried)),
            Self::Random => Box::new(Unguided { untried, take: Untried::take_at_random }),
            Self::Exhaustive => Box::new(Unguided { untried, take: Untried::take_in_order }),
        }
    }
}
