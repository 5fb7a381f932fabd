//! What can be known about a seccomp filter.
//!
//! A filter may kill the process for a system call. Its rules cannot be read, and a call cannot be
//! tried safely. So under a filter we keep to calls that every ordinary service is allowed.

use std::ffi::c_int;

use super::status;

fn value_of(option: c_int) -> c_int {
    const UNUSED: libc::c_ulong = 0;
    // SAFETY: the options that are passed here only return a number.
    unsafe { libc::prctl(option, UNUSED, UNUSED, UNUSED, UNUSED) }
}

/// Whether the calling thread has a filter, and has given up new privileges. The second comes with
/// a filter, and so can show one that is added to a container's.
pub(super) fn restrictions() -> [c_int; 2] {
    [libc::PR_GET_SECCOMP, libc::PR_GET_NO_NEW_PRIVS].map(value_of)
}

/// Whether the calling thread has a filter.
pub(crate) fn is_filtered() -> bool {
    value_of(libc::PR_GET_SECCOMP) > 0
}

/// How many filters the calling thread has. If it has any, this reads a file.
pub(super) fn filter_count() -> usize {
    // Linux before 5.9 does not tell the number.
    if is_filtered() { status::numbers(["Seccomp_filters:"])[0].unwrap_or(1) } else { 0 }
}

/// Whether a filter may be that of a service manager or a sandbox, which kills. What is left is the
/// default of container runtimes, which only refuses.
pub(super) fn looks_hardened() -> bool {
    value_of(libc::PR_GET_NO_NEW_PRIVS) > 0 || std::env::var_os("INVOCATION_ID").is_some()
}
