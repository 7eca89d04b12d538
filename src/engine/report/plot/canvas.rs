//! The few shapes that the plots are made of.

use std::ops::Range;

use super::Scale;
use crate::base::text::xml;

/// Converters such as resvg and CairoSVG know no CSS variables, so the dark page has rules of its own.
const STYLE: &str = "text{font-family:Helvetica,Arial,'Liberation Sans','DejaVu Sans',sans-serif;font-size:12px;fill:#1f2328}\
    .bold{font-weight:bold}.middle{text-anchor:middle}.end{text-anchor:end}polyline{fill:none}\
    .paper{fill:#fff}.grid{stroke:#d8dee4}.ink,.rule{stroke:#1f2328}.rule{stroke-dasharray:4 3}\
    @media(prefers-color-scheme:dark){text{fill:#e6edf3}.paper{fill:#0d1117}.grid{stroke:#30363d}.ink,.rule{stroke:#e6edf3}}";

// These colours read on both a light and a dark page.
pub(crate) const FASTER: &str = "#1f86d6";
pub(crate) const SLOWER: &str = "#e07000";
pub(crate) const NEUTRAL: &str = "#8a8a8a";

/// A colour that only tells one thing from another, so it is neither blue nor orange.
pub(crate) fn series(number: usize) -> &'static str {
    const COLOURS: [&str; 6] = ["#009e73", "#a05fd0", "#b8a400", "#e0508c", "#8c6d4f", "#6b7f99"];
    COLOURS[number % COLOURS.len()]
}

pub(crate) const WIDTH: f64 = 760.0;

type Point = (f64, f64);

pub(crate) struct Canvas {
    title: String,
    shapes: String,
}

impl Canvas {
    /// With a title, and a line on how to read the plot.
    pub(crate) fn new(title: &str, legend: &str) -> Self {
        let mut canvas = Self { title: xml(title), shapes: String::new() };
        canvas.text("bold", (16.0, 20.0), title);
        canvas.text("", (16.0, 38.0), legend);
        canvas
    }

    /// A labelled line `across` at each tick of an upright `scale`.
    pub(crate) fn levels(&mut self, scale: &Scale, across: Range<f64>) {
        self.labelled_levels(scale.ticks(), across);
    }

    pub(crate) fn labelled_levels(&mut self, levels: impl Iterator<Item = (f64, String)>, across: Range<f64>) {
        for (at, label) in levels {
            self.guide("grid", [(across.start, at), (across.end, at)]);
            self.text("end", (across.start - 8.0, at + 4.0), &label);
        }
    }

    pub(crate) fn text(&mut self, class: &str, (x, y): Point, text: &str) {
        self.shapes += &format!("<text class=\"{class}\" x=\"{x:.1}\" y=\"{y:.1}\">{}</text>\n", xml(text));
    }

    /// A thin line in the page's own colours: a faint `grid`, a dashed `rule`, or `ink`.
    pub(crate) fn guide(&mut self, class: &str, ends: [Point; 2]) {
        self.polyline(&format!("class=\"{class}\""), ends);
    }

    pub(crate) fn line(&mut self, colour: &str, is_dashed: bool, points: impl IntoIterator<Item = Point>) {
        let dashes = if is_dashed { " stroke-dasharray=\"7 4\"" } else { "" };
        self.polyline(&format!("stroke=\"{colour}\" stroke-width=\"2\"{dashes}"), points);
    }

    fn polyline(&mut self, attributes: &str, points: impl IntoIterator<Item = Point>) {
        let points: Vec<String> = points.into_iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        if points.len() > 1 {
            self.shapes += &format!("<polyline {attributes} points=\"{}\"/>\n", points.join(" "));
        }
    }

    pub(crate) fn dot(&mut self, colour: &str, (x, y): Point, radius: f64) {
        self.shapes += &format!("<circle fill=\"{colour}\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius}\"/>\n");
    }

    /// With an `opacity` below 1, text on the bar stays readable.
    pub(crate) fn bar(&mut self, colour: &str, opacity: f64, (x, y): Point, width: f64, height: f64) {
        self.shapes += &format!(
            "<rect fill=\"{colour}\" opacity=\"{opacity:.2}\" x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\"/>\n"
        );
    }

    pub(crate) fn finish(self, width: f64, height: f64) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" class=\"autotune\">\n\
             <title>{}</title>\n<style>{STYLE}</style>\n<rect class=\"paper\" width=\"{width}\" height=\"{height}\"/>\n{}</svg>\n",
            self.title, self.shapes
        )
    }
}
