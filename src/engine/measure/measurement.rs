//! What one sample found out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The milliseconds of a call, by the kernel's own clock if it has one.
pub(crate) const TIME: &str = "time";
/// The milliseconds for which a call kept CPUs busy, added up over its threads.
pub(crate) const CPU_TIME: &str = "cpu_time";
/// The most bytes of memory that a call held at once.
pub(crate) const PEAK_MEMORY: &str = "peak_memory";
/// The largest relative difference between a number of the answer and the reference's.
pub(crate) const ERROR: &str = "error";

pub(crate) type Metrics = BTreeMap<String, f64>;

/// Named numbers, each for one call. The time is apart from the others, since most runs have nothing else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Written", into = "Written")]
pub(crate) struct Measurement {
    pub ms: f64,
    pub others: Metrics,
}

impl Measurement {
    pub(crate) fn get(&self, name: &str) -> Option<f64> {
        if name == TIME { Some(self.ms) } else { self.others.get(name).copied() }
    }
}

impl From<f64> for Measurement {
    fn from(ms: f64) -> Self {
        Self { ms, others: Metrics::new() }
    }
}

/// A time alone is written as a plain number.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a time, or an object of named numbers")]
enum Written {
    Time(f64),
    Named(Metrics),
}

impl From<Written> for Measurement {
    fn from(written: Written) -> Self {
        match written {
            Written::Time(ms) => ms.into(),
            Written::Named(mut others) => Self { ms: others.remove(TIME).unwrap_or_default(), others },
        }
    }
}

impl From<Measurement> for Written {
    fn from(Measurement { ms, mut others }: Measurement) -> Self {
        if others.is_empty() {
            return Self::Time(ms);
        }
        others.insert(TIME.into(), ms);
        Self::Named(others)
    }
}
