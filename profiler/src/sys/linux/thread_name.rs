//! A thread's name.
//!
//! The kernel keeps only 15 bytes of a name, and gives a new thread the name of the thread that
//! started it. So std is asked as well, except in a plugin, where that is not safe.

use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

use super::is_plugin;
use crate::sys::std_thread::StdThread;
use crate::sys::thread_id;

/// The calling thread's name. It is empty if the thread has only inherited one.
pub(crate) fn thread_name() -> String {
    // This is read at the first scope, because later the host may forbid its threads to open files.
    static NAME_OF_PROCESS: OnceBox<Vec<u8>> = OnceBox::new();
    let name_of_process = NAME_OF_PROCESS
        .get_or_init(|| Box::new(std::fs::read("/proc/self/comm").unwrap_or_default()));
    let is_name_of_process = |name| name_of_process.strip_suffix(b"\n") == Some(name);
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
        StdThread::Nameless | StdThread::Unknown if is_name_of_process(kernels) => String::new(),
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
