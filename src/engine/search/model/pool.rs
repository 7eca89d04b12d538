//! The candidates for the next proposal, with what the process predicts for each.
//!
//! A candidate keeps its covariances with the members, multiplied by `L⁻¹` ("whitened"). A new member adds one number
//! to them, so a proposal costs candidates × members, where predicting afresh would cost candidates × members².

use std::collections::HashSet;
use std::iter;

use super::effort::PER_EVALUATION;
use super::features::{Features, correlation, gap};
use super::gaussian_process::GaussianProcess;
use super::trend::Trend;
use crate::engine::space::Point;

/// Candidates are worked on this many at a time, in vector registers.
const LANES: usize = 32;
type Lanes = [f32; LANES];

#[derive(Default)]
pub(super) struct Pool {
    blocks: Vec<Block>,
    held: HashSet<Point>,
    centres: HashSet<Point>,
}

struct Block {
    points: Vec<Point>,
    /// The candidates' coordinates, for each feature.
    places: Vec<Lanes>,
    /// The whitened covariances with each member added so far.
    whitened: Vec<Lanes>,
    /// The share of the signal's variance that those members do not explain.
    unexplained: Lanes,
}

pub(super) struct Prediction<'a> {
    pub means: &'a [f32],
    /// The part of the first mean that comes from the sources.
    pub trend: f32,
    pub unexplained: f32,
}

impl Pool {
    /// Whether the neighbours of `point` have yet to be added. Afterwards they count as added.
    pub(super) fn is_new_centre(&mut self, point: &[usize]) -> bool {
        self.centres.insert(point.to_vec())
    }

    /// Returns the operations that it took, beyond those of making the candidates.
    pub(super) fn extend(&mut self, features: &Features, mut points: Vec<Point>) -> usize {
        points.retain(|point| self.held.insert(point.clone()));
        for points in points.chunks(LANES) {
            let mut places = vec![[0.0; LANES]; features.count()];
            for (lane, point) in points.iter().enumerate() {
                iter::zip(&mut places, features.places(point)).for_each(|(lanes, place)| lanes[lane] = place);
            }
            self.blocks.push(Block { points: points.into(), places, whitened: Vec::new(), unexplained: [1.0; LANES] });
        }
        points.len() * features.cost_of_sources()
    }

    /// Predicts some quantities, given their whitened values at the members, for the candidates from `cursor` on, and
    /// moves the cursor past them. The `trend` is added to the first. Returns the operations that it took.
    pub(super) fn predict(
        &mut self,
        cursor: &mut usize,
        process: &GaussianProcess,
        known: &[Vec<f64>],
        trend: &Trend,
        mut visit: impl FnMut(&Point, Prediction),
    ) -> usize {
        let (mut operations, mut means) = (0, vec![0.0; known.len()]);
        for block in &mut self.blocks[*cursor..] {
            while block.whitened.len() < process.members.len() {
                block.add_next_member(process);
                operations += LANES * (block.whitened.len() + 3 * block.places.len());
            }
            let sums: Vec<Lanes> = known.iter().map(|known| combination(known, &block.whitened)).collect();
            operations += LANES * (known.iter().map(Vec::len).sum::<usize>() + PER_EVALUATION);
            for (lane, point) in block.points.iter().enumerate() {
                let trend = trend.at(block.places.iter().map(|places| places[lane])) as f32;
                iter::zip(&mut means, &sums).for_each(|(mean, sums)| *mean = sums[lane]);
                means[0] += trend;
                visit(point, Prediction { means: &means, trend, unexplained: block.unexplained[lane] });
            }
        }
        *cursor = self.blocks.len();
        operations
    }
}

impl Block {
    fn add_next_member(&mut self, process: &GaussianProcess) {
        let member = self.whitened.len();
        let mut distances = [0.0; LANES];
        for (places, (&place, &weight)) in self.places.iter().zip(process.members[member].iter().zip(&process.weights))
        {
            (0..LANES).for_each(|lane| distances[lane] += weight * gap(places[lane], place));
        }
        let row = &process.factor.rows[member];
        let (explained, scale) = (combination(row, &self.whitened), row[member].recip() as f32);
        let whitened: Lanes = std::array::from_fn(|lane| (correlation(distances[lane]) - explained[lane]) * scale);
        (0..LANES).for_each(|lane| self.unexplained[lane] -= whitened[lane] * whitened[lane]);
        self.whitened.push(whitened);
    }
}

fn combination(factors: &[f64], rows: &[Lanes]) -> Lanes {
    let mut sums = [0.0; LANES];
    for (&factor, row) in iter::zip(factors, rows) {
        (0..LANES).for_each(|lane| sums[lane] += factor as f32 * row[lane]);
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::search::model::cholesky::dot;
    use crate::engine::search::model::features::distance;
    use crate::engine::search::tests::space;

    #[test]
    fn predictions_kept_up_a_member_at_a_time_match_the_textbook_formula() {
        let space = space("[parameters]\na = 'range(1, 9)'\nb = 'range(5)'");
        let (features, points) = (Features::of(&space, Vec::new()), space.points().collect::<Vec<_>>());
        let (mut process, mut pool) = (GaussianProcess::new(features.count()), Pool::default());
        pool.extend(&features, points.clone());
        for member in points.iter().step_by(7) {
            process.add(features.places(member).collect());
            let targets = (0..process.members.len()).map(|at| Some((at as f64).cos()));
            let known = [process.factor.solve(targets), Vec::new()];
            let alphas = process.factor.solve_transposed(known[0].clone());
            let mut visited = 0;
            pool.predict(
                &mut 0,
                &process,
                &known,
                &Trend::default(),
                |point, Prediction { means, unexplained, .. }| {
                    let places: Vec<_> = features.places(point).collect();
                    let apart = |member: &Vec<f32>| distance(&process.weights, member, &places);
                    let alike: Vec<_> =
                        process.members.iter().map(|member| f64::from(correlation(apart(member)))).collect();
                    let whitened = process.factor.solve(alike.iter().copied().map(Some));
                    assert!((f64::from(means[0]) - dot(&alike, &alphas)).abs() < 1e-3);
                    assert!((f64::from(unexplained) - 1.0 + dot(&whitened, &whitened)).abs() < 1e-3);
                    visited += 1;
                },
            );
            assert_eq!(visited, 40);
        }
    }
}
