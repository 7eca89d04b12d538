//! The error for text in `[problem]`, such as `n = "72*1024"`, that an expression uses as a number.

use crate::base::config::Value;
use crate::base::document::{Quote, Source};
use crate::base::error::Error;
use crate::base::expression::{Expression, Fault, Steps, Variables};
use crate::base::typed;

const MAX_STEPS: u64 = 1000;

/// `error`, which is about `expression`, after the line of `[problem]` whose text caused it, if one did. Without a
/// `fault`, the trouble is that the expression's value is text.
pub(super) fn explain(
    error: Error,
    source: &Source,
    (quote, expression): (&Quote, &Expression),
    fault: Option<&Fault>,
) -> Error {
    let declaration = || {
        let (span, text) = expression.text_behind(fault)?;
        let name = quote.text.get(span)?.trim_matches(['(', ')', ' ']);
        // Expressions know only the values of their variables, so read the file again to find the line.
        let root = source.clone().parse().ok()?;
        let size = root.get("problem")?.get(name)?;
        let item = size.items().iter().find(|item| item.as_text() == Some(text)).unwrap_or(size);
        let number = number_in(text).map_or("a number".into(), |number| number.to_string());
        Some(item.error(format!("`{name}` is text, but is used as a number; write {number} here, without quotes")))
    };
    declaration().map_or(error.clone(), |declaration| Error::input(format!("{declaration}\n{error}")))
}

/// The number that `text` was probably meant to be.
fn number_in(text: &str) -> Option<Value> {
    typed::whole(text).map(Value::Int).ok().or_else(|| {
        let expression = Expression::compile(text, &Variables::default(), &[]).ok()?;
        let value = expression.evaluate(&[], &[], &mut Steps::up_to(MAX_STEPS)).ok()?.to_value();
        value.filter(|value| value.number().is_some())
    })
}
