//! Finds room in a chunk for an event, and decides what happens when there is none.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Session;
use crate::control::lazy_start;
use crate::record::thread::ThreadState;
use crate::transport::{Event, StallTimer};
use crate::{Overflow, sys};

/// How long a thread sleeps while it waits for a chunk. It is multiplied by the number of waiting
/// threads, because many threads waking this often would starve the writer.
const BLOCKED_SLEEP: Duration = Duration::from_micros(100);
const MAX_SLEEP_FACTOR: u32 = 2000;

impl Session {
    /// Whether an event at the present depth must be lost, because the pool is nearly empty and its
    /// last chunks are kept for outer scopes.
    #[inline]
    pub(super) fn is_too_deep_for_pool(&mut self, thread: &ThreadState) -> bool {
        if thread.depth.get() >= self.affordable_depth {
            self.affordable_depth = self.recorder.link.affordable_depth();
        }
        thread.depth.get() >= self.affordable_depth
    }

    /// Makes sure of room for `words`, and after them for the end of every open scope. Returns false
    /// if no chunk can be had.
    #[inline]
    pub(super) fn make_room(&mut self, thread: &ThreadState, words: usize) -> bool {
        while self.producer.room(&thread.cursor) < thread.depth.get() as usize + words {
            if !self.grow() {
                return false;
            }
            if self.waited_ns > 0 {
                self.report_wait(thread);
            }
        }
        true
    }

    /// Tells the replay how long the thread has waited for a chunk, so that the wait does not count
    /// as self time of the scope in which it happened.
    #[cold]
    fn report_wait(&mut self, thread: &ThreadState) {
        let wait = Event::Waited(self.waited_ns);
        let mut words = 0;
        wait.clone().encode(|| 0, |_| words += 1);
        if self.producer.room(&thread.cursor) >= thread.depth.get() as usize + words {
            self.waited_ns = 0;
            self.send(thread, wait);
        }
    }

    /// Gets one more chunk. With `PROFILER_OVERFLOW=block` it waits for one, unless the writer
    /// stands still.
    #[cold]
    fn grow(&mut self) -> bool {
        let link = &self.recorder.link;
        lazy_start::retry_writer(link);
        let blocking = self.recorder.settings.config.overflow == Overflow::Block;
        let (mut timer, mut now_ns) = (None, sys::monotonic_ns());
        while !self.producer.grow(now_ns) {
            link.nudge_writer();
            let timer = timer.get_or_insert_with(|| StallTimer::new(link, StallTimer::USUAL_LIMIT));
            let pause =
                BLOCKED_SLEEP * (link.blocked_threads.load(Relaxed) + 1).min(MAX_SLEEP_FACTOR);
            if !(blocking && timer.allows(pause)) {
                return false;
            }
            link.blocked_threads.fetch_add(1, Relaxed);
            std::thread::sleep(pause);
            link.blocked_threads.fetch_sub(1, Relaxed);
            lazy_start::retry_writer(link);
            let before_ns = std::mem::replace(&mut now_ns, sys::monotonic_ns());
            self.waited_ns += now_ns.saturating_sub(before_ns);
        }
        if !blocking {
            self.affordable_depth = link.affordable_depth();
        }
        if link.pool.is_filling() {
            link.nudge_writer();
        }
        true
    }
}
