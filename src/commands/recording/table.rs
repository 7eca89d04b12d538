//! CSV with a column for each parameter, one for the time and perhaps `status`, however a spreadsheet saved it.

use std::collections::HashMap;

use csv::{ReaderBuilder, StringRecord};

use super::{Sweep, checked};
use crate::base::config::Value;
use crate::base::text::joined;
use crate::engine::search::Source;

/// The column of `trials.csv` with the speed-up over the default. Unlike raw times, it does not drift with the machine.
const SPEEDUP: &str = "screened_speedup";
/// The first of these that is present gives the time.
const TIMES: [&str; 4] = [SPEEDUP, "time_ms", "median_ms", "time"];
/// A column with no name is a row number, or empty.
const NOT_PARAMETERS: [&str; 5] = ["status", "detail", "problem", "trial", ""];
const SUCCESSES: [&str; 3] = ["ok", "correct", ""];
/// The header must be within this many rows, since a title may come before it.
const HEADER_WITHIN: usize = 20;

pub(super) fn sweeps(text: &str) -> Result<Vec<Sweep>, String> {
    let no_header = || "it is not JSON, nor a CSV table with a `time_ms` column beside its parameters".to_owned();
    let (separator, (skipped, header)) =
        b",;\t|".iter().find_map(|&separator| Some((separator, header(text, separator)?))).ok_or_else(no_header)?;
    let column = |name: &str| header.iter().position(|other| other == name);
    let time = TIMES.into_iter().find_map(column).ok_or_else(no_header)?;
    let (status, problem) = (column("status"), column("problem"));
    let is_parameter = |name: &str| !TIMES.contains(&name) && !NOT_PARAMETERS.contains(&name);
    // In `trials.csv`, all that follows the parameters is a result.
    let results = column("median_ms").filter(|&first| first + 1 == time && header[time] == SPEEDUP);
    let parameters: Vec<_> =
        (0..results.unwrap_or(header.len())).filter(|&column| is_parameter(&header[column])).collect();

    let rows = || records(text, separator).skip(skipped + 1);
    let decimal_comma = has_decimal_commas(rows().filter_map(|row| Some(row.get(time)?.trim().into())), separator)?;
    let (mut sweeps, mut places) = (Vec::new(), HashMap::new());
    for row in rows() {
        let at_line = |why: String| format!("line {}: {why}", line_of(&row, text));
        if row.len() < header.len() && row.len() <= time.max(parameters.last().copied().unwrap_or(0))
            || row.iter().skip(header.len()).any(|cell| !cell.trim().is_empty())
        {
            return Err(at_line(format!("it has {} cells, and the header has {}", row.len(), header.len())));
        }
        let cell = |column: Option<usize>| column.and_then(|column| row.get(column)).unwrap_or_default().trim();
        let (status, written) = (cell(status).to_lowercase(), cell(Some(time)));
        let measured = match value(written, decimal_comma).number() {
            _ if !SUCCESSES.contains(&status.as_str()) || status.is_empty() && written.is_empty() => None,
            Some(number) if header[time] == SPEEDUP => Some(checked(number).map_err(at_line)?.recip()),
            Some(number) => Some(checked(number).map_err(at_line)?),
            None if written.is_empty() => return Err(at_line(format!("its status is `{status}`, and it has no time"))),
            None => return Err(at_line(format!("`{}` is not a number", written.chars().take(40).collect::<String>()))),
        };
        let place = *places.entry(cell(problem).to_owned()).or_insert_with_key(|problem| {
            let parameters = parameters.iter().map(|&column| header[column].clone()).collect();
            // The title of a problem of a user's kernel lists its sizes.
            let (title, key) = (problem.clone(), problem.parse().unwrap_or_default());
            sweeps.push(Sweep { kernel: None, title, key, times: Source { parameters, rows: Vec::new() } });
            sweeps.len() - 1
        });
        let values = parameters.iter().map(|&column| value(cell(Some(column)), decimal_comma));
        sweeps[place].times.rows.push((values.collect(), measured));
    }
    Ok(sweeps)
}

/// The rows that hold anything. Flexible rows of valid text cannot fail to parse.
fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let reader =
        ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    reader.into_records().flatten().filter(|row| row.iter().any(|cell| !cell.trim().is_empty()))
}

/// The line number of `row`. The CSV reader's own count is one short after a CRLF or an empty line.
fn line_of(row: &StringRecord, text: &str) -> usize {
    let start = row.position().map_or(0, |position| position.byte() as usize);
    let skipped = text.bytes().skip(start).take_while(|byte| b"\r\n".contains(byte)).count();
    1 + text.bytes().take(start + skipped).filter(|&byte| byte == b'\n').count()
}

/// Finds the header, which is the first row that names a time column. Returns its index and its column names.
fn header(text: &str, separator: u8) -> Option<(usize, Vec<String>)> {
    // `Time (ms)` is `time_ms`.
    let name = |cell: &str| {
        let words = cell.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        joined(words.filter(|word| !word.is_empty()), "_").to_lowercase()
    };
    let names = records(text, separator).take(HEADER_WITHIN).map(|row| row.iter().map(name).collect::<Vec<_>>());
    names.enumerate().find(|(_, names)| names.len() > 1 && names.iter().any(|name| TIMES.contains(&name.as_str())))
}

/// Whether `1,5` is one and a half, going by all the `times`. A comma that may group thousands is refused.
fn has_decimal_commas(times: impl Iterator<Item = String>, separator: u8) -> Result<bool, String> {
    let (mut example, mut has_points, mut is_certain) = (None, false, separator == b';');
    for time in times.filter(|time| time.starts_with(|letter: char| letter.is_ascii_digit())) {
        has_points |= time.contains('.');
        if let Some((_, digits)) = time.rsplit_once(',') {
            is_certain |= digits.len() != 3;
            example.get_or_insert(time);
        }
    }
    match example {
        Some(_) if has_points => {
            Err("its times have both points and commas; use one decimal mark and no thousands separators".into())
        }
        Some(time) if !is_certain => {
            Err(format!("the time `{time}` is ambiguous; use one decimal mark and no thousands separators"))
        }
        example => Ok(example.is_some() || separator == b';' && !has_points),
    }
}

/// `16.0` is 16, since a spreadsheet may add decimals to any number.
pub(super) fn value(cell: &str, decimal_comma: bool) -> Value {
    let with_point = if decimal_comma { cell.replace(',', ".") } else { cell.into() };
    match (cell.parse(), with_point.parse::<f64>(), cell.to_lowercase().parse()) {
        (Ok(whole), ..) => Value::Int(whole),
        (_, Ok(real), _) if real == real as i64 as f64 => Value::Int(real as i64),
        (_, Ok(real), _) if real.is_finite() => Value::Float(real),
        (.., Ok(switch)) => Value::Bool(switch),
        _ => cell.into(),
    }
}
