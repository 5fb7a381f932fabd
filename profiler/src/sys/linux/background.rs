//! The writer's thread, together with its [messenger](super::messenger).

use std::ffi::CStr;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use super::messenger::Desk;
use super::scheduling::Changes;
use super::thread::{self, Thread};
use super::{exit, is_plugin};
use crate::sys::family::with_signals_blocked;
use crate::sys::unrecorded;

/// This is for the host's logger.
const MESSENGER_STACK_BYTES: usize = 512 << 10;

/// The messenger's thread, which ends after the writer's.
pub(crate) struct Background(Thread<'static>);

/// What the two threads share.
struct Pair {
    desk: Desk,
    changes: Changes,
    /// The writer's thread. `spawn` holds this lock until it has set both threads' policies.
    writer: Mutex<Option<Thread<'static>>>,
}

impl Pair {
    fn begin(&self, name: &CStr) {
        // When the kernel sets a thread's policy, it reads the nice value and writes it back. That
        // could undo the new thread's own change, so the new thread waits for the lock first.
        drop(self.writer.lock());
        self.changes.apply_nice();
        // SAFETY: the name is a C string, of which the kernel takes 15 bytes.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }

    fn run_writer(&self, work: impl Fn()) {
        thread::keep_apart_from_host();
        self.desk.open_during(|| {
            self.begin(c"profiler-writer");
            unrecorded(work);
        });
    }

    fn run_messenger(&self) {
        self.begin(c"profiler-warner");
        self.desk.serve();
        // In a forked child, musl before 1.2.5 hangs in each thread that ends after the first.
        if cfg!(target_env = "musl") && !crate::sys::has_exited() && exit::has_outlived_host() {
            // SAFETY: no thread of the host is left to race with, and the writer's work is done.
            unsafe { libc::exit(0) };
        }
        // When the last thread returns, the C library calls `exit(0)` on it. The host's exit
        // handlers need the host's descriptors, so the last thread must not be the writer.
        let writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner).take();
        std::mem::forget(writer.map(Thread::join));
    }
}

impl Background {
    /// Starts a thread for `work` that has a private table of descriptors, and inherits neither the
    /// priority nor the CPU affinity of the thread that happens to start it.
    pub(crate) fn spawn(work: impl Fn() + Send + Sync + 'static) -> io::Result<Self> {
        let changes = Changes::for_new_thread();
        let pair = Arc::new(Pair { desk: Desk::default(), changes, writer: Mutex::default() });
        let (messengers, writers) = (Arc::clone(&pair), Arc::clone(&pair));
        // The lock is held only while no signal handler can run and keep the writer waiting.
        with_signals_blocked(|| {
            let mut slot = pair.writer.lock().unwrap_or_else(PoisonError::into_inner);
            let serve = move || messengers.run_messenger();
            // SAFETY: the closure is `'static`.
            let messenger = unsafe { Thread::spawn(MESSENGER_STACK_BYTES, serve) }?;
            pair.changes.apply_to(&messenger);
            // SAFETY: the closure is `'static`.
            match unsafe { Thread::spawn(thread::STACK_BYTES, move || writers.run_writer(&work)) } {
                Ok(writer) => {
                    // For a moment the writer has copies of the host's descriptors. The host must
                    // not go on meanwhile, and find that a socket which it has closed is still bound.
                    pair.desk.wait_until_open();
                    pair.changes.apply_to(slot.insert(writer));
                    Ok(Self(messenger))
                }
                Err(error) => {
                    drop(slot);
                    pair.desk.close();
                    drop(messenger.join());
                    Err(error)
                }
            }
        })
    }

    /// Releases the threads once the work is done. Only a plugin waits for them to end, because its
    /// code may be unmapped next.
    pub(crate) fn finish(self) {
        if is_plugin() { drop(self.0.join()) } else { self.0.detach() }
    }
}
