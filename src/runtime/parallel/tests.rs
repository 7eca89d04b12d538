use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::*;
use crate::base::config::Named;

fn scheduler(threads: usize, schedule: Schedule, pinning: Pinning) -> Scheduler {
    Scheduler::new(threads, schedule, pinning, &Allowance::current(None))
}

fn assert_each_task_runs_once(scheduler: &Scheduler, tasks: usize) {
    let runs: Vec<AtomicUsize> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
    scheduler.run(tasks, &|task| _ = runs[task].fetch_add(1, Relaxed));
    assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1), "{scheduler:?} with {tasks} tasks");
}

#[test]
fn every_task_runs_once_however_it_is_scheduled() {
    for (schedule, _) in Schedule::NAMES {
        for (pinning, _) in Pinning::NAMES {
            for threads in [1, 2, 3, 7] {
                let scheduler = scheduler(threads, *schedule, *pinning);
                [0, 1, 2, 5, 64, 1001].into_iter().for_each(|tasks| assert_each_task_runs_once(&scheduler, tasks));
            }
        }
    }
}

#[test]
fn calls_from_many_threads_and_from_a_rayon_pool_all_finish() {
    let scheduler = scheduler(3, Schedule::Stealing, Pinning::None);
    let callers = rayon::ThreadPoolBuilder::new().num_threads(8).build().unwrap();
    callers.broadcast(|_| (0..200).for_each(|tasks| assert_each_task_runs_once(&scheduler, tasks)));
}

#[test]
fn more_slots_than_a_mailbox_holds_are_all_worked() {
    assert_each_task_runs_once(&scheduler(2 * mailbox::SLOTS + 2, Schedule::Static, Pinning::None), 1000);
}

#[test]
fn one_wake_up_brings_a_helper_for_every_slot() {
    let threads = 3 * mailbox::SLOTS;
    for _ in 0..5 {
        let (all_present, helpers) = (Barrier::new(threads), std::sync::Mutex::new(std::collections::HashSet::new()));
        scheduler(threads, Schedule::Static, Pinning::None).run(threads, &|_| {
            all_present.wait();
            helpers.lock().unwrap().insert(std::thread::current().id());
        });
        assert_eq!(helpers.into_inner().unwrap().len(), threads);
        std::thread::sleep(20 * team::SPIN_TIME);
    }
}

#[test]
fn a_task_may_run_tasks_of_its_own() {
    let scheduler = scheduler(3, Schedule::Dynamic, Pinning::None);
    scheduler.run(50, &|tasks| assert_each_task_runs_once(&scheduler, tasks));
}

#[test]
fn a_caller_that_fell_asleep_is_woken_by_the_last_helper() {
    let (both_present, finished) = (Barrier::new(2), AtomicUsize::new(0));
    scheduler(2, Schedule::Static, Pinning::None).run(2, &|task| {
        both_present.wait();
        std::thread::sleep(100 * task as u32 * team::SPIN_TIME);
        finished.fetch_add(1, Relaxed);
    });
    assert_eq!(finished.into_inner(), 2);
}

#[test]
fn a_panic_in_a_task_reaches_the_caller_and_the_team_survives() {
    let scheduler = scheduler(3, Schedule::Static, Pinning::None);
    assert!(std::panic::catch_unwind(|| scheduler.run(3, &|task| assert_ne!(task, 2))).is_err());
    assert_each_task_runs_once(&scheduler, 9);
}

#[cfg(target_os = "linux")]
#[test]
fn helpers_are_pinned_and_freed_again_but_the_caller_never_is() {
    let own_mask = || core_affinity::get_core_ids().unwrap().len();
    let allowed = own_mask();
    let masks_by_slot = |pinning| {
        let (both_present, masks) = (Barrier::new(2), std::sync::Mutex::new([0; 2]));
        scheduler(2, Schedule::Static, pinning).run(2, &|task| {
            both_present.wait();
            masks.lock().unwrap()[task] = own_mask();
        });
        masks.into_inner().unwrap()
    };
    assert_eq!(masks_by_slot(Pinning::Spread), [allowed, 1]);
    assert_eq!(masks_by_slot(Pinning::None), [allowed, allowed]);
    assert_eq!(own_mask(), allowed);
}
