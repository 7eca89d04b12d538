//! The command as a user meets it.

mod bad_input;
mod files;
mod replay;
mod sandbox;
mod tuning;

use sandbox::Sandbox;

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
}
