//! Everything that recording threads share with one writer.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use profiler_log::{Loss, Thread};

use super::pool::{Pool, Sizes};

/// The pool, the counts of what did not fit in it, and the signs that the writer is alive.
///
/// The lock is std's because it is one word: parking_lot's waiters share a global table, which a
/// fork could leave locked for the host.
pub(crate) struct Link {
    pub(crate) pool: Pool<Box<Thread>>,
    /// How many more levels very deep stacks may take, over all threads.
    pub(crate) deep_levels: AtomicUsize,
    pub(crate) lost_scopes: AtomicU64,
    pub(crate) lost_values: AtomicU64,
    /// Threads that are waiting for a chunk.
    pub(crate) blocked_threads: AtomicU32,
    heartbeat: AtomicU64,
    /// The heartbeat at which somebody last gave up waiting.
    given_up_at: AtomicU64,
    stopped: AtomicBool,
    rung: AtomicBool,
    bell: (Mutex<()>, Condvar),
}

impl Link {
    pub(crate) fn new(arena: &'static [AtomicU64], sizes: Sizes, deep_levels: usize) -> Self {
        Self {
            pool: Pool::new(arena, sizes),
            deep_levels: AtomicUsize::new(deep_levels),
            lost_scopes: AtomicU64::new(0),
            lost_values: AtomicU64::new(0),
            blocked_threads: AtomicU32::new(0),
            heartbeat: AtomicU64::new(1),
            given_up_at: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
            rung: AtomicBool::new(false),
            bell: Default::default(),
        }
    }

    /// What has been lost since the last call.
    pub(crate) fn take_loss(&self) -> Loss {
        Loss::new(self.lost_scopes.swap(0, Relaxed), self.lost_values.swap(0, Relaxed))
    }

    /// Wakes the writer, without a lock. Rarely it is missed, which costs one sleep.
    pub(crate) fn nudge_writer(&self) {
        if !self.rung.swap(true, Relaxed) {
            self.bell.1.notify_one();
        }
    }

    /// Wakes the writer for certain.
    pub(crate) fn wake_writer(&self) {
        self.rung.store(true, Relaxed);
        drop(self.bell.0.lock());
        self.bell.1.notify_one();
    }

    /// The writer's sleep.
    pub(crate) fn sleep(&self, longest: Duration) {
        let lock = self.bell.0.lock().unwrap_or_else(PoisonError::into_inner);
        drop(self.bell.1.wait_timeout_while(lock, longest, |()| !self.rung.swap(false, Relaxed)));
    }

    /// The writer's sign of progress.
    pub(crate) fn beat(&self) {
        self.heartbeat.store(self.heartbeat.load(Relaxed) + 1, Relaxed);
    }

    /// Says that the writer is gone for good.
    pub(crate) fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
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
        !self.link.stopped.load(Relaxed) && self.link.given_up_at.load(Relaxed) != heartbeat
    }
}
