//! The problems that lists of sizes give.

use crate::base::config::{Config, Value};
use crate::base::error::{Error, Result};

pub(crate) const MAX_PROBLEMS: usize = 1000;

/// Every combination of the listed values, each once. The smallest come first, so that they can seed the others.
pub(crate) fn combinations(lists: &[(String, Vec<Value>)]) -> Result<Vec<Config>> {
    let mut problems = vec![Config::default()];
    for (name, listed) in lists {
        let mut seen = std::collections::HashSet::new();
        let values: Vec<&Value> = listed.iter().filter(|value| seen.insert(*value)).collect();
        if values.is_empty() {
            return Err(Error::input(format!("the list of `{name}` is empty; give it at least one value")));
        } else if listed.len().max(problems.len() * values.len()) > MAX_PROBLEMS {
            return Err(Error::input(format!(
                "the list of `{name}` brings the number of problems above {MAX_PROBLEMS}; use a range"
            )));
        }
        let with_each = |problem: &Config| {
            values.iter().map(|&value| problem.clone().with(name, value.clone())).collect::<Vec<_>>()
        };
        problems = problems.iter().flat_map(with_each).collect();
    }
    problems.sort_by(|a, b| a.volume().total_cmp(&b.volume()));
    Ok(problems)
}
