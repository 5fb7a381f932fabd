//! The counter, CPU time, and what this process and its children are doing.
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
    return monotonic().as_nanos() as u64;
}

/// The monotonic clock.
#[inline(always)]
pub fn monotonic() -> Duration {
    read(libc::CLOCK_MONOTONIC)
}

#[inline(always)]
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

/// Returns once the process's other threads have nothing left to do.
pub fn wait_until_quiet() {
    /// Longer than Tracy's and dial9's background threads sleep between looks at their queues.
    const PAUSE: Duration = Duration::from_millis(25);
    /// More than they use in that time when their queues are empty.
    const IDLE_CPU: Duration = Duration::from_micros(500);
    let others_cpu = || process_cpu().saturating_sub(thread_cpu());
    loop {
        let before = others_cpu();
        std::thread::sleep(PAUSE);
        // A thread that uses no time may only be waiting for a core.
        if others_cpu().saturating_sub(before) < IDLE_CPU && runnable_threads() <= 1 {
            return;
        }
    }
}

/// How many of this process's threads are running, or wait for a core or the disk.
fn runnable_threads() -> usize {
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let states = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("stat")));
    states.filter(|state| state.contains(") R ") || state.contains(") D ")).count()
}

/// Ends the process without its exit handlers. Tracy's would wait for a viewer to say goodbye.
pub fn exit_at_once() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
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
