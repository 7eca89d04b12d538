//! The jobs that a user asks for, from start to finish.

pub(crate) mod apply;
pub(crate) mod bench;
pub(crate) mod count;
pub(crate) mod replay;
pub(crate) mod tune;

use std::path::Path;

use crate::cache::{Cache, Origin};
use crate::config::Config;
use crate::error::Result;
use crate::kernels::gauss3d::{Problem, Settings, cached, given};
use crate::machine::Allowance;

/// What a production program would run `problem` with, given `config` or else the cache in `folder`.
pub(crate) fn choose(problem: &Problem, config: Option<&Config>, folder: Option<&Path>) -> Result<(Settings, Origin)> {
    let allowance = Allowance::current(None);
    config.map_or_else(
        || Ok(cached(problem, &Cache::locate(folder), &allowance)),
        |config| given(problem, config, &allowance),
    )
}
