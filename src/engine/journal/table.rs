//! What a run over a range has found: its tables, and how they did on the sizes that were held out.

use super::{DEFAULT, History, ProblemInfo, Progress, SizeRole, TrialId};
use crate::base::config::Config;
use crate::base::range::Range;
use crate::engine::stats::Ratio;
use crate::runtime::cache::{Entry, Rule, reachable, rules, serving};
use crate::runtime::machine::Allowance;

/// With fewer trials, the best that was found on a held-out size says nothing about the loss.
const MIN_TRIALS: u64 = 5;

pub(crate) struct TableResult<'a> {
    /// The values that all its problems share.
    pub fixed: Config,
    /// The sizes that it serves.
    pub range: Range,
    pub entries: &'a [Entry],
    /// The distinct configurations, in the order in which the `rules` first name them.
    pub configs: Vec<&'a Config>,
    pub rules: Vec<Rule<'a>>,
    pub held_out: Vec<HeldOut<'a>>,
    /// The number of awkward sizes on which one of its configurations was verified.
    pub awkward_sizes: usize,
    /// A size whose result is unverified, if there is one.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub doubted: Option<(&'a ProblemInfo, &'a Progress)>,
}

/// The race of a table on one size.
pub(crate) struct HeldOut<'a> {
    pub info: &'a ProblemInfo,
    pub progress: &'a Progress,
    /// The table's choice, and the fastest trial in the confirmation.
    pub choice: TrialId,
    pub best: TrialId,
    /// The time of the choice over that of the best.
    pub loss: Ratio,
    /// The time of the default over that of the choice.
    pub gain: Ratio,
}

impl History {
    /// The tables that the run has stored.
    pub(crate) fn tables(&self) -> Vec<TableResult<'_>> {
        let tables = self
            .problems()
            .filter_map(|(info, progress)| Some((info, progress.table.as_ref().filter(|table| !table.is_empty())?)));
        tables.map(|(info, entries)| self.table(self.header.range.fixed(&info.key), entries)).collect()
    }

    fn table<'a>(&'a self, fixed: Config, entries: &'a [Entry]) -> TableResult<'a> {
        let (places, allowance) =
            ([Vec::from_iter(entries)], Allowance { cpus: self.header.cpus, ..Allowance::current(None) });
        let rules = reachable(rules(&places, &fixed, &self.header.range.names(), &allowance));
        let mut configs = Vec::new();
        for rule in &rules {
            configs.extend(Some(&rule.entry.config).filter(|config| !configs.contains(config)));
        }
        let with_role = |role: SizeRole| {
            let fixed = &fixed;
            self.problems().filter(move |(info, _)| info.role == role && self.header.range.fixed(&info.key) == *fixed)
        };
        let raced = |(info, progress): (&'a ProblemInfo, &'a Progress)| {
            let is_searched = progress.trials.len() as u64 >= info.size.unwrap_or(u64::MAX).min(MIN_TRIALS);
            // A resumed run may have tuned the size since.
            let is_untuned = entries.iter().all(|entry| entry.problem != info.key);
            let plan = progress.plan.filter(|_| progress.is_compared() && is_searched && is_untuned)?;
            let chosen = serving(&places, &info.key, &allowance).map_or(&info.default, |entry| &entry.config);
            let choice = progress.find(chosen).filter(|&trial| trial == plan.incumbent)?;
            let over_choice = |trial| progress.confirmed_speedup(trial, choice).unwrap_or(Ratio::ONE);
            let others = plan.contestants().into_iter().filter(|&trial| trial != choice);
            let rival = others.max_by(|&a, &b| over_choice(a).value.total_cmp(&over_choice(b).value)).unwrap_or(choice);
            // The choice is one of the candidates for the best, so its loss is never below 1.
            let Ratio { value, low, high } = over_choice(rival);
            let loss = Ratio { value: value.max(1.0), low: low.max(1.0), high: high.max(1.0) };
            let gain = progress.confirmed_speedup(choice, DEFAULT).unwrap_or(Ratio::ONE);
            Some(HeldOut { info, progress, choice, best: if value > 1.0 { rival } else { choice }, loss, gain })
        };
        let held_out = with_role(SizeRole::HeldOut).filter_map(raced).collect();
        let is_verified = |(info, progress): &(&ProblemInfo, &Progress)| {
            serving(&places, &info.key, &allowance).is_some_and(|entry| progress.find(&entry.config).is_some())
        };
        let awkward_sizes = with_role(SizeRole::Awkward).filter(is_verified).count();
        let doubted = with_role(SizeRole::Tuned).find(|(info, progress)| progress.doubt(info).is_some());
        let range = Range::around(entries.iter().map(|entry| &entry.range));
        TableResult { fixed, range, entries, configs, rules, held_out, awkward_sizes, doubted }
    }
}

impl TableResult<'_> {
    /// The table that loses most.
    pub(crate) fn worst_of(tables: &[Self]) -> Option<&Self> {
        let loss = |table: &Self| table.worst().map_or(0.0, |size| size.loss.value);
        tables.iter().max_by(|a, b| loss(a).total_cmp(&loss(b)))
    }

    /// The held-out size on which the table loses most.
    pub(crate) fn worst(&self) -> Option<&HeldOut<'_>> {
        self.held_out.iter().max_by(|a, b| a.loss.value.total_cmp(&b.loss.value))
    }

    pub(crate) fn typical_loss(&self) -> Option<Ratio> {
        self.mean(|size| size.loss).map(|loss| Ratio { low: loss.low.max(1.0), ..loss })
    }

    pub(crate) fn gain(&self) -> Option<Ratio> {
        self.mean(|size| size.gain)
    }

    /// The geometric mean over the held-out sizes. Its interval is over sizes, so it needs at least three.
    fn mean(&self, figure: fn(&HeldOut) -> Ratio) -> Option<Ratio> {
        let logs: Vec<f64> = self.held_out.iter().map(|size| figure(size).value.ln()).collect();
        Ratio::of_independent(&logs).filter(|_| logs.len() >= 3)
    }
}
