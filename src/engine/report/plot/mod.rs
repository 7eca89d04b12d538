//! The SVG plots. In all of them, blue means faster or better, and orange means slower or worse.

mod canvas;
pub(super) mod factors;
pub(super) mod front;
mod scale;
pub(super) mod search;
pub(super) mod table;

pub(super) use canvas::{Canvas, FASTER, NEUTRAL, SLOWER, WIDTH, series};
pub(super) use scale::{LogScale, Scale};

use crate::base::config::Value;

/// Numbers in rising order, and then the other values in the order given.
pub(super) fn in_order(values: &[Value]) -> Vec<&Value> {
    let mut sorted: Vec<_> = values.iter().collect();
    sorted.sort_by(|a, b| a.number().unwrap_or(f64::INFINITY).total_cmp(&b.number().unwrap_or(f64::INFINITY)));
    sorted
}

#[test]
fn numbers_rise_and_names_keep_their_order() {
    let values = [Value::from(64), "z".into(), 32.into(), "a".into(), 128.into()];
    assert_eq!(crate::base::text::joined(in_order(&values), " "), "32 64 128 z a");
}
