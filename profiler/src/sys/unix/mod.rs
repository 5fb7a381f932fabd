//! What all Unix systems share. `windows` and `unsupported` have the same items.

mod folder;
mod identity;
pub(super) mod time;
pub(super) mod writing;

use std::ffi::c_int;
use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::mem::{ManuallyDrop, zeroed};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::ptr::null_mut;

pub(crate) use folder::{disk_space, names_in};
#[cfg(target_vendor = "apple")]
pub(super) use identity::text_of;
pub(crate) use identity::{host_name, is_privileged, thread_id};
pub(super) use time::monotonic_resolution_ns;
#[cfg(target_arch = "x86_64")]
pub(super) use time::system_trusts_tsc;
pub(crate) use time::{
    UTC_OFFSET_IS_REPEATABLE, monotonic_ns, process_cpu_ns, thread_cpu_ns, utc_offset_seconds,
};
pub(crate) use writing::{is_being_written, mark_as_being_written};

use super::{Fork, with_hooks};

/// The lowest descriptor number for our files. It is far above the numbers that a host gets next,
/// and low enough that the kernel need not grow the process's table of descriptors.
const HIGH_DESCRIPTOR: c_int = 60;
/// How long a warning waits for room in a full pipe.
const STDERR_WAIT_MS: c_int = 500;

pub(super) fn register_fork_hooks() {
    type Handler = extern "C" fn();
    unsafe extern "C" {
        fn pthread_atfork(before: Handler, parent: Handler, child: Handler) -> c_int;
    }
    extern "C" fn before() {
        with_hooks(|hooks| (hooks.fork)(Fork::Before));
    }
    extern "C" fn in_parent() {
        with_hooks(|hooks| (hooks.fork)(Fork::InParent));
    }
    extern "C" fn in_child() {
        keeping_errno(writing::close_in_child);
        with_hooks(|hooks| (hooks.fork)(Fork::InChild));
    }
    // SAFETY: the handlers have the signature that POSIX asks for, and do not unwind.
    unsafe { pthread_atfork(before, in_parent, in_child) };
}

/// Runs `spawn` with signals blocked, so that the thread which it starts inherits that mask. The
/// thread then receives none of the host's signals, and is not killed by `SIGXFSZ` if a log grows
/// past a limit.
pub(super) fn with_signals_blocked<R>(spawn: impl FnOnce() -> R) -> R {
    // SAFETY: all-zero is a valid set, and each pointer is to a live local.
    let before = unsafe {
        let (mut blocked, mut before) = (zeroed(), zeroed());
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGSYS] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        before
    };
    let result = spawn();
    // SAFETY: the set is the one that the call above filled in.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut()) };
    result
}

/// The address of this thread's `errno`, or null on systems where we do not know it.
#[inline]
#[allow(unreachable_code, unused_unsafe)]
fn errno_location() -> *mut c_int {
    // SAFETY: each only returns a pointer.
    unsafe {
        #[cfg(target_os = "linux")]
        return libc::__errno_location();
        #[cfg(any(target_vendor = "apple", target_os = "freebsd"))]
        return libc::__error();
        #[cfg(any(target_os = "android", target_os = "netbsd", target_os = "openbsd"))]
        return libc::__errno();
    }
    null_mut()
}

/// Runs `work` and puts `errno` back, since the host may be about to read it.
#[inline]
pub(crate) fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    let errno = errno_location();
    // SAFETY: `errno` lives as long as this thread.
    let before = (!errno.is_null()).then(|| unsafe { *errno });
    let result = work();
    if let Some(before) = before {
        // SAFETY: as above.
        unsafe { *errno = before };
    }
    result
}

/// Writes to standard error, unless it is a pipe that is full or would raise `SIGPIPE`.
///
/// This avoids std's lock on standard error. A fork could leave it held, and the child's own
/// `eprintln!` would then hang.
pub(crate) fn write_stderr(text: &str) {
    let mut watch = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointer is to one live entry.
    let is_full = unsafe { libc::poll(&mut watch, 1, STDERR_WAIT_MS) } == 0;
    if !is_full && watch.revents & (libc::POLLERR | libc::POLLHUP) == 0 {
        // SAFETY: anybody may write to standard error, and it is never closed here.
        let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
        let _ = stderr.write_all(text.as_bytes());
    }
}

/// Another descriptor for `file`, with a number that the host is unlikely to be given soon.
pub(crate) fn duplicate_out_of_the_way(file: &File) -> io::Result<File> {
    // SAFETY: duplicating touches no memory.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR) } {
        -1 => file.try_clone(),
        // SAFETY: the descriptor is new, and nobody else's.
        duplicate => Ok(unsafe { File::from_raw_fd(duplicate) }),
    }
}

/// Closes `file`. Unlike dropping it, this does not abort a debug build if the host has just closed
/// the descriptor.
pub(crate) fn close(file: File) {
    // SAFETY: taking `file` makes this our only close of it.
    unsafe { libc::close(file.into_raw_fd()) };
}

/// The device and the inode, which together identify a file.
pub(crate) fn file_identity(metadata: &Metadata) -> Option<(u64, u64)> {
    Some((metadata.dev(), metadata.ino()))
}
