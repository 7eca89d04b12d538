//! What kernels on a GPU have in common, whether built in or a user's.

pub(crate) mod buffer;
pub(crate) mod filter;
#[cfg(feature = "cli")]
pub(crate) mod harness;
pub(crate) mod plan;
pub(crate) mod settings;

pub use buffer::Buffer;
