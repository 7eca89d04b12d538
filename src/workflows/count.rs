//! Counting a search space.

use std::path::Path;

use crate::adapters::user::KernelFile;
use crate::adapters::{gauss3d, reduce};
use crate::document::Source;
use crate::error::Result;
use crate::machine::Allowance;
use crate::space::{Space, SpaceFile, Vetted};

/// The file's name for itself, and its space on this machine. Names such as `radius` are those of the largest
/// problem of their suite.
pub(crate) fn space(path: &Path) -> Result<(Option<String>, Space)> {
    super::specimen::check_is_kernel(path)?;
    let source = Source::read(path)?;
    if source.clone().parse().is_ok_and(|root| root.check_keys(&SpaceFile::KEYS).is_err()) {
        let kernel = KernelFile::new(source, path.into())?;
        return Ok((Some(kernel.name.clone()), kernel.space(&kernel.problem, &Allowance::current(None))?.0));
    }
    let file = SpaceFile::parse(&source.origin, &source.text)?;
    let suite = gauss3d::Options::default().to_tune()?;
    let variables = gauss3d::variables(&suite[suite.len() - 1], &Allowance::current(None));
    let variables = variables.with("length", reduce::LONGEST);
    let space = file.resolve(&variables, &mut |_, value| Ok(Vetted::Keep(value.clone())))?;
    Ok((file.name().map(String::from), space))
}
