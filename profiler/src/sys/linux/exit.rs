//! The hooks that run when a thread ends, the process exits, or a plugin is unloaded.

use std::cell::Cell;
use std::ffi::c_void;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};
use std::time::Duration;
use std::{io, ptr};

use super::is_plugin;
use crate::sys::{self, OtherThreads};

/// The pthread key whose destructor runs the thread-exit hook, or -1 if there is none.
static THREAD_KEY: AtomicI64 = AtomicI64::new(-1);
/// How many threads are inside that destructor. A plugin must not be unmapped under them.
static THREADS_IN_EXIT_HOOK: AtomicU32 = AtomicU32::new(0);
/// Set while this is a plugin whose `atexit` handlers have yet to run.
static BEFORE_EXIT: AtomicBool = AtomicBool::new(false);
static UNLOADING: AtomicBool = AtomicBool::new(false);
static OUTLIVED_HOST: AtomicBool = AtomicBool::new(false);

/// Tells an unloading from an exit: `exit` runs a plugin's `atexit` handlers before this finalizer,
/// whereas `dlclose` runs them after it.
#[used]
#[unsafe(link_section = ".fini_array")]
static EARLY_FINALIZER: extern "C" fn() = {
    extern "C" fn finalize() {
        UNLOADING.store(BEFORE_EXIT.load(Relaxed), Relaxed);
    }
    finalize
};

/// Runs the process-exit hook, also when a plugin is unloaded. The number in its section's name
/// makes it run after the host's `atexit` handlers and destructors, so their scopes are recorded
/// too.
#[used]
#[unsafe(link_section = ".fini_array.00100")]
static FINALIZER: extern "C" fn() = {
    extern "C" fn finalize() {
        // After a plugin is unloaded, the host's threads must not call its key's destructor.
        let key = if is_plugin() { THREAD_KEY.swap(-1, Acquire) } else { -1 };
        if let Ok(key) = key.try_into() {
            // SAFETY: the key is ours, and the swap makes this its only deletion.
            unsafe { libc::pthread_key_delete(key) };
        }
        sys::on_process_exit();
        // Waits up to 2 s for threads that are still in the key's destructor.
        for _ in (0..2000).take_while(|_| is_unloading() && THREADS_IN_EXIT_HOOK.load(Acquire) > 0)
        {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    finalize
};

pub(in crate::sys) fn register_exit_hooks() {
    extern "C" fn on_thread_exit(_: *mut c_void) {
        thread_local!(static IS_SECOND_CALL: Cell<bool> = const { Cell::new(false) });
        THREADS_IN_EXIT_HOOK.fetch_add(1, Acquire);
        // Other keys' destructors may still end scopes; on musl, Rust's thread-locals are among
        // them. So the first call only sets our key again, which makes the C library call this once
        // more, after all the others.
        if IS_SECOND_CALL.replace(true) || !watch_thread_exit() {
            sys::with_hooks(|hooks| (hooks.thread_exit)());
        }
        THREADS_IN_EXIT_HOOK.fetch_sub(1, Release);
    }
    extern "C" fn note_exit() {
        BEFORE_EXIT.store(false, Relaxed);
    }
    if is_plugin() {
        BEFORE_EXIT.store(true, Relaxed);
        sys::at_exit(note_exit);
    }
    let mut key = 0;
    // SAFETY: `key` is valid for writing, the destructor does not unwind, and a key that lost the
    // race is known to nobody else.
    unsafe {
        if libc::pthread_key_create(&mut key, Some(on_thread_exit)) == 0
            && THREAD_KEY.compare_exchange(-1, key.into(), AcqRel, Acquire).is_err()
        {
            libc::pthread_key_delete(key);
        }
    }
}

/// Whether this code is about to be unmapped from a process that goes on.
pub(crate) fn is_unloading() -> bool {
    UNLOADING.load(Relaxed)
}

pub(crate) fn other_threads_at_exit() -> OtherThreads {
    OtherThreads::Run
}

pub(crate) fn exit_may_kill_writer() -> bool {
    false
}

/// Whether the writer and its messenger alone keep the process alive: the main thread has ended
/// without `exit`, and so have all others. The writer calls this.
pub(crate) fn is_last_thread() -> bool {
    // The folder has two links of its own and one for each thread, including a main thread that has
    // ended. Five links thus mean the main thread and our two. The process's `exe` link disappears
    // when the main thread ends.
    let is_last = std::fs::metadata("/proc/self/task").is_ok_and(|tasks| tasks.nlink() == 5)
        && std::fs::read_link("/proc/self/exe").is_err_and(|e| e.kind() == io::ErrorKind::NotFound)
        && std::fs::read_link("/proc/thread-self/exe").is_ok();
    OUTLIVED_HOST.store(is_last, Relaxed);
    is_last
}

/// What [`is_last_thread`] last returned.
pub(super) fn has_outlived_host() -> bool {
    OUTLIVED_HOST.load(Relaxed)
}

/// Arranges for the thread-exit hook to run when this thread ends. Returns false if it will not
/// run.
pub(crate) fn watch_thread_exit() -> bool {
    THREAD_KEY.load(Acquire).try_into().is_ok_and(|key| {
        // SAFETY: the value is never read; any non-null one makes the destructor run.
        unsafe { libc::pthread_setspecific(key, ptr::dangling()) == 0 }
    })
}
