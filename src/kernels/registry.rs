//! The list of built-in kernels, and the ways to find any kernel.

#[cfg(feature = "cli")]
pub(crate) use find::*;

use crate::base::error::{Error, Result};
use crate::engine::library::Tuner;

macro_rules! built_ins {
    ($($(#[$only:meta])* $kernel:ident,)*) => {
        const NAMES: &[&str] = &[$($(#[$only])* super::$kernel::KERNEL),*];

        /// The first is the one that a command means where it names none.
        #[cfg(feature = "cli")]
        pub(crate) const BUILT_INS: &[super::builtin::Registration] =
            &[$($(#[$only])* super::$kernel::tuning::REGISTRATION),*];
    };
}

built_ins! {
    gauss3d,
    conv3d,
    reduce,
    reduce_axis,
    #[cfg(all(test, feature = "cli"))]
    toy,
}

/// Refuses a name that a user's kernel cannot have in the cache.
pub(crate) fn check_name(name: &str) -> Result<()> {
    const LONGEST: usize = 200;
    if NAMES.contains(&name.strip_suffix("-cuda").unwrap_or(name)) {
        return Err(Error::input(format!("`{name}` is the name of a built-in kernel; give yours another `name`")));
    }
    if name.trim().is_empty() || name.len() > LONGEST {
        return Err(Error::input(format!("a kernel's `name` has 1 to {LONGEST} bytes")));
    }
    Ok(())
}

impl Tuner {
    /// Starts describing the kernel that the cache will know as `name`.
    pub fn new(name: &str) -> Self {
        // The engine knows no built-in by name, so the check is made here.
        Self::named(name, check_name(name))
    }
}

#[cfg(feature = "cli")]
mod find {
    use super::{BUILT_INS, NAMES};
    use crate::base::config::Named;
    use crate::base::error::{Error, Result};
    use crate::engine::kernel::{KernelId, KernelSpec};
    use crate::kernels::builtin::Registration;
    use crate::kernels::user::KernelFile;
    use crate::runtime::device::DeviceKind;

    /// "gauss3d, conv3d, ...".
    pub(crate) fn names() -> String {
        NAMES.join(", ")
    }

    pub(crate) fn built_in(name: &str) -> Option<&'static Registration> {
        BUILT_INS.iter().find(|kernel| kernel.info.name == name)
    }

    /// The built-in kernel, on its device, whose entries have this name.
    pub(crate) fn built_in_of_entry(name: &str) -> Option<Box<dyn KernelSpec>> {
        let on_each_device = |kernel: &'static Registration| {
            DeviceKind::NAMES.iter().filter_map(move |&(device, _)| kernel.on(device).ok())
        };
        BUILT_INS.iter().flat_map(on_each_device).find(|kernel| kernel.name() == name)
    }

    pub(crate) fn open(id: &KernelId) -> Result<Box<dyn KernelSpec>> {
        match id {
            KernelId::BuiltIn { name, device } => {
                built_in(name).ok_or_else(|| Error::input(format!("`{name}` is no built-in kernel")))?.on(*device)
            }
            KernelId::File { path, source } => Ok(Box::new(KernelFile::new(source.clone(), path.into())?)),
        }
    }
}
