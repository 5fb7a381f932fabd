//! The ids and names of the threads that take locks, for their waiters to look up.
//!
//! A holder may have ended by the time that its waiter wakes, so the table holds copies.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use profiler_log::events::Taking;

use super::takers::MAX_TAKER_NUMBER;
use crate::record::cut::Cut;
use crate::record::thread::PerThread;
use crate::sys;
use crate::transport::registry::mix;

const ENTRIES: usize = 512;
/// The system's id of the thread, and then its name.
const CONTENT_WORDS: usize = 1 + Taking::NAME_BYTES / 8;

/// Indexed by [`PerThread::taker_number`]. A newer thread may overwrite an entry, whose owner then
/// writes another.
static TABLE: [Entry; ENTRIES] = [const { Entry::new() }; ENTRIES];

struct Entry {
    /// The thread's number in the low half. The high half is a checksum of `content`, by which a
    /// reader notices a write that is under way, so no ordering is needed.
    head: AtomicU64,
    content: [AtomicU64; CONTENT_WORDS],
}

impl Entry {
    const fn new() -> Self {
        Self { head: AtomicU64::new(0), content: [const { AtomicU64::new(0) }; CONTENT_WORDS] }
    }
}

#[inline(always)]
fn entry_of(number: u64) -> &'static Entry {
    &TABLE[number as usize % ENTRIES]
}

fn head(number: u64, content: &[u64; CONTENT_WORDS]) -> u64 {
    content.iter().fold(number, |hash, &word| mix(hash, word)) >> 32 << 32 | number
}

/// The number under which the calling thread is in the table. `None` if the thread cannot record.
#[inline(always)]
pub(super) fn published_number(thread: &PerThread) -> Option<u64> {
    let number = thread.taker_number.get();
    let is_published = number != 0 && entry_of(number).head.load(Relaxed) as u32 == number as u32;
    if is_published { Some(number) } else { publish(thread) }
}

/// Gives the thread a new number, and writes its entry. With its old number, two threads that share
/// an entry would overwrite each other for ever.
#[cold]
#[inline(never)]
fn publish(thread: &PerThread) -> Option<u64> {
    static PUBLISHED: AtomicU64 = AtomicU64::new(0);
    thread.in_session(|_| {
        let name = Cut::new(&thread.name.get(), Taking::NAME_BYTES).to_string();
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
        thread.taker_number.set(number);
        number
    })
}

/// The system's id and the name of the thread with this number, unless they were overwritten.
pub(super) fn find(number: u64) -> Option<(u64, [u8; Taking::NAME_BYTES])> {
    let entry = entry_of(number);
    let content = entry.content.each_ref().map(|word| word.load(Relaxed));
    let name = std::array::from_fn(|at| content[1 + at / 8].to_le_bytes()[at % 8]);
    (entry.head.load(Relaxed) == head(number, &content)).then_some((content[0], name))
}
