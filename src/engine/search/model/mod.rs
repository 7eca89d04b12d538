//! Model-guided search: a Gaussian process predicts the times, and the candidate with the most to gain is next.
//!
//! Between rebuilds, points are only added to the process and to its pool of candidates, which is cheap. A rebuild
//! picks the training points (members) and the candidates afresh, and may refit the weights. When trials are too quick
//! to pay for a rebuild, local search proposes instead.

mod acquisition;
mod candidates;
mod cholesky;
mod effort;
mod features;
mod front_gain;
mod gaussian_process;
mod pool;
mod surrogate;
mod trend;

use std::collections::HashMap;

use acquisition::Acquisition;
use effort::Effort;
use features::Features;
pub(super) use features::sizes;
use gaussian_process::{FITTING_STEPS, GaussianProcess};
use pool::Pool;
use trend::Trend;

use super::local::Local;
use super::opening::WARM_STARTS;
use super::source::Borrowed;
use super::untried::Untried;
use super::{Strategy, Tradeoff};
use crate::engine::space::Point;

/// The number of trials, starting points included, before the model is used. With sources it is fewer.
const INITIAL_TRIALS: usize = 8;
/// The most members that a rebuild keeps, and that the process may grow to before the next.
const KEPT_MEMBERS: usize = 192;
const MAX_MEMBERS: usize = 256;
/// A fit is due when the outcomes have grown by one part in this many.
const FIT_GROWTH: usize = 5;
const MIN_CANDIDATES: usize = 256;
const MAX_CANDIDATES: usize = 2048;
/// Candidates gather around this many of the best points.
const LEADERS: usize = 8;
/// The most hill-climbing steps from the best candidate to a better neighbour.
const CLIMBS: usize = 3;

#[derive(Clone, Copy)]
struct Outcome {
    score: Option<f64>,
    seconds: f64,
}

#[derive(Default)]
struct Trials {
    /// Every point proposed or told, in order.
    points: Vec<Point>,
    outcomes: HashMap<Point, Outcome>,
    /// What is behind the scores, if there are requirements or several goals.
    tradeoffs: HashMap<Point, Tradeoff>,
    successes: usize,
    /// How many points there were when the last outcome came.
    settled: usize,
}

impl Trials {
    /// Those of the points at these `places`, in the form that [`front_gain::targets`] takes.
    fn tradeoffs_of(&self, places: &[usize]) -> Option<Vec<Option<Option<&Tradeoff>>>> {
        let of = |point: &Point| self.outcomes.contains_key(point).then(|| self.tradeoffs.get(point));
        (!self.tradeoffs.is_empty()).then(|| places.iter().map(|&at| of(&self.points[at])).collect())
    }
}

pub(super) struct Model<'a> {
    local: Local<'a>,
    features: Features,
    process: GaussianProcess,
    pool: Pool,
    effort: Effort,
    trials: Trials,
    /// The indices of the points that are members of the process, and how many points have been considered.
    members: Vec<usize>,
    absorbed: usize,
    /// The numbers of outcomes at which the next rebuild and the next fit are due.
    next_rebuild: usize,
    next_fit: usize,
}

impl<'a> Model<'a> {
    pub(super) fn new(untried: Untried<'a>, sources: Vec<Borrowed>) -> Self {
        let features = Features::of(untried.space, sources);
        let (local, process) = (Local::new(untried), GaussianProcess::new(features.count()));
        Self {
            local,
            features,
            process,
            pool: Pool::default(),
            effort: Effort::default(),
            trials: Trials::default(),
            members: Vec::new(),
            absorbed: 0,
            next_rebuild: 0,
            next_fit: 0,
        }
    }

    fn propose(&mut self) -> Option<Point> {
        let proposed = self.trials.points.len();
        let initial = if self.features.sources() > 0 { WARM_STARTS } else { INITIAL_TRIALS };
        if proposed < initial || self.trials.successes < 2 {
            let recent: Vec<_> = self.trials.points.iter().rev().take(MAX_MEMBERS).collect();
            return candidates::initial_point(
                &mut self.local.untried,
                &recent,
                proposed < INITIAL_TRIALS,
                &mut self.effort,
            );
        }
        if self.trials.outcomes.len() >= self.next_rebuild && self.effort.has_credit() {
            self.rebuild();
        }
        if self.members.is_empty() || self.members.len() + proposed - self.absorbed > MAX_MEMBERS {
            return None;
        }
        (self.absorbed..proposed).for_each(|at| self.admit(at));
        self.absorbed = proposed;
        self.choose()
    }

    fn admit(&mut self, at: usize) {
        self.process.add(self.features.places(&self.trials.points[at]).collect());
        self.members.push(at);
    }

    fn member_outcomes(&self) -> Vec<Option<Outcome>> {
        self.members.iter().map(|&at| self.trials.outcomes.get(&self.trials.points[at]).copied()).collect()
    }

    fn rebuild(&mut self) {
        let score =
            |at: usize| Some((self.trials.outcomes.get(&self.trials.points[at])?.score.unwrap_or(f64::INFINITY), at));
        let mut ranked: Vec<(f64, usize)> = (0..self.trials.points.len()).filter_map(score).collect();
        // Of points that were on a front when they were told, the latest are the likeliest to be on it still.
        if !self.trials.tradeoffs.is_empty() {
            ranked.reverse();
        }
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.effort.spend(ranked.len() * effort::PER_TRIAL_READ);
        self.members = best_and_spread(&ranked, KEPT_MEMBERS).map(|&(_, at)| at).collect();
        let places = self.members.iter().map(|&at| self.features.places(&self.trials.points[at]).collect());
        self.process.replace_members(places.collect());

        let (told, factoring) = (ranked.len(), effort::to_factor(self.members.len(), self.features.count()));
        self.effort.spend(factoring + self.members.len() * self.features.cost_of_sources());
        if told >= self.next_fit {
            let targets = if let Some(tradeoffs) = self.trials.tradeoffs_of(&self.members) {
                front_gain::targets(&tradeoffs).into_iter().map(|target| target.values).collect()
            } else {
                let merits = acquisition::merits(&self.member_outcomes());
                vec![Trend::fit(&self.process, self.features.sources(), &merits).residuals(&self.process, &merits)]
            };
            let known = |values: Vec<Option<f64>>| values.into_iter().flatten().collect();
            self.process.fit(&targets.into_iter().map(known).collect::<Vec<_>>());
            self.effort.spend(3 * FITTING_STEPS * factoring);
            self.next_fit = told + (told / FIT_GROWTH).max(2);
        }
        self.next_rebuild = self.next_fit.min(told + MAX_MEMBERS - KEPT_MEMBERS);

        // A point that was proposed before the last outcome came, and has none yet, may never get one.
        (self.trials.settled..self.trials.points.len()).take(MAX_MEMBERS - KEPT_MEMBERS).for_each(|at| self.admit(at));
        self.absorbed = self.trials.points.len();
        self.refill_pool();
    }

    /// Draws new candidates around the leaders, which are the first members after a rebuild.
    fn refill_pool(&mut self) {
        let leaders: Vec<_> = self.members.iter().take(LEADERS).map(|&at| &self.trials.points[at]).collect();
        // Each candidate costs a few operations for each member, at every proposal.
        let affordable = self.effort.per_trial() / (8 * MAX_MEMBERS);
        let count = affordable.clamp(MIN_CANDIDATES, MAX_CANDIDATES);
        let mut points = candidates::scattered(&mut self.local.untried, &leaders, count, &mut self.effort);
        for leader in leaders {
            points.extend(candidates::neighbours(&mut self.local.untried, leader, &mut self.effort));
        }
        self.pool = Pool::default();
        self.effort.spend(self.pool.extend(&self.features, points));
    }

    fn choose(&mut self) -> Option<Point> {
        let outcomes = self.member_outcomes();
        let scored =
            self.members.iter().zip(&outcomes).filter_map(|(&at, outcome)| Some((outcome.as_ref()?.score?, at)));
        let leader = &self.trials.points[scored.min_by(|a, b| a.0.total_cmp(&b.0))?.1];
        // A promising variant is timed for longer, which must not count against it.
        let usual_seconds = self.trials.outcomes[leader].seconds.max(self.effort.mean_seconds());
        let sources = self.features.sources();
        let tradeoffs = self.trials.tradeoffs_of(&self.members);
        let acquisition = Acquisition::new(&self.process, sources, &outcomes, tradeoffs.as_deref(), usual_seconds);
        self.effort.spend((8 + sources) * self.members.len().pow(2) + self.members.len() * effort::PER_TRIAL_READ);

        let (untried, effort) = (&mut self.local.untried, &mut self.effort);
        let (mut best, mut value, mut judged) = (None, -1.0, 0);
        let mut centre = leader.clone();
        for _ in 0..=CLIMBS {
            // If a rebuild is due, save the credit for it.
            if effort.has_credit() && self.trials.outcomes.len() < self.next_rebuild && self.pool.is_new_centre(&centre)
            {
                let neighbours = candidates::neighbours(untried, &centre, effort);
                effort.spend(self.pool.extend(&self.features, neighbours));
            }
            let Acquisition { known, trend, .. } = &acquisition;
            let operations = self.pool.predict(&mut judged, &self.process, known, trend, |point, prediction| {
                effort.spend(acquisition.extra_operations());
                if let Some(more) = acquisition.value_above(value, &prediction).filter(|_| untried.has(point)) {
                    (best, value) = (Some(point.clone()), more);
                }
            });
            effort.spend(operations);
            centre = best.clone()?;
        }
        best.filter(|point| untried.take(point))
    }
}

/// At most `count` of `ranked`: the best, and an even sample of the rest so that a model also knows the bad regions.
fn best_and_spread<T>(ranked: &[T], count: usize) -> impl Iterator<Item = &T> {
    let (best, rest) = ranked.split_at(ranked.len().min(count / 2));
    let kept = rest.len().min(count / 2);
    best.iter().chain((0..kept).map(move |place| &rest[place * rest.len() / kept]))
}

impl Strategy for Model<'_> {
    fn ask(&mut self) -> Option<Point> {
        let point = self.local.untried.take_start().or_else(|| self.propose()).or_else(|| self.local.ask())?;
        self.trials.points.push(point.clone());
        Some(point)
    }

    fn is_exhausted(&self) -> bool {
        self.local.untried.is_exhausted()
    }

    fn tell(&mut self, point: &[usize], score: Option<f64>, seconds: f64) {
        if self.local.untried.mark_tried(point) {
            self.trials.points.push(point.to_vec());
        }
        self.local.tell(point, score, seconds);
        self.trials.outcomes.insert(point.to_vec(), Outcome { score, seconds });
        self.effort.earn(seconds);
        self.trials.successes += usize::from(score.is_some());
        self.trials.settled = self.trials.points.len();
    }

    fn describe(&mut self, point: &[usize], tradeoff: Tradeoff) {
        self.trials.tradeoffs.insert(point.to_vec(), tradeoff);
    }
}
