//! Tells the replay which scopes belong to which call of `measure`.
//!
//! Such a *measurement* has a key. The thread that runs the closure takes it up for that time. The
//! handles from `current()` carry it, and a worker takes it up until its scope ends. Meanwhile a thread
//! times every call and waits for room, so that no load from other threads changes its counts.

use std::cell::Cell;

use profiler_log::events::MeasurementKey;

use super::Session;
use crate::record::thread::{PerThread, THREAD};
use crate::sys;
use crate::transport::{Event, Parent};

/// The key of all that is in no measurement. Unlike the 0 of a default handle, it says so.
pub(crate) const UNMEASURED: MeasurementKey = 1;

/// The measurements that a thread is in.
#[derive(Clone, Copy)]
pub(crate) struct Membership {
    /// That of the closure which the thread runs.
    own: MeasurementKey,
    /// That of its next scope. It differs from `own` inside a worker.
    pub(crate) current: MeasurementKey,
}

thread_local! {
    static MEMBERSHIP: Cell<Membership> = const { Cell::new(Membership::of(UNMEASURED)) };
}

impl Membership {
    /// That of a thread which runs the closure of this measurement.
    pub(crate) const fn of(key: MeasurementKey) -> Self {
        Self { own: key, current: key }
    }

    /// The calling thread's.
    pub(crate) fn get() -> Self {
        sys::local(&MEMBERSHIP).get()
    }

    /// Makes it the calling thread's. Returns false if the replay could not be told.
    pub(crate) fn take_up(self) -> bool {
        let thread = sys::local(&THREAD);
        thread.in_session(|session| session.take_up(&thread, self)) == Some(true)
    }
}

/// Whether the calling thread's next scope belongs to a measurement.
#[inline]
pub(super) fn is_measured() -> bool {
    Membership::get().current != UNMEASURED
}

/// The handle for a thread that has no open scope.
#[inline]
pub(in crate::record) fn outside_scopes() -> Parent {
    let measurement = if is_measured() { Membership::get().current } else { 0 };
    Parent { measurement, ..Parent::default() }
}

impl Session {
    fn take_up(&mut self, thread: &PerThread, membership: Membership) -> bool {
        // On the way in and on the way out, the thread counts as measured while it looks for room.
        if membership.current != UNMEASURED {
            sys::local(&MEMBERSHIP).set(membership);
        }
        let has_room = self.make_room(thread, Event::MAX_WORDS);
        if has_room {
            self.send(thread, Event::Measure(membership.current));
        }
        sys::local(&MEMBERSHIP).set(membership);
        has_room
    }

    /// Takes up the measurement of `parent`, for the scope that begins next.
    ///
    /// A pool's thread can steal a task in the middle of another. So a parent in no measurement
    /// takes the thread out of one that it is only a worker of.
    pub(super) fn join_measurement(&mut self, thread: &PerThread, parent: Parent) {
        let before = Membership::get();
        let current = match parent.measurement {
            0 => before.current,
            UNMEASURED => before.own,
            key => key,
        };
        if current != before.current {
            self.joined.push((thread.depth.get(), before));
            self.take_up(thread, Membership { current, ..before });
        }
    }

    /// Whether the scope that begins next has taken up a measurement.
    pub(super) fn has_just_joined(&self, thread: &PerThread) -> bool {
        self.joined.last().is_some_and(|(depth, _)| *depth == thread.depth.get())
    }

    /// Undoes [`Self::join_measurement`] for the scopes that have ended.
    #[inline]
    pub(in crate::record) fn leave_measurements(&mut self, thread: &PerThread) {
        let open = self.joined.partition_point(|(depth, _)| *depth < thread.depth.get());
        if let Some(&(_, before)) = self.joined.get(open) {
            self.joined.truncate(open);
            self.take_up(thread, before);
        }
    }
}
