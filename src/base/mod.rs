//! What every other folder builds on: errors, configurations, expressions, text and files.

pub(crate) mod config;
#[cfg(feature = "tuner")]
pub(crate) mod digest;
#[cfg(feature = "tuner")]
pub(crate) mod document;
pub(crate) mod dtype;
pub(crate) mod encoding;
pub(crate) mod error;
#[cfg_attr(not(feature = "tuner"), expect(dead_code, reason = "production only tests constraints, and shows no fault"))]
pub(crate) mod expression;
#[cfg(feature = "tuner")]
pub(crate) mod files;
#[cfg(feature = "cli")]
pub(crate) mod npy;
#[cfg(feature = "tuner")]
pub(crate) mod outputs;
#[cfg(feature = "cli")]
pub(crate) mod python_json;
pub(crate) mod range;
pub(crate) mod strides;
#[cfg(feature = "tuner")]
pub(crate) mod text;
#[cfg(feature = "tuner")]
pub(crate) mod typed;
