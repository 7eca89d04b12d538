//! What a reader needs in order to repeat a run: how it was started, and what its kernel is made from.

use serde::{Deserialize, Serialize};

use super::Caller;
use super::header::is_default;
use crate::base::text::typable;

/// How a run was started. A journal of release 0.1 has none of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunInfo {
    pub caller: Caller,
    /// The command's words. Of a user's program there is only the name, since its arguments may be secret.
    pub command: Vec<String>,
    /// For a merge, the command of the first shard.
    #[serde(skip_serializing_if = "is_default")]
    pub shard_command: Vec<String>,
    pub folder: String,
    #[serde(skip_serializing_if = "is_default")]
    pub checkout: Option<Checkout>,
    /// The cache's folder, if the caller named one.
    #[serde(skip_serializing_if = "is_default")]
    pub cache: Option<String>,
}

impl RunInfo {
    /// The command for a shell, with `flags` in place of its own `--out`, `--budget` and `--resume`.
    pub(crate) fn command_with(&self, flags: Option<String>) -> String {
        let mut words: Vec<_> = without_run_flags(self.command.clone()).iter().map(|word| typable(word)).collect();
        // A flag after `--` would be taken for a file's name.
        let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
        words.splice(end..end, flags);
        words.join(" ")
    }
}

/// The state of the Git repository that holds the kernel's file, or else the run's folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkout {
    pub root: String,
    pub commit: String,
    /// Whether the kernel's file or any tracked file differs from the commit. It is `None` if Git could not tell in time.
    pub is_modified: Option<bool>,
}

/// What a kernel is made from, in words for a reader.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct KernelInfo {
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    /// The commands as the kernel file has them, with their placeholders.
    #[serde(skip_serializing_if = "is_default")]
    pub build: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub run: Vec<String>,
    pub compilers: Vec<String>,
}

impl KernelInfo {
    /// A kernel that was compiled together with this library.
    pub(crate) fn in_rust(name: &str) -> Self {
        Self { name: name.into(), compilers: vec![env!("AUTOTUNE_RUSTC").into()], ..Self::default() }
    }
}

/// `command` without `--out`, `--budget` and `--resume`.
pub(crate) fn without_run_flags(command: Vec<String>) -> Vec<String> {
    let (mut kept, mut words) = (Vec::new(), command.into_iter());
    while let Some(word) = words.next() {
        match word.as_str() {
            "--" => kept.extend([word].into_iter().chain(&mut words)),
            "--out" | "--budget" => _ = words.next(),
            _ if word == "--resume" || word.starts_with("--out=") || word.starts_with("--budget=") => {}
            _ => kept.push(word),
        }
    }
    kept
}
