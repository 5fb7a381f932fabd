//! Threads, memory and exit for every system but Linux. `linux` has and documents the same items.

#[cfg_attr(windows, path = "windows_process.rs")]
mod process;
mod shared;
mod thread_times;

use std::alloc::Layout;
use std::sync::atomic::AtomicU64;

pub(super) use process::register_exit_hooks;
pub(crate) use process::{
    Background, exit_may_kill_writer, is_unloading, other_threads_at_exit, thread_name,
};
pub(crate) use shared::{
    create_shared, detach_shared, leave_parents_recorder, max_file_bytes, take_abandoned,
    zero_if_cloned,
};
pub(crate) use thread_times::{Sampler, thread_counts};

pub(crate) fn may_start_threads() -> bool {
    true
}

pub(crate) fn has_launched() -> bool {
    true
}

pub(crate) fn own_stack() -> Option<std::ops::Range<usize>> {
    None
}

pub(crate) fn is_last_thread() -> bool {
    false
}

#[cfg(unix)]
pub(crate) fn has_seccomp_filter() -> bool {
    false
}

pub(crate) fn has_private_descriptors() -> bool {
    false
}

pub(crate) fn with_private_descriptors<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    work()
}

pub(crate) fn with_hosts_descriptors(work: impl Fn() + Sync) {
    work();
}

pub(crate) fn measure_memory() {}

struct ThreadExit;

impl Drop for ThreadExit {
    fn drop(&mut self) {
        super::with_hooks(|hooks| (hooks.thread_exit)());
    }
}

thread_local! {
    static THREAD_EXIT: ThreadExit = const { ThreadExit };
}

/// Arranges for the thread-exit hook to run when this thread ends. Returns false if it has already
/// run.
pub(crate) fn watch_thread_exit() -> bool {
    THREAD_EXIT.try_with(|_| ()).is_ok()
}

/// Always `None`, because we do not know how to read this system's memory limits.
pub(crate) fn memory_left() -> Option<usize> {
    None
}

/// Zeroed words from the system's allocator, which leaves large blocks untouched until used.
pub(crate) fn reserve_words(count: usize) -> Option<&'static [AtomicU64]> {
    let layout = Layout::array::<AtomicU64>(count.max(1)).ok()?;
    // SAFETY: the layout's size is not zero.
    let start = unsafe { std::alloc::GlobalAlloc::alloc_zeroed(&std::alloc::System, layout) };
    // SAFETY: the block is aligned, zeroed, this long, and never freed.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), count) })
}

pub(crate) fn fault_in_if_locked(_words: &'static [AtomicU64]) {}

pub(crate) fn may_reserve_while_recording() -> bool {
    true
}

pub(crate) fn release_words(_words: &'static [AtomicU64]) {}
