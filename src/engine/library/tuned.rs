//! The result of tuning a user's kernel.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::{self, Display};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::config::{Config, Named};
use crate::base::error::{Error, Result};
use crate::base::text::joined;
use crate::engine::journal::{Ending, ProblemInfo, Progress, TableResult, Verdict};
use crate::engine::report::terminal;
use crate::engine::report::verdict::{bracketed, sentence, unverified};
use crate::engine::run::Run;
use crate::engine::stats::Ratio;

/// The result of a [`Tuner`](crate::Tuner). It prints as the command's result does.
///
/// ```
/// use autotune::{Tuned, Verdict};
///
/// fn announce(tuned: &Tuned) {
///     match (tuned.verdict(), tuned.speedup_low()) {
///         _ if !tuned.is_verified() => println!("{tuned}"),
///         (Verdict::Faster, Some(low)) => println!("{} is at least {low:.2} times as fast", tuned.config()),
///         (verdict, _) => println!("{verdict}; see {}", tuned.out().display()),
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Tuned(Facts);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Facts {
    problem: Config,
    config: Config,
    verdict: String,
    speedup: Option<Ratio>,
    metrics: BTreeMap<String, f64>,
    front: Vec<(Config, BTreeMap<String, f64>)>,
    median_ms: Option<f64>,
    is_verified: bool,
    /// A path, in a form that survives JSON.
    out: OsString,
    text: String,
}

impl Tuned {
    /// The sizes that it was tuned for.
    pub fn problem(&self) -> &Config {
        &self.0.problem
    }

    /// Whether [`config`](Self::config) beats the default.
    pub fn verdict(&self) -> Verdict {
        Verdict::named("verdict", &self.0.verdict).unwrap_or(Verdict::Unconfirmed)
    }

    /// Whether the checks could show that the variants are right. If not, the result is `unverified`, and prints why.
    pub fn is_verified(&self) -> bool {
        self.0.is_verified
    }

    /// The configuration that was stored or, if the run is unconfirmed, the one that looked best.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// The default's time divided by that of [`config`](Self::config). It is `None` if nothing was stored.
    ///
    /// With another objective, it is the factor by which that improved, or `None` if that has values of 0 or less.
    pub fn speedup(&self) -> Option<f64> {
        self.0.speedup.map(|ratio| ratio.value)
    }

    /// The lower end of the speed-up's 95% interval.
    pub fn speedup_low(&self) -> Option<f64> {
        self.0.speedup.map(|ratio| ratio.low)
    }

    /// The upper end of the speed-up's 95% interval.
    pub fn speedup_high(&self) -> Option<f64> {
        self.0.speedup.map(|ratio| ratio.high)
    }

    /// The median time of a call with [`config`](Self::config), in milliseconds, if it was timed.
    pub fn median_ms(&self) -> Option<f64> {
        self.0.median_ms
    }

    /// The median of each metric with [`config`](Self::config), by name. `time` is in milliseconds.
    pub fn metrics(&self) -> &BTreeMap<String, f64> {
        &self.0.metrics
    }

    /// With several objectives, the configurations that no other beats in all of them, each with its metrics.
    pub fn front(&self) -> &[(Config, BTreeMap<String, f64>)] {
        &self.0.front
    }

    /// The folder that holds the journal and the reports.
    pub fn out(&self) -> &Path {
        Path::new(&self.0.out)
    }
}

impl Display for Tuned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

/// The result of a [`Tuner`](crate::Tuner) for several sizes. It prints as the command's result does.
///
/// ```
/// fn announce(tuned: &autotune::TunedSizes) {
///     for result in tuned.results() {
///         println!("{} gets {}", result.problem(), result.config());
///     }
///     if let (Some(configs), Some(loss)) = (tuned.table_configs(), tuned.worst_loss()) {
///         println!("{configs} configurations serve the range, and take at most {loss:.2} times the best time");
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct TunedSizes(pub(super) RunFacts);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct RunFacts {
    /// There is at least one.
    results: Vec<Facts>,
    table_configs: Option<usize>,
    worst_loss: Option<f64>,
    text: String,
}

impl TunedSizes {
    pub(crate) fn of(Run { out, history }: Run) -> Result<Self> {
        if let Some(Ending::Failed(why)) = &history.ending {
            return Err(Error::failed(why));
        }
        let left_out =
            history.problems().filter_map(|(info, progress)| Some((&info.title, progress.left_out.as_ref()?)));
        let notes =
            history.notes.iter().cloned().chain(left_out.map(|(title, why)| format!("{title} is left out: {why}")));
        let text = terminal::results(&history, &out, &notes.map(|note| format!("Note: {note}.")).collect::<Vec<_>>());
        let text_of = |info: &ProblemInfo, progress: &Progress| match history.problems.len() {
            1 => text.clone(),
            _ => {
                let verdict =
                    [sentence(info, progress, bracketed)].into_iter().chain(unverified(&history, info, progress));
                joined(verdict.chain([terminal::ending(&history, &out)]), "\n")
            }
        };
        let facts = |(info, progress): (&ProblemInfo, &Progress)| {
            let best = progress.best().map(|(trial, _)| trial);
            Facts {
                problem: info.key.clone(),
                config: best.map_or(&info.default, |trial| &progress.trials[trial].config).clone(),
                verdict: progress.verdict().name().into(),
                speedup: progress.outcome.filter(|_| progress.has_ratios()).map(|outcome| outcome.speedup),
                metrics: best.map(|trial| progress.metrics(trial)).unwrap_or_default(),
                front: progress
                    .front()
                    .into_iter()
                    .map(|(trial, metrics)| (progress.trials[trial].config.clone(), metrics))
                    .collect(),
                median_ms: best.and_then(|trial| progress.median_ms(trial)),
                is_verified: progress.doubt(info).is_none(),
                out: out.clone().into(),
                text: text_of(info, progress),
            }
        };
        let tables = history.tables();
        let table = TableResult::worst_of(&tables);
        Ok(Self(RunFacts {
            results: history.tuned().into_iter().map(facts).collect(),
            table_configs: table.map(|table| table.configs.len()),
            worst_loss: table.and_then(|table| Some(table.worst()?.loss.value)),
            text: text.clone(),
        }))
    }

    /// One result for each problem, from the smallest. A problem that the budget left out is unconfirmed.
    pub fn results(&self) -> Vec<Tuned> {
        self.0.results.iter().cloned().map(Tuned).collect()
    }

    /// The number of distinct configurations in the table, if a range was tuned and its table was stored. Of several
    /// tables, this and [`worst_loss`](Self::worst_loss) describe the one that loses most.
    pub fn table_configs(&self) -> Option<usize> {
        self.0.table_configs
    }

    /// The table's time over the best time, on the worst of the sizes that it was raced on but not tuned for.
    pub fn worst_loss(&self) -> Option<f64> {
        self.0.worst_loss
    }

    /// The result of a run that had one problem.
    pub(crate) fn only(mut self) -> Tuned {
        Tuned(self.0.results.swap_remove(0))
    }
}

impl Display for TunedSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}
