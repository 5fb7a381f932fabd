//! A chunk: a block of words that one thread fills and the writer reads. [`layout`] says what the
//! words hold.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::layout;
pub(crate) use super::layout::{FIRST, Seal};
use super::sync::AtomicU64;

/// A handle to a chunk's words. Chunks are never freed, only reused, so a handle cannot dangle.
///
/// Every chunk but [`Self::NONE`] is longer than its header of [`FIRST`] words. Until a chunk is
/// sealed, only the thread that opened it adds to it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chunk(pub(super) &'static [AtomicU64]);

impl Chunk {
    /// A chunk of no words, for a thread that has no chunk. Nothing fits in it.
    pub(super) const NONE: Self = Self(&[]);

    /// The chunk's length in words, which is the index past the last event that it can hold.
    #[inline(always)]
    pub(crate) fn end(self) -> usize {
        self.0.len()
    }

    /// Empties the chunk, and labels it as chunk number `sequence` of `stream`.
    ///
    /// Relaxed stores are enough, because the writer learns of the chunk through a channel, which
    /// orders them before its reads.
    pub(super) fn reset(self, stream: u64, sequence: u32) {
        debug_assert!(self.end() > FIRST as usize);
        self.0[0].store(FIRST.into(), Relaxed);
        self.0[1].store(layout::label(stream, sequence), Relaxed);
    }

    /// Tells a flight recorder's reader that all events of this sealed chunk are in the log as of
    /// `checkpoint`.
    pub(super) fn note_logged_by(self, checkpoint: u64) {
        self.0[0].store(layout::covered_by(self.0[0].load(Relaxed), checkpoint), Relaxed);
    }

    /// Marks the chunk as unused, so that a flight recorder's reader skips it.
    pub(super) fn erase(self) {
        self.0[0].store(0, Relaxed);
    }

    /// Writes and publishes the word at `at`, which must be below [`Self::end`].
    #[inline(always)]
    pub(super) fn put(self, at: u32, word: u64) {
        self.0[at as usize].store(word, Relaxed);
        // Pairs with the load in `published`: whoever sees the index sees the word.
        self.0[0].store(at.wrapping_add(1).into(), Release);
    }

    /// Tells the writer that no more words will follow. `at` is the index past the last event, and
    /// `last` says that the stream ends with this chunk.
    pub(super) fn seal(self, at: u32, last: bool) {
        self.0[0].store(layout::sealed(at, last), Release);
    }

    /// The index past the last word that may be read, and whether the chunk has been sealed.
    pub(super) fn published(self) -> (u32, Seal) {
        layout::published(self.0[0].load(Acquire))
    }

    /// The words in `from..to`. `to` must not exceed an index that [`Self::published`] has
    /// returned.
    pub(super) fn words(self, from: u32, to: u32) -> Words {
        Words(self.0[from as usize..to as usize].iter())
    }
}

/// Published words of one chunk.
#[derive(Clone)]
pub(crate) struct Words(std::slice::Iter<'static, AtomicU64>);

impl Words {
    /// The words themselves. Their thread is done with them, so the writer may amend them.
    pub(crate) fn cells(&self) -> &'static [AtomicU64] {
        self.0.as_slice()
    }

    /// Keeps only the first `count` words.
    pub(crate) fn truncate(&mut self, count: usize) {
        self.0 = self.0.as_slice()[..count].iter();
    }
}

impl Iterator for Words {
    type Item = u64;

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        self.0.next().map(|word| word.load(Relaxed))
    }

    fn nth(&mut self, skipped: usize) -> Option<u64> {
        self.0.nth(skipped).map(|word| word.load(Relaxed))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Words {}
