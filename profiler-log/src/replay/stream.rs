//! The one pass over a thread's words.

mod checkpoint;
mod spans;

use std::ops::Range;

use super::calls::{Calls, Outcome};
use super::futures::{Joined, Polls};
use super::plain::{self, Stop};
use super::retention::{Setting, Stall};
use super::sites::LINE_BYTES;
use super::tree::{Fate, LONG_NS, OLD_NS, Tree};
use super::{Replay, Sink};
use crate::events::{BadWord, Decoder, Ending, Event, Extras, SiteKey, Taking, Word};
use crate::{Datum, FutureCall, Holder, Kind, Link, Measures, Node, PathId, Thread, Usage, Value};
use spans::FirstExit;

/// One thread's events on their way to statistics and frames.
pub struct Stream {
    decoder: Decoder,
    /// The time of the latest event. Times never run backwards, whatever the counter does.
    last_ns: u64,
    /// From a begin or an end to the latest of the other events that have followed it. Those take no
    /// reading of the thread's states. It is out of date once `last_ns` has passed its end.
    without_reading_ns: Range<u64>,
    /// The next word ends a future's last poll, whose earlier polls have not been read yet.
    is_waiting: bool,
    has_given_up: bool,
    first_exit: Option<FirstExit>,
    calls: Calls,
    /// `None` if no frames are built.
    tree: Option<Tree>,
}

impl Stream {
    /// A stream that has read nothing yet.
    pub fn new(thread: Thread, replay: &Replay) -> Self {
        Self {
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

    /// About how much memory the ended scopes and the values take that are in no frame yet.
    pub fn pending_bytes(&self) -> usize {
        self.tree.as_ref().map_or(0, Tree::pending_bytes)
    }

    /// When [`Self::refresh`] should next be called, if there is anything for it to write.
    pub fn slice_due_ns(&self) -> Option<u64> {
        self.tree.as_ref()?.slice_due_ns()
    }

    /// Whether a slice at `now_ns` would say more than the last one did.
    pub fn has_changed(&self, now_ns: u64) -> bool {
        self.tree.as_ref().is_some_and(|tree| tree.has_changed(now_ns))
    }

    /// Whether it has stopped at a future's last poll, because earlier polls ran on another thread
    /// and have not been read yet.
    pub fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    /// Makes the next read count the future that it waits for as lost.
    pub fn give_up_waiting(&mut self) {
        self.has_given_up = true;
    }

    /// Reads `words`, and returns how many it took: all, unless it [is waiting](Self::is_waiting).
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

    /// Returns how many are left.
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

    fn resume(&mut self, words: impl ExactSizeIterator<Item = u64>, replay: &mut Replay) {
        self.calls.resume(&mut replay.statistics);
        let Some(tree) = &mut self.tree else { return };
        tree.set_behind(replay.is_behind);
        let (thread, undecided) =
            (tree.thread_key(), self.calls.starts().nth(tree.folding_scopes()));
        if let Some((retention, witness)) = replay.retention.as_mut().zip(tree.witness()) {
            let last = words.len().checked_sub(1).and_then(|last| { words }.nth(last));
            let until_ns = last.and_then(|word| replay.timebase.time_of(word));
            let open_since_ns = undecided.map_or(u64::MAX, |(_, start_ns)| start_ns);
            let times = [open_since_ns, self.last_ns, until_ns.unwrap_or(replay.timebase.now_ns())];
            retention.resume(witness, thread, times);
        }
    }

    fn pause(&mut self, replay: &mut Replay) {
        self.calls.pause(&mut replay.statistics);
        let Some(tree) = &mut self.tree else { return };
        tree.trim();
        let Some(retention) = &mut replay.retention else { return };
        // A scope such as `main` would not be written whole, so its children need not wait for it.
        for (name, _) in self.calls.starts().skip(tree.folding_scopes()) {
            if !(tree.next_scope_is_crowded() && retention.is_unknown(name)) {
                break;
            }
            tree.fold_next_scope();
        }
        let stalls = self.calls.starts().filter_map(|(name, start_ns)| {
            let slow_from_ns = start_ns.checked_add(retention.gates[name.index()].above_ns)?;
            Some(Stall { slow_from_ns, start_ns, end_ns: u64::MAX, thread: tree.thread_key() })
        });
        let stall = stalls.min();
        tree.witness().into_iter().for_each(|witness| retention.pause(witness, stall));
    }

    /// Hands on the frame, if it is complete or has grown too large.
    #[inline(always)]
    fn after_end(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        let Some(tree) = &mut self.tree else { return };
        if tree.has_ended_root() {
            tree.hand_on(None, replay, sink);
        }
        if tree.is_too_large() || tree.has_awaited_end() {
            let with_folds = tree.is_too_large() || tree.are_folds_due(now_ns);
            self.slice_as(Kind::Open, now_ns, with_folds, replay, sink);
        }
    }

    /// Reads any word. False if it has to wait for another stream.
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

    /// Says who held the lock that the innermost scope has waited for.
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

    fn advance(&mut self, ticks: u64, replay: &Replay) -> u64 {
        self.last_ns = replay.timebase.reader(self.last_ns).read(ticks, &replay.timebase);
        self.last_ns
    }

    /// Ends any scope at the time of the latest event. False if it is a future's last poll, and the
    /// earlier ones are yet to come.
    fn end(&mut self, ending: Ending, replay: &mut Replay, sink: Sink) -> bool {
        let mut outcome = Outcome::of(ending);
        let may_end = self.join(ending, &mut outcome, replay);
        if may_end {
            self.carry_values(ending, replay);
            self.end_as(outcome, replay, sink);
        }
        may_end
    }

    /// Joins the innermost scope, if it is a poll, to the others of its future. False as for `end`.
    fn join(&mut self, ending: Ending, outcome: &mut Outcome, replay: &mut Replay) -> bool {
        let Some(mut poll) = self.calls.poll(self.last_ns) else { return true };
        let measures = self.tree.as_ref().map_or(Measures::ALL, Tree::measures);
        if ending.has(Ending::CLOSES_SPAN) {
            poll.own = Polls::closing(poll.own.site);
        } else {
            // The future may end on a thread that measures more than this one.
            poll.own.usage = poll.own.usage.measured_by(measures);
        }
        let is_only_poll = ending.has(Ending::LAST_POLL) && poll.earlier_polls == 0;
        if self.tree.is_some() && !is_only_poll {
            poll.own.place = self.calls.place(&mut replay.sites.catalog);
        }
        let give_up = std::mem::take(&mut self.has_given_up);
        let joined = replay.futures.join(&poll, ending, give_up, &*replay.sites.tables);
        self.is_waiting = matches!(joined, Joined::Waiting);
        match joined {
            Joined::Waiting => return false,
            Joined::Poll => {}
            Joined::Lost => replay.loss.scopes += 1,
            Joined::Call(mut all) => {
                all.usage = all.usage.stored_for(measures);
                // The call carries the time of all polls, so it belongs where that was spent.
                match all.place.zip(poll.own.place) {
                    Some((spent, here)) if spent != here => self.calls.move_to(spent),
                    _ => {}
                }
                outcome.completes = Some(all);
                outcome.cancelled = ending.has(Ending::CANCELLED);
                outcome.closes_span = ending.has(Ending::CLOSES_SPAN);
            }
        }
        outcome.is_poll = outcome.completes.is_none();
        true
    }

    /// With `PROFILER_KEEP`, the values of a future's polls wait for the last, which is judged.
    fn carry_values(&mut self, ending: Ending, replay: &mut Replay) {
        let Some((tree, retention)) = self.tree.as_mut().zip(replay.retention.as_mut()) else {
            return;
        };
        let Some(poll) = self.calls.poll(self.last_ns) else { return };
        if ending.has(Ending::LAST_POLL) {
            let values = retention.take_values(Some(poll.future)).into_iter();
            values.for_each(|value| tree.value(value, LINE_BYTES as u32));
        } else if retention.has_room_for_values() {
            retention.hold_values(poll.future, tree.take_own_values());
        }
    }

    fn end_as(&mut self, outcome: Outcome, replay: &mut Replay, sink: Sink) {
        let ended = self.calls.end(self.last_ns, outcome, &mut replay.statistics);
        if let Some((tree, (site, mut node))) = self.tree.as_mut().zip(ended) {
            let ((is_certain, is_outermost), thread) = (tree.prospects(), tree.thread_key());
            let fate = match replay.retention.as_mut().zip(tree.witness()) {
                Some((retention, witness)) => {
                    let progress = replay.futures.progress(&node);
                    let setting = Setting { thread, is_outermost, is_certain, progress };
                    retention.judge(site.name, &mut node, setting, witness)
                }
                None if node.wall_ns() > LONG_NS => Fate::Whole,
                None => Fate::Ordinary,
            };
            tree.end(site, node, fate);
            replay.retention.iter_mut().for_each(|it| it.charge(tree.take_uncharged_bytes()));
            self.after_end(self.last_ns, replay, sink);
        }
    }

    /// Hands on what has ended so far, with the scopes that are open at `now_ns`.
    pub fn slice(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.decide_exit(replay, sink);
        self.slice_as(Kind::Open, now_ns, true, replay, sink);
        self.tree.iter_mut().for_each(Tree::trim);
    }

    /// The slice that is [due](Self::slice_due_ns). With `PROFILER_KEEP` it may be put off for a
    /// moment, and leaves out the folds unless those are due too.
    pub fn refresh(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.decide_exit(replay, sink);
        let Some(tree) = &mut self.tree else { return };
        let old =
            self.calls.starts().take_while(|(_, start_ns)| start_ns + OLD_NS <= now_ns).count();
        if !tree.put_off_slice(old, now_ns) {
            let with_folds = tree.are_folds_due(now_ns);
            self.slice_as(Kind::Open, now_ns, with_folds, replay, sink);
            self.tree.iter_mut().for_each(Tree::trim);
        }
    }

    /// Hands on what is left, and marks the scopes that are open at `now_ns` as unfinished.
    pub fn finish(mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.decide_exit(replay, sink);
        self.calls.open_futures().for_each(|id| replay.futures.forget(id));
        self.slice_as(Kind::Unfinished, now_ns, true, replay, sink);
        let witness = self.tree.as_mut().and_then(Tree::witness);
        if let Some((retention, witness)) = replay.retention.as_mut().zip(witness) {
            retention.pause(witness, None);
        }
    }

    /// Hands on what is left of a thread that was still running at `now_ns`.
    pub(crate) fn break_off(mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.slice(now_ns, replay, sink);
        self.calls.open_futures().for_each(|id| replay.futures.forget(id));
    }

    #[inline(never)]
    fn slice_as(
        &mut self,
        kind: Kind,
        now_ns: u64,
        with_folds: bool,
        replay: &mut Replay,
        sink: Sink,
    ) {
        let reported_ns = self.states_reported_until_ns();
        let Some(tree) = &mut self.tree else { return };
        // With `PROFILER_KEEP`, open scopes from the outermost that is being slow stay whole.
        let mut whole_from = 0;
        if let Some(retention) = &mut replay.retention {
            whole_from = tree.folding_scopes();
            for (name, start_ns) in self.calls.starts().skip(whole_from) {
                if retention.wants_open(name, start_ns, now_ns) {
                    break;
                }
                if start_ns + OLD_NS <= now_ns && tree.folding_scopes() == whole_from {
                    tree.fold_next_scope();
                }
                whole_from += 1;
            }
        }
        let fate = |node: &Node| {
            if node.depth as usize > whole_from { Fate::Whole } else { Fate::Written }
        };
        let unreported_ns =
            if tree.measures().states { now_ns.saturating_sub(reported_ns) } else { 0 };
        let open =
            self.calls.open_nodes(kind, now_ns, unreported_ns).map(|node| (fate(&node), node));
        tree.slice(open, now_ns, with_folds);
        replay.retention.iter_mut().for_each(|it| it.charge(tree.take_uncharged_bytes()));
        tree.hand_on(with_folds.then_some(now_ns), replay, sink);
    }
}
