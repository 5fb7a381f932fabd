//! The flight recorder's memory: a mapped file, which outlives the process.
//!
//! A process locks such a file for as long as it has it mapped. The mapping holds the lock, so no
//! descriptor stays open for the host to close.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::AtomicU64;

use super::memory::{READ_WRITE, limit, memory_left, note_mapped, release_words};
use super::raw_clone;
use crate::sys::MEMORY_SHARE;
use crate::sys::family::writing::try_lock;

/// The size beyond which writing to a file raises `SIGXFSZ`, which kills the host.
pub(crate) fn max_file_bytes() -> u64 {
    limit(libc::RLIMIT_FSIZE as c_int).map_or(u64::MAX, |bytes| bytes as u64)
}

/// Creates a file of zeros that only its owner can read, and maps it. The mapping is never removed.
pub(crate) fn create_shared(path: &Path, bytes: usize) -> io::Result<&'static [AtomicU64]> {
    if bytes as u64 > max_file_bytes() {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    if memory_left().is_some_and(|left| left / (MEMORY_SHARE / 4) < bytes) {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
    let mapped = lock_and_map(&file, bytes).inspect_err(|_| drop(std::fs::remove_file(path)));
    crate::sys::close(file);
    let words = mapped?;
    note_mapped(bytes);
    raw_clone::protect(words);
    Ok(words)
}

/// Whether `file` is on tmpfs, ext4 or XFS. A copy-on-write file system could run out of room
/// during a store to the mapping, which would kill the host. On an overlay, the mapping would not
/// hold the lock.
fn is_on_plain_file_system(file: &File) -> bool {
    const TMPFS_EXT4_XFS: [u32; 3] = [0x0102_1994, 0xef53, 0x5846_5342];
    // SAFETY: all zeros are a valid `statfs`, which the call only fills in.
    unsafe {
        let mut facts: libc::statfs = std::mem::zeroed();
        libc::fstatfs(file.as_raw_fd(), &mut facts) == 0
            && TMPFS_EXT4_XFS.iter().any(|&kind| i128::from(kind) == i128::from(facts.f_type))
    }
}

fn lock_and_map(file: &File, bytes: usize) -> io::Result<&'static [AtomicU64]> {
    if !is_on_plain_file_system(file) {
        return Err(io::Error::new(io::ErrorKind::Unsupported, "it needs tmpfs, ext4 or XFS"));
    }
    // Until the file is locked, another process can mistake it for a dead process's and delete it.
    // `WouldBlock` then makes the caller try another name.
    try_lock(file, libc::LOCK_EX)?;
    if file.metadata()?.nlink() == 0 {
        return Err(io::ErrorKind::WouldBlock.into());
    }
    // Touching a page that the file system has no room for would kill the host with `SIGBUS`.
    // SAFETY: the call touches no memory.
    let reserve = || unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, bytes as _) };
    let status = std::iter::repeat_with(reserve).take(100).find(|&status| status != libc::EINTR);
    if status != Some(0) {
        return Err(io::Error::from_raw_os_error(status.unwrap_or(libc::EINTR)));
    }
    // SAFETY: a mapping at an address of the kernel's choice aliases nothing of ours. It is aligned
    // and zeroed, only ever seen as atomics, and replaced but never unmapped.
    unsafe {
        let start = libc::mmap(
            std::ptr::null_mut(),
            bytes,
            READ_WRITE,
            libc::MAP_SHARED,
            file.as_raw_fd(),
            0,
        );
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(std::slice::from_raw_parts(start.cast(), bytes / size_of::<AtomicU64>()))
    }
}

/// Replaces a mapping of [`create_shared`] with private zeros, which releases the file and its
/// lock. The words stay usable.
pub(crate) fn detach_shared(words: &'static [AtomicU64]) {
    let start = words.as_ptr().cast_mut().cast();
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED;
    // SAFETY: the range is a whole mapping of atomics, which may change at any time. The kernel
    // replaces it in one step.
    unsafe { libc::mmap(start, size_of_val(words), READ_WRITE, flags, -1, 0) };
    // After `mlockall`, the new mapping has been filled and locked.
    release_words(words);
}

/// Opens and locks a file that [`create_shared`] made for a process of this user. Returns `None` if
/// that process is alive, or another process has locked the file.
pub(crate) fn take_abandoned(path: &Path) -> io::Result<Option<File>> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = File::options().read(true).custom_flags(flags).open(path)?;
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    let is_ours = |it: std::fs::Metadata| it.is_file() && it.uid() == user && it.nlink() > 0;
    let is_abandoned = try_lock(&file, libc::LOCK_EX).is_ok() && file.metadata().is_ok_and(is_ours);
    Ok(is_abandoned.then_some(file))
}
