//! A constraint with one configuration's values written into it.

use super::token::{Kind, tokenize};
use super::{Bounds, Expression, OPEN, Object, Steps, Variables};
use crate::base::config::{Config, Value};
use crate::base::range::{Axis, Range};

const MAX_STEPS: u64 = 100_000;

/// Whether the expression `text` uses any of the `names`.
pub(crate) fn mentions(text: &str, names: &[&str]) -> bool {
    tokenize(text).is_ok_and(|tokens| tokens.iter().any(|token| names.contains(&token.text)))
}

/// What the `constraints` ask of the sizes in `range`, so that `config` meets them. `known` has all other names.
/// A constraint is left out if it is sure to hold, or if it uses a parameter that `config` lacks.
pub(crate) fn constraints_on_sizes(
    constraints: &[String],
    config: &Config,
    known: &Variables,
    range: &Range,
) -> Vec<String> {
    let (names, values, point) = (range.names(), vec![Vec::new(); range.0.len()], vec![OPEN; range.0.len()]);
    let bounds = |axis: &Axis| {
        let [low, next, high] = [axis.low, axis.low + 1, axis.high].map(|size| Bounds::of(&Object::Int(size)));
        low?.union(next?)?.union(high?)
    };
    let bounds: Vec<_> = range.0.iter().map(bounds).collect();
    let may_fail = |text: &String| {
        Expression::compile(text, known, &names).is_ok_and(|expression| {
            let truth = expression.evaluate_partial(&values, &point, &bounds, &mut Steps::up_to(MAX_STEPS));
            !expression.mentions().is_empty() && truth != Some(true)
        })
    };
    let substituted = constraints.iter().filter_map(|text| substituted(text, config));
    substituted.filter(|text| !constraints.contains(text) && may_fail(text)).collect()
}

fn substituted(text: &str, config: &Config) -> Option<String> {
    let mut result = text.to_owned();
    for token in tokenize(text).ok()?.iter().rev().filter(|token| matches!(token.kind, Kind::Name)) {
        let literal = match config.get(token.text) {
            None => continue,
            Some(Value::Bool(switch)) => if *switch { "True" } else { "False" }.into(),
            Some(value) if value.literal().starts_with('-') => format!("({value})"),
            Some(value) => value.literal(),
        };
        result.replace_range(token.span.clone(), &literal);
    }
    Some(result)
}

#[test]
fn only_what_limits_the_sizes_is_kept() {
    let constraints = [
        "n % tile == 0",
        "n % step == 0",
        "tile <= n",
        "tile < 99",
        "n != 7",
        "n > other",
        "on or way == 'a' and n > low ** 4",
    ];
    let config = Config::from([("tile", 16), ("step", 1), ("low", -3)]).with("on", false).with("way", "a");
    let range = Range(vec![Axis { name: "n".into(), low: 16, high: 1 << 30 }]);
    assert_eq!(
        constraints_on_sizes(&constraints.map(String::from), &config, &Variables::default(), &range),
        ["n % 16 == 0", "False or \"a\" == 'a' and n > (-3) ** 4"]
    );
}
