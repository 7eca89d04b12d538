//! What the plans of the two filters have in common.

use std::ffi::c_void;

use autotune::Mode;

use crate::choice::Choice;
use crate::pointer::Extent;
use crate::status::{Result, bad_input};

/// What lies beyond the ends of an axis, named as in scipy.ndimage: one of the AUTOTUNE_MODE_ constants.
pub type autotune_mode = u32;
pub const AUTOTUNE_MODE_REFLECT: autotune_mode = 0;
pub const AUTOTUNE_MODE_MIRROR: autotune_mode = 1;
pub const AUTOTUNE_MODE_NEAREST: autotune_mode = 2;
pub const AUTOTUNE_MODE_WRAP: autotune_mode = 3;
pub const AUTOTUNE_MODE_CONSTANT: autotune_mode = 4;

pub(crate) fn modes(modes: &[autotune_mode]) -> Result<Vec<Mode>> {
    let mode = |&mode: &autotune_mode| match mode {
        AUTOTUNE_MODE_REFLECT => Ok(Mode::Reflect),
        AUTOTUNE_MODE_MIRROR => Ok(Mode::Mirror),
        AUTOTUNE_MODE_NEAREST => Ok(Mode::Nearest),
        AUTOTUNE_MODE_WRAP => Ok(Mode::Wrap),
        AUTOTUNE_MODE_CONSTANT => Ok(Mode::Constant),
        unknown => Err(bad_input(format!("there is no `mode` {unknown}"))),
    };
    modes.iter().map(mode).collect()
}

pub(crate) fn dimensions(ndim: usize) -> Result<usize> {
    let refusal = || bad_input(format!("`ndim` is {ndim}, and the filter takes 1, 2 or 3"));
    (1..=3).contains(&ndim).then_some(ndim).ok_or_else(refusal)
}

/// Evaluates `$body` with `$T` as the type that `$dtype` names.
macro_rules! with_dtype {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::filter::with_dtype!($dtype, $T => $body;
            AUTOTUNE_DTYPE_F32 f32, AUTOTUNE_DTYPE_F64 f64, AUTOTUNE_DTYPE_U8 u8, AUTOTUNE_DTYPE_U16 u16, AUTOTUNE_DTYPE_I16 i16)
    };
    ($dtype:expr, $T:ident => $body:expr; $($name:ident $type:ty),*) => {
        match $dtype {
            $($crate::$name => {
                type $T = $type;
                $body
            })*
            other => Err(bad_input(format!("the filter's `dtype` is F32, F64, U8, U16 or I16, not {other}"))),
        }
    };
}
pub(crate) use with_dtype;

/// A plan for whichever type the caller's arrays have. The `extents` are those of the two arrays.
pub(crate) trait Untyped: Send + Sync {
    unsafe fn filter(&self, input: *const c_void, output: *mut c_void, extents: [Extent; 2]) -> Result;
}

pub(crate) struct Filter<P: ?Sized> {
    pub choice: Choice,
    plan: Box<P>,
    voxels: usize,
    /// Those of the input and the output.
    pub extents: [Extent; 2],
}

impl<P: ?Sized> Filter<P> {
    pub(crate) fn new(choice: Choice, plan: Box<P>, shape: &[usize]) -> Self {
        let voxels = shape.iter().product();
        Self { choice, plan, voxels, extents: [Extent::contiguous(voxels); 2] }
    }

    /// The caller vouches for arrays with the plan's extents.
    pub(crate) unsafe fn run(&self, input: *const c_void, output: *mut c_void, len: usize) -> Result
    where
        P: Untyped,
    {
        // SAFETY: the caller vouches for the arrays.
        unsafe { self.for_arrays_of(len)?.filter(input, output, self.extents) }
    }

    /// A wrong length is refused before any slice is made of it.
    pub(crate) fn for_arrays_of(&self, len: usize) -> Result<&P> {
        if len != self.voxels {
            return Err(bad_input(format!("`len` is {len}, and the plan's shape has {} values", self.voxels)));
        }
        Ok(&self.plan)
    }
}

/// The two arrays, unless they overlap. `remedy` ends that refusal.
pub(crate) unsafe fn apart<'a, T>(
    input: *const c_void,
    output: *mut c_void,
    extents: [Extent; 2],
    remedy: &str,
) -> Result<(&'a [T], &'a mut [T])> {
    let (from, mut to) = (extents[0].around::<T>("input", input)?, extents[1].around::<T>("output", output)?);
    let [a, b] = [from, to].map(|array| array.addr().get()..array.addr().get() + array.len() * size_of::<T>());
    if a.start < b.end && b.start < a.end {
        return Err(bad_input(format!("`input` and `output` overlap{remedy}")));
    }
    // SAFETY: the arrays are apart, and the caller vouches for their length.
    Ok(unsafe { (from.as_ref(), to.as_mut()) })
}
