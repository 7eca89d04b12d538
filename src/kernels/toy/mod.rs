//! The smallest built-in kernel, which doubles an array. It exists only in tests, to prove that a folder like this
//! one and a line in the registry are all that every command needs.

pub(crate) mod tuning;

use crate::base::config::{Config, Value};
use crate::base::error::Result;
use crate::kernels::builtin::settings::{Execution, Parameters, Setting, Tunable};
use crate::runtime::cache::{Entry, Subject};
use crate::runtime::machine::{Allowance, Isa};
use crate::runtime::parallel::{Pinning, Schedule};

pub(crate) const KERNEL: &str = "toy";

pub(crate) struct Problem {
    len: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    execution: Execution,
    chunk: usize,
}

fn double(input: &[u32], output: &mut [u32], settings: &Settings) {
    for (from, to) in input.chunks(settings.chunk).zip(output.chunks_mut(settings.chunk)) {
        from.iter().zip(to).for_each(|(from, to)| *to = 2 * from);
    }
}

impl Parameters for Settings {
    const KERNEL: &str = KERNEL;

    fn execution(&mut self) -> &mut Execution {
        &mut self.execution
    }

    fn config(&self) -> Config {
        self.execution.config().with("chunk", self.chunk)
    }

    fn set(&mut self, setting: Setting) -> Result<()> {
        match setting.name {
            "chunk" => setting.within(1..=4096).map(|chunk| self.chunk = chunk),
            _ => self.set_shared(setting),
        }
    }
}

impl Subject for Problem {
    fn kernel(&self) -> &str {
        KERNEL
    }

    fn key(&self) -> Config {
        Config::from([("len", self.len)])
    }

    fn distance(&self, other: &Config) -> Result<f64, String> {
        let len = other.get("len").and_then(Value::number).ok_or("the length is damaged")?;
        Ok((len / self.len as f64).log2().abs())
    }

    fn accept(&self, entry: &Entry, _: &Allowance) -> Result<()> {
        self.heuristic(1).with_stored(&entry.config).map(drop)
    }
}

impl Tunable for Problem {
    type Settings = Settings;

    fn heuristic(&self, _: usize) -> Settings {
        let isa = Isa::available().find(|isa| isa.is_candidate()).unwrap_or(Isa::Portable);
        Settings {
            execution: Execution { isa, threads: 1, schedule: Schedule::Static, pinning: Pinning::None },
            chunk: 1,
        }
    }

    fn carry_over(&self, tuned: Settings, _: &Entry, _: Settings) -> Settings {
        tuned
    }
}
