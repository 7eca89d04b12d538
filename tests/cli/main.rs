//! The command as a user meets it.

#[cfg(unix)]
mod answers;
mod bad_input;
#[cfg(unix)]
mod bench;
#[cfg(unix)]
mod cluster;
#[cfg(unix)]
mod commands;
#[cfg(unix)]
mod compare;
mod conv3d;
mod experiments;
mod files;
mod flags;
#[cfg(unix)]
mod full_cache;
#[cfg(unix)]
mod functions;
mod inputs;
#[cfg(unix)]
mod mishaps;
#[cfg(unix)]
mod objectives;
mod operating;
#[cfg(unix)]
mod outputs;
#[cfg(unix)]
mod profile;
mod reduce;
mod reduce_axis;
mod replay;
#[cfg(unix)]
mod reports;
mod sandbox;
#[cfg(unix)]
mod sizes;
mod snapshot;
#[cfg(unix)]
mod staleness;
#[cfg(unix)]
mod start_from;
mod stored;
mod tuning;
#[cfg(unix)]
mod varying;
#[cfg(unix)]
mod verify;
mod whole_voxels;
mod writers;

use sandbox::Sandbox;
use snapbox::data::Inline;

impl Sandbox {
    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn write_npy(&self, name: &str, header: &str, values: &[u8]) {
        let length = (header.len() as u16 + 1).to_le_bytes();
        self.write(name, [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), b"\n", values].concat());
    }

    /// The message of a command that is refused as bad input.
    fn refusal(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && output.stdout.is_empty(), "{arguments}: {message}");
        message
    }

    /// Checks that each command in the snapshot is refused with the message below it.
    #[track_caller]
    fn assert_refusals(&self, expected: Inline) {
        snapshot::assert_transcript(|arguments| self.refusal(arguments), expected);
    }

    /// The error message of a command that fails.
    fn failure(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        snapshot::error_message(&output.stderr)
    }

    /// The standard output of a command that succeeds.
    fn printed(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Checks the trials in `out`: each distinct value of `parameter`, status and detail, sorted by the value.
    #[cfg(unix)]
    #[track_caller]
    fn assert_trials(&self, parameter: &str, expected: Inline) {
        let mut table = csv::Reader::from_path(self.path("out/trials.csv")).unwrap();
        let mut trials = std::collections::BTreeSet::new();
        for row in table.deserialize() {
            let row: std::collections::HashMap<String, String> = row.unwrap();
            trials.insert(format!("{} [{}] {}\n", row[parameter], row["status"], row["detail"].trim_end()));
        }
        snapshot::assert_text(String::from_iter(trials), expected);
    }
}

#[cfg(target_os = "linux")]
fn wait_for(condition: impl Fn() -> bool) {
    let met = (0..12_000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(5));
        condition()
    });
    assert!(met, "gave up waiting");
}

#[cfg(target_os = "linux")]
fn signal(pid: u32, signal: i32) {
    // SAFETY: sending a signal touches no memory.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

#[cfg(target_os = "linux")]
fn is_gone(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z"))
}
