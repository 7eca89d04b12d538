//! The process's helper threads, and the hand-off that lends them to a call.
//!
//! A call posts a job with some seats, takes the first, and then every seat that no helper has come for, so it
//! never waits for a thread that has not started. Rayon owns the threads and puts them to sleep. Waking one takes tens
//! of microseconds, so a helper lingers after a job in case another follows.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use super::pinning::Placement;
use crate::machine::affinity;

/// How long a thread spins for more work before it sleeps.
pub(crate) const LINGER: Duration = Duration::from_micros(200);

static TEAM: AtomicPtr<Team> = AtomicPtr::new(std::ptr::null_mut());

#[derive(Default)]
pub(super) struct Team {
    board: Mutex<Board>,
    /// The number of free seats on the board, for helpers to watch without the lock.
    vacancies: AtomicUsize,
}

#[derive(Default)]
struct Board {
    pool: Option<rayon::ThreadPool>,
    /// The jobs that have free seats, each with those seats.
    jobs: Vec<(Arc<Job>, Vec<usize>)>,
    /// Helpers that are awake or called, and have no seat.
    idle: usize,
}

struct Job {
    /// Borrowed from the caller, as `order` is, and so valid only while a seat is unfinished.
    work: &'static (dyn Fn(usize) + Sync),
    order: &'static [usize],
    placement: Arc<Placement>,
    unfinished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    caller: Thread,
}

impl Team {
    pub(super) fn of_this_process() -> &'static Self {
        if TEAM.load(Acquire).is_null() {
            forget_team_after_fork();
            // The loser of a race here leaks a team that has no threads.
            let _ = TEAM.compare_exchange(std::ptr::null_mut(), Box::leak(Box::default()), AcqRel, Acquire);
        }
        // SAFETY: teams are never freed, and only a fresh child process, which has one thread, resets the pointer.
        unsafe { &*TEAM.load(Acquire) }
    }

    /// Calls `work` once with each seat below `seats`, on up to that many threads.
    pub(super) fn run(&'static self, seats: usize, placement: &Arc<Placement>, work: &(dyn Fn(usize) + Sync)) {
        type Borrowed<'a> = (&'a (dyn Fn(usize) + Sync), &'a [usize]);
        // SAFETY: both are used only by the holder of an unfinished seat. This function cannot return or unwind
        // before every seat is finished, since `Job::work` catches panics.
        let (work, order) =
            unsafe { std::mem::transmute::<Borrowed<'_>, Borrowed<'static>>((work, placement.order())) };
        let job = Arc::new(Job {
            work,
            order,
            placement: placement.clone(),
            unfinished: AtomicUsize::new(seats),
            panic: Mutex::new(None),
            caller: std::thread::current(),
        });
        self.post(&job, seats);
        job.work(0);
        while let Some((_, seat)) = self.take_seat(Some(&job), 0) {
            job.work(seat);
        }
        let finished = || job.unfinished.load(Acquire) == 0;
        if !spin_until(finished) {
            while !finished() {
                std::thread::park();
            }
        }
        if let Some(panic) = lock(&job.panic).take() {
            resume_unwind(panic);
        }
    }

    fn post(&'static self, job: &Arc<Job>, seats: usize) {
        let helpers = seats - 1;
        let mut board = lock(&self.board);
        if board.pool.as_ref().is_none_or(|pool| pool.current_num_threads() < helpers) {
            // If the system refuses more threads, those there are do the work.
            board.pool = new_pool(helpers).or(board.pool.take());
        }
        let Board { pool, jobs, idle } = &mut *board;
        jobs.push((job.clone(), (1..seats).rev().collect()));
        let vacancies = self.vacancies.fetch_add(helpers, Relaxed) + helpers;
        while let Some(pool) = pool.as_ref().filter(|_| *idle < vacancies) {
            *idle += 1;
            pool.spawn(|| self.help());
        }
    }

    /// A free seat, of `own` for its caller and of any job for a helper. A helper that gets the `preferred` seat
    /// it had last time keeps its CPU and the data in its cache.
    fn take_seat(&self, own: Option<&Arc<Job>>, preferred: usize) -> Option<(Arc<Job>, usize)> {
        if self.vacancies.load(Relaxed) == 0 {
            return None;
        }
        let mut board = lock(&self.board);
        let at = board.jobs.iter().position(|(job, _)| own.is_none_or(|own| Arc::ptr_eq(job, own)))?;
        let (job, free) = &mut board.jobs[at];
        let seat = free.remove(free.iter().position(|&seat| seat == preferred).unwrap_or(free.len() - 1));
        let job = if free.is_empty() { board.jobs.remove(at).0 } else { job.clone() };
        self.vacancies.fetch_sub(1, Relaxed);
        board.idle -= usize::from(own.is_none());
        Some((job, seat))
    }

    fn help(&self) {
        let mut last_seat = 0;
        loop {
            if let Some((job, seat)) = self.take_seat(None, last_seat) {
                job.placement.settle(seat.checked_rem(job.order.len()).map(|seat| job.order[seat]));
                let outcome = catch_unwind(AssertUnwindSafe(|| (job.work)(seat)));
                // Idle first, so that the caller's next job counts on this helper and wakes no other.
                lock(&self.board).idle += 1;
                job.finish(outcome);
                last_seat = seat;
            } else if !spin_until(|| self.vacancies.load(Relaxed) > 0) {
                let mut board = lock(&self.board);
                if board.jobs.is_empty() {
                    board.idle -= 1;
                    return;
                }
            }
        }
    }
}

impl Job {
    fn work(&self, seat: usize) {
        self.finish(catch_unwind(AssertUnwindSafe(|| (self.work)(seat))));
    }

    fn finish(&self, outcome: std::thread::Result<()>) {
        if let Err(panic) = outcome {
            *lock(&self.panic) = Some(panic);
        }
        if self.unfinished.fetch_sub(1, Release) == 1 {
            self.caller.unpark();
        }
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

/// A forked child has none of the threads, and may have their locks held for good. It starts over.
fn forget_team_after_fork() {
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    if !REGISTERED.swap(true, Relaxed) {
        #[cfg(unix)]
        {
            extern "C" fn forget() {
                TEAM.store(std::ptr::null_mut(), Release);
            }
            // SAFETY: the handler only stores to an atomic, which is allowed in a forked child.
            unsafe { libc::pthread_atfork(None, None, Some(forget)) };
        }
    }
}

/// Whether `ready` came true within the linger time.
fn spin_until(ready: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < LINGER {
        for _ in 0..64 {
            if ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        // The thread we wait for may be queued on this very CPU.
        std::thread::yield_now();
    }
    false
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
