//! The list of the spans that a thread has entered.
//!
//! The profiler's scopes form a stack. But spans may be exited in any order, be entered again from
//! inside themselves, or even be exited on another thread. This list maps them onto the stack.
//!
//! An entry into a span is *stranded* if its exit happens on another thread, so that the thread
//! which entered never sees one.

use std::cell::RefCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use profiler::__private::{SpanEntry, uncounted};

use crate::table::{self, Key, Slot};

/// When a span is exited before the spans inside it, those have to end too. Up to this many of them
/// are then entered again. The rest are cut short, so that the work for one exit stays bounded.
const MAX_RESUMED: usize = 32;

/// How many entries have been stranded, on all threads. That happens when a span's guard is held
/// across an `.await`.
static STRANDINGS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static ENTERED: RefCell<Entered> =
        const { RefCell::new(Entered { entries: Vec::new(), strandings_seen: 0 }) };
}

/// One entry into a span that has not been exited yet.
#[derive(Clone, Copy)]
pub(crate) struct OpenEntry {
    pub(crate) key: Key,
    pub(crate) slot: &'static Slot,
    /// `None` if this entry is not recorded, as when the thread was in the span already.
    entry: Option<SpanEntry>,
    /// How many spans have been made in this entry, and not entered in it. They may run elsewhere.
    unentered: u32,
}

impl OpenEntry {
    #[inline(always)]
    fn begin(key: Key, slot: &'static Slot, is_in_creator: bool) -> Self {
        Self { key, slot, entry: slot.span.enter(is_in_creator), unentered: 0 }
    }

    fn end(self) {
        match self.entry {
            Some(entry) if self.slot.holds(self.key) => self.slot.span.exit(entry),
            Some(entry) => entry.end_without_span(),
            None => {}
        }
    }

    /// Whether the span has been exited on another thread, or has even been closed.
    fn is_stranded(&self) -> bool {
        !self.slot.holds(self.key) || self.slot.span.has_exited_elsewhere()
    }
}

pub(crate) struct Entered {
    /// The outermost entry comes first.
    entries: Vec<OpenEntry>,
    /// The value of [`STRANDINGS`] when `entries` was last searched for stranded entries.
    strandings_seen: u64,
}

/// Runs `work` on this thread's list. Returns `None` if the thread is ending, or is already using
/// the list.
#[inline]
pub(crate) fn with<R>(work: impl FnOnce(&mut Entered) -> R) -> Option<R> {
    ENTERED.try_with(|entered| Some(work(&mut *entered.try_borrow_mut().ok()?))).ok()?
}

/// Has each thread look for stranded entries.
pub(crate) fn note_stranding() {
    STRANDINGS.fetch_add(1, Relaxed);
}

impl Entered {
    #[inline]
    pub(crate) fn depth(&self) -> usize {
        self.entries.len()
    }

    /// The innermost span of the subscriber `owner`.
    #[inline]
    pub(crate) fn current(&mut self, owner: u64) -> Option<OpenEntry> {
        self.drop_stranded();
        self.entries.iter().rfind(|open| open.key.owner == owner).copied()
    }

    /// As [`Self::current`], for a span that is being made in it.
    #[inline]
    pub(crate) fn creator(&mut self, owner: u64) -> Option<OpenEntry> {
        self.drop_stranded();
        let open = self.entries.iter_mut().rfind(|open| open.key.owner == owner)?;
        open.unentered = open.unentered.saturating_add(1);
        Some(*open)
    }

    /// Notes a span's first entry. Returns whether the thread is in the span that made it, if any did.
    #[inline(always)]
    fn meet_creator(&mut self, key: Key, slot: &Slot) -> bool {
        let creator = Key { id: slot.creator.load(Relaxed), ..key };
        creator.id == 0
            || self.entries.iter_mut().rfind(|open| open.key == creator).is_some_and(|open| {
                open.unentered = open.unentered.saturating_sub(1);
                true
            })
    }

    /// Prepares the entry at `position`, which is about to end, for children that outlast it. If it is
    /// not recorded, they belong to the nearest one around it that is.
    #[cold]
    fn leave_children(&self, position: usize) {
        let owner = self.entries[position].key.owner;
        let is_parent = |open: &&OpenEntry| open.key.owner == owner && open.entry.is_some();
        let parent = self.entries[..=position].iter().rfind(is_parent);
        if let Some(OpenEntry { slot, .. }) = parent.filter(|open| open.slot.holds(open.key)) {
            slot.span.ask_for_mark();
            // Only our own subscriber counts handles. A registry gives each child one of its parent.
            if slot.handles.load(Relaxed) == 0 {
                slot.span.note_held_open();
            }
        }
    }

    pub(crate) fn entry_of(&self, key: Key) -> Option<SpanEntry> {
        self.entries.iter().rev().filter(|open| open.key == key).find_map(|open| open.entry)
    }

    #[inline(always)]
    pub(crate) fn enter(&mut self, key: Key, slot: &'static Slot) {
        let is_first = !slot.span.was_entered();
        let open = if !is_first && self.is_inside(key) {
            OpenEntry { key, slot, entry: None, unentered: 0 }
        } else {
            OpenEntry::begin(key, slot, !is_first || self.meet_creator(key, slot))
        };
        if self.entries.len() == self.entries.capacity() {
            uncounted(|| self.entries.reserve(1));
        }
        self.entries.push(open);
    }

    /// Whether the span's time is being counted on this thread already.
    #[inline(never)]
    fn is_inside(&mut self, key: Key) -> bool {
        self.drop_stranded();
        self.entry_of(key).is_some()
    }

    #[inline]
    pub(crate) fn exit(&mut self, key: Key) {
        match self.entries.last() {
            Some(&top) if top.key == key && top.unentered == 0 => {
                self.entries.pop();
                if let Some(entry) = top.entry {
                    top.slot.span.exit(entry);
                }
            }
            _ => self.exit_slowly(key),
        }
    }

    #[inline(never)]
    fn exit_slowly(&mut self, key: Key) {
        if let Some(position) = self.entries.iter().rposition(|open| open.key == key) {
            self.remove(position);
        } else if let Some(slot) = table::get(key) {
            slot.span.note_exit_elsewhere();
            note_stranding();
        }
    }

    /// Ends one entry. The entries inside it have to end with it, and are then entered again.
    fn remove(&mut self, position: usize) {
        if self.entries[position].unentered > 0 {
            self.leave_children(position);
        }
        let removed = self.entries.remove(position);
        if !removed.entry.is_some_and(SpanEntry::is_open) {
            return removed.end();
        }
        let mut resumed = Vec::new();
        for (inner, open) in self.entries.iter_mut().enumerate().skip(position).rev() {
            if open.entry.is_some() {
                open.end();
                open.entry = None;
                match open.is_stranded() {
                    true => {}
                    false if resumed.len() < MAX_RESUMED => uncounted(|| resumed.push(inner)),
                    false => open.slot.span.cut_short(),
                }
            }
        }
        removed.end();
        for inner in resumed.into_iter().rev() {
            let open = &mut self.entries[inner];
            open.entry = open.slot.span.enter(true);
        }
    }

    /// Ends the entries of a subscriber that is being dropped, since no exit will come for them.
    pub(crate) fn exit_all(&mut self, owner: u64) {
        while let Some(position) = self.entries.iter().rposition(|open| open.key.owner == owner) {
            self.remove(position);
        }
    }

    /// Ends the entries that are stranded. The list is searched only if some entry has been stranded
    /// since the last search.
    #[inline]
    fn drop_stranded(&mut self) {
        #[cold]
        fn drop_all(entered: &mut Entered) {
            entered.strandings_seen = STRANDINGS.load(Relaxed);
            while let Some(position) = entered.entries.iter().rposition(OpenEntry::is_stranded) {
                entered.remove(position);
            }
        }
        if self.strandings_seen != STRANDINGS.load(Relaxed) {
            drop_all(self);
        }
    }
}
