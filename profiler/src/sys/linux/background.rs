//! The writer's thread.

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, OnceLock};

use super::scheduling::Scheduling;
use super::{is_plugin, memory};
use crate::sys::family::with_signals_blocked;

/// The writer does not recurse, so most of this is for the host's logger. The usual 8 MiB would
/// count against the host's limits, and under `mlockall` the first scope would wait while they are
/// paged in.
const STACK_BYTES: usize = 512 << 10;

/// The state of the process at its launch, before `main` could change it.
struct Launch {
    scheduling: Scheduling,
    /// The size of all loaded libraries' thread-locals, which glibc takes out of a new thread's
    /// stack.
    thread_local_bytes: usize,
}

static LAUNCH: OnceLock<Launch> = OnceLock::new();

/// A constructor that fills in [`LAUNCH`]. The number in its section's name makes it run before the
/// host's constructors.
#[used]
#[unsafe(link_section = ".init_array.00100")]
static NOTE_LAUNCH: extern "C" fn() = {
    extern "C" fn note() {
        crate::sys::keeping_errno(launch);
    }
    note
};

fn launch() -> &'static Launch {
    LAUNCH.get_or_init(|| Launch {
        scheduling: Scheduling::of_main_thread(),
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

/// The writer's thread, as its `pthread_t`.
pub(crate) struct Background(usize);

type Work = Box<dyn FnOnce() + Send>;

impl Background {
    /// Starts a thread that receives none of the host's signals, and inherits neither the priority
    /// nor the CPU affinity of the thread that happens to start it.
    ///
    /// This does not use `std::thread`, whose global locks may stay held for ever in a forked
    /// child.
    pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        extern "C" fn start(work: *mut c_void) -> *mut c_void {
            // SAFETY: `spawn` made the pointer from a box, and gave it to this thread alone.
            let work = unsafe { Box::from_raw(work.cast::<Work>()) };
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            // When the last thread returns, the C library calls `exit(0)`. In a forked child, musl
            // before 1.2.5 hangs before it gets there, so we make the call ourselves.
            if cfg!(target_env = "musl") && !crate::sys::has_exited() && super::is_last_thread() {
                // SAFETY: no other thread is left to race with.
                unsafe { libc::exit(0) };
            }
            null_mut()
        }
        let scheduling = launch().scheduling.for_writer();
        // When the kernel sets a thread's policy, it reads the nice value and writes it back. That
        // could undo the new thread's own change, so the new thread waits for this lock first.
        let setting_policy = Arc::new(Mutex::new(()));
        let policy_is_set = Arc::clone(&setting_policy);
        let work: *mut Work = Box::into_raw(Box::new(Box::new(move || {
            drop(policy_is_set.lock());
            scheduling.apply_nice();
            // SAFETY: the name is a C string of at most 15 bytes.
            unsafe { libc::prctl(libc::PR_SET_NAME, c"profiler-writer".as_ptr()) };
            work();
        })));
        memory::avoid_a_new_heap_if_short();
        // SAFETY: all-zero is valid for these C types, each pointer is to a live local, `start`
        // takes over `work`, and a thread that was just created is neither joined nor detached.
        unsafe {
            let (mut thread, mut attributes) = (zeroed(), zeroed());
            libc::pthread_attr_init(&mut attributes);
            let stack_bytes = STACK_BYTES + launch().thread_local_bytes;
            libc::pthread_attr_setstacksize(&mut attributes, stack_bytes);
            // The lock is held only while no signal handler can run and keep the writer waiting.
            let status = with_signals_blocked(|| {
                let _held = setting_policy.lock();
                let status = libc::pthread_create(&mut thread, &attributes, start, work.cast());
                if status == 0 {
                    scheduling.apply_to(thread);
                }
                status
            });
            libc::pthread_attr_destroy(&mut attributes);
            if status != 0 {
                drop(Box::from_raw(work));
                return Err(io::Error::from_raw_os_error(status));
            }
            Ok(Self(thread as usize))
        }
    }

    /// Releases the thread once its work is done. Only a plugin waits for the thread to end,
    /// because its code may be unmapped next.
    pub(crate) fn finish(self) {
        // SAFETY: the thread is joinable, and taking `self` makes this the only join or detach.
        unsafe {
            match is_plugin() {
                true => libc::pthread_join(self.0 as libc::pthread_t, null_mut()),
                false => libc::pthread_detach(self.0 as libc::pthread_t),
            }
        };
    }
}
