//! The ids and names of the threads that take locks, for their waiters and the writer to look up.
//!
//! A holder may have ended by the time that its waiter wakes, so the table holds copies.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use profiler_log::events::Taking;

use super::registry::{SiteKey, mix};
use super::takers::MAX_TAKER_NUMBER;
use crate::sys;

const ENTRIES: usize = 512;
/// The system's id of the thread, and then its name.
const CONTENT_WORDS: usize = 1 + Taking::NAME_BYTES / 8;

/// Indexed by a thread's number. A newer thread may overwrite an entry, whose owner then
/// writes another.
static TABLE: [Entry; ENTRIES] = [const { Entry::new() }; ENTRIES];

/// Its owner writes to it at each wait, so it shares no cache line.
#[repr(align(128))]
struct Entry {
    /// The thread's number in the low half. The high half is a checksum of `content`, by which a
    /// reader notices a write that is under way, so no ordering is needed.
    head: AtomicU64,
    content: [AtomicU64; CONTENT_WORDS],
    /// The site and the id of the lock that the thread last began to wait for.
    awaited: [AtomicU64; 2],
}

impl Entry {
    const fn new() -> Self {
        Self {
            head: AtomicU64::new(0),
            content: [const { AtomicU64::new(0) }; CONTENT_WORDS],
            awaited: [const { AtomicU64::new(0) }; 2],
        }
    }
}

#[inline(always)]
fn entry_of(number: u64) -> &'static Entry {
    &TABLE[number as usize % ENTRIES]
}

fn head(number: u64, content: &[u64; CONTENT_WORDS]) -> u64 {
    content.iter().fold(number, |hash, &word| mix(hash, word)) >> 32 << 32 | number
}

/// Whether the thread with this number is still in the table.
#[inline(always)]
pub(crate) fn is_published(number: u64) -> bool {
    number != 0 && entry_of(number).head.load(Relaxed) as u32 == number as u32
}

/// Gives the calling thread a new number, and writes its entry. With its old number, two threads that
/// share an entry would overwrite each other for ever.
pub(crate) fn publish(name: &str) -> u64 {
    static PUBLISHED: AtomicU64 = AtomicU64::new(0);
    let mut content = [0; CONTENT_WORDS];
    content[0] = sys::thread_id();
    for (word, bytes) in content[1..].iter_mut().zip(name.as_bytes().chunks(8)) {
        *word = bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    }
    let number = 1 + PUBLISHED.fetch_add(1, Relaxed) % MAX_TAKER_NUMBER;
    let entry = entry_of(number);
    for (place, word) in entry.content.iter().zip(content) {
        place.store(word, Relaxed);
    }
    entry.head.store(head(number, &content), Relaxed);
    number
}

/// Notes which lock the thread with this number begins to wait for. No ordering is needed, because the
/// writer asks only about waits that have lasted long.
#[inline(always)]
pub(crate) fn note_awaited(number: u64, site: SiteKey, id: u64) {
    let [own_site, own_id] = &entry_of(number).awaited;
    own_site.store(site.into(), Relaxed);
    own_id.store(id, Relaxed);
}

/// The id of the lock that a thread is waiting for at `site`, unless its entry was overwritten.
pub(crate) fn awaited_id(thread_id: u64, site: SiteKey) -> Option<u64> {
    let own = TABLE.iter().filter(|entry| entry.content[0].load(Relaxed) == thread_id);
    let [own_site, id] = &own.max_by_key(|entry| entry.head.load(Relaxed) as u32)?.awaited;
    (own_site.load(Relaxed) == site.into()).then(|| id.load(Relaxed))
}

/// The system's id and the name of the thread with this number, unless they were overwritten.
pub(crate) fn find(number: u64) -> Option<(u64, [u8; Taking::NAME_BYTES])> {
    let entry = entry_of(number);
    let content = entry.content.each_ref().map(|word| word.load(Relaxed));
    let name = std::array::from_fn(|at| content[1 + at / 8].to_le_bytes()[at % 8]);
    (entry.head.load(Relaxed) == head(number, &content)).then_some((content[0], name))
}
