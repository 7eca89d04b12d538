//! The options that choose a configuration, and what was chosen.

use std::ffi::{CString, c_char};

use autotune::{Config, Origin, Source};
use once_cell::race::OnceBox;

use crate::pointer;
use crate::status::{Result, bad_input, c_string};

/// How a plan or a look-up comes by its configuration. Zero in a field, or NULL for the whole, is the usual way.
#[repr(C)]
pub struct autotune_options {
    /// The cache's folder, in place of AUTOTUNE_CACHE or the user's data folder.
    pub cache: *const c_char,
    /// Values such as "unroll=8,threads=2", in place of the cache's. The rest, or all for "", are the heuristic's.
    pub config: *const c_char,
    /// The most threads to use, the caller's included.
    pub max_threads: usize,
    /// For later releases. It must be zero.
    pub reserved: [u64; 8],
}

/// Where a configuration came from. A later release may add others.
#[repr(u32)]
pub enum autotune_source {
    /// Tuned for this problem, this machine and this number of usable CPUs.
    AUTOTUNE_SOURCE_TUNED = 0,
    /// Tuned on this machine for a similar problem, or for another number of CPUs.
    AUTOTUNE_SOURCE_NEAREST = 1,
    /// The kernel's heuristic or, for a kernel of your own, nothing.
    AUTOTUNE_SOURCE_DEFAULT = 2,
    /// Passed in by the caller.
    AUTOTUNE_SOURCE_GIVEN = 3,
}

/// A configuration and where it came from. The text lasts as long as the handle that it describes.
#[repr(C)]
pub struct autotune_origin {
    pub source: autotune_source,
    /// "tuned", "nearest", "default" or "given".
    pub source_name: *const c_char,
    /// The entry that was used, or what made the look-up miss. It is for people, and its wording may change.
    pub reason: *const c_char,
    /// As "name=value,name=value".
    pub config: *const c_char,
    /// For later releases.
    pub reserved: [u64; 8],
}

#[derive(Default)]
pub(crate) struct Options<'a> {
    pub cache: Option<&'a str>,
    pub config: Option<Config>,
    pub max_threads: Option<usize>,
}

impl Options<'_> {
    pub(crate) unsafe fn read(options: *const autotune_options) -> Result<Self> {
        if options.is_null() {
            return Ok(Self::default());
        }
        // SAFETY: the caller vouches for its pointers.
        unsafe {
            let options = pointer::one("options", options)?;
            check_reserved("options", &options.reserved)?;
            Ok(Self {
                cache: pointer::optional_text("cache", options.cache)?,
                config: pointer::optional_text("config", options.config)?.map(config).transpose()?,
                max_threads: Some(options.max_threads).filter(|&threads| threads > 0),
            })
        }
    }
}

/// A program that was built for a later release may have asked for something there.
pub(crate) fn check_reserved(name: &str, reserved: &[u64]) -> Result {
    if reserved.iter().any(|&word| word != 0) {
        return Err(bad_input(format!("`{name}` did not start from all zeros, or uses a field of a later release")));
    }
    Ok(())
}

/// The two kernels' builders have these methods in common, and no trait.
macro_rules! with_options {
    ($options:expr, $builder:expr) => {{
        let (options, mut builder) = ($options, $builder);
        if let Some(folder) = options.cache {
            builder = builder.cache(folder);
        }
        if let Some(config) = options.config {
            builder = builder.config(config);
        }
        if let Some(threads) = options.max_threads {
            builder = builder.max_threads(threads);
        }
        builder
    }};
}
pub(crate) use with_options;

/// Named values as `name=value,name=value` or, where a value's type or commas call for it, as a JSON object.
pub(crate) fn config(text: &str) -> Result<Config> {
    if text.trim_start().starts_with('{') {
        serde_json::from_str(text).map_err(|error| bad_input(format!("`{text}` is not named values: {error}")))
    } else {
        Ok(text.parse()?)
    }
}

pub(crate) struct Choice {
    config: Config,
    origin: Origin,
    /// Made when asked for, since the reason for a miss may take a listing of the cache.
    texts: OnceBox<[CString; 3]>,
}

impl Choice {
    pub(crate) fn new(config: Config, origin: &Origin) -> Self {
        Self { config, origin: origin.clone(), texts: OnceBox::new() }
    }

    pub(crate) fn describe(&self) -> autotune_origin {
        let Self { config, origin, texts } = self;
        let texts =
            texts.get_or_init(|| Box::new([c_string(origin.source()), c_string(origin.reason()), c_string(config)]));
        let [source_name, reason, config] = texts.each_ref().map(|text| text.as_ptr());
        let source = match origin.source() {
            Source::Tuned => autotune_source::AUTOTUNE_SOURCE_TUNED,
            Source::Nearest => autotune_source::AUTOTUNE_SOURCE_NEAREST,
            Source::Given => autotune_source::AUTOTUNE_SOURCE_GIVEN,
            _ => autotune_source::AUTOTUNE_SOURCE_DEFAULT,
        };
        autotune_origin { source, source_name, reason, config, reserved: [0; _] }
    }
}
