//! Turns one thread's words into calls on its tree, and passes finished frames on.

use std::sync::atomic::Ordering::Relaxed;

use profiler_log::{Detail, FutureCall, Kind, Thread, Value};

use super::context::Context;
use super::futures::Joined;
use super::tree::{Outcome, Tree};
use crate::transport::registry::SiteKey;
use crate::transport::{Consumer, Decoder, Ending, Event, Extras, Inbox, Word, Words};

/// One thread's events on their way to the log.
pub(super) struct Stream {
    pub(super) id: u64,
    pub(super) inbox: Inbox,
    pub(super) tree: Tree,
    state: State,
    /// Words that have been seen and not read, and how many of them an earlier round saw.
    unread: usize,
    overdue: usize,
}

#[derive(Default)]
struct State {
    decoder: Decoder,
    /// Times never run backwards within a thread, whatever the counter does.
    last_ns: u64,
    /// The next word ends a future's last poll, and is ahead of its earlier ones.
    waiting: bool,
    given_up: bool,
}

impl Stream {
    pub(super) fn new(id: u64, thread: Thread) -> Self {
        let (inbox, tree, state) = (Inbox::default(), Tree::new(thread), State::default());
        Self { id, inbox, tree, state, unread: 0, overdue: 0 }
    }

    /// Begins a round, and returns how many words are unread.
    pub(super) fn look(&mut self) -> usize {
        self.overdue = std::mem::replace(&mut self.unread, self.inbox.look());
        self.unread
    }

    pub(super) fn pending_bytes(&self) -> usize {
        self.tree.pending_bytes()
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.state.waiting
    }

    /// The time of the last poll at which it waits, if an earlier round saw that poll. This round
    /// has then seen all earlier polls that will ever come; the rest may have run before a fork.
    pub(super) fn overdue_poll_ns(&self) -> Option<u64> {
        (self.state.waiting && self.overdue > 0).then_some(self.state.last_ns)
    }

    /// Has the next read count the future that it waits for as lost.
    pub(super) fn give_up_waiting(&mut self) {
        self.state.given_up = true;
    }

    /// Reads up to one chunk, and returns how many words.
    pub(super) fn read(
        &mut self,
        consumer: &mut Consumer<Box<Thread>>,
        context: &mut Context,
    ) -> usize {
        let Self { inbox, tree, state, .. } = self;
        let words = inbox.read(consumer, |words| state.take_all(words, tree, context));
        tree.trim();
        (self.unread, self.overdue) = (self.unread - words, self.overdue.saturating_sub(words));
        words
    }

    /// Writes what has ended so far, with the scopes that are open now.
    pub(super) fn slice(&mut self, context: &mut Context) {
        let caught_up = !self.inbox.is_ready();
        let now_ns = if caught_up { context.timebase.now_ns() } else { self.state.last_ns };
        self.tree.slice(Kind::Open, now_ns);
        emit(&mut self.tree, context);
        self.tree.trim();
        context.link.beat();
    }

    pub(super) fn finish(mut self, context: &mut Context) {
        self.tree.open_futures().for_each(|id| context.futures.forget(id));
        self.tree.slice(Kind::Unfinished, context.timebase.now_ns());
        emit(&mut self.tree, context);
        context.link.beat();
    }
}

impl State {
    /// Returns how many words it took: all, unless one has to wait for another stream.
    #[inline(never)]
    fn take_all(&mut self, mut words: Words, tree: &mut Tree, context: &mut Context) -> usize {
        let count = words.len();
        while let Some(word) = words.next() {
            match Word::parse(word) {
                Word::Begin { site, ticks }
                    if self.take_leaf(site, ticks, &mut words, tree, context) => {}
                Word::Begin { site, ticks } => {
                    let now_ns = self.time_of(ticks, context);
                    self.before_begin(tree, context);
                    tree.begin(context.sites.get(site), now_ns, context.behind);
                    if tree.is_folding() && repetition(&mut words.clone(), site).is_some() {
                        words = self.take_repetitions(words, site, tree, context);
                    }
                    continue;
                }
                Word::End { ending: Ending::PLAIN, ticks } if tree.is_plain() => {
                    if tree.end_plain(self.time_of(ticks, context)) {
                        emit(tree, context);
                    }
                }
                Word::End { ending, ticks } => {
                    if !self.end(ending, ticks, tree, context) {
                        return count - words.len() - 1;
                    }
                }
                Word::Other => self.take_other(word, tree, context),
            }
            if tree.pending_bytes() > context.max_frame_bytes {
                self.slice(tree, context);
            }
        }
        count
    }

    #[inline(always)]
    fn time_of(&mut self, ticks: u64, context: &Context) -> u64 {
        self.last_ns = context.timebase.to_ns(ticks).max(self.last_ns);
        self.last_ns
    }

    /// Takes a begin and the next word together, if that is its end and the tree agrees.
    #[inline(always)]
    fn take_leaf(
        &mut self,
        site: SiteKey,
        begin: u64,
        words: &mut Words,
        tree: &mut Tree,
        context: &mut Context,
    ) -> bool {
        let mut rest = words.clone();
        let next = rest.next().filter(|_| !context.behind).map(Word::parse);
        let Some(Word::End { ending: Ending::PLAIN, ticks: end }) = next else { return false };
        let start_ns = context.timebase.to_ns(begin).max(self.last_ns);
        let end_ns = context.timebase.to_ns(end).max(start_ns);
        let taken = tree.try_leaf(context.sites.get(site), start_ns, end_ns);
        if taken {
            (*words, self.last_ns) = (rest, end_ns);
        }
        taken
    }

    /// Returns the words that are left.
    #[inline(never)]
    fn take_repetitions(
        &mut self,
        mut words: Words,
        site: SiteKey,
        tree: &mut Tree,
        context: &Context,
    ) -> Words {
        tree.repeat(|deadline_ns| {
            let mut rest = words.clone();
            let (end, begin) = repetition(&mut rest, site)?;
            let end_ns = context.timebase.to_ns(end).max(self.last_ns);
            let begin_ns =
                Some(context.timebase.to_ns(begin).max(end_ns)).filter(|&ns| ns <= deadline_ns)?;
            (words, self.last_ns) = (rest, begin_ns);
            Some((end_ns, begin_ns))
        });
        words
    }

    /// Folded roots and loose values must not wait for a new root to end.
    #[inline(always)]
    fn before_begin(&mut self, tree: &mut Tree, context: &mut Context) {
        if tree.depth() == 0 && !context.behind && tree.pending_bytes() > 0 {
            self.slice(tree, context);
        }
    }

    #[inline(never)]
    fn take_other(&mut self, word: u64, tree: &mut Tree, context: &mut Context) {
        let Ok(Some((event, ticks))) = self.decoder.feed(word) else { return };
        let now_ns = self.time_of(ticks, context);
        match event {
            Event::Begin(site, Extras { parent, future, earlier_polls }) => {
                let mut detail = Box::<Detail>::default();
                detail.link = context.sites.link(parent);
                if future != 0 {
                    let call = detail.future.insert(FutureCall::default());
                    (call.id, call.polls) = (future, earlier_polls);
                }
                self.before_begin(tree, context);
                tree.begin_with(context.sites.get(site), detail, now_ns, context.behind);
            }
            Event::Value(site, number) => {
                let site = context.sites.get(site);
                tree.value(Value::new(site.id, now_ns, number), site.line_bytes);
            }
            Event::Mark(id) => tree.mark(id),
        }
    }

    /// Ends any scope. False if it is a future's last poll, and the earlier ones are yet to come.
    #[inline(never)]
    fn end(&mut self, ending: Ending, ticks: u64, tree: &mut Tree, context: &mut Context) -> bool {
        let now_ns = self.time_of(ticks, context);
        let mut outcome = Outcome { panicked: ending.has(Ending::PANICKED), ..Outcome::default() };
        if let Some(poll) = tree.poll(now_ns) {
            match context.futures.join(&poll, ending, std::mem::take(&mut self.given_up)) {
                Joined::Waiting => {
                    self.waiting = true;
                    return false;
                }
                Joined::Poll => {}
                Joined::Lost => _ = context.link.lost_scopes.fetch_add(1, Relaxed),
                Joined::Call(all) => {
                    (outcome.completes, outcome.cancelled) =
                        (Some(all), ending.has(Ending::CANCELLED));
                }
            }
            (outcome.is_poll, self.waiting) = (outcome.completes.is_none(), false);
        }
        if tree.end(now_ns, outcome) {
            emit(tree, context);
        }
        true
    }

    #[cold]
    fn slice(&mut self, tree: &mut Tree, context: &mut Context) {
        tree.slice(Kind::Open, self.last_ns);
        emit(tree, context);
    }
}

/// The ticks of the next two words, if they are a plain end and a begin of `site`.
#[inline(always)]
fn repetition(words: &mut Words, site: SiteKey) -> Option<(u64, u64)> {
    match (Word::parse(words.next()?), Word::parse(words.next()?)) {
        (Word::End { ending: Ending::PLAIN, ticks: end }, Word::Begin { site: next, ticks })
            if next == site =>
        {
            Some((end, ticks))
        }
        _ => None,
    }
}

#[inline(never)]
fn emit(tree: &mut Tree, context: &mut Context) {
    tree.take_frame(|frame| context.emit(frame));
}
