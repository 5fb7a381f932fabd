//! The operating system and the processor. With the ITT forwarder, the only unsafe code.
//!
//! Linux has its own file. Everything else takes `portable`, which `--cfg profiler_portable`
//! selects on Linux too, so that the tests can run it.
#![allow(unsafe_code)]

mod clock;
mod loan;
mod pin;

#[cfg_attr(all(target_os = "linux", not(profiler_portable)), path = "linux.rs")]
#[cfg_attr(not(all(target_os = "linux", not(profiler_portable))), path = "portable.rs")]
mod os;

pub(crate) use clock::{Clock, counter, stack_pointer};
pub(crate) use loan::HookLoan;
pub(crate) use os::*;
pub(crate) use pin::Paired;

/// What the profiler does at the turning points of a process's life.
pub(crate) struct Hooks {
    pub(crate) thread_exit: fn(),
    pub(crate) process_exit: fn(),
    pub(crate) fork: fn(Fork),
}

/// The moments of a fork.
#[derive(Clone, Copy)]
#[cfg_attr(any(not(target_os = "linux"), profiler_portable), allow(dead_code))]
pub(crate) enum Fork {
    Before,
    InParent,
    InChild,
}

static HOOKS: once_cell::race::OnceRef<'static, Hooks> = once_cell::race::OnceRef::new();

/// Installs the hooks. Only the first call counts.
pub(crate) fn install(hooks: &'static Hooks) {
    if HOOKS.set(hooks).is_ok() {
        os::register_hooks();
    }
}

fn with_hooks(run: impl FnOnce(&Hooks) + std::panic::UnwindSafe) {
    // These run under C frames, where a panic would abort the host.
    let _ = std::panic::catch_unwind(|| HOOKS.get().map(run));
}

extern "C" fn on_process_exit() {
    with_hooks(|hooks| (hooks.process_exit)());
}

#[cfg(unix)]
fn register_fork_hooks() {
    type Handler = extern "C" fn();
    unsafe extern "C" {
        fn pthread_atfork(before: Handler, parent: Handler, child: Handler) -> std::ffi::c_int;
    }
    extern "C" fn before() {
        with_hooks(|hooks| (hooks.fork)(Fork::Before));
    }
    extern "C" fn in_parent() {
        with_hooks(|hooks| (hooks.fork)(Fork::InParent));
    }
    extern "C" fn in_child() {
        with_hooks(|hooks| (hooks.fork)(Fork::InChild));
    }
    // SAFETY: the handlers have the signature that POSIX asks for, and do not unwind.
    unsafe { pthread_atfork(before, in_parent, in_child) };
}

/// Writes to standard error, ignoring failure.
///
/// It avoids std's lock, which a fork could leave held for the host's own `eprintln!`.
pub(crate) fn write_stderr(text: &str) {
    use std::io::Write;
    #[cfg(unix)]
    let stderr = std::os::fd::AsFd::as_fd(&std::io::stderr()).try_clone_to_owned();
    #[cfg(unix)]
    let _ = stderr.and_then(|stderr| std::fs::File::from(stderr).write_all(text.as_bytes()));
    #[cfg(not(unix))]
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// Calls `hook` at exit, before the handlers registered so far.
#[allow(dead_code, reason = "needed by the portable path and by ITT")]
pub(crate) fn at_exit(hook: extern "C" fn()) {
    unsafe extern "C" {
        fn atexit(hook: extern "C" fn()) -> std::ffi::c_int;
    }
    // SAFETY: C's `atexit` takes any function of this signature.
    unsafe { atexit(hook) };
}

/// What tells one file from another, where the system says.
pub(crate) fn file_identity(metadata: &std::fs::Metadata) -> Option<(u64, u64)> {
    #[cfg(unix)]
    return {
        use std::os::unix::fs::MetadataExt;
        Some((metadata.dev(), metadata.ino()))
    };
    #[cfg(not(unix))]
    return Some(metadata).and(None);
}

/// Makes a symbolic link to a file.
pub(crate) fn symlink(target: &std::path::Path, link: &std::path::Path) -> std::io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, link);
    #[cfg(windows)]
    return std::os::windows::fs::symlink_file(target, link);
    #[cfg(not(any(unix, windows)))]
    return Err(std::io::Error::other(format!("cannot link {link:?} to {target:?} here")));
}
