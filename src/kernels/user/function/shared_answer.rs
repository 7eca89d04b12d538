//! The right answer, for workers whose environment or array lengths are not the default's.
//!
//! Such a worker must not run the reference itself, since the same setting could make both wrong in the same way. A
//! worker with the default's settings writes the answer into the run's folder, and the others read it. The first
//! side of a comparison does the same for the other sides.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use super::harness::{Buffer, FunctionHarness};
use crate::base::files;
use crate::engine::measure::{Clock, Executor, Failure, Fault, Request};

/// Writes the right value to return and the right outputs, unless they are there already.
pub(super) fn write(path: &Path, buffers: &[Buffer], returned: u64) -> Result<(), Failure> {
    if path.exists() {
        return Ok(());
    }
    let written = files::replace_with(path, &|file| {
        file.write_all(&returned.to_le_bytes())?;
        buffers.iter().flat_map(|buffer| &buffer.expected).try_for_each(|bytes| file.write_all(bytes))
    });
    written.map_err(Failure::crashed)
}

/// Sets the arrays' expected values, and gives the right value to return.
pub(super) fn read(path: &Path, buffers: &mut [Buffer]) -> Result<u64, Failure> {
    let unreadable = |error| Failure::crashed(format!("cannot read {}: {error}", path.display()));
    let (mut file, mut returned) = (std::fs::File::open(path).map_err(unreadable)?, [0; 8]);
    let mut outputs: Vec<_> = buffers.iter_mut().filter(|buffer| buffer.array.intent.is_compared()).collect();
    let bytes = returned.len() + outputs.iter_mut().map(|buffer| buffer.used().len()).sum::<usize>();
    if file.metadata().map_err(unreadable)?.len() != bytes as u64 {
        return Err(Failure::wrong("its outputs do not have the sizes of the baseline's"));
    }
    file.read_exact(&mut returned).map_err(unreadable)?;
    for buffer in outputs {
        let bytes = buffer.used().len();
        file.read_exact(buffer.expected.insert(vec![0; bytes])).map_err(unreadable)?;
    }
    Ok(u64::from_le_bytes(returned))
}

/// Starts a worker that writes the answer. It needs no time limit, since it ends with this worker.
pub(super) fn ask_default(FunctionHarness { spec, recipe, .. }: &FunctionHarness) -> Result<(), Failure> {
    let mut spec = spec.running(&recipe.default);
    spec.secrets = recipe.target.secrets();
    let mut worker = spec.worker(Default::default(), Clock::default())?;
    match worker.launch(Duration::MAX).and_then(|()| worker.ask(Request::ShareAnswer, Duration::MAX)) {
        Ok(_) => Ok(()),
        Err(Fault::Failed(failure)) => Err(failure),
        Err(Fault::Late | Fault::Interrupted) => Err(Failure::crashed("the default gave no answer")),
    }
}
