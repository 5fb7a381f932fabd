//! How other threads ask the writer for something and wait for it.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use profiler_log::events::MeasurementKey;

use crate::transport::{StallTimer, Transport};
use crate::{Error, Snapshot};

/// A waiting thread checks this often whether it should go on waiting.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// What the writer can be asked for. Before it answers, it reads all that was published before the
/// request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RequestKind {
    /// Write all ended calls, and report a failure to write.
    Flush,
    /// As `Flush`, but leave a failure for a later `Flush` to report.
    Write,
    /// Return the statistics.
    Snapshot,
    /// Clear the statistics.
    Reset,
    /// Keep statistics of their own for the scopes with this `key`.
    BeginMeasurement { key: MeasurementKey, outer: MeasurementKey },
    /// Return those statistics, and forget them.
    EndMeasurement(MeasurementKey),
    /// Return the path of the current log file.
    Path,
    /// Complete the log and stop.
    Stop,
}

/// Only the part that was asked for is filled in.
#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) failure: Option<Error>,
    pub(crate) snapshot: Snapshot,
    pub(crate) path: Option<PathBuf>,
}

/// Where the writer leaves its answer. This is no channel, because waiting on a channel needs
/// thread-locals, which are gone by the time of exit.
#[derive(Default)]
struct Reply {
    answer: Mutex<Option<Answer>>,
    arrived: Condvar,
}

#[derive(Clone)]
pub(super) struct Request {
    pub(super) kind: RequestKind,
    reply: Arc<Reply>,
}

impl Request {
    fn new(kind: RequestKind) -> Self {
        Self { kind, reply: Arc::default() }
    }

    pub(super) fn answer(&self, answer: Answer) {
        *self.reply.answer.lock().unwrap_or_else(PoisonError::into_inner) = Some(answer);
        self.reply.arrived.notify_one();
    }

    /// Waits for the answer, one [`POLL_INTERVAL`] at a time, for as long as `may_wait` returns true.
    fn wait(&self, mut may_wait: impl FnMut() -> bool) -> Option<Answer> {
        let Reply { answer, arrived } = &*self.reply;
        let mut answer = answer.lock().unwrap_or_else(PoisonError::into_inner);
        while answer.is_none() && may_wait() {
            answer = arrived
                .wait_timeout(answer, POLL_INTERVAL)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        answer.take()
    }
}

/// A request that is allocated in advance and can be sent once. It is for a fork or an exit, where
/// the thread may hold the allocator's lock.
struct Preallocated {
    request: Request,
    was_sent: AtomicBool,
    /// Set from when the request is sent until the writer takes it.
    is_pending: AtomicBool,
}

impl Preallocated {
    fn new(kind: RequestKind) -> Self {
        Self { request: Request::new(kind), was_sent: false.into(), is_pending: false.into() }
    }

    /// Returns false if the request has been sent before.
    fn send(&self) -> bool {
        let is_first = !self.was_sent.swap(true, Relaxed);
        // Release, so that the writer sees all that this thread has recorded.
        self.is_pending.fetch_or(is_first, Release);
        is_first
    }

    fn take(&self) -> Option<Request> {
        self.is_pending.swap(false, Acquire).then(|| self.request.clone())
    }
}

/// A condition for [`Request::wait`], which holds until `limit` has passed or the writer has
/// stopped.
fn for_at_most(limit: Duration, transport: &Transport) -> impl FnMut() -> bool {
    let mut steps = 0..limit.as_millis() / POLL_INTERVAL.as_millis();
    move || steps.next().is_some() && !transport.is_stopped()
}

/// The requests that are waiting for the writer.
pub(crate) struct Requests {
    sender: Sender<Request>,
    receiver: Receiver<Request>,
    flush: Preallocated,
    stop: Preallocated,
}

impl Requests {
    pub(crate) fn new() -> Self {
        let (sender, receiver) = crossbeam_channel::unbounded();
        Self {
            sender,
            receiver,
            flush: Preallocated::new(RequestKind::Write),
            stop: Preallocated::new(RequestKind::Stop),
        }
    }

    /// Sends a request and waits for the answer. Fails if the writer makes no progress for
    /// `stall_limit`.
    pub(crate) fn ask(
        &self,
        kind: RequestKind,
        transport: &Transport,
        stall_limit: Duration,
    ) -> Result<Answer, Error> {
        let mut timer = StallTimer::new(transport, stall_limit);
        let request = Request::new(kind);
        // Nothing is sent to a writer that is known to be stuck, or requests would pile up.
        if timer.allows(Duration::ZERO) {
            let _ = self.sender.try_send(request.clone());
            transport.wake_writer();
        }
        request.wait(|| timer.allows(POLL_INTERVAL)).ok_or(Error::WriterUnavailable)
    }

    /// Flushes without allocating, and waits at most `limit`. Only the first call does anything.
    pub(crate) fn flush_once(&self, transport: &Transport, limit: Duration) {
        if self.flush.send() {
            transport.wake_writer();
            self.flush.request.wait(for_at_most(limit, transport));
        }
    }

    /// Makes the writer's next turn its last.
    pub(crate) fn ask_to_stop(&self) {
        self.stop.send();
    }

    /// Has the writer complete the log, without allocating. Returns false if the writer is dead, or
    /// if it has made no progress for `stall_limit` and the wait has lasted `at_least`.
    pub(crate) fn stop(
        &self,
        transport: &Transport,
        stall_limit: Duration,
        at_least: Duration,
    ) -> bool {
        self.ask_to_stop();
        transport.wake_writer();
        let mut timer = StallTimer::new(transport, stall_limit);
        let mut is_within_minimum = for_at_most(at_least, transport);
        // Both conditions count their steps, so both are evaluated each time.
        self.stop.request.wait(|| timer.allows(POLL_INTERVAL) | is_within_minimum()).is_some()
    }

    /// Whether [`Self::take`] would give any.
    pub(super) fn has_any(&self) -> bool {
        !self.receiver.is_empty()
            || [&self.flush, &self.stop].iter().any(|it| it.is_pending.load(Relaxed))
    }

    /// Takes the requests that have arrived since the last call. [`RequestKind::Stop`] comes last.
    pub(super) fn take(&self) -> Vec<Request> {
        let queued = self.receiver.try_iter().take(self.receiver.len());
        queued.chain(self.flush.take()).chain(self.stop.take()).collect()
    }
}
