//! One thread's chunks, and their replay.

use std::sync::Arc;

use profiler_log::{Thread, replay};

use super::context::Context;
use super::watch::Watched;
use crate::sys::Sampler;
use crate::transport::{Consumer, Inbox, Origin, SharedTally};

/// One thread's events on their way to the log.
pub(super) struct Stream {
    pub(super) id: u64,
    pub(super) thread: Thread,
    pub(super) inbox: Inbox,
    pub(super) events: replay::Stream,
    pub(super) watched: Watched,
    tally: Option<Arc<SharedTally>>,
    /// How many published words have not been read yet.
    unread: usize,
    /// How many of the unread words had already been published in an earlier round; at most
    /// `unread`.
    overdue: usize,
    /// The time of the next event, if the last read stopped in front of it.
    next_ns: Option<u64>,
}

impl Stream {
    pub(super) fn new(id: u64, Origin { thread, tally }: Origin, context: &mut Context) -> Self {
        context.replay.counts_allocations |= thread.measures.allocations;
        let events = replay::Stream::new(thread.clone(), &context.replay);
        let (inbox, watched) = Default::default();
        Self { id, thread, inbox, events, watched, tally, unread: 0, overdue: 0, next_ns: None }
    }

    /// Notes how far the thread has published at the start of a round, and returns how many words
    /// are unread.
    pub(super) fn note_published(&mut self) -> usize {
        self.overdue = std::mem::replace(&mut self.unread, self.inbox.note_published());
        self.unread
    }

    /// Samples the thread, if it has been off its CPU since the previous call.
    pub(super) fn answer_tally(&mut self, sampler: &Sampler) {
        if let Some(tally) = &self.tally {
            let (id, readings) = (self.thread.id, &mut self.events.readings);
            tally.answer(|it| readings.add(it, sampler.sample(id), || sampler.exact_turns(id)));
        }
    }

    /// If the stream has been waiting for a future's earlier polls since a previous round, the time
    /// at which it is stuck.
    ///
    /// By now, all earlier polls that will ever arrive have been published. Those that are still
    /// missing may have run in the parent, before a fork.
    pub(super) fn overdue_poll_ns(&self) -> Option<u64> {
        (self.events.is_waiting() && self.overdue > 0).then(|| self.events.last_ns())
    }

    /// Reads up to one chunk, and no event after `until_ns`. Returns how many words that was.
    pub(super) fn read(
        &mut self,
        consumer: &mut Consumer<Box<Origin>>,
        context: &mut Context,
        until_ns: Option<u64>,
    ) -> usize {
        let hold_at_ns = self.watched.hold_at_ns();
        let until_ns = until_ns.into_iter().chain(hold_at_ns).min();
        let words = self.inbox.read(consumer, |mut words| {
            let (count, next_ns) = match until_ns {
                Some(until_ns) => context.replay.timebase.count_until(words.clone(), until_ns),
                None => (words.len(), None),
            };
            self.next_ns = next_ns;
            words.truncate(count);
            let cells = words.cells();
            let read = context.with_sink(|replay, sink| self.events.read(words, replay, sink));
            self.events.readings.write_back(&cells[..read]);
            read
        });
        (self.unread, self.overdue) = (self.unread - words, self.overdue.saturating_sub(words));
        if hold_at_ns.is_some_and(|at_ns| self.next_ns > Some(at_ns)) && !self.events.is_waiting() {
            self.release_glimpse(context);
        }
        words
    }

    /// See [`Watched::release`].
    pub(super) fn release_glimpse(&mut self, context: &mut Context) {
        self.watched.release(&self.thread, &self.events, context);
    }

    /// Whether all that was published at the start of the round has been read.
    pub(super) fn is_up_to_date(&self) -> bool {
        self.unread == 0
    }

    /// A time no later than the next event's. For a stream that waits for another it is `u64::MAX`,
    /// so that all others are read first.
    pub(super) fn next_ns(&self) -> u64 {
        if self.events.is_waiting() {
            u64::MAX
        } else {
            self.next_ns.unwrap_or(self.events.last_ns())
        }
    }

    /// The time up to which all the thread's events have been read.
    fn known_until_ns(&self, context: &Context) -> u64 {
        if self.inbox.is_ready() { self.events.last_ns() } else { context.now_ns() }
    }

    /// Writes the slice that is due.
    pub(super) fn refresh(&mut self, context: &mut Context) {
        let now_ns = self.known_until_ns(context);
        context.with_sink(|replay, sink| self.events.refresh(now_ns, replay, sink));
    }

    /// Writes what has ended so far, with the scopes that are open now.
    pub(super) fn slice(&mut self, context: &mut Context) {
        let now_ns = self.known_until_ns(context);
        context.with_sink(|replay, sink| self.events.slice(now_ns, replay, sink));
    }

    /// See [`replay::Stream::prepare_checkpoint`].
    pub(super) fn prepare_checkpoint(
        &mut self,
        room: &mut usize,
        context: &mut Context,
    ) -> Vec<u64> {
        let now_ns = self.known_until_ns(context);
        context.with_sink(|replay, sink| self.events.prepare_checkpoint(now_ns, room, replay, sink))
    }

    pub(super) fn finish(mut self, context: &mut Context) {
        self.release_glimpse(context);
        let now_ns = context.now_ns();
        context.with_sink(|replay, sink| self.events.finish(now_ns, replay, sink));
    }
}
