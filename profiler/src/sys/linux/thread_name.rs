//! A thread's name.
//!
//! The kernel keeps only 15 bytes of a name, and gives a new thread the name of the thread that
//! started it. So std is asked as well, except in a plugin, where that is not safe.

use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::{is_plugin, status};
use crate::sys::std_thread::StdThread;
use crate::sys::thread_id;

/// The hash of the main thread's name.
static NAME_OF_PROCESS: AtomicU64 = AtomicU64::new(0);

/// The calling thread's name. It is empty if the thread has only inherited one.
pub(crate) fn thread_name() -> String {
    if thread_id() == u64::from(std::process::id()) {
        return "main".to_owned();
    }
    let mut buffer = [0u8; 16];
    // SAFETY: `PR_GET_NAME` writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, buffer.as_mut_ptr()) };
    let kernels = buffer.split(|&byte| byte == 0).next().unwrap_or_default();
    let (slot, hash) = slot_among_std_names(kernels);
    match if is_plugin() { StdThread::Unknown } else { StdThread::current() } {
        // If the two names differ, the thread has been renamed since std started it, and the
        // kernel's name is the newer one.
        StdThread::Named(name) if name.as_bytes().starts_with(kernels) => {
            slot.store(hash, Relaxed);
            name
        }
        StdThread::Unnamed => String::new(),
        StdThread::Nameless if slot.load(Relaxed) == hash => String::new(),
        StdThread::Nameless | StdThread::Unknown if NAME_OF_PROCESS.load(Relaxed) == hash => {
            String::new()
        }
        _ => String::from_utf8_lossy(kernels).into_owned(),
    }
}

/// Hashes a name that the kernel reports, and returns the slot for that hash, and the hash.
///
/// The slots remember the names that std recently gave to threads. A thread that has such a name,
/// but did not get it from std, has inherited it.
fn slot_among_std_names(name: &[u8]) -> (&'static AtomicU64, u64) {
    const SLOTS: usize = 256;
    static HASHES: [AtomicU64; SLOTS] = [const { AtomicU64::new(0) }; SLOTS];
    let mut hasher = DefaultHasher::new();
    hasher.write(name);
    let hash = hasher.finish();
    (&HASHES[hash as usize % SLOTS], hash)
}

pub(super) fn note_name_of_process() {
    let mut buffer = [0; 32];
    if let Some(name) = status::read_into(&mut buffer, "/proc/self/comm").strip_suffix(b"\n") {
        NAME_OF_PROCESS.store(slot_among_std_names(name).1, Relaxed);
    }
}
