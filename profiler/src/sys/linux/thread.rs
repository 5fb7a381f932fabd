//! Threads of our own.
//!
//! These do not use `std::thread`, whose global locks may stay held for ever in a forked child.

use std::ffi::c_void;
use std::io;
use std::mem::{ManuallyDrop, zeroed};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use super::launch::launch;
use super::{heap, memory, private_table, thread_name};
use crate::sys::family::with_signals_blocked;
use crate::sys::unrecorded;

/// Our code does not recurse, so most of this is for the host's allocator. The usual 8 MiB would
/// count against the host's limits, and under `mlockall` the first scope would wait while they are
/// paged in.
pub(super) const STACK_BYTES: usize = 256 << 10;

/// A thread that is neither joined nor detached.
pub(super) struct Thread<'a> {
    /// Its `pthread_t`.
    id: usize,
    /// The thread does not free this itself, because even that would make glibc map a heap for it.
    work: ManuallyDrop<Arc<dyn Fn() + Send + Sync + 'a>>,
}

impl<'a> Thread<'a> {
    /// Starts a thread that receives none of the host's signals.
    ///
    /// # Safety
    ///
    /// Unless `work` is `'static`, the thread must be joined.
    pub(super) unsafe fn spawn<F: Fn() + Send + Sync + 'a>(
        stack_bytes: usize,
        work: F,
    ) -> io::Result<Self> {
        extern "C" fn start<F: Fn()>(work: *mut c_void) -> *mut c_void {
            // SAFETY: the pointer is to an `F`, which is freed only after this thread has ended.
            let _ = catch_unwind(AssertUnwindSafe(unsafe { &*work.cast::<F>() }));
            null_mut()
        }
        let work = Arc::new(work);
        let argument = Arc::as_ptr(&work).cast_mut().cast();
        // SAFETY: all-zero is valid for these C types, and each pointer is to something live.
        let (status, id) = unsafe {
            let (mut id, mut attributes) = (zeroed(), zeroed());
            libc::pthread_attr_init(&mut attributes);
            let stack_bytes = stack_bytes + launch().thread_local_bytes;
            libc::pthread_attr_setstacksize(&mut attributes, stack_bytes);
            let create = || libc::pthread_create(&mut id, &attributes, start::<F>, argument);
            let status = with_signals_blocked(create);
            libc::pthread_attr_destroy(&mut attributes);
            (status, id as usize)
        };
        match status {
            0 => Ok(Self { id, work: ManuallyDrop::new(work) }),
            _ => Err(io::Error::from_raw_os_error(status)),
        }
    }

    pub(super) fn id(&self) -> libc::pthread_t {
        self.id as libc::pthread_t
    }

    /// Waits for the thread to end. Dropping the result frees its work.
    pub(super) fn join(self) -> impl Sized + 'a {
        // SAFETY: taking `self` makes this the only join or detach.
        unsafe { libc::pthread_join(self.id(), null_mut()) };
        ManuallyDrop::into_inner(self.work)
    }

    pub(super) fn detach(self) {
        // SAFETY: taking `self` makes this the only join or detach.
        unsafe { libc::pthread_detach(self.id()) };
    }
}

/// Makes a new thread fit to work with files and to allocate.
pub(super) fn keep_apart_from_host() {
    private_table::take();
    survey_process();
    heap::fit_to_limits();
}

/// Reads from `/proc` what recording threads need to know, because they open no file themselves.
fn survey_process() {
    memory::measure_memory();
    thread_name::note_name_of_process();
}

/// Runs `work` on a new thread with a private table of descriptors, and waits for it. That thread
/// has the caller's priority. If it cannot be started, this thread does the work.
pub(crate) fn with_private_descriptors<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    let state = Mutex::new((Some(work), None));
    let run = || {
        let (work, result) = &mut *state.lock().unwrap_or_else(|error| error.into_inner());
        if let Some(work) = work.take() {
            *result = Some(catch_unwind(AssertUnwindSafe(work)));
        }
    };
    let run_apart = || {
        keep_apart_from_host();
        unrecorded(run);
    };
    // SAFETY: the thread is joined at once.
    let spawn = || unsafe { Thread::spawn(STACK_BYTES, run_apart) }.ok();
    match super::may_start_threads().then(spawn).flatten() {
        Some(thread) => drop(thread.join()),
        None => survey_process(),
    }
    run();
    let (_, result) = state.into_inner().unwrap_or_else(|error| error.into_inner());
    result.unwrap_or_else(|| Err(Box::new(()))).unwrap_or_else(|panic| resume_unwind(panic))
}
