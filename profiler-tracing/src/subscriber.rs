//! The subscriber, which does a registry's work too: it makes ids and counts handles.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, Metadata};

use crate::callsite::Callsite;
use crate::spans::Spans;
use crate::table::{self, GENERATION_SHIFT, Slot};

/// The id of every span that has no slot.
const UNKNOWN: u64 = u64::MAX;
const DEPTH_BITS: u32 = 8;

thread_local! {
    /// The generation and the serial number of the thread's latest id; 0 before its first.
    static LATEST: Cell<u64> = const { Cell::new(0) };
}

pub(crate) struct Subscriber(Spans);

impl Subscriber {
    pub(crate) fn new() -> Self {
        Self(Spans::new())
    }

    /// Chooses an id that no open span has, and takes a slot for it.
    ///
    /// An id is a generation, a serial number and a depth. A thread keeps its number while the spans
    /// that it makes at one depth follow each other, so those share a slot and need no shared counter.
    #[inline(always)]
    fn take_slot(&self, depth: usize, id: &mut u64) -> Option<&'static Slot> {
        let depth = depth as u64 % (1 << DEPTH_BITS);
        if let latest @ 1.. = LATEST.get() {
            let next = latest.wrapping_add(1 << GENERATION_SHIFT);
            LATEST.set(next);
            *id = next | depth;
            if let Some(slot) = table::take_first(self.0.key(*id)) {
                return Some(slot);
            }
        }
        let slot;
        (*id, slot) = self.take_any_slot();
        slot
    }

    /// An id that may stand anywhere in the table gets a number that is never used again. The thread
    /// gets a new one too, since the slot of its last is taken.
    #[inline(never)]
    fn take_any_slot(&self) -> (u64, Option<&'static Slot>) {
        static SERIALS: AtomicU64 = AtomicU64::new(1);
        let serial = SERIALS.fetch_add(2, Relaxed) % (1 << (GENERATION_SHIFT - DEPTH_BITS));
        LATEST.set(serial << DEPTH_BITS);
        let id = (serial + 1) << DEPTH_BITS;
        (id, table::take(self.0.key(id)))
    }
}

impl tracing_core::Subscriber for Subscriber {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span()
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let mut id = UNKNOWN;
        let Some(slot) = self.0.open(attributes, |depth| self.take_slot(depth, &mut id)) else {
            return Id::from_u64(UNKNOWN);
        };
        slot.handles.store(1, Relaxed);
        Id::from_u64(id)
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        self.0.record(id, values);
    }

    fn record_follows_from(&self, _span: &Id, _follows: &Id) {}

    fn event(&self, _event: &Event<'_>) {}

    fn enter(&self, id: &Id) {
        self.0.enter(id);
    }

    fn exit(&self, id: &Id) {
        self.0.exit(id);
    }

    fn clone_span(&self, id: &Id) -> Id {
        if let Some(slot) = self.0.slot(id) {
            slot.handles.fetch_add(1, Relaxed);
        }
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        // Whoever holds the only handle cannot race with a clone. As in `Arc`, the orderings put all
        // uses of the span before its close.
        let is_last = |slot: &&Slot| {
            slot.handles.load(Acquire) == 1 || slot.handles.fetch_sub(1, AcqRel) == 1
        };
        self.0.slot(&id).filter(is_last).map(Spans::close).is_some()
    }

    fn current_span(&self) -> Current {
        let current = self.0.current().and_then(|level| {
            let callsite = Callsite::find(level.slot.callsite.load(Relaxed)).ok()?;
            Some(Current::new(Id::from_u64(level.key.id), callsite.metadata))
        });
        current.unwrap_or_else(Current::none)
    }
}
