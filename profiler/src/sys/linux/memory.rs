//! Memory for the buffer, within the limits that the host lives under.

use std::ffi::{c_int, c_void};
use std::io;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::scheduling::is_real_time;
use super::status;
use crate::sys::MEMORY_SHARE;

pub(super) const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;

fn map(bytes: usize, access: c_int) -> io::Result<*mut c_void> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: an anonymous mapping at an address of the kernel's choice aliases nothing.
    let start = unsafe { libc::mmap(null_mut(), bytes, access, flags, -1, 0) };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start) }
}

/// Passes `examine` a new mapping that cannot be accessed, and then removes the mapping.
fn probe<R>(bytes: usize, examine: impl FnOnce(*mut c_void) -> R) -> io::Result<R> {
    let start = map(bytes, libc::PROT_NONE)?;
    let result = examine(start);
    // SAFETY: the mapping is ours, and holds nothing.
    unsafe { libc::munmap(start, bytes) };
    Ok(result)
}

fn is_over_lock_limit(error: io::Error) -> bool {
    error.raw_os_error() == Some(libc::EAGAIN)
}

/// Whether the host has called `mlockall(MCL_FUTURE)`. No system call reports that, so this maps a
/// page and tries to discard it, which the kernel refuses for a locked page.
fn new_memory_is_locked() -> bool {
    let refuses = |page| {
        // SAFETY: the page holds nothing.
        let status = unsafe { libc::madvise(page, 1, libc::MADV_DONTNEED) };
        status != 0 && io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
    };
    probe(1, refuses).unwrap_or_else(is_over_lock_limit)
}

/// The soft limit on `resource`, if there is one.
pub(super) fn limit(resource: c_int) -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the call only fills in `limit`.
    unsafe { libc::getrlimit(resource as _, &mut limit) };
    limit.rlim_cur.try_into().ok().filter(|_| limit.rlim_cur != libc::RLIM_INFINITY)
}

/// The bytes that count against each limit: as last measured, plus what we have mapped since.
static MAPPED: AtomicUsize = AtomicUsize::new(0);
static DATA: AtomicUsize = AtomicUsize::new(0);
static LOCKED: AtomicUsize = AtomicUsize::new(0);

/// Finds out how much memory the process uses. This reads a file.
pub(crate) fn measure_memory() {
    let measured_kib = status::numbers(["VmSize:", "VmData:", "VmLck:"]);
    for (used, kib) in [&MAPPED, &DATA, &LOCKED].into_iter().zip(measured_kib) {
        used.store(kib.unwrap_or(0).saturating_mul(1024), Relaxed);
    }
}

pub(super) fn note_mapped(bytes: usize) {
    for used in [&MAPPED, &DATA, &LOCKED] {
        used.fetch_add(bytes, Relaxed);
    }
}

fn left_of(limit: usize, used: &AtomicUsize) -> usize {
    limit.saturating_sub(used.load(Relaxed))
}

/// How much more the process may map, even without using it.
pub(super) fn address_space_left() -> Option<usize> {
    // A privileged process can lock more than its limit, so a probe checks whether it is enforced.
    let is_enforced = |&bytes: &usize| {
        new_memory_is_locked()
            && probe(bytes.saturating_add(64 << 10), drop).is_err_and(is_over_lock_limit)
    };
    let lock_limit = limit(libc::RLIMIT_MEMLOCK as _).filter(is_enforced);
    let lockable = lock_limit.map(|bytes| left_of(bytes, &LOCKED));
    let mappable = limit(libc::RLIMIT_AS as _).map(|bytes| left_of(bytes, &MAPPED));
    lockable.into_iter().chain(mappable).min()
}

/// How many more bytes the process may take. `None` if it has no limit. This opens no file, so it
/// may lag by half a second.
pub(crate) fn memory_left() -> Option<usize> {
    let data = limit(libc::RLIMIT_DATA as _).map(|bytes| left_of(bytes, &DATA));
    data.into_iter().chain(address_space_left()).min()
}

/// Reserves zeroed words that cost memory only once they are touched, even if the host locks its
/// memory. They bypass the host's allocator. Returns `None` if the system refuses them, or the host
/// cannot spare them.
pub(crate) fn reserve_words(count: usize) -> Option<&'static [AtomicU64]> {
    const LOCK_ON_FAULT: c_int = 1;
    let bytes = count * size_of::<AtomicU64>();
    if memory_left().is_some_and(|left| left / MEMORY_SHARE < bytes) {
        return None;
    }
    // The mapping starts as inaccessible, because under `mlockall` the kernel would page an
    // accessible one in at once, on this thread.
    let start = map(bytes, libc::PROT_NONE).ok()?;
    // SAFETY: the mapping is ours. Once accessible it is aligned, zeroed and never unmapped.
    unsafe {
        if new_memory_is_locked() {
            libc::syscall(libc::SYS_mlock2, start, bytes, LOCK_ON_FAULT);
        }
        // A huge page would be zeroed all at once, inside some unlucky scope.
        libc::madvise(start, bytes, libc::MADV_NOHUGEPAGE);
        // A forked child never reads its parent's words. If it shared them copy-on-write, the
        // parent's next stores would take page faults.
        libc::madvise(start, bytes, libc::MADV_WIPEONFORK);
        if libc::mprotect(start, bytes, READ_WRITE) != 0 {
            libc::munmap(start, bytes);
            return None;
        }
        note_mapped(bytes);
        Some(std::slice::from_raw_parts(start.cast(), count))
    }
}

/// Pages `words` in now if the host locks its memory, because such a host wants no page faults on
/// its own threads. The writer calls this.
pub(crate) fn fault_in_if_locked(words: &'static [AtomicU64]) {
    if new_memory_is_locked() {
        // SAFETY: locking changes no byte.
        unsafe { libc::mlock(words.as_ptr().cast(), size_of_val(words)) };
    }
}

/// Whether this thread may call [`reserve_words`] rather than lose scopes. A real-time thread with
/// locked memory may not, because it has been set up never to wait for the kernel's memory manager.
pub(crate) fn may_reserve_while_recording() -> bool {
    !(is_real_time() && new_memory_is_locked())
}

/// Gives the memory behind [`reserve_words`] back. The words stay usable, and become zero.
pub(crate) fn release_words(words: &'static [AtomicU64]) {
    let (start, bytes) = (words.as_ptr().cast_mut().cast(), size_of_val(words));
    // SAFETY: the range is a whole private mapping of atomics, which may change at any time.
    unsafe {
        libc::munlock(start, bytes);
        libc::madvise(start, bytes, libc::MADV_DONTNEED);
    }
}
