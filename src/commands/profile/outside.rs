//! Running the steady-state loop under perf, VTune, cachegrind or any other command.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::cachegrind;
use super::steady::{Gate, STEADY, SteadyLoop};
use super::steps::calls_in;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::text::{joined, shell, shell_words};
use crate::engine::measure::{Capture, child, program};
use crate::engine::report::profile::Outside;

/// How much of the start, and of the end, of a tool's report goes on the page.
const SHOWN_BYTES: usize = 2500;
const PERF_REPORT: &str = "report --stdio --quiet --no-children -g none --percent-limit 2";
/// In a large program, perf takes minutes to find source lines.
const SOURCE_LINES_LIMIT: Duration = Duration::from_secs(10);
const NO_LINES: &str =
    "Source lines were not found in time; `perf annotate` and `perf report --sort srcline` show them.";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Perf,
    Vtune,
    Cachegrind,
    Wrapper,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tool {
    kind: Kind,
    program: String,
    arguments: Vec<String>,
}

/// One variant's run under a tool.
pub(super) struct Run<'a> {
    pub steady_loop: SteadyLoop,
    pub call_ms: f64,
    pub time: Duration,
    pub has_source_lines: bool,
    pub out: &'a Path,
    /// The name of the file or folder that the tool writes in `out`.
    pub file: String,
}

impl Tool {
    /// Parses `--with`: a known tool with any options, or else a wrapper command to run the loop under.
    pub(crate) fn read(text: &str) -> Result<Self> {
        let mut arguments = shell_words(text).map_err(Error::input)?;
        if arguments.is_empty() {
            return Err(Error::input("name perf, vtune, cachegrind or a command"));
        }
        let program = arguments.remove(0);
        let (kind, program) = match &*program {
            "perf" if arguments.first().is_none_or(|first| first.starts_with('-')) => (Kind::Perf, program),
            "vtune" => (Kind::Vtune, program),
            "cachegrind" => (Kind::Cachegrind, "valgrind".into()),
            _ => (Kind::Wrapper, program),
        };
        Ok(Self { kind, program, arguments })
    }

    pub(super) fn name(&self) -> String {
        let program = Path::new(&self.program).file_stem().unwrap_or_default().to_string_lossy();
        if self.kind == Kind::Cachegrind { "cachegrind".into() } else { program.into() }
    }

    /// The extension of the tool's output file. VTune writes a folder, which has none.
    pub(super) fn ending(&self) -> &'static str {
        match self.kind {
            Kind::Perf => ".data",
            Kind::Vtune => "",
            Kind::Cachegrind => ".out",
            Kind::Wrapper => ".txt",
        }
    }

    /// Whether the builds must be kept, because reading the tool's output later needs the code that ran.
    pub(super) fn needs_builds(&self) -> bool {
        self.kind != Kind::Cachegrind
    }

    pub(super) fn check_installed(&self) -> Result<()> {
        if child::locate(self.program.as_ref(), Path::new("")).is_some() {
            return Ok(());
        }
        let remedy = match &*self.program {
            "perf" => {
                "it is for Linux: `apt install linux-perf` on Debian, `linux-tools-generic` on Ubuntu, `dnf install perf` on Fedora"
            }
            "valgrind" => "install it with `apt install valgrind` or `dnf install valgrind`",
            "vtune" => {
                "install Intel VTune Profiler (the package intel-oneapi-vtune), then `source /opt/intel/oneapi/setvars.sh`"
            }
            _ => "install it, or give its path",
        };
        Err(Error::input(format!("`{}` is not on the PATH; {remedy}", self.program)))
    }

    pub(super) fn run(&self, mut run: Run) -> Result<Outside> {
        let folder = tempfile::Builder::new().prefix("autotune-").tempdir().map_err(Error::failed)?;
        let (folder, calls) = (folder.path(), calls_in(run.time, run.call_ms));
        let title = joined([self.name()].iter().chain(&self.arguments).map(|word| shell(word)), " ");
        let kept = &std::path::absolute(run.out.join(&run.file)).map_err(Error::failed)?;
        let text = match self.kind {
            Kind::Cachegrind => {
                let remark =
                    if run.steady_loop.do_without_avx512() { "; isa=avx2, as valgrind has no AVX-512" } else { "" };
                let simulated = cachegrind::run(self, &run, folder)?;
                return Ok(Outside { title, text: simulated.text + remark, ..simulated });
            }
            Kind::Wrapper => {
                let text = self.steady(&[], &run.steady_loop, calls, folder)?;
                files::replace(kept, text.as_bytes())?;
                text
            }
            Kind::Perf => {
                let [control, acknowledgement] = ["control", "ack"].map(|name| folder.join(name));
                let mut mkfifo = Command::new("mkfifo");
                mkfifo.args([&control, &acknowledgement]);
                output(mkfifo, None)?;
                let pipes = format!("--control=fifo:{},{}", control.display(), acknowledgement.display());
                run.steady_loop.gate =
                    Some(Gate::Pipes { control: control.into(), acknowledgement: acknowledgement.into() });
                let options = ["record", "--delay=-1", &pipes, "--no-buildid-cache", "-o"].map(OsString::from);
                self.steady(&[&options[..], &[kept.into()]].concat(), &run.steady_loop, calls, folder)?;
                let report = |fields| {
                    let mut report = Command::new(&self.program);
                    report.args(PERF_REPORT.split(' ')).args(["--fields", fields, "-i"]).arg(kept);
                    report
                };
                let [mut text, _] = output(report("overhead,dso,symbol"), None)?;
                if run.has_source_lines {
                    let lines = output(report("overhead,srcline"), Some(SOURCE_LINES_LIMIT));
                    text += lines.as_ref().map_or(NO_LINES, |[lines, _]| lines);
                }
                text
            }
            Kind::Vtune => {
                run.steady_loop.gate = Some(Gate::Vtune { program: self.program.clone(), result: kept.into() });
                let chooses = self.arguments.iter().any(|word| word.trim_start_matches('-').starts_with("collect"));
                let options = &["-collect", "hotspots", "-start-paused", "-result-dir"][if chooses { 2 } else { 0 }..];
                let options: Vec<_> = options.iter().map(OsString::from).chain([kept.into()]).collect();
                self.steady(&options, &run.steady_loop, calls, folder)?;
                let mut report = Command::new(&self.program);
                report.args(["-report", "summary", "-r"]).arg(kept);
                let [text, _] = output(report, None)?;
                text
            }
        };
        Ok(Outside { title, calls, file: run.file, text: shortened(&text), counts: Vec::new() })
    }

    /// Runs the loop under the tool, with `options` before the user's, and returns all that was printed.
    pub(super) fn steady(
        &self,
        options: &[OsString],
        steady_loop: &SteadyLoop,
        calls: u32,
        folder: &Path,
    ) -> Result<String> {
        let path = folder.join("job.json");
        files::replace(&path, &serde_json::to_vec(steady_loop).map_err(Error::failed)?)?;
        let mut command = Command::new(&self.program);
        command.args(options).args(&self.arguments).args(matches!(self.kind, Kind::Perf | Kind::Vtune).then_some("--"));
        command.args(program::command()).arg(STEADY).arg(path).arg(calls.to_string());
        output(command, None).map(|streams| streams.concat())
    }
}

/// What a command that succeeds prints, on standard output and on standard error.
pub(super) fn output(command: Command, limit: Option<Duration>) -> Result<[String; 2]> {
    let name = command.get_program().to_string_lossy().into_owned();
    let finished = child::run(command, child::Options { limit, ..Default::default() })
        .map_err(|error| Error::failed(format!("`{name}` could not start: {error}")))?;
    match finished.status {
        Some(status) if status.success() => Ok(finished.streams),
        Some(status) => {
            Err(Error::failed(format!("`{name}` ended with {status}\n{}", shortened(&finished.streams.concat()))))
        }
        None => Err(Error::failed(format!("`{name}` did not end in time"))),
    }
}

fn shortened(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    let mut capture = Capture::new(SHOWN_BYTES, SHOWN_BYTES);
    capture.push(lines.join("\n").as_bytes());
    capture.text()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_tool_takes_options_and_anything_else_is_a_wrapper() {
        let kind = |text| Tool::read(text).unwrap().kind;
        assert_eq!(["perf", "perf -g", "perf stat -d"].map(kind), [Kind::Perf, Kind::Perf, Kind::Wrapper]);
        assert_eq!(Tool::read(r#" a 'b "c'  ""x "" "#).unwrap().arguments, ["b \"c", "x", ""]);
        assert!(Tool::read(" ").is_err() && Tool::read("a 'b").is_err());
    }
}
