//! The sizes that a kernel file declares in `[problem]` and `[range]`.

use std::mem::discriminant;

use super::file::KernelFile;
use crate::base::config::{Config, Value};
use crate::base::document::{Item, Quote};
use crate::base::error::Result;
use crate::base::expression::{Condition, constraints_on_sizes, mentions};
use crate::base::range::{Axis, Range};
use crate::engine::kernel::NamedValues;
use crate::engine::run::sizes::combinations;
use crate::engine::space::variables;
use crate::runtime::machine::Allowance;

/// The values of each size of `[problem]`. A single value is a list of one.
pub(super) fn lists(root: &Item) -> Result<Vec<(String, Vec<Value>)>> {
    let mut lists = Vec::new();
    for (key, list) in root.entries_of("problem")? {
        let values: Vec<Value> = list.items().iter().map(Item::size_or_text).collect::<Result<_>>()?;
        if let Some(odd) = values.iter().position(|value| discriminant(value) != discriminant(&values[0])) {
            return Err(list.items()[odd]
                .error(format!("all values of a list must have the type of its first, {}", values[0].literal())));
        }
        lists.push((key.text.clone(), values));
        combinations(&lists).map_err(|why| list.error(why))?;
    }
    Ok(lists)
}

pub(super) fn range(root: &Item) -> Result<Range> {
    let Some(table) = root.get("range") else { return Ok(Range::default()) };
    let axis = |(key, item): &(Quote, Item)| {
        let end = |end: &Item| {
            if let Value::Int(size) = end.size()? { Ok(size) } else { Err(end.expected("a whole number")) }
        };
        let Some([low, high]) = item.as_array() else {
            return Err(item
                .error("a range is its smallest and its largest size, as in [16, 4096]; a list belongs in [problem]"));
        };
        if root.get("problem").is_some_and(|problem| problem.get(&key.text).is_some()) {
            return Err(item.error(format!("`{}` is in [problem] too; remove it there", key.text)));
        }
        let axis = Axis { name: key.text.clone(), low: end(low)?, high: end(high)? };
        axis.check().map_err(|why| item.error(why)).and(Ok(axis))
    };
    let range = Range(table.entries()?.iter().map(axis).collect::<Result<_>>()?);
    range.check().map_err(|why| table.error(why)).and(Ok(range))
}

impl KernelFile {
    /// The names of all sizes, in the order of the file.
    pub(crate) fn size_names(&self) -> Vec<&str> {
        let tables = ["problem", "range"].map(|table| self.root.entries_of(table).unwrap_or_default());
        let mut keys: Vec<&Quote> = tables.into_iter().flatten().map(|(key, _)| key).collect();
        keys.sort_by_key(|key| key.span.start);
        keys.into_iter().map(|key| key.text.as_str()).collect()
    }

    /// Every combination of the lists. The values that are `typed` for a size replace its list or its range.
    pub(super) fn listed_problems(&self, typed: &NamedValues) -> Result<Vec<Config>> {
        let mut lists: Vec<_> = self.lists.iter().filter(|(name, _)| !typed.has(name)).cloned().collect();
        for (name, text) in typed.iter() {
            let value = self.size(name, &text.to_string_lossy())?;
            match lists.iter_mut().find(|(listed, _)| listed == name) {
                Some((_, values)) => values.push(value),
                None => lists.push((name.into(), vec![value])),
            }
        }
        combinations(&lists)
    }

    /// What a stored configuration must meet at any size. If the values of a parameter depend on a size of the range,
    /// it must have one of them. The default must meet its constraints too, or nothing could be verified at that size.
    pub(super) fn constraints(&self, problem: &Config, default: &Config, allowance: &Allowance) -> Vec<String> {
        let (known, axes) = (variables(problem, allowance), self.range.names());
        let varying =
            |table: &str, name: &str| self.root.get(table)?.get(name)?.as_text().filter(|text| mentions(text, &axes));
        let implied = |name: &str| {
            let (values, known) = (varying("parameters", name)?, known.clone().with_all(default));
            // The expression gives a list or one value.
            let holds = |text: &String| Condition::new(std::slice::from_ref(text), &known, &[]).is_some();
            ["in", "=="].map(|relation| format!("{name} {relation} ({values})")).into_iter().find(holds)
        };
        let mut all: Vec<String> =
            self.root.items_of("constraints").iter().filter_map(Item::as_text).map(String::from).collect();
        all.extend(self.parameters().into_iter().filter_map(implied));
        // A default that follows the size is taken to be made to fit.
        let is_given = |name: &str| self.root.get("default").is_some_and(|table| table.get(name).is_some());
        let constant =
            default.only(|name| varying(if is_given(name) { "default" } else { "parameters" }, name).is_none());
        all.extend(constraints_on_sizes(&all, &constant, &known, &self.range));
        all
    }

    /// The problem of a command that is given no sizes. It is a small one if the largest breaks a constraint.
    pub(crate) fn usual_problem(&self) -> Config {
        let allows = |problem: &Config| self.space(problem, &Allowance::current(None)).is_ok();
        let other =
            (!self.range.is_empty() && !allows(&self.problem)).then(|| self.range.start(&self.problem, &allows).ok());
        other.flatten().unwrap_or_else(|| self.problem.clone())
    }
}
