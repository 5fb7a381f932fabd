//! The subscriber. It also does the work of `tracing_subscriber`'s registry: it makes ids and
//! counts handles.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, Interest, Metadata};

use crate::callsite::{Callsite, is_check};
use crate::spans::Spans;
use crate::table::{self, GENERATION_SHIFT, Slot};
use crate::to_log;

/// How many of an id's lowest bits hold a depth and the two flags below.
const DEPTH_BITS: u32 = 8;
/// Marks an id from `Span::current()`. Without a subscriber that is no span, and logs nothing.
const CURRENT: u64 = 1 << 7;
/// Marks a span that has no slot. The id's higher bits are the address of its callsite.
const NO_SLOT: u64 = 1 << 6;

thread_local! {
    /// The generation and the serial number of the thread's latest id, or 0 before its first.
    static LATEST: Cell<u64> = const { Cell::new(0) };
}

pub(crate) struct Subscriber {
    spans: Spans,
    /// Whether `tracing` wrote to `log` before there was a subscriber.
    was_logging: bool,
}

impl Subscriber {
    pub(crate) fn new() -> Self {
        Self { spans: Spans::new(CURRENT), was_logging: to_log::is_done_by_tracing() }
    }

    /// With its feature `log-always`, `tracing` goes on by itself.
    #[inline]
    fn must_log(&self) -> bool {
        self.was_logging && !to_log::is_done_by_tracing()
    }

    fn metadata(&self, id: u64) -> Option<&'static Metadata<'static>> {
        let address = match id & NO_SLOT {
            0 => table::get(self.spans.key(id))?.callsite.load(Relaxed),
            _ => (id >> DEPTH_BITS) as usize,
        };
        Some(Callsite::find(address).ok()?.metadata)
    }

    /// The span's metadata, if what happens through this handle has to be passed to `log`.
    #[inline]
    fn logged(&self, id: &Id) -> Option<&'static Metadata<'static>> {
        let id = id.into_u64();
        if self.must_log() && id & CURRENT == 0 { self.metadata(id) } else { None }
    }

    #[inline]
    fn log_step(&self, id: &Id, step: to_log::Step) {
        if let Some(span) = self.logged(id) {
            to_log::step(span, step);
        }
    }

    /// Chooses an id that no open span has, and takes a slot for it.
    ///
    /// From its high bits to its low ones, an id consists of a generation, a serial number and a
    /// depth. A thread keeps its serial number and only raises the generation, for as long as each
    /// span at a depth is closed before the next is made. Those spans share a slot, and need no
    /// counter that is shared between threads.
    #[inline(always)]
    fn take_slot(&self, depth: usize, id: &mut u64) -> Option<&'static Slot> {
        let depth = depth as u64 % NO_SLOT;
        if let latest @ 1.. = LATEST.get() {
            let next = latest.wrapping_add(1 << GENERATION_SHIFT);
            LATEST.set(next);
            *id = next | depth;
            if let Some(slot) = table::take_first(self.spans.key(*id)) {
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
        (id, table::take(self.spans.key(id)))
    }
}

impl tracing_core::Subscriber for Subscriber {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        match (metadata.is_span(), self.was_logging) {
            // Without a subscriber, every check says no.
            _ if is_check(metadata) => Interest::never(),
            (true, _) => Interest::always(),
            (false, true) => Interest::sometimes(),
            (false, false) => Interest::never(),
        }
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        !is_check(metadata)
            && (metadata.is_span() || self.must_log() && to_log::wants_event(metadata))
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        if self.must_log() {
            to_log::values(attributes.metadata(), &Record::new(attributes.values()));
        }
        let mut id = 0;
        let Some(slot) = self.spans.open(attributes, |depth| self.take_slot(depth, &mut id)) else {
            let address = Callsite::of(attributes.metadata()).address() as u64;
            return Id::from_u64(address << DEPTH_BITS | NO_SLOT);
        };
        slot.handles.store(1, Relaxed);
        Id::from_u64(id)
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        if let Some(span) = self.logged(id) {
            to_log::values(span, values);
        }
        self.spans.record(id, values);
    }

    fn record_follows_from(&self, _span: &Id, _follows: &Id) {}

    fn event(&self, event: &Event<'_>) {
        if self.must_log() {
            to_log::event(event);
        }
    }

    fn enter(&self, id: &Id) {
        self.log_step(id, to_log::ENTERED);
        self.spans.enter(id);
    }

    fn exit(&self, id: &Id) {
        self.spans.exit(id);
        self.log_step(id, to_log::EXITED);
    }

    fn clone_span(&self, id: &Id) -> Id {
        if let Some(slot) = self.spans.slot(id) {
            slot.handles.fetch_add(1, Relaxed);
        }
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        self.log_step(&id, to_log::DROPPED);
        // If this is the only handle, no clone can race with us, so a load is enough. As in `Arc`,
        // the orderings put all uses of the span before its close.
        let is_last = |slot: &&Slot| {
            slot.handles.load(Acquire) == 1 || slot.handles.fetch_sub(1, AcqRel) == 1
        };
        self.spans.slot(&id).filter(is_last).map(Spans::close).is_some()
    }

    fn current_span(&self) -> Current {
        let flag = if self.must_log() { CURRENT } else { 0 };
        let current = self.spans.current().and_then(|level| {
            let callsite = Callsite::find(level.slot.callsite.load(Relaxed)).ok()?;
            Some(Current::new(Id::from_u64(level.key.id | flag), callsite.metadata))
        });
        current.unwrap_or_else(Current::none)
    }
}
