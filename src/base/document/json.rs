//! A JSON file as the same tree that a TOML file gives.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::item::{Content, Item};
use super::{Quote, Source};
use crate::base::config::Value;
use crate::base::error::{Error, Result};
use crate::base::python_json::{json_fault, standardised};

/// Nothing that is read lies deeper, and the limit keeps the recursion within the stack.
const MAX_DEPTH: usize = 16;

impl Source {
    /// No TOML file starts with a brace.
    pub(crate) fn is_json(&self) -> bool {
        self.text.trim_start().starts_with('{')
    }

    /// The file's top-level object. A key whose value is `null` counts as absent. `what` names the format in an error.
    pub(crate) fn parse_json(self, what: &str) -> Result<Item> {
        let source = Arc::new(Self { text: standardised(&self.text).into(), ..self });
        let root = serde_json::from_str(&source.text).map_err(|error| {
            Error::input(format!("{} is not {what}: {}", source.origin, json_fault(&source.text, &error)))
        })?;
        Ok(item(&source, root, 0))
    }
}

/// A value that cannot be used is an error only if something reads it.
fn item(source: &Arc<Source>, raw: &RawValue, depth: usize) -> Item {
    let text = raw.get();
    // A raw value is a slice of the file's text, so its address gives its place.
    let start = text.as_ptr().addr() - source.text.as_ptr().addr();
    let inner = |raw| item(source, raw, depth + 1);
    let content = if depth > MAX_DEPTH {
        Content::Other("deeply nested value")
    } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        Content::Array(items.into_iter().map(inner).collect())
    } else if let Ok(entries) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
        let present = entries.into_iter().filter(|(_, raw)| raw.get() != "null").map(|(key, raw)| (key, inner(raw)));
        Content::Table(present.map(|(text, item)| (Quote { text, span: item.span.clone() }, item)).collect())
    } else {
        let is_whole = text.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit());
        match serde_json::from_str(text) {
            Ok(Value::Float(_)) if is_whole => Content::Other("number, which does not fit in a 64-bit integer"),
            Ok(value) => Content::Value(value),
            Err(_) => Content::Other("null, or number that is not finite"),
        }
    };
    Item { source: source.clone(), span: start..start + text.len(), content }
}
