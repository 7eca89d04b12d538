//! Rounds of samples, which can be read by trial without going through them all.

use std::collections::BTreeMap;
use std::slice;

use super::TrialId;
use crate::engine::measure::Measurement;

/// A sample of each of several trials, in the order in which they were timed.
pub(crate) type Round = Vec<(TrialId, Measurement)>;

#[derive(Debug, Default)]
pub(crate) struct Rounds {
    rounds: Vec<Round>,
    /// The number of the round of each of a trial's samples, in ascending order, and its place in that round.
    by_trial: BTreeMap<TrialId, Vec<(usize, usize)>>,
}

impl Rounds {
    pub(super) fn push(&mut self, round: Round) {
        for (place, &(trial, _)) in round.iter().enumerate() {
            self.by_trial.entry(trial).or_default().push((self.rounds.len(), place));
        }
        self.rounds.push(round);
    }

    /// Leaves `later` empty.
    pub(super) fn append(&mut self, later: &mut Self) {
        std::mem::take(later).rounds.into_iter().for_each(|round| self.push(round));
    }

    pub(crate) fn iter(&self) -> slice::Iter<'_, Round> {
        self.rounds.iter()
    }

    pub(crate) fn samples(&self, trial: TrialId) -> impl Iterator<Item = &Measurement> {
        self.places(trial).iter().map(|&(round, place)| &self.rounds[round][place].1)
    }

    /// The samples of `trial` and of `other`, from each round that has both.
    pub(super) fn pairs(&self, trial: TrialId, other: TrialId) -> impl Iterator<Item = [&Measurement; 2]> {
        let others = self.places(other);
        self.places(trial).iter().filter_map(|&(round, place)| {
            let beside = others[others.binary_search_by_key(&round, |(round, _)| *round).ok()?].1;
            Some([place, beside].map(|place| &self.rounds[round][place].1))
        })
    }

    fn places(&self, trial: TrialId) -> &[(usize, usize)] {
        self.by_trial.get(&trial).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
impl FromIterator<Vec<(TrialId, f64)>> for Rounds {
    fn from_iter<I: IntoIterator<Item = Vec<(TrialId, f64)>>>(rounds: I) -> Self {
        let mut all = Self::default();
        for round in rounds {
            all.push(round.into_iter().map(|(trial, ms)| (trial, ms.into())).collect());
        }
        all
    }
}

#[test]
fn only_samples_of_the_same_round_are_compared() {
    let rounds = Rounds::from_iter([vec![(0, 9.0)], vec![(1, 2.0), (0, 4.0)], vec![(1, 7.0)]]);
    let times = |trial| rounds.pairs(trial, 0).map(|pair| pair.map(|sample| sample.ms)).collect::<Vec<_>>();
    assert_eq!((times(1), times(2)), (vec![[2.0, 4.0]], vec![]));
    assert_eq!(rounds.samples(1).map(|sample| sample.ms).collect::<Vec<_>>(), [2.0, 7.0]);
}
