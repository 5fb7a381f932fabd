//! Reads one thread's events. The loop in [`plain`] takes the common ones, and this module the
//! rest.

mod checkpoint;
mod choices;
mod polls;
mod saved_folds;
mod slices;
mod spans;
mod untimed;
mod watched;

use std::ops::Range;

pub use slices::SLICE_AGE_NS;

use super::draft::{Draft, Stay};
use super::estimates::Inside;
use super::measurements::MeasuredScopes;
use super::occupancy::Occupancy;
use super::plain::{self, Stop};
use super::retention::{Stall, Upcoming};
use super::stack::{Outcome, Stack};
use super::{Readings, Replay, Sink};
use crate::events::{BadWord, Decoder, Ending, Event, Extras, SiteKey, Taking, UntimedCalls, Word};
use crate::{Datum, FutureCall, Holder, Kind, Link, Measures, PathId, Thread, Usage, Value};
use choices::{FEW_NODES, THINNING_BYTES};
use slices::{PutOff, Sums};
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
    has_polled: bool,
    /// See [`spans`].
    first_exit: Option<FirstExit>,
    stack: Stack,
    occupancy: Occupancy,
    measured: MeasuredScopes,
    /// `None` if no frames are built.
    draft: Option<Draft>,
    /// The draft is thinned out once its nodes take more memory than this.
    thin_at_bytes: usize,
    /// The time of the latest slice.
    sliced_ns: u64,
    put_off: Option<PutOff>,
    /// Set with `PROFILER_KEEP`: folds and summaries of values wait until this time, because they
    /// are most of what such a log holds.
    sums_due_ns: Option<u64>,
    /// For how many of the draft's nodes the budget of `PROFILER_KEEP` has been charged.
    charged_nodes: usize,
    /// The time of the latest [`Event::Keep`].
    kept_ns: u64,
    /// What the thread has counted before its next begin or end.
    untimed: Option<UntimedCalls>,
    /// One for each open scope that is a sample, outermost first.
    samples: Vec<Inside>,
    /// By how much the latest estimates fell short of the time that there was.
    unused_ns: u64,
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
            has_polled: false,
            first_exit: None,
            stack: Stack::new(),
            occupancy: Occupancy::default(),
            measured: MeasuredScopes::default(),
            draft: replay.builds_frames.then(|| Draft::new(thread)),
            thin_at_bytes: THINNING_BYTES,
            sliced_ns: replay.timebase.now_ns(),
            put_off: None,
            sums_due_ns: replay.retention.as_ref().map(|_| 0),
            charged_nodes: 0,
            kept_ns: 0,
            untimed: None,
            samples: Vec::new(),
            unused_ns: 0,
        }
    }

    /// How many scopes are open.
    pub fn depth(&self) -> usize {
        self.stack.depth()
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
            if self.has_lone_values(replay) {
                let next = words.clone().next().map(Word::parse);
                if matches!(next, Some(Word::Begin { .. })) {
                    self.slice_as(Kind::Open, self.last_ns, Sums::All, replay, sink);
                }
            }
            // Entering the loop for a word that it cannot take would cost as much as the word does.
            let may_be_plain = self.decoder.is_between_events() && self.untimed.is_none();
            let stop = if may_be_plain && !self.measured.is_active() {
                let bounds = self.bounds(replay);
                let Self { stack, draft, last_ns, .. } = self;
                let draft = draft.as_mut().map(|draft| (draft, bounds));
                plain::read(&mut words, last_ns, stack, draft, replay)
            } else {
                words.next().map_or(Stop::NoMoreWords, Stop::Unusual)
            };
            match stop {
                Stop::NoMoreWords => break 0,
                Stop::Bound => self.after_event(replay, sink),
                Stop::Unusual(word) => {
                    if !self.read_empty_spans(word, &mut words, replay, sink)
                        && !self.read_any(word, replay, sink)
                    {
                        break words.len() + 1;
                    }
                }
            }
        }
    }

    /// Whether values outside any scope are waiting. They get a frame of their own when a root
    /// begins, so that they need not wait for its end.
    #[inline]
    fn has_lone_values(&self, replay: &Replay) -> bool {
        let has_values = || self.draft.as_ref().is_some_and(|draft| draft.values.has_values());
        self.stack.depth() == 0 && !replay.folds_by_default() && has_values()
    }

    /// Catches up with what other threads have done, before `words` are read.
    fn resume(&mut self, mut words: impl ExactSizeIterator<Item = u64>, replay: &mut Replay) {
        self.stack.resume(&mut replay.statistics);
        let Some(draft) = &mut self.draft else { return };
        draft.borrow_room(words.len(), &mut replay.spares);
        let Some(retention) = &mut replay.retention else { return };
        let last = words.len().checked_sub(1).and_then(|last| words.nth(last));
        let until_ns = last.and_then(|word| replay.timebase.time_of(word));
        retention.advance_to(until_ns.unwrap_or(self.last_ns));
        let undecided = self.stack.scopes().iter().find(|open| !open.is_folding);
        let upcoming = Upcoming {
            open_since_ns: undecided.map_or(u64::MAX, |open| open.start_ns),
            last_ns: self.last_ns,
            until_ns: until_ns.unwrap_or(replay.timebase.now_ns()),
        };
        retention.resume(&mut draft.watcher, draft.frame.thread.key, upcoming);
    }

    /// Leaves the shared state ready for other threads to be read.
    fn pause(&mut self, replay: &mut Replay) {
        self.stack.pause(&mut replay.statistics);
        if let Some((retention, draft)) = replay.retention.as_mut().zip(self.draft.as_mut()) {
            // A scope such as `main` will not be kept with all its descendants, so once it has many
            // they need not wait for its end.
            for open in self.stack.levels.iter_mut().skip_while(|open| open.is_folding) {
                let has_many = open.loose_nodes(draft.frame.nodes.len()) > FEW_NODES;
                open.is_folding =
                    has_many && !open.is_kept && retention.lacks_limit(open.site.name);
                if !open.is_folding {
                    break;
                }
            }
            let (thread, end_ns) = (draft.frame.thread.key, u64::MAX);
            let stalls = self.stack.scopes().iter().filter_map(|open| {
                let slow_from_ns =
                    open.start_ns.checked_add(retention.slow_above(open.site.name))?;
                Some(Stall { slow_from_ns, start_ns: open.start_ns, end_ns, thread })
            });
            retention.pause(&mut draft.watcher, stalls.min());
        }
        if replay.folds_by_default() {
            self.settle_open(replay, |open, _, _| {
                (open.is_folding && !open.is_kept).then_some(Stay::OnlyPinned)
            });
        }
        self.return_room(replay);
    }

    /// Reads a word of any kind. Returns false if it has to wait for another stream.
    #[inline(never)]
    fn read_any(&mut self, word: u64, replay: &mut Replay, sink: Sink) -> bool {
        let (event, ticks) = match Word::parse(word) {
            Word::End { ending, ticks } => {
                self.advance(ticks, replay);
                self.pass_untimed();
                let lacks = Measures::new(
                    ending.has(Ending::LACKS_STATES),
                    ending.has(Ending::LACKS_ALLOCATIONS),
                );
                if let Some(top) = self.stack.top().filter(|_| lacks != Measures::default()) {
                    top.add_usage(Usage { lacks, ..Usage::default() });
                }
                return ending.has(Ending::FIRST_EXIT) && self.note_first_exit(ending)
                    || self.end(ending, replay, sink);
            }
            Word::Other if word == Word::CLOSE_SPAN => {
                self.close_span(replay, sink);
                return true;
            }
            Word::Begin { site, ticks } => (Event::Begin(site, Extras::default()), ticks),
            Word::Other if Word::untimed_calls(word).is_some() => {
                self.untimed = Word::untimed_calls(word);
                return true;
            }
            // The loop in `plain` takes these, unless untimed or measured calls keep it from running.
            Word::Other if Word::allocations(word).is_some() => {
                let (count, bytes) = Word::allocations(word).unwrap_or_default();
                self.stack.innermost().allocate(count, bytes);
                return true;
            }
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
                let is_sample = self.pass_untimed();
                self.pass_unread_gap(reported_ns);
                self.begin(site, link, (future != 0).then_some(call), replay, sink);
                if earlier_polls > 0 {
                    self.note_held_thread(future, replay);
                }
                if is_sample {
                    self.begin_sample();
                }
            }
            Event::Value(site, number) => self.value(site, Datum::Number(number), replay, sink),
            Event::Text(site, text) => self.value(site, Datum::Text(text), replay, sink),
            Event::Used { usage, interval_ns } => {
                let usage = self.readings.complete(usage, interval_ns, now_ns);
                match interval_ns {
                    0 => self.pass_unread_gap(reported_ns),
                    _ => self.occupancy.pass(&self.stack.levels, reported_ns..now_ns, Some(usage)),
                }
                self.stack.divide_usage(usage, interval_ns, now_ns)
            }
            Event::HeldBy(taking) => self.note_holder(&taking, replay),
            Event::Mark(id) => {
                if let Some(top) = self.stack.top() {
                    top.detail_mut().id = Some(id);
                }
            }
            Event::Waited(ns) => {
                if let Some(top) = self.stack.top() {
                    top.waited(ns, now_ns);
                }
            }
            Event::Measure(key) => self.measured.switch_to(key, &replay.measurements),
            Event::Keep => {
                if let Some(top) = self.stack.top() {
                    (top.is_kept, self.kept_ns) = (true, now_ns);
                    self.stack.make_certain();
                }
            }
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
        if let Some(top) = self.stack.top() {
            top.detail_mut().holder =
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
        if self.has_lone_values(replay) {
            self.slice_as(Kind::Open, self.last_ns, Sums::All, replay, sink);
        }
        let first_node = self.draft.as_ref().map_or(0, |draft| draft.frame.nodes.len());
        let site = replay.site(site);
        self.stack.begin(site, self.last_ns, first_node, &mut replay.statistics);
        self.measured.begin(site.name, self.stack.depth());
        if link.is_some() || future.is_some() {
            let detail = self.stack.innermost().detail_mut();
            (detail.link, detail.future) = (link, future);
            self.has_polled |= future.is_some();
        }
    }

    /// Adds a value that was recorded at the time of the latest event.
    fn value(&mut self, site: SiteKey, datum: Datum, replay: &mut Replay, sink: Sink) {
        self.add_value(Value::new(replay.site(site).id, self.last_ns, datum), replay);
        self.after_event(replay, sink);
    }

    /// Makes `ticks` the time of the latest event, and returns it in nanoseconds.
    fn advance(&mut self, ticks: u64, replay: &Replay) -> u64 {
        self.last_ns = replay.timebase.time_at(ticks).max(self.last_ns);
        self.last_ns
    }

    /// Ends the innermost scope at the time of the latest event. Returns false, and ends nothing,
    /// if it is a future's last poll and earlier polls are still unread.
    fn end(&mut self, ending: Ending, replay: &mut Replay, sink: Sink) -> bool {
        let mut outcome = Outcome::of(ending);
        let may_end = self.join(ending, &mut outcome, replay);
        if may_end {
            self.carry_values(replay);
            self.end_as(outcome, replay, sink);
        }
        may_end
    }
}
