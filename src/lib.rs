//! Finds the fastest configuration of a kernel on this machine and hands it to production code.

mod config;
mod error;
#[cfg(feature = "tuner")]
mod files;

pub use config::{Config, Value};
pub use error::{Error, ErrorKind};
