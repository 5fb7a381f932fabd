//! The layout of a flight recorder's file. All offsets and sizes are in 64-bit words.

use std::ops::Range;

/// Holds [`magic`](super::magic) once the recorder is ready, and 0 again once its log is complete.
pub(super) const MAGIC_AT: usize = 0;
/// Holds the number of the checkpoint to recover from, plus 1. 0 means that there is none.
pub(super) const CHECKPOINT_AT: usize = 1;
/// Holds how many words of [`Layout::names`] are in use or reserved.
pub(super) const NAMES_USED_AT: usize = 2;
/// Holds which of the two clock samples is the latest: 0 or 1.
pub(super) const LATEST_CLOCK_SAMPLE_AT: usize = 3;
/// Two samples of the clocks, so that one is complete while the other is being written.
pub(super) const CLOCK_SAMPLES_AT: usize = 4;
pub(super) const CLOCK_SAMPLE_WORDS: usize = 4;
/// These hold how many scopes and values threads have dropped since the start of the run.
pub(super) const LOST_SCOPES_AT: usize = 16;
pub(super) const LOST_VALUES_AT: usize = 17;
/// Holds the run's [`Description`](super::Description).
pub(super) const DESCRIPTION: Range<usize> = 32..1024;

/// How many checkpoints there is room for: the one being written, and the two before it.
pub(super) const CHECKPOINTS: u64 = 3;
pub(super) const THREAD_WORDS: usize = 16;

/// The first word of an entry in [`Layout::names`] holds its kind, its key and its length. This bit
/// is set in that word once the rest of the entry has been written.
pub(super) const ENTRY_IS_WHOLE: u64 = 1 << 63;
pub(super) const SITE_ENTRY: u64 = 1;
pub(super) const PATH_ENTRY: u64 = 2;
pub(super) const GLIMPSES_ENTRY: u64 = 3;

/// The ranges of the parts that grow with the recorder's size. They follow the description in this
/// order, and do not overlap.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    checkpoints: Range<usize>,
    /// Sites and paths, in the order in which they were added.
    pub(super) names: Range<usize>,
    /// A ring of thread identities, indexed by the stream's id. A checkpoint has its own copy of
    /// those that it needs.
    threads: Range<usize>,
    /// The [`Sheets`](crate::events::Sheets) in which untimed calls are counted.
    pub(super) counts: Range<usize>,
    /// The area of the small chunks, and that of the large ones.
    pub(super) chunks: [ChunkRange; 2],
}

/// A part of the recorder that is divided into chunks of one size.
#[derive(Clone, Debug)]
pub(super) struct ChunkRange {
    pub(super) range: Range<usize>,
    pub(super) chunk_words: usize,
}

impl Layout {
    /// The sizes that a recorder can have, in bytes.
    pub(super) const SIZES: std::ops::RangeInclusive<u64> = 1 << 20..=1 << 30;

    pub(super) fn new(words: usize, version: u8) -> Self {
        let mut at = DESCRIPTION.end;
        let mut next = |words: usize| {
            at += words;
            at - words..at
        };
        // Each idle thread holds a small chunk and a part of each checkpoint. Since version 3,
        // 16 MiB have room for over 5,000 threads.
        let (checkpoint_words, count_words, small_words, small_chunk_words) = match version {
            ..=2 => (words / 32, 0, words / 8, 128),
            _ => (words / 160 * 8, words / 32, words / 320 * 64, 64),
        };
        let checkpoints = next(checkpoint_words * CHECKPOINTS as usize);
        let (names, threads) = (next(words / 16), next(words / 32));
        let (counts, small) = (next(count_words), next(small_words));
        let large_chunk_words = (words / 256).clamp(512, 8192);
        let chunks = [
            ChunkRange { range: small.clone(), chunk_words: small_chunk_words },
            ChunkRange { range: small.end..words, chunk_words: large_chunk_words },
        ];
        Self { checkpoints, names, threads, counts, chunks }
    }

    pub(super) fn checkpoint(&self, number: u64) -> Range<usize> {
        let words = self.checkpoints.len() / CHECKPOINTS as usize;
        let start = self.checkpoints.start + (number % CHECKPOINTS) as usize * words;
        start..start + words
    }

    pub(super) fn thread(&self, stream: u32) -> Range<usize> {
        let start = self.threads.start
            + stream as usize % (self.threads.len() / THREAD_WORDS) * THREAD_WORDS;
        start..start + THREAD_WORDS
    }
}
