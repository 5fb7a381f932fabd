//! The ids and names of the threads that take locks, for their waiters to look up.
//!
//! A holder may have ended by the time that its waiter wakes, so the table holds copies.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use profiler_log::events::Taking;

use super::takers::short_key;
use crate::record::cut::Cut;
use crate::record::thread::ThreadState;
use crate::sys;
use crate::transport::registry::mix;

const ENTRIES: usize = 512;
/// The system's id of the thread, and then its name.
const CONTENT_WORDS: usize = 1 + Taking::NAME_BYTES / 8;

/// Indexed by the thread's key. A newer thread may overwrite an entry, whose owner then writes it again.
static TABLE: [Entry; ENTRIES] = [const { Entry::new() }; ENTRIES];

struct Entry {
    /// The thread's short key in the low half. The high half is a checksum of `content`, by which a
    /// reader notices a write that is under way, so no ordering is needed.
    head: AtomicU64,
    content: [AtomicU64; CONTENT_WORDS],
}

impl Entry {
    const fn new() -> Self {
        Self { head: AtomicU64::new(0), content: [const { AtomicU64::new(0) }; CONTENT_WORDS] }
    }
}

fn head(key: u64, content: &[u64; CONTENT_WORDS]) -> u64 {
    content.iter().fold(key, |hash, &word| mix(hash, word)) >> 32 << 32 | key
}

/// Makes sure that the calling thread has an entry in the table.
#[inline(always)]
pub(super) fn ensure_published(thread: &ThreadState) {
    #[cold]
    #[inline(never)]
    fn publish(thread: &ThreadState, key: u64, entry: &Entry) {
        thread.in_session(|_| {
            let name = Cut::new(&thread.name.get(), Taking::NAME_BYTES).to_string();
            let mut content = [0; CONTENT_WORDS];
            content[0] = sys::thread_id();
            for (word, bytes) in content[1..].iter_mut().zip(name.as_bytes().chunks(8)) {
                *word = bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
            }
            for (place, word) in entry.content.iter().zip(content) {
                place.store(word, Relaxed);
            }
            entry.head.store(head(key, &content), Relaxed);
        });
    }
    let key = short_key(thread.key.get());
    let entry = &TABLE[key as usize % ENTRIES];
    if entry.head.load(Relaxed) as u32 != key as u32 {
        publish(thread, key, entry);
    }
}

/// Removes the calling thread's entry. It is out of date in a forked child, where the id differs.
pub(in crate::record) fn unpublish(thread: &ThreadState) {
    TABLE[short_key(thread.key.get()) as usize % ENTRIES].head.store(0, Relaxed);
}

/// The system's id and the name of the thread with this short key, unless they were overwritten.
pub(super) fn find(key: u64) -> Option<(u64, [u8; Taking::NAME_BYTES])> {
    let entry = &TABLE[key as usize % ENTRIES];
    let content = entry.content.each_ref().map(|word| word.load(Relaxed));
    let name = std::array::from_fn(|at| content[1 + at / 8].to_le_bytes()[at % 8]);
    (key != 0 && entry.head.load(Relaxed) == head(key, &content)).then_some((content[0], name))
}
