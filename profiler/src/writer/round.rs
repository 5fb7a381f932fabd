//! One pass over all streams, and the policies that span them.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::atomic::Ordering::Relaxed;

use profiler_log::Thread;

use super::checkpoints::Checkpoints;
use super::context::Context;
use super::stream::Stream;
use crate::Overflow;
use crate::runtime::Settings;
use crate::transport::{Consumer, Link};

/// In each such interval, at most [`REPEATED_SCOPES`] open scopes are written again although
/// nothing has changed. Thousands of idle threads take turns.
const REPEAT_INTERVAL_NS: u64 = 800_000_000;
const REPEATED_SCOPES: usize = 256;

/// Where streams are read in the order of time, one may get this far ahead of another.
const LEAD_NS: u64 = 500_000;

/// The streams that have words to read. They take turns, or the one that is furthest back goes first.
#[derive(Default)]
struct Queue {
    is_by_time: bool,
    /// The time or 0, the turn, and the stream's position.
    streams: BinaryHeap<Reverse<(u64, u64, usize)>>,
    turns: u64,
}

impl Queue {
    fn push_if_ready(&mut self, position: usize, stream: &Stream) {
        if stream.inbox.is_ready() {
            let next_ns = if self.is_by_time { stream.next_ns() } else { 0 };
            self.turns += 1;
            self.streams.push(Reverse((next_ns, self.turns, position)));
        }
    }

    fn pop(&mut self) -> Option<usize> {
        self.streams.pop().map(|Reverse((_, _, position))| position)
    }

    /// How far a stream may be read while these wait.
    fn until_ns(&self) -> Option<u64> {
        let Reverse((next_ns, ..)) = self.streams.peek().filter(|_| self.is_by_time)?;
        next_ns.checked_add(LEAD_NS)
    }
}

pub(super) struct Streams {
    link: &'static Link,
    consumer: Consumer<Box<Thread>>,
    checkpoints: Option<Checkpoints>,
    streams: Vec<Stream>,
    positions: HashMap<u64, usize>,
    may_fold_to_catch_up: bool,
    /// What all frames under construction may weigh together, and what they do.
    max_pending_bytes: usize,
    pending_bytes: usize,
    repeats_left: usize,
    repeats_renewed_ns: u64,
    next_to_repeat: usize,
}

impl Streams {
    pub(super) fn new(settings: &Settings, link: &'static Link) -> Self {
        let mut consumer = Consumer::new(&link.pool);
        Self {
            link,
            checkpoints: Checkpoints::new(link, &mut consumer),
            consumer,
            streams: Vec::new(),
            positions: HashMap::new(),
            may_fold_to_catch_up: settings.config.overflow == Overflow::Drop,
            max_pending_bytes: settings.buffer_bytes / 8,
            pending_bytes: 0,
            repeats_left: 0,
            repeats_renewed_ns: 0,
            next_to_repeat: 0,
        }
    }

    /// Reads all that has been published by now, and returns how many words that was.
    pub(super) fn round(&mut self, context: &mut Context) -> usize {
        self.link.note_progress();
        self.receive(context);
        let mut backlog = 0;
        let mut ready = Queue { is_by_time: context.replay.needs_order(), ..Queue::default() };
        for (position, stream) in self.streams.iter_mut().enumerate() {
            backlog += stream.look();
            ready.push_if_ready(position, stream);
        }
        let published = backlog;
        // After the look, so that every tick to be read lies before the new anchor.
        context.begin_round(published > 0);

        // A chunk from each in turn. A stream that waits for another's poll goes to the back.
        let mut waiting_in_a_row = 0;
        while let Some(position) = ready.pop() {
            backlog += self.receive(context);
            self.judge_pace(backlog, context);
            let stream = &mut self.streams[position];
            self.pending_bytes -= stream.events.pending_bytes();
            let words = stream.read(&mut self.consumer, context, ready.until_ns());
            self.pending_bytes += stream.events.pending_bytes();
            backlog = backlog.saturating_sub(words);
            waiting_in_a_row =
                if words == 0 && stream.events.is_waiting() { waiting_in_a_row + 1 } else { 0 };
            ready.push_if_ready(position, stream);
            if self.pending_bytes > self.max_pending_bytes {
                self.slice_all(context);
            }
            self.checkpoint_if_due(words > 0, context);
            if waiting_in_a_row >= ready.streams.len() {
                if !self.give_up_a_wait(&ready) {
                    break;
                }
                waiting_in_a_row = 0;
            }
        }
        self.link.backlog_words.store(0, Relaxed);
        self.remove_finished(context);
        self.checkpoint_if_due(false, context);
        self.checkpoints.take_if(|it| it.gives_up(&mut self.consumer, context.now_ns()));
        published
    }

    fn checkpoint_if_due(&mut self, has_news: bool, context: &mut Context) {
        let Some(checkpoints) = &mut self.checkpoints else { return };
        if checkpoints.is_due(has_news, &self.consumer, context.now_ns()) {
            self.slice_all(context);
            let Self { checkpoints, streams, consumer, .. } = self;
            checkpoints.iter_mut().for_each(|it| it.make(streams, consumer, context));
        }
    }

    /// Ends the oldest wait, since the others' polls may lie behind it. False if it is too soon.
    fn give_up_a_wait(&mut self, waiting: &Queue) -> bool {
        let overdue = |&Reverse((_, _, position)): &Reverse<(u64, u64, usize)>| {
            Some((self.streams[position].overdue_poll_ns()?, position))
        };
        let Some((_, position)) = waiting.streams.iter().filter_map(overdue).min() else {
            return false;
        };
        self.streams[position].events.give_up_waiting();
        true
    }

    /// Queues the chunks that threads have opened, and returns how many words they hold.
    fn receive(&mut self, context: &Context) -> usize {
        let mut words = 0;
        while let Some(mut opened) = self.consumer.receive() {
            if let Some(thread) = opened.identity.take() {
                self.positions.insert(opened.stream, self.streams.len());
                self.streams.push(Stream::new(opened.stream, *thread, context));
            }
            if let Some(&position) = self.positions.get(&opened.stream) {
                words += self.streams[position].inbox.push(opened);
            }
        }
        words
    }

    /// Folding is several times faster than writing, so a writer that has fallen behind by a third
    /// of the pool folds until it has caught up. The rest of the pool covers its being descheduled.
    fn judge_pace(&self, backlog: usize, context: &mut Context) {
        self.link.backlog_words.store(backlog, Relaxed);
        let tolerated =
            self.link.pool.available_words() / if context.replay.is_behind { 32 } else { 2 };
        context.replay.is_behind = self.may_fold_to_catch_up && backlog > tolerated;
    }

    fn remove_finished(&mut self, context: &mut Context) {
        for position in (0..self.streams.len()).rev() {
            if self.streams[position].inbox.is_finished() {
                let stream = self.streams.swap_remove(position);
                self.positions.remove(&stream.id);
                self.positions.extend(self.streams.get(position).map(|moved| (moved.id, position)));
                self.pending_bytes -= stream.events.pending_bytes();
                stream.finish(context);
            }
        }
    }

    /// Writes what has waited long enough under roots that are still open.
    pub(super) fn slice_old_frames(&mut self, context: &mut Context) {
        let now_ns = context.now_ns();
        if now_ns - self.repeats_renewed_ns >= REPEAT_INTERVAL_NS {
            (self.repeats_left, self.repeats_renewed_ns) = (REPEATED_SCOPES, now_ns);
        }
        let (count, first) = (self.streams.len(), self.next_to_repeat);
        for position in (first..first + count).map(|position| position % count) {
            let stream = &mut self.streams[position];
            if stream.events.slice_due_ns().is_none_or(|due_ns| now_ns < due_ns) {
                continue;
            }
            if !stream.events.has_changed(now_ns) {
                if self.repeats_left == 0 {
                    continue;
                }
                self.repeats_left = self.repeats_left.saturating_sub(stream.events.depth());
                self.next_to_repeat = position + 1;
            }
            self.pending_bytes -= stream.events.pending_bytes();
            stream.refresh(context);
            self.pending_bytes += stream.events.pending_bytes();
        }
    }

    /// Writes every ended scope and every value.
    pub(super) fn slice_all(&mut self, context: &mut Context) {
        for stream in self.streams.iter_mut().filter(|stream| stream.events.pending_bytes() > 0) {
            stream.slice(context);
        }
        self.pending_bytes = 0;
    }

    /// At exit: writes everything, and marks what is open as unfinished.
    pub(super) fn finish(&mut self, context: &mut Context) {
        for stream in self.streams.drain(..) {
            stream.finish(context);
        }
        context.finish_futures();
    }
}
