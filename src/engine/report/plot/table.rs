//! The two plots of a table. Sizes are on logarithmic axes.

use std::ops::Range;

use super::{Canvas, FASTER, LogScale, NEUTRAL, Scale, WIDTH, series};
use crate::base::config::Config;
use crate::base::range::Axis;
use crate::base::text::{amount, clipped, time};
use crate::engine::journal::{DEFAULT, History, ProblemInfo, Progress, TableResult, TrialId};

const LEFT: f64 = 72.0;
const RIGHT: f64 = WIDTH - 32.0;
const TOP: f64 = 60.0;

/// Gives the operations or the bytes of one call.
type Work = fn(&ProblemInfo) -> Option<f64>;

impl LogScale {
    /// Each whole number has a width, so that the areas of neighbouring sizes meet.
    fn of(axis: &Axis, pixels: Range<f64>) -> Self {
        Self { values: axis.low as f64 - 0.5..axis.high as f64 + 0.5, pixels }
    }

    fn span(&self, axis: &Axis) -> [f64; 2] {
        let [a, b] = [axis.low as f64 - 0.5, axis.high as f64 + 0.5].map(|size| self.at(size));
        [a.min(b), a.max(b)]
    }

    fn label_below(&self, canvas: &mut Canvas, bottom: f64, name: &str) {
        self.ticks(2.0).for_each(|(at, size)| canvas.text("middle", (at, bottom + 18.0), &size_label(size)));
        canvas.text("middle", ((LEFT + RIGHT) / 2.0, bottom + 36.0), &clipped(name, 80));
    }
}

fn size_label(size: f64) -> String {
    if size < 1e5 { size.to_string() } else { amount(size) }
}

/// A map of the first two axes. If there is a third, there is a map for its smallest, middle and largest size.
pub(crate) fn winners(table: &TableResult) -> String {
    let title = format!("The configuration for each size: {}", clipped(&table.title(), 60));
    let mut canvas = Canvas::new(
        &title,
        "Each area shows the number of its first choice in the table. A white dot is a size that was tuned.",
    );
    let axes = &table.range.0;
    let slices = |axis: &Axis| vec![axis.low, (axis.low as f64 * axis.high as f64).sqrt() as i64, axis.high];
    let (mut top, height) = (TOP, if axes.len() == 1 { 56.0 } else { 280.0 });
    for slice in axes.get(2).map_or(vec![0], slices) {
        let x = LogScale::of(&axes[0], LEFT..RIGHT);
        let y = axes.get(1).map(|axis| LogScale::of(axis, top + height..top));
        let mut drawn = Vec::new();
        for rule in table.rules.iter().filter(|rule| rule.sizes.0.get(2).is_none_or(|axis| axis.holds(slice))) {
            if drawn.contains(&&rule.sizes) {
                continue;
            }
            drawn.push(&rule.sizes);
            let ([left, right], number) = (x.span(&rule.sizes.0[0]), table.number(&rule.entry.config));
            let [upper, lower] = y.as_ref().map_or([top, top + height], |y| y.span(&rule.sizes.0[1]));
            let size = [right - left, lower - upper].map(|length| (length - 1.0).max(1.0));
            canvas.bar(series(number - 1), 0.6, (left, upper), size[0], size[1]);
            canvas.text("middle bold", ((left + right) / 2.0, upper + (size[1] / 2.0).min(20.0)), &number.to_string());
        }
        for entry in table.entries.iter().filter(|_| axes.len() < 3) {
            let size = |axis: usize| axes[axis].of(&entry.problem).unwrap_or(1) as f64;
            canvas.dot("#fff", (x.at(size(0)), y.as_ref().map_or(top + 40.0, |y| y.at(size(1)))), 3.0);
        }
        for (at, size) in y.iter().flat_map(|y| y.ticks(2.0)) {
            canvas.text("end", (LEFT - 8.0, at + 4.0), &size_label(size));
        }
        let upwards = axes.get(1).map(|axis| format!(" across, and {} upwards", axis.name)).unwrap_or_default();
        let third = axes.get(2).map(|axis| format!(", at {}={slice}", axis.name)).unwrap_or_default();
        x.label_below(&mut canvas, top + height, &format!("{}{upwards}{third}", axes[0].name));
        top += height + 56.0;
    }
    canvas.finish(WIDTH, top)
}

/// The table's and the default's throughput if the kernel states its work, and otherwise their times.
pub(crate) fn speed(history: &History, table: &TableResult) -> String {
    let tuned = history.tuned().into_iter().filter(|(info, _)| table.range.fixed(&info.key) == table.fixed);
    let tuned = tuned.filter_map(|(info, progress)| Some((info, progress, progress.outcome?.stored)));
    let mut sizes: Vec<(&ProblemInfo, &Progress, TrialId)> =
        tuned.chain(table.held_out.iter().map(|size| (size.info, size.progress, size.choice))).collect();
    let volume =
        |problem: &Config| table.range.0.iter().map(|axis| axis.of(problem).unwrap_or(1) as f64).product::<f64>();
    sizes.sort_by(|a, b| volume(&a.0.key).total_cmp(&volume(&b.0.key)));

    let amounts: [(Work, _); 2] = [(|info| info.work.operations, "Gop/s"), (|info| info.work.bytes, "GB/s")];
    let work = amounts.into_iter().find(|(work, _)| sizes.iter().all(|(info, ..)| work(info).is_some()));
    let lines = [true, false].map(|is_table| {
        let point = |&(info, progress, choice): &(&ProblemInfo, &Progress, TrialId)| {
            let ms = progress.median_ms(if is_table { choice } else { DEFAULT })?;
            Some((volume(&info.key), work.map_or(Some(ms), |(work, _)| Some(work(info)? / ms / 1e6))?))
        };
        sizes.iter().filter_map(point).collect::<Vec<_>>()
    });
    let extent = |part: fn(&(f64, f64)) -> f64| {
        let values = lines.iter().flatten().map(part);
        values.clone().fold(f64::MAX, f64::min)..values.fold(0.0, f64::max)
    };
    let (across, up, bottom) = (extent(|point| point.0), extent(|point| point.1), 300.0);

    let what = work.map_or("Time of a call".into(), |(_, unit)| format!("Speed in {unit}"));
    let title = format!("{what} against size: {}", clipped(&table.title(), 60));
    let mut canvas =
        Canvas::new(&title, "The table is blue, and the default is grey. A dot is a size that was measured.");
    let x = LogScale { values: across.start / 1.05..across.end * 1.05, pixels: LEFT..RIGHT };
    let (linear, logarithmic) =
        (Scale::new(0.0..up.end, bottom..TOP), LogScale { values: up.start / 3.2..up.end * 3.2, pixels: bottom..TOP });
    if work.is_some() {
        canvas.levels(&linear, LEFT..RIGHT);
    } else {
        canvas.labelled_levels(logarithmic.ticks(10.0).map(|(at, ms)| (at, time(ms))), LEFT..RIGHT);
    }
    x.label_below(&mut canvas, bottom, &table.range.names().join(" × "));
    for (line, colour) in lines.iter().zip([FASTER, NEUTRAL]).rev() {
        let points = line
            .iter()
            .map(|&(size, value)| (x.at(size), if work.is_some() { linear.at(value) } else { logarithmic.at(value) }));
        // With several axes, neighbouring dots may be of quite different shapes.
        if table.range.0.len() == 1 {
            canvas.line(colour, colour == NEUTRAL, points.clone());
        }
        points.for_each(|point| canvas.dot(colour, point, 3.5));
    }
    canvas.finish(WIDTH, bottom + 48.0)
}
