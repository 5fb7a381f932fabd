//! Finds room in a chunk for an event, and decides what happens when there is none.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Session;
use crate::control::lazy_start;
use crate::record::thread::PerThread;
use crate::sys;
use crate::transport::{Event, StallTimer};

/// How long a thread sleeps while it waits for a chunk. It is multiplied by the number of waiting
/// threads, because many threads waking this often would starve the writer.
const BLOCKED_SLEEP: Duration = Duration::from_micros(100);
const MAX_SLEEP_FACTOR: u32 = 2000;

impl Session {
    /// Makes sure of room for `words`, and after them for the end of every open scope. Returns false
    /// if no chunk can be had.
    #[inline]
    pub(super) fn make_room(&mut self, thread: &PerThread, words: usize) -> bool {
        while self.producer.room(&thread.cursor) < thread.depth.get() as usize + words {
            if !self.grow(thread) {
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
    fn report_wait(&mut self, thread: &PerThread) {
        if self.producer.room(&thread.cursor) >= thread.depth.get() as usize + Event::MAX_WORDS {
            let waited_ns = std::mem::take(&mut self.waited_ns);
            self.send(thread, Event::Waited(waited_ns));
        }
    }

    /// Gets one more chunk. With `PROFILER_OVERFLOW=block` it waits for one, unless the writer
    /// stands still.
    #[cold]
    fn grow(&mut self, thread: &PerThread) -> bool {
        let transport = &self.shared.transport;
        lazy_start::retry_writer(transport);
        let blocking = !self.drops();
        let (mut timer, mut now_ns) = (None, sys::monotonic_ns());
        while !self.producer.grow(now_ns) {
            transport.nudge_writer();
            let timer =
                timer.get_or_insert_with(|| StallTimer::new(transport, StallTimer::USUAL_LIMIT));
            let pause =
                BLOCKED_SLEEP * (transport.blocked_threads.load(Relaxed) + 1).min(MAX_SLEEP_FACTOR);
            if !(blocking && timer.allows(pause)) {
                return false;
            }
            transport.blocked_threads.fetch_add(1, Relaxed);
            std::thread::sleep(pause);
            transport.blocked_threads.fetch_sub(1, Relaxed);
            lazy_start::retry_writer(transport);
            let before_ns = std::mem::replace(&mut now_ns, sys::monotonic_ns());
            self.waited_ns += now_ns.saturating_sub(before_ns);
        }
        self.adapt_to_load(thread);
        if transport.pool.is_filling() {
            transport.nudge_writer();
        }
        true
    }
}
