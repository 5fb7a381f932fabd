//! The writer's end of the transport.

use std::collections::VecDeque;

use super::chunk::{Chunk, FIRST, Seal, Words};
use super::memory;
use super::pool::{Opened, Pool};
use super::size_class::SizeClass;

/// After the system has refused more memory, the writer waits for this many calls of
/// [`Growth::keep_ahead`] before it asks again.
const CALLS_SKIPPED_AFTER_REFUSAL: u32 = 64;

/// What the writer remembers in order to grow one [`SizeClass`].
#[derive(Default)]
struct Growth {
    /// How many steps have been passed to [`memory::fault_in_if_locked`].
    prepared_steps: usize,
    /// How many calls are left before the system is asked again.
    calls_to_skip: u32,
}

impl Growth {
    /// Reserves memory before threads need it, so that they do not have to reserve it themselves.
    fn keep_ahead(&mut self, class: &SizeClass) {
        self.calls_to_skip = self.calls_to_skip.saturating_sub(1);
        while self.calls_to_skip == 0 && class.is_short() {
            if !class.add_step() {
                self.calls_to_skip = CALLS_SKIPPED_AFTER_REFUSAL;
            }
        }
        while let Some(words) = class.step(self.prepared_steps) {
            memory::fault_in_if_locked(words);
            self.prepared_steps += 1;
        }
    }
}

/// Receives chunks, gives them back, and grows the pool ahead of need.
pub(crate) struct Consumer<Identity: 'static> {
    pool: &'static Pool<Identity>,
    /// Chunks that have been read, and did not fit in the pool's channel of free chunks.
    surplus: Vec<Chunk>,
    /// One entry for each of the pool's size classes.
    growth: [Growth; 2],
    /// With a flight recorder, the first checkpoint at which the log will hold the events that are
    /// being read now. `None` without one.
    next_checkpoint: Option<u64>,
    /// Chunks that have been read but may not be reused yet, because a recovery would replay them.
    /// They are in the order of their checkpoints.
    held: VecDeque<HeldChunk>,
    /// The words of the held chunks whose checkpoint is `next_checkpoint`.
    words_since_checkpoint: usize,
}

struct HeldChunk {
    chunk: Chunk,
    /// The first checkpoint at which the log holds all events of the chunk.
    checkpoint: u64,
}

impl<Identity> Consumer<Identity> {
    pub(crate) fn new(pool: &'static Pool<Identity>) -> Self {
        let (surplus, growth, held) = Default::default();
        Self { pool, surplus, growth, next_checkpoint: None, held, words_since_checkpoint: 0 }
    }

    /// The next chunk that a thread has opened. When there is none, the pool grows if it needs to.
    pub(crate) fn receive(&mut self) -> Option<Opened<Identity>> {
        while self.surplus.last().is_some_and(|&chunk| self.pool.put(chunk)) {
            self.surplus.pop();
        }
        let opened = self.pool.receive();
        if opened.is_none() {
            for (growth, class) in self.growth.iter_mut().zip(self.pool.classes()) {
                growth.keep_ahead(class);
            }
        }
        opened
    }

    /// Keeps the chunks that are read from now on out of the pool, until `checkpoint` is released.
    /// With `None`, they go back to the pool at once.
    pub(crate) fn hold_back_for(&mut self, checkpoint: Option<u64>) {
        (self.next_checkpoint, self.words_since_checkpoint) = (checkpoint, 0);
    }

    /// Gives back to the pool the chunks that were held for `checkpoint` or an earlier one.
    pub(crate) fn release_up_to(&mut self, checkpoint: u64) {
        while let Some(&HeldChunk { chunk, .. }) =
            self.held.front().filter(|held| held.checkpoint <= checkpoint)
        {
            self.held.pop_front();
            chunk.erase();
            self.give_back(chunk);
        }
    }

    pub(crate) fn holds_chunks(&self) -> bool {
        !self.held.is_empty()
    }

    /// The words of the chunks that have been held back since the last [`Self::hold_back_for`].
    pub(crate) fn words_since_checkpoint(&self) -> usize {
        self.words_since_checkpoint
    }

    /// Takes a chunk that has been read to its end.
    fn recycle(&mut self, chunk: Chunk) {
        let Some(checkpoint) = self.next_checkpoint else { return self.give_back(chunk) };
        chunk.note_logged_by(checkpoint);
        debug_assert!(self.held.back().is_none_or(|last| last.checkpoint <= checkpoint));
        self.held.push_back(HeldChunk { chunk, checkpoint });
        self.words_since_checkpoint += chunk.end();
    }

    fn give_back(&mut self, chunk: Chunk) {
        if !self.pool.put(chunk) {
            self.surplus.push(chunk);
        }
    }
}

/// A chunk in an [`Inbox`]. `read` never exceeds `published`.
struct Queued {
    chunk: Chunk,
    /// The index of the next word to read.
    read: u32,
    /// The chunk's length and seal as of the last [`Inbox::note_published`].
    published: u32,
    seal: Seal,
}

/// Tells with one load whether a thread has published anything since its [`Inbox`] was read to the end.
#[derive(Clone, Copy)]
pub(crate) struct Bookmark(Chunk, u32);

impl Bookmark {
    #[inline]
    pub(crate) fn is_at_end(self) -> bool {
        self.0.published() == (self.1, Seal::Open)
    }
}

/// The chunks of one stream that the writer has not read to their end, oldest first.
#[derive(Default)]
pub(crate) struct Inbox {
    queue: VecDeque<Queued>,
    /// How many chunks have left the queue, which is the sequence number of the first in it. The
    /// count wraps.
    read_chunks: u32,
    /// Set once the stream's last chunk has left the queue. No chunk arrives after that.
    finished: bool,
}

impl Inbox {
    /// Queues a chunk, and returns how many words it can hold.
    pub(crate) fn push<Identity>(&mut self, Opened { chunk, .. }: Opened<Identity>) -> usize {
        debug_assert!(!self.finished);
        self.queue.push_back(Queued { chunk, read: FIRST, published: FIRST, seal: Seal::Open });
        chunk.end()
    }

    /// Notes how far the thread has published, and returns how many words are unread.
    ///
    /// [`Self::read`] stops at that point, so a thread that never stops recording cannot keep the
    /// writer from the other threads.
    pub(crate) fn note_published(&mut self) -> usize {
        let mut unread = 0;
        for queued in &mut self.queue {
            let (published, seal) = queued.chunk.published();
            // The index can go back. If a signal handler calls `exit` while its thread is publishing
            // an event, the chunk is sealed without that event, which may have been read already.
            (queued.published, queued.seal) = (published.max(queued.read), seal);
            unread += (queued.published - queued.read) as usize;
            if queued.seal == Seal::Open {
                break;
            }
        }
        unread
    }

    /// Whether [`Self::read`] has words to read, or a sealed chunk to give back.
    pub(crate) fn is_ready(&self) -> bool {
        self.queue.front().is_some_and(|next| next.read < next.published || next.seal != Seal::Open)
    }

    /// Where reading has got to. It holds until the next [`Self::read`].
    pub(crate) fn bookmark(&self) -> Option<Bookmark> {
        self.queue.front().map(|next| Bookmark(next.chunk, next.read))
    }

    /// The sequence number of the chunk that is read next.
    pub(crate) fn next_chunk(&self) -> u32 {
        self.read_chunks
    }

    /// The index of the next word to read in that chunk.
    pub(crate) fn next_word(&self) -> u32 {
        self.queue.front().map_or(FIRST, |next| next.read)
    }

    /// Whether the stream has ended and all of it has been read.
    pub(crate) fn is_finished(&self) -> bool {
        self.finished
    }

    /// Passes the oldest chunk's unread words to `take`, which returns how many of them it has
    /// used. Returns that number too. The next call offers the remaining words again.
    pub(crate) fn read<Identity>(
        &mut self,
        consumer: &mut Consumer<Identity>,
        take: impl FnOnce(Words) -> usize,
    ) -> usize {
        let Some(next) = self.queue.front_mut() else { return 0 };
        let taken = take(next.chunk.words(next.read, next.published));
        next.read += taken as u32;
        debug_assert!(next.read <= next.published);
        if next.read == next.published && next.seal != Seal::Open {
            self.finished = next.seal == Seal::Last;
            consumer.recycle(next.chunk);
            self.queue.pop_front();
            self.read_chunks = self.read_chunks.wrapping_add(1);
            self.queue.shrink_to(self.queue.len() * 2 + 4);
        }
        taken
    }
}
