//! What a plan does, and does not do, to the process that calls it.

use std::sync::Mutex;

use autotune::{Gauss3d, Reduction, op};

/// These tests look at the whole process, so they take turns.
static TURN: Mutex<()> = Mutex::new(());

fn plan(config: &str) -> Gauss3d {
    Gauss3d::builder([12, 40, 50]).sigma(1.0).config(config.parse().unwrap()).build().unwrap()
}

fn run(plan: &Gauss3d) -> Vec<f32> {
    let volume: Vec<f32> = (0..12 * 40 * 50).map(|index| (index % 97) as f32).collect();
    let mut smoothed = vec![f32::NAN; volume.len()];
    plan.run(&volume, &mut smoothed).unwrap();
    smoothed
}

#[test]
fn what_a_program_keeps_can_be_shared_and_printed() {
    fn shareable<T: Send + Sync + std::fmt::Debug + 'static>() {}
    shareable::<(Gauss3d<u16>, autotune::Gauss3dBuilder, Reduction<op::Dot, i32>, autotune::ReductionBuilder<op::Min>)>(
    );
    shareable::<(autotune::Config, autotune::Lookup, autotune::Origin, autotune::Error)>();
    #[cfg(feature = "tuner")]
    shareable::<(autotune::Tuner, autotune::Tuned, autotune::Failure)>();
    #[cfg(feature = "cuda")]
    shareable::<(autotune::cuda::Filter, autotune::cuda::Reduction<op::Sum>, autotune::cuda::Buffer<f32>)>();
}

#[test]
fn one_plan_serves_many_threads_and_a_rayon_pool() {
    let _turn = TURN.lock();
    let (shared, expected) = (plan("threads=3,rows=8,pinning=spread"), run(&plan("threads=1")));
    let check = || (0..20).for_each(|_| assert!(run(&shared) == expected));
    std::thread::scope(|scope| (0..6).for_each(|_| _ = scope.spawn(check)));
    rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap().broadcast(|_| check());
    assert!(std::thread::spawn(move || run(&shared)).join().unwrap() == expected);
}

#[test]
fn the_caller_keeps_its_affinity() {
    let _turn = TURN.lock();
    let before = core_affinity::get_core_ids();
    run(&plan("threads=2,rows=8,pinning=compact"));
    assert_eq!(core_affinity::get_core_ids(), before);
}

#[test]
fn a_cap_overrides_any_configuration_and_a_small_input_is_serial() {
    let threads = |plan: Gauss3d| plan.config().get("threads").unwrap().to_string();
    let given = |config: &str| Gauss3d::builder([8, 8, 8]).sigma(1.0).config(config.parse().unwrap());
    assert_eq!(threads(given("threads=8").max_threads(2).build().unwrap()), "2");
    assert_eq!(threads(given("").build().unwrap()), "1");
}

#[cfg(target_os = "linux")]
mod linux {
    use super::*;

    /// The state letter of each helper thread, by its id.
    fn helpers() -> Vec<(String, char)> {
        let statuses = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let statuses = statuses.filter_map(|task| std::fs::read_to_string(task.path().join("stat")).ok());
        let parsed = |status: String| {
            let (id, rest) = status.split_once(" (autotune-")?;
            Some((id.to_owned(), rest.split_once(") ")?.1.chars().next()?))
        };
        statuses.filter_map(parsed).collect()
    }

    fn eventually(condition: impl Fn() -> bool) -> bool {
        (0..2000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(5));
            condition()
        })
    }

    #[test]
    fn helpers_are_reused_by_all_plans_and_then_sleep() {
        let _turn = TURN.lock();
        run(&plan("threads=4,rows=8"));
        assert!(eventually(|| helpers().len() == 3 && helpers().iter().all(|(_, state)| *state == 'S')));
        let first = helpers();
        (0..20).for_each(|_| _ = run(&plan("threads=3,rows=8")));
        assert!(eventually(|| helpers() == first));
    }

    /// Reading a thread's state could miss one that wakes now and then, so this counts its turns on a CPU.
    #[test]
    fn an_idle_program_uses_no_cpu() {
        let _turn = TURN.lock();
        let total = Reduction::builder(op::Sum, 0).config("threads=2".parse().unwrap()).build().unwrap();
        (0..100).for_each(|_| assert_eq!(total.run(&[1.0; 50_000]), 5e4));
        assert!(eventually(|| !helpers().is_empty() && helpers().iter().all(|(_, state)| *state == 'S')));
        let switches = || {
            let status = |id| std::fs::read_to_string(format!("/proc/self/task/{id}/status")).unwrap_or_default();
            let statuses: String = helpers().into_iter().map(|(id, _)| status(id)).collect();
            statuses.lines().filter(|line| line.contains("ctxt_switches") || line.contains("State")).collect::<String>()
        };
        let before = switches();
        std::thread::sleep(std::time::Duration::from_millis(200));
        assert_eq!(switches(), before);
    }

    #[test]
    fn a_forked_child_gets_threads_of_its_own() {
        let _turn = TURN.lock();
        let plan = plan("threads=2,rows=8");
        let expected = run(&plan);
        let ones = vec![1_i32; 70_000];
        assert_eq!(autotune::max(&ones), Some(1));
        // SAFETY: the child only runs kernels and exits, and glibc's allocator survives a fork.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(60);
                let right = run(&plan) == expected && eventually(|| helpers().len() == 1);
                libc::_exit(i32::from(!right || (autotune::max(&ones), autotune::sum(&ones)) != (Some(1), 70_000_i64)));
            }
            let mut status = -1;
            assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
        }
    }
}
