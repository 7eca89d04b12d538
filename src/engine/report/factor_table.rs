//! What each factor of an experiment does to each metric.

use super::experiment::Finding;
use super::grouped;
use super::objective::quantity;
use super::page::Page;
use crate::base::config::Value;
use crate::base::text::markdown;
use crate::engine::journal::ProblemInfo;
use crate::engine::stats::mean;

impl Page {
    /// A row for each value of each factor. The named variants count as one more factor.
    pub(super) fn factor_table(&mut self, info: &ProblemInfo, findings: &[Finding]) {
        let (names, mut rows) = (info.objective.reported(), Vec::new());
        let mut add = |factor: &str, value: &dyn Fn(&Finding) -> Option<String>| {
            let measured = findings.iter().filter(|finding| !finding.metrics.is_empty() && value(finding).is_some());
            let groups = grouped(measured, |finding| value(finding).unwrap_or_default());
            for (value, cases) in groups.iter().filter(|_| groups.len() > 1) {
                let average = |&name: &&str| {
                    quantity(
                        name,
                        mean(&cases.iter().filter_map(|case| case.metrics.get(name).copied()).collect::<Vec<_>>()),
                    )
                };
                let labels = [markdown(factor), markdown(value), cases.len().to_string()];
                rows.push(labels.into_iter().chain(names.iter().map(average)).collect::<Vec<_>>());
            }
        };
        add("variant", &|finding| Some(finding.case.variant.clone()));
        for factor in &info.parameters {
            add(&factor.name, &|finding| finding.case.levels.get(&factor.name).map(Value::to_string));
        }
        if info.objective.is_metered() && !rows.is_empty() {
            self.say(
                "This is what each factor does to each metric. A figure is the mean over the cases that have that value. Where \
                 two values have different numbers of cases, the other factors may explain some of the difference.",
            );
            self.grid(["Factor", "Value", "Cases"].iter().chain(&names).map(|title| markdown(title)).collect(), rows);
        }
    }
}
