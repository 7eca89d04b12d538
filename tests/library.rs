//! Tuning from Rust. It has no test harness, because a worker is this whole program started again.

#[expect(dead_code, reason = "the command's tests use more of it")]
#[path = "cli/snapshot.rs"]
mod snapshot;

use std::collections::HashMap;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Duration;

use autotune::{Config, ErrorKind, Failure, Kernel, Lookup, Source, Tuner, Verdict};
use snapshot::{assert_text, lines_with, str};

#[derive(Debug, Default, PartialEq, serde::Deserialize)]
struct Settings {
    way: String,
}

/// Its times are made up.
struct Scripted {
    written: bool,
}

impl Kernel for Scripted {
    type Variant = Settings;

    fn build(&mut self, config: &Config) -> Result<Settings, Failure> {
        config.read().map_err(Failure::build)
    }

    fn poison(&mut self) {
        self.written = false;
    }

    fn run(&mut self, settings: &Settings) -> Result<Option<Duration>, Failure> {
        match settings.way.as_str() {
            "panic" => panic!("out of bounds"),
            "abort" => std::process::abort(),
            "hang" => std::thread::sleep(Duration::MAX),
            "idle" => {}
            "overtaken" if !folder().join("rival").exists() => {
                let rival = tuner("shared", &["default", "best"]).out(folder().join("rival"));
                self.written = rival.run(Scripted { written: false }).is_ok();
            }
            _ => self.written = true,
        }
        Ok(Some(Duration::from_millis(match settings.way.as_str() {
            "default" => 8,
            "best" => 2,
            _ => 4,
        })))
    }

    fn check(&mut self) -> Result<(), Failure> {
        if self.written { Ok(()) } else { Err(Failure::wrong("nothing was written")) }
    }
}

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("library")
}

fn tuner(name: &str, ways: &[&str]) -> Tuner {
    let tuner = Tuner::new(name).problem("n", 8).parameter("way", ways.iter().copied());
    tuner.budget(Duration::from_secs(600)).cache(folder().join("cache")).out(folder().join(name))
}

/// A file of the run `name`.
fn read(name: &str, file: &str) -> String {
    std::fs::read_to_string(folder().join(name).join(file)).unwrap()
}

/// The status and the detail of the trial of `way` in the run `name`.
fn trial(name: &str, way: &str) -> String {
    let mut table = csv::Reader::from_path(folder().join(name).join("trials.csv")).unwrap();
    let mut rows = table.deserialize::<HashMap<String, String>>().map(Result::unwrap);
    let row = rows.find(|row| row["way"] == way).unwrap();
    format!("[{}] {}", row["status"], row["detail"].lines().next().unwrap_or_default())
}

fn in_process_a_panic_is_a_failed_trial_and_the_report_says_what_it_cannot_do() {
    let tuned = tuner("here", &["default", "panic", "idle", "good"]).run(Scripted { written: false }).unwrap();
    assert_eq!((tuned.verdict(), tuned.speedup(), tuned.median_ms()), (Verdict::Faster, Some(2.0), Some(4.0)));
    assert_text(trial("here", "panic"), str!["[crashed] it panicked: out of bounds"]);
    assert_text(trial("here", "idle"), str!["[wrong] nothing was written"]);
    assert_text(
        lines_with(read("here", "report.md"), "caller's process"),
        str![
            "- The run took place in the caller's process. So a crash or a hang would have ended it, and its intervals leave out what differs between processes. Call `autotune::isolate()` first in `main`."
        ],
    );

    let look_up = |n: usize| Lookup::new("here", [("n", n)]).cache(folder().join("cache"));
    assert_eq!(
        (look_up(8).load::<Settings>().0.way.as_str(), look_up(9).load::<Settings>().0),
        ("good", Settings::default())
    );
    let (misfit, origin) = look_up(8).load::<(u8, u8)>();
    assert_eq!((misfit, origin.source()), ((0, 0), Source::Default));
    assert_text(
        origin.reason(),
        str![
            "the entry for this problem in [..]/library/cache/[MACHINE].json: way=good does not fit (u8, u8): invalid type: map, expected a tuple of size 2"
        ],
    );
}

fn a_closures_result_is_compared_and_its_missing_work_is_noticed() {
    let call = |settings: &Settings| match settings.way.as_str() {
        "off" => vec![1.0, 2.1],
        _ => vec![1.0, (0..1000).fold(2.0, |value, _| black_box(value))],
    };
    tuner("closure", &["default", "off"]).tune(call).unwrap();
    assert_text(trial("closure", "off"), str!["[wrong] the result[1] is 2.1, not 2.0"]);

    let spin =
        |settings: &Settings| (0..if settings.way.len() > 4 { 10_000 } else { 0 }).for_each(|i| _ = black_box(i));
    // Only optimised code measures the machine's peaks.
    if !cfg!(debug_assertions) {
        let boasting = tuner("unit", &["default", "none"]).operations(1 << 40).resume(folder().join("big"));
        assert_eq!(boasting.tune(spin).unwrap_err().kind(), ErrorKind::Failed);
    }
    assert_eq!(tuner("unit", &["default", "none"]).tune(spin).unwrap().config(), &Config::from([("way", "default")]));
    assert_text(
        trial("unit", "none"),
        str!["[implausible] [..] cannot be told from an empty call, so the work was not timed (the least is [..])"],
    );
    assert_text(
        lines_with(read("unit", "report.md"), "is unverified"),
        str!["The result is unverified: the kernel has no answer to compare."],
    );
}

/// It makes up a size, which halves with each level.
struct Packer(f64);

impl Kernel for Packer {
    type Variant = i64;

    const METRICS: &[&str] = &["bytes"];

    fn build(&mut self, config: &Config) -> Result<i64, Failure> {
        Ok(config.read::<HashMap<String, i64>>().map_err(Failure::build)?["level"])
    }

    fn poison(&mut self) {}

    fn run(&mut self, &level: &i64) -> Result<Option<Duration>, Failure> {
        self.0 = f64::from(64 >> level);
        Ok(Some(Duration::from_millis(level as u64)))
    }

    fn metric(&mut self, _: &str) -> Option<f64> {
        Some(self.0).filter(|&bytes| bytes > 4.0)
    }

    fn check(&mut self) -> Result<(), Failure> {
        Ok(())
    }
}

fn a_kernel_has_metrics_of_its_own_and_a_closure_has_its_error(place: &str) {
    let tuner = |name: &str| {
        let tuner = Tuner::new(name).parameter("level", 1..=4).budget(Duration::from_secs(600));
        tuner.cache(folder().join(place)).out(folder().join(place).join(name))
    };
    let tuned = tuner("front").minimize("bytes").minimize("time").require("time < 2.5").run(Packer(0.0)).unwrap();
    assert_eq!((tuned.verdict(), tuned.speedup(), tuned.metrics()["bytes"]), (Verdict::Faster, Some(2.0), 16.0));
    assert_eq!(tuned.front().iter().map(|(_, metrics)| metrics["time"]).collect::<Vec<_>>(), [2.0, 1.0]);
    assert!(read(&format!("{place}/front"), "trials.csv").contains("no value for the metric `bytes`"));
    assert_eq!(tuner("typo").maximize("byts").run(Packer(0.0)).unwrap_err().kind(), ErrorKind::BadInput);

    let call =
        |config: &HashMap<String, i32>| (0..2000).fold(99.0 + f64::from(config["level"]), |value, _| black_box(value));
    let tuned = tuner("error").maximize("level").require("error <= 0.025").tune(call).unwrap();
    assert_eq!((tuned.config(), tuned.metrics()["error"]), (&Config::from([("level", 3)]), 0.02));
}

/// Its variants share a buffer, of which `half` writes only a part.
fn buffered() -> impl FnMut(&Settings) -> u64 {
    let mut buffer = vec![0; 100];
    move |settings| {
        let (done, times) = match settings.way.as_str() {
            "half" => (50, 4),
            "good" => (100, 20),
            _ => (100, 200),
        };
        (0..times).for_each(|_| (0..done).for_each(|at| buffer[at] = black_box(at as u64)));
        buffer.iter().sum()
    }
}

fn in_process_a_closure_is_unverified_and_a_kernel_that_poisons_is_not() {
    let tuned = tuner("leaning", &["default", "half"]).tune(buffered()).unwrap();
    assert!(!tuned.is_verified());
    assert_text(
        lines_with(tuned.to_string(), "unverified"),
        str![[r#"
The result is unverified: without a fresh process, a variant could pass on what another left in memory. Call `autotune::isolate()` first in `main`.
[..], unverified  [..]
"#]],
    );
    let reason = |name| Lookup::new(name, [("n", 8)]).cache(folder().join("cache")).load::<Config>().1.to_string();
    assert_text(
        reason("leaning"),
        str!["tuned: the entry for this problem in [..]/library/cache/[MACHINE].json; it is unverified"],
    );
    assert!(tuner("poisoned", &["default", "good"]).run(Scripted { written: false }).unwrap().is_verified());
    assert_text(reason("poisoned"), str!["tuned: the entry for this problem in [..]/library/cache/[MACHINE].json"]);
}

fn workers_catch_a_closure_that_leans_on_leftovers_and_doubt_one_that_gives_zeros() {
    let tuned = tuner("alone", &["default", "good", "half"]).tune(buffered()).unwrap();
    assert!(tuned.is_verified() && *tuned.config() == Config::from([("way", "good")]), "{tuned}");
    assert_text(trial("alone", "half"), str!["[wrong] alone in a fresh process: the result is 1225, not 4950"]);

    let mut sum = buffered();
    let zeros = tuner("zeros", &["default"]).tune(|settings| [sum(settings) / u64::MAX; 3]).unwrap();
    assert!(!zeros.is_verified());
    assert_text(
        lines_with(zeros.to_string(), "unverified"),
        str![[r#"
The result is unverified: the right answer is all zeros, which a variant can give without doing the work. Use inputs that give another answer.
[..], unverified  [..]
"#]],
    );
}

fn a_winner_that_another_run_stores_meanwhile_is_not_replaced_by_a_worse() {
    let tuned = tuner("shared", &["default", "overtaken"]).run(Scripted { written: false }).unwrap();
    let (stored, _) = Lookup::new("shared", [("n", 8)]).cache(folder().join("cache")).load::<Config>();
    assert_eq!((&stored, tuned.config(), tuned.speedup()), (&Config::from([("way", "best")]), &stored, Some(4.0)));
    assert_text(
        lines_with(tuned.to_string(), "another run"),
        str!["Note: another run stored an entry for n=8 meanwhile, which stays unless it is beaten."],
    );
}

fn a_bad_description_is_refused() {
    let refusal = |tuner: Tuner| tuner.tune(|_: &Config| 0).unwrap_err().to_string().lines().next().unwrap().to_owned();
    assert_text(
        refusal(tuner("bad", &["a"]).constraint("wya == 'a'")),
        str!["unknown parameter or variable `wya`; did you mean `way`?"],
    );
    assert_text(refusal(tuner("bad", &[])), str!["`way` has no values"]);
    assert_text(refusal(tuner("bad", &["a"]).parameter("x", [f64::NAN])), str!["`x`: NaN is not a finite number"]);
    assert_text(
        refusal(tuner("bad", &["a"]).budget(Duration::MAX)),
        str!["the budget: this time is above the limit of a year"],
    );
    assert_text(
        refusal(tuner("bad", &["a"]).atol(f64::NAN)),
        str!["atol must be a finite number of at least 0, not NaN"],
    );
    assert_text(
        refusal(tuner("gauss3d", &["a"])),
        str!["`gauss3d` is the name of a built-in kernel; give yours another `name`"],
    );
}

fn workers_survive_a_crash_and_a_hang_and_pass_through_earlier_runs() {
    let first = tuner("first", &["default", "good"]).run(Scripted { written: false }).unwrap();
    // The second run's workers must come to the same space.
    let winner = first.config().read::<Settings>().unwrap().way;
    let second =
        tuner("second", &["default", "abort", "hang", "panic", &winner]).run(Scripted { written: false }).unwrap();
    assert_eq!((second.verdict(), second.config()), (Verdict::Faster, first.config()));
    assert_text(trial("second", "abort"), str!["[crashed] the worker ended with [..]"]);
    assert_text(
        trial("second", "hang"),
        str!["[timed_out] no answer in [..], which is far behind the best or past `timeout`"],
    );
    assert_text(trial("second", "panic"), str!["[crashed] it panicked: out of bounds"]);
    assert_text(
        lines_with(read("second", "report.md"), "fresh processes."),
        str!["The confirmation took its samples in [..] fresh processes."],
    );
}

/// Its best way depends on the size.
struct BySize(u32);

impl Kernel for BySize {
    type Variant = Settings;

    fn build(&mut self, config: &Config) -> Result<Settings, Failure> {
        config.read().map_err(Failure::build)
    }

    fn poison(&mut self) {}

    fn run(&mut self, settings: &Settings) -> Result<Option<Duration>, Failure> {
        let best = if self.0 < 10 { "small" } else { "large" };
        Ok(Some(Duration::from_millis(if settings.way == best { 4 } else { 8 })))
    }

    fn check(&mut self) -> Result<(), Failure> {
        Ok(())
    }
}

#[derive(serde::Deserialize)]
struct Problem {
    n: u32,
}

fn lists_and_ranges_give_each_size_its_own_winner(place: &str) {
    let tuner = |name: &str| {
        let tuner = Tuner::new(name).parameter("way", ["default", "small", "large"]).budget(Duration::from_secs(600));
        tuner.cache(folder().join(place)).out(folder().join(place).join(name))
    };
    let table = |name: &str| Lookup::new(name, Config::default()).cache(folder().join(place)).table::<Settings>(&["n"]);
    let listed = tuner("listed").sizes("n", [64, 4]).run_each(|problem: &Problem| BySize(problem.n)).unwrap();
    let results = listed.results().into_iter().map(|result| format!("{} {}", result.problem(), result.config()));
    assert_eq!(results.collect::<Vec<_>>(), ["n=4 way=small", "n=64 way=large"]);
    assert_eq!([4, 5, 64].map(|n| table("listed").choose(&[n]).way.clone()), ["small", "", "large"]);

    let ranged = tuner("ranged").range("n", 8..=12).run_each(|problem: &Problem| BySize(problem.n)).unwrap();
    assert_eq!((ranged.table_configs(), ranged.worst_loss()), (Some(2), Some(1.0)), "{ranged}");
    assert_eq!(
        [7, 9, 10, 12, 13].map(|n| table("ranged").choose(&[n]).way.clone()),
        ["", "small", "large", "large", ""]
    );

    // A size that is tuned alone must beat the table's choice.
    let alone = tuner("ranged").out(folder().join(place).join("alone")).problem("n", 11).run(BySize(11)).unwrap();
    assert!(alone.to_string().contains("It was already stored") && !alone.to_string().contains("stale"), "{alone}");

    let refusal = tuner("refused").sizes("n", [1, 2]).run(BySize(1)).unwrap_err();
    assert!(refusal.to_string().contains("`run_each`"), "{refusal}");
    let refusal = tuner("refused").sizes("n", 1_usize..).run_each(|problem: &Problem| BySize(problem.n)).unwrap_err();
    assert!(refusal.to_string().contains("above 1000"), "{refusal}");
}

fn main() {
    const ISOLATED: &str = "--isolated";
    if std::env::args().any(|argument| argument == ISOLATED) {
        autotune::isolate();
        workers_catch_a_closure_that_leans_on_leftovers_and_doubt_one_that_gives_zeros();
        workers_survive_a_crash_and_a_hang_and_pass_through_earlier_runs();
        a_kernel_has_metrics_of_its_own_and_a_closure_has_its_error("objectives-isolated");
        return lists_and_ranges_give_each_size_its_own_winner("isolated");
    }
    let _ = std::fs::remove_dir_all(folder());
    in_process_a_panic_is_a_failed_trial_and_the_report_says_what_it_cannot_do();
    a_closures_result_is_compared_and_its_missing_work_is_noticed();
    a_winner_that_another_run_stores_meanwhile_is_not_replaced_by_a_worse();
    in_process_a_closure_is_unverified_and_a_kernel_that_poisons_is_not();
    a_bad_description_is_refused();
    a_kernel_has_metrics_of_its_own_and_a_closure_has_its_error("objectives");
    lists_and_ranges_give_each_size_its_own_winner("in-process");
    assert!(std::process::Command::new(std::env::current_exe().unwrap()).arg(ISOLATED).status().unwrap().success());
    println!("test library ... ok");
}
