//! The chunks that threads can take, and the channel that announces them.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::chunk::Chunk;
use super::stock::{Stock, StockSize, claim};
use super::sync::{AtomicBool, AtomicU64, AtomicUsize, Receiver, Sender, bounded};

/// Small chunks beyond the stock that each live thread entitles the pool to, so that idle threads
/// cannot use up the stock. A thread holds up to three: the one that it fills, and room for the
/// ends of 128 open scopes. With fewer, `block` could wait for ever on an idle writer.
const EXTRA_PER_THREAD: usize = 3;

/// The size of a [`Pool`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    pub(crate) small: StockSize,
    pub(crate) large: StockSize,
    /// How many small chunks can wait in a channel. Channels are written to when they are made,
    /// so this is kept modest for the sake of the first scope.
    pub(crate) small_backlog: usize,
}

/// A chunk that a thread has begun to use. A stream's first says which thread that is.
pub(crate) struct Opened<G> {
    pub(crate) stream: u64,
    pub(crate) identity: Option<G>,
    pub(super) chunk: Chunk,
}

/// Shared by all threads and the writer. No call waits for another thread.
pub(crate) struct Pool<G> {
    small: Stock,
    large: Stock,
    extra_chunks: AtomicUsize,
    /// False while all chunks have to lie in the stocks.
    may_add_extras: AtomicBool,
    pub(super) live_streams: AtomicUsize,
    opened: (Sender<Opened<G>>, Receiver<Opened<G>>),
    opened_slots: usize,
    /// Slots of `opened` in use or promised, so that a send never fails or spins.
    unreceived: AtomicUsize,
    /// The words of the chunks in `opened`. It only guides decisions.
    unreceived_words: AtomicUsize,
    /// Threads that are inside [`Self::open`].
    opening: AtomicUsize,
}

impl<G> Pool<G> {
    pub(crate) fn new(sizes: Sizes) -> Self {
        debug_assert!(sizes.small.chunk_words < sizes.large.chunk_words);
        let opened_slots = sizes.large.chunks() + sizes.small_backlog;
        Self {
            small: Stock::new(sizes.small, sizes.small_backlog),
            large: Stock::new(sizes.large, sizes.large.chunks()),
            extra_chunks: AtomicUsize::new(0),
            may_add_extras: AtomicBool::new(sizes.small.given.is_none()),
            live_streams: AtomicUsize::new(0),
            opened: bounded(opened_slots),
            opened_slots,
            unreceived: AtomicUsize::new(0),
            unreceived_words: AtomicUsize::new(0),
            opening: AtomicUsize::new(0),
        }
    }

    /// Takes a chunk for `stream` and announces it, with `identity` if that is still unsent.
    pub(super) fn open(
        &self,
        stream: u64,
        place: u32,
        large: bool,
        identity: &mut Option<G>,
    ) -> Option<Chunk> {
        // Acquire pairs with `receive`: the slot that was counted as free has been emptied.
        claim(&self.unreceived, self.opened_slots)?;
        self.opening.fetch_add(1, Acquire);
        let chunk = self.fill_slot(stream, place, large, identity);
        self.opening.fetch_sub(1, Release);
        chunk
    }

    /// The rest of [`Self::open`], once a slot of the channel is promised.
    fn fill_slot(
        &self,
        stream: u64,
        place: u32,
        large: bool,
        identity: &mut Option<G>,
    ) -> Option<Chunk> {
        let small = || self.small.take().or_else(|| self.extra_chunk());
        let chunk = match large {
            true => self.large.take().or_else(small),
            false => small().or_else(|| self.large.take()),
        };
        let Some(chunk) = chunk else {
            self.unreceived.fetch_sub(1, Relaxed);
            return None;
        };
        chunk.reset(stream, place);
        self.unreceived_words.fetch_add(chunk.end(), Relaxed);
        let sent = self.opened.0.try_send(Opened { stream, identity: identity.take(), chunk });
        debug_assert!(sent.is_ok());
        sent.is_ok().then_some(chunk)
    }

    /// Lets a pool over given memory take chunks from the heap too.
    pub(crate) fn allow_extras(&self) {
        self.may_add_extras.store(true, Relaxed);
    }

    fn extra_chunk(&self) -> Option<Chunk> {
        self.may_add_extras.load(Relaxed).then_some(())?;
        claim(&self.extra_chunks, self.live_streams.load(Relaxed) * EXTRA_PER_THREAD)?;
        Some(Chunk(Vec::leak((0..self.small.chunk_words()).map(|_| AtomicU64::new(0)).collect())))
    }

    /// Whether a thread is in the middle of using a channel. Exact once all others are dead.
    pub(crate) fn is_opening(&self) -> bool {
        self.opening.load(Acquire) > 0
    }

    pub(super) fn stocks(&self) -> [&Stock; 2] {
        [&self.large, &self.small]
    }

    /// All the memory that has been taken from the system.
    pub(crate) fn reserved(&self) -> impl Iterator<Item = &'static [AtomicU64]> {
        self.stocks().into_iter().flat_map(|stock| (0..).map_while(|index| stock.step(index)))
    }

    /// Whether the writer should wake up, to read what has been opened or to add memory.
    pub(crate) fn is_filling(&self) -> bool {
        self.unreceived.load(Relaxed) * 4 > self.opened_slots
            || self.unreceived_words.load(Relaxed) * 6 > self.available_words()
            || self.stocks().iter().any(|stock| stock.is_short() && !stock.was_refused())
    }

    /// Words that threads can take before the writer has given any back.
    pub(crate) fn available_words(&self) -> usize {
        self.small.available_words() + self.large.available_words()
    }

    /// Whether the writer has received every chunk and can give none back.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.available_words() == 0 && self.unreceived.load(Relaxed) == 0
    }

    /// Words that threads can take while the writer stands still. The channel limits those too.
    pub(super) fn words_without_writer(&self) -> usize {
        let slots = self.opened_slots.saturating_sub(self.unreceived.load(Relaxed));
        self.large.available_words()
            + self.small.available_words().min(slots * self.small.chunk_words())
    }

    pub(super) fn unreceived_words(&self) -> usize {
        self.unreceived_words.load(Relaxed)
    }

    pub(super) fn receive(&self) -> Option<Opened<G>> {
        let opened = self.opened.1.try_recv().ok()?;
        self.unreceived_words.fetch_sub(opened.chunk.end(), Relaxed);
        self.unreceived.fetch_sub(1, Release);
        Some(opened)
    }

    /// Offers a sealed and fully read chunk for reuse. False if its channel is full.
    pub(super) fn put(&self, chunk: Chunk) -> bool {
        let small = chunk.end() == self.small.chunk_words();
        if small { self.small.put(chunk) } else { self.large.put(chunk) }
    }
}
