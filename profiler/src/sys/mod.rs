//! The code that depends on the operating system or the processor.
//!
//! Four submodules are chosen by the target. All versions of a submodule have the same items.
//! - `family` has clocks, names, files and signals, for Unix, Windows or neither.
//! - `os` has threads, memory and exit. Linux has its own version, and all other systems use
//!   `portable`. `--cfg profiler_portable` selects that on Linux too, so that tests can run it.
//! - `processor` has the counter.
//! - `stacks` takes the stacks of other threads, with the feature of that name on x86-64 Linux.
#![allow(unsafe_code)]

mod clock;
mod descriptor;
mod handover;
mod loan;
mod local;
#[cfg(all(unix, not(target_vendor = "apple")))]
mod std_thread;
mod thread_counts;

#[cfg_attr(all(target_os = "linux", not(profiler_portable)), path = "linux/mod.rs")]
#[cfg_attr(not(all(target_os = "linux", not(profiler_portable))), path = "portable/mod.rs")]
mod os;

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(unix, windows)), path = "unsupported.rs")]
mod family;

#[cfg_attr(target_arch = "x86_64", path = "tsc.rs")]
#[cfg_attr(target_arch = "aarch64", path = "cntvct.rs")]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), path = "no_counter.rs")]
mod processor;

#[cfg_attr(
    all(
        feature = "stacks",
        target_os = "linux",
        target_arch = "x86_64",
        target_pointer_width = "64",
        not(profiler_portable)
    ),
    path = "linux/stacks/mod.rs"
)]
#[cfg_attr(
    not(all(
        feature = "stacks",
        target_os = "linux",
        target_arch = "x86_64",
        target_pointer_width = "64",
        not(profiler_portable)
    )),
    path = "no_stacks.rs"
)]
mod stacks;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub(crate) use clock::{Clock, ns_per_call, stack_pointer};
pub(crate) use descriptor::Descriptor;
pub(crate) use family::*;
pub use handover::Handover;
pub use loan::SyncClosureLoan;
pub(crate) use local::{if_alive, local};
pub(crate) use os::*;
pub(crate) use processor::{counter, fence};
pub(crate) use stacks::{Camera, Exposure};
pub(crate) use thread_counts::ThreadCounts;

/// False on systems where the profiler stays switched off.
pub(crate) const CAN_RECORD: bool = cfg!(any(unix, windows));

/// Whether there can be a flight recorder.
pub(crate) const HAS_SHARED_MEMORY: bool = cfg!(all(target_os = "linux", not(profiler_portable)));

/// Under a limit on memory, the profiler takes no more than one part in this many of what is left.
pub(crate) const MEMORY_SHARE: usize = 16;

/// The size of a file system, and how much of it an ordinary user may still take, in bytes.
pub(crate) struct DiskSpace {
    pub(crate) total: u64,
    pub(crate) free: u64,
}

/// What a [`Camera`] has made of a thread.
#[allow(dead_code, reason = "most builds have no camera")]
pub(crate) enum Seen {
    /// Its stack, or why that cannot be had.
    Stack(profiler_log::Backtrace),
    /// It is running, and its stack will come in a moment.
    Exposing(Exposure),
    /// It woke up while its stack was being read.
    Blurred,
    /// It has ended, or its stack was not wanted.
    Nothing,
}

/// What the other threads can do while the process-exit hook runs.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(windows), allow(dead_code))]
pub(crate) enum OtherThreads {
    /// They run as usual.
    Run,
    /// Running threads go on, but one that has just been started waits until the hook has returned.
    CannotBegin,
    /// They were stopped wherever they were, with whatever locks they held.
    WereKilled,
}

/// What the profiler does when a thread ends, and when the process exits or forks.
#[cfg_attr(not(any(unix, windows)), allow(dead_code))]
pub(crate) struct Hooks {
    pub(crate) thread_exit: fn(),
    pub(crate) process_exit: fn(),
    #[cfg_attr(not(unix), allow(dead_code))]
    pub(crate) fork: fn(Fork),
    /// Runs the work of one of our own threads, so that scopes in the host's allocator or logger
    /// record nothing there.
    pub(crate) unrecorded: fn(&dyn Fn()),
}

/// The points around a fork at which the hook is called.
#[derive(Clone, Copy)]
#[cfg_attr(not(unix), allow(dead_code))]
pub(crate) enum Fork {
    Before,
    InParent,
    InChild,
}

static HOOKS: once_cell::race::OnceRef<'static, Hooks> = once_cell::race::OnceRef::new();
static EXITED: AtomicBool = AtomicBool::new(false);
/// What the ITT collector has to record just before the log is completed.
pub(crate) static LAST_WORDS: std::sync::OnceLock<extern "C" fn()> = std::sync::OnceLock::new();

/// Installs the hooks, unless they are installed already.
///
/// Threads that race here each install them, so running a hook twice must be harmless. Waiting for
/// the first thread could hang a forked child, and returning before it is done would let a fork
/// happen without the hooks.
pub(crate) fn install(hooks: &'static Hooks) {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if !INSTALLED.load(Acquire) && !has_exited() {
        let _ = HOOKS.set(hooks);
        family::register_fork_hooks();
        os::register_exit_hooks();
        INSTALLED.store(true, Release);
    }
}

/// Whether the process has reached its exit hook. No run or writer may be started after that.
pub(crate) fn has_exited() -> bool {
    EXITED.load(Relaxed)
}

/// Until the hooks are installed, `work` must not call the host's code.
fn unrecorded(work: impl Fn()) {
    match HOOKS.get() {
        Some(hooks) => (hooks.unrecorded)(&work),
        None => work(),
    }
}

fn with_hooks(run: impl FnOnce(&Hooks) + std::panic::UnwindSafe) {
    // The hooks are called from C, where a panic would abort the host.
    let _ = keeping_errno(|| std::panic::catch_unwind(|| HOOKS.get().map(run)));
}

#[cfg(any(unix, windows))]
extern "C" fn on_process_exit() {
    LAST_WORDS.get().inspect(|record| record());
    // Several hooks can call this, and only the first call counts. Relaxed is enough, because the
    // fork lock orders this against the start of a run.
    if !EXITED.swap(true, Relaxed) {
        with_hooks(|hooks| (hooks.process_exit)());
    }
}

/// Calls `hook` at exit, before the handlers registered so far.
#[cfg(any(unix, windows))]
pub(crate) fn at_exit(hook: extern "C" fn()) {
    unsafe extern "C" {
        fn atexit(hook: extern "C" fn()) -> std::ffi::c_int;
    }
    // SAFETY: C's `atexit` takes any function of this signature.
    unsafe { atexit(hook) };
}
