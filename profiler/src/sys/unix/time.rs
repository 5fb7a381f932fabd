//! The monotonic clock, CPU time and the time zone.

use std::mem::zeroed;
use std::ptr::null_mut;

/// The clock behind `Instant`. Apple's `CLOCK_MONOTONIC` counts only microseconds.
#[cfg(target_vendor = "apple")]
const MONOTONIC: libc::clockid_t = libc::CLOCK_UPTIME_RAW;
#[cfg(not(target_vendor = "apple"))]
const MONOTONIC: libc::clockid_t = libc::CLOCK_MONOTONIC;

#[inline]
fn nanoseconds(time: libc::timespec) -> u64 {
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[inline]
pub(crate) fn monotonic_ns() -> u64 {
    // SAFETY: a zeroed `timespec` is valid, and the call only fills it in.
    nanoseconds(unsafe {
        let mut now = zeroed();
        libc::clock_gettime(MONOTONIC, &mut now);
        now
    })
}

pub(in crate::sys) fn cpu_ns(clock: libc::clockid_t) -> Option<u64> {
    // SAFETY: a zeroed `timespec` is valid, and the call only fills it in.
    Some(nanoseconds(unsafe {
        let mut time = zeroed();
        (libc::clock_gettime(clock, &mut time) == 0).then_some(time)?
    }))
}

/// The CPU time of the calling thread.
pub(crate) fn thread_cpu_ns() -> Option<u64> {
    cpu_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The CPU time of all threads.
pub(crate) fn process_cpu_ns() -> Option<u64> {
    cpu_ns(libc::CLOCK_PROCESS_CPUTIME_ID)
}

pub(in crate::sys) fn monotonic_resolution_ns() -> u64 {
    // SAFETY: a zeroed `timespec` is valid, and the call only fills it in.
    nanoseconds(unsafe {
        let mut step = zeroed();
        libc::clock_getres(MONOTONIC, &mut step);
        step
    })
}

/// Whether the time stamp counter is steady and agrees between processors.
#[cfg(target_arch = "x86_64")]
pub(in crate::sys) fn system_trusts_tsc(processor: crate::sys::processor::Processor) -> bool {
    if cfg!(any(target_os = "linux", target_os = "android")) {
        let read = |file| {
            let folder = std::path::Path::new("/sys/devices/system/clocksource/clocksource0");
            std::fs::read_to_string(folder.join(file)).unwrap_or_default()
        };
        processor.is_trusted_by_linux(&read("current_clocksource"), &read("available_clocksource"))
    } else {
        // macOS builds its own clock on the counter. We do not know what other systems check.
        cfg!(target_os = "macos") && processor.has_invariant_tsc
    }
}

/// Whether [`utc_offset_seconds`] leaves the environment alone after its first call, so that the
/// writer can repeat it while the host calls `setenv`.
pub(crate) const UTC_OFFSET_IS_REPEATABLE: bool = cfg!(target_env = "gnu");

pub(crate) fn utc_offset_seconds() -> i64 {
    // SAFETY: a zeroed `tm` is valid, and every pointer outlives its call.
    unsafe {
        let (now, mut local) = (libc::time(null_mut()), zeroed());
        match libc::localtime_r(&now, &mut local).is_null() {
            true => 0,
            #[cfg(not(any(target_os = "illumos", target_os = "solaris", target_os = "aix")))]
            false => local.tm_gmtoff as _,
            #[cfg(any(target_os = "illumos", target_os = "solaris", target_os = "aix"))]
            false => (libc::timegm(&mut local) - now) as _,
        }
    }
}
