//! Formatting numbers for people, and escaping users' text for Markdown, XML, spreadsheets and shells.

use crate::base::config::Config;

/// A longer cell pushes the rest of its own row to the right.
const WIDEST_COLUMN: usize = 100;

/// Three significant digits, in the unit that suits.
pub(crate) fn time(ms: f64) -> String {
    let (value, unit) = match ms {
        ..0.0009995 => (ms * 1e6, "ns"),
        ..0.9995 => (ms * 1e3, "µs"),
        ..999.5 => (ms, "ms"),
        _ => (ms / 1e3, "s"),
    };
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

/// "12.3 GB/s".
pub(crate) fn throughput(per_second: f64, unit: &str) -> String {
    let steps = (per_second.max(1.0).log10() / 3.0).min(4.0) as usize;
    let value = per_second / 1e3_f64.powi(steps as i32);
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {}{unit}", ["", "k", "M", "G", "T"][steps])
}

/// "0.25", "312", "12.3 M".
pub(crate) fn amount(value: f64) -> String {
    let text = if value > 0.0 && value < 0.1 {
        format!("{value:.0$}", (1.0 - value.log10().floor()).min(9.0) as usize)
    } else {
        throughput(value, "")
    };
    let (number, unit) = text.split_once(' ').unwrap_or((&text, ""));
    let number = if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number };
    format!("{number} {unit}").trim_end().into()
}

/// A whole number in full, and any other to six significant digits.
pub(crate) fn number(value: f64) -> String {
    let short: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    match value.abs() {
        0.0 => "0".into(),
        ..1e-4 | 1e15.. => format!("{short:e}"),
        1e5.. => format!("{value:.0}"),
        _ => short.to_string(),
    }
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.1$}%", 100.0 * share, usize::from(share < 0.0995))
}

/// Shortens `text` to at most `most` characters, with an ellipsis if it was cut.
pub(crate) fn clipped(text: &str, most: usize) -> String {
    if text.chars().count() <= most { text.into() } else { text.chars().take(most - 1).chain(['…']).collect() }
}

pub(crate) fn duration(seconds: f64) -> String {
    let in_two = |amount: f64, large: &str, small: &str| match (amount.round() as u64 / 60, amount.round() as u64 % 60)
    {
        (whole, 0) => format!("{whole} {large}"),
        (whole, rest) => format!("{whole} {large} {rest} {small}"),
    };
    match seconds {
        ..9.95 => format!("{seconds:.1} s"),
        ..119.5 => format!("{seconds:.0} s"),
        ..3599.5 => in_two(seconds, "min", "s"),
        _ => in_two(seconds / 60.0, "h", "min"),
    }
}

/// "1 trial", "1,200 trials".
pub(crate) fn count(number: u64, noun: &str) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let plural = if number == 1 {
        ""
    } else if noun.ends_with('s') {
        "es"
    } else {
        "s"
    };
    format!("{} {noun}{plural}", groups.join(","))
}

pub(crate) fn joined(items: impl IntoIterator<Item: ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// "a, b and c".
pub(crate) fn listed(items: &[String]) -> String {
    match items {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => items.concat(),
    }
}

/// A header and its rows in columns, for a terminal. A column that is empty is left out.
pub(crate) fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let used = (0..rows[0].len()).filter(|&column| rows[1..].iter().any(|row| !row[column].is_empty()));
    let columns: Vec<_> = used.map(|column| (column, width(column).min(WIDEST_COLUMN))).collect();
    let line = |row: &Vec<String>| {
        let cells =
            columns.iter().map(|&(column, width)| format!("{:width$}", row[column].replace(char::is_control, " ")));
        joined(cells, "  ").trim_end().to_owned()
    };
    joined(rows.iter().map(line), "\n")
}

/// Escapes `text` for Markdown prose or a table cell.
pub(crate) fn markdown(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '#' | '&' | '~' | '$' => format!("\\{letter}"),
        _ => visible(letter).into(),
    };
    text.chars().map(escaped).collect()
}

/// Settings as inline code, with a space after each comma so that the line can wrap.
pub(crate) fn settings(config: &Config) -> String {
    code(&config.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", "))
}

/// Inline code, outside tables.
pub(crate) fn code(text: &str) -> String {
    let text: String = text.chars().map(visible).collect();
    let (fence, gap) = (fence(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}

/// A block of code or output.
pub(crate) fn block(language: &str, text: &str) -> String {
    let lines: Vec<String> = text.lines().map(|line| line.chars().map(visible).collect()).collect();
    let fence = fence(text, 3);
    format!("{fence}{language}\n{}\n{fence}", lines.join("\n"))
}

/// More backticks than any run in `text`, and at least `fewest`.
fn fence(text: &str, fewest: usize) -> String {
    "`".repeat(text.split(|letter| letter != '`').map(|run| run.len() + 1).fold(fewest, usize::max))
}

pub(crate) fn xml(text: &str) -> String {
    text.chars().map(visible).collect::<String>().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Escapes `text` for a CSV cell, because a spreadsheet would run text that starts like a formula.
pub(crate) fn spreadsheet(text: &str) -> String {
    let formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    format!("{}{text}", if formula { "'" } else { "" })
}

/// `text` as one word of a POSIX shell. `shlex` would also quote `=` and `,`, which most of our commands contain.
pub(crate) fn shell(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "+,-./:=@_".contains(letter);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// The words into which a shell would split `text`. Nothing in them is expanded.
#[cfg(feature = "cli")]
pub(crate) fn shell_words(text: &str) -> Result<Vec<String>, &'static str> {
    // On Windows a backslash separates folders, so it must not escape anything.
    let text = if cfg!(windows) { &text.replace('\\', r"\\") } else { text };
    shlex::split(text).ok_or("a quote is not closed, or a backslash comes last")
}

/// `text` as one word of a command for the user to type here. Windows' cmd knows only double quotes.
pub(crate) fn typable(text: &str) -> String {
    match shell(text) {
        quoted if cfg!(windows) && quoted != text => format!("\"{}\"", text.replace('"', "\"\"")),
        word => word,
    }
}

/// Replaces control characters, so that text from a file cannot send escape sequences to the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && letter != '\n', " ")
}

fn visible(letter: char) -> char {
    if letter.is_control() { ' ' } else { letter }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_naturally() {
        assert_eq!(
            [0.000152, 0.0042, 0.99996, 23.456, 2807.0].map(time),
            ["152 ns", "4.20 µs", "1.00 ms", "23.5 ms", "2.81 s"]
        );
        assert_eq!([12.34e9, 0.5].map(|rate| throughput(rate, "B/s")), ["12.3 GB/s", "0.50 B/s"]);
        assert_eq!(
            [0.0, 0.000_312, 0.25, 100.0, 1e9, 12.34e6].map(amount),
            ["0", "0.00031", "0.25", "100", "1 G", "12.3 M"]
        );
        assert_eq!(
            [1.23, 59.6, 599.7, 601.0, 5400.0].map(duration),
            ["1.2 s", "60 s", "10 min", "10 min 1 s", "1 h 30 min"]
        );
        assert_eq!([count(1, "trial"), count(1_234_567, "process")], ["1 trial", "1,234,567 processes"]);
    }

    #[test]
    fn text_stays_text() {
        assert_eq!(markdown("a|b\n<img>*"), "a\\|b \\<img\\>\\*");
        assert_eq!(code("a`b"), "`` a`b ``");
        assert_eq!(xml("</text>&\u{1}"), "&lt;/text&gt;&amp; ");
        assert_eq!(["=1+1", "-O2", "-2.5", "x"].map(spreadsheet), ["'=1+1", "'-O2", "-2.5", "x"]);
    }
}
