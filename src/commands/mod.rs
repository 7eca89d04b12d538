//! What each command does, from start to finish. The code here works on any kernel.

pub(crate) mod bench;
pub(crate) mod cache;
pub(crate) mod cluster;
pub(crate) mod compare;
pub(crate) mod doctor;
pub(crate) mod experiment;
#[cfg(fuzzing)]
pub mod fuzzing;
pub(crate) mod init;
mod pool;
pub(crate) mod prepared;
pub(crate) mod profile;
mod recording;
pub(crate) mod replay;
pub(crate) mod run;
pub(crate) mod space;
mod start_from;
pub(crate) mod tune;
pub(crate) mod verify;
pub(crate) mod worker;
