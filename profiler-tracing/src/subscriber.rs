//! The subscriber. It also does the work of `tracing_subscriber`'s registry: it makes ids and
//! counts handles.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, Metadata};

use crate::callsite::Callsite;
use crate::spans::Spans;
use crate::table::{self, GENERATION_SHIFT, Slot};

/// The id that a span gets if it has no slot.
const UNKNOWN: u64 = u64::MAX;
/// How many of an id's lowest bits hold a depth.
const DEPTH_BITS: u32 = 8;

thread_local! {
    /// The generation and the serial number of the thread's latest id, or 0 before its first.
    static LATEST: Cell<u64> = const { Cell::new(0) };
}

pub(crate) struct Subscriber(Spans);

impl Subscriber {
    pub(crate) fn new() -> Self {
        Self(Spans::new())
    }

    /// Chooses an id that no open span has, and takes a slot for it.
    ///
    /// From its high bits to its low ones, an id consists of a generation, a serial number and a
    /// depth. A thread keeps its serial number and only raises the generation, for as long as each
    /// span at a depth is closed before the next is made. Those spans share a slot, and need no
    /// counter that is shared between threads.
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

    /// Makes an id that may use any slot, with a serial number that is never used again. The thread
    /// also gets a new serial number for its later ids, because the slot of its old one is taken.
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
        // If this is the only handle, no clone can race with us, so a load is enough. As in `Arc`,
        // the orderings put all uses of the span before its close.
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
