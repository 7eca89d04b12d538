//! What a tuning report says of one problem: its leaders, and what each parameter does.

use super::distinct;
use super::effects::{Effect, Level, are_separable, effects};
use super::page::{Page, with_interval, with_throughput};
use super::plot::search;
use super::verdict::{changes, coverage};
use crate::base::text::{code, count, markdown, settings, time};
use crate::engine::journal::{DEFAULT, ProblemInfo, Progress, TrialId};
use crate::engine::measure::Floor;
use crate::engine::stats::Ratio;

pub(super) const LEADERS: usize = 6;
/// A fitted effect is named only for values that were timed this often.
const MIN_TRIALS: usize = 3;

/// One problem's place on the page.
pub(super) struct Section<'a> {
    pub info: &'a ProblemInfo,
    pub progress: &'a Progress,
    /// From 1.
    pub number: usize,
    /// The marks that begin its headings.
    pub heading: &'a str,
}

/// The sentences that say how much was tried, and what the default is.
pub(super) fn extent(info: &ProblemInfo, progress: &Progress) -> String {
    format!("{} The default is {}.", coverage(info, progress), settings(&info.default))
}

/// Names a trial by its changes from the default, which `quote` marks up.
pub(super) fn trial_name(info: &ProblemInfo, progress: &Progress, trial: TrialId, quote: fn(&str) -> String) -> String {
    if trial == DEFAULT { "the default".into() } else { quote(&changes(info, &progress.trials[trial].config)) }
}

impl Page {
    pub(super) fn leaders(&mut self, &Section { info, progress, number, heading }: &Section, in_blocks: bool) {
        self.say(format!("{heading} Leaders"));
        self.say(extent(info, progress));
        let stored = progress.outcome.map(|outcome| outcome.stored);
        let contestants = progress.plan.iter().flat_map(|plan| plan.contestants());
        let others = contestants.chain(progress.ranking().into_iter().take(LEADERS)).filter(|&trial| trial != DEFAULT);
        let shown = distinct(stored.into_iter().chain(others).chain([DEFAULT]));
        let name_of = |trial: TrialId| trial_name(info, progress, trial, markdown);
        let row = |trial: TrialId| {
            let (name, other) = (name_of(trial), Some(trial).filter(|&trial| trial != DEFAULT));
            let screened = other.and_then(|trial| progress.score(trial)).map(|score| format!("{:.2}", 1.0 / score));
            [
                if stored == Some(trial) { format!("**{name}** (stored)") } else { name },
                screened.unwrap_or_default(),
                other.and_then(|trial| progress.raced_speedup(trial, DEFAULT)).map(raced).unwrap_or_default(),
                with_interval(stored.and(other).and_then(|trial| progress.confirmed_speedup(trial, DEFAULT))),
                progress.median_ms(trial).map(|ms| with_throughput(ms, info)).unwrap_or_default(),
            ]
        };
        let rows: Vec<_> = shown.iter().copied().map(row).collect();
        let is_confirmed = rows.iter().any(|[.., confirmed, _]| !confirmed.is_empty());
        self.table(["Changes from the default", "Screened", "Raced", "Confirmed", "Median time"], rows);
        self.say_once(
            "The figures are speed-ups over the default, with 95% intervals. The run first timed each configuration briefly \
             (screened), and then timed the best ones against each other (raced). Both stages favour configurations that \
             were lucky. So the winner was timed once more (confirmed), and only that figure is the verdict. The median \
             times are from different moments, so their ratios can differ from the speed-ups.",
        );
        if is_confirmed {
            let sources =
                count(progress.finished.len() as u64, if in_blocks { "separate block" } else { "fresh process" });
            self.say(format!("The confirmation took its samples in {sources}."));
        }
        self.on_device(progress, shown.into_iter().map(|trial| (trial, name_of(trial))));
        if let Some((share, floor)) = floor_share(progress) {
            self.say(format!(
                "The stored configuration reaches {:.0}% of this machine's limit. At this machine's best, the arithmetic alone would take {}, and moving the data alone would take {}.",
                100.0 * share,
                time(floor.arithmetic_ms),
                time(floor.memory_ms)
            ));
        }
        self.plot(format!("progress-{number}.svg"), "Speed-up by trial", search::progress(info, progress));
    }

    pub(super) fn parameters(&mut self, &Section { info, progress, number, heading }: &Section) {
        // The effects are ratios.
        if !progress.has_ratios() || progress.is_infeasible() {
            return;
        }
        let effects = effects(info, progress);
        if effects.is_empty() || !are_separable(&effects, info, progress) {
            return;
        }
        self.say(format!("{heading} What each parameter does"));
        if !info.objective.is_plain() {
            let goal = code(&info.objective.goals[0].expression);
            self.say_once(&format!(
                "These are the effects on {goal}, among the configurations that meet the requirements."
            ));
        }
        self.say_once(
            "These figures are estimated from the screened trials, so they hold for configurations like those that were tried. \
             Importance is the share of the differences between trials that a parameter explains. If it is near 0, the \
             parameter's other figures may be noise.",
        );
        let row = |effect: &Effect<'_>| {
            let (best, worst) = effect.extremes()?;
            let value = |level: &Level<'_>| markdown(&level.value.to_string());
            let doubt = if best.trials.min(worst.trials) < MIN_TRIALS { " (few trials)" } else { "" };
            Some([
                markdown(effect.parameter),
                format!("{:.0}%", 100.0 * effect.importance),
                value(best),
                value(worst),
                format!("{:.0}%{doubt}", 100.0 * (worst.slowdown - 1.0)),
            ])
        };
        self.table(
            ["Parameter", "Importance", "Best value", "Worst value", &format!("{} with the worst", loss(info))],
            effects.iter().filter_map(row),
        );
        self.plot(
            format!("effects-{number}.svg"),
            &format!("{} by parameter value", loss(info)),
            search::effects(info, &effects),
        );
    }
}

/// What a poor value of a parameter costs.
pub(super) fn loss(info: &ProblemInfo) -> &'static str {
    if info.objective.goals[0].is_time() { "Extra time" } else { "Loss" }
}

/// Two or three rounds can give an interval that says nothing.
fn raced(ratio: Ratio) -> String {
    if ratio.high > 4.0 * ratio.low { format!("{:.2} (few rounds)", ratio.value) } else { with_interval(Some(ratio)) }
}

/// The share of the machine's limit that the stored configuration reaches.
fn floor_share(progress: &Progress) -> Option<(f64, Floor)> {
    let floor = Floor::lowest(&progress.floors)?;
    Some((floor.share(progress.median_ms(progress.outcome?.stored)?)?, floor))
}
