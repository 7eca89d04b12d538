//! Reading a journal, also one that a kill tore or that another program saved again.

use std::fmt::Display;
use std::path::Path;

#[cfg(feature = "cli")]
use super::FILE_NAME;
use super::history::seconds;
use super::{FORMAT, Header, History, VERSION};
use crate::base::encoding;
use crate::base::error::{Error, Result};
#[cfg(feature = "cli")]
use crate::base::files::check_plain;
use crate::base::files::check_version;
use crate::engine::objective::MAX_GOALS;

/// The run recorded in `folder`, which may still be going on.
#[cfg(feature = "cli")]
pub(crate) fn read(folder: &Path) -> Result<History> {
    let path = folder.join(FILE_NAME);
    let bytes = check_plain(&path).and_then(|()| std::fs::read(&path));
    let bytes = bytes.map_err(|error| Error::input(format!("cannot read {}: {error}", path.display())))?;
    parse(&path, &bytes).map(|(history, _)| history)
}

/// What every journal starts with. The version comes next.
pub(super) fn opening() -> String {
    format!("{{\"format\":\"{FORMAT}\",\"version\":")
}

/// Whether there is nothing, or only the torn start of a header.
pub(super) fn is_unbegun(bytes: &[u8]) -> bool {
    bytes.iter().zip(opening().as_bytes()).all(|(found, expected)| found == expected)
        && !bytes.contains(&b'\n')
        && serde_json::from_slice::<serde_json::Value>(bytes).is_err_and(|error| error.is_eof())
}

/// The history, and the length in UTF-8 of the torn last line that it leaves out, which may be zero.
pub(crate) fn parse(path: &Path, bytes: &[u8]) -> Result<(History, usize)> {
    let refused = |why: &dyn Display| Error::input(format!("{} {why}", path.display()));
    if is_unbegun(bytes) {
        return Err(refused(&"is of a run that was stopped before it began; start it again with --resume"));
    }
    let damaged = |number: usize, why: &dyn Display| refused(&format!("line {number} is damaged: {why}"));
    // A kill can tear the last line inside a character. Every whole line ends in ASCII.
    let torn_character = bytes.iter().rev().take_while(|byte| !byte.is_ascii()).count();
    let text = encoding::strict(&path.display().to_string(), &bytes[..bytes.len() - torn_character])?;
    let mut lines = text.split_inclusive('\n').zip(1..).filter(|(line, _)| !line.trim_ascii().is_empty()).peekable();

    let (line, number) = lines.next().unwrap_or_default();
    let first: serde_json::Value = serde_json::from_str(line).unwrap_or_default();
    if first["format"] != FORMAT {
        return Err(refused(
            &"is not a journal: its first line is not a whole header, in JSON and ended by LF or CRLF",
        ));
    }
    check_version(&first, VERSION).map_err(|why| refused(&why))?;
    let header: Header = serde_json::from_str(line).map_err(|error| damaged(number, &error))?;
    seconds(header.budget_s).map_err(|why| damaged(number, &why))?;
    if header.problems.iter().any(|info| !(1..=MAX_GOALS).contains(&info.objective.goals.len())) {
        return Err(damaged(number, &"an objective has no goal, or too many"));
    }

    let mut history = History::new(header);
    while let Some((line, number)) = lines.next() {
        match serde_json::from_str(line.trim_ascii()) {
            Ok(parsed) => history.apply(parsed).map_err(|why| damaged(number, &why))?,
            // An editor may have ended the torn line.
            Err(error) if lines.peek().is_none() && (error.is_eof() || !line.ends_with('\n')) => {
                let torn: usize = text.split_inclusive('\n').skip(number - 1).map(str::len).sum();
                return Ok((history, torn + torn_character));
            }
            Err(error) => return Err(damaged(number, &error)),
        }
    }
    Ok((history, torn_character))
}
