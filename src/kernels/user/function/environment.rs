//! The environment variables that a function's library finds when it is loaded.

use std::sync::Once;

use crate::base::config::Config;
use crate::base::document::Item;
use crate::base::error::{Error, Result};
use crate::engine::space::{Scope, Template};
use crate::kernels::user::step;

pub(super) fn read(table: &Item, scope: Scope) -> Result<Vec<(String, Template)>> {
    let variables = step::variables(table, scope)?;
    for (name, value) in &variables {
        if value.names_out() {
            return Err(table.error(format!(
                "`{name}` cannot depend on `out`, since builds share a process; for that, tune a [command]"
            )));
        } else if value.mentions().next().is_none() {
            check(name, value.text(&Config::default())?).map_err(|why| table.error(why))?;
        }
    }
    Ok(variables)
}

fn check(name: &str, value: String) -> Result<String> {
    if value.contains('\0') { Err(Error::input(format!("`{name}` cannot hold a zero byte"))) } else { Ok(value) }
}

/// Sets the variables, but only on the first call in a process. Later, a library's threads may be reading them.
pub(super) fn enter(variables: &[(String, Template)], config: &Config) -> Result<()> {
    static ENTERED: Once = Once::new();
    let values = variables.iter().map(|(name, value)| Ok((name, check(name, value.text(config)?)?)));
    let values = values.collect::<Result<Vec<_>>>()?;
    ENTERED.call_once(|| values.iter().for_each(|(name, value)| set(name, value)));
    Ok(())
}

#[cfg(not(windows))]
fn set(name: &str, value: &str) {
    // SAFETY: no library of the user's is loaded yet, and the process's other threads only wait on pipes.
    unsafe { std::env::set_var(name, value) };
}

/// Uses `_wputenv`, because the C run time keeps its own copy of the environment, and that must change too.
#[cfg(windows)]
fn set(name: &str, value: &str) {
    unsafe extern "C" {
        fn _wputenv(assignment: *const u16) -> std::ffi::c_int;
    }
    let assignment: Vec<_> = format!("{name}={value}\0").encode_utf16().collect();
    // SAFETY: the text ends with a zero, and is copied. No library of the user's is loaded yet.
    unsafe { _wputenv(assignment.as_ptr()) };
}
