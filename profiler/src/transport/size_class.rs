//! A size class: the pool's chunks of one size, and how their memory is taken from the system.
//!
//! Memory is reserved in equal blocks, called *steps*. The first is reserved at the start, and the
//! writer adds the others well before they are needed. If the writer is late, a thread reserves the
//! next step itself rather than lose scopes, unless [`memory::may_reserve_while_recording`] forbids
//! that.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::chunk::Chunk;
use super::memory;
use super::sync::{AtomicBool, AtomicU64, AtomicUsize, Receiver, Sender, bounded};

/// The writer keeps this many times as many chunks reserved as have ever been used.
const HEADROOM: usize = 3;

/// Adds 1 to `counter` if it is below `limit`, and returns its previous value.
pub(super) fn claim(counter: &AtomicUsize, limit: usize) -> Option<usize> {
    counter.fetch_update(Acquire, Relaxed, |n| (n < limit).then_some(n + 1)).ok()
}

/// The dimensions of a [`SizeClass`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClassSize {
    pub(crate) chunk_words: usize,
    pub(crate) chunks_per_step: usize,
    pub(crate) steps: usize,
    /// Memory to use in place of the system's: a part of the flight recorder. There is then only
    /// one step.
    pub(crate) given: Option<&'static [AtomicU64]>,
}

impl ClassSize {
    pub(super) fn words(self) -> usize {
        self.chunks() * self.chunk_words
    }

    pub(super) fn chunks(self) -> usize {
        self.chunks_per_step * self.steps
    }
}

pub(super) struct SizeClass {
    size: ClassSize,
    /// The blocks that the system has given. Each is set by the one thread that drew its index from
    /// `ready_steps`, so nobody waits for it.
    blocks: Box<[OnceLock<&'static [AtomicU64]>]>,
    /// For each step, 1 plus the index of its block, or 0. Entries are set from the front, without
    /// gaps. Setting one makes its zeroed words visible to other threads.
    steps: Box<[AtomicUsize]>,
    /// Steps that are set or being reserved; at most `steps.len()`.
    claimed_steps: AtomicUsize,
    /// How many steps are set, or are just being set. It guards no memory.
    ready_steps: AtomicUsize,
    /// Set when a step was refused, until the next step is added. Meanwhile only the writer asks
    /// for memory, so that a thread does not make system calls for every scope that it drops.
    refused: AtomicBool,
    /// How many chunks have been cut from the steps. The memory after them has never been touched.
    carved: AtomicUsize,
    /// The channel of chunks that the writer has given back.
    free_sender: Sender<Chunk>,
    free_receiver: Receiver<Chunk>,
    /// How many chunks are in that channel and completely sent. Threads check this first, because
    /// `try_recv` would spin if the writer was preempted in the middle of a send.
    free_count: AtomicUsize,
}

impl SizeClass {
    pub(super) fn new(size: ClassSize, free_slots: usize) -> Self {
        debug_assert!(size.given.is_none() || size.steps == 1);
        let (free_sender, free_receiver) = bounded(free_slots.max(1));
        let class = Self {
            size,
            blocks: (0..size.steps).map(|_| OnceLock::new()).collect(),
            steps: (0..size.steps).map(|_| AtomicUsize::new(0)).collect(),
            claimed_steps: AtomicUsize::new(0),
            ready_steps: AtomicUsize::new(0),
            refused: AtomicBool::new(false),
            carved: AtomicUsize::new(0),
            free_sender,
            free_receiver,
            free_count: AtomicUsize::new(0),
        };
        class.add_step();
        class
    }

    pub(super) fn chunk_words(&self) -> usize {
        self.size.chunk_words
    }

    /// Takes a free chunk if there is one, so that no more memory is touched than is needed.
    pub(super) fn take(&self) -> Option<Chunk> {
        // Acquire pairs with `put`: the chunk that was counted is there to be received.
        if self.free_count.fetch_update(Acquire, Relaxed, |n| n.checked_sub(1)).is_ok() {
            let chunk = self.free_receiver.try_recv().ok();
            debug_assert!(chunk.is_some(), "a chunk is counted only after it was sent");
            return chunk;
        }
        self.carve().or_else(|| if self.add_step_while_recording() { self.carve() } else { None })
    }

    /// Cuts a new chunk from the steps that have been reserved.
    fn carve(&self) -> Option<Chunk> {
        let ClassSize { chunk_words, chunks_per_step, .. } = self.size;
        let step_of = |index: usize| self.step(index / chunks_per_step);
        // Relaxed is enough to give each thread its own index, because `step` does the acquire load
        // that makes the memory visible.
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

    /// Reserves the next step. Returns false if there is none left, or the system refuses the
    /// memory. Any number of threads may call this at once, and none waits for another or
    /// calls the allocator.
    pub(super) fn add_step(&self) -> bool {
        if claim(&self.claimed_steps, self.steps.len()).is_none() {
            return false;
        }
        let ClassSize { chunk_words, chunks_per_step, given, .. } = self.size;
        let reserved = given.or_else(|| memory::reserve_words(chunk_words * chunks_per_step));
        self.refused.store(reserved.is_none(), Relaxed);
        let Some(words) = reserved else {
            self.claimed_steps.fetch_sub(1, Relaxed);
            return false;
        };
        let block = self.ready_steps.fetch_add(1, Relaxed);
        self.blocks[block].get_or_init(|| words);
        // The step goes into the first empty entry. Using `block` as its index could leave a gap,
        // because a thread that drew an earlier one may have been preempted.
        let place =
            |step: &AtomicUsize| step.compare_exchange(0, block + 1, Release, Acquire).is_ok();
        let is_placed = self.steps.iter().any(place);
        debug_assert!(is_placed, "there is an entry for every claim");
        true
    }

    /// The words of a step that has been reserved.
    pub(super) fn step(&self, index: usize) -> Option<&'static [AtomicU64]> {
        self.blocks[self.steps.get(index)?.load(Acquire).checked_sub(1)?].get().copied()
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

    /// Makes a chunk available again. Returns false if the channel of free chunks is full.
    pub(super) fn put(&self, chunk: Chunk) -> bool {
        debug_assert_eq!(chunk.end(), self.size.chunk_words);
        // The channel orders the writer's reads of the chunk before its next user's writes.
        let sent = self.free_sender.try_send(chunk).is_ok();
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
