//! Achieved arithmetic under the machine's two ceilings, on logarithmic axes.

use std::ops::Range;

use super::Profile;
use crate::base::text::{amount, clipped, throughput};
use crate::engine::measure::Floor;
use crate::engine::report::plot::{Canvas, LogScale, NEUTRAL, series};

const ACROSS: Range<f64> = 70.0..500.0;
const UP: Range<f64> = 350.0..76.0;

/// An axis that holds `values`, and begins and ends just beyond a power of ten.
fn around(values: &[f64], pixels: Range<f64>) -> LogScale {
    let powers = || values.iter().map(|value| value.log10().clamp(-20.0, 20.0));
    let (low, high) = (powers().fold(f64::MAX, f64::min), powers().fold(f64::MIN, f64::max));
    LogScale { values: 10_f64.powf((low - 0.1).floor() - 0.01)..10_f64.powf((high + 0.1).ceil() + 0.01), pixels }
}

pub(super) fn plot(profile: &Profile, operations: f64, bytes: f64, floor: Floor) -> String {
    let (peak, bandwidth) = (operations / floor.arithmetic_ms * 1e3, bytes / floor.memory_ms * 1e3);
    let (intensity, ridge) = (operations / bytes, peak / bandwidth);
    let achieved: Vec<_> = profile.variants.iter().map(|variant| operations / variant.ms * 1e3).collect();
    let x = around(&[intensity, ridge / 2.0, ridge * 2.0], ACROSS);
    let y = around(&[&achieved[..], &[peak, x.values.start * bandwidth]].concat(), UP);
    let mut canvas =
        Canvas::new("Roofline", "The line is the most that this machine can do. A dot is a variant. Higher is faster.");
    canvas.labelled_levels(y.ticks(10.0).map(|(at, rate)| (at, amount(rate))), ACROSS);
    for (at, value) in x.ticks(10.0) {
        canvas.guide("grid", [(at, UP.start), (at, UP.end)]);
        canvas.text("middle", (at, UP.start + 18.0), &amount(value));
    }
    canvas.text(
        "middle",
        (f64::midpoint(ACROSS.start, ACROSS.end), UP.start + 38.0),
        "Operations for each byte that must be moved",
    );
    canvas.text("", (16.0, UP.end - 12.0), "Operations per second");
    let corner = (x.at(ridge), y.at(peak));
    canvas.line(NEUTRAL, false, [(ACROSS.start, y.at(x.values.start * bandwidth)), corner, (ACROSS.end, corner.1)]);
    canvas.guide("rule", [(x.at(intensity), UP.start), (x.at(intensity), y.at(peak.min(intensity * bandwidth)))]);
    // All labels stand beside the plot, where they cannot overlap the line or each other.
    let (left, row) = (ACROSS.end + 20.0, |number: usize| UP.end + 10.0 + 20.0 * number as f64);
    canvas.text("", (left, row(0)), &format!("Flat part: {} of arithmetic", throughput(peak, "op/s")));
    canvas.text("", (left, row(1)), &format!("Slope: {} from memory", throughput(bandwidth, "B/s")));
    for (number, (variant, &rate)) in profile.variants.iter().zip(&achieved).enumerate() {
        canvas.dot(series(number), (x.at(intensity), y.at(rate)), 4.0);
        canvas.dot(series(number), (left + 4.0, row(number + 3) - 4.0), 4.0);
        canvas.text(
            "",
            (left + 14.0, row(number + 3)),
            &format!("{}: {}", clipped(&variant.label, 28), throughput(rate, "op/s")),
        );
    }
    canvas.finish(820.0, row(profile.variants.len() + 3).max(UP.start + 50.0))
}
