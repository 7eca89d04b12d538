//! The processes that a worker's kernel starts. None may run beside a later sample, or outlive the worker.
//!
//! The worker's process group, or its job object on Windows, covers most. Linux can also find those that left it.

use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static FORKED: AtomicBool = AtomicBool::new(false);

/// Sets up a worker: it adopts its descendants' orphans, and any process that it forks closes the `replies` pipe.
#[cfg(unix)]
pub(super) fn init_worker(replies: &std::fs::File) {
    static REPLIES: std::sync::atomic::AtomicI32 = std::sync::atomic::AtomicI32::new(-1);
    extern "C" fn in_copy() {
        // If a forked child kept the pipe open, the tuner would not notice the worker's death.
        if !FORKED.swap(true, Relaxed) {
            // SAFETY: a forked child exits before it could reply, so nothing uses the descriptor again.
            unsafe { libc::close(REPLIES.load(Relaxed)) };
        }
    }
    REPLIES.store(std::os::fd::AsRawFd::as_raw_fd(replies), Relaxed);
    // SAFETY: the handler does only what is allowed in a forked child.
    unsafe { libc::pthread_atfork(None, None, Some(in_copy)) };
    #[cfg(target_os = "linux")]
    // SAFETY: these calls touch no memory, and change only this process.
    unsafe {
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong);
        // A paused worker must wake up to notice that the tuner has died. Other systems wake an orphaned group anyway.
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGCONT as libc::c_ulong);
        // The session identifies the worker's descendants after it dies. `setsid` fails for a group leader, so join the
        // parent's group first.
        let leads = super::Worker::is_wanted() && libc::getpgrp() == libc::getpid();
        if leads && libc::setpgid(0, libc::getpgid(libc::getppid())) == 0 && libc::setsid() == -1 {
            libc::setpgid(0, 0);
        }
    }
}

/// Puts this process in a job that its descendants join, and that ends them all when this process ends, however it does.
#[cfg(windows)]
pub(super) fn init_worker() {
    use windows_sys::Win32::System::JobObjects::*;
    use windows_sys::Win32::System::Threading::GetCurrentProcess;
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    let (place, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
    // SAFETY: a job may have no attributes and no name, and a failure leaves a handle that the other calls refuse.
    // The limits are only read. The handle is never closed.
    unsafe {
        let job = CreateJobObjectW(std::ptr::null(), std::ptr::null());
        SetInformationJobObject(job, JobObjectExtendedLimitInformation, place, size);
        AssignProcessToJobObject(job, GetCurrentProcess());
    }
}

/// Ends this process if it is a copy of the worker that a kernel forked and let return.
#[inline(always)]
pub(crate) fn end_if_forked() {
    if FORKED.load(Relaxed) {
        #[cfg(unix)]
        // SAFETY: ends the process without running anything.
        unsafe {
            libc::_exit(0)
        }
    }
}

/// Gives a command its own process group, because a script may end its whole group with `kill 0`. This is done only
/// where Linux can still find the command's processes.
#[cfg(feature = "cli")]
pub(crate) fn use_own_process_group(command: &mut std::process::Command) {
    #[cfg(target_os = "linux")]
    if Path::new("/proc/thread-self/children").exists() {
        std::os::unix::process::CommandExt::process_group(command, 0);
    }
    let _ = command;
}

/// Kills the process `pid` and, where they can be found, its descendants. On Windows they end only with the worker.
pub(crate) fn kill(pid: u32) {
    // Stop the process first, so that it starts no more children and those that it has can still be found.
    signal(pid, Signal::Stop);
    children(pid).into_iter().for_each(kill);
    signal(pid, Signal::Kill);
}

/// Stops or continues the process group that `worker` leads. On Windows it does nothing.
#[cfg(feature = "cli")]
pub(super) fn set_paused(worker: u32, paused: bool) {
    #[cfg(unix)]
    // SAFETY: sending a signal touches no memory.
    unsafe {
        libc::killpg(worker as i32, if paused { libc::SIGSTOP } else { libc::SIGCONT })
    };
    let _ = (worker, paused);
}

/// Kills the remaining processes in the dead `worker`'s session. Call it before waiting for the worker, while its id
/// cannot be reused.
pub(super) fn kill_orphans_of(worker: u32) {
    #[cfg(target_os = "linux")]
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
        // SAFETY: the call only reads.
        pid.filter(|&pid| pid != worker && unsafe { libc::getsid(pid as i32) } == worker as i32)
            .inspect(|&pid| kill(pid));
    }
    let _ = worker;
}

/// Whether a child that nobody has waited for still runs, as far as Linux tells.
pub(super) fn is_alive(pid: u32) -> bool {
    Path::new(&format!("/proc/{pid}/exe")).read_link().is_ok()
}

/// Whether a process was killed from outside, as by SIGKILL or SIGTERM, rather than by a fault of its own.
pub(super) fn is_from_outside(status: &ExitStatus) -> bool {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(status) {
        return [libc::SIGKILL, libc::SIGTERM, libc::SIGINT, libc::SIGHUP].contains(&signal);
    }
    let _ = status;
    false
}

/// Whether anything that this worker's kernel started is still running, as far as Linux tells.
#[cfg(feature = "cli")]
pub(crate) fn has_strays() -> bool {
    children(std::process::id()).into_iter().any(is_alive)
}

/// Ends whatever this worker's kernel has left running.
#[cfg(feature = "cli")]
pub(crate) fn end_strays() {
    #[cfg(target_os = "linux")]
    // SAFETY: both calls only collect the status of children, and are given nowhere to write it.
    while unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) } != -1 {
        let strays = children(std::process::id());
        if strays.is_empty() {
            break;
        }
        for stray in strays {
            kill(stray);
            // SAFETY: a null status pointer is allowed, and the process is our own child.
            unsafe { libc::waitpid(stray as i32, std::ptr::null_mut(), 0) };
        }
    }
}

/// Ends this worker and all that it started.
pub(super) fn end_all() -> ! {
    children(std::process::id()).into_iter().for_each(kill);
    #[cfg(unix)]
    // SAFETY: sending a signal touches no memory. The group is killed only if this worker leads it.
    unsafe {
        if libc::getpgrp() == libc::getpid() {
            libc::kill(0, libc::SIGKILL);
        }
    }
    std::process::exit(0)
}

fn children(pid: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

enum Signal {
    Stop,
    Kill,
}

fn signal(pid: u32, signal: Signal) {
    #[cfg(unix)]
    // SAFETY: sending a signal touches no memory.
    unsafe {
        libc::kill(pid as i32, if let Signal::Stop = signal { libc::SIGSTOP } else { libc::SIGKILL })
    };
    let _ = (pid, signal);
}
