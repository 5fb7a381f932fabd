//! The messenger: a thread that shares the host's descriptors, and prints and logs for the writer,
//! which cannot reach them.
//!
//! It allocates nothing until its first errand, so that it needs no heap.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::heap;
use crate::sys::unrecorded;

/// Work that lies on the stack of the writer, which waits until it is done.
#[derive(Clone, Copy)]
struct Errand(*const (dyn Fn() + Sync));

// SAFETY: what it points to is `Sync`.
unsafe impl Send for Errand {}

#[derive(Clone, Copy, Default)]
enum State {
    /// The writer has not begun to use the desk.
    #[default]
    Unopened,
    Idle,
    Busy(Errand),
    Closed,
}

/// Where the writer leaves an errand for the messenger.
#[derive(Default)]
pub(super) struct Desk {
    state: Mutex<State>,
    changed: Condvar,
}

thread_local! {
    /// Null, except on the writer's thread during [`Desk::open_during`].
    static DESK: Cell<*const Desk> = const { Cell::new(std::ptr::null()) };
}

impl Desk {
    fn set(&self, state: State) {
        *self.state.lock().unwrap_or_else(PoisonError::into_inner) = state;
        self.changed.notify_all();
    }

    fn wait_while(&self, waits: fn(&mut State) -> bool) -> MutexGuard<'_, State> {
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        self.changed.wait_while(state, waits).unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the writer's `work`, during which [`with_hosts_descriptors`] uses this desk.
    pub(super) fn open_during(&self, work: impl FnOnce()) {
        DESK.set(self);
        self.set(State::Idle);
        // The message of a panic has gone to a standard error that this thread does not have.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
            let parts = ["profiler: the writer panicked: ", text, "\n"];
            with_hosts_descriptors(|| parts.into_iter().for_each(crate::sys::write_stderr));
        }
        DESK.set(std::ptr::null());
        self.close();
    }

    pub(super) fn wait_until_open(&self) {
        drop(self.wait_while(|state| matches!(state, State::Unopened)));
    }

    pub(super) fn close(&self) {
        self.set(State::Closed);
    }

    /// The messenger's work: runs errands until the desk is closed.
    pub(super) fn serve(&self) {
        for count in 0u64.. {
            let state = *self.wait_while(|state| matches!(state, State::Unopened | State::Idle));
            let State::Busy(Errand(work)) = state else { return };
            if count == 0 {
                heap::fit_to_limits();
            }
            // SAFETY: the writer keeps the errand alive for as long as the state is `Busy`.
            let _ = catch_unwind(AssertUnwindSafe(|| unrecorded(unsafe { &*work })));
            self.set(State::Idle);
        }
    }
}

/// Runs `work` on a thread that has the host's descriptors, and waits for it.
pub(crate) fn with_hosts_descriptors(work: impl Fn() + Sync) {
    // SAFETY: the pointer is set only while `open_during` borrows the desk further up this stack.
    let Some(desk) = (unsafe { DESK.get().as_ref() }) else { return work() };
    // SAFETY: this only erases the lifetime. The wait below outlasts the messenger's use of `work`.
    let errand = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), *const _>(&work) };
    desk.set(State::Busy(Errand(errand)));
    drop(desk.wait_while(|state| matches!(state, State::Busy(_))));
}
