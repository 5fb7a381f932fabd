//! How other threads ask the writer for something and wait for it.

use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use crate::transport::{Link, Patience};
use crate::{Error, Snapshot};

const STEP: Duration = Duration::from_millis(20);

/// The writer first reads all that was published before it was asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ask {
    Flush,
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

pub(super) struct Request {
    pub(super) ask: Ask,
    reply: Arc<Reply>,
}

impl Request {
    pub(super) fn answer(&self, answer: Answer) {
        *self.reply.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(answer);
        self.reply.1.notify_one();
    }
}

pub(crate) struct Requests(Sender<Request>, Receiver<Request>);

impl Requests {
    pub(crate) fn new() -> Self {
        let (sender, receiver) = crossbeam_channel::unbounded();
        Self(sender, receiver)
    }

    /// Waits for the answer, unless the writer stands still for `patience`.
    pub(crate) fn ask(&self, ask: Ask, link: &Link, patience: Duration) -> Result<Answer, Error> {
        let mut patience = Patience::new(link, patience);
        let reply = Arc::<Reply>::default();
        // Requests would pile up before a writer that is known to be stuck.
        if patience.allows(Duration::ZERO) {
            let _ = self.0.try_send(Request { ask, reply: reply.clone() });
            link.ring_surely();
        }
        let mut answer = reply.0.lock().unwrap_or_else(PoisonError::into_inner);
        while answer.is_none() && patience.allows(STEP) {
            answer = reply.1.wait_timeout(answer, STEP).unwrap_or_else(PoisonError::into_inner).0;
        }
        answer.take().ok_or(Error::WriterUnavailable)
    }

    pub(super) fn take(&self) -> Vec<Request> {
        self.1.try_iter().take(self.1.len()).collect()
    }
}
