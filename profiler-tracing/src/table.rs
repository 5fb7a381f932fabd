//! The open spans of all subscribers, by id.
//!
//! A registry's own storage for layers takes a lock and a hash map for each span, which costs more
//! than all the rest. This table takes one atomic exchange. It has levels of rising size, each made
//! when first needed, and a span takes the first free one of a few slots in each.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use profiler::__private::Span;

/// For each level: it has 2 to this power slots, of which an id may use this many.
const LEVELS: [(u32, usize); 4] = [(9, 2), (12, 4), (15, 8), (18, 32)];

/// The bits of an id from here up do not choose its slot. A registry counts there how often it has
/// used the rest, so a thread's short spans keep coming back to slots that are in its cache.
pub(crate) const GENERATION_SHIFT: u32 = 51;

static SLOTS: [OnceLock<Box<[Slot]>>; LEVELS.len()] = [const { OnceLock::new() }; LEVELS.len()];

/// Names a span. Each subscriber has ids of its own, so `owner` tells them apart. Neither is 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key {
    pub(crate) owner: u64,
    pub(crate) id: u64,
}

/// Aligned so that two threads' spans share no cache line.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Slot {
    /// Both are 0 while the slot is free.
    id: AtomicU64,
    owner: AtomicU64,
    /// How many handles the span has. Only our own subscriber counts them.
    pub(crate) handles: AtomicUsize,
    /// [`Callsite::address`](crate::callsite::Callsite::address).
    pub(crate) callsite: AtomicUsize,
    /// The id of the span that was current when this one was made, or 0.
    pub(crate) creator: AtomicU64,
    pub(crate) span: Span,
}

impl Slot {
    #[inline]
    pub(crate) fn holds(&self, key: Key) -> bool {
        // Acquire, so that the owner of an earlier span with the same id is seen to have gone.
        self.id.load(Acquire) == key.id && self.owner.load(Relaxed) == key.owner
    }

    #[inline]
    fn try_take(&self, key: Key) -> bool {
        // Acquire pairs with `free`: the last span's close comes before this one's opening.
        let is_taken = self.id.load(Relaxed) == 0
            && self.id.compare_exchange(0, key.id, Acquire, Relaxed).is_ok();
        if is_taken {
            self.owner.store(key.owner, Relaxed);
        }
        is_taken
    }

    #[inline]
    pub(crate) fn free(&self) {
        self.owner.store(0, Relaxed);
        self.id.store(0, Release);
    }
}

/// A hash of `bits` bits.
#[inline]
pub(crate) fn spread(number: u64, bits: u32) -> usize {
    (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - bits)) as usize
}

/// The slot that `key` tries after `tried` others of this level.
#[inline]
fn candidate(slots: &[Slot], level: usize, key: Key, tried: usize) -> &Slot {
    let bits = LEVELS[level].0;
    let first = spread(key.id & ((1 << GENERATION_SHIFT) - 1), bits);
    &slots[(first + tried) % (1 << bits)]
}

#[inline]
fn made(level: usize) -> &'static [Slot] {
    #[cold]
    fn make(level: usize) -> &'static [Slot] {
        // Outside the cell's lock, because the allocator may itself make spans.
        let slots = (0..1 << LEVELS[level].0).map(|_| Slot::default()).collect();
        SLOTS[level].get_or_init(|| slots)
    }
    SLOTS[level].get().map_or_else(|| make(level), Box::as_ref)
}

/// Takes the very first slot that `key` may use, if that is free. Ids that differ only in their
/// generation share that slot, so at most one of them holds it.
#[inline]
pub(crate) fn take_first(key: Key) -> Option<&'static Slot> {
    Some(candidate(made(0), 0, key, 0)).filter(|slot| slot.try_take(key))
}

/// Takes a slot for a new span. `None` if all that it may use are taken.
#[inline]
pub(crate) fn take(key: Key) -> Option<&'static Slot> {
    take_first(key).or_else(|| search(key, |level| Some(made(level)), Slot::try_take))
}

/// The slot of an open span.
#[inline]
pub(crate) fn get(key: Key) -> Option<&'static Slot> {
    let first = Some(candidate(SLOTS[0].get()?, 0, key, 0)).filter(|slot| slot.holds(key));
    first.or_else(|| search(key, |level| Some(SLOTS[level].get()?), Slot::holds))
}

#[inline(never)]
fn search(
    key: Key,
    slots_of: impl Fn(usize) -> Option<&'static [Slot]>,
    accepts: impl Fn(&Slot, Key) -> bool,
) -> Option<&'static Slot> {
    for (level, (_, tries)) in LEVELS.into_iter().enumerate() {
        let slots = slots_of(level)?;
        let mut candidates = (0..tries).map(|tried| candidate(slots, level, key, tried));
        if let Some(slot) = candidates.find(|slot| accepts(slot, key)) {
            return Some(slot);
        }
    }
    None
}
