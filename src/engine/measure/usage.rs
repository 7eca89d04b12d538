//! The CPU time and the memory that a call or a command uses.

use super::{CPU_TIME, PEAK_MEMORY};

/// The metrics that this system can give for a call inside a process.
pub(crate) const OF_CALLS: &[&str] = if cfg!(target_os = "linux") {
    &[CPU_TIME, PEAK_MEMORY]
} else if cfg!(unix) {
    &[CPU_TIME]
} else {
    &[]
};
/// The metrics that it can give for a command.
#[cfg(feature = "cli")]
pub(crate) const OF_COMMANDS: &[&str] = if cfg!(unix) { &[CPU_TIME, PEAK_MEMORY] } else { &[] };

/// The milliseconds for which this process has kept CPUs busy.
pub(super) fn cpu_ms() -> Option<f64> {
    #[cfg(unix)]
    {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a live `timespec`.
        let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
        (status == 0).then(|| time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6)
    }
    #[cfg(not(unix))]
    None
}

/// Watches how far the memory of this process grows.
pub(super) struct MemoryWatch {
    bytes_at_start: f64,
}

impl MemoryWatch {
    pub(super) fn start() -> Option<Self> {
        // A call that reused freed memory would seem to need none, so give that back first.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: it has no preconditions.
        unsafe {
            libc::malloc_trim(0);
        }
        // This tells Linux to forget the peak so far.
        std::fs::write("/proc/self/clear_refs", "5").ok()?;
        Some(Self { bytes_at_start: status_bytes("VmRSS:")? })
    }

    pub(super) fn peak_bytes(self) -> Option<f64> {
        Some((status_bytes("VmHWM:")? - self.bytes_at_start).max(0.0))
    }
}

fn status_bytes(label: &str) -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib: f64 = status.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()?;
    Some(1024.0 * kib)
}

/// Has `command` start by a real fork. Linux would otherwise count all of this process's memory towards its peak.
#[cfg(feature = "cli")]
pub(crate) fn start_apart(command: &mut std::process::Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: the closure does nothing.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || Ok(()));
    }
    let _ = command;
}

/// Waits for `child`, and gives what it and the processes that it waited for have used.
#[cfg(all(feature = "cli", unix))]
pub(super) fn wait(child: std::process::Child) -> std::io::Result<(std::process::ExitStatus, super::Metrics)> {
    // SAFETY: a `rusage` holds only integers, for which zero is valid.
    let (mut status, mut used) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live values, and `child` is owned here, so nothing waits for it again.
    while unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut used) } < 0 {
        let error = std::io::Error::last_os_error();
        if error.kind() != std::io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let ms = |time: libc::timeval| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3;
    let bytes = used.ru_maxrss as f64 * if cfg!(target_vendor = "apple") { 1.0 } else { 1024.0 };
    let metrics = [(CPU_TIME.into(), ms(used.ru_utime) + ms(used.ru_stime)), (PEAK_MEMORY.into(), bytes)];
    Ok((std::os::unix::process::ExitStatusExt::from_raw(status), metrics.into()))
}

#[cfg(all(feature = "cli", not(unix)))]
pub(super) fn wait(mut child: std::process::Child) -> std::io::Result<(std::process::ExitStatus, super::Metrics)> {
    Ok((child.wait()?, super::Metrics::new()))
}
