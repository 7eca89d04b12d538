//! Connects a search strategy to a run: seeds it with known results, and converts its points to configurations.

use std::collections::HashMap;

use super::Task;
use crate::base::config::{Config, Named, Value};
use crate::base::error::Result;
use crate::engine::journal::{History, Progress, Trial, score};
use crate::engine::search::{Method, SearchOptions, Strategy};
use crate::engine::space::{Parameter, Point, Space};

/// How many other problems' winners become starting points, and how many runners-up the nearest problem adds.
const SEED_PROBLEMS: usize = 3;
const RUNNERS_UP: usize = 2;

pub(super) struct Guide<'a> {
    task: &'a Task,
    /// For each parameter, the index of each of its values.
    places: Vec<HashMap<&'a Value, usize>>,
    strategy: Box<dyn Strategy + 'a>,
}

impl<'a> Guide<'a> {
    /// `task` is problem number `problem` of `history`. The strategy is told of its trials so far.
    pub(super) fn new(history: &History, problem: usize, task: &'a Task, affordable_trials: u64) -> Result<Self> {
        let trials = &history.problems[problem].trials;
        let shard = history.header.shard();
        let options = SearchOptions {
            seed: shard.seed(history.header.seed),
            starts: starts(history, problem, task),
            affords_all: task.info.size.is_some_and(|size| {
                size / shard.count() as u64 <= affordable_trials.saturating_add(trials.len() as u64)
            }),
        };
        let strategy = Method::named("strategy", &history.header.strategy)?.strategy(&task.space, options);
        let places = task.space.parameters().iter().map(|parameter| parameter.values.iter().zip(0..).collect());
        let mut guide = Self { task, places: places.collect(), strategy };
        // Tell the worst first, so that a strategy with a sorted list only ever appends.
        let mut told: Vec<_> = trials.iter().filter_map(|trial| guide.outcome(trial)).collect();
        told.sort_by(|a, b| b.1.unwrap_or(f64::INFINITY).total_cmp(&a.1.unwrap_or(f64::INFINITY)));
        // The journal does not keep what they cost.
        told.into_iter().for_each(|(point, score)| guide.strategy.tell(&point, score, 0.0));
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
    pub(super) fn tell(&mut self, trial: &Trial, seconds: f64) {
        if let Some((point, score)) = self.outcome(trial) {
            self.strategy.tell(&point, score, seconds);
        }
    }

    /// The trial's point, if it is one of the space, and its score if it works.
    fn outcome(&self, trial: &Trial) -> Option<(Point, Option<f64>)> {
        let place = |(parameter, places): (&Parameter, &HashMap<&Value, usize>)| {
            places.get(trial.config.get(&parameter.name)?).copied()
        };
        let point = self.task.space.parameters().iter().zip(&self.places).map(place).collect::<Option<Point>>()?;
        let works = trial.failure.is_none() && !trial.pairs.is_empty();
        (self.config(&point) == trial.config).then(|| (point, works.then(|| score(&trial.pairs))))
    }

    fn config(&self, point: &[usize]) -> Config {
        self.task.info.default.clone().overlaid(&self.task.space.config(point))
    }
}

/// The starting points: the space's default, cached entries, the kernel's default, and the nearest problems' leaders.
fn starts(history: &History, problem: usize, task: &Task) -> Vec<Point> {
    // Problems are in order of work, so those nearest in the run are the most alike.
    let mut others: Vec<(usize, &Progress)> = history.problems.iter().enumerate().collect();
    others.retain(|(other, progress)| *other != problem && progress.is_done());
    others.sort_by_key(|(other, _)| other.abs_diff(problem));
    let winners = others.iter().take(SEED_PROBLEMS).filter_map(|(_, done)| Some(&done.trials[done.best()?.0].config));
    let runners_up = others
        .iter()
        .take(1)
        .flat_map(|(_, done)| done.ranking().into_iter().take(1 + RUNNERS_UP).map(|trial| &done.trials[trial].config));
    let hints: Vec<Config> = task
        .sources
        .iter()
        .flat_map(|source| source.rows.iter().map(|row| source.parameters.iter().cloned().zip(row.0.clone()).collect()))
        .collect();
    let known = task.incumbent.iter().chain([&task.info.default]).chain(&hints).chain(winners).chain(runners_up);
    task.space.default_point().into_iter().chain(known.map(|config| closest_point(&task.space, config))).collect()
}

/// The point whose values are those of `config` or, where it has none listed, the nearest numbers.
fn closest_point(space: &Space, config: &Config) -> Point {
    let closest = |parameter: &Parameter| {
        let wanted = config.get(&parameter.name)?;
        let distance = |index: &usize| {
            let numbers = parameter.values[*index].number().zip(wanted.number());
            numbers.map_or(f64::INFINITY, |(value, wanted)| (value - wanted).abs())
        };
        let same = parameter.values.iter().position(|value| value == wanted);
        same.or_else(|| (0..parameter.values.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))))
    };
    space.parameters().iter().map(|parameter| closest(parameter).unwrap_or(0)).collect()
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;
    use crate::base::expression::Variables;
    use crate::engine::journal::{Event, Header, Journal, Outcome, ProblemInfo};
    use crate::engine::space::SpaceFile;
    use crate::engine::stats::Ratio;

    fn config(n: usize) -> Config {
        Config::default().with("n", n).with("fixed", true)
    }

    /// The second of two problems. It has tried its default, 0, and the first has stored 50.
    fn second_problem() -> (Task, Journal) {
        let file = SpaceFile::parse("test", "[parameters]\nn = 'range(0, 100, 10)'").unwrap();
        let space = file.resolve(&Variables::default()).unwrap();
        let info = ProblemInfo {
            size: space.count(),
            ..ProblemInfo::new(String::new(), Config::default(), String::new(), config(0), &space)
        };
        let header = Header { strategy: "auto".into(), problems: vec![info.clone(); 2], ..Header::example() };
        let mut journal = Journal::in_memory(header);
        let screened =
            |trial, n, ms| Event::Screened { trial, config: config(n), pairs: vec![[ms, 1.0]], failure: None };
        let decided = Event::decided(Outcome { stored: 1, speedup: Ratio::ONE });
        for (problem, event) in
            [(0, screened(0, 0, 1.0)), (0, screened(1, 50, 0.5)), (0, decided), (1, screened(0, 0, 1.0))]
        {
            journal.append(0.0, Some(problem), event).unwrap();
        }
        (
            Task {
                is_nearest: false,
                sources: vec![crate::engine::search::Source::of([(&config(78), Some(1.0))]).into()],
                ..Task::new(info, space)
            },
            journal,
        )
    }

    #[test]
    fn a_start_keeps_its_type_beside_equal_numbers() {
        let file = SpaceFile::parse("test", "parameters.n = [1, true, 1.0, '1']").unwrap();
        let space = file.resolve(&Variables::default()).unwrap();
        for index in 0..4 {
            assert_eq!(closest_point(&space, &space.config(&[index])), [index]);
        }
    }

    #[test]
    fn the_cached_neighbour_and_the_other_problems_come_first_and_nothing_is_tried_twice() {
        let (task, journal) = second_problem();
        for affordable_trials in [3, 100] {
            let mut guide = Guide::new(journal.history(), 1, &task, affordable_trials).unwrap();
            let proposed: Vec<_> = iter::from_fn(|| guide.next()).collect();
            assert_eq!(proposed[..2], [config(80), config(50)]);
            assert!(proposed.len() == 9 && !proposed.contains(&config(0)));
        }
    }
}
