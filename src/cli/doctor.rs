//! `autotune doctor`.

use std::path::Path;

use serde_json::json;

use super::FAILED;
use super::output::Output;
use crate::base::text::count;
use crate::commands::doctor::{Finding, examine};

pub(super) fn execute(cache: Option<&Path>) -> Output {
    let (mut lines, mut checks, mut failed, mut warnings) = (Vec::new(), Vec::new(), false, 0);
    for (name, finding) in examine(cache) {
        let status = finding.status();
        let Finding { summary, problems, facts, .. } = &finding;
        lines.push(format!("{status:7}  {name:9}  {summary}"));
        lines.extend(problems.iter().map(|problem| format!("{:20}- {problem}", "")));
        checks
            .push(json!({ "name": name, "status": status, "summary": summary, "warnings": problems, "facts": facts }));
        (failed, warnings) = (failed || finding.failed, warnings + u64::from(!problems.is_empty()));
    }
    lines.push(match warnings {
        _ if failed => "\nThis installation does not work as it should.".into(),
        0 => "\nThis installation works.".into(),
        number => format!("\nThis installation works, with {}.", count(number, "warning")),
    });
    let output = Output::new(lines.join("\n"), json!({ "ok": !failed, "checks": checks }));
    Output { status: if failed { FAILED } else { 0 }, ..output }
}
