//! The operating system and the processor. With the ITT forwarder, the only unsafe code.
//!
//! Linux has its own file. Everything else takes `portable`, which `--cfg profiler_portable`
//! selects on Linux too, so that the tests can run it.
#![allow(unsafe_code)]

mod clock;
mod handover;
mod loan;
mod local;

#[cfg_attr(all(target_os = "linux", not(profiler_portable)), path = "linux.rs")]
#[cfg_attr(not(all(target_os = "linux", not(profiler_portable))), path = "portable.rs")]
mod os;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "not_unix.rs")]
mod family;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub(crate) use clock::{Clock, counter, fence, stack_pointer};
pub(crate) use family::*;
pub use handover::Handover;
pub use loan::HookLoan;
pub(crate) use local::local;
pub(crate) use os::*;

/// What the profiler does at the turning points of a process's life.
pub(crate) struct Hooks {
    pub(crate) thread_exit: fn(),
    pub(crate) process_exit: fn(),
    #[cfg_attr(not(unix), allow(dead_code))]
    pub(crate) fork: fn(Fork),
}

/// The moments of a fork.
#[derive(Clone, Copy)]
#[cfg_attr(not(unix), allow(dead_code))]
pub(crate) enum Fork {
    Before,
    InParent,
    InChild,
}

static HOOKS: once_cell::race::OnceRef<'static, Hooks> = once_cell::race::OnceRef::new();
static EXITED: AtomicBool = AtomicBool::new(false);

/// Returns with the hooks installed.
///
/// Threads that race here each install them, so a hook must bear being run twice. Waiting for the
/// winner could hang a forked child, and going on without it would leave a fork unguarded.
pub(crate) fn install(hooks: &'static Hooks) {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if !INSTALLED.load(Acquire) && !has_exited() {
        let _ = HOOKS.set(hooks);
        family::register_fork_hooks();
        os::register_exit_hooks();
        INSTALLED.store(true, Release);
    }
}

/// Whether the moment for the process-exit hook has passed. Nothing may be started then.
pub(crate) fn has_exited() -> bool {
    EXITED.load(Relaxed)
}

fn with_hooks(run: impl FnOnce(&Hooks) + std::panic::UnwindSafe) {
    // These run under C frames, where a panic would abort the host.
    let _ = keeping_errno(|| std::panic::catch_unwind(|| HOOKS.get().map(run)));
}

extern "C" fn on_process_exit() {
    EXITED.store(true, Relaxed);
    with_hooks(|hooks| (hooks.process_exit)());
}

/// Calls `hook` at exit, before the handlers registered so far.
pub(crate) fn at_exit(hook: extern "C" fn()) {
    unsafe extern "C" {
        fn atexit(hook: extern "C" fn()) -> std::ffi::c_int;
    }
    // SAFETY: C's `atexit` takes any function of this signature.
    unsafe { atexit(hook) };
}
