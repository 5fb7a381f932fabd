//! The counter, CPU time, and what a child process used.
#![allow(unsafe_code)]

use std::process::Child;
use std::time::Duration;

/// The processor's counter, or the monotonic clock where the profiler uses that too.
#[inline(always)]
pub fn counter() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has `rdtsc`.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    return read(libc::CLOCK_MONOTONIC).as_nanos() as u64;
}

fn read(clock: libc::clockid_t) -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// CPU time of this thread.
pub fn thread_cpu() -> Duration {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// CPU time of all threads.
pub fn process_cpu() -> Duration {
    read(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// Waits for `child`, and returns its CPU time and peak memory in bytes if it succeeded.
pub fn usage_of(child: Child) -> Option<(Duration, u64)> {
    let mut status = 0;
    // SAFETY: a zeroed `rusage` is valid, and both pointers are valid for writing.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage);
        usage
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (status == 0)
        .then(|| (time(usage.ru_utime) + time(usage.ru_stime), usage.ru_maxrss as u64 * 1024))
}
