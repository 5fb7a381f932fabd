//! What the small keys in events stand for.
//!
//! The tables only grow and take no lock, so a forked child can go on using them. They hold copies
//! of all text, because the code that a name came from may be unloaded.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, fence};

use once_cell::race::OnceBox;
pub(crate) use profiler_log::events::{PathKey, SiteKey};
use profiler_log::replay::SiteEntry;

use super::mirror::{Copied, Mirrored};
use super::site_switch::SiteSwitch;

/// A [`SiteKey`] is a slot of this table, and never 0.
pub(crate) static SITES: Table<SiteInfo, { 1 << 16 }> = Table::new();
/// A [`PathKey`] is a slot of this table. 0 is the empty path.
pub(crate) static PATHS: Table<PathEntry, { 1 << 15 }> = Table::new();

/// How many spans may have ended without being closed, because a child of theirs runs elsewhere.
pub(crate) static HELD_OPEN: AtomicU64 = AtomicU64::new(0);

/// A site's names and place in the source. Each run-time name has its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SiteDescription {
    pub(crate) name: Box<str>,
    pub(crate) category: Box<str>,
    pub(crate) module: Box<str>,
    pub(crate) file: Box<str>,
    pub(crate) line: u32,
    pub(crate) is_lock: bool,
    pub(crate) is_field: bool,
    /// A hash of the enclosing function's or closure's path.
    pub(crate) function: u64,
    /// That path as a person writes it, by which run-time names are filtered.
    pub(crate) function_path: Box<str>,
    /// For a run-time name, the site that made it; otherwise 0.
    pub(crate) made_by: SiteKey,
}

impl SiteDescription {
    pub(crate) fn entry(&self) -> SiteEntry<'_> {
        let Self { ref name, ref category, ref module, ref file, line, is_lock, is_field, .. } =
            *self;
        SiteEntry { name, category, module, file, line, is_lock, is_field }
    }
}

pub(crate) struct SiteInfo {
    pub(crate) description: SiteDescription,
    /// The same for all sites of one name, which is how the uses of one lock find each other.
    pub(crate) name_hash: u64,
    /// Futures whose end could not be recorded. They are counted as lost, so not as unfinished.
    pub(crate) abandoned_futures: AtomicU64,
    /// The latest edition of the filters that has admitted it.
    pub(crate) admitted_in: AtomicU32,
    pub(crate) switch: SiteSwitch,
}

impl From<SiteDescription> for SiteInfo {
    fn from(description: SiteDescription) -> Self {
        Self {
            name_hash: mix_text(0, &description.name),
            description,
            abandoned_futures: AtomicU64::new(0),
            admitted_in: AtomicU32::new(0),
            switch: SiteSwitch::default(),
        }
    }
}

/// Forgets what the sites know of the parent's run, for the run of a forked child.
pub(crate) fn reset_sites() {
    for site in (0..=SiteKey::MAX).filter_map(|key| SITES.get(key)) {
        site.abandoned_futures.store(0, Relaxed);
        site.switch.reset();
    }
}

/// A path, as its last scope and the path above that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PathEntry {
    pub(crate) parent: PathKey,
    pub(crate) site: SiteKey,
    /// How many scopes the path has, this one included.
    pub(crate) length: u8,
}

/// A hash table with open addressing, whose slot numbers serve as keys.
pub(crate) struct Table<T, const SLOTS: usize> {
    slots: [OnceBox<(T, Copied)>; SLOTS],
    len: AtomicUsize,
}

impl<T: Mirrored, const SLOTS: usize> Table<T, SLOTS> {
    const fn new() -> Self {
        Self { slots: [const { OnceBox::new() }; SLOTS], len: AtomicUsize::new(0) }
    }

    #[inline]
    pub(crate) fn get(&self, key: u16) -> Option<&T> {
        self.slots.get(usize::from(key))?.get().map(|(entry, _)| entry)
    }

    pub(super) fn mirror_all(&self) {
        for (key, slot) in (0..=u16::MAX).zip(&self.slots) {
            slot.get().into_iter().for_each(|(entry, copied)| copied.ensure(entry, key));
        }
    }

    /// Whether it should take no more ordinary entries. The free quarter keeps searches short.
    pub(crate) fn is_full(&self) -> bool {
        self.len.load(Relaxed) >= SLOTS / 4 * 3
    }

    /// The key of the entry that `matches`, if it is ready for use. Unlike [`Self::find_or_add`],
    /// this never allocates, so it may run where allocations are the host's.
    #[inline]
    pub(crate) fn find(&self, hash: u64, matches: impl Fn(&T) -> bool) -> Option<u16> {
        let mut entries = Self::keys(hash).map_while(|key| Some((key, self.slots[key].get()?)));
        let (key, (_, copied)) = entries.find(|(_, (entry, _))| matches(entry))?;
        copied.is_done().then_some(key as u16)
    }

    /// The keys that an entry with this hash may have, in the order in which they are tried.
    #[inline]
    fn keys(hash: u64) -> impl Iterator<Item = usize> {
        let first = (hash >> 40) as usize;
        (first..first + SLOTS).map(|key| key % SLOTS).filter(|&key| key != 0)
    }

    /// The key of the entry that `matches`. If there is none, that of what `make` gives.
    pub(crate) fn find_or_add(
        &self,
        hash: u64,
        matches: impl Fn(&T) -> bool,
        mut make: impl FnMut() -> Option<T>,
    ) -> Option<u16> {
        let mut made = None;
        for key in Self::keys(hash) {
            let slot = &self.slots[key];
            if slot.get().is_none() {
                let boxed = || Some(Box::new((make()?, Copied::default())));
                match slot.set(made.take().or_else(boxed)?) {
                    Ok(()) => _ = self.len.fetch_add(1, Relaxed),
                    Err(lost_the_race) => made = Some(lost_the_race),
                }
                // Pairs with the fence in `mirror`, so that a new flight recorder misses no entry.
                fence(SeqCst);
            }
            if let Some((entry, copied)) = slot.get().filter(|(entry, _)| matches(entry)) {
                copied.ensure(entry, key as u16);
                return Some(key as u16);
            }
        }
        None
    }
}

/// Mixes `number` into `hash`. The high bits are the good ones.
#[inline]
pub(crate) fn mix(hash: u64, number: u64) -> u64 {
    (hash.rotate_left(26) ^ number).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Mixes `text` into `hash`.
pub(crate) fn mix_text(hash: u64, text: &str) -> u64 {
    let mut rest = text.as_bytes();
    let mut hash = hash;
    while let Some((word, after)) = rest.split_first_chunk() {
        (hash, rest) = (mix(hash, u64::from_le_bytes(*word)), after);
    }
    mix(hash, rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte)))
}
