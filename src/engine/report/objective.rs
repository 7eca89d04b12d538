//! What a tuning report says of an objective other than the shortest time: the verdict, the leaders and the front.

use super::page::Page;
use super::problem::{LEADERS, Section, extent, trial_name};
use super::svg::{Canvas, Scale, WIDTH};
use super::verdict::challenger;
use super::{distinct, interval};
use crate::base::text::{clipped, code, count, joined, markdown, number, throughput, time};
use crate::engine::journal::{DEFAULT, Gain, ProblemInfo, Progress, TrialId, Verdict};
use crate::engine::measure::{CPU_TIME, Metrics, PEAK_MEMORY, TIME};
use crate::engine::stats::Ratio;

const LONG_FRONT: usize = 24;
/// An axis is logarithmic once its largest value is this many times its smallest.
const WIDE: f64 = 8.0;

/// A value of the metric `name`, with its unit if that is known.
pub(super) fn quantity(name: &str, value: f64) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    match name {
        TIME | CPU_TIME if value != 0.0 => format!("{sign}{}", time(value.abs())),
        PEAK_MEMORY if value.abs() >= 1e3 => format!("{sign}{}", throughput(value.abs(), "B")),
        _ => number(value),
    }
}

/// Like `quantity`, but in full if rounding would make two different `values` look the same.
fn quantities(name: &str, values: [f64; 2]) -> [String; 2] {
    let short = values.map(|value| quantity(name, value));
    if short[0] == short[1] && values[0] != values[1] && ![TIME, CPU_TIME, PEAK_MEMORY].contains(&name) {
        return values.map(|value| value.to_string());
    }
    short
}

/// What a `speedup` over the default stands for, as in "better by 3 (95% interval 2 to 4)".
fn difference(progress: &Progress, trial: TrialId, speedup: Ratio) -> String {
    let Some(Gain { value, low, high }) = progress.gain(speedup) else { return interval(speedup) };
    let name = &progress.objective.goals[0].expression;
    let (word, ends) = if value < 0.0 { ("worse", [-high, -low]) } else { ("better", [low, high]) };
    let [low, high] = quantities(name, ends);
    let is_exact = [trial, DEFAULT]
        .into_iter()
        .all(|trial| progress.confirming_samples(trial).windows(2).all(|pair| pair[0].get(name) == pair[1].get(name)));
    let certainty = if is_exact { "no variation was seen".into() } else { format!("95% interval {low} to {high}") };
    format!("{word} by {} ({certainty})", quantity(name, value.abs()))
}

/// The verdict in sentences. `quote` marks up settings and expressions.
pub(super) fn sentences(info: &ProblemInfo, progress: &Progress, quote: fn(&str) -> String) -> String {
    let (goal, tried) = (&info.objective.goals[0], count(progress.trials.len() as u64, "configuration"));
    let name = |trial: TrialId| trial_name(info, progress, trial, quote);
    let values = |trial: TrialId| {
        quantities(
            &goal.expression,
            [trial, DEFAULT].map(|trial| progress.median(trial, &goal.expression).unwrap_or(f64::NAN)),
        )
    };
    let has = |trial: TrialId| format!("{} has {} = {}", name(trial), quote(&goal.expression), values(trial)[0]);
    let mut sentences = vec![match (progress.outcome, progress.best()) {
        _ if progress.verdict() == Verdict::Infeasible => {
            let untried = if info.size.is_some_and(|size| progress.trials.len() as u64 >= size) {
                ""
            } else {
                " This run did not try the others."
            };
            let require = joined(info.objective.require.iter().map(|text| quote(text)), " and ");
            return format!("Infeasible: of {tried} tried, none meets {require}, so nothing is stored.{untried}");
        }
        (None, Some((trial, _))) => format!("Unconfirmed: {} and leads so far, but nothing is stored.", has(trial)),
        (None, None) if progress.trials.is_empty() => {
            "Unconfirmed: nothing was measured, and nothing is stored.".into()
        }
        (None, None) => "Unconfirmed: nothing has met the requirements so far, and nothing is stored.".into(),
        (Some(outcome), _) if outcome.stored == DEFAULT => {
            let rival = challenger(progress).map(|(trial, speedup)| {
                format!(" The best challenger is {}, which is {}.", name(trial), difference(progress, trial, speedup))
            });
            format!("A tie: {}, and this run stored it.{}", has(DEFAULT), rival.unwrap_or_default())
        }
        (Some(outcome), _) => {
            let opening = match outcome.verdict {
                Verdict::Faster if goal.is_time() => "Faster",
                Verdict::Faster => "Better",
                Verdict::Feasible => "Feasible",
                _ => "A tie",
            };
            let was_kept = progress.plan.is_some_and(|plan| plan.incumbent == outcome.stored);
            format!(
                "{opening}: {}, and the default has {}. That is {}. {}",
                has(outcome.stored),
                values(outcome.stored)[1],
                difference(progress, outcome.stored, outcome.speedup),
                if was_kept { "It was already stored, and no challenger beat it." } else { "This run stored it." }
            )
        }
    }];
    let rejected = progress.trials.iter().filter(|trial| trial.is_rejected()).count();
    let failed = progress.trials.iter().filter(|trial| trial.failure.is_some()).count() - rejected;
    let fates = [(rejected, "broke a requirement"), (failed, "failed")].into_iter().filter(|(number, _)| *number > 0);
    let fates = joined(fates.map(|(number, fate)| format!("{number} {fate}")), " and ");
    sentences.extend((!fates.is_empty()).then(|| format!("Of {tried} tried, {fates}.")));
    sentences.extend(
        info.objective
            .has_front()
            .then(|| format!("The front has {}.", count(progress.front().len() as u64, "configuration"))),
    );
    if progress.rejects_default() {
        sentences.push(
            "Warning: the default breaks a requirement, and a program gets the default whenever its look-up misses."
                .into(),
        );
    }
    sentences.join(" ")
}

impl Page {
    pub(super) fn leaders_by_objective(&mut self, &Section { info, progress, heading, .. }: &Section) {
        self.say(format!("{heading} Leaders"));
        self.say(format!("The objective is {}. {}", code(&info.objective.to_string()), extent(info, progress)));
        let stored = progress.outcome.map(|outcome| outcome.stored);
        let leaders = stored.into_iter().chain(progress.ranking().into_iter().take(LEADERS)).chain([DEFAULT]);
        self.metrics_table(info, progress, distinct(leaders).into_iter().map(|trial| (trial, progress.metrics(trial))));
        self.say_once(
            "Each figure is a median. They are from different moments, so only the verdict compares two times fairly.",
        );
    }

    pub(super) fn front(&mut self, &Section { info, progress, number, heading }: &Section) {
        let front = progress.front();
        if front.is_empty() {
            return;
        }
        self.say(format!("{heading} The front"));
        self.say_once(
            "No configuration that was tried beats one of these in every objective. An objective that varies was measured \
             against the default beside it, which cancels the machine's drift. Only the stored configuration was confirmed and \
             checked on awkward sizes, so two that are close may be in either order.",
        );
        self.plot(format!("front-{number}.svg"), "The front", plot(info, progress, &front));
        let summary = format!("All {}", count(front.len() as u64, "configuration"));
        self.folded(front.len() > LONG_FRONT, &summary, |page| page.metrics_table(info, progress, front.into_iter()));
    }

    fn metrics_table(
        &mut self,
        info: &ProblemInfo,
        progress: &Progress,
        trials: impl Iterator<Item = (TrialId, Metrics)>,
    ) {
        let names = info.objective.reported();
        let row = |(trial, metrics): (TrialId, Metrics)| {
            let name = trial_name(info, progress, trial, markdown);
            let name = match progress.outcome {
                Some(outcome) if outcome.stored == trial => format!("**{name}** (stored)"),
                _ if progress.trials[trial].is_rejected() => format!("{name} (rejected)"),
                _ => name,
            };
            let figures =
                names.iter().map(|&name| metrics.get(name).map(|&value| quantity(name, value)).unwrap_or_default());
            [name].into_iter().chain(figures).collect()
        };
        let header = ["Changes from the default"].iter().chain(&names).map(|name| markdown(name));
        self.grid(header.collect(), trials.map(row));
    }
}

/// The working trials by the first two goals, with the `front` marked.
fn plot(info: &ProblemInfo, progress: &Progress, front: &[(TrialId, Metrics)]) -> String {
    let (height, left, right, top, bottom) = (400.0, 96.0, WIDTH - 40.0, 72.0, 352.0);
    let goals = [0, 1].map(|goal| &info.objective.goals[goal]);
    let point = |metrics: &Metrics| goals.map(|goal| metrics.get(&goal.expression).copied().unwrap_or_default());
    let all: Vec<[f64; 2]> = progress.paired_metrics().iter().map(|(_, metrics)| point(metrics)).collect();
    let [x, y] = [(0, left..right), (1, bottom..top)].map(|(axis, pixels)| {
        let (low, high) =
            all.iter().fold((f64::MAX, f64::MIN), |(low, high), point| (low.min(point[axis]), high.max(point[axis])));
        if low > 0.0 && high > WIDE * low {
            Scale::logarithmic(low..high, pixels)
        } else {
            Scale::fine(low..high, pixels)
        }
    });
    let at = |[across, up]: [f64; 2]| (x.at(across), y.at(up));
    let label = |axis: usize| {
        let unit = if [TIME, CPU_TIME].contains(&goals[axis].expression.as_str()) { " in ms" } else { "" };
        format!(
            "{}{unit}; {} is better",
            clipped(&goals[axis].expression, 50),
            if goals[axis].maximize { "more" } else { "less" }
        )
    };

    let title = format!("The front: {}", clipped(&info.title, 70));
    let mut canvas = Canvas::headed(
        &title,
        "A dot is a configuration that meets the requirements. The large ones are on the front.",
    );
    canvas.levels(&y, left..right);
    x.ticks().for_each(|(at, label)| canvas.text("middle", (at, bottom + 18.0), &label));
    canvas.text("middle", ((left + right) / 2.0, bottom + 36.0), &label(0));
    canvas.text("", (16.0, top - 12.0), &label(1));
    let mut drawn = std::collections::HashSet::new();
    for point in all.into_iter().map(at).filter(|point| drawn.insert([point.0, point.1].map(|at| (at / 3.0) as i32))) {
        canvas.dot("mark", point, 2.5);
    }
    if info.objective.goals.len() == 2 {
        canvas.line("trace", front.iter().map(|(_, metrics)| at(point(metrics))));
    }
    front.iter().for_each(|(_, metrics)| canvas.dot("accent", at(point(metrics)), 4.5));
    canvas.finish(&title, WIDTH, height)
}
