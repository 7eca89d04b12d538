//! How steady the machine was, judged by the default, which is timed all through a run.

use crate::engine::journal::{DEFAULT, History, Progress, Rounds};
use crate::engine::stats::{median, quantile};

const MIN_SAMPLES: usize = 20;
/// The typical change between one sample and the next, above which intervals get wide.
const MAX_JITTER: f64 = 1.04;
/// The ratio of slow to fast periods, above which only times taken side by side can be compared.
const MAX_DRIFT: f64 = 1.2;

/// What was wrong with the machine, each with its remedy.
pub(super) fn warnings(history: &History) -> Vec<String> {
    let series: Vec<Vec<f64>> =
        history.problems.iter().map(default_times).filter(|times| times.len() >= MIN_SAMPLES).collect();
    Noise::of(&series).warnings()
}

/// Factors, which are 1 on a perfectly steady machine.
#[derive(Clone, Copy)]
pub(crate) struct Noise {
    pub jitter: f64,
    pub drift: f64,
}

impl Noise {
    /// The noise of a typical one among several `series` of times.
    pub(crate) fn of(series: &[Vec<f64>]) -> Self {
        let typical =
            |measure: fn(&[f64]) -> f64| median(&series.iter().map(|times| measure(times)).collect::<Vec<_>>());
        let jitter = typical(|times| {
            median(&times.windows(2).map(|pair| (pair[1] / pair[0]).ln().abs()).collect::<Vec<_>>()).exp()
        });
        let drift = typical(|times| {
            let periods: Vec<f64> = times.chunks(5).map(median).collect();
            quantile(&periods, 0.9) / quantile(&periods, 0.1)
        });
        Self { jitter, drift }
    }

    pub(crate) fn warnings(self) -> Vec<String> {
        let Self { jitter, drift } = self;
        let mut warnings = Vec::new();
        if jitter > MAX_JITTER {
            warnings.push(format!(
            "The machine was noisy: the default's time typically changed by {:.0}% from one sample to the next. That widens \
             the intervals and can hide a small gain. Close other programs before the next run.",
            100.0 * (jitter - 1.0)
        ));
        }
        if drift > MAX_DRIFT {
            warnings.push(format!(
            "The machine's speed drifted: the default took {:.0}% longer in slow periods than in fast ones. That does not \
             affect the speed-ups, which compare neighbouring samples. For steadier times, use a machine that nobody shares.",
            100.0 * (drift - 1.0)
        ));
        }
        warnings
    }
}

fn default_times(progress: &Progress) -> Vec<f64> {
    let screened = progress.trials.iter().flat_map(|trial| &trial.pairs).map(|[_, default]| default.ms);
    let rounds = progress.race.iter().chain(progress.processes.values().flat_map(Rounds::iter)).flatten();
    screened.chain(rounds.filter(|(trial, _)| *trial == DEFAULT).map(|(_, sample)| sample.ms)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::journal::Journal;

    #[test]
    fn jitter_and_drift_are_told_apart_and_a_quiet_machine_gets_no_warning() {
        let openings = |time: fn(usize) -> f64| {
            let mut history = Journal::in_memory(crate::engine::journal::Header::example()).into_history();
            history.problems.push(Progress {
                race: (0..100).map(|round| vec![(DEFAULT, time(round))]).collect(),
                ..Progress::default()
            });
            warnings(&history).iter().map(|warning| warning.split(':').next().unwrap().to_owned()).collect::<Vec<_>>()
        };
        assert!(openings(|round| 10.0 + 0.1 * (round % 2) as f64).is_empty());
        assert_eq!(openings(|round| 10.0 + (round % 2) as f64), ["The machine was noisy"]);
        assert_eq!(openings(|round| if round < 50 { 10.0 } else { 15.0 }), ["The machine's speed drifted"]);
    }
}
