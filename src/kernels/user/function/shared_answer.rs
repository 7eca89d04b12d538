//! The right answer, for workers whose environment or array lengths are not the default's.
//!
//! Such a worker must not run the reference itself, since the same setting could make both wrong in the same way. A
//! worker with the default's settings writes the answer into the run's folder, and the others read it.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use super::harness::FunctionHarness;
use crate::base::files;
use crate::engine::measure::{Clock, Executor, Failure, Fault, Request};

fn path(FunctionHarness { recipe, .. }: &FunctionHarness) -> PathBuf {
    recipe.builds.place((&recipe.file.path, &recipe.problem, &recipe.default)).with_extension("answer")
}

/// Writes the value `returned` and the outputs that the reference gave, unless they are there already.
pub(super) fn write(harness: &FunctionHarness, returned: u64) -> Result<(), Failure> {
    let path = path(harness);
    if path.exists() {
        return Ok(());
    }
    let written = files::replace_with(&path, &|file| {
        file.write_all(&returned.to_le_bytes())?;
        let learnt = harness.buffers.iter().filter(|buffer| buffer.array.lacks_expected());
        learnt.flat_map(|buffer| &buffer.expected).try_for_each(|bytes| file.write_all(bytes))
    });
    written.map_err(Failure::crashed)
}

/// Sets the arrays' expected values, and gives the value that the reference returned.
pub(super) fn read(harness: &mut FunctionHarness) -> Result<u64, Failure> {
    let path = path(harness);
    if !path.exists() {
        ask_default(harness)?;
    }
    let mut read = || {
        let (mut file, mut returned) = (std::fs::File::open(&path)?, [0; 8]);
        file.read_exact(&mut returned)?;
        for buffer in harness.buffers.iter_mut().filter(|buffer| buffer.array.lacks_expected()) {
            let bytes = buffer.used().len();
            file.read_exact(buffer.expected.insert(vec![0; bytes]))?;
        }
        std::io::Result::Ok(u64::from_le_bytes(returned))
    };
    read().map_err(|error| Failure::crashed(format!("cannot read {}: {error}", path.display())))
}

/// Starts a worker that writes the answer. It needs no time limit, since it ends with this worker.
fn ask_default(FunctionHarness { spec, recipe, .. }: &FunctionHarness) -> Result<(), Failure> {
    let mut spec = spec.running(&recipe.default);
    spec.secrets = recipe.target.secrets();
    let mut worker = spec.worker(Default::default(), Clock::default())?;
    match worker.launch(Duration::MAX).and_then(|()| worker.ask(Request::ShareAnswer, Duration::MAX)) {
        Ok(_) => Ok(()),
        Err(Fault::Failed(failure)) => Err(failure),
        Err(Fault::Late | Fault::Interrupted) => Err(Failure::crashed("the default gave no answer")),
    }
}
