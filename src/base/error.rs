//! The crate's one error type.

use std::fmt::{self, Display};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused or failed. Its message names the cause, for people; its wording may change.
///
/// ```
/// let error = autotune::dot(&[1.0], &[1.0, 2.0]).unwrap_err();
/// assert_eq!(error.kind(), autotune::ErrorKind::BadInput);
/// eprintln!("error: {error}");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// Whether an [`Error`] was caused by the input or by the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or a file was not acceptable, and nothing was done.
    BadInput,
    /// The input was fine, but the work could not be finished.
    Failed,
}

impl Error {
    pub(crate) fn input(message: impl Display) -> Self {
        Self { kind: ErrorKind::BadInput, message: message.to_string() }
    }

    pub(crate) fn failed(message: impl Display) -> Self {
        Self { kind: ErrorKind::Failed, message: message.to_string() }
    }

    /// Whether the input or the work was at fault.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// The hint that follows an unknown name: the closest known name, or else a list of all known names.
pub(crate) fn suggestion<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let unknown = unknown.to_lowercase();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&unknown, &name.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(name) if likeness(name) >= 0.6 => format!("did you mean `{name}`?"),
        Some(_) => format!("expected one of {}", known.join(", ")),
        None => "none is defined".into(),
    }
}

/// The message for a `name` that is not among the `known`.
pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    // Finding the likely name takes time and memory in proportion to both lengths.
    let name: String = name.chars().take(80).collect();
    format!("unknown {what} `{name}`; {}", suggestion(&name, known))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_miss_gets_the_likely_name_and_a_far_one_the_list() {
        assert_eq!(suggestion("unrol", ["block", "unroll"]), "did you mean `unroll`?");
        assert_eq!(suggestion("colour", ["block", "unroll"]), "expected one of block, unroll");
    }
}
