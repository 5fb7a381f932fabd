//! Linux.

mod background;
mod exit;
mod memory;
mod scheduling;

use std::mem::zeroed;
use std::ptr;

pub(crate) use background::Background;
pub(super) use exit::register_exit_hooks;
pub(crate) use exit::{
    exit_may_kill_writer, is_last_thread, is_unloading, other_threads_at_exit, watch_thread_exit,
};
pub(crate) use memory::{
    fault_in_if_locked, may_reserve_while_recording, memory_left, release_words, reserve_words,
};
pub(crate) use scheduling::may_start_threads;

use super::family::text_of;
use super::thread_id;

/// The kernel's name for this thread, or Rust's where the kernel has cut it.
///
/// In a plugin Rust is not asked, because `thread::current` leaves a destructor behind that
/// outlives the plugin's code.
pub(crate) fn thread_name() -> String {
    if thread_id() == u64::from(std::process::id()) {
        return "main".to_owned();
    }
    let mut bytes = [0u8; 16];
    // SAFETY: `PR_GET_NAME` writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, bytes.as_mut_ptr()) };
    let name = text_of(&bytes);
    if bytes[14] == 0 || is_plugin() || !has_signal_stack() {
        return name;
    }
    let whole = std::panic::catch_unwind(|| std::thread::current().name().map(str::to_owned));
    whole.ok().flatten().unwrap_or(name)
}

/// `thread::current` panics in a thread's last destructors, and std cannot be asked whether it
/// would. But it gives its threads a signal stack, and takes that away before any destructor runs.
fn has_signal_stack() -> bool {
    // SAFETY: a zeroed `stack_t` is valid, and the call only fills it in.
    unsafe {
        let mut stack: libc::stack_t = zeroed();
        libc::sigaltstack(ptr::null(), &mut stack) == 0 && stack.ss_flags & libc::SS_DISABLE == 0
    }
}

/// Whether this code is in a shared library rather than in the executable.
fn is_plugin() -> bool {
    unsafe extern "C" {
        /// The linker's name for the ELF header of the file that it is making.
        static __ehdr_start: u8;
    }
    // SAFETY: `getauxval` has no preconditions.
    let executable_headers = unsafe { libc::getauxval(libc::AT_PHDR) } as usize;
    executable_headers.wrapping_sub((&raw const __ehdr_start).addr()) > 4096
}
