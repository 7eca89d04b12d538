//! The kernel's parameters: their names, their limits, and the heuristic that sets them when nothing is tuned.

use std::ops::RangeInclusive;

use super::passes::{ACCUMULATORS, UNROLLS, X_ACCUMULATORS};
use super::problem::Problem;
use crate::config::{Config, Named, Value};
use crate::error::{Error, Result, suggestion};
use crate::machine::{Allowance, Isa, MAX_THREADS};
use crate::parallel::{Pinning, Schedule};

const TILE_SIZES: RangeInclusive<usize> = 1..=1 << 20;
const RING_BYTES: usize = 3 << 20;
/// Voxels times taps that pay for waking one more thread.
const WORK_PER_THREAD: usize = 1 << 20;

/// One way to run any problem. `search-spaces/gauss3d.toml` says what each parameter does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings {
    pub isa: Isa,
    pub unroll: usize,
    pub accumulators: usize,
    pub x_accumulators: usize,
    pub block: usize,
    pub rows: usize,
    pub planes: usize,
    pub stage: bool,
    pub prefetch: bool,
    pub stream: bool,
    pub threads: usize,
    pub schedule: Schedule,
    pub pinning: Pinning,
}

impl Settings {
    pub(crate) fn heuristic(problem: &Problem, threads: usize) -> Self {
        let isa = Isa::widest();
        let bytes = problem.voxels() * problem.real_bytes();
        let row_bytes = problem.axes[2].len * problem.real_bytes();
        let [z_radius, y_radius, x_radius] = problem.axes.each_ref().map(|axis| axis.reach());
        let row_vectors = row_bytes / isa.vector_bytes();
        let accumulators = match problem.axes[..2].iter().filter(|axis| axis.reach() > 0).map(|axis| axis.len).min() {
            // A group that sticks out of a short axis is wasted work.
            Some(..=2) => 2,
            Some(..=4) => 4,
            Some(8..) if isa.registers() > 16 || z_radius.max(y_radius) <= 4 => 8,
            Some(64..) if problem.axes[1].len >= 128 => 5,
            _ => 4,
        };
        Self {
            isa,
            unroll: 16,
            accumulators,
            x_accumulators: match row_vectors {
                ..4 => 2,
                32.. if isa.registers() > 16 => 8,
                32.. if x_radius > 13 => 6,
                _ => 4,
            },
            block: 1024,
            // Wide enough that the halo is a small part, and narrow enough that the ring stays in the caches.
            rows: (RING_BYTES / row_bytes.max(1) / (4 * z_radius + 1)).clamp((8 * y_radius / 3).clamp(16, 256), 256),
            planes: (2 * z_radius).clamp(4, 64).max((8 << 10) / row_bytes.max(128)),
            // Rows a multiple of 2 KiB apart fall into the same few sets of the first-level cache.
            stage: row_bytes.is_multiple_of(2048) && y_radius > 4,
            prefetch: bytes > 256 << 10,
            stream: bytes >= 16 << 20 && row_bytes >= 256,
            threads: (problem.voxels().saturating_mul(problem.taps()) / WORK_PER_THREAD).clamp(1, threads),
            schedule: Schedule::Dynamic,
            pinning: Pinning::None,
        }
    }

    pub(crate) fn config(&self) -> Config {
        Config::default()
            .with("isa", self.isa.name())
            .with("unroll", self.unroll)
            .with("accumulators", self.accumulators)
            .with("x_accumulators", self.x_accumulators)
            .with("block", self.block)
            .with("rows", self.rows)
            .with("planes", self.planes)
            .with("stage", self.stage)
            .with("prefetch", self.prefetch)
            .with("stream", self.stream)
            .with("threads", self.threads)
            .with("schedule", self.schedule.name())
            .with("pinning", self.pinning.name())
    }

    /// These settings with one changed. The instruction set need not be one that this CPU has.
    pub(crate) fn with_value(mut self, name: &str, value: &Value) -> Result<Self> {
        let refusal = |expected: String| Error::input(format!("`{name}` must be {expected}, not `{value}`"));
        let number = || if let Value::Int(number) = *value { usize::try_from(number).ok() } else { None };
        let one_of = |choices: &[usize]| {
            number().filter(|number| choices.contains(number)).ok_or_else(|| refusal(format!("one of {choices:?}")))
        };
        let within = |range: RangeInclusive<usize>| {
            let expected = || refusal(format!("a whole number from {} to {}", range.start(), range.end()));
            number().filter(|number| range.contains(number)).ok_or_else(expected)
        };
        let switch =
            || if let Value::Bool(switch) = *value { Ok(switch) } else { Err(refusal("true or false".into())) };
        match name {
            "isa" => self.isa = Isa::named(name, &value.to_string())?,
            "unroll" => self.unroll = one_of(&UNROLLS)?,
            "accumulators" => self.accumulators = one_of(&ACCUMULATORS)?,
            "x_accumulators" => self.x_accumulators = one_of(&X_ACCUMULATORS)?,
            "block" => self.block = within(TILE_SIZES)?,
            "rows" => self.rows = within(TILE_SIZES)?,
            "planes" => self.planes = within(TILE_SIZES)?,
            "stage" => self.stage = switch()?,
            "prefetch" => self.prefetch = switch()?,
            "stream" => self.stream = switch()?,
            "threads" => self.threads = within(1..=MAX_THREADS)?,
            "schedule" => self.schedule = Schedule::named(name, &value.to_string())?,
            "pinning" => self.pinning = Pinning::named(name, &value.to_string())?,
            _ => {
                let hint = suggestion(name, self.config().iter().map(|(name, _)| name));
                return Err(Error::input(format!("gauss3d has no parameter `{name}`; {hint}")));
            }
        }
        Ok(self)
    }

    /// These settings with the values of `config`, all of which must be known and able to run here.
    pub(crate) fn with_given(self, config: &Config) -> Result<Self> {
        let settings = config.iter().try_fold(self, |settings, (name, value)| settings.with_value(name, value))?;
        if !settings.isa.is_available() {
            return Err(Error::input(format!("this CPU does not have the instruction set `{}`", settings.isa.name())));
        }
        Ok(settings)
    }

    /// The same for an entry, which another release may have written with parameters that this one lacks.
    pub(crate) fn with_stored(self, config: &Config) -> Result<Self> {
        let own = self.config();
        let known = config.iter().filter(|(name, _)| own.get(name).is_some());
        self.with_given(&known.fold(Config::default(), |config, (name, value)| config.with(name, value.clone())))
    }

    /// These settings, tuned where the heuristic gave `there`, for a problem where it gives `here`. A choice that
    /// has a cliff is kept only if both problems are on the same side of it.
    pub(super) fn carried_over(self, there: Self, here: Self) -> Self {
        let kept = |part: fn(&Self) -> usize| if part(&there) == part(&here) { self } else { here };
        Self {
            accumulators: kept(|settings| settings.accumulators).accumulators,
            x_accumulators: kept(|settings| settings.x_accumulators).x_accumulators,
            stage: kept(|settings| settings.stage.into()).stage,
            stream: kept(|settings| settings.stream.into()).stream,
            // An entry that used all the threads that made sense says nothing against using more.
            threads: if self.threads >= there.threads { self.threads.max(here.threads) } else { self.threads },
            ..self
        }
    }

    /// These settings under the user's cap on threads, and unpinned where pinning is not allowed.
    pub(crate) fn within(mut self, allowance: &Allowance) -> Self {
        self.threads = self.threads.min(allowance.cap.unwrap_or(usize::MAX));
        if allowance.unpinned_because.is_some() {
            self.pinning = Pinning::None;
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Gauss3d;

    #[test]
    fn a_near_entry_brings_its_tuning_but_not_its_cliffs() {
        let heuristic = |shape: [usize; 3], cpus| {
            Settings::heuristic(&Gauss3d::builder(shape).sigma(2.0).problem(false).unwrap(), cpus)
        };
        let (there, here) = (heuristic([200, 500, 500], 2), heuristic([200, 512, 512], 8));
        let tuned = Settings { block: 128, stream: false, schedule: Schedule::Guided, ..there };
        assert_eq!(tuned.carried_over(there, here), Settings { stage: true, threads: 8, ..tuned });
        assert_eq!(Settings { threads: 1, ..tuned }.carried_over(there, here).threads, 1);
    }
}
