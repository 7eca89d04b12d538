//! The commands that look at the cache.

pub(crate) mod check;
pub(crate) mod dispatcher;
pub(crate) mod export;
pub(crate) mod node_types;
pub(crate) mod render;
pub(crate) mod show;
