//! A file's text, kept so that a mistake can be shown where it was made.

use std::fmt::Display;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::expression::Fault;
use crate::error::{Error, suggestion};

pub(super) type Span = Range<usize>;

#[derive(Clone, Debug)]
pub(super) struct Source {
    pub origin: String,
    pub text: String,
}

/// A string from the file, and where it stands, quotes included.
#[derive(Clone, Debug)]
pub(super) struct Quote {
    pub text: String,
    pub span: Span,
}

impl Source {
    pub(super) fn error(&self, span: &Span, message: impl Display) -> Error {
        let snippet = Snippet::source(&self.text).path(&self.origin);
        let title = Level::ERROR.no_name().primary_title(message.to_string());
        let report = [title.element(snippet.annotation(AnnotationKind::Primary.span(span.clone())))];
        Error::input(Renderer::plain().render(&report))
    }

    /// Points inside the expression, unless escapes make its text differ from the file's.
    pub(super) fn fault(&self, expression: &Quote, fault: &Fault) -> Error {
        let start = self.text[expression.span.clone()].find(&expression.text).map(|at| expression.span.start + at);
        let span = start.map_or(expression.span.clone(), |start| start + fault.span.start..start + fault.span.end);
        self.error(&span, &fault.cause)
    }
}

/// The message for a `name` that is not among the `known`.
pub(super) fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    // Finding the likely name takes time and memory in proportion to both lengths.
    let name: String = name.chars().take(80).collect();
    format!("unknown {what} `{name}`; {}", suggestion(&name, known))
}
