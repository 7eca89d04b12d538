//! Errors and panics, as a status with a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use autotune::ErrorKind;

/// How a call ended. `autotune_last_error` explains any status but the first. A later release may add others.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum autotune_status {
    AUTOTUNE_OK = 0,
    /// An argument was not acceptable, and nothing was done.
    AUTOTUNE_BAD_INPUT = 1,
    /// The work could not be finished, as when there is no memory for it.
    AUTOTUNE_FAILED = 2,
    /// There is no such value: the minimum of nothing, or a parameter that a configuration lacks.
    AUTOTUNE_NO_VALUE = 3,
    /// A bug in this library, which was stopped at its boundary.
    AUTOTUNE_INTERNAL_ERROR = 4,
}

pub(crate) type Result<T = ()> = std::result::Result<T, Refusal>;

pub(crate) struct Refusal(autotune_status, String);

pub(crate) fn bad_input(message: impl Display) -> Refusal {
    Refusal(autotune_status::AUTOTUNE_BAD_INPUT, message.to_string())
}

pub(crate) fn no_value(message: impl Display) -> Refusal {
    Refusal(autotune_status::AUTOTUNE_NO_VALUE, message.to_string())
}

impl From<autotune::Error> for Refusal {
    fn from(error: autotune::Error) -> Self {
        match error.kind() {
            ErrorKind::BadInput => bad_input(error),
            _ => Self(autotune_status::AUTOTUNE_FAILED, error.to_string()),
        }
    }
}

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

/// The message of the calling thread's last failed call, or "". It lasts until the thread's next failure.
///
///     if (autotune_embed("not an export", NULL) != AUTOTUNE_OK)
///         printf("autotune %s says: %s\n", autotune_version(), autotune_last_error());
#[unsafe(no_mangle)]
pub extern "C" fn autotune_last_error() -> *const c_char {
    // A C++ destructor may call this after the thread's storage has gone.
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Does the `work` of an exported function.
pub(crate) fn guarded(work: impl FnOnce() -> Result) -> autotune_status {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Refusal(autotune_status::AUTOTUNE_INTERNAL_ERROR, format!("a bug in autotune: {}", message.unwrap_or("?"))))
    });
    let Err(Refusal(status, message)) = outcome else { return autotune_status::AUTOTUNE_OK };
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(message)));
    status
}

pub(crate) fn c_string(text: impl Display) -> CString {
    CString::new(text.to_string().replace('\0', " ")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_status_with_a_message_for_its_own_thread() {
        // SAFETY: the message is a string that lasts until the next failure.
        let message = || unsafe { std::ffi::CStr::from_ptr(autotune_last_error()) }.to_owned();
        assert_eq!(guarded(|| panic!("out of\0order")), autotune_status::AUTOTUNE_INTERNAL_ERROR);
        assert_eq!(message().as_c_str(), c"a bug in autotune: out of order");
        assert!(std::thread::spawn(message).join().unwrap().is_empty());
    }
}
