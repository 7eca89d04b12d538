//! A page of Markdown as it is put together, with the sections that every kind of run has.

use std::path::Path;

use super::next_step::finishing;
use super::{figures, grouped, html, noise};
use crate::base::outputs::{self, Output};
use crate::base::text::{block, joined, listed, markdown, throughput, time};
use crate::engine::journal::{Ending, History, ProblemInfo};
use crate::engine::stats::Ratio;

#[derive(Default)]
pub(super) struct Page {
    pub markdown: String,
    /// The names and contents of the files that it shows.
    pub plots: Vec<(String, String)>,
}

impl Page {
    pub(super) fn say(&mut self, paragraph: impl AsRef<str>) {
        self.markdown += &format!("{}\n\n", paragraph.as_ref());
    }

    /// A paragraph whose first line is in bold.
    pub(super) fn lead(&mut self, lines: &str) {
        let (first, rest) = lines.split_once('\n').unwrap_or((lines, ""));
        self.say(format!("**{first}**\n{rest}").trim_end());
    }

    /// An explanation that a page with many problems needs only once.
    pub(super) fn say_once(&mut self, paragraph: &str) {
        if !self.markdown.contains(paragraph) {
            self.say(paragraph);
        }
    }

    /// The cells are Markdown already. A column that is empty is left out.
    pub(super) fn table<const N: usize>(&mut self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        self.grid(header.map(String::from).into(), rows.into_iter().map(Vec::from));
    }

    /// A header and its rows, as plain text.
    pub(super) fn plain_table(&mut self, rows: Vec<Vec<String>>) {
        let mut rows = rows.into_iter().map(|row| row.iter().map(|cell| markdown(cell)).collect());
        self.grid(rows.next().unwrap_or_default(), rows);
    }

    /// A table whose columns are not known beforehand.
    pub(super) fn grid(&mut self, header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) {
        let (rows, rule) = (Vec::from_iter(rows), vec!["---".into(); header.len()]);
        let used: Vec<_> = (0..header.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
        let line = |cells: &Vec<String>| used.iter().map(|&at| format!("| {} ", cells[at])).collect::<String>() + "|";
        self.say(joined([&header, &rule].into_iter().chain(&rows).map(line), "\n"));
    }

    /// What `write` says is hidden behind `summary` if it `is_long`.
    pub(super) fn folded(&mut self, is_long: bool, summary: &str, write: impl FnOnce(&mut Self)) {
        if !is_long {
            return write(self);
        }
        self.say(format!("<details><summary>{summary}</summary>"));
        write(self);
        self.say("</details>");
    }

    pub(super) fn plot(&mut self, name: String, description: &str, svg: String) {
        self.say(format!("![{description}]({name})"));
        self.plots.push((name, svg));
    }

    /// The page under its two `names`, as Markdown and as HTML that ends with `appendix`, and its plots.
    pub(super) fn into_files<'a>(self, names: [&str; 2], appendix: &str) -> impl Iterator<Item = Output<'a>> + use<'a> {
        let texts = [format!("{}\n", self.markdown.trim_end()), html::document(&self, appendix)];
        self.plots.into_iter().chain(names.map(String::from).into_iter().zip(texts)).map(outputs::text)
    }

    /// What was left out or cut short, and how to finish the run in `out`.
    pub(super) fn caveats(&mut self, history: &History, out: &Path) {
        for (reason, problems) in grouped(history.problems(), |(_, progress)| progress.left_out.as_ref()) {
            let titles: Vec<_> = problems.iter().map(|(info, _)| format!("\"{}\"", info.title)).collect();
            let left_out = reason.map(|reason| format!("The run left out {}: {reason}.", listed(&titles)));
            left_out.into_iter().for_each(|sentence| self.say(markdown(&sentence)));
        }
        match &history.ending {
            Some(Ending::Done) => {}
            Some(Ending::Failed(why)) => {
                let (first, rest) = why.split_once('\n').unwrap_or((why, ""));
                self.say(format!("The run failed: {}", markdown(first)));
                if !rest.is_empty() {
                    self.say(block("text", rest));
                }
            }
            _ => self.say("The run did not finish."),
        }
        if let Some(step) = finishing(history, out) {
            self.say(step.instruction);
            step.code.into_iter().for_each(|snippet| self.say(block(&snippet.language, &snippet.code)));
        }
    }

    pub(super) fn warnings(&mut self, history: &History) {
        let (header, mut warnings) = (&history.header, noise::warnings(history));
        if header.in_process {
            warnings.push(format!(
                "The run took place in the caller's process. So a crash or a hang would have ended it, and its intervals leave \
                 out what differs between processes. {}",
                header.run.caller.isolating()
            ));
        } else if header.keeps_worker {
            warnings.push(
                "One worker process took all samples, so the intervals leave out what differs between processes."
                    .into(),
            );
        }
        warnings.extend(history.notes.iter().map(|note| markdown(&format!("Note: {note}."))));
        if !warnings.is_empty() {
            self.say("## Warnings");
            self.say(joined(warnings.iter().map(|warning| format!("- {warning}")), "\n"));
        }
    }
}

pub(super) fn with_interval(ratio: Option<Ratio>) -> String {
    ratio.map(figures).map(|[value, interval]| format!("{value} ({interval})")).unwrap_or_default()
}

pub(super) fn with_throughput(ms: f64, info: &ProblemInfo) -> String {
    let rates = [(info.work.bytes, "B/s"), (info.work.operations, "op/s")];
    let rates = rates.into_iter().filter_map(|(amount, unit)| Some(throughput(amount? / ms * 1e3, unit)));
    joined([time(ms)].into_iter().chain(rates), ", ")
}
