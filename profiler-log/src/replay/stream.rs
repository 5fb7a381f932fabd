//! The one pass over a thread's words.

mod spans;

use super::calls::{Calls, Outcome};
use super::futures::{Joined, Polls};
use super::plain::{self, Stop};
use super::tree::Tree;
use super::{Replay, Sink};
use crate::events::{BadWord, Decoder, Ending, Event, Extras, SiteKey, Word};
use crate::{Datum, FutureCall, Kind, Link, Thread, Value};
use spans::FirstExit;

/// One thread's events on their way to statistics and frames.
pub struct Stream {
    decoder: Decoder,
    /// The time of the latest event. Times never run backwards, whatever the counter does.
    last_ns: u64,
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
            is_waiting: false,
            has_given_up: false,
            first_exit: None,
            calls: Calls::default(),
            tree: replay.builds_frames.then(|| Tree::new(thread, replay.limits.clone())),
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

    /// When [`Self::slice`] should next be called, if there is anything for it to write.
    pub fn slice_due_ns(&self) -> Option<u64> {
        self.tree.as_ref()?.slice_due_ns()
    }

    /// Whether a slice would say more than the last one did.
    pub fn has_changed(&self) -> bool {
        self.tree.as_ref().is_some_and(Tree::has_changed)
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
        self.calls.resume(&mut replay.statistics);
        let left = self.read_words(words, replay, sink);
        self.calls.pause(&mut replay.statistics);
        self.tree.iter_mut().for_each(Tree::trim);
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
            let stop = match tree {
                Some(tree) => plain::build(&mut words, last_ns, calls, tree, replay),
                None => plain::count(&mut words, last_ns, calls, replay),
            };
            let word = match stop {
                Stop::NoMoreWords => break 0,
                Stop::FrameIsDue => {
                    self.after_end(self.last_ns, replay, sink);
                    continue;
                }
                Stop::Unusual(word) => word,
            };
            if !self.read_empty_spans(word, &mut words, replay, sink)
                && !self.read_any(word, replay, sink)
            {
                break words.len() + 1;
            }
        }
    }

    /// Hands on the frame, if it is complete or has grown too large.
    #[inline(always)]
    fn after_end(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        let Some(tree) = &mut self.tree else { return };
        if tree.has_ended_root() {
            tree.hand_on(replay, sink);
        } else if tree.is_too_large() {
            self.slice_as(Kind::Open, now_ns, replay, sink);
        }
    }

    /// Reads any word. False if it has to wait for another stream.
    #[inline(never)]
    fn read_any(&mut self, word: u64, replay: &mut Replay, sink: Sink) -> bool {
        let (event, ticks) = match Word::parse(word) {
            Word::End { ending, ticks } => {
                self.advance(ticks, replay);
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
        let now_ns = self.advance(ticks, replay);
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
        }
        true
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
            if tree.awaits_root(replay.is_behind) {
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
            // A text is held once in the frame, and may take three times its size in a line.
            let text_bytes = 4 * datum.text().map_or(0, str::len) as u32;
            tree.value(Value::new(site.id, self.last_ns, datum), site.line_bytes + text_bytes);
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
            self.end_as(outcome, replay, sink);
        }
        may_end
    }

    /// Joins the innermost scope, if it is a poll, to the others of its future. False as for `end`.
    fn join(&mut self, ending: Ending, outcome: &mut Outcome, replay: &mut Replay) -> bool {
        let Some(mut poll) = self.calls.poll(self.last_ns) else { return true };
        if ending.has(Ending::CLOSES_SPAN) {
            poll.own = Polls::closing(poll.own.site);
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
            Joined::Call(all) => {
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

    fn end_as(&mut self, outcome: Outcome, replay: &mut Replay, sink: Sink) {
        let ended = self.calls.end(self.last_ns, outcome, &mut replay.statistics);
        if let Some((tree, (site, node))) = self.tree.as_mut().zip(ended) {
            tree.end(site, node, replay.is_behind);
            self.after_end(self.last_ns, replay, sink);
        }
    }

    /// Hands on what has ended so far, with the scopes that are open at `now_ns`.
    pub fn slice(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.decide_exit(replay, sink);
        self.slice_as(Kind::Open, now_ns, replay, sink);
        self.tree.iter_mut().for_each(Tree::trim);
    }

    /// Hands on what is left, and marks the scopes that are open at `now_ns` as unfinished.
    pub fn finish(mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.decide_exit(replay, sink);
        self.calls.open_futures().for_each(|id| replay.futures.forget(id));
        self.slice_as(Kind::Unfinished, now_ns, replay, sink);
    }

    #[inline(never)]
    fn slice_as(&mut self, kind: Kind, now_ns: u64, replay: &mut Replay, sink: Sink) {
        if let Some(tree) = &mut self.tree {
            tree.slice(self.calls.open_nodes(kind, now_ns), now_ns, replay.is_behind);
            tree.hand_on(replay, sink);
        }
    }
}
