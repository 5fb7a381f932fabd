//! The fixed stock of chunks, and the channel that announces them.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::chunk::Chunk;
use super::sync::{AtomicU64, AtomicUsize, Receiver, Sender, bounded};

/// Small chunks beyond the arena that each live thread entitles the pool to, so that idle threads
/// cannot use up the stock. A thread holds up to three: the one that it fills, and room for the
/// ends of 128 open scopes. With fewer, `block` could wait for ever on an idle writer.
const EXTRA_PER_THREAD: usize = 3;

/// How the arena is cut up. All sizes are in words.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    pub(crate) small_chunk: usize,
    pub(crate) large_chunk: usize,
    /// The part of the arena kept for small chunks.
    pub(crate) small_share: usize,
    /// How many small chunks can wait in a channel. Channels are written to when they are made,
    /// so this is kept modest for the sake of the first scope.
    pub(crate) small_backlog: usize,
}

/// A chunk that a thread has begun to use. A stream's first carries its `identity`.
pub(crate) struct Opened<G> {
    pub(crate) stream: u64,
    pub(crate) identity: Option<G>,
    pub(super) chunk: Chunk,
}

/// Adds 1 to `counter` if it is below `limit`, and returns what it was.
fn claim(counter: &AtomicUsize, limit: usize) -> Option<usize> {
    counter.fetch_update(Acquire, Relaxed, |n| (n < limit).then_some(n + 1)).ok()
}

/// The chunks of one size.
struct Stock {
    chunk_words: usize,
    arena: &'static [AtomicU64],
    /// Chunks taken from the arena. The rest of it has never been touched, and costs no memory.
    carved: AtomicUsize,
    free: (Sender<Chunk>, Receiver<Chunk>),
    /// Counts a chunk only after it is wholly in `free`. A bare `try_recv` would spin on one that
    /// the writer was preempted while sending.
    free_count: AtomicUsize,
}

impl Stock {
    fn new(arena: &'static [AtomicU64], chunk_words: usize, free_slots: usize) -> Self {
        let (carved, free_count) = (AtomicUsize::new(0), AtomicUsize::new(0));
        Self { chunk_words, arena, carved, free: bounded(free_slots.max(1)), free_count }
    }

    fn take(&self) -> Option<Chunk> {
        if self.free_count.fetch_update(Acquire, Relaxed, |n| n.checked_sub(1)).is_ok() {
            return self.free.1.try_recv().ok();
        }
        let index = claim(&self.carved, self.arena.len() / self.chunk_words)?;
        Some(Chunk(&self.arena[index * self.chunk_words..][..self.chunk_words]))
    }

    fn put(&self, chunk: Chunk) -> bool {
        let sent = self.free.0.try_send(chunk).is_ok();
        self.free_count.fetch_add(sent.into(), Release);
        sent
    }

    fn available_words(&self) -> usize {
        let used = self.carved.load(Relaxed) * self.chunk_words;
        self.arena.len() - used + self.free_count.load(Relaxed) * self.chunk_words
    }
}

/// Shared by all threads and the writer. No call waits for another thread.
pub(crate) struct Pool<G> {
    small: Stock,
    large: Stock,
    extra_chunks: AtomicUsize,
    pub(super) live_streams: AtomicUsize,
    opened: (Sender<Opened<G>>, Receiver<Opened<G>>),
    opened_slots: usize,
    /// Slots of `opened` in use or promised, so that a send never fails or spins.
    unreceived: AtomicUsize,
    unreceived_words: AtomicUsize,
}

impl<G> Pool<G> {
    pub(crate) fn new(arena: &'static [AtomicU64], sizes: Sizes) -> Self {
        let (small, large) = arena.split_at(sizes.small_share);
        let large_chunks = large.len() / sizes.large_chunk;
        let opened_slots = large_chunks + sizes.small_backlog;
        Self {
            small: Stock::new(small, sizes.small_chunk, sizes.small_backlog),
            large: Stock::new(large, sizes.large_chunk, large_chunks),
            extra_chunks: AtomicUsize::new(0),
            live_streams: AtomicUsize::new(0),
            opened: bounded(opened_slots),
            opened_slots,
            unreceived: AtomicUsize::new(0),
            unreceived_words: AtomicUsize::new(0),
        }
    }

    /// Takes a chunk for `stream` and announces it, with `identity` if that is still unsent.
    pub(super) fn open(&self, stream: u64, large: bool, identity: &mut Option<G>) -> Option<Chunk> {
        claim(&self.unreceived, self.opened_slots)?;
        let small = || self.small.take().or_else(|| self.extra_chunk());
        let chunk = match large {
            true => self.large.take().or_else(small),
            false => small().or_else(|| self.large.take()),
        };
        let Some(chunk) = chunk else {
            self.unreceived.fetch_sub(1, Relaxed);
            return None;
        };
        chunk.reset();
        self.unreceived_words.fetch_add(chunk.end(), Relaxed);
        self.opened.0.try_send(Opened { stream, identity: identity.take(), chunk }).ok()?;
        Some(chunk)
    }

    fn extra_chunk(&self) -> Option<Chunk> {
        claim(&self.extra_chunks, self.live_streams.load(Relaxed) * EXTRA_PER_THREAD)?;
        Some(Chunk(Vec::leak((0..self.small.chunk_words).map(|_| AtomicU64::new(0)).collect())))
    }

    /// Whether so much has been opened that the writer should not sleep on.
    pub(crate) fn is_filling(&self) -> bool {
        self.unreceived.load(Relaxed) * 4 > self.opened_slots
            || self.unreceived_words.load(Relaxed) * 6 > self.available_words()
    }

    /// Words that threads can take without the writer's help.
    pub(crate) fn available_words(&self) -> usize {
        self.small.available_words() + self.large.available_words()
    }

    pub(super) fn receive(&self) -> Option<Opened<G>> {
        let opened = self.opened.1.try_recv().ok()?;
        self.unreceived_words.fetch_sub(opened.chunk.end(), Relaxed);
        self.unreceived.fetch_sub(1, Release);
        Some(opened)
    }

    /// Offers a sealed and fully read chunk for reuse. False if its channel is full.
    pub(super) fn put(&self, chunk: Chunk) -> bool {
        let small = chunk.end() == self.small.chunk_words;
        if small { self.small.put(chunk) } else { self.large.put(chunk) }
    }
}
