//! Searching, measuring and judging, for any kernel. Nothing here knows a kernel by name.

pub(crate) mod journal;
#[cfg(feature = "cli")]
pub(crate) mod kernel;
pub(crate) mod library;
pub(crate) mod look_ups;
pub(crate) mod measure;
pub(crate) mod objective;
pub(crate) mod report;
pub(crate) mod run;
pub(crate) mod search;
pub(crate) mod space;
pub(crate) mod stats;
pub(crate) mod tuner;
pub(crate) mod warm_start;
