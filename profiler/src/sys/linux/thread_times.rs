//! The kernel's account of the calling thread: its context switches and its page faults. None of it
//! needs a privilege.

use std::ffi::{c_long, c_ulong};

use crate::sys::ThreadCounts;

/// The context switches and page faults of the calling thread.
pub(crate) fn thread_counts() -> Option<ThreadCounts> {
    // SAFETY: an `rusage` is plain numbers, and the pointer is to a live one.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_THREAD, &mut usage) == 0).then_some(usage)?
    };
    // On 32-bit systems a count can pass the limit of its signed type.
    #[allow(clippy::useless_conversion, reason = "the type differs between targets")]
    let count = |number: c_long| u64::from(number as c_ulong);
    Some(ThreadCounts {
        sleeps: count(usage.ru_nvcsw),
        preemptions: count(usage.ru_nivcsw),
        minor_faults: count(usage.ru_minflt),
        major_faults: count(usage.ru_majflt),
        kernel_ns: usage.ru_stime.tv_sec as u64 * 1_000_000_000
            + usage.ru_stime.tv_usec as u64 * 1000,
        peak_resident_kib: count(usage.ru_maxrss),
    })
}
