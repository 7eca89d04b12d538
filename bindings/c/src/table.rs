//! Choosing the configuration of a user's own kernel by size.

use std::ffi::c_char;

use autotune::{Config, Table};

use crate::choice::autotune_options;
use crate::lookup::{autotune_config, read_lookup};
use crate::pointer;
use crate::status::{Result, autotune_status, bad_input, guarded};

/// The configurations of one kernel for all its sizes, read from the cache once.
pub struct autotune_table {
    table: Table<Config>,
    size_count: usize,
}

/// What `autotune_table_choose` returns if the table has no configuration for the sizes.
pub const AUTOTUNE_MISS: isize = -1;

/// Reads the table of `kernel`. An empty table is no error: every choice from it is a miss.
///
/// `names` has the names of the sizes to choose by, as "m,n", and `problem` has the values that do not vary.
/// The other arguments are those of `autotune_lookup`.
///
///     autotune_table *table;
///     autotune_table_create("gemm", "dtype=f32", "m,n", NULL, NULL, &table);
///     const size_t sizes[] = {100, 64};
///     ptrdiff_t index = autotune_table_choose(table, sizes, 2);
///     if (index == AUTOTUNE_MISS) puts("run the default");
///     else printf("run what was prepared for configuration %td\n", index);
///     autotune_table_destroy(table);
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_table_create(
    kernel: *const c_char,
    problem: *const c_char,
    names: *const c_char,
    revision: *const c_char,
    options: *const autotune_options,
    table: *mut *mut autotune_table,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        pointer::create("table", table, || {
            let names = split_names(pointer::text("names", names)?)?;
            let table = read_lookup(kernel, problem, revision, options)?.table(&names);
            Ok(autotune_table { table, size_count: names.len() })
        })
    }
}

fn split_names(text: &str) -> Result<Vec<&str>> {
    let names: Vec<_> = text.split(',').map(str::trim).collect();
    let is_bad =
        |(at, name): (usize, &&str)| name.is_empty() || name.contains([' ', '=']) || names[..at].contains(name);
    if names.iter().enumerate().any(is_bad) {
        return Err(bad_input(format!("`names` must be distinct names such as \"m,n\", not {text:?}")));
    }
    Ok(names)
}

/// The index of the configuration for the `len` `sizes`, which are in the order of their names, or AUTOTUNE_MISS.
///
/// It takes no lock and is quick enough to run before every call of a kernel. It sets no error message, and a NULL
/// pointer or a wrong `len` is a miss too. `autotune_table_lookup` gives the reason for any miss.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_table_choose(table: *const autotune_table, sizes: *const usize, len: usize) -> isize {
    if !table.is_aligned() || !sizes.is_aligned() || sizes.is_null() {
        return AUTOTUNE_MISS;
    }
    // SAFETY: the caller vouches for its pointers.
    let index = unsafe {
        let table = table.as_ref().filter(|table| table.size_count == len);
        table.and_then(|table| table.table.index(std::slice::from_raw_parts(sizes, len)))
    };
    index.map_or(AUTOTUNE_MISS, usize::cast_signed)
}

/// Gives the number of the table's distinct configurations. Every index is less than that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_table_count(table: *const autotune_table, count: *mut usize) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe { pointer::give("count", count, pointer::one("table", table)?.table.configs().len()) })
}

/// Gives a copy of the configuration at `index`, so that you can prepare it beforehand. It has no origin, since that
/// depends on the sizes. Free it with `autotune_config_destroy`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_table_config(
    table: *const autotune_table,
    index: usize,
    config: *mut *mut autotune_config,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        pointer::create("config", config, || {
            let configs = pointer::one("table", table)?.table.configs();
            let beyond = || bad_input(format!("`index` is {index}, and the table's count is {}", configs.len()));
            Ok(autotune_config::new(configs.get(index).ok_or_else(beyond)?, None))
        })
    }
}

/// Gives what `autotune_lookup` would have given for these `sizes` when the table was read, with its origin or the
/// reason for a miss. It is far slower than a choice. Free it with `autotune_config_destroy`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_table_lookup(
    table: *const autotune_table,
    sizes: *const usize,
    len: usize,
    config: *mut *mut autotune_config,
) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        pointer::create("config", config, || {
            let autotune_table { table, size_count } = pointer::one("table", table)?;
            if len != *size_count {
                return Err(bad_input(format!("`len` is {len}, and the number of the table's sizes is {size_count}")));
            }
            let sizes = pointer::array::<usize>("sizes", sizes.cast(), len)?.as_ref();
            Ok(autotune_config::new(table.choose(sizes), Some(&table.origin(sizes))))
        })
    }
}

/// Frees a table, which may be NULL. The configurations that it gave stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_table_destroy(table: *mut autotune_table) {
    // SAFETY: the caller gives up a handle of ours.
    unsafe { pointer::destroy(table) }
}
