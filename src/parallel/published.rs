//! A value that is set once, without waiting. `OnceLock` waits for whoever is setting it, who after a fork is gone.

use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// The value is never freed.
#[derive(Default)]
pub(crate) struct Published<T>(AtomicPtr<T>, PhantomData<T>);

impl<T: Sync + 'static> Published<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()), PhantomData)
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or came from a box that is never freed or changed.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// Threads that come at once may each make a value. All get the first that is finished.
    #[inline]
    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        self.get().unwrap_or_else(|| self.publish(make))
    }

    #[cold]
    #[inline(never)]
    fn publish(&self, make: impl FnOnce() -> T) -> &'static T {
        let own = Box::into_raw(Box::new(make()));
        // SAFETY: a box that was published is never freed, and one that was not is still ours alone.
        unsafe {
            &*self.0.compare_exchange(null_mut(), own, AcqRel, Acquire).map_or_else(
                |first| {
                    drop(Box::from_raw(own));
                    first
                },
                |_| own,
            )
        }
    }

    /// Leaves the value to those who have it, and starts again.
    #[cfg(unix)]
    pub(super) fn forget(&self) {
        self.0.swap(null_mut(), AcqRel);
    }
}
