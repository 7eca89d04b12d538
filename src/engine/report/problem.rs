//! What a tuning report says of one problem: its leaders, and what each parameter does.

use super::effects::{Effect, Level, are_separable, effects};
use super::page::{Page, with_interval, with_throughput};
use super::verdict::changes;
use super::{distinct, plots};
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

/// The sentences that give the size of the space, the number of trials and the default.
pub(super) fn extent(info: &ProblemInfo, progress: &Progress) -> String {
    let size = info.size.map_or("too many configurations to count".into(), |size| count(size, "configuration"));
    let (trials, default) = (count(progress.trials.len() as u64, "trial"), settings(&info.default));
    format!("The space has {size}, and the run made {trials}. The default is {default}.")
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
            "Figures are speed-ups over the default, with 95% intervals. The screen and the race picked the leaders, and so \
             flatter them. The race ranks them against each other, so their ratios to the default may be in another order. \
             The medians are from different moments, so their ratios can differ from the speed-ups.",
        );
        if is_confirmed {
            let sources =
                count(progress.finished.len() as u64, if in_blocks { "separate block" } else { "fresh process" });
            self.say(format!("The confirmation comes from {sources} and is the verdict."));
        }
        self.on_device(progress, shown.into_iter().map(|trial| (trial, name_of(trial))));
        if let Some((share, floor)) = floor_share(progress) {
            self.say(format!(
                "The stored configuration runs at {:.0}% of this machine's limit. The problem's arithmetic takes {} at the measured peak, and its memory traffic takes {}.",
                100.0 * share,
                time(floor.arithmetic_ms),
                time(floor.memory_ms)
            ));
        }
        self.plot(format!("progress-{number}.svg"), "Speed-up by trial", plots::progress(info, progress));
    }

    pub(super) fn parameters(&mut self, &Section { info, progress, number, heading }: &Section) {
        // The effects are ratios.
        if !progress.has_ratios() || progress.is_infeasible() {
            return;
        }
        let effects = effects(info, progress);
        self.say(format!("{heading} What each parameter does"));
        if effects.is_empty() {
            return self.say("No parameter was timed with more than one value.");
        } else if !are_separable(&effects, info, progress) {
            return self
                .say("There were too few trials to tell the parameters' effects apart. A larger budget makes more.");
        }
        if !info.objective.is_plain() {
            let goal = code(&info.objective.goals[0].expression);
            self.say_once(&format!(
                "These are the effects on {goal}, among the configurations that meet the requirements."
            ));
        }
        self.say_once("The effects are fitted together from the screened trials, so they hold near the configurations tried. Importance is a parameter's share of the variation, were all its values tried equally often, less what noise explains. Where it is near 0, the other figures may be noise.");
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
            plots::effects(info, &effects),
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

/// The floor over the stored configuration's time.
pub(super) fn floor_share(progress: &Progress) -> Option<(f64, Floor)> {
    let floor = Floor::median(&progress.floors)?;
    Some((floor.ms() / progress.median_ms(progress.outcome?.stored)?, floor))
}
