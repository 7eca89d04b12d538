//! Connects a search strategy to a run: seeds it with known results, and converts its points to configurations.

use std::collections::HashMap;

use super::Task;
use crate::base::config::{Config, Named, Value};
use crate::base::error::Result;
use crate::engine::journal::{History, Progress, SizeRole, TrialId};
use crate::engine::search::{Front, Method, SearchOptions, Strategy, Tradeoff, closest_point};
use crate::engine::space::{Parameter, Point};
use crate::engine::stats::median;
use crate::engine::warm_start::{NEAREST, of_trials};

pub(super) struct Guide<'a> {
    task: &'a Task,
    /// For each parameter, the index of each of its values.
    places: Vec<HashMap<&'a Value, usize>>,
    strategy: Box<dyn Strategy + 'a>,
    front: Front,
}

impl<'a> Guide<'a> {
    /// `task` is problem number `problem` of `history`. The strategy is told of its trials so far.
    pub(super) fn new(history: &History, problem: usize, task: &'a Task, affordable_trials: u64) -> Result<Self> {
        let progress = &history.problems[problem];
        let shard = history.header.shard();
        let neighbours = neighbours(history, problem);
        let of_neighbours: Vec<_> = neighbours.iter().map(|progress| of_trials(progress)).collect();
        let sources = of_neighbours.iter().chain(task.sources.iter().map(|source| &**source));
        let default = closest_point(&task.space, &task.info.default);
        let options = SearchOptions {
            seed: shard.seed(history.header.seed),
            starts: starts(task, &neighbours),
            sources: sources.map(|source| source.onto(&task.space, &default)).collect(),
            // Where slow variants matter too, the default's cost says little about how many trials there is time for.
            affords_all: task.info.objective.is_plain()
                && task.info.size.is_some_and(|size| {
                    size / shard.count() as u64 <= affordable_trials.saturating_add(progress.trials.len() as u64)
                }),
        };
        let strategy = Method::named("strategy", &history.header.strategy)?.strategy(&task.space, options);
        let places = task.space.parameters().iter().map(|parameter| parameter.values.iter().zip(0..).collect());
        let mut guide = Self { task, places: places.collect(), strategy, front: Front::default() };
        // Tell the worst first, so that a strategy with a sorted list only ever appends.
        let mut told: Vec<_> = (0..progress.trials.len()).map(|trial| (score(progress, trial), trial)).collect();
        told.sort_by(|a, b| b.0.unwrap_or(f64::INFINITY).total_cmp(&a.0.unwrap_or(f64::INFINITY)));
        // The journal does not keep what they cost.
        told.into_iter().for_each(|(_, trial)| guide.tell(progress, trial, 0.0));
        Ok(guide)
    }

    /// A configuration that has been neither proposed nor told, if a moment's work finds one. Several may be asked for
    /// before any is told.
    pub(super) fn next(&mut self) -> Option<Config> {
        self.strategy.ask().map(|point| self.config(&point))
    }

    /// After `next` gave nothing: whether that is because none is left.
    pub(super) fn is_exhausted(&self) -> bool {
        self.strategy.is_exhausted()
    }

    /// `seconds` is the budget that the trial took, its build included. A trial from outside the space is ignored.
    pub(super) fn tell(&mut self, progress: &Progress, trial: TrialId, seconds: f64) {
        let Some(point) = self.point(&progress.trials[trial].config) else { return };
        if progress.objective.has_front() || !progress.objective.require.is_empty() {
            self.front.tell(&mut *self.strategy, &point, tradeoff(progress, trial), seconds);
        } else {
            self.strategy.tell(&point, score(progress, trial), seconds);
        }
    }

    fn point(&self, config: &Config) -> Option<Point> {
        let place = |(parameter, places): (&Parameter, &HashMap<&Value, usize>)| {
            places.get(config.get(&parameter.name)?).copied()
        };
        let point = self.task.space.parameters().iter().zip(&self.places).map(place).collect::<Option<Point>>()?;
        (self.config(&point) == *config).then_some(point)
    }

    fn config(&self, point: &[usize]) -> Config {
        self.task.info.default.clone().overlaid(&self.task.space.config(point))
    }
}

/// The score of a trial that works, and that was made on this machine.
fn score(progress: &Progress, trial: TrialId) -> Option<f64> {
    progress.score(trial).filter(|_| !progress.trials[trial].pairs.is_empty())
}

/// What a trial achieved, whether or not it was rejected.
fn tradeoff(progress: &Progress, trial: TrialId) -> Option<Tradeoff> {
    let (trial, objective) = (&progress.trials[trial], &progress.objective);
    let samples: Vec<_> = trial.pairs.iter().map(|[own, _]| objective.excesses(own)).collect();
    let excess = |place: usize| {
        let all: Vec<f64> = samples.iter().map(|excesses| excesses[place]).collect();
        if trial.is_rejected() { all.into_iter().fold(f64::MIN, f64::max) } else { median(&all) }
    };
    (!samples.is_empty() && (trial.failure.is_none() || trial.is_rejected())).then(|| Tradeoff {
        costs: (0..objective.goals.len()).map(|goal| progress.score_of(&trial.pairs, goal).ln()).collect(),
        excesses: (0..objective.require.len()).map(excess).collect(),
    })
}

/// The run's nearest other problems that have tried more than their default, whether or not they are done.
fn neighbours(history: &History, problem: usize) -> Vec<&Progress> {
    let mut others: Vec<usize> = (0..history.problems.len()).collect();
    let is_tuned = |other: usize| history.header.problems[other].role == SizeRole::Tuned;
    others.retain(|&other| other != problem && is_tuned(other) && history.problems[other].trials.len() > 1);
    let distance = |other: usize| history.header.problems[other].key.distance(&history.header.problems[problem].key);
    // Keys that are text are all equally far apart. Problems are in order of work, so that order breaks ties.
    others.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)).then(a.abs_diff(problem).cmp(&b.abs_diff(problem))));
    others.into_iter().take(NEAREST).map(|other| &history.problems[other]).collect()
}

/// The starting points: the space's default, the cached entry, the kernel's default, and the neighbours' winners.
fn starts(task: &Task, neighbours: &[&Progress]) -> Vec<Point> {
    let winners = neighbours.iter().filter_map(|progress| Some(&progress.trials[progress.best()?.0].config));
    let known = task.incumbent.iter().chain([&task.info.default]).chain(winners);
    task.space.default_point().into_iter().chain(known.map(|config| closest_point(&task.space, config))).collect()
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;
    use crate::base::expression::Variables;
    use crate::engine::journal::{Event, Header, Journal, ProblemInfo};
    use crate::engine::search::Source;
    use crate::engine::space::SpaceFile;

    fn config(n: usize) -> Config {
        Config::default().with("n", n).with("fixed", true)
    }

    /// The proposals for the last problem of a run. Each has its size and, unless that is 0, the value that leads there.
    /// All have tried their default, 0, and none is done. The last has a source in which 78 won.
    fn proposals(problems: &[(Value, usize)], affordable_trials: u64) -> Vec<Config> {
        let file = SpaceFile::parse("test", "[parameters]\nn = 'range(0, 100, 10)'").unwrap();
        let space = file.resolve(&Variables::default()).unwrap();
        let info = |(size, _): &(Value, usize)| ProblemInfo {
            size: space.count(),
            ..ProblemInfo::new(String::new(), [("size", size.clone())].into(), config(0), &space)
        };
        let (infos, last) = (problems.iter().map(info).collect::<Vec<_>>(), problems.len() - 1);
        let sources = vec![Source::of_winner(&config(78)).into()];
        let task = Task { sources, ..Task::new(infos[last].clone(), space.clone()) };
        let mut journal = Journal::in_memory(Header { strategy: "auto".into(), problems: infos, ..Header::example() });
        for (problem, &(_, leader)) in problems.iter().enumerate() {
            for (trial, (n, ms)) in [(0, 1.0)].into_iter().chain((leader > 0).then_some((leader, 0.5))).enumerate() {
                let screened = Event::Screened {
                    trial,
                    config: config(n),
                    pairs: vec![[ms, 1.0].map(Into::into)],
                    steady: false,
                    failure: None,
                };
                journal.append(0.0, Some(problem), screened).unwrap();
            }
        }
        let mut guide = Guide::new(journal.history(), last, &task, affordable_trials).unwrap();
        iter::from_fn(|| guide.next()).collect()
    }

    #[test]
    fn the_nearest_problems_come_first_then_the_sources_and_nothing_is_tried_twice() {
        let problems = [(60, 10), (200, 20), (65, 0), (100, 30), (4000, 40), (64, 0)].map(|(size, n)| (size.into(), n));
        for affordable_trials in [3, 100] {
            let proposed = proposals(&problems, affordable_trials);
            assert_eq!(proposed[..4], [10, 30, 20, 80].map(config));
            assert!(proposed.len() == 9 && !proposed.contains(&config(0)));
        }
    }

    #[test]
    fn the_order_of_the_run_tells_which_shapes_are_nearest() {
        let problems = [("2x2", 10), ("4x4", 20), ("8x8", 0)].map(|(shape, n)| (shape.into(), n));
        assert_eq!(proposals(&problems, 3)[..2], [20, 10].map(config));
    }
}
