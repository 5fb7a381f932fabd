//! Opens, enters, exits and closes spans. The layer and the subscriber share this code.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use profiler::__private::{EnabledSite, Span, SpanParent};
use tracing_core::span::{Attributes, Id, Record};

use crate::callsite::Callsite;
use crate::entered::{self, OpenEntry};
use crate::fields::Values;
use crate::table::{self, Key, Slot};

/// The spans of one subscriber. Its methods ignore an id that they do not know.
pub(crate) struct Spans {
    /// The subscriber's number, as in [`Key::owner`].
    owner: u64,
    /// The bits in which two ids of one span can differ.
    flags: u64,
}

impl Spans {
    pub(crate) fn new(flags: u64) -> Self {
        static OWNERS: AtomicU64 = AtomicU64::new(1);
        Self { owner: OWNERS.fetch_add(1, Relaxed), flags }
    }

    #[inline]
    pub(crate) fn key(&self, id: u64) -> Key {
        Key { owner: self.owner, id: id & !self.flags }
    }

    #[inline]
    pub(crate) fn slot(&self, id: &Id) -> Option<&'static Slot> {
        table::get(self.key(id.into_u64()))
    }

    /// The innermost span that this thread is in.
    pub(crate) fn current(&self) -> Option<OpenEntry> {
        entered::with(|entered| entered.current(self.owner))?
    }

    /// Opens a span in the slot that `take_slot` returns. That function is told how many spans the
    /// thread is in.
    #[inline(always)]
    pub(crate) fn open(
        &self,
        attributes: &Attributes<'_>,
        take_slot: impl FnOnce(usize) -> Option<&'static Slot>,
    ) -> Option<&'static Slot> {
        if !Span::is_wanted() {
            return None;
        }
        let callsite = Callsite::of(attributes.metadata());
        if callsite.has_fields() || !attributes.is_contextual() {
            return self.open_any(callsite, attributes, take_slot);
        }
        self.open_slot(callsite, callsite.if_enabled(), None, take_slot)
    }

    /// Opens a span that has fields or an explicit parent. This is not inlined, so that the common
    /// case can keep its site in registers.
    #[inline(never)]
    fn open_any(
        &self,
        callsite: &'static Callsite,
        attributes: &Attributes<'_>,
        take_slot: impl FnOnce(usize) -> Option<&'static Slot>,
    ) -> Option<&'static Slot> {
        let given = attributes.parent().and_then(|id| self.slot(id));
        let parent = given.map_or(SpanParent::Root, |parent| SpanParent::Given(&parent.span));
        let parent = Some(parent).filter(|_| !attributes.is_contextual());
        let slot =
            self.open_slot(callsite, callsite.named_if_enabled(attributes), parent, take_slot)?;
        if slot.span.is_recorded() {
            attributes.record(&mut Values { callsite, span: &slot.span, entry: None });
        }
        Some(slot)
    }

    /// If `parent` is `None`, the thread's current span is the parent.
    #[inline(always)]
    fn open_slot(
        &self,
        callsite: &Callsite,
        site: Option<EnabledSite>,
        parent: Option<SpanParent<'_>>,
        take_slot: impl FnOnce(usize) -> Option<&'static Slot>,
    ) -> Option<&'static Slot> {
        let (current, depth) = entered::with(|entered| {
            (if parent.is_none() { entered.creator(self.owner) } else { None }, entered.depth())
        })
        .unwrap_or_default();
        let Some(slot) = take_slot(depth) else {
            Span::lose(site);
            return None;
        };
        slot.callsite.store(callsite.address(), Relaxed);
        slot.creator.store(current.map_or(0, |current| current.key.id), Relaxed);
        let creator = current.map(|current| &current.slot.span);
        slot.span.open(site, parent.unwrap_or(SpanParent::Current(creator)));
        Some(slot)
    }

    pub(crate) fn record(&self, id: &Id, values: &Record<'_>) {
        let Some(slot) = self.slot(id).filter(|slot| slot.span.is_recorded()) else { return };
        let Ok(callsite) = Callsite::find(slot.callsite.load(Relaxed)) else { return };
        // The thread's list must not be borrowed while the fields are formatted, because formatting
        // may itself make spans.
        let entry = entered::with(|entered| entered.entry_of(self.key(id.into_u64()))).flatten();
        values.record(&mut Values { callsite, span: &slot.span, entry });
    }

    #[inline]
    pub(crate) fn enter(&self, id: &Id) {
        let key = self.key(id.into_u64());
        let Some(slot) = table::get(key) else { return };
        let handle = std::ptr::from_ref(id).addr() as u32;
        if !slot.span.was_entered() {
            slot.first_handle.store(handle, Relaxed);
        } else if slot.first_handle.load(Relaxed) != handle {
            slot.span.note_move();
        }
        if entered::with(|entered| entered.enter(key, slot)).is_none() {
            slot.span.miss_entry();
        }
    }

    #[inline]
    pub(crate) fn exit(&self, id: &Id) {
        entered::with(|entered| entered.exit(self.key(id.into_u64())));
    }

    /// Completes a span whose last handle has been dropped.
    #[inline]
    pub(crate) fn close(slot: &Slot) {
        slot.span.close();
        slot.free();
    }
}

/// A layer that is reloaded is dropped while its spans are open, and hears no more of them.
impl Drop for Spans {
    fn drop(&mut self) {
        entered::with(|entered| entered.exit_all(self.owner));
        for slot in table::of_owner(self.owner) {
            slot.span.cut_short();
            Self::close(slot);
        }
        entered::note_stranding();
    }
}
