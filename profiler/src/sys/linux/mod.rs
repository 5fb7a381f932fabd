//! Linux.

mod background;
mod exit;
mod heap;
mod late_filter;
mod launch;
mod memory;
mod messenger;
#[cfg(target_env = "musl")]
mod musl;
mod private_table;
mod raw_clone;
mod schedstat;
mod scheduling;
mod seccomp;
mod shared;
mod stack;
pub(super) mod status;
mod thread;
mod thread_name;
mod thread_times;

pub(crate) use background::Background;
pub(super) use exit::register_exit_hooks;
pub(crate) use exit::{
    exit_may_kill_writer, is_last_thread, is_unloading, other_threads_at_exit, watch_thread_exit,
};
pub(crate) use launch::has_launched;
pub(crate) use memory::{
    fault_in_if_locked, may_reserve_while_recording, measure_memory, memory_left, release_words,
    reserve_words,
};
pub(crate) use messenger::with_hosts_descriptors;
pub(crate) use private_table::has_private_descriptors;
pub(crate) use raw_clone::{leave_parents_recorder, zero_if_cloned};
pub(crate) use schedstat::Sampler;
pub(crate) use scheduling::may_start_threads;
pub(crate) use seccomp::is_filtered as has_seccomp_filter;
pub(crate) use shared::{create_shared, detach_shared, max_file_bytes, take_abandoned};
pub(crate) use stack::own_stack;
pub(crate) use thread::with_private_descriptors;
pub(crate) use thread_name::thread_name;
pub(crate) use thread_times::thread_counts;

/// Whether this code is in a shared library rather than in the executable.
fn is_plugin() -> bool {
    unsafe extern "C" {
        /// The linker's name for the ELF header of the file that it is making.
        static __ehdr_start: u8;
    }
    // SAFETY: `getauxval` has no preconditions.
    let executable_headers = unsafe { libc::getauxval(libc::AT_PHDR) } as usize;
    // The executable's program headers follow its ELF header within a page.
    executable_headers.wrapping_sub((&raw const __ehdr_start).addr()) > 4096
}
