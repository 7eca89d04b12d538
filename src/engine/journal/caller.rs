//! Who started a run. Advice is given in that caller's own terms.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::text::typable;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Caller {
    #[default]
    Command,
    /// `Tuner`.
    Rust,
    /// `autotune.tune`.
    Python,
    /// The first call of a function with `@autotune.tuned`.
    Decorator,
}

impl Caller {
    /// The name of a run's setting, such as `out`.
    pub(crate) fn setting(self, name: &str) -> String {
        match self {
            Self::Command => format!("--{name}"),
            Self::Rust => format!(".{name}(..)"),
            Self::Python | Self::Decorator => format!("{name}="),
        }
    }

    /// The setting for a budget of at least `seconds`, rounded up to what a person would type.
    pub(crate) fn budget(self, seconds: f64) -> String {
        let step = match seconds {
            ..10.0 => 1.0,
            ..110.0 => 5.0,
            _ => 60.0,
        };
        let seconds = (seconds / step).ceil() * step;
        let typed = if step < 60.0 { format!("{seconds}s") } else { format!("{}m", seconds / 60.0) };
        match self {
            Self::Command => format!("--budget {typed}"),
            Self::Rust => format!(".budget(Duration::from_secs({seconds}))"),
            Self::Python | Self::Decorator => format!("budget=\"{typed}\""),
        }
    }

    /// The settings that continue the run in `out`, with a larger budget if `budget_s` gives one.
    pub(crate) fn resuming(self, out: &Path, budget_s: Option<f64>) -> String {
        let (out, budget) = (out.to_string_lossy(), budget_s.map(|seconds| self.budget(seconds)));
        let (resume, separator) = match self {
            Self::Command => (format!("--resume --out {}", typable(&out)), " "),
            Self::Rust => (format!(".resume({out:?})"), ""),
            Self::Python | Self::Decorator => (format!("out={}, resume=True", serde_json::json!(out)), ", "),
        };
        budget.iter().fold(resume, |text, budget| text + separator + budget)
    }

    /// The instruction that moves a run into worker processes.
    pub(crate) fn isolating(self) -> &'static str {
        match self {
            Self::Command | Self::Rust => "Call `autotune::isolate()` first in `main`.",
            Self::Python => "Define `setup` at the top level of a file, and pass `workers=True`.",
            Self::Decorator => "Define the function at the top level of a file, and leave `workers` on.",
        }
    }
}

#[test]
fn each_caller_is_told_to_resume_in_its_own_terms() {
    let told = |caller: Caller| caller.resuming(Path::new("runs/a"), Some(111.0));
    assert_eq!(told(Caller::Command), "--resume --out runs/a --budget 2m");
    assert_eq!(told(Caller::Rust), r#".resume("runs/a").budget(Duration::from_secs(120))"#);
    assert_eq!(told(Caller::Python), r#"out="runs/a", resume=True, budget="2m""#);
    assert_eq!([0.2, 11.0].map(|seconds| Caller::Command.budget(seconds)), ["--budget 1s", "--budget 15s"]);
}
