//! A run of words that one thread fills and the writer reads. [`layout`] says what they hold.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::layout;
pub(crate) use super::layout::{FIRST, Seal};
use super::sync::AtomicU64;

/// Chunks are never freed, only reused, so no thread can be left with a dangling one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chunk(pub(super) &'static [AtomicU64]);

impl Chunk {
    /// Holds nothing; stands in where a thread has no chunk.
    pub(super) const NONE: Self = Self(&[]);

    /// The index past the last event.
    #[inline(always)]
    pub(crate) fn end(self) -> usize {
        self.0.len()
    }

    /// Empties it. The channel that announces it orders this before the writer's first look.
    pub(super) fn reset(self, stream: u64, place: u32) {
        self.0[0].store(FIRST.into(), Relaxed);
        self.0[1].store(layout::label(stream, place), Relaxed);
    }

    /// Tells a flight recorder's reader that `checkpoint` covers this sealed chunk.
    pub(super) fn cover(self, checkpoint: u64) {
        self.0[0].store(layout::covered_by(self.0[0].load(Relaxed), checkpoint), Relaxed);
    }

    /// Hides it from a flight recorder's reader.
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

    /// Gives it up, with `at` as the index past its last event.
    pub(super) fn seal(self, at: u32, last: bool) {
        self.0[0].store(layout::sealed(at, last), Release);
    }

    /// The index past the last readable word, and whether that is final.
    pub(super) fn published(self) -> (u32, Seal) {
        layout::published(self.0[0].load(Acquire))
    }

    /// Words that [`Self::published`] has covered.
    pub(super) fn words(self, from: u32, to: u32) -> Words {
        Words(self.0[from as usize..to as usize].iter())
    }
}

/// Published words of one chunk.
#[derive(Clone)]
pub(crate) struct Words(std::slice::Iter<'static, AtomicU64>);

impl Words {
    /// Keeps only the first `count`.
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
