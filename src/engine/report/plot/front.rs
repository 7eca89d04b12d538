//! The plot of a run with several objectives.

use super::{Canvas, FASTER, NEUTRAL, Scale, WIDTH};
use crate::base::text::clipped;
use crate::engine::journal::{ProblemInfo, Progress, TrialId};
use crate::engine::measure::{CPU_TIME, Metrics, TIME};

/// An axis is logarithmic once its largest value is this many times its smallest.
const WIDE: f64 = 8.0;

/// The working trials by the first two goals, with the `front` marked.
pub(crate) fn front(info: &ProblemInfo, progress: &Progress, front: &[(TrialId, Metrics)]) -> String {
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
    let mut canvas = Canvas::new(
        &title,
        "A dot is a configuration that meets the requirements. Nothing beats a blue one in every objective.",
    );
    canvas.levels(&y, left..right);
    x.ticks().for_each(|(at, label)| canvas.text("middle", (at, bottom + 18.0), &label));
    canvas.text("middle", ((left + right) / 2.0, bottom + 36.0), &label(0));
    canvas.text("", (16.0, top - 12.0), &label(1));
    let mut drawn = std::collections::HashSet::new();
    for point in all.into_iter().map(at).filter(|point| drawn.insert([point.0, point.1].map(|at| (at / 3.0) as i32))) {
        canvas.dot(NEUTRAL, point, 2.5);
    }
    if info.objective.goals.len() == 2 {
        canvas.line(FASTER, false, front.iter().map(|(_, metrics)| at(point(metrics))));
    }
    front.iter().for_each(|(_, metrics)| canvas.dot(FASTER, at(point(metrics)), 4.5));
    canvas.finish(WIDTH, height)
}
