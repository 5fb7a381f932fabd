//! Tells other processes that a file is being written.
//!
//! This uses a file lock, which the system releases however its holder dies. A process id would not
//! do, because ids are reused, and differ between containers.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicUsize};

use crate::sys::{Descriptor, has_private_descriptors};

/// A descriptor that has been locked. It may since have been closed, and its number reused.
struct Locked {
    /// The descriptor's number, or -1 if this slot is empty.
    descriptor: AtomicI32,
    /// The [`fingerprint`] of the file that was locked.
    fingerprint: AtomicUsize,
}

/// The descriptors in the host's table that we have locked. A forked child shares their locks, and
/// so must close them. There is room for every file that the profiler has open at one time.
static LOCKED: [Locked; 8] =
    [const { Locked { descriptor: AtomicI32::new(-1), fingerprint: AtomicUsize::new(0) } }; 8];

/// The identity of `file` in one word, since not every processor has 64-bit atomics.
fn fingerprint(file: &File) -> Option<usize> {
    let (device, inode) = super::file_identity(&file.metadata().ok()?)?;
    Some((device as usize).rotate_left(usize::BITS / 2) ^ inode as usize)
}

impl Locked {
    /// Whether `descriptor` still refers to the file that was locked.
    fn is_open(&self, descriptor: i32) -> bool {
        descriptor >= 0 && {
            // SAFETY: it is only asked for its metadata, which fails if it is closed.
            let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
            fingerprint(&file) == Some(self.fingerprint.load(Relaxed))
        }
    }
}

pub(in crate::sys) fn try_lock(file: &File, kind: std::ffi::c_int) -> io::Result<()> {
    // SAFETY: locking touches no memory.
    match unsafe { libc::flock(file.as_raw_fd(), kind | libc::LOCK_NB) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Marks `file` as being written until this process closes it or dies. This never waits. It returns
/// false if a reader holds the lock at this moment, and should then be called again later.
pub(crate) fn mark_as_being_written(file: &File) -> bool {
    if let Err(error) = try_lock(file, libc::LOCK_EX) {
        return error.kind() != io::ErrorKind::WouldBlock;
    }
    if has_private_descriptors() {
        return true;
    }
    let take = |slot: &&Locked| {
        let old = slot.descriptor.load(Relaxed);
        !slot.is_open(old)
            && slot.descriptor.compare_exchange(old, file.as_raw_fd(), Relaxed, Relaxed).is_ok()
    };
    if let Some(slot) = LOCKED.iter().find(take) {
        slot.fingerprint.store(fingerprint(file).unwrap_or(0), Relaxed);
    }
    true
}

/// Whether a living process has marked the file at `path`. An error means that this cannot be found
/// out.
pub(crate) fn is_being_written(path: &Path) -> io::Result<bool> {
    match try_lock(Descriptor::open(path)?.file()?, libc::LOCK_SH) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(true),
        other => other.map(|()| false),
    }
}

/// Closes the locked descriptors in a forked child. They would otherwise make a dead parent look
/// alive, and keep deleted logs on the disk.
pub(super) fn close_in_child() {
    for slot in &LOCKED {
        let descriptor = slot.descriptor.swap(-1, Relaxed);
        if slot.is_open(descriptor) {
            // SAFETY: the descriptor is ours, and the child never uses or drops its parent's run.
            unsafe { libc::close(descriptor) };
        }
    }
}
