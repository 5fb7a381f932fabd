//! Futures. Each poll is a scope on the thread that runs it, and the writer joins them by id.

use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use super::Ticket;
use super::thread::THREAD;
use crate::runtime;
use crate::sys::Paired;
use crate::transport::registry::SITES;
use crate::transport::{Ending, Extras};

#[inline]
pub fn future<F: Future>(ticket: Option<Ticket>, future: F) -> impl Future<Output = F::Output> {
    Paired::new(future, Call { ticket, id: 0, recorded_polls: 0, damaged: false })
}

impl<F: Future> Future for Paired<F, Call> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let (future, call) = self.project();
        if call.ticket.is_none() {
            return future.poll(context);
        }
        // A poll that panics is the last.
        let mut poll = Polling { token: call.begin_poll(true), call, ending: Ending::LAST_POLL };
        let result = future.poll(context);
        if result.is_pending() {
            poll.ending = Ending::PLAIN;
        }
        result
    }
}

struct Call {
    /// `None` if it is not being recorded, or is over.
    ticket: Option<Ticket>,
    /// 0 before the first poll.
    id: u64,
    recorded_polls: u64,
    damaged: bool,
}

impl Call {
    /// The first poll decides for all of them whether the future is recorded.
    fn begin_poll(&mut self, forward: bool) -> Option<u64> {
        let ticket = self.ticket?;
        let token = THREAD.with(|thread| {
            if self.id == 0 && !runtime::may_be_enabled() {
                return None;
            }
            thread.in_session(|session| {
                if self.id == 0 {
                    if session.is_too_deep(thread, ticket.site()) {
                        return None;
                    }
                    self.id = thread.id_of(thread.next_token());
                }
                let (future, earlier_polls) = (self.id, self.recorded_polls);
                let extras = Extras { parent: ticket.parent, future, earlier_polls };
                session.try_begin(thread, ticket.site(), extras, forward)
            })?
        });
        self.ticket = self.ticket.filter(|_| self.id != 0);
        token
    }

    fn end_poll(&mut self, token: Option<u64>, ending: Ending) {
        let ending = ending.with(Ending::DAMAGED, self.damaged);
        let ended = token.is_some_and(|token| THREAD.with(|thread| thread.end_with(token, ending)));
        self.recorded_polls += u64::from(token.is_some());
        self.damaged |= !ended;
        if ending.has(Ending::LAST_POLL)
            && let Some(ticket) = self.ticket.take()
            && !ended
        {
            THREAD.with(|thread| thread.in_session(|session| session.lose_scope()));
            if let Some(info) = SITES.get(ticket.site()) {
                info.abandoned_futures.fetch_add(u64::from(self.recorded_polls > 0), Relaxed);
            }
        }
    }
}

impl Drop for Call {
    /// A future that was begun but not completed ends with an empty poll, marked as cancelled.
    #[inline]
    fn drop(&mut self) {
        if self.ticket.is_some() && self.id != 0 {
            let token = self.begin_poll(false);
            self.end_poll(token, Ending::LAST_POLL.with(Ending::CANCELLED, true));
        }
    }
}

struct Polling<'a> {
    call: &'a mut Call,
    token: Option<u64>,
    ending: Ending,
}

impl Drop for Polling<'_> {
    fn drop(&mut self) {
        self.call.end_poll(self.token, self.ending);
    }
}
