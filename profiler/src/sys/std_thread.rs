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
    /// std started it, without a name.
    Unnamed,
    /// std has no name for it. Other code may have started it, or it may be ending.
    Nameless,
    /// It is not safe to ask.
    Unknown,
}

impl StdThread {
    /// Leaves a destructor with the thread, so it must not be called from a plugin.
    pub(crate) fn current() -> Self {
        let is_running = has_signal_stack();
        if !is_running && !MAY_ASK_INSIDE_ALLOCATOR {
            return Self::Unknown;
        }
        // `thread::scope` makes do with a stand-in where `thread::current` would panic, and its
        // `Debug` is the only place that shows which it got.
        let has_name = thread::scope(|scope| format!("{scope:?}").contains("name: Some("));
        match has_name.then(|| thread::current().name().map(str::to_owned)).flatten() {
            Some(name) => Self::Named(name),
            None if is_running => Self::Unnamed,
            None => Self::Nameless,
        }
    }
}

/// std gives its threads a signal stack while it sets them up, and takes that away before any
/// destructor runs.
fn has_signal_stack() -> bool {
    // SAFETY: a zeroed `stack_t` is valid, and the call only fills it in.
    unsafe {
        let mut stack: libc::stack_t = zeroed();
        libc::sigaltstack(ptr::null(), &mut stack) == 0 && stack.ss_flags & libc::SS_DISABLE == 0
    }
}
