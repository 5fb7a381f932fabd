//! Tells the fast path when a begin or an end has to report usage first.
//!
//! That has three causes: the thread has allocated since its last event, it has counted calls, or it
//! is time to ask the kernel for its states. The fast path makes only one comparison, of the event's
//! stamp with the time at which something is due. The first two simply move that time into the past.

use std::cell::Cell;

use super::thread::THREAD;

/// Counting uses a thread-local inside the global allocator. On targets where std has to emulate
/// thread-locals, it did so with that very allocator before Rust 1.93, which would recurse for ever.
const CAN_COUNT_ALLOCATIONS: bool = crate::sys::CAN_RECORD
    && (rustversion::cfg!(since(1.93))
        || cfg!(any(
            all(target_os = "linux", not(target_env = "ohos")),
            target_os = "freebsd",
            target_vendor = "apple",
            target_env = "msvc"
        )));

/// Allocations that no event has reported yet.
#[derive(Clone, Copy, Default)]
pub(super) struct Allocations {
    pub(super) count: u64,
    pub(super) bytes: u64,
}

/// Counts a thread's allocations, and knows when its usage is next to be written.
pub(super) struct Meter {
    /// The stamp from which the two fields below count.
    since_ticks: Cell<u64>,
    /// After this many ticks there is something to report. It is 0 if there are allocations or
    /// untimed calls to report, and equals `states_after_ticks` otherwise.
    due_after_ticks: Cell<u64>,
    /// After this many ticks the kernel is to be asked again.
    states_after_ticks: Cell<u64>,
    allocations: Cell<Allocations>,
    /// Set while the profiler itself is at work, whose allocations are not the host's.
    is_paused: Cell<bool>,
    /// Whether one of the profiler's own allocations has come through `profiler::Allocator`.
    has_seen_allocator: Cell<bool>,
}

impl Meter {
    pub(super) const fn new() -> Self {
        Self {
            since_ticks: Cell::new(0),
            due_after_ticks: Cell::new(u64::MAX),
            states_after_ticks: Cell::new(u64::MAX),
            allocations: Cell::new(Allocations { count: 0, bytes: 0 }),
            is_paused: Cell::new(false),
            has_seen_allocator: Cell::new(false),
        }
    }

    /// Whether an event with this stamp has to report something first. A counter that has jumped
    /// back makes it true as well.
    #[inline(always)]
    pub(super) fn is_due(&self, ticks: u64) -> bool {
        ticks.wrapping_sub(self.since_ticks.get()) >= self.due_after_ticks.get()
    }

    /// Whether the kernel is to be asked at this stamp.
    #[inline]
    pub(super) fn are_states_due(&self, ticks: u64) -> bool {
        ticks.wrapping_sub(self.since_ticks.get()) >= self.states_after_ticks.get()
    }

    /// Makes the states due again `after` this many ticks from the stamp `since`.
    pub(super) fn schedule_states(&self, since: u64, after: u64) {
        self.since_ticks.set(since);
        self.states_after_ticks.set(after);
        self.due_after_ticks.set(if self.allocations().count == 0 { after } else { 0 });
    }

    /// Has the next begin or end report.
    #[inline(always)]
    pub(super) fn make_due(&self) {
        self.due_after_ticks.set(0);
    }

    #[inline]
    pub(super) fn allocations(&self) -> Allocations {
        self.allocations.get()
    }

    /// Returns the allocations, and counts from 0 again.
    #[inline]
    pub(super) fn take_allocations(&self) -> Allocations {
        debug_assert!(self.allocations().count == 0 || self.due_after_ticks.get() == 0);
        self.due_after_ticks.set(self.states_after_ticks.get());
        self.allocations.take()
    }

    /// Runs the profiler's own `work`, whose allocations are not counted.
    #[inline(always)]
    pub(super) fn paused<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Resume<'a>(&'a Cell<bool>, bool);

        impl Drop for Resume<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.set(self.1);
            }
        }

        let _resume = Resume(&self.is_paused, self.is_paused.replace(true));
        work()
    }

    /// Whether the global allocator is, or wraps, a `profiler::Allocator`. It finds out by making an
    /// allocation, and seeing whether that comes by here.
    pub(super) fn probe_allocator(&self) -> bool {
        self.paused(|| drop(std::hint::black_box(Box::new(0u8))));
        self.has_seen_allocator.get()
    }

    #[inline(always)]
    fn count(&self, bytes: usize) {
        if self.is_paused.get() {
            return self.has_seen_allocator.set(true);
        }
        let before = self.allocations.get();
        let (count, bytes) =
            (before.count.wrapping_add(1), before.bytes.wrapping_add(bytes as u64));
        self.allocations.set(Allocations { count, bytes });
        self.due_after_ticks.set(0);
    }
}

/// Adds an allocation to the calling thread's innermost open scope.
#[inline(always)]
pub(crate) fn count_allocation(bytes: usize) {
    if CAN_COUNT_ALLOCATIONS {
        crate::sys::if_alive(&THREAD, |thread| thread.meter.count(bytes));
    }
}

/// Runs `work`, whose allocations are the profiler's own and so belong to no scope. Unlike with
/// `unrecorded`, scopes inside it are still recorded.
#[inline]
pub fn uncounted<R>(work: impl FnOnce() -> R) -> R {
    crate::sys::local(&THREAD).meter.paused(work)
}
