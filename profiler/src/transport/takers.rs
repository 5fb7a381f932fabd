//! Who has taken each lock, shared by all threads.
//!
//! `perf_lock!` changes no types, so it cannot see a lock being released. A thread therefore counts
//! as the holder from when it takes a lock until the next thread does. That time is a *holding*. A
//! waiter blames the holding that covers most of its wait. The latest one would not do, because it
//! may belong to another waiter that was woken first.
//!
//! Several readers can hold a read-write lock at once. Each counts as the holder only until the next
//! one comes, so a writer may name another reader than the one that kept it waiting.
//!
//! A slot is written by the thread that has just taken the lock, so the host's own lock orders the
//! accesses, except among readers. For them, `taker` is stored last with `Release` and loaded first
//! with `Acquire`. So a new taker is never seen with the times of the holding before it. A long
//! holding is also emptied before it is overwritten, so that its old taker is not seen with new times.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::registry::{PathKey, mix};

const SLOT_BITS: u32 = 11;
/// How many long holdings are remembered for each lock.
const LONG_HOLDINGS: usize = 3;
const THREAD_BITS: u32 = 24;
/// Threads are numbered from 1 to this.
pub(crate) const MAX_TAKER_NUMBER: u64 = (1 << THREAD_BITS) - 1;
const TAG_SHIFT: u32 = PathKey::BITS + THREAD_BITS;

/// Two locks may share a slot. They then overwrite each other, and the holder is unknown.
static SLOTS: [Slot; 1 << SLOT_BITS] = [const { Slot::new() }; 1 << SLOT_BITS];

#[repr(C, align(128))]
struct Slot {
    latest: SharedHolding,
    long_holdings: [SharedHolding; LONG_HOLDINGS],
}

impl Slot {
    const fn new() -> Self {
        Self {
            latest: SharedHolding::new(),
            long_holdings: [const { SharedHolding::new() }; LONG_HOLDINGS],
        }
    }
}

/// The time in which one [`Taker`] was the only one to take a lock.
#[derive(Clone, Copy)]
struct Holding {
    /// 0 if there is none.
    taker: u64,
    from_ticks: u64,
    /// When the taker last took the lock, which it may do many times in a row.
    taken_ticks: u64,
    /// Not kept up to date in a slot's latest holding.
    until_ticks: u64,
}

/// A [`Holding`] in a slot.
struct SharedHolding {
    taker: AtomicU64,
    from_ticks: AtomicU64,
    taken_ticks: AtomicU64,
    until_ticks: AtomicU64,
}

impl SharedHolding {
    const fn new() -> Self {
        Self {
            taker: AtomicU64::new(0),
            from_ticks: AtomicU64::new(0),
            taken_ticks: AtomicU64::new(0),
            until_ticks: AtomicU64::new(0),
        }
    }

    /// Its taker is 0 if it changed while it was being loaded.
    fn load(&self) -> Holding {
        let holding = Holding {
            taker: self.taker.load(Acquire),
            from_ticks: self.from_ticks.load(Relaxed),
            taken_ticks: self.taken_ticks.load(Relaxed),
            until_ticks: self.until_ticks.load(Relaxed),
        };
        // Pairs with the fence in `store`: whoever has loaded a new time sees that the taker is gone.
        fence(Acquire);
        let is_whole = self.taker.load(Relaxed) == holding.taker;
        Holding { taker: if is_whole { holding.taker } else { 0 }, ..holding }
    }

    fn store(&self, holding: Holding) {
        self.taker.store(0, Relaxed);
        fence(Release);
        self.from_ticks.store(holding.from_ticks, Relaxed);
        self.taken_ticks.store(holding.taken_ticks, Relaxed);
        self.until_ticks.store(holding.until_ticks, Relaxed);
        self.taker.store(holding.taker, Release);
    }
}

/// Who took a lock: the thread's number and the path that it was in, with the lock's tag. It is one word,
/// so that a reader never sees parts of two takers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Taker(u64);

impl Taker {
    pub(crate) fn thread(self) -> u64 {
        self.0 >> PathKey::BITS & MAX_TAKER_NUMBER
    }

    pub(crate) fn path(self) -> PathKey {
        self.0 as PathKey
    }
}

/// A hash of a lock's name and id. Its top bits choose the slot. The next ones are its *tag*, which
/// tells it from other locks in that slot.
#[derive(Clone, Copy)]
pub(crate) struct LockHash(u64);

impl LockHash {
    #[inline(always)]
    pub(crate) fn new(name_hash: u64, id: u64) -> Self {
        Self(mix(name_hash, id))
    }

    #[inline(always)]
    fn slot(self) -> &'static Slot {
        &SLOTS[(self.0 >> (u64::BITS - SLOT_BITS)) as usize]
    }

    #[inline(always)]
    fn tag(self) -> u64 {
        self.0 << SLOT_BITS >> TAG_SHIFT
    }

    #[inline(always)]
    pub(crate) fn taker(self, thread: u64, path: PathKey) -> Taker {
        debug_assert!((1..=MAX_TAKER_NUMBER).contains(&thread));
        Taker(self.tag() << TAG_SHIFT | thread << PathKey::BITS | u64::from(path))
    }

    /// Notes that `taker` has the lock now. If that ends a holding of `long_ticks`, it is remembered.
    #[inline(always)]
    pub(crate) fn note_taken(self, taker: Taker, ticks: u64, long_ticks: u64) {
        let slot = self.slot();
        if slot.latest.taker.load(Relaxed) != taker.0 {
            if ticks.saturating_sub(slot.latest.from_ticks.load(Relaxed)) >= long_ticks {
                remember_latest(slot, ticks, long_ticks);
            }
            slot.latest.from_ticks.store(ticks, Relaxed);
            slot.latest.taken_ticks.store(ticks, Relaxed);
            slot.latest.taker.store(taker.0, Release);
        } else {
            slot.latest.taken_ticks.store(ticks, Relaxed);
        }
    }

    /// The takers that are still known, each with when it last took the lock. The latest is first.
    pub(crate) fn latest_takers(self) -> Vec<(Taker, u64)> {
        let slot = self.slot();
        let holdings =
            [&slot.latest].into_iter().chain(&slot.long_holdings).map(SharedHolding::load);
        let own = holdings.filter(|it| self.is_of(it));
        let mut takers = Vec::from_iter(own.map(|it| (Taker(it.taker), it.taken_ticks)));
        takers.sort_by_key(|(_, ticks)| std::cmp::Reverse(*ticks));
        takers
    }

    fn is_of(self, holding: &Holding) -> bool {
        holding.taker != 0 && holding.taker >> TAG_SHIFT == self.tag()
    }

    /// The taker whose holdings cover most of a `wait` that ends now, and when it last took the lock.
    ///
    /// `None` if the holdings that are still known cover too little of the wait to blame anybody.
    pub(crate) fn longest_holder(self, wait: Range<u64>) -> Option<(Taker, u64)> {
        /// The blamed taker must account for one part in this many of the wait.
        const MIN_COVER_DIVISOR: u64 = 8;
        let slot = self.slot();
        let mut holdings =
            [Holding { until_ticks: wait.end, ..slot.latest.load() }; 1 + LONG_HOLDINGS];
        holdings[1..].copy_from_slice(&slot.long_holdings.each_ref().map(SharedHolding::load));
        let overlap = |it: &Holding| {
            it.until_ticks.min(wait.end).saturating_sub(it.from_ticks.max(wait.start))
        };
        let covered_by = |taker: u64| {
            holdings.iter().filter(|it| it.taker == taker).map(overlap).fold(0, u64::saturating_add)
        };
        let of_this_lock = holdings.iter().filter(|it| self.is_of(it));
        let longest = of_this_lock.max_by_key(|it| (covered_by(it.taker), overlap(it)))?;
        let is_enough =
            covered_by(longest.taker) > wait.end.saturating_sub(wait.start) / MIN_COVER_DIVISOR;
        is_enough.then_some((Taker(longest.taker), longest.taken_ticks))
    }
}

/// Moves the latest holding, which ends at `until_ticks`, among the long ones.
///
/// It replaces the one that is least likely to be needed. A long holding leaves a long queue of
/// waiters, who will all ask for it, so each is kept for as long again as it lasted. That time has a
/// limit, because a lock that nobody uses makes long holdings too.
#[cold]
#[inline(never)]
fn remember_latest(slot: &Slot, until_ticks: u64, long_ticks: u64) {
    const MAX_KEPT_LONG_WAITS: u64 = 1024;
    let kept_until = |place: &&SharedHolding| {
        let Holding { from_ticks, until_ticks, .. } = place.load();
        let length = until_ticks
            .saturating_sub(from_ticks)
            .min(long_ticks.saturating_mul(MAX_KEPT_LONG_WAITS));
        until_ticks.saturating_add(length)
    };
    if let Some(place) = slot.long_holdings.iter().min_by_key(kept_until) {
        place.store(Holding { until_ticks, ..slot.latest.load() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: u64 = 100;

    /// Lets threads take a new lock at these ticks, and returns who is blamed for the `wait`.
    fn blamed(id: u64, takings: &[(u64, u64)], wait: Range<u64>) -> Option<(u64, u64)> {
        let lock = LockHash::new(7, id);
        for &(thread, ticks) in takings {
            lock.note_taken(lock.taker(thread, 0), ticks, LONG);
        }
        lock.longest_holder(wait).map(|(taker, ticks)| (taker.thread(), ticks))
    }

    #[test]
    fn the_longest_holding_within_the_wait_is_blamed() {
        assert_eq!(blamed(1, &[(1, 1000)], 1100..7000), Some((1, 1000)));
        // Two other waiters got the lock first.
        assert_eq!(blamed(2, &[(1, 1000), (2, 7000), (3, 7200)], 1100..7210), Some((1, 1000)));
        let queue = [(1, 1000), (2, 7000), (3, 7200), (4, 7400), (5, 7600), (6, 7800), (7, 8000)];
        assert_eq!(blamed(6, &queue, 1100..8010), Some((1, 1000)));
        // One thread takes the lock again and again.
        let hog: Vec<_> = (0..600).map(|turn| (1, 1000 + 10 * turn)).collect();
        assert_eq!(blamed(7, &hog, 1100..7000), Some((1, 6990)));
        // The long quiet time after thread 1 was over before the wait.
        assert_eq!(
            blamed(3, &[(1, 10), (2, 90_000), (3, 96_000)], 90_100..96_010),
            Some((2, 90_000))
        );
    }

    #[test]
    fn nobody_is_blamed_without_a_long_holding() {
        assert_eq!(blamed(4, &[], 1000..7000), None);
        let many_short: Vec<_> = (0..600).map(|turn| (1 + turn % 5, 1000 + 10 * turn)).collect();
        assert_eq!(blamed(5, &many_short, 1000..7000), None);
    }
}
