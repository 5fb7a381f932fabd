//! What can be known about a seccomp filter.
//!
//! A filter may kill the process for a system call. Its rules cannot be read, and a call cannot be
//! tried safely. So under a filter we keep to calls that every ordinary service is allowed.

use super::status;

fn is_set(option: std::ffi::c_int) -> bool {
    const UNUSED: libc::c_ulong = 0;
    // SAFETY: the options that are passed here only return a number.
    unsafe { libc::prctl(option, UNUSED, UNUSED, UNUSED, UNUSED) > 0 }
}

/// Whether the calling thread has a filter.
pub(crate) fn is_filtered() -> bool {
    is_set(libc::PR_GET_SECCOMP)
}

/// How many filters the calling thread has. If it has any, this reads a file.
pub(super) fn filter_count() -> usize {
    // Linux before 5.9 does not tell the number.
    if is_filtered() { status::numbers(["Seccomp_filters:"])[0].unwrap_or(1) } else { 0 }
}

/// Whether a filter may be that of a service manager or a sandbox, which kills. What is left is the
/// default of container runtimes, which only refuses.
pub(super) fn looks_hardened() -> bool {
    is_set(libc::PR_GET_NO_NEW_PRIVS) || std::env::var_os("INVOCATION_ID").is_some()
}
