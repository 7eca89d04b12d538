//! A page as one self-contained HTML file. It is converted from the page's Markdown, so the two cannot disagree.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::grouped;
use super::page::Page;
use super::tables::Table;
use crate::base::text::{clipped, count, xml};
use crate::engine::journal::History;

/// A browser is slow with many more.
const MAX_ROWS: usize = 20_000;
const CELL_LETTERS: usize = 120;

/// `appendix` is HTML that follows the page.
pub(super) fn document(page: &Page, appendix: &str) -> String {
    let (mut body, mut in_image) = (String::new(), false);
    // The page escapes users' text, so the only tags and images in it are its own.
    let events = Parser::new_ext(&page.markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Image { dest_url, .. }) => {
            in_image = true;
            page.plots.iter().find(|(name, _)| **name == *dest_url).map(|(_, svg)| Event::Html(svg.as_str().into()))
        }
        Event::End(TagEnd::Image) => {
            in_image = false;
            None
        }
        other => (!in_image).then_some(other),
    });
    pulldown_cmark::html::push_html(&mut body, events);
    let heading = Parser::new(page.markdown.lines().next().unwrap_or_default());
    let title: String =
        heading.filter_map(|event| if let Event::Text(text) = event { Some(xml(&text)) } else { None }).collect();
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"generator\" content=\"autotune\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<link rel=\"icon\" href=\"data:,\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n{body}{appendix}<script>\n{}</script>\n</html>\n",
        include_str!("page.css"),
        include_str!("sort.js")
    )
}

/// The rows of `table` as a sortable table for each problem. The first column names the problem.
pub(super) fn trials(history: &History, table: Table) -> String {
    let mut rows = Vec::new();
    // An error from here stops the table, so a long journal's other rows are not made in vain.
    let is_cut = table(history, &mut |row| {
        if rows.len() > MAX_ROWS {
            return Err(std::io::ErrorKind::QuotaExceeded.into());
        }
        rows.push(row);
        Ok(())
    })
    .is_err();
    let Some((header, rows)) = rows.split_first().filter(|(_, rows)| !rows.is_empty()) else { return String::new() };
    let mut html = "<h2>All trials</h2>\n<p>Click the name of a column to sort by it.".to_owned();
    if is_cut {
        html += &format!(" Only the first {} are here. The CSV file has them all.", count(rows.len() as u64, "trial"));
    }
    html += "</p>\n";
    let problems = grouped(rows.iter(), |row| &row[0]);
    for (title, rows) in &problems {
        let columns: Vec<_> = (1..header.len()).filter(|&at| rows.iter().any(|row| !row[at].is_empty())).collect();
        let cells = |row: &[String], open: &str, close: &str| -> String {
            columns.iter().map(|&at| format!("{open}{}{close}", xml(&clipped(&row[at], CELL_LETTERS)))).collect()
        };
        html += &format!(
            "<details{}><summary>{}: {}</summary>\n<table class=\"sortable\">\n<thead><tr>{}\n<tbody>\n{}</table>\n</details>\n",
            if problems.len() == 1 { " open" } else { "" },
            xml(title),
            count(rows.len() as u64, "trial"),
            cells(header, "<th><button>", "</button>"),
            rows.iter().map(|row| format!("<tr>{}\n", cells(row, "<td>", ""))).collect::<String>()
        );
    }
    html
}

#[test]
fn users_text_stays_text_and_plots_are_inlined() {
    use crate::base::text::{block, code, markdown};
    let (mut page, text) = (Page::default(), "</title><script>x</script> ![a](b) [c](d) &lt; `e` ``` | *f*");
    page.say(format!("# {}", markdown(text)));
    page.table(["Cell"], [[markdown(text)]]);
    page.say(code(text));
    page.say(block("text", text));
    page.plot("a.svg".into(), "A plot", "<svg>drawn</svg>".into());
    let html = document(&page, "");
    assert_eq!(html.matches(&xml(text)).count(), 5, "{html}");
    assert!(html.contains("<p>\n<svg>drawn</svg></p>") || html.contains("<p><svg>drawn</svg></p>"), "{html}");
}

#[test]
fn only_a_table_that_is_cut_says_so() {
    use crate::engine::journal::{Header, Journal};
    let history = Journal::in_memory(Header::example()).into_history();
    let whole = trials(&history, |_, add| (0..=MAX_ROWS).try_for_each(|_| add(vec!["p".into(), "1".into()])));
    let cut = trials(&history, |_, add| (0..MAX_ROWS + 2).try_for_each(|_| add(vec!["p".into(), "1".into()])));
    assert_eq!([&whole, &cut].map(|html| html.matches("<td>").count()), [MAX_ROWS; 2]);
    assert!(!whole.contains("Only the first") && cut.contains("Only the first 20,000 trials"));
}
