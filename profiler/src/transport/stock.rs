//! The chunks of one size, and how their memory is taken from the system.
//!
//! Memory comes in steps. The first is reserved at the start, and the writer adds the others well
//! ahead of need. If it gets no turn in time, a thread reserves the next step itself rather than
//! lose scopes, unless [`memory::may_reserve_while_recording`] forbids that.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::chunk::Chunk;
use super::memory;
use super::sync::{AtomicBool, AtomicU64, AtomicUsize, OnceBox, Receiver, Sender, bounded};

/// The writer keeps this many times as many chunks reserved as have ever been used.
const HEADROOM: usize = 3;

/// Adds 1 to `counter` if it is below `limit`, and returns what it was.
pub(super) fn claim(counter: &AtomicUsize, limit: usize) -> Option<usize> {
    counter.fetch_update(Acquire, Relaxed, |n| (n < limit).then_some(n + 1)).ok()
}

/// The size of a [`Stock`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct StockSize {
    pub(crate) chunk_words: usize,
    pub(crate) chunks_per_step: usize,
    pub(crate) steps: usize,
    /// The words of the only step, if they are not to come from the system.
    pub(crate) given: Option<&'static [AtomicU64]>,
}

impl StockSize {
    pub(super) fn words(self) -> usize {
        self.chunks() * self.chunk_words
    }

    pub(super) fn chunks(self) -> usize {
        self.chunks_per_step * self.steps
    }
}

pub(super) struct Stock {
    size: StockSize,
    /// Filled from the front, without gaps. Setting one publishes its zeroed words.
    steps: Box<[OnceBox<&'static [AtomicU64]>]>,
    /// Steps that are set or being reserved; at most `steps.len()`.
    claimed_steps: AtomicUsize,
    /// Steps that are set. It can lag, so it only guides decisions and guards no memory.
    ready_steps: AtomicUsize,
    /// Set from a refusal until the next new step. Meanwhile only the writer tries, so that a
    /// thread does not make system calls for every scope that it drops.
    refused: AtomicBool,
    /// Chunks cut from the steps. The rest of those has never been written to.
    carved: AtomicUsize,
    free: (Sender<Chunk>, Receiver<Chunk>),
    /// Counts a chunk only after it is wholly in `free`. A bare `try_recv` would spin on one that
    /// the writer was preempted while sending.
    free_count: AtomicUsize,
}

impl Stock {
    pub(super) fn new(size: StockSize, free_slots: usize) -> Self {
        let stock = Self {
            size,
            steps: (0..size.steps).map(|_| OnceBox::new()).collect(),
            claimed_steps: AtomicUsize::new(0),
            ready_steps: AtomicUsize::new(0),
            refused: AtomicBool::new(false),
            carved: AtomicUsize::new(0),
            free: bounded(free_slots.max(1)),
            free_count: AtomicUsize::new(0),
        };
        stock.add_step();
        stock
    }

    pub(super) fn chunk_words(&self) -> usize {
        self.size.chunk_words
    }

    pub(super) fn take(&self) -> Option<Chunk> {
        // Acquire pairs with `put`: the chunk that was counted is there to be received.
        if self.free_count.fetch_update(Acquire, Relaxed, |n| n.checked_sub(1)).is_ok() {
            let chunk = self.free.1.try_recv().ok();
            debug_assert!(chunk.is_some());
            return chunk;
        }
        self.carve().or_else(|| self.add_step_while_recording().then(|| self.carve())?)
    }

    fn carve(&self) -> Option<Chunk> {
        let StockSize { chunk_words, chunks_per_step, .. } = self.size;
        let step_of = |index: usize| self.step(index / chunks_per_step);
        // Relaxed is enough to share out indices, and `step` orders the memory behind them.
        let next = |index| step_of(index).map(|_| index + 1);
        let index = self.carved.fetch_update(Relaxed, Relaxed, next).ok()?;
        Some(Chunk(&step_of(index)?[index % chunks_per_step * chunk_words..][..chunk_words]))
    }

    fn add_step_while_recording(&self) -> bool {
        if self.refused.load(Relaxed) || self.claimed_steps.load(Relaxed) == self.steps.len() {
            return false;
        }
        if !memory::may_reserve_while_recording() {
            self.refused.store(true, Relaxed);
            return false;
        }
        self.add_step()
    }

    /// False if there is no step left, or the system refuses it. Any number of threads may call
    /// this at once, and none waits for another.
    pub(super) fn add_step(&self) -> bool {
        if claim(&self.claimed_steps, self.steps.len()).is_none() {
            return false;
        }
        let StockSize { chunk_words, chunks_per_step, given, .. } = self.size;
        let reserved = given.or_else(|| memory::reserve_words(chunk_words * chunks_per_step));
        self.refused.store(reserved.is_none(), Relaxed);
        let Some(words) = reserved else {
            self.claimed_steps.fetch_sub(1, Relaxed);
            return false;
        };
        // The first empty place, not that of the claim: an earlier claimant may be preempted.
        let mut empty = self.steps.iter().filter(|step| step.get().is_none());
        let is_placed = empty.any(|step| step.set(Box::new(words)).is_ok());
        debug_assert!(is_placed, "there is a place for every claim");
        self.ready_steps.fetch_add(1, Relaxed);
        true
    }

    /// The words of a step that has been reserved.
    pub(super) fn step(&self, index: usize) -> Option<&'static [AtomicU64]> {
        self.steps.get(index)?.get().copied()
    }

    fn ready_chunks(&self) -> usize {
        self.ready_steps.load(Relaxed) * self.size.chunks_per_step
    }

    /// Whether the writer should add a step.
    pub(super) fn is_short(&self) -> bool {
        let ready = self.ready_chunks();
        ready < self.size.chunks() && ready < (self.carved.load(Relaxed) * HEADROOM).max(1)
    }

    pub(super) fn was_refused(&self) -> bool {
        self.refused.load(Relaxed)
    }

    /// False if the channel of free chunks is full.
    pub(super) fn put(&self, chunk: Chunk) -> bool {
        // The channel orders the writer's reads of the chunk before its next user's writes.
        let sent = self.free.0.try_send(chunk).is_ok();
        self.free_count.fetch_add(sent.into(), Release);
        sent
    }

    /// Words that are free or unused, with those of the steps that can still be added.
    pub(super) fn available_words(&self) -> usize {
        let chunks = if self.was_refused() { self.ready_chunks() } else { self.size.chunks() };
        let unused = chunks.saturating_sub(self.carved.load(Relaxed));
        (unused + self.free_count.load(Relaxed)) * self.size.chunk_words
    }
}
