//! The chunks that threads can take, and the channel that announces them.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::chunk::Chunk;
use super::size_class::{ClassSize, SizeClass, claim};
use super::sync::{AtomicBool, AtomicU64, AtomicUsize, Receiver, Sender, bounded};

/// For each live thread, the pool may take this many small chunks from the heap, so that idle
/// threads cannot use up the buffer.
///
/// A thread can hold three chunks: the one that it fills, and two more as room for the ends of 128
/// open scopes. With fewer, `PROFILER_OVERFLOW=block` could wait for ever for a writer that has
/// nothing to give back. A flight recorder's small chunks are half as long, so then it is twice this.
const EXTRA_PER_THREAD: usize = 3;

/// The size of a [`Pool`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    pub(crate) small: ClassSize,
    pub(crate) large: ClassSize,
    /// How many small chunks can wait in a channel. Making a channel writes to all of its slots, so
    /// a larger number would slow the first scope down.
    pub(crate) small_backlog: usize,
}

/// Announces a chunk that a thread has begun to use.
pub(crate) struct Opened<Identity> {
    pub(crate) stream: u64,
    /// Which thread the stream belongs to. Only a stream's first chunk carries this.
    pub(crate) identity: Option<Identity>,
    pub(super) chunk: Chunk,
}

/// The chunks of a run, shared by all threads and the writer. No method waits for another thread.
pub(crate) struct Pool<Identity> {
    small: SizeClass,
    large: SizeClass,
    /// How many chunks have been taken from the heap. See [`EXTRA_PER_THREAD`].
    extra_chunks: AtomicUsize,
    extra_per_thread: usize,
    /// False while a flight recorder is in use, because a chunk on the heap would not outlive the
    /// process.
    may_add_extras: AtomicBool,
    pub(super) live_streams: AtomicUsize,
    /// The channel that announces opened chunks, and how many it can hold.
    opened_sender: Sender<Opened<Identity>>,
    opened_receiver: Receiver<Opened<Identity>>,
    opened_slots: usize,
    /// The channel's slots that are in use or reserved; at most `opened_slots`. A thread reserves a
    /// slot before it sends, so a send never fails or spins.
    unreceived: AtomicUsize,
    /// The words of the chunks in the channel. It may be stale, so it only serves as a hint.
    unreceived_words: AtomicUsize,
    /// Threads that are inside [`Self::open`].
    opening: AtomicUsize,
}

impl<Identity> Pool<Identity> {
    pub(crate) fn new(sizes: Sizes) -> Self {
        debug_assert!(sizes.small.chunk_words < sizes.large.chunk_words);
        let opened_slots = sizes.large.chunks() + sizes.small_backlog;
        let (opened_sender, opened_receiver) = bounded(opened_slots);
        Self {
            small: SizeClass::new(sizes.small, sizes.small_backlog),
            large: SizeClass::new(sizes.large, sizes.large.chunks()),
            extra_chunks: AtomicUsize::new(0),
            extra_per_thread: EXTRA_PER_THREAD << u32::from(sizes.small.given.is_some()),
            may_add_extras: AtomicBool::new(sizes.small.given.is_none()),
            live_streams: AtomicUsize::new(0),
            opened_sender,
            opened_receiver,
            opened_slots,
            unreceived: AtomicUsize::new(0),
            unreceived_words: AtomicUsize::new(0),
            opening: AtomicUsize::new(0),
        }
    }

    /// Takes a chunk for `stream` and announces it to the writer, with `identity` if that has not
    /// been sent yet. `large` says which size is preferred.
    pub(super) fn open(
        &self,
        stream: u64,
        sequence: u32,
        large: bool,
        identity: &mut Option<Identity>,
    ) -> Option<Chunk> {
        // `claim` loads with Acquire, which pairs with `receive`: a slot that is counted as free
        // has been emptied.
        claim(&self.unreceived, self.opened_slots)?;
        self.opening.fetch_add(1, Acquire);
        let chunk = self.fill_slot(stream, sequence, large, identity);
        self.opening.fetch_sub(1, Release);
        chunk
    }

    /// The part of [`Self::open`] that runs once a slot of the channel is reserved.
    fn fill_slot(
        &self,
        stream: u64,
        sequence: u32,
        large: bool,
        identity: &mut Option<Identity>,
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
        chunk.reset(stream, sequence);
        self.unreceived_words.fetch_add(chunk.end(), Relaxed);
        let sent = self.opened_sender.try_send(Opened { stream, identity: identity.take(), chunk });
        debug_assert!(sent.is_ok(), "a slot was reserved");
        sent.is_ok().then_some(chunk)
    }

    /// Lets the pool take chunks from the heap too, once the flight recorder has been given up.
    pub(crate) fn allow_extras(&self) {
        self.may_add_extras.store(true, Relaxed);
    }

    fn extra_chunk(&self) -> Option<Chunk> {
        if !self.may_add_extras.load(Relaxed) {
            return None;
        }
        claim(&self.extra_chunks, self.live_streams.load(Relaxed) * self.extra_per_thread)?;
        Some(Chunk(Vec::leak((0..self.small.chunk_words()).map(|_| AtomicU64::new(0)).collect())))
    }

    /// Whether a thread is in the middle of using a channel. The answer is reliable only once all
    /// other threads have been killed.
    pub(crate) fn is_opening(&self) -> bool {
        self.opening.load(Acquire) > 0
    }

    pub(super) fn classes(&self) -> [&SizeClass; 2] {
        [&self.large, &self.small]
    }

    /// All the memory that has been taken from the system.
    pub(crate) fn reserved(&self) -> impl Iterator<Item = &'static [AtomicU64]> {
        self.classes().into_iter().flat_map(|class| (0..).map_while(|index| class.step(index)))
    }

    /// Whether the writer should wake up, to read what has been opened or to add memory.
    pub(crate) fn is_filling(&self) -> bool {
        self.unreceived.load(Relaxed) * 4 > self.opened_slots
            || self.unreceived_words.load(Relaxed) * 6 > self.available_words()
            || self.classes().iter().any(|class| class.is_short() && !class.was_refused())
    }

    /// Words that threads can take before the writer has given any back.
    pub(crate) fn available_words(&self) -> usize {
        self.small.available_words() + self.large.available_words()
    }

    /// Whether no chunk is free, and none is waiting for the writer to receive it.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.available_words() == 0 && self.unreceived.load(Relaxed) == 0
    }

    /// Words that threads can take while the writer does not run. Each chunk also needs a slot in
    /// the channel, which can be the tighter limit for small chunks.
    pub(super) fn words_without_writer(&self) -> usize {
        let slots = self.opened_slots.saturating_sub(self.unreceived.load(Relaxed));
        self.large.available_words()
            + self.small.available_words().min(slots * self.small.chunk_words())
    }

    pub(super) fn unreceived_words(&self) -> usize {
        self.unreceived_words.load(Relaxed)
    }

    pub(super) fn receive(&self) -> Option<Opened<Identity>> {
        let opened = self.opened_receiver.try_recv().ok()?;
        self.unreceived_words.fetch_sub(opened.chunk.end(), Relaxed);
        let unreceived = self.unreceived.fetch_sub(1, Release);
        debug_assert!((1..=self.opened_slots).contains(&unreceived));
        Some(opened)
    }

    /// Offers a sealed and fully read chunk for reuse. Returns false if the channel of free chunks
    /// is full.
    pub(super) fn put(&self, chunk: Chunk) -> bool {
        let small = chunk.end() == self.small.chunk_words();
        if small { self.small.put(chunk) } else { self.large.put(chunk) }
    }
}
