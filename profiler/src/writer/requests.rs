//! How other threads ask the writer for something and wait for it.

use std::path::PathBuf;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use crate::transport::{Link, StallTimer};
use crate::{Error, Snapshot, sys};

const STEP: Duration = Duration::from_millis(20);
/// How often the writer looks whether it has outlived all the host's threads.
const LAST_THREAD_INTERVAL_NS: u64 = 500_000_000;

/// The writer first reads all that was published before it was asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ask {
    Flush,
    /// As `Flush`, but a failure is left for that to report.
    Write,
    Snapshot,
    Reset,
    Path,
    Stop,
}

/// Only the part that was asked for is filled in.
#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) failure: Option<Error>,
    pub(crate) snapshot: Snapshot,
    pub(crate) path: Option<PathBuf>,
}

/// Not a channel: waiting on one needs thread-locals, which are gone by the time of exit.
type Reply = (Mutex<Option<Answer>>, Condvar);

#[derive(Clone)]
pub(super) struct Request {
    pub(super) ask: Ask,
    reply: Arc<Reply>,
}

impl Request {
    fn new(ask: Ask) -> Self {
        Self { ask, reply: Arc::default() }
    }

    pub(super) fn answer(&self, answer: Answer) {
        *self.reply.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(answer);
        self.reply.1.notify_one();
    }

    /// Waits for as long as `may_wait` grants another [`STEP`].
    fn wait(&self, mut may_wait: impl FnMut() -> bool) -> Option<Answer> {
        let (answer, arrived) = &*self.reply;
        let mut answer = answer.lock().unwrap_or_else(PoisonError::into_inner);
        while answer.is_none() && may_wait() {
            answer = arrived.wait_timeout(answer, STEP).unwrap_or_else(PoisonError::into_inner).0;
        }
        answer.take()
    }
}

/// A request made in advance, for a moment at which this thread may hold the allocator's lock.
struct Prepared {
    request: Request,
    used: AtomicBool,
    due: AtomicBool,
}

impl Prepared {
    fn new(ask: Ask) -> Self {
        Self { request: Request::new(ask), used: false.into(), due: false.into() }
    }

    /// False if it has been sent before.
    fn send(&self) -> bool {
        let is_first = !self.used.swap(true, Relaxed);
        // Release, so that the writer sees all that this thread has recorded.
        self.due.fetch_or(is_first, Release);
        is_first
    }

    fn take(&self) -> Option<Request> {
        self.due.swap(false, Acquire).then(|| self.request.clone())
    }
}

/// Grants [`STEP`]s that add up to `limit`, while there is a writer.
fn for_at_most(limit: Duration, link: &Link) -> impl FnMut() -> bool {
    let mut steps = 0..limit.as_millis() / STEP.as_millis();
    move || steps.next().is_some() && !link.is_stopped()
}

pub(crate) struct Requests {
    queue: (Sender<Request>, Receiver<Request>),
    flush: Prepared,
    stop: Prepared,
    threads_counted_ns: AtomicU64,
}

impl Requests {
    pub(crate) fn new() -> Self {
        Self {
            queue: crossbeam_channel::unbounded(),
            flush: Prepared::new(Ask::Write),
            stop: Prepared::new(Ask::Stop),
            threads_counted_ns: sys::monotonic_ns().into(),
        }
    }

    /// Waits for the answer, unless the writer stands still for `stall_limit`.
    pub(crate) fn ask(
        &self,
        ask: Ask,
        link: &Link,
        stall_limit: Duration,
    ) -> Result<Answer, Error> {
        let mut timer = StallTimer::new(link, stall_limit);
        let request = Request::new(ask);
        // Requests would pile up before a writer that is known to be stuck.
        if timer.allows(Duration::ZERO) {
            let _ = self.queue.0.try_send(request.clone());
            link.wake_writer();
        }
        request.wait(|| timer.allows(STEP)).ok_or(Error::WriterUnavailable)
    }

    /// Flushes without allocating, and waits at most `limit`. Only the first call does anything.
    pub(crate) fn flush_once(&self, link: &Link, limit: Duration) {
        if self.flush.send() {
            link.wake_writer();
            self.flush.request.wait(for_at_most(limit, link));
        }
    }

    /// Makes the writer's next turn its last.
    pub(crate) fn ask_to_stop(&self) {
        self.stop.send();
    }

    /// Ends the run without allocating. False if the writer is dead, or has stood still for
    /// `stall_limit` and has also had `at_least`.
    pub(crate) fn stop(&self, link: &Link, stall_limit: Duration, at_least: Duration) -> bool {
        self.ask_to_stop();
        link.wake_writer();
        let (mut timer, mut anyway) =
            (StallTimer::new(link, stall_limit), for_at_most(at_least, link));
        self.stop.request.wait(|| timer.allows(STEP) | anyway()).is_some()
    }

    /// What has been asked since the last call. [`Ask::Stop`] comes last.
    pub(super) fn take(&self) -> Vec<Request> {
        let now_ns = sys::monotonic_ns();
        if now_ns.abs_diff(self.threads_counted_ns.load(Relaxed)) > LAST_THREAD_INTERVAL_NS {
            self.threads_counted_ns.store(now_ns, Relaxed);
            // Without us the process would have ended with the host's last thread.
            if sys::is_last_thread() {
                self.stop.send();
            }
        }
        let queued = self.queue.1.try_iter().take(self.queue.1.len());
        queued.chain(self.flush.take()).chain(self.stop.take()).collect()
    }
}
