//! Reads one thread's events. The loop in [`plain`] takes the common ones, and this module the
//! rest.

mod checkpoint;
mod polls;
mod slices;
mod spans;

use std::ops::Range;

use super::calls::{Calls, Outcome};
use super::plain::{self, Stop};
use super::retention::{CallContext, Stall, Upcoming};
use super::tree::{Decision, LONG_NS, Tree};
use super::{Readings, Replay, Sink};
use crate::events::{BadWord, Decoder, Ending, Event, Extras, SiteKey, Taking, Word};
use crate::{Datum, FutureCall, Holder, Link, Measures, PathId, Thread, Usage, Value};
use spans::FirstExit;

/// The replay of one thread's events.
pub struct Stream {
    /// Completes the thread's readings with what only the writer can find out.
    pub readings: Readings,
    decoder: Decoder,
    /// The time of the latest event. Times never run backwards, whatever the counter does.
    last_ns: u64,
    /// Only a begin or an end can take a reading. If the latest events were others, such as values,
    /// this is the time from the last begin or end to `last_ns`.
    /// The loop in [`plain`] does not update it, so it is valid only while it ends at `last_ns`.
    without_reading_ns: Range<u64>,
    /// The next word ends a future's last poll, whose earlier polls have not been read yet.
    is_waiting: bool,
    /// See [`Self::give_up_waiting`].
    has_given_up: bool,
    /// See [`spans`].
    first_exit: Option<FirstExit>,
    calls: Calls,
    /// `None` if no frames are built. Otherwise it has the same depth as `calls`.
    tree: Option<Tree>,
}

impl Stream {
    /// A stream that has read nothing yet.
    pub fn new(thread: Thread, replay: &Replay) -> Self {
        Self {
            readings: Readings::default(),
            decoder: Decoder::default(),
            last_ns: 0,
            without_reading_ns: 0..0,
            is_waiting: false,
            has_given_up: false,
            first_exit: None,
            calls: Calls::default(),
            tree: replay.builds_frames.then(|| Tree::new(thread, replay)),
        }
    }

    /// How many scopes are open.
    pub fn depth(&self) -> usize {
        self.calls.depth()
    }

    /// The time of the latest event.
    pub fn last_ns(&self) -> u64 {
        self.last_ns
    }

    /// Whether it has stopped at a future's last poll, because earlier polls ran on another thread
    /// and have not been read yet.
    pub fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    /// Stops waiting for a future's earlier polls. The next read counts that future as lost.
    pub fn give_up_waiting(&mut self) {
        self.has_given_up = true;
    }

    /// Reads `words`, and returns how many it has read. That is all of them, unless it [is
    /// waiting](Self::is_waiting).
    pub fn read<W>(&mut self, words: W, replay: &mut Replay, sink: Sink) -> usize
    where
        W: ExactSizeIterator<Item = u64> + Clone,
    {
        let count = words.len();
        self.resume(words.clone(), replay);
        let left = self.read_words(words, replay, sink);
        self.pause(replay);
        count - left
    }

    /// Returns how many words are left unread.
    fn read_words<W>(&mut self, mut words: W, replay: &mut Replay, sink: Sink) -> usize
    where
        W: ExactSizeIterator<Item = u64> + Clone,
    {
        loop {
            if self.has_undecided_exit() {
                self.before_word(words.clone().next(), replay, sink);
            }
            let Self { calls, tree, last_ns, .. } = self;
            let word = match plain::read(&mut words, last_ns, calls, tree.as_mut(), replay) {
                Stop::NoMoreWords => break 0,
                Stop::FrameIsDue => {
                    self.after_end(self.last_ns, replay, sink);
                    continue;
                }
                Stop::Unusual(word) => word,
            };
            if let Some((allocations, allocated_bytes)) = Word::allocations(word) {
                self.calls.add_usage(Usage { allocations, allocated_bytes, ..Usage::default() });
            } else if !self.read_empty_spans(word, &mut words, replay, sink)
                && !self.read_any(word, replay, sink)
            {
                break words.len() + 1;
            }
        }
    }

    /// Catches up with what other threads have done, before `words` are read.
    fn resume(&mut self, words: impl ExactSizeIterator<Item = u64>, replay: &mut Replay) {
        self.calls.resume(&mut replay.statistics);
        let Some(tree) = &mut self.tree else { return };
        tree.set_behind(replay.is_behind);
        let (thread, undecided) =
            (tree.thread_key(), self.calls.starts().nth(tree.folding_scopes()));
        if let Some((retention, watcher)) = replay.retention.as_mut().zip(tree.watcher()) {
            let last = words.len().checked_sub(1).and_then(|last| { words }.nth(last));
            let until_ns = last.and_then(|word| replay.timebase.time_of(word));
            let open_since_ns = undecided.map_or(u64::MAX, |(_, start_ns)| start_ns);
            let until_ns = until_ns.unwrap_or(replay.timebase.now_ns());
            retention.resume(
                watcher,
                thread,
                Upcoming { open_since_ns, last_ns: self.last_ns, until_ns },
            );
        }
    }

    /// Leaves the shared state ready for other threads to be read.
    fn pause(&mut self, replay: &mut Replay) {
        self.calls.pause(&mut replay.statistics);
        let Some(tree) = &mut self.tree else { return };
        debug_assert_eq!(tree.depth(), self.calls.depth());
        tree.trim();
        let Some(retention) = &mut replay.retention else { return };
        // A scope such as `main` will not be kept with all its descendants. Once it has many, they
        // are folded as they end, and do not pile up in the frame.
        for (name, _) in self.calls.starts().skip(tree.folding_scopes()) {
            if !(tree.next_scope_is_crowded() && retention.lacks_limit(name)) {
                break;
            }
            tree.fold_next_scope();
        }
        let stalls = self.calls.starts().filter_map(|(name, start_ns)| {
            let slow_from_ns = start_ns.checked_add(retention.thresholds[name.index()].above_ns)?;
            Some(Stall { slow_from_ns, start_ns, end_ns: u64::MAX, thread: tree.thread_key() })
        });
        let stall = stalls.min();
        tree.watcher().into_iter().for_each(|watcher| retention.pause(watcher, stall));
    }

    /// Reads a word of any kind. Returns false if it has to wait for another stream.
    #[inline(never)]
    fn read_any(&mut self, word: u64, replay: &mut Replay, sink: Sink) -> bool {
        let (event, ticks) = match Word::parse(word) {
            Word::End { ending, ticks } => {
                self.advance(ticks, replay);
                let lacks = Measures::new(
                    ending.has(Ending::LACKS_STATES),
                    ending.has(Ending::LACKS_ALLOCATIONS),
                );
                self.calls.add_usage(Usage { lacks, ..Usage::default() });
                return ending.has(Ending::FIRST_EXIT) && self.note_first_exit(ending)
                    || self.end(ending, replay, sink);
            }
            Word::Other if word == Word::CLOSE_SPAN => {
                self.close_span(replay, sink);
                return true;
            }
            Word::Begin { site, ticks } => (Event::Begin(site, Extras::default()), ticks),
            Word::Other => match self.decoder.feed(word) {
                Ok(Some(event)) => event,
                Ok(None) => return true,
                Err(BadWord) => {
                    replay.loss.values += 1;
                    return true;
                }
            },
        };
        let reported_ns = self.states_reported_until_ns();
        let now_ns = self.advance(ticks, replay);
        let has_reading = matches!(event, Event::Begin(..) | Event::Used { .. });
        self.without_reading_ns = if has_reading { now_ns } else { reported_ns }..now_ns;
        match event {
            Event::Begin(site, Extras { parent, future, earlier_polls }) => {
                let link = (parent.path != 0).then(|| replay.sites.link(parent)).flatten();
                let call = FutureCall { id: future, polls: earlier_polls, ..FutureCall::default() };
                self.begin(site, link, (future != 0).then_some(call), replay, sink);
            }
            Event::Value(site, number) => self.value(site, Datum::Number(number), replay, sink),
            Event::Text(site, text) => self.value(site, Datum::Text(text), replay, sink),
            Event::Mark(id) => self.calls.detail().into_iter().for_each(|it| it.id = Some(id)),
            Event::Waited(ns) => self.calls.waited(ns, now_ns),
            Event::Used { usage, interval_ns } => {
                let usage = self.readings.complete(usage, interval_ns, now_ns);
                self.calls.divide_usage(usage, interval_ns, now_ns)
            }
            Event::HeldBy(taking) => self.note_holder(&taking, replay),
        }
        true
    }

    /// The time of the latest begin or end, up to which the thread has reported its states.
    fn states_reported_until_ns(&self) -> u64 {
        let Range { start, end } = self.without_reading_ns;
        if end == self.last_ns { start } else { self.last_ns }
    }

    /// Notes who held the lock that the innermost scope has waited for.
    ///
    /// The wait may turn out to have been mostly preemption. The log has both facts, and `perfinfo
    /// slowest` blames the holder only for time in which the thread was not runnable.
    fn note_holder(&mut self, taking: &Taking, replay: &mut Replay) {
        let path = replay.sites.path(taking.path).unwrap_or(PathId::EMPTY);
        let ago_ns = taking.ticks_ago as f64 * replay.timebase.ns_per_tick();
        let taken_ns = self.last_ns.saturating_sub(ago_ns as u64);
        if let Some(detail) = self.calls.detail() {
            detail.holder =
                Some(Holder::new(taking.thread_id, taking.name(), path, taken_ns).into());
        }
    }

    /// Opens a scope at the time of the latest event.
    fn begin(
        &mut self,
        site: SiteKey,
        link: Option<Link>,
        future: Option<FutureCall>,
        replay: &mut Replay,
        sink: Sink,
    ) {
        self.calls.begin(replay.site(site), self.last_ns, &mut replay.statistics);
        if let Some(tree) = &mut self.tree {
            if tree.awaits_root() {
                tree.before_root(self.last_ns, replay, sink);
            }
            tree.begin();
        }
        if link.is_some() || future.is_some() {
            self.calls.detail().into_iter().for_each(|it| (it.link, it.future) = (link, future));
        }
    }

    /// Adds a value that was recorded at the time of the latest event.
    fn value(&mut self, site: SiteKey, datum: Datum, replay: &mut Replay, sink: Sink) {
        let site = replay.site(site);
        if let Some(tree) = &mut self.tree {
            tree.value(Value::new(site.id, self.last_ns, datum), site.line_bytes);
            self.after_end(self.last_ns, replay, sink);
        }
    }

    /// Makes `ticks` the time of the latest event, and returns it in nanoseconds.
    fn advance(&mut self, ticks: u64, replay: &Replay) -> u64 {
        self.last_ns = replay.timebase.reader(self.last_ns).read(ticks, &replay.timebase);
        self.last_ns
    }

    /// Ends the innermost scope at the time of the latest event. Returns false, and ends nothing,
    /// if it is a future's last poll and earlier polls are still unread.
    fn end(&mut self, ending: Ending, replay: &mut Replay, sink: Sink) -> bool {
        let mut outcome = Outcome::of(ending);
        let may_end = self.join(ending, &mut outcome, replay);
        if may_end {
            self.carry_values(ending, replay);
            self.end_as(outcome, replay, sink);
        }
        may_end
    }

    /// Ends the innermost scope, decides whether it is written, and adds it to the tree.
    fn end_as(&mut self, outcome: Outcome, replay: &mut Replay, sink: Sink) {
        let ended = self.calls.end(self.last_ns, outcome, &mut replay.statistics);
        if let Some((tree, (site, mut node))) = self.tree.as_mut().zip(ended) {
            let (is_certain, is_outermost) = (tree.is_certain(), tree.is_outermost());
            let thread = tree.thread_key();
            let decision = match replay.retention.as_mut().zip(tree.watcher()) {
                Some((retention, watcher)) => {
                    let progress = replay.futures.progress(&node);
                    let context = CallContext { thread, is_outermost, is_certain, progress };
                    retention.judge(site.name, &mut node, context, watcher)
                }
                None if node.wall_ns() > LONG_NS => Decision::WriteSubtree,
                None => Decision::MayFold,
            };
            tree.end(site, node, decision);
            replay.retention.iter_mut().for_each(|it| it.charge(tree.take_uncharged_bytes()));
            self.after_end(self.last_ns, replay, sink);
        }
    }
}
