//! The life of a span, which is the same for the layer and for the subscriber.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use profiler::__private::{Span, SpanParent};
use tracing_core::span::{Attributes, Id, Record};

use crate::callsite::Callsite;
use crate::entered::{self, Level};
use crate::fields::Values;
use crate::table::{self, Key, Slot};

/// The spans of one subscriber. An id that it does not know is ignored.
pub(crate) struct Spans {
    owner: u32,
}

impl Spans {
    pub(crate) fn new() -> Self {
        static OWNERS: AtomicU32 = AtomicU32::new(0);
        Self { owner: OWNERS.fetch_add(1, Relaxed).wrapping_add(1).max(1) }
    }

    #[inline]
    pub(crate) fn key(&self, id: u64) -> Key {
        Key { owner: self.owner, id }
    }

    #[inline]
    pub(crate) fn slot(&self, id: &Id) -> Option<&'static Slot> {
        table::get(self.key(id.into_u64()))
    }

    /// The innermost span that this thread is in.
    pub(crate) fn current(&self) -> Option<Level> {
        entered::with(|entered| entered.current(self.owner))?
    }

    /// Opens a span in the slot that `take_slot` gives, which is told how many spans the thread is in.
    #[inline]
    pub(crate) fn open(
        &self,
        attributes: &Attributes<'_>,
        take_slot: impl FnOnce(usize) -> Option<&'static Slot>,
    ) -> Option<&'static Slot> {
        if !Span::is_wanted() {
            return None;
        }
        let callsite = Callsite::of(attributes.metadata());
        let ticket = callsite.ticket(attributes);
        let (current, depth) =
            entered::with(|entered| (entered.current(self.owner), entered.depth()))
                .unwrap_or_default();
        let Some(slot) = take_slot(depth) else {
            Span::lose(ticket);
            return None;
        };
        let parent = match attributes.parent().and_then(|id| self.slot(id)) {
            Some(parent) => SpanParent::Given(&parent.span),
            None if attributes.is_contextual() => {
                SpanParent::Current(current.map(|current| &current.slot.span))
            }
            None => SpanParent::Root,
        };
        slot.callsite.store(callsite.address(), Relaxed);
        slot.creator.store(current.map_or(0, |current| current.key.id), Relaxed);
        slot.span.open(ticket, parent);
        if !callsite.metadata.fields().is_empty() && slot.span.is_recorded() {
            attributes.record(&mut Values { callsite, span: &slot.span, entry: None });
        }
        Some(slot)
    }

    pub(crate) fn record(&self, id: &Id, values: &Record<'_>) {
        let Some(slot) = self.slot(id).filter(|slot| slot.span.is_recorded()) else { return };
        let Ok(callsite) = Callsite::find(slot.callsite.load(Relaxed)) else { return };
        // The list is not borrowed while the fields are formatted, which may make spans.
        let entry = entered::with(|entered| entered.entry_of(self.key(id.into_u64()))).flatten();
        values.record(&mut Values { callsite, span: &slot.span, entry });
    }

    #[inline]
    pub(crate) fn enter(&self, id: &Id) {
        let key = self.key(id.into_u64());
        let Some(slot) = table::get(key) else { return };
        if entered::with(|entered| entered.enter(key, slot)).is_none() {
            slot.span.miss_entry();
        }
    }

    #[inline]
    pub(crate) fn exit(&self, id: &Id) {
        entered::with(|entered| entered.exit(self.key(id.into_u64())));
    }

    /// Completes a span whose last handle has gone.
    #[inline]
    pub(crate) fn close(slot: &Slot) {
        slot.span.close();
        slot.free();
    }
}
