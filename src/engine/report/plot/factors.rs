//! An experiment's plots: bars for names, lines for one numeric factor, and heat maps for several factors.

use super::{Canvas, FASTER, NEUTRAL, SLOWER, Scale, WIDTH, in_order, series};
use crate::base::config::Value;
use crate::base::text::{clipped, joined};
use crate::engine::journal::ProblemInfo;
use crate::engine::report::experiment::Finding;
use crate::engine::report::grouped;
use crate::engine::space::Parameter;
use crate::engine::stats::Ratio;

/// The most labels along an axis; more are thinned evenly.
const MAX_LABELS: usize = 16;

/// One plot for each set of factors that some cases sweep. Cases that sweep none join the line plots.
pub(crate) fn all(info: &ProblemInfo, findings: &[Finding]) -> Vec<String> {
    let swept = |finding: &Finding| {
        info.parameters.iter().filter(|factor| finding.case.levels.get(&factor.name).is_some()).collect::<Vec<_>>()
    };
    let groups = grouped(findings.iter(), |finding| swept(finding));
    let single: Vec<_> = findings.iter().filter(|finding| finding.case.levels.is_empty()).collect();
    let has_lines = groups.iter().any(|(factors, _)| factors.len() == 1);
    let title = format!("Speed-up over the baseline: {}", clipped(&info.title, 70));
    let plot = |(factors, members): &(Vec<&Parameter>, Vec<&Finding>)| {
        let factors: Vec<_> = factors.iter().map(|factor| as_axis(factor, members)).collect();
        match &factors[..] {
            _ if members.iter().all(|finding| finding.speedup.is_none()) => None,
            [] => (!has_lines && members.len() > 1).then(|| intervals(&title, members)),
            // A line between two names would suggest that there are values between them.
            [factor] if !is_numeric(factor) => Some(intervals(&title, &[&single[..], members].concat())),
            [factor] => Some(lines(&title, factor, members, &single)),
            [rows, columns, ..] => Some(heat_maps(&title, [rows, columns], members)),
        }
    };
    groups.iter().filter_map(plot).collect()
}

/// `factor` with only the values that `findings` have, in the order in which they are drawn.
fn as_axis(Parameter { name, values }: &Parameter, findings: &[&Finding]) -> Parameter {
    let is_used = |value: &&Value| findings.iter().any(|finding| finding.case.levels.get(name) == Some(value));
    Parameter { name: name.clone(), values: in_order(values).into_iter().filter(is_used).cloned().collect() }
}

fn is_numeric(factor: &Parameter) -> bool {
    factor.values.iter().all(|value| value.number().is_some())
}

/// A difference counts by the same rule as in a verdict.
fn colour(speedup: Ratio) -> &'static str {
    match speedup {
        _ if speedup.is_win() => FASTER,
        _ if speedup.inverse().is_win() => SLOWER,
        _ => NEUTRAL,
    }
}

/// The end of an axis from zero. One wild interval must not flatten the rest.
fn reach<'a>(findings: impl Iterator<Item = &'a &'a Finding<'a>>) -> f64 {
    findings.filter_map(|finding| finding.speedup).map(|ratio| ratio.high.min(1.5 * ratio.value)).fold(1.0, f64::max)
}

fn place(factor: &Parameter, finding: &Finding) -> usize {
    factor.values.iter().position(|value| finding.case.levels.get(&factor.name) == Some(value)).unwrap_or(0)
}

fn intervals(title: &str, findings: &[&Finding]) -> String {
    let letters = findings.iter().map(|finding| finding.label().chars().count()).fold(12, usize::max).min(48);
    let (left, top, pitch) = (24.0 + 6.5 * letters as f64, 54.0, 24.0);
    let (bottom, most) = (top + pitch * findings.len() as f64, reach(findings.iter()));
    let x = Scale::new(0.0..most, left..WIDTH - 70.0);
    let mut canvas = Canvas::new(
        title,
        "Blue is faster than the baseline, orange is slower, and grey is not shown to differ. A line is a 95% interval.",
    );
    for (at, label) in x.ticks() {
        canvas.guide("grid", [(at, top), (at, bottom)]);
        canvas.text("middle", (at, bottom + 16.0), &label);
    }
    for (row, finding) in findings.iter().enumerate() {
        let y = top + pitch * (row as f64 + 0.5);
        canvas.text("end", (left - 8.0, y + 4.0), &clipped(&finding.label(), letters));
        let Some(ratio) = finding.speedup else {
            canvas.text("", (left + 6.0, y + 4.0), &finding.result());
            continue;
        };
        let high = x.at(ratio.high.min(most));
        canvas.bar(colour(ratio), 0.7, (left, y - 7.0), x.at(ratio.value) - left, 14.0);
        canvas.guide("ink", [(x.at(ratio.low), y), (high, y)]);
        canvas.text("", (high + 6.0, y + 4.0), &format!("{:.2}", ratio.value));
    }
    canvas.guide("rule", [(x.at(1.0), top), (x.at(1.0), bottom)]);
    canvas.finish(WIDTH, bottom + 28.0)
}

fn lines(title: &str, factor: &Parameter, findings: &[&Finding], single: &[&Finding]) -> String {
    let variants = grouped(findings.iter().chain(single).copied(), |finding| finding.case.variant.clone());
    let (left, top, bottom) = (56.0, 54.0, 296.0);
    let right = WIDTH - if variants.len() > 1 { 180.0 } else { 24.0 };
    let most = reach(findings.iter().chain(single));
    let y = Scale::new(0.0..most, bottom..top);
    let x = |place: usize| left + (right - left) * (place as f64 + 0.5) / factor.values.len() as f64;

    let mut canvas =
        Canvas::new(title, "An upright line is a 95% interval. Higher is faster. A case that failed is left out.");
    canvas.levels(&y, left..right);
    for (place, value) in factor.values.iter().enumerate().step_by(factor.values.len().div_ceil(MAX_LABELS)) {
        canvas.text(
            "middle",
            (x(place), bottom + 18.0),
            &clipped(&value.to_string(), (80 / factor.values.len()).max(6)),
        );
    }
    canvas.text("middle", ((left + right) / 2.0, bottom + 36.0), &factor.name);
    canvas.guide("rule", [(left, y.at(1.0)), (right, y.at(1.0))]);
    for (number, (name, members)) in variants.iter().enumerate() {
        let (colour, is_level) = (series(number), members[0].case.levels.is_empty());
        let mut points = Vec::new();
        for (finding, ratio) in members.iter().filter_map(|finding| Some((finding, finding.speedup?))) {
            let (at, height) = (if is_level { right } else { x(place(factor, finding)) }, y.at(ratio.value));
            canvas.line(colour, false, [(at, y.at(ratio.low)), (at, y.at(ratio.high.min(most)))]);
            canvas.dot(colour, (at, height), 3.5);
            points.extend(is_level.then_some((left, height)).into_iter().chain([(at, height)]));
        }
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        canvas.line(colour, is_level, points);
        if variants.len() > 1 {
            let row = top + 8.0 + 18.0 * number as f64;
            canvas.line(colour, is_level, [(right + 14.0, row), (right + 34.0, row)]);
            canvas.text("", (right + 40.0, row + 4.0), &clipped(name, 22));
        }
    }
    canvas.finish(WIDTH, (bottom + 46.0).max(top + 18.0 * variants.len() as f64))
}

/// A map of two factors for each variant and each combination of any further ones.
fn heat_maps(title: &str, [rows, columns]: [&Parameter; 2], findings: &[&Finding]) -> String {
    let caption = |finding: &&Finding| {
        let others = finding.case.levels.iter().filter(|(name, _)| *name != rows.name && *name != columns.name);
        let parts =
            [finding.case.variant.clone()].into_iter().chain(others.map(|(name, value)| format!("{name}={value}")));
        joined(parts.filter(|part| !part.is_empty()), ", ")
    };
    let (left, cell_width, cell_height) = (130.0, (600.0 / columns.values.len() as f64).clamp(48.0, 110.0), 24.0);
    let strongest =
        findings.iter().filter_map(|finding| finding.speedup).map(|ratio| ratio.value.ln().abs()).fold(0.2, f64::max);
    let label = |value: &Value, letters: usize| clipped(&value.to_string(), letters);

    let mut canvas =
        Canvas::new(title, "Blue is faster than the baseline, orange is slower, and grey is not shown to differ.");
    let mut top = 50.0;
    for (caption, members) in grouped(findings.iter().copied(), caption) {
        canvas.text("bold", (16.0, top + 16.0), &clipped(&caption, 40));
        canvas.text("middle", (left + cell_width * columns.values.len() as f64 / 2.0, top + 16.0), &columns.name);
        canvas.text("end", (left - 8.0, top + 34.0), &clipped(&rows.name, 18));
        for (column, value) in columns.values.iter().enumerate() {
            canvas.text(
                "middle",
                (left + cell_width * (column as f64 + 0.5), top + 34.0),
                &label(value, cell_width as usize / 7),
            );
        }
        top += 40.0;
        for (row, value) in rows.values.iter().enumerate() {
            canvas.text("end", (left - 8.0, top + cell_height * row as f64 + 16.0), &label(value, 18));
        }
        for finding in members {
            let (x, y) =
                (left + cell_width * place(columns, finding) as f64, top + cell_height * place(rows, finding) as f64);
            let middle = (x + cell_width / 2.0, y + 16.0);
            let Some(ratio) = finding.speedup else {
                canvas.text("middle", middle, &clipped(&finding.result(), cell_width as usize / 7));
                continue;
            };
            let opacity = 0.15 + 0.5 * ratio.value.ln().abs() / strongest;
            canvas.bar(colour(ratio), opacity, (x, y), cell_width - 1.0, cell_height - 1.0);
            canvas.text("middle", middle, &format!("{:.2}", ratio.value));
        }
        top += cell_height * rows.values.len() as f64 + 8.0;
    }
    canvas.finish(WIDTH.max(left + cell_width * columns.values.len() as f64 + 16.0), top + 8.0)
}
