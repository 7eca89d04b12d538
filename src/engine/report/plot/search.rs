//! The two plots of a problem.

use super::{Canvas, FASTER, NEUTRAL, SLOWER, Scale, WIDTH};
use crate::base::text::clipped;
use crate::engine::journal::{ProblemInfo, Progress};
use crate::engine::report::effects::Effect;
use crate::engine::report::problem::loss;

/// The most values of one parameter that are drawn; more are thinned evenly.
const MAX_BARS: usize = 12;
const FEW_DOTS: usize = 80;
/// With more trials, those that fall within a dot's width of each other are drawn as one.
const MAX_DOTS: usize = 4000;

/// Each trial's screened speed-up in the order tried, and the best so far.
pub(crate) fn progress(info: &ProblemInfo, progress: &Progress) -> String {
    let (height, left, right, top, bottom) = (320.0, 56.0, WIDTH - 24.0, 56.0, 276.0);
    let trials = 0..progress.trials.len();
    let speedups: Vec<(usize, f64)> = trials.filter_map(|trial| Some((trial, 1.0 / progress.score(trial)?))).collect();
    let (lowest, highest) =
        speedups.iter().fold((1.0, 1.0), |(low, high), &(_, speedup)| (speedup.min(low), speedup.max(high)));
    let x = Scale::new(0.0..(progress.trials.len() as f64).max(5.0), left..right);
    let y = Scale::new(lowest..highest, bottom..top);

    let title = format!("Speed-up over the default, as screened: {}", clipped(&info.title, 60));
    let mut canvas = Canvas::new(
        &title,
        "A dot is a trial: blue if it beat the default, and orange if not. The line is the best so far, which is partly luck.",
    );
    canvas.levels(&y, left..right);
    x.ticks().for_each(|(at, label)| canvas.text("middle", (at, bottom + 18.0), &label));
    canvas.text("middle", ((left + right) / 2.0, bottom + 36.0), "trial");
    canvas.guide("rule", [(left, y.at(1.0)), (right, y.at(1.0))]);
    let mut drawn = std::collections::HashSet::new();
    let mut records = vec![(x.at(0.0), y.at(1.0))];
    for &(trial, speedup) in &speedups {
        let (point, best) = ((x.at(trial as f64), y.at(speedup)), records[records.len() - 1].1);
        if speedups.len() <= MAX_DOTS || drawn.insert([point.0, point.1].map(|at| (at / 6.0) as i32)) {
            let colour = if speedup > 1.0 {
                FASTER
            } else if speedup < 1.0 {
                SLOWER
            } else {
                NEUTRAL
            };
            canvas.dot(colour, point, if speedups.len() < FEW_DOTS { 4.0 } else { 2.0 });
        }
        if point.1 < best {
            records.extend([(point.0, best), point]);
        }
    }
    records.push((x.at(progress.trials.len() as f64 - 1.0), records[records.len() - 1].1));
    canvas.line(FASTER, false, records);
    canvas.finish(WIDTH, height)
}

/// A panel for each parameter, with a bar for each value's extra time.
pub(crate) fn effects(info: &ProblemInfo, effects: &[Effect<'_>]) -> String {
    let values = effects.iter().flat_map(|effect| &effect.levels).map(|level| level.value.to_string());
    // Compiler flags differ only at their ends, and need more room than numbers.
    let has_long_values = values.map(|value| value.chars().count()).any(|letters| letters > 9);
    let (columns, letters, label_width) = if has_long_values { (2, 26, 200.0) } else { (3, 9, 72.0) };
    let (row_height, bar_room) = (17.0, 76.0);
    let panel_width = (WIDTH - 32.0) / columns as f64;
    // One dreadful value must not flatten the rest, so bars stop at twice the time.
    let extra = |slowdown: f64| (slowdown - 1.0).min(1.0);
    let longest =
        effects.iter().flat_map(|effect| &effect.levels).map(|level| extra(level.slowdown)).fold(0.1, f64::max);

    let title = format!("{} with each value, other things equal: {}", loss(info), clipped(&info.title, 52));
    let mut canvas = Canvas::new(
        &title,
        "The number of trials with each value is in brackets. The default's values are in bold. Bars stop at +100%.",
    );
    let mut top = 66.0;
    for panels in effects.chunks(columns) {
        let mut rows = 0;
        for (column, effect) in panels.iter().enumerate() {
            let left = 16.0 + column as f64 * panel_width;
            canvas.text("bold", (left, top), &clipped(effect.parameter, 28));
            canvas.guide("grid", [(left, top + 5.0), (left + panel_width - 16.0, top + 5.0)]);
            let shown = effect.levels.iter().step_by(effect.levels.len().div_ceil(MAX_BARS));
            for (row, level) in shown.enumerate() {
                let (start, baseline) = (left + label_width, top + 4.0 + (row + 1) as f64 * row_height);
                let is_default = info.default.get(effect.parameter) == Some(level.value);
                let label = clipped(&level.value.to_string(), letters);
                canvas.text(if is_default { "end bold" } else { "end" }, (start - 6.0, baseline), &label);
                let length = 4.0 + bar_room * extra(level.slowdown) / longest;
                let is_best = level.slowdown == 1.0;
                canvas.bar(if is_best { FASTER } else { SLOWER }, 1.0, (start, baseline - 10.0), length, 12.0);
                let figure = if is_best { "best".into() } else { format!("+{:.0}%", 100.0 * (level.slowdown - 1.0)) };
                canvas.text("", (start + length + 5.0, baseline), &format!("{figure} ({})", level.trials));
                rows = rows.max(row + 1);
            }
        }
        top += rows as f64 * row_height + 32.0;
    }
    canvas.finish(WIDTH, top - 12.0)
}
