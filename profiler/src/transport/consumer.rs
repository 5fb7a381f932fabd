//! The writer's end of the transport.

use std::collections::VecDeque;

use super::chunk::{Chunk, FIRST, Seal, Words};
use super::memory;
use super::pool::{Opened, Pool};
use super::stock::Stock;

/// After the system has refused a step, the writer lets this many chances to try again go by.
const CHANCES_SKIPPED_AFTER_REFUSAL: u32 = 64;

/// The writer's part in the growth of one [`Stock`].
#[derive(Default)]
struct Growth {
    /// The steps that have been through [`memory::fault_in_if_locked`].
    prepared_steps: usize,
    chances_to_skip: u32,
}

impl Growth {
    fn keep_ahead(&mut self, stock: &Stock) {
        self.chances_to_skip = self.chances_to_skip.saturating_sub(1);
        while self.chances_to_skip == 0 && stock.is_short() {
            if !stock.add_step() {
                self.chances_to_skip = CHANCES_SKIPPED_AFTER_REFUSAL;
            }
        }
        while let Some(words) = stock.step(self.prepared_steps) {
            memory::fault_in_if_locked(words);
            self.prepared_steps += 1;
        }
    }
}

/// Receives chunks, gives them back, and grows the pool ahead of need.
pub(crate) struct Consumer<G: 'static> {
    pool: &'static Pool<G>,
    /// Read chunks for which the pool's channel had no slot.
    surplus: Vec<Chunk>,
    growth: [Growth; 2],
    /// With a flight recorder: the checkpoint that will cover the chunks that are read now.
    next_checkpoint: Option<u64>,
    /// Read chunks that a recovery would need, oldest first, each with its checkpoint.
    held: VecDeque<(Chunk, u64)>,
    /// The words of those that wait for `next_checkpoint`.
    uncovered_words: usize,
}

impl<G> Consumer<G> {
    pub(crate) fn new(pool: &'static Pool<G>) -> Self {
        let (surplus, growth, held) = Default::default();
        Self { pool, surplus, growth, next_checkpoint: None, held, uncovered_words: 0 }
    }

    /// The next chunk that a thread has opened. When there is none, the pool grows if it needs to.
    pub(crate) fn receive(&mut self) -> Option<Opened<G>> {
        while self.surplus.last().is_some_and(|&chunk| self.pool.put(chunk)) {
            self.surplus.pop();
        }
        let opened = self.pool.receive();
        if opened.is_none() {
            for (growth, stock) in self.growth.iter_mut().zip(self.pool.stocks()) {
                growth.keep_ahead(stock);
            }
        }
        opened
    }

    /// From now on, keeps read chunks from being used again until `checkpoint` is released.
    pub(crate) fn hold_back_for(&mut self, checkpoint: Option<u64>) {
        (self.next_checkpoint, self.uncovered_words) = (checkpoint, 0);
    }

    pub(crate) fn release_up_to(&mut self, checkpoint: u64) {
        while let Some(&(chunk, _)) = self.held.front().filter(|held| held.1 <= checkpoint) {
            self.held.pop_front();
            chunk.erase();
            self.give_back(chunk);
        }
    }

    pub(crate) fn holds_chunks(&self) -> bool {
        !self.held.is_empty()
    }

    /// The words of the chunks that have been held back since [`Self::hold_back_for`].
    pub(crate) fn uncovered_words(&self) -> usize {
        self.uncovered_words
    }

    fn recycle(&mut self, chunk: Chunk) {
        let Some(checkpoint) = self.next_checkpoint else { return self.give_back(chunk) };
        chunk.cover(checkpoint);
        self.held.push_back((chunk, checkpoint));
        self.uncovered_words += chunk.end();
    }

    fn give_back(&mut self, chunk: Chunk) {
        if !self.pool.put(chunk) {
            self.surplus.push(chunk);
        }
    }
}

struct Queued {
    chunk: Chunk,
    read: u32,
    published: u32,
    seal: Seal,
}

/// One stream's chunks, oldest first.
#[derive(Default)]
pub(crate) struct Inbox {
    queue: VecDeque<Queued>,
    /// How many chunks have left the queue. The count wraps.
    read_chunks: u32,
    finished: bool,
}

impl Inbox {
    /// Queues a chunk, and returns how many words it can hold.
    pub(crate) fn push<G>(&mut self, Opened { chunk, .. }: Opened<G>) -> usize {
        self.queue.push_back(Queued { chunk, read: FIRST, published: FIRST, seal: Seal::Open });
        chunk.end()
    }

    /// Notes how far the thread has got, and returns how many words are unread.
    ///
    /// [`Self::read`] stops there, so a thread that keeps recording cannot keep the writer.
    pub(crate) fn look(&mut self) -> usize {
        let mut unread = 0;
        for queued in &mut self.queue {
            (queued.published, queued.seal) = queued.chunk.published();
            unread += (queued.published - queued.read) as usize;
            if queued.seal == Seal::Open {
                break;
            }
        }
        unread
    }

    /// Whether [`Self::read`] has something to do.
    pub(crate) fn is_ready(&self) -> bool {
        self.queue.front().is_some_and(|next| next.read < next.published || next.seal != Seal::Open)
    }

    /// The place of the chunk that is read next, and the index of the next word in it.
    pub(crate) fn next_place(&self) -> (u32, u32) {
        (self.read_chunks, self.queue.front().map_or(FIRST, |next| next.read))
    }

    /// Whether the stream has ended and all of it has been read.
    pub(crate) fn is_finished(&self) -> bool {
        self.finished
    }

    /// Passes the oldest chunk's unread words to `take`, which says how many it took, and returns
    /// that. The rest are offered again by the next call.
    pub(crate) fn read<G>(
        &mut self,
        consumer: &mut Consumer<G>,
        take: impl FnOnce(Words) -> usize,
    ) -> usize {
        let Some(next) = self.queue.front_mut() else { return 0 };
        let taken = take(next.chunk.words(next.read, next.published));
        next.read += taken as u32;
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
