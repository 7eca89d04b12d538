//! The process's helper threads, and the hand-off that lends them to a call.
//!
//! A caller offers a job with one slot for each thread. It runs the first slot itself, and then any that no helper has
//! taken, so it never waits for a thread that has not started. Rayon owns the threads and puts them to sleep. Waking
//! one takes tens of microseconds, so a helper spins for a while after a job in case another follows.
//!
//! A caller wakes one helper, and each helper that starts wakes two more, so a call pays for one wake-up on any machine.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use once_cell::race::OnceBox;

use super::mailbox::{Job, Mailbox, SLOTS};
use super::pinning::Placement;
use super::waking::Burst;
use crate::runtime::machine::affinity;

/// How long a thread spins for more work before it sleeps.
pub(crate) const SPIN_TIME: Duration = Duration::from_micros(200);
/// How long it spins before it also yields, which takes a good part of a microsecond.
const YIELD_AFTER: Duration = Duration::from_micros(10);

/// The head of a list of teams. Each fork adds one, and the last belongs to this process.
static FIRST: OnceBox<Team> = OnceBox::new();

#[derive(Default)]
pub(super) struct Team {
    mailboxes: Mailbox,
    /// The number of helpers that are awake or are being woken.
    awake: AtomicUsize,
    pool: Mutex<Option<rayon::ThreadPool>>,
    pub burst: Burst,
    process: u32,
    /// Set in a forked child, which must start a new team: the threads are gone, and their locks may never be released.
    inherited: AtomicBool,
    successor: OnceBox<Team>,
}

impl Team {
    pub(super) fn of_this_process() -> &'static Self {
        let mut place = &FIRST;
        loop {
            let team = place.get_or_init(|| {
                mark_teams_after_fork();
                Box::new(Self { process: std::process::id(), ..Self::default() })
            });
            if !team.inherited.load(Relaxed) {
                return team;
            }
            place = &team.successor;
        }
    }

    pub(super) fn is_asleep(&self) -> bool {
        self.awake.load(Relaxed) == 0
    }

    /// Calls `work` once with each slot below `slots`, on up to that many threads.
    pub(super) fn run(&'static self, slots: usize, placement: &Arc<Placement>, work: &(dyn Fn(usize) + Sync)) {
        let job = Job { work, placement, order: placement.order(), panic: Mutex::new(None) };
        self.offer(&job, 1..slots, &self.mailboxes, &|| job.work(0));
        if let Some(panic) = job.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            resume_unwind(panic);
        }
    }

    /// Offers `slots` in as many mailboxes as they need, from `first` on. Then it does its `own` work, and takes back
    /// every slot that is still free before it waits for any.
    fn offer(&'static self, job: &Job, slots: Range<usize>, first: &Mailbox, own: &dyn Fn()) {
        if slots.is_empty() {
            self.wake_first(slots.end - 1);
            return own();
        }
        let end = slots.end.min(slots.start + SLOTS);
        first.offer(job, slots.start..end, &|mailbox| {
            self.offer(job, end..slots.end, mailbox, &|| {
                own();
                mailbox.take_back(job);
            });
        });
    }

    /// The slots that all callers have on offer.
    fn offered(&self) -> usize {
        self.mailboxes.all().map(Mailbox::offered).sum()
    }

    /// Counts one more helper as awake, if a slot lacks one and a pool of this many `threads` has one to spare.
    fn claim_sleeper(&self, threads: usize) -> bool {
        let wanted = self.offered().min(threads);
        self.awake.fetch_update(SeqCst, SeqCst, |awake| (awake < wanted).then_some(awake + 1)).is_ok()
    }

    /// Wakes one helper, if too few are awake. The pool grows to the largest number `wanted` so far.
    fn wake_first(&'static self, wanted: usize) {
        if self.awake.load(SeqCst) >= self.offered() {
            return;
        }
        // The fork handler does not run for a fork that began before it was registered, so check here too.
        if self.process != std::process::id() {
            return self.inherited.store(true, Relaxed);
        }
        let mut pool = lock(&self.pool);
        if pool.as_ref().is_none_or(|pool| pool.current_num_threads() < wanted) {
            // If the system refuses more threads, keep the old pool.
            *pool = new_pool(wanted).or(pool.take());
        }
        if let Some(pool) = pool.as_ref().filter(|pool| self.claim_sleeper(pool.current_num_threads())) {
            pool.spawn(|| self.help());
        }
    }

    fn help(&'static self) {
        for _ in (0..2).take_while(|_| self.claim_sleeper(rayon::current_num_threads())) {
            // On a thread of the pool, this spawns into that pool and needs no lock.
            rayon::spawn(|| self.help());
        }
        let is_needed = || self.mailboxes.all().any(Mailbox::has_free_slot);
        let (mut home, mut last_slot) = (&self.mailboxes, 0);
        // A helper mostly watches the mailbox that it served last, so each cache line is shared by only a few.
        while spin_until(|| home.has_free_slot(), is_needed) || self.stays_awake(is_needed) {
            let mut mailboxes = std::iter::once(home).chain(self.mailboxes.all());
            if let Some(served) = mailboxes.find_map(|mailbox| Some((mailbox, mailbox.help(last_slot)?))) {
                (home, last_slot) = served;
            }
        }
    }

    /// Decrements `awake` before checking for work again, so that no wake-up is lost. A caller publishes its work
    /// before it reads `awake`, so one of the two always sees the other.
    fn stays_awake(&self, is_needed: impl Fn() -> bool) -> bool {
        self.awake.fetch_sub(1, SeqCst);
        is_needed().then(|| self.awake.fetch_add(1, SeqCst)).is_some()
    }
}

fn new_pool(threads: usize) -> Option<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|index| format!("autotune-{index}"))
        // A new thread inherits the mask of its creator, which may be pinned.
        .start_handler(|_| _ = affinity::set_mask(&affinity::process_mask()))
        .build()
        .ok()
}

/// Registers the fork handler again for each new team, which is harmless. A run-once flag would not do, because a child
/// could inherit the flag without the handler.
fn mark_teams_after_fork() {
    #[cfg(unix)]
    {
        extern "C" fn mark() {
            let teams = std::iter::successors(FIRST.get(), |team| team.successor.get());
            teams.for_each(|team| team.inherited.store(true, Relaxed));
        }
        // SAFETY: the handler only reads and writes atomics, which is allowed in a forked child.
        unsafe { libc::pthread_atfork(None, None, Some(mark)) };
    }
}

/// Spins until a condition is true or `SPIN_TIME` has passed, and returns whether one became true. It tests `ready` all
/// the time, and `ready_elsewhere` now and then.
pub(super) fn spin_until(ready: impl Fn() -> bool, ready_elsewhere: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        match start.get_or_insert_with(Instant::now).elapsed() {
            _ if ready_elsewhere() => return true,
            waited if waited >= SPIN_TIME => return false,
            // The thread we wait for may be queued on this very CPU.
            waited if waited >= YIELD_AFTER => std::thread::yield_now(),
            _ => {}
        }
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
