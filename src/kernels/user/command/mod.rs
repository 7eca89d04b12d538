//! `[command]`: a kernel that is a program. Every run's answer is checked, outside its time.

mod answer_file;
pub(super) mod timing;

use std::path::{Path, PathBuf};
use std::time::Duration;

use answer_file::Reserved;
use regex_lite::{Regex, RegexBuilder};
use timing::Lingering;

use super::file::{COMMON_KEYS, KernelFile};
use super::launch::{describe_failure, launch};
use super::recipe::{Recipe, Target};
use super::step::{Invocation, Step};
use crate::base::config::Config;
use crate::base::document::Item;
use crate::base::encoding;
use crate::base::error::Result;
use crate::engine::measure::answer::{Tolerance, is_all_zeros};
use crate::engine::measure::child::{Finished, Strays};
use crate::engine::measure::strict::{Dump, ROUNDING, Strictness};
use crate::engine::measure::{Doubt, ERROR, Failure, Harness, Kernel, Metrics, Status, TIME};
use crate::engine::space::{Scope, Template};

pub(super) const KEYS: [&str; 5] = ["run", "inputs", "metric", "answer", "answer_file"];
const MAX_ANSWER_BYTES: u64 = 1 << 30;
const NPY: &[u8] = b"\x93NUMPY";

pub(super) struct Command {
    pub run: Step,
    pub metric: Option<Regex>,
    /// The patterns of `[metrics]`, by name.
    metrics: Vec<(String, Regex)>,
    pub answer: Option<Answer>,
    /// Files of which each run gets a fresh copy in `{out}`.
    inputs: Vec<PathBuf>,
}

pub(super) enum Answer {
    Printed(Regex),
    File(Template),
}

impl Target for Command {
    fn read(file: &KernelFile, scope: Scope) -> Result<Self> {
        let (table, folder) = (file.target()?, file.folder());
        table.check_keys(&[&KEYS[..], &COMMON_KEYS].concat())?;
        let run = Step::read(table.require("run")?, table.get("env"), scope, folder)?;
        let answer = match (table.get("answer"), table.get("answer_file")) {
            (Some(_), Some(file)) => return Err(file.error("give `answer` or `answer_file`, not both")),
            (Some(printed), None) => Some(Answer::Printed(pattern(printed)?)),
            (None, Some(file)) => Some(Answer::File(Template::new(file, scope)?)),
            (None, None) => None,
        };
        let mut names = std::collections::HashSet::new();
        let input = |item: &Item| match folder.join(item.text()?) {
            path if !path.is_file() => Err(item.error("there is no such file")),
            path if names.insert(path.file_name().map(ToOwned::to_owned)) => Ok(path),
            _ => Err(item.error("another input has this name, and one copy in {out} would replace the other")),
        };
        let inputs = table.items_of("inputs").iter().map(input).collect::<Result<_>>()?;
        let (mut metric, mut metrics) = (table.optional("metric", pattern)?, Vec::new());
        for (key, item) in file.root.entries_of("metrics")? {
            if key.text != TIME {
                metrics.push((key.text.clone(), pattern(item)?));
            } else if metric.replace(pattern(item)?).is_some() {
                return Err(item.error("`metric` in [command] gives the time too; keep one of them"));
            }
        }
        Ok(Self { run, metric, metrics, answer, inputs })
    }

    fn has_answer(&self) -> bool {
        self.answer.is_some()
    }

    fn compares_with_default(&self) -> bool {
        self.answer.is_some()
    }
}

impl Command {
    /// Refuses, before anything runs, an answer file that is the user's own.
    pub(super) fn check_answer_file(&self, file: &KernelFile, default: &Config) -> Result<()> {
        let (Some(Answer::File(path)), Some(item)) = (&self.answer, file.target()?.get("answer_file")) else {
            return Ok(());
        };
        answer_file::check_free(&file.folder().join(path.text(default)?)).map_err(|why| item.error(why))
    }
}

fn pattern(item: &Item) -> Result<Regex> {
    let built = RegexBuilder::new(item.text()?).multi_line(true).crlf(true).build();
    built.map_err(|error| item.error(format!("this is not a regular expression: {error}")))
}

/// The text of each group in each match, or of each whole match if there are no groups. Standard output is tried first.
fn matches<'a>(pattern: &Regex, streams: &'a [String; 2]) -> Vec<&'a str> {
    let groups = |stream: &'a String| {
        let all = pattern
            .captures_iter(stream)
            .flat_map(|found| found.iter().skip(usize::from(found.len() > 1)).flatten().collect::<Vec<_>>());
        all.map(|group| group.as_str()).collect::<Vec<_>>()
    };
    streams.iter().map(groups).find(|found| !found.is_empty()).unwrap_or_default()
}

/// The last match of a metric's `pattern`. The error is the end of a sentence about the command.
fn printed_number(name: &str, pattern: &Regex, finished: &Finished) -> Result<f64, String> {
    let text = matches(pattern, &finished.streams).pop();
    let text =
        text.ok_or_else(|| format!("printed nothing that matches `{pattern}`, the pattern of the metric `{name}`"))?;
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    let hint = if pattern.captures_len() == 1 { "; put parentheses around the number in the pattern" } else { "" };
    number.ok_or_else(|| format!("gave `{text}` for the metric `{name}`, with the pattern `{pattern}`; that is not a finite number such as 1.5{hint}"))
}

pub(super) struct CommandHarness {
    recipe: Recipe<Command>,
    /// Where the right answer is kept for all of the run's workers.
    reference: PathBuf,
    /// The contents of `reference`, once they have been read.
    expected: Option<Vec<u8>>,
    /// The answer of the last run that gave one.
    actual: Option<Vec<u8>>,
    /// The metrics of the last run, or why it gave none.
    metrics: Result<Metrics, Failure>,
    lingering: Lingering,
}

pub(super) struct CommandVariant {
    invocation: Invocation,
    answer_file: Option<PathBuf>,
    out: PathBuf,
    is_default: bool,
}

impl CommandHarness {
    pub(super) fn new(recipe: Recipe<Command>) -> Self {
        let reference = recipe.answer_path();
        let lingering = Lingering::new(reference.with_extension("max_wait"));
        Self { recipe, reference, expected: None, actual: None, metrics: Ok(Metrics::new()), lingering }
    }

    /// A harness that ignores the metric, because a tiny problem may report a time of zero.
    pub(super) fn untimed(mut recipe: Recipe<Command>) -> Self {
        recipe.target.metric = None;
        Self::new(recipe)
    }

    /// Runs the command and returns its answer. The answer file is deleted when the `Reserved` is dropped.
    fn execute<'a>(
        &mut self,
        variant: &'a CommandVariant,
    ) -> Result<(Finished, Vec<u8>, Option<Reserved<'a>>), Failure> {
        let reserved = variant.answer_file.as_ref().map(|path| Reserved::new(path, &variant.out));
        let reserved = reserved.transpose().map_err(Failure::crashed)?;
        for input in &self.recipe.target.inputs {
            let copy = variant.out.join(input.file_name().unwrap_or_default());
            let _ = std::fs::remove_file(&copy);
            std::fs::copy(input, copy)
                .map_err(|error| Failure::crashed(format!("cannot copy {}: {error}", input.display())))?;
        }
        let strays = Strays::EndAfter(self.lingering.max_wait());
        let mut finished = launch(&variant.invocation, self.recipe.timeout, Status::Crashed, strays)?;
        if variant.is_default {
            self.lingering.learn(&mut finished, self.recipe.target.metric.is_some());
        }
        let missing = |what: String| Failure::wrong(describe_failure(&variant.invocation, &what, &finished.streams));
        let answer = match (&self.recipe.target.answer, &variant.answer_file) {
            (_, Some(path)) => {
                read(path).map_err(|error| missing(format!("left no answer in {}: {error}", path.display())))?
            }
            (Some(Answer::Printed(pattern)), _) => match &matches(pattern, &finished.streams)[..] {
                [] => return Err(missing(format!("printed no answer that matches `{pattern}`"))),
                [_, _, ..] if finished.is_cut => {
                    return Err(missing("printed too much for all of its answer to be kept; use `answer_file`".into()));
                }
                found => found.join("\n").into(),
            },
            _ => Vec::new(),
        };
        Ok((finished, answer, reserved))
    }

    /// Loads the right answer. If no worker has stored it yet, this runs the default to get it.
    fn expect(&mut self) -> Result<(), Failure> {
        if self.recipe.target.answer.is_none() || self.expected.is_some() {
            return Ok(());
        }
        if let Ok(answer) = std::fs::read(&self.reference) {
            self.expected = Some(answer);
            return Ok(());
        }
        let default = self.build(&self.recipe.default.clone())?;
        let (_, answer, _) = self.execute(&default)?;
        crate::base::files::replace(&self.reference, self.expected.insert(answer)).map_err(Failure::crashed)
    }

    /// The error is the end of a sentence about the answer.
    fn compare(&self, answer: &[u8], file: Option<&Path>) -> Result<(), String> {
        let Some(expected) = &self.expected else { return Ok(()) };
        if let Some(file) = file.filter(|_| expected.starts_with(NPY)) {
            return self.recipe.tolerance.compare_files(file, &self.reference);
        }
        // What was printed is text already.
        if file.is_none() || encoding::text("", expected).is_ok() {
            return self.recipe.tolerance.compare_text(&encoding::lossy(answer), &encoding::lossy(expected));
        }
        match answer.iter().zip(expected).take_while(|(a, b)| a == b).count() {
            _ if answer == expected => Ok(()),
            same => Err(format!("differs from byte {same} on; it is not Unicode text or .npy, so it must be equal")),
        }
    }
}

impl Kernel for CommandHarness {
    type Variant = CommandVariant;

    fn build(&mut self, config: &Config) -> Result<CommandVariant, Failure> {
        let out = self.recipe.builds.built(config)?;
        let invocation = self.recipe.target.run.expand(config, &out).map_err(Failure::build)?;
        let invocation = Invocation { is_metered: self.recipe.objective.is_metered(), ..invocation };
        let answer_file = match &self.recipe.target.answer {
            Some(Answer::File(path)) => {
                Some(invocation.folder.join(path.expand(config, &out).map_err(Failure::build)?))
            }
            _ => None,
        };
        Ok(CommandVariant { invocation, answer_file, out, is_default: *config == self.recipe.default })
    }

    fn poison(&mut self) {}

    fn run(&mut self, variant: &CommandVariant) -> Result<Option<Duration>, Failure> {
        self.expect()?;
        let (finished, answer, _reserved) = self.execute(variant)?;
        let failure = |(status, what): (Status, String)| {
            Failure::new(status, describe_failure(&variant.invocation, &what, &finished.streams))
        };
        let compared = self.compare(&answer, variant.answer_file.as_deref());
        let free = finished.usage.clone().into_iter().chain(self.take_error().map(|error| (ERROR.into(), error)));
        let own = self.recipe.target.metrics.iter().map(|(name, pattern)| {
            Ok((name.clone(), printed_number(name, pattern, &finished).map_err(|what| failure((Status::Wrong, what)))?))
        });
        self.metrics = free.map(Ok).chain(own).collect();
        self.actual = Some(answer);
        compared.map_err(|fault| failure((Status::Wrong, format!("gave an answer that {fault}"))))?;
        timing::of(&finished, self.recipe.target.metric.as_ref()).map(Some).map_err(failure)
    }

    fn check(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    fn check_elsewhere(&mut self, config: &Config) -> Result<(), Failure> {
        self.recipe.check_elsewhere(config, |recipe| Ok(Self::untimed(recipe)))
    }
}

impl Harness for CommandHarness {
    const WARMS_UP: bool = false;

    fn compile(&mut self, configs: &[Config], timeout: Option<Duration>) -> Result<(), Failure> {
        self.recipe.compile(configs, timeout)
    }

    fn metrics(&mut self) -> Result<Metrics, Failure> {
        self.metrics.clone()
    }

    fn tolerance(&mut self) -> Option<&mut Tolerance> {
        Some(&mut self.recipe.tolerance)
    }

    fn doubt(&mut self) -> Option<Doubt> {
        let is_unwaited = self.lingering.max_wait().is_zero() && self.recipe.target.metric.is_none();
        let zeros = is_all_zeros(self.expected.as_ref()?, &self.reference).then_some(Doubt::Zeros);
        zeros.or(is_unwaited.then_some(Doubt::Strays))
    }

    /// The harness cannot control a command's memory or threads, so it only runs the command repeatedly.
    fn verify_strictly(&mut self, config: &Config, Strictness { runs, same_bits }: Strictness) -> Result<(), Failure> {
        let variant = self.build(config)?;
        self.actual = None;
        self.run(&variant)?;
        let first = self.actual.clone();
        for run in 2..=runs {
            self.run(&variant).map_err(|failure| failure.within(format!("run {run}")))?;
            if same_bits && self.actual != first {
                let invocation = &variant.invocation;
                return Err(Failure::wrong(format!(
                    "run {run}: the answer is not that of run 1; {ROUNDING}\n$ {invocation}"
                )));
            }
        }
        Ok(())
    }

    fn dump(&mut self, dump: &mut Dump) -> Result<()> {
        let _ = self.expect();
        for (name, answer) in [("expected", &self.expected), ("actual", &self.actual)] {
            if let Some(answer) = answer.as_ref().filter(|_| self.recipe.target.answer.is_some()) {
                dump.bytes(name, if answer.starts_with(NPY) { "npy" } else { "txt" }, answer)?;
            }
        }
        Ok(())
    }
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_ANSWER_BYTES {
        return Err(std::io::Error::other(format!("it is not a plain file of at most {} GiB", MAX_ANSWER_BYTES >> 30)));
    }
    std::fs::read(path)
}
