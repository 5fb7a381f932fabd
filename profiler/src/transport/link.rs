//! Everything that recording threads share with one writer.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use profiler_log::flight::FlightRecorder;
use profiler_log::{Loss, Thread};

use super::pool::{Pool, Sizes};
use super::stock::StockSize;

/// A buffer grows in this many steps, which makes them 4 MiB by default. A small one takes fewer.
const STEPS: usize = 12;
const LEAST_STEP_WORDS: usize = 4096;

/// Shares out three quarters of the buffer. The last quarter is the writer's. A flight recorder
/// takes the place of those three.
fn sizes(buffer_bytes: usize, flight: Option<&FlightRecorder>) -> Sizes {
    let reserved = |(words, chunk_words): (usize, usize)| {
        let steps = (words / LEAST_STEP_WORDS).clamp(1, STEPS);
        let chunks_per_step = (words / chunk_words / steps).max(1);
        StockSize { chunk_words, chunks_per_step, steps, given: None }
    };
    let given = |(words, chunk_words): (&'static [AtomicU64], usize)| {
        let chunks_per_step = words.len() / chunk_words;
        StockSize { chunk_words, chunks_per_step, steps: 1, given: Some(words) }
    };
    let words = buffer_bytes / 4 * 3 / 8;
    let [small, large] = match flight {
        Some(flight) => flight.chunks().map(given),
        None => {
            [(words / 6, 128), (words - words / 6, (words / 72).clamp(256, 8192))].map(reserved)
        }
    };
    Sizes { small, large, small_backlog: 1024 }
}

/// The pool, the counts of what did not fit in it, and the signs that the writer is alive.
///
/// The lock is std's because it is one word: parking_lot's waiters share a global table, which a
/// fork could leave locked for the host.
pub(crate) struct Link {
    pub(crate) pool: Pool<Box<Thread>>,
    /// How many more levels very deep stacks may take, over all threads.
    pub(crate) deep_levels: AtomicUsize,
    /// Where the chunks and the counts of losses lie, if they are to outlive the process.
    pub(crate) flight: Option<&'static FlightRecorder>,
    /// Both count from the start.
    pub(crate) lost_scopes: &'static AtomicU64,
    pub(crate) lost_values: &'static AtomicU64,
    /// Threads that are waiting for a chunk.
    pub(crate) blocked_threads: AtomicU32,
    /// Words that the writer has received and not read. It only guides decisions.
    pub(crate) backlog_words: AtomicUsize,
    /// Less than this is never taken for a writer that is behind: idle threads may hold the rest.
    least_pressing_words: usize,
    /// Rises whenever the writer makes progress.
    heartbeat: AtomicU64,
    /// The heartbeat at which somebody last gave up waiting.
    given_up_at: AtomicU64,
    stopped: AtomicBool,
    awaiting_writer: AtomicBool,
    /// Set by whoever wants the writer awake, and cleared by the writer before it looks for work.
    wake_wanted: AtomicBool,
    wakeup: (Mutex<()>, Condvar),
}

impl Link {
    pub(crate) fn new(buffer_bytes: usize, flight: Option<&'static FlightRecorder>) -> Self {
        let sizes = sizes(buffer_bytes, flight);
        let on_heap = || Box::leak(Box::<[AtomicU64; 2]>::default()).each_ref();
        let [lost_scopes, lost_values] = flight.map_or_else(on_heap, FlightRecorder::lost);
        Self {
            pool: Pool::new(sizes),
            deep_levels: AtomicUsize::new(buffer_bytes / 2048),
            flight,
            lost_scopes,
            lost_values,
            blocked_threads: AtomicU32::new(0),
            backlog_words: AtomicUsize::new(0),
            least_pressing_words: (sizes.small.words() + sizes.large.words()) / 3,
            heartbeat: AtomicU64::new(1),
            given_up_at: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
            awaiting_writer: AtomicBool::new(false),
            wake_wanted: AtomicBool::new(false),
            wakeup: Default::default(),
        }
    }

    /// How many levels of scopes threads should record. As unread words fill the pool, the deepest
    /// levels give way first, since they are the most numerous and the shortest.
    pub(crate) fn affordable_depth(&self) -> u32 {
        let unread = self.backlog_words.load(Relaxed) + self.pool.unreceived_words();
        if unread < self.least_pressing_words {
            return u32::MAX;
        }
        match unread / (self.pool.words_without_writer() + 1) {
            0..4 => u32::MAX,
            4..6 => 8,
            6..10 => 4,
            10..16 => 3,
            16..32 => 2,
            _ => 1,
        }
    }

    /// What has been lost since the start.
    pub(crate) fn lost(&self) -> Loss {
        Loss::new(self.lost_scopes.load(Relaxed), self.lost_values.load(Relaxed))
    }

    /// Wakes the writer, without a lock. Rarely it is missed, which costs one sleep.
    pub(crate) fn nudge_writer(&self) {
        if !self.wake_wanted.swap(true, Release) {
            self.wakeup.1.notify_one();
        }
    }

    /// Wakes the writer for certain.
    pub(crate) fn wake_writer(&self) {
        // Release pairs with `sleep`: a writer that clears the flag sees why it was set. A swap,
        // so that it also sees the reasons of those who set it before.
        self.wake_wanted.swap(true, Release);
        drop(self.wakeup.0.lock());
        self.wakeup.1.notify_one();
    }

    /// The writer sleeps here until it is woken, or for `longest`.
    pub(crate) fn sleep(&self, longest: Duration) {
        let lock = self.wakeup.0.lock().unwrap_or_else(PoisonError::into_inner);
        drop(
            self.wakeup
                .1
                .wait_timeout_while(lock, longest, |()| !self.wake_wanted.swap(false, Acquire)),
        );
    }

    /// The writer calls this whenever it has made progress.
    pub(crate) fn note_progress(&self) {
        self.heartbeat.store(self.heartbeat.load(Relaxed) + 1, Relaxed);
    }

    /// Says that the writer is gone for good.
    pub(crate) fn stop(&self) {
        // Release, so that whoever sees this may give the buffer back.
        self.stopped.store(true, Release);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.load(Acquire)
    }

    /// Whether the writer has failed to start so far. The gate orders all that follows from it.
    #[inline]
    pub(crate) fn is_awaiting_writer(&self) -> bool {
        self.awaiting_writer.load(Relaxed)
    }

    pub(crate) fn set_awaiting_writer(&self, awaiting: bool) {
        self.awaiting_writer.store(awaiting, Relaxed);
    }
}

/// Decides how long to wait for the writer: for as long as it makes progress.
pub(crate) struct StallTimer<'a> {
    link: &'a Link,
    limit: Duration,
    heartbeat: u64,
    waited: Duration,
}

impl<'a> StallTimer<'a> {
    /// How long the writer may stand still before `flush` and `block` give up.
    pub(crate) const USUAL_LIMIT: Duration = Duration::from_secs(5);

    pub(crate) fn new(link: &'a Link, limit: Duration) -> Self {
        Self { link, limit, heartbeat: link.heartbeat.load(Relaxed), waited: Duration::ZERO }
    }

    /// Whether to wait for another `step`. Once anybody has given up, nobody waits until the
    /// writer moves again.
    ///
    /// Steps are summed rather than read off a clock, so that a debugger's pause is not held
    /// against the writer.
    pub(crate) fn allows(&mut self, step: Duration) -> bool {
        let heartbeat = self.link.heartbeat.load(Relaxed);
        if std::mem::replace(&mut self.heartbeat, heartbeat) != heartbeat {
            self.waited = Duration::ZERO;
        }
        if self.waited >= self.limit {
            self.link.given_up_at.store(heartbeat, Relaxed);
        }
        self.waited += step;
        !self.link.is_stopped() && self.link.given_up_at.load(Relaxed) != heartbeat
    }
}
