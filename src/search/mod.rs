//! What to try next. A strategy has no clock and does no I/O, and its seed fixes its proposals for given scores.

mod local;
mod unguided;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::config::Named;
use crate::space::{Point, Space};

pub(crate) trait Strategy {
    /// A valid point that has been neither proposed nor told, or `None` once there is none.
    fn ask(&mut self) -> Option<Point>;

    /// The score of any point, proposed or not: a relative time, or `None` for a failure.
    fn tell(&mut self, point: &[usize], score: Option<f64>);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Local,
    Random,
    Exhaustive,
}

impl Named for Method {
    const NAMES: &[(Self, &str)] =
        &[(Self::Local, "local"), (Self::Random, "random"), (Self::Exhaustive, "exhaustive")];
}

impl Method {
    /// `starts` are points thought to be good, best first. They need not satisfy the constraints.
    pub(crate) fn strategy<'a>(self, space: &'a Space, starts: Vec<Point>, seed: u64) -> Box<dyn Strategy + 'a> {
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        match self {
            Self::Local => Box::new(local::Local::new(space, starts, rng)),
            Self::Random => Box::new(unguided::Random::new(space, rng)),
            Self::Exhaustive => Box::new(unguided::Exhaustive::new(space)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::space::{SpaceFile, Variables, Vetted};

    fn space(text: &str) -> Space {
        let file = SpaceFile::parse("test", text).unwrap();
        file.resolve(&Variables::default(), &mut |_, value| Ok(Vetted::Keep(value.clone()))).unwrap()
    }

    fn proposals(
        method: Method,
        space: &Space,
        seed: u64,
        score: fn(&[usize]) -> Option<f64>,
    ) -> impl Iterator<Item = Point> {
        let mut strategy = method.strategy(space, vec![vec![0; space.parameters().len()]], seed);
        std::iter::from_fn(move || strategy.ask().inspect(|point| strategy.tell(point, score(point))))
    }

    #[test]
    fn every_strategy_proposes_each_valid_point_once_and_then_stops() {
        let space = space("constraints = ['a > b']\n[parameters]\na = 'range(7)'\nb = 'range(5)'\nc = ['x', 'y']");
        for &(method, name) in Method::NAMES {
            let run = |seed| {
                Vec::from_iter(proposals(method, &space, seed, |point| {
                    (point[0] != 3).then_some(1.0 + point[1] as f64)
                }))
            };
            assert_eq!(run(1).len(), 40, "{name}");
            assert_eq!(HashSet::<Point>::from_iter(run(1)), space.points().collect(), "{name}");
            assert_eq!(run(1), run(1), "{name}");
        }
    }

    #[test]
    fn what_was_told_is_not_proposed() {
        let space = space("[parameters]\na = [1, 2, 3]");
        for &(method, name) in Method::NAMES {
            let mut strategy = method.strategy(&space, vec![vec![0]], 0);
            strategy.tell(&[0], Some(1.0));
            strategy.tell(&[2], None);
            assert_eq!((strategy.ask(), strategy.ask()), (Some(vec![1]), None), "{name}");
        }
    }

    #[test]
    fn local_search_descends_a_bowl_in_a_sliver_of_the_space() {
        let space =
            space("[parameters]\na = 'range(8)'\nb = 'range(8)'\nc = 'range(8)'\nd = 'range(8)'\ne = 'range(40)'");
        let bowl = |point: &[usize]| Some(1.0 + point.iter().map(|&index| index.abs_diff(5) as f64).sum::<f64>());
        for seed in 0..5 {
            assert!(proposals(Method::Local, &space, seed, bowl).take(300).any(|point| point == [5; 5]));
        }
    }
}
