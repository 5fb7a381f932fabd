//! A recording thread's end of the transport.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use super::chunk::{Chunk, FIRST, Words};
use super::memory::zero_if_cloned;
use super::pool::Pool;

/// A chunk counts as filled quickly if the thread took less than this per word.
const QUICK_NS_PER_WORD: u64 = 200_000;
/// A thread gets large chunks only after it has filled this many chunks in a row quickly. An idle
/// thread keeps its chunk, and large ones for 10,000 threads would be ten times the default buffer.
const QUICK_CHUNKS_FOR_LARGE: u32 = 8;

/// Where a thread's next word goes. The fast path needs no other part of the transport.
pub(crate) struct Cursor {
    chunk: Cell<Chunk>,
    /// The index of the next word in `chunk`; at most the chunk's length.
    at: Cell<u32>,
}

impl Cursor {
    pub(crate) const fn new() -> Self {
        Self { chunk: Cell::new(Chunk::NONE), at: Cell::new(0) }
    }

    /// Writes `word()` if the current chunk has room for it and for `more` words after it.
    #[inline(always)]
    pub(crate) fn try_push(&self, more: u32, word: impl FnOnce() -> u64) -> bool {
        let (chunk, at) = (self.chunk.get(), self.at.get());
        let fits = u64::from(at) + u64::from(more) < zero_if_cloned(chunk.end()) as u64;
        if fits {
            chunk.put(at, word());
            self.at.set(at.wrapping_add(1));
        }
        fits
    }

    /// As [`Self::try_push`], but writes all of `words` or none of them.
    #[inline(always)]
    pub(crate) fn try_push_all<const N: usize>(&self, more: u32, words: [u64; N]) -> bool {
        let (chunk, mut at) = (self.chunk.get(), self.at.get());
        let fits = u64::from(at) + u64::from(more) + N as u64 <= zero_if_cloned(chunk.end()) as u64;
        if fits {
            for word in words {
                chunk.put(at, word);
                at = at.wrapping_add(1);
            }
            self.at.set(at);
        }
        fits
    }

    /// Takes the page fault now that the next word might cause.
    #[inline]
    pub(crate) fn warm_up(&self) {
        let chunk = self.chunk.get();
        if let Some(word) = chunk.0[..zero_if_cloned(chunk.end())].get(self.at.get() as usize) {
            word.store(0, Relaxed);
        }
    }

    /// The words of the current chunk so far.
    pub(crate) fn words(&self) -> Words {
        self.chunk.get().words(FIRST.min(self.at.get()), self.at.get())
    }

    /// Forgets the current chunk without sealing it, so the writer is not told.
    pub(crate) fn abandon(&self) {
        self.chunk.set(Chunk::NONE);
        self.at.set(0);
    }
}

/// Supplies one stream's [`Cursor`] with chunks. It can open them before they are needed, so that
/// there is always room for the ends of open scopes.
pub(crate) struct Producer<Identity: 'static> {
    pool: &'static Pool<Identity>,
    stream: u64,
    /// How many chunks the stream has opened, which is the next one's sequence number. The count
    /// wraps.
    chunks: u32,
    /// Set until it has been sent with the stream's first chunk.
    identity: Option<Identity>,
    /// Chunks that have been opened, and that the cursor has not reached yet.
    spares: VecDeque<Chunk>,
    /// The room for events in all of `spares`.
    spare_words: usize,
    /// If the thread needs another chunk before this time, it has filled the last one quickly.
    quick_until_ns: u64,
    /// How many chunks in a row were filled quickly; at most [`QUICK_CHUNKS_FOR_LARGE`].
    quick_chunks: u32,
}

impl<Identity> Producer<Identity> {
    pub(crate) fn new(pool: &'static Pool<Identity>, stream: u64, identity: Identity) -> Self {
        pool.live_streams.fetch_add(1, Relaxed);
        Self {
            pool,
            stream,
            chunks: 0,
            identity: Some(identity),
            spares: VecDeque::with_capacity(2),
            spare_words: 0,
            quick_until_ns: 0,
            quick_chunks: 0,
        }
    }

    /// Whether the stream has had a chunk, so that the writer hears of it.
    #[inline]
    pub(crate) fn is_announced(&self) -> bool {
        self.identity.is_none()
    }

    /// How many words can be pushed.
    #[inline]
    pub(crate) fn room(&self, cursor: &Cursor) -> usize {
        cursor.chunk.get().end() - cursor.at.get() as usize + self.spare_words
    }

    /// Opens one more chunk, which adds to [`Self::room`]. Returns false if the pool has none.
    pub(crate) fn grow(&mut self, now_ns: u64) -> bool {
        let quick_chunks = if now_ns < self.quick_until_ns { self.quick_chunks + 1 } else { 0 };
        let large = quick_chunks >= QUICK_CHUNKS_FOR_LARGE;
        let Some(chunk) = self.pool.open(self.stream, self.chunks, large, &mut self.identity)
        else {
            return false;
        };
        self.chunks = self.chunks.wrapping_add(1);
        self.quick_chunks = quick_chunks.min(QUICK_CHUNKS_FOR_LARGE);
        self.quick_until_ns = now_ns + chunk.end() as u64 * QUICK_NS_PER_WORD;
        self.spare_words += chunk.end() - FIRST as usize;
        self.spares.push_back(chunk);
        true
    }

    /// Writes a word. The caller must have checked that there is [`Self::room`].
    #[inline]
    pub(crate) fn push(&mut self, cursor: &Cursor, word: u64) {
        if !cursor.try_push(0, || word) && self.advance(cursor) {
            cursor.try_push(0, || word);
        }
    }

    /// Seals the cursor's chunk, and moves the cursor to the next. Returns false if there is none.
    fn advance(&mut self, cursor: &Cursor) -> bool {
        let Some(next) = self.spares.pop_front() else { return false };
        self.spare_words -= next.end() - FIRST as usize;
        debug_assert_eq!(self.spares.is_empty(), self.spare_words == 0);
        Self::seal(cursor, false);
        cursor.chunk.set(next);
        cursor.at.set(FIRST);
        true
    }

    fn seal(cursor: &Cursor, last: bool) {
        if cursor.chunk.get().end() > 0 {
            cursor.chunk.get().seal(cursor.at.get(), last);
        }
    }

    /// Ends the stream. All its chunks are sealed, so that the writer gives them back to the pool.
    pub(crate) fn finish(mut self, cursor: &Cursor) {
        while self.advance(cursor) {}
        Self::seal(cursor, true);
        cursor.abandon();
        self.pool.live_streams.fetch_sub(1, Relaxed);
    }
}
