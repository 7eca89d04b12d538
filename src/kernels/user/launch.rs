//! Runs a command of a kernel file, and describes a bad ending as the variant's failure.

use std::process::Command;
use std::time::Duration;

use super::step::Invocation;
use crate::base::text::{joined, time};
use crate::engine::measure::child::{self, Finished, Options, Strays};
use crate::engine::measure::{Failure, Status, process_tree, usage};

/// How much of the start, and of the end, of each stream is kept.
const KEPT_BYTES: usize = 256 << 10;

/// `failing` is the status of a command that does not succeed.
pub(super) fn launch(
    invocation: &Invocation,
    limit: Option<Duration>,
    failing: Status,
    strays: Strays,
) -> Result<Finished, Failure> {
    let Invocation { program, arguments, environment, withheld, is_metered, folder } = invocation;
    let mut command = Command::new(if child::is_path(program) { folder.join(program) } else { program.into() });
    command.args(arguments).current_dir(folder);
    withheld.iter().for_each(|name| _ = command.env_remove(name));
    command.envs(environment.iter().map(|variable| (&variable.name, &variable.value)));
    process_tree::use_own_process_group(&mut command);
    if *is_metered {
        usage::start_apart(&mut command);
    }
    let finished = child::run(command, Options { limit, strays, kept_bytes: Some(KEPT_BYTES) })
        .map_err(|error| Failure::new(failing, format!("`{invocation}` could not start: {error}")))?;
    let failure =
        |status, what: String| Err(Failure::new(status, describe_failure(invocation, &what, &finished.streams)));
    match finished.status {
        Some(status) if status.success() => Ok(finished),
        Some(status) => failure(failing, format!("ended with {status}")),
        None => {
            failure(Status::TimedOut, format!("did not end in {}", time(limit.unwrap_or_default().as_secs_f64() * 1e3)))
        }
    }
}

/// What happened, then the command, then what it printed.
pub(super) fn describe_failure(invocation: &Invocation, what: &str, [output, errors]: &[String; 2]) -> String {
    let [what, output, errors] = [what, output.trim(), errors.trim()].map(|text| invocation.secrets().hide(text));
    let parts = [format!("the command {what}\n$ {invocation}"), output, errors];
    joined(parts.into_iter().filter(|part| !part.is_empty()), "\n")
}
