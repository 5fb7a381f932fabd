//! A table of descriptors that belongs to one thread alone.
//!
//! The host may close descriptors that it did not open, as a daemon does, and is then given their
//! numbers again. No check before a use can rule out that this happens just after the check. But
//! the host cannot reach a private table, and a thread that has one cannot reach the host's files.

use std::cell::Cell;
use std::ffi::{c_int, c_uint};

use super::{memory, seccomp, status};

thread_local!(static IS_PRIVATE: Cell<bool> = const { Cell::new(false) });

/// Whether the calling thread has a private table.
pub(crate) fn has_private_descriptors() -> bool {
    IS_PRIVATE.get()
}

/// Gives the calling thread an empty table, unless the system refuses. The thread must be one of
/// ours, and have no file open.
pub(super) fn take() {
    // A filter that is older than `close_range` kills for it, whereas systemd has always allowed
    // `unshare`. Container runtimes refuse `unshare`, but do not kill.
    let ways: [fn() -> bool; 2] = match seccomp::is_filtered() {
        true => [copy_and_close, start_empty],
        false => [start_empty, copy_and_close],
    };
    IS_PRIVATE.set(ways.iter().any(|way| way()));
}

/// This needs Linux 5.9.
fn start_empty() -> bool {
    const UNSHARE: c_uint = 2;
    // SAFETY: with this flag, nothing is closed in the table that other threads use.
    unsafe { libc::syscall(libc::SYS_close_range, 0, c_uint::MAX, UNSHARE) == 0 }
}

/// Closes the copies too, because they would keep the host's pipes, sockets and locks alive.
fn copy_and_close() -> bool {
    // SAFETY: the call touches no memory.
    if unsafe { libc::unshare(libc::CLONE_FILES) } != 0 {
        return false;
    }
    // SAFETY: the table is this thread's alone, and nothing on this thread uses the copies.
    let close = |descriptor: usize| _ = unsafe { libc::close(descriptor as c_int) };
    // This makes room to open `status`, even if the host has used up its descriptors.
    close(0);
    let [size] = status::numbers(["FDSize:"]);
    (1..size.or_else(|| memory::limit(libc::RLIMIT_NOFILE as c_int)).unwrap_or(0)).for_each(close);
    true
}
