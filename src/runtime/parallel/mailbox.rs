//! The shared state through which a caller hands a job to helper threads and learns that it is done.
//!
//! A job has numbered slots, each of which is one thread's share of the work. The time of a short call is mostly cache
//! lines moving between cores, so taking a slot and finishing it are one atomic operation each. Mailboxes are never
//! freed, because a helper may read one at any time.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use once_cell::race::OnceBox;

use super::pinning::Placement;
use super::team::{lock, spin_until};

/// The most slots that one mailbox holds. A larger job uses several, so that few threads contend for each.
pub(super) const SLOTS: usize = 8;
/// A caller adds this to `unfinished` before it sleeps, so that the last helper knows to wake it.
const ASLEEP: usize = 2 * SLOTS;

/// What a thread needs to run a slot. It lives on the caller's stack.
pub(super) struct Job<'a> {
    pub work: &'a (dyn Fn(usize) + Sync),
    pub placement: &'a Arc<Placement>,
    /// The CPU of each slot. It is empty if threads are not pinned.
    pub order: &'a [usize],
    pub panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Job<'_> {
    pub(super) fn work(&self, slot: usize) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (self.work)(slot))) {
            // An earlier panic's payload is leaked, because dropping it could panic again.
            std::mem::forget(lock(&self.panic).replace(panic));
        }
    }
}

#[derive(Default)]
#[repr(C, align(128))]
pub(super) struct Mailbox {
    /// How many slots were offered. It is zero while no call owns the mailbox.
    offered: AtomicUsize,
    /// A bit for each slot that nobody has taken, counted from `first_slot`.
    free: AtomicU64,
    unfinished: AtomicUsize,
    first_slot: AtomicUsize,
    job: AtomicPtr<()>,
    next: OnceBox<Mailbox>,
    wakeup: (Mutex<()>, Condvar),
}

impl Mailbox {
    /// This mailbox and all that follow it.
    pub(super) fn all(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |mailbox| mailbox.next.get())
    }

    pub(super) fn offered(&self) -> usize {
        self.offered.load(Relaxed)
    }

    pub(super) fn has_free_slot(&self) -> bool {
        self.free.load(SeqCst) != 0
    }

    /// Offers 1 to `SLOTS` slots of `job` in the first unused mailbox from this one on, and calls `meanwhile` with that.
    /// Then it runs every slot that no helper has taken, and waits for the rest.
    pub(super) fn offer(&self, job: &Job, slots: Range<usize>, meanwhile: &dyn Fn(&Self)) {
        /// Waits for the helpers when dropped, so that `job` outlives them even if the caller panics.
        struct Offer<'a>(&'a Mailbox, &'a Job<'a>);
        impl Drop for Offer<'_> {
            fn drop(&mut self) {
                self.0.close(self.1);
            }
        }
        let mut mailbox = self;
        while mailbox.offered.compare_exchange(0, slots.len(), Acquire, Relaxed).is_err() {
            mailbox = mailbox.next.get_or_init(Box::default);
        }
        let _offer = Offer(mailbox, job);
        mailbox.job.store(std::ptr::from_ref(job).cast_mut().cast(), Relaxed);
        mailbox.first_slot.store(slots.start, Relaxed);
        mailbox.unfinished.store(slots.len(), Relaxed);
        mailbox.free.store((1 << slots.len()) - 1, SeqCst);
        meanwhile(mailbox);
    }

    /// Runs a free slot on a helper thread, and returns its number. A helper prefers the slot that it had last time,
    /// because it then keeps its CPU and the data in its cache.
    pub(super) fn help(&self, preferred: usize) -> Option<usize> {
        let slot = self.take_slot(preferred)?;
        // SAFETY: `offer` stores the job before it makes a slot available, and returns only after all are finished.
        let job = unsafe { &*self.job.load(Relaxed).cast::<Job>() };
        job.placement.move_helper(slot.checked_rem(job.order.len()).map(|slot| job.order[slot]));
        job.work(slot);
        if self.unfinished.fetch_sub(1, Release) == ASLEEP + 1 {
            let _caller_is_waiting = lock(&self.wakeup.0);
            self.wakeup.1.notify_all();
        }
        Some(slot)
    }

    fn take_slot(&self, preferred: usize) -> Option<usize> {
        let preferred = 1_u64.rotate_left(preferred.wrapping_sub(self.first_slot.load(Relaxed)) as u32);
        let pick = |free: u64| if free & preferred != 0 { preferred } else { free & free.wrapping_neg() };
        let free = self.free.fetch_update(AcqRel, Relaxed, |free| (free != 0).then(|| free ^ pick(free))).ok()?;
        Some(self.first_slot.load(Relaxed) + pick(free).trailing_zeros() as usize)
    }

    /// Runs the free slots on the caller's thread. `job` is the one on offer here.
    pub(super) fn take_back(&self, job: &Job) {
        while let Some(slot) = self.take_slot(0) {
            job.work(slot);
            self.unfinished.fetch_sub(1, Relaxed);
        }
    }

    fn close(&self, job: &Job) {
        self.take_back(job);
        if !spin_until(|| self.unfinished.load(Acquire) == 0, || false) {
            self.unfinished.fetch_add(ASLEEP, Relaxed);
            let woken = self.wakeup.1.wait_while(lock(&self.wakeup.0), |()| self.unfinished.load(Acquire) != ASLEEP);
            drop(woken.unwrap_or_else(PoisonError::into_inner));
        }
        self.offered.store(0, Release);
    }
}
