//! Reading a search space on its own, to count it.

use std::path::Path;

use crate::base::document::Source;
use crate::base::error::Result;
use crate::base::expression::Variables;
use crate::engine::kernel::{Context, NamedValues, Purpose};
use crate::engine::space::{Space, SpaceFile};
use crate::kernels::registry::{BUILT_INS, built_in};
use crate::kernels::user::KernelFile;
use crate::runtime::cache::Cache;
use crate::runtime::device::DeviceKind;
use crate::runtime::machine::Allowance;

/// Returns the name that the file declares, if any, and its space on this machine.
pub(crate) fn read(path: &Path) -> Result<(Option<String>, Space)> {
    let (source, allowance) = (Source::read(path)?, Allowance::current(None));
    if source.clone().parse().is_ok_and(|root| root.check_keys(&SpaceFile::KEYS).is_err()) {
        let kernel = KernelFile::new(source, path.into())?;
        return Ok((Some(kernel.name.clone()), kernel.space(&kernel.usual_problem(), &allowance)?.0));
    }
    let file = SpaceFile::parse(&source.origin, &source.text)?;
    let space = file.resolve(&built_in_variables(file.name(), &allowance)?)?;
    Ok((file.name().map(String::from), space))
}

/// A space may be for any built-in kernel, so it gets the variables of the largest problem in each suite. Where
/// two kernels have the same variable, the one that the space is named after counts, and otherwise the first.
fn built_in_variables(name: Option<&str>, allowance: &Allowance) -> Result<Variables> {
    let (cache, mut variables) = (Cache::none(), Variables::default());
    for registration in BUILT_INS.iter().rev().chain(name.and_then(built_in)) {
        let kernel = registration.on(DeviceKind::Cpu)?;
        if let Some(largest) = kernel.suite(&NamedValues::default(), &mut Vec::new())?.last() {
            let context = Context::new(Purpose::Timing, &cache, allowance);
            variables = variables.overlaid(kernel.workload(largest, &context, &mut Vec::new())?.variables);
        }
    }
    Ok(variables)
}
