//! One thread's chunks, and their replay.

use profiler_log::{Thread, replay};

use super::context::Context;
use crate::transport::{Consumer, Inbox};

/// One thread's events on their way to the log.
pub(super) struct Stream {
    pub(super) id: u64,
    pub(super) inbox: Inbox,
    pub(super) events: replay::Stream,
    /// Words that have been seen and not read, and how many of them an earlier round saw.
    unread: usize,
    overdue: usize,
}

impl Stream {
    pub(super) fn new(id: u64, thread: Thread, context: &Context) -> Self {
        let events = replay::Stream::new(thread, &context.replay);
        Self { id, inbox: Inbox::default(), events, unread: 0, overdue: 0 }
    }

    /// Begins a round, and returns how many words are unread.
    pub(super) fn look(&mut self) -> usize {
        self.overdue = std::mem::replace(&mut self.unread, self.inbox.look());
        self.unread
    }

    /// The time of the last poll at which it waits, if an earlier round saw that poll. This round
    /// has then seen all earlier polls that will ever come; the rest may have run before a fork.
    pub(super) fn overdue_poll_ns(&self) -> Option<u64> {
        (self.events.is_waiting() && self.overdue > 0).then(|| self.events.last_ns())
    }

    /// Reads up to one chunk, and returns how many words.
    pub(super) fn read(
        &mut self,
        consumer: &mut Consumer<Box<Thread>>,
        context: &mut Context,
    ) -> usize {
        let words = self.inbox.read(consumer, |words| {
            context.with_sink(|replay, sink| self.events.read(words, replay, sink))
        });
        (self.unread, self.overdue) = (self.unread - words, self.overdue.saturating_sub(words));
        words
    }

    /// Writes what has ended so far, with the scopes that are open now.
    pub(super) fn slice(&mut self, context: &mut Context) {
        let caught_up = !self.inbox.is_ready();
        let now_ns = if caught_up { context.now_ns() } else { self.events.last_ns() };
        context.with_sink(|replay, sink| self.events.slice(now_ns, replay, sink));
    }

    pub(super) fn finish(self, context: &mut Context) {
        let now_ns = context.now_ns();
        context.with_sink(|replay, sink| self.events.finish(now_ns, replay, sink));
    }
}
