//! Results go to standard output, and everything else to standard error. A closed pipe is no panic.

use std::io::{ErrorKind, Write};

use crate::base::error::{Error, Result};
use crate::base::text::printable;

/// What a command has to say, to a person and to a script.
pub(super) struct Output {
    pub text: String,
    pub json: serde_json::Value,
    pub status: u8,
}

impl Output {
    pub(super) fn new(text: String, json: serde_json::Value) -> Self {
        Self::verbatim(printable(&text), json)
    }

    /// For text that a program will read, whose values must not be changed.
    pub(super) fn verbatim(text: String, json: serde_json::Value) -> Self {
        Self { text, json, status: 0 }
    }

    pub(super) fn nothing(status: u8) -> Self {
        Self { text: String::new(), json: serde_json::Value::Null, status }
    }

    /// Prints the output, and returns the exit status.
    pub(super) fn print(self, as_json: bool) -> Result<u8> {
        if self.json.is_null() {
            return Ok(self.status);
        }
        let text = if as_json { self.json.to_string() } else { self.text };
        match writeln!(std::io::stdout(), "{text}") {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::failed(format!("cannot print the result: {error}")))
            }
            _ => Ok(self.status),
        }
    }
}

pub(super) fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(message));
}
