//! The [`Transport`]: the state that recording threads share with the writer.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use profiler_log::Loss;
use profiler_log::flight::{ChunkArea, FlightRecorder};

use super::Origin;
use super::counts::Counts;
use super::memory;
use super::pool::{Pool, Sizes};
use super::size_class::ClassSize;
use super::tally::until_next_sample_ns;
use crate::sys;

/// Each size class grows in this many steps. By default, one step of each class comes to 4 MiB
/// together. A small buffer has fewer steps.
const STEPS: usize = 12;
const LEAST_STEP_WORDS: usize = 4096;
const SMALL_CHUNK_WORDS: usize = 128;
/// Small chunks take one part in this many of the words, and large ones the rest.
const SMALL_CHUNK_DIVISOR: usize = 6;
/// Large chunks are smaller in a small buffer, so that there are still about this many.
const LEAST_LARGE_CHUNKS: usize = 60;
const MIN_LARGE_CHUNK_WORDS: usize = 256;
const MAX_LARGE_CHUNK_WORDS: usize = 8192;
/// For each this many bytes of buffer, very deep stacks may have one more level.
const BUFFER_BYTES_PER_DEEP_LEVEL: usize = 2048;

/// Untimed calls are counted in one part in this many of the buffer, within these numbers of words.
const COUNTS_DIVISOR: usize = 128;
const COUNT_WORDS: [usize; 2] = [4 << 10, 64 << 10];

/// How far the writer is behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pressure {
    None,
    /// Unread words take a fifth of the pool.
    Some,
    /// They take half of it.
    High,
    /// They take four fifths.
    Severe,
}

/// Divides three quarters of the buffer into small and large chunks. The last quarter is the
/// writer's, for the frames that it builds. With a flight recorder, the chunks lie in its file instead.
fn sizes(buffer_bytes: usize, flight: Option<&FlightRecorder>) -> Sizes {
    let from_system = |words: usize, chunk_words: usize| {
        let steps = (words / LEAST_STEP_WORDS).clamp(1, STEPS);
        let chunks_per_step = (words / chunk_words / steps).max(1);
        ClassSize { chunk_words, chunks_per_step, steps, given: None }
    };
    let in_recorder = |ChunkArea { words, chunk_words }| {
        let chunks_per_step = words.len() / chunk_words;
        ClassSize { chunk_words, chunks_per_step, steps: 1, given: Some(words) }
    };
    let words = buffer_bytes / 4 * 3 / 8;
    let small_words = words / SMALL_CHUNK_DIVISOR;
    let large_words = words - small_words;
    let large_chunk_words =
        (large_words / LEAST_LARGE_CHUNKS).clamp(MIN_LARGE_CHUNK_WORDS, MAX_LARGE_CHUNK_WORDS);
    let [small, large] = match flight {
        Some(flight) => flight.chunk_areas().map(in_recorder),
        None => [
            from_system(small_words, SMALL_CHUNK_WORDS),
            from_system(large_words, large_chunk_words),
        ],
    };
    Sizes { small, large, small_backlog: 1024 }
}

/// Connects the recording threads with the writer. It holds the pool, the counts of what did not
/// fit in the pool, and the means to wake the writer and to see whether it makes progress.
pub(crate) struct Transport {
    pub(crate) pool: Pool<Box<Origin>>,
    pub(crate) counts: Counts,
    /// How many more levels the threads with very deep stacks of open scopes may add, all together.
    /// This bounds the memory of those stacks.
    pub(crate) deep_levels: AtomicUsize,
    /// The flight recorder, if there is one. The chunks and the counts of losses then lie in its
    /// file.
    pub(crate) flight: Option<&'static FlightRecorder>,
    /// How many scopes and values threads have dropped since the start of the run.
    pub(crate) lost_scopes: &'static AtomicU64,
    pub(crate) lost_values: &'static AtomicU64,
    /// With a budget, the time that threads have spent on readings of their states.
    pub(crate) reading_ns: AtomicU64,
    /// Warnings from recording threads. Each site has at most one.
    pub(crate) warnings: (Sender<String>, Receiver<String>),
    /// Threads that are waiting for a chunk.
    pub(crate) blocked_threads: AtomicU32,
    /// Words that the writer has received and not yet read. It may be stale, so it only serves as a
    /// hint.
    pub(crate) backlog_words: AtomicUsize,
    /// With fewer unread words than this, the writer does not count as behind. The pool can still
    /// be nearly empty then, because idle threads hold chunks.
    overload_from_words: usize,
    /// Rises whenever the writer makes progress.
    heartbeat: AtomicU64,
    /// The heartbeat at which a thread last gave up waiting for the writer. It is never above
    /// `heartbeat`.
    given_up_at: AtomicU64,
    stopped: AtomicBool,
    awaiting_writer: AtomicBool,
    /// Set by a thread that wants the writer awake, and cleared by the writer before it looks for
    /// work.
    wake_wanted: AtomicBool,
    /// Likewise, but the thread wants only a sample of its states.
    sample_wanted: AtomicBool,
    /// The writer sleeps on these. They are std's, because parking_lot keeps waiting threads in a
    /// global table, which a fork could leave locked for the host.
    sleep_lock: Mutex<()>,
    wakeup: Condvar,
}

impl Transport {
    pub(crate) fn new(buffer_bytes: usize, flight: Option<&'static FlightRecorder>) -> Self {
        let sizes = sizes(buffer_bytes, flight);
        let on_heap = || &*Box::leak(Box::<AtomicU64>::default());
        let lost_scopes = flight.map_or_else(on_heap, FlightRecorder::lost_scopes);
        let lost_values = flight.map_or_else(on_heap, FlightRecorder::lost_values);
        let count_words = (buffer_bytes / COUNTS_DIVISOR / 8).clamp(COUNT_WORDS[0], COUNT_WORDS[1]);
        let in_memory = || memory::reserve_words(count_words).unwrap_or_default();
        Self {
            pool: Pool::new(sizes),
            counts: Counts::new(flight.map_or_else(in_memory, FlightRecorder::counts)),
            deep_levels: AtomicUsize::new(buffer_bytes / BUFFER_BYTES_PER_DEEP_LEVEL),
            flight,
            lost_scopes,
            lost_values,
            reading_ns: AtomicU64::new(0),
            warnings: crossbeam_channel::unbounded(),
            blocked_threads: AtomicU32::new(0),
            backlog_words: AtomicUsize::new(0),
            overload_from_words: (sizes.small.words() + sizes.large.words()) / 64,
            heartbeat: AtomicU64::new(1),
            given_up_at: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
            awaiting_writer: AtomicBool::new(false),
            wake_wanted: AtomicBool::new(false),
            sample_wanted: AtomicBool::new(false),
            sleep_lock: Mutex::new(()),
            wakeup: Condvar::new(),
        }
    }

    pub(crate) fn pressure(&self) -> Pressure {
        let unread = self.backlog_words.load(Relaxed) + self.pool.unreceived_words();
        if unread < self.overload_from_words {
            return Pressure::None;
        }
        // The ratio of unread words to a quarter of those that threads can still take.
        match unread / (self.pool.words_without_writer() / 4 + 1) {
            0 => Pressure::None,
            1..4 => Pressure::Some,
            4..16 => Pressure::High,
            _ => Pressure::Severe,
        }
    }

    /// The part of `budget` that readings and samples of thread states are spaced by. While sites are
    /// counted, their estimates need most of it.
    pub(crate) fn budget_for_states(&self, budget: Option<f64>) -> Option<f64> {
        budget.map(|share| if self.counts.is_in_force() { share / 2.0 } else { share })
    }

    /// What has been lost since the start.
    pub(crate) fn lost(&self) -> Loss {
        Loss::new(self.lost_scopes.load(Relaxed), self.lost_values.load(Relaxed))
    }

    /// Wakes the writer without taking a lock, so that a recording thread never waits. In a rare
    /// race the writer misses this, and sleeps to the end of its pause.
    pub(crate) fn nudge_writer(&self) {
        if !self.wake_wanted.swap(true, Release) {
            self.wakeup.notify_one();
        }
    }

    /// As [`Self::nudge_writer`], but the writer only samples threads, and then sleeps on.
    pub(super) fn ask_for_sample(&self) {
        if !self.sample_wanted.swap(true, Release) {
            self.wakeup.notify_one();
        }
    }

    /// Wakes the writer. Unlike [`Self::nudge_writer`], this takes a lock and cannot be missed.
    pub(crate) fn wake_writer(&self) {
        // Release pairs with `sleep`: a writer that clears the flag sees what this thread did
        // before. With a swap, unlike a store, it also sees what earlier callers did.
        self.wake_wanted.swap(true, Release);
        // Once the lock is free, the writer is either waiting or has yet to check the flag.
        drop(self.sleep_lock.lock());
        self.wakeup.notify_one();
    }

    /// The writer sleeps here until it is woken, or for `longest`. Meanwhile it calls `sample`
    /// whenever one is due, which costs far less than a turn. A `budget` makes that rarer.
    pub(crate) fn sleep(&self, longest: Duration, budget: Option<f64>, mut sample: impl FnMut()) {
        let mut left = longest;
        loop {
            let began_ns = sys::monotonic_ns();
            let nap = until_next_sample_ns(began_ns, self.budget_for_states(budget))
                .map_or(left, Duration::from_nanos)
                .min(left);
            let lock = self.sleep_lock.lock().unwrap_or_else(PoisonError::into_inner);
            let keeps_sleeping =
                |(): &mut ()| !self.wake_wanted.load(Relaxed) && !self.sample_wanted.load(Relaxed);
            drop(self.wakeup.wait_timeout_while(lock, nap, keeps_sleeping));
            let was_asked = self.sample_wanted.swap(false, Acquire);
            let slept = Duration::from_nanos(sys::monotonic_ns().saturating_sub(began_ns));
            left = left.saturating_sub(if was_asked { slept } else { slept.max(nap) });
            if self.wake_wanted.swap(false, Acquire) || left.is_zero() {
                return;
            }
            sample();
        }
    }

    /// The writer calls this whenever it has made progress.
    pub(crate) fn note_progress(&self) {
        self.heartbeat.store(self.heartbeat.load(Relaxed) + 1, Relaxed);
    }

    /// Records that the writer has stopped, and will not run again.
    pub(crate) fn stop(&self) {
        // Release orders the writer's reads before this, so a thread that sees the flag may give
        // the chunks' memory back.
        self.stopped.store(true, Release);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.load(Acquire)
    }

    /// Whether all tries to start the writer have failed so far. Relaxed is enough, because a
    /// thread takes the fork lock before it acts on the answer.
    #[inline]
    pub(crate) fn is_awaiting_writer(&self) -> bool {
        self.awaiting_writer.load(Relaxed)
    }

    pub(crate) fn set_awaiting_writer(&self, awaiting: bool) {
        self.awaiting_writer.store(awaiting, Relaxed);
    }
}

/// Lets a thread wait for the writer for as long as the writer makes progress.
pub(crate) struct StallTimer<'a> {
    transport: &'a Transport,
    limit: Duration,
    /// The writer's heartbeat when it was last checked.
    heartbeat: u64,
    /// How long this thread has waited since the heartbeat last changed.
    waited: Duration,
}

impl<'a> StallTimer<'a> {
    /// How long the writer may make no progress before `flush` and `PROFILER_OVERFLOW=block` give
    /// up.
    pub(crate) const USUAL_LIMIT: Duration = Duration::from_secs(5);

    pub(crate) fn new(transport: &'a Transport, limit: Duration) -> Self {
        Self {
            transport,
            limit,
            heartbeat: transport.heartbeat.load(Relaxed),
            waited: Duration::ZERO,
        }
    }

    /// Whether to wait for another `step`. Once any thread has given up, no thread waits until the
    /// writer makes progress again.
    ///
    /// The steps are summed, and no clock is read, so that a pause in a debugger does not count as
    /// a stall of the writer.
    pub(crate) fn allows(&mut self, step: Duration) -> bool {
        let heartbeat = self.transport.heartbeat.load(Relaxed);
        if std::mem::replace(&mut self.heartbeat, heartbeat) != heartbeat {
            self.waited = Duration::ZERO;
        }
        if self.waited >= self.limit {
            self.transport.given_up_at.store(heartbeat, Relaxed);
        }
        self.waited += step;
        !self.transport.is_stopped() && self.transport.given_up_at.load(Relaxed) != heartbeat
    }
}
