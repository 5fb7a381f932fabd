//! A table of the open spans of all subscribers, by id.
//!
//! The storage that a registry offers to layers needs a lock and a hash map for each span, which
//! costs more than all the rest of recording. This table needs one atomic exchange.
//!
//! The table has several *tiers* of growing size, each allocated when it is first needed. An id may
//! use a few slots in each tier, and a span takes the first of those that is free.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use profiler::__private::{Span, uncounted};

struct Tier {
    /// The tier has 2 to the power of this many slots.
    bits: u32,
    /// How many of them one id may use.
    tries: usize,
}

const TIERS: [Tier; 4] = [
    Tier { bits: 9, tries: 2 },
    Tier { bits: 12, tries: 4 },
    Tier { bits: 15, tries: 8 },
    Tier { bits: 18, tries: 32 },
];

/// The bits of an id from this one up are its generation, in which a registry counts how often it
/// has reused the lower bits. They are left out of the hash, so that a thread's short spans keep
/// getting slots that are in its cache.
pub(crate) const GENERATION_SHIFT: u32 = 51;

static SLOTS: [OnceLock<Box<[Slot]>>; TIERS.len()] = [const { OnceLock::new() }; TIERS.len()];

/// Identifies a span. Each subscriber has its own ids, so `owner` says whose `id` it is. Neither
/// field is 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key {
    pub(crate) owner: u64,
    pub(crate) id: u64,
}

/// The state of one open span. The alignment keeps two threads' spans off the same cache line.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Slot {
    /// The span's [`Key`]. Both fields are 0 while the slot is free.
    id: AtomicU64,
    owner: AtomicU64,
    /// How many handles the span has. Only our own subscriber counts them; the layer has 0.
    pub(crate) handles: AtomicUsize,
    /// How the span stands to the host's own. Only the layer uses this.
    pub(crate) standing: AtomicU8,
    /// The [address](crate::callsite::Callsite::address) of the span's callsite.
    pub(crate) callsite: AtomicUsize,
    /// The id of the span that was current when this one was made, or 0.
    pub(crate) creator: AtomicU64,
    /// The low half of the address of the id through which it was first entered.
    pub(crate) first_handle: AtomicU32,
    pub(crate) span: Span,
}

const _: () = assert!(size_of::<Slot>() <= 128 || cfg!(not(target_os = "linux")));

impl Slot {
    #[inline]
    pub(crate) fn holds(&self, key: Key) -> bool {
        // Acquire ensures that `owner` is not the stale one of an earlier span with the same id.
        self.id.load(Acquire) == key.id && self.owner.load(Relaxed) == key.owner
    }

    #[inline]
    fn try_take(&self, key: Key) -> bool {
        // Acquire pairs with `free`, so the close of the slot's previous span comes before this
        // span's opening.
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

/// Hashes `number` to `bits` bits.
#[inline]
pub(crate) fn hash_to_bits(number: u64, bits: u32) -> usize {
    (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - bits)) as usize
}

/// The slot that `key` tries after `tried` others of this tier.
#[inline]
fn candidate(slots: &[Slot], tier: usize, key: Key, tried: usize) -> &Slot {
    let bits = TIERS[tier].bits;
    let first = hash_to_bits(key.id & ((1 << GENERATION_SHIFT) - 1), bits);
    &slots[(first + tried) % (1 << bits)]
}

/// The slots of a tier, which are allocated at the first call.
#[inline]
fn slots_of_tier(tier: usize) -> &'static [Slot] {
    #[cold]
    fn make(tier: usize) -> &'static [Slot] {
        // This allocates outside the cell's lock, because the allocator may itself make spans.
        let slots = uncounted(|| (0..1 << TIERS[tier].bits).map(|_| Slot::default()).collect());
        SLOTS[tier].get_or_init(|| slots)
    }
    SLOTS[tier].get().map_or_else(|| make(tier), Box::as_ref)
}

/// Takes the very first slot that `key` may use, if that is free. Ids that differ only in their
/// generation share that slot, so at most one of them holds it.
#[inline]
pub(crate) fn take_first(key: Key) -> Option<&'static Slot> {
    Some(candidate(slots_of_tier(0), 0, key, 0)).filter(|slot| slot.try_take(key))
}

/// Takes a slot for a new span. Returns `None` if all slots that it may use are taken.
#[inline]
pub(crate) fn take(key: Key) -> Option<&'static Slot> {
    take_first(key).or_else(|| search(key, |tier| Some(slots_of_tier(tier)), Slot::try_take))
}

/// The slot of an open span.
#[inline]
pub(crate) fn get(key: Key) -> Option<&'static Slot> {
    let first = Some(candidate(SLOTS[0].get()?, 0, key, 0)).filter(|slot| slot.holds(key));
    first.or_else(|| search(key, |tier| Some(SLOTS[tier].get()?), Slot::holds))
}

/// The slots of all open spans of one subscriber.
pub(crate) fn of_owner(owner: u64) -> impl Iterator<Item = &'static Slot> {
    let all = SLOTS.iter().filter_map(OnceLock::get).flatten();
    all.filter(move |slot| slot.owner.load(Relaxed) == owner)
}

#[inline(never)]
fn search(
    key: Key,
    slots_of: impl Fn(usize) -> Option<&'static [Slot]>,
    accepts: impl Fn(&Slot, Key) -> bool,
) -> Option<&'static Slot> {
    for (tier, Tier { tries, .. }) in TIERS.into_iter().enumerate() {
        let slots = slots_of(tier)?;
        let mut candidates = (0..tries).map(|tried| candidate(slots, tier, key, tried));
        if let Some(slot) = candidates.find(|slot| accepts(slot, key)) {
            return Some(slot);
        }
    }
    None
}
