//! Whether two journals are of the same thing. Each function names the first fact in which they differ.

use super::{Header, ProblemInfo, check};
use crate::base::config::Config;

/// Why the `wanted` run cannot resume the `recorded` one, if it cannot.
pub(super) fn difference(recorded: &Header, wanted: &Header) -> Option<String> {
    let role = |header: &Header| {
        let job = if header.experiment.is_some() { "an experiment" } else { "tuning" };
        let shard = header.part.as_ref().map_or("none".into(), |part| part.shard.to_string());
        let joined = header.joined.iter().map(|joined| format!("{} from {}", joined.trials, joined.shard));
        let facts = Config::default().with("job", job).with("shard", shard);
        facts.with("list of merged trials", format!("[{}]", joined.collect::<Vec<_>>().join(", ")))
    };
    difference_of_work(recorded, wanted).or_else(|| first([recorded, wanted].map(role)))
}

/// Why two shards belong to different searches, if they do. Their machines may differ.
#[cfg(feature = "cli")]
pub(crate) fn difference_of_search(a: &Header, b: &Header) -> Option<String> {
    first([a, b].map(|header| subject(header).with("number of shards", header.shard().count())))
}

/// Why the trials of two runs cannot be compared, if they cannot.
pub(crate) fn difference_of_work(a: &Header, b: &Header) -> Option<String> {
    let facts = |header: &Header| {
        let facts = header.machine.fields().overlaid(&subject(header)).with("number of usable CPUs", header.cpus);
        facts.with("isolation", if header.in_process { "none" } else { "workers" })
    };
    let of_problem = |(a, b)| first([a, b].map(space)).or_else(|| change_of_code(a, b));
    first([a, b].map(facts)).or_else(|| a.problems.iter().zip(&b.problems).find_map(of_problem))
}

fn change_of_code(a: &ProblemInfo, b: &ProblemInfo) -> Option<String> {
    let sources = a.provenance.iter().zip(&b.provenance).flat_map(|(a, b)| a.changes(b));
    // A journal of release 0.1 has no digests of Python code.
    let functions = a.code.differing(&b.code).filter(|_| !a.code.is_empty()).map(|name| format!("code of {name}"));
    sources.chain(functions).next().map(|name| format!("its {name} has changed"))
}

fn subject(header: &Header) -> Config {
    let titles = header.problems.iter().map(|problem| problem.title.as_str()).collect::<Vec<_>>().join("; ");
    let facts = Config::from([("kernel", header.kernel.as_str()), ("kernel revision", &header.revision)]);
    facts.with("range", header.range.to_string()).with("problem", titles).with("problem count", header.problems.len())
}

fn space(info: &ProblemInfo) -> Config {
    let listed = info.parameters.iter().map(|parameter| {
        let values: Vec<String> = parameter.values.iter().map(ToString::to_string).collect();
        (format!("parameter {}", parameter.name), format!("[{}]", values.join(", ")))
    });
    let facts = info
        .key
        .clone()
        .with("default", info.default.to_string())
        .with("check", check(info.doubt()))
        .with("objective", format!("[{}]", info.objective))
        .with("list of metrics", format!("{:?}", info.objective.metrics))
        .with("constraint list", format!("{:?}", info.constraints));
    let cases = info.cases.iter().zip(1..).map(|(case, number): (_, usize)| {
        (format!("case {number}"), format!("{} {}", case.variant, case.config).trim().to_owned())
    });
    listed.chain(cases).fold(facts, |facts, (name, values)| facts.with(&name, values))
}

fn first([a, b]: [Config; 2]) -> Option<String> {
    a.differences(&b).into_iter().next().map(|difference| format!("its {difference}"))
}
