//! Where things are in a flight recorder. All places and sizes are in words.

use std::ops::Range;

/// [`MAGIC`](super::MAGIC), once the recorder is ready.
pub(super) const MAGIC_AT: usize = 0;
/// 1 + the number of the checkpoint to start from, or 0 if there is none.
pub(super) const CHECKPOINT_AT: usize = 1;
/// How many words of the names are in use or promised.
pub(super) const NAMES_USED_AT: usize = 2;
/// Which of the two readings is the latest.
pub(super) const LATEST_READING_AT: usize = 3;
/// Two readings of the clocks, so that one is whole while the other is being written.
pub(super) const READINGS_AT: usize = 4;
pub(super) const READING_WORDS: usize = 4;
/// How many scopes threads have dropped since the start, and then how many values.
pub(super) const LOST_AT: usize = 16;
pub(super) const DESCRIPTION: Range<usize> = 32..1024;

/// One checkpoint is being written while the two before it are kept.
pub(super) const CHECKPOINTS: u64 = 3;
pub(super) const THREAD_WORDS: usize = 16;
const SMALL_CHUNK_WORDS: usize = 128;

/// An entry of the names begins with its kind, its key and its length, and this once it is whole.
pub(super) const ENTRY_IS_WHOLE: u64 = 1 << 63;
pub(super) const SITE_ENTRY: u64 = 1;
pub(super) const PATH_ENTRY: u64 = 2;

#[derive(Clone, Debug)]
pub(super) struct Layout {
    checkpoints: Range<usize>,
    /// Sites and paths, in the order in which they were added.
    pub(super) names: Range<usize>,
    /// A ring of threads by the number of their stream. It has more places than there are chunks.
    threads: Range<usize>,
    /// The small chunks and then the large ones: their words, and the words of one.
    pub(super) chunks: [(Range<usize>, usize); 2],
}

impl Layout {
    /// The sizes that a recorder can have, in bytes.
    pub(super) const SIZES: std::ops::RangeInclusive<u64> = 1 << 20..=1 << 30;

    pub(super) fn new(words: usize) -> Self {
        let mut at = DESCRIPTION.end;
        let mut next = |words: usize| {
            at += words;
            at - words..at
        };
        let checkpoints = next(words / 32 * CHECKPOINTS as usize);
        let (names, threads, small) = (next(words / 16), next(words / 32), next(words / 8));
        let large_chunk_words = (words / 256).clamp(512, 8192);
        let chunks = [(small.clone(), SMALL_CHUNK_WORDS), (small.end..words, large_chunk_words)];
        Self { checkpoints, names, threads, chunks }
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
