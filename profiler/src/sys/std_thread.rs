//! The name that a thread was given in `std::thread::Builder`.
//!
//! `thread::current` cannot simply be called. It panics in a thread's last destructors. Before
//! Rust 1.93 it also uses the global allocator, and aborts if it is called from an instrumented
//! allocator while the thread is still being set up.

use std::mem::zeroed;
use std::{ptr, thread};

const MAY_ASK_INSIDE_ALLOCATOR: bool = rustversion::cfg!(since(1.93));

/// What std can say about the calling thread.
pub(crate) enum StdThread {
    Named(String),
    /// std started the thread, without a name.
    Unnamed,
    /// std has no name for the thread. Other code may have started it, or it may be ending.
    Nameless,
    /// It is not safe to ask std.
    Unknown,
}

impl StdThread {
    /// Asks std about the calling thread. That registers a thread-local destructor, so a plugin,
    /// which may be unloaded, must not call this.
    pub(crate) fn current() -> Self {
        let is_running = has_signal_stack();
        if !is_running && !MAY_ASK_INSIDE_ALLOCATOR {
            return Self::Unknown;
        }
        // `thread::scope` uses a dummy handle where `thread::current` would panic. The scope's
        // `Debug` output is the only way to see whether it got the real handle, with a name.
        let has_name = thread::scope(|scope| format!("{scope:?}").contains("name: Some("));
        match has_name.then(|| thread::current().name().map(str::to_owned)).flatten() {
            Some(name) => Self::Named(name),
            None if is_running => Self::Unnamed,
            None => Self::Nameless,
        }
    }
}

/// Whether this is a thread of std's that is fully set up and not yet ending. std gives its threads
/// a signal stack while it sets them up, and removes it before any destructor runs.
fn has_signal_stack() -> bool {
    // SAFETY: a zeroed `stack_t` is valid, and the call only fills it in.
    unsafe {
        let mut stack: libc::stack_t = zeroed();
        libc::sigaltstack(ptr::null(), &mut stack) == 0 && stack.ss_flags & libc::SS_DISABLE == 0
    }
}
