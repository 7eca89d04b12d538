//! The C interface. Doc comments on public items become those of `include/autotune.h`, and their names are C's.
//!
//! An exported function is unsafe for one reason: it trusts the caller's pointers where `pointer` cannot check them.

#![allow(non_camel_case_types)]

#[cfg(panic = "abort")]
compile_error!("a panic must unwind, so that it can become a status");

mod choice;
// The filters' conversions are compiled with this crate, which the unit test need not wait for.
#[cfg(not(test))]
mod conv3d;
#[cfg(not(test))]
mod filter;
#[cfg(not(test))]
mod gauss3d;
mod lookup;
mod pointer;
mod reduction;
mod status;
mod table;

use std::ffi::c_char;

use status::{autotune_status, guarded};

/// The type of an array's values: AUTOTUNE_DTYPE_F32, _F64, _F16, or _U8, _I8 and so on up to _U64 and _I64.
pub type autotune_dtype = u32;
pub const AUTOTUNE_DTYPE_F32: autotune_dtype = 0;
pub const AUTOTUNE_DTYPE_F64: autotune_dtype = 1;
pub const AUTOTUNE_DTYPE_U8: autotune_dtype = 2;
pub const AUTOTUNE_DTYPE_U16: autotune_dtype = 3;
pub const AUTOTUNE_DTYPE_I16: autotune_dtype = 4;
pub const AUTOTUNE_DTYPE_I32: autotune_dtype = 5;
pub const AUTOTUNE_DTYPE_I64: autotune_dtype = 6;
pub const AUTOTUNE_DTYPE_I8: autotune_dtype = 7;
pub const AUTOTUNE_DTYPE_U32: autotune_dtype = 8;
pub const AUTOTUNE_DTYPE_U64: autotune_dtype = 9;
pub const AUTOTUNE_DTYPE_F16: autotune_dtype = 10;

/// The library's release, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn autotune_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Makes the text of `autotune cache export` part of this process's cache, behind the cache's folders.
/// `entries`, which may be NULL, gets the number of its entries that are for this machine.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autotune_embed(exported: *const c_char, entries: *mut usize) -> autotune_status {
    // SAFETY: the caller vouches for its pointers.
    guarded(|| unsafe {
        let count = autotune::embed(pointer::text("exported", exported)?)?;
        if entries.is_null() { Ok(()) } else { pointer::give("entries", entries, count) }
    })
}
