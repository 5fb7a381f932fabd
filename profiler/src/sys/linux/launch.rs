//! The state of the process at its launch, before `main` could change it.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use super::scheduling::Scheduling;
use super::seccomp;

pub(super) struct Launch {
    pub(super) scheduling: Scheduling,
    pub(super) seccomp_filters: usize,
    /// The size of all loaded libraries' thread-locals, which glibc takes out of a new thread's
    /// stack.
    pub(super) thread_local_bytes: usize,
}

/// A constructor that calls [`launch`]. The number in its section's name makes it run before the
/// host's constructors.
#[used]
#[unsafe(link_section = ".init_array.00100")]
static NOTE_LAUNCH: extern "C" fn() = {
    extern "C" fn note() {
        crate::sys::keeping_errno(launch);
    }
    note
};

static LAUNCH: OnceLock<Launch> = OnceLock::new();

/// False while the constructors of the libraries that the program links are running.
pub(crate) fn has_launched() -> bool {
    LAUNCH.get().is_some()
}

pub(super) fn launch() -> &'static Launch {
    LAUNCH.get_or_init(|| Launch {
        scheduling: Scheduling::of_main_thread(),
        seccomp_filters: seccomp::filter_count(),
        thread_local_bytes: thread_local_bytes(),
    })
}

fn thread_local_bytes() -> usize {
    unsafe extern "C" fn add(file: *mut libc::dl_phdr_info, _: usize, sum: *mut c_void) -> c_int {
        // SAFETY: the C library describes a loaded file, and passes on our pointer to the sum.
        unsafe {
            for index in 0..(*file).dlpi_phnum {
                let segment = &*(*file).dlpi_phdr.add(index.into());
                if segment.p_type == libc::PT_TLS {
                    *sum.cast::<usize>() += (segment.p_memsz + segment.p_align) as usize;
                }
            }
        }
        0
    }
    let mut sum = 0usize;
    // SAFETY: `add` uses the pointer as one to a `usize`, and only during this call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut sum).cast()) };
    sum
}
