//! The text of a user's file, and errors that point at the place of a mistake in it.

#[cfg(feature = "cli")]
mod item;
#[cfg(feature = "cli")]
mod json;

use std::fmt::Display;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
#[cfg(feature = "cli")]
pub(crate) use item::Item;
use serde::{Deserialize, Serialize};

use crate::base::encoding;
pub(crate) use crate::base::error::unknown;
use crate::base::error::{Error, Result};

const MAX_MIB: u64 = 1;
pub(crate) type Span = Range<usize>;

/// The span of a value that came from a program, and so has no place in a file.
pub(crate) const NOWHERE: Span = usize::MAX..usize::MAX;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    /// The name shown in errors.
    pub origin: String,
    pub text: String,
}

/// A string from the file with its span, which includes the quotes.
#[derive(Clone, Debug)]
pub(crate) struct Quote {
    pub text: String,
    pub span: Span,
}

impl Source {
    pub(crate) fn new(origin: &str, text: &str) -> Result<Self> {
        encoding::read(origin, Ok(text.as_bytes()), MAX_MIB)?;
        Ok(Self { origin: origin.into(), text: text.into() })
    }

    pub(crate) fn error(&self, span: &Span, message: impl Display) -> Error {
        if *span == NOWHERE {
            return Error::input(message);
        }
        let snippet = Snippet::source(&self.text).path(&self.origin);
        let title = Level::ERROR.no_name().primary_title(message.to_string());
        let report = [title.element(snippet.annotation(AnnotationKind::Primary.span(span.clone())))];
        Error::input(Renderer::plain().render(&report))
    }
}
