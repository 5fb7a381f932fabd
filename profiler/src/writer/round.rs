//! A *round*: one pass of the writer over all streams. The rules that concern several streams at
//! once are here too.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::atomic::Ordering::Relaxed;

use profiler_log::Format;

use super::checkpoints::Checkpoints;
use super::context::Context;
use super::governor::Governor;
use super::stolen::StolenTime;
use super::stream::Stream;
use super::untimed::Untimed;
use super::watch::Watch;
use crate::Overflow;
use crate::runtime::{Live, Settings};
use crate::sys::{self, Sampler};
use crate::transport::{Bookmark, Consumer, Origin, Transport, note_sampling};

/// A scope that stays open is written again now and then, even if nothing has changed. In each such
/// interval, at most [`REPEATED_SCOPES`] scopes are repeated, so thousands of idle threads take
/// turns.
const REPEAT_INTERVAL_NS: u64 = profiler_log::replay::SLICE_AGE_NS;
const REPEATED_SCOPES: usize = 256;

/// When streams are read in the order of time, one may get this far ahead of the others.
const LEAD_NS: u64 = 500_000;

/// The streams that have words to read. They either take turns or, if `is_by_time`, the one that is
/// furthest back in time goes first.
#[derive(Default)]
struct Queue {
    is_by_time: bool,
    entries: BinaryHeap<Reverse<QueueEntry>>,
    /// How many entries have been pushed.
    pushes: u64,
}

/// The order of the fields is the order of the queue.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct QueueEntry {
    /// The time of the stream's next event, or 0 if streams take turns.
    next_ns: u64,
    push_number: u64,
    /// The stream's index in [`Streams::streams`].
    position: usize,
}

impl Queue {
    fn push_if_ready(&mut self, position: usize, stream: &Stream) {
        if stream.inbox.is_ready() {
            let next_ns = if self.is_by_time { stream.next_ns() } else { 0 };
            self.pushes += 1;
            self.entries.push(Reverse(QueueEntry { next_ns, push_number: self.pushes, position }));
        }
    }

    fn pop(&mut self) -> Option<usize> {
        self.entries.pop().map(|Reverse(entry)| entry.position)
    }

    /// The time up to which a stream that was just popped may be read, if there is a limit.
    fn until_ns(&self) -> Option<u64> {
        let Reverse(next) = self.entries.peek().filter(|_| self.is_by_time)?;
        next.next_ns.checked_add(LEAD_NS)
    }
}

/// Says whether a round needs to touch a stream. These lie close together, so that a thousand idle
/// threads cost little.
#[derive(Clone, Copy, Default)]
struct Lookout {
    bookmark: Option<Bookmark>,
    /// When the watch next needs the stream, even if it has nothing new.
    due_ns: u64,
}

/// All streams that have not ended.
pub(super) struct Streams {
    transport: &'static Transport,
    consumer: Consumer<Box<Origin>>,
    checkpoints: Option<Checkpoints>,
    pub(super) untimed: Untimed,
    pub(super) sampler: Sampler,
    /// `None` if no log is written.
    watch: Option<Watch>,
    /// `None` if no thread states are written.
    stolen: Option<StolenTime>,
    streams: Vec<Stream>,
    /// One for each of `streams`.
    lookouts: Vec<Lookout>,
    /// The index in `streams` of each stream, by its id. It has one entry for each stream.
    positions: HashMap<u64, usize>,
    may_fold_to_catch_up: bool,
    /// If the frames that are being built take more memory than this, all streams are sliced.
    max_pending_bytes: usize,
    /// The memory of those frames: the sum of all streams' `pending_bytes`.
    pending_bytes: usize,
    /// How many more open scopes may be repeated in the interval since `repeats_renewed_ns`.
    repeats_left: usize,
    repeats_renewed_ns: u64,
    /// The position at which the next search for scopes to repeat starts.
    next_to_repeat: usize,
}

impl Streams {
    pub(super) fn new(
        settings: &Settings,
        transport: &'static Transport,
        governor: Governor,
        now_ns: u64,
    ) -> Self {
        let mut consumer = Consumer::new(&transport.pool);
        Self {
            transport,
            checkpoints: Checkpoints::new(transport, &mut consumer),
            consumer,
            untimed: Untimed::new(transport, governor, now_ns),
            sampler: Sampler::new(),
            watch: settings.config.log.then(|| Watch::new(settings.config.stacks, transport)),
            stolen: (settings.config.log && settings.config.thread_states)
                .then(StolenTime::default),
            streams: Vec::new(),
            lookouts: Vec::new(),
            positions: HashMap::new(),
            may_fold_to_catch_up: settings.config.overflow == Overflow::Drop
                && settings.format() == Format::Text,
            max_pending_bytes: settings.buffer_bytes / 8,
            pending_bytes: 0,
            repeats_left: 0,
            repeats_renewed_ns: 0,
            next_to_repeat: 0,
        }
    }

    /// Reads all that has been published by now, and returns how many words that was. A round that
    /// `is_brief` is one for the watch, and samples only the threads that have something new.
    pub(super) fn round(&mut self, is_brief: bool, context: &mut Context) -> usize {
        self.transport.note_progress();
        if let Some(watch) = &mut self.watch {
            watch.collect(self.streams.iter_mut().map(|it| &mut it.watched), &self.sampler);
        }
        self.receive(context);
        let mut backlog = 0;
        let mut ready = Queue { is_by_time: context.replay.needs_order(), ..Queue::default() };
        let began_ns = sys::monotonic_ns();
        let is_quiet =
            |it: &Lookout| began_ns < it.due_ns && it.bookmark.is_some_and(Bookmark::is_at_end);
        let active =
            Vec::from_iter((0..self.lookouts.len()).filter(|at| !is_quiet(&self.lookouts[*at])));
        for &position in &active {
            let stream = &mut self.streams[position];
            backlog += stream.note_published();
            ready.push_if_ready(position, stream);
        }
        // This comes second, so that the tallies cover every reading among those words.
        match is_brief {
            true => active.iter().for_each(|at| self.streams[*at].answer_tally(&self.sampler)),
            false => self.sample_threads(),
        }
        let published = backlog;
        self.stolen.iter_mut().for_each(|it| it.has_events |= published > 0);
        // The clocks are read after the streams' lengths, so that every stamp to be read lies
        // before that anchor and can be interpolated.
        context.begin_round(published > 0);
        let now_ns = context.now_ns();
        self.untimed.governor.measure_costs(&mut context.replay, now_ns);

        // Each stream reads up to one chunk at a time. A stream that waits for a future's earlier
        // poll on another stream goes to the back of the queue.
        let mut waiting_in_a_row = 0;
        while let Some(position) = ready.pop() {
            backlog += self.receive(context);
            self.note_backlog(backlog, context);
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
            if waiting_in_a_row >= ready.entries.len() {
                if !self.give_up_a_wait(&ready) {
                    break;
                }
                waiting_in_a_row = 0;
            }
        }
        self.transport.backlog_words.store(0, Relaxed);
        self.untimed.governor.watch_load(context.now_ns());
        self.watch_for_stalls(&active, context);
        self.remove_finished(&active, context);
        if let Some(watch) = &mut self.watch {
            watch.write(context);
        }
        self.checkpoint_if_due(false, context);
        self.checkpoints.take_if(|it| it.give_up_if_starved(&mut self.consumer, context.now_ns()));
        debug_assert_eq!(self.positions.len(), self.streams.len());
        debug_assert_eq!(
            self.pending_bytes,
            self.streams.iter().map(|stream| stream.events.pending_bytes()).sum()
        );
        published
    }

    fn watch_for_stalls(&mut self, active: &[usize], context: &mut Context) {
        for &position in active {
            let stream = &mut self.streams[position];
            let due_ns = match &mut self.watch {
                _ if !stream.is_up_to_date() => 0,
                Some(watch) => {
                    stream.release_glimpse(context);
                    stream.watched.note_counts(self.untimed.progress_of(stream), context.now_ns());
                    let thread = (stream.thread.id, &stream.events);
                    watch.check(&mut stream.watched, thread, &self.sampler, &mut context.replay)
                }
                None => u64::MAX,
            };
            self.lookouts[position] = Lookout { bookmark: stream.inbox.bookmark(), due_ns };
        }
    }

    /// How often the watch needs a round, if the usual ones are not enough.
    pub(super) fn watch_interval_ns(&self) -> Option<u64> {
        self.watch.as_ref().filter(|_| !self.streams.is_empty())?.interval_ns()
    }

    /// Passes the counts of untimed calls on to the replay, if that is due or `urgent`.
    pub(super) fn collect_untimed(&mut self, urgent: bool, context: &mut Context) {
        if self.untimed.collect(urgent, &mut self.streams, context) {
            self.pending_bytes = self.streams.iter().map(|it| it.events.pending_bytes()).sum();
        }
    }

    pub(super) fn note_stolen_time(&mut self, context: &mut Context) {
        if let Some(stolen) = &mut self.stolen {
            let is_in_scope = self.streams.iter().any(|stream| stream.events.depth() > 0);
            stolen.check(is_in_scope, &self.sampler, &mut context.output);
        }
    }

    /// Samples the threads that have been off their CPUs.
    pub(super) fn sample_threads(&mut self) {
        self.streams.iter_mut().for_each(|stream| stream.answer_tally(&self.sampler));
        note_sampling(self.streams.len());
    }

    fn checkpoint_if_due(&mut self, has_events: bool, context: &mut Context) {
        let is_due = |it: &mut Checkpoints| it.is_due(has_events, &self.consumer, context.now_ns());
        if self.checkpoints.as_mut().is_some_and(is_due) {
            self.checkpoint(context);
        }
    }

    /// Makes sure that what the log has now stays in it. A recovery cuts it back to the older of two
    /// checkpoints, and can replay only events.
    pub(super) fn secure_log(&mut self, context: &mut Context) {
        context.output.write_out();
        (0..2).for_each(|_| self.checkpoint(context));
    }

    fn checkpoint(&mut self, context: &mut Context) {
        let Some(checkpoints) = &mut self.checkpoints else { return };
        self.untimed.collect(true, &mut self.streams, context);
        checkpoints.make(&mut self.streams, &self.untimed.reported, &mut self.consumer, context);
        self.pending_bytes = self.streams.iter().map(|it| it.events.pending_bytes()).sum();
    }

    /// Called when all queued streams wait for earlier polls. The stream that is furthest back in
    /// time stops waiting, because the polls that the others need may come later in that stream.
    /// Returns false if every missing poll could still be published.
    fn give_up_a_wait(&mut self, waiting: &Queue) -> bool {
        let overdue = |&Reverse(QueueEntry { position, .. })| {
            Some((self.streams[position].overdue_poll_ns()?, position))
        };
        let Some((_, position)) = waiting.entries.iter().filter_map(overdue).min() else {
            return false;
        };
        self.streams[position].events.give_up_waiting();
        true
    }

    /// Queues the chunks that threads have opened, and returns how many words they can hold.
    fn receive(&mut self, context: &mut Context) -> usize {
        let mut words = 0;
        while let Some(mut opened) = self.consumer.receive() {
            if let Some(origin) = opened.identity.take() {
                self.positions.insert(opened.stream, self.streams.len());
                self.streams.push(Stream::new(opened.stream, *origin, context));
                self.lookouts.push(Lookout::default());
            }
            if let Some(&position) = self.positions.get(&opened.stream) {
                words += self.streams[position].inbox.push(opened);
            }
        }
        words
    }

    /// Tells the threads and the replay how far the writer is behind.
    ///
    /// Folding is faster than writing text, so a writer of text that is behind by a third of the
    /// pool folds until it has caught up. Writing compact is no slower than folding.
    fn note_backlog(&mut self, backlog: usize, context: &mut Context) {
        self.transport.backlog_words.store(backlog, Relaxed);
        self.untimed.governor.watch_load(context.now_ns());
        // A backlog of half the free words is a third of the pool. Once the writer is behind, it
        // counts as having caught up only when the backlog is nearly gone.
        let tolerated =
            self.transport.pool.available_words() / if context.replay.is_behind { 32 } else { 2 };
        context.replay.is_behind = self.may_fold_to_catch_up && backlog > tolerated;
    }

    fn remove_finished(&mut self, active: &[usize], context: &mut Context) {
        for &position in active.iter().rev() {
            if self.streams[position].inbox.is_finished() {
                let mut stream = self.streams.swap_remove(position);
                self.lookouts.swap_remove(position);
                self.positions.remove(&stream.id);
                if let Some(moved) = self.streams.get(position) {
                    self.positions.insert(moved.id, position);
                }
                self.pending_bytes -= stream.events.pending_bytes();
                self.untimed.retire(&mut stream, context);
                stream.finish(context);
            }
        }
    }

    /// Writes a slice of each open root that has not been written for a while.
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

    /// Has the replay and the switches follow settings that have changed. All that was recorded under
    /// the earlier ones must have been read.
    pub(super) fn follow_settings(&mut self, [before, now]: [&Live; 2], context: &mut Context) {
        self.collect_untimed(true, context);
        self.untimed.governor.report_overhead(true, context);
        self.untimed.governor.restart(&context.replay);
        self.slice_all(context);
        if before.keep != now.keep {
            context.change_keep(now.keep.clone());
            self.streams.iter_mut().for_each(|stream| stream.events.follow_keep(&context.replay));
        }
    }

    /// At exit: writes everything, and marks what is open as unfinished.
    pub(super) fn finish(&mut self, context: &mut Context) {
        self.note_stolen_time(context);
        for stream in self.streams.drain(..) {
            stream.finish(context);
        }
        if let Some(mut watch) = self.watch.take() {
            watch.write(context);
        }
        context.finish_futures();
    }
}
