//! Loading what was tuned for a user's own kernel.

use std::collections::HashMap;
use std::ffi::{CString, c_char};

use autotune::{Config, Lookup, Origin, Value};

use crate::choice::{self, Choice, Options, autotune_options, autotune_origin};
use crate::pointer;
use crate::status::{Result, autotune_status, bad_input, c_string, guarded, no_value};

/// The parameter values that a look-up found. After a miss there are none.
pub struct autotune_config {
    values: HashMap<String, (Value, CString)>,
    /// A table's configuration has no origin until it is chosen for some sizes.
    choice: Option<Choice>,
}

impl autotune_config {
    pub(crate) fn new(config: &Config, origin: Option<&Origin>) -> Self {
        let values = config.iter().map(|(name, value)| (name.into(), (value.clone(), c_string(value)))).collect();
        Self { values, choice: origin.map(|origin| Choice::new(config.clone(), origin)) }
    }
}

/// Finds the configuration that was tuned for `kernel` on `problem`. A miss is no error: see `autotune_config_origin`.
///
/// `problem` has the named sizes as "n=1000,layout=rows", or as a JSON object if a text has a comma or looks like a
/// number; "" if there are none. `revision` is the one that the entry must have, and of `options` only `cache` may
/// be set. Either may be NULL. Write a whole number in full: "1e6" is a real number here, and "64Mi" is text.
///
///     autotune_config *config;
///     int64_t block = 1024; // A miss leaves it as it is.
///     if (autotune_lookup("my-sum", "n=1000000", NULL, NULL, &config) == AUTOTUNE_OK)
///         autotune_config_integer(config, "block", &block);
///     autotune_config_destroy(config);
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_lookup(
    kernel: *const c_char,
    problem: *const c_char,
    revision: *const c_char,
    options: *const autotune_options,
    config: *mut *mut autotune_config,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        pointer::create("config", config, || {
            let (config, origin) = read_lookup(kernel, problem, revision, options)?.load();
            Ok(autotune_config::new(&config, Some(&origin)))
        })
    }
}

/// The arguments that a look-up and a table have in common.
pub(crate) unsafe fn read_lookup(
    kernel: *const c_char,
    problem: *const c_char,
    revision: *const c_char,
    options: *const autotune_options,
) -> Result<Lookup> {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        let lookup = Lookup::new(pointer::text("kernel", kernel)?, choice::config(pointer::text("problem", problem)?)?);
        let lookup = pointer::optional_text("revision", revision)?.into_iter().fold(lookup, Lookup::revision);
        let Options { cache, config: None, max_threads: None } = Options::read(options)? else {
            return Err(bad_input("in the `options` of a look-up, only `cache` may be set"));
        };
        Ok(cache.into_iter().fold(lookup, Lookup::cache))
    }
}

/// Gives what `read` makes of the parameter `name`, or why it is not what was wanted.
unsafe fn get<T>(
    config: *const autotune_config,
    name: *const c_char,
    value: *mut T,
    read: fn(&Value, &CString) -> std::result::Result<T, &'static str>,
) -> Result {
    // SAFETY: the caller vouches for its pointers.
    let (config, name) = unsafe { (pointer::one("config", config)?, pointer::text("name", name)?) };
    pointer::checked("value", value)?;
    let (found, text) =
        config.values.get(name).ok_or_else(|| no_value(format!("the configuration has no `{name}`")))?;
    let read =
        read(found, text).map_err(|wanted| bad_input(format!("`{name}` is `{found}`, which is not {wanted}")))?;
    // SAFETY: as above.
    unsafe { pointer::give("value", value, read) }
}

/// Reads a whole number, or a switch as 0 or 1. If `config` lacks `name`, the status is AUTOTUNE_NO_VALUE and
/// `value` is left as it is, so it can hold your default.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_config_integer(
    config: *const autotune_config,
    name: *const c_char,
    value: *mut i64,
) -> autotune_status {
    let read = |found: &Value, _: &CString| match *found {
        Value::Int(number) => Ok(number),
        Value::Bool(switch) => Ok(switch.into()),
        _ => Err("a whole number"),
    };
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe { get(config, name, value, read) })
}

/// The same for any number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_config_real(
    config: *const autotune_config,
    name: *const c_char,
    value: *mut f64,
) -> autotune_status {
    let read = |found: &Value, _: &CString| match *found {
        Value::Int(number) => Ok(number as f64),
        Value::Float(number) => Ok(number),
        _ => Err("a number"),
    };
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe { get(config, name, value, read) })
}

/// The same for any value, as text that lasts as long as `config`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_config_text(
    config: *const autotune_config,
    name: *const c_char,
    value: *mut *const c_char,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe { get(config, name, value, |_, text| Ok(text.as_ptr())) })
}

/// Says where the configuration came from, or why it is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_config_origin(
    config: *const autotune_config,
    origin: *mut autotune_origin,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe {
        let choice = pointer::one("config", config)?.choice.as_ref();
        let choice = choice.ok_or_else(|| no_value("the origin depends on the sizes; call `autotune_table_lookup`"))?;
        pointer::give("origin", origin, choice.describe())
    })
}

/// Frees a configuration, which may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_config_destroy(config: *mut autotune_config) {
    // SAFETY: the caller gives up a handle of ours.
    unsafe { pointer::destroy(config) }
}
