//! The few shapes that the plots are made of, in colours that follow a light or dark page.

use std::ops::Range;

use crate::base::text::{number, xml};

const STYLE: &str = "svg{--paper:#fff;--ink:#1f2328;--faint:#d8dee4;--mark:#0969da;--accent:#bc4c00}\
    @media(prefers-color-scheme:dark){svg{--paper:#0d1117;--ink:#e6edf3;--faint:#30363d;--mark:#58a6ff;--accent:#f0883e}}\
    text{font:12px sans-serif;fill:#1f2328;fill:var(--ink)}.bold{font-weight:bold}.middle{text-anchor:middle}.end{text-anchor:end}\
    .paper{fill:#fff;fill:var(--paper)}.mark{fill:#0969da;fill:var(--mark)}.accent{fill:#bc4c00;fill:var(--accent)}circle.mark{opacity:.5}\
    polyline{fill:none}.grid{stroke:#d8dee4;stroke:var(--faint)}.rule{stroke:#1f2328;stroke:var(--ink);stroke-dasharray:4 3}\
    .trace{stroke:#bc4c00;stroke:var(--accent);stroke-width:2}";
/// Colours that read on both kinds of page, and that colour-blind readers can tell apart.
pub(super) const SERIES: [&str; 6] = ["#1f86d6", "#e07000", "#009e73", "#cc79a7", "#8a8a8a", "#b09c00"];

pub(super) const WIDTH: f64 = 760.0;

pub(super) type Point = (f64, f64);

#[derive(Default)]
pub(super) struct Canvas(String);

impl Canvas {
    /// With a title, and a line on how to read it.
    pub(super) fn headed(title: &str, legend: &str) -> Self {
        let mut canvas = Self::default();
        canvas.text("bold", (16.0, 20.0), title);
        canvas.text("", (16.0, 38.0), legend);
        canvas
    }

    /// A labelled line `across` at each tick of an upright `scale`.
    pub(super) fn levels(&mut self, scale: &Scale, across: Range<f64>) {
        self.labelled_levels(scale.ticks(), across);
    }

    pub(super) fn labelled_levels(&mut self, levels: impl Iterator<Item = (f64, String)>, across: Range<f64>) {
        for (at, label) in levels {
            self.line("grid", [(across.start, at), (across.end, at)]);
            self.text("end", (across.start - 8.0, at + 4.0), &label);
        }
    }

    pub(super) fn text(&mut self, class: &str, (x, y): Point, text: &str) {
        self.0 += &format!("<text class=\"{class}\" x=\"{x:.1}\" y=\"{y:.1}\">{}</text>\n", xml(text));
    }

    pub(super) fn line(&mut self, class: &str, points: impl IntoIterator<Item = Point>) {
        let points: Vec<String> = points.into_iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        self.0 += &format!("<polyline class=\"{class}\" points=\"{}\"/>\n", points.join(" "));
    }

    pub(super) fn dot(&mut self, class: &str, (x, y): Point, radius: f64) {
        self.0 += &format!("<circle class=\"{class}\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius}\"/>\n");
    }

    pub(super) fn bar(&mut self, class: &str, (x, y): Point, width: f64, height: f64) {
        self.0 +=
            &format!("<rect class=\"{class}\" x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height}\"/>\n");
    }

    pub(super) fn coloured_line(&mut self, colour: &str, dashed: bool, points: impl IntoIterator<Item = Point>) {
        self.0 += &format!(
            "<g stroke=\"{colour}\" stroke-width=\"2\" stroke-dasharray=\"{}\">",
            if dashed { "7 4" } else { "none" }
        );
        self.line("", points);
        self.0 += "</g>\n";
    }

    pub(super) fn coloured_dot(&mut self, colour: &str, point: Point) {
        self.0 += &format!("<g fill=\"{colour}\">");
        self.dot("", point, 3.5);
        self.0 += "</g>\n";
    }

    pub(super) fn coloured_bar(&mut self, colour: &str, corner: Point, width: f64, height: f64) {
        self.0 += &format!("<g fill=\"{colour}\">");
        self.bar("", corner, width, height);
        self.0 += "</g>\n";
    }

    /// A bar that lets the page show through.
    pub(super) fn tint(&mut self, class: &str, opacity: f64, corner: Point, width: f64, height: f64) {
        self.0 += &format!("<g opacity=\"{opacity:.2}\">");
        self.bar(class, corner, width, height);
        self.0 += "</g>\n";
    }

    pub(super) fn finish(self, title: &str, width: f64, height: f64) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n\
             <title>{}</title>\n<style>{STYLE}</style>\n<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n{}</svg>\n",
            xml(title),
            self.0
        )
    }
}

/// An axis that starts and ends on round numbers.
pub(super) struct Scale {
    values: Range<f64>,
    step: f64,
    /// Whether `values` and `step` are logarithms to base 10.
    is_logarithmic: bool,
    pixels: Range<f64>,
}

impl Scale {
    pub(super) fn new(values: Range<f64>, pixels: Range<f64>) -> Self {
        Self::spanning(values, 1e-2, pixels)
    }

    /// For values of any magnitude.
    pub(super) fn fine(values: Range<f64>, pixels: Range<f64>) -> Self {
        let least = if values.end == 0.0 && values.start == 0.0 { 1.0 } else { 1e-2 * values.end.abs() };
        Self::spanning(values, least, pixels)
    }

    pub(super) fn logarithmic(values: Range<f64>, pixels: Range<f64>) -> Self {
        Self { is_logarithmic: true, ..Self::new(values.start.log10()..values.end.log10(), pixels) }
    }

    fn spanning(values: Range<f64>, least_span: f64, pixels: Range<f64>) -> Self {
        let rough = (values.end - values.start).max(least_span) / 7.0;
        let power = 10_f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * power)
            .into_iter()
            .find(|step| *step >= rough)
            .unwrap_or(10.0 * power);
        let start = (values.start / step).floor() * step;
        Self {
            values: start..((values.end / step).ceil() * step).max(start + step),
            step,
            is_logarithmic: false,
            pixels,
        }
    }

    pub(super) fn at(&self, value: f64) -> f64 {
        self.place(if self.is_logarithmic { value.log10() } else { value })
    }

    fn place(&self, value: f64) -> f64 {
        let share = (value - self.values.start) / (self.values.end - self.values.start);
        self.pixels.start + share * (self.pixels.end - self.pixels.start)
    }

    /// Each tick's place and label.
    pub(super) fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-self.step.log10()).ceil().max(0.0) as usize;
        let values = (0..12).map(|tick| self.values.start + f64::from(tick) * self.step);
        values.take_while(|value| *value < self.values.end + self.step / 2.0).map(move |value| {
            // A logarithmic tick moves to the nearest value with one digit, or two where ticks are close.
            let round = format!("{:.1$e}", 10_f64.powf(value), usize::from(self.step < 0.5)).parse().unwrap_or(value);
            match decimals {
                _ if self.is_logarithmic => (self.at(round), number(round)),
                7.. => (self.at(value), number(value)),
                _ => (self.at(value), format!("{value:.decimals$}")),
            }
        })
    }
}
